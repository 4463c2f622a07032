"""The tape: the pending nodes in the order of their calls, as a trace and what that leaves out."""

from __future__ import annotations

from itertools import repeat
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from .. import _dtypes as dtypes
from .. import _layout
from .._layout import Layout
from . import geometry, trace
from .costs import SLIVER
from .primitive import Primitive, Reduce
from .storage import Definition, Part, Storage, Window, is_named, window
from .trace import Node, Step, Trace, Trie

_OPTIONS: Final = dtypes.FORMATS[dtypes.bool_]  # stands for those of a routine, which are no number


@final
@mypyc_attr(acyclic=True)
class Tape:
    """Only ``end`` says what has been recorded, so a node is either all there or not at all."""

    def __init__(self, trie: Trie) -> None:
        self.trie: Final = trie
        self.end = self._step = trie.root
        self.storages: Final[list[Storage]] = []
        self.parts: Final[list[Part]] = []
        self.numbers: Final[list[object]] = []
        self._spaces: Final[list[Layout]] = []
        self.weight: i64 = 0
        self.leaf_count: i64 = 0
        self.leaf_bytes = 0
        self.length: i64 = 0
        self.lines: dict[int, str] | None = None  # of the user's source, by node, for a profile
        # Of the latest copy of an element: its slot, the length then, and its source's slot and offset.
        self.element = 0, 0, 0, 0
        self.sampled: list[int] | None = None  # the large storages of which elements are copied
        self.recovered_at: Step | None = None  # its end when it was run or recorded afresh
        self.is_recording = False  # if it stays set, the lists have entries that the trace lacks

    def holds(self, storage: Storage) -> bool:
        return storage.slot < i64(len(self.storages)) and self.storages[storage.slot] is storage

    def is_written(self, storage: Storage) -> bool:
        return storage.is_written and self.holds(storage)

    def note_line(self, line: str) -> None:
        """Of the next node."""
        if line:
            lines = self.lines = self.lines or {}
            lines[self.length] = line

    def _emit(self, token: i64) -> None:
        self._step = self.trie.follow(self._step, token)

    def _declare(self, storage: Storage, kind: i64) -> None:
        storage.slot, storage.latest = len(self.storages), None
        storage.is_written = storage.is_used_whole = False
        self.storages.append(storage)
        self._emit(trace.slot_token(storage.format, storage.layout, kind))

    def _read(self, storage: Storage, layout: Layout, offset: int) -> i64:
        """The number of a view."""
        if not self.holds(storage):
            self._declare(storage, trace.POSITIONS if storage.counts else trace.LEAF)
            self.leaf_count += 1
            self.leaf_bytes += storage.byte_count
        if not offset and layout.equals(storage.layout):
            storage.is_used_whole = True
            return trace.whole_read(storage.slot)
        found = storage.latest
        while found is not None:
            if found.offset == offset and found.layout.equals(layout):
                return found.read
            found = found.earlier
        return self._declare_part(storage, layout, offset)

    def _declare_part(self, storage: Storage, layout: Layout, offset: int) -> i64:
        relation: i64 = 0
        if storage.buffer is None and not storage.counts:
            follows_axes = geometry.follows_axes(layout, offset, storage.layout)
            relation = trace.relation(layout, offset, storage.layout, follows_axes)
        self._emit(trace.read_token(storage.slot, layout, relation))
        storage.latest = part = self.add_part(storage.slot, layout, offset, storage.latest)
        return part.read

    def add_part(self, slot: i64, layout: Layout, offset: int, earlier: Part | None) -> Part:
        part = Part(trace.part_read(len(self.parts)), slot, layout, offset, earlier)
        self.parts.append(part)
        return part

    def slot_of(self, read: i64) -> i64:
        place = trace.place_of(read)
        return self.parts[place].slot if trace.is_part(read) else place

    def layout_of(self, read: i64) -> Layout:
        place = trace.place_of(read)
        return self.parts[place].layout if trace.is_part(read) else self.storages[place].layout

    def offset_of(self, read: i64) -> int:
        return self.parts[trace.place_of(read)].offset if trace.is_part(read) else 0

    def _space_number(self, space: Layout) -> i64:
        number: i64 = 0
        for known in self._spaces:
            if known.equals(space):
                return number
            number += 1
        self._spaces.append(space)
        return number

    def _operands(self, primitive: Primitive, operands: list[object], space: Layout) -> None:
        self.is_recording = True
        for place in range(i64(len(operands))):
            x = operands[place]
            if isinstance(x, Window):
                is_spread = primitive.broadcasts and (place != 0 or not primitive.has_table)
                self._window(x, space if is_spread else x._layout)
            else:
                format = primitive.scalar_formats[place] if primitive.broadcasts else _OPTIONS
                self._number(x, format)

    def _window(self, x: Window, space: Layout) -> None:
        storage = x._storage
        if storage.number is not None:
            self._number(storage.number, storage.format)
        else:
            layout = _layout.spread("broadcast", x._layout, space)
            self._emit(trace.operand_token(self._read(storage, layout, x._offset)))

    def _number(self, number: object, format: dtypes.Format) -> None:
        self.numbers.append(number)
        self._emit(trace.number_token(format))

    def _commit(self, primitive: Primitive, target: i64, space: Layout, is_write: bool) -> None:
        token = trace.node_token(primitive, target, self._space_number(space), is_write)
        self.end = self._step = self.trie.follow(self._step, token, primitive)
        self.weight += primitive.weight
        self.length += 1
        self.is_recording = False

    def define(
        self, result: Storage, primitive: Primitive, operands: list[object], space: Layout
    ) -> None:
        """Record the node that gives a storage its contents. ``space`` is what it runs over."""
        self._operands(primitive, operands, space)
        self._declare(result, trace.RESULT)
        result.is_used_whole, target = True, trace.whole_read(result.slot)
        if isinstance(primitive, Reduce):
            repeated = _layout.spread("", _layout.reduced(space, primitive.axes), space)
            target = self._read(result, repeated, 0)
        self._commit(primitive, target, space, False)

    def write(self, target: Window, primitive: Primitive, operands: list[object]) -> None:
        storage, layout, offset = target._storage, target._layout, target._offset
        self._operands(primitive, operands, layout)
        own, other = self._read(storage, layout, offset), storage.latest
        while other is not None:
            if other.read != own and geometry.may_overlap(
                layout, offset, other.layout, other.offset
            ):
                self._emit(trace.conflict_token(other.read))
            other = other.earlier
        storage.is_written = True
        self._commit(primitive, own, _layout.like(layout), True)

    def reads_overlapping(self, target: Window) -> bool:
        """Whether a node reads much of this view, which is not the whole, through another one."""
        if not self.holds(target._storage):
            return False
        other, layout, offset = target._storage.latest, target._layout, target._offset
        while other is not None:
            is_large = other.layout.distinct * SLIVER > layout.size
            if is_large and geometry.may_overlap_in_part(
                layout, offset, other.layout, other.offset
            ):
                return True
            other = other.earlier
        return target._storage.is_used_whole

    def exchange(self, a: Storage, b: Storage, readers: list[Window] | None) -> bool:
        """Swap the contents of two storages. Earlier nodes and ``a``'s parked readers follow them.

        False if a signal handler has taken over. The only call after that check is the last step.
        """
        holds_a, holds_b = self.holds(a), self.holds(b)
        moving = map(setattr, readers, repeat("_storage"), repeat(b)) if readers else None
        if self.recovered_at is not None:
            return False
        a.layout, b.layout = b.layout, a.layout
        a.buffer, b.buffer = b.buffer, a.buffer
        a.number, b.number = b.number, a.number
        a.definition, b.definition = b.definition, a.definition
        a.finding, b.finding = b.finding, a.finding
        a.rent, b.rent = b.rent, a.rent
        a.slot, b.slot = b.slot, a.slot
        a.latest, b.latest = b.latest, a.latest
        a.is_written, b.is_written = b.is_written, a.is_written
        a.is_used_whole, b.is_used_whole = b.is_used_whole, a.is_used_whole
        if holds_a:
            self.storages[b.slot] = b
        if holds_b:
            self.storages[a.slot] = a
        self.is_recording = False
        if moving is not None:
            a.parked_readers, b.parked_readers = b.parked_readers, a.parked_readers
            list(moving)
        return True

    def renumber(self) -> None:
        """Undo what recording on another tape did to the storages."""
        for slot in range(len(self.storages)):
            storage = self.storages[slot]
            storage.slot, storage.latest, storage.is_written = slot, None, True
        for part in self.parts:
            self.storages[part.slot].latest = part

    def hold_for_element(self, source: Storage) -> None:
        sampled = self.sampled = self.sampled or []
        if source.slot not in sampled:
            sampled.append(source.slot)

    def holds_too_much(self) -> bool:
        """Whether a large storage that has no name waits for the copy of an element."""
        sampled = self.sampled
        return sampled is not None and not all(is_named(self.storages, slot) for slot in sampled)

    def orphan_bytes(self) -> list[int]:
        """Of each stored array that only the tape keeps alive."""
        return [
            self.storages[slot].byte_count
            for slot in range(len(self.storages))
            if self.storages[slot].buffer is not None and not is_named(self.storages, slot)
        ]

    def ending(self, demanded: list[Storage]) -> Step:
        """The trace's last step, once it says what becomes of each storage."""
        step = self.end
        for slot in range(i64(len(self.storages))):
            named = is_named(self.storages, slot)
            step = self.trie.follow(step, _fate(self.storages[slot], named, demanded))
        return step

    def window(self, read: i64) -> Window:
        return window(self.storages[self.slot_of(read)], self.layout_of(read), self.offset_of(read))

    def definition(self, node: Node, decoded: Trace) -> Definition:
        """A node with its own operands, to be recorded again."""
        operands: list[object] = []
        for operand in node.operands:
            if operand >= 0:
                operands.append(self.window(operand))
            elif node.primitive.broadcasts:
                held = Storage(decoded.numbers[~operand], _layout.ELEMENT)
                held.number = self.numbers[~operand]
                operands.append(window(held, _layout.ELEMENT, 0))
            else:
                operands.append(self.numbers[~operand])
        line = (self.lines or {}).get(node.place, "")
        return Definition(node.primitive, operands, self._spaces[node.space], line)


def _fate(storage: Storage, named: bool, demanded: list[Storage]) -> i64:
    is_demanded = False
    for other in demanded:
        is_demanded = is_demanded or other is storage
    return trace.fate_token(named, is_demanded, storage.sharing != 0, storage.rent)
