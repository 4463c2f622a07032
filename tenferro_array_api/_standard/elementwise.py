"""Elementwise functions."""

from __future__ import annotations

from .._array import Array
from .._kernels import functions
from .._ops import arithmetic
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, cast

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
]


def abs(x: Array, /) -> Array:
    """The absolute value."""
    return apply(functions.abs, x)


def acos(x: Array, /) -> Array:
    """The inverse cosine."""
    return apply(functions.acos, x)


def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return apply(functions.acosh, x)


def add(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 + x2``."""
    return apply(functions.add, x1, x2)


def asin(x: Array, /) -> Array:
    """The inverse sine."""
    return apply(functions.asin, x)


def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return apply(functions.asinh, x)


def atan(x: Array, /) -> Array:
    """The inverse tangent."""
    return apply(functions.atan, x)


def atan2(x1: Array | float, x2: Array | float, /) -> Array:
    """The angle of the point (x2, x1), from -pi to pi."""
    return apply(functions.atan2, x1, x2)


def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return apply(functions.atanh, x)


def bitwise_and(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 & x2``."""
    return apply(functions.bitwise_and, x1, x2)


def bitwise_invert(x: Array, /) -> Array:
    """Each bit flipped."""
    return apply(functions.bitwise_invert, x)


def bitwise_left_shift(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 << x2``. A shift by the dtype's width or more gives zero."""
    return apply(functions.bitwise_left_shift, x1, x2)


def bitwise_or(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 | x2``."""
    return apply(functions.bitwise_or, x1, x2)


def bitwise_right_shift(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 >> x2``, which keeps the sign."""
    return apply(functions.bitwise_right_shift, x1, x2)


def bitwise_xor(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 ^ x2``."""
    return apply(functions.bitwise_xor, x1, x2)


def ceil(x: Array, /) -> Array:
    """The nearest whole number that is not below ``x``."""
    return apply(functions.ceil, x)


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """``x`` limited to the range from ``min`` to ``max``, in its own dtype. NaN propagates."""
    x = as_tensor("clip", x)
    return cast(arithmetic.clip(x, min, max, keeps_integers=True), x.dtype)


def conj(x: Array, /) -> Array:
    """The complex conjugate."""
    return apply(functions.conj, x)


def copysign(x1: Array | float, x2: Array | float, /) -> Array:
    """The magnitude of ``x1`` with the sign of ``x2``."""
    return apply(functions.copysign, x1, x2)


def cos(x: Array, /) -> Array:
    """The cosine of an angle in radians."""
    return apply(functions.cos, x)


def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return apply(functions.cosh, x)


def divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 / x2``. Integers give the default float."""
    return apply(functions.divide, x1, x2)


def equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 == x2``."""
    return apply(functions.equal, x1, x2)


def exp(x: Array, /) -> Array:
    """``e ** x``."""
    return apply(functions.exp, x)


def expm1(x: Array, /) -> Array:
    """``exp(x) - 1``, accurate near zero."""
    return apply(functions.expm1, x)


def floor(x: Array, /) -> Array:
    """The nearest whole number that is not above ``x``."""
    return apply(functions.floor, x)


def floor_divide(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 // x2``. An integer divisor of zero raises `DivisionByZeroError`."""
    return arithmetic.binary(functions.floor_divide, x1, x2)


def greater(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 > x2``."""
    return apply(functions.greater, x1, x2)


def greater_equal(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 >= x2``."""
    return apply(functions.greater_equal, x1, x2)


def hypot(x1: Array | float, x2: Array | float, /) -> Array:
    """``sqrt(x1**2 + x2**2)``, without overflow on the way."""
    return apply(functions.hypot, x1, x2)


def imag(x: Array, /) -> Array:
    """The imaginary part."""
    return apply(functions.imag, x)


def isfinite(x: Array, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return apply(functions.isfinite, x)


def isinf(x: Array, /) -> Array:
    """Whether each element, or either part of it, is infinite."""
    return apply(functions.isinf, x)


def isnan(x: Array, /) -> Array:
    """Whether each element, or either part of it, is NaN."""
    return apply(functions.isnan, x)


def less(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 < x2``."""
    return apply(functions.less, x1, x2)


def less_equal(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 <= x2``."""
    return apply(functions.less_equal, x1, x2)


def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return apply(functions.log, x)


def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return apply(functions.log10, x)


def log1p(x: Array, /) -> Array:
    """``log(1 + x)``, accurate near zero."""
    return apply(functions.log1p, x)


def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return apply(functions.log2, x)


def logaddexp(x1: Array | float, x2: Array | float, /) -> Array:
    """``log(exp(x1) + exp(x2))``, without overflow on the way."""
    return apply(functions.logaddexp, x1, x2)


def logical_and(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where both are."""
    return apply(functions.logical_and, x1, x2)


def logical_not(x: Array, /) -> Array:
    """True where ``x`` is false."""
    return apply(functions.logical_not, x)


def logical_or(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where either is."""
    return apply(functions.logical_or, x1, x2)


def logical_xor(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where exactly one is."""
    return apply(functions.logical_xor, x1, x2)


def maximum(x1: Array | float, x2: Array | float, /) -> Array:
    """The larger of each pair, or NaN if either is."""
    return apply(functions.maximum, x1, x2)


def minimum(x1: Array | float, x2: Array | float, /) -> Array:
    """The smaller of each pair, or NaN if either is."""
    return apply(functions.minimum, x1, x2)


def multiply(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 * x2``."""
    return apply(functions.multiply, x1, x2)


def negative(x: Array, /) -> Array:
    """``-x``."""
    return apply(functions.negative, x)


def nextafter(x1: Array | float, x2: Array | float, /) -> Array:
    """The float next to ``x1`` in the direction of ``x2``."""
    return apply(functions.nextafter, x1, x2)


def not_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 != x2``."""
    return apply(functions.not_equal, x1, x2)


def positive(x: Array, /) -> Array:
    """``+x``, a copy."""
    return apply(functions.positive, x)


def pow(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 ** x2``. A negative integer power of an integer raises."""
    return arithmetic.binary(functions.pow, x1, x2)


def real(x: Array, /) -> Array:
    """The real part."""
    return apply(functions.real, x)


def reciprocal(x: Array, /) -> Array:
    """``1 / x``."""
    return apply(functions.reciprocal, x)


def remainder(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 % x2``, with the sign of ``x2``. An integer divisor of zero raises."""
    return arithmetic.binary(functions.remainder, x1, x2)


def round(x: Array, /) -> Array:
    """The nearest whole number, with ties going to the even one."""
    return apply(functions.round, x)


def sign(x: Array, /) -> Array:
    """``x / abs(x)``, or zero for zero."""
    return apply(functions.sign, x)


def signbit(x: Array, /) -> Array:
    """Whether the sign bit is set, as it is for ``-0.0``."""
    return apply(functions.signbit, x)


def sin(x: Array, /) -> Array:
    """The sine of an angle in radians."""
    return apply(functions.sin, x)


def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return apply(functions.sinh, x)


def sqrt(x: Array, /) -> Array:
    """The principal square root."""
    return apply(functions.sqrt, x)


def square(x: Array, /) -> Array:
    """``x * x``."""
    return apply(functions.square, x)


def subtract(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 - x2``."""
    return apply(functions.subtract, x1, x2)


def tan(x: Array, /) -> Array:
    """The tangent of an angle in radians."""
    return apply(functions.tan, x)


def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return apply(functions.tanh, x)


def trunc(x: Array, /) -> Array:
    """The nearest whole number towards zero."""
    return apply(functions.trunc, x)
