"""The folds of floats. None of them loses to overflow on the way a result that its dtype can hold."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import element, functions, ir
from .element import Element
from .folds import Fold, Scales, Total
from .ir import Value, select
from .math import floats, scaled
from .math.scaled import Scaled
from .operation import Operation
from .reducers import Reducer, Term

_HEADROOM = 40  # bits; 2**40 totals that are in range can be added without overflow
_LOST_TERMS = 24  # bits; in a sum of squares that is in range, 2**24 may underflow unnoticed
_NOISE = 16  # ulps of a sum of squares, below which what is left of it is rounding error
_SCALED_COST = 2  # of a term, in float32 additions
_SPLIT_COST = 8


@functools.cache
def _adder(real: DType, count: int) -> Reducer:
    def add(a: Term, b: Term) -> Term:
        return list(map(operator.add, a, b))

    return Reducer("sum", (real,) * count, (0,) * count, add, functions.add)


class _Sums(Fold):
    """Real sums side by side, each of some power of the scaled operands.

    The first few each choose a scale, and the others follow the first. The scale is `_down` for a
    large total and, if small terms are squared, its reciprocal for a small total. A sum of power 0
    counts terms, and is never scaled.
    """

    def __init__(self, name: str, dtype: DType, powers: Sequence[int], scale_count: int) -> None:
        real = dtypes.component(dtype)
        super().__init__(_adder(real, len(powers)))
        self.name, self.rounded, self.inputs, self.dtypes = name, dtype, (dtype,), (dtype,)
        self._powers, self.scale_count, self._has_small = powers, scale_count, 2 in powers
        self.joins = _adder(real, len(powers) * (1 + bool(scale_count) + self._has_small))
        self.packed, self.planes = (real,), len(powers) + scale_count
        info = np.finfo(real)
        self._large = 2.0 ** (info.maxexp - _HEADROOM)
        self._small = 2.0 ** (info.minexp + info.nmant + _LOST_TERMS)
        # The smallest subnormal, scaled up and squared, must be normal.
        self._down = 2.0 ** -(info.maxexp // 2 + info.nmant if self._has_small else _HEADROOM)

    def _owner(self, member: int) -> int:
        return member if member < self.scale_count else 0

    def is_out_of_range(self, term: Term) -> Value:
        tests = [~(abs(total) < self._large) for total in term[: self.scale_count]]
        return functools.reduce(operator.or_, tests + [term[0] < self._small] * self._has_small)

    def scales_for(self, term: Term) -> Scales:
        one = term[0].like(1)
        usual = select(term[0] < self._small, 1 / self._down, one) if self._has_small else one
        return [select(abs(t) < self._large, usual, self._down) for t in term[: self.scale_count]]

    def _unscaled(self, x: Value, scales: Scales, member: int = 0) -> Value:
        if not scales:
            return x
        scale = scales[self._owner(member)]
        usual = select(scale > 1, self._down, scale) if self._has_small else scale
        return x * select(scale < 1, 1 / self._down, usual)

    def spread(self, total: Total) -> Term:
        """The part of each sum that was in range, the large parts and perhaps the small parts."""
        if not self.scale_count:
            return total.term
        one = total.term[0].like(1)
        scales = [total.scales[self._owner(n)] if p else one for n, p in enumerate(self._powers)]
        return [
            select(compare(scale, 1), value, 0)
            for compare in (operator.eq, operator.lt, *[operator.gt] * self._has_small)
            for scale, value in zip(scales, total.term)
        ]

    def gather(self, spread: Term) -> Total:
        if not self.scale_count:
            return Total(spread)
        ranges = [spread[member :: len(self._powers)] for member in range(len(self._powers))]
        term, scales = [], []
        for member, (usual, large, *small) in enumerate(ranges):
            if not self._powers[member]:
                term.append(usual)
                continue
            deciding, scale = ranges[self._owner(member)], usual.like(1)
            lowered = [usual, *small]
            for _ in range(self._powers[member]):
                lowered = [value * self._down for value in lowered]
            if small:
                is_small = deciding[0] == 0
                usual = select(is_small, small[0], usual + lowered[1])
                scale = select(is_small, 1 / self._down, scale)
            term.append(select(deciding[1] == 0, usual, large + lowered[0]))
            scales.append(select(deciding[1] == 0, scale, self._down))
        return Total(term, scales[: self.scale_count])

    def pack(self, total: Total) -> Term:
        return [*total.term, *total.scales]

    def unpack(self, packed: Term) -> Total:
        return Total(packed[: len(self._powers)], packed[len(self._powers) :])


class _Sum(_Sums):
    def __init__(self, name: str, dtype: DType, counters: int = 0) -> None:
        count = element.part_count(dtype)
        super().__init__(name, dtype, [1] * count + [0] * counters, count)
        self.divisor_count = int(name == "mean")

    def enter(self, operands: Term, scales: Scales) -> Term:
        values = element.parts(operands[0])
        return list(map(operator.mul, values, scales)) if scales else values

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        sums = [value / divisors[0] for value in total.term] if divisors else total.term
        parts = [self._unscaled(value, total.scales, n) for n, value in enumerate(sums)]
        if divisors and total.scales:
            # A mean of finite terms is finite, even if it is rounded up at the very maximum.
            largest = float(np.finfo(self.dtype).max)
            parts = [
                select(
                    floats.isinf(part) & floats.isfinite(own), floats.copysign(largest, own), part
                )
                for part, own in zip(parts, sums)
            ]
        return [element.from_parts(parts)]


class _IntegerMean(_Sums):
    """Adds the upper and lower halves of the integers apart, as a float holds either exactly."""

    divisor_count = 1

    def __init__(self, integer: DType, dtype: DType) -> None:
        super().__init__("mean", dtype, [1, 1], 0)
        self.inputs = (integer,)

    def enter(self, operands: Term, scales: Scales) -> Term:
        (x,) = operands
        half = 1 << 4 * x.dtype.itemsize
        # Rounded to nearest, so that a small negative number has no upper half to cancel.
        lower = ((x + half // 2) & half - 1) - half // 2 if x.dtype.kind == "i" else x & half - 1
        upper = (x >> half.bit_length() - 1) + (lower < 0).to(x.dtype)
        return [upper.to(self.dtype), lower.to(self.dtype)]

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        upper, lower = total.term
        return [(upper * 2.0 ** (4 * self.inputs[0].itemsize) + lower) / divisors[0]]


class _Norm(_Sums):
    def __init__(self, dtype: DType) -> None:
        super().__init__("norm", dtype, [2], 1)
        self.dtypes = self.packed

    def enter(self, operands: Term, scales: Scales) -> Term:
        return [element.magnitude_squared(operands[0] * scales[0] if scales else operands[0])]

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        return [self._unscaled(floats.sqrt(total.term[0]), total.scales)]


class _Variance(_Sums):
    """Of the first operand, from its moments about the second, which lies near its mean.

    The divisors are the number of terms, and that less the correction.
    """

    divisor_count = 2

    def __init__(self, name: str, dtype: DType, counters: int = 0) -> None:
        super().__init__(name, dtype, [2] + [1] * element.part_count(dtype) + [0] * counters, 1)
        self.inputs, self.dtypes = (dtype, dtype), self.packed

    def enter(self, operands: Term, scales: Scales) -> Term:
        x, centre = operands
        if scales:
            # Either the difference or a scaled operand could overflow.
            down, up = ir.smaller(scales[0], 1), ir.larger(scales[0], 1)
            offset = (x * down - centre * down) * up
        else:
            offset = x - centre
        return [element.magnitude_squared(offset), *element.parts(offset)]

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        (squares, *sums), (count, freedom) = total.term, divisors
        left = functools.reduce(operator.sub, [s / count * s for s in sums], squares)
        noise = squares * (_NOISE * float(np.finfo(self.dtype).eps))
        variance = select(left < noise, 0, left) / freedom
        if self.name.endswith("std"):
            return [self._unscaled(floats.sqrt(variance), total.scales)]
        return [self._unscaled(self._unscaled(variance, total.scales), total.scales)]


def _counted(x: Element, term: Term) -> Term:
    """A term and a count of 1, or zeros if ``x`` is NaN."""
    return [select(element.isnan(x), 0, value) for value in (*term, term[0].like(1))]


def _positive(count: Value) -> Value:
    return select(count > 0, count, math.nan)


class _NanMean(_Sum):
    def __init__(self, dtype: DType) -> None:
        super().__init__("nanmean", dtype, counters=1)

    def enter(self, operands: Term, scales: Scales) -> Term:
        return _counted(operands[0], super().enter(operands, scales))

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        *sums, count = total.term
        return super().finish(total._replace(term=sums), [_positive(count)])


class _NanVariance(_Variance):
    """Its one divisor is the correction."""

    divisor_count = 1

    def __init__(self, name: str, dtype: DType) -> None:
        super().__init__(name, dtype, counters=1)

    def enter(self, operands: Term, scales: Scales) -> Term:
        return _counted(operands[0], super().enter(operands, scales))

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        *sums, count = total.term
        freedom = _positive(count - divisors[0])
        return super().finish(total._replace(term=sums), [_positive(count), freedom])


class _Product(Fold):
    """Carries the exponent apart from the mantissa."""

    _NORMAL_BITS = 1 << 30  # with these added, an exponent can pass as a float

    def __init__(self, dtype: DType) -> None:
        real = dtypes.component(dtype)
        members = dtype, dtypes.integer("i", real.itemsize)

        def multiply(a: Term, b: Term) -> Term:
            return list(scaled.normalized(scaled.times(Scaled(*a), Scaled(*b))))

        super().__init__(Reducer("prod", members, (1, 0), multiply))
        # A block has too few mantissas for their product to overflow.
        self.adds = replace(
            self.joins, in_block=lambda a, b: list(scaled.times(Scaled(*a), Scaled(*b)))
        )
        self.inputs = self.dtypes = (dtype,)
        self.packed, self.planes = (real,), element.part_count(dtype) + 1
        self._bias = self._NORMAL_BITS << 8 * (real.itemsize - 4)

    def enter(self, operands: Term, scales: Scales) -> Term:
        def flat(x: Scaled) -> list[Value]:
            return [*element.parts(x.mantissa), x.exponent]

        usual, fails = scaled.split_ordinary(operands[0])
        *mantissa, exponent = ir.rarely(fails, flat(usual), lambda: flat(scaled.split(operands[0])))
        return [element.from_parts(mantissa), exponent]

    def pack(self, total: Total) -> Term:
        mantissa, exponent = total.term
        return [*element.parts(mantissa), (exponent + self._bias).reinterpret(self.packed[0])]

    def unpack(self, packed: Term) -> Total:
        return Total([element.from_parts(packed[:-1]), floats.bits(packed[-1]) - self._bias])

    def finish(self, total: Total, divisors: Sequence[Value]) -> Term:
        return [scaled.joined(Scaled(*total.term))]


OF_NOTHING: dict[str, float] = {"sum": 0, "prod": 1, "norm": 0}
OF_NOTHING |= dict.fromkeys(("mean", "var", "std", "nanmean", "nanvar", "nanstd"), math.nan)


@functools.cache
def fold(name: str, dtype: DType) -> Fold:
    """One of the names in `OF_NOTHING`, for real or complex floats."""
    if name in ("sum", "mean"):
        return _Sum(name, dtype)
    if name in ("var", "std"):
        return _Variance(name, dtype)
    if name.startswith("nan"):
        return _NanMean(dtype) if name == "nanmean" else _NanVariance(name, dtype)
    return _Product(dtype) if name == "prod" else _Norm(dtype)


@functools.cache
def integer_mean(integer: DType, dtype: DType) -> Fold:
    return _IntegerMean(integer, dtype)


@functools.cache
def integer_difference(integer: DType, dtype: DType) -> Operation:
    """Of two integers, as a float that is rounded only once."""

    def subtract(a: Value, b: Value) -> Value:
        is_negative = ir.comparable(a) < ir.comparable(b)
        size = select(is_negative, b - a, a - b).to(dtypes.integer("u", integer.itemsize)).to(dtype)
        return select(is_negative, -size, size)

    return Operation("subtract", subtract, (integer, integer), dtype, 6)


@functools.cache
def written_out(fold: Fold, count: int) -> Operation:
    """(each term's operands in turn, then the divisors) -> what a kernel gives for so few terms."""
    width = len(fold.inputs)

    def compute(*operands: Element) -> Element:
        def add_up(scales: Scales) -> Term:
            total = fold.adds.identity()
            for at in range(0, count * width, width):
                term = fold.enter(list(operands[at : at + width]), scales)
                total = (fold.adds.in_block or fold.adds.combine)(total, term)
            return total

        def finish(term: Term, scales: Scales) -> list[Value]:
            return element.parts(fold.finish(Total(term, scales), operands[count * width :])[0])

        def with_scales() -> list[Value]:
            scales = fold.scales_for(plain)
            return finish(add_up(scales), scales)

        plain = add_up(())
        result = finish(plain, ())
        if fold.scale_count:
            result = ir.rarely(fold.is_out_of_range(plain), result, with_scales)
        return element.from_parts(result)

    operands = fold.inputs * count + (dtypes.component(fold.dtype),) * fold.divisor_count
    cost = count * width * (_SCALED_COST if fold.scale_count else _SPLIT_COST)
    return Operation(fold.name, compute, operands, fold.dtype, cost)
