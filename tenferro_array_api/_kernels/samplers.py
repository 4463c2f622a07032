"""Random numbers that take a loop: by rejection, or by a search of the distribution function.

Each element retries with bits of its own, so it does not depend on its neighbours. Counts are
given as floats.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import ir
from .ir import Value, mad, select
from .math.exponential import exp, expm1, log, log1p
from .math.floats import Pair, floor, format_of, hypot, isfinite, sqrt
from .math.incomplete import gamma_weight
from .math.trigonometric import atan, tan
from .operation import Operation
from .random import Draw, drawing

_ROUNDS = 128  # more than any search takes, or rejection does once in 2**100
_SEARCHED_MEAN = 24  # below which a search from zero is quicker than rejection
_SPARE_BITS = 8  # beyond a float's own, at which a search gives up on the tail
_SMALL_STEP = 2.0**-6  # below which a few terms of a logarithm's remainder beat its cancellation
_ROUGH_ERROR = 2.0**-20  # of a few steps in float32
_LOWEST_CHANGE = -0.999  # of a count from its mean; float32 could round a lower one to -1


def _sampler(cost: int, loops: int = 1) -> Callable[..., Callable[[DType, DType], Operation]]:
    """Makes ``body(draw, *parameters)`` a kernel for each dtype of index and float."""

    def define(body: Callable[..., Value]) -> Callable[[DType, DType], Operation]:
        @functools.cache
        def kernel(index: DType, dtype: DType) -> Operation:
            parameters = [dtype] * (body.__code__.co_argcount - 1)
            return drawing(body, index, dtype, cost, *parameters, iterations=loops * (_ROUNDS + 1))

        return kernel

    return define


def _repeat(
    draw: Draw, wanted: Value, initial: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> Value:
    """``goes_on, *state = step(round, *state)`` in the wanted lanes. Gives the state's first item."""
    lanes = max(value.lanes for value in (wanted, *draw.position, *initial))
    cells = [ir.Variable(value, lanes) for value in (wanted, *initial)]
    with ir.count(0, ir.constant(_ROUNDS, dtypes.uint32)) as number:
        is_running, *state = before = [cell.get() for cell in cells]
        ir.leave_unless(ir.any_lane(is_running))
        for cell, new, old in zip(cells, step(number, *state), before):
            cell.set(select(is_running, new, old))
    return cells[1].get()


def _accepted(
    draw: Draw, wanted: Value, otherwise: Value, propose: Callable[[Draw], Pair]
) -> Value:
    """The first proposal that comes with True."""

    def step(number: Value, old: Value) -> Pair:
        new, is_accepted = propose(draw.retry(number))
        return ~is_accepted, select(is_accepted, new, old)

    return _repeat(draw, wanted, [otherwise], step)


def _gamma_parts(draw: Draw, shape: Value) -> Pair:
    """(g, e) for the variate g * exp(e), by Marsaglia and Tsang's method."""
    centre = select(shape < 1, shape + 1, shape) - 1 / 3
    spread = 1 / (sqrt(centre) * 3)

    def propose(draw: Draw) -> Pair:
        t = draw.normal(shape.dtype) * spread
        series = t * t * (t * t) * mad(t, mad(t, -1 / 6, 1 / 5), -1 / 4)
        remainder = log1p(t) - t * mad(t, mad(t, 1 / 3, -1 / 2), 1)
        chance = exp(select(abs(t) < _SMALL_STEP, series, remainder) * 3 * centre)
        is_accepted = (t > -1) & (draw.twin().fraction(t.dtype) < chance)
        return centre * ((t + 1) * (t + 1) * (t + 1)), is_accepted

    def lowered() -> list[Value]:
        return [log(draw.fraction(shape.dtype)) / abs(shape)]

    variate = _accepted(draw, isfinite(shape), shape, propose)
    return variate, ir.rarely(_in_each_lane(draw, shape < 1), [shape.like(0)], lowered, False)[0]


def _in_each_lane(draw: Draw, mask: Value) -> Value:
    return ir.Variable(mask, draw.position[0].lanes).get()


@_sampler(cost=800)
def gamma(draw: Draw, shape: Value) -> Value:
    variate, exponent = _gamma_parts(draw, shape)
    return variate * exp(exponent)


@_sampler(cost=800)
def log_gamma(draw: Draw, shape: Value) -> Value:
    """The logarithm of a gamma variate, which does not underflow for a small shape."""
    variate, exponent = _gamma_parts(draw, shape)
    return log(variate) + exponent


@_sampler(cost=900)
def von_mises(draw: Draw, kappa: Value) -> Value:
    """About zero, by Best and Fisher's method. Half angles keep it exact for any concentration."""
    least = 0.25 / (hypot(kappa, kappa.like(0.5)) + kappa) + 0.5
    width = sqrt(least * 0.5 / mad(least, 0.5, kappa))

    def propose(draw: Draw) -> Pair:
        t = tan((draw.fraction(kappa.dtype) - 0.5) * math.pi) * width
        level = kappa * t * t * 2 / mad(t, t, 1) + least
        return t, draw.twin().fraction(t.dtype) < level * exp(1 - level)

    return atan(_accepted(draw, isfinite(kappa), 1 / kappa, propose)) * 2


@_sampler(cost=1200)
def zipf(draw: Draw, excess: Value, limit: Value) -> Value:
    """Up to a limit, for the exponent ``1 + excess``, by Devroye's method."""
    reach, first = expm1(-excess * log(limit)), expm1(excess * -math.log(2))

    def propose(draw: Draw) -> Pair:
        k = floor(exp(-log1p(draw.fraction(limit.dtype) * reach) / excess))
        share = k * expm1(-excess * log1p(1 / k))
        return k, draw.twin().fraction(k.dtype) * share >= first

    return _accepted(draw, isfinite(excess), limit.like(1), propose)


def _searched(draw: Draw, wanted: Value, first: Value, ratio: Callable[[Value], Value]) -> Value:
    """Of the count whose probabilities start with ``first`` and go on by ``ratio(k)``."""
    negligible = 2.0 ** -(format_of(first).mantissa + _SPARE_BITS)

    def step(number: Value, count: Value, rest: Value, term: Value) -> list[Value]:
        following = term * ratio(number.to(term.dtype))
        goes_on = (rest > term) & (following > ir.smaller(term, negligible))
        return [goes_on, select(goes_on, count + 1, count), rest - term, following]

    return _repeat(draw, wanted, [first.like(0), draw.fraction(first.dtype), first], step)


def _rough_log_weight(cells: list[Pair]) -> Pair:
    """The logarithm of the probability but for a constant, in float32, and a bound on its error.

    This is Stirling's formula about count + 1/2, whose next term is 1 / (24 (count + 1/2)).
    """
    estimates, errors = [], []
    for count, mean in cells:
        middle, excess, mean = (
            x.to(dtypes.float32) for x in (count + 0.5, count + 0.5 - mean, mean)
        )
        t = ir.larger(excess / mean, _LOWEST_CHANGE)
        growth, is_near = middle * log1p(t), abs(t) < _SMALL_STEP
        series = excess * t * mad(t, mad(t, mad(t, 1 / 20, -1 / 12), 1 / 6), -1 / 2)
        estimates.append(select(is_near, series, excess - growth))
        scale = select(is_near, abs(series), abs(excess) + abs(growth))
        errors.append(mad(scale, _ROUGH_ERROR, (1 / 24) / middle))
    return functools.reduce(Value.__add__, estimates), functools.reduce(Value.__add__, errors)


def _by_ratio_of_uniforms(
    draw: Draw,
    wanted: Value,
    otherwise: Value,
    variance: Value,
    mode: Value,
    cells: Callable[[Value], list[Pair]],
) -> Value:
    """By Stadlober's method, a count whose probability is a product of Poisson ones.

    ``cells(k)`` has the count and the mean of each factor. The first is of ``k`` itself. A rough
    probability settles nearly every proposal, and the exact one the rest.
    """

    def weight(k: Value) -> Pair:
        exponents, factors = zip(*(gamma_weight(count + 1, mean) for count, mean in cells(k)))
        return functools.reduce(Value.__add__, exponents), functools.reduce(Value.__mul__, factors)

    def lies_under(u: Value, k: Value) -> Value:
        (exponent, factor), peak = weight(k), weight(mode)
        return u * u * peak[1] <= exp(exponent - peak[0]) * factor

    def variate() -> list[Value]:
        centre, rough_peak = cells(mode)[0][1] + 0.5, _rough_log_weight(cells(mode))
        width = mad(sqrt(variance + 0.5), math.sqrt(8 / math.e), 3 - math.sqrt(12 / math.e))

        def propose(draw: Draw) -> Pair:
            u, v = draw.fraction(mode.dtype), draw.twin().fraction(mode.dtype)
            k = floor(mad(width, (v - 0.5) / u, centre))
            is_possible = functools.reduce(Value.__and__, (count >= 0 for count, _ in cells(k)))
            (estimate, error), level = _rough_log_weight(cells(k)), log(u.to(dtypes.float32)) * 2
            lead = estimate - rough_peak[0] - level
            is_clear = abs(lead) > mad(1 - level, _ROUGH_ERROR, error + rough_peak[1])
            (is_under,) = ir.rarely(is_possible & ~is_clear, [lead > 0], lambda: [lies_under(u, k)])
            return k, is_possible & is_under

        return [_accepted(draw, wanted, mode, propose)]

    return ir.rarely(_in_each_lane(draw, wanted), [otherwise], variate, False)[0]


@_sampler(cost=1500, loops=2)
def poisson(draw: Draw, mean: Value) -> Value:
    small = _searched(draw, mean < _SEARCHED_MEAN, exp(-mean), lambda k: mean * (1 / (k + 1)))
    is_large = mean >= _SEARCHED_MEAN
    return _by_ratio_of_uniforms(draw, is_large, small, mean, floor(mean), lambda k: [(k, mean)])


@_sampler(cost=2000, loops=2)
def binomial(draw: Draw, n: Value, p: Value) -> Value:
    """For p up to 1/2."""
    mean, odds = n * p, p / (1 - p)
    first, is_large = exp(n * log1p(-p)), mean >= _SEARCHED_MEAN
    small = _searched(draw, ~is_large, first, lambda k: (n - k) * odds * (1 / (k + 1)))

    def cells(k: Value) -> list[Pair]:
        return [(k, mean), (n - k, n - mean)]

    return _by_ratio_of_uniforms(draw, is_large, small, mean * (1 - p), floor(mean + p), cells)


@_sampler(cost=4000, loops=3)
def hypergeometric(draw: Draw, marked: Value, taken: Value, total: Value) -> Value:
    """With at most half of the total marked, and at most half taken."""
    share, left = marked / total, total - taken
    mean, mode = taken * share, floor((taken + 1) * (marked + 1) / (total + 2))

    def cells(k: Value) -> list[Pair]:
        chosen = [(k, mean), (taken - k, taken - mean)]
        return [*chosen, (marked - k, left * share), (left - marked + k, left * (1 - share))]

    def ratio(k: Value) -> Value:
        return (marked - k) * (taken - k) / ((k + 1) * (left - marked + k + 1))

    def add_term(number: Value, summed: Value, term: Value) -> list[Value]:
        term = term * ratio(number.to(term.dtype))
        return [summed + term > summed, summed + term, term]

    is_small, is_large = mean < _SEARCHED_MEAN, mean >= _SEARCHED_MEAN
    first = 1 / _repeat(draw, is_small, [total.like(1), total.like(1)], add_term)
    variance = mean * (1 - share) * (left / (total - 1))
    small = _searched(draw, is_small, first, ratio)
    return _by_ratio_of_uniforms(draw, is_large, small, variance, mode, cells)
