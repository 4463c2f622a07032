"""The larger and the smaller of two elements, with NaN and the zeros in their places."""

from __future__ import annotations

from collections.abc import Callable

from .. import element, ir
from ..element import Element, choose
from ..ir import Value
from . import floats


def larger(a: Element, b: Element) -> Element:
    return choose((b < a) | element.isnan(a), a, b)


def smaller(a: Element, b: Element) -> Element:
    return choose((a < b) | element.isnan(a), a, b)


def is_before(a: Element, b: Element) -> Value:
    """``a < b``, where -0 comes before +0. Two equal numbers may count either way."""
    if a.dtype.kind not in "fc":
        return a < b
    *firsts, wins_tie = map(floats.signbit, element.parts(a))
    for own, other in zip(firsts, map(floats.signbit, element.parts(b))):
        wins_tie = ir.select(own ^ other, own, wins_tie)
    return (a < b) | ((a == b) & wins_tie)


def higher(a: Element, b: Element) -> Element:
    return choose(is_before(b, a) | element.isnan(a), a, b)


def lower(a: Element, b: Element) -> Element:
    return choose(is_before(a, b) | element.isnan(a), a, b)


def unless_nan(wins: Callable[[Element, Element], Value]) -> Callable[..., Element]:
    return lambda a, b: choose(wins(a, b) | element.isnan(b), a, b)


def lead(a: Element, b: Element) -> Element:
    one, half, zero = (element.constant(number, a.dtype) for number in (1, 0.5, 0))
    return choose(b < a, one, choose(a == b, half, zero))
