"""Rearrangements beyond the standard, as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._array import Array
from .._ops import (
    arguments,
    manipulation,
    nested,
    orders,
    views,
)
from .._ops.arguments import as_tensor
from ..errors import AxisError, ShapeError

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "diagonal",
    "fliplr",
    "flipud",
    "isfortran",
    "ndim",
    "ravel",
    "rollaxis",
    "rot90",
    "shape",
    "size",
    "swapaxes",
    "transpose",
]


def shape(a: Any) -> tuple[int, ...]:
    """The extents of an array, or of what would become one."""
    if hasattr(a, "shape"):
        return a.shape
    if nested.holds_tensor(a):
        return as_tensor("shape", a).shape
    try:
        return np.shape(a)  # which takes strings and None too
    except ValueError as error:
        raise ShapeError("shape", str(error)) from None


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: int | tuple[int, ...] | None = None) -> int:
    """The number of elements, in all or along these axes."""
    extents = shape(a)
    return math.prod(extents[n] for n in arguments.axes("size", axis, len(extents)))


def isfortran(a: Array) -> bool:
    """Whether the array is contiguous in column-major order and not in row-major order."""
    return orders.is_only_column_major(as_tensor("isfortran", a)._layout)


def ravel(a: Array, order: str | None = "C") -> Array:
    """The elements, read in ``order``, as a contiguous vector; a view where that is possible."""
    return manipulation.ravel("ravel", a, order)


def _each(op: str, arrays: Sequence[Any], widen: Callable[[Array], Array]) -> Any:
    results = tuple(widen(as_tensor(op, x)) for x in arrays)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: Any) -> Any:
    """Each array with at least one axis. Several come as a tuple."""
    return _each("atleast_1d", arys, lambda x: manipulation.with_rank(x, 1))


def atleast_2d(*arys: Any) -> Any:
    """Each array with at least two axes; a vector becomes a row. Several come as a tuple."""
    return _each("atleast_2d", arys, lambda x: manipulation.with_rank(x, 2))


def atleast_3d(*arys: Any) -> Any:
    """As `atleast_2d`, and then a matrix gets a last axis of extent 1."""
    return _each(
        "atleast_3d", arys, lambda x: x if x.ndim > 2 else manipulation.with_rank(x, 2)[..., None]
    )


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return as_tensor("transpose", a).transpose(axes)


def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    return as_tensor("swapaxes", a).swapaxes(axis1, axis2)


def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    """A view with an axis moved to just before the one that is at ``start``."""
    x, start = as_tensor("rollaxis", a), arguments.integer("rollaxis", "start", start)
    axis = arguments.axis("rollaxis", axis, x.ndim)
    start = start if start == x.ndim else arguments.axis("rollaxis", start, x.ndim)
    return views.move_axis(x, axis, start - (axis < start))


def fliplr(m: Array) -> Array:
    """A view in reverse order along the second axis."""
    return views.flip(arguments.with_rank("fliplr", m, 2), [1])


def flipud(m: Array) -> Array:
    """A view in reverse order along the first axis."""
    return views.flip(arguments.with_rank("flipud", m, 1), [0])


def rot90(m: Array, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """A view turned by ``k`` right angles, from the first of ``axes`` towards the second."""
    x, turns = as_tensor("rot90", m), arguments.integer("rot90", "k", k) % 4
    if len(plane := arguments.axes("rot90", axes, x.ndim)) != 2:
        raise AxisError("rot90", f"expected two axes, got {axes}")
    flipped = views.flip(x, ((), plane[1:], plane, plane[:1])[turns])
    return flipped.swapaxes(*plane) if turns % 2 else flipped


def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A view of a diagonal of two axes, as the last axis. `linalg.diagonal` takes the last two.

    Unlike NumPy's, it can be written.
    """
    x = arguments.with_rank("diagonal", a, 2)
    pair = arguments.axes("diagonal", (axis1, axis2), x.ndim)
    matrices = views.permute(x, [*[axis for axis in range(x.ndim) if axis not in pair], *pair])
    return views.diagonal(matrices, arguments.integer("diagonal", "offset", offset))
