"""Complex products, quotients and whole powers that lose no result to the range of its dtype.

`Complex`'s own operators are the ordinary path. A cheap check finds where they may have failed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from ... import _dtypes as dtypes
from .. import element, ir
from ..element import Complex, choose
from ..ir import Value, select
from . import division, floats, scaled
from .floats import format_of, isfinite, isinf
from .scaled import Scaled


def _repaired(is_suspect: Value, usual: Complex, careful: Callable[[], Complex]) -> Complex:
    return Complex(*ir.rarely(is_suspect, element.parts(usual), lambda: element.parts(careful())))


def _is_finite(z: Complex) -> Value:
    return isfinite(z.real) & isfinite(z.imag)


def _is_zero(z: Complex) -> Value:
    return (z.real == 0) & (z.imag == 0)


def multiply(z: Complex, w: Complex) -> Complex:
    product = z * w
    # Where two overflowed terms cancel to NaN, the other two add up to infinity.
    overflows = isinf(product.real) | isinf(product.imag)

    def shrunken() -> Complex:
        # Both factors of a term that overflowed are too large to underflow here.
        jump = 2.0 ** (format_of(z.real).bias // 2 + 2)
        down = select(overflows, 1 / jump, z.real.like(1))
        again = (z * down) * (w * down) * jump * jump
        pairs = zip(element.parts(product), element.parts(again))
        return Complex(*(select(isfinite(old) | ir.isnan(new), old, new) for old, new in pairs))

    return _repaired(overflows, product, shrunken)


def square(z: Complex) -> Complex:
    return multiply(z, z)


def _any_extreme(*values: Value) -> Value:
    """Whether a product or quotient of three of these could leave the normal range."""
    form, sizes = format_of(values[0]), [abs(x) for x in values]
    limit = 2.0 ** (form.bias // 3 - 1)
    # Less one, the bits of a zero wrap around and so do not count as small.
    least = functools.reduce(ir.smaller, [x.reinterpret(form.unsigned) - 1 for x in sizes])
    is_tiny = least < floats.bits_of(1 / limit, values[0])
    return is_tiny | (functools.reduce(ir.larger, sizes) > limit)


def _scaled_quotient(z: Complex, w: Complex) -> Complex:
    """Each part has its own exponent, since one can be far smaller than the other."""
    a, b, c, d = map(scaled.split, (z.real, z.imag, w.real, w.imag))
    minus_a = Scaled(-a.mantissa, a.exponent)
    real, imag, norm = (
        scaled.plus(scaled.times(p, q), scaled.times(r, s))
        for p, q, r, s in ((a, c, b, d), (b, c, minus_a, d), (c, c, d, d))
    )
    return Complex(*(scaled.joined(scaled.over(part, norm)) for part in (real, imag)))


def divide(z: Complex, w: Complex) -> Complex:
    quotient = z / w

    def careful() -> Complex:
        is_regular = _is_finite(z) & _is_finite(w) & ~_is_zero(w)
        return choose(is_regular, _scaled_quotient(z, w), quotient)

    return _repaired(_any_extreme(z.real, z.imag, w.real, w.imag), quotient, careful)


def reciprocal(z: Complex) -> Complex:
    return divide(element.constant(1, z.dtype), z)


MAX_WHOLE_POWER = 100  # float32 holds this power of a number between sqrt(1/2) and sqrt(2)


def _power_by_products(z: Complex, n: Value) -> Complex:
    product = division.integer_power(z, abs(n))
    return choose(n < 0, element.constant(1, z.dtype) / product, product)


def _checked_power(z: Complex, n: Value, usual: Complex) -> Complex:
    def careful() -> Complex:
        mantissa, exponent = scaled.split(z, dtypes.int32)
        is_large = element.magnitude_squared(mantissa) > 2
        power = _power_by_products(mantissa * select(is_large, 0.5, z.real.like(1)), n)
        shift = (exponent + is_large.to(dtypes.int32)) * n
        parts = [scaled.split(part, dtypes.int32) for part in element.parts(power)]
        again = Complex(*(scaled.joined(Scaled(m, own + shift)) for m, own in parts))
        return choose(_is_finite(z), again, usual)

    def unless_plain() -> Complex:
        return _repaired(is_suspect & ~(_is_zero(z) | element.isnan(z)), usual, careful)

    form, size = format_of(z.real), element.pivot_size(usual)
    is_suspect = ~((size > 1 / form.huge) & (size < form.huge))
    return _repaired(is_suspect, usual, unless_plain)


def whole_power(z: Complex, n: Value) -> Complex:
    """For an int32 ``n`` of magnitude below `MAX_WHOLE_POWER`."""
    return _checked_power(z, n, _power_by_products(z, n))


def cube(z: Complex) -> Complex:
    return _checked_power(z, ir.constant(3, dtypes.int32), z * z * z)


def fourth_power(z: Complex) -> Complex:
    return _checked_power(z, ir.constant(4, dtypes.int32), (z * z) * (z * z))
