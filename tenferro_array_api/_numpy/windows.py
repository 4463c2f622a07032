"""Symmetric windows of ``M`` points, in the default float on the default device."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import _dtypes as dtypes
from .._array import Array
from .._kernels import functions
from .._ops import arguments, creation
from .._ops.elementwise import apply, cast
from ..errors import InvalidArgumentError
from .mathematical import i0

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def _window(op: str, points: float, profile: Callable[[Array], Array]) -> Array:
    """``profile`` takes positions from -1 to 1."""
    at, points = creation.place(None), arguments.real(op, "M", points)
    if not math.isfinite(points):
        raise InvalidArgumentError(op, f"M must be finite, got {points}")
    count, dtype = math.ceil(points - 0.5), at.graph.engine.default_dtype(dtypes.float64)
    if points <= 1:
        return creation.full(at, (int(points == 1),), 1, dtype)
    at.graph.engine.require_room(op, count, dtype)
    return profile((2 * cast(creation.iota(at, count), dtype) + (1 - points)) / (points - 1))


def _wave(x: Array) -> Array:
    return apply(functions.cos, math.pi * x)


def bartlett(M: int) -> Array:
    """The triangular window, with zeros at its ends."""
    return _window("bartlett", M, lambda x: 1 - abs(x))


def blackman(M: int) -> Array:
    """The Blackman window, a sum of three cosines."""

    def profile(x: Array) -> Array:
        wave = _wave(x)  # which gives the cosine of the double angle too
        return 0.34 + wave * (0.5 + 0.16 * wave)

    return _window("blackman", M, profile)


def hamming(M: int) -> Array:
    """The Hamming window, a raised cosine with 0.08 at its ends."""
    return _window("hamming", M, lambda x: 0.54 + 0.46 * _wave(x))


def hanning(M: int) -> Array:
    """The Hann window, a raised cosine with zeros at its ends."""
    return _window("hanning", M, lambda x: 0.5 + 0.5 * _wave(x))


def kaiser(M: int, beta: float) -> Array:
    """The Kaiser window, which a larger ``beta`` makes narrower."""
    beta = float(arguments.real("kaiser", "beta", beta))
    return _window("kaiser", M, lambda x: i0(beta * apply(functions.sqrt, 1 - x * x)) / i0(beta))
