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
from .._extensions.random import Generator
from .._ops import draws
from ..errors import typed_call


class _Unseeded(Generator):
    """Draws on whichever device is the default at the time."""

    def __init__(self, key: tuple[int, ...], position: int = 0) -> None:
        self._stream = draws.Stream(key, None, position)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unseeded, (self._stream.key, self._stream.position)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) or getattr(value, "ndim", None) == 0


def _legacy(ours: Callable[..., Array], name: str = "") -> Callable[..., Any]:
    """The legacy method that has the parameters of this one of `Generator`, up to ``size``."""
    name = name or ours.__name__
    count = ours.__code__.co_varnames.index("size") - 1

    def draw(self: RandomState, *args: Any, **options: Any) -> Any:
        size = args[count] if len(args) > count else options.get("size")
        if self._is_seeded or (size is None and all(map(_is_number, (*args, *options.values())))):
            return self._by_numpy(name, *args, **options)
        return ours(self._generator, *args, **options)

    draw.__name__, draw.__qualname__, draw.__doc__ = name, f"RandomState.{name}", ours.__doc__
    return draw


class RandomState:
    """NumPy's legacy generator. The functions of `random` are the methods of one that all share.

    Once it is seeded, or its state is read or set, NumPy draws its numbers, so they are exactly
    NumPy's. Until then arrays are drawn on the device and fuse. A single draw is a Python number.
    """

    def __init__(self, seed: Any = None) -> None:
        self._numpy = typed_call("RandomState", np.random.RandomState, seed)
        self._restart(seed)

    def _restart(self, seed: Any) -> None:
        self._is_seeded = seed is not None
        self._generator = _Unseeded(struct.unpack("2I", os.urandom(8)))

    def _by_numpy(self, name: str, *args: Any, **options: Any) -> Any:
        drawn = typed_call(name, getattr(self._numpy, name), *args, **options)
        if not isinstance(drawn, np.ndarray):
            return drawn
        arrays: list[Any] = [x for x in (*args, *options.values()) if isinstance(x, Array)]
        at = self._generator._stream.meeting_place(name, arrays)
        if at.graph is HOST:
            return tensor.from_numpy(drawn.view(dtypes.as_dtype(name, drawn.dtype)), at.placed)
        return transfer.upload(name, drawn, *at)

    def seed(self, seed: Any = None) -> None:
        """Start NumPy's stream for this seed, or with None an unpredictable one on the device."""
        typed_call("seed", self._numpy.seed, seed)
        self._restart(seed)

    random = _legacy(Generator.random)
    random_sample = _legacy(Generator.random, "random_sample")
    standard_normal = _legacy(Generator.standard_normal)
    normal = _legacy(Generator.normal)
    uniform = _legacy(Generator.uniform)
    randint = _legacy(Generator.integers, "randint")

    def rand(self, *shape: int) -> Any:
        """`random`, with the extents as arguments."""
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        """`standard_normal`, with the extents as arguments."""
        return self.standard_normal(shape or None)


# It wraps NumPy's own global state, so that a seed also reaches SciPy and scikit-learn.
shared = RandomState.__new__(RandomState)
shared._numpy = np.random.mtrand._rand
shared._restart(None)
