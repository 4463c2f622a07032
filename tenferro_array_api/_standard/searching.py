"""Searching functions."""

from __future__ import annotations

from typing import Any, Literal, overload

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor
from .._ops import (
    arguments,
    arithmetic,
    creation,
    elementwise,
    ordering,
    positions,
    reductions,
    statistics,
)
from .._ops.arguments import as_tensor
from ..errors import InvalidArgumentError, ShapeError
from .composites import composite
from .indexing import take

__all__ = ["argmax", "argmin", "count_nonzero", "nonzero", "searchsorted", "where"]


def argmax(
    a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first maximum, or of the first NaN."""
    return statistics.locate("argmax", a, axis, out, keepdims)


def argmin(
    a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first minimum, or of the first NaN."""
    return statistics.locate("argmin", a, axis, out, keepdims)


@composite
def count_nonzero(
    a: Array, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False
) -> Array:
    """How many elements are not zero."""
    mask = elementwise.cast(as_tensor("count_nonzero", a), dtypes.bool_)
    keepdims = arguments.flag("count_nonzero", "keepdims", keepdims)
    # A vector holds twice as many narrow counts, which repays the cast unless the mask is small.
    index, is_narrow = (
        mask._graph.engine.index_dtype,
        mask._graph.costs.small_bytes < mask.size < 2**31,
    )
    counts = reductions.reduce("sum", mask, axis, keepdims, dtypes.int32 if is_narrow else index)
    return elementwise.cast(counts, index)


def nonzero(a: Array) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order."""
    return tuple(
        positions.nonzero(elementwise.cast(arguments.with_rank("nonzero", a, 1), dtypes.bool_))
    )


def searchsorted(
    a: Array,
    v: Array | float,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Where to insert ``v`` to keep the vector ``a``, or ``a[sorter]``, in order."""
    op = "searchsorted"
    arguments.choice(op, "side", side, "left", "right")
    a = arguments.with_rank(op, a, 1, 1)
    if sorter is not None:
        if as_tensor(op, sorter).shape != a.shape:
            raise ShapeError(op, f"sorter must have shape {a.shape}")
        a = take(a, sorter)
    if type(v) is int and a.dtype.kind in "iu":
        held = arithmetic.saturated(op, v, a.dtype)
        side = side if held == v else "right" if held < v else "left"
        v = creation.full(creation.beside(a), (), held, a.dtype)
    elif type(v) in (int, float) and a.dtype.kind == "f":
        v = creation.full(creation.beside(a), (), v, a.dtype)
    return ordering.search(op, a, as_tensor(op, v), side == "right")


@overload
def where(condition: Array, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Array, x1: Array | complex, x2: Array | complex, /) -> Array: ...
def where(condition: Array, x1: Any = None, x2: Any = None, /) -> Array | tuple[Array, ...]:
    """``x1`` where ``condition`` is true, and ``x2`` elsewhere. Without both it is `nonzero`."""
    if x1 is None or x2 is None:
        if x1 is not x2:
            raise InvalidArgumentError("where", "give both of x1 and x2, or neither")
        return nonzero(condition)
    return tensor.variable(elementwise.where(condition, x1, x2))
