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

from .._dtypes import DType, bool_, integer
from . import element, ir, reducers
from .element import Cell, Element
from .ir import Value
from .math import floats
from .reducers import Reducer, Term

Scales: TypeAlias = Sequence[Value]  # powers of two; if there are none, nothing is scaled


class Total(NamedTuple):
    term: Term
    scales: Scales = ()
    is_scaled: Value | None = None  # where this is known to be false, the scales are all 1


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
        is_rounded = first.kind in "fc" and reducer.name in reducers.ROUNDING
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
        """A form in which totals with different scales can be combined.

        It starts with a term of `adds`. Any further members are added, and are nearly always zero.
        """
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


class _Extreme(Fold):
    """The max or min of real floats, by integers in the same order, which are quicker to compare.

    The integers are rotated, so that the NaNs of both signs lie at the winning end.
    """

    def __init__(self, of_floats: Reducer) -> None:
        super().__init__(reducers.reducer(of_floats.name, integer("i", of_floats.dtype.itemsize)))
        self.inputs = self.dtypes = of_floats.dtypes

    def _rotation(self, x: Value) -> int:
        nans_of_one_sign = (1 << floats.format_of(x).mantissa) - 1
        return nans_of_one_sign if self.name == "min" else -nans_of_one_sign

    def enter(self, operands: Term, scales: Scales) -> Term:
        (x,) = operands
        return [_negatives_reversed(floats.bits(x)) + self._rotation(x)]

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        rotation = self._rotation(ir.constant(0, self.dtype))
        return [_negatives_reversed(total.term[0] - rotation).reinterpret(self.dtype)]


def _negatives_reversed(bits: Value) -> Value:
    top = 8 * bits.dtype.itemsize - 1
    return bits ^ (bits >> top & (1 << top) - 1)


@functools.cache
def as_fold(op: Reducer | Fold) -> Fold:
    if isinstance(op, Fold):
        return op
    return _Extreme(op) if op.name in ("max", "min") and op.dtype.kind == "f" else Fold(op)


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

    def anywhere(self, condition: Value) -> Value:
        """Whether it holds for any of the outputs that are taken together."""
        return ir.any_lane(condition)


# (a fold's number, its operands) -> its term. To be called within a sweep, as is `Read`.
Enter: TypeAlias = Callable[[int, Term], Term]
Read: TypeAlias = Callable[[], list[Term]]


def _read(cells: Sequence[Cell]) -> Term:
    return [cell.get() for cell in cells]


def _write(cells: Sequence[Cell], term: Sequence[Element]) -> None:
    for cell, member in zip(cells, term):
        cell.set(member)


def _seldom(condition: Value) -> contextlib.AbstractContextManager[None]:
    return ir.when(ir.pure("unlikely", bool_, (condition,)))


def _rarely(condition: Value, usual: Term, unusual: Callable[[], Term], lanes: int = 1) -> Term:
    cells = [Cell(member, lanes) for member in usual]
    with _seldom(condition):
        _write(cells, unusual())
    return _read(cells)


def _entered(fold: Fold, operands: Term, scales: Scales = ()) -> Term:
    return fold.enter(list(map(element.cast, operands, fold.inputs)), scales)


def finished(fold: Fold, total: Total, divisors: Sequence[Value]) -> Term:
    if total.is_scaled is None or not fold.scale_count:
        return fold.finish(total, divisors)
    usual = fold.finish(Total(total.term), divisors)
    return _rarely(total.is_scaled, usual, lambda: fold.finish(total, divisors))


def take_in_range(
    folds: Sequence[Fold], place: Registers, add_up: Callable[[Enter], Read], is_cheap: bool
) -> Callable[[], list[Total]]:
    """Each fold's total, from one round of ``add_up``, or from a second if the first needs scales.

    A total that was in range keeps scales of 1, and so its bits. What ``add_up`` stores, it may
    store twice. If it ``is_cheap``, each round has its own code, and the first has no test in it.
    """

    def plainly(number: int, operands: Term) -> Term:
        return _entered(folds[number], operands)

    if not any(fold.scale_count for fold in folds):
        unscaled = add_up(plainly)
        return lambda: list(map(Total, unscaled()))
    with place.sweep():
        ones = [[ir.constant(1, d) for d in f.adds.dtypes[: f.scale_count]] for f in folds]
        scales = [list(map(place.cell, own)) for own in ones]
        kept = [list(map(place.cell, fold.adds.identity())) for fold in folds]
    is_scaled = ir.Variable(ir.constant(False, bool_))

    def with_scales(number: int, operands: Term) -> Term:
        return _entered(folds[number], operands, _read(scales[number]))

    def either_way(number: int, operands: Term) -> Term:
        unusual = functools.partial(with_scales, number, operands)
        return _rarely(is_scaled.get(), plainly(number, operands), unusual, place.lanes)

    def take(enter: Enter, may_scale: Value | None) -> None:
        totals = add_up(enter)
        with place.sweep():
            terms = totals()
            _write(sum(kept, []), sum(terms, []))
            if may_scale is None:
                return
            tests = [f.is_out_of_range(term) for f, term in zip(folds, terms) if f.scale_count]
            is_out = functools.reduce(operator.or_, tests)
            is_out = is_out if place.counts is None else is_out & place.counts
            with _seldom(place.anywhere(is_out) & may_scale):
                for fold, term, cells in zip(folds, terms, scales):
                    _write(cells, fold.scales_for(term))
                is_scaled.set(True)

    if is_cheap:
        take(plainly, ir.constant(True, bool_))
        with _seldom(is_scaled.get()):
            take(with_scales, None)
    else:
        with ir.loop():
            is_first = ~is_scaled.get()
            take(either_way, is_first)
            ir.leave_unless(is_first & is_scaled.get())
    return lambda: [Total(_read(k), _read(s), is_scaled.get()) for k, s in zip(kept, scales)]
