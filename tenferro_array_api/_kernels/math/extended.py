"""Real or complex floats as a mantissa and a separate integer exponent, which cannot overflow."""

from __future__ import annotations

import functools
from typing import TypeAlias

from .. import element, ir
from ..element import Element
from ..ir import Value, select
from . import floats

# The exponent is a signed integer as wide as a part. Zero, infinity and NaN stay in the mantissa.
Extended: TypeAlias = tuple[Element, Value]
MAX_EXPONENT = 1 << 29  # exponents stop here, so that a few of them can be added in 32 bits


def _exponent_field(x: Value) -> Value:
    return floats.bits(abs(x)) >> floats.format_of(x).mantissa


def _split_any(x: Element) -> Extended:
    size = functools.reduce(ir.larger, map(abs, element.parts(x)))
    form = floats.format_of(size)
    normal = _exponent_field(size) - form.bias
    subnormal = _exponent_field(size * 2.0**form.mantissa) - (form.bias + form.mantissa)
    exponent = select(size < form.smallest_normal, subnormal, normal)
    exponent = select(floats.isfinite(size) & (size > 0), exponent, 0)
    return element.from_parts([floats.scale(p, -exponent) for p in element.parts(x)]), exponent


def split(x: Element) -> Extended:
    """Exactly, with the mantissa's larger part from 1 up to 2."""
    values = element.parts(x)
    size = functools.reduce(ir.larger, map(abs, values))
    form = floats.format_of(size)
    exponent = _exponent_field(size) - form.bias
    is_extreme = (exponent + (form.bias - 1)).to(form.unsigned) >= 2 * form.bias - 1
    factor = floats.power_of_two(-exponent, size)

    def carefully() -> list[Value]:
        mantissa, exponent = _split_any(x)
        return [*element.parts(mantissa), exponent]

    *mantissa, exponent = ir.rarely(
        is_extreme, [*(p * factor for p in values), exponent], carefully
    )
    return element.from_parts(mantissa), exponent


def multiply(a: Extended, b: Extended) -> Extended:
    """The rounded product, split again."""
    mantissa, carry = split(a[0] * b[0])
    return mantissa, ir.larger(ir.smaller(a[1] + b[1] + carry, MAX_EXPONENT), -MAX_EXPONENT)


def join(x: Extended) -> Element:
    """The nearest float."""
    values = element.parts(x[0])
    limit = 2 * (floats.format_of(values[0]).bias - 1)
    exponent = ir.larger(ir.smaller(x[1], limit), -limit)
    return element.from_parts([floats.scale(part, exponent) for part in values])
