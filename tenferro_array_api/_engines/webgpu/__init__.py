"""Any GPU, through wgpu. Every kernel is our own."""
