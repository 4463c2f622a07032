"""The CPU: vectorised kernels through LLVM, and NumPy for library routines."""
