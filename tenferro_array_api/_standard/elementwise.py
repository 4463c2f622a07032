"""Elementwise functions."""

from __future__ import annotations

from .._array import Array
from .._kernels import functions
from .._ops import arithmetic
from .._ops.arguments import as_tensor
from .._ops.dispatch import BINARY, unary
from .._ops.elementwise import cast


def abs(x: Array, /) -> Array:
    """The absolute value."""
    return unary(functions.abs, x)


def acos(x: Array, /) -> Array:
    """The inverse cosine."""
    return unary(functions.acos, x)


def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return unary(functions.acosh, x)


def add(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 + x2``."""
    return BINARY[functions.add](x1, x2)


def asin(x: Array, /) -> Array:
    """The inverse sine."""
    return unary(functions.asin, x)


def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return unary(functions.asinh, x)


def atan(x: Array, /) -> Array:
    """The inverse tangent."""
    return unary(functions.atan, x)


def atan2(x1: Array | float, x2: Array | float, /) -> Array:
    """The angle of the point (x2, x1), from -pi to pi."""
    return BINARY[functions.atan2](x1, x2)


def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return unary(functions.atanh, x)


def bitwise_and(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 & x2``."""
    return BINARY[functions.bitwise_and](x1, x2)


def bitwise_invert(x: Array, /) -> Array:
    """Each bit flipped."""
    return unary(functions.bitwise_invert, x)


def bitwise_left_shift(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 << x2``. A shift by the dtype's width or more gives zero."""
    return BINARY[functions.bitwise_left_shift](x1, x2)


def bitwise_or(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 | x2``."""
    return BINARY[functions.bitwise_or](x1, x2)


def bitwise_right_shift(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 >> x2``, which keeps the sign."""
    return BINARY[functions.bitwise_right_shift](x1, x2)


def bitwise_xor(x1: Array | int, x2: Array | int, /) -> Array:
    """``x1 ^ x2``."""
    return BINARY[functions.bitwise_xor](x1, x2)


def ceil(x: Array, /) -> Array:
    """The nearest whole number that is not below ``x``."""
    return unary(functions.ceil, x)


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """``x`` limited to the range from ``min`` to ``max``, in its own dtype. NaN propagates."""
    x = as_tensor("clip", x)
    return cast(arithmetic.clip(x, min, max, keeps_integers=True), x.dtype)


def conj(x: Array, /) -> Array:
    """The complex conjugate."""
    return unary(functions.conj, x)


def copysign(x1: Array | float, x2: Array | float, /) -> Array:
    """The magnitude of ``x1`` with the sign of ``x2``."""
    return BINARY[functions.copysign](x1, x2)


def cos(x: Array, /) -> Array:
    """The cosine of an angle in radians."""
    return unary(functions.cos, x)


def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return unary(functions.cosh, x)


def divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 / x2``. Integers give the default float."""
    return BINARY[functions.divide](x1, x2)


def equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 == x2``."""
    return BINARY[functions.equal](x1, x2)


def exp(x: Array, /) -> Array:
    """``e ** x``."""
    return unary(functions.exp, x)


def expm1(x: Array, /) -> Array:
    """``exp(x) - 1``, accurate near zero."""
    return unary(functions.expm1, x)


def floor(x: Array, /) -> Array:
    """The nearest whole number that is not above ``x``."""
    return unary(functions.floor, x)


def floor_divide(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 // x2``. An integer divisor of zero raises `DivisionByZeroError`."""
    return arithmetic.division(functions.floor_divide, x1, x2)


def greater(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 > x2``."""
    return BINARY[functions.greater](x1, x2)


def greater_equal(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 >= x2``."""
    return BINARY[functions.greater_equal](x1, x2)


def hypot(x1: Array | float, x2: Array | float, /) -> Array:
    """``sqrt(x1**2 + x2**2)``, without overflow on the way."""
    return BINARY[functions.hypot](x1, x2)


def imag(x: Array, /) -> Array:
    """The imaginary part."""
    return unary(functions.imag, x)


def isfinite(x: Array, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return unary(functions.isfinite, x)


def isinf(x: Array, /) -> Array:
    """Whether each element, or either part of it, is infinite."""
    return unary(functions.isinf, x)


def isnan(x: Array, /) -> Array:
    """Whether each element, or either part of it, is NaN."""
    return unary(functions.isnan, x)


def less(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 < x2``."""
    return BINARY[functions.less](x1, x2)


def less_equal(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 <= x2``."""
    return BINARY[functions.less_equal](x1, x2)


def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return unary(functions.log, x)


def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return unary(functions.log10, x)


def log1p(x: Array, /) -> Array:
    """``log(1 + x)``, accurate near zero."""
    return unary(functions.log1p, x)


def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return unary(functions.log2, x)


def logaddexp(x1: Array | float, x2: Array | float, /) -> Array:
    """``log(exp(x1) + exp(x2))``, without overflow on the way."""
    return BINARY[functions.logaddexp](x1, x2)


def logical_and(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where both are."""
    return BINARY[functions.logical_and](x1, x2)


def logical_not(x: Array, /) -> Array:
    """True where ``x`` is false."""
    return unary(functions.logical_not, x)


def logical_or(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where either is."""
    return BINARY[functions.logical_or](x1, x2)


def logical_xor(x1: Array | bool, x2: Array | bool, /) -> Array:
    """True where exactly one is."""
    return BINARY[functions.logical_xor](x1, x2)


def maximum(x1: Array | float, x2: Array | float, /) -> Array:
    """The larger of each pair, or NaN if either is."""
    return BINARY[functions.maximum](x1, x2)


def minimum(x1: Array | float, x2: Array | float, /) -> Array:
    """The smaller of each pair, or NaN if either is."""
    return BINARY[functions.minimum](x1, x2)


def multiply(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 * x2``."""
    return BINARY[functions.multiply](x1, x2)


def negative(x: Array, /) -> Array:
    """``-x``."""
    return unary(functions.negative, x)


def nextafter(x1: Array | float, x2: Array | float, /) -> Array:
    """The float next to ``x1`` in the direction of ``x2``."""
    return BINARY[functions.nextafter](x1, x2)


def not_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 != x2``."""
    return BINARY[functions.not_equal](x1, x2)


def positive(x: Array, /) -> Array:
    """``+x``, a copy."""
    return unary(functions.positive, x)


def pow(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 ** x2``. A negative integer power of an integer raises."""
    return arithmetic.power(functions.pow, x1, x2)


def real(x: Array, /) -> Array:
    """The real part."""
    return unary(functions.real, x)


def reciprocal(x: Array, /) -> Array:
    """``1 / x``."""
    return unary(functions.reciprocal, x)


def remainder(x1: Array | float, x2: Array | float, /) -> Array:
    """``x1 % x2``, with the sign of ``x2``. An integer divisor of zero raises."""
    return arithmetic.division(functions.remainder, x1, x2)


def round(x: Array, /) -> Array:
    """The nearest whole number, with ties going to the even one."""
    return unary(functions.round, x)


def sign(x: Array, /) -> Array:
    """``x / abs(x)``, or zero for zero."""
    return unary(functions.sign, x)


def signbit(x: Array, /) -> Array:
    """Whether the sign bit is set, as it is for ``-0.0``."""
    return unary(functions.signbit, x)


def sin(x: Array, /) -> Array:
    """The sine of an angle in radians."""
    return unary(functions.sin, x)


def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return unary(functions.sinh, x)


def sqrt(x: Array, /) -> Array:
    """The principal square root."""
    return unary(functions.sqrt, x)


def square(x: Array, /) -> Array:
    """``x * x``."""
    return unary(functions.square, x)


def subtract(x1: Array | complex, x2: Array | complex, /) -> Array:
    """``x1 - x2``."""
    return BINARY[functions.subtract](x1, x2)


def tan(x: Array, /) -> Array:
    """The tangent of an angle in radians."""
    return unary(functions.tan, x)


def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return unary(functions.tanh, x)


def trunc(x: Array, /) -> Array:
    """The nearest whole number towards zero."""
    return unary(functions.trunc, x)
