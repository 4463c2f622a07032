"""Loop nests: the axes of an iteration space, ordered and merged for its accesses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, final

from mypy_extensions import mypyc_attr

from .._dtypes import DType
from .._layout import Layout, Shape, fastest_axis, memory_order, merge_axes
from . import ir
from .ir import Value


class Like(NamedTuple):
    """The stride of an earlier access."""

    access: int


# For each axis and access: the stride if the kernel is specialised on it, else None.
Pattern: TypeAlias = tuple[tuple[int | Like | None, ...], ...]


class Axis(NamedTuple):
    extent: int
    strides: Shape  # one for each access


class Nest(NamedTuple):
    """Slowest axis first. ``kept`` is never empty, nor is ``reduced`` if anything is reduced."""

    kept: list[Axis]
    reduced: list[Axis]
    along_rows: bool = False  # of the `TermOrder`


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class TermOrder:
    """All that a reduction's operand has to say about the order in which its terms are combined."""

    def __init__(self, operand: Layout, reduced: Shape) -> None:
        fastest = fastest_axis(operand)
        self.axes = _walking_order(operand, reduced)  # those longer than 1, slowest first
        self.along_rows = fastest is None or any(axis == fastest for axis in reduced)


def _walking_order(layout: Layout, axes: Shape) -> Shape:
    """In memory order, unless the layout repeats along one of them."""
    long = axes
    for axis in axes:
        if layout.shape[axis] <= 1:
            long = tuple([other for other in long if other != axis])
    if layout.is_row_major or not all(layout.strides[axis] for axis in long):
        return long
    return tuple([axis for axis in memory_order(layout) if axis in long])


def nest(
    layouts: Sequence[Layout], reduced: Shape | None, leader: int, operand: Layout | None = None
) -> Nest:
    """Walk memory in the order of the access ``leader``, but terms in that of their ``operand``."""
    lead = layouts[leader]
    order = _walking_order(lead, tuple(range(lead.rank)))
    if reduced is None:
        return Nest(_merged(layouts, order), [])
    terms, kept = TermOrder(operand or lead, reduced), [a for a in order if a not in reduced]
    return Nest(_merged(layouts, kept), _merged(layouts, terms.axes), terms.along_rows)


def _merged(layouts: Sequence[Layout], axes: Sequence[int]) -> list[Axis]:
    runs = merge_axes(layouts[0].shape, [layout.strides for layout in layouts], axes)
    return [Axis(extent, strides) for extent, strides in runs] or [Axis(1, (0,) * len(layouts))]


def volume(axes: list[Axis]) -> int:
    product = 1
    for axis in axes:
        product *= axis.extent
    return product


def pattern(axes: Sequence[Axis], innermost: Sequence[int] = (0,)) -> Pattern:
    """Specialise on strides of 0, and on the last axis on those in ``innermost``."""
    known = [(0,)] * (len(axes) - 1) + [innermost]
    return tuple([tuple([s if s in k else None for s in a.strides]) for a, k in zip(axes, known)])


def shared(axes: Sequence[Axis], known: Pattern) -> Pattern:
    """Specialise also on which of the other strides are equal."""
    found = []
    for axis, fixed in zip(axes, known):
        own = list(fixed)
        for access, stride in enumerate(axis.strides):
            if own[access] is None and (first := axis.strides.index(stride)) < access:
                own[access] = Like(first)
        found.append(tuple(own))
    return tuple(found)


def arguments(axes: Sequence[Axis], known: Pattern) -> list[int]:
    """The values of the parameters that `Axes` declares."""
    values = []
    for axis, fixed in zip(axes, known):
        values += [axis.extent, *[s for s, f in zip(axis.strides, fixed) if f is None]]
    return values


class Axes:
    """Some axes inside a kernel being traced. Making them declares their parameters."""

    def __init__(self, known: Pattern, index: DType) -> None:
        self.extents: list[Value] = []
        self.strides: list[list[Value | int]] = []
        for fixed in known:
            self.extents.append(ir.parameter(index))
            strides: list[Value | int] = []
            for stride in fixed:
                if isinstance(stride, Like):
                    strides.append(strides[stride.access])
                else:
                    strides.append(ir.parameter(index) if stride is None else stride)
            self.strides.append(strides)

    def moved(self, positions: Sequence[Value], axis: int, steps: Value) -> list[Value]:
        """Each access's position after ``steps`` along one axis."""
        return [at + steps * stride for at, stride in zip(positions, self.strides[axis])]

    def locate(self, positions: Sequence[Value], flat: Value, skipped: int = 0) -> list[Value]:
        """The same for a row-major index into all but the last ``skipped`` axes."""
        for axis in reversed(range(len(self.extents) - skipped)):
            steps = flat % self.extents[axis] if axis else flat
            positions = self.moved(positions, axis, steps)
            flat = flat // self.extents[axis] if axis else flat
        return list(positions)
