"""NumPy's products of arrays, beyond those of the standard."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._array import Array
from .._dtypes import DType
from .._kernels import minors
from .._ops import creation, elementwise, products, views
from .._ops.arguments import as_tensor, with_rank
from .._ops.outputs import stored
from .._standard import linalg
from .._standard.linear_algebra import CoreAxes, product
from .._standard.manipulation import moveaxis
from ..errors import ShapeError, typed_call
from .manipulation import diagonal

__all__ = [
    "cross",
    "dot",
    "einsum_path",
    "inner",
    "kron",
    "matvec",
    "outer",
    "trace",
    "vdot",
    "vecmat",
]


def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    """The sum of products over the last axis of ``a`` and the last but one, or only one, of ``b``.

    ``out`` may be a strided view, or of a wider dtype, which NumPy refuses.
    """
    return stored("dot", products.dot(a, b), out, "safe")


def vdot(a: Array, b: Array, /) -> Array:
    """The dot product of two flattened arrays, with ``a`` conjugated."""
    a, b = views.flatten(as_tensor("vdot", a)), views.flatten(as_tensor("vdot", b))
    return products.matmul(products.conjugate(a), b)


def inner(a: Array, b: Array, /) -> Array:
    """The sum of products over the last axes, with no conjugation."""
    a, b = as_tensor("inner", a), as_tensor("inner", b)
    return products.dot(a, b.mT if a.ndim and b.ndim > 1 else b)


def outer(a: Array, b: Array, out: Array | None = None) -> Array:
    """The matrix of the products of each element of ``a`` with each of ``b``."""
    column, row = views.flatten(as_tensor("outer", a))[:, None], as_tensor("outer", b)
    return stored("outer", column * views.flatten(row), out)


def _matvec(matrices: Array, vectors: Array) -> Array:
    matrices, vectors = with_rank("matvec", matrices, 2), with_rank("matvec", vectors, 1)
    return matrices @ vectors if vectors.ndim == 1 else (matrices @ vectors[..., None])[..., 0]


def _vecmat(vectors: Array, matrices: Array) -> Array:
    vectors = products.conjugate(with_rank("vecmat", vectors, 1))
    return _matvec(with_rank("vecmat", matrices, 2).mT, vectors)


def matvec(
    x1: Array,
    x2: Array,
    /,
    out: Array | None = None,
    *,
    axes: CoreAxes = None,
    casting: str = "same_kind",
    dtype: DType | None = None,
) -> Array:
    """Each matrix of ``x1`` times a vector of ``x2``. The stacks broadcast."""
    return product("matvec", _matvec, [x1, x2], out, axes, casting, dtype)


def vecmat(
    x1: Array,
    x2: Array,
    /,
    out: Array | None = None,
    *,
    axes: CoreAxes = None,
    casting: str = "same_kind",
    dtype: DType | None = None,
) -> Array:
    """Each vector of ``x1``, conjugated, times a matrix of ``x2``. The stacks broadcast."""
    return product("vecmat", _vecmat, [x1, x2], out, axes, casting, dtype)


def kron(a: Array, b: Array) -> Array:
    """The Kronecker product: a block for each element of ``a``, which is ``b`` times that element."""
    a, b = as_tensor("kron", a), as_tensor("kron", b)
    if not (a.ndim and b.ndim):
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = (views.expand(x, range(rank - x.ndim)) for x in (a, b))
    blocks = views.expand(a, range(1, 2 * rank, 2)) * views.expand(b, range(0, 2 * rank, 2))
    return views.reshape(blocks, tuple(m * n for m, n in zip(a.shape, b.shape)))


def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """The cross products of vectors of three elements, or two. Two of two give only the third."""
    axes = (axisa, axisb, axisc) if axis is None else (axis, axis, axis)
    a, b = (_last(with_rank("cross", x, 1), own) for x, own in zip((a, b), axes))
    lengths = a.shape[-1], b.shape[-1]
    if not {2, 3}.issuperset(lengths):
        raise ShapeError("cross", f"the vectors have {lengths} elements, not 2 or 3")
    if lengths == (2, 2):
        return elementwise.apply(minors.minor, a[..., 0], b[..., 1], a[..., 1], b[..., 0])
    result = linalg.cross(_in_space(a), _in_space(b))
    return result if axes[2] == -1 else moveaxis(result, -1, axes[2])


def _last(x: Array, axis: int) -> Array:
    return x if axis == -1 else moveaxis(x, axis, -1)


def _in_space(x: Array) -> Array:
    if x.shape[-1] == 3:
        return x
    zeros = creation.full(creation.beside(x), (*x.shape[:-1], 1), 0, x.dtype)
    return creation.concatenate("cross", [x, zeros], x.ndim - 1)


def trace(
    a: Array,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DType | None = None,
    out: Array | None = None,
) -> Array:
    """The sum of a diagonal of two axes. `linalg.trace` takes the last two."""
    return stored("trace", diagonal(a, offset, axis1, axis2).sum(-1, dtype), out, "unsafe")


def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """NumPy's order of contraction for these shapes, which `einsum` takes, and a report on it."""
    is_interleaved = bool(operands) and not isinstance(operands[0], str)
    given = list(operands)
    for place in range(0, len(given) - 1, 2) if is_interleaved else range(1, len(given)):
        given[place] = np.broadcast_to(0.0, as_tensor("einsum_path", given[place]).shape)
    return typed_call("einsum_path", np.einsum_path, *given, optimize=optimize)
