"""Functions that take a float apart: into mantissa and exponent, or at a decimal place."""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, mad, select
from . import floats, scaled
from .floats import isfinite
from .scaled import Scaled

_CUBE_ROOT = (0.6257, 0.4336, -0.0584)  # within 0.1% from 1 to 2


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
    return floats.nextafter(x, select(x < 0, -math.inf, x.like(math.inf))) - x


def cbrt(x: Value) -> Value:
    """Within 1 ulp, and exact for cubes: one step of Halley's, and one of Newton's."""
    near_one, power = scaled.split(abs(x), dtypes.int32)
    third = floats.floor((power.to(x.dtype) + 1) * (1 / 3) - 0.1)
    rest = power.to(x.dtype) - third * 3

    def by_rest(base: float) -> Value:
        return select(rest == 0, 1, select(rest == 1, base, x.like(base * base)))

    cube = near_one * by_rest(2)
    root = floats.polynomial(near_one, _CUBE_ROOT) * by_rest(2 ** (1 / 3))
    rough = root * root * root
    root = root * mad(cube, 2, rough) / mad(rough, 2, cube)
    square = floats.two_product(root, root)
    high, low = floats.pair_product(square, (root, 0))
    root = root + ((cube - high) - low) / (square[0] * 3)
    shift = third.to(dtypes.int32).to(floats.format_of(x).signed)
    return select(_is_regular(x), floats.flip_sign(root * floats.power_of_two(shift, x), x), x)


def round_to_fraction(x: Value, parts: Value) -> Value:
    """The nearest multiple of ``1 / parts``. A number too large to scale has no such digits."""
    return select(isfinite(x * parts), floats.rint(x * parts) / parts, x)


def round_to_unit(x: Value, unit: Value) -> Value:
    count = floats.rint(x / unit)
    return select(isfinite(x), select(count == 0, count, count * unit), x)
