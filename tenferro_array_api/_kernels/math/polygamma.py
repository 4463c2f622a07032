"""The derivatives of the digamma function, real and complex, from Hurwitz's zeta function."""

from __future__ import annotations

import functools
import math
import operator

from .. import element, ir
from ..element import Element
from ..ir import Value
from . import floats

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_SHIFT = 9  # from this plus the order on, the series with those numbers reaches an ulp


def _plus(z: Element, real: Value | float) -> Element:
    first, *rest = element.parts(z)
    return element.from_parts([first + real, *rest])


def _power(z: Element, n: int) -> Element:
    return functools.reduce(operator.mul, [z] * n)


def _scaled_zeta(order: int, z: Element) -> Element:
    """order! times the sum of (z + k) ** -(order + 1), by Euler and Maclaurin. For real(z) >= 0."""
    one, count, factorial = element.constant(1, z.dtype), _SHIFT + order, math.factorial
    inverse, series = one / _plus(z, count), element.constant(0, z.dtype)
    for k, number in reversed(list(enumerate(_BERNOULLI, 1))):
        coefficient = number * factorial(2 * k + order - 1) / factorial(2 * k) / factorial(order)
        series = _plus(series, coefficient) * (inverse * inverse)
    total = _plus(series + inverse * 0.5, 1 / order) * _power(inverse, order)
    for k in reversed(range(count)):
        total = total + _power(one / _plus(z, k), order + 1)
    return total * float(factorial(order))


def polygamma(order: int, z: Element) -> Element:
    """For an order of at least 1."""
    real, sign = element.parts(z)[0], (-1.0) ** (order + 1)
    is_left = real < 0
    mirrored = _scaled_zeta(order, element.choose(is_left, _plus(-z, 1), z))

    def reflected() -> list[Value]:
        """The terms left of zero are those of one sum less those of another."""
        whole = floats.floor(real)
        right, left = (_scaled_zeta(order, x) for x in (_plus(z, -whole), _plus(-z, whole + 1)))
        return element.parts(right + (left - mirrored) * sign)

    return element.from_parts(ir.rarely(is_left, element.parts(mirrored), reflected)) * sign
