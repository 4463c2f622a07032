"""Binary exponents as integers, by which elements are scaled exactly and across the whole range."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from .._dtypes import DType, bool_, int32
from . import element, ir
from .element import Element
from .ir import Value
from .math import floats
from .operation import Function, Operation, partials_of

OF_ZERO = -(1 << 14)  # below every other exponent, however that has been shifted
_STEPS = 3  # normal powers of two whose product spans the range, subnormal numbers included


def moderate(dtype: DType) -> int:
    """Numbers with exponents within this of zero can be multiplied in pairs and summed."""
    return int(np.finfo(dtype).maxexp) // 3


def lofty(dtype: DType) -> int:
    """The exponent that leaves most room below it, and above it enough for errors of order 1."""
    return int(np.finfo(dtype).maxexp - np.finfo(dtype).nmant) - 2


def exponent(x: Element) -> Value:
    """Of the larger part. Subnormal numbers share one, and infinity and NaN have the highest."""
    found = []
    for part in element.parts(x):
        form = floats.format_of(part)
        stored = (floats.bits(abs(part)) >> form.mantissa).to(int32)
        found.append(ir.select(part == 0, OF_ZERO, ir.comparable(stored - form.bias)))
    return functools.reduce(ir.larger, found)


def shifted(x: Element, by: Value) -> Element:
    """``x * 2 ** by``."""
    real = element.parts(x)[0]
    form = floats.format_of(real)
    for _ in range(_STEPS):
        step = ir.larger(ir.comparable(ir.smaller(ir.comparable(by), form.bias)), 1 - form.bias)
        x, by = x * floats.power_of_two(step.to(form.signed), real), by - step
    return x


def is_moderate(x: Element) -> Value:
    """Zero is not."""
    size, limit = element.pivot_size(x), 2.0 ** moderate(x.dtype)
    return (size > 1 / limit) & (size < limit)


def bounds(of_row: Callable[[Value], Value], rows: Value) -> tuple[Value, Value]:
    """The lowest and the highest of the rows' exponents."""
    first = of_row(rows.like(0))
    lowest, highest = ir.Variable(first), ir.Variable(first)
    with ir.count(1, rows) as row:
        own = of_row(row)
        lowest.set(ir.smaller(lowest.get(), own))
        highest.set(ir.larger(highest.get(), own))
    return lowest.get(), highest.get()


def row_lift(dtype: DType, own: Value, lowest: Value, highest: Value) -> Value:
    """The shift of a row before elimination, from its exponent and those of all the matrix's rows.

    It goes nearly always up, so nothing underflows. Rows that are alike move as one, which keeps
    the choice of pivots: their differences may be those of a single large column.
    """
    are_alike = highest - lowest <= int(np.finfo(dtype).nmant)
    together = ir.select(abs(highest) < moderate(dtype), 0, lofty(dtype) - highest)
    return ir.select(are_alike, together, lofty(dtype) - own)


@functools.cache
def extraction(dtype: DType) -> Operation:
    return Operation("frexp", exponent, (dtype,), int32, 4)


@functools.cache
def moderation(dtype: DType) -> Operation:
    """Whether an element is zero or has a `moderate` exponent."""

    def test(x: Element) -> Value:
        found = exponent(x)
        return (abs(found) < moderate(dtype)) | (found == OF_ZERO)

    return Operation("frexp", test, (dtype,), bool_, 8)


@functools.cache
def shift(dtype: DType) -> Operation:
    partials = partials_of((lambda t, b: Function.on_arrays(shift(t.dtype), t, b),))
    return Operation("ldexp", shifted, (dtype, int32), dtype, 12, partials=partials)
