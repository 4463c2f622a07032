"""Functions that take a float apart: into mantissa and exponent, or at a decimal place."""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, mad, select
from . import floats, scaled
from .floats import isfinite
from .scaled import Scaled

_INVERSE_ROOT = (1.3835, -0.4768, 0.0913)  # x ** (-1/3) within 0.3%, from 1 to 2


def _is_regular(x: Value) -> Value:
    return isfinite(x) & (x != 0)


def mantissa(x: Value) -> Value:
    return scaled.split(x).mantissa * 0.5


def exponent(x: Value) -> Value:
    return select(_is_regular(x), scaled.split(x, dtypes.int32).exponent + 1, 0)


def ldexp(x: Value, power: Value) -> Value:
    """``power`` is a whole float."""
    own, reach = scaled.split(x), 4 * floats.format_of(x).bias
    shift = ir.larger(ir.smaller(power, reach), -reach).to(dtypes.int32).to(own.exponent.dtype)
    return scaled.joined(Scaled(own.mantissa, own.exponent + shift))


def fraction(x: Value) -> Value:
    return floats.copysign(select(floats.isinf(x), 0, x - floats.trunc(x)), x)


def spacing(x: Value) -> Value:
    if x.dtype is dtypes.float16:  # for which NumPy's is always the step upwards
        return select(isfinite(x), floats.nextafter(x, x.like(math.inf)) - x, math.nan)
    return floats.nextafter(x, select(x < 0, -math.inf, x.like(math.inf))) - x


def cbrt(x: Value) -> Value:
    """Within 1 ulp, and exact for cubes. It refines the inverse root, which needs no division."""
    form = floats.format_of(x)
    is_subnormal = abs(x) < form.smallest_normal
    normal = abs(x) * select(is_subnormal, 8.0**form.mantissa, x.like(1))
    near_one, power = scaled.split_ordinary(normal)[0]
    exponent = power.to(dtypes.int32).to(x.dtype)
    third, shift = floats.nearest_multiple(exponent - 1, 1 / 3)
    rest = mad(third, -3, exponent)

    def by_rest(base: float) -> Value:
        return select(rest == 0, 1, select(rest == 1, base, x.like(base * base)))

    cube = near_one * by_rest(2)
    inverse = floats.polynomial(near_one, _INVERSE_ROOT) * by_rest(2 ** (-1 / 3))
    lack = mad(inverse * inverse, inverse * -cube, 1)
    inverse = mad(inverse * lack, floats.polynomial(lack, (1 / 3, 2 / 9, 14 / 81)), inverse)
    root = inverse * inverse * cube
    square, error = floats.two_product(root, root)
    high, low = floats.two_product(square, root)
    root = mad((cube - high) - mad(error, root, low), inverse * inverse * (1 / 3), root)
    root = root * floats.power_of_two(select(is_subnormal, shift - form.mantissa, shift), x)
    return select(_is_regular(x), floats.flip_sign(root, x), x)


def round_to_fraction(x: Value, parts: Value) -> Value:
    """The nearest multiple of ``1 / parts``. A number too large to scale has no such digits."""
    return select(isfinite(x * parts), floats.rint(x * parts) / parts, x)


def round_to_unit(x: Value, unit: Value) -> Value:
    count = floats.rint(x / unit)
    return select(isfinite(x), select(count == 0, count, count * unit), x)
