"""What tenferro adds to the standard."""
