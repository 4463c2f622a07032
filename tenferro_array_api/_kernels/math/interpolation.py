"""Points between two numbers, which may be infinite or too far apart to subtract."""

from __future__ import annotations

from ..ir import Value, isnan, select
from .floats import isfinite, isinf


def midpoint(a: Value, b: Value) -> Value:
    return select(isinf(a + b), a * 0.5 + b * 0.5, (a + b) * 0.5)


def on_line(x: Value, x0: Value, x1: Value, f0: Value, f1: Value) -> Value:
    """Through (x0, f0) and (x1, f1), from whichever gives a number, as in NumPy's `interp`."""
    slope = (f1 - f0) / (x1 - x0)
    found = slope * (x - x0) + f0
    found = select(isnan(found), slope * (x - x1) + f1, found)
    return select((x == x0) | (isnan(found) & (f0 == f1) & ~isnan(x)), f0, found)


def interpolate(a: Value, b: Value, weight: Value) -> Value:
    """From the nearer end, as in NumPy. Unless the ends are equal, the point lies between them."""
    gap = b - a
    usual = select(weight < 0.5, a + gap * weight, b - gap * (1 - weight))
    far_apart = select(isinf(a) | isinf(b), a + b, a * (1 - weight) + b * weight)
    return select(a == b, a, select(isfinite(gap), usual, far_apart))
