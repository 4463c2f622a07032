"""A pair of tensors as ``z = sum(x * y)`` over strided axes, which kernels read through tables.

The axes form four *bundles*, each counted through like one axis. A table gives the offset of each
position of a bundle, so one kernel serves every rank and order of axes, and nothing is transposed.
"""

from __future__ import annotations

import abc
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._dtypes import DType
from .._kernels import ir
from .._kernels.element import Elements
from .._kernels.ir import Value
from .._layout import pieces

X, Y, Z = range(3)
_FLAT = 256  # positions of a bundle that are listed one by one, whatever its length
_HEAD = 4  # fields of a pair before those of its bundles
_FIELDS = 7  # of a bundle
TABLE_PADDING = 16  # entries that a vector may read past the last table


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, int, int]  # in x, y and z. It is summed if the last is 0


Bundle: TypeAlias = list[Axis]  # fastest first


class Arrangement(NamedTuple):
    """How a kernel takes a pair. One group has a block of each bundle but the terms."""

    cost: float  # in microseconds
    recipe: tuple[Any, ...]
    is_swapped: bool  # the second operand is x
    bundles: tuple[Bundle, Bundle, Bundle, Bundle]  # lanes, rows, outer, terms
    blocks: tuple[int, int, int, int]

    @property
    def groups(self) -> int:
        return math.prod(map(pieces, map(volume, self.bundles[:3]), self.blocks))


def volume(axes: Iterable[Axis]) -> int:
    return math.prod([axis.extent for axis in axes])


def size(axes: Iterable[Axis], operand: int) -> int:
    return volume([axis for axis in axes if axis.strides[operand]])


def swapped(axes: Iterable[Axis]) -> list[Axis]:
    return [Axis(extent, (y, x, z)) for extent, (x, y, z) in axes]


def by_stride(axes: Iterable[Axis], *operands: int) -> Bundle:
    """First those that are fast in any of these operands."""
    return sorted(axes, key=lambda axis: min([axis.strides[n] or math.inf for n in operands]))


def roles(axes: Sequence[Axis]) -> tuple[Bundle, Bundle, Bundle, Bundle]:
    """The kept axes of x alone, of y alone and of both, and the summed ones."""
    kept = [axis for axis in axes if axis.strides[Z]]
    larger = X if size(axes, X) >= size(axes, Y) else Y
    return (
        [axis for axis in kept if not axis.strides[Y]],
        by_stride([axis for axis in kept if axis.strides[Y] and not axis.strides[X]], Y, Z),
        [axis for axis in kept if axis.strides[X] and axis.strides[Y]],
        by_stride([axis for axis in axes if not axis.strides[Z]], larger),
    )


def run_length(bundle: Bundle, operand: int) -> int:
    """How many of the first positions are neighbours in an operand."""
    length = 1
    for extent, strides in bundle:
        if strides[operand] != length:
            break
        length *= extent
    return length


def led_by(axes: Iterable[Axis], operand: int, length: int, *others: int) -> Bundle:
    """A run of up to about that length in one operand, then what is fast in it or the others."""
    rest, head = by_stride(axes, operand), list[Axis]()
    while rest and rest[0].strides[operand] == volume(head) < length:
        head.append(rest.pop(0))
    return head + by_stride(rest, operand, *others)


def merged(bundle: Iterable[Axis]) -> Bundle:
    """With neighbours that all operands cross evenly as one axis."""
    runs: Bundle = []
    for axis in bundle:
        if runs and axis.strides == _stepped(runs[-1], runs[-1].extent):
            runs[-1] = Axis(runs[-1].extent * axis.extent, runs[-1].strides)
        else:
            runs.append(axis)
    return runs


def _stepped(axis: Axis, step: int) -> tuple[int, int, int]:
    x, y, z = axis.strides
    return x * step, y * step, z * step


def cut(bundle: Bundle, wanted: int, is_ragged: bool = False) -> tuple[Bundle, Bundle]:
    """Its fast part, with about so many positions, and the rest.

    If it may be ragged, the two together can run past the end of the slowest axis.
    """
    fast, slow = list[Axis](), merged(bundle)
    while slow and (room := wanted // volume(fast)) > 1:
        axis = slow.pop(0)
        if axis.extent <= room:
            fast.append(axis)
            continue
        piece = room if is_ragged and not slow else _divisor_near(axis.extent, room)
        fast += [Axis(piece, axis.strides)] * (piece > 1)
        rest = Axis(pieces(axis.extent, piece), _stepped(axis, piece))
        return fast, [rest] * (rest.extent > 1) + slow
    return fast, slow


def _divisor_near(number: int, wanted: int) -> int:
    small = [n for n in range(1, math.isqrt(number) + 1) if not number % n]
    return min(small + [number // n for n in small], key=lambda n: max(n / wanted, wanted / n))


class Tables:
    """The integers that describe pairs to their kernels.

    A long bundle has two tables for each operand, whose entries add up: one for the positions in a
    period, and one for the periods.
    """

    def __init__(self, flat_terms: int) -> None:
        self.numbers: list[int] = []
        self._flat_terms = flat_terms  # that have a single period
        self._places: dict[object, int] = {}

    def add(self, numbers: Iterable[int]) -> int:
        place = len(self.numbers)
        self.numbers += numbers
        return place

    def add_pair(self, how: Arrangement, starts: Sequence[int], first_group: int) -> int:
        fields = [*starts, first_group]
        flat = _FLAT, _FLAT, _FLAT, self._flat_terms
        for bundle, block, listed in zip(how.bundles, how.blocks, flat):
            count = volume(bundle)
            parts = cut(bundle, max(listed, math.isqrt(count)), True)
            places = [self._offsets(parts, operand) for operand in (X, Y, Z)]
            nearest = [
                min([a.strides[n] for a in bundle if a.strides[n]], default=0) for n in (X, Y)
            ]
            is_fastest = int(nearest[X] == 1) << X | int(nearest[Y] == 1) << Y
            fields += [count, block, volume(parts[0]), is_fastest, *places]
        return self.add(fields)

    def _offsets(self, parts: tuple[Bundle, Bundle], operand: int) -> int:
        key = tuple([tuple([(a.extent, a.strides[operand]) for a in part]) for part in parts])
        if key not in self._places:
            self._places[key] = len(self.numbers)
            for part in key:
                offsets = [0]
                for extent, stride in part:
                    offsets = [n * stride + offset for n in range(extent) for offset in offsets]
                self.numbers += offsets
        return self._places[key]


class Operands:
    """The arguments of a kernel that contracts pairs. It is given a ``count`` of them."""

    def __init__(self, dtype: DType, index: DType) -> None:
        self.x, self.y, self.z = (Elements(dtype) for _ in range(3))
        self.tables = Elements(index)
        self.offsets = [ir.parameter(index) for _ in range(3)]
        self.listing, self.count = ir.parameter(index), ir.parameter(index)


class BundleReader:
    def __init__(self, tables: Elements, at: Value) -> None:
        self.tables = tables
        fields = [tables[at + n] for n in range(_FIELDS)]
        self.count, self.block, self.period, self._is_fastest, *self.places = fields

    def is_fastest(self, operand: int) -> Value:
        """Whether it holds that operand's fastest axis."""
        return (self._is_fastest & 1 << operand) != 0

    def offset(self, operand: int, position: Value) -> Value:
        """A position past the end stands for the last one."""
        position, place = ir.smaller(position, self.count - 1), self.places[operand]
        within, periods = position % self.period, position // self.period
        return self.tables[place + within] + self.tables[place + self.period + periods]


class PairReader:
    """The pair at a place in the tables, and where this group's blocks start."""

    def __init__(self, operands: Operands, at: Value) -> None:
        tables = operands.tables
        self.origins = [tables[at + n] + offset for n, offset in enumerate(operands.offsets)]
        bundles = [BundleReader(tables, at + (_HEAD + n * _FIELDS)) for n in range(4)]
        self.lanes, self.rows, self.outer, self.terms = bundles
        group = ir.group_number().to(at.dtype) - tables[at + (_HEAD - 1)]
        starts = []
        for bundle in (self.rows, self.lanes, self.outer):
            blocks = (bundle.count + bundle.block - 1) // bundle.block
            starts.append(group % blocks * bundle.block)
            group = group // blocks
        self.first_row, self.first_lane, self.first_outer = starts


class Product(NamedTuple):
    """How a GEMM takes a pair: its batch, rows, columns and terms, of which x has the columns."""

    cost: float
    is_swapped: bool
    bundles: tuple[Bundle, Bundle, Bundle, Bundle]
    copied: tuple[bool, ...]  # whether x, y and z need a copy in that order


class Contractor(abc.ABC):
    """A device's ways to contract pairs of one dtype."""

    index_dtype: DType
    threads: int  # of a group
    flat_terms: int
    shares_launches_in_turn: bool  # the pairs of one launch run in turn, or else side by side
    gathered_size: int  # elements of an operand that are copied sooner than a launch is made

    @abc.abstractmethod
    def ways(self, axes: list[Axis]) -> list[Arrangement | Product]: ...

    @abc.abstractmethod
    def partial_sums(self, axes: list[Axis]) -> tuple[int, int]:
        """Into how many parts a sum is cut along its fastest axes, and along its slowest."""

    def suits_gemm(self, batch: int, m: int, n: int, k: int) -> bool:
        """Whether the result should be laid out as a stack of matrices."""
        return False


def gather(dtype: DType, index: DType, count: int) -> None:
    """Copies ``count`` buffers into one more. The tables list each one's size and its place there.

    A group copies a piece of one buffer, or of several in turn.
    """
    ir.trust()
    *sources, target = (Elements(dtype) for _ in range(count + 1))
    tables = Elements(index)
    *offsets, _ = (ir.parameter(index) for _ in range(count + 1))
    listing, pieces, in_turn = (ir.parameter(index) for _ in range(3))
    group, threads = ir.group_number().to(index), ir.group_size()
    first = group % pieces * threads + ir.thread_number().to(index)
    with ir.count(group // pieces, group // pieces + in_turn) as number:
        size, start = tables[listing + 2 * number], tables[listing + 2 * number + 1]
        for own, (source, offset) in enumerate(zip(sources, offsets)):
            with ir.when(number == own), ir.count(first, size, pieces * threads) as position:
                target[start + position] = source[offset + position]
