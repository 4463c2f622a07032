"""Medians and quantiles. Those named nan... skip NaN."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core.tensor import as_value
from .._dtypes import DType
from .._kernels import functions
from .._ops import (
    arguments,
    creation,
    indexing,
    reductions,
    sorting,
    statistics,
    views,
)
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, cast, where
from .._standard.statistics import Axes
from ..errors import InvalidArgumentError
from .operands import common_dtype, gathered, spread_weights, widened, widest_float
from .reductions import is_nan

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_FLOAT32_COUNT = 1 << 24  # float32 cannot tell more positions apart
_QUICKLY_SORTED_BYTES = 4  # narrower elements are not sorted a vector at a time
_Levels = float | Sequence[float] | Array
# From the fraction and the number of terms to a position among them, counted from 0.
_Position = Callable[[Array, Any], Array]


def _floor(x: Array) -> Array:
    return apply(functions.floor, x)


def _ceil(x: Array) -> Array:
    return apply(functions.ceil, x)


def _plotting_position(alpha: float, beta: float) -> _Position:
    """Hyndman and Fan's family, in "Sample quantiles in statistical packages" (1996)."""
    return lambda q, n: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _middle(lower: Array, upper: Array) -> Array:
    return (lower + upper) / 2


_PICKING: dict[str, _Position] = {
    "inverted_cdf": lambda q, n: _ceil(n * q - 1),
    "closest_observation": lambda q, n: apply(functions.round, n * q) - 1,
    "lower": lambda q, n: _floor((n - 1) * q),
    "higher": lambda q, n: _ceil((n - 1) * q),
    "nearest": lambda q, n: apply(functions.round, (n - 1) * q),
}
_INTERPOLATING: dict[str, _Position] = {
    "linear": lambda q, n: (n - 1) * q,
    "midpoint": lambda q, n: _middle(_floor((n - 1) * q), _ceil((n - 1) * q)),
    "averaged_inverted_cdf": lambda q, n: _middle(_ceil(n * q - 1), _floor(n * q)),
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}
_METHODS = _PICKING | _INTERPOLATING


def _rows(x: Array, axes: tuple[int, ...]) -> Array:
    """A matrix with a row for each result."""
    others = [n for n in range(x.ndim) if n not in axes]
    shape = reductions.term_count(x, tuple(others)), reductions.term_count(x, axes)
    return views.reshape(views.permute(x, [*others, *axes]), shape)


def _read(rows: Array, ranks: Array) -> Array:
    return indexing.take_along_axis("quantile", rows, ranks, 1, checked=True)


def _unweighted(op: str, rows: Array, fractions: Array, method: str, dtype: DType) -> Array:
    """A column for each fraction. Only the terms that are picked need the result's ``dtype``."""
    rows = cast(rows, dtype) if rows.itemsize < _QUICKLY_SORTED_BYTES else rows
    terms, index = rows.shape[1], rows._graph.engine.index_dtype
    if terms > _FLOAT32_COUNT:
        fractions = widened(fractions)
    count: Any = terms
    if op.startswith("nan") and rows.dtype.kind in "fc":
        count = cast((~is_nan(rows)).sum(1, keepdims=True), fractions.dtype)
    position = apply(functions.minimum, _METHODS[method](fractions, count), count - 1)
    position = apply(functions.maximum, position, 0)
    lower, upper = (
        apply(functions.minimum, cast(end(position), index), terms - 1) for end in (_floor, _ceil)
    )
    arranged = sorting.partition(rows, 1, creation.concatenate(op, [lower, upper], 1))
    below, above = (cast(_read(arranged, ranks), dtype) for ranks in (lower, upper))
    if method in _PICKING:
        return below
    if rows.dtype.kind == "c":
        return _middle(below, above)
    if op.endswith("median"):
        return apply(functions.midpoint, below, above)
    return apply(functions.interpolate, below, above, cast(position - _floor(position), dtype))


def _weighted(op: str, rows: Array, fractions: Array, weights: Array) -> Array:
    """The first terms at which the running share of the weights reaches each fraction."""
    dtypes.require_kind(op, weights.dtype, "biuf")
    is_negative, skipped = (weights < 0).any(), is_nan(rows) & op.startswith("nan")
    order = sorting.sort(rows, 1, positions=True)
    running = reductions.scan(
        "sum", _read(where(skipped, 0, weights), order), 1, widest_float(rows)
    )
    total = running[:, -1]
    is_usable = ((total > 0) & (total < math.inf)) | skipped.all(1)
    if reductions.any_true(is_negative | ~is_usable):
        raise InvalidArgumentError(op, "weights must be finite, not negative, and not all zero")
    shares = cast(running / total[:, None], fractions.dtype)[:, None]
    ranks = ((shares < fractions[..., None]) | (shares == 0)).sum(2)
    return _read(rows, _read(order, apply(functions.minimum, ranks, rows.shape[1] - 1)))


def _fractions(op: str, q: Any) -> Array:
    given, whole = as_tensor(op, q), 100 if op.endswith("percentile") else 1
    dtypes.require_kind(op, given.dtype, "biuf")
    if type(q) in (int, float):
        is_outside = not 0 <= q <= whole
    else:
        is_outside = reductions.any_true(~((given >= 0) & (given <= whole)))
    if is_outside:
        raise InvalidArgumentError(op, f"q must lie between 0 and {whole}")
    return given if whole == 1 else given / whole


def _quantiles(
    op: str,
    a: Any,
    q: Any,
    axis: Axes,
    out: Any,
    overwrite_input: bool,
    method: str,
    keepdims: bool,
    weights: Any = None,
) -> Array:
    arguments.flag(op, "overwrite_input", overwrite_input)
    arguments.choice(op, "method", method, *(_METHODS if weights is None else ["inverted_cdf"]))
    x, given, weights = gathered(op, a, _fractions(op, q), optional=[weights])
    dtypes.require_kind(op, x.dtype, "biufc" if op.endswith("median") else "biuf")
    axes = reductions.sorted_axes(op, x, axis)
    kept = reductions.result_shape(x, axes, arguments.flag(op, "keepdims", keepdims))
    rows, fractions = _rows(x, axes), reductions.as_floating(views.reshape(given, (1, given.size)))
    method = "lower" if method == "linear" and given.dtype.kind != "f" else method
    dtype = rows.dtype
    if method in _INTERPOLATING or not rows.shape[1]:
        is_weak = type(q) in (int, float)
        dtype = reductions.as_floating(rows).dtype if is_weak else common_dtype(rows, fractions)
    if not (rows.size and fractions.size):
        stand_in = 0 if rows.shape[1] else math.nan
        found = creation.full(creation.beside(x), (len(rows), given.size), stand_in, dtype)
    elif weights is None:
        found = _unweighted(op, rows, fractions, method, dtype)
    else:
        found = _weighted(op, rows, fractions, _rows(spread_weights(op, weights, x, axis), axes))
    if rows.dtype.kind in "fc" and not op.startswith("nan"):
        found = where(is_nan(rows).any(1, keepdims=True), math.nan, found)
    return statistics.into(op, as_value(views.reshape(found.T, (*given.shape, *kept))), out)


def quantile(
    a: Array,
    q: _Levels,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | None = None,
) -> Array:
    """The values below which the fractions ``q`` of the data lie, with the axes of ``q`` first.

    ``method`` is any of NumPy's thirteen, and with ``weights`` must be "inverted_cdf". Unlike
    NumPy's, it never overwrites its input, and gives infinity rather than NaN next to an infinity.
    """
    return _quantiles("quantile", a, q, axis, out, overwrite_input, method, keepdims, weights)


def nanquantile(
    a: Array,
    q: _Levels,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | None = None,
) -> Array:
    """`quantile` without the NaNs."""
    return _quantiles("nanquantile", a, q, axis, out, overwrite_input, method, keepdims, weights)


def percentile(
    a: Array,
    q: _Levels,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | None = None,
) -> Array:
    """`quantile`, with ``q`` in percent."""
    return _quantiles("percentile", a, q, axis, out, overwrite_input, method, keepdims, weights)


def nanpercentile(
    a: Array,
    q: _Levels,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | None = None,
) -> Array:
    """`percentile` without the NaNs."""
    return _quantiles("nanpercentile", a, q, axis, out, overwrite_input, method, keepdims, weights)


def median(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The middle value, or the mean of the middle two. The input is never overwritten."""
    return _quantiles("median", a, 0.5, axis, out, overwrite_input, "linear", keepdims)


def nanmedian(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """`median` without the NaNs."""
    return _quantiles("nanmedian", a, 0.5, axis, out, overwrite_input, "linear", keepdims)
