"""Dense factorizations as kernels, for the devices and routines that no library covers."""
