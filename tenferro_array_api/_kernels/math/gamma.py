"""The logarithms of the gamma and beta functions, and the digamma function."""

from __future__ import annotations

import math

from .. import ir
from ..ir import Value, mad, select
from . import fits, floats
from .exponential import log, log1p
from .floats import Pair, floor
from .trigonometric import first_octant_sin_and_cos


def _stirling_start(like: Value) -> int:
    return int(fits.constant("stirling_start", like))


def _stirling_correction(x: Value) -> Value:
    inverse = 1 / x
    return inverse * fits.fitted("stirling", inverse * inverse)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & (floor(x) == x)


def _sin_and_cos_of_pi_times(x: Value) -> Pair:
    """Up to a common sign."""
    offset = x - floats.rint(x)
    is_steep = abs(offset) > 0.25
    angle = select(is_steep, 0.5 - abs(offset), abs(offset)) * math.pi
    sine, cosine = first_octant_sin_and_cos(angle, x.like(0))
    return floats.flip_sign(select(is_steep, cosine, sine), offset), select(is_steep, sine, cosine)


def _log_gamma_of_two_plus(t: Value) -> Value:
    return t * fits.fitted("gammaln", t)


def log_gamma_of_one_plus(t: Value) -> Value:
    """For |t| <= 1/2."""
    return _log_gamma_of_two_plus(t) - log1p(t)


def _recurrence(x: Value) -> Pair:
    """(g, p) for a small x > 0: gamma(x) is exp(g) / p below 1.5, and exp(g) * p from there on."""
    offset = x - floor(x)
    offset = select(offset < 0.5, offset, offset - 1)
    product = select(x < 0.5, mad(x, x, x), select(x < 1.5, x, 1))
    for step in range(1, _stirling_start(x) - 1):
        product = select(x >= step + 1.5, product * (x - step), product)
    return _log_gamma_of_two_plus(offset), product


def _log_gamma_of_positive(x: Value) -> Value:
    is_large = x >= _stirling_start(x)
    near_two, product = _recurrence(x)
    logarithm = log(select(is_large, x, product))
    rest = _stirling_correction(x) + (math.log(2 * math.pi) - 1) / 2
    small = near_two + select(x < 1.5, -logarithm, logarithm)
    return select(is_large, mad(x - 0.5, logarithm - 1, rest), small)


def gammaln(x: Value) -> Value:
    mirrored = _log_gamma_of_positive(abs(x))

    def reflected() -> list[Value]:
        sine = abs(_sin_and_cos_of_pi_times(x)[0])
        # Near zero the product would underflow, and the sign of x no longer matters.
        is_tiny = x > -(2.0 ** -floats.format_of(x).mantissa)
        value = select(is_tiny, mirrored, -log(sine * (x / -math.pi)) - mirrored)
        return [select(x == -math.inf, x, select(sine == 0, math.inf, value))]

    return ir.rarely(x < 0, [mirrored], reflected)[0]


def peak_density(x: Value) -> Pair:
    """(e, f) with x**x exp(-x) / gamma(x) = exp(e) * f, and e small. For x > 0."""
    is_large = x >= _stirling_start(x)
    near_two, product = _recurrence(x)
    exponent = select(is_large, -_stirling_correction(x), mad(x, log(x) - 1, -near_two))
    small = select(x < 1.5, product, 1 / product)
    return exponent, select(is_large, floats.sqrt(x * (0.5 / math.pi)), small)


def _stirling_difference(x: Value, step: Value) -> Value:
    """log(gamma(x + step) / gamma(x)) - step * log(x + step), for large x and x + step.

    The corrections meet in a divided difference, so the error shrinks with the step.
    """
    here, there = 1 / x, 1 / (x + step)
    *lower, leading = fits.constant("stirling", x)
    value, slope = x.like(leading), x.like(0)
    for coefficient in reversed(lower):
        slope, value = mad(slope, there * there, value), mad(value, here * here, coefficient)
    slope = mad(slope, there * (here + there), value)
    return mad(x - 0.5, log1p(step / x), -step) - slope * (step * there) * here


def log_scaled_rising(x: Value, step: Value, scale: Value) -> Value:
    """log(scale**step * gamma(x + step) / gamma(x)), with an error in proportion to a small step."""
    shift, excess = _stirling_start(x), step / x
    for k in range(1, shift):
        excess = mad(excess + 1, step / (x + k), excess)
    power = step * log(scale * (x + shift + step))
    return power + (_stirling_difference(x + shift, step) - log1p(excess))


def betaln(a: Value, b: Value) -> Value:
    low, high = select(a < b, a, b), select(a < b, b, a)
    # A pole of gamma(low) cancels against one of gamma(low + high); in SciPy, down to -2**31.
    cancels = _is_pole(low) & (floor(high) == high) & (low + high < 1)
    is_infinite = (_is_pole(a) | _is_pole(b)) & ~(cancels & (high > 0) & (low >= -(2.0**31)))
    low = select(cancels, 1 - low - high, low)
    low, high = select(low < high, low, high), select(low < high, high, low)
    total, start = low + high, _stirling_start(a)
    rising = low * log(total) + select(high == math.inf, low * 0, _stirling_difference(high, low))
    is_small = (high < start) | (total < start)
    (ratio,) = ir.rarely(is_small, [-rising], lambda: [gammaln(high) - gammaln(total)])
    return select(is_infinite, math.inf, gammaln(low) + ratio)


def _around_root(name: str, x: Value, shift: Value | float = 0) -> Value:
    """At ``x + shift``, a fit with its root factored out."""
    high, low = fits.constant(f"{name}_root", x)
    return (x + (shift - high) - low) * fits.centred(name, x, shift)


def _psi_series(inverse: Value) -> Value:
    """x (log(x) - psi(x)) for a large x, given 1 / x."""
    return mad(inverse, fits.fitted("psi_asymptotic", inverse * inverse), 0.5)


def _psi_of_positive(x: Value) -> Value:
    inverse = 1 / x
    series = _psi_series(inverse)
    # The recurrence's sum of reciprocals, over one denominator.
    numerator, denominator = x.like(0), x.like(1)
    for step in range(1, _stirling_start(x) - 1):
        applies = x >= step + 1
        numerator = select(applies, mad(numerator, x - step, denominator), numerator)
        denominator = select(applies, denominator * (x - step), denominator)
    steps = select(x < 1, -inverse, numerator / denominator)
    small = _around_root("psi", x, 1 - floor(x)) + steps
    return select(x >= _stirling_start(x), mad(-inverse, series, log(x)), small)


def psi(x: Value) -> Value:
    mirrored = _psi_of_positive(select(x < 0, 1 - x, x))

    def reflected() -> list[Value]:
        sine, cosine = _sin_and_cos_of_pi_times(x)
        first = _around_root("psi_negative", x) / (x * (x + 1))
        value = select(x > -1, first, mirrored - cosine * math.pi / sine)
        return [select(_is_pole(x), math.nan, value)]

    return ir.rarely(x < 0, [mirrored], reflected)[0]


def betaln_slope(a: Value, b: Value) -> Value:
    """psi(a) - psi(a + b), whose logarithms would cancel for a large a."""
    total, start = a + b, _stirling_start(a)
    large = _psi_series(1 / total) / total - _psi_series(1 / a) / a - log1p(b / a)
    return select((a >= start) & (total >= start), large, psi(a) - psi(total))
