"""Running totals, and compaction, which is a running count.

The positions are cut up into a thread's items, the threads that share a step, the steps of a chunk,
and chunks. A first pass gives the totals of the chunks, a second joins them into blocks (a Fenwick
tree), and a third finishes. Where it can, `look_back` gives the same bits in one pass.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, uint32
from ..._kernels import ir, reducers, scans, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Value
from ..._kernels.program import LOAD, single_step
from ..._kernels.scans import Scan, Total, TotalCell, Totals
from ..._layout import pieces, power_of_two_above
from ..engine import Engine, View
from . import look_back
from .fused import THREADS
from .scan_tree import across_threads, are_finite, within_thread
from .schedule import NARROW_INDICES

_PACK = 4  # elements in one transfer
_STEP_BYTES = 32  # of results, that a thread gives in one step
_TREE_ITEMS = 8
_STEP_BITS = 5  # a chunk has at most 2**5 steps, as each bit takes registers
_MIN_ROW_SHARE, _MIN_COLUMN_SHARE = 16, 64  # a thread's items in a chunk, so that totals are few
_FULL_DEVICE = 1 << 19  # threads

Take = Callable[[Total], None]


def _items(rule: Scan) -> int:
    """Of a thread in one step."""
    return 2 * _PACK if 2 * _PACK * rule.dtype.itemsize <= _STEP_BYTES else _PACK


class _Steps:
    """The totals of the blocks of steps that a chunk has behind it, as in a binary counter."""

    def __init__(self, rule: Scan) -> None:
        self._rule = rule
        self._blocks = [TotalCell(rule.identity()) for _ in range(_STEP_BITS)]

    def give(self, step: Value, take: Take) -> None:
        for bit, block in enumerate(self._blocks):
            with ir.when((step & 1 << bit) != 0):
                take(block.get())

    def add(self, step: Value, total: Total) -> Total:
        """Gives the total of the largest block that this step completes."""
        rule, carry = self._rule, TotalCell(total)
        for bit, block in enumerate(self._blocks):
            low_bits = step & (2 << bit) - 1
            with ir.when(low_bits == (1 << bit) - 1):
                block.set(carry.get())
            with ir.when(low_bits == (2 << bit) - 1):
                carry.set(rule.settle(rule.combine(block.get(), carry.get())))
        return carry.get()


def _share_out(lines: Value, shares: Value) -> tuple[Value, Value, Value]:
    """A thread's line, whether that exists, and the thread's place among those that share it."""
    thread, index = ir.thread_number(), lines.dtype
    number = ir.group_number().to(index) * (THREADS // shares).to(index)
    number = number + (thread // shares).to(index)
    return ir.smaller(number, lines - 1), number < lines, (thread & shares - 1).to(index)


class _Chunk:
    """The parameters of a pass over the source, and the part of it that this thread shares."""

    def __init__(self, source: Elements, index: DType, direction: int) -> None:
        """The source is read in packs if it has a ``direction``, which is then its stride."""
        offset, slab_step, self._stride, column_step = (ir.parameter(index) for _ in range(4))
        lines, self.length, self.width, self._size, chunks, nodes = (
            ir.parameter(index) for _ in range(6)
        )
        self.shares = ir.parameter(uint32)
        self._source, self._direction = source, direction
        line, self.exists, self.share = _share_out(lines, self.shares)
        self.column, self.number = line % self.width, line // self.width % chunks
        self.slab = line // self.width // chunks
        self._base = offset + self.slab * slab_step + self.column * column_step
        self._first_node = self.slab * nodes

    def node(self, number: Value) -> Value:
        """Where the tree holds the block that ends with this chunk."""
        return (self._first_node + number) * self.width + self.column

    def step_count(self, items: int) -> Value:
        return self._size // (self.shares.to(self._size.dtype) * items)

    def read(self, step: Value, items: int) -> tuple[Value, list[Element]]:
        """The position of the thread's first item, and the items. Those past the end are junk."""
        first = self.number * self._size + (step * self.shares.to(step.dtype) + self.share) * items
        count = _PACK if self._direction else 1
        positions = (ir.smaller(first + k, self.length - count) for k in range(0, items, count))
        return first, [item for at in positions for item in self._load(at)]

    def _load(self, at: Value) -> list[Element]:
        if self._direction < 0:
            return self._source.load(self._base - at - (_PACK - 1), _PACK)[::-1]
        if self._direction:
            return self._source.load(self._base + at, _PACK)
        return self._source.load(self._base + at * self._stride)


def _total_chunks(rule: Scan, dtype: DType, index: DType, direction: int) -> None:
    source, tree = Elements(dtype), Totals(rule)
    chunk, steps, total = _Chunk(source, index, direction), _Steps(rule), TotalCell(rule.identity())
    items = 2 * _items(rule)  # with no results to hold, threads can exchange less often
    with ir.count(0, chunk.step_count(items)) as step:
        own = within_thread(rule, [*map(rule.lift, chunk.read(step, items)[1])])[-1]
        total.set(steps.add(step, across_threads(rule, own, chunk.shares, lambda *_: None)))
    with ir.when(chunk.exists & (chunk.share == 0)):
        tree.store(chunk.node(chunk.number), total.get())


def _join_blocks(rule: Scan, index: DType) -> None:
    """In place, among every ``spacing``-th node: each becomes the largest block that it ends."""
    tree = Totals(rule)
    lines, nodes, width, spacing, runs = (ir.parameter(index) for _ in range(5))
    shares = ir.parameter(uint32)
    line, exists, share = _share_out(lines, shares)
    column, run, slab = line % width, line // width % runs, line // width // runs
    first = (run * shares.to(index) + share) * _TREE_ITEMS
    count = nodes // spacing
    numbers = [ir.smaller(first + k + 1, count) * spacing - 1 for k in range(_TREE_ITEMS)]
    places = [(slab * nodes + number) * width + column for number in numbers]
    blocks = [tree.load(place) for place in places]
    for size in (1 << bit for bit in range(_TREE_ITEMS.bit_length() - 1)):
        for k in range(2 * size - 1, _TREE_ITEMS, 2 * size):
            blocks[k] = rule.settle(rule.combine(blocks[k - size], blocks[k]))
    last = TotalCell(blocks[-1])

    def take(earlier: Total, distance: int) -> None:
        with ir.when((share & distance - 1) == distance - 1):
            last.set(rule.settle(rule.combine(earlier, last.get())))

    across_threads(rule, blocks[-1], shares, take)
    blocks[-1] = last.get()
    for k in range(1, _TREE_ITEMS, 2):
        with ir.when(exists & (first + k < count)):
            tree.store(places[k], blocks[k])


def _sweep(
    rule: Scan,
    chunk: _Chunk,
    tree: Totals | None,
    write: Callable[[Value, list[Element], list[Element]], None],
) -> None:
    """Passes ``write`` each step's first position, items and results."""

    def give_earlier_chunks(take: Take) -> None:
        if tree is not None:
            left = ir.Variable(chunk.number)
            with ir.loop():
                count = left.get()
                ir.leave_unless(count > 0)
                take(tree.load(chunk.node(count - 1))[: len(rule.carried)])
                left.set(count & count - 1)

    def prepend(cells: list[TotalCell], earlier: Total, *_: int) -> None:
        for cell in cells:
            cell.set(rule.combine(earlier, cell.get()))

    # Exact totals need no nesting, so all that precedes a thread's items is one number.
    if rule.is_exact:
        carried = TotalCell(rule.identity())
        give_earlier_chunks(functools.partial(prepend, [carried]))
    else:
        steps = _Steps(rule)
    with ir.count(0, chunk.step_count(_items(rule))) as step:
        first, items = chunk.read(step, _items(rule))
        own = within_thread(rule, [*map(rule.lift, items)])
        cells = [TotalCell(total) for total in ([carried.get()] if rule.is_exact else own)]
        take = functools.partial(prepend, cells)
        whole = across_threads(rule, own[-1], chunk.shares, take)
        if rule.is_exact:
            totals = [rule.combine(cells[0].get(), total) for total in own]
            prepend([carried], whole)
        else:
            steps.give(step, take)
            give_earlier_chunks(take)
            steps.add(step, whole)
            totals = [cell.get() for cell in cells]
        write(first, items, [*map(rule.lower, totals)])


def _finish(
    rule: Scan, dtype: DType, index: DType, direction: int, chunked: bool, picks: bool
) -> None:
    """Gives the totals or, if it ``picks``, the positions at which a count goes up."""
    source, result = Elements(dtype), Elements(rule.dtype)
    tree = Totals(rule) if chunked else None
    chunk = _Chunk(source, index, direction)
    all_finite = ir.Variable(ir.constant(True, dtypes.bool_))

    def write(first: Value, items: list[Element], totals: list[Element]) -> None:
        at = (chunk.slab * chunk.length + first) * chunk.width + chunk.column
        exists = [chunk.exists & (first + k < chunk.length) for k in range(len(items))]
        if rule.quick is not None:
            all_finite.set(all_finite.get() & are_finite(totals))
        if picks:
            for k, count in enumerate(totals):
                with ir.when(exists[k] & items[k]):
                    result[count.to(index) - 1] = (at + k).to(rule.dtype)
        elif direction:
            for k in range(0, len(totals), _PACK):
                with ir.when(exists[k]):
                    result.store(at + k, totals[k : k + _PACK])
        else:
            for k, total in enumerate(totals):
                with ir.when(exists[k]):
                    result[at + chunk.width * k] = total

    _sweep(rule.quick or rule, chunk, tree, write)
    if rule.quick is not None:
        with ir.when(workgroup.in_any_thread(~all_finite.get())):
            _sweep(rule, chunk, tree, write)


def _run(engine: Engine, rule: Scan, source: View, result: View, picks: bool = False) -> None:
    (slabs, length, width), strides = source.layout.shape, source.layout.strides
    is_far = max(source.layout.size, source.offset + source.layout.high) >= NARROW_INDICES
    index = dtypes.uint64 if is_far else uint32

    def launch(recipe: tuple[Any, ...], buffers: list[Any], lines: int, *arguments: int) -> None:
        """The last argument is the number of threads that share a line."""
        wrapped = [n % (1 << 8 * index.itemsize) for n in arguments]
        groups = pieces(lines * arguments[-1], THREADS)
        engine.dispatch(recipe, groups, buffers, *wrapped, threads=THREADS)

    items = _items(rule)
    shares = min(THREADS, power_of_two_above(pieces(length, items))) if width == 1 else 1
    all_steps, wanted = (
        pieces(length, shares * items),
        pieces(_FULL_DEVICE, slabs * width * shares),
    )
    fewest = (_MIN_ROW_SHARE if width == 1 else _MIN_COLUMN_SHARE) // items
    steps = min(1 << _STEP_BITS, max(fewest, power_of_two_above(pieces(all_steps, wanted))))
    size = shares * items * min(steps, all_steps)
    nodes = pieces(length, size) - 1
    if nodes and width == 1 and not picks and engine.target().groups_cooperate:
        return look_back.scan(engine, rule, source, result, index)
    starts = (length, strides[0], source.offset + (strides[1] < 0))
    is_packed = width == abs(strides[1]) == 1 and not any(n % _PACK for n in starts)
    options = rule, source.dtype, index, strides[1] if is_packed else 0

    def cross(recipe: tuple[Any, ...], buffers: list[Any], chunks: int) -> None:
        lines = slabs * chunks * width
        shape = lines, length, width, size, chunks, nodes, shares
        launch(recipe, [source.buffer, *buffers], lines, source.offset, *strides, *shape)

    tree = []
    if nodes:
        tree = [engine.allocate(slabs * nodes * width, dtype) for dtype in rule.carried]
        cross((_total_chunks, *options), tree, nodes)
    spacing = 1
    while (count := nodes // spacing) > 1:
        joiners = min(THREADS, power_of_two_above(pieces(count, _TREE_ITEMS)))
        runs = pieces(count, joiners * _TREE_ITEMS)
        lines = slabs * runs * width
        launch(
            (_join_blocks, rule, index), tree, lines, lines, nodes, width, spacing, runs, joiners
        )
        spacing *= joiners * _TREE_ITEMS
    return cross((_finish, *options, nodes > 0, picks), [result.buffer, *tree], nodes + 1)


def scan(engine: Engine, rule: Scan, source: View) -> View:
    result = engine.empty(source.layout.shape, rule.dtype)
    _run(engine, rule, source, result)
    return result


def compact(engine: Engine, mask: View) -> View:
    size, counter = mask.layout.size, reducers.reducer("sum", engine.index_dtype)
    total = engine.empty((), engine.index_dtype)
    layouts = mask.layout, _layout.strided((size,), (0,))
    program = single_step(counter, (LOAD, mask.dtype))
    engine.run(program, layouts, (0,), [mask.buffer, total.buffer], [mask.offset, 0], [])
    count = int(engine.download(total.buffer, total.dtype, 0, 1)[0])
    result = engine.empty((count,), total.dtype)
    if count:
        rule = scans.scan("sum", total.dtype, total.dtype, widens=False)
        _run(engine, rule, mask._replace(layout=_layout.dense((1, size, 1))), result, picks=True)
    return result
