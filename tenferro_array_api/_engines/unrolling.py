"""A program over a tiny axis, as of vectors of x, y and z, is a few programs that share work."""

from __future__ import annotations

from typing import Any

from .. import _layout
from .._kernels.operation import Operation
from .._kernels.program import FOLDED, SCALAR, Program
from .._layout import Layout, Shape

TINY_AXIS = 4


def tiny_axis(operand: Layout, reduced: Shape) -> int | None:
    """Of a reduction: its fastest one, if that is kept."""
    axis = _layout.fastest_axis(operand)
    return None if axis is None or axis in reduced or operand.shape[axis] > TINY_AXIS else axis


def repeating_axis(program: Program, layouts: list[Layout]) -> int | None:
    """Of a map: a tiny one, along which alone an input is broadcast."""
    for axis, extent in enumerate(layouts[0].shape):
        inputs = layouts[: len(program.inputs)]
        if extent <= TINY_AXIS and any(layout.repeats == 1 << axis for layout in inputs):
            return axis
    return None


class Unrolled:
    """The program once for each position along an axis. What does not vary along it is shared."""

    def __init__(self, program: Program, layouts: list[Layout], axis: int) -> None:
        self._given, self._axis = layouts, axis
        self.accesses: list[tuple[int, int]] = []  # of the original, and how far from its offset
        self.tables: list[int] = []  # places among the original's buffers
        self.scalars: list[int] = []
        self._steps: list[tuple[Any, ...]] = []
        pieces = range(layouts[0].shape[axis])
        first = self._copy(program, 0, [])
        numbers = [first, *(self._copy(program, piece, first) for piece in pieces[1:])]
        stores, results = len(program.inputs), len(program.inputs) + len(program.stores)
        for accesses in (range(stores, results), range(results, len(layouts))):
            self.accesses += [self._moved(access, piece) for piece in pieces for access in accesses]
        divisors = sum(fold.divisor_count for fold in program.reducers)
        self.scalars += [*range(-divisors, 0)] * len(pieces)
        self.layouts = [
            _layout.narrowed(layouts[access], axis, 1, 1) for access, _ in self.accesses
        ]
        self.program = Program(
            tuple(self._steps),
            tuple(own[step] for own in numbers for step in program.stores),
            tuple((f[0], *[own[n] for n in f[1:]]) for own in numbers for f in program.folds),
            tuple(piece * len(program.stores) + n for piece in pieces for n in program.finals),
        )

    def _moved(self, access: int, piece: int) -> tuple[int, int]:
        return access, piece * self._given[access].strides[self._axis]

    def _copy(self, program: Program, piece: int, first: list[int]) -> list[int]:
        """The new number of each step, for one position."""
        own: list[int] = []
        access, table = 0, len(self._given)
        for number, (head, *rest) in enumerate(program.steps):
            if isinstance(head, Operation):
                is_new = not piece or any(own[step] != first[step] for step in rest)
                rest = [own[step] for step in rest]
                self.tables += [table] * (is_new and head.table is not None)
                table += head.table is not None
            elif head == SCALAR:
                is_new = not piece
                self.scalars += program.scalar_places[number] if is_new else ()
            elif head == FOLDED:
                is_new, rest = True, [rest[0], piece * len(program.folds) + rest[1]]
            else:
                is_new = not piece or self._moved(access, piece)[1] != 0
                self.accesses += [self._moved(access, piece)] * is_new
                access += 1
            own.append(len(self._steps) if is_new else first[number])
            self._steps += [(head, *rest)] * is_new
        return own
