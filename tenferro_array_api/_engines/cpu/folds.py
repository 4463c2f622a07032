"""The loops of fused CPU reductions. Either kernel gives the same bits for the same `Order`."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..._dtypes import int64
from ..._kernels import ir, reducers
from ..._kernels.element import Element, Elements
from ..._kernels.folds import Enter, Fold, Read, Registers, Total, rounded_dtype, take_in_range
from ..._kernels.ir import Lanes, Value
from ..._kernels.nest import Axes, Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Accumulator, Term
from .loops import Span, Strip, Tiles, Vectors, begin, lanes_before, strips, walk

_STAGED_TERMS = 512  # a multiple of every block; adding more at once would let the loads fall idle
NARROW_TILE = 256  # columns, for each of which every chain can have a total in the cache
_STAGGER = 16  # elements between scratch arrays, lest they compete for the same sets of the cache
_BYTES_IN_SUBTOTAL = 255  # as many as 16 bits can always add up, or 8 bits count
_WRITTEN_OUT_ROWS = 16  # a block's
SEARCHED_TERMS = 512  # few enough to cross again, and enough to hide a look at all the lanes

_AddUp: TypeAlias = Callable[[Span, Enter], Read]
_ReadVector: TypeAlias = Callable[
    [Value, Value | None], list[Term]
]  # from and to, as for a `Strip`


class Order(NamedTuple):
    """How the terms of a chunk are combined.

    Term k of a block goes to chain k % ``chains``, which is added up plainly. The chains are then
    added in turn, and the block joins a compensated total. If they are ``kept_apart``, each has
    such a total instead, and those meet by halves at the end of the chunk.
    """

    chains: int
    block: int = 0  # terms; 0 if the whole chunk is one block
    kept_apart: bool = False


@contextlib.contextmanager
def _blocks(span: Span, size: Value | int) -> Iterator[Span]:
    if isinstance(size, int) and not size:
        yield span
        return
    with ir.count(*span, size) as start:
        yield Span(start, ir.smaller(start + size, span.stop))


class _Share:
    """A group's terms. Parameters: their number; a chunk's if serial; the span and the plane."""

    def __init__(self, body: Body, tiles: Tiles, inner: Axes, is_serial: bool) -> None:
        self._body, chunk = body, tiles.left
        self._terms = tiles.cut(inner.extents)
        self._chunk_size = ir.parameter(int64) if is_serial else None
        self._shift, self.plane = chunk * ir.parameter(int64), ir.parameter(int64)

    def start(self, origin: list[Value]) -> list[Value]:
        results = self._body.results
        return [at + self._shift if access in results else at for access, at in enumerate(origin)]

    def totals(
        self, folds: Sequence[Fold], place: Registers, add_up: _AddUp
    ) -> Callable[[], list[Total]]:
        """Chunks that one group takes in series are joined just as a merge would join them."""

        def take(span: Span) -> Callable[[], list[Total]]:
            is_cheap = self._body.program.is_cheap
            return take_in_range(folds, place, functools.partial(add_up, span), is_cheap)

        if self._chunk_size is None:
            return take(self._terms)
        with place.sweep():
            joined = [Accumulator(fold.joins, cell=place.cell) for fold in folds]
        with _blocks(self._terms, self._chunk_size) as chunk:
            totals = take(chunk)
            with place.sweep():
                for fold, running, total in zip(folds, joined, totals()):
                    running.add(fold.spread(total))
        return lambda: [fold.gather(running.total()) for fold, running in zip(folds, joined)]


def _vectors_in(
    span: Span, lanes: int, tail_apart: bool
) -> Iterator[tuple[Value, Value | None, Value | None]]:
    """Loops over a span: a vector's start and, unless it is whole, the end and its lanes before."""
    rest = span.start
    if tail_apart:
        rest = span.start + (span.stop - span.start & -lanes)
        with ir.count(span.start, rest, lanes) as start:
            yield start, None, None
    with ir.count(rest, span.stop, lanes) as start:
        yield start, span.stop, lanes_before(span.stop - start, lanes)


def _leave_if_decided(totals: list[Accumulator], phase: Phase) -> None:
    """No further term can change an `any` that is true or an `all` that is false."""
    if not phase.stores and [total.reducer.name for total in totals] in (["any"], ["all"]):
        (so_far,), (neutral,) = totals[0].total(), totals[0].reducer.identity()
        ir.leave_unless(~ir.any_lane(so_far ^ neutral))


@contextlib.contextmanager
def _row_parts(
    axes: Axes, origin: list[Value], span: Span
) -> Iterator[tuple[list[Value], Span, Value]]:
    """Each row that a row-major span touches: its start, its columns, and the terms before them."""
    extent = axes.extents[-1]
    rows = Span(span.start // extent, (span.stop - 1) // extent + 1)
    first, done = ir.Variable(span.start - rows.start * extent), ir.Variable(extent.like(0))
    with walk(axes, origin, rows, 1) as row:
        start, before = first.get(), done.get()
        stop = ir.smaller(extent, start + (span.stop - span.start - before))
        first.set(0)
        done.set(before + (stop - start))
        yield row, Span(start, stop), before


class _Crossing:
    """One phase's pass over the terms of an output, with vectors along them.

    It has the phase's folds once for each of ``outputs``, which are several only for one axis.
    """

    def __init__(
        self,
        body: Body,
        axes: Axes,
        vectors: Vectors,
        order: Order,
        outputs: list[list[Value]],
        phase: Phase,
    ) -> None:
        self._body, self._axes, self._vectors, self._order = body, axes, vectors, order
        self._outputs, self._phase = outputs, phase
        self.folds = [body.program.reducers[number] for number in phase.folds] * len(outputs)
        if rounded_dtype(self.folds) is None:
            block = 0 if vectors.subtotal is None else vectors.lanes * _BYTES_IN_SUBTOTAL
            self._order = Order(vectors.lanes, block, kept_apart=True)

    def add_up(self, span: Span, enter: Enter) -> Read:
        order, axes, self._enter = self._order, self._axes, enter
        lanes = order.chains if order.kept_apart else 1
        self._totals = [Accumulator(fold.adds, lanes, plain=not order.block) for fold in self.folds]
        if len(axes.extents) == 1:
            span = self._winning_stretch(span) if self._vectors.searched else span
            self._add_rows(self._outputs, span)
        elif rounded_dtype(self.folds) is None:
            with _row_parts(axes, self._outputs[0], span) as (row, columns, _):
                self._add_rows([row], columns)
                _leave_if_decided(self._totals, self._phase)
        else:
            self._add_staged(span)
        terms = [total.of_lanes(lanes) for total in self._totals]
        return lambda: terms

    def _winning_stretch(self, span: Span) -> Span:
        """Where the first extreme value lies, found with no regard to positions."""
        (fold,), (row,), lanes = self.folds, self._outputs, self._vectors.searched
        extreme = reducers.reducer(fold.name.removeprefix("arg"), fold.inputs[0])
        wide = self._vectors._replace(lanes=lanes)
        best, winner = ir.Variable(*extreme.identity()), ir.Variable(span.start)
        with _blocks(span, SEARCHED_TERMS) as stretch:
            found = Accumulator(extreme, lanes)
            for start, stop, counts in _vectors_in(stretch, wide.lanes, wide.tail_apart):
                (operands,) = Strip(self._body, self._axes, wide, start, stop).visit(row)
                found.add(extreme.term(operands[:1], counts))
            (merged,) = extreme.combine([so_far := best.get()], found.total())
            with ir.when(ir.any_lane(merged != so_far)):
                best.set(*found.of_lanes(lanes))
                winner.set(stretch.start)
        return Span(winner.get(), ir.smaller(winner.get() + SEARCHED_TERMS, span.stop))

    def _compute(self, rows: list[list[Value]], start: Value, stop: Value | None) -> list[Term]:
        strip = Strip(self._body, self._axes, self._vectors, start, stop)
        operands = [own for row in rows for own in strip.visit(row, self._phase)]
        if self._vectors.subtotal is not None:
            return operands  # entering would widen them
        return [self._enter(number, own) for number, own in enumerate(operands)]

    def _add_rows(self, rows: list[list[Value]], columns: Span) -> None:
        rises = list(map(self._body.program.is_counted, self._phase.folds)) * len(rows)
        self._add(columns, self._vectors.lanes, functools.partial(self._compute, rows), rises)

    def _add_staged(self, span: Span) -> None:
        """Lines the rows' terms up in scratch, so that where a row ends cannot show in a sum."""
        written = Lanes(self._vectors.lanes, 1)
        read = Lanes(max(written.total, self._order.chains), 1)
        size = _STAGED_TERMS + read.total
        stages = [[Elements(d, "local", size) for d in fold.adds.dtypes] for fold in self.folds]
        filled, rises = ir.Variable(span.start.like(0)), [False] * len(stages)

        def stage(row: list[Value], columns: Span) -> None:
            with ir.count(*columns, written.total) as start:
                slot = filled.get() + (start - columns.start)
                for arrays, term in zip(stages, self._compute([row], start, columns.stop)):
                    for array, member in zip(arrays, term):
                        array.store(slot, [member], written)
            filled.set(filled.get() + (columns.stop - columns.start))

        def load(start: Value, _: Value | None) -> list[Term]:
            return [[array.load(start, 1, read)[0] for array in arrays] for arrays in stages]

        with _row_parts(self._axes, self._outputs[0], span) as (row, columns, before):
            is_last_row = before + (columns.stop - columns.start) == span.stop - span.start
            column = ir.Variable(columns.start)
            with ir.loop():
                start = column.get()
                ir.leave_unless(start < columns.stop)
                # Beside cheap terms the detour would show, so whole stages within a row skip it.
                if self._body.program.is_cheap and written.total == read.total:
                    direct = ir.select(filled.get() == 0, columns.stop - start & -_STAGED_TERMS, 0)
                    with ir.when(direct > 0):
                        self._add_rows([row], Span(start, start + direct))
                    start = start + direct
                stop = ir.smaller(columns.stop, start + (_STAGED_TERMS - filled.get()))
                stage(row, Span(start, stop))
                column.set(stop)
                count = filled.get()
                is_end = is_last_row & (stop == columns.stop) & (count > 0)
                with ir.when((count == _STAGED_TERMS) | is_end):
                    self._add(Span(count.like(0), count), read.total, load, rises)
                    filled.set(0)

    def _add(self, span: Span, lanes: int, read: _ReadVector, rises: list[bool]) -> None:
        chains, narrow = self._order.chains, self._vectors.subtotal
        adders = [f.adds if narrow is None else reducers.reducer("sum", narrow) for f in self.folds]
        with _blocks(span, self._order.block) as block:
            sums = [Accumulator(adder, chains, plain=True) for adder in adders]
            for start, stop, counts in _vectors_in(block, lanes, self._vectors.tail_apart):
                for running, term, is_later in zip(sums, read(start, stop), rises):
                    for piece in reducers.cut(running.reducer.term(term, counts), lanes // chains):
                        running.add(piece, is_later)
                _leave_if_decided(sums, self._phase)
            for total, running in zip(self._totals, sums):
                subtotal = total.reducer.term(running.total())
                pieces = reducers.cut(subtotal, 1 if self._order.kept_apart else chains)
                total.add(functools.reduce(total.reducer.combine, pieces))


def fold_rows(
    program: Program,
    kept: Pattern,
    reduced: Pattern,
    vectors: Vectors,
    order: Order,
    is_serial: bool,
    abreast: int,
) -> None:
    """Vectors run along a reduced axis. Parameters: a tile's outputs, then those of its share.

    Rows are taken ``abreast``, so that more loads are under way and what they share is read once.
    """
    body, origin, (outer, inner) = begin(program, kept, reduced)
    tiles = Tiles()
    outputs = tiles.cut(outer.extents)
    share = _Share(body, tiles, inner, is_serial)
    with _side_by_side(outer, share.start(origin), outputs, abreast) as rows:
        results = [body.folded, *({} for _ in rows[1:])]
        # Later phases find the row in the cache.
        for phase in program.phases:
            crossing = _Crossing(body, inner, vectors, order, rows, phase)
            totals = share.totals(crossing.folds, Registers(), crossing.add_up)()
            for (own, number), total in zip(itertools.product(results, phase.folds), totals):
                own[number] = body.finish(number, total)
        for row, own in zip(rows, results):
            for access, plane, result in body.placed(own):
                body.arrays[access][row[access] + share.plane * plane] = result


@contextlib.contextmanager
def _side_by_side(
    axes: Axes, origin: list[Value], span: Span, count: int
) -> Iterator[list[list[Value]]]:
    """A position from each of ``count`` stretches of a span. The last may come more than once."""
    if count == 1:
        with walk(axes, origin, span) as position:
            yield [position]
        return
    stretch = (span.stop - span.start + (count - 1)) // count
    with ir.count(span.start, span.start + stretch) as first:
        places = [ir.smaller(first + stretch * n, span.stop - 1) for n in range(count)]
        yield [axes.locate(origin, place) for place in places]


class _OneStrip(Registers):
    def __init__(self, strip: Strip, vectors: Vectors) -> None:
        super().__init__(vectors.lanes, None if vectors.exact else strip.counts())
        self.strip = strip


class _Scratch(Registers):
    """Keeps a value for each of a tile's columns, so that memory can be read row by row."""

    def __init__(self, body: Body, axes: Axes, vectors: Vectors, columns: Span, size: int) -> None:
        super().__init__(vectors.lanes)
        self.size = size
        self._strips, self._first = (body, axes, vectors, columns), columns.start

    def cell(self, initial: Element) -> _Slot:
        return _Slot(self, initial)

    @contextlib.contextmanager
    def sweep(self) -> Iterator[None]:
        with strips(*self._strips) as self.strip:
            self.column, self.counts = self.strip.start - self._first, self.strip.counts()
            yield


class _Slot:
    def __init__(self, scratch: _Scratch, initial: Element) -> None:
        self._scratch, self._lanes = scratch, Lanes(scratch.lanes, 1)
        self._array = Elements(initial.dtype, "local", scratch.size + _STAGGER)
        self.set(initial)

    def get(self) -> Element:
        return self._array.load(self._scratch.column, 1, self._lanes)[0]

    def set(self, value: Element) -> None:
        self._array.store(self._scratch.column, [value], self._lanes)


def _rows_in_turn(
    axes: Axes, origin: list[Value], span: Span, step: int, written_out: int
) -> Iterator[list[Value]]:
    """A `walk`, whose body is repeated for ``written_out`` rows of a single axis.

    A prefetcher follows each load instruction apart, so each had better keep to one row.
    """
    if written_out == 1:
        with walk(axes, origin, span, step=step) as positions:
            yield positions
        return
    with ir.count(*span, step * written_out) as first:
        positions = axes.moved(origin, 0, first)
        for row in range(written_out):
            ir.leave_unless(span.stop - first > row * step)
            yield positions
            positions = axes.moved(positions, 0, first.like(step))


def fold_columns(
    program: Program,
    kept: Pattern,
    reduced: Pattern,
    vectors: Vectors,
    order: Order,
    is_serial: bool,
    scratch_columns: int,
) -> None:
    """Vectors run along a kept axis. Parameters: a tile's columns and rows, then its share's.

    With ``scratch_columns``, totals wait in scratch. Otherwise each vector is finished in turn.
    """
    body, origin, (outer, inner) = begin(program, kept, reduced)
    tiles, folds = Tiles(), program.reducers
    columns, rows = tiles.cut(outer.extents[-1:]), tiles.cut(outer.extents[:-1])
    share = _Share(body, tiles, inner, is_serial)
    is_in_order = program.is_cheap and scratch_columns <= NARROW_TILE and len(reduced) == 1
    abreast = order.chains if is_in_order else 1

    def chain_totals(strip: Strip, span: Span, enter: Enter) -> list[Term]:
        sums = [Accumulator(fold.adds, vectors.lanes, plain=True) for fold in folds]
        for own in strip.cases():
            written_out = _WRITTEN_OUT_ROWS if vectors.tail_apart and own.is_whole else 1
            for positions in _rows_in_turn(inner, row, span, order.chains, written_out):
                for n, operands in enumerate(own.visit(positions)):
                    sums[n].add(enter(n, operands), program.is_counted(n) and len(reduced) == 1)
        return [running.total() for running in sums]

    def add_abreast(totals: list[Accumulator], span: Span, enter: Enter) -> None:
        """The chains side by side, which reads memory in order but repeats the program's code."""
        with place.sweep():
            chains = [
                [Accumulator(f.adds, plain=True, cell=place.cell) for f in folds]
                for _ in range(abreast)
            ]
        with ir.count(*span, abreast) as first, place.sweep():
            for strip in place.strip.cases():
                for number, sums in enumerate(chains):
                    with ir.when(first + number < span.stop):
                        for n, operands in enumerate(
                            strip.visit(inner.moved(row, 0, first + number))
                        ):
                            sums[n].add(enter(n, operands))
        with place.sweep():
            for n, total in enumerate(totals):
                terms = [sums[n].total() for sums in chains]
                total.add(functools.reduce(total.reducer.combine, terms, total.reducer.identity()))

    def add_up(span: Span, enter: Enter) -> Read:
        with place.sweep():
            totals = [Accumulator(f.adds, plain=not order.block, cell=place.cell) for f in folds]
            earlier = [
                [*map(place.cell, f.adds.identity())] for f in folds if order.chains > abreast
            ]
        with _blocks(span, order.block) as block:
            if abreast > 1:
                add_abreast(totals, block, enter)
            elif order.chains == 1:
                with place.sweep():
                    for total, term in zip(totals, chain_totals(place.strip, block, enter)):
                        total.add(term)
            else:
                with ir.count(0, block.start.like(order.chains)) as chain, place.sweep():
                    terms = chain_totals(place.strip, Span(block.start + chain, block.stop), enter)
                    for total, cells, term in zip(totals, earlier, terms):
                        _add_chain(total, cells, term, chain == order.chains - 1)
        return lambda: [total.total() for total in totals]

    with walk(outer, share.start(origin), rows, 1) as row, contextlib.ExitStack() as loops:
        place: _Scratch | _OneStrip
        if scratch_columns:
            place = _Scratch(body, outer, vectors, columns, scratch_columns)
        else:
            place = _OneStrip(loops.enter_context(strips(body, outer, vectors, columns)), vectors)
            for access in vectors.turned:
                place.strip.turn(access, row, inner)
        totals = share.totals(folds, place, add_up)
        with place.sweep():
            results = {n: body.finish(n, total) for n, total in enumerate(totals())}
            for access, plane, result in body.placed(results):
                place.strip.write([access], [at + share.plane * plane for at in row], [result])


def _add_chain(total: Accumulator, earlier: list[Any], term: Term, is_last: Value) -> None:
    """Add a chain to the ``earlier`` ones of its block, and after the last the block to a total."""
    reducer = total.reducer
    so_far = reducer.combine([cell.get() for cell in earlier], term)
    for cell, member in zip(earlier, reducers.choose(is_last, reducer.identity(), so_far)):
        cell.set(member)
    with ir.when(is_last):
        total.add(so_far)
