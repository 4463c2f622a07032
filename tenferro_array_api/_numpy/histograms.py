"""Histograms. A bin holds its lower edge, and the last one its upper edge too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tracking
from .._core.levels import Hiding
from .._core.tensor import remembered
from .._dtypes import DType
from .._engines.cpu.host import quiet
from .._kernels import functions
from .._ops import arguments, counting, creation, ordering, positions, ranges, reductions, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, as_computed, cast, where
from .._standard.sorting import sort
from .._standard.statistics import std
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .operands import common_dtype, gathered, widened
from .quantiles import percentile

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

_Range = tuple[float, float] | None
_LEAST_TRIED_BINS = 100  # by Stone's rule, which tries up to the root of the size if that is more
_SAFE_ULPS = 16  # in a bin's width, which the few roundings of its edges cannot use up


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2 and so on occurs, or the sum of the weights where it does."""
    op = "bincount"
    keys, weights = gathered(op, arguments.with_rank(op, x, 1, 1), optional=[weights])
    if keys.size or not isinstance(x, arguments.PYTHON_DATA):
        dtypes.require_kind(op, keys.dtype, "biu")
    if weights is not None:
        _require_one_each(op, weights, keys.shape)
        dtypes.require_kind(op, weights.dtype, "biuf")
    if not (reach := positions.reach(keys)).is_from_start:
        raise InvalidArgumentError(op, "the values must not be negative")
    count = max(arguments.count(op, "minlength", minlength), reach.extent)
    keys._graph.engine.require_room(op, count, keys._graph.engine.index_dtype)
    if weights is None:
        return counting.counts(keys, count)
    return counting.totals(keys, weights, count, dtypes.float64)


def _require_one_each(op: str, weights: Array, shape: tuple[int, ...]) -> None:
    if weights.shape != shape:
        raise ShapeError(op, f"weights must have shape {shape}, got {weights.shape}")


def _has_fall(edges: Array) -> bool:
    return reductions.any_true(edges[1:] < edges[:-1])


def _falls(edges: Array) -> bool:
    """One set of edges often bins many arrays, so the answer is kept."""
    return bool(remembered(_has_fall, edges))


def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    """The number of each value's bin, between edges that rise or fall. 0 is before the first edge."""
    op = "digitize"
    x, bins = gathered(op, x, arguments.with_rank(op, bins, 1, 1))
    dtypes.require_kind(op, common_dtype(x, bins), "biuf")
    is_falling, goes_right = _falls(bins), not arguments.flag(op, "right", right)
    if is_falling and _has_fall(bins := bins[::-1]):
        raise InvalidArgumentError(op, "bins must rise or fall throughout")
    found = ordering.search(op, bins, x, goes_right, is_grid=True)
    return bins.size - found if is_falling else found


def _number(op: str, value: Any) -> Any:
    """A 0-d array gives NumPy's scalar, which keeps its dtype."""
    with Hiding():
        number = arguments.real(op, "each end of range", value)
    return value.dtype.type(number) if hasattr(value, "dtype") else number


def _range_of(x: Array, range: Any) -> Any:
    return range if range is not None else (x.min(), x.max()) if x.size else (0, 1)


def _outer_edges(op: str, x: Array, range: Any) -> tuple[Any, Any]:
    range = _range_of(x, range)
    if _is_number(range) or len(range) != 2:
        raise InvalidArgumentError(op, f"range must be a pair of numbers, got {range!r}")
    first, last = (_number(op, end) for end in range)
    if not -math.inf < first <= last < math.inf:
        raise InvalidArgumentError(op, f"the range [{first}, {last}] must be finite and rise")
    return (first - 0.5, last + 0.5) if first == last else (first, last)


def _even_edges(op: str, x: Array, ends: Sequence[Any], count: int, dtype: DType) -> Array:
    """With the roundings of NumPy's `linspace`, so that values on an edge fall on the same side."""
    at, working = creation.beside(x), np.result_type(*ends, 1.0)
    at.graph.engine.require_room(op, count + 1, dtype)
    first, last = map(working.type, ends)
    step = float(quiet().run(lambda: (last - first) / count))
    numbers = creation.iota(at, count + 1)
    steps = cast(numbers, dtypes.as_dtype(op, working))
    return cast(where(numbers == count, float(last), steps * step + float(first)), dtype)


def _edges_over(op: str, x: Array, range: Any, ends: tuple[Any, Any], count: int) -> Array:
    """They move with the range, or else with the extremes of the data."""
    edges = _even_edges(op, x, ends, count, _edge_dtype(x, ends))
    if not tracking.follows_any([x] if range is None else list(range)):
        return edges
    first, last = _range_of(x, range)
    return ranges.as_progression(op, edges, first, (last - first) / count)


def _extent(x: Array) -> float:
    highest, lowest = x.max(), x.min()
    return highest.item() - lowest.item()


def _sturges(x: Array) -> float:
    return _extent(x) / (math.log2(x.size) + 1)


def _square_root(x: Array) -> float:
    return _extent(x) / math.sqrt(x.size)


def _freedman_diaconis(x: Array) -> float:
    upper, lower = percentile(x, [75, 25]).tolist()
    return 2 * (upper - lower) * x.size ** (-1 / 3)


def _doane(x: Array) -> float:
    if (n := x.size) < 3 or not (deviation := float(std(x))):
        return 0
    skewness = float((((x - x.mean()) / deviation) ** 3).mean())
    usual = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return _extent(x) / (1 + math.log2(n) + math.log2(1 + abs(skewness) / usual))


def _stone(x: Array, ends: tuple[Any, Any]) -> float:
    """The width with the least squared error, as estimated by leaving one value out."""
    extent, n = _extent(x), x.size
    if not extent:
        return 0
    ordered, dtype = sort(x), _edge_dtype(x, ends)

    def error(count: int) -> Array:
        edges = _even_edges("histogram", x, ends, count, dtype)
        starts = ordering.search("histogram", ordered, edges, right=False)
        starts[-1] = n
        shares = (starts[1:] - starts[:-1]) / n
        return ((2 - (n + 1) * (shares * shares).sum()) / (extent / count))[None]

    errors = [error(count + 1) for count in range(max(_LEAST_TRIED_BINS, math.isqrt(n)))]
    return extent / (int(creation.concatenate("histogram", errors, 0).argmin()) + 1)


_WIDTHS: dict[str, Callable[[Array], float]] = {
    "auto": lambda x: min(max(_freedman_diaconis(x), _square_root(x) / 2), _sturges(x)),
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda x: _extent(x) / (2 * x.size ** (1 / 3)),
    "scott": lambda x: (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * float(std(x)),
    "sqrt": _square_root,
    "sturges": _sturges,
}


def _estimated_count(x: Array, rule: str, ends: tuple[Any, Any]) -> int:
    if not x.size or not (
        width := _stone(x, ends) if rule == "stone" else _WIDTHS[rule](as_computed(x))
    ):
        return 1
    first, last = (arguments.real("histogram", "an end", end) for end in ends)
    return math.ceil((last - first) / (max(width, 1) if x.dtype.kind in "iu" else width))


def _edge_dtype(x: Array, ends: tuple[Any, Any]) -> DType:
    return dtypes.as_dtype("histogram", np.result_type(*ends, x.dtype, 1.0))


def _is_number(value: Any) -> bool:
    return not np.iterable(value)


def _given_edges(op: str, bins: Any, x: Array) -> Array:
    edges = gathered(op, x, arguments.with_rank(op, bins, 1, 1))[1]
    if not edges.size or _falls(edges):
        raise InvalidArgumentError(op, "bins must be edges that never fall")
    return edges


def _are_wide(ends: tuple[Any, Any], count: int, dtype: DType) -> bool:
    """Whether even bins are far from the limits of rounding and range, so that their edges rise."""
    (first, last), info = map(float, ends), np.finfo(min(dtype, np.result_type(*ends, 1.0)))
    size = max(abs(first), abs(last))
    least = _SAFE_ULPS * max(size * float(info.eps), float(info.smallest_normal))
    return (last - first) / count > least and 4 * size < float(info.max)


def _edges(op: str, x: Array, bins: Any, range: _Range, weights: Array | None) -> Array:
    if isinstance(bins, str):
        arguments.choice(op, "bins", bins, *_WIDTHS, "stone")
        if weights is not None:
            raise DTypeError(op, "the number of bins cannot be estimated for weighted data")
        ends = _outer_edges(op, x, range)
        inside = x if range is None else x[(x >= ends[0]) & (x <= ends[1])]
        with Hiding():
            count = _estimated_count(inside, bins, ends)
    elif _is_number(bins):
        count, ends = arguments.count(op, "bins", bins, 1), _outer_edges(op, x, range)
    else:
        return _given_edges(op, bins, x)
    edges = _edges_over(op, x, range, ends, count)
    if not _are_wide(ends, count, edges.dtype) and reductions.any_true(~(edges[1:] > edges[:-1])):
        message = f"{edges.dtype} cannot divide [{ends[0]}, {ends[1]}] into {count} bins"
        raise InvalidArgumentError(op, message)
    return edges


def _data(op: str, a: Any, bins: Any, weights: Any) -> tuple[Array, Array | None]:
    """As vectors, on the device on which they meet the bins."""
    x, weights, _ = gathered(op, a, optional=[weights, bins if isinstance(bins, Array) else None])
    dtypes.require_kind(op, x.dtype, "biuf")
    if weights is not None:
        _require_one_each(op, weights, x.shape)
        weights = views.flatten(weights)
    return views.flatten(cast(x, dtypes.uint8) if x.dtype.kind == "b" else x), weights


def _binned(op: str, columns: Sequence[Array], edges: Sequence[Array], weights: Any) -> Array:
    """Whatever lies outside goes to one more bin, which is dropped."""
    shape = tuple(own.size - 1 for own in edges)
    outside = math.prod(shape)
    columns[0]._graph.engine.require_room(op, outside + 1, dtypes.int64)
    keys: Any = 0
    is_inside: Any = True
    for x, own, count in zip(columns, edges, shape):
        passed = ordering.search(op, own, x, right=True, is_grid=True)
        is_inside = is_inside & (passed > 0) & (x <= own[-1:])
        keys = keys * count + (apply(functions.minimum, passed, count) - 1)
    keys = where(is_inside & (outside > 0), keys, outside)
    if weights is None:
        found = counting.counts(keys, outside + 1)
    else:
        dtype = reductions.total_dtype(
            op, widened(weights) if weights.dtype.kind in "fc" else weights, None
        )
        found = counting.totals(keys, weights, outside + 1, dtype)
    return found[:outside].reshape(shape)


def _density(op: str, totals: Array, edges: Sequence[Array], is_wanted: Any) -> Array:
    if not arguments.optional_flag(op, "density", is_wanted):
        return totals
    found = totals
    for axis, own in enumerate(edges):
        widths = widened(own[1:] - own[:-1])
        found = found / views.expand(widths, range(1, len(edges) - axis))
    return found / totals.sum()


def histogram_bin_edges(
    a: Array, bins: int | str | Array = 10, range: _Range = None, weights: Array | None = None
) -> Array:
    """The edges that `histogram` would use."""
    op = "histogram_bin_edges"
    x, weights = _data(op, a, bins, weights)
    return _edges(op, x, bins, range, weights)


def histogram(
    a: Array,
    bins: int | str | Array = 10,
    range: _Range = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array]:
    """The count, total weight or ``density`` in each bin, and the edges of the bins.

    ``bins`` is the edges, or the number of equal bins in ``range``, or one of NumPy's rules for that
    number: "auto", "doane", "fd", "rice", "scott", "sqrt", "stone" or "sturges".
    """
    op = "histogram"
    x, weights = _data(op, a, bins, weights)
    edges = _edges(op, x, bins, range, weights)
    totals = _binned(op, [x], [edges], weights)
    totals = totals if weights is None else cast(totals, weights.dtype)
    return _density(op, totals, [edges], density), edges


def _columns(op: str, sample: Any) -> list[Any]:
    """An array has a column for each coordinate, and a sequence an item."""
    if isinstance(sample, list | tuple) and sample and np.iterable(sample[0]):
        return list(sample)
    x = as_tensor(op, sample)
    return list(arguments.with_rank(op, x, 2, 2).T) if x.ndim > 1 else [views.flatten(x)]


def _joint(
    op: str, given: list[Any], bins: Any, range: Any, density: Any, weights: Any
) -> tuple[Array, list[Array]]:
    rank = len(given)
    bins, range = (
        [bins] * rank if _is_number(bins) else bins,
        [None] * rank if range is None else range,
    )
    if _is_number(range) or not 0 < rank == len(bins) == len(range):
        raise ShapeError(op, f"bins and range must have an item for each of the {rank} coordinates")
    edge_arrays = [own for own in bins if isinstance(own, Array)]
    *columns, weights = gathered(op, *given, *edge_arrays, optional=[weights])
    columns = [arguments.with_rank(op, x, 1, 1) for x in columns[:rank]]
    if len({x.size for x in columns}) > 1:
        raise ShapeError(op, f"the coordinates differ in length: {[x.size for x in columns]}")
    dtypes.require_kind(op, dtype := common_dtype(*columns), "biuf")
    columns, edges = [cast(x, dtype) for x in columns], []
    if weights is not None:
        _require_one_each(op, weights, columns[0].shape)
        dtypes.require_kind(op, weights.dtype, "biuf")
    for x, own, limits in zip(columns, bins, range):
        if _is_number(own):
            ends = _outer_edges(op, x, limits)
            count = arguments.count(op, "bins", own, 1)
            edges.append(_edges_over(op, x, limits, ends, count))
        else:
            edges.append(_given_edges(op, own, x))
    totals = widened(_binned(op, columns, edges, weights))
    return _density(op, totals, edges, density), edges


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Sequence[_Range] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, list[Array]]:
    """The `histogram` of points, in floats, and a list of the edges along each axis.

    ``sample`` is an array with a row for each point, or a sequence with an item for each coordinate.
    """
    return _joint("histogramdd", _columns("histogramdd", sample), bins, range, density, weights)


def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Sequence[_Range] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array, Array]:
    """`histogramdd` of two coordinates, and the edges of each. Both may share a vector of edges."""
    bins = bins if _is_number(bins) or len(bins) <= 2 else [bins, bins]
    totals, (rows, columns) = _joint("histogram2d", [x, y], bins, range, density, weights)
    return totals, rows, columns
