"""64-bit integers and floats as pairs of 32-bit words, for the GPUs that lack them."""
