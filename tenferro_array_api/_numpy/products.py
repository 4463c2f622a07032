"""NumPy's products of arrays, beyond those of the standard."""

from __future__ import annotations

from .._array import Array
from .._ops import products, views
from .._ops.arguments import as_tensor
from .._ops.outputs import stored

__all__ = ["dot", "outer"]


def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    """The sum of products over the last axis of ``a`` and the last but one, or only one, of ``b``."""
    return stored("dot", products.dot(a, b), out, "no")


def outer(a: Array, b: Array, out: Array | None = None) -> Array:
    """The matrix of the products of each element of ``a`` with each of ``b``."""
    column, row = views.reshape(as_tensor("outer", a), (-1, 1)), as_tensor("outer", b)
    return stored("outer", column * views.flatten(row), out)
