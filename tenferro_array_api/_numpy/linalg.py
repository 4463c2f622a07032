"""The functions of `numpy.linalg` that the standard lacks."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .._array import Array
from .._kernels import functions
from .._layout import Shape
from .._ops import arguments, elementwise, products, reductions, views
from .._ops.arguments import as_tensor
from .._ops.factorizations import matrices
from .._ops.outputs import stored
from .._standard.linalg import inv, matrix_norm, pinv, slogdet, solve, svdvals, vector_norm
from .._standard.manipulation import moveaxis
from ..errors import InvalidArgumentError, LinAlgError, MatrixShapeError, ShapeError


def norm(
    x: Array, ord: Any = None, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Array:
    """`vector_norm` along one axis, or `matrix_norm` along two. The default is Euclidean, of all."""
    x, keepdims = as_tensor("norm", x), arguments.flag("norm", "keepdims", keepdims)
    axes = arguments.axes("norm", axis, x._layout.rank)
    if ord is None and axis is None:
        return reductions.norm(x, axes, keepdims)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ShapeError("norm", f"a norm is taken along one axis or two, not {len(axes)}")
    others = [number for number in range(x.ndim) if number not in axes]
    result = matrix_norm(views.permute(x, [*others, *axes]), ord=ord)
    return views.expand(result, sorted(axes)) if keepdims else result


def cond(x: Array, p: Any = None) -> Array:
    """The condition number in the matrix norm ``p``, by default 2. A singular matrix has infinity."""
    by_svd = p is None or (not isinstance(p, str) and abs(arguments.real("cond", "p", p)) == 2)
    x = matrices("cond", x, square=not by_svd)
    if 0 in x.shape[-2:]:
        raise MatrixShapeError("cond", "an empty matrix has no condition number")
    has_nan = elementwise.apply(functions.isnan, x).any((-2, -1), keepdims=True)
    x = elementwise.where(has_nan, 0, x) if by_svd else x
    if by_svd:
        values = svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        ratio = matrix_norm(x, ord=p) * _norm_of_inverse(x, has_nan, p)
    ratio = elementwise.where(ratio == ratio, ratio, math.inf)
    return elementwise.where(has_nan[..., 0, 0], math.nan, ratio)


def _norm_of_inverse(x: Array, has_nan: Array, p: Any) -> Array:
    """NaN for a singular matrix, which must not spoil the others of its stack."""
    try:
        return matrix_norm(inv(x), ord=p)
    except LinAlgError:
        x = elementwise.where(has_nan, 0, x)
        return elementwise.where(slogdet(x).sign == 0, math.nan, matrix_norm(pinv(x, 0), ord=p))


def multi_dot(arrays: Sequence[Array], *, out: Array | None = None) -> Array:
    """The product of a chain of matrices, in the cheapest order. Either end may be a vector."""
    op = "multi_dot"
    chain = [as_tensor(op, x) for x in arrays]
    if len(chain) < 2:
        raise InvalidArgumentError(op, f"expected at least two arrays, got {len(chain)}")
    if len(chain) == 2:
        return stored(op, products.dot(*chain), out)
    for left in _cheapest_order(tuple([x._layout.shape for x in chain])):
        chain[left] = products.matmul(chain[left], chain.pop(left + 1))
    return stored(op, chain[0], out)


@functools.lru_cache(maxsize=256)
def _cheapest_order(shapes: tuple[Shape, ...]) -> list[int]:
    """The place of each product's left factor, where a product takes the place of its two."""
    first, *middle, last = shapes
    full = [
        (1, *first) if len(first) == 1 else first,
        *middle,
        (*last, 1) if len(last) == 1 else last,
    ]
    if any(len(shape) != 2 for shape in full) or any(a[1] != b[0] for a, b in pairwise(full)):
        raise MatrixShapeError("multi_dot", f"shapes {list(shapes)} are not a chain of matrices")
    sides, count = [full[0][0], *[shape[1] for shape in full]], len(full)
    best = {(start, start + 1): (0, start) for start in range(count)}  # a part's cost, and its cut
    for length in range(2, count + 1):
        for start, stop in enumerate(range(length, count + 1)):
            outer = sides[start] * sides[stop]
            best[start, stop] = min(
                (best[start, cut][0] + best[cut, stop][0] + outer * sides[cut], cut)
                for cut in range(start + 1, stop)
            )
    starts, parts = [], [(0, count)]
    while parts:
        start, stop = parts.pop()
        if stop - start > 1:
            cut = best[start, stop][1]
            starts.append(start)
            parts += [(cut, stop), (start, cut)]
    return starts[::-1]  # from the right, so that no product moves a place that is still to come


def _as_square(op: str, a: Array, count: int) -> Array:
    """A matrix whose rows are the first ``count`` axes."""
    rows, columns = math.prod(a.shape[:count]), math.prod(a.shape[count:])
    if rows != columns:
        raise MatrixShapeError(op, f"shape {a.shape} cut after {count} axes is not square")
    return views.reshape(a, (rows, columns))


def tensorinv(a: Array, ind: int = 2) -> Array:
    """The inverse of ``a`` under ``tensordot(..., a, ind)``."""
    a, ind = as_tensor("tensorinv", a), arguments.count("tensorinv", "ind", ind, 1)
    return views.reshape(inv(_as_square("tensorinv", a, ind)), a.shape[ind:] + a.shape[:ind])


def tensorsolve(a: Array, b: Array, axes: Sequence[int] | None = None) -> Array:
    """The X with ``tensordot(a, X, X.ndim) = b``, once these axes of ``a`` are moved to its end."""
    op = "tensorsolve"
    a, b = as_tensor(op, a), as_tensor(op, b)
    if axes is not None:
        moved = arguments.axes(op, axes, a.ndim)
        a = moveaxis(a, moved, tuple(range(-len(moved), 0)))
    return views.reshape(solve(_as_square(op, a, b.ndim), views.flatten(b)), a.shape[b.ndim :])
