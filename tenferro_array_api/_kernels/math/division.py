"""Floored division and remainder, as in Python, and integer powers."""

from __future__ import annotations

import math

import numpy as np

from ... import _dtypes as dtypes
from ..._dtypes import DType
from .. import element, ir
from ..element import Element
from ..ir import Value, select
from . import floats
from .floats import Pair, format_of

# Added to this float, an integer of up to so many bits and a sign stands in its lowest bits.
_SHIFTER, _SHIFTED_BITS = 1.5 * 2.0**52, 51
_SHIFTER_BITS = int(np.float64(_SHIFTER).view(np.int64))


def _mantissa_and_exponent(x: Value) -> Pair:
    form = format_of(x)
    word = x.reinterpret(form.unsigned)
    exponent = ir.larger(word >> form.mantissa, 1)
    return word - (exponent - 1 << form.mantissa), exponent


def _long_remainder(x: Value, y: Value, wanted: Value) -> Value:
    """x mod y for finite x >= y > 0, by long division of the mantissas."""
    form = format_of(x)
    (dividend, x_exponent), (divisor, y_exponent) = map(_mantissa_and_exponent, (x, y))
    divisor = ir.larger(divisor, 1)
    rest = ir.Variable(dividend % divisor, wanted.lanes)
    places = ir.Variable(select(wanted, x_exponent - y_exponent, 0))
    with ir.loop():
        left = places.get()
        ir.leave_unless(ir.any_lane(left > 0))
        step = ir.smaller(left, 8 * x.dtype.itemsize - form.mantissa - 1)
        rest.set((rest.get() << step) % divisor)
        places.set(left - step)
    exponent = y_exponent.to(form.signed) - (form.bias + form.mantissa)
    return floats.scale(rest.get().to(form.signed).to(x.dtype), exponent)


def fmod_iterations(dtype: DType) -> int:
    """Each takes as many places as the exponent has bits."""
    return 2 + 2 * np.finfo(dtype).maxexp // np.finfo(dtype).nexp if dtype.kind == "f" else 0


def power_iterations(dtype: DType) -> int:
    """One for each bit of an integer exponent. Real floats take no `integer_power`."""
    return 0 if dtype.kind == "f" else 65


def fmod(a: Value, b: Value) -> Value:
    """The exact remainder with the sign of ``a``."""
    form = format_of(a)
    x, y = abs(a), abs(b)
    # The rounded quotient is at most one too large, and then the remainder comes out negative.
    quotient = floats.floor(x / y)
    product, error = floats.two_product(quotient, y)
    rest = (x - product) - error
    rest = select(rest < 0, rest + y, select(rest >= y, rest - y, rest))
    defined = (x < math.inf) & (y > 0)
    tiny = form.smallest_normal * 2.0 ** (form.mantissa + 2)
    hard = (quotient > 2.0 ** (form.mantissa - 2)) | (y < tiny) | (x > form.huge)
    hard = hard & defined & (x >= y)
    (rest,) = ir.rarely(hard, [rest], lambda: [_long_remainder(x, y, hard)])
    return select(defined, floats.flip_sign(select(x < y, x, rest), a), math.nan)


def _wide_quotient(a: Value, b: Value) -> Value:
    """Of 64-bit vectors, which only AVX-512 and ARM can convert to floats by an instruction."""

    def as_float(n: Value) -> Value:
        return (n + _SHIFTER_BITS).reinterpret(dtypes.float64) - _SHIFTER

    quotient = (floats.trunc(as_float(a) / as_float(b)) + _SHIFTER).reinterpret(a.dtype)
    is_huge = (abs(a) | abs(b)).to(dtypes.uint64) >> _SHIFTED_BITS != 0
    return ir.rarely(is_huge, [quotient - _SHIFTER_BITS], lambda: [a // b])[0]


def truncated_division(a: Value, b: Value) -> Pair:
    """Integer quotient and remainder that never trap. Both are zero for a divisor of zero."""
    is_trivial = (b == 0) | (b == -1) if a.dtype.kind == "i" else b == 0
    divisor = select(is_trivial, 1, b)
    if max(a.lanes, b.lanes) == 1:
        quotient = a // divisor
    elif a.dtype.itemsize == 8:
        quotient = _wide_quotient(a, divisor)
    else:
        # Processors divide vectors only of floats, which is exact for numbers that they hold.
        exact = dtypes.float32 if a.dtype.itemsize < 4 else dtypes.float64
        quotient = (a.to(exact) / divisor.to(exact)).to(a.dtype)
    return select(is_trivial, select(b == 0, 0, -a), quotient), a - quotient * divisor


def truncated_remainder(a: Value, b: Value) -> Value:
    return fmod(a, b) if a.dtype.kind == "f" else truncated_division(a, b)[1]


def _rounds_wrong_way(rest: Value, divisor: Value) -> Value:
    return (rest != 0) & ((rest < 0) ^ (divisor < 0))


def remainder(a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        rest = truncated_division(a, b)[1]
        return select(_rounds_wrong_way(rest, b), rest + b, rest)
    rest = fmod(a, b)
    return floats.copysign(select(_rounds_wrong_way(rest, b), rest + b, rest), b)


def floor_divide(a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        quotient, rest = truncated_division(a, b)
        return quotient - _rounds_wrong_way(rest, b).to(a.dtype)
    rest = fmod(a, b)
    near = (a - rest) / b - _rounds_wrong_way(rest, b).to(a.dtype)
    whole = floats.floor(near)
    whole = floats.copysign(select(near - whole > 0.5, whole + 1, whole), a * b)
    is_usual = floats.isfinite(a) & floats.isfinite(b) & (b != 0)
    return ir.rarely(~is_usual, [whole], lambda: [a / b])[0]


def integer_power(base: Element, exponent: Value) -> Element:
    """``base ** exponent`` by repeated squaring, for an integer exponent that is not negative."""
    lanes = max(value.lanes for value in (*element.parts(base), exponent))
    result = element.Cell(element.constant(1, base.dtype), lanes)
    square, left = element.Cell(base, lanes), ir.Variable(exponent)
    with ir.loop():
        bits, factor, product = left.get(), square.get(), result.get()
        ir.leave_unless(ir.any_lane(bits > 0))
        result.set(element.choose((bits & 1) == 1, product * factor, product))
        square.set(factor * factor)
        left.set(bits >> 1)
    return result.get()
