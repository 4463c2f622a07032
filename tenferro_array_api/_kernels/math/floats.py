"""Bit-level and error-free operations that the elementary functions are built from."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, mad, select
from .coefficients import COEFFICIENTS

Pair = tuple[Value, Value]  # an unevaluated sum, the second much smaller than the first
HEADROOM = 2.0**40  # more than the terms of any array: a sum of terms divided by it stays finite
_Function = TypeVar("_Function", bound=Callable[..., Value])


class Format(NamedTuple):
    mantissa: int  # stored bits
    bias: int
    signed: dtypes.DType
    unsigned: dtypes.DType

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def huge(self) -> float:
        """A sum of a few numbers below this does not overflow."""
        return 2.0 ** (self.bias - 3)


_FORMATS = {
    dtypes.float16: Format(10, 15, dtypes.int16, dtypes.uint16),
    dtypes.float32: Format(23, 127, dtypes.int32, dtypes.uint32),
    dtypes.float64: Format(52, 1023, dtypes.int64, dtypes.uint64),
}


def format_of(x: Value) -> Format:
    return _FORMATS[x.dtype]


def table(name: str, x: Value) -> Any:
    return COEFFICIENTS[x.dtype.name][name]


def native(function: _Function) -> _Function:
    """Use the target's own function of this name, where its math library is good enough."""

    @functools.wraps(function)
    def call(*args: Value) -> Value:
        if ir.target().native_math:
            return ir.pure("call", args[0].dtype, args, function.__name__)
        return function(*args)

    return cast(_Function, call)


def bits(x: Value) -> Value:
    return x.reinterpret(format_of(x).signed)


def bits_of(number: float, like: Value) -> int:
    return int(like.dtype.type(number).view(format_of(like).signed))


def isinf(x: Value) -> Value:
    return abs(x) == math.inf


def isfinite(x: Value) -> Value:
    return abs(x) < math.inf


def signbit(x: Value) -> Value:
    return bits(x) < 0


def flip_sign(x: Value, by: Value) -> Value:
    """``-x`` where the sign bit of ``by`` is set."""
    return (bits(x) ^ (bits(by) & bits_of(-0.0, x))).reinterpret(x.dtype)


def copysign(magnitude: ir.Operand, sign: Value) -> Value:
    return flip_sign(abs(sign.like(magnitude)), sign)


def sqrt(x: Value) -> Value:
    return ir.unary("sqrt", x)


def floor(x: Value) -> Value:
    return ir.unary("floor", x)


def trunc(x: Value) -> Value:
    return flip_sign(floor(abs(x)), x)


def rint(x: Value) -> Value:
    """The nearest integer, ties to even."""
    integral = 2.0 ** format_of(x).mantissa
    return flip_sign(select(abs(x) < integral, (abs(x) + integral) - integral, abs(x)), x)


def nearest_multiple(x: Value, factor: float) -> Pair:
    """``x * factor`` rounded to an integer, as a float and as an integer. For moderate values."""
    shifter = 1.5 * 2.0 ** format_of(x).mantissa
    shifted = mad(x, factor, shifter)
    return shifted - shifter, bits(shifted) - bits_of(shifter, x)


def power_of_two(exponent: Value, like: Value) -> Value:
    """``2 ** exponent`` for an exponent of a normal number."""
    form = format_of(like)
    return ((exponent + form.bias) << form.mantissa).reinterpret(like.dtype)


def scale(x: Value, exponent: Value) -> Value:
    """``x * 2 ** exponent`` in two steps, so that it can overflow or underflow gradually."""
    half = exponent >> 1
    return x * power_of_two(half, x) * power_of_two(exponent - half, x)


def binade(x: Value) -> Value:
    """The power of two at or below a positive ``x``, kept where its reciprocal is normal too."""
    form = format_of(x)
    power = (bits(x) & bits_of(math.inf, x)).reinterpret(x.dtype)
    return ir.smaller(ir.larger(power, form.smallest_normal), 1 / form.smallest_normal)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest degree first. Long ones run as two chains, which halves their latency."""
    if len(coefficients) > 6:
        square = x * x
        even, odd = polynomial(square, coefficients[::2]), polynomial(square, coefficients[1::2])
        return mad(odd, x, even)
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = mad(total, x, coefficient)
    return total


def two_sum(a: Value, b: Value) -> Pair:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    virtual = total - a
    return total, (a - (total - virtual)) + (b - virtual)


def ordered_two_sum(large: Value, small: Value) -> Pair:
    """`two_sum` where ``large`` is zero or no smaller than ``small`` (Dekker)."""
    total = large + small
    return total, small - (total - large)


def _halves(x: Value) -> Pair:
    dropped = format_of(x).mantissa // 2 + 1
    high = ((bits(x) + (1 << dropped - 1)) & -(1 << dropped)).reinterpret(x.dtype)
    return high, x - high


def two_product(a: Value, b: Value) -> Pair:
    """The rounded product and its exact error."""
    product = a * b
    if ir.target().fuses(a.dtype):
        return product, mad(a, b, -product)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def pair_product(a: Pair, b: Sequence[ir.Operand]) -> Pair:
    product, error = two_product(a[0], a[0].like(b[0]))
    return product, mad(a[0], b[1], mad(a[1], b[0], error))


def pair_sum(large: Sequence[ir.Operand], small: Pair) -> Pair:
    total, error = ordered_two_sum(small[0].like(large[0]), small[0])
    return total, error + (small[1] + large[1])


def nextafter(x: Value, towards: Value) -> Value:
    step = select((x < towards) ^ signbit(x), bits(x).like(1), -1)
    tiniest = (bits(towards) & bits_of(-0.0, x)) | 1
    moved = select(x == 0, tiniest, bits(x) + step).reinterpret(x.dtype)
    return select(ir.isnan(x) | ir.isnan(towards), math.nan, select(x == towards, towards, moved))


@native
def hypot(a: Value, b: Value) -> Value:
    """Within 1.5 ulp."""
    bias = format_of(a).bias
    largest, jump = ir.larger(abs(a), abs(b)), 2.0 ** (3 * bias // 4)
    large, small = largest > 2.0 ** (bias // 2 - 2), largest < 2.0 ** (-bias // 3)
    down = select(large, 1 / jump, select(small, jump, a.like(1)))
    up = select(large, jump, select(small, 1 / jump, a.like(1)))
    x, y = a * down, b * down
    return select(isinf(a) | isinf(b), math.inf, sqrt(mad(x, x, y * y)) * up)
