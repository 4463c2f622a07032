"""Bessel functions over a power of their argument, which are smooth at zero, as are their slopes."""

from __future__ import annotations

import math

from .. import element, ir
from ..element import Element
from ..ir import Value, select
from . import exponential, floats

# By item size: where the asymptotic series takes over, and the terms of each that reach an ulp there.
_SERIES = {4: (10, 17, 10), 8: (20, 36, 26)}
_SPHERICAL_TERMS = 12  # and one more for each order, as the series then serves farther out


def _nested(x: Value, ratios: list[float]) -> Value:
    """1 + r0 x (1 + r1 x (...)), whose coefficients could underflow if they were multiplied out."""
    total = x.like(1)
    for ratio in reversed(ratios):
        total = ir.mad(x * ratio, total, 1)
    return total


def modified(order: int, x: Value) -> Value:
    """I(order, x) / x**order, for a small order."""
    border, near_terms, far_terms = _SERIES[x.dtype.itemsize]
    x = abs(x)
    near = _nested(x * x, [1 / (4 * k * (k + order)) for k in range(1, near_terms)])
    near = near * (1 / (2**order * math.factorial(order)))
    series = _nested(
        1 / x, [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, far_terms)]
    )
    for _ in range(order):
        series = series / x
    root = exponential.exp(x * 0.5)  # whose square overflows before the result does
    far = root * (series / floats.sqrt(x * math.tau)) * root
    return select(x < border, near, select(floats.isinf(root), root, far))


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
