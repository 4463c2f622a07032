"""Functions that turn complex where a real operand lies outside their real domain.

The dtype depends on the values, so each call waits for the device once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _dtypes as dtypes
from ._array import Array
from ._ops import reductions
from ._ops.arguments import as_tensor
from ._ops.elementwise import cast
from ._standard import elementwise

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]


def _in_domain(
    op: str, given: Any, is_outside: Callable[[Array], Array] = lambda x: x < 0
) -> Array:
    x: Array = as_tensor(op, given)
    if x.dtype.kind == "c" or not reductions.any_true(is_outside(x)):
        return x
    return cast(x, dtypes.complex_of(x.dtype))


def _exceeds_one(x: Array) -> Array:
    return (x > 1) | (x < -1)


def arccos(x: Any) -> Array:
    """The inverse cosine, complex if any magnitude is above 1."""
    return elementwise.acos(_in_domain("arccos", x, _exceeds_one))


def arcsin(x: Any) -> Array:
    """The inverse sine, complex if any magnitude is above 1."""
    return elementwise.asin(_in_domain("arcsin", x, _exceeds_one))


def arctanh(x: Any) -> Array:
    """The inverse hyperbolic tangent, complex if any magnitude is above 1."""
    return elementwise.atanh(_in_domain("arctanh", x, _exceeds_one))


def log(x: Any) -> Array:
    """The natural logarithm, complex if any element is negative."""
    return elementwise.log(_in_domain("log", x))


def log2(x: Any) -> Array:
    """The logarithm to base 2, complex if any element is negative."""
    return elementwise.log2(_in_domain("log2", x))


def log10(x: Any) -> Array:
    """The logarithm to base 10, complex if any element is negative."""
    return elementwise.log10(_in_domain("log10", x))


def logn(n: Any, x: Any) -> Array:
    """The logarithm to base ``n``, complex if any element of either is negative."""
    return log(x) / log(n)


def power(x: Any, p: Any) -> Array:
    """``x ** p``, complex if any base is negative, and floating if any exponent is."""
    exponent: Array = as_tensor("power", p)
    if exponent.dtype.kind == "i" and reductions.any_true(exponent < 0):
        exponent = reductions.as_floating(exponent)
    return elementwise.pow(_in_domain("power", x), exponent)


def sqrt(x: Any) -> Array:
    """The square root, complex if any element is negative."""
    return elementwise.sqrt(_in_domain("sqrt", x))
