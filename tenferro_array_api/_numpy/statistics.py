"""Weighted averages, covariances and correlation coefficients."""

from __future__ import annotations

import math
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._dtypes import DType
from .._kernels import functions
from .._ops import arguments, arithmetic, creation, manipulation, reductions, views
from .._ops.elementwise import apply, as_computed, cast, rounded
from .._standard.statistics import Axes, mean, sum
from ..errors import (
    DivisionByZeroError,
    DTypeError,
    InvalidArgumentError,
    ObservationError,
    ShapeError,
)
from .operands import by_parts, common_dtype, gathered, spread_weights, widened

__all__ = ["average", "corrcoef", "cov"]


def average(
    a: Array,
    axis: Axes = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The mean, with weights for all elements or along ``axis``. Their sums may be ``returned`` too."""
    op = "average"
    x, weights = gathered(op, a, optional=[weights])
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        count = reductions.term_count(x, reductions.sorted_axes(op, x, axis))
        totals = creation.full(creation.beside(x), result.shape, count, result.dtype)
    else:
        weights = spread_weights(op, weights, x, axis)
        dtype = common_dtype(reductions.as_floating(x), weights)
        totals = sum(weights, axis, dtypes.summed(dtype), keepdims=keepdims)
        weighted = sum(as_computed(cast(x, dtype)) * weights, axis, keepdims=keepdims)
        if reductions.any_true(totals == 0):
            raise DivisionByZeroError(op, "the weights add up to zero")
        result, totals = rounded(weighted / totals, dtype), rounded(totals, dtype)
    return (result, totals) if arguments.flag(op, "returned", returned) else result


def _variables(op: str, x: Array, rowvar: bool) -> Array:
    """A row for each."""
    if x.ndim > 2:
        raise ShapeError(op, f"expected at most 2 dimensions, got shape {x.shape}")
    return x.reshape(1, x.size) if x.ndim < 2 else x if rowvar else x.T


def _observation_weights(name: str, weights: Array, count: int) -> Array:
    weights = widened(weights)
    if name == "fweights" and reductions.any_true(weights != apply(functions.round, weights)):
        raise DTypeError("cov", "fweights must be whole numbers")
    if weights.shape != (count,):
        raise ObservationError("cov", f"{name} must have shape {(count,)}, got {weights.shape}")
    if reductions.any_true(weights < 0):
        raise InvalidArgumentError("cov", f"{name} must not be negative")
    return weights


def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: float | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    dtype: DType | None = None,
) -> Array:
    """The covariance matrix of the rows of ``m`` and ``y``, or of their columns unless ``rowvar``.

    ``fweights`` repeat observations, and ``aweights`` give their relative importance.
    """
    op = "cov"
    m, y, fweights, aweights = gathered(op, m, optional=[y, fweights, aweights])
    rowvar, bias = arguments.flag(op, "rowvar", rowvar), arguments.flag(op, "bias", bias)
    ddof = int(not bias) if ddof is None else arguments.real(op, "ddof", ddof)
    if ddof % 1:
        raise InvalidArgumentError(op, f"ddof must be a whole number, got {ddof}")
    x = _variables(op, m, rowvar)
    if y is not None and len(x):
        x = manipulation.concat(op, [x, _variables(op, y, rowvar or y.shape[:1] == (1,))], 0)
    x = widened(x) if dtype is None else creation.convert(op, x, dtype, None, None)
    dtypes.require_kind(op, x.dtype, "fc")
    given = {"fweights": fweights, "aweights": aweights}
    factors = [_observation_weights(k, w, x.shape[1]) for k, w in given.items() if w is not None]
    weights = math.prod(factors[1:], start=factors[0]) if factors else None
    offsets = cast(x - average(x, 1, weights, keepdims=True), x.dtype)
    if weights is None:
        weighted, freedom = offsets, max(x.shape[1] - ddof, 0)
    else:
        total = weights.sum()
        lost = ddof if aweights is None else ddof * (weights * aweights).sum() / total
        weighted, freedom = offsets * weights, apply(functions.maximum, total - lost, 0)
    weighted = weighted.conj() if x.dtype.kind == "c" else weighted
    covariances = as_computed(offsets) @ as_computed(weighted).T / freedom
    return rounded(covariances, x.dtype).squeeze()


def corrcoef(
    x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: DType | None = None
) -> Array:
    """Pearson's correlation coefficients of the variables that `cov` takes."""
    covariances = cov(x, y, rowvar, dtype=dtype)
    if not covariances.ndim:
        return covariances / covariances
    deviations = apply(functions.sqrt, apply(functions.real, views.diagonal(covariances)))
    found = covariances / deviations[:, None] / deviations
    return by_parts(lambda x: arithmetic.clip(x, -1, 1), found)
