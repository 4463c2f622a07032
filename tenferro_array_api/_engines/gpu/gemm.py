"""Batched matrix products in register tiles, for any dtype and strides."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ... import _layout
from ..._dtypes import DType, int32
from ..._kernels import element, ir, reducers
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.program import LOAD, single_step
from ..._layout import Shape, pieces
from ..dense.matrices import Matrix, arguments, transposed
from ..engine import Engine, View

_PACK_BYTES = 16
_WARP = 32
_OWN_SHARED_BYTES = 72  # for each thread; with more, too few groups fit on the device
_BUSY_THREADS = 1 << 16  # that fill a large device
_IDLE_GROUPS = 64  # what the last groups of a launch cost, by leaving the rest of the device idle
_LEAST_SPLIT = 512  # terms
_MAX_DEPTH = 1 << 16  # terms that one thread adds up


class _Tile(NamedTuple):
    """The square of a product that one group computes."""

    lanes: int  # threads along each side
    held: int  # by a thread, along each side
    depth: int = 16  # terms that pass through shared memory at once

    @property
    def threads(self) -> int:
        return self.lanes**2

    @property
    def side(self) -> int:
        return self.lanes * self.held

    def pack(self, dtype: DType) -> int:
        return min(_pack(dtype), self.held)

    def pitch(self, dtype: DType) -> int:
        """Between terms in shared memory. The gap spreads them over the banks."""
        return self.side + self.pack(dtype)


# With their relative speeds. Complex totals in the largest would not fit in registers.
_LARGEST_TILE = _Tile(16, 8)
_TILES = {_LARGEST_TILE: 1.0, _Tile(16, 4): 0.78, _Tile(8, 4): 0.62, _Tile(8, 2): 0.3}
_EMULATED_TILE = _Tile(8, 2, 2)


class _Operand(NamedTuple):
    is_deep: bool  # memory runs fastest along the summed axis
    is_packed: bool  # along that fastest axis
    conjugated: bool


def _pack(dtype: DType) -> int:
    """Elements that move as one."""
    return _PACK_BYTES // max(4, dtype.itemsize)


class _Panel:
    """A slice of one operand's (row, depth) matrix on its way through shared memory.

    There its rows lie side by side. Each thread brings blocks of a pack of rows by a few terms.
    """

    def __init__(self, matrix: Matrix, how: _Operand, tile: _Tile, first: Value) -> None:
        self._matrix, self._how, self._first = matrix, how, first
        self._pack, self._pitch = pack, pitch = tile.pack(matrix.dtype), tile.pitch(matrix.dtype)
        self._shared = Elements(matrix.dtype, "shared", tile.depth * pitch)
        self._places = range(0, tile.side, tile.lanes * pack)  # of the first lane's packs
        packs = tile.side // pack
        most = min(_pack(matrix.dtype), pieces(packs * tile.depth, tile.threads))
        self._terms = most if how.is_deep and how.is_packed else 1
        runs, self._blocks = tile.depth // self._terms, []
        for number in (ir.thread_number() + n for n in range(0, packs * runs, tile.threads)):
            row, run = (number // runs, number) if how.is_deep else (number, number // packs)
            row, k = row % packs * pack, run % runs * self._terms
            self._blocks.append((first + row.to(int32), k.to(int32), k * pitch + row))
        zero = element.constant(0, matrix.dtype)
        self._fetched = [[Cell(zero) for _ in range(self._terms * pack)] for _ in self._blocks]

    def _load(self, row: Value, k: Value, start: Value) -> list[Element]:
        """A block, term by term. Rows past the end repeat earlier ones."""
        matrix, pack = self._matrix, self._pack

        def load(row: Value, count: int) -> list[Element]:
            return matrix.elements.load(matrix.position((row, k)) + start * matrix.across, count)

        if self._how.is_packed and not self._how.is_deep:
            return load(ir.smaller(row, matrix.rows - pack), pack)
        rows = [load(ir.smaller(row + n, matrix.rows - 1), self._terms) for n in range(pack)]
        return [value for term in zip(*rows) for value in term]

    def fetch(self, start: Value, skipped: Value, are_zeros: bool = False) -> None:
        """The terms from ``start`` on. The first ``skipped``, if any, are not read."""
        zero = element.constant(0, self._matrix.dtype)
        for (row, k, _), cells in zip(self._blocks, self._fetched):
            for cell, x in zip(cells, self._load(row, ir.larger(k, skipped), start)):
                cell.set(element.choose(k < skipped, zero, x) if are_zeros else x)

    def share(self) -> None:
        for (_, _, at), cells in zip(self._blocks, self._fetched):
            values = [
                element.conjugate(c.get()) if self._how.conjugated else c.get() for c in cells
            ]
            for k in range(self._terms):
                term = values[k * self._pack :][: self._pack]
                self._shared.store(at + k * self._pitch, term)

    def rows(self, lane: Value) -> list[Value]:
        """Of the matrix, which this lane reads."""
        own = self._first + lane.to(int32) * self._pack
        return [own + (place + n) for place in self._places for n in range(self._pack)]

    def read(self, k: int, lane: Value) -> list[Element]:
        own = lane * self._pack + k * self._pitch
        return [x for place in self._places for x in self._shared.load(own + place, self._pack)]


def _own_lanes(tile: _Tile) -> tuple[Value, Value]:
    """A warp covers 4 by 8 lanes, and each 4 threads 2 by 2, so that they share what they read."""
    warp, within = ir.thread_number() // _WARP, ir.thread_number() % _WARP
    down, across = warp // (tile.lanes // 8), warp % (tile.lanes // 8)
    return down * 4 + within // 16 * 2 + within % 2, across * 8 + within // 2 % 8


def _multiply(
    dtype: DType, tile: _Tile, left: _Operand, right: _Operand, stored: int, subtracts: bool
) -> None:
    """It writes ``stored`` neighbours at once."""
    ir.trust()
    splits, split_depth, split_step = (ir.parameter(int32) for _ in range(3))
    a, b, c = (Matrix(dtype) for _ in range(3))
    side, group = tile.side, ir.group_number().to(int32)
    across, down = (c.columns + (side - 1)) // side, (c.rows + (side - 1)) // side
    corner = group // across % down * side, group % across * side
    split, number = group // across // down % splits, group // across // down // splits
    for matrix in (a, b, c):
        matrix.choose(number)
    c.origin += split * split_step
    begin, stop = split * split_depth, ir.smaller((split + 1) * split_depth, a.columns)
    panels = _Panel(a, left, tile, corner[0]), _Panel(b, right, tile, corner[1])
    lanes, zero, depth = _own_lanes(tile), element.constant(0, dtype), tile.depth
    totals = [[Cell(zero) for _ in range(tile.held)] for _ in range(tile.held)]
    # Only the first slice may be partial, so the loop checks no bounds.
    first = begin - (begin - stop & depth - 1)
    for panel in panels:
        panel.fetch(first, begin - first, are_zeros=True)
    with ir.count(first, stop, depth) as start:
        for panel in panels:
            panel.share()
        ir.barrier()
        # Compilers overlap these loads with the arithmetic only if no branch encloses them.
        for panel in panels:
            panel.fetch(ir.smaller(start + depth, stop - depth), depth - stop)
        sums = [[cell.get() for cell in row] for row in totals]
        for k in range(depth):
            xs, ys = (panel.read(k, lane) for panel, lane in zip(panels, lanes))
            sums = [[element.mad(x, y, s) for y, s in zip(ys, row)] for x, row in zip(xs, sums)]
        for cells, row in zip(totals, sums):
            for cell, value in zip(cells, row):
                cell.set(value)
        ir.barrier()

    rows, columns = (panel.rows(lane) for panel, lane in zip(panels, lanes))
    for row_at, cells in zip(rows, totals):
        for j in range(0, len(columns), stored):
            with ir.when((row_at < c.rows) & (columns[j] < c.columns)):
                at, values = c.position((row_at, columns[j])), [x.get() for x in cells[j:][:stored]]
                if subtracts:
                    values = [old - x for old, x in zip(c.elements.load(at, stored), values)]
                c.elements.store(at, values)


def _is_packed(view: View, axis: int) -> bool:
    """Whether whole, aligned packs lie along this axis."""
    shape, strides, pack = view.layout.shape, view.layout.strides, _pack(view.dtype)
    starts = [strides[n] for n in range(3) if n != axis and shape[n] > 1]
    return strides[axis] == 1 and not any(n % pack for n in (view.offset, shape[axis], *starts))


def _fitted(tile: _Tile, dtype: DType, shared_bytes: int) -> _Tile:
    room = min(shared_bytes, _OWN_SHARED_BYTES * tile.threads)
    while 2 * tile.depth * tile.pitch(dtype) * max(4, dtype.itemsize) > room:
        tile = tile._replace(depth=tile.depth // 2)
    return tile


class _Cut(NamedTuple):
    tile: _Tile
    groups: int
    splits: int
    split_depth: int


def _cut(tile: _Tile, shape: Shape, k: int, may_split: bool) -> _Cut:
    """Few tiles over a long sum are split along it, and the parts are added afterwards."""
    tiles = shape[0] * pieces(shape[1], tile.side) * pieces(shape[2], tile.side)
    wanted = min(_BUSY_THREADS // (tiles * tile.threads), k // _LEAST_SPLIT) if may_split else 1
    split_depth = pieces(k, max(1, wanted, pieces(k, _MAX_DEPTH)) * tile.depth) * tile.depth
    return _Cut(tile, tiles * pieces(k, split_depth), pieces(k, split_depth), split_depth)


@functools.lru_cache(maxsize=1024)
def _best_cut(dtype: DType, shape: Shape, k: int, may_split: bool, target: ir.Target) -> _Cut:
    if target.emulates_float(dtype):
        return _cut(_EMULATED_TILE, shape, k, may_split)
    times = {}
    for tile, speed in _TILES.items():
        if dtype.kind != "c" or tile is not _LARGEST_TILE:
            cut = _cut(_fitted(tile, dtype, target.shared_bytes), shape, k, may_split)
            times[cut] = (cut.groups + _IDLE_GROUPS) * tile.side**2 * cut.split_depth / speed
    return min(times, key=times.__getitem__)


def multiply(
    engine: Engine,
    target: View,
    left: View,
    right: View,
    subtracts: bool = False,
    conjugates: str = "",
) -> None:
    """Of three-dimensional views. ``conjugates`` names an operand, "left" or "right"."""
    (batch, m, n), k, dtype = target.layout.shape, left.layout.shape[2], target.dtype
    cut = _best_cut(dtype, (batch, m, n), k, not subtracts, engine.target())
    tile, groups, splits, split_depth = cut
    parts = engine.empty((splits, batch, m, n), dtype) if splits > 1 else target
    written = parts._replace(layout=_layout.dense((batch, m, n))) if splits > 1 else target
    operands = left, transposed(right)
    are_deep = [abs(x.layout.strides[2]) == 1 for x in operands]
    ways = [
        _Operand(is_deep, _is_packed(x, 1 + is_deep), conjugates == name and dtype.kind == "c")
        for x, is_deep, name in zip(operands, are_deep, ("left", "right"))
    ]
    stored = tile.pack(dtype) if _is_packed(written, 2) else 1
    recipe = _multiply, dtype, tile, *ways, stored, subtracts
    buffers, values = arguments(*operands, written)
    engine.dispatch(
        recipe,
        groups,
        buffers,
        splits,
        split_depth,
        batch * m * n,
        *values,
        threads=tile.threads,
    )
    if splits > 1:
        layouts = parts.layout, _layout.broadcast("", target.layout, parts.layout.shape)
        program = single_step(reducers.reducer("sum", dtype), (LOAD, dtype))
        with engine.lock:
            engine.run(
                program, layouts, (0,), [parts.buffer, target.buffer], [0, target.offset], []
            )
