"""Elementary functions of a complex argument, with the standard's special cases.

The inverse functions and tanh follow Kahan, "Branch Cuts for Complex Elementary Functions".
"""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from .. import element, ir
from ..element import Complex, choose
from ..ir import Value, isnan, select
from . import complex_arithmetic, floats
from . import exponential as real
from . import trigonometric as circular
from .floats import copysign, flip_sign, format_of, isfinite, isinf


def magnitude(z: Complex) -> Value:
    return floats.hypot(z.real, z.imag)


def _exceeds(z: Complex, limit: float) -> Value:
    return (abs(z.real) > limit) | (abs(z.imag) > limit)


def _is_large(z: Complex) -> Value:
    """Whether 1 is lost beside z."""
    return _exceeds(z, 2.0 ** (format_of(z.real).mantissa + 2))


def _moderating_factor(z: Complex) -> Value:
    """A power of two that keeps the magnitude from overflowing, or from being subnormal."""
    form = format_of(z.real)
    boost = select(_exceeds(z, form.smallest_normal), 1, z.real.like(2.0 ** (form.mantissa + 1)))
    return select(_exceeds(z, form.huge), 0.25, boost)


def sign(z: Complex) -> Complex:
    z = z * _moderating_factor(z)
    length = magnitude(z)
    unit = z / select(element.isnan(z), math.nan, length)
    return choose(length == 0, element.constant(0, z.dtype), unit)


def sqrt(z: Complex) -> Complex:
    form = format_of(z.real)
    huge, ordinary = _exceeds(z, form.huge), _exceeds(z, form.smallest_normal * 8)
    boost = 2.0 ** (form.mantissa + 1)
    scaled = z * select(huge, 0.25, select(ordinary, 1, z.real.like(boost * boost)))
    major = floats.sqrt((abs(scaled.real) + magnitude(scaled)) * 0.5)
    major = major * select(huge, 2, select(ordinary, 1, major.like(1 / boost)))
    minor = select(major == 0, 0, abs(z.imag) / (major * 2))
    left = z.real < 0
    root = Complex(select(left, minor, major), copysign(select(left, major, minor), z.imag))
    return choose(isinf(z.imag), Complex(abs(z.imag), z.imag), root)


def _unless_near_overflow(usual: Complex, direction: Complex, x: Value, weight: float) -> Complex:
    """``usual``, or else ``direction * weight * exp(x)``, which a small part can bring in range."""
    limit = (format_of(x).bias - 1) * real.LN2

    def in_stages() -> list[Value]:
        is_far = x > 2 * limit
        root = real.exp(x * select(is_far, 0.25, x.like(0.5)))
        more = select(is_far, root, 1)
        return element.parts(direction * (root * weight) * root * more * more)

    return Complex(*ir.rarely(x > limit, element.parts(usual), in_stages))


def exp(z: Complex) -> Complex:
    sine, cosine = circular.sin_and_cos(z.imag)
    modulus, direction = real.exp(z.real), Complex(cosine, sine)
    result = _unless_near_overflow(direction * modulus, direction, z.real, 1)
    no_angle = isinf(z.real) & ~isfinite(z.imag)
    imag = select(no_angle & (z.real < 0), 0, select(z.imag == 0, z.imag, result.imag))
    return Complex(select(no_angle, modulus, result.real), imag)


def exp2(z: Complex) -> Complex:
    whole = select(abs(z.real) < format_of(z.real).bias - 1, floats.rint(z.real), 0)
    return exp(Complex(z.real - whole, z.imag) * real.LN2) * real.exp2(whole)


def expm1(z: Complex) -> Complex:
    power = exp(z)
    half_sine = circular.sin(z.imag * 0.5)
    versine = half_sine * half_sine * 2
    near_zero = real.expm1(z.real) * (1 - versine) + (0 - versine)
    return Complex(select(abs(z.real) < 1, near_zero, power.real - 1), power.imag)


def _log_magnitude(z: Complex) -> Value:
    form = format_of(z.real)
    factor, boosted = _moderating_factor(z), -(form.mantissa + 1) * real.LN2
    shift = select(factor < 1, 2 * real.LN2, select(factor > 1, boosted, factor.like(0)))
    return real.log(magnitude(z * factor)) + shift


def _log_near_one(z: Complex, squared_minus_one: Value) -> Complex:
    near = abs(squared_minus_one) < 0.5
    size = select(near, real.log1p(squared_minus_one) * 0.5, _log_magnitude(z))
    return Complex(size, circular.atan2(z.imag, z.real))


def log(z: Complex) -> Complex:
    major, minor = ir.larger(abs(z.real), abs(z.imag)), ir.smaller(abs(z.real), abs(z.imag))
    excess = select(element.isnan(z), math.nan, ir.mad(minor, minor, (major - 1) * (major + 1)))
    return _log_near_one(z, excess)


def log1p(z: Complex) -> Complex:
    excess = ir.mad(z.imag, z.imag, z.real * (z.real + 2))
    return _log_near_one(Complex(z.real + 1, z.imag), excess)


def log2(z: Complex) -> Complex:
    return log(z) * (1 / real.LN2)


def log10(z: Complex) -> Complex:
    return log(z) * (1 / math.log(10))


def pow(z: Complex, w: Complex) -> Complex:
    zero = element.constant(0, z.dtype)
    at_zero = choose(w.real > 0, zero, element.constant(complex(math.nan, math.nan), z.dtype))
    general = choose(z == zero, at_zero, exp(w * log(z)))
    # Small whole exponents multiply out, so that Gaussian integers stay exact.
    is_small = abs(w.real) < complex_arithmetic.MAX_WHOLE_POWER
    whole = (w.imag == 0) & (floats.floor(w.real) == w.real) & is_small
    product = complex_arithmetic.whole_power(z, select(whole, w.real, 0).to(dtypes.int32))
    return choose(whole, product, general)


def _hyperbolic(z: Complex, odd: bool) -> Complex:
    x, y = z.real, z.imag
    sine, cosine = circular.sin_and_cos(y)
    first, second = (real.sinh(x), real.cosh(x)) if odd else (real.cosh(x), real.sinh(x))
    direction = Complex(flip_sign(cosine, first), flip_sign(sine, second))
    result = _unless_near_overflow(Complex(first * cosine, second * sine), direction, abs(x), 0.5)
    # An exact zero factor wins over an infinite or undefined one.
    result = Complex(
        select(isinf(x) & ~isfinite(y), first, result.real),
        select(y == 0, flip_sign(y, second), result.imag),
    )
    keeps_zero = (x == 0) & ~isfinite(y)
    zeroed = Complex(x, result.imag) if odd else Complex(result.real, x)
    return choose(keeps_zero, zeroed, result)


def sinh(z: Complex) -> Complex:
    return _hyperbolic(z, odd=True)


def cosh(z: Complex) -> Complex:
    return _hyperbolic(z, odd=False)


def tanh(z: Complex) -> Complex:
    x, y = z.real, z.imag
    tangent, sine = circular.tan(y), real.sinh(x)
    secant_squared = tangent * tangent + 1
    numerator = Complex(secant_squared * floats.sqrt(sine * sine + 1) * sine, tangent)
    moderate = numerator / (secant_squared * sine * sine + 1)
    fading = select(isinf(x), copysign(0, y), tangent / secant_squared * 4 * real.exp(abs(x) * -2))
    saturated = (abs(x) > format_of(x).mantissa * 0.4) & (isfinite(y) | isinf(x))
    result = choose(saturated, Complex(copysign(1, x), fading), moderate)
    return Complex(select(x == 0, x, result.real), select(y == 0, y, result.imag))


def sin(z: Complex) -> Complex:
    return sinh(z.swapped()).swapped()


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


def tan(z: Complex) -> Complex:
    return tanh(z.swapped()).swapped()


def _arcsine_parts(z: Complex) -> tuple[Complex, Complex, Value]:
    """sqrt(1 - z), sqrt(1 + z) and the imaginary part of asin(z)."""
    below, above = sqrt(Complex(1 - z.real, -z.imag)), sqrt(Complex(z.real + 1, z.imag))
    moderate = real.asinh(below.real * above.imag - below.imag * above.real)
    height = select(_is_large(z), _log_magnitude(z) + real.LN2, moderate)
    return below, above, copysign(height, z.imag)


def asin(z: Complex) -> Complex:
    below, above, height = _arcsine_parts(z)
    run = select(_is_large(z), abs(z.imag), below.real * above.real - below.imag * above.imag)
    return Complex(select(z.real == 0, z.real, circular.atan2(z.real, run)), height)


def acos(z: Complex) -> Complex:
    below, above, height = _arcsine_parts(z)
    large = _is_large(z)
    angle = circular.atan2(
        select(large, abs(z.imag), below.real), select(large, z.real, above.real)
    )
    return Complex(select(z.real == 0, math.pi / 2, select(large, angle, angle * 2)), -height)


def asinh(z: Complex) -> Complex:
    return asin(z.swapped()).swapped()


def acosh(z: Complex) -> Complex:
    angle = acos(z)
    return Complex(abs(angle.imag), copysign(angle.real, z.imag))


def atanh(z: Complex) -> Complex:
    x, y = abs(z.real), z.imag
    distance = floats.hypot(1 - x, y)
    near_pole = distance < 2.0 ** -format_of(x).mantissa
    ordinary = real.log1p(x * 4 / distance / distance) * 0.25
    size = select(near_pole, (real.LN2 - real.log(distance)) * 0.5, ordinary)
    angle = circular.atan2(y * 2, (1 - x) * (1 + x) - y * y) * 0.5
    large = _is_large(z)
    size = select(large, select(isinf(distance), 0, x / distance / distance), size)
    angle = select(large & ~isnan(y) & (isinf(y) | ~isnan(x)), copysign(math.pi / 2, y), angle)
    return Complex(select(x == 0, z.real, flip_sign(size, z.real)), angle)


def atan(z: Complex) -> Complex:
    return atanh(z.swapped()).swapped()
