"""Stencils: loads of one array that lie a few rows and columns from each other."""

from __future__ import annotations

from typing import Final, NamedTuple

from ..._kernels.nest import Axis
from ..._kernels.program import Program
from ..._layout import Layout
from ..fused import Call

_REACH: Final = 6  # rows and columns; each way of lying within that has a kernel of its own
_LARGE: Final = 1 << 21  # elements, from which on that pays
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


def neighbours(call: Call) -> int:
    """A field for each load that lies near an earlier one: which, and how far from it."""
    found = 0
    if call.fused.reduced is not None or call.layouts[0].size < _LARGE:
        return found
    for access in range(1, call.fused.first_store):
        buffer, layout = call.buffers[access], call.layouts[access]
        for source in range(access if buffer is not None else 0):
            if call.buffers[source] is buffer and call.layouts[source].equals(layout):
                distance = int(call.offsets[access] - call.offsets[source])
                if abs(distance) <= min(_REACH * (_row_stride(layout) + 1), 2**30):
                    field = source + 1 << _DISTANCE_BITS | distance + 2**30
                    found |= field << _FIELD_BITS * access
                    break
    return found


def shifts(program: Program, found: int, rows: Axis, row: Axis) -> tuple[Shift, ...]:
    """Of what `neighbours` has ``found``, along the two fastest axes."""
    known: dict[int, Shift] = {}
    for access in range(len(program.inputs) if found else 0):
        field = found >> _FIELD_BITS * access & (1 << _FIELD_BITS) - 1
        source, distance = (field >> _DISTANCE_BITS) - 1, field % (1 << _DISTANCE_BITS) - 2**30
        stride = rows.strides[access]
        if not field or row.strides[access] != 1 or stride <= 2 * _REACH or source in known:
            continue
        down, across = divmod(distance + _REACH, stride)
        is_near = abs(down) <= _REACH and across <= 2 * _REACH
        if is_near and program.inputs[access] == program.inputs[source]:
            known[access] = Shift(access, source, down, across - _REACH)
    return tuple(known.values())


def load_count(program: Program, found: tuple[Shift, ...], repeats: int) -> int:
    """The distinct loads of a thread that takes so many neighbouring rows."""
    places = {access: (access, 0, 0) for access in range(len(program.inputs))}
    places |= {shift.access: shift[1:] for shift in found}
    return len(
        {(a, down + n, across) for a, down, across in places.values() for n in range(repeats)}
    )
