"""Exponentials, logarithms, powers and the hyperbolic functions."""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, isnan, mad, select
from . import floats
from .floats import Pair, flip_sign, format_of, native, polynomial, sqrt, table

LN2 = math.log(2)


def _exp_range(x: Value) -> float:
    """Past this magnitude, exp is zero or infinite."""
    form = format_of(x)
    return (form.bias + form.mantissa + 2) * LN2


def _saturation(x: Value) -> float:
    """Past this magnitude, exp(-2x) is lost beside 1."""
    return (format_of(x).mantissa + 3) * LN2 / 2


def _exp_parts(x: Value, tail: Value | None = None) -> tuple[Value, Value, Value]:
    """(n, high, rest) with exp(x + tail) = 2**n * (1 + high + rest)."""
    ln2_high, ln2_low = table("ln2", x)
    multiple, n = floats.nearest_multiple(x, 1 / LN2)
    high = mad(multiple, -ln2_high, x)
    low = multiple * -ln2_low if tail is None else mad(multiple, -ln2_low, tail)
    reduced = high + low
    return n, high, mad(reduced * reduced, polynomial(reduced, table("exp", x)), low)


def _clamp(x: Value, limit: float) -> Value:
    return ir.larger(ir.smaller(x, limit), -limit)


@native
def exp(x: Value) -> Value:
    """Within 1 ulp."""
    n, high, rest = _exp_parts(_clamp(x, _exp_range(x)))
    # Processors are slow to underflow, and masked softmaxes ask for it everywhere.
    return floats.scale(select(x < -_exp_range(x), 0, (high + rest) + 1), n)


def exp2(x: Value) -> Value:
    """Within 1.5 ulp, and exact at whole numbers."""
    bounded = _clamp(x, _exp_range(x) / LN2)
    whole, power = floats.nearest_multiple(bounded, 1)
    n, high, rest = _exp_parts((bounded - whole) * LN2)
    return floats.scale(select(x < bounded, 0, (high + rest) + 1), n + power)


def _moderate_expm1(x: Value) -> Value:
    n, high, rest = _exp_parts(x)
    power = floats.power_of_two(n, x)
    return mad(power, rest, mad(power, high, power - 1))


@native
def expm1(x: Value) -> Value:
    """Within 2 ulp."""
    limit = 2 * _saturation(x)
    n, high, rest = _exp_parts(ir.larger(ir.smaller(x, _exp_range(x)), -limit))
    power = floats.power_of_two(n, x)
    moderate = mad(power, rest, mad(power, high, power - 1))
    return select(x == 0, x, select(x > limit, floats.scale((high + rest) + 1, n), moderate))


def _half_exp(x: Value) -> Value:
    """exp(x) / 2 for x >= 0, which stays finite a little longer than exp."""
    n, high, rest = _exp_parts(ir.smaller(x, _exp_range(x)))
    return floats.scale((high + rest) + 1, n - 1)


@native
def sinh(x: Value) -> Value:
    """Within 3 ulp."""
    grown = _moderate_expm1(ir.smaller(abs(x), _exp_range(x)))
    moderate = (grown + grown / (grown + 1)) * 0.5
    return flip_sign(select(abs(x) > _saturation(x), _half_exp(abs(x)), moderate), x)


@native
def cosh(x: Value) -> Value:
    """Within 2 ulp."""
    half = _half_exp(abs(x))
    return half + 0.25 / half


@native
def tanh(x: Value) -> Value:
    """Within 3 ulp."""
    grown = _moderate_expm1(ir.smaller(abs(x), _saturation(x)) * 2)
    return floats.copysign(select(abs(x) > _saturation(x), 1, grown / (grown + 2)), x)


def _split(x: Value) -> Pair:
    """(e, f) with x = 2**e * (1 + f) and 1 + f between sqrt(1/2) and sqrt(2). For x > 0."""
    form = format_of(x)
    subnormal = x < form.smallest_normal
    normal = select(subnormal, x * 2.0**form.mantissa, x)
    root_half = floats.bits_of(math.sqrt(0.5), x)
    shifted = floats.bits(normal) + (floats.bits_of(1, x) - root_half)
    biased = (shifted.to(form.unsigned) >> form.mantissa).to(dtypes.int32).to(x.dtype)
    fraction = ((shifted & (1 << form.mantissa) - 1) + root_half).reinterpret(x.dtype)
    return biased - select(subnormal, form.bias + form.mantissa, x.like(form.bias)), fraction - 1


def _log1p_minus_argument(f: Value, extra: Value) -> Value:
    """log(1 + f) - f + extra, for an f from `_split`."""
    half_square = f * f * 0.5
    if f.dtype is dtypes.float32:
        return mad(f * f * f, polynomial(f, table("log", f)), extra) - half_square
    s = f / (f + 2)
    series = mad(s * s, polynomial(s * s, table("atanh", f)), half_square)
    return mad(s, series, extra) - half_square


def _log_of_split(exponent: Value, f: Value, extra: Value | None = None) -> Value:
    ln2_high, ln2_low = table("ln2", f)
    low = exponent * ln2_low if extra is None else mad(exponent, ln2_low, extra)
    return mad(exponent, ln2_high, _log1p_minus_argument(f, low) + f)


def _with_log_limits(x: Value, logarithm: Value) -> Value:
    edge = select(x == 0, -math.inf, select(x == math.inf, x, math.nan))
    return select((x > 0) & (x < math.inf), logarithm, edge)


@native
def log(x: Value) -> Value:
    """Within 1 ulp."""
    return _with_log_limits(x, _log_of_split(*_split(x)))


def _log_in_base(x: Value, factor: str) -> Value:
    exponent, f = _split(x)
    ln2_high, ln2_low = table("ln2", x)
    high, error = floats.ordered_two_sum(exponent * ln2_high, f)
    low = _log1p_minus_argument(f, mad(exponent, ln2_low, error))
    product, error = floats.pair_product(floats.ordered_two_sum(high, low), table(factor, x))
    return _with_log_limits(x, product + error)


@native
def log2(x: Value) -> Value:
    """Within 1.5 ulp, and exact at powers of two."""
    return _log_in_base(x, "log2_e")


@native
def log10(x: Value) -> Value:
    """Within 1.5 ulp, and exact at powers of ten."""
    return _log_in_base(x, "log10_e")


@native
def log1p(x: Value) -> Value:
    """Within 1.5 ulp."""
    rounded, error = floats.two_sum(x, x.like(1))
    logarithm = _log_of_split(*_split(rounded), error / rounded)
    return select(x == 0, x, _with_log_limits(rounded, logarithm))


def _log_of_double_if_large(x: Value, log1p_argument: Value) -> Value:
    """log(2x) for a large x, where the argument may have overflowed; else log1p of that."""
    large = x > 2.0 ** (format_of(x).mantissa // 2 + 2)
    return log1p(select(large, x - 1, log1p_argument)) + select(large, x.like(LN2), 0)


@native
def asinh(x: Value) -> Value:
    """Within 3 ulp."""
    square = x * x
    return flip_sign(_log_of_double_if_large(abs(x), abs(x) + square / (sqrt(square + 1) + 1)), x)


@native
def acosh(x: Value) -> Value:
    """Within 3 ulp."""
    excess = x - 1
    value = _log_of_double_if_large(x, excess + sqrt(mad(excess, excess, excess * 2)))
    return select(x < 1, math.nan, value)


@native
def atanh(x: Value) -> Value:
    """Within 3 ulp."""
    value = flip_sign(log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x)
    return select(abs(x) > 1, math.nan, value)


def _gap(a: Value, b: Value) -> Value:
    return select(a == b, 0, abs(a - b))


def logaddexp(a: Value, b: Value) -> Value:
    return ir.larger(a, b) + log1p(exp(-_gap(a, b)))


def logaddexp2(a: Value, b: Value) -> Value:
    return ir.larger(a, b) + select(a == b, 1, log1p(exp2(-_gap(a, b))) * (1 / LN2))


def _extended_log(x: Value) -> Pair:
    """log(x) with about 14 more bits than the format has, from 2 atanh(f / (2 + f))."""
    exponent, f = _split(x)
    divisor, divisor_error = floats.ordered_two_sum(x.like(2), f)
    inverse = 1 / divisor
    s = f * inverse
    product, product_error = floats.two_product(s, divisor)
    ratio = s, mad(-s, divisor_error, (f - product) - product_error) * inverse
    square = floats.pair_product(ratio, ratio)
    series = square[0] * polynomial(square[0], table("atanh_tail", x)), x.like(0)
    for term in (table("two_fifths", x), table("two_thirds", x)):
        series = floats.pair_product(floats.pair_sum(term, series), square)
    high, low = floats.pair_product(floats.pair_sum((2, 0), series), ratio)
    ln2_high, ln2_low = table("ln2", x)
    total, error = floats.ordered_two_sum(exponent * ln2_high, high)
    return floats.ordered_two_sum(total, mad(exponent, ln2_low, error + low))


@native
def pow(x: Value, y: Value) -> Value:
    """Within 1 ulp, with the special cases of C99."""
    base = abs(x)
    bounded = _clamp(y, 2.0 ** (format_of(x).mantissa + 12))
    product, tail = floats.pair_product(_extended_log(base), (bounded, 0))
    limit = _exp_range(x)
    n, high, rest = _exp_parts(_clamp(product, limit), select(abs(product) < limit, tail, 0))
    total, error = floats.ordered_two_sum(x.like(1), high)
    magnitude = floats.scale(total + (error + rest), n)
    extreme = select((base > 1) ^ (y > 0), 0, x.like(math.inf))
    magnitude = select((base == 0) | (base == math.inf), extreme, magnitude)
    whole = floats.floor(y) == y
    odd = whole & (floats.floor(y * 0.5) * 2 != y)
    undefined = isnan(x) | isnan(y) | ((x < 0) & floats.isfinite(x) & ~whole)
    result = select(undefined, math.nan, select(odd, flip_sign(magnitude, x), magnitude))
    return select((y == 0) | (x == 1), 1, result)


def power(x: Value, y: Value) -> Value:
    """`pow`, but by exact products for the exponents of moments, which often come as arrays."""
    square, error = floats.two_product(x, x)
    is_cube = y == 3
    high, low = floats.pair_product(
        (square, error), (select(is_cube, x, square), select(is_cube, 0, error))
    )
    # The products' errors must neither overflow nor underflow.
    limit = 2.0 ** (format_of(x).bias // 6)
    is_moderate = (abs(x) < limit) & ((abs(x) > 1 / limit) | (x == 0))
    is_easy = (y == 2) | ((is_cube | (y == 4)) & is_moderate)
    easy = select(y == 2, square, select(x == 0, high, high + low))
    return ir.rarely(~is_easy, [easy], lambda: [pow(x, y)], is_cold=False)[0]
