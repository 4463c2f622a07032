"""Contracts two tensors whose axes carry labels. Every product of arrays ends here."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.cpu.engine import CPU
from .._engines.cpu.host import quiet
from .._engines.engine import Engine, View
from .._kernels import functions, lookups, reducers, totals
from .._kernels.program import LOAD, SCALAR, Program
from .._layout import Layout, Shape
from .._settings import SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from ..errors import ShapeError
from . import creation, elementwise, reductions, views

Labels: TypeAlias = tuple[Hashable, ...]

_SKINNY = 8  # rows and columns of a matrix that one kernel applies to a large tensor
_SKINNY_INTERLEAVED = 4  # on a CPU, if its vectors must be sorted out by shuffles
_PLAIN_TERMS = 1 << 16
_LOOPED_ROWS = 64  # a matrix at least this tall is multiplied where it lies, one slab at a time


class _Side(NamedTuple):
    """How an operand becomes a stack of matrices."""

    axes: Shape  # the order of its axes
    matrices: Shape  # its shape then, with 1 for the loops that it does not take part in
    layout: Layout | None  # that of the stack, if no copy is needed


class _Plan(NamedTuple):
    method: str
    order: Labels  # of the result's axes
    result: Layout
    left: _Side
    right: _Side
    loops: Shape
    is_vector_product: bool
    accesses: tuple[Layout, ...]  # of the operands and the result in `_direct`, if that suits


def _strides(layout: Layout, own: Labels, wanted: Sequence[Hashable]) -> Shape:
    return tuple(layout.strides[own.index(label)] if label in own else 0 for label in wanted)


def _spread(layout: Layout, own: Labels, labels: Labels) -> Layout:
    """With an axis for each of ``labels``, of extent 1 for those that it lacks."""
    shape = tuple(layout.shape[own.index(label)] if label in own else 1 for label in labels)
    return _layout.strided(shape, _strides(layout, own, labels))


def _unmerged(layout: Layout, own: Labels, labels: list[Hashable]) -> int:
    """How many of the first labels must go for the rest to form one evenly strided axis."""
    extents = tuple(layout.shape[own.index(label)] for label in labels)
    strides = _strides(layout, own, labels)
    merged = (_layout.merge_axes(extents[n:], [strides[n:]]) for n in range(len(labels) + 1))
    return next(n for n, runs in enumerate(merged) if len(runs) < 2)


def _side(
    layout: Layout, own: Labels, extent: dict[Any, int], loops: Labels, *groups: Any
) -> _Side:
    axes = tuple(own.index(label) for label in (*loops, *groups[0], *groups[1]) if label in own)
    sizes = [math.prod(extent[label] for label in group) for group in groups]
    matrices = (*(extent[label] if label in own else 1 for label in loops), *sizes)
    stack = _layout.reshaped(_layout.permuted(layout, axes), matrices) if layout.size else None
    if stack is not None:
        (rows, columns), (down, across) = matrices[-2:], stack.strides[-2:]
        by_rows = (across == 1 or columns == 1) and (down >= columns or rows == 1)
        by_columns = (down == 1 or rows == 1) and (across >= rows or columns == 1)
        stack = stack if (by_rows or by_columns) and min(stack.strides) >= 0 else None
    return _Side(axes, matrices, stack)


def _method(engine: Engine, batch: int, m: int, n: int, k: int, is_aligned: bool) -> str:
    """The kind of kernel. ``is_aligned``: the larger operand's fastest axis is the result's too."""
    widest = _SKINNY if is_aligned or engine.is_gpu else _SKINNY_INTERLEAVED
    if batch == 1 < k and max(min(m, n), k) <= widest and max(m, n) * k >= SMALL_SIZE:
        return "skinny"
    is_tiny = max(m, n) <= engine.tiny_matrix
    is_stack = is_tiny and k <= engine.tiny_matrix and batch > 1
    is_covariance = is_tiny and k >= _PLAIN_TERMS and not engine.is_gpu
    return "fused" if min(m, n, k) == 1 or is_stack or is_covariance else "matmul"


def _plan(
    op: str,
    a: Layout,
    on_a: Labels,
    b: Layout,
    on_b: Labels,
    order: Labels,
    any_order: bool,
    engine: Engine,
) -> _Plan:
    extent = dict(zip(on_a, a.shape))
    if any(extent.setdefault(label, n) != n for label, n in zip(on_b, b.shape)):
        raise ShapeError(op, f"the paired axes of shapes {a.shape} and {b.shape} differ in extent")

    def volume(labels: Sequence[Hashable]) -> int:
        return math.prod(extent[label] for label in labels)

    in_a, in_b = ([own[n] for n in _layout.memory_order(x)] for x, own in ((a, on_a), (b, on_b)))
    summed = [label for label in (in_a if a.size >= b.size else in_b) if label not in order]
    batch = [label for label in in_a if label in order and label in on_b]
    rows = [label for label in (in_a if any_order else order) if label not in on_b]
    columns = [label for label in (in_b if any_order else order) if label not in on_a]
    m, n, k = volume(rows), volume(columns), volume(summed)
    large, on_large = (a, on_a) if m > n else (b, on_b)
    fastest = _layout.fastest_axis(large)
    is_aligned = fastest is not None and on_large[fastest] in (order if any_order else order[-1:])
    method = _method(engine, volume(batch), m, n, k, is_aligned)
    is_brief = min(m, n, k) > 1 and volume(batch) * m * n * k <= engine.brief_product
    is_long_sum = method == "fused" and k > reductions.EXPANDED_TERMS and engine.is_gpu
    is_direct = (is_brief or is_long_sum) and len(extent) <= _layout.MAX_RANK
    method = "direct" if is_brief and is_direct else method
    # BLAS starts sooner than a kernel, though it adds less accurately and takes a stack one by one.
    is_vector_product = min(m, n) == 1 and 1 < k < _PLAIN_TERMS and volume(batch) * 64 <= m * n * k
    if any_order:
        order = (*batch, *(columns + rows if method == "skinny" and m > n else rows + columns))
    # The last labels of the result are a matrix product's; the others are loops around it.
    loops, tails = list(order), []
    for group in (columns, rows):
        tail: list[Hashable] = []
        while loops and loops[-1] in group:
            tail.insert(0, loops.pop())
        tails.append(tail)
    columns, rows = tails
    for group, layout, own in ((rows, a, on_a), (columns, b, on_b))[: 1 + any_order]:
        split = _unmerged(layout, own, group)
        if method == "matmul" and volume(group[split:]) >= _LOOPED_ROWS:
            loops += group[:split]
            del group[:split]
    order = (*loops, *rows, *columns)
    left = _side(a, on_a, extent, tuple(loops), rows, summed)
    right = _side(b, on_b, extent, tuple(loops), summed, columns)
    result = _layout.dense(tuple(extent[label] for label in order))
    labels, accesses = (*order, *summed), []
    for layout, own in ((a, on_a), (b, on_b), (result, order)) if is_direct else ():
        shape = tuple(extent[label] for label in labels)
        accesses.append(_layout.broadcast(op, _spread(layout, own, labels), shape))
    outer = result.shape[: len(loops)]
    return _Plan(method, order, result, left, right, outer, is_vector_product, tuple(accesses))


def contract(
    op: str,
    a: Tensor,
    on_a: Labels,
    b: Tensor,
    on_b: Labels,
    order: Labels,
    any_order: bool = False,
) -> tuple[Tensor, Labels]:
    """Sum the products over the labels that both have and ``order`` lacks.

    The result is dense. Its labels, which come with it, are in ``order`` unless any will do.
    """
    is_small: Any = a._small is not None and b._small is not None
    graph, placed = tensor.graph_of(a), a._placed or b._placed
    if not is_small:
        graph, placed, (a, b) = transfer.together(op, a, b)
    engine = graph.engine
    if (dtype := a._dtype) is not b._dtype:
        # Before planning, since a conversion changes the layout.
        dtype = engine.fitting(dtypes.promote(dtype, b._dtype))
        a, b = elementwise.cast(a, dtype), elementwise.cast(b, dtype)
    with engine.lock:
        plan: _Plan = engine.contractions.get(
            _plan, op, a._layout, on_a, b._layout, on_b, order, any_order, engine
        )
    method, order, layout, left, right, _, is_vector_product, accesses = plan
    if is_vector_product and dtype.kind in "fc" and not is_small:
        is_small = tensor.is_at_hand(a) and tensor.is_at_hand(b) and left.layout and right.layout
    if is_small and layout.size < SMALL_SIZE:
        x = tensor.host_array(a).transpose(left.axes).reshape(left.matrices)
        y = tensor.host_array(b).transpose(right.axes).reshape(right.matrices)
        CPU.rest_team()
        product = np.ascontiguousarray(quiet().run(np.matmul, x, y)).reshape(layout.shape)
        return tensor.from_small(product, dtype, layout, placed), order
    if not (a._layout.size and b._layout.size):
        return creation.full(creation.Place(graph, placed), layout.shape, 0, dtype), order
    if accesses and a._storage.node.op is b._storage.node.op is None:
        method = "direct"  # there is nothing to fuse with
    if method == "fused" or dtype.kind not in engine.matmul_kinds:
        return _fused(a, on_a, b, on_b, order, dtype), order
    if method == "direct":
        result = _direct(engine, a, b, accesses, layout)
    elif method == "skinny":
        operands = (a, on_a, b, on_b) if a._layout.size <= b._layout.size else (b, on_b, a, on_a)
        result = _skinny(engine, *operands, order, layout)
    else:
        result = engine.matmul(_stack(a, left, plan.loops), _stack(b, right, plan.loops))
    return tensor.from_view(graph, View(result.buffer, dtype, layout), placed), order


def _stack(x: Tensor, side: _Side, loops: Shape) -> View:
    layout = side.layout
    if layout is None:
        x, layout = views.dense_copy(views.permute(x, side.axes)), _layout.dense(side.matrices)
    buffer, dtype, _, offset = tensor.computed(x, in_place=True)
    return View(buffer, dtype, _layout.broadcast("", layout, loops + side.matrices[-2:]), offset)


@functools.cache
def _sum_of_products(dtype: DType) -> Program:
    steps = (LOAD, dtype), (LOAD, dtype), (functions.multiply.resolve((dtype, dtype)), 0, 1)
    summing = totals.fold if dtype.kind in "fc" else reducers.reducer
    return Program(steps, (), ((summing("sum", dtype), 2),))


def _direct(
    engine: Engine, a: Tensor, b: Tensor, accesses: tuple[Layout, ...], layout: Layout
) -> View:
    """One kernel that reads both operands where they lie."""
    left, right = tensor.computed(a, in_place=True), tensor.computed(b, in_place=True)
    result = View(engine.allocate(layout.size, left.dtype), left.dtype, layout)
    summed = tuple(range(len(layout.shape), len(accesses[0].shape)))
    products = _layout.align("", *accesses[:2])[0]
    buffers, offsets = [left.buffer, right.buffer, result.buffer], [left.offset, right.offset, 0]
    with engine.lock:
        engine.run(_sum_of_products(left.dtype), accesses, summed, buffers, offsets, [], products)
    return result


@tensor.composite
def _fused(a: Tensor, on_a: Labels, b: Tensor, on_b: Labels, order: Labels, dtype: DType) -> Tensor:
    labels = (*order, *(label for label in on_a if label not in order))
    a = tensor.view_of(a, _spread(a._layout, on_a, labels), a._offset)
    b = tensor.view_of(b, _spread(b._layout, on_b, labels), b._offset)
    return reductions.fold("sum", a * b, tuple(range(len(order), len(labels))), False, dtype)


def _skinny(
    engine: Engine,
    matrix: Tensor,
    on_matrix: Labels,
    big: Tensor,
    on_big: Labels,
    order: Labels,
    layout: Layout,
) -> View:
    """One pass over the large tensor, which reads each element once and writes all its results."""
    summed = [label for label in on_matrix if label not in order]
    new = [label for label in on_matrix if label not in on_big]
    free = [label for label in order if label in on_big and label not in on_matrix]
    rest = [label for label in on_matrix if label not in summed and label not in new]
    arranged = views.permute(matrix, [on_matrix.index(label) for label in (*rest, *new, *summed)])
    table, source = tensor.computed(views.dense(arranged)), tensor.computed(big)
    shape = tuple(layout.shape[order.index(label)] for label in free)

    def accesses(
        whole: Layout, own: Labels, labels: list[Hashable]
    ) -> tuple[list[Layout], list[int]]:
        extents, steps = [whole.shape[own.index(n)] for n in labels], _strides(whole, own, labels)
        starts = [sum(i * s for i, s in zip(index, steps)) for index in np.ndindex(*extents)]
        return [_layout.strided(shape, _strides(whole, own, free))] * len(starts), starts

    (reads, read_at), (writes, written_at) = (
        accesses(source.layout, on_big, summed),
        accesses(layout, order, new),
    )
    k, m, dtype = len(reads), len(writes), source.dtype
    steps: list[Any] = [(LOAD, dtype)] * k + [(SCALAR, dtypes.int32)] * m
    steps += [(lookups.row_product(dtype, k), k + row, *range(k)) for row in range(m)]
    program = Program(tuple(steps), tuple(range(k + m, k + 2 * m)))
    result = engine.empty(layout.shape, dtype)
    buffers = [source.buffer] * k + [result.buffer] * m + [table.buffer] * m
    offsets = [source.offset + at for at in read_at] + written_at
    with engine.lock:
        engine.run(program, (*reads, *writes), None, buffers, offsets, list(range(0, m * k, k)))
    return result
