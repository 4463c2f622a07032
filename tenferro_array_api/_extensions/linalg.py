"""Linear algebra beyond the standard."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tracking
from .._kernels import functions
from .._ops import arguments, creation, elementwise, products, scaling
from .._ops.elementwise import apply
from .._ops.factorizations import in_range, lapack_least_squares, matrices, routine
from .._standard.data_types import finfo
from .._standard.linalg import either_tolerance, linear_system, significant, svd, usual_rtol
from ..errors import InvalidArgumentError


class TruncatedSVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array
    discarded_weight: Array


class LUResult(NamedTuple):
    P: Array
    L: Array
    U: Array


class LstsqResult(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def svd_truncated(
    x: Array, /, *, max_rank: int | None = None, rtol: float | None = None
) -> TruncatedSVDResult:
    """The leading part of the SVD, and the sum of the squares of the singular values left out.

    It keeps at most ``max_rank`` values, and only those above ``rtol`` times the largest, but at
    least one. A stack keeps as many as the matrix that needs most.
    """
    op = "svd_truncated"
    given = matrices(op, x)
    x, scale = in_range(given)
    rank = min(x.shape[-2:]) if max_rank is None else arguments.count(op, "max_rank", max_rank, 1)
    if rtol is not None and not 0 <= arguments.real(op, "rtol", rtol) < float("inf"):
        raise InvalidArgumentError(op, f"rtol must be finite and not negative, got {rtol}")
    u, values, vh = svd(x, full_matrices=False)
    if rtol is not None and values.size:
        rank = min(rank, max(1, int(significant(op, x, values, rtol).sum(-1).max())))
    values = values if scale is None else values * scale[..., 0]
    u, rest = u[..., :rank], values[..., rank:]

    def weigh() -> Array:
        return (rest * rest).sum(-1)

    is_derived = tracking.follows(given) and rest.size
    weight = tracking.derived("discarded_weight", weigh, [given, u]) if is_derived else weigh()
    return TruncatedSVDResult(u, values[..., :rank], vh[..., :rank, :], weight)


def solve_triangular(
    x1: Array, x2: Array, /, *, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """The X with ``x1 @ X = x2``, reading only the upper, or the lower, triangle of ``x1``."""
    a, b, is_vector = linear_system("solve_triangular", x1, x2)
    lower = arguments.flag("solve_triangular", "lower", lower)
    unit_diagonal = arguments.flag("solve_triangular", "unit_diagonal", unit_diagonal)
    (solution,) = routine("solve_triangular", a, b, upper=not lower, is_unit=unit_diagonal)
    return solution[..., 0] if is_vector else solution


def lu(x: Array, /) -> LUResult:
    """A permutation P, a unit lower triangular L and an upper triangular U, with ``x = P @ L @ U``."""
    x = matrices("lu", x)
    order, lower, upper = routine("lu", x)
    rows = creation.iota(creation.beside(x), x.shape[-2], 1)
    return LUResult(elementwise.cast(rows == order[..., None, :], x.dtype), lower, upper)


def lstsq(
    a: Array, b: Array, rcond: float | None = None, *, rtol: float | Array | None = None
) -> LstsqResult:
    """The shortest X that minimises ``|a @ X - b|``, then the residuals, rank and singular values.

    Singular values below ``rcond``, or ``rtol``, times the largest count as zero. As in NumPy, the
    residuals are empty unless ``a`` is tall and of full rank. Stacks, which NumPy lacks, have all.
    """
    rtol = either_tolerance("lstsq", rtol, "rcond", rcond)
    a, b, is_vector = linear_system("lstsq", a, b, square=False)
    if rcond is not None and arguments.real("lstsq", "rcond", rcond) < 0:
        rtol = finfo(a).eps / 2  # LAPACK's way to ask for machine precision
    rtol = usual_rtol(a) if rtol is None else rtol
    solution, residuals, rank, values = _least_squares(a, b, rtol)
    if a.ndim > 2:
        residuals = residuals[..., 0] if is_vector else residuals
    elif a.shape[0] <= a.shape[1] or rank < a.shape[1]:
        residuals = creation.empty(creation.beside(a), (0,), values.dtype)
    return LstsqResult(solution[..., 0] if is_vector else solution, residuals, rank, values)


def _least_squares(a: Array, b: Array, rtol: float | Array) -> list[Array]:
    if tracking.follows_any([a, b]) and a.size and b.size:
        compute = functools.partial(_least_squares, a, b, rtol)
        return tracking.derived("lstsq", compute, [a, b], rtol)
    if found := lapack_least_squares(a, b, rtol):
        return found
    (a, a_scale), (b, b_scale) = in_range(a), in_range(b, -2)
    u, values, vh = svd(a, full_matrices=False)
    counts = significant("lstsq", a, values, rtol)
    inverses = elementwise.where(counts, 1 / values, 0)[..., None]
    solution = products.adjoint(vh) @ (products.adjoint(u) @ b * inverses)
    if b_scale is not None:
        # Which of infinity and NaN a product gives would depend on the signs and zeros in U.
        is_finite = apply(functions.isfinite, b).all(-2, keepdims=True)
        solution = elementwise.where(is_finite, solution, math.nan)
    residuals = apply(functions.magnitude_squared, a @ solution - b).sum(-2)
    if a_scale is not None:
        values = values * a_scale[..., 0]
    if b_scale is not None:
        residuals = residuals * b_scale[..., 0, :] * b_scale[..., 0, :]
    rank = counts.sum(-1, dtype=dtypes.int32)
    return [scaling.by_ratio(solution, b_scale, a_scale), residuals, rank, values]
