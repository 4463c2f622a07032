"""Rearrangements beyond the standard, as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array import Array
from .._engines.cpu.host import with_room
from .._ops import arguments, assignment, creation, elementwise, indexing, views
from .._ops.arguments import as_tensor
from .._standard.indexing import integer_indices
from .._standard.manipulation import moveaxis
from ..errors import InvalidArgumentError

__all__ = ["diag", "diagonal", "pad", "put_along_axis", "swapaxes", "transpose"]


def transpose(x: Array, /, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return as_tensor("transpose", x).transpose(axes)


def swapaxes(x: Array, axis1: int, axis2: int, /) -> Array:
    """A view with two axes exchanged."""
    return as_tensor("swapaxes", x).swapaxes(axis1, axis2)


def diagonal(x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A view of a diagonal of two axes, as the last axis. `linalg.diagonal` takes the last two."""
    matrices = moveaxis(arguments.with_rank("diagonal", x, 2), (axis1, axis2), (-2, -1))
    return views.diagonal(matrices, arguments.integer("diagonal", "offset", offset))


def diag(x: Array, /, k: int = 0) -> Array:
    """A matrix with the vector ``x`` on diagonal ``k``, or a copy of that diagonal of a matrix."""
    x, k = as_tensor("diag", x), arguments.integer("diag", "k", k)
    if x.ndim == 2:
        return views.dense_copy(views.diagonal(x, k))
    side = arguments.with_rank("diag", x, 1, 1).size + abs(k)
    matrix = creation.full(creation.beside(x), (side, side), 0, x.dtype, "diag")
    views.diagonal(matrix, k)[...] = x
    return matrix


def put_along_axis(x: Array, indices: Array, values: Array | complex, axis: int = -1) -> None:
    """Write ``values`` where `take_along_axis` would read."""
    op = "put_along_axis"
    x = as_tensor(op, x)
    selection = indexing.along_axis(
        op, x, integer_indices(op, indices), arguments.axis(op, axis, x.ndim)
    )
    assignment.write(op, selection, values)


def _pairs(name: str, value: Any, rank: int) -> list[list[Any]]:
    # As objects, large integers are not promoted to floats by their neighbours.
    dtype = object if isinstance(value, list | tuple) else None
    try:
        pairs = np.broadcast_to(np.asarray(value, dtype), (rank, 2))
        np.shape(value)  # refuses a ragged list
        return pairs.tolist()
    except ValueError:
        raise InvalidArgumentError(
            "pad", f"{name} must be one value, one pair or {rank} pairs"
        ) from None


def _border(x: Array, axis: int, start: int, count: int, mode: str) -> Array:
    """The elements at ``count`` positions from ``start`` on, which lie outside the axis."""
    extent = x.shape[axis]
    if not extent:
        raise InvalidArgumentError("pad", f"mode {mode!r} cannot extend an empty axis")
    positions = with_room("pad", np.arange, start, start + count)
    period = {"wrap": extent, "reflect": max(1, 2 * extent - 2), "symmetric": 2 * extent}.get(mode)
    positions = positions % period if period else positions.clip(0, extent - 1)
    mirrored = (period or 0) - (mode == "symmetric") - positions
    return indexing.take(
        "pad", x, as_tensor("pad", np.where(positions < extent, positions, mirrored)), axis
    )


def pad(x: Array, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """``x`` with so many elements before and after it along each axis.

    ``mode`` fills them with a "constant", or by "edge", "wrap", "reflect" or "symmetric".
    """
    arguments.choice("pad", "mode", mode, "constant", "edge", "wrap", "reflect", "symmetric")
    result = x = as_tensor("pad", x)
    widths, values = (
        _pairs("pad_width", pad_width, x.ndim),
        _pairs("constant_values", constant_values, x.ndim),
    )
    for axis, extent in enumerate(x.shape):
        before, after = (arguments.count("pad", "a width", width) for width in widths[axis])
        borders = []
        for start, count, value in zip((-before, extent), (before, after), values[axis]):
            shape = (*result.shape[:axis], count, *result.shape[axis + 1 :])
            if mode == "constant" or not count:
                borders.append(
                    creation.full(
                        creation.beside(x), shape, arguments.scalar("pad", value), x.dtype, "pad"
                    )
                )
            else:
                borders.append(_border(result, axis, start, count, mode))
        if before or after:
            result = creation.concatenate("pad", [borders[0], result, borders[1]], axis)
    return elementwise.copy(x) if result is x else result
