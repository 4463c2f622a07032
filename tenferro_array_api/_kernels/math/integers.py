"""Common divisors, shifts, counts of bits and decimal rounding of integers."""

from __future__ import annotations

from ... import _dtypes as dtypes
from ..._dtypes import DType
from .. import ir
from ..ir import Value, select
from .division import floor_divide, remainder, truncated_division


def gcd_iterations(dtype: DType) -> int:
    """Two of Euclid's steps at least halve a number."""
    return 2 + 2 * 8 * dtype.itemsize


def gcd(a: Value, b: Value) -> Value:
    lanes = max(a.lanes, b.lanes)
    dividend, divisor = ir.Variable(a, lanes), ir.Variable(b, lanes)
    with ir.loop():
        x, y = dividend.get(), divisor.get()
        ir.leave_unless(ir.any_lane(y != 0))
        dividend.set(select(y == 0, x, y))
        divisor.set(truncated_division(x, y)[1])
    return abs(dividend.get())


def lcm(a: Value, b: Value) -> Value:
    return abs(truncated_division(a, gcd(a, b))[0]) * abs(b)


def bitwise_count(x: Value) -> Value:
    """Of the magnitude: the sums in fields of 2, 4 and 8 bits, and then that of the bytes."""
    size = max(4, x.dtype.itemsize)
    word = abs(x).to(dtypes.integer("u", x.dtype.itemsize)).to(dtypes.integer("u", size))
    ones = (1 << 8 * size) // 255  # in each byte
    word = word - (word >> 1 & 0x55 * ones)
    word = (word & 0x33 * ones) + (word >> 2 & 0x33 * ones)
    return (word + (word >> 4) & 0x0F * ones) * ones >> 8 * (size - 1)


def nearest_multiple(x: Value, unit: Value) -> Value:
    """Of an even ``unit``, with ties going to the even multiple."""
    count, rest, half = floor_divide(x, unit), remainder(x, unit), unit >> 1
    goes_up = (rest > half) | ((rest == half) & ((count & 1) == 1))
    return (count + goes_up.to(x.dtype)) * unit


def _is_full_shift(count: Value) -> Value:
    return (count < 0) | (count >= 8 * count.dtype.itemsize)


def shift_left(x: Value, count: Value) -> Value:
    return select(_is_full_shift(count), 0, x << (count & 8 * x.dtype.itemsize - 1))


def shift_right(x: Value, count: Value) -> Value:
    last = 8 * x.dtype.itemsize - 1
    return select(_is_full_shift(count), x >> last >> 1, x >> (count & last))
