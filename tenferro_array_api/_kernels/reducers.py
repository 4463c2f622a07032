"""Reductions: what each one combines, and an accumulator that keeps float sums accurate."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import element, functions, ir
from .element import Cell, Element
from .math import floats
from .operation import Function

# What is combined: one element, or for argmax and argmin an element and its index.
Term: TypeAlias = list[Element]


@dataclass(frozen=True, eq=False, slots=True)
class Reducer:
    """Interned, like operations. The last member of the combined term is the result."""

    name: str
    dtypes: tuple[DType, ...]
    neutral: tuple[Any, ...]
    combine: Callable[[Term, Term], Term]
    function: Function | None = None  # the elementwise form of `combine`
    host: Any = None  # the NumPy ufunc, unless it settles ties otherwise
    follow: Callable[[Term, Term], Term] | None = None  # a cheaper `combine` for rising indices
    in_block: Callable[[Term, Term], Term] | None = None  # a cheaper one for a few terms
    cost: int = 0

    @property
    def dtype(self) -> DType:
        return self.dtypes[-1]

    @property
    def is_float_sum(self) -> bool:
        return self.function is functions.add and self.dtypes[0].kind in "fc"

    def identity(self) -> Term:
        return list(map(element.constant, self.neutral, self.dtypes))

    def term(self, values: Sequence[Element], counts: ir.Value | None = None) -> Term:
        """``values`` in the reducer's dtypes, or the identity where ``counts`` is false."""
        term = list(map(element.cast, values, self.dtypes))
        return term if counts is None else choose(counts, term, self.identity())

    def combine_few(self, terms: Sequence[Term]) -> Term:
        """Pairwise, within a block."""
        if len(terms) == 1:
            return terms[0]
        middle = len(terms) // 2
        halves = self.combine_few(terms[:middle]), self.combine_few(terms[middle:])
        return (self.in_block or self.combine)(*halves)


def choose(condition: ir.Value, yes: Sequence[Element], no: Sequence[Element]) -> Term:
    return [element.choose(condition, a, b) for a, b in zip(yes, no)]


def map_parts(term: Term, function: Callable[[ir.Value], ir.Value]) -> Term:
    return [element.from_parts([*map(function, element.parts(member))]) for member in term]


def cut(term: Term, count: int) -> list[Term]:
    """A vector of terms, as ``count`` narrower ones."""
    if count == 1:
        return [term]
    halves = [map_parts(term, functools.partial(ir.half, which=n)) for n in (0, 1)]
    return [piece for half in halves for piece in cut(half, count // 2)]


def _extreme(dtype: DType, highest: bool) -> Any:
    if dtype.kind in "fc":
        bound = math.inf if highest else -math.inf
        return complex(bound, bound) if dtype.kind == "c" else bound
    return highest if dtype.kind == "b" else dtypes.INTEGER_RANGE[dtype][highest]


_FOLDED: dict[str, tuple[Function, Any]] = {
    "sum": (functions.add, np.add),
    "prod": (functions.multiply, np.multiply),
    "max": (functions.highest, np.maximum),
    "min": (functions.lowest, np.minimum),
    "any": (functions.logical_or, np.logical_or),
    "all": (functions.logical_and, np.logical_and),
    **{
        name: (getattr(functions, name), getattr(np, name))
        for name in "fmax fmin bitwise_and bitwise_or bitwise_xor hypot logaddexp logaddexp2".split()
    },
}
NAMES = {function: name for name, (function, _) in _FOLDED.items()}
ROUNDING = ("sum", "prod", "hypot", "logaddexp", "logaddexp2")  # in whose floats the order shows


def _neutral(name: str, dtype: DType, identity: Any) -> Any:
    if identity is not None:
        return np.asarray(identity).astype(dtype).item()
    if name in ("fmax", "fmin") and dtype.kind in "fc":
        return math.nan
    return _extreme(dtype, name.endswith("min"))


@functools.cache
def reducer(name: str, dtype: DType) -> Reducer:
    function, host = _FOLDED[name]
    operation = function.resolve((dtype, dtype))
    neutral = _neutral(name, dtype, host.identity)
    on_host = host if dtype.kind not in "fc" or name in ("sum", "prod", "any", "all") else None
    return Reducer(
        name, (dtype,), (neutral,), lambda a, b: [operation.trace(a + b)], function, on_host
    )


@functools.cache
def locator(name: str, dtype: DType, index: DType) -> Reducer:
    """argmax or argmin: the first NaN if there is one, else the first extreme."""
    tests = (functions.greater, functions.less_equal)
    tests = tests if name == "argmax" else (functions.less, functions.greater_equal)
    beats, yields = (test.resolve((dtype, dtype)) for test in tests)

    def combine(a: Term, b: Term) -> Term:
        a_nan, b_nan = element.isnan(a[0]), element.isnan(b[0])
        a_wins = beats.trace([a[0], b[0]]) | (a_nan & ~b_nan)
        b_wins = beats.trace([b[0], a[0]]) | (b_nan & ~a_nan)
        return choose(b_wins | (~a_wins & (b[1] < a[1])), b, a)

    def follow(a: Term, b: Term) -> Term:
        return choose(~(yields.trace([b[0], a[0]]) | element.isnan(a[0])), b, a)

    # An element ties with the neutral value only if all do, and then the answer is 0.
    neutral = _extreme(dtype, name == "argmin"), 0
    return Reducer(name, (dtype, index), neutral, combine, follow=follow)


def initial_state(reducer: Reducer) -> Term:
    return reducer.identity() * (2 if reducer.is_float_sum else 1)


def advance(reducer: Reducer, state: Term, term: Term) -> Term:
    if not reducer.is_float_sum:
        return reducer.combine(state, term)
    totals, errors = [], []
    for total, error, member in zip(state, state[len(term) :], term):
        sums, lost = zip(*map(floats.two_sum, element.parts(total), element.parts(member + error)))
        totals.append(element.from_parts(sums))
        errors.append(element.from_parts([ir.select(floats.isfinite(e), e, 0) for e in lost]))
    return totals + errors


def finish(reducer: Reducer, state: Term) -> Term:
    return state[: len(reducer.dtypes)]


class Accumulator:
    """A running total in variables. A ``plain`` one, for a few terms, is not compensated."""

    def __init__(
        self,
        reducer: Reducer,
        lanes: int = 1,
        plain: bool = False,
        cell: Callable[[Element], Any] | None = None,
    ) -> None:
        self.reducer, self._plain = reducer, plain
        initial = reducer.identity() if plain else initial_state(reducer)
        self._cells = [cell(member) if cell else Cell(member, lanes) for member in initial]

    def _state(self) -> Term:
        return [cell.get() for cell in self._cells]

    def add(self, term: Term, is_later: bool = False) -> None:
        """``is_later`` promises that the term's index is above those of the terms so far."""
        reducer, state = self.reducer, self._state()
        if is_later and reducer.follow:
            state = reducer.follow(state, term)
        elif self._plain:
            state = (reducer.in_block or reducer.combine)(state, term)
        else:
            state = advance(reducer, state, term)
        for cell, member in zip(self._cells, state):
            cell.set(member)

    def total(self) -> Term:
        return self._state() if self._plain else finish(self.reducer, self._state())

    def of_lanes(self, lanes: int) -> Term:
        """The total of its lanes, which meet by halves."""
        term = self.total()
        for _ in range(lanes.bit_length() - 1):
            term = self.reducer.combine(*cut(term, 2))
        return term
