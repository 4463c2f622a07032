"""IEEE 754 arithmetic on the words of a float64: to nearest, ties to even, with subnormals.

A result is worked out with spare bits, of which the lowest says whether any further down was set,
and is rounded once. A NaN comes out as on x86-64. float32, which has one word, is only converted.
"""

from __future__ import annotations

import functools
import operator
from typing import NamedTuple

from ..._dtypes import DType, float32, float64, int32, uint32
from .. import ir
from ..ir import Value, select
from .words import SIGN, WORD, Words

_EXPONENT_OF_ZERO = -(1 << 13)  # so low that a product with it is below every number
# A quotient's digits are estimated in float32, to 5.5 ulp, and then lowered by 8.
_QUOTIENT_DIGITS, _QUOTIENT_MARGIN = (18, 18, 18), 2.0**-20
# A root's are shorter, since each leaves the square of its error.
_FIRST_ROOT_DIGITS, _ROOT_DIGITS, _ROOT_MARGIN = 15, (13, 13, 13), 2.0**-17


class _Format(NamedTuple):
    words: int
    exponent_bits: int

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def exponent_place(self) -> int:
        """In the high word."""
        return WORD - 1 - self.exponent_bits

    @property
    def infinity(self) -> int:
        """Its high word."""
        return 2 * self.bias + 1 << self.exponent_place


_SINGLE, _DOUBLE = _Format(1, 8), _Format(2, 11)
_FORMATS = {float32: _SINGLE, float64: _DOUBLE}
_SPARE_BITS = _DOUBLE.exponent_bits
_MANTISSA_BITS = 2 * WORD - 1 - _SPARE_BITS
_INVALID = 0xFFF8 << 48  # the NaN that no operand gave


class _Number(NamedTuple):
    """A finite number taken apart."""

    sign: Value  # as the top bit of a word
    exponent: Value  # of the top bit of the digits, with the bias of float64
    digits: Words


def _format(x: Words) -> _Format:
    return _DOUBLE if len(x.words) == _DOUBLE.words else _SINGLE


def _sign(x: Words) -> Value:
    return x.high & SIGN


def absolute(x: Words) -> Words:
    return x.with_high(x.high & SIGN - 1)


def negative(x: Words) -> Words:
    return x.with_high(x.high ^ SIGN)


def isnan(x: Words) -> Value:
    return absolute(x).upper(1).high > _format(x).infinity


def _is_special(x: Words) -> Value:
    """Infinite or NaN."""
    return absolute(x).high >= _format(x).infinity


def _is_zero(x: Words) -> Value:
    return absolute(x).is_zero


def _infinity(sign: Value, like: Words) -> Words:
    return like.like(0).with_high(sign | _format(like).infinity)


def _quiet(x: Words) -> Words:
    return x.with_high(x.high | 1 << _format(x).exponent_place - 1)


def _with_nans(result: Words, is_invalid: Value, *operands: Words) -> Words:
    """The first NaN among the operands wins."""
    nan, tests = result.like(_INVALID), [isnan(x) for x in operands]
    for x, is_nan in zip(operands[::-1], tests[::-1]):
        nan = nan.unless(is_nan, x)
    return result.unless(functools.reduce(operator.or_, tests, is_invalid), _quiet(nan))


def _fields(x: Words) -> tuple[Value, Words]:
    """The biased exponent, which is 1 for a subnormal, and the mantissa with its leading bit."""
    size, place = absolute(x).high, _format(x).exponent_place
    exponent = ir.larger(size >> place, 1)
    return exponent, x.with_high(size - (exponent - 1 << place))


def _normalised(sign: Value, exponent: Value, digits: Words) -> _Number:
    shift = digits.leading_zeros()
    exponent = select(digits.is_zero, _EXPONENT_OF_ZERO, exponent - shift.to(int32))
    return _Number(sign, exponent, digits << shift)


def _unpacked(x: Words) -> _Number:
    (exponent, digits), form = _fields(x), _format(x)
    offset = form.exponent_bits + _DOUBLE.bias - form.bias
    return _normalised(_sign(x), exponent.to(int32) + offset, digits)


def _packed(sign: Value, exponent: Value, digits: Words) -> Words:
    """The top bit of the digits must be set, unless the biased exponent is its least, 1."""
    form = _format(digits)
    kept, half = digits >> form.exponent_bits, 1 << form.exponent_bits - 1
    goes_up = (digits.low & 2 * half - 1) + (kept.low & 1) > half
    # The leading bit adds 1 to the exponent, and so does a carry out of the mantissa.
    size = kept.with_high(kept.high + (exponent - 1 << form.exponent_place)) + goes_up.to(uint32)
    return size.with_high(size.high | sign).unless(exponent > 2 * form.bias, _infinity(sign, size))


def _rounded(number: _Number, form: _Format = _DOUBLE) -> Words:
    """Of normalised digits, however many."""
    exponent = number.exponent + (form.bias - _DOUBLE.bias)
    least, digits = ir.larger(exponent, 1), number.digits
    digits = Words(0, digits.low) if len(digits.words) < form.words else digits.upper(form.words)
    return _packed(number.sign, least.to(uint32), digits.shrunk((least - exponent).to(uint32)))


def _almost_normalised(sign: Value, exponent: Value, digits: Words) -> _Number:
    """Of digits whose leading bit is one of the top two."""
    is_whole = digits.has_top_bit
    return _Number(sign, exponent - (~is_whole).to(int32), (digits << 1).unless(is_whole, digits))


def _sum(a: Words, b: Words, b_sign: Value) -> Words:
    is_swapped, differ = absolute(a) < absolute(b), _sign(a) != b_sign
    large, small = a.unless(is_swapped, b), b.unless(is_swapped, a)
    (exponent, digits), (lower, added) = _fields(large), _fields(small)
    added = (added << _SPARE_BITS - 1).shrunk(exponent - lower)
    total = (digits << _SPARE_BITS - 1) + added.negated_if(differ)
    # A sum that is subnormal is exact, so it need only not be shifted too far up.
    shift, sign = ir.smaller(total.leading_zeros(), exponent), select(is_swapped, b_sign, _sign(a))
    result = _packed(sign, exponent + 1 - shift, total << shift)
    result = result.unless(total.is_zero, Words(0, _sign(a) & b_sign))
    result = result.unless(_is_special(large), _infinity(sign, a))
    return _with_nans(result, _is_special(small) & differ, a, b)


def add(a: Words, b: Words) -> Words:
    return _sum(a, b, _sign(b))


def subtract(a: Words, b: Words) -> Words:
    return _sum(a, b, _sign(b) ^ SIGN)


def _product(a: Words, b: Words) -> _Number:
    """Exact, in four words. Its leading bit is the third or fourth from the top."""
    x, y = _unpacked(a), _unpacked(b)
    digits = (x.digits >> 1).whole_product(y.digits >> 1)
    return _Number(x.sign ^ y.sign, x.exponent + y.exponent + (3 - _DOUBLE.bias), digits)


def multiply(a: Words, b: Words) -> Words:
    sign, exponent, digits = _product(a, b)
    result = _rounded(_almost_normalised(sign, exponent - 2, digits.upper(2) << 2))
    is_infinite = _is_special(a) | _is_special(b)
    result = result.unless(is_infinite, _infinity(sign, a))
    return _with_nans(result, is_infinite & (_is_zero(a) | _is_zero(b)), a, b)


def multiply_add(a: Words, b: Words, c: Words) -> Words:
    product, term = _product(a, b), _unpacked(c)
    term = _Number(term.sign, term.exponent + 2, Words(0, 0, *(term.digits >> 2).words))
    gap, differ = product.exponent - term.exponent, product.sign != term.sign
    is_swapped = gap < 0
    added = term.digits.unless(is_swapped, product.digits).shrunk(abs(gap).to(uint32))
    total = product.digits.unless(is_swapped, term.digits) + added.negated_if(differ)
    sign = select(is_swapped, term.sign, product.sign) ^ _sign(total)
    sign = select(total.is_zero, product.sign & term.sign, sign)
    exponent = select(is_swapped, term.exponent, product.exponent)
    result = _rounded(_normalised(sign, exponent, total.negated_if(total.has_top_bit)))
    is_infinite = _is_special(a) | _is_special(b)
    result = result.unless(_is_special(c), c).unless(is_infinite, _infinity(product.sign, a))
    is_invalid = is_infinite & (_is_zero(a) | _is_zero(b) | (_is_special(c) & differ))
    return _with_nans(result, is_invalid, a, b, c)


def divide(a: Words, b: Words) -> Words:
    """Long division, in which no digit is too large and the rest stays below twice the divisor."""
    x, y = _unpacked(a), _unpacked(b)
    rest, divisor, quotient = x.digits >> _SPARE_BITS, y.digits >> _SPARE_BITS, a.like(0)

    def leading(digits: Words) -> Value:
        return (digits >> 2 * WORD - _SPARE_BITS + 1 - WORD).low.to(float32)

    inverse = (1 - _QUOTIENT_MARGIN) / leading(divisor)
    for count in _QUOTIENT_DIGITS:
        digit = (leading(rest) * inverse * 2.0**count).to(uint32)
        quotient, rest = (quotient << count) + digit, (rest << count) - divisor * digit
    quotient = quotient + (divisor <= rest).to(uint32)
    digits = quotient << 2 * WORD - 1 - sum(_QUOTIENT_DIGITS)
    digits, sign = digits.marked(~(rest.is_zero | (rest == divisor))), x.sign ^ y.sign
    result = _rounded(_almost_normalised(sign, x.exponent - y.exponent + _DOUBLE.bias, digits))
    result = result.unless(_is_special(b), Words(0, sign))
    result = result.unless(_is_special(a) | _is_zero(b), _infinity(sign, a))
    return _with_nans(result, (_is_special(a) & _is_special(b)) | (_is_zero(a) & _is_zero(b)), a, b)


def sqrt(a: Words) -> Words:
    """Newton's steps from below, on remainders that are small, and so exact in two words."""
    _, exponent, digits = _unpacked(a)
    # The square lies in [1, 4), and has as many places after its point as a mantissa.
    square = (digits >> _SPARE_BITS - 1).unless((exponent & 1) == 1, digits >> _SPARE_BITS)
    rough, places = (
        ir.unary("sqrt", square.estimate() * 2.0**-_MANTISSA_BITS),
        _FIRST_ROOT_DIGITS - 1,
    )
    root, slope = (
        a.like((rough * ((1 - _ROOT_MARGIN) * 2.0**places)).to(uint32)),
        (1 - _ROOT_MARGIN) / rough,
    )

    def remainder() -> tuple[Words, int]:
        """And its places after the point."""
        excess = 2 * places - _MANTISSA_BITS
        if excess < 0:
            return square - (root * root << -excess), _MANTISSA_BITS
        return (square << excess) - root * root, 2 * places

    for count in _ROOT_DIGITS:
        rest, point = remainder()
        places += count
        root = (root << count) + (rest.estimate() * slope * 2.0 ** (places - point - 1)).to(uint32)
    rest, step = remainder()[0], (root << 1) + 1
    digits = (root + (step <= rest).to(uint32)) << 2 * WORD - 1 - places
    halved = (exponent + _DOUBLE.bias >> 1).to(uint32)
    result = _packed(a.low.like(0), halved, digits.marked(~(rest.is_zero | (rest == step))))
    result = result.unless(_is_zero(a) | _is_special(a), a)
    return _with_nans(result, a.has_top_bit & ~_is_zero(a), a)


def floor(x: Words) -> Words:
    power = _fields(x)[0] - _DOUBLE.bias  # which wraps if it is negative
    fraction = x.like((1 << _MANTISSA_BITS) - 1) >> ir.smaller(power, _MANTISSA_BITS)
    whole = x.unless(x.has_top_bit, x + fraction) & ~fraction
    minus_one = Words(0, SIGN | _DOUBLE.bias << _DOUBLE.exponent_place)
    small = Words(0, _sign(x)).unless(x.has_top_bit & ~_is_zero(x), minus_one)
    return whole.unless(power >= SIGN, small)


def _are_zeros(a: Words, b: Words) -> Value:
    return _is_zero(a | b)


def equal(a: Words, b: Words) -> Value:
    return ((a == b) & ~isnan(a)) | _are_zeros(a, b)


def less(a: Words, b: Words) -> Value:
    is_before = select((a | b).has_top_bit, b < a, a < b)
    return is_before & ~(isnan(a) | isnan(b) | _are_zeros(a, b))


def less_equal(a: Words, b: Words) -> Value:
    return less(a, b) | equal(a, b)


def resized(x: Words, dtype: DType) -> Words:
    """A float32 as a float64, or the reverse."""
    form, own = _FORMATS[dtype], _format(x)
    result, fraction = _rounded(_unpacked(x), form), x << own.exponent_bits + 1
    fraction = Words(0, fraction.low) if form is _DOUBLE else Words(fraction.high)
    special = _infinity(_sign(x), result) | fraction >> form.exponent_bits + 1
    return result.unless(_is_special(x), special.unless(isnan(x), _quiet(special)))


def from_integer(x: Words, is_signed: bool, dtype: DType) -> Words:
    sign, size = (_sign(x), x.negated_if(x.has_top_bit)) if is_signed else (x.low.like(0), x)
    exponent = ir.constant(_DOUBLE.bias + x.bits - 1, int32)
    return _rounded(_normalised(sign, exponent, size), _FORMATS[dtype])


def to_integer(x: Words) -> Words:
    """Towards zero, in two words. It must fit them."""
    (exponent, digits), form = _fields(x), _format(x)
    digits = digits if form is _DOUBLE else Words(0, digits.low)
    shift = (form.bias + digits.bits - 1 - exponent) & digits.bits - 1
    size = (digits << form.exponent_bits >> shift).unless(exponent < form.bias, 0)
    return size.negated_if(x.has_top_bit)
