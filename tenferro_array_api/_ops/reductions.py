"""Reductions and scans."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.cpu import small
from .._engines.cpu.engine import CPU
from .._fusion.nodes import new_storage
from .._kernels import reducers, scans, totals
from .._kernels.folds import Fold, as_fold
from .._kernels.nest import term_order
from .._kernels.reducers import Reducer
from .._layout import Shape
from .._settings import BRIEF_SIZE, SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, ShapeError
from . import arguments, creation, elementwise, views
from .dispatch import BINARY

EXPANDED_TERMS = 4  # so few are combined elementwise, which fuses with what follows
_LONG_ROW = 64
_SAMPLED_SHARE = 8
_SHORT_COLUMN = 16  # terms that the second of two passes still finds in the cache


@functools.lru_cache(maxsize=1024)
def shapes(shape: Shape, axes: Shape) -> tuple[Shape, Shape, int]:
    """The result's shape with and without the reduced axes, and the terms in each element."""
    kept = _layout.reduced(shape, axes).shape
    dropped = tuple(n for axis, n in enumerate(shape) if axis not in axes)
    return kept, dropped, math.prod(shape[axis] for axis in axes)


def sorted_axes(op: str, x: Tensor, axis: Any) -> Shape:
    axes = arguments.axes(op, axis, len(x._layout.shape))
    return axes if len(axes) < 2 else tuple(sorted(axes))


def term_count(x: Tensor, axes: Shape) -> int:
    return shapes(x._layout.shape, axes)[2]


def _is_small(x: Tensor) -> bool:
    return x._small is not None or (x._layout.size < SMALL_SIZE and tensor.graph_of(x) is HOST)


def _defer(
    reducer: Reducer | Fold,
    x: Tensor,
    axes: Shape,
    shape: Shape,
    *more: Any,
    divisors: tuple[float, ...] = (),
) -> Tensor:
    graph = tensor.graph_of(x)
    with graph.engine.lock:
        ref, is_urgent = tensor.ref_of(x, x._layout, 0)
        node = graph.defer_reduction(reducer, (ref, *more), axes, divisors)
        is_small = graph is HOST and node.layout.size < SMALL_SIZE
        if is_urgent or (is_small and x._layout.size < BRIEF_SIZE):
            graph.evaluate([node])
            if is_small:
                array = node.buffer.reshape(shape)
                return tensor.from_small(array, node.dtype, _layout.dense(shape), x._placed)
        return tensor.from_storage(new_storage(graph, node), _layout.dense(shape), 0, x._placed)


def _is_written_out(x: Tensor, terms: int) -> bool:
    return terms <= EXPANDED_TERMS and not (x._storage.sharing and x._storage.is_exposed())


def _terms(x: Tensor, axes: Shape) -> list[Tensor]:
    """A view for each term, in the order in which a kernel would take them."""
    parts = [x]
    for axis in term_order(x._layout, axes).axes:
        extent = x._layout.shape[axis]
        parts = [views.narrow(part, axis, n, 1) for part in parts for n in range(extent)]
    return parts


def _total(
    fold: Fold,
    x: Tensor,
    axes: Shape,
    keepdims: bool,
    *divisors: float,
    centre: Tensor | None = None,
) -> Tensor:
    """A fold of floats. Its second operand, if it takes one, is a ``centre`` for each result."""
    layout, more = x._layout, [] if centre is None else [centre]
    kept, dropped, terms = shapes(layout.shape, axes)
    shape = kept if arguments.flag(fold.name, "keepdims", keepdims) else dropped
    if not layout.size:
        empty = creation.full(creation.beside(x), shape, totals.OF_NOTHING[fold.name], fold.dtype)
        return tensor.as_value(empty)
    if _is_small(x):
        arrays = [*map(tensor.host_array, (x, *more))]
        array = small.total(CPU, fold, arrays, layout, axes, shape, divisors)
        return tensor.from_small(array, fold.dtype, _layout.dense(shape), x._placed)
    if _is_written_out(x, terms):
        operands = [*(y for term in _terms(x, axes) for y in (term, *more)), *divisors]
        op, graph = totals.written_out(fold, terms), tensor.graph_of(x)
        total = elementwise.run(op, operands, graph, x._placed, _layout.dense(kept))
        return tensor.as_value(views.reshape(total, shape))
    with tensor.graph_of(x).engine.lock:
        refs = [
            tensor.ref_of(y, _layout.broadcast("", y._layout, layout.shape), 0)[0] for y in more
        ]
        return _defer(fold, x, axes, shape, *refs, divisors=divisors)


def fold(name: str, x: Tensor, axes: Shape, keepdims: bool, dtype: DType | None = None) -> Tensor:
    """sum, prod, max, min, any or all over sorted axes, computed in ``dtype``."""
    dtype = dtype or x._dtype
    if dtype.kind in "fc" and name in ("sum", "prod"):
        return _total(totals.fold(name, dtype), x, axes, keepdims)
    reducer = reducers.reducer(name, dtype)
    kept, dropped, terms = shapes(x._layout.shape, axes)
    shape = kept if keepdims else dropped
    if not x._layout.size:
        if not terms and name in ("max", "min"):
            raise ShapeError(name, "a reduction over no elements has no value")
        return creation.full(creation.beside(x), shape, reducer.neutral[0], dtype)
    if _is_small(x) and reducer.host is None:
        return _total(as_fold(reducer), x, axes, keepdims)
    if _is_small(x):
        array = small.fold(reducer, small.cast(CPU, tensor.host_array(x), dtype), axes, keepdims)
        return tensor.from_small(array, dtype, _layout.dense(shape), x._placed)
    if not _is_written_out(x, terms):
        return _defer(reducer, x, axes, shape)
    parts = _terms(elementwise.cast(x, dtype), axes)
    assert reducer.function is not None
    total = functools.reduce(BINARY[reducer.function], parts)
    is_new = total is not x and total._layout.is_dense
    return tensor.as_value(views.reshape(total if is_new else views.dense_copy(total), shape))


def reduce(name: str, x: Any, axis: Any, keepdims: bool, dtype: DType | None = None) -> Tensor:
    x = arguments.as_tensor(name, x)
    return fold(
        name, x, sorted_axes(name, x, axis), arguments.flag(name, "keepdims", keepdims), dtype
    )


def any_true(x: Tensor) -> bool:
    return bool(transfer.download(reduce("any", x, None, False, dtypes.bool_)))


def total_dtype(op: str, x: Tensor, dtype: Any) -> DType:
    """Of a sum or product: integers widen to the default size."""
    own = x._dtype
    default = own if own.kind in "fc" else dtypes.uint64 if own.kind == "u" else dtypes.int64
    if dtype is None:
        return default if x._storage is None else x._storage.graph.engine.fitting(default)
    chosen = creation.beside(x).dtype(op, dtype, default)
    if own.kind == "c" and chosen.kind != "c":
        raise DTypeError(op, f"cannot accumulate {own} in {chosen}")
    return chosen


def locate(name: str, x: Any, axis: Any, keepdims: bool) -> Tensor:
    """argmax or argmin."""
    x = arguments.as_tensor(name, x)
    keepdims = arguments.flag(name, "keepdims", keepdims)
    axes = sorted_axes(name, x, axis if axis is None else arguments.integer(name, "axis", axis))
    kept, dropped, terms = shapes(x._layout.shape, axes)
    graph, shape = tensor.graph_of(x), kept if keepdims else dropped
    if not terms:
        raise ShapeError(name, "a reduction over no elements has no value")
    if not x._layout.size:
        return creation.empty(creation.beside(x), shape, graph.engine.index_dtype)
    if _is_small(x) or (terms >= _LONG_ROW and tensor.is_at_hand(x) and axes[-1] == x.ndim - 1):
        found = getattr(tensor.host_array(x), name)(axis if axis is None else axes[0])
        return tensor.from_numpy(np.asarray(found, np.int64).reshape(shape), x._placed)
    index = graph.positions(_layout.counting(x._layout.shape, axes))
    return _defer(reducers.locator(name, x._dtype, graph.engine.index_dtype), x, axes, shape, index)


def as_floating(x: Tensor) -> Tensor:
    """Integers become the default float."""
    if x._dtype.kind in "fc":
        return x
    return elementwise.cast(x, tensor.graph_of(x).engine.fitting(dtypes.float64))


def _float_dtype(x: Tensor) -> DType:
    return x._dtype if x._dtype.kind in "fc" else tensor.graph_of(x).engine.fitting(dtypes.float64)


def _is_rounded_as(x: Tensor, dtype: DType) -> bool:
    """Whether it holds integers with more digits than that float has."""
    return x._dtype.kind in "iu" and x._dtype.itemsize >= dtype.itemsize


def mean(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    dtype = _float_dtype(x)
    is_split = _is_rounded_as(x, dtype)
    fold = totals.integer_mean(x._dtype, dtype) if is_split else totals.fold("mean", dtype)
    return _total(fold, x, axes, keepdims, float(term_count(x, axes)))


def norm(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    """The root of the sum of the squared magnitudes."""
    return _total(totals.fold("norm", _float_dtype(x)), x, axes, keepdims)


def _sample(x: Tensor, axes: Shape) -> Tensor:
    """The middle part of each reduction's terms, or all if they can be crossed twice in the cache.

    The mean of a share 1/k of the terms lies within sqrt(k - 1) deviations of the true one. So the
    squares about it are at most k times too large, and taking out the excess cancels no more.
    """
    order = term_order(x._layout, axes)
    cached = tensor.graph_of(x).engine.cached_row if order.along_rows else _SHORT_COLUMN
    for axis in order.axes if term_count(x, axes) > cached else ():
        if (extent := x._layout.shape[axis]) >= _SAMPLED_SHARE:
            length = _layout.pieces(extent, _SAMPLED_SHARE)
            return views.narrow(x, axis, (extent - length) // 2, length)
    return x


def _floats_to_spread(x: Tensor, axes: Shape) -> Tensor:
    """Floats with the same variance. Long integers are first measured from the first of them."""
    dtype = _float_dtype(x)
    if not (_is_rounded_as(x, dtype) and x._layout.size):
        return elementwise.cast(x, dtype)
    first = functools.reduce(lambda part, axis: views.narrow(part, axis, 0, 1), axes, x)
    difference = totals.integer_difference(x._dtype, dtype)
    return elementwise.run(
        difference, (x, first), tensor.graph_of(x), x._placed, _layout.align("", x._layout)[0]
    )


@tensor.composite
def variance(op: str, x: Any, axis: Any, correction: Any, keepdims: bool) -> Tensor:
    """``op`` is var, or std for its root."""
    x = arguments.as_tensor(op, x)
    axes = sorted_axes(op, x, axis)
    correction = arguments.real(op, "correction", correction)
    x, terms = _floats_to_spread(x, axes), term_count(x, axes)
    freedom = terms - correction if terms > correction else math.nan
    divisor = dtypes.convert_scalar(op, freedom, dtypes.component(x._dtype)).real
    centre = mean(_sample(x, axes), axes, keepdims=True)
    return _total(
        totals.fold(op, x._dtype), x, axes, keepdims, float(terms), divisor, centre=centre
    )


@tensor.composite
def moment_without_nan(op: str, x: Tensor, axis: Any, correction: Any, keepdims: bool) -> Tensor:
    """``op`` is nanmean, nanvar or nanstd."""
    axes, correction = sorted_axes(op, x, axis), arguments.real(op, "correction", correction)
    if op == "nanmean":
        if x._dtype.kind not in "fc":
            return mean(x, axes, keepdims)
        return _total(totals.fold(op, x._dtype), x, axes, keepdims)
    x = _floats_to_spread(x, axes)
    divisor = dtypes.convert_scalar(op, correction, dtypes.component(x._dtype)).real
    centre = _total(totals.fold("nanmean", x._dtype), x, axes, keepdims=True)
    return _total(totals.fold(op, x._dtype), x, axes, keepdims, divisor, centre=centre)


def scan(name: str, x: Tensor, axis: int, dtype: DType) -> Tensor:
    """The running sum or prod."""
    shape, graph = x._layout.shape, tensor.graph_of(x)
    if not x._layout.size:
        return creation.empty(creation.beside(x), shape, dtype)
    rule = scans.scan(name, dtype, graph.engine.index_dtype, not graph.engine.is_gpu)
    if x._small is not None and (array := small.scan(CPU, rule, x._small, axis)) is not None:
        return tensor.from_numpy(array, x._placed)
    slabs = views.reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))
    with graph.engine.lock:
        running = graph.engine.scan(rule, tensor.computed(slabs))
    return tensor.from_view(graph, running._replace(layout=_layout.dense(shape)), x._placed)
