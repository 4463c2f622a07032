"""What a kernel computes, independent of any device."""
