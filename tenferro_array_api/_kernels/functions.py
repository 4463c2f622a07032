"""The one definition of each elementwise function, with its derivatives; see `Partial`."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from . import element, ir
from .element import Complex, Element, choose
from .ir import Value, select
from .math import (
    complex_arithmetic,
    complex_functions,
    digits,
    division,
    exponential,
    extremes,
    floats,
    integers,
    interpolation,
    trigonometric,
)
from .operation import Formulas, Function, Rule

_ALL, _REAL, _INTEGRAL = "biufc", "biuf", "biu"


def _elementary(body: Callable[..., Value], cost: int, *slopes: Any, **options: Any) -> Function:
    name = body.__name__
    complex_body = getattr(complex_functions, name, None)
    kinds = _ALL if complex_body else _REAL
    return Function(name, body, Rule.FLOATING, kinds, complex_body, cost, slopes=slopes, **options)


def _exact(name: str, body: Any, host: Any, rule: Rule = Rule.SAME, **options: Any) -> Function:
    return Function(name, body, rule, host=host, **options)


def _arithmetic(
    name: str, body: Any, host: Any, rule: Rule = Rule.SAME, **options: Any
) -> Function:
    return _exact(name, body, host, rule, complex_body=getattr(complex_arithmetic, name), **options)


def _ordering(name: str, body: Any, host: Any, rule: Rule = Rule.SAME, **options: Any) -> Function:
    def order(*operands: Element) -> Element:
        return body(*[ir.comparable(x) if isinstance(x, Value) else x for x in operands])

    return _exact(name, order, host, rule, **options)


def _bitwise(name: str, body: Any, host: Any, rule: Rule = Rule.SAME) -> Function:
    kinds = _ALL if rule is Rule.LOGICAL else _INTEGRAL
    return Function(name, body, rule, kinds, host=host, keeps_bool=True)


def _rounding(name: str, body: Callable[[Value], Value], host: Any, kinds: str = _REAL) -> Function:
    def whole(x: Element) -> Element:
        return x if x.dtype.kind in "iu" else element.from_parts([*map(body, element.parts(x))])

    return Function(name, whole, kinds=kinds, host=host, host_kinds="f", slopes=(0,))


def _classifier(name: str, test: Callable[[Value], Value], join: Any, host: Any) -> Function:
    def classify(x: Element) -> Value:
        if x.dtype.kind in "iu":
            return ir.constant(join is operator.and_, dtypes.bool_)
        return join(test(x.real), test(x.imag)) if isinstance(x, Complex) else test(x)

    return Function(name, classify, Rule.PREDICATE, host=host, host_kinds=_ALL)


def _sign(x: Value) -> Value:
    unit = (x > 0).to(x.dtype) - (x < 0).to(x.dtype)
    return select(element.isnan(x), x, unit)


def _power(x: Value, y: Value) -> Value:
    return exponential.power(x, y) if x.dtype.kind == "f" else division.integer_power(x, y)


def _half_power(x: Value) -> Value:
    return select(x == -math.inf, math.inf, floats.sqrt(select(x == 0, 0, x)))


def _reciprocal(x: Value) -> Value:
    return 1 / x if x.dtype.kind == "f" else select(operator.abs(x) == 1, x, 0)


def _heaviside(x: Value, at_zero: Value) -> Value:
    return select(x == 0, at_zero, select(ir.isnan(x), x, (x > 0).to(x.dtype)))


def _nextafter_on_host(x: Any, towards: Any) -> Any:
    """From one float16 zero towards the other, NumPy's stays where it is."""
    found = np.nextafter(x, towards)
    return np.where(x == towards, towards, found) if found.dtype == dtypes.float16 else found


def _of_reals(name: str, body: Any, host: Any = None, **options: Any) -> Function:
    return Function(name, body, Rule.FLOATING, _REAL, host=host, **options)


def _rescaling(name: str, factor: float) -> Function:
    def on_host(x: Any) -> Any:
        return np.multiply(x, factor, dtype=dtypes.computed(x.dtype)).astype(x.dtype, copy=False)

    return _of_reals(name, lambda x: x * factor, on_host, slopes=(factor,))


def _decimal(of_floats: Callable[[Value, Value], Value]) -> Function:
    def rounded(x: Element, factor: Element) -> Element:
        body = of_floats if x.dtype.kind in "fc" else integers.nearest_multiple
        return element.from_parts([body(p, element.parts(factor)[0]) for p in element.parts(x)])

    return Function("round", rounded, cost=12, slopes=(0, 0))


def _chain(a: Element, b: Element) -> Element:
    zero = element.constant(0, a.dtype)
    return choose((a == zero) | (b == zero), zero, a * b)


def _weight(own: Any, other: Any, power: Function) -> Any:
    """Of one term in a sum of two powers. Equal infinities share it."""
    return 1 / (1 + power(where(isinf(own) & (own == other), 0, other - own)))


def _over_squares(own: Any, other: Any) -> Any:
    """``own / (own ** 2 + other ** 2)``, whose squares may not fit."""
    length = hypot(own, other)
    return share(share(own, length), length)


def _plus_one(x: Any) -> Any:
    """It keeps the sign of a zero imaginary part, which chooses the side of a branch cut."""
    return x - -1


def _other_leg(x: Any) -> Any:
    """``sqrt(1 - x ** 2)``. Of a real 1 it is +0, so that its reciprocal has the right sign."""
    if x.dtype.kind == "c":
        return sqrt(-(x - 1)) * sqrt(_plus_one(x))
    return sqrt((1 - x) * (1 + x))


_LOG_2, _LOG_10 = math.log(2), math.log(10)
_OF_PRODUCT: Formulas = (lambda b: b, lambda a: a)
_OF_QUOTIENT: Formulas = (lambda b: reciprocal(b), lambda b, y: -y / b)
_OF_POWER: Formulas = (lambda a, b: chain(b, a ** (b - 1)), lambda a, y: chain(y, log(a)))
_OF_LARGER: Formulas = (lambda a, b: lead(a, b), lambda a, b: lead(b, a))
_OF_SMALLER: Formulas = _OF_LARGER[::-1]
_OF_LARGER_NUMBER: Formulas = (
    lambda a, b: where(isnan(b), 1, lead(a, b)),
    lambda a, b: where(isnan(a), 1, lead(b, a)),
)
_OF_SMALLER_NUMBER: Formulas = (
    lambda a, b: where(isnan(b), 1, lead(b, a)),
    lambda a, b: where(isnan(a), 1, lead(a, b)),
)


acos = _elementary(trigonometric.acos, 30, lambda x: -1 / _other_leg(x))
acosh = _elementary(exponential.acosh, 60, lambda x: 1 / (sqrt(x - 1) * sqrt(_plus_one(x))))
asin = _elementary(trigonometric.asin, 30, lambda x: 1 / _other_leg(x))
asinh = _elementary(
    exponential.asinh,
    60,
    lambda x: 1 / hypot(x, 1),
    complex_slopes=(lambda x: 1 / sqrt(_plus_one(x * x)),),
)
atan = _elementary(trigonometric.atan, 30, lambda x: 1 / (1 + x * x))
atan2 = _elementary(
    trigonometric.atan2, 40, lambda a, b: _over_squares(b, a), lambda a, b: -_over_squares(a, b)
)
atanh = _elementary(exponential.atanh, 55, lambda x: 1 / ((1 - x) * (1 + x)))
cos = _elementary(trigonometric.cos, 28, lambda x: -sin(x))
cosh = _elementary(exponential.cosh, 30, lambda x: sinh(x))
exp = _elementary(exponential.exp, 20, lambda y: y)
expm1 = _elementary(exponential.expm1, 26, lambda x: exp(x))
hypot: Function = _elementary(floats.hypot, 20, lambda a, y: share(a, y), lambda b, y: share(b, y))
log: Function = _elementary(exponential.log, 28, lambda x: 1 / x)
log10 = _elementary(exponential.log10, 36, lambda x: 1 / _LOG_10 / x)
log1p = _elementary(exponential.log1p, 42, lambda x: 1 / (1 + x))
log2 = _elementary(exponential.log2, 36, lambda x: 1 / _LOG_2 / x)
logaddexp = _elementary(
    exponential.logaddexp, 66, lambda a, b: _weight(a, b, exp), lambda a, b: _weight(b, a, exp)
)
sin: Function = _elementary(trigonometric.sin, 28, lambda x: cos(x))
sinh: Function = _elementary(exponential.sinh, 40, lambda x: cosh(x))
tan = _elementary(trigonometric.tan, 36, lambda y: 1 + y * y)
tanh = _elementary(exponential.tanh, 30, lambda y: 1 - y * y)

add = _exact("add", operator.add, np.add, host_kinds=_ALL, slopes=(1, 1))
subtract = _exact(
    "subtract", operator.sub, np.subtract, kinds="iufc", host_kinds=_ALL, slopes=(1, lambda t: -t)
)
multiply = _arithmetic("multiply", operator.mul, np.multiply, slopes=_OF_PRODUCT)
divide = _arithmetic(
    "divide", operator.truediv, np.divide, Rule.QUOTIENT, cost=6, slopes=_OF_QUOTIENT
)
negative = _exact(
    "negative",
    operator.neg,
    np.negative,
    kinds="iufc",
    host_kinds=_ALL,
    keeps_half=True,
    slopes=(lambda t: -t,),
)
positive = _exact(
    "positive",
    lambda x: x,
    np.positive,
    kinds="iufc",
    host_kinds=_ALL,
    keeps_half=True,
    slopes=(1,),
)
square = _arithmetic("square", lambda x: x * x, np.square, Rule.COUNTING, slopes=(lambda x: x + x,))
reciprocal: Function = Function(
    "reciprocal",
    _reciprocal,
    Rule.COUNTING,
    _ALL,
    complex_arithmetic.reciprocal,
    6,
    np.reciprocal,
    "f",
    slopes=(lambda y: -y * y,),
)
sqrt: Function = _exact(
    "sqrt",
    floats.sqrt,
    np.sqrt,
    Rule.FLOATING,
    complex_body=complex_functions.sqrt,
    cost=8,
    slopes=(lambda y: 0.5 / y,),
)
abs = _exact(
    "abs",
    operator.abs,
    np.abs,
    Rule.COMPONENT,
    complex_body=complex_functions.magnitude,
    keeps_half=True,
    slopes=(lambda x: sign(x),),
    complex_slopes=(lambda x: conj(sign(x)),),
)
sign: Function = _exact(
    "sign",
    _sign,
    np.sign,
    kinds="iufc",
    complex_body=complex_functions.sign,
    cost=4,
    slopes=(0,),
    complex_slopes=(lambda t, x, y: 1j * chain(y, imag(conj(y) * t) / abs(x)),),
)
conj: Function = _exact(
    "conj", element.conjugate, np.conjugate, host_kinds="iufc", slopes=(lambda t: conj(t),)
)
real = Function("real", lambda x: element.parts(x)[0], Rule.COMPONENT, slopes=(1,))
imag: Function = Function(
    "imag",
    lambda x: x.like(0),
    Rule.COMPONENT,
    complex_body=lambda z: z.imag,
    slopes=(0,),
    complex_slopes=(-1j,),
)
maximum = _ordering(
    "maximum", extremes.larger, np.maximum, host_kinds=_INTEGRAL, cost=2, slopes=_OF_LARGER
)
minimum = _ordering(
    "minimum", extremes.smaller, np.minimum, host_kinds=_INTEGRAL, cost=2, slopes=_OF_SMALLER
)
# For reductions, in whose results the order of the terms must not show.
highest = _ordering(
    "max", extremes.higher, np.maximum, host_kinds=_INTEGRAL, cost=3, slopes=_OF_LARGER
)
lowest = _ordering(
    "min", extremes.lower, np.minimum, host_kinds=_INTEGRAL, cost=3, slopes=_OF_SMALLER
)
copysign = _exact(
    "copysign",
    floats.copysign,
    np.copysign,
    Rule.FLOATING,
    kinds=_REAL,
    keeps_half=True,
    slopes=(lambda a, y: sign(a) * sign(y), 0),
)
nextafter = _exact(
    "nextafter",
    floats.nextafter,
    _nextafter_on_host,
    Rule.FLOATING,
    kinds=_REAL,
    cost=9,
    keeps_half=True,
    slopes=(1, 0),
)
where: Function = _exact(
    "where",
    choose,
    np.where,
    Rule.CHOICE,
    host_kinds=_ALL,
    keeps_bool=True,
    keeps_half=True,
    slopes=(0, lambda t, a: where(a, t, 0), lambda t, a: where(a, 0, t)),
)

pow = Function(
    "pow",
    _power,
    Rule.COUNTING,
    _ALL,
    complex_functions.pow,
    100,
    np.power,
    "iu",
    iterations=division.power_iterations,
    slopes=_OF_POWER,
)
floor_divide = Function(
    "floor_divide",
    division.floor_divide,
    Rule.COUNTING,
    _REAL,
    None,
    40,
    np.floor_divide,
    "iu",
    iterations=division.fmod_iterations,
    slopes=(0, 0),
)
remainder = Function(
    "remainder",
    division.remainder,
    Rule.COUNTING,
    _REAL,
    None,
    30,
    np.remainder,
    "iu",
    iterations=division.fmod_iterations,
    slopes=(1, lambda a, b, y: round((y - a) / b)),
)

ceil = _rounding("ceil", lambda x: -floats.floor(-x), np.ceil)
floor = _rounding("floor", floats.floor, np.floor)
round: Function = _rounding("round", floats.rint, np.rint, _ALL)
trunc = _rounding("trunc", floats.trunc, np.trunc)

isfinite = _classifier("isfinite", floats.isfinite, operator.and_, np.isfinite)
isinf = _classifier("isinf", floats.isinf, operator.or_, np.isinf)
isnan: Function = _classifier("isnan", ir.isnan, operator.or_, np.isnan)
signbit = Function(
    "signbit",
    lambda x: floats.signbit(x) if x.dtype.kind == "f" else x < 0,
    Rule.PREDICATE,
    _REAL,
    host=np.signbit,
    keeps_half=True,  # CUDA's conversions drop the sign of a NaN
)

equal = _exact("equal", operator.eq, np.equal, Rule.COMPARISON, host_kinds=_ALL)
not_equal = _exact("not_equal", lambda a, b: ~(a == b), np.not_equal, Rule.COMPARISON)
less = _ordering("less", operator.lt, np.less, Rule.COMPARISON)
less_equal = _ordering("less_equal", operator.le, np.less_equal, Rule.COMPARISON)
greater = _ordering("greater", lambda a, b: b < a, np.greater, Rule.COMPARISON)
greater_equal = _ordering("greater_equal", lambda a, b: b <= a, np.greater_equal, Rule.COMPARISON)

bitwise_and = _bitwise("bitwise_and", operator.and_, np.bitwise_and)
bitwise_or = _bitwise("bitwise_or", operator.or_, np.bitwise_or)
bitwise_xor = _bitwise("bitwise_xor", operator.xor, np.bitwise_xor)
bitwise_invert = _bitwise("bitwise_invert", operator.invert, np.invert)
bitwise_left_shift = _bitwise(
    "bitwise_left_shift", integers.shift_left, np.left_shift, Rule.COUNTING
)
bitwise_right_shift = _bitwise(
    "bitwise_right_shift", integers.shift_right, np.right_shift, Rule.COUNTING
)
logical_and = _bitwise("logical_and", operator.and_, np.logical_and, Rule.LOGICAL)
logical_or = _bitwise("logical_or", operator.or_, np.logical_or, Rule.LOGICAL)
logical_xor = _bitwise("logical_xor", operator.xor, np.logical_xor, Rule.LOGICAL)
logical_not = _bitwise("logical_not", operator.invert, np.logical_not, Rule.LOGICAL)

# NumPy's own.
bitwise_count = Function(
    "bitwise_count",
    integers.bitwise_count,
    Rule.COUNTING,
    _INTEGRAL,
    cost=8,
    host=np.bitwise_count,
    result=dtypes.uint8,
)
cbrt = _elementary(digits.cbrt, 50, lambda y: 1 / 3 / (y * y))
deg2rad = _rescaling("deg2rad", math.pi / 180)
exp2 = Function(
    "exp2",
    exponential.exp2,
    Rule.FLOATING,
    _ALL,
    complex_functions.exp2,
    24,
    slopes=(lambda y: y * _LOG_2,),
)
fabs = _of_reals("fabs", operator.abs, np.fabs, slopes=abs.slopes)
float_power = Function(
    "float_power",
    _power,
    Rule.DOUBLE,
    _ALL,
    complex_functions.pow,
    100,
    iterations=division.power_iterations,
    slopes=_OF_POWER,
)
fmax = _ordering(
    "fmax",
    extremes.unless_nan(lambda a, b: extremes.is_before(b, a)),
    np.fmax,
    host_kinds=_INTEGRAL,
    cost=3,
    slopes=_OF_LARGER_NUMBER,
)
fmin = _ordering(
    "fmin",
    extremes.unless_nan(extremes.is_before),
    np.fmin,
    host_kinds=_INTEGRAL,
    cost=3,
    slopes=_OF_SMALLER_NUMBER,
)
fmod = dataclasses.replace(remainder, name="fmod", body=division.truncated_remainder, host=np.fmod)
frexp: tuple[Function, Function] = (
    _of_reals("frexp", digits.mantissa, cost=10, slopes=(lambda t, x: ldexp(t, -frexp[1](x)),)),
    _of_reals("frexp", digits.exponent, cost=6, result=dtypes.int32),
)
gcd = Function(
    "gcd", integers.gcd, kinds="iu", cost=200, host=np.gcd, iterations=integers.gcd_iterations
)
heaviside = _of_reals("heaviside", _heaviside, np.heaviside, cost=4, slopes=(0, lambda a: a == 0))
lcm = dataclasses.replace(gcd, name="lcm", body=integers.lcm, host=np.lcm)
ldexp: Function = Function(
    "ldexp",
    digits.ldexp,
    Rule.SCALING,
    _REAL,
    cost=20,
    slopes=(lambda t, b: ldexp(t, int(b) if isinstance(b, float) else b),),
)
logaddexp2 = _elementary(
    exponential.logaddexp2, 72, lambda a, b: _weight(a, b, exp2), lambda a, b: _weight(b, a, exp2)
)
modf = (
    _of_reals("modf", digits.fraction, cost=6, slopes=(1,)),
    _of_reals("modf", floats.trunc, np.trunc, slopes=(0,)),
)
rad2deg = _rescaling("rad2deg", 180 / math.pi)
rint = dataclasses.replace(round, name="rint", rule=Rule.FLOATING)
round_to_fraction = _decimal(digits.round_to_fraction)
round_to_unit = _decimal(digits.round_to_unit)
spacing = _of_reals("spacing", digits.spacing, cost=10, keeps_half=True, slopes=(0,))

# Not in the standard; other operations are built from these.
magnitude_squared = Function(
    "abs",
    element.magnitude_squared,
    Rule.COMPONENT,
    host=np.square,
    slopes=(lambda x: 2 * x,),
    complex_slopes=(lambda x: conj(x + x),),
)
binade = Function("binade", floats.binade, kinds="f", keeps_half=True, slopes=(0,))
midpoint = Function("median", interpolation.midpoint, kinds="f", cost=6, slopes=(0.5, 0.5))
interpolate = Function(
    "quantile",
    interpolation.interpolate,
    kinds="f",
    cost=16,
    slopes=(lambda c: 1 - c, lambda c: c, lambda a, b: b - a),
)
complex_pair = Function(
    "complex", lambda a, b: Complex(a.real, b.real), kinds="c", slopes=(lambda t: real(t), 1j)
)
divide_parts = Function(
    "divide", lambda a, b: a / element.parts(b)[0], cost=6, host=np.divide, slopes=_OF_QUOTIENT
)
multiply_parts = Function(
    "multiply", lambda a, b: a * element.parts(b)[0], host=np.multiply, slopes=_OF_PRODUCT
)
overwrite = Function(
    "assignment",
    lambda old, mask, new: choose(element.cast(mask, dtypes.bool_), new, old),
    keeps_half=True,
    slopes=(lambda t, b: where(b, 0, t), 0, lambda t, b: where(b, t, 0)),
)

# For derivatives. A product and a quotient in which zero wins over NaN and infinity:
chain: Function = Function("multiply", _chain, kinds="fc", cost=2, slopes=_OF_PRODUCT)
share: Function = Function(
    "divide", lambda a, b: select(a == 0, 0, a / b), kinds="f", cost=7, slopes=_OF_QUOTIENT
)
# How much of their maximum is due to the first of two numbers.
lead: Function = Function("greater", extremes.lead, kinds="fc", cost=2, slopes=(0, 0))

# What `pow` becomes for a scalar exponent.
POWERS = {
    2: square,
    3: Function(
        "pow",
        lambda x: x * x * x,
        Rule.COUNTING,
        _ALL,
        complex_arithmetic.cube,
        2,
        slopes=(lambda x: 3 * x * x,),
    ),
    4: Function(
        "pow",
        lambda x: (x * x) * (x * x),
        Rule.COUNTING,
        _ALL,
        complex_arithmetic.fourth_power,
        2,
        slopes=(lambda x: 4 * x**3,),
    ),
    -1: reciprocal,
    0.5: Function(
        "pow",
        _half_power,
        Rule.FLOATING,
        complex_body=complex_functions.sqrt,
        cost=10,
        slopes=sqrt.slopes,
    ),
}
