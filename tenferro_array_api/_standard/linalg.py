"""The linear algebra extension. Functions of a matrix take a stack of them in the last two axes."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal, NamedTuple

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._core import tracking, transfer
from .._core.levels import Hiding
from .._core.tensor import as_value
from .._dtypes import DType
from .._kernels import functions, minors
from .._ops import (
    arguments,
    creation,
    elementwise,
    own_linalg,
    products,
    reductions,
    scaling,
    views,
)
from .._ops.arguments import as_tensor, with_rank
from .._ops.elementwise import apply
from .._ops.factorizations import in_range, matrices, reflectors, routine
from ..errors import InvalidArgumentError, MatrixShapeError, ShapeError
from .composites import composite
from .data_types import finfo
from .indexing import take_along_axis
from .manipulation import stack, unstack
from .sorting import argsort, sort


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(EigResult):
    __slots__ = ()


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The triangular L with ``x = L @ Lᴴ``, or Lᴴ. Only that triangle of ``x`` is read."""
    x = matrices("cholesky", x, square=True)
    upper = arguments.flag("cholesky", "upper", upper)
    (factor,) = routine("cholesky", x.mT if upper else x)
    return factor.mT if upper else factor


def _rotations(x: Array, axis: int) -> tuple[Array, ...]:
    """Vectors of three, starting from their second elements and from their third."""
    twice = creation.concatenate("cross", [x, x], axis)
    return views.narrow(twice, axis, 1, 3), views.narrow(twice, axis, 2, 3)


@composite
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross products of vectors of three elements."""
    a, b = (with_rank("cross", x, 1) for x in (x1, x2))
    axis = arguments.integer("cross", "axis", axis)
    lengths = [x.shape[arguments.axis("cross", axis, x.ndim)] for x in (a, b)]
    if lengths != [3, 3]:
        raise ShapeError("cross", f"the vectors have {lengths[0]} and {lengths[1]} elements, not 3")
    if (axis < 0 or a.ndim == b.ndim) and max(a.nbytes, b.nbytes) <= a._graph.costs.small_bytes:
        # The number of steps decides the time, so all three components take one.
        u, v = (_rotations(x, axis % x.ndim) for x in (a, b))
        return elementwise.apply(minors.minor, u[0], v[1], u[1], v[0])
    u, v = unstack(a, axis=axis), unstack(b, axis=axis)
    pairs = ((1, 2), (2, 0), (0, 1))
    parts = [elementwise.apply(minors.minor, u[i], v[j], u[j], v[i]) for i, j in pairs]
    return stack(parts, axis=axis)


def det(a: Array) -> Array:
    """The determinant."""
    return as_value(routine("det", matrices("det", a, square=True))[0])


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A view of a diagonal, above the main one if ``offset`` is positive."""
    return views.diagonal(
        with_rank("diagonal", x, 2), arguments.integer("diagonal", "offset", offset)
    )


def _complex_results(op: str, x: Array) -> list[Array]:
    x = matrices(op, x, square=True)
    return [elementwise.cast(result, dtypes.complex_of(x.dtype)) for result in routine(op, x)]


def eig(a: Array) -> EigResult:
    """The eigenvalues, and unit right eigenvectors as columns.

    Both are always complex, as the standard says; NumPy gives real arrays where it can.
    """
    return EigResult(*_complex_results("eig", a))


def eigvals(a: Array) -> Array:
    """The eigenvalues. They are always complex, where NumPy gives a real array if it can."""
    return _complex_results("eigvals", a)[0]


def _by_lower_triangle(op: str, a: Array, triangle: Any) -> list[Array]:
    arguments.choice(op, "UPLO", triangle, "L", "U", "l", "u")
    a = matrices(op, a, square=True)
    return routine(op, a if triangle in "Ll" else products.adjoint(a))


def eigh(a: Array, UPLO: Literal["L", "U"] = "L") -> EighResult:
    """Ascending eigenvalues and their vectors, of a Hermitian matrix given by one triangle."""
    return EighResult(*_by_lower_triangle("eigh", a, UPLO))


def eigvalsh(a: Array, UPLO: Literal["L", "U"] = "L") -> Array:
    """The eigenvalues of `eigh`."""
    return _by_lower_triangle("eigvalsh", a, UPLO)[0]


def inv(a: Array) -> Array:
    """The inverse. A singular matrix raises `LinAlgError`."""
    return routine("inv", matrices("inv", a, square=True))[0]


def _largest(x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
    """Of values that are not negative, so that none at all gives zero."""
    return reductions.fold("max" if reductions.term_count(x, axes) else "sum", x, axes, keepdims)


@composite
def matrix_norm(
    x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """The Frobenius or nuclear norm, or the one of order 1, 2 or inf or their negatives."""
    given = as_tensor("matrix_norm", x)
    x = matrices("matrix_norm", given)
    keepdims = arguments.flag("matrix_norm", "keepdims", keepdims)
    ord = ord if isinstance(ord, str | None) else arguments.real("matrix_norm", "ord", ord)
    if ord in (None, "fro", "f"):
        return vector_norm(given, axis=(-2, -1), keepdims=keepdims)
    if ord == "nuc":
        norm = svdvals(x).sum(axis=-1)
    elif not isinstance(ord, str) and abs(ord) in (1, 2, math.inf):
        sizes = svdvals(x) if abs(ord) == 2 else abs(x).sum(axis=-2 if abs(ord) == 1 else -1)
        norm = _largest(sizes, (sizes.ndim - 1,)) if ord > 0 else sizes.min(axis=-1)
    else:
        raise InvalidArgumentError("matrix_norm", f"{ord!r} is not an order of a matrix norm")
    norm = elementwise.rounded(norm, given.dtype)
    return norm[..., None, None] if keepdims else norm


def _power(base: Any, n: int) -> Any:
    result = base
    for bit in f"{n:b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def matrix_power(a: Array, n: int) -> Array:
    """The product of ``n`` copies of a matrix, or of its inverse if ``n`` is negative."""
    a, n = as_tensor("matrix_power", a), arguments.integer("matrix_power", "n", n)
    matrices("matrix_power", a, square=True)
    if n == 0:
        identity = creation.eye(creation.beside(a), *a.shape[-2:], a.dtype)  # type: ignore[call-arg]
        return views.dense_copy(views.broadcast("matrix_power", identity, a.shape))
    base = inv(a) if n < 0 else a
    result: Array = _power(base, abs(n))
    if abs(n) > 2 and base.dtype.kind in "fc" and not apply(functions.isfinite, result).all():
        return scaling.mended(result, scaling.shifted(*_power(scaling.Wide(base), abs(n))))
    return elementwise.copy(a) if result is a else result


def usual_rtol(x: Array) -> float:
    return max(x.shape[-2:]) * finfo(x).eps


def significant(op: str, x: Array, values: Array, rtol: Any) -> Array:
    """Which singular values of ``x`` exceed the relative tolerance."""
    return values > values[..., :1] * _for_each_matrix(op, usual_rtol(x) if rtol is None else rtol)


def _for_each_matrix(op: str, tolerance: Any) -> Any:
    return tolerance if type(tolerance) in (int, float) else as_tensor(op, tolerance)[..., None]


def either_tolerance(op: str, rtol: Any, name: str, other: Any) -> Any:
    if rtol is not None and other is not None:
        raise InvalidArgumentError(op, f"give {name} or rtol, not both")
    return other if rtol is None else rtol


def matrix_rank(
    A: Array,
    tol: float | Array | None = None,
    hermitian: bool = False,
    *,
    rtol: float | Array | None = None,
) -> Array:
    """How many singular values exceed ``tol``, or ``rtol`` times the largest."""
    op, x = "matrix_rank", as_tensor("matrix_rank", A)
    either_tolerance(op, rtol, "tol", tol)
    if x.ndim < 2:
        return x.any().sum()
    x, scale = in_range(matrices(op, x))
    values = svd(x, compute_uv=False, hermitian=hermitian)
    if tol is None:
        return significant(op, x, values, rtol).sum(axis=-1)
    values = values if scale is None else values * scale[..., 0]
    return (values > _for_each_matrix(op, tol)).sum(axis=-1)


def outer(x1: Array, x2: Array, /) -> Array:
    """The matrix of products of two vectors."""
    return with_rank("outer", x1, 1, 1)[:, None] * with_rank("outer", x2, 1, 1)


def pinv(
    a: Array,
    rcond: float | Array | None = None,
    hermitian: bool = False,
    *,
    rtol: float | Array | None = None,
) -> Array:
    """The pseudo-inverse, without the singular values below ``rtol`` or ``rcond`` times the largest.

    The default is the standard's, the longer side times the dtype's epsilon; NumPy's is 1e-15.
    """
    rtol = either_tolerance("pinv", rtol, "rcond", rcond)
    x = matrices("pinv", a)
    if tracking.follows(x) and x.size:
        read = own_linalg.hermitian(matrices("pinv", x, square=True)) if hermitian else x
        compute = functools.partial(pinv, x, rtol, hermitian)
        return tracking.derived("pinv", compute, [read], rtol)
    x, scale = in_range(x)
    u, values, vh = svd(x, full_matrices=False, hermitian=hermitian)
    inverses = elementwise.where(significant("pinv", x, values, rtol), 1 / values, 0)
    inverse = (products.adjoint(vh) * inverses[..., None, :]) @ products.adjoint(u)
    return inverse if scale is None else scaling.over(inverse, scale)


def qr(a: Array, mode: Literal["reduced", "complete", "r", "raw"] = "reduced") -> Any:
    """Q with orthonormal columns and an upper triangular R, with ``a = Q @ R``.

    Mode "r" gives R alone, and "raw" LAPACK's reflectors and their factors.
    """
    arguments.choice("qr", "mode", mode, "reduced", "complete", "r", "raw")
    if mode == "raw":
        return tuple(reflectors(matrices("qr", a)))
    factors = routine("qr", matrices("qr", a), mode=mode)
    return factors[-1] if mode == "r" else QRResult(*factors)


def slogdet(a: Array) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude."""
    return SlogdetResult(*map(as_value, routine("slogdet", matrices("slogdet", a, square=True))))


def linear_system(op: str, x1: Array, x2: Array, square: bool = True) -> tuple[Array, Array, bool]:
    """Matrices and right sides with one device, dtype and stack; and whether ``x2`` is a vector."""
    sides = reductions.as_floating(with_rank(op, x2, 1))
    a, b = transfer.together(op, matrices(op, x1, square), sides)[2]
    is_vector = b.ndim == 1
    b = b[:, None] if is_vector else b
    if a.shape[-2] != b.shape[-2]:
        raise MatrixShapeError(
            op, f"matrices of shape {a.shape} do not suit right sides of shape {b.shape}"
        )
    if a._dtype is b._dtype and a._layout.shape[:-2] == b._layout.shape[:-2]:
        return a, b, is_vector
    dtype = dtypes.promote(a.dtype, b.dtype)
    batch = _layout.broadcast_shapes(op, [a.shape[:-2], b.shape[:-2]])
    a, b = (views.broadcast(op, elementwise.cast(x, dtype), batch + x.shape[-2:]) for x in (a, b))
    return a, b, is_vector


def solve(a: Array, b: Array) -> Array:
    """The X with ``a @ X = b``. A singular matrix raises `LinAlgError`."""
    a, b, is_vector = linear_system("solve", a, b)
    (solution,) = routine("solve", a, b)
    return solution[..., 0] if is_vector else solution


def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Orthonormal U and Vh and descending singular values S, with ``a = (U * S) @ Vh``; or just S.

    With ``hermitian`` only the lower triangle is read.
    """
    is_full = arguments.flag("svd", "full_matrices", full_matrices)
    has_vectors = arguments.flag("svd", "compute_uv", compute_uv)
    if arguments.flag("svd", "hermitian", hermitian):
        return _hermitian_svd(a) if has_vectors else sort(abs(eigvalsh(a)), descending=True)
    if not has_vectors:
        return svdvals(a)
    return SVDResult(*routine("svd", matrices("svd", a), full_matrices=is_full))


def _hermitian_svd(a: Array) -> SVDResult:
    values, vectors = eigh(a)
    order = argsort(abs(values), descending=True)
    values, u = take_along_axis(values, order), take_along_axis(vectors, order[..., None, :])
    v = elementwise.where(values[..., None, :] < 0, -u, u)
    return SVDResult(u, abs(values), products.adjoint(v))


def svdvals(x: Array, /) -> Array:
    """The singular values, in descending order."""
    return routine("svdvals", matrices("svdvals", x))[0]


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a diagonal."""
    return diagonal(x, offset=offset).sum(axis=-1, dtype=dtype)


@composite
def vector_norm(
    x: Array,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float | None = 2,
) -> Array:
    """``sum(abs(x) ** ord) ** (1 / ord)``, with its limits at 0 and the infinities."""
    x = reductions.as_floating(as_tensor("vector_norm", x))
    keepdims = arguments.flag("vector_norm", "keepdims", keepdims)
    axes = reductions.sorted_axes("vector_norm", x, axis)
    if isinstance(ord, str):
        raise InvalidArgumentError("vector_norm", f"{ord!r} is not an order of a vector norm")
    ord = 2.0 if ord is None else float(arguments.real("vector_norm", "ord", ord))
    if ord == math.inf:
        return _largest(abs(x), axes, keepdims)
    if ord == -math.inf:
        return reductions.fold("min", abs(x), axes, keepdims)
    if ord in (0, 1):
        return reductions.fold(
            "sum", abs(x) if ord else x != 0, axes, keepdims, dtypes.component(x.dtype)
        )
    if ord == 2:
        return reductions.norm(x, axes, keepdims)
    return elementwise.rounded(
        _power_norm(elementwise.as_computed(abs(x)), axes, keepdims, ord), x.dtype
    )


def _power_norm(sizes: Array, axes: tuple[int, ...], keepdims: bool, ord: float) -> Array:
    if 0 < ord < 1 or not sizes.size:
        return reductions.fold("sum", sizes**ord, axes, keepdims) ** (1 / ord)
    # Measured by the element that counts most, no power is above 1 and one of them is 1.
    with Hiding():  # any unit gives the same norm
        unit = reductions.fold("max" if ord > 0 else "min", sizes, axes, keepdims=True)
    unit = elementwise.apply(functions.where, (unit > 0) & (unit < math.inf), unit, 1.0)
    total = reductions.fold("sum", (sizes / unit) ** ord, axes, keepdims)
    return total ** (1 / ord) * views.reshape(unit, total.shape)
