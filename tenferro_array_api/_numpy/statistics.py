"""Statistics beyond the standard, as in NumPy. Those named nan... skip NaN."""

from __future__ import annotations

import math
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import transfer
from .._core.tensor import as_value
from .._kernels import functions
from .._ops import arguments, creation, elementwise, indexing, ordering, reductions, sorting, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, where
from .._standard.statistics import Axes
from ..errors import InvalidArgumentError, ShapeError

__all__ = ["bincount", "median", "nanmedian", "nanquantile", "quantile"]

_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
_FLOAT32_COUNT = 1 << 24  # float32 cannot tell more positions apart


def _is_nan(x: Array) -> Array:
    return apply(functions.isnan, x)


def _quantiles(op: str, x: Any, q: Any, axis: Axes, keepdims: bool, method: str) -> Array:
    keepdims = arguments.flag(op, "keepdims", keepdims)
    arguments.choice(op, "method", method, *_METHODS)
    x, given = as_tensor(op, x), as_tensor(op, q)
    dtypes.require_kind(op, x.dtype, "biuf")
    if reductions.any_true(~((given >= 0) & (given <= 1))):
        raise InvalidArgumentError(op, "quantiles must lie between 0 and 1")
    axes = reductions.sorted_axes(op, x, axis)
    terms, dropped = reductions.term_count(x, axes), reductions.result_shape(x, axes, False)
    shape = (*given.shape, *reductions.result_shape(x, axes, keepdims))
    picks = method in ("lower", "higher", "nearest")
    x = x if picks and terms else reductions.as_floating(x)
    if method == "linear" and type(q) not in (int, float) and given.dtype.kind == "f":
        fitting = creation.beside(x).graph.engine.fitting
        x = elementwise.cast(x, fitting(dtypes.promote(x.dtype, given.dtype)))
    if not terms:
        return creation.full(creation.beside(x), shape, math.nan, x.dtype)
    others = [n for n in range(x.ndim) if n not in axes]
    rows = sorting.sort(
        views.reshape(views.permute(x, [*others, *axes]), (math.prod(dropped), terms)), 1
    )
    at = creation.beside(rows)
    last = (~_is_nan(rows)).sum(1, keepdims=True) - 1 if op.startswith("nan") else terms - 1
    fractions = transfer.bring(op, reductions.as_floating(views.reshape(given, (1, -1))), at.graph)
    if terms > _FLOAT32_COUNT:
        fractions = elementwise.cast(fractions, at.graph.engine.fitting(dtypes.float64))
    position = apply(functions.maximum, fractions * last, 0)
    lower, upper = apply(functions.floor, position), apply(functions.ceil, position)
    if picks:
        lower = upper = {"lower": lower, "higher": upper}.get(
            method, apply(functions.round, position)
        )
    below, above = (
        indexing.take_along_axis(
            op, rows, elementwise.cast(n, at.graph.engine.index_dtype), 1, checked=True
        )
        for n in (lower, upper)
    )
    if x.dtype.kind != "f":
        return as_value(views.reshape(below.T, shape))
    if op.endswith("median"):
        result = apply(functions.midpoint, below, above)
    else:
        weight = 0.5 if method == "midpoint" else elementwise.cast(position - lower, x.dtype)
        result = elementwise.apply(functions.interpolate, below, above, weight)
    if not op.startswith("nan"):
        result = where(_is_nan(rows[:, -1:]), math.nan, result)
    return as_value(views.reshape(result.T, shape))


def quantile(
    x: Array,
    q: float | Array,
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    method: str = "linear",
) -> Array:
    """The values below which the fractions ``q`` of the data lie, with the axes of ``q`` first.

    Between two values, ``method`` takes the "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return _quantiles("quantile", x, q, axis, keepdims, method)


def nanquantile(
    x: Array,
    q: float | Array,
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    method: str = "linear",
) -> Array:
    """`quantile` without the NaNs."""
    return _quantiles("nanquantile", x, q, axis, keepdims, method)


def median(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The middle value, or the mean of the middle two."""
    return _quantiles("median", x, 0.5, axis, keepdims, "linear")


def nanmedian(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """`median` without the NaNs."""
    return _quantiles("nanmedian", x, 0.5, axis, keepdims, "linear")


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2 and so on occurs, or the sum of the weights where it does."""
    op = "bincount"
    x, minlength = arguments.with_rank(op, x, 1, 1), arguments.count(op, "minlength", minlength)
    dtypes.require_kind(op, x.dtype, "biu")
    if weights is not None:
        x, weights = transfer.together(op, x, as_tensor(op, weights))[2]
        if weights.shape != x.shape:
            raise ShapeError(op, f"weights must have shape {x.shape}, got {weights.shape}")
        dtypes.require_kind(op, weights.dtype, "biuf")
    extremes = [x.min(), x.max()] if x.size else [0, -1]
    if int(extremes[0]) < 0:
        raise InvalidArgumentError(op, "the values must not be negative")
    return ordering.totals_by_key(x, weights, max(minlength, int(extremes[1]) + 1))
