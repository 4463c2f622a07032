"""The CPU's kernel for pairs of tensors, in the manner of Goto's GEMM with offsets from tables.

A *panel* is a few vectors of x for each term, packed so that they stay in the first cache. A few
rows of y at a time meet it in registers, and the totals go to z. Lanes that are neighbours in
memory move as a vector, and the others one by one.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from ..._dtypes import DType, bool_, component, int64
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Lanes, Value
from ..pairs import BundleReader, Operands, PairReader, X, Y, Z

ROWS = 6  # of y that meet a panel at once
MAX_BLOCK = 1024  # positions of a bundle in one block
MAX_DEPTH = 128  # terms that are added in registers, whose panel fits the first cache
PACKED_Y_BYTES = 96 << 10  # on the stack, beside 32 KiB of x
_ROW_STEP = 2  # fewer rows have loops of their own, for each multiple of this
_INDEX_LANES = 8  # of offsets that are copied at once
_LINE_BYTES = 64
_PANELS_AHEAD = 2  # whose cache lines are asked for


class Form(enum.Enum):
    SHARED = "each number of y serves all lanes, and is read where it lies"
    VARYING = "y differs from lane to lane, and is packed too"
    DEEP = "the same, but a panel has one vector of lanes at several outer positions"


class Registers(NamedTuple):
    dtype: DType
    lanes: int  # of a vector
    vectors: int  # of a panel

    def width(self, form: Form) -> int:
        """The lanes of a panel."""
        return self.lanes * (1 if form is Form.DEEP else self.vectors)


def _number(value: int) -> Value:
    return ir.constant(value, int64)


class _Block:
    """The offsets of some positions of a bundle. The last is repeated, to fill a vector."""

    def __init__(self, bundle: BundleReader, first: Value, operands: tuple[int, ...]) -> None:
        self.count = ir.smaller(bundle.block, bundle.count - first)
        self.offsets = {n: Elements(int64, "local", MAX_BLOCK + 4 * _INDEX_LANES) for n in operands}
        tables, vector = bundle.tables, Lanes(_INDEX_LANES, 1)
        period, done = ir.Variable(first // bundle.period), ir.Variable(_number(0))
        with ir.loop():
            ir.leave_unless((filled := done.get()) < self.count)
            within = first + filled - (number := period.get()) * bundle.period
            length = ir.smaller(bundle.period - within, self.count - filled)
            bases = {n: tables[bundle.places[n] + bundle.period + number] for n in operands}
            with ir.count(0, length, _INDEX_LANES) as at:
                for n, offsets in self.offsets.items():
                    (listed,) = tables.load(bundle.places[n] + within + at, 1, vector)
                    offsets.store(filled + at, [listed + bases[n]], vector)
            done.set(filled + length)
            period.set(number + 1)
        for offsets in self.offsets.values():
            offsets.store(self.count, [offsets[self.count - 1]], Lanes(2 * _INDEX_LANES, 1))

    def offset(self, operand: int, position: Value) -> Value:
        return self.offsets[operand][position] if operand in self.offsets else _number(0)


class _Planes:
    """Scratch memory with real and imaginary parts apart, so that its vectors need no shuffles."""

    def __init__(self, dtype: DType, size: int) -> None:
        parts = range(element.part_count(dtype))
        self._planes = [Elements(component(dtype), "local", size) for _ in parts]

    def load(self, index: Value, count: int, lanes: Lanes) -> list[Element]:
        loaded = [plane.load(index, count, lanes) for plane in self._planes]
        return [element.from_parts(parts) for parts in zip(*loaded)]

    def store(self, index: Value, values: list[Element], lanes: Lanes) -> None:
        for plane, parts in zip(self._planes, zip(*map(element.parts, values))):
            plane.store(index, parts, lanes)


class _Lines(NamedTuple):
    """Some terms or rows: their offsets in an operand, and the places of their packed vectors."""

    offsets: Elements
    first: Value
    length: Value
    packed: Elements | _Planes
    start: Value
    step: int

    def offset(self, line: Value) -> Value:
        return self.offsets[self.first + line]

    def place(self, line: Value) -> Value:
        return self.start + line * self.step


class _Panel(NamedTuple):
    """Where one starts."""

    lane: Value
    outer: Value


# Of a panel or a vector. Each has its packed place, its offset in an operand, and its lanes.
_Pieces: TypeAlias = list[tuple[Value, Value, Lanes]]


class _Mover:
    """Takes the panels of one operand to and from their packed form.

    Beside each vector it asks for the cache line of one in a ``later`` panel.
    """

    def __init__(self, group: _Group, memory: Elements, operand: int) -> None:
        self._group, self._memory, self._operand = group, memory, operand
        block, lanes = group.lanes, group.how.lanes
        self._offsets, self._whole = block.offsets[operand], Lanes(lanes, 1)
        # Of each vector, how many lanes it has if they are neighbours, and otherwise 0.
        self._neighbours = Elements(int64, "local", MAX_BLOCK + 4 * lanes)
        with ir.count(0, block.count, lanes) as lane:
            active = ir.smaller(block.count - lane, lanes)
            is_run = _is_run(self._offsets, lane, active, lanes)
            self._neighbours[lane] = ir.select(is_run, active, 0)

    def start(self, panel: _Panel, vector: Value | int = 0) -> Value:
        group, (lane, outer) = self._group, self._group.position(panel, vector)
        along = self._offsets[lane] + group.outer.offset(self._operand, outer)
        return group.pair.origins[self._operand] + along

    def distance(self, panel: _Panel, later: _Panel) -> Value:
        counts = self._group.lanes.count, self._group.outer.count
        within = _Panel(*[ir.smaller(at, count - 1) for at, count in zip(later, counts)])
        return self.start(within) - self.start(panel)

    def is_whole(self, panel: _Panel, vectors: Value) -> Value:
        """Whether each of its vectors is full of neighbours."""
        is_whole = ir.Variable(ir.constant(True, bool_))
        with ir.count(0, vectors) as vector:
            active = self._neighbours[self._group.position(panel, vector).lane]
            is_whole.set(is_whole.get() & (active == self._whole.total))
        return is_whole.get()

    def ask_for(self, index: Value) -> None:
        parts = element.part_count(self._memory.dtype)
        for part in range(parts):
            ir.prefetch(self._memory.memory, index * parts + part * self._whole.total)

    def _each_vector(self, panel: _Panel, vectors: Value) -> Iterator[_Pieces]:
        """Yields within the branch for each kind of vector."""
        lanes = self._whole.total
        with ir.count(0, vectors) as vector:
            lane, start = self._group.position(panel, vector).lane, self.start(panel, vector)
            active, place = self._neighbours[lane], vector * lanes
            with ir.when(active == lanes):
                yield [(place, start, self._whole)]
            with ir.when((active > 0) & (active < lanes)):
                yield [(place, start, self._whole._replace(active=active))]
            with ir.when(active == 0):
                starts = [
                    start - self._offsets[lane] + self._offsets[lane + n] for n in range(lanes)
                ]
                yield [(place + n, at, ir.ONE_LANE) for n, at in enumerate(starts)]

    def _read(self, pieces: _Pieces, lines: _Lines, first: Value, distance: Value) -> None:
        with ir.count(first, lines.length) as line:
            along, at = lines.offset(line), lines.place(line)
            for n, (place, start, lanes) in enumerate(pieces):
                if lanes.total > 1 or not n:
                    self.ask_for(start + distance + along)
                values = self._memory.load(start + along, 1, lanes)
                lines.packed.store(at + place, values, lanes._replace(active=None))

    def _read_squares(self, pieces: _Pieces, lines: _Lines, distance: Value) -> Value:
        """While the lines are neighbours, vectors along them are transposed. Gives how many."""
        side, done = self._whole.total, ir.Variable(_number(0))
        with ir.loop():
            ir.leave_unless((line := done.get()) + side <= lines.length)
            ir.leave_unless(_is_run(lines.offsets, lines.first + line, _number(side), side))
            starts = [start + lines.offset(line) for _, start, _ in pieces]
            for start in starts:
                self.ask_for(start + distance)
            rows = [element.parts(self._memory.load(at, 1, self._whole)[0]) for at in starts]
            for n, parts in enumerate(zip(*map(ir.transposed, zip(*rows)))):
                at = lines.place(line + n) + pieces[0][0]
                lines.packed.store(at, [element.from_parts(parts)], self._whole)
            done.set(line + side)
        return done.get()

    def pack(self, panel: _Panel, vectors: Value, lines: _Lines, later: _Panel) -> None:
        """A whole panel of x goes a line at a time, which keeps to fewer pages."""
        distance, first, most = self.distance(panel, later), _number(0), self._group.how.vectors
        if self._operand == X and most > 1:
            with ir.when(is_whole := (vectors == most) & self.is_whole(panel, vectors)):
                places = [_number(n * self._whole.total) for n in range(most)]
                whole = [(at, self.start(panel, n), self._whole) for n, at in enumerate(places)]
                self._read(whole, lines, first, distance)
            vectors = ir.select(is_whole, 0, vectors)
        for pieces in self._each_vector(panel, vectors):
            is_apart = self._operand == X and len(pieces) > 1
            done = self._read_squares(pieces, lines, distance) if is_apart else first
            self._read(pieces, lines, done, distance)

    def unpack(self, panel: _Panel, vectors: Value, lines: _Lines, later: _Panel) -> None:
        distance = self.distance(panel, later)
        for pieces in self._each_vector(panel, vectors):
            with ir.count(0, lines.length) as line:
                along, at = lines.offset(line), lines.place(line)
                self.ask_for(pieces[0][1] + distance + along)
                # Lanes past the end have the last one's offset, so that one is written after them.
                for place, start, lanes in reversed(pieces):
                    values = lines.packed.load(at + place, 1, lanes._replace(active=None))
                    self._memory.store(start + along, values, lanes)


def _is_run(offsets: Elements, first: Value, length: Value, lanes: int) -> Value:
    """Whether so many offsets are neighbours. Those after them in the vector repeat the last."""
    expected = offsets[first] + ir.smaller(ir.lane_numbers(int64, lanes), length - 1)
    return ~ir.any_lane(offsets.load(first, 1, Lanes(lanes, 1))[0] != expected)


class _Group:
    def __init__(self, operands: Operands, pair: PairReader, how: Registers, form: Form) -> None:
        self._operands, self.pair, self.how, self._form = operands, pair, how, form
        is_shared, self._width = form is Form.SHARED, how.width(form)
        self.lanes = _Block(pair.lanes, pair.first_lane, (X, Z) if is_shared else (X, Y, Z))
        self._rows = _Block(pair.rows, pair.first_row, (Y, Z))
        self.outer = _Block(pair.outer, pair.first_outer, (X, Y, Z) if is_shared else (X, Z))
        memories = operands.x, operands.y, operands.z
        self._movers = {n: _Mover(self, memories[n], n) for n in self.lanes.offsets}
        self._line = how.lanes * how.vectors  # elements of a packed panel for each term or row
        self._x = _Planes(how.dtype, MAX_DEPTH * self._line)
        self._y = _Planes(how.dtype, 1 if is_shared else PACKED_Y_BYTES // how.dtype.itemsize)
        self._totals, self._earlier = (
            Elements(how.dtype, "local", ROWS * self._line) for _ in "ab"
        )

    def position(self, panel: _Panel, vector: Value | int) -> _Panel:
        if self._form is Form.DEEP:
            return _Panel(panel.lane, panel.outer + vector)
        return _Panel(panel.lane + vector * self.how.lanes, panel.outer)

    def _following(self, panel: _Panel) -> _Panel:
        """A packed y serves all outer positions, so those come first."""
        lane = panel.lane + self._width
        if self._form is Form.SHARED:
            goes_on = lane < self.lanes.count
            return _Panel(ir.select(goes_on, lane, 0), panel.outer + (~goes_on).to(int64))
        outer = self.position(panel, self.how.vectors).outer + int(self._form is Form.VARYING)
        goes_on = outer < self.outer.count
        return _Panel(ir.select(goes_on, panel.lane, lane), ir.select(goes_on, outer, 0))

    def contract(self) -> None:
        pair = self.pair
        with ir.count(0, pair.terms.count, pair.terms.block) as first_term:
            terms = _Block(pair.terms, first_term, (X, Y))
            cursor = [ir.Variable(_number(0)) for _ in _Panel._fields]
            with ir.loop():
                panel = later = _Panel(*[at.get() for at in cursor])
                ir.leave_unless((panel.lane < self.lanes.count) & (panel.outer < self.outer.count))
                for at, value in zip(cursor, self._following(panel)):
                    at.set(value)
                if self._form is not Form.SHARED:
                    with ir.when(panel.outer == 0):
                        self._pack_y(panel, terms)
                for _ in range(_PANELS_AHEAD):
                    later = self._following(later)
                self._meet(panel, later, terms, first_term > 0)

    def _lane_vectors(self, panel: _Panel) -> Value:
        lanes = ir.smaller(self.lanes.count - panel.lane, self._width)
        return (lanes + (self.how.lanes - 1)) >> self.how.lanes.bit_length() - 1

    def _pack_y(self, panel: _Panel, terms: _Block) -> None:
        later = _Panel(panel.lane + self._width, panel.outer)
        offsets = Elements(int64, "local", MAX_DEPTH)
        with ir.count(0, self._rows.count) as row:
            with ir.count(0, terms.count) as term:
                offsets[term] = self._rows.offsets[Y][row] + terms.offsets[Y][term]
            start = row * terms.count * self._width
            lines = _Lines(offsets, _number(0), terms.count, self._y, start, self._width)
            self._movers[Y].pack(panel, self._lane_vectors(panel), lines, later)

    def _meet(self, panel: _Panel, later: _Panel, terms: _Block, adds: Value) -> None:
        """Pack a panel, and give z its products with all rows."""
        most, z, zero = self.how.vectors, self._movers[Z], _number(0)
        if self._form is Form.DEEP:
            vectors = ir.smaller(self.outer.count - panel.outer, most)
        else:
            vectors = self._lane_vectors(panel)
        lines = _Lines(terms.offsets[X], zero, terms.count, self._x, zero, self._line)
        self._movers[X].pack(panel, vectors, lines, later)
        if self._form is Form.SHARED:
            with ir.when((panel.lane == 0) & (panel.outer + 1 < self.outer.count)):
                self._ask_for_y(panel.outer + 1, terms)
        is_direct, distance = z.is_whole(panel, vectors) & ~adds, z.distance(panel, later)
        with ir.count(0, self._rows.count, ROWS) as row:
            height = ir.smaller(self._rows.count - row, ROWS)
            for rows, count in _tiles(height, vectors, most):
                totals = self._add_up(panel, terms, row, rows, count)
                with ir.when(is_direct):
                    self._write(totals, panel, row, distance)
                with ir.when(~is_direct):
                    self._set_aside(totals)
            with ir.when(~is_direct):
                lines = _Lines(self._rows.offsets[Z], row, height, self._totals, zero, self._line)
                with ir.when(adds):
                    z.pack(panel, vectors, lines._replace(packed=self._earlier), later)
                    self._add_earlier(height, vectors)
                z.unpack(panel, vectors, lines, later)

    def _ask_for_y(self, outer: Value, terms: _Block) -> None:
        """Nothing packs it, so its first use would wait for memory."""
        origin, y = self.pair.origins[Y] + self.outer.offsets[Y][outer], self._operands.y
        line, is_deep = _LINE_BYTES // y.dtype.itemsize, self.pair.terms.is_fastest(Y)
        with (
            ir.count(0, self._rows.count, ir.select(is_deep, _number(1), line)) as row,
            ir.count(0, terms.count, ir.select(is_deep, _number(line), 1)) as term,
        ):
            at = origin + self._rows.offsets[Y][row] + terms.offsets[Y][term]
            ir.prefetch(y.memory, at * element.part_count(y.dtype))

    def _add_up(
        self, panel: _Panel, terms: _Block, row: Value, rows: int, vectors: int
    ) -> list[list[Element]]:
        """A row past the last repeats that."""
        how, whole, is_shared = self.how, Lanes(self.how.lanes, 1), self._form is Form.SHARED
        zero, parts = element.constant(0, how.dtype), element.part_count(how.dtype)
        totals = [[Cell(zero, how.lanes) for _ in range(vectors)] for _ in range(rows)]
        if is_shared:
            origin = self.pair.origins[Y] + self.outer.offsets[Y][panel.outer]
            starts = [(origin + self._rows.offsets[Y][row + n]) * parts for n in range(rows)]
        else:
            numbers = [ir.smaller(row + n, self._rows.count - 1) for n in range(rows)]
            starts = [number * terms.count * self._width for number in numbers]

        def packed(memory: _Planes, at: Value, count: int) -> list[Element]:
            return [memory.load(at + n * how.lanes, 1, whole)[0] for n in range(count)]

        with ir.count(0, terms.count) as term:
            xs = packed(self._x, term * self._line, vectors)
            along = terms.offsets[Y][term] * parts if is_shared else term * self._width
            for start, cells in zip(starts, totals):
                if is_shared:
                    ys = [
                        element.from_parts(ir.load(self._operands.y.memory, start + along, parts))
                    ]
                else:
                    ys = packed(self._y, start + along, min(vectors, self._width // how.lanes))
                for cell, x, y in zip(cells, xs, ys * vectors):
                    cell.set(element.mad(x, y, cell.get()))
        return [[cell.get() for cell in cells] for cells in totals]

    def _set_aside(self, totals: list[list[Element]]) -> None:
        lanes = self.how.lanes
        for row, values in enumerate(totals):
            for n, value in enumerate(values):
                self._totals.store(_number(row * self._line + n * lanes), [value], Lanes(lanes, 1))

    def _write(
        self, totals: list[list[Element]], panel: _Panel, row: Value, distance: Value
    ) -> None:
        z = self._movers[Z]
        starts = [z.start(panel, n) for n in range(len(totals[0]))]
        for n, values in enumerate(totals):
            along = self._rows.offsets[Z][row + n]
            for start, value in zip(starts, values):
                z.ask_for(start + along + distance)
                self._operands.z.store(start + along, [value], Lanes(self.how.lanes, 1))

    def _add_earlier(self, height: Value, vectors: Value) -> None:
        whole = Lanes(self.how.lanes, 1)
        with (
            ir.count(0, height * self._line, self._line) as line,
            ir.count(line, line + vectors * whole.total, whole.total) as at,
        ):
            new, old = (own.load(at, 1, whole)[0] for own in (self._totals, self._earlier))
            self._totals.store(at, [old + new], whole)


def _tiles(height: Value, vectors: Value, most: int) -> Iterator[tuple[int, int]]:
    """Yields within the branch for each count of rows and vectors that has a loop of its own."""
    for count in range(most, 0, -1):
        with ir.when(vectors == count):
            for rows in range(ROWS, 0, -_ROW_STEP):
                with ir.when((height <= rows) & (height > rows - _ROW_STEP)):
                    yield rows, count


def contract(how: Registers, form: Form) -> None:
    """The listed pairs in turn. If there are several, each is a single group."""
    operands = Operands(how.dtype, int64)
    with ir.count(0, operands.count) as number:
        pair = PairReader(operands, operands.tables[operands.listing + number])
        _Group(operands, pair, how, form).contract()
