"""What the fused GPU kernels share: a thread loads, computes and stores packs of neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._dtypes import DType
from ..._kernels import ir
from ..._kernels.element import Element
from ..._kernels.ir import Value
from ..._kernels.nest import Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Term
from . import hints
from .walks import Walk

THREADS = 256


class Packing(NamedTuple):
    """Each thread takes ``repeats`` packs of ``width`` neighbours, which it moves as one."""

    index_dtype: DType
    width: int = 1
    repeats: int = 1
    is_ragged: bool = False  # the last pack may be partial

    @property
    def whole(self) -> Packing:
        return self._replace(is_ragged=False)


class Point(NamedTuple):
    operands: list[Term]  # for each fold
    counts: Value  # whether it exists


def read(body: Body, access: int, position: Value) -> Element:
    return position if body.arrays[access] is None else body.arrays[access][position]


class Pack:
    """Neighbours along the last axis. A thread has all its packs `load` before any computes."""

    def __init__(
        self,
        body: Body,
        axes: Walk,
        at: list[Value],
        packing: Packing,
        valid: Value,
        left: Value,
        may_store: Value | None = None,
    ) -> None:
        """``left`` counts the elements from the pack's first to the end of a ragged axis."""
        self._may_store = may_store
        self._body, self._at, self._steps = body, at, axes.strides[-1]
        self._packing, self._valid = packing, valid
        moves = [left.like(k) for k in range(packing.width)]
        self._counts = [valid & (move < left) if packing.is_ragged else valid for move in moves]
        self._moves = [ir.smaller(move, left - 1) if packing.is_ragged else move for move in moves]
        self._inputs: dict[int, list[Element]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._inputs

    def load(self, accesses: list[int]) -> None:
        """Those that it does not hold yet."""
        self._inputs |= {a: self._load(a) for a in accesses if a not in self._inputs}

    def _is(self, access: int, step: int) -> bool:
        own = self._steps[access]
        return isinstance(own, int) and own == step

    def _position(self, access: int, k: int) -> Value:
        return self._at[access] + self._moves[k] * self._steps[access] if k else self._at[access]

    def _load(self, access: int) -> list[Element]:
        array, width = self._body.arrays[access], self._packing.width
        if self._is(access, 0):
            return [read(self._body, access, self._at[access])] * width
        if self._is(access, 1) and array is not None:
            return list(array.load(self._at[access], width))
        return [read(self._body, access, self._position(access, k)) for k in range(width)]

    def compute(self, phase: Phase) -> list[Point]:
        """Store, and give each element's operands for the folds."""
        body, width = self._body, self._packing.width
        inputs = [self._inputs.get(access, [None] * width) for access in body.inputs]
        results = [body.evaluate([one[k] for one in inputs], phase) for k in range(width)]
        for place, number in enumerate(phase.stores):
            with ir.when(self._may_store):
                self._write(body.stores[number], [stored[place] for stored, _ in results])
        return [Point(terms, counts) for (_, terms), counts in zip(results, self._counts)]

    def _write(self, access: int, values: Sequence[Element]) -> None:
        array, is_whole, valid = self._body.arrays[access], self._counts[-1], self._valid
        if self._is(access, 1):
            with ir.when(is_whole):
                array.store(self._at[access], values)
            if not self._packing.is_ragged:
                return
            valid = ~is_whole
        for k, (value, counts) in enumerate(zip(values, self._counts)):
            with ir.when(valid & counts):
                array[self._position(access, k)] = value


def computed(packs: list[Pack], program: Program, phase: Phase) -> list[Point]:
    accesses, is_first = program.inputs_of(phase), any(pack.is_empty for pack in packs)
    for pack in packs:
        pack.load(accesses)
    if is_first:
        hints.keep_loads_above()
    return [point for pack in packs for point in pack.compute(phase)]


def begin(
    program: Program, index: DType, *patterns: Pattern
) -> tuple[Body, list[Value], list[Walk]]:
    body = Body(program)
    origin = [ir.parameter(index) for _ in body.arrays]
    return body, origin, [Walk(pattern, index) for pattern in patterns]
