"""A stable merge sort of rows (the merge path method of Green, McColl and Bader).

One kernel sorts tiles in shared memory. Then each round doubles the sorted runs: a small kernel
finds where each output tile starts in its two runs, and another merges the tile.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ... import _dtypes as dtypes
from ..._dtypes import DType, uint32
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value, select
from ..._kernels.lookups import sorts_before
from ..._kernels.reducers import Term, choose
from ..._layout import pieces, power_of_two_above
from ...errors import ResourceLimitError
from ..engine import Engine, View
from .fused import THREADS
from .schedule import NARROW_INDICES

# For each thread. An odd count keeps the threads' runs in different banks of shared memory.
_ITEMS = (11, 7, 5, 3)
_FEW_ITEMS = 5  # or fewer, which are taken only for lack of room
_OWN_BYTES = 88  # of a thread in a long row; with more, too few groups fit on the device
_Reader = Callable[[Value], Element]


def _split(
    first: _Reader, first_count: Value, second: _Reader, second_count: Value, taken: Value
) -> Value:
    """How many of the ``taken`` smallest of two runs come from the first, which wins ties."""
    low = ir.Variable(ir.larger(taken, second_count) - second_count)
    high = ir.Variable(ir.smaller(taken, first_count))
    with ir.loop():
        below, above = low.get(), high.get()
        ir.leave_unless(below < above)
        middle = (below + above) >> 1
        is_too_many = sorts_before(second(taken - 1 - middle), first(middle))
        low.set(select(is_too_many, below, middle + 1))
        high.set(select(is_too_many, middle, above))
    return low.get()


class _Tile:
    """Keys, and perhaps their positions, in shared memory. Each thread owns ``items`` of them."""

    def __init__(self, members: Sequence[DType], items: int) -> None:
        self.items, self.size = items, items * ir.group_size()
        self._arrays = [Elements(dtype, "shared", self.size + 1) for dtype in members]
        self.first = ir.thread_number() * items
        self.spread = [ir.thread_number() + k * ir.group_size() for k in range(items)]

    def read(self, at: Value) -> Term:
        return [array[at] for array in self._arrays]

    def write(self, places: Sequence[Value], terms: Sequence[Term]) -> None:
        ir.barrier()
        for at, term in zip(places, terms):
            for array, member in zip(self._arrays, term):
                array[at] = member
        ir.barrier()

    def write_own(self, terms: Sequence[Term]) -> None:
        self.write([self.first + k for k in range(self.items)], terms)

    def merge(self, start: Value, middle: Value, stop: Value) -> None:
        """Merge the two runs between these bounds, which enclose this thread's items."""
        keys, taken = self._arrays[0], ir.smaller(self.first, stop) - start
        found = _split(
            lambda n: keys[start + n],
            middle - start,
            lambda n: keys[middle + n],
            stop - middle,
            taken,
        )
        i, j = start + found, middle + taken - found
        left, right, merged = keys[i], keys[j], []
        for _ in range(self.items):
            takes_right = (j < stop) & ((i >= middle) | sorts_before(right, left))
            at = select(takes_right, j, i)
            merged.append(
                [element.choose(takes_right, right, left), *(a[at] for a in self._arrays[1:])]
            )
            at = ir.smaller(at + 1, self.size)
            following = keys[at]
            i, left = select(takes_right, i, at), element.choose(takes_right, left, following)
            j, right = select(takes_right, at, j), element.choose(takes_right, following, right)
        self.write_own(merged)


def _last(dtype: DType) -> Element:
    number = dtypes.INTEGER_RANGE[dtype][1] if dtype.kind in "iu" else math.nan
    return element.constant(True if dtype.kind == "b" else number, dtype)


def _sort_tiles(members: tuple[DType, ...], items: int) -> None:
    """Short rows share a tile, each in a ``capacity`` that is ``items`` times a power of two."""
    source, targets = Elements(members[0]), [Elements(dtype) for dtype in members]
    length, doublings, per_row, rows = (ir.parameter(uint32) for _ in range(4))
    tile, capacity, places = _Tile(members, items), length.like(items) << doublings, []
    first = ir.group_number() * (length.like(ir.group_size()) >> doublings)
    for slot in tile.spread:
        local = slot // items >> doublings  # which is 0 if a row takes several tiles
        row, column = first // per_row + local, (first % per_row - local) * capacity + slot
        exists = (row < rows) & (column < length)
        places.append((exists, select(exists, row * length + column, 0), column))
    padded = [
        [element.choose(e, source[at], _last(members[0])), column] for e, at, column in places
    ]
    tile.write(tile.spread, padded)
    own = [tile.read(tile.first + k) for k in range(items)]
    for step in range(items):
        for k in range(step % 2, items - 1, 2):
            swaps = sorts_before(own[k + 1][0], own[k][0])
            own[k], own[k + 1] = (
                choose(swaps, own[k + 1], own[k]),
                choose(swaps, own[k], own[k + 1]),
            )
    tile.write_own(own)
    run = Cell(ir.constant(items, uint32))
    with ir.loop():
        width = run.get()
        ir.leave_unless(width < capacity)
        start = tile.first - tile.first % (width * 2)
        tile.merge(start, start + width, start + width * 2)
        run.set(width * 2)
    for slot, (exists, at, _) in zip(tile.spread, places):
        with ir.when(exists):
            for target, member in zip(targets, tile.read(slot)):
                target[at] = member


class _Round:
    """The two runs that one output tile of a round draws on."""

    def __init__(self, tile: Value, size: int) -> None:
        self.length, run, per_row = (ir.parameter(uint32) for _ in range(3))
        self.row, self.column = tile // per_row * self.length, tile % per_row * size
        self.start = self.column - self.column % (run * 2)
        self.middle = ir.smaller(self.start + run, self.length)
        self.stop = ir.smaller(self.middle + run, self.length)


def _find_splits(dtype: DType, size: int) -> None:
    keys, splits, count = Elements(dtype), Elements(uint32), ir.parameter(uint32)
    tile = ir.group_number() * THREADS + ir.thread_number()
    runs = _Round(tile, size)
    with ir.when(tile < count):
        first, second = runs.row + runs.start, runs.row + runs.middle
        counts = runs.middle - runs.start, runs.stop - runs.middle
        taken = runs.column - runs.start
        splits[tile] = _split(
            lambda n: keys[first + n], counts[0], lambda n: keys[second + n], counts[1], taken
        )


def _merge_tiles(members: tuple[DType, ...], items: int) -> None:
    sources, targets = ([Elements(dtype) for dtype in members] for _ in range(2))
    splits, tile, number = Elements(uint32), _Tile(members, items), ir.group_number()
    runs = _Round(number, tile.size)
    total, begun = ir.smaller(runs.stop - runs.column, tile.size), splits[number]
    ended = select(runs.column + total == runs.stop, runs.middle - runs.start, splits[number + 1])
    from_first = ended - begun
    first = runs.row + runs.start + begun
    second = runs.row + runs.middle + (runs.column - runs.start - begun) - from_first
    slots = [ir.smaller(slot, total - 1) for slot in tile.spread]
    places = [select(slot < from_first, first, second) + slot for slot in slots]
    tile.write(tile.spread, [[source[at] for source in sources] for at in places])
    tile.merge(total.like(0), from_first, total)
    for slot in tile.spread:
        with ir.when(slot < total):
            for target, member in zip(targets, tile.read(slot)):
                target[runs.row + runs.column + slot] = member


def _capacity(length: int, items: int) -> int:
    return items * power_of_two_above(pieces(length, items))


def _tile_shape(engine: Engine, members: tuple[DType, ...], length: int) -> tuple[int, int]:
    """Its threads, and their items. It holds whole rows if it can, with little padding."""
    item_bytes, room = sum(max(4, d.itemsize) for d in members), engine.target().shared_bytes
    fitting = [
        (threads, items)
        for threads in (THREADS, 2 * THREADS)
        for items in _ITEMS
        if threads <= engine.max_threads and (threads * items + 1) * item_bytes <= room
    ]
    usual = next(shape for shape in fitting if shape[1] * item_bytes <= _OWN_BYTES)
    whole = [
        shape
        for shape in fitting
        if math.prod(shape) >= length and (shape[1] > _FEW_ITEMS or shape == usual)
    ]
    return min(whole, key=lambda shape: _capacity(length, shape[1]), default=usual)


def sort(engine: Engine, source: View, positions: bool) -> View:
    rows, length = shape = source.layout.shape
    if source.layout.size >= 2 * NARROW_INDICES:
        raise ResourceLimitError(
            "sort", "a GPU sorts fewer than 2**31 elements", device=engine.name
        )
    members = (source.dtype, uint32)[: 1 + positions]
    threads, items = _tile_shape(engine, members, length)
    size = items * threads
    capacity = min(size, _capacity(length, items))
    per_row = pieces(length, capacity)
    tiles = pieces(rows * per_row * capacity, size)
    current = [engine.empty(shape, dtype) for dtype in members]
    buffers = [view.buffer for view in (source, *current)]
    arguments = length, (capacity // items).bit_length() - 1, per_row, rows
    engine.dispatch((_sort_tiles, members, items), tiles, buffers, *arguments, threads=threads)
    if per_row > 1:
        spare, splits = (
            [engine.empty(shape, d) for d in members],
            engine.empty((tiles + 1,), uint32),
        )
        for doubling in range((per_row - 1).bit_length()):
            round_ = length, size << doubling, per_row
            recipe, buffers = (_find_splits, source.dtype, size), [current[0].buffer, splits.buffer]
            engine.dispatch(
                recipe, pieces(tiles, THREADS), buffers, tiles, *round_, threads=THREADS
            )
            buffers = [view.buffer for view in (*current, *spare, splits)]
            engine.dispatch(
                (_merge_tiles, members, items), tiles, buffers, *round_, threads=threads
            )
            current, spare = spare, current
    if not positions:
        return current[0]
    result = engine.empty(shape, engine.index_dtype)
    with engine.lock:
        engine.copy(current[1], result)
    return result
