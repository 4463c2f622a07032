"""The loops of fused CPU maps, and the parts that reductions share.

A group is one tile; vectors run along one axis.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..._dtypes import DType, int32, int64
from ..._kernels import element, ir
from ..._kernels.element import Cell
from ..._kernels.ir import Lanes, Value
from ..._kernels.nest import Axes, Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Term

MAX_COLUMNS = 1024  # of a tile whose totals are kept side by side
MAX_TURNED_TERMS = 64  # of rows that are transposed into scratch


class Vectors(NamedTuple):
    lanes: int
    exact: bool = False  # the axis has just this many elements
    streaming: bool = False
    ahead: int = 0  # bytes by which loads ask ahead for what the cache cannot hold
    peeled: bool = False  # a row starts with a partial vector that aligns the stores
    tail_apart: bool = False  # whole vectors have code of their own, with no test in it
    turned: tuple[int, ...] = ()  # loads whose short rows lie across the lanes
    searched: int = 0  # lanes of a first pass, for the stretch in which an extreme value lies
    subtotal: DType | None = None  # a narrow integer, in which a block of bytes is added up


class Span(NamedTuple):
    start: Value
    stop: Value


class Tiles:
    """Reads the digits of the group's number, fastest first. Each declares its tile's size."""

    def __init__(self) -> None:
        self.left = ir.group_number().to(int64)

    def cut(self, extents: Sequence[Value]) -> Span:
        size, total = ir.parameter(int64), ir.constant(1, int64)
        for extent in extents:
            total = extent * total
        count = (total + size - 1) // size
        start = self.left % count * size
        self.left = self.left // count
        return Span(start, ir.smaller(start + size, total))


@contextlib.contextmanager
def walk(
    axes: Axes, origin: list[Value], span: Span, skipped: int = 0, step: int = 1
) -> Iterator[list[Value]]:
    """Each position in a row-major span of all but the last ``skipped`` axes."""
    count = len(axes.extents) - skipped
    if not count:
        yield origin
        return
    if count == 1:
        with ir.count(*span, step) as flat:
            yield axes.locate(origin, flat, skipped)
        return
    positions = [ir.Variable(at) for at in axes.locate(origin, span.start, skipped)]
    digits, flat = {}, span.start
    for axis in reversed(range(count)):
        digits[axis], flat = ir.Variable(flat % axes.extents[axis]), flat // axes.extents[axis]

    def move(axis: int, steps: Value) -> None:
        digits[axis].set(digits[axis].get() + steps)
        for variable, at in zip(positions, axes.moved([p.get() for p in positions], axis, steps)):
            variable.set(at)

    with ir.count(*span, step), contextlib.ExitStack() as carries:
        yield [variable.get() for variable in positions]
        for axis in reversed(range(count)):
            move(axis, flat.like(step if axis == count - 1 else 1))
            if axis:
                carries.enter_context(ir.loop())  # a step can pass several short rows
                ir.leave_unless(digits[axis].get() >= axes.extents[axis])
                move(axis, -axes.extents[axis])


class Strip:
    """One vector's worth of an axis, of which the last may be partial. Without ``stop``, it is not."""

    def __init__(
        self, body: Body, axes: Axes, vectors: Vectors, start: Value, stop: Value | None
    ) -> None:
        self._body, self._axes, self._vectors, self.start = body, axes, vectors, start
        self.is_whole = vectors.exact or stop is None
        self._active = start.like(vectors.lanes) if stop is None else stop - start

    def cases(self) -> Iterator[Strip]:
        """For a loop over this strip: itself, and first a whole one if the tail is kept apart."""
        if self.is_whole or not self._vectors.tail_apart:
            yield self
            return
        whole = self._active >= self._vectors.lanes
        with ir.when(whole):
            yield Strip(self._body, self._axes, self._vectors, self.start, None)
        with ir.when(~whole):
            yield self

    def _both_ways(self, transfer: Callable[[Value | None], None]) -> None:
        if self.is_whole:
            transfer(None)
            return
        whole = self._active >= self._vectors.lanes
        with ir.when(whole):
            transfer(None)
        with ir.when(~whole):
            transfer(self._active)

    def _lanes(self, access: int, active: Value | None) -> Lanes:
        return Lanes(self._vectors.lanes, self._axes.strides[-1][access], active)

    def visit(self, row: list[Value], phase: Phase | None = None) -> list[Term]:
        """Load, compute and store here, and give each fold's operands."""
        body, lanes = self._body, self._vectors.lanes
        positions, cells = self._axes.moved(row, -1, self.start), {}
        inputs = {}
        for access in body.inputs:
            array, step = body.arrays[access], self._axes.strides[-1][access]
            repeats = isinstance(step, int) and step == 0
            if array is None:
                dtype = body.program.inputs[access][1]
                moves = ir.lane_numbers(dtype, lanes) * positions[access].like(step).to(dtype)
                inputs[access] = positions[access].to(dtype) + moves
            elif repeats:
                inputs[access] = array[positions[access]]
            else:
                cells[access] = Cell(element.constant(0, array.dtype), lanes)

        def load(active: Value | None) -> None:
            for access, cell in cells.items():
                how = self._lanes(access, active)._replace(ahead=self._vectors.ahead)
                cell.set(body.arrays[access].load(positions[access], 1, how)[0])

        self._both_ways(load)
        inputs |= {access: cell.get() for access, cell in cells.items()}
        stored, terms = body.evaluate([inputs[access] for access in body.inputs], phase)
        self.write([body.stores[n] for n in phase.stores] if phase else body.stores, row, stored)
        return terms

    def write(
        self, accesses: Sequence[int], row: list[Value], values: Sequence[element.Element]
    ) -> None:
        positions = self._axes.moved(row, -1, self.start)

        def store(active: Value | None) -> None:
            streams = self._vectors.streaming and active is None
            for access, value in zip(accesses, values):
                how = self._lanes(access, active)._replace(streaming=streams)
                self._body.arrays[access].store(positions[access], [value], how)

        if values:
            self._both_ways(store)

    def turn(self, access: int, row: list[Value], terms: Axes) -> None:
        """Transposes the short rows of this strip into scratch, where the access reads from now on."""
        lanes, source, length = self._vectors.lanes, self._body.arrays[access], terms.extents[0]
        panel = element.Elements(source.dtype, "local", MAX_TURNED_TERMS * lanes)
        first, step = self._axes.moved(row, -1, self.start)[access], self._axes.strides[-1][access]
        starts = [first + ir.smaller(self._active - 1, lane) * step for lane in range(lanes)]
        with ir.count(0, length, lanes) as column:
            along = Lanes(lanes, 1, length - column)
            square = [source.load(start + column, 1, along)[0] for start in starts]
            for n, across in enumerate(transposed(square)):
                panel.store((column + n) * lanes, [across], Lanes(lanes, 1))
        self._body.arrays[access], row[access] = panel, -self.start
        self._axes.strides[-1][access], terms.strides[0][access] = 1, lanes

    def counts(self) -> Value:
        return lanes_before(self._active, self._vectors.lanes)


def transposed(rows: list[element.Element]) -> list[element.Element]:
    """Of a square of vectors."""
    parts = map(ir.transposed, zip(*map(element.parts, rows)))
    return list(map(element.from_parts, zip(*parts)))


def lanes_before(stop: Value, lanes: int) -> Value:
    return ir.lane_numbers(int32, lanes) < ir.smaller(stop, lanes).to(int32)


@contextlib.contextmanager
def strips(body: Body, axes: Axes, vectors: Vectors, span: Span) -> Iterator[Strip]:
    once = contextlib.nullcontext(span.start.like(0))
    with once if vectors.exact else ir.count(*span, vectors.lanes) as start:
        yield Strip(body, axes, vectors, start, span.stop)


def begin(program: Program, *patterns: Pattern) -> tuple[Body, list[Value], list[Axes]]:
    body = Body(program)
    origin = [ir.parameter(int64) for _ in body.arrays]
    return body, origin, [Axes(pattern, int64) for pattern in patterns]


def map_tiles(program: Program, pattern: Pattern, vectors: Vectors) -> None:
    """Parameters: the columns and rows of a tile."""
    body, origin, (axes,) = begin(program, pattern)
    tiles = Tiles()
    columns, rows = tiles.cut(axes.extents[-1:]), tiles.cut(axes.extents[:-1])
    with walk(axes, origin, rows, 1) as row:
        if not vectors.peeled:
            with strips(body, axes, vectors, columns) as strip:
                strip.visit(row)
            return
        # A tile's edges move back to where a vector starts, so that no two share a cache line.
        lanes, extent = vectors.lanes, axes.extents[-1]
        skew = row[body.stores[0]] & lanes - 1
        end = ir.select(columns.stop == extent, extent, columns.stop - skew)
        with ir.count(columns.start - skew, end, lanes) as at:
            Strip(body, axes, vectors, ir.larger(at, 0), ir.smaller(at + lanes, end)).visit(row)
