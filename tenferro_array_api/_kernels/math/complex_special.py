"""The error function and the digamma function of a complex argument."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import element, ir
from ..element import Complex, choose
from ..ir import Value, mad, select
from . import complex_functions, fits, floats
from .exponential import LN2, exp, expm1
from .floats import flip_sign, format_of
from .trigonometric import sin_and_cos

_STEP = 0.5  # of the trapezoidal rule, whose error is exp(-(pi / step)**2)
# erf(z) / z in falling powers of z**2, for the neighbourhood of 0, where the rule's terms cancel.
_TAYLOR = [
    (-1) ** n / math.factorial(n) / (n + 0.5) / math.sqrt(math.pi) for n in range(13, -1, -1)
]
_SHIFT = 10  # of psi's argument, from where its asymptotic series is accurate
# log(z) - psi(z), in powers of 1 / z from the first on. Bernoulli's numbers give the even ones.
_ASYMPTOTIC = (
    *(1 / 2, 1 / 12, 0, -1 / 120, 0, 1 / 252, 0, -1 / 240),
    *(0, 1 / 132, 0, -691 / 32760, 0, 1 / 12),
)


def _inverse(z: Complex) -> Complex:
    """Of a number whose square stays in range."""
    return element.conjugate(z) * (1 / element.magnitude_squared(z))


def _polynomial(z: Complex, coefficients: Sequence[float]) -> Complex:
    """Highest degree first."""
    total = element.constant(coefficients[0], z.dtype)
    for coefficient in coefficients[1:]:
        total = total * z
        total = Complex(total.real + coefficient, total.imag)
    return total


def _is_far(z: Complex) -> Value:
    """Whether 1 is lost beside z**2."""
    return element.pivot_size(z) > 2.0 ** (format_of(z.real).mantissa // 2 + 2)


def _times_gaussian(factor: Complex, z: Complex, rate: float) -> Complex:
    """factor * exp(-rate * z**2). The square has twice the digits, as exp magnifies its rounding."""
    x, y, reach = abs(z.real), abs(z.imag), 2 * (format_of(z.real).bias - 1) * LN2
    high, low = floats.pair_product(floats.two_sum(y, -x), floats.two_sum(y, x))
    size = select(x == y, 0, (y - x) * (y + x)) * rate
    is_moderate = (abs(size) < reach) & (x != y)
    root = exp(select(is_moderate, high * rate, ir.smaller(size, reach)) * 0.5)
    for part in floats.two_product(z.real, z.imag):
        sine, cosine = sin_and_cos(select((x == 0) | (y == 0) | (root == 0), 0, part * (-2 * rate)))
        factor = factor * Complex(cosine, sine)
    return factor * mad(select(is_moderate, low * rate, 0), root, root) * root


def _node_sum(z: Complex, at_zero: Value) -> Complex:
    """The trapezoidal rule for exp(z**2) erfc(z). Its nodes start ``at_zero``, or half a step on."""
    count = math.ceil(math.sqrt((format_of(z.real).mantissa + 2) * LN2) / _STEP)
    square, total = z * z, element.constant(0, z.dtype)
    for k in reversed(range(count)):
        whole, half = (k * _STEP) ** 2, ((k + 0.5) * _STEP) ** 2
        weight = select(at_zero, math.exp(-whole) / (1 if k else 2), z.real.like(math.exp(-half)))
        node = select(at_zero, whole, z.real.like(half))
        total = total + _inverse(Complex(square.real + node, square.imag)) * weight
    return z * total * (2 * _STEP / math.pi)


def _erf_and_erfc(given: Complex, rate: float) -> tuple[Complex, Complex]:
    """Of ``given * sqrt(rate)``, by the modified trapezoidal rule (Al Azah and Chandler-Wilde).

    On the right half-plane, erfc is the rule's sum and a term for the integrand's poles. Of the
    two sets of nodes, the one further from those poles is taken.
    """
    mirrored = Complex(abs(given.real), flip_sign(given.imag, given.real))
    z = mirrored * math.sqrt(rate)
    half_steps = select(floats.isfinite(z.imag), z.imag * (2 / _STEP), 0)
    nearest = floats.rint(half_steps)
    near = _node_sum(z, floats.floor(nearest * 0.5) * 2 != nearest)
    far = element.constant(math.pi**-0.5, z.dtype) / z
    far = choose(floats.isinf(z.imag), Complex(z.real.like(0), -floats.copysign(1, z.imag)), far)
    tail = _times_gaussian(choose(_is_far(z), far, near), mirrored, rate)
    # The poles give 2q / (1 + q), and 1 less that, (1 - q) / (1 + q).
    decay = select(z.real < math.pi / _STEP, z.real * (-2 * math.pi / _STEP), -math.inf)
    sine, cosine = sin_and_cos((nearest - half_steps) * math.pi)
    size = exp(decay)
    q, norm = Complex(cosine, sine) * size, mad(size, size + cosine * 2, 1)
    erfc = Complex(mad(size, size, q.real), q.imag) * (2 / norm) + tail
    erf = Complex(-expm1(decay * 2), q.imag * -2) / norm - tail
    is_left = floats.signbit(given.real)
    return choose(is_left, -erf, erf), choose(is_left, Complex(2 - erfc.real, -erfc.imag), erfc)


def erf(z: Complex) -> Complex:
    series = z * _polynomial(z * z, _TAYLOR)
    value = choose(element.magnitude_squared(z) < 0.5, series, _erf_and_erfc(z, 1)[0])
    return Complex(select(z.real == 0, z.real, value.real), select(z.imag == 0, z.imag, value.imag))


def erfc(z: Complex) -> Complex:
    return _erf_and_erfc(z, 1)[1]


def ndtr(z: Complex) -> Complex:
    return _erf_and_erfc(-z, 0.5)[1] * 0.5


def _psi_on_the_right(z: Complex) -> Complex:
    """As psi(z) - psi(root), with z - root factored out of the recurrence and of the series."""
    high, low = fits.constant("psi_root", z.real)
    root, distance = high + low, Complex(z.real - high - low, z.imag)
    there, here = 1 / (root + _SHIFT), _inverse(Complex(z.real + _SHIFT, z.imag))
    slope = np.polydiv([*reversed(_ASYMPTOTIC), 0], [1, -there])[0].tolist()
    total = here * _polynomial(here, slope) * there
    for k in reversed(range(1, _SHIFT)):
        total = total + _inverse(Complex(z.real + k, z.imag)) * (1 / (root + k))
    is_far = element.pivot_size(z) > 2.0 ** format_of(z.real).mantissa
    logarithm = complex_functions.log1p(choose(is_far, z, distance * there))
    return choose(is_far, logarithm, logarithm + distance * total + distance * (1 / root) / z)


def psi(z: Complex) -> Complex:
    is_left = z.real < 0
    mirrored = _psi_on_the_right(choose(is_left, Complex(1 - z.real, -z.imag), z))

    def reflected() -> list[Value]:
        tangent = complex_functions.tan(Complex(z.real - floats.rint(z.real), z.imag) * math.pi)
        return element.parts(mirrored - element.constant(math.pi, z.dtype) / tangent)

    value = Complex(*ir.rarely(is_left, element.parts(mirrored), reflected, is_cold=False))
    is_pole = (z.real <= 0) & (floats.floor(z.real) == z.real) & (z.imag == 0)
    return choose(is_pole, element.constant(complex(math.nan, math.nan), z.dtype), value)
