"""Random numbers that are made on the device and fuse with what uses them."""

from ._extensions.random import Generator, default_rng

__all__ = ["Generator", "default_rng"]
