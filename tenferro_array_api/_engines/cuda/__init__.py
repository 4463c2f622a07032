"""NVIDIA GPUs: kernels through NVRTC, and CuPy for cuBLAS, cuSOLVER and cuFFT."""
