"""The circular functions and their inverses."""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, isnan, mad, select
from . import floats
from .floats import Pair, flip_sign, format_of, native, polynomial, table

_WINDOW_LIMBS = 6


def _reduce_huge(x: Value) -> list[Value]:
    """`_reduce` for any finite x >= 1 (Payne and Hanek), in limbs of half a word."""
    form = format_of(x)
    limb = 4 * x.dtype.itemsize
    mask = (1 << limb) - 1
    word = x.reinterpret(form.unsigned)
    mantissa = (word & (1 << form.mantissa) - 1) | (1 << form.mantissa)
    # The table starts two limbs before the binary point. Earlier bits than the window's add
    # whole turns, and its first two count quadrants.
    first_bit = ir.larger(word >> form.mantissa, form.bias) - (
        form.bias + form.mantissa + 2 - 2 * limb
    )
    digits = ir.memory("table", form.unsigned, contents=table("two_over_pi", x))
    at, shift = (first_bit // limb).to(dtypes.int32), limb - (first_bit & limb - 1)
    loaded = [ir.load(digits, at + k)[0] for k in range(_WINDOW_LIMBS + 1)]
    window = [((high << limb | low) >> shift) & mask for high, low in zip(loaded, loaded[1:])][::-1]

    product = [word.like(0)] * _WINDOW_LIMBS
    for position, factor in enumerate((mantissa & mask, mantissa >> limb)):
        carry = word.like(0)
        for k in range(position, _WINDOW_LIMBS):
            total = factor * window[k - position] + product[k] + carry
            product[k], carry = total & mask, total >> limb

    quadrant = (product[-1] + (1 << limb - 3)) >> limb - 2
    weight = 2.0 ** (2 - limb)
    high = (product[-1] - (quadrant << limb - 2)).to(form.signed).to(x.dtype) * weight
    low = x.like(0)
    for digit in reversed(product[:-1]):
        weight *= 2.0**-limb
        high, error = floats.two_sum(high, digit.to(form.signed).to(x.dtype) * weight)
        low = low + error
    high, low = floats.pair_product((high, low), table("half_pi", x))
    return [quadrant.to(form.signed), high, low]


def _reduce(x: Value) -> list[Value]:
    """(q, high, low) with x = q * pi / 2 + high + low and |high| <= pi / 4. For x >= 0."""
    multiple, quadrant = floats.nearest_multiple(x, 2 / math.pi)
    high, low = x, x.like(0)
    if x.dtype is dtypes.float32 and ir.target().fused_multiply_add:
        limit = 2.0**16
        for piece in table("half_pi", x):
            high = mad(multiple, -piece, high)
    else:
        # The pieces are short enough that each product with the multiple is exact.
        limit = table("exact_reduction_limit", x)
        first, *middle, last = table("half_pi_pieces", x)
        high, low = mad(multiple, -first, x), multiple * -last
        for piece in middle:
            high, error = floats.two_sum(high, multiple * -piece)
            low = low + error
    huge = (x > limit) & (x < math.inf)
    return ir.rarely(huge, [quadrant, high, low], lambda: _reduce_huge(x))


def first_octant_sin_and_cos(r: Value, low: Value) -> Pair:
    """Of ``r + low``, within an eighth of a turn from zero."""
    square = r * r
    sine_series, cosine_series = (polynomial(square, table(name, r)) for name in ("sin", "cos"))
    if r.dtype is dtypes.float32:
        sine = r + mad(square * r, sine_series, low)
        cosine = mad(square, mad(square, cosine_series, -0.5), 1)
    else:
        head, error = floats.ordered_two_sum(r.like(1), square * -0.5)
        sine = r + mad(square * r, sine_series, low * head)
        cosine = head + mad(square * square, cosine_series, mad(-r, low, error))
    return sine, cosine


def _sin_and_cos(x: Value) -> Pair:
    quadrant, *reduced = _reduce(abs(x))
    sine, cosine = first_octant_sin_and_cos(*reduced)
    odd = (quadrant & 1) == 1
    to_sign_bit = 8 * x.dtype.itemsize - 2
    sine_sign = (quadrant << to_sign_bit ^ floats.bits(x)).reinterpret(x.dtype)
    cosine_sign = ((quadrant + 1) << to_sign_bit).reinterpret(x.dtype)
    return (
        flip_sign(select(odd, cosine, sine), sine_sign),
        flip_sign(select(odd, sine, cosine), cosine_sign),
    )


@native
def sin(x: Value) -> Value:
    """Within 1 ulp in float64 and 2 in float32."""
    return _sin_and_cos(x)[0]


@native
def cos(x: Value) -> Value:
    """Within 1 ulp in float64 and 2 in float32."""
    return _sin_and_cos(x)[1]


def sin_and_cos(x: Value) -> Pair:
    return (sin(x), cos(x)) if ir.target().native_math else _sin_and_cos(x)


@native
def tan(x: Value) -> Value:
    """Within 4 ulp."""
    sine, cosine = _sin_and_cos(x)
    return sine / cosine


def _quarter_turns_plus(turns: Value, angle: Value) -> Value:
    high, low = table("half_pi", angle)[:2]
    return mad(turns, high, mad(turns, low, angle))


def _odd_series(x: Value, square: Value, name: str) -> Value:
    return mad(x * square, polynomial(square, table(name, x)), x)


def _first_octant(small: Value, large: Value) -> Pair:
    """atan(small / large) as quarter turns (0 or 1/2) and a remaining angle."""
    upper = small > large * math.tan(math.pi / 8)
    ratio = select(upper, small - large, small) / select(upper, small + large, large)
    return select(upper, small.like(0.5), 0), _odd_series(ratio, ratio * ratio, "atan")


def _mirror(mask: Value, about: float, turns: Value, angle: Value) -> Pair:
    return select(mask, about - turns, turns), select(mask, -angle, angle)


@native
def atan(x: Value) -> Value:
    """Within 3 ulp."""
    octant = _first_octant(ir.smaller(abs(x), 1), ir.larger(abs(x), 1))
    return flip_sign(_quarter_turns_plus(*_mirror(abs(x) > 1, 1, *octant)), x)


@native
def atan2(y: Value, x: Value) -> Value:
    """Within 3 ulp."""
    steep = abs(y) > abs(x)
    small, large = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    # Their sum must not overflow, nor their difference be a subnormal, which a device may flush.
    form = format_of(x)
    scale = select(large > form.huge, 0.25, select(large < 1, 2.0**form.mantissa, x.like(1)))
    both_infinite = small == math.inf
    small = select(both_infinite, 1, small * scale)
    large = select(both_infinite | (large == 0), 1, large * scale)
    angle = _mirror(floats.signbit(x), 2, *_mirror(steep, 1, *_first_octant(small, large)))
    return select(isnan(x) | isnan(y), math.nan, flip_sign(_quarter_turns_plus(*angle), y))


def _arcsine_core(x: Value) -> Pair:
    """(|x| > 1/2, asin(|x|) if not, else acos(|x|))."""
    outer = abs(x) > 0.5
    square = select(outer, (1 - abs(x)) * 0.5, x * x)
    angle = _odd_series(select(outer, floats.sqrt(square), abs(x)), square, "asin")
    return outer, select(outer, angle * 2, angle)


@native
def asin(x: Value) -> Value:
    """Within 3 ulp."""
    outer, angle = _arcsine_core(x)
    return flip_sign(_quarter_turns_plus(*_mirror(outer, 1, x.like(0), angle)), x)


@native
def acos(x: Value) -> Value:
    """Within 2 ulp."""
    outer, angle = _arcsine_core(x)
    return _quarter_turns_plus(*_mirror(x < 0, 2, *_mirror(~outer, 1, x.like(0), angle)))
