"""Engines own the memory of one device and run programs and library routines on it."""
