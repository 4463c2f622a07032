"""Stencils: loads of one array that lie a few rows and columns from each other."""

from __future__ import annotations

import math
from typing import Final, NamedTuple

from ..._kernels.nest import Axis
from ..._kernels.program import Program
from ..._layout import Layout
from ..fused import Call

_REACH: Final = 6  # rows and columns; each way of lying within that has a kernel of its own
_LARGE: Final = 1 << 21  # elements, from which on that pays
_SHORTEST_ROW: Final = 64  # in which threads still lie side by side
_DISTANCE_BITS: Final = 32
_FIELD_BITS: Final = _DISTANCE_BITS + 8


class Shift(NamedTuple):
    """An access reads what an earlier one does, so many rows and columns further on."""

    access: int
    source: int
    down: int
    across: int


def _row_stride(layout: Layout) -> int:
    return min([stride for stride in layout.strides if stride > 1], default=0)


def _field(found: int, access: int) -> int:
    return found >> _FIELD_BITS * access & (1 << _FIELD_BITS) - 1


def neighbours(call: Call) -> int:
    """A field for each load that lies near an earlier one: which, and how far from it."""
    found = 0
    if call.fused.reduced is not None or call.layouts[0].size < _LARGE:
        return found
    for access in range(1, call.fused.first_store):
        buffer, layout = call.buffers[access], call.layouts[access]
        # A broadcast operand may yet be copied into another order.
        for source in range(access if buffer is not None and layout.distinct == layout.size else 0):
            is_alike = call.buffers[source] is buffer and call.layouts[source].equals(layout)
            if is_alike and not _field(found, source):
                distance = int(call.offsets[access] - call.offsets[source])
                if abs(distance) <= min(_REACH * (_row_stride(layout) + 1), 2**30):
                    field = source + 1 << _DISTANCE_BITS | distance + 2**30
                    found |= field << _FIELD_BITS * access
                    break
    return found


def _distances(program: Program, found: int) -> list[Shift]:
    """What `neighbours` has ``found``, all counted across."""
    near = []
    for access in range(len(program.inputs) if found else 0):
        field = _field(found, access)
        source, distance = (field >> _DISTANCE_BITS) - 1, field % (1 << _DISTANCE_BITS) - 2**30
        if field and program.inputs[access] == program.inputs[source]:
            near.append(Shift(access, source, 0, distance))
    return near


def in_rows(program: Program, found: int, vector: Axis) -> list[Axis]:
    """The two axes that were merged into this one, if loads lie whole rows apart."""
    distances = [shift.across for shift in _distances(program, found)]
    length = math.gcd(vector.extent, *distances)
    if not _SHORTEST_ROW <= length < vector.extent or not set(vector.strides) <= {0, 1}:
        return [vector]
    rows = Axis(vector.extent // length, tuple([length * step for step in vector.strides]))
    return [rows, Axis(length, vector.strides)]


def shifts(program: Program, found: int, axes: list[Axis]) -> tuple[Shift, ...]:
    """Along the two fastest axes."""
    near = []
    for access, source, _, distance in _distances(program, found):
        down = 0
        if len(axes) > 1:
            stride = axes[-2].strides[access]
            if axes[-1].strides[access] != 1 or min(stride, axes[-1].extent) < _SHORTEST_ROW:
                continue
            down = (distance + _REACH) // stride
            distance -= down * stride
        if max(abs(down), abs(distance)) <= _REACH:
            near.append(Shift(access, source, down, distance))
    return tuple(near)


def load_count(program: Program, found: tuple[Shift, ...], repeats: int) -> int:
    """The distinct loads of a thread that takes so many neighbouring rows."""
    places = {access: (access, 0, 0) for access in range(len(program.inputs))}
    places |= {shift.access: shift[1:] for shift in found}
    return len(
        {(a, down + n, across) for a, down, across in places.values() for n in range(repeats)}
    )
