"""The loops of fused CPU kernels. A group is one tile; vectors run along one axis."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..._dtypes import int32, int64
from ..._kernels import element, ir, reducers
from ..._kernels.element import Cell, Elements
from ..._kernels.ir import Lanes, Value
from ..._kernels.nest import Axes, Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Accumulator, Term

PLAIN_TERMS = 16  # summed in each lane before the sum joins the compensated total
MAX_COLUMNS = 1024  # of a tile whose totals are kept side by side


class Vectors(NamedTuple):
    lanes: int
    exact: bool = False  # the axis has just this many elements
    streaming: bool = False
    fetching: bool = False  # loads ask ahead for what the cache cannot hold
    peeled: bool = False  # a row starts with a partial vector that aligns the stores


class _Span(NamedTuple):
    start: Value
    stop: Value


class Tiles:
    """Reads the digits of the group's number, fastest first. Each declares its tile's size."""

    def __init__(self) -> None:
        self.left = ir.group_number().to(int64)

    def cut(self, extents: Sequence[Value]) -> _Span:
        size, total = ir.parameter(int64), ir.constant(1, int64)
        for extent in extents:
            total = extent * total
        count = (total + size - 1) // size
        start = self.left % count * size
        self.left = self.left // count
        return _Span(start, ir.smaller(start + size, total))


@contextlib.contextmanager
def _walk(axes: Axes, origin: list[Value], span: _Span, skipped: int = 0) -> Iterator[list[Value]]:
    """Each position in a row-major span of all but the last ``skipped`` axes."""
    count = len(axes.extents) - skipped
    if count <= 1:
        with ir.count(*span) if count else contextlib.nullcontext(span.start) as step:
            yield axes.moved(origin, 0, step) if count else origin
        return
    positions = [ir.Variable(at) for at in axes.locate(origin, span.start, skipped)]
    digits, flat = {}, span.start
    for axis in reversed(range(count)):
        digits[axis], flat = ir.Variable(flat % axes.extents[axis]), flat // axes.extents[axis]

    def move(axis: int, steps: Value) -> None:
        digits[axis].set(digits[axis].get() + steps)
        for variable, at in zip(positions, axes.moved([p.get() for p in positions], axis, steps)):
            variable.set(at)

    with ir.count(*span), contextlib.ExitStack() as carries:
        yield [variable.get() for variable in positions]
        for axis in reversed(range(count)):
            move(axis, flat.like(1))
            if axis:
                carries.enter_context(ir.when(digits[axis].get() == axes.extents[axis]))
                move(axis, -axes.extents[axis])


class _Strip:
    """One vector's worth of an axis, of which the last may be partial."""

    def __init__(self, body: Body, axes: Axes, vectors: Vectors, start: Value, stop: Value) -> None:
        self._body, self._axes, self._vectors, self.start = body, axes, vectors, start
        self._active = stop - start

    def _both_ways(self, transfer: Callable[[Value | None], None]) -> None:
        if self._vectors.exact:
            transfer(None)
            return
        whole = self._active >= self._vectors.lanes
        with ir.when(whole):
            transfer(None)
        with ir.when(~whole):
            transfer(self._active)

    def _lanes(self, access: int, active: Value | None, streams: bool) -> Lanes:
        step = self._axes.strides[-1][access]
        return Lanes(self._vectors.lanes, step, active, streams and active is None)

    def visit(self, row: list[Value], phase: Phase | None = None) -> list[Term]:
        """Load, compute and store here, and give the terms to fold."""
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
                how = self._lanes(access, active, self._vectors.fetching)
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
            for access, value in zip(accesses, values):
                how = self._lanes(access, active, self._vectors.streaming)
                self._body.arrays[access].store(positions[access], [value], how)

        if values:
            self._both_ways(store)

    def counts(self) -> Value:
        lanes = self._vectors.lanes
        return ir.lane_numbers(int32, lanes) < ir.smaller(self._active, lanes).to(int32)


@contextlib.contextmanager
def _strips(body: Body, axes: Axes, vectors: Vectors, span: _Span) -> Iterator[_Strip]:
    once = contextlib.nullcontext(span.start.like(0))
    with once if vectors.exact else ir.count(*span, vectors.lanes) as start:
        yield _Strip(body, axes, vectors, start, span.stop)


@contextlib.contextmanager
def _blocks(span: _Span, size: int) -> Iterator[_Span]:
    with ir.count(*span, size) as start:
        yield _Span(start, ir.smaller(start + size, span.stop))


def _begin(program: Program, *patterns: Pattern) -> tuple[Body, list[Value], list[Axes]]:
    body = Body(program)
    origin = [ir.parameter(int64) for _ in body.arrays]
    return body, origin, [Axes(pattern, int64) for pattern in patterns]


def _at_chunk(body: Body, positions: list[Value], chunk: Value) -> list[Value]:
    shift = chunk * ir.parameter(int64)
    return [at + shift if access in body.results else at for access, at in enumerate(positions)]


def map_tiles(program: Program, pattern: Pattern, vectors: Vectors) -> None:
    """Parameters: the columns and rows of a tile."""
    body, origin, (axes,) = _begin(program, pattern)
    tiles = Tiles()
    columns, rows = tiles.cut(axes.extents[-1:]), tiles.cut(axes.extents[:-1])
    with _walk(axes, origin, rows, 1) as row:
        if not vectors.peeled:
            with _strips(body, axes, vectors, columns) as strip:
                strip.visit(row)
            return
        # A tile's edges move back to where a vector starts, so that no two share a cache line.
        lanes, extent = vectors.lanes, axes.extents[-1]
        skew = row[body.stores[0]] & lanes - 1
        end = ir.select(columns.stop == extent, extent, columns.stop - skew)
        with ir.count(columns.start - skew, end, lanes) as at:
            _Strip(body, axes, vectors, ir.larger(at, 0), ir.smaller(at + lanes, end)).visit(row)


def _leave_if_decided(totals: list[Accumulator], phase: Phase) -> None:
    """No further term can change an `any` that is true or an `all` that is false."""
    if not phase.stores and [total.reducer.name for total in totals] in (["any"], ["all"]):
        (so_far,), (neutral,) = totals[0].total(), totals[0].reducer.identity()
        ir.leave_unless(~ir.any_lane(so_far ^ neutral))


def fold_rows(program: Program, kept: Pattern, reduced: Pattern, vectors: Vectors) -> None:
    """Vectors run along a reduced axis. Parameters: a tile's outputs, columns and rows; the span."""
    body, origin, (outer, inner) = _begin(program, kept, reduced)
    tiles = Tiles()
    outputs, chunk = tiles.cut(outer.extents), tiles.left
    columns, rows = tiles.cut(inner.extents[-1:]), tiles.cut(inner.extents[:-1])
    lanes = vectors.lanes

    def cross(output: list[Value], phase: Phase) -> None:
        own = [program.reducers[number] for number in phase.folds]
        totals = [Accumulator(reducer, lanes) for reducer in own]
        with _walk(inner, output, rows, 1) as row, _blocks(columns, PLAIN_TERMS * lanes) as block:
            sums = [Accumulator(reducer, lanes, plain=True) for reducer in own]
            with _strips(body, inner, vectors, block) as strip:
                for n, reducer, running, term in zip(
                    phase.folds, own, sums, strip.visit(row, phase)
                ):
                    running.add(reducer.term(term, strip.counts()), program.is_counted(n))
                _leave_if_decided(sums, phase)
            for total, running in zip(totals, sums):
                total.add(running.total())
            _leave_if_decided(totals, phase)
        for number, reducer, total in zip(phase.folds, own, totals):
            term = total.total()
            for _ in range(lanes.bit_length() - 1):
                lower = reducers.map_parts(term, lambda x: ir.half(x, 0))
                term = reducer.combine(lower, reducers.map_parts(term, lambda x: ir.half(x, 1)))
            body.folded[number] = body.finish(number, term)

    with _walk(outer, _at_chunk(body, origin, chunk), outputs) as output:
        # Later phases find the row in the cache.
        for phase in program.phases:
            cross(output, phase)
        results = [member for _, term in sorted(body.folded.items()) for member in term]
        for access, result in zip(body.results, results):
            body.arrays[access][output[access]] = result


def fold_columns(
    program: Program, kept: Pattern, reduced: Pattern, vectors: Vectors, short: bool
) -> None:
    """Vectors run along a kept axis. Parameters: a tile's columns, rows and terms; the span.

    Unless the reduction is ``short``, totals wait in scratch while memory is read row by row.
    """
    body, origin, (outer, inner) = _begin(program, kept, reduced)
    tiles = Tiles()
    columns, rows = tiles.cut(outer.extents[-1:]), tiles.cut(outer.extents[:-1])
    chunk = tiles.left
    terms = tiles.cut(inner.extents)
    lanes = Lanes(vectors.lanes, 1)

    def plain_totals(strip: _Strip, row: list[Value], span: _Span) -> list[Term]:
        sums = [Accumulator(reducer, lanes.total, plain=True) for reducer in program.reducers]
        with _walk(inner, row, span) as positions:
            for n, (running, term) in enumerate(zip(sums, strip.visit(positions))):
                running.add(term, program.is_counted(n) and len(reduced) == 1)
        return [running.total() for running in sums]

    def write(strip: _Strip, row: list[Value], totals: list[Term]) -> None:
        results = [member for n, total in enumerate(totals) for member in body.finish(n, total)]
        strip.write(body.results, row, results)

    with _walk(outer, _at_chunk(body, origin, chunk), rows, 1) as row:
        if short:
            with _strips(body, outer, vectors, columns) as strip:
                write(strip, row, plain_totals(strip, row, terms))
            return
        scratch = {
            (n, reducer): [
                Elements(d, "local", MAX_COLUMNS) for d in reducers.state_dtypes(reducer)
            ]
            for n, reducer in enumerate(program.reducers)
        }

        def read(strip: _Strip, arrays: list[Elements]) -> Term:
            return [array.load(strip.start - columns.start, 1, lanes)[0] for array in arrays]

        def keep(strip: _Strip, arrays: list[Elements], state: Term) -> None:
            for array, member in zip(arrays, state):
                array.store(strip.start - columns.start, [member], lanes)

        with _strips(body, outer, vectors, columns) as strip:
            for (_, reducer), arrays in scratch.items():
                keep(strip, arrays, reducers.initial_state(reducer))
        with _blocks(terms, PLAIN_TERMS) as block, _strips(body, outer, vectors, columns) as strip:
            for ((_, reducer), arrays), term in zip(
                scratch.items(), plain_totals(strip, row, block)
            ):
                keep(strip, arrays, reducers.advance(reducer, read(strip, arrays), term))
        with _strips(body, outer, vectors, columns) as strip:
            totals = [reducers.finish(r, read(strip, arrays)) for (_, r), arrays in scratch.items()]
            write(strip, row, totals)
