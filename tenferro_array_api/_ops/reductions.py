"""Reductions and scans."""

from __future__ import annotations

import functools
import math
from typing import Any, Final

from .. import _dtypes as dtypes
from .. import _layout
from .._core import bind, tensor, tracking, transfer
from .._core.costs import MIN_FUSED_ROWS
from .._core.primitive import Reduce, Routine
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.engine import Engine, View
from .._kernels import reducers, scans, totals
from .._kernels.folds import Fold, as_fold
from .._kernels.nest import TermOrder
from .._kernels.reducers import Reducer
from .._layout import Layout, Shape
from ..errors import DTypeError, ShapeError
from . import arguments, creation, elementwise, views
from .elementwise import as_computed, rounded

EXPANDED_TERMS: Final = 4  # so few are combined elementwise, which fuses with what follows
_SAMPLED_SHARE: Final = 8
_AXIS_CODES: Final = _layout.MAX_RANK + 1
_SHORT_COLUMN: Final = 16  # terms that the second of two passes still finds in the cache


def _result_layout(x: Tensor, axes: Shape, keepdims: bool) -> Layout:
    return _layout.reduced(x._layout, axes) if keepdims else _layout.without_axes(x._layout, axes)


def result_shape(x: Tensor, axes: Shape, keepdims: bool) -> Shape:
    return _result_layout(x, axes, keepdims).shape


def sorted_axes(op: str, x: Tensor, axis: Any) -> Shape:
    axes = arguments.axes(op, axis, x._layout.rank)
    return axes if len(axes) < 2 else tuple(sorted(axes))


def term_count(x: Tensor, axes: Shape) -> int:
    count = 1
    for axis in axes:
        count *= x._layout.shape[axis]
    return count


_primitives: Final[dict[object, dict[int, Reduce]]] = {}


def _primitive(fold: Reducer | Fold, axes: Shape, order: TermOrder, by_rows: bool) -> Reduce:
    """Found by one number, which is far quicker to hash than tuples are."""
    key = 4 + 2 * order.along_rows + by_rows
    for axis in axes:
        key = key * _AXIS_CODES + axis + 1
    key *= _AXIS_CODES
    for axis in order.axes:
        key = key * _AXIS_CODES + axis + 1
    known = _primitives.get(fold) or _primitives.setdefault(fold, {})
    if (found := known.get(key)) is None:
        rounded = as_fold(fold).rounded
        alike = None if rounded is None else (order.axes, order.along_rows, rounded)
        found = known.setdefault(key, Reduce(fold, axes, alike, by_rows))
    return found


def _bind(
    fold: Reducer | Fold, x: Tensor, axes: Shape, keepdims: bool, more: list[object]
) -> Result:
    graph, layout, result = x._graph, x._layout, _result_layout(x, axes, keepdims)
    order = TermOrder(layout, axes)
    is_cached = layout.distinct == layout.size <= result.size * graph.costs.cached_row
    by_rows = order.along_rows and is_cached and result.size >= MIN_FUSED_ROWS
    primitive = _primitive(fold, axes, order, by_rows)
    storage = bind.reduce(graph, primitive, [x, *more], result)
    return tensor.of(graph, storage, x._placed)


def _is_written_out(x: Tensor, axes: Shape) -> bool:
    """Each term of exposed memory would be copied, and the bits are the same either way."""
    terms = term_count(x, axes)
    is_few = terms <= EXPANDED_TERMS and (terms == 1 or x._layout.size >= terms * MIN_FUSED_ROWS)
    return is_few and not (x._storage.sharing and x._storage.is_exposed())


def _dropped(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    """``x`` has extent 1 along these axes."""
    layout = x._layout
    for axis in () if keepdims else axes[::-1]:
        layout = _layout.without(layout, axis)
    part: Tensor = tensor.alias(x, layout, x._offset)
    return part


def _terms(x: Tensor, axes: Shape, keepdims: bool) -> list[Tensor]:
    """A view for each term, in the order in which a kernel would take them."""
    parts = [x]
    for axis in TermOrder(x._layout, axes).axes:
        extent = x._layout.shape[axis]
        parts = [views.narrow(part, axis, n, 1) for part in parts for n in range(extent)]
    return [_dropped(part, axes, keepdims) for part in parts]


def _total(
    fold: Fold,
    x: Tensor,
    axes: Shape,
    keepdims: object,
    *divisors: float,
    centre: Tensor | None = None,
) -> Result:
    """A fold of floats. Its second operand, if it takes one, is a ``centre`` for each result."""
    keeps, more = (
        arguments.flag(fold.name, "keepdims", keepdims),
        [] if centre is None else [centre],
    )
    if tracking.follows(x):
        x = as_computed(x)  # since a rule works in the dtype of the terms
        compute = functools.partial(_total, fold, x, axes, keeps, *divisors, centre=centre)
        return tracking.derived(fold.name, compute, [x], axes, keeps, divisors)
    if not x._layout.size:
        shape = result_shape(x, axes, keeps)
        return creation.full(creation.beside(x), shape, totals.OF_NOTHING[fold.name], fold.dtype)
    if not _is_written_out(x, axes):
        return _bind(fold, x, axes, keeps, [*more, *divisors])
    terms, more = _terms(x, axes, keeps), [_dropped(y, axes, keeps) for y in more]
    operands = [*[y for term in terms for y in (term, *more)], *divisors]
    operation, layout = totals.written_out(fold, len(terms)), _result_layout(x, axes, keeps)
    return elementwise.run(operation, operands, x._graph, x._placed, layout)


def fold(name: str, x: Tensor, axes: Shape, keepdims: bool, dtype: DType | None = None) -> Result:
    """sum, prod, max, min, any or all over sorted axes, computed in ``dtype``."""
    dtype = x._dtype if dtype is None else dtype
    if dtype is dtypes.float16 and name in reducers.ROUNDING:
        total = fold(name, elementwise.cast(x, dtype), axes, keepdims, dtypes.summed(dtype))
        return rounded(total, dtype)
    if dtype.kind in "fc" and name in ("sum", "prod"):
        return _total(totals.fold(name, dtype), x, axes, keepdims)
    if tracking.follows(x) and dtype.kind in "fc":
        x = x if x._dtype is dtype else as_computed(x)
        compute = functools.partial(fold, name, x, axes, keepdims, dtype)
        return tracking.derived(name, compute, [x], axes, keepdims, ())
    reducer = reducers.reducer(name, dtype)
    if not x._layout.size:
        if not term_count(x, axes) and name in ("max", "min"):
            raise ShapeError(name, "a reduction over no elements has no value")
        shape = result_shape(x, axes, keepdims)
        return creation.full(creation.beside(x), shape, reducer.neutral[0], dtype)
    if not _is_written_out(x, axes):
        return _bind(reducer, x, axes, keepdims, [])
    assert reducer.function is not None
    total, *others = _terms(elementwise.cast(x, dtype), axes, keepdims)
    for term in others:
        total = elementwise.apply(reducer.function, total, term)
    total = total if others and total._layout.is_dense else views.dense_copy(total)
    total._is_value = not total._layout.rank
    return total


def reduce(name: str, x: Any, axis: Any, keepdims: object, dtype: DType | None = None) -> Result:
    x = arguments.as_tensor(name, x)
    return fold(
        name, x, sorted_axes(name, x, axis), arguments.flag(name, "keepdims", keepdims), dtype
    )


def any_true(x: Tensor) -> bool:
    return bool(transfer.item(reduce("any", x, None, False, dtypes.bool_) if x._layout.rank else x))


def total_dtype(op: str, x: Tensor, dtype: Any) -> DType:
    """Of a sum or product: integers widen to 64 bits."""
    own = x._dtype
    default = own if own.kind in "fc" else dtypes.summed(own)
    if dtype is None:
        return default
    chosen = creation.beside(x).dtype(op, dtype, default)
    if own.kind == "c" and chosen.kind != "c":
        raise DTypeError(op, f"cannot accumulate {own} in {chosen}")
    return chosen


def locate(name: str, x: Any, axis: Any, keepdims: object) -> Result:
    """argmax or argmin."""
    x = arguments.as_tensor(name, x)
    keeps = arguments.flag(name, "keepdims", keepdims)
    axes = sorted_axes(name, x, axis if axis is None else arguments.integer(name, "axis", axis))
    if not term_count(x, axes):
        raise ShapeError(name, "a reduction over no elements has no value")
    at, index = creation.beside(x), x._graph.engine.index_dtype
    if not x._layout.size:
        return creation.empty(at, result_shape(x, axes, keeps), index)
    positions = creation.counted(at, index, _layout.counting(x._layout.shape, axes))
    return _bind(reducers.locator(name, x._dtype, index), x, axes, keeps, [positions])


def as_floating(x: Tensor) -> Result:
    return x if x._dtype.kind in "fc" else elementwise.cast(x, _float_dtype(x))


def _float_dtype(x: Tensor) -> DType:
    """In which its moments are taken."""
    if x._dtype.kind in "fc":
        return dtypes.summed(x._dtype)
    return elementwise.promoted(x._graph, x._dtype, float)


def _is_rounded_as(x: Tensor, dtype: DType) -> bool:
    """Whether it holds integers with more digits than that float has."""
    return x._dtype.kind in "iu" and x._dtype.itemsize >= dtype.itemsize


def mean(x: Tensor, axes: Shape, keepdims: object) -> Result:
    dtype = _float_dtype(x)
    is_split = _is_rounded_as(x, dtype)
    fold = totals.integer_mean(x._dtype, dtype) if is_split else totals.fold("mean", dtype)
    return rounded(_total(fold, x, axes, keepdims, float(term_count(x, axes))), x._dtype)


def norm(x: Tensor, axes: Shape, keepdims: bool) -> Result:
    """The root of the sum of the squared magnitudes."""
    return rounded(_total(totals.fold("norm", _float_dtype(x)), x, axes, keepdims), x._dtype)


def _sample(x: Tensor, axes: Shape) -> Result:
    """The middle part of each reduction's terms, or all if they can be crossed twice in the cache.

    The mean of a share 1/k of the terms lies within sqrt(k - 1) deviations of the true one. So the
    squares about it are at most k times too large, and taking out the excess cancels no more.
    """
    order = TermOrder(x._layout, axes)
    cached = x._graph.engine.cached_row if order.along_rows else _SHORT_COLUMN
    for axis in order.axes if term_count(x, axes) > cached else ():
        if (extent := x._layout.shape[axis]) >= _SAMPLED_SHARE:
            length = _layout.pieces(extent, _SAMPLED_SHARE)
            return views.narrow(x, axis, (extent - length) // 2, length)
    return x


def _floats_to_spread(x: Tensor, axes: Shape) -> Result:
    """Floats with the same variance. Long integers are first measured from the first of them."""
    dtype = _float_dtype(x)
    if not (_is_rounded_as(x, dtype) and x._layout.size):
        return elementwise.cast(x, dtype)
    first = functools.reduce(lambda part, axis: views.narrow(part, axis, 0, 1), axes, x)
    difference = totals.integer_difference(x._dtype, dtype)
    return elementwise.run(difference, (x, first), x._graph, x._placed, _layout.like(x._layout))


@tensor.composite
def variance(op: str, x: Any, axis: Any, correction: Any, keepdims: object) -> Result:
    """``op`` is var, or std for its root."""
    x = arguments.as_tensor(op, x)
    axes = sorted_axes(op, x, axis)
    correction = arguments.real(op, "correction", correction)
    given, x, terms = x._dtype, _floats_to_spread(x, axes), term_count(x, axes)
    freedom = terms - correction if terms > correction else math.nan
    divisor = dtypes.convert_scalar(op, freedom, dtypes.component(x._dtype)).real
    centre = mean(_sample(x, axes), axes, keepdims=True)
    fold = totals.fold(op, x._dtype)
    return rounded(_total(fold, x, axes, keepdims, float(terms), divisor, centre=centre), given)


@tensor.composite
def moment_without_nan(op: str, x: Tensor, axis: Any, correction: Any, keepdims: object) -> Result:
    """``op`` is nanmean, nanvar or nanstd."""
    axes, correction = sorted_axes(op, x, axis), arguments.real(op, "correction", correction)
    if op == "nanmean":
        if x._dtype.kind not in "fc":
            return mean(x, axes, keepdims)
        return rounded(_total(totals.fold(op, _float_dtype(x)), x, axes, keepdims), x._dtype)
    given, x = x._dtype, _floats_to_spread(x, axes)
    divisor = dtypes.convert_scalar(op, correction, dtypes.component(x._dtype)).real
    centre = _total(totals.fold("nanmean", x._dtype), x, axes, keepdims=True)
    found = _total(totals.fold(op, x._dtype), x, axes, keepdims, divisor, centre=centre)
    return rounded(found, given)


def _running_totals(engine: Engine, slabs: list[View], rule: Any) -> View:
    return engine.scan(rule, slabs[0])


_SCAN: Final = Routine("cumulative", _running_totals)


def scan(name: str, x: Tensor, axis: int, dtype: DType) -> Result:
    """The running totals of a reducer."""
    shape, engine = x._layout.shape, x._graph.engine
    if not x._layout.size:
        return creation.empty(creation.beside(x), shape, dtype)
    if tracking.follows(x) and dtype.kind in "fc":
        compute = functools.partial(scan, name, x, axis, dtype)
        return tracking.derived(
            "accumulate", compute, [x], reducers.reducer(name, dtype).function, axis
        )
    rule = scans.scan(name, dtype, engine.index_dtype, not engine.is_gpu)
    slabs = views.reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))
    return tensor.call(_SCAN, [slabs], rule, dtype, shape)
