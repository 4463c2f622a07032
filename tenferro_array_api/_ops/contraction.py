"""Contracts two tensors whose axes carry labels. Every product of arrays ends here."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Final, NamedTuple, TypeVar, final

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor, tracking, transfer
from .._core.primitive import Routine
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.cpu import short_rows
from .._engines.engine import Engine, View
from .._engines.stages import Network
from .._kernels import functions, lookups
from .._kernels.program import LOAD, SCALAR, Program
from .._layout import Layout, Shape
from ..errors import ShapeError
from . import creation, elementwise, networks, reductions, views
from .elementwise import as_computed, rounded
from .overloads import overloads_of
from .pair_methods import PLAIN_TERMS, SKINNY, SKINNY_SIZE, Choice
from .terms import Labels, Term

_Planned = TypeVar("_Planned")

# Elements of a matrix that BLAS multiplies by a vector soonest. Below, its call takes too long, and
# above, our threads read memory faster.
_FEWEST_FOR_BLAS: Final = 1 << 12
_MOST_FOR_BLAS: Final[int] = short_rows.MIN_SIZE
_LOOPED_ROWS = 64  # a matrix at least this tall is multiplied where it lies, one slab at a time


@final
class _Side:
    """How an operand is read: as a stack of matrices, or with an axis for each label."""

    def __init__(self, layout: Layout, copied_as: Layout | None = None) -> None:
        self.layout = layout
        self.copied_as = copied_as  # the view of it whose dense copy has that layout, if it has not

    def of(self, x: Tensor) -> Tensor:
        if self.copied_as is not None:
            x = views.dense_copy(tensor.alias(x, self.copied_as, x._offset))
        return _seen_as(x, self.layout)


def _seen_as(x: Tensor, layout: Layout) -> Tensor:
    found: Tensor = x if layout is x._layout else tensor.alias(x, layout, x._offset)
    return found


@final
class Plan:
    def __init__(self, method: str, order: Labels, result: Layout, a: _Side, b: _Side) -> None:
        self.method, self.result, self.a, self.b = method, result, a, b
        self.order = order  # of the result's axes
        self.options: object = None  # of the skinny method's routine
        self.network: Network | None = None
        self.terms: list[Term] = []  # the operands, with a label for each axis

    @property
    def retained_bytes(self) -> int:
        return 0 if self.network is None else self.network.retained_bytes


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


def _stacked(
    layout: Layout, own: Labels, extent: dict[Any, int], loops: Labels, *groups: Any
) -> _Side:
    axes = tuple(own.index(label) for label in (*loops, *groups[0], *groups[1]) if label in own)
    sizes = tuple([math.prod(extent[label] for label in group) for group in groups])
    matrices = (*(extent[label] if label in own else 1 for label in loops), *sizes)
    permuted, whole = _layout.permuted(layout, axes), (*[extent[n] for n in loops], *sizes)
    if (stack := _layout.reshaped(permuted, matrices)) is not None:
        (rows, columns), (down, across) = sizes, stack.strides[-2:]
        by_rows = (across == 1 or columns == 1) and (down >= columns or rows == 1)
        by_columns = (down == 1 or rows == 1) and (across >= rows or columns == 1)
        if (by_rows or by_columns) and min(stack.strides) >= 0:
            return _Side(_layout.broadcast("", stack, whole))
    return _Side(_layout.broadcast("", _layout.dense(matrices), whole), permuted)


def plan(
    op: str,
    a: Layout,
    on_a: Labels,
    b: Layout,
    on_b: Labels,
    order: Labels,
    any_order: bool,
    dtype: DType,
    engine: Engine,
) -> Plan:
    """For the sum of the products over the labels that both operands have and ``order`` lacks.

    The result is dense. Its labels are in ``order`` unless any will do.
    """
    found = _plan(op, Term(a, on_a), Term(b, on_b), order, any_order, dtype, engine)
    found.terms = [Term(a, on_a), Term(b, on_b)]
    return found


def _plan(
    op: str, first: Term, second: Term, order: Labels, any_order: bool, dtype: DType, engine: Engine
) -> Plan:
    (a, on_a), (b, on_b) = first, second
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
    choice = Choice(op, first, second, (volume(batch), m, n, k), dtype, engine)
    method = choice.method(is_aligned)
    if method == "network":
        return _network_plan(first, second, order, any_order, dtype, engine)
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
    result = _layout.dense(tuple(extent[label] for label in order))
    if not (a.size and b.size):
        return Plan("empty", order, result, _Side(a), _Side(b))
    if method == "skinny" and dtype.kind in engine.matmul_kinds:
        return _skinny_plan(a, on_a, b, on_b, order, result)
    if dtype.kind in engine.matmul_kinds:
        left = _stacked(a, on_a, extent, tuple(loops), rows, summed)
        right = _stacked(b, on_b, extent, tuple(loops), summed, columns)
        is_in_place = left.copied_as is None and right.copied_as is None
        if method == "matmul":
            if choice.prefers_network_to_gemm(is_in_place):
                return _network_plan(first, second, order, any_order, dtype, engine)
            return Plan(method, order, result, left, right)
        if is_in_place and not loops and min(m, n) == 1 < max(m, n):
            return Plan("vector", order, result, left, right)
    every = (*order, *[label for label in on_a if label not in order])
    left, right = _Side(_spread(a, on_a, every)), _Side(_spread(b, on_b, every))
    return Plan("fused", order, result, left, right)


def _network_plan(
    a: Term, b: Term, order: Labels, any_order: bool, dtype: DType, engine: Engine
) -> Plan:
    network, (result, order) = networks.of_pair(a, b, order, any_order, dtype, engine)
    found = Plan("network", order, result, _Side(a.layout), _Side(b.layout))
    found.network = network
    return found


def alike(op: str, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """On one device and of one dtype."""
    if a._graph is not b._graph:
        a, b = transfer.together(op, a, b)[2]
    if a._dtype is b._dtype:
        return a, b
    dtype = dtypes.promote(a._dtype, b._dtype)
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
    """The result of a `plan`, and its labels."""
    a, b = alike(op, a, b)  # before planning, since a conversion changes the layout
    engine, left, right = a._graph.engine, a._layout, b._layout
    found = planned(engine, plan, op, left, on_a, right, on_b, order, any_order, a._dtype, engine)
    return followed(found, a, b), found.order


def planned(engine: Engine, make: Callable[..., _Planned], *key: Hashable) -> _Planned:
    """``make(*key)``, from the engine's cache."""
    with engine.lock:
        found: _Planned = engine.contractions.get(make, *key)
    return found


def followed(plan: Plan, a: Tensor, b: Tensor) -> Result:
    """Its result, as one step of any derivative that follows an operand."""
    if not (tracking.follows(a) or tracking.follows(b)):
        return _carry_out(plan, a, b)
    operands = [_seen_as(x, term.layout) for x, term in zip((a, b), plan.terms)]
    labels = plan.terms[0].labels, plan.terms[1].labels, plan.order
    return tracking.derived("contract", partial(_carry_out, plan, a, b), operands, *labels)


def _carry_out(plan: Plan, a: Tensor, b: Tensor) -> Result:
    shape, dtype = plan.result.shape, a._dtype
    if plan.network is not None:
        operands = [networks.without_gaps(a), networks.without_gaps(b)]
        return networks.contract(plan.network, operands)
    if plan.method == "empty":
        return creation.full(creation.Place(a._graph, a._placed or b._placed), shape, 0, dtype)
    left, right = plan.a.of(a), plan.b.of(b)
    if plan.method == "matmul":
        return tensor.call(_MATMUL, [left, right], None, dtype, shape)
    if plan.method == "fused":
        return _fused(left, right, plan.result.rank)
    if plan.method == "skinny":
        operands = [left, right] if a._layout.size <= b._layout.size else [right, left]
        return tensor.call(_SKINNY_PRODUCT, operands, plan.options, dtype, shape)
    if right._layout.shape[1] > 1:
        left, right = views.transpose(right), views.transpose(left)
    return views.reshape(times_vector(left, views.select(right, 1, 0)), shape)


def _multiply(engine: Engine, stacks: list[View], _: object) -> View:
    if stacks[0].dtype is dtypes.float16:
        return engine.matmul_of_halves(stacks[0], stacks[1])
    return engine.matmul(stacks[0], stacks[1])


_MULTIPLY: Final = overloads_of(functions.multiply)
_MATMUL: Final = Routine("matmul", _multiply, is_prompt=True)


def is_skinny(matrix: Layout) -> bool:
    """Whether its product with a vector is better left to `contract`."""
    return matrix.shape[-1] <= SKINNY and matrix.size >= SKINNY_SIZE


def _suits_blas(matrix: Layout, vector: Layout) -> bool:
    down, across = matrix.strides[0], matrix.strides[1]
    if matrix.size < _FEWEST_FOR_BLAS or min(down, across) != 1 or vector.strides[0] <= 0:
        return False
    is_short = across == 1 and vector.size <= short_rows.MAX_TERMS
    return matrix.size < (short_rows.MAX_SIZE if is_short else _MOST_FOR_BLAS)


@tensor.composite
def times_vector(x: Tensor, vector: Tensor) -> Result:
    """Of a matrix or a vector, and a vector like it that is as long as its rows."""
    layout, engine = x._layout, x._graph.engine
    if x._dtype is dtypes.float16:
        return _sum_of_products(x, vector, (layout.rank - 1,))
    is_blas = layout.rank == 2 and not engine.is_gpu and _suits_blas(layout, vector._layout)
    if is_blas and x._dtype.kind in engine.matmul_kinds and vector._layout.size < PLAIN_TERMS:
        column = tensor.alias(vector, _layout.with_axis(vector._layout, 1), vector._offset)
        return tensor.call(_MATMUL, [x, column], None, x._dtype, layout.shape[:1])
    return _sum_of_products(x, vector, (layout.rank - 1,))


def _sum_of_products(a: Tensor, b: Tensor, axes: Shape) -> Result:
    products: Tensor = elementwise.apply_to(_MULTIPLY, [as_computed(a), as_computed(b)])
    return rounded(reductions.fold("sum", products, axes, False, products._dtype), a._dtype)


@tensor.composite
def _fused(left: Tensor, right: Tensor, kept: int) -> Result:
    """The axes after the first ``kept`` are summed."""
    return _sum_of_products(left, right, tuple([axis for axis in range(kept, left._layout.rank)]))


class _Columns(NamedTuple):
    """Some views of an array that differ only in where they start."""

    layout: Layout
    starts: list[int]


def _columns(whole: Layout, own: Labels, labels: list[Hashable], free: list[Hashable]) -> _Columns:
    extents, steps = [whole.shape[own.index(n)] for n in labels], _strides(whole, own, labels)
    starts = [sum([i * s for i, s in zip(index, steps)]) for index in np.ndindex(*extents)]
    shape = tuple([whole.shape[own.index(label)] for label in free])
    return _Columns(_layout.strided(shape, _strides(whole, own, free)), starts)


def _apply_rows(engine: Engine, operands: list[View], options: Any) -> View:
    """One pass over the large tensor, which reads each element once and writes all its results."""
    (table, source), (labels, writes) = operands, options
    reads = _columns(source.layout, *labels)  # a snapshot has a layout of its own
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


def _skinny_plan(
    a: Layout, on_a: Labels, b: Layout, on_b: Labels, order: Labels, result: Layout
) -> Plan:
    is_left = a.size <= b.size
    matrix, on_matrix, big, on_big = (a, on_a, b, on_b) if is_left else (b, on_b, a, on_a)
    summed = [label for label in on_matrix if label not in order]
    new = [label for label in on_matrix if label not in on_big]
    free = [label for label in order if label in on_big and label not in on_matrix]
    rest = [label for label in on_matrix if label not in summed and label not in new]
    axes = tuple([on_matrix.index(label) for label in (*rest, *new, *summed)])
    rows = _layout.permuted(matrix, axes)
    table = _Side(rows.plain(), None if rows.is_dense else rows)
    sides = (table, _Side(big)) if is_left else (_Side(big), table)
    found = Plan("skinny", order, result, *sides)
    found.options = (on_big, summed, free), _columns(result, order, new, free)
    return found
