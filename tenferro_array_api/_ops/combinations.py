"""The methods of ufuncs, which combine many elements by one function of two.

Where a reducer has the function, the order of the terms is free. Any other takes them in turn.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._core import tensor, tracking, transfer
from .._core.primitive import Routine
from .._dtypes import DType
from .._engines import in_turn
from .._kernels import functions, lookups, reducers
from .._kernels.operation import Function
from .._layout import Shape
from ..errors import DTypeError, IndexingError, InvalidArgumentError, ShapeError
from . import (
    Tensor,
    arguments,
    arithmetic,
    creation,
    elementwise,
    outputs,
    reductions,
    rounds,
    statistics,
    views,
)
from .arguments import as_tensor
from .calls import is_checked
from .overloads import overloads_of

_BLOCK_STEPS = 64  # one thread reads the ends of a segment again, so blocks are short
_CROSSED_BY_VECTORS = 1 << 16  # terms of a segment, which need not be shared among threads
_IN_TURN = Routine("accumulate", in_turn.accumulate)
_SEGMENTS = Routine("reduceat", in_turn.reduce_segments)
_ALSO_FOLDED = {
    functions.maximum: "max",
    functions.minimum: "min",
    functions.logical_xor: "bitwise_xor",
}


def _fold_name(function: Function) -> str | None:
    return _ALSO_FOLDED.get(function) or reducers.NAMES.get(function)


def _terms(op: str, function: Function, given: Any, dtype: Any, out: Any) -> Tensor:
    """In the dtype of the totals, which the function must both take and give."""
    x: Tensor = as_tensor(op, given)
    if function in (functions.add, functions.multiply):
        return elementwise.cast(x, statistics.total_dtype(op, x, dtype, out))
    own = creation.beside(x).dtype(op, dtype, x.dtype)
    operation = function.resolve((own, own), x._graph.engine.has_float64)
    wanted = operation.dtype if dtype is None else own
    if not operation.operands[0] is operation.dtype is wanted:
        raise DTypeError(
            op, f"two {own} terms give {operation.dtype}, which cannot be the next one"
        )
    return elementwise.cast(x, wanted)


def _for_totals(function: Function, terms: Tensor) -> Tensor:
    return terms if function.keeps_half else elementwise.as_computed(terms)


def _check_second_operands(function: Function, dtype: DType, terms: Any) -> None:
    if is_checked(overloads_of(function)):
        arithmetic.binary(function, dtype.type(1), terms)


def _combine_at(function: Function, x: Tensor, key: Any, terms: Tensor) -> None:
    _check_second_operands(function, x.dtype, terms)
    rounds.combine_at(function, x, key, terms)


def _reduced_in_turn(
    function: Function, x: Tensor, axes: Shape, first: Tensor | None, mask: Tensor | None
) -> Tensor:
    """With the axes dropped."""
    shape, count = reductions.result_shape(x, axes, False), reductions.term_count(x, axes)
    order, width = (*axes, *[n for n in range(x.ndim) if n not in axes]), math.prod(shape)
    at, rows = creation.beside(x), views.reshape(views.permute(x, order), (count, width))
    first, rows = (rows[0], rows[1:]) if first is None else (first, rows)
    totals: Tensor = views.dense_copy(views.broadcast(function.name, first, (2, width)))
    row = creation.full(at, (len(rows),), 0, x._graph.engine.index_dtype)
    if mask is None and tracking.follows_any([rows, totals]):
        terms = creation.concatenate(function.name, [totals[:1], rows], 0)
        totals = accumulate(function, terms, 0, None, None)[-1:].copy()
    elif mask is None:
        _combine_at(function, totals, row, rows)
    else:
        # Terms that do not count go to the second row.
        mask = views.reshape(views.permute(mask, order), rows.shape)
        key = elementwise.where(mask, row[:, None], 1), creation.iota(at, width)
        _combine_at(function, totals, key, elementwise.where(mask, rows, True))
    return views.reshape(totals[0], shape)


def reduce(
    function: Function,
    identity: Any,
    given: Any,
    axis: Any,
    dtype: Any,
    out: Any,
    keepdims: Any,
    initial: Any,
    where: Any,
) -> Tensor:
    op, name = f"{function.name}.reduce", _fold_name(function)
    out = outputs.destination(op, out)
    x = _terms(op, function, given, dtype, out)
    axis = None if not x.ndim and type(axis) is int and axis in (0, -1) else axis
    axes, keeps = reductions.sorted_axes(op, x, axis), arguments.flag(op, "keepdims", keepdims)
    if initial is None and (where is not True or not reductions.term_count(x, axes)):
        if identity is None:
            message = "without an identity, where and an empty axis need an initial value"
            raise ShapeError(op, message)
        initial = np.asarray(identity).astype(x.dtype).item()
    if name is not None:
        return statistics.fold_as(name, x, axes, x.dtype, out, keeps, initial, where)
    if len(axes) > 1 and identity is None:
        raise InvalidArgumentError(op, "the order of the terms matters, so name only one axis")
    at, terms = creation.beside(x), _for_totals(function, x)
    first = None if initial is None else creation.filled(op, at, (), initial, x.dtype, x.dtype)
    first = None if first is None else _for_totals(function, first)
    mask = None if where is True else views.broadcast(op, outputs.mask(op, where), x.shape)
    totals = elementwise.rounded(_reduced_in_turn(function, terms, axes, first, mask), x.dtype)
    totals = views.reshape(totals, reductions.result_shape(x, axes, keeps))
    return statistics.into(op, tensor.as_value(totals), out)


def _terms_along(
    op: str, function: Function, given: Any, axis: Any, dtype: Any, out: Any
) -> tuple[Tensor, int]:
    x = _terms(op, function, given, dtype, outputs.destination(op, out))
    if not x.ndim:
        raise DTypeError(op, "a 0-d array has no axis")
    axes = arguments.axes(op, axis, x.ndim)
    if len(axes) != 1:
        raise InvalidArgumentError(op, f"expected one axis, got {axis}")
    return x, axes[0]


def _slabs(x: Tensor, axis: int) -> Tensor:
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    return views.reshape(x, shape)


def accumulate(function: Function, given: Any, axis: Any, dtype: Any, out: Any) -> Tensor:
    op, name = f"{function.name}.accumulate", _fold_name(function)
    x, axis = _terms_along(op, function, given, axis, dtype, out)
    if name is not None or not x.size:
        return statistics.into(op, reductions.scan(name or "sum", x, axis, x.dtype), out)
    slabs, operation = _slabs(x, axis), function.resolve((x.dtype, x.dtype))
    _check_second_operands(function, x.dtype, slabs[:, 1:])
    compute = functools.partial(tensor.call, _IN_TURN, [slabs], operation, x.dtype, x.shape)
    if tracking.follows(x):
        return statistics.into(
            op, tracking.derived("accumulate", compute, [x], function, axis), out
        )
    return statistics.into(op, compute(), out)


def _short_segments(
    name: str, slabs: Tensor, start: Tensor, stop: Tensor, *totals: Tensor
) -> Tensor:
    operands: list[Any] = [slabs, views.dense(start), views.dense(stop), *totals]
    shape = slabs.shape[0], start.size, slabs.shape[2]
    return tensor.call(_SEGMENTS, operands, reducers.reducer(name, slabs.dtype), slabs.dtype, shape)


def _segments_by_blocks(name: str, slabs: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    """The whole blocks inside a segment are a segment of the blocks' totals, and so on."""
    longest = int(reductions.reduce("max", stop - start, None, False))
    lanes = in_turn.segment_lanes(
        slabs._graph.engine, reducers.reducer(name, slabs.dtype), slabs._layout
    )
    block = _BLOCK_STEPS * lanes
    bits = block.bit_length() - 1
    totals: list[Tensor] = []
    while longest > (_CROSSED_BY_VECTORS if lanes > 1 else 2 * block):
        # The first stretch of all is never empty, since it starts the totals.
        inner_start = arithmetic.clip(start + (block - len(totals)) & -block, None, stop)
        inner_stop = arithmetic.clip(stop & -block, inner_start, None)
        heads = _short_segments(name, slabs, start, inner_start, *totals)
        totals = [_short_segments(name, slabs, inner_stop, stop, heads)]
        count, length, width = slabs.shape
        blocks = views.reshape(slabs[:, : length & -block], (count, -1, block, width))
        slabs = reductions.fold(name, blocks, (2,), False)
        start, stop, longest = inner_start >> bits, inner_stop >> bits, longest >> bits
    return _short_segments(name, slabs, start, stop, *totals)


def _segments_in_turn(function: Function, slabs: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    lengths = arithmetic.clip(stop - start - 1, 0, None)
    ends = reductions.scan("sum", lengths, 0, lengths.dtype)
    at, totals = creation.beside(slabs), views.dense_copy(slabs[:, start])
    steps = creation.iota(at, int(ends[-1]))
    search = lookups.search(ends.dtype, ends.dtype, True)
    segments = elementwise.run(search, (steps, ends.size), *at, None, ends)
    terms = slabs[:, steps + (stop - ends)[segments]]
    _combine_at(function, totals, (slice(None), segments), terms)
    return totals


def _starts(op: str, x: Tensor, indices: Any, length: int) -> Tensor:
    start: Tensor = arguments.with_rank(op, indices, 1, 1)
    if start.size:
        dtypes.require_kind(op, start.dtype, "biu")
        if reductions.any_true((start < 0) | (start >= length)):
            raise IndexingError(op, f"an index is out of bounds for an axis of length {length}")
    return elementwise.cast(transfer.bring(op, start, x._graph), x._graph.engine.index_dtype)


def reduceat(
    function: Function, given: Any, indices: Any, axis: Any, dtype: Any, out: Any
) -> Tensor:
    op, name = f"{function.name}.reduceat", _fold_name(function)
    if isinstance(indices, Tensor):
        given = as_tensor(op, given)
        graph, placed = transfer.meeting_place(op, (given, indices))
        given = transfer.bring(op, given, graph)
        given = tensor.on(graph, given._storage, given._layout, given._offset, placed)
    x, axis = _terms_along(op, function, given, axis, dtype, out)
    slabs, start = _slabs(x, axis), _starts(op, x, indices, x.shape[axis])
    at, shape = creation.beside(x), (*x.shape[:axis], start.size, *x.shape[axis + 1 :])
    if not math.prod(shape):
        return statistics.into(op, creation.empty(at, shape, x.dtype), out)
    end = creation.full(at, (1,), x.shape[axis], start.dtype)
    stop = creation.concatenate(op, [start[1:], end], 0)
    slabs = _for_totals(function, slabs)
    if name is None:
        totals = _segments_in_turn(function, slabs, start, stop)
    elif tracking.follows(slabs):
        compute = functools.partial(_segments_by_blocks, name, slabs, start, stop)
        plainly = functools.partial(_segments_in_turn, function, start=start.copy(), stop=stop)
        totals = tracking.derived("equivalent", compute, [slabs], plainly)
    else:
        totals = _segments_by_blocks(name, slabs, start, stop)
    return statistics.into(op, views.reshape(elementwise.rounded(totals, x.dtype), shape), out)


@functools.cache
def _ignoring_a_second(function: Function) -> Function:
    complex_body = function.complex_body or function.body
    return dataclasses.replace(
        function,
        body=lambda x, _: function.body(x),
        complex_body=lambda z, _: complex_body(z),
        host=None,
    )


def at(function: Function, nin: int, target: Any, key: Any, values: Any) -> None:
    op = f"{function.name}.at"
    if (values is None) != (nin == 1):
        raise InvalidArgumentError(op, f"takes {'no' if nin == 1 else 'a'} second operand")
    if not isinstance(target, Tensor | np.ndarray):
        raise DTypeError(op, f"the first operand must be an array, got {type(target).__name__}")
    x: Tensor = as_tensor(op, target)
    if nin == 1:
        function, values = _ignoring_a_second(function), x.dtype.type(0)
    _combine_at(function, x, key, as_tensor(op, values))
    if x is not target and not transfer.is_shareable(target):  # type: ignore[arg-type]
        outputs.stored(op, x, target)
