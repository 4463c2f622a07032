"""Elementwise functions."""

from __future__ import annotations

import math
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._kernels import functions
from .._kernels.operation import Function
from .._ops import arguments, arithmetic, outputs
from .._ops.arguments import as_tensor
from .._ops.calls import Call
from .._ops.elementwise import apply, as_computed, cast, copy, rounded
from ..errors import InvalidArgumentError
from .ufuncs import ufunc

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


abs = ufunc(functions.abs, "The absolute value.")
acos = ufunc(functions.acos, "The inverse cosine.")
acosh = ufunc(functions.acosh, "The inverse hyperbolic cosine.")
add = ufunc(functions.add, "``x1 + x2``.")
asin = ufunc(functions.asin, "The inverse sine.")
asinh = ufunc(functions.asinh, "The inverse hyperbolic sine.")
atan = ufunc(functions.atan, "The inverse tangent.")
atan2 = ufunc(functions.atan2, "The angle of the point (x2, x1), from -pi to pi.")
atanh = ufunc(functions.atanh, "The inverse hyperbolic tangent.")
bitwise_and = ufunc(functions.bitwise_and, "``x1 & x2``.")
bitwise_invert = ufunc(functions.bitwise_invert, "Each bit flipped.")
bitwise_left_shift = ufunc(
    functions.bitwise_left_shift, "``x1 << x2``. A shift by the dtype's width or more gives zero."
)
bitwise_or = ufunc(functions.bitwise_or, "``x1 | x2``.")
bitwise_right_shift = ufunc(functions.bitwise_right_shift, "``x1 >> x2``, which keeps the sign.")
bitwise_xor = ufunc(functions.bitwise_xor, "``x1 ^ x2``.")
ceil = ufunc(functions.ceil, "The nearest whole number that is not below ``x``.")
conj = ufunc(functions.conj, "The complex conjugate.")
copysign = ufunc(functions.copysign, "The magnitude of ``x1`` with the sign of ``x2``.")
cos = ufunc(functions.cos, "The cosine of an angle in radians.")
cosh = ufunc(functions.cosh, "The hyperbolic cosine.")
divide = ufunc(functions.divide, "``x1 / x2``. Integers give the default float.")
equal = ufunc(functions.equal, "``x1 == x2``.")
exp = ufunc(functions.exp, "``e ** x``.")
expm1 = ufunc(functions.expm1, "``exp(x) - 1``, accurate near zero.")
floor = ufunc(functions.floor, "The nearest whole number that is not above ``x``.")
floor_divide = ufunc(
    functions.floor_divide, "``x1 // x2``. An integer divisor of zero raises `DivisionByZeroError`."
)
greater = ufunc(functions.greater, "``x1 > x2``.")
greater_equal = ufunc(functions.greater_equal, "``x1 >= x2``.")
hypot = ufunc(functions.hypot, "``sqrt(x1**2 + x2**2)``, without overflow on the way.")
isfinite = ufunc(functions.isfinite, "Whether each element is neither infinite nor NaN.")
isinf = ufunc(functions.isinf, "Whether each element, or either part of it, is infinite.")
isnan = ufunc(functions.isnan, "Whether each element, or either part of it, is NaN.")
less = ufunc(functions.less, "``x1 < x2``.")
less_equal = ufunc(functions.less_equal, "``x1 <= x2``.")
log = ufunc(functions.log, "The natural logarithm.")
log10 = ufunc(functions.log10, "The logarithm to base 10.")
log1p = ufunc(functions.log1p, "``log(1 + x)``, accurate near zero.")
log2 = ufunc(functions.log2, "The logarithm to base 2.")
logaddexp = ufunc(functions.logaddexp, "``log(exp(x1) + exp(x2))``, without overflow on the way.")
logical_and = ufunc(functions.logical_and, "True where both are.")
logical_not = ufunc(functions.logical_not, "True where ``x`` is false.")
logical_or = ufunc(functions.logical_or, "True where either is.")
logical_xor = ufunc(functions.logical_xor, "True where exactly one is.")
maximum = ufunc(functions.maximum, "The larger of each pair, or NaN if either is.")
minimum = ufunc(functions.minimum, "The smaller of each pair, or NaN if either is.")
multiply = ufunc(functions.multiply, "``x1 * x2``.")
negative = ufunc(functions.negative, "``-x``.")
nextafter = ufunc(functions.nextafter, "The float next to ``x1`` in the direction of ``x2``.")
not_equal = ufunc(functions.not_equal, "``x1 != x2``.")
positive = ufunc(functions.positive, "``+x``, a copy.")
pow = ufunc(functions.pow, "``x1 ** x2``. A negative integer power of an integer raises.")
reciprocal = ufunc(
    functions.reciprocal, "``1 / x``. As in NumPy, integers give integers: 0 for all but 1 and -1."
)
remainder = ufunc(
    functions.remainder, "``x1 % x2``, with the sign of ``x2``. An integer divisor of zero raises."
)
sign = ufunc(functions.sign, "``x / abs(x)``, or zero for zero.")
signbit = ufunc(functions.signbit, "Whether the sign bit is set, as it is for ``-0.0``.")
sin = ufunc(functions.sin, "The sine of an angle in radians.")
sinh = ufunc(functions.sinh, "The hyperbolic sine.")
sqrt = ufunc(functions.sqrt, "The principal square root.")
square = ufunc(functions.square, "``x * x``.")
subtract = ufunc(functions.subtract, "``x1 - x2``.")
tan = ufunc(functions.tan, "The tangent of an angle in radians.")
tanh = ufunc(functions.tanh, "The hyperbolic tangent.")
trunc = ufunc(functions.trunc, "The nearest whole number towards zero.")

_copy = Call("clip", (Function("clip", lambda x: x, slopes=(1,)),), 1, None)


def _is_fractional(limit: Any) -> bool:
    """Whether it may lie between two integers."""
    if limit is None or type(limit) is int:
        return False
    given = as_tensor("clip", limit)
    if given.dtype.kind != "f" or given.ndim:
        return given.dtype.kind in "fc"
    number = given.item()
    return not (math.isinf(number) or number.is_integer())


def clip(
    x: Array,
    /,
    min: Array | float | None = None,
    max: Array | float | None = None,
    out: Array | None = None,
    *,
    a_min: Array | float | None = None,
    a_max: Array | float | None = None,
    **options: Any,
) -> Array:
    """``x`` limited to the range from ``min`` to ``max``, with a ufunc's options. NaN propagates.

    It keeps the dtype of ``x``, as the standard asks, where NumPy promotes. Only integers change it:
    they become floats for a floating limit, unless that is one whole or infinite number.
    """
    if not (a_min is None and a_max is None):
        if not (min is None and max is None):
            raise InvalidArgumentError("clip", "give min and max, or a_min and a_max, but not both")
        min, max = a_min, a_max
    x = as_tensor("clip", x)
    is_whole = x.dtype.kind in "iu" and not (_is_fractional(min) or _is_fractional(max))
    result = arithmetic.clip(x, min, max, keeps_integers=is_whole)
    result = cast(result, x.dtype) if result.dtype.kind == x.dtype.kind else result
    return (
        _copy(result, out=out, **options)
        if options
        else outputs.broadcast_into("clip", result, out)
    )


def imag(x: Array, /) -> Array:
    """The imaginary part. It is a new array, where NumPy gives a view; ``x.imag`` is one."""
    return apply(functions.imag, x)


def real(x: Array, /) -> Array:
    """The real part. It is a new array, where NumPy gives a view; ``x.real`` is one."""
    return apply(functions.real, x)


def round(x: Array, /, decimals: int = 0, out: Array | None = None) -> Array:
    """The nearest number with so many decimal places, with ties going to the even one.

    Unlike NumPy's, it keeps every digit of an integer, and does not overflow on the way.
    """
    places = arguments.integer("round", "decimals", decimals)
    result = _rounded(as_tensor("round", x), places) if places else apply(functions.round, x)
    store = outputs.stored if places else outputs.broadcast_into  # as in NumPy
    return result if out is None else store("round", result, out)


def _rounded(x: Array, places: int) -> Array:
    dtypes.require_kind("round", x.dtype, "iufc")
    factor = float(f"1e{-places if places < 0 else places}")
    if x.dtype.kind in "fc":
        function = functions.round_to_unit if places < 0 else functions.round_to_fraction
        return rounded(apply(function, as_computed(x), factor), x.dtype)
    if places > 0:
        return copy(x)
    fits = factor <= dtypes.INTEGER_RANGE[x.dtype][1]
    return apply(functions.round_to_unit, x, 10**-places) if fits else x * 0
