"""What NumPy has beyond the standard, a module for each chapter of its reference."""
