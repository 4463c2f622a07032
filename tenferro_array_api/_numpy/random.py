"""NumPy's legacy random calls."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor, transfer
from .._core.devices import HOST
from .._extensions.continuous import Size
from .._extensions.random import Generator, picked, require_shuffleable
from .._kernels import functions
from .._ops import arguments, draws
from .._ops.elementwise import apply
from ..errors import ShapeError, typed_call

_LARGEST_FLOAT32_FRACTION = 1 - 2.0**-24
_Accepted: Any = np.random.RandomState  # scikit-learn and SciPy take only its instances


class _Unseeded(Generator):
    """Draws on whichever device is the default at the time."""

    def __init__(self) -> None:
        self._stream = draws.Stream(struct.unpack("2I", os.urandom(8)), None, 0)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Array:  # type: ignore[override]
        return self._stream.uniform(low, high, size, None, any_order=True)


def _is_number(value: Any) -> bool:
    return value is None or isinstance(value, (int, float)) or getattr(value, "ndim", None) == 0


def _legacy(model: Callable[..., Array]) -> Callable[..., Any]:
    """The legacy method with the name and the parameters of this one of `Generator`."""
    name, count = model.__name__, model.__code__.co_varnames.index("size") - 1

    def draw(self: RandomState, *args: Any, **options: Any) -> Any:
        size = args[count] if len(args) > count else options.get("size")
        if self._is_numpys(size, *args, *options.values()):
            return self._by_numpy(name, *args, **options)
        return getattr(self._generator, name)(*args, **options)

    draw.__name__, draw.__qualname__, draw.__doc__ = name, f"RandomState.{name}", model.__doc__
    draw.__wrapped__ = getattr(np.random.RandomState, name)  # type: ignore[attr-defined]
    return draw


class RandomState(_Accepted):
    """NumPy's legacy generator. The functions of `random` are the methods of one that all share.

    Once it is seeded, or its state is read or set, NumPy draws its numbers, so they are exactly
    NumPy's. Until then arrays are drawn on the device and fuse. A single draw is a Python number.
    """

    def __init__(self, seed: Any = None) -> None:
        self._wrap(typed_call("RandomState", np.random.RandomState, seed), seed is not None)

    def _wrap(self, source: Any, is_seeded: bool) -> None:
        super().__init__(source._bit_generator)
        self._numpy, self._is_seeded, self._generator = source, is_seeded, _Unseeded()

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomState, (), (self._numpy, self._is_seeded, self._generator._stream.state)

    def __setstate__(self, state: Any) -> None:
        self._wrap(*state[:2])
        self._generator._stream.state = state[2]

    def _is_numpys(self, size: Size, *parameters: Any) -> bool:
        return self._is_seeded or (size is None and all(map(_is_number, parameters)))

    def _by_numpy(self, name: str, *args: Any, **options: Any) -> Any:
        drawn = typed_call(name, getattr(self._numpy, name), *args, **options)
        if not isinstance(drawn, np.ndarray) or drawn.dtype.kind not in "biufc":
            return drawn
        at = self._generator._place_for(name, *args, *options.values())
        drawn = np.asarray(drawn, at.graph.engine.default_dtype(dtypes.as_dtype(name, drawn.dtype)))
        if at.graph is HOST:
            return tensor.from_numpy(drawn, at.placed)
        return transfer.upload(name, drawn, *at)

    def seed(self, seed: Any = None) -> None:
        """Start NumPy's stream for this seed, or with None an unpredictable one on the device."""
        typed_call("seed", self._numpy.seed, seed)
        self._is_seeded, self._generator = seed is not None, _Unseeded()

    def get_state(self, legacy: bool = True) -> Any:
        """The state of NumPy's stream, which gives all numbers from now on."""
        self._is_seeded = True
        return self._numpy.get_state(legacy)

    def set_state(self, state: Any) -> None:
        """Continue from a state that `get_state` gave, here or in NumPy."""
        typed_call("set_state", self._numpy.set_state, state)
        self._is_seeded = True

    def random_sample(self, size: Size = None) -> Any:
        """Uniform floats in [0, 1)."""
        if size is None:
            return self._numpy.random_sample()
        if not self._is_seeded:
            return self._generator.random(size)
        drawn = self._by_numpy("random_sample", size)
        is_rounded = drawn.dtype == dtypes.float32
        return apply(functions.minimum, drawn, _LARGEST_FLOAT32_FRACTION) if is_rounded else drawn

    random = random_sample

    def rand(self, *shape: int) -> Any:
        """`random`, with the extents as arguments."""
        return self.random_sample(shape or None)

    def randn(self, *shape: int) -> Any:
        """`standard_normal`, with the extents as arguments."""
        return self.standard_normal(shape) if shape else self._numpy.standard_normal()

    def randint(self, low: Any, high: Any = None, size: Size = None, dtype: Any = int) -> Any:
        """Integers in [low, high), or in [0, low) without ``high``."""
        if self._is_numpys(size, low, high):
            return self._by_numpy("randint", low, high, size, dtype)
        low, high = (
            typed_call("randint", int, x) if isinstance(x, float) else x for x in (low, high)
        )
        return self._generator.integers(low, high, size, None if dtype is int else dtype)

    def random_integers(self, low: Any, high: Any = None, size: Size = None) -> Any:
        """Integers in [low, high], or in [1, low] without ``high``."""
        return self.randint(1, low + 1, size) if high is None else self.randint(low, high + 1, size)

    def tomaxint(self, size: Size = None) -> Any:
        """Integers from 0 to the largest int64."""
        return self._by_numpy("tomaxint", size)

    def bytes(self, length: int) -> Any:
        """A string of random bytes, which is not for cryptography."""
        return self._by_numpy("bytes", length)

    def choice(self, a: Any, size: Size = None, replace: bool = True, p: Any = None) -> Any:
        """Items of the vector ``a``, or of ``arange(a)``, with equal chances or with ``p``."""
        if not self._is_numpys(size):
            if np.ndim(a) > 1:
                raise ShapeError("choice", f"a must be a vector, got shape {np.shape(a)}")
            return self._generator.choice(a, size, replace, p)
        if not isinstance(a, Array) or a.ndim != 1:
            return self._by_numpy("choice", a, size, replace, p)
        places = self._by_numpy("choice", a.size, size, replace, p)
        return a[places] if size is None else picked("choice", a, places, 0)

    def permutation(self, x: Any) -> Any:
        """A copy of ``x`` shuffled along its first axis. An integer stands for ``arange(x)``."""
        if not self._is_seeded:
            return self._generator.permutation(x)
        if not isinstance(x, Array):
            return self._by_numpy("permutation", x)
        order = self._by_numpy(
            "permutation", len(x) if x.ndim else arguments.count("permutation", "x", x)
        )
        return picked("permutation", x if x.ndim else None, order, 0)

    def shuffle(self, x: Any) -> None:
        """Shuffle an array along its first axis, or a list, in place."""
        if isinstance(x, Array):
            require_shuffleable(x)
            x[...] = self.permutation(x)
        else:
            self._by_numpy("shuffle", x)

    beta = _legacy(Generator.beta)
    binomial = _legacy(Generator.binomial)
    chisquare = _legacy(Generator.chisquare)
    dirichlet = _legacy(Generator.dirichlet)
    exponential = _legacy(Generator.exponential)
    f = _legacy(Generator.f)
    gamma = _legacy(Generator.gamma)
    geometric = _legacy(Generator.geometric)
    gumbel = _legacy(Generator.gumbel)
    hypergeometric = _legacy(Generator.hypergeometric)
    laplace = _legacy(Generator.laplace)
    logistic = _legacy(Generator.logistic)
    lognormal = _legacy(Generator.lognormal)
    logseries = _legacy(Generator.logseries)
    multinomial = _legacy(Generator.multinomial)
    multivariate_normal = _legacy(Generator.multivariate_normal)
    negative_binomial = _legacy(Generator.negative_binomial)
    noncentral_chisquare = _legacy(Generator.noncentral_chisquare)
    noncentral_f = _legacy(Generator.noncentral_f)
    normal = _legacy(Generator.normal)
    pareto = _legacy(Generator.pareto)
    poisson = _legacy(Generator.poisson)
    power = _legacy(Generator.power)
    rayleigh = _legacy(Generator.rayleigh)
    standard_cauchy = _legacy(Generator.standard_cauchy)
    standard_exponential = _legacy(Generator.standard_exponential)
    standard_gamma = _legacy(Generator.standard_gamma)
    standard_normal = _legacy(Generator.standard_normal)
    standard_t = _legacy(Generator.standard_t)
    triangular = _legacy(Generator.triangular)
    uniform = _legacy(Generator.uniform)
    vonmises = _legacy(Generator.vonmises)
    wald = _legacy(Generator.wald)
    weibull = _legacy(Generator.weibull)
    zipf = _legacy(Generator.zipf)


RandomState.__module__ = "tenferro_array_api.random"  # the name in pickles, which must last

# It wraps NumPy's own global state, so that a seed also reaches SciPy and scikit-learn.
shared = RandomState.__new__(RandomState)
shared._wrap(np.random.mtrand._rand, is_seeded=False)
