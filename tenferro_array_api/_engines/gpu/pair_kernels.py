"""The GPUs' kernels for pairs of tensors. One launch may hold several pairs that are independent."""

from __future__ import annotations

from ..._dtypes import DType, int32
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..pairs import BundleReader, Operands, PairReader, X, Y, Z
from .fused import THREADS

SIDE = 16  # threads along each side of a tile
_UNROLLED = 4  # terms. A GPU's compiler unrolls more, and a software one would take seconds
_PACK_BYTES = 16  # that a thread reads from shared memory at once


class _Work:
    """What both kernels start with and end with. The terms have a single period."""

    def __init__(self, dtype: DType) -> None:
        ir.trust()
        self.operands = operands = Operands(dtype, int32)
        at = ir.Variable(operands.listing)
        with ir.when(operands.count > 1):
            at.set(operands.tables[operands.listing + ir.group_number().to(int32)])
        self.pair = pair = PairReader(operands, at.get())
        self.origins = [pair.origins[n] + pair.outer.offset(n, pair.first_outer) for n in (X, Y, Z)]
        self.thread, self.zero = ir.thread_number().to(int32), element.constant(0, dtype)

    def term(self, operand: int, number: Value) -> Value:
        return self.operands.tables[self.pair.terms.places[operand] + number]

    def store(self, rows: list[Value], lanes: list[Value], totals: list[list[Cell]]) -> None:
        pair = self.pair
        across = [self.origins[Z] + pair.lanes.offset(Z, lane) for lane in lanes]
        down = [pair.rows.offset(Z, row) for row in rows]
        for row, start, cells in zip(rows, down, totals):
            for lane, offset, cell in zip(lanes, across, cells):
                with ir.when((row < pair.rows.count) & (lane < pair.lanes.count)):
                    self.operands.z[start + offset] = cell.get()


def direct(dtype: DType, height: int, width: int, varies: bool) -> None:
    """Each thread reads the terms of its own few results. y ``varies`` along the lanes, or not."""
    work = _Work(dtype)
    pair, x, y = work.pair, work.operands.x, work.operands.y
    across = pair.lanes.block // width  # threads
    lanes = [pair.first_lane + work.thread % across + across * n for n in range(width)]
    rows = [pair.first_row + work.thread // across * height + n for n in range(height)]
    with ir.when(rows[0] < ir.smaller(pair.rows.count, pair.first_row + pair.rows.block)):
        in_x = [work.origins[X] + pair.lanes.offset(X, lane) for lane in lanes]
        moves = [pair.lanes.offset(Y, lane) for lane in lanes] if varies else [0]
        starts = [work.origins[Y] + pair.rows.offset(Y, row) for row in rows]
        in_y = [[start + move for move in moves] for start in starts]
        totals = [[Cell(work.zero) for _ in lanes] for _ in rows]
        with ir.count(0, pair.terms.count) as term:
            along_x, along_y = work.term(X, term), work.term(Y, term)
            xs = [x[at + along_x] for at in in_x]
            for cells, places in zip(totals, in_y):
                ys = [y[at + along_y] for at in places] * (1 if varies else width)
                for cell, a, b in zip(cells, xs, ys):
                    cell.set(element.mad(a, b, cell.get()))
        work.store(rows, lanes, totals)


class _Panel:
    """Some terms of a tile's rows or lanes, on their way through shared memory."""

    def __init__(
        self, work: _Work, operand: int, bundle: BundleReader, first: Value, each: int, depth: int
    ) -> None:
        self._work, self._operand, self._each, self._first = work, operand, each, first
        self._source = work.operands.x if operand == X else work.operands.y
        dtype, side = self._source.dtype, each * SIDE
        self._pack = min(each, _PACK_BYTES // dtype.itemsize)
        self._pitch = side + self._pack
        self._shared = Elements(dtype, "shared", depth * self._pitch)
        self._places, is_deep = [], work.pair.terms.is_fastest(operand)
        for number in (
            (work.thread + n) & side * depth - 1 for n in range(0, side * depth, THREADS)
        ):
            line = ir.select(is_deep, number // depth, number % side)
            term = ir.select(is_deep, number % depth, number // side)
            start = work.origins[operand] + bundle.offset(operand, first + line)
            self._places.append((start, term, term * self._pitch + line, Cell(work.zero)))

    def fetch(self, first: Value) -> None:
        work = self._work
        for start, term, _, cell in self._places:
            number = ir.smaller(first + term, work.pair.terms.count - 1)
            cell.set(self._source[start + work.term(self._operand, number)])

    def share(self, first: Value) -> None:
        work = self._work
        for _, term, at, cell in self._places:
            is_term = first + term < work.pair.terms.count
            self._shared[at] = element.choose(is_term, cell.get(), work.zero)

    def _packs(self, thread: Value) -> list[Value]:
        return [thread * self._pack + n * SIDE for n in range(0, self._each, self._pack)]

    def positions(self, thread: Value) -> list[Value]:
        return [self._first + at + n for at in self._packs(thread) for n in range(self._pack)]

    def read(self, term: Value, thread: Value) -> list[Element]:
        packs = [
            self._shared.load(at + term * self._pitch, self._pack) for at in self._packs(thread)
        ]
        return [value for pack in packs for value in pack]


def tiled(dtype: DType, height: int, width: int, depth: int) -> None:
    """A group shares the terms of a tile, of which each thread has ``height`` by ``width`` results."""
    work = _Work(dtype)
    pair, across, down = work.pair, work.thread % SIDE, work.thread // SIDE
    x = _Panel(work, X, pair.lanes, pair.first_lane, width, depth)
    y = _Panel(work, Y, pair.rows, pair.first_row, height, depth)
    totals = [[Cell(work.zero) for _ in range(width)] for _ in range(height)]
    for panel in (x, y):
        panel.fetch(work.thread.like(0))
    with ir.count(0, pair.terms.count, depth) as first:
        for panel in (x, y):
            panel.share(first)
        ir.barrier()
        with ir.when(first + depth < pair.terms.count):
            for panel in (x, y):
                panel.fetch(first + depth)
        with ir.count(0, first.like(depth), _UNROLLED) as start:
            for term in range(_UNROLLED):
                xs, ys = x.read(start + term, across), y.read(start + term, down)
                for cells, b in zip(totals, ys):
                    for cell, a in zip(cells, xs):
                        cell.set(element.mad(a, b, cell.get()))
        ir.barrier()
    work.store(y.positions(down), x.positions(across), totals)
