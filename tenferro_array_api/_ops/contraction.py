"""Contracts two tensors whose axes carry labels. Every product of arrays ends here."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor, transfer
from .._core.primitive import Routine
from .._core.tensor import Result, Tensor
from .._engines.engine import Engine, View
from .._kernels import functions, lookups
from .._kernels.program import LOAD, SCALAR, Program
from .._layout import Layout, Shape
from ..errors import ShapeError
from . import creation, elementwise, reductions, views
from .overloads import overloads_of

Labels: TypeAlias = tuple[Hashable, ...]

_SKINNY = 8  # rows and columns of a matrix that one kernel applies to a large tensor
_SKINNY_INTERLEAVED = 4  # on a CPU, if its vectors must be sorted out by shuffles
_SKINNY_SIZE = 1 << 15  # elements of that tensor, below which its kernel is not worth compiling
_PLAIN_TERMS = 1 << 16  # that BLAS adds up accurately enough
# Elements of a matrix that BLAS multiplies by a vector soonest. Below, its call takes too long, and
# above, our threads read memory faster.
_BLAS_SIZES = range(1 << 12, 1 << 18)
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
    if batch == 1 < k and max(min(m, n), k) <= widest and max(m, n) * k >= _SKINNY_SIZE:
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
    method = "fused" if is_brief and len(extent) <= _layout.MAX_RANK else method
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
    is_plain = not loops and left.layout is not None and right.layout is not None
    if method == "fused" and is_plain and min(m, n) == 1 < max(m, n):
        method = "vector"
    return _Plan(method, order, result, left, right, result.shape[: len(loops)])


def alike(op: str, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """On one device and of one dtype."""
    if a._graph is not b._graph:
        a, b = transfer.together(op, a, b)[2]
    if a._dtype is b._dtype:
        return a, b
    dtype = a._graph.engine.fitting(dtypes.promote(a._dtype, b._dtype))
    return elementwise.cast(a, dtype), elementwise.cast(b, dtype)


def contract(
    op: str,
    a: Tensor,
    on_a: Labels,
    b: Tensor,
    on_b: Labels,
    order: Labels,
    any_order: bool = False,
) -> tuple[Result, Labels]:
    """Sum the products over the labels that both have and ``order`` lacks.

    The result is dense. Its labels, which come with it, are in ``order`` unless any will do.
    """
    a, b = alike(op, a, b)  # before planning, since a conversion changes the layout
    engine, dtype = a._graph.engine, a._dtype
    with engine.lock:
        plan: _Plan = engine.contractions.get(
            _plan, op, a._layout, on_a, b._layout, on_b, order, any_order, engine
        )
    order, shape = plan.order, plan.result.shape
    if not (a._layout.size and b._layout.size):
        at = creation.Place(a._graph, a._placed or b._placed)
        return creation.full(at, shape, 0, dtype), order
    if plan.method == "fused" or dtype.kind not in engine.matmul_kinds:
        return _fused(a, on_a, b, on_b, order), order
    if plan.method == "skinny":
        operands = (a, on_a, b, on_b) if a._layout.size <= b._layout.size else (b, on_b, a, on_a)
        return _skinny(*operands, order, plan.result), order
    left, right = _stack(a, plan.left, plan.loops), _stack(b, plan.right, plan.loops)
    if plan.method == "matmul":
        return tensor.call(_MATMUL, [left, right], None, dtype, shape), order
    if right._layout.shape[1] > 1:
        left, right = views.transpose(right), views.transpose(left)
    return views.reshape(times_vector(left, views.select(right, 1, 0)), shape), order


def _stack(x: Tensor, side: _Side, loops: Shape) -> Tensor:
    layout = side.layout
    if layout is None:
        x, layout = views.dense_copy(views.permute(x, side.axes)), _layout.dense(side.matrices)
    stack: Tensor = tensor.alias(
        x, _layout.broadcast("", layout, loops + side.matrices[-2:]), x._offset
    )
    return stack


def _multiply(engine: Engine, stacks: list[View], _: object) -> View:
    return engine.matmul(stacks[0], stacks[1])


_MULTIPLY: Final = overloads_of(functions.multiply)
_MATMUL: Final = Routine("matmul", _multiply)


def is_skinny(matrix: Layout) -> bool:
    """Whether its product with a vector is better left to `contract`."""
    return matrix.shape[-1] <= _SKINNY and matrix.size >= _SKINNY_SIZE


@tensor.composite
def times_vector(x: Tensor, vector: Tensor) -> Result:
    """Of a matrix or a vector, and a vector like it that is as long as its rows."""
    layout, engine = x._layout, x._graph.engine
    is_blas = layout.rank == 2 and not engine.is_gpu and layout.size in _BLAS_SIZES
    is_blas = is_blas and 1 in layout.strides and min(*layout.strides, *vector._layout.strides) > 0
    if is_blas and x._dtype.kind in engine.matmul_kinds and vector._layout.size < _PLAIN_TERMS:
        column = tensor.alias(vector, _layout.with_axis(vector._layout, 1), vector._offset)
        return tensor.call(_MATMUL, [x, column], None, x._dtype, layout.shape[:1])
    products = elementwise.apply_to(_MULTIPLY, [x, vector])
    return reductions.fold("sum", products, (layout.rank - 1,), False, x._dtype)


@tensor.composite
def _fused(a: Tensor, on_a: Labels, b: Tensor, on_b: Labels, order: Labels) -> Result:
    labels = (*order, *[label for label in on_a if label not in order])
    left = tensor.alias(a, _spread(a._layout, on_a, labels), a._offset)
    right = tensor.alias(b, _spread(b._layout, on_b, labels), b._offset)
    products = elementwise.apply_to(_MULTIPLY, [left, right])
    return reductions.fold("sum", products, tuple(range(len(order), len(labels))), False, a._dtype)


class _Columns(NamedTuple):
    """Some views of an array that differ only in where they start."""

    layout: Layout
    starts: list[int]


def _columns(whole: Layout, own: Labels, labels: list[Hashable], free: list[Hashable]) -> _Columns:
    extents, steps = [whole.shape[own.index(n)] for n in labels], _strides(whole, own, labels)
    starts = [sum([i * s for i, s in zip(index, steps)]) for index in np.ndindex(*extents)]
    shape = tuple([whole.shape[own.index(label)] for label in free])
    return _Columns(_layout.strided(shape, _strides(whole, own, free)), starts)


def _apply_rows(engine: Engine, operands: list[View], columns: Any) -> View:
    """One pass over the large tensor, which reads each element once and writes all its results."""
    (table, source), (reads, writes) = operands, columns
    k, m, dtype = len(reads.starts), len(writes.starts), source.dtype
    steps: list[Any] = [(LOAD, dtype)] * k + [(SCALAR, dtypes.int32)] * m
    steps += [(lookups.row_product(dtype, k), k + row, *range(k)) for row in range(m)]
    program = Program(tuple(steps), tuple(range(k + m, k + 2 * m)))
    result = engine.empty((m * writes.layout.size,), dtype)
    layouts = [reads.layout] * k + [writes.layout] * m
    buffers = [source.buffer] * k + [result.buffer] * m + [table.buffer] * m
    offsets = [source.offset + at for at in reads.starts] + writes.starts
    rows = list(range(table.offset, table.offset + m * k, k))
    engine.run(program, layouts, None, buffers, offsets, rows)
    return result


_SKINNY_PRODUCT = Routine("matmul", _apply_rows)


def _skinny(
    matrix: Tensor, on_matrix: Labels, big: Tensor, on_big: Labels, order: Labels, layout: Layout
) -> Result:
    summed = [label for label in on_matrix if label not in order]
    new = [label for label in on_matrix if label not in on_big]
    free = [label for label in order if label in on_big and label not in on_matrix]
    rest = [label for label in on_matrix if label not in summed and label not in new]
    arranged = views.permute(matrix, [on_matrix.index(label) for label in (*rest, *new, *summed)])
    big = views.dense(big) if big._storage.sharing and not big._layout.is_packed else big
    columns = _columns(big._layout, on_big, summed, free), _columns(layout, order, new, free)
    return tensor.call(
        _SKINNY_PRODUCT, [views.dense(arranged), big], columns, big._dtype, layout.shape
    )
