"""Sorting functions. Sorts are always stable, and NaN counts as the largest value."""

from __future__ import annotations

from .._array import Array
from .._ops import arguments, sorting

__all__ = ["argsort", "sort"]


def _checked(
    op: str, x: Array, axis: int, descending: bool, stable: bool
) -> tuple[Array, int, bool]:
    x = arguments.as_tensor(op, x)
    arguments.optional_flag(op, "stable", stable)
    return x, arguments.axis(op, axis, x.ndim), arguments.flag(op, "descending", descending)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions that put ``x`` in order along an axis."""
    return sorting.sort(*_checked("argsort", x, axis, descending, stable), positions=True)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A copy in order along an axis."""
    return sorting.sort(*_checked("sort", x, axis, descending, stable))
