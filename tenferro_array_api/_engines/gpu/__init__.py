"""What CUDA and WebGPU share: kernels written once in the IR, and their launch sizes."""
