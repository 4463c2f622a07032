"""Indexing functions."""

from __future__ import annotations

from .._array import Array
from .._ops import arguments, indexing, views
from .._ops.arguments import as_tensor
from ..errors import IndexingError

__all__ = ["take", "take_along_axis"]


def integer_indices(op: str, value: Array) -> Array:
    indices = as_tensor(op, value)
    if indices.dtype.kind not in "iu":
        raise IndexingError(op, f"indices must be integers, got {indices.dtype}")
    return indices


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The slices of ``x`` at ``indices`` along an axis, or its flattened elements there."""
    x = as_tensor("take", x)
    x, axis = (views.flatten(x), 0) if axis is None else (x, arguments.axis("take", axis, x.ndim))
    return indexing.take("take", x, integer_indices("take", indices), axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """For each line along ``axis``, its elements at the matching line of ``indices``."""
    op = "take_along_axis"
    x = as_tensor(op, x)
    return indexing.take_along_axis(
        op, x, integer_indices(op, indices), arguments.axis(op, axis, x.ndim)
    )
