"""Traces: all that planning may know about a graph, as a path of tokens through a trie.

A trace has structure, dtypes and classes of sizes, but no size, stride, offset or number.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from .._dtypes import ALL, FORMATS, Format
from .._layout import Layout
from .primitive import Primitive

# A token's low bits are its tag.
_SLOT: Final = 0  # declares the next storage, and the view of all of it
_READ: Final = 1  # declares the next view of a part
_OPERAND: Final = 2
_NUMBER: Final = 3  # an operand that is the next number
_CONFLICT: Final = 4  # a part that overlaps the target of the coming write
_NODE: Final = 5  # the operands since the last node are its own
_FATE: Final = 6  # of the next storage, when the graph is run
_TAG_BITS: Final = 3

LEAF: Final = 0
POSITIONS: Final = 1
RESULT: Final = 2

_SMALLEST_CLASS: Final = 10  # below 2**10 elements a launch costs more than any choice could save
_SPREAD_AXES: Final = 16  # that a token has room for
_RELATION: Final = 26  # where that starts in a read's fields
NOT_SPREAD: Final = 1 << _SPREAD_AXES
RENT_UNIT: Final = 16  # for computing a result whole; a few elements cost 1
MAX_RENT: Final = 2


def whole_read(slot: i64) -> i64:
    """Views have numbers. Those of whole storages are even, so the tape need not list them."""
    return 2 * slot


def part_read(place: i64) -> i64:
    return 2 * place + 1


def is_part(read: i64) -> bool:
    return read & 1 != 0


def place_of(read: i64) -> i64:
    """Among the tape's parts, or else its storages."""
    return read >> 1


def _size_class(bits: i64) -> i64:
    return i64(_SMALLEST_CLASS) if 0 < bits < _SMALLEST_CLASS else bits


def slot_token(format: Format, layout: Layout, kind: i64) -> i64:
    fields = _size_class(layout.size_bits) << 4 | format.code
    return (fields << 3 | kind << 1 | i64(layout.is_dense)) << _TAG_BITS | _SLOT


def _read_fields(slot: i64, size: i64, distinct: i64, is_whole: bool, is_dense: bool) -> i64:
    return ((slot << 6 | size) << 6 | distinct) << 2 | i64(is_whole) << 1 | i64(is_dense)


def read_token(slot: i64, view: Layout, relation: i64) -> i64:
    size, distinct = _size_class(view.size_bits), _size_class(view.distinct_bits)
    fields = relation << _RELATION | _read_fields(slot, size, distinct, False, view.is_dense)
    return fields << _TAG_BITS | _READ


def _relation(spread: i64, quarters: i64, follows_axes: bool) -> i64:
    return (spread << 3 | quarters) << 1 | i64(follows_axes)


def relation(view: Layout, offset: int, whole: Layout, follows_axes: bool) -> i64:
    """Of a view to a result that is still to be computed."""
    is_spread = not offset and whole.is_dense and view.is_gapless and view.distinct == whole.size
    spread = view.repeats if is_spread and view.rank <= _SPREAD_AXES else NOT_SPREAD
    return _relation(spread, min(4, 4 * view.size // whole.size), follows_axes)


def operand_token(read: i64) -> i64:
    return read << _TAG_BITS | _OPERAND


def number_token(format: Format) -> i64:
    return format.code << _TAG_BITS | _NUMBER


def conflict_token(read: i64) -> i64:
    return read << _TAG_BITS | _CONFLICT


def node_token(primitive: Primitive, target: i64, space: i64, is_write: bool) -> i64:
    fields = ((primitive.number << 14 | target) << 12 | space) << 1 | i64(is_write)
    return fields << _TAG_BITS | _NODE


def fate_token(is_named: bool, is_demanded: bool, is_exposed: bool, rent: int) -> i64:
    flags = i64(is_named) << 2 | i64(is_demanded) << 1 | i64(is_exposed)
    paid: i64 = min(rent // RENT_UNIT, MAX_RENT) if rent else 0
    return (paid << 3 | flags) << _TAG_BITS | _FATE


@final
class Step:
    """A place in the trie. A trace that has been planned ends at a step that holds its plan."""

    def __init__(self, parent: Step | None, token: i64, primitive: Primitive | None) -> None:
        self.parent, self.primitive = parent, primitive
        self.token: i64 = token
        self.latest: Step | None = None  # a loop goes the same way again
        self.others: dict[int, Step] | None = None
        self.plan: object = None


@final
class Trie:
    def __init__(self) -> None:
        self.root, self.size = Step(None, 0, None), 0

    def follow(self, step: Step, token: i64, primitive: Primitive | None = None) -> Step:
        latest = step.latest
        if latest is not None and latest.token == token:
            return latest
        return self._branch(step, token, primitive)

    def _branch(self, step: Step, token: i64, primitive: Primitive | None) -> Step:
        latest = step.latest
        found: Step | None = None
        if latest is not None:
            others = step.others = step.others or {}
            others[latest.token] = latest
            found = others.get(token)
        if found is None:
            found = Step(step, token, primitive)
            self.size += 1
        step.latest = found
        return found


@final
class Slot:
    """A storage. Sizes here and in `Read` are rounded up to their class."""

    def __init__(self, fields: int) -> None:
        self.is_dense, self.kind = bool(fields & 1), fields >> 1 & 3
        self.format, self.size = FORMATS[ALL[fields >> 3 & 15]], 1 << (fields >> 7)
        self.byte_count = self.size * self.format.itemsize
        self.is_named = self.is_demanded = self.is_exposed = False
        self.rent = 0
        self.node: Node | None = None  # that defines it

    def set_fate(self, fields: int) -> None:
        self.is_exposed, self.is_demanded = bool(fields & 1), bool(fields & 2)
        self.is_named, self.rent = bool(fields & 4), fields >> 3


@final
class Read:
    """A view of a storage, which a node reads or writes."""

    def __init__(self, fields: int) -> None:
        self.is_dense, self.is_whole = bool(fields & 1), bool(fields & 2)
        self.distinct, self.size = 1 << (fields >> 2 & 63), 1 << (fields >> 8 & 63)
        self.slot = fields >> 14 & 4095
        # The rest is known only of the views of a result.
        rest = fields >> _RELATION
        self.follows_axes, self.quarters = bool(rest & 1), rest >> 1 & 7
        self.spread = rest >> 4  # if it only broadcasts a dense whole, along these axes


@final
class Node:
    """An operand is the number of a read or, if negative, the complement of a number's place."""

    def __init__(
        self, place: int, primitive: Primitive, fields: int, given: list[int], conflicts: list[int]
    ) -> None:
        self.place, self.primitive, self.conflicts = place, primitive, conflicts
        self.operands, self.target = given, fields >> 13 & 16383
        self.reads = [operand for operand in self.operands if operand >= 0]
        self.is_write = bool(fields & 1)
        self.space = fields >> 1 & 4095  # equal for nodes that run over one shape in one order


@final
class Trace:
    """The tokens that lead to a step, decoded."""

    def __init__(self, end: Step) -> None:
        self.slots: list[Slot] = []
        self.reads: dict[int, Read] = {}
        self.part_count = 0
        self.numbers: list[Format] = []
        self.nodes: list[Node] = []
        path: list[Step] = []
        while end.parent is not None:
            path.append(end)
            end = end.parent
        operands: list[int] = []
        conflicts: list[int] = []
        fates = 0
        for step in reversed(path):
            tag, fields = int(step.token & (1 << _TAG_BITS) - 1), int(step.token >> _TAG_BITS)
            if tag == _SLOT:
                self._declare(Slot(fields))
            elif tag == _READ:
                self.reads[part_read(self.part_count)] = Read(fields)
                self.part_count += 1
            elif tag == _OPERAND:
                operands.append(fields)
            elif tag == _NUMBER:
                operands.append(~len(self.numbers))
                self.numbers.append(FORMATS[ALL[fields]])
            elif tag == _CONFLICT:
                conflicts.append(fields)
            elif tag == _FATE:
                self.slots[fates].set_fate(fields)
                fates += 1
            elif step.primitive is not None:
                self._add(Node(len(self.nodes), step.primitive, fields, operands, conflicts))
                operands, conflicts = [], []

    def _declare(self, slot: Slot) -> None:
        size, spread = slot.size.bit_length() - 1, 0 if slot.is_dense else NOT_SPREAD
        own = _relation(spread, 4, True) if slot.kind == RESULT else 0
        fields = _read_fields(len(self.slots), size, size, True, slot.is_dense)
        self.reads[whole_read(len(self.slots))] = Read(own << _RELATION | fields)
        self.slots.append(slot)

    def _add(self, node: Node) -> None:
        self.nodes.append(node)
        if not node.is_write:
            self.slots[self.target_of(node)].node = node
        elif is_part(node.target):
            node.conflicts.append(whole_read(self.target_of(node)))

    def target_of(self, node: Node) -> int:
        return self.reads[node.target].slot

    def live_nodes(self, among: list[Node], is_wanted: list[bool]) -> list[Node]:
        """Those on which the wanted storages depend."""
        is_live, found = list(is_wanted), []
        for node in reversed(among):
            if is_live[self.target_of(node)]:
                found.append(node)
                for read in node.reads:
                    is_live[self.reads[read].slot] = True
        return found[::-1]
