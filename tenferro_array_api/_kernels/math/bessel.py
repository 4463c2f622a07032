"""The modified Bessel function of order 0, from two series whose terms are all positive."""

from __future__ import annotations

import math

from .. import ir
from ..ir import Value, select
from . import exponential, floats

# By item size: where the asymptotic series takes over, and the terms of each that reach an ulp there.
_SERIES = {4: (10, 17, 10), 8: (20, 36, 26)}


def _nested(x: Value, ratios: list[float]) -> Value:
    """1 + r0 x (1 + r1 x (...)), whose coefficients could underflow if they were multiplied out."""
    total = x.like(1)
    for ratio in reversed(ratios):
        total = ir.mad(x * ratio, total, 1)
    return total


def i0(x: Value) -> Value:
    border, near_terms, far_terms = _SERIES[x.dtype.itemsize]
    x = abs(x)
    near = _nested(x * x, [1 / (2 * k) ** 2 for k in range(1, near_terms)])
    series = _nested(1 / x, [(2 * k - 1) ** 2 / (8 * k) for k in range(1, far_terms)])
    root = exponential.exp(x * 0.5)  # whose square overflows before the result does
    far = root * (series / floats.sqrt(x * math.tau)) * root
    return select(x < border, near, select(floats.isinf(root), root, far))
