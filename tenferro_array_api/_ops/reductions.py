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
from .._kernels import functions, reducers, scans
from .._kernels.reducers import Reducer
from .._layout import Shape
from .._settings import BRIEF_SIZE, SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, ShapeError
from . import arguments, creation, elementwise, views
from .dispatch import BINARY, unary

EXPANDED_TERMS = 4  # so few are combined elementwise, which fuses with what follows
_LONG_ROW = 64
_SAMPLED_SHARE = 8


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
    reducer: Reducer,
    x: Tensor,
    axes: Shape,
    shape: Shape,
    *more: Any,
    divisor: Any = None,
) -> Tensor:
    graph = tensor.graph_of(x)
    with graph.engine.lock:
        ref, is_urgent = tensor.ref_of(x, x._layout, 0)
        node = graph.defer_reduction(reducer, (ref, *more), axes, divisor)
        is_small = graph is HOST and node.layout.size < SMALL_SIZE
        if is_urgent or (is_small and x._layout.size < BRIEF_SIZE):
            graph.evaluate([node])
            if is_small:
                array = node.buffer.reshape(shape)
                return tensor.from_small(array, node.dtype, _layout.dense(shape), x._placed)
        return tensor.from_storage(new_storage(graph, node), _layout.dense(shape), 0, x._placed)


def fold(name: str, x: Tensor, axes: Shape, keepdims: bool, dtype: DType | None = None) -> Tensor:
    """sum, prod, max, min, any or all over sorted axes, computed in ``dtype``."""
    dtype = dtype or x._dtype
    reducer = reducers.reducer(name, dtype)
    kept, dropped, terms = shapes(x._layout.shape, axes)
    shape = kept if keepdims else dropped
    if not x._layout.size:
        if not terms and reducer.host.identity is None:
            raise ShapeError(name, "a reduction over no elements has no value")
        return creation.full(creation.beside(x), shape, reducer.neutral[0], dtype)
    if _is_small(x):
        array = small.fold(reducer, small.cast(CPU, tensor.host_array(x), dtype), axes, keepdims)
        return tensor.from_small(array, dtype, _layout.dense(shape), x._placed)
    if terms > EXPANDED_TERMS or (x._storage.sharing and x._storage.is_exposed()):
        return _defer(reducer, x, axes, shape)
    parts = [elementwise.cast(x, dtype)]
    for axis in axes:
        if (extent := x._layout.shape[axis]) > 1:
            parts = [views.narrow(part, axis, n, 1) for part in parts for n in range(extent)]
    if reducer.is_float_sum:
        parts[0] = parts[0] + 0.0  # as a longer sum starts from +0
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


def mean(x: Tensor, axes: Shape, keepdims: bool, correction: float = 0) -> Tensor:
    """The sum, divided by the number of its terms less ``correction``."""
    dtype = x._dtype if x._dtype.kind in "fc" else tensor.graph_of(x).engine.fitting(dtypes.float64)
    kept, dropped, terms = shapes(x._layout.shape, axes)
    keepdims = arguments.flag("mean", "keepdims", keepdims)
    count = float(terms - correction) if terms > correction else math.nan
    if _is_small(x) or terms <= EXPANDED_TERMS or not x._layout.size:
        return BINARY[functions.divide_parts](fold("sum", x, axes, keepdims, dtype), count)
    divisor = dtypes.convert_scalar("mean", count, dtypes.component(dtype))
    shape = kept if keepdims else dropped
    return _defer(reducers.averager(dtype), x, axes, shape, divisor=divisor)


def _sample(x: Tensor, axes: Shape) -> Tensor | None:
    """The middle part of each reduction's terms, if one more pass over them all would be dear."""
    layout, engine = x._layout, tensor.graph_of(x).engine
    if layout.size * x._dtype.itemsize < max(2 * engine.cached_bytes, engine.launch_cost):
        return None
    if _layout.fastest_axis(layout) in axes and term_count(x, axes) <= engine.cached_row:
        return None
    for axis in _layout.memory_order(layout):
        if axis in axes and (extent := layout.shape[axis]) >= _SAMPLED_SHARE:
            length = _layout.pieces(extent, _SAMPLED_SHARE)
            return views.narrow(x, axis, (extent - length) // 2, length)
    return None


def variance(op: str, x: Any, axis: Any, correction: Any, keepdims: bool) -> Tensor:
    x = as_floating(arguments.as_tensor(op, x))
    axes = sorted_axes(op, x, axis)
    correction = dtypes.convert_scalar(
        op, arguments.real(op, "correction", correction), dtypes.float64
    )
    keepdims = arguments.flag(op, "keepdims", keepdims)
    sample = _sample(x, axes) if x._dtype.kind == "f" and x._small is None else None
    offsets = x - mean(x if sample is None else sample, axes, keepdims=True)
    if sample is None:
        return mean(unary(functions.magnitude_squared, offsets), axes, keepdims, correction)
    # The mean of a share 1/k of the terms lies within sqrt(k - 1) deviations of the true one. So
    # the squares are at most k times too large, and taking out the excess cancels no more than that.
    quarters, terms = offsets * 0.25, term_count(x, axes)
    squares = mean(unary(functions.square, quarters), axes, keepdims, correction)
    weight = terms / (terms - correction) if terms > correction else math.nan
    return (
        elementwise.apply(functions.centred, squares, mean(quarters, axes, keepdims), weight) * 16
    )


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
        totals = graph.engine.scan(rule, tensor.computed(slabs))
    return tensor.from_view(graph, totals._replace(layout=_layout.dense(shape)), x._placed)
