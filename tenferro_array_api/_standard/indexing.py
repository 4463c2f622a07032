"""Indexing functions."""

from __future__ import annotations

from .._array import Array
from .._kernels import functions
from .._ops import arguments, elementwise, indexing, manipulation, outputs
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from ..errors import IndexingError, IndexTypeError

__all__ = ["take", "take_along_axis"]


def integer_indices(op: str, value: Array) -> Array:
    indices = as_tensor(op, value)
    if indices.dtype.kind not in "iu":
        raise IndexTypeError(op, f"indices must be integers, got {indices.dtype}")
    return indices


def within(op: str, value: Array, extent: int, mode: str) -> Array:
    """Indices that "wrap" or "clip" has brought into an extent. "raise" leaves them to be checked."""
    arguments.choice(op, "mode", mode, "raise", "wrap", "clip")
    indices = manipulation.whole_numbers(op, value)
    if mode == "raise" or not indices.size:
        return indices
    if not extent:
        raise IndexingError(op, "an empty axis has no element to index")
    wide = indices._graph.engine.index_dtype
    indices = indices if indices.itemsize == wide.itemsize else elementwise.cast(indices, wide)
    if mode == "wrap":
        return indices % extent
    return apply(functions.minimum, apply(functions.maximum, indices, 0), extent - 1)


def take(
    a: Array, indices: Array, axis: int | None = None, out: Array | None = None, mode: str = "raise"
) -> Array:
    """The slices of ``a`` at ``indices`` along an axis, or its flattened elements there.

    Indices that are out of bounds "raise" an error, "wrap" around, or "clip" to the ends.
    """
    x, axis = manipulation.along("take", a, axis)
    indices = within("take", indices, x.shape[axis], mode)
    return outputs.stored("take", indexing.take("take", x, indices, axis, mode != "raise"), out)


def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    """For each line along ``axis``, its elements at the matching line of ``indices``."""
    op = "take_along_axis"
    x, axis = manipulation.along(op, arr, axis)
    return indexing.take_along_axis(op, x, integer_indices(op, indices), axis)
