"""The launches that join the totals of a reduction's chunks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _layout
from .._kernels.folds import Fold, merging
from .._kernels.nest import Axis
from .._kernels.program import LOAD, Program


class _Batch(NamedTuple):
    program: Program
    layouts: tuple[_layout.Layout, ...]
    reads: list[tuple[int, int]]  # an array's number, and the offset of a plane in it
    writes: list[int]
    divisors: slice


def _batches(folds: list[Fold], max_accesses: int) -> list[list[Fold]]:
    batches: list[list[Fold]] = [[]]
    for fold in folds:
        accesses = sum(len(f.inputs + f.dtypes) for f in (*batches[-1], fold))
        if accesses > max_accesses:
            batches.append([])
        batches[-1].append(fold)
    return batches


class Merge:
    """Each result of ``program`` has an array of planes, and a plane has a row for each chunk."""

    def __init__(
        self, program: Program, kept: list[Axis], chunks: int, span: int, max_accesses: int
    ) -> None:
        shape, steps = (chunks, *(a.extent for a in kept)), [a.strides[-1] for a in kept]
        self._partial = _layout.strided(shape, (span, *steps))
        self._final = _layout.strided(shape, (0, *steps))
        # The chunks are joined in one order, however many outputs lie side by side.
        self.operand = _layout.strided(shape, (1, *[0] * len(kept)))
        self.arrays: list[tuple[int, Any]] = []  # sizes and dtypes
        self.divisor_count = 0
        batches = _batches(list(map(merging, program.reducers)), max_accesses)
        self._batches = [self._plan(folds, chunks * span) for folds in batches]

    def _plan(self, folds: list[Fold], plane: int) -> _Batch:
        first_array, first_divisor = len(self.arrays), self.divisor_count
        reads: list[tuple[int, int]] = []
        steps = []
        for fold in folds:
            arrays = range(len(self.arrays), len(self.arrays) + len(fold.packed))
            steps.append((fold, *range(len(reads), len(reads) + len(fold.inputs))))
            reads += [(array, n * plane) for n in range(fold.planes) for array in arrays]
            self.arrays += [(fold.planes * plane, dtype) for dtype in fold.packed]
            self.divisor_count += fold.divisor_count
        program = Program(tuple((LOAD, d) for fold in folds for d in fold.inputs), (), tuple(steps))
        writes = list(range(first_array, len(self.arrays)))
        layouts = (self._partial,) * len(reads) + (self._final,) * len(writes)
        return _Batch(program, layouts, reads, writes, slice(first_divisor, self.divisor_count))

    def batches(
        self, arrays: Sequence[Any], targets: Sequence[tuple[Any, int]], divisors: list[float]
    ) -> Iterator[tuple[Program, tuple[_layout.Layout, ...], list[Any], list[int], list[float]]]:
        """Each with its layouts, buffers, offsets and divisors. A target is a buffer and an offset."""
        for program, layouts, reads, writes, own in self._batches:
            accesses = [(arrays[n], offset) for n, offset in reads] + [targets[n] for n in writes]
            buffers, offsets = map(list, zip(*accesses))
            yield program, layouts, buffers, offsets, divisors[own]
