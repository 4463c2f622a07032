"""The one definition of each elementwise function."""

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
    floats,
    integers,
    interpolation,
    trigonometric,
)
from .operation import Function, Rule

_ALL, _REAL, _INTEGRAL = "biufc", "biuf", "biu"


def _elementary(body: Callable[..., Value], cost: int) -> Function:
    name = body.__name__
    complex_body = getattr(complex_functions, name, None)
    return Function(name, body, Rule.FLOATING, _ALL if complex_body else _REAL, complex_body, cost)


def _exact(name: str, body: Any, host: Any, rule: Rule = Rule.SAME, **options: Any) -> Function:
    return Function(name, body, rule, host=host, **options)


def _arithmetic(name: str, body: Any, host: Any, rule: Rule = Rule.SAME, cost: int = 1) -> Function:
    return _exact(name, body, host, rule, complex_body=getattr(complex_arithmetic, name), cost=cost)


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

    return Function(name, whole, kinds=kinds, host=host, host_kinds="f")


def _classifier(name: str, test: Callable[[Value], Value], join: Any, host: Any) -> Function:
    def classify(x: Element) -> Value:
        if x.dtype.kind in "iu":
            return ir.constant(join is operator.and_, dtypes.bool_)
        return join(test(x.real), test(x.imag)) if isinstance(x, Complex) else test(x)

    return Function(name, classify, Rule.PREDICATE, host=host, host_kinds=_ALL)


def _is_full_shift(count: Value) -> Value:
    return (count < 0) | (count >= 8 * count.dtype.itemsize)


def _shift_left(x: Value, count: Value) -> Value:
    return select(_is_full_shift(count), 0, x << (count & 8 * x.dtype.itemsize - 1))


def _shift_right(x: Value, count: Value) -> Value:
    last = 8 * x.dtype.itemsize - 1
    return select(_is_full_shift(count), x >> last >> 1, x >> (count & last))


def _sign(x: Value) -> Value:
    unit = (x > 0).to(x.dtype) - (x < 0).to(x.dtype)
    return select(element.isnan(x), x, unit)


def _power(x: Value, y: Value) -> Value:
    return exponential.power(x, y) if x.dtype.kind == "f" else division.integer_power(x, y)


def _half_power(x: Value) -> Value:
    return select(x == -math.inf, math.inf, floats.sqrt(select(x == 0, 0, x)))


def larger(a: Element, b: Element) -> Element:
    return choose((b < a) | element.isnan(a), a, b)


def smaller(a: Element, b: Element) -> Element:
    return choose((a < b) | element.isnan(a), a, b)


def _is_before(a: Element, b: Element) -> Value:
    """``a < b``, where -0 comes before +0. Two equal numbers may count either way."""
    if a.dtype.kind not in "fc":
        return a < b
    *firsts, wins_tie = map(floats.signbit, element.parts(a))
    for own, other in zip(firsts, map(floats.signbit, element.parts(b))):
        wins_tie = ir.select(own ^ other, own, wins_tie)
    return (a < b) | ((a == b) & wins_tie)


def _higher(a: Element, b: Element) -> Element:
    return choose(_is_before(b, a) | element.isnan(a), a, b)


def _lower(a: Element, b: Element) -> Element:
    return choose(_is_before(a, b) | element.isnan(a), a, b)


def _reciprocal(x: Value) -> Value:
    return 1 / x if x.dtype.kind == "f" else select(operator.abs(x) == 1, x, 0)


def _heaviside(x: Value, at_zero: Value) -> Value:
    return select(x == 0, at_zero, select(ir.isnan(x), x, (x > 0).to(x.dtype)))


def _unless_nan(wins: Callable[[Element, Element], Value]) -> Callable[..., Element]:
    return lambda a, b: choose(wins(a, b) | element.isnan(b), a, b)


def _of_reals(name: str, body: Any, host: Any = None, **options: Any) -> Function:
    return Function(name, body, Rule.FLOATING, _REAL, host=host, **options)


def _rescaling(name: str, factor: float) -> Function:
    def rescale(x: Any) -> Any:
        return x * factor

    return _of_reals(name, rescale, rescale)


def _decimal(of_floats: Callable[[Value, Value], Value]) -> Function:
    def rounded(x: Element, factor: Element) -> Element:
        body = of_floats if x.dtype.kind in "fc" else integers.nearest_multiple
        return element.from_parts([body(p, element.parts(factor)[0]) for p in element.parts(x)])

    return Function("round", rounded, cost=12)


acos = _elementary(trigonometric.acos, 30)
acosh = _elementary(exponential.acosh, 60)
asin = _elementary(trigonometric.asin, 30)
asinh = _elementary(exponential.asinh, 60)
atan = _elementary(trigonometric.atan, 30)
atan2 = _elementary(trigonometric.atan2, 40)
atanh = _elementary(exponential.atanh, 55)
cos = _elementary(trigonometric.cos, 28)
cosh = _elementary(exponential.cosh, 30)
exp = _elementary(exponential.exp, 20)
expm1 = _elementary(exponential.expm1, 26)
hypot = _elementary(floats.hypot, 20)
log = _elementary(exponential.log, 28)
log10 = _elementary(exponential.log10, 36)
log1p = _elementary(exponential.log1p, 42)
log2 = _elementary(exponential.log2, 36)
logaddexp = _elementary(exponential.logaddexp, 66)
sin = _elementary(trigonometric.sin, 28)
sinh = _elementary(exponential.sinh, 40)
tan = _elementary(trigonometric.tan, 36)
tanh = _elementary(exponential.tanh, 30)

add = _exact("add", operator.add, np.add, host_kinds=_ALL)
subtract = _exact("subtract", operator.sub, np.subtract, kinds="iufc", host_kinds=_ALL)
multiply = _arithmetic("multiply", operator.mul, np.multiply)
divide = _arithmetic("divide", operator.truediv, np.divide, Rule.QUOTIENT, cost=6)
negative = _exact("negative", operator.neg, np.negative, kinds="iufc", host_kinds=_ALL)
positive = _exact("positive", lambda x: x, np.positive, kinds="iufc", host_kinds=_ALL)
square = _arithmetic("square", lambda x: x * x, np.square, Rule.COUNTING)
reciprocal = Function(
    "reciprocal",
    _reciprocal,
    Rule.COUNTING,
    _ALL,
    complex_arithmetic.reciprocal,
    6,
    np.reciprocal,
    "f",
)
sqrt = _exact(
    "sqrt", floats.sqrt, np.sqrt, Rule.FLOATING, complex_body=complex_functions.sqrt, cost=8
)
abs = _exact("abs", operator.abs, np.abs, Rule.COMPONENT, complex_body=complex_functions.magnitude)
sign = _exact("sign", _sign, np.sign, kinds="iufc", complex_body=complex_functions.sign, cost=4)
conj = _exact("conj", element.conjugate, np.conjugate, host_kinds="iufc")
real = Function("real", lambda x: element.parts(x)[0], Rule.COMPONENT)
imag = Function("imag", lambda x: x.like(0), Rule.COMPONENT, complex_body=lambda z: z.imag)
maximum = _ordering("maximum", larger, np.maximum, host_kinds=_INTEGRAL, cost=2)
minimum = _ordering("minimum", smaller, np.minimum, host_kinds=_INTEGRAL, cost=2)
# For reductions, in whose results the order of the terms must not show.
highest = _ordering("max", _higher, np.maximum, host_kinds=_INTEGRAL, cost=3)
lowest = _ordering("min", _lower, np.minimum, host_kinds=_INTEGRAL, cost=3)
copysign = _exact("copysign", floats.copysign, np.copysign, Rule.FLOATING, kinds=_REAL)
nextafter = _exact("nextafter", floats.nextafter, np.nextafter, Rule.FLOATING, kinds=_REAL, cost=9)
where = _exact("where", choose, np.where, Rule.CHOICE, host_kinds=_ALL, keeps_bool=True)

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
)

ceil = _rounding("ceil", lambda x: -floats.floor(-x), np.ceil)
floor = _rounding("floor", floats.floor, np.floor)
round = _rounding("round", floats.rint, np.rint, _ALL)
trunc = _rounding("trunc", floats.trunc, np.trunc)

isfinite = _classifier("isfinite", floats.isfinite, operator.and_, np.isfinite)
isinf = _classifier("isinf", floats.isinf, operator.or_, np.isinf)
isnan = _classifier("isnan", ir.isnan, operator.or_, np.isnan)
signbit = Function(
    "signbit",
    lambda x: floats.signbit(x) if x.dtype.kind == "f" else x < 0,
    Rule.PREDICATE,
    _REAL,
    host=np.signbit,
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
bitwise_left_shift = _bitwise("bitwise_left_shift", _shift_left, np.left_shift, Rule.COUNTING)
bitwise_right_shift = _bitwise("bitwise_right_shift", _shift_right, np.right_shift, Rule.COUNTING)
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
cbrt = _elementary(digits.cbrt, 50)
deg2rad = _rescaling("deg2rad", math.pi / 180)
exp2 = Function("exp2", exponential.exp2, Rule.FLOATING, _ALL, complex_functions.exp2, 24)
fabs = _of_reals("fabs", operator.abs, np.fabs)
float_power = Function(
    "float_power",
    _power,
    Rule.DOUBLE,
    _ALL,
    complex_functions.pow,
    100,
    iterations=division.power_iterations,
)
fmax = _ordering(
    "fmax", _unless_nan(lambda a, b: _is_before(b, a)), np.fmax, host_kinds=_INTEGRAL, cost=3
)
fmin = _ordering("fmin", _unless_nan(_is_before), np.fmin, host_kinds=_INTEGRAL, cost=3)
fmod = dataclasses.replace(remainder, name="fmod", body=division.truncated_remainder, host=np.fmod)
frexp = (
    _of_reals("frexp", digits.mantissa, cost=10),
    _of_reals("frexp", digits.exponent, cost=6, result=dtypes.int32),
)
gcd = Function(
    "gcd", integers.gcd, kinds="iu", cost=200, host=np.gcd, iterations=integers.gcd_iterations
)
heaviside = _of_reals("heaviside", _heaviside, np.heaviside, cost=4)
lcm = dataclasses.replace(gcd, name="lcm", body=integers.lcm, host=np.lcm)
ldexp = Function("ldexp", digits.ldexp, Rule.SCALING, _REAL, cost=20)
logaddexp2 = _elementary(exponential.logaddexp2, 72)
modf = _of_reals("modf", digits.fraction, cost=6), _of_reals("modf", floats.trunc, np.trunc)
rad2deg = _rescaling("rad2deg", 180 / math.pi)
rint = dataclasses.replace(round, name="rint", rule=Rule.FLOATING)
round_to_fraction = _decimal(digits.round_to_fraction)
round_to_unit = _decimal(digits.round_to_unit)
spacing = _of_reals("spacing", digits.spacing, cost=10)

# Not in the standard; other operations are built from these.
magnitude_squared = Function("abs", element.magnitude_squared, Rule.COMPONENT, host=np.square)
binade = Function("binade", floats.binade, kinds="f")
midpoint = Function("median", interpolation.midpoint, kinds="f", cost=6)
interpolate = Function("quantile", interpolation.interpolate, kinds="f", cost=16)
complex_pair = Function("complex", lambda a, b: Complex(a.real, b.real), kinds="c")
divide_parts = Function("divide", lambda a, b: a / element.parts(b)[0], cost=6, host=np.divide)
multiply_parts = Function("multiply", lambda a, b: a * element.parts(b)[0], host=np.multiply)
overwrite = Function(
    "assignment", lambda old, mask, new: choose(element.cast(mask, dtypes.bool_), new, old)
)

# What `pow` becomes for a scalar exponent.
POWERS = {
    2: square,
    3: Function("pow", lambda x: x * x * x, Rule.COUNTING, _ALL, complex_arithmetic.cube, 2),
    4: Function(
        "pow", lambda x: (x * x) * (x * x), Rule.COUNTING, _ALL, complex_arithmetic.fourth_power, 2
    ),
    -1: reciprocal,
    0.5: Function("pow", _half_power, Rule.FLOATING, complex_body=complex_functions.sqrt, cost=10),
}
