"""From a GPU thread's number to each access's position, in few instructions.

A memory-bound kernel has time for some dozens of instructions for each element, and one division
takes twenty. So it multiplies by a reciprocal instead (Granlund and Montgomery), and accesses with
equal strides share their arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._dtypes import DType, uint32
from ..._kernels import ir, nest
from ..._kernels.emulation.words import high_product
from ..._kernels.ir import Value
from ..._kernels.nest import Axes, Axis, Pattern
from . import hints


def pattern(axes: Sequence[Axis], innermost: Sequence[int] = (0, 1)) -> Pattern:
    return nest.shared(axes, nest.pattern(axes, innermost))


def arguments(axes: Sequence[Axis], known: Pattern) -> list[int]:
    """The values of the parameters that `Walk` declares."""
    values = nest.arguments(axes, known)
    for extent, _ in axes[1:]:
        bits = (extent - 1).bit_length()
        values += [-(-(1 << 31 + bits) // extent), bits]
    return values


class Walk:
    """Some axes inside a kernel being traced. Making one declares their parameters."""

    def __init__(self, known: Pattern, index: DType) -> None:
        self._axes = Axes(known, index)
        self.extents, self.strides = self._axes.extents, self._axes.strides
        self._reciprocals = [(ir.parameter(index), ir.parameter(index)) for _ in known[1:]]

    def _quotient(self, flat: Value, axis: int) -> Value:
        if flat.dtype is not uint32:
            return flat // self.extents[axis]
        factor, bits = self._reciprocals[axis - 1]
        return high_product(flat + flat, factor) >> bits

    def steps(self, flat: Value) -> list[Value]:
        """Along each axis, to a row-major index. If that has 32 bits, its highest is clear."""
        steps = []
        for axis in range(len(self.extents) - 1, 0, -1):
            above = self._quotient(flat, axis)
            steps.append(flat - above * self.extents[axis])
            flat = above
        return [flat, *reversed(steps)]

    def moved(self, positions: Sequence[Value], steps: Sequence[Value]) -> list[Value]:
        """Each access's position after so many steps along each of the last axes."""
        moves = [steps[0].like(0)] * len(positions)
        for axis, count in enumerate(steps, -len(steps)):
            moves = self._axes.moved(moves, axis, count)
        return [at + move for at, move in zip(positions, moves)]

    def locate(self, positions: Sequence[Value], flat: Value, further: int = 0) -> list[Value]:
        """At the row-major index ``flat + further``."""
        if len(self.extents) > 1:
            return self.moved(positions, self.steps(flat + further))
        moves = zip(self.moved(positions, [flat]), self.strides[0])
        return [
            hints.offset(at, further * s) if isinstance(s, int) else at + s * further
            for at, s in moves
        ]
