"""Points between two numbers, which may be infinite or too far apart to subtract."""

from __future__ import annotations

from ..ir import Value, select
from .floats import isfinite, isinf


def midpoint(a: Value, b: Value) -> Value:
    return select(isinf(a + b), a * 0.5 + b * 0.5, (a + b) * 0.5)


def interpolate(a: Value, b: Value, weight: Value) -> Value:
    """From the nearer end, as in NumPy. Unless the ends are equal, the point lies between them."""
    gap = b - a
    usual = select(weight < 0.5, a + gap * weight, b - gap * (1 - weight))
    far_apart = select(isinf(a) | isinf(b), a + b, a * (1 - weight) + b * weight)
    return select(a == b, a, select(isfinite(gap), usual, far_apart))
