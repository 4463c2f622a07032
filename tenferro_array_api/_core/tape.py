"""The tape: the pending nodes in the order of their calls, as a trace and what that leaves out."""

from __future__ import annotations

from itertools import repeat
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from .. import _dtypes as dtypes
from .. import _layout
from .._layout import Layout
from . import geometry, trace
from .primitive import Primitive, Reduce
from .storage import Access, Definition, Storage, Window, is_named, window
from .trace import Node, Step, Trace, Trie

_OPTIONS: Final = dtypes.FORMATS[dtypes.bool_]  # stands for those of a routine, which are no number


@final
@mypyc_attr(acyclic=True)
class Tape:
    """Only ``end`` says what has been recorded, so a node is either all there or not at all."""

    def __init__(self, trie: Trie) -> None:
        self.trie, self.end, self._step = trie, trie.root, trie.root
        self.storages: list[Storage] = []
        self.accesses: list[Access] = []
        self.numbers: list[object] = []
        self._spaces: list[Layout] = []
        self.weight = 0
        self.leaf_bytes = 0
        self.length = 0
        self.lines: dict[int, str] | None = None  # of the user's source, by node, for a profile
        # Of the latest copy of an element: its slot, the length then, and its source's slot and offset.
        self.element = 0, 0, 0, 0
        self.recovered_at: Step | None = None  # its end when it was run or recorded afresh
        self.is_recording = False  # if it stays set, the lists have entries that the trace lacks

    def holds(self, storage: Storage) -> bool:
        return storage.slot < len(self.storages) and self.storages[storage.slot] is storage

    def is_written(self, storage: Storage) -> bool:
        return storage.is_written and self.holds(storage)

    def note_line(self, line: str) -> None:
        """Of the next node."""
        if line:
            lines = self.lines = self.lines or {}
            lines[self.length] = line

    def _emit(self, token: i64) -> None:
        self._step = self.trie.follow(self._step, token)

    def _declare(self, storage: Storage, kind: int) -> None:
        storage.slot, storage.latest, storage.is_written = len(self.storages), None, False
        self.storages.append(storage)
        self._emit(trace.slot_token(storage.format, storage.layout, kind))

    def _new_access(self, storage: Storage, layout: Layout, offset: int) -> Access:
        access = Access(len(self.accesses), storage.slot, layout, offset, storage.latest)
        self.accesses.append(access)
        storage.latest = access
        return access

    def _access(self, storage: Storage, layout: Layout, offset: int) -> Access:
        if not self.holds(storage):
            self._declare(storage, trace.POSITIONS if storage.counts else trace.LEAF)
            self.leaf_bytes += storage.byte_count
        found = storage.latest
        while found is not None:
            if found.offset == offset and found.layout.equals(layout):
                return found
            found = found.earlier
        whole, is_whole = storage.layout, not offset and layout.equals(storage.layout)
        relation: i64 = 0
        if storage.buffer is None and not storage.counts:
            follows_axes = geometry.follows_axes(layout, offset, whole)
            relation = trace.relation(layout, offset, whole, follows_axes)
        self._emit(trace.read_token(storage.slot, layout, is_whole, relation))
        return self._new_access(storage, layout, offset)

    def _space_number(self, space: Layout) -> int:
        for number in range(len(self._spaces) - 1, -1, -1):
            if self._spaces[number].equals(space):
                return number
        self._spaces.append(space)
        return len(self._spaces) - 1

    def _operands(self, primitive: Primitive, operands: list[object], space: Layout) -> None:
        self.is_recording = True
        for place in range(len(operands)):
            x = operands[place]
            if not isinstance(x, Window):
                format = primitive.scalar_formats[place] if primitive.broadcasts else _OPTIONS
                self._number(x, format)
            elif x._storage.number is not None:
                self._number(x._storage.number, x._storage.format)
            else:
                layout = x._layout
                if primitive.broadcasts and (place or not primitive.has_table):
                    layout = _layout.spread(primitive.name, layout, space)
                self._emit(trace.operand_token(self._access(x._storage, layout, x._offset).number))

    def _number(self, number: object, format: dtypes.Format) -> None:
        self.numbers.append(number)
        self._emit(trace.number_token(format))

    def _commit(self, primitive: Primitive, target: Access, space: Layout, is_write: bool) -> None:
        token = trace.node_token(primitive, target.number, self._space_number(space), is_write)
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
        target = self._new_access(result, result.layout, 0)
        if isinstance(primitive, Reduce):
            repeated = _layout.spread("", _layout.reduced(space, primitive.axes), space)
            target = self._access(result, repeated, 0)
        self._commit(primitive, target, space, False)

    def write(self, target: Window, primitive: Primitive, operands: list[object]) -> None:
        layout, offset = target._layout, target._offset
        self._operands(primitive, operands, layout)
        own = self._access(target._storage, layout, offset)
        other = target._storage.latest
        while other is not None:
            if other is not own and geometry.may_overlap(
                layout, offset, other.layout, other.offset
            ):
                self._emit(trace.conflict_token(other.number))
            other = other.earlier
        target._storage.is_written = True
        self._commit(primitive, own, _layout.like(layout), True)

    def reads_overlapping(self, target: Window) -> bool:
        """Whether a node reads part of this view through another one."""
        other = target._storage.latest if self.holds(target._storage) else None
        layout, offset = target._layout, target._offset
        while other is not None:
            if geometry.may_overlap_in_part(layout, offset, other.layout, other.offset):
                return True
            other = other.earlier
        return False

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
            self.storages[slot].slot, self.storages[slot].is_written = slot, True
        for access in self.accesses:
            self.storages[access.slot].latest = access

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
        for slot in range(len(self.storages)):
            named = is_named(self.storages, slot)
            step = self.trie.follow(step, _fate(self.storages[slot], named, demanded))
        return step

    def window(self, read: int) -> Window:
        access = self.accesses[read]
        return window(self.storages[access.slot], access.layout, access.offset)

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
