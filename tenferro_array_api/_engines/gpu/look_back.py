"""Running totals of long rows in one pass, on a device whose groups can wait for each other.

A group holds a chunk in its registers, posts the chunk's total, and collects those of the earlier
ones. The last of 32 chunks posts their total as well, the last of 1024 theirs, and so on. So a
group waits for few others, and the order of the additions is that of `scan_tree` in every run.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, uint32, uint64
from ..._kernels import element, ir, workgroup
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.operation import conversion
from ..._kernels.program import SCALAR, single_step
from ..._kernels.scans import Scan, Total, TotalCell, Totals
from ..._layout import pieces
from ..engine import Engine, View
from . import hints
from .fused import THREADS
from .scan_tree import across_threads, are_finite, within_thread

_DIGIT_BITS = 5
_LANES = 1 << _DIGIT_BITS  # threads of a warp
_WARPS = THREADS // _LANES
_WARP_BITS = _WARPS.bit_length() - 1
_PACK_BYTES = 16
_HELD_BYTES = 128  # of totals in a thread, so that the device has work while groups wait
_RESIDENT_GROUPS = 3  # with more, a thread's registers do not hold its totals
_MAX_STEPS = 16
_DIGITS = 6  # of a chunk's number, in base 32
_POSTED = 1 << 32  # above each word of a total, so that one store gives both it and that news


def _word_count(rule: Scan) -> int:
    return sum(pieces(dtype.itemsize, 4) for dtype in rule.carried)


class _Posts:
    """Totals that groups leave for later ones, in memory that starts as zeros."""

    def __init__(self, rule: Scan) -> None:
        self._memory, self._count = ir.memory("argument", uint64), _word_count(rule)
        self._memory.is_volatile, self._like = True, rule.identity()

    def post(self, place: Value, total: Total) -> None:
        words = []
        for part in element.all_parts(total):
            bits = part.reinterpret(dtypes.integer("u", part.dtype.itemsize)).to(uint64)
            words += [
                bits >> shift & _POSTED - 1 for shift in range(0, 8 * part.dtype.itemsize, 32)
            ]
        for number, word in enumerate(words):
            ir.store(self._memory, place * self._count + number, [word | _POSTED])

    def collect(self, place: Value, into: TotalCell) -> None:
        with ir.loop():
            words = [ir.load(self._memory, place * self._count + n)[0] for n in range(self._count)]
            rest, parts = iter(words), []
            for dtype in (part.dtype for part in element.all_parts(self._like)):
                bits = next(rest) & _POSTED - 1
                bits = bits | next(rest) << 32 if dtype.itemsize > 4 else bits
                parts.append(bits.to(dtypes.integer("u", dtype.itemsize)).reinterpret(dtype))
            into.set(element.from_all_parts(parts, self._like))
            ir.leave_unless(functools.reduce(operator.and_, words) < _POSTED)


def _prepend(rule: Scan, cells: Sequence[TotalCell], earlier: Total, *_: int) -> None:
    for cell in cells:
        cell.set(rule.combine(earlier, cell.get()))


def _of_warp(rule: Scan, packs: list[list[Element]]) -> Total:
    """The total that `_within_warp` ends on, in few shuffles: each lane goes on with one step's."""
    totals = [rule.settle(within_thread(rule, [*map(rule.lift, pack)])[-1]) for pack in packs]
    distances = [*workgroup.distances(_LANES - 1), *workgroup.distances(len(packs) - 1)]
    return workgroup.combine_apart(totals, lambda a, b: rule.settle(rule.combine(a, b)), distances)


def _within_warp(rule: Scan, packs: list[list[Element]]) -> tuple[list[TotalCell], Total]:
    """A thread's running totals, given its pack of each of the warp's steps, and the warp's total."""
    if len(packs) == 1:
        own = within_thread(rule, [*map(rule.lift, packs[0])])
        cells = [*map(TotalCell, own)]
        return cells, across_threads(
            rule, own[-1], _LANES, functools.partial(_prepend, rule, cells)
        )
    lower, first = _within_warp(rule, packs[: len(packs) // 2])
    upper, second = _within_warp(rule, packs[len(packs) // 2 :])
    _prepend(rule, upper, first)
    return lower + upper, rule.settle(rule.combine(first, second))


class _Earlier:
    """The blocks that precede each warp, in shared memory: those within the chunk, then whole chunks."""

    def __init__(self, rule: Scan, line: Value, number: Value, lines: Value) -> None:
        self._rule, self._line, self._number, self._lines = rule, line, number, lines
        self._posts = _Posts(rule)
        self._near = Totals(rule, "shared", _WARPS * _WARP_BITS)
        self._far = Totals(rule, "shared", _DIGITS * _DIGIT_BITS)

    def post(self, of_warp: Total) -> None:
        """The chunk's total, and that of each larger block that the chunk ends."""
        rule, thread = self._rule, ir.thread_number()
        of_warps, lane = Totals(rule, "shared", _WARPS), thread % _WARPS
        of_warps.store(thread // _LANES, of_warp)
        ir.barrier()

        def keep(block: Total, distance: int) -> None:
            self._near.store(lane * _WARP_BITS + (distance.bit_length() - 1), block)

        with ir.when(thread < _LANES):
            block = TotalCell(across_threads(rule, of_warps.load(lane), _WARPS, keep))
            with ir.count(0, thread.like(_DIGITS)) as place:
                with ir.when(thread == 0):
                    self._posts.post(place * self._lines + self._line, block.get())
                ir.leave_unless(self._digit(place) == _LANES - 1)
                self._gather(place, block)
                block.set(across_threads(rule, block.get(), _LANES, lambda *_: None))

    def _digit(self, place: Value) -> Value:
        return self._number >> place * _DIGIT_BITS & _LANES - 1

    def _gather(self, place: Value, block: TotalCell) -> None:
        """Each lane below one digit of the chunk's number gets the block that has it there."""
        lane, digit, shift = ir.thread_number() % _LANES, self._digit(place), place * _DIGIT_BITS
        start = place * self._lines + self._line - (self._number & (lane.like(1) << shift) - 1)
        with ir.when(lane < digit):
            self._posts.collect(start - 1 - (digit - 1 - lane << shift), block)

    def collect(self) -> None:
        """By a warp for each digit."""
        rule, thread = self._rule, ir.thread_number()
        place, block = thread // _LANES, TotalCell(rule.identity())

        def keep(earlier: Total, distance: int) -> None:
            with ir.when(thread % _LANES == self._digit(place)):
                self._far.store(place * _DIGIT_BITS + (distance.bit_length() - 1), earlier)

        with ir.when(place < _DIGITS), ir.when(self._digit(place) != 0):
            self._gather(place, block)
            across_threads(rule, block.get(), _LANES, keep)
        ir.barrier()

    def prepend(self, rule: Scan, cells: list[TotalCell]) -> None:
        warp = ir.thread_number() // _LANES
        for bit in range(_WARP_BITS):
            with ir.when((warp & 1 << bit) != 0):
                _prepend(rule, cells, self._near.load(warp * _WARP_BITS + bit))
        place = ir.Variable(warp.like(0))
        with ir.loop():
            left = self._number >> place.get()
            ir.leave_unless(left != 0)
            with ir.when((left & 1) != 0):
                _prepend(rule, cells, self._far.load(place.get()))
            place.set(place.get() + 1)


def _scan_chunks(rule: Scan, dtype: DType, index: DType, width: int, steps: int) -> None:
    """If the ``width`` of a pack is above 1, rows start in line and have no gaps."""
    ir.current().is_in_order, ir.current().resident_groups = True, _RESIDENT_GROUPS
    source, result = Elements(dtype), Elements(rule.dtype)
    offset, between, stride, length = (ir.parameter(index) for _ in range(4))
    ahead, chunks, lines = ir.parameter(index), ir.parameter(uint32), ir.parameter(uint32)
    line, thread = ir.group_number(), ir.thread_number()
    slab, number = (line // chunks).to(index), line % chunks
    earlier = _Earlier(rule, line, number, lines)
    within = (thread // _LANES * steps * _LANES + thread % _LANES) * width
    first = number.to(index) * (THREADS * steps * width) + within.to(index)
    starts = [first + step * _LANES * width for step in range(steps)]

    def position(start: Value) -> Value:
        return offset + slab * between + ir.smaller(start, (length - 1) // width * width) * stride

    def read() -> list[list[Element]]:
        """Those past the end are junk."""
        return [source.load(position(start), width) for start in starts]

    packs, quick = read(), rule.quick or rule
    earlier.post(_of_warp(rule, packs))
    # Waiting keeps the groups in step, so memory would otherwise idle while they all compute.
    # None asks beyond the end, where all would queue for the one last address.
    with ir.when(starts[-1] + ahead < length):
        for start in starts:
            ir.prefetch(source.memory, position(start + ahead) * element.part_count(dtype))
    cells = _within_warp(quick, packs)[0]  # while the totals of others arrive
    earlier.collect()
    earlier.prepend(quick, cells)
    results = [Cell(quick.lower(cell.get())) for cell in cells]
    if rule.quick is not None:
        has_overflowed = ~are_finite([cell.get() for cell in results])
        with ir.when(workgroup.in_any_thread(has_overflowed, _LANES - 1)):
            earlier.prepend(rule, cells := _within_warp(rule, read())[0])
            for own, cell in zip(results, cells):
                own.set(rule.lower(cell.get()))
    row = slab * length + first
    for step in range(steps):
        pack, before = (
            [cell.get() for cell in results[step * width :][:width]],
            step * _LANES * width,
        )
        with ir.when(is_whole := starts[step] + width <= length):
            result.store(hints.offset(row, before), pack)
        with ir.when(~is_whole):
            for k, total in enumerate(pack[:-1]):
                with ir.when(starts[step] + k < length):
                    result[hints.offset(row, before + k)] = total


def scan(engine: Engine, rule: Scan, source: View, result: View, index: DType) -> None:
    (slabs, length, _), (between, stride, _) = source.layout.shape, source.layout.strides
    width = _PACK_BYTES // max(4, rule.dtype.itemsize, source.dtype.itemsize)
    starts = [source.offset, *(between, length) * (slabs > 1)]
    width = width if stride == 1 and not any(start % width for start in starts) else 1
    held = max(4, sum(dtype.itemsize for dtype in (rule.quick or rule).carried))
    steps = min(_MAX_STEPS, _HELD_BYTES // _layout.power_of_two_above(held * width))
    chunks = pieces(length, THREADS * steps * width)
    digits = pieces(chunks.bit_length(), _DIGIT_BITS) + 1
    posts = engine.empty((digits * slabs * chunks * _word_count(rule),), uint64)
    with engine.lock:
        zeros = single_step(conversion(uint64), (SCALAR, uint64))
        engine.run(zeros, [posts.layout], None, [posts.buffer], [0], [0])
    ahead = engine.prefetched_bytes // source.dtype.itemsize
    sizes = [n % (1 << 8 * index.itemsize) for n in (source.offset, between, stride, length, ahead)]
    recipe = _scan_chunks, rule, source.dtype, index, width, steps
    buffers, lines = [source.buffer, result.buffer, posts.buffer], slabs * chunks
    engine.dispatch(recipe, lines, buffers, *sizes, chunks, lines, threads=THREADS)
