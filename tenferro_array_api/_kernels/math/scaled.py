"""Floats as a mantissa and a separate integer exponent, whose products stay in range."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ..._dtypes import DType
from .. import element, ir
from ..element import Element
from ..ir import Value, select
from . import floats

# A 32-bit exponent saturates here, so that a sum of 15 of them does not wrap.
_NARROW_EXPONENT_LIMIT = 1 << 27


class Scaled(NamedTuple):
    """``mantissa * 2 ** exponent``, real or complex.

    It is normal when the mantissa's larger part lies in [1, 2), or is zero, infinite or NaN.
    """

    mantissa: Element
    exponent: Value


def largest_part(x: Element) -> Value:
    return functools.reduce(ir.larger, map(abs, element.parts(x)))


def is_moderate(x: Element) -> Value:
    """Whether ``x`` lies so near 1 that a product of three such numbers stays well in range."""
    size = largest_part(x)
    limit = 2.0 ** (floats.format_of(size).bias // 4)
    return (size > 1 / limit) & (size < limit)


def _exponent(size: Value) -> Value:
    """Of a magnitude that is not subnormal; 0 for zero, infinity and NaN."""
    form = floats.format_of(size)
    biased = (size.reinterpret(form.unsigned) >> form.mantissa).to(form.signed)
    return select((size > 0) & (size < math.inf), biased - form.bias, 0)


def split(x: Element, exponent_dtype: DType | None = None) -> Scaled:
    """Any ``x`` in normal form. The exponent is by default as wide as the float."""
    size = largest_part(x)
    form = floats.format_of(size)
    is_subnormal = size < form.smallest_normal
    boosted = x * select(is_subnormal, 2.0**form.mantissa, size.like(1))
    exponent = _exponent(largest_part(boosted))
    mantissa = element.from_parts([floats.scale(p, -exponent) for p in element.parts(boosted)])
    exponent = select(is_subnormal, exponent - form.mantissa, exponent)
    return Scaled(mantissa, exponent.to(exponent_dtype or form.signed))


def split_ordinary(x: Element) -> tuple[Scaled, Value]:
    """A cheaper `split`, and whether it failed: if the larger part or its reciprocal is not normal."""
    size = largest_part(x)
    form = floats.format_of(size)
    biased = floats.bits(size) >> form.mantissa
    exponent, fails = biased - form.bias, (biased - 1).to(form.unsigned) >= 2 * form.bias - 1
    if x.dtype.kind == "c":
        return Scaled(x * floats.power_of_two(-exponent, size), exponent), fails
    mantissa = floats.bits(x) & ~floats.bits_of(math.inf, x) | floats.bits_of(1, x)
    return Scaled(mantissa.reinterpret(x.dtype), exponent), fails


def times(a: Scaled, b: Scaled) -> Scaled:
    """Not normal: the mantissa can grow by two bits. It rounds as the plain product does."""
    return Scaled(a.mantissa * b.mantissa, a.exponent + b.exponent)


def over(a: Scaled, b: Scaled) -> Scaled:
    """The quotient, which is not normal."""
    return Scaled(a.mantissa / b.mantissa, a.exponent - b.exponent)


def plus(a: Scaled, b: Scaled) -> Scaled:
    """The sum of two real numbers whose mantissas are near 1, or zero. It is not normal."""
    is_a_leading = (b.mantissa == 0) | ((a.mantissa != 0) & (a.exponent > b.exponent))
    exponent = select(is_a_leading, a.exponent, b.exponent)
    first, second = (joined(Scaled(x.mantissa, x.exponent - exponent)) for x in (a, b))
    return Scaled(first + second, exponent)


def normalized(x: Scaled) -> Scaled:
    """Of a product of a few dozen normal factors, or of two moderate ones."""
    size = largest_part(x.mantissa)
    excess = _exponent(size)
    exponent = x.exponent + excess.to(x.exponent.dtype)
    if exponent.dtype.itemsize < 8:
        exponent = _clamped(exponent, _NARROW_EXPONENT_LIMIT)
    return Scaled(x.mantissa * floats.power_of_two(-excess, size), exponent)


def _clamped(exponent: Value, limit: int) -> Value:
    return ir.larger(ir.comparable(ir.smaller(ir.comparable(exponent), limit)), -limit)


def joined(x: Scaled) -> Element:
    """The nearest plain float, for a mantissa that `normalized` could take."""
    parts = element.parts(x.mantissa)
    form = floats.format_of(parts[0])
    exponent = _clamped(x.exponent, 2 * (form.bias - 1)).to(form.signed)
    return element.from_parts([floats.scale(part, exponent) for part in parts])
