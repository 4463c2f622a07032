"""The logistic function, its inverse, and products with logarithms."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import element, ir
from ..element import Element
from ..ir import Value, isnan, select
from .exponential import exp, log, log1p
from .floats import flip_sign


def _log_ratio(x: Value, y: Value, difference: Value) -> Value:
    """log(x / y) for x, y >= 0, given x - y. It is accurate near 1 and where x / y overflows."""
    excess = abs(difference) / ir.smaller(abs(x), abs(y))
    usual = flip_sign(log1p(excess), difference)
    return ir.rarely(excess == math.inf, [usual], lambda: [log(x) - log(y)])[0]


def expit(x: Value) -> Value:
    odds = exp(-abs(x))
    return select(x < 0, odds, 1) / (odds + 1)


def logit(p: Value) -> Value:
    return select((p < 0) | (p > 1), math.nan, _log_ratio(p, 1 - p, p * 2 - 1))


def times(logarithm: Callable[..., Element]) -> Callable[[Element, Element], Element]:
    """(x, y) -> x * logarithm(y), or zero where x is zero and y is a number."""

    def product(x: Element, y: Element) -> Element:
        zero = element.constant(0, x.dtype)
        return element.choose((x == zero) & ~element.isnan(y), zero, x * logarithm(y))

    return product


def entr(x: Value) -> Value:
    return select(x < 0, -math.inf, select(x == 0, 0, -x * log(x)))


def rel_entr(x: Value, y: Value) -> Value:
    edge = select((x == 0) & (y >= 0), 0, x.like(math.inf))
    is_inside = ((x > 0) & (y > 0)) | isnan(x) | isnan(y)
    return select(is_inside, x * _log_ratio(x, y, x - y), edge)
