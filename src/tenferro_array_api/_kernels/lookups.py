"""Operations that read an array at computed positions."""

from __future__ import annotations

import functools

from .._dtypes import DType, int32
from . import element, ir
from .element import Element, Elements
from .ir import Value, select
from .operation import Operation


def sorts_before(a: Element, b: Element) -> Value:
    """The order of `sort`, in which NaN comes last."""
    if a.dtype.kind == "b":
        return b & ~a
    return (a < b) | (element.isnan(b) & ~element.isnan(a))


def _read(table: Elements, position: Value, last: Value) -> Element:
    # The clamp keeps a vector's unused lanes, and indices not yet checked, inside the array.
    return table[ir.larger(ir.smaller(position, last), 0)]


@functools.cache
def gather(dtype: DType, index: DType) -> Operation:
    """(position, last valid position) -> the table's element there."""
    return Operation("take", _read, (index, index), dtype, 24, table=dtype)


@functools.cache
def search(dtype: DType, index: DType, right: bool) -> Operation:
    """(value, length of the sorted table) -> where the value would be inserted."""

    def bisect(table: Elements, value: Element, length: Value) -> Value:
        def lies_past(position: Value) -> Value:
            found = table[position]
            return ~sorts_before(value, found) if right else sorts_before(found, value)

        start = ir.Variable(length.like(0), element.parts(value)[0].lanes)
        span = ir.Variable(length)
        with ir.loop():
            left, low = span.get(), start.get()
            ir.leave_unless(ir.any_lane(left > 1))
            middle = low + (left >> 1)
            start.set(select(lies_past(middle), middle, low))
            span.set(left - (left >> 1))
        return start.get() + lies_past(start.get()).to(index)

    return Operation("searchsorted", bisect, (dtype, index), index, 400, table=dtype)


@functools.cache
def row_product(dtype: DType, length: int) -> Operation:
    """(position, *values) -> the dot product of the values and the table from that position on."""

    def multiply(table: Elements, position: Value, *values: Element) -> Element:
        total = table[position] * values[0]
        for k in range(1, length):
            total = element.mad(table[position + k], values[k], total)
        return total

    return Operation("dot", multiply, (int32, *[dtype] * length), dtype, 2 * length, table=dtype)
