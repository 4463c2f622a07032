"""The operations on tensors that the public functions are made of."""
