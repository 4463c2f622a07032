"""Sorting functions. Sorts are always stable, and NaN counts as the largest value."""

from __future__ import annotations

from .._array import Array
from .._ops import arguments, sorting


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions that put ``x`` in order along an axis."""
    x = arguments.as_tensor("argsort", x)
    return sorting.sort(x, arguments.axis("argsort", axis, x.ndim), descending, positions=True)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A copy in order along an axis."""
    x = arguments.as_tensor("sort", x)
    return sorting.sort(x, arguments.axis("sort", axis, x.ndim), descending)
