"""Searching functions."""

from __future__ import annotations

from typing import Any, Literal, overload

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor
from .._ops import arguments, arithmetic, creation, elementwise, ordering, positions, reductions
from .._ops.arguments import as_tensor
from ..errors import ShapeError
from .composites import composite
from .indexing import take

__all__ = ["argmax", "argmin", "count_nonzero", "nonzero", "searchsorted", "where"]


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first maximum, or of the first NaN."""
    return reductions.locate("argmax", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first minimum, or of the first NaN."""
    return reductions.locate("argmin", x, axis, keepdims)


@composite
def count_nonzero(
    x: Array, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Array:
    """How many elements are not zero."""
    mask = elementwise.cast(as_tensor("count_nonzero", x), dtypes.bool_)
    keepdims = arguments.flag("count_nonzero", "keepdims", keepdims)
    return reductions.reduce(
        "sum", mask, axis, keepdims, creation.beside(mask).graph.engine.index_dtype
    )


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order."""
    return tuple(
        positions.nonzero(elementwise.cast(arguments.with_rank("nonzero", x, 1), dtypes.bool_))
    )


def searchsorted(
    x1: Array,
    x2: Array | float,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Where to insert ``x2`` to keep the vector ``x1``, or ``x1[sorter]``, in order."""
    op = "searchsorted"
    arguments.choice(op, "side", side, "left", "right")
    x1 = arguments.with_rank(op, x1, 1, 1)
    if sorter is not None:
        if as_tensor(op, sorter).shape != x1.shape:
            raise ShapeError(op, f"sorter must have shape {x1.shape}")
        x1 = take(x1, sorter)
    if type(x2) is int and x1.dtype.kind in "iu":
        held = arithmetic.saturated(op, x2, x1.dtype)
        side = side if held == x2 else "right" if held < x2 else "left"
        x2 = creation.full(creation.beside(x1), (), held, x1.dtype)
    elif type(x2) in (int, float) and x1.dtype.kind == "f":
        x2 = creation.full(creation.beside(x1), (), x2, x1.dtype)
    return ordering.search(op, x1, as_tensor(op, x2), side == "right")


@overload
def where(condition: Array, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Array, x1: Array | complex, x2: Array | complex, /) -> Array: ...
def where(condition: Array, x1: Any = None, x2: Any = None, /) -> Array | tuple[Array, ...]:
    """``x1`` where ``condition`` is true, and ``x2`` elsewhere. Without both it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    return tensor.variable(elementwise.where(condition, x1, x2))
