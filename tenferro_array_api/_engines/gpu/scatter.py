"""Writes at computed positions. Where those repeat, the result is that of writing in order.

Only a long sum of floats at one position is rounded otherwise, since threads share it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..._dtypes import DType, uint32
from ..._kernels import element, ir, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._kernels.operation import Operation
from ..._layout import dense, pieces
from ...errors import ResourceLimitError
from ..engine import Engine, View
from . import chains
from .fused import THREADS

_REPEATS = 4  # elements for each thread
_FEW_POSITIONS = 4096  # among which a group looks for repeats sooner than two more kernels start
_SLAB_REPEATS = 16  # elements for each thread of such a group, which repay that search
_WIDE = 32  # neighbours in a slab, which threads then write together
_BLOCK_TERMS = 32  # that a thread loads at once, so that it waits for memory once for all of them
_BLOCK_BYTES = 256  # and no more than its registers hold
_MAX_BLOCKS = 1 << 15  # in one launch, on a device that stops long loops
STRETCH = 512  # sorted terms that a thread combines beforehand, if one position has them all
_ASSOCIATIVE = ("add", "maximum", "minimum")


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


def _write_slabs(index: DType, dtype: DType) -> None:
    """A group writes a tile of one slab, unless a later position is the same."""
    positions, values, target = Elements(index), Elements(dtype), Elements(dtype)
    size, count, width = (ir.parameter(uint32) for _ in range(3))
    offset, source, slab = ir.parameter(index), _Strided(index, 3), _Strided(index, 2)
    number, tile = ir.group_number() % count, ir.group_number() // count
    at, is_repeated = positions[number], ir.Variable(count == 0)
    with ir.count(number + 1 + ir.thread_number(), count, THREADS) as later:
        is_repeated.set(is_repeated.get() | (positions[later] == at))
    first = tile * (THREADS * _SLAB_REPEATS) + ir.thread_number()
    stop = ir.smaller(first + THREADS * _SLAB_REPEATS, size)
    with ir.when(~workgroup.in_any_thread(is_repeated.get())):
        with ir.count(first, stop, THREADS * _REPEATS) as start:
            flats = [ir.smaller(start + THREADS * repeat, size - 1) for repeat in range(_REPEATS)]
            cells = [(flat // width, flat % width) for flat in flats]
            loaded = [values[source.position(offset, row, number, column)] for row, column in cells]
            for repeat, (cell, value) in enumerate(zip(cells, loaded)):
                with ir.when(start + THREADS * repeat < size):
                    target[slab.position(at, *cell)] = value


def _require_countable(values: View) -> None:
    if values.layout.size >= 2**31:
        raise ResourceLimitError("assignment", "a GPU scatters fewer than 2**31 elements at once")


def scatter(engine: Engine, slab: View, positions: View, values: View, size: int | None) -> None:
    (_, count, width), total, index = values.layout.shape, values.layout.size, positions.dtype
    _require_countable(values)
    buffers = [positions.buffer, values.buffer, slab.buffer]
    is_contested = bool(size) and values.layout.strides[1] != 0
    strides = values.offset, *values.layout.strides, *slab.layout.strides
    if size and is_contested:
        if count <= _FEW_POSITIONS and (width == slab.layout.size or width >= _WIDE):
            groups = count * pieces(slab.layout.size, THREADS * _SLAB_REPEATS)
            given = slab.layout.size, count, width, *strides
            writing = _write_slabs, index, values.dtype
            return engine.dispatch(writing, groups, buffers, *given, threads=THREADS)
        if chains.suit(engine, slab, values, size):
            return chains.replace(engine, slab, positions, values, size)
        buffers.append(engine.allocate(size, uint32))
        for clears in (True, False):
            groups = pieces(count, THREADS)
            engine.dispatch((_claim, index, clears), groups, buffers[::3], count, threads=THREADS)
    arguments = total, count, width, *strides
    recipe, groups = (_write, index, values.dtype, is_contested), pieces(total, THREADS * _REPEATS)
    return engine.dispatch(recipe, groups, buffers, *arguments, threads=THREADS)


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


class _Runs:
    """Some of the sorted places with their terms, and this thread's row, number and column."""

    def __init__(self, index: DType, given: DType, dtype: DType, operation: Operation) -> None:
        self.places, self._terms = Elements(index), Elements(given)
        self.cells, self._length = _Cells(), ir.parameter(uint32)
        self.exists = _thread() < self.cells.total
        own = self.cells.coordinates(ir.smaller(_thread(), self.cells.total - 1))
        self.row, self.number, self.column = own
        self._index, self._dtype, self._operation = index, dtype, operation

    def _at(self, number: Value, length: Value) -> Value:
        return ((self.row * length + number) * self.cells.width + self.column).to(self._index)

    def term(self, number: Value) -> Element:
        return self._terms[self._at(number, self._length)]

    def stretch_total(self, totals: Elements, first: Value) -> Element:
        return totals[self._at(first // STRETCH, self._length // STRETCH)]

    def fold(
        self,
        total: element.Cell,
        cursor: ir.Variable,
        belongs: Callable[[Value], Value],
        read: Callable[[Value], Element],
        spacing: int = 1,
    ) -> None:
        """From the cursor on, take one value for each ``spacing`` places while those belong."""
        for count in (_block_terms(self._terms.dtype), 1):
            step = count * spacing
            has_more = ir.Variable(belongs(cursor.get() + (step - 1)))
            with ir.loop():
                ir.leave_unless(has_more.get())
                at, folded = cursor.get(), total.get()
                loaded = [read(at + n * spacing) for n in range(count)]
                has_more.set(belongs(at + (2 * step - 1)))
                for value in loaded:
                    folded = element.cast(self._operation.trace([folded, value]), self._dtype)
                total.set(folded)
                cursor.set(at + step)


def _block_terms(dtype: DType) -> int:
    return min(_BLOCK_TERMS, _BLOCK_BYTES // dtype.itemsize)


def _total_stretches(index: DType, dtype: DType, operation: Operation) -> None:
    """A thread for each, which has work if the whole of it lies in one run."""
    runs, totals = _Runs(index, dtype, dtype, operation), Elements(dtype)
    first = runs.number * STRETCH
    last = first + (STRETCH - 1)
    with ir.when(runs.exists & (runs.places[first] == runs.places[last])):
        total = element.Cell(runs.term(first))
        runs.fold(total, ir.Variable(first + 1), lambda at: at <= last, runs.term)
        totals[_thread().to(index)] = total.get()


def _fold_runs(
    index: DType, given: DType, dtype: DType, operation: Operation, has_totals: bool
) -> None:
    """Among some sorted places, the thread at the start of each run of equal ones folds it."""
    runs, target = _Runs(index, given, dtype, operation), Elements(dtype)
    totals = Elements(dtype) if has_totals else None
    start, slab = ir.parameter(uint32), _Strided(index, 2)
    first, last = start + runs.number, start + runs.cells.count - 1
    place = runs.places[first]

    def is_in_run(at: Value) -> Value:
        return (at <= last) & (runs.places[ir.smaller(at, last)] == place)

    starts_run = (runs.number == 0) | (runs.places[ir.larger(first, 1) - 1] != place)
    with ir.when(starts_run & runs.exists):
        own = slab.position(place, runs.row, runs.column)
        total, cursor = element.Cell(target[own]), ir.Variable(first)
        if totals is not None:
            boundary = (first + (STRETCH - 1)) // STRETCH * STRETCH
            with ir.when(is_in_run(boundary + (STRETCH - 1))):
                runs.fold(total, cursor, lambda at: at < boundary, runs.term)
                read = functools.partial(runs.stretch_total, totals)
                runs.fold(total, cursor, is_in_run, read, STRETCH)
                # A stretch may overflow where the running total would not.
                for part in element.parts(total.get()) if dtype.kind in "fc" else ():
                    with ir.when(~floats.isfinite(part)):
                        total.set(target[own])
                        cursor.set(first)
        runs.fold(total, cursor, is_in_run, runs.term)
        target[own] = total.get()


def _is_regrouped(operation: Operation, slab: View, values: View) -> bool:
    is_plain = slab.dtype is values.dtype is operation.dtype
    return is_plain and operation.name in _ASSOCIATIVE and values.layout.shape[1] >= STRETCH


def combine(
    engine: Engine, operation: Operation, slab: View, positions: View, values: View
) -> None:
    _require_countable(values)
    size = slab.buffer.capacity // slab.dtype.itemsize
    is_dense = chains.suit(engine, slab, values, size)
    if not (is_dense and chains.combine(engine, operation, slab, positions, values, size)):
        _combine_sorted(engine, operation, slab, positions, values)


def _combine_sorted(
    engine: Engine, operation: Operation, slab: View, positions: View, values: View
) -> None:
    """A stable sort brings the values of each position together, in their order."""
    (rows, count, width), total, index = values.layout.shape, values.layout.size, positions.dtype

    def launch(recipe: tuple[Any, ...], buffers: list[Any], length: int, *given: int) -> None:
        size = rows * length * width
        groups = pieces(size, THREADS)
        engine.dispatch(recipe, groups, buffers, size, length, width, *given, threads=THREADS)

    order = engine.sort(positions._replace(layout=dense((1, count))), positions=True)
    places, terms = engine.allocate(count, index), engine.allocate(total, values.dtype)
    buffers = [order.buffer, positions.buffer, values.buffer, places, terms]
    launch((_line_up, index, values.dtype), buffers, count, values.offset, *values.layout.strides)
    totals = []
    if _is_regrouped(operation, slab, values):
        totals = [engine.allocate(rows * (count // STRETCH) * width, slab.dtype)]
        totalling = _total_stretches, index, slab.dtype, operation
        launch(totalling, [places, terms, *totals], count // STRETCH, count)
    block = _block_terms(values.dtype)
    most = _MAX_BLOCKS * block // (1 + block * operation.iterations)
    part = most if engine.may_stop_early(count * (1 + operation.iterations), 0) else count
    folding = _fold_runs, index, values.dtype, slab.dtype, operation, bool(totals)
    for start in range(0, count, part):
        buffers = [places, terms, slab.buffer, *totals]
        launch(folding, buffers, min(part, count - start), count, start, *slab.layout.strides)
