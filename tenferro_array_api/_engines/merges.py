"""The launches that join the totals of a reduction's chunks."""

from __future__ import annotations

from typing import Any, final

from .. import _layout
from .._kernels.folds import Fold, merging
from .._kernels.nest import Axis
from .._kernels.operation import Operation
from .._kernels.program import LOAD, Program


@final
class Batch:
    """A program that loads planes, and then has some accesses and scalars of the original."""

    def __init__(self, program: Program, layouts: list[_layout.Layout]) -> None:
        self.program, self.layouts = program, layouts
        self.planes: list[tuple[int, int]] = []  # an array's number, and a plane's offset in it
        self.accesses: list[int] = []
        self.scalars: list[int] = []
        self.fused: object = None  # the program, once an engine has run it


def access_count(fold: Fold) -> int:
    """What merging a fold takes of a kernel's accesses."""
    return len(merging(fold).inputs + fold.dtypes)


def _fold_numbers(program: Program, max_accesses: int) -> list[list[int]]:
    """Of each batch. The planner leaves room for a program with finals to be one."""
    batches: list[list[int]] = [[]]
    for number in range(len(program.folds)):
        if sum(access_count(program.reducers[n]) for n in (*batches[-1], number)) > max_accesses:
            batches.append([])
        batches[-1].append(number)
    return batches


@final
class Merge:
    """Each result of ``program`` has an array of planes, and a plane has a row for each chunk."""

    def __init__(
        self, program: Program, kept: list[Axis], chunks: int, span: int, max_accesses: int
    ) -> None:
        self._program, self._kept, self._span = program, kept, span
        self._shape = (chunks, *(axis.extent for axis in kept))
        # The chunks are joined in one order, however many outputs lie side by side.
        self.operand = _layout.strided(self._shape, (1, *[0] * len(kept)))
        self.arrays: list[tuple[int, Any]] = []  # sizes and dtypes
        self.first_result = len(program.inputs) + len(program.stores)
        self.first_divisor = self._next_divisor = sum(map(len, program.scalar_places.values()))
        self.batches = [self._plan(numbers) for numbers in _fold_numbers(program, max_accesses)]

    def _layout_of(self, access: int, between_chunks: int = 0) -> _layout.Layout:
        steps = [axis.strides[access] for axis in self._kept]
        return _layout.strided(self._shape, (between_chunks, *steps))

    def _plan(self, numbers: list[int]) -> Batch:
        program, plane = self._program, self._shape[0] * self._span
        first_array, first_divisor = len(self.arrays), self._next_divisor
        planes: list[tuple[int, int]] = []
        steps: list[tuple[Any, ...]] = []
        folds = []
        for fold in [merging(program.reducers[number]) for number in numbers]:
            arrays = range(len(self.arrays), len(self.arrays) + len(fold.packed))
            folds.append((fold, *range(len(steps), len(steps) + len(fold.inputs))))
            steps += [(LOAD, dtype) for dtype in fold.inputs]
            planes += [(array, n * plane) for n in range(fold.planes) for array in arrays]
            self.arrays += [(fold.planes * plane, dtype) for dtype in fold.packed]
            self._next_divisor += fold.divisor_count
        taken = {old: new for new, old in enumerate(program.needed(program.finish), len(steps))}
        for head, *rest in map(program.steps.__getitem__, taken):
            steps.append((head, *(map(taken.get, rest) if isinstance(head, Operation) else rest)))
        stores = tuple(taken[program.stores[number]] for number in program.finals)
        accesses = program.accesses_of(program.finish)
        accesses += [self.first_result + array for array in range(first_array, len(self.arrays))]
        scalars = [place for step in taken for place in program.scalar_places.get(step, ())]
        layouts = [self._layout_of(-1, self._span)] * len(planes)
        batch = Batch(
            Program(tuple(steps), stores, tuple(folds), tuple(range(len(stores)))),
            layouts + [self._layout_of(access) for access in accesses],
        )
        batch.planes, batch.accesses = planes, accesses
        batch.scalars = scalars + list(range(first_divisor, self._next_divisor))
        return batch
