"""Comparisons of whole arrays, and tests of elements that are no ufuncs."""

from __future__ import annotations

import cmath
import math
from typing import Any

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._kernels import functions
from .._ops import arguments, outputs, reductions
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from .._standard.composites import composite
from ..errors import ShapeError
from .operands import operand
from .reductions import is_nan

__all__ = [
    "allclose",
    "array_equal",
    "array_equiv",
    "isclose",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
]


@composite
def _is_close(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Array:
    b = reductions.as_floating(b) if isinstance(b, Array) else b * 1.0 if isinstance(b, int) else b
    is_finite = apply(functions.isfinite, b) if isinstance(b, Array) else cmath.isfinite(b)
    is_near = abs(apply(functions.subtract, a, b)) <= atol + rtol * abs(b)
    found = (is_near & is_finite) | apply(functions.equal, a, b)
    return found | ((a != a) & (b != b)) if equal_nan else found


def isclose(
    a: Array | complex,
    b: Array | complex,
    rtol: Array | float = 1e-5,
    atol: Array | float = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether ``abs(a - b) <= atol + rtol * abs(b)``. An infinity is close only to itself."""
    a, b, rtol, atol = (operand("isclose", x) for x in (a, b, rtol, atol))
    return _is_close(a, b, rtol, atol, arguments.flag("isclose", "equal_nan", equal_nan))


def allclose(
    a: Array | complex,
    b: Array | complex,
    rtol: Array | float = 1e-5,
    atol: Array | float = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds everywhere, as a Python bool."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def _are_equal(op: str, a1: Any, a2: Any, equal_nan: bool) -> bool:
    if a1 is None or a2 is None:
        return a1 is a2
    try:
        a, b = as_tensor(op, a1), as_tensor(op, a2)
        if op == "array_equal" and a.shape != b.shape:
            return False
        _layout.broadcast_shapes(op, [a.shape, b.shape])
    except ShapeError:  # a ragged list, or shapes that do not broadcast
        return False
    # The matches have no name, so they are never stored.
    return bool(((a == b) | (is_nan(a) & is_nan(b)) if equal_nan else a == b).all())


def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> bool:
    """Whether the two have the same shape and equal elements, as a Python bool."""
    return _are_equal("array_equal", a1, a2, arguments.flag("array_equal", "equal_nan", equal_nan))


def array_equiv(a1: Array, a2: Array) -> bool:
    """Whether the two broadcast together and then have equal elements, as a Python bool."""
    return _are_equal("array_equiv", a1, a2, False)


def _is_infinity(op: str, x: Any, infinity: float, out: Array | None) -> Array:
    x = as_tensor(op, x)
    dtypes.require_kind(op, x.dtype, "biuf")
    return outputs.stored(op, x == infinity, out)


def isposinf(x: Array, out: Array | None = None) -> Array:
    """Whether each element is +inf."""
    return _is_infinity("isposinf", x, math.inf, out)


def isneginf(x: Array, out: Array | None = None) -> Array:
    """Whether each element is -inf."""
    return _is_infinity("isneginf", x, -math.inf, out)


def iscomplex(x: Array) -> Array:
    """Whether each element has an imaginary part that is not zero."""
    return apply(functions.imag, as_tensor("iscomplex", x)) != 0


def isreal(x: Array) -> Array:
    """Whether each element has an imaginary part of zero."""
    return apply(functions.imag, as_tensor("isreal", x)) == 0
