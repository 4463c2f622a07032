"""Programs: what a fused kernel computes for each point of its iteration space."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._dtypes import DType, component, computed
from . import element, ir
from .element import Element, Elements
from .folds import Fold, Total, as_fold, finished
from .operation import Operation
from .reducers import Reducer, Term

# Leaves. LOAD reads an array; INDEX is the position that a LOAD with its layout would read.
# FOLDED is the result of one of the program's own folds, whose number follows its dtype.
LOAD, INDEX, SCALAR, FOLDED = "load", "index", "scalar", "folded"
_CHEAP = 64  # float32 additions, beside which one more test would show


class Phase(NamedTuple):
    """One pass over the reduced axes: which of a program's stores and folds it makes."""

    stores: list[int]
    folds: list[int]


@dataclass(frozen=True)
class Program:
    """A structural, hashable description with no sizes or values in it.

    Its *accesses*, each of which gets a layout when it runs, are the LOAD and INDEX leaves, then
    the stores, then the members of each fold's result. Its *scalars* are the SCALAR leaves, then
    each fold's divisors.
    """

    steps: tuple[tuple[Any, ...], ...]  # (leaf, dtype) or (operation, *earlier step numbers)
    stores: tuple[int, ...] = ()  # step numbers
    folds: tuple[tuple[Any, ...], ...] = ()  # (reducer or fold, *step numbers)
    # The stores, by number, that follow from the folds' results and are made once for each.
    finals: tuple[int, ...] = ()
    is_partial: bool = False  # the folds give each chunk's packed total; no divisors, no finals

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.steps, self.stores, self.folds, self.finals, self.is_partial))

    @functools.cached_property
    def partial(self) -> Program:
        return replace(self, is_partial=True)

    @functools.cached_property
    def loads(self) -> list[int]:
        """The accesses that read memory."""
        return [access for access, (leaf, _) in enumerate(self.inputs) if leaf == LOAD]

    @functools.cached_property
    def widest(self) -> int:
        """The bytes of the widest real number that it computes on."""
        used = [self.dtype_of(n) for n in range(len(self.steps))] + self.result_dtypes
        used += [dtype for operation in self.operations for dtype in operation.operands]
        return max(component(computed(dtype)).itemsize for dtype in used)

    def dtype_of(self, number: int) -> DType:
        head = self.steps[number][0]
        return head.dtype if isinstance(head, Operation) else self.steps[number][1]

    @functools.cached_property
    def inputs(self) -> list[tuple[Any, ...]]:
        return [step for step in self.steps if step[0] in (LOAD, INDEX)]

    @functools.cached_property
    def scalar_places(self) -> dict[int, range]:
        """Among the scalars, of each SCALAR step's parts."""
        places, taken = {}, 0
        for number, (head, *rest) in enumerate(self.steps):
            if head == SCALAR:
                places[number] = range(taken, taken := taken + element.part_count(rest[0]))
        return places

    @functools.cached_property
    def operations(self) -> list[Operation]:
        return [step[0] for step in self.steps if isinstance(step[0], Operation)]

    @functools.cached_property
    def reducers(self) -> list[Fold]:
        return [as_fold(fold[0]) for fold in self.folds]

    @functools.cached_property
    def result_dtypes(self) -> list[DType]:
        return [
            d for fold in self.reducers for d in (fold.packed if self.is_partial else fold.dtypes)
        ]

    @functools.cached_property
    def access_dtypes(self) -> list[DType | None]:
        """None for an INDEX, which has no memory."""
        read = [dtype if leaf == LOAD else None for leaf, dtype in self.inputs]
        return [*read, *map(self.dtype_of, self.stores), *self.result_dtypes]

    @functools.cached_property
    def cost(self) -> int:
        return sum(operation.cost for operation in self.operations)

    @functools.cached_property
    def is_cheap(self) -> bool:
        return self.cost <= _CHEAP

    def is_emulated_on(self, target: ir.Target) -> bool:
        """Whether it computes on floats that the target emulates."""
        if not target.emulated:
            return False
        used = [d for op in self.operations if op.cost for d in (*op.operands, op.dtype)]
        used += [fold.rounded for fold in self.reducers if fold.rounded is not None]
        return any(map(target.emulates_float, used))

    @functools.cached_property
    def phases(self) -> list[Phase]:
        """More than one if something reads a fold's result."""
        levels: list[int] = []

        def level_of_fold(number: int) -> int:
            return max(levels[step] for step in self.folds[number][1:])

        for head, *rest in self.steps:
            if isinstance(head, Operation):
                levels.append(max(levels[step] for step in rest))
            else:
                levels.append(level_of_fold(rest[1]) + 1 if head == FOLDED else 0)
        phases = [Phase([], []) for _ in range(max(levels) + 1)]
        for number, step in enumerate(self.stores):
            if number not in self.finals:
                phases[levels[step]].stores.append(number)
        for number in range(len(self.folds)):
            phases[level_of_fold(number)].folds.append(number)
        return [phase for phase in phases if phase.stores or phase.folds]

    @property
    def finish(self) -> Phase:
        """What follows the last pass."""
        return Phase(list(self.finals), [])

    def needed(self, *phases: Phase) -> list[int]:
        """The steps that these phases compute, in order."""
        needed = {self.stores[number] for phase in phases for number in phase.stores}
        needed.update(step for phase in phases for n in phase.folds for step in self.folds[n][1:])
        for number, (head, *rest) in reversed(list(enumerate(self.steps))):
            if number in needed and isinstance(head, Operation):
                needed.update(rest)
        return sorted(needed)

    def inputs_of(self, *phases: Phase) -> list[int]:
        """The accesses that these phases read."""
        leaves = [number for number, step in enumerate(self.steps) if step[0] in (LOAD, INDEX)]
        needed = set(self.needed(*phases))
        return [access for access, number in enumerate(leaves) if number in needed]

    def accesses_of(self, *phases: Phase) -> list[int]:
        """Their inputs and stores."""
        stores = [len(self.inputs) + number for phase in phases for number in phase.stores]
        return self.inputs_of(*phases) + stores

    @functools.cached_property
    def moved(self) -> dict[int, int]:
        """The item size of each access that is read or written at every point."""
        dtypes = {a: self.access_dtypes[a] for a in sorted(self.accesses_of(*self.phases))}
        return {access: dtype.itemsize for access, dtype in dtypes.items() if dtype is not None}

    def is_counted(self, fold: int) -> bool:
        """Whether the last member of a fold's terms is their position."""
        return self.steps[self.folds[fold][-1]][0] == INDEX


class Body:
    """A program inside a kernel being traced. Making one declares its arrays and scalars."""

    def __init__(self, program: Program) -> None:
        self.program = program
        # One for each access; None for an INDEX.
        self.arrays: list[Any] = [d if d is None else Elements(d) for d in program.access_dtypes]
        self._tables = [Elements(op.table) for op in program.operations if op.table is not None]
        self._scalars = [element.parameter(s[1]) for s in program.steps if s[0] == SCALAR]
        self._divisors = [
            [ir.parameter(component(fold.dtype)) for _ in range(fold.divisor_count)]
            for fold in program.reducers
            if not program.is_partial
        ]
        self.folded: dict[int, Term] = {}  # the results of earlier phases
        first_store = len(program.inputs)
        first_result = first_store + len(program.stores)
        self.inputs = range(first_store)
        self.stores = range(first_store, first_result)
        self.results = range(first_result, len(self.arrays))

    def finish(self, number: int, total: Total) -> Term:
        """A fold's result."""
        fold = self.program.reducers[number]
        if self.program.is_partial:
            return fold.pack(total)
        return finished(fold, total, self._divisors[number])

    def placed(self, results: dict[int, Term]) -> Iterator[tuple[int, int, Element]]:
        """The access and the plane to which each member of the folds' results is written."""
        accesses = iter(self.results)
        for number, fold in enumerate(self.program.reducers):
            own = [next(accesses) for _ in fold.dtypes]
            for place, member in enumerate(results[number]):
                yield own[place % len(own)], place // len(own), member

    def evaluate(
        self, inputs: Sequence[Element], phase: Phase | None = None
    ) -> tuple[list[Element], list[Term]]:
        """What to store and each fold's operands, in one phase or in all.

        An input that the phase does not read may be None.
        """
        program = self.program
        phase = phase or Phase([*range(len(program.stores))], [*range(len(program.folds))])
        needed = set(program.needed(phase))
        given, scalars, tables = iter(inputs), iter(self._scalars), iter(self._tables)
        values: list[Element] = []
        for number, (head, *rest) in enumerate(program.steps):
            if isinstance(head, Operation):
                table = [] if head.table is None else [next(tables)]
                operands = [values[step] for step in rest]
                values.append(head.trace(operands, *table) if number in needed else None)
            elif head == FOLDED:
                values.append(self.folded.get(rest[1], [None])[-1])
            elif head == SCALAR:
                values.append(next(scalars))
            else:
                read = next(given)
                values.append(element.cast(read, *rest) if number in needed else None)
        terms = [[values[step] for step in program.folds[number][1:]] for number in phase.folds]
        return [values[program.stores[number]] for number in phase.stores], terms


@functools.lru_cache(maxsize=1024)
def single_step(op: Operation | Reducer | Fold, *leaves: tuple[str, DType]) -> Program:
    step = (op, *range(len(leaves)))
    if isinstance(op, Operation):
        return Program((*leaves, step), (len(leaves),))
    return Program(leaves, (), (step,))
