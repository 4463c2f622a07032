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
from .._kernels.operation import Function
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
from .._ops.elementwise import apply, as_computed, cast, copy, where
from .._standard.statistics import Axes
from ..errors import InvalidArgumentError
from .operands import common_dtype, gathered, spread_weights, widened
from .reductions import is_nan

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_FLOAT32_COUNT = 1 << 24  # float32 cannot tell more positions apart
_QUICKLY_SORTED_BYTES = 4  # narrower elements are not sorted a vector at a time
_Levels = float | Sequence[float] | Array
# From the fraction and the number of terms to a position among them, counted from 0.
_Position = Callable[[Any, Any], Any]


def _of_either(function: Function, on_numbers: Callable[..., Any]) -> Callable[..., Any]:
    """A number stays one, so that a single position costs no work on arrays."""
    return lambda x, *more: (
        apply(function, x, *more) if isinstance(x, Array) else on_numbers(x, *more)
    )


_floor, _ceil = _of_either(functions.floor, math.floor), _of_either(functions.ceil, math.ceil)
_minimum, _maximum = _of_either(functions.minimum, min), _of_either(functions.maximum, max)
_round = _of_either(functions.round, round)


def _plotting_position(alpha: float, beta: float) -> _Position:
    """Hyndman and Fan's family, in "Sample quantiles in statistical packages" (1996)."""
    return lambda q, n: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _middle(lower: Array, upper: Array) -> Array:
    return (lower + upper) / 2


_PICKING: dict[str, _Position] = {
    "inverted_cdf": lambda q, n: _ceil(n * q - 1),
    "closest_observation": lambda q, n: _round(n * q) - 1,
    "lower": lambda q, n: _floor((n - 1) * q),
    "higher": lambda q, n: _ceil((n - 1) * q),
    "nearest": lambda q, n: _round((n - 1) * q),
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


def _neighbours(op: str, rows: Array, position: Any) -> tuple[Array, Array, Array]:
    """The rows, arranged far enough, and their terms on either side of each position."""
    if not isinstance(position, Array):
        ranks = [math.floor(position), math.ceil(position)]
        arranged = sorting.partition(rows, 1, as_tensor(op, ranks))
        return (
            arranged,
            views.narrow(arranged, 1, ranks[0], 1),
            views.narrow(arranged, 1, ranks[1], 1),
        )
    last, index = rows.shape[1] - 1, rows._graph.engine.index_dtype
    lower, upper = (_minimum(cast(end(position), index), last) for end in (_floor, _ceil))
    if rows._graph.engine.is_gpu:
        arranged = sorting.sort(rows, 1)
    else:
        arranged = sorting.partition(rows, 1, creation.concatenate(op, [lower, upper], 1))
    return arranged, _read(arranged, lower), _read(arranged, upper)


def _between(op: str, below: Array, above: Array, position: Any) -> Array:
    if below.dtype.kind == "c":
        return _middle(below, above)
    if op.endswith("median"):
        return apply(functions.midpoint, below, above)
    share = position - _floor(position)
    share = cast(share, below.dtype) if isinstance(share, Array) else share
    return apply(functions.interpolate, below, above, share)


def _unweighted(op: str, rows: Array, fractions: Any, method: str, dtype: DType) -> Array:
    """A column for each fraction. Only the terms that are picked need the result's ``dtype``."""
    rows = cast(rows, dtypes.computed(dtype)) if rows.itemsize < _QUICKLY_SORTED_BYTES else rows
    count: Any = rows.shape[1]
    if isinstance(fractions, Array):
        fractions = widened(fractions) if count > _FLOAT32_COUNT else as_computed(fractions)
    if op.startswith("nan") and rows.dtype.kind in "fc":
        real = getattr(fractions, "dtype", dtypes.float64)
        count = cast((~is_nan(rows)).sum(1, keepdims=True), real)
    position = _maximum(_minimum(_METHODS[method](fractions, count), count - 1), 0)
    arranged, below, above = _neighbours(op, rows, position)
    if method in _PICKING:
        found = copy(below, dtype)
    else:
        found = _between(op, cast(below, dtype), cast(above, dtype), position)
    # A GPU has sorted them all, with any NaN last.
    return _spoilt(op, found, arranged[:, -1:] if rows._graph.engine.is_gpu else rows)


def _spoilt(op: str, found: Array, rows: Array) -> Array:
    """With NaN for each row that has one, unless those are skipped."""
    if rows.dtype.kind not in "fc" or op.startswith("nan"):
        return found
    return where(is_nan(rows).any(1, keepdims=True), math.nan, found)


def _weighted(op: str, rows: Array, fractions: Array, weights: Array) -> Array:
    """The first terms at which the running share of the weights reaches each fraction."""
    dtypes.require_kind(op, weights.dtype, "biuf")
    is_negative, skipped = (weights < 0).any(), is_nan(rows) & op.startswith("nan")
    order = sorting.sort(rows, 1, positions=True)
    running = reductions.scan("sum", _read(where(skipped, 0, weights), order), 1, dtypes.float64)
    total = running[:, -1]
    is_usable = ((total > 0) & (total < math.inf)) | skipped.all(1)
    if reductions.any_true(is_negative | ~is_usable):
        raise InvalidArgumentError(op, "weights must be finite, not negative, and not all zero")
    shares = cast(running / total[:, None], fractions.dtype)[:, None]
    ranks = ((shares < fractions[..., None]) | (shares == 0)).sum(2)
    return _spoilt(op, _read(rows, _read(order, _minimum(ranks, rows.shape[1] - 1))), rows)


def _fractions(op: str, q: Any) -> Any:
    """A Python number stays one."""
    whole = 100 if op.endswith("percentile") else 1
    if type(q) in (int, float):
        given, is_outside = q, not 0 <= q <= whole
    else:
        given = as_tensor(op, q)
        dtypes.require_kind(op, given.dtype, "biuf")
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
    given, is_weak = _fractions(op, q), type(q) in (int, float)
    fractions: Any
    shape: tuple[int, ...]
    if is_weak and weights is None:
        x, fractions, shape, is_whole = as_tensor(op, a), float(given), (), type(given) is int
    else:
        x, given, weights = gathered(op, a, given, optional=[weights])
        fractions = reductions.as_floating(views.reshape(given, (1, given.size)))
        shape, is_whole = given.shape, given.dtype.kind != "f"
    dtypes.require_kind(op, x.dtype, "biufc" if op.endswith("median") else "biuf")
    axes = reductions.sorted_axes(op, x, axis)
    kept = reductions.result_shape(x, axes, arguments.flag(op, "keepdims", keepdims))
    rows, count = _rows(x, axes), math.prod(shape)
    method = "lower" if method == "linear" and is_whole else method
    dtype = rows.dtype
    if method in _INTERPOLATING or not rows.shape[1]:
        dtype = reductions.as_floating(rows).dtype if is_weak else common_dtype(rows, fractions)
    if not (rows.size and count):
        stand_in = 0 if rows.shape[1] else math.nan
        found = creation.full(creation.beside(x), (len(rows), count), stand_in, dtype)
    elif weights is None:
        found = _unweighted(op, rows, fractions, method, dtype)
    else:
        found = _weighted(op, rows, fractions, _rows(spread_weights(op, weights, x, axis), axes))
    return statistics.into(op, as_value(views.reshape(found.T, (*shape, *kept))), out)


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
