"""The error function, the normal distribution and their inverses."""

from __future__ import annotations

import math

from .. import ir
from ..ir import Value, mad, select
from . import fits, floats
from .exponential import exp, log, log1p
from .floats import flip_sign, format_of

_ROOT_HALF = math.sqrt(0.5)
_FAR_TAIL, _FRACTION_TERMS = 12, 12  # from so many deviations on, so many terms reach an ulp


def _scaled_erfc(x: Value) -> Value:
    """exp(x**2) erfc(x), for x >= 0."""
    x, pivot = ir.smaller(x, format_of(x).huge), fits.constant("erfcx_pivot", x)
    return fits.fitted("erfcx", (x - pivot) / (x + pivot)) / (x + 0.5)


def _times_gaussian(factor: Value, x: Value, rate: float) -> Value:
    """factor * exp(-rate * x**2). The square is exact, as exp would magnify its rounding."""
    x = ir.smaller(abs(x), 64)
    square, error = floats.two_product(x, x)
    return mad(factor, error * -rate, factor) * exp(square * -rate)


def _erfc_of_magnitude(x: Value) -> Value:
    return _times_gaussian(_scaled_erfc(abs(x)), x, 1)


def _erf_below_one(x: Value) -> Value:
    return mad(x, fits.fitted("erf", x * x), x)


def erf(x: Value) -> Value:
    return select(abs(x) < 1, _erf_below_one(x), flip_sign(1 - _erfc_of_magnitude(x), x))


def erfc(x: Value) -> Value:
    tail = _erfc_of_magnitude(x)
    return select(abs(x) < 0.5, 1 - _erf_below_one(x), select(x < 0, 2 - tail, tail))


def _scaled_normal_tail(x: Value) -> Value:
    return select(x == 0, 1, _scaled_erfc(abs(x) * _ROOT_HALF)) * 0.5


def ndtr(x: Value) -> Value:
    tail = _times_gaussian(_scaled_normal_tail(x), x, 0.5)
    return select(x > 0, 1 - tail, tail)


def log_ndtr(x: Value) -> Value:
    scaled = _scaled_normal_tail(x)
    return select(x > 0, log1p(-_times_gaussian(scaled, x, 0.5)), mad(x * -0.5, x, log(scaled)))


def log_ndtr_slope(x: Value) -> Value:
    """The normal density over `ndtr`, both of which underflow in the lower tail."""
    scaled, peak = _scaled_normal_tail(x), x.like(math.tau**-0.5)
    upper = _times_gaussian(peak, x, 0.5) / (1 - _times_gaussian(scaled, x, 0.5))
    return select(x > 0, upper, select(x < -_FAR_TAIL, _tail_excess(-x) - x, peak / scaled))


def _tail_excess(t: Value) -> Value:
    """By Laplace's continued fraction."""
    fraction = t.like(0)
    for k in range(_FRACTION_TERMS, 0, -1):
        fraction = k / (t + fraction)
    return fraction


def log_ndtr_excess(x: Value) -> Value:
    """x + log_ndtr_slope(x), whose terms cancel in the lower tail."""
    return select(x < -_FAR_TAIL, _tail_excess(-x), x + log_ndtr_slope(x))


def _erfinv_ratio(gap: Value) -> Value:
    """erfinv(x) / x from 1 - x**2, in whose logarithm it is smooth (Giles)."""
    w = -log(gap)
    central, middle = fits.constant("erfinv_edges", w)

    def tails() -> list[Value]:
        near, far = (fits.centred(name, log(w)) for name in ("erfinv_tail", "erfinv_far_tail"))
        return [select(gap == 0, math.inf, select(w < middle, near, far) * floats.sqrt(w))]

    return ir.rarely(w > central, [fits.centred("erfinv_central", w)], tails)[0]


def erfinv(x: Value) -> Value:
    return x * _erfinv_ratio((1 - x) * (1 + x))


def ndtri(p: Value) -> Value:
    return (p * 2 - 1) * math.sqrt(2) * _erfinv_ratio(p * 4 * (1 - p))
