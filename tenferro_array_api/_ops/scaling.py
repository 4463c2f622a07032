"""Exact scaling by powers of two, which keeps the steps of a routine within the range."""

from __future__ import annotations

from typing import NamedTuple

from .._kernels import exponents, functions
from . import Tensor, elementwise
from .elementwise import apply

_FARTHEST = 1 << 28  # of an exponent, so that a sum of a few fits 32 bits


def exponents_of(x: Tensor) -> Tensor:
    return elementwise.run(exponents.extraction(x.dtype), (x,), x._graph, x._placed)


def highest(x: Tensor, axes: int | tuple[int, ...]) -> Tensor:
    """The highest exponent along the axes, which stay."""
    return exponents_of(x).max(axes, keepdims=True)


def is_moderate(x: Tensor, axes: int | tuple[int, ...]) -> Tensor:
    """Whether all is finite, and each largest magnitude along the axes zero or far from the limits."""
    found = highest(x, axes)
    return ((abs(found) < exponents.moderate(x.dtype)) | (found == exponents.OF_ZERO)).all()


def is_all_moderate(x: Tensor) -> Tensor:
    """Whether each element is. One pass tells, and `is_moderate` then holds along any axes."""
    return elementwise.run(exponents.moderation(x.dtype), (x,), x._graph, x._placed).all()


def shifted(x: Tensor, by: Tensor) -> Tensor:
    """``x * 2 ** by``."""
    return elementwise.run(exponents.shift(x.dtype), (x, by), x._graph, x._placed)


def unit(x: Tensor, axes: int | tuple[int, ...] = (-2, -1)) -> Tensor:
    """A power of two near the largest magnitude, by which division is exact."""
    return apply(functions.binade, abs(x).max(axes, keepdims=True))


def over(x: Tensor, real: Tensor) -> Tensor:
    return apply(functions.divide_parts, x, real)


def times(x: Tensor, real: Tensor | float) -> Tensor:
    return apply(functions.multiply_parts, x, real)


def mended(plain: Tensor, careful: Tensor) -> Tensor:
    """The elements of a careful attempt in place of those that overflowed in a plain one."""
    is_kept = apply(functions.isfinite, plain) | apply(functions.isnan, careful)
    return elementwise.where(is_kept, plain, careful)


class Wide(NamedTuple):
    """The matrices ``mantissas * 2 ** shifts``, whose products stay in range."""

    mantissas: Tensor
    shifts: Tensor | int = 0

    def _near_one(self, axis: int) -> tuple[Tensor, Tensor]:
        """The mantissas for one shift along the axis, and that shift."""
        sizes = exponents_of(self.mantissas) + self.shifts
        sizes = elementwise.where(self.mantissas == 0, -_FARTHEST, sizes)
        top = sizes.max(axis, keepdims=True)
        bounded = apply(functions.minimum, apply(functions.maximum, top, -_FARTHEST), _FARTHEST)
        return shifted(self.mantissas, self.shifts - top), bounded

    def __matmul__(self, other: Wide) -> Wide:
        (left, rows), (right, columns) = self._near_one(-1), other._near_one(-2)
        return Wide(left @ right, rows + columns)


def by_ratio(x: Tensor, above: Tensor | None, below: Tensor | None) -> Tensor:
    """``x * above / below`` for two units, whose ratio may not fit. None stands for 1."""
    if above is None or below is None:
        x = x if above is None else times(x, above)
        return x if below is None else over(x, below)
    return shifted(x, exponents_of(above) - exponents_of(below))
