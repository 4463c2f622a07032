"""Writes at computed positions. Where those repeat, the result is that of writing in order."""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import element, ir
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Value
from ..._kernels.operation import Operation
from ..._layout import dense, pieces
from ...errors import ResourceLimitError
from ..engine import Engine, View
from .fused import THREADS

_REPEATS = 4  # elements for each thread
_BLOCK_TERMS = 32  # that a thread loads at once, so that it waits for memory once for all of them
_BLOCK_BYTES = 256  # and no more than its registers hold
_MAX_BLOCKS = 1 << 15  # in one launch, on a device that stops long loops


class _Cells:
    """The elements of a (rows, count, width) array, numbered in row-major order."""

    def __init__(self) -> None:
        self.total, self.count, self.width = (ir.parameter(uint32) for _ in range(3))

    def coordinates(self, flat: Value) -> tuple[Value, Value, Value]:
        line = flat // self.width
        return line // self.count, line % self.count, flat % self.width


class _Strided:
    def __init__(self, index: DType, rank: int) -> None:
        self._strides = [ir.parameter(index) for _ in range(rank)]

    def position(self, start: Value, *coordinates: Value) -> Value:
        return sum((n.to(start.dtype) * step for n, step in zip(coordinates, self._strides)), start)


def _thread() -> Value:
    return ir.group_number() * THREADS + ir.thread_number()


def _claim(index: DType, clears: bool) -> None:
    positions, winners = Elements(index), Elements(uint32)
    number = _thread()
    with ir.when(number < ir.parameter(uint32)):
        if clears:
            winners[positions[number]] = number.like(0)
        else:
            ir.atomic("Max", winners.memory, positions[number], number)


def _write(index: DType, dtype: DType, is_contested: bool) -> None:
    positions, values, target = Elements(index), Elements(dtype), Elements(dtype)
    winners = Elements(uint32) if is_contested else None
    cells, offset = _Cells(), ir.parameter(index)
    source, slab = _Strided(index, 3), _Strided(index, 2)
    first, writes = ir.group_number() * (THREADS * _REPEATS) + ir.thread_number(), []
    for flat in [first + THREADS * repeat for repeat in range(_REPEATS)]:
        row, number, column = cells.coordinates(ir.smaller(flat, cells.total - 1))
        value = values[source.position(offset, row, number, column)]
        at, wins = positions[number], flat < cells.total
        if winners is not None:
            wins = wins & (winners[at] == number)
        writes.append((wins, slab.position(at, row, column), value))
    for wins, at, value in writes:
        with ir.when(wins):
            target[at] = value


def _require_countable(values: View) -> None:
    if values.layout.size >= 2**31:
        raise ResourceLimitError("assignment", "a GPU scatters fewer than 2**31 elements at once")


def scatter(engine: Engine, slab: View, positions: View, values: View, size: int | None) -> None:
    (_, count, width), total, index = values.layout.shape, values.layout.size, positions.dtype
    _require_countable(values)
    buffers = [positions.buffer, values.buffer, slab.buffer]
    is_contested = bool(size) and values.layout.strides[1] != 0
    if size and is_contested:
        buffers.append(engine.allocate(size, uint32))
        for clears in (True, False):
            groups = pieces(count, THREADS)
            engine.dispatch((_claim, index, clears), groups, buffers[::3], count, threads=THREADS)
    arguments = total, count, width, values.offset, *values.layout.strides, *slab.layout.strides
    recipe, groups = (_write, index, values.dtype, is_contested), pieces(total, THREADS * _REPEATS)
    engine.dispatch(recipe, groups, buffers, *arguments, threads=THREADS)


def _line_up(index: DType, dtype: DType) -> None:
    """Copy the positions and their values in the given order."""
    order, positions, values = Elements(index), Elements(index), Elements(dtype)
    places, terms = Elements(index), Elements(dtype)
    cells, offset, source, flat = _Cells(), ir.parameter(index), _Strided(index, 3), _thread()
    with ir.when(flat < cells.total):
        row, number, column = cells.coordinates(flat)
        taken = order[number]
        terms[flat.to(index)] = values[source.position(offset, row, taken, column)]
        with ir.when((row == 0) & (column == 0)):
            places[number] = positions[taken]


def _fold_runs(index: DType, given: DType, dtype: DType, operation: Operation, block: int) -> None:
    """In a stretch of sorted places, the thread at the start of each run of equal ones folds it."""
    places, terms, target = Elements(index), Elements(given), Elements(dtype)
    cells, start, length = _Cells(), ir.parameter(uint32), ir.parameter(uint32)
    slab, flat, last = _Strided(index, 2), _thread(), start + cells.count - 1
    row, number, column = cells.coordinates(ir.smaller(flat, cells.total - 1))
    first = start + number
    place = places[first]

    def is_in_run(at: Value) -> Value:
        return (at <= last) & (places[ir.smaller(at, last)] == place)

    def term(at: Value) -> Element:
        return terms[((row * length + at) * cells.width + column).to(index)]

    starts_run = (number == 0) | (places[ir.larger(first, 1) - 1] != place)
    with ir.when(starts_run & (flat < cells.total)):
        own = slab.position(place, row, column)
        total, cursor = element.Cell(target[own]), ir.Variable(first)
        for step in (block, 1):
            has_more = ir.Variable(is_in_run(cursor.get() + (step - 1)))
            with ir.loop():
                ir.leave_unless(has_more.get())
                at, folded = cursor.get(), total.get()
                loaded = [term(at + n) for n in range(step)]
                has_more.set(is_in_run(at + (2 * step - 1)))
                for value in loaded:
                    folded = element.cast(operation.trace([folded, value]), dtype)
                total.set(folded)
                cursor.set(at + step)
        target[own] = total.get()


def combine(
    engine: Engine, operation: Operation, slab: View, positions: View, values: View
) -> None:
    """A stable sort brings the values of each position together, in their order."""
    (rows, count, width), total, index = values.layout.shape, values.layout.size, positions.dtype
    _require_countable(values)
    order = engine.sort(positions._replace(layout=dense((1, count))), positions=True)
    places, terms = engine.allocate(count, index), engine.allocate(total, values.dtype)
    buffers = [order.buffer, positions.buffer, values.buffer, places, terms]
    given = total, count, width, values.offset, *values.layout.strides
    lining_up = _line_up, index, values.dtype
    engine.dispatch(lining_up, pieces(total, THREADS), buffers, *given, threads=THREADS)
    block = min(_BLOCK_TERMS, _BLOCK_BYTES // values.dtype.itemsize)
    most = _MAX_BLOCKS * block // (1 + block * operation.iterations)
    stretch = most if engine.may_stop_early(count * (1 + operation.iterations), 0) else count
    folding = _fold_runs, index, values.dtype, slab.dtype, operation, block
    for start in range(0, count, stretch):
        length = min(stretch, count - start)
        size, buffers = rows * length * width, [places, terms, slab.buffer]
        given = size, length, width, start, count, *slab.layout.strides
        engine.dispatch(folding, pieces(size, THREADS), buffers, *given, threads=THREADS)
