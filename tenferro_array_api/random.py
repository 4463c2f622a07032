"""Random numbers that are made on the device and fuse with what uses them."""

from ._extensions.random import Generator, default_rng
from ._numpy.random import RandomState
from ._numpy.random import shared as _shared

normal = _shared.normal
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = ranf = sample = _shared.random_sample
seed = _shared.seed
standard_normal = _shared.standard_normal
uniform = _shared.uniform

__all__ = [name for name in dir() if not name.startswith("_")]
