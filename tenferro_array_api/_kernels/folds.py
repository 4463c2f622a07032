"""Folds: how a kernel takes a reduction's operands to its result.

A fold *enters* its operands as a term, combines terms into a total, and *finishes* that. A total
may come out too large or too small to be accurate. It is then taken a second time, with *scales*.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._dtypes import DType, bool_
from . import element, ir
from .element import Cell, Element
from .ir import Value
from .reducers import Reducer, Term

Scales: TypeAlias = Sequence[Value]  # powers of two; if there are none, nothing is scaled


class Total(NamedTuple):
    term: Term
    scales: Scales = ()


class Fold:
    """Interned, like operations. This base combines its operands as they are."""

    cost = 0
    scale_count = 0
    divisor_count = 0  # numbers that come with each run
    is_merge = False

    def __init__(self, reducer: Reducer) -> None:
        self.name = reducer.name
        self.adds = reducer  # combines terms
        self.joins = reducer  # combines what `spread` gives
        self.inputs = reducer.dtypes
        self.dtypes = reducer.dtypes  # of the result, which is the last, and what comes with it
        self.packed = reducer.dtypes  # of the arrays that `pack` fills
        self.planes = 1  # values in each of those, for one total
        # If the order of the terms shows in the result, the dtype in which they are rounded.
        first = reducer.dtypes[0]
        is_rounded = first.kind in "fc" and reducer.name in ("sum", "prod")
        self.rounded: DType | None = first if is_rounded else None

    @property
    def dtype(self) -> DType:
        return self.dtypes[-1]

    def enter(self, operands: Term, scales: Scales) -> Term:
        return operands

    def is_out_of_range(self, term: Term) -> Value:
        """Of a total that was taken without scales."""
        return ir.constant(False, bool_)

    def scales_for(self, term: Term) -> Scales:
        """Those that bring such a total into range."""
        return ()

    def spread(self, total: Total) -> Term:
        """A form in which totals with different scales can be combined."""
        return total.term

    def gather(self, spread: Term) -> Total:
        return Total(spread)

    def pack(self, total: Total) -> Term:
        """A chunk's total, as it waits in memory to be merged."""
        return total.term

    def unpack(self, packed: Term) -> Total:
        return Total(packed)

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        return total.term


class _Merge(Fold):
    """Of the packed totals of another fold's chunks."""

    is_merge = True

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.joins)
        self._fold, self.name, self.rounded = fold, fold.name, fold.rounded
        self.inputs, self.dtypes = fold.packed * fold.planes, fold.dtypes
        self.packed, self.planes, self.divisor_count = fold.packed, fold.planes, fold.divisor_count

    def enter(self, operands: Term, scales: Scales) -> Term:
        return self._fold.spread(self._fold.unpack(operands))

    def pack(self, total: Total) -> Term:
        return self._fold.pack(self._fold.gather(total.term))

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        return self._fold.finish(self._fold.gather(total.term), divisors)


@functools.cache
def as_fold(op: Reducer | Fold) -> Fold:
    return op if isinstance(op, Fold) else Fold(op)


@functools.cache
def merging(fold: Fold) -> Fold:
    return fold if fold.is_merge else _Merge(fold)


def rounded_dtype(folds: Sequence[Fold]) -> DType | None:
    """Folds that share a kernel agree on it."""
    return next((fold.rounded for fold in folds if fold.rounded is not None), None)


class Registers:
    """Where a kernel keeps running values. Those that lie elsewhere are reached in a `sweep`."""

    def __init__(self, lanes: int = 1, counts: Value | None = None) -> None:
        self.lanes, self.counts = lanes, counts  # which lanes have an output; None for all

    def cell(self, initial: Element) -> Any:
        return Cell(initial, self.lanes)

    def sweep(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def take_in_range(
    folds: Sequence[Fold],
    place: Registers,
    add_up: Callable[[Callable[[], list[Scales]]], Callable[[], list[Term]]],
) -> Callable[[], list[Total]]:
    """Each fold's total, from one round of ``add_up``, or from a second if the first needs scales.

    Scales and totals are passed as functions, to be called within a sweep. A total that was in
    range keeps scales of 1, and so its bits. What ``add_up`` stores, it may store twice.
    """
    if not any(fold.scale_count for fold in folds):
        unscaled = add_up(lambda: [()] * len(folds))
        return lambda: list(map(Total, unscaled()))
    with place.sweep():
        ones = [[ir.constant(1, d) for d in f.adds.dtypes[: f.scale_count]] for f in folds]
        scales = [list(map(place.cell, own)) for own in ones]
    is_first = ir.Variable(ir.constant(True, bool_))

    def read(cells: list[list[Any]]) -> list[Any]:
        return [[cell.get() for cell in own] for own in cells]

    with ir.loop():
        totals = add_up(lambda: read(scales))
        again = ir.Variable(ir.constant(False, bool_))
        with place.sweep():
            terms = totals()
            kept = [list(map(place.cell, term)) for term in terms]
            tests = [f.is_out_of_range(term) for f, term in zip(folds, terms) if f.scale_count]
            is_out = functools.reduce(operator.or_, tests)
            is_out = is_out if place.counts is None else is_out & place.counts
            with ir.when(ir.pure("unlikely", bool_, (ir.any_lane(is_out) & is_first.get(),))):
                for fold, term, cells in zip(folds, terms, scales):
                    for cell, scale in zip(cells, fold.scales_for(term)):
                        cell.set(scale)
                again.set(True)
        ir.leave_unless(again.get())
        is_first.set(False)
    return lambda: list(map(Total, read(kept), read(scales)))


def entered(fold: Fold, operands: Term, scales: Scales, counts: Value | None = None) -> Term:
    """The term, which is neutral where ``counts`` is false."""
    return fold.adds.term(
        fold.enter(list(map(element.cast, operands, fold.inputs)), scales), counts
    )
