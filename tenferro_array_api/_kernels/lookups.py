"""Operations that read an array at computed positions."""

from __future__ import annotations

import functools
import math
from typing import Any

from .._dtypes import DType, computed, int32, int64, summed, uint64
from . import element, ir
from .element import Element, Elements
from .ir import Value, select
from .math import floats
from .operation import Operation


def sorts_before(a: Element, b: Element) -> Value:
    """The order of `sort`, in which NaN comes last."""
    if a.dtype.kind == "b":
        return b & ~a
    if a.dtype.kind == "f":
        return ~((b <= a) | ir.isnan(a))
    return (a < b) | (element.isnan(b) & ~element.isnan(a))


def _read(table: Elements, position: Value, last: Value) -> Element:
    def anywhere() -> Element:
        # The clamp keeps a vector's unused lanes inside the array.
        return table[ir.larger(ir.smaller(position, last), 0)]

    lanes = position.lanes
    if lanes == 1:
        return anywhere()
    # Whole rows and rolled arrays are read in runs, which one load takes far faster than a gather.
    first, found = ir.first_lane(position), element.Cell(element.constant(0, table.dtype), lanes)
    is_run = ~ir.any_lane(position != first + ir.lane_numbers(position.dtype, lanes))
    is_run = is_run & (first >= 0) & (first <= last - (lanes - 1))
    with ir.when(is_run):
        found.set(table.load(first, 1, ir.Lanes(lanes, 1))[0])
    with ir.when(~is_run):
        found.set(anywhere())
    return found.get()


@functools.cache
def advance(index: DType, units: tuple[bool, ...]) -> Operation:
    """(position, then for each axis an index, shift, extent and stride) -> the position that far on.

    An index that is negative after the shift counts from the end. ``units`` marks strides of 1.
    """

    def move(position: Value, *moves: Value) -> Value:
        for axis, is_unit in enumerate(units):
            steps, shift, extent, stride = moves[4 * axis : 4 * axis + 4]
            steps = select(steps < shift, steps + (extent - shift), steps - shift)
            position = position + (steps if is_unit else steps * stride)
        return position

    return Operation("index", move, (index,) * (1 + 4 * len(units)), index, 0)


@functools.cache
def gather(dtype: DType, finder: Operation) -> Operation:
    """(last valid position, then the operands of ``finder``) -> the element that it finds."""

    def read(table: Elements, last: Value, *operands: Value) -> Element:
        return _read(table, finder.body(*operands), last)

    return Operation("take", read, (finder.dtype, *finder.operands), dtype, 12, table=dtype)


def _mean_gap(table: Elements, length: Value) -> Value:
    first, last = (table[at].to(computed(table.dtype)) for at in (length.like(0), length - 1))
    return (last - first) / (length - 1).to(first.dtype)


def _even_guess(table: Elements, value: Value, length: Value) -> Value:
    """Where a float belongs if the table is evenly spaced."""
    gap = _mean_gap(table, length)
    steps = (value - table[length.like(0)]).to(gap.dtype) * (1 / gap) + 1
    count = length.to(gap.dtype)
    return ir.smaller(select(steps < count, ir.larger(steps, 0), count).to(length.dtype), length)


@functools.cache
def search(dtype: DType, index: DType, right: bool, guesses: bool = False) -> Operation:
    """(value, length of the sorted table) -> where the value would be inserted.

    One that ``guesses`` first tries the place that it has in an evenly spaced table of floats.
    """

    def lies_past(table: Elements, value: Element, position: Value) -> Value:
        found = table[position]
        return ~sorts_before(value, found) if right else sorts_before(found, value)

    def bisect(table: Elements, value: Element, length: Value) -> Value:
        start = ir.Variable(length.like(0), element.parts(value)[0].lanes)
        span = ir.Variable(length)
        with ir.loop():
            left, low = span.get(), start.get()
            ir.leave_unless(ir.any_lane(left > 1))
            middle = low + (left >> 1)
            start.set(select(lies_past(table, value, middle), middle, low))
            span.set(left - (left >> 1))
        return start.get() + lies_past(table, value, start.get()).to(index)

    def checked(table: Elements, value: Value, length: Value, at: Value, fallback: Any) -> Value:
        is_early = (at < length) & lies_past(table, value, ir.smaller(at, length - 1))
        is_late = (at > 0) & ~lies_past(table, value, ir.larger(at - 1, 0))
        return ir.rarely(is_early | is_late, [at], lambda: [fallback(table, value, length)], False)[
            0
        ]

    def follow_first_lane(table: Elements, value: Value, length: Value) -> Value:
        """Neighbours often share a place, and loads for one lane are far faster than gathers."""
        if value.lanes == 1:
            return bisect(table, value, length)
        first, at = ir.first_lane(value), ir.Variable(length)
        gap = _mean_gap(table, length)
        with ir.when(~ir.any_lane(abs(value - first).to(gap.dtype) > gap)):
            at.set(bisect(table, first, length))
        return checked(table, value, length, at.get(), bisect)

    def guess(table: Elements, value: Value, length: Value) -> Value:
        return checked(table, value, length, _even_guess(table, value, length), follow_first_lane)

    body, iterations = guess if guesses else bisect, 8 * index.itemsize
    return Operation("searchsorted", body, (dtype, index), index, 400, None, dtype, iterations)


@functools.cache
def row_product(dtype: DType, length: int) -> Operation:
    """(position, *values) -> the dot product of the values and the table from that position on."""

    def multiply(table: Elements, position: Value, *values: Element) -> Element:
        row = (element.cast(table[position + k], wide) for k in range(length))
        total = next(row) * values[0]
        for factor, value in zip(row, values[1:]):
            total = element.mad(factor, value, total)
        return total

    wide = summed(dtype) if dtype.kind == "f" else dtype
    return Operation("dot", multiply, (int32, *[wide] * length), dtype, 2 * length, table=dtype)


@functools.cache
def rank_key(dtype: DType) -> Operation:
    """A real value -> an unsigned integer that sorts as it does."""

    def key(x: Value) -> Value:
        if x.dtype.kind == "f":
            magnitude = floats.bits(abs(x)).to(int64)
            highest = floats.bits_of(math.inf, x) + 1
            x = select(ir.isnan(x), highest, select(x < 0, -magnitude, magnitude))
        return x.to(uint64) if x.dtype.kind == "u" else x.to(int64).to(uint64) ^ 1 << 63

    return Operation("argsort", key, (dtype,), uint64, 6)
