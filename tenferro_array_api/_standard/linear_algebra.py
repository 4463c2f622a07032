"""The linear algebra functions of the main namespace."""

from __future__ import annotations

from collections.abc import Sequence

from .._array import Array
from .._ops import arguments, products, views

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]


def matmul(x1: Array, x2: Array, /) -> Array:
    """``x1 @ x2``. Stacks of matrices broadcast, and a vector is a row or a column."""
    return products.matmul(x1, x2)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    return views.transpose(arguments.with_rank("matrix_transpose", x, 2))


def tensordot(
    x1: Array, x2: Array, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """The sum of products over paired axes: those listed, or the last of x1 and first of x2."""
    return products.tensordot(x1, x2, axes)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products along an axis, with ``x1`` conjugated."""
    return products.vecdot(x1, x2, axis)
