"""Reads the special functions' generated constants."""

from __future__ import annotations

from typing import Any

from ..ir import Value
from .floats import polynomial
from .special_coefficients import COEFFICIENTS


def constant(name: str, like: Value) -> Any:
    return COEFFICIENTS[like.dtype.name][name]


def fitted(name: str, x: Value) -> Value:
    return polynomial(x, constant(name, x))


def centred(name: str, x: Value, shift: Value | float = 0) -> Value:
    """At ``x + shift``, a fit whose first entry is the point that it expands about."""
    centre, *coefficients = constant(name, x)
    return polynomial(x + (shift - centre), coefficients)
