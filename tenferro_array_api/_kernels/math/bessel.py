"""Bessel functions over a power of their argument, which are smooth at zero, as are their slopes."""

from __future__ import annotations

import itertools
import math
import operator
from fractions import Fraction

from .. import element, ir
from ..element import Element
from ..ir import Value, select
from . import exponential, floats

# By item size: where the asymptotic series takes over, and the terms of each that reach an ulp there.
_SERIES = {4: (10, 17, 10), 8: (20, 36, 26)}
_STRETCH = 64  # of the series about zero, whose last coefficients would underflow in float32
_SPHERICAL_TERMS = 12  # and one more for each order, as the series then serves farther out


def _series(x: Value, ratios: list[Fraction]) -> Value:
    """1 + r0 x (1 + r1 x (...))."""
    *lower, highest = itertools.accumulate(ratios, operator.mul, initial=Fraction(1))
    total = x.like(float(highest))
    for coefficient in reversed(lower):
        total = ir.mad(x, total, float(coefficient))
    return total


def modified(order: int, x: Value) -> Value:
    """I(order, x) / x**order, for a small order."""
    border, near_terms, far_terms = _SERIES[x.dtype.itemsize]
    x = abs(x)
    ratios = [Fraction(_STRETCH, 4 * k * (k + order)) for k in range(1, near_terms)]
    near = _series(x * x * (1 / _STRETCH), ratios) * (1 / (2**order * math.factorial(order)))

    def far() -> list[Value]:
        ratios = [Fraction((2 * k - 1) ** 2 - 4 * order**2, 8 * k) for k in range(1, far_terms)]
        series = _series(1 / x, ratios)
        for _ in range(order):
            series = series / x
        root = exponential.exp(x * 0.5)  # whose square overflows before the result does
        return [
            select(floats.isinf(root), root, root * (series / floats.sqrt(x * math.tau)) * root)
        ]

    return ir.rarely(~(x < border), [near], far, is_cold=False)[0]


def spherical(order: int, z: Element, sine: Element, cosine: Element) -> Element:
    """j(order, z) / z**order, which for order 0 is sin(z) / z. The recurrence cancels near zero."""
    one, square = element.constant(1, z.dtype), z * z
    near = one
    for k in reversed(range(1, _SPHERICAL_TERMS + order)):
        near = one - near * square * (1 / (2 * k * (2 * (k + order) + 1)))
    before, far = cosine, sine / z
    for k in range(order):
        before, far = far, (far * (2 * k + 1) - before) / z / z
    at_zero = 1 / math.prod(range(1, 2 * order + 2, 2))
    return element.choose(element.pivot_size(z) < order + 1, near * at_zero, far)
