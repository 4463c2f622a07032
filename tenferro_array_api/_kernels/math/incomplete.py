"""The regularised incomplete beta and gamma functions, and the distributions built on them.

The gamma function is the beta function's limit as b grows with b * x fixed, so one method serves
both: DiDonato and Morris's continued fraction for the tail on the near side of the mean. Close to
the mean of a narrow distribution that would converge slowly, so a Taylor series integrates the
density out to two standard deviations first. No loop's length grows with the parameters.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ... import _dtypes as dtypes
from .. import ir
from ..ir import Value, isnan, mad, select
from . import fits, floats, gamma
from .exponential import exp, expm1, log, log1p
from .floats import format_of, isfinite

_MAX_TERMS = 128
_TERMS_IN_A_PASS = 2
ITERATIONS = 3 * (_MAX_TERMS // _TERMS_IN_A_PASS + 1)  # at most, of a function's three loops
_NARROW_VARIANCE = 64
_DEVIATIONS = 2


class _Point(NamedTuple):
    """The arguments of I_x(a, b), with y = 1 - x. The products stay finite if a or b does not."""

    a: Value
    b: Value
    x: Value
    y: Value
    ay: Value
    bx: Value
    gap: Value  # ay - bx without cancellation: how far below the mean x lies

    def mirrored(self) -> _Point:
        """Where the function is 1 minus its value here."""
        return _Point(self.b, self.a, self.y, self.x, self.bx, self.ay, -self.gap)


def _iterate(
    wanted: Value,
    initial: Sequence[Value],
    step: Callable[..., tuple[Sequence[Value], Value]],
) -> list[Value]:
    """Repeat ``state, remainder = step(n, *state)`` for n = 1, 2, ...

    A lane stops for good once its remainder is lost beside the first item of its state.
    """
    lanes = max(value.lanes for value in (wanted, *initial))
    cells = [ir.Variable(value, lanes) for value in initial]
    running, like = ir.Variable(wanted, lanes), initial[0]
    tolerance = 2.0 ** -(format_of(like).mantissa + 3)
    with ir.count(1, ir.constant(_MAX_TERMS, dtypes.int32), _TERMS_IN_A_PASS) as first:
        is_running = running.get()
        ir.leave_unless(ir.any_lane(is_running))
        before = [cell.get() for cell in cells]
        state: Sequence[Value] = before
        for n in range(_TERMS_IN_A_PASS):
            state, remainder = step((first + n).to(like.dtype), *state)
        for cell, new, old in zip(cells, state, before):
            cell.set(select(is_running, new, old))
        running.set(is_running & (abs(remainder) > abs(state[0]) * tolerance))
    return [cell.get() for cell in cells]


def _continued_fraction(at: _Point, wanted: Value) -> Value:
    """I_x(a, b) over the weight x**a y**b / B(a, b), times min(a, 1). By Steed's method."""
    # Factors a + k are written as scale + k * unit, which is finite for an infinite a.
    scale, unit = ir.smaller(at.a, 1), ir.smaller(1 / at.a, 1)
    x, bx = at.x, at.bx

    def partial(n: Value, below: Value) -> tuple[Value, Value, Value]:
        """The nth numerator over a + n - 1, its denominator, and the next ``below``."""
        above = 1 / mad(n * 2 + 1, unit, scale)
        shared = n * mad(-n, x, bx) * below
        numerator = shared * (below * mad(mad(n - 1, unit, scale), x, unit * bx))
        drift = mad(n, at.y + 1, at.gap + 1) * (mad(n, unit, scale) * above)
        return numerator, mad(shared, unit, n) + drift, above

    def step(
        n: Value, total: Value, damped: Value, ratio: Value, below: Value
    ) -> tuple[list[Value], Value]:
        numerator, denominator, above = partial(n + 1, below)
        numerator = numerator * mad(n, unit, scale)
        ratio = 1 / mad(numerator, ratio, denominator)
        term = -numerator * ratio * damped
        return [total + term, term * ratio, ratio, above], term

    # The sum starts from the second convergent, as the first can be infinite.
    below = 1 / (scale + unit)
    leading = (at.gap + 1) * below
    numerator, denominator, above = partial(x.like(1), below)
    inverse = 1 / mad(leading, denominator, numerator)
    initial = [denominator * inverse, -numerator * inverse * inverse, leading * inverse, above]
    return _iterate(wanted, initial, step)[0]


def _step_outwards(at: _Point, spread: Value, wanted: Value) -> list[Value]:
    """In units of the weight here: the integral out to a farther point and the weight there.

    Then that point. It is x (1 - y s), and the integrand is (1 - y s)**(a - 1) (1 + x s)**(b - 1).
    """
    x, y, gap = at.x, at.y, floats.sqrt(spread) * _DEVIATIONS
    length = (gap - at.gap) / spread

    def step(
        n: Value, area: Value, height: Value, term: Value, previous: Value
    ) -> tuple[list[Value], Value]:
        slope, curvature = mad(n, x - y, at.gap) * length, mad(-n, x * y, spread) * length * length
        new = mad(slope, term, curvature * previous) * (-1 / n)
        return [mad(new, 1 / (n + 1), area), height + new, new, term], abs(new) + abs(term)

    one = x.like(1)
    area, height, _, _ = _iterate(wanted, [one, one, one, x.like(0)], step)
    shrink, grow = mad(-y, length, 1), mad(x, length, 1)
    there = _Point(at.a, at.b, x * shrink, y * grow, at.ay * grow, at.bx * shrink, gap)
    return [area * length, height * shrink * grow, *there]


def _complement_for_small_a(at: _Point, log_front: Value, wanted: Value) -> Value:
    """1 - I_x(a, b) from the power series, given log(x**a gamma(a + b) / gamma(b))."""

    def step(n: Value, total: Value, term: Value) -> tuple[list[Value], Value]:
        term = term * mad(n, at.x, -at.bx) / n
        return [total + term / (at.a + n), term], term

    total, _ = _iterate(wanted, [at.a.like(0), at.a.like(1)], step)
    return -expm1(log_front - gamma.log_gamma_of_one_plus(at.a) + log1p(at.a * total))


def _integral(
    at: _Point, weight: floats.Pair, wanted: Value, log_front: Callable[[_Point], Value]
) -> Value:
    """I_x(a, b), where x**a y**b / B(a, b) is exp(weight[0]) * weight[1]."""
    is_mirrored = at.gap < at.x - at.y
    near = _Point(*(select(is_mirrored, *pair) for pair in zip(at.mirrored(), at)))
    spread = mad(at.ay, at.x, at.bx * at.y)
    is_central = (near.gap < floats.sqrt(spread) * _DEVIATIONS) & (spread > _NARROW_VARIANCE)
    is_central = is_central & wanted
    area, height, *start = ir.rarely(
        is_central,
        [spread.like(0), spread.like(1), *near],
        lambda: _step_outwards(near, spread, is_central),
    )
    fraction = mad(height, _continued_fraction(_Point(*start), wanted), area)
    power = exp(weight[0])
    tail = select(power == 0, 0, weight[1] / ir.smaller(near.a, 1) * fraction * power)
    tail = ir.smaller(tail, 1)
    cancels = wanted & is_mirrored & (near.a < 0.5) & (tail > 0.5)
    return ir.rarely(
        cancels,
        [select(is_mirrored, 1 - tail, tail)],
        lambda: [_complement_for_small_a(near, log_front(near), cancels)],
    )[0]


def _deviance(a: Value, excess: Value, ratio: Value) -> Value:
    """excess - a * log(ratio), where ratio = 1 + excess / a."""
    s = excess / a / (ratio + 1)
    close = s * mad(-a, s * s * fits.fitted("atanh_excess", s * s), excess)
    far = mad(-a, log(ir.smaller(ratio, format_of(a).huge)), excess)
    return select(abs(s) < 0.5, close, far)


def gamma_weight(a: Value, x: Value) -> floats.Pair:
    """(e, f) with x**a exp(-x) / gamma(a) = exp(e) * f, and no cancellation for large a."""
    exponent, factor = gamma.peak_density(a)
    return exponent - _deviance(a, x - a, x / a), factor


def gamma_density(a: Value, x: Value) -> Value:
    """For x > 0."""
    exponent, factor = gamma_weight(a, x)
    return select((x == math.inf) | (a == 0) | (a == math.inf), 0, exp(exponent) / x * factor)


def _incomplete_gamma(a: Value, x: Value, upper: bool) -> Value:
    is_inside = (a > 0) & (x > 0) & isfinite(a) & isfinite(x)
    weight = gamma_weight(a, x)
    at = _Point(a, a.like(math.inf), a.like(0), a.like(1), a, x, a - x)
    value = _integral(at.mirrored() if upper else at, weight, is_inside, lambda _: a * log(x))
    is_defined = (a >= 0) & (x >= 0) & (a != x)
    edge = select(is_defined, (x < a if upper else x > a).to(a.dtype), math.nan)
    return select(is_inside, value, edge)


def gammainc(a: Value, x: Value) -> Value:
    return _incomplete_gamma(a, x, upper=False)


def gammaincc(a: Value, x: Value) -> Value:
    return _incomplete_gamma(a, x, upper=True)


def chdtrc(df: Value, x: Value) -> Value:
    return gammaincc(df * 0.5, x * 0.5)


def _beta_weight(at: _Point) -> floats.Pair:
    """(e, f) with x**a y**b / B(a, b) = exp(e) * f."""
    a, b = at.a, at.b
    first, second, both = map(gamma.peak_density, (a, b, a + b))
    deviance = _deviance(a, -at.gap, at.x + at.bx / a) + _deviance(b, at.gap, at.y + at.ay / b)
    factor = select(a < b, first[1], second[1]) * (select(a < b, second[1], first[1]) / both[1])
    return first[0] + second[0] - both[0] - deviance, factor


def beta_density(a: Value, b: Value, x: Value, y: Value) -> Value:
    """For x, y > 0 whose sum is 1."""
    exponent, factor = _beta_weight(_Point(a, b, x, y, a * y, b * x, a * y - b * x))
    return select(_are_shapes(a, b), exp(exponent) / (x * y) * factor, 0)


def _incomplete_beta(at: _Point) -> Value:
    """For finite a, b > 0."""
    weight = _beta_weight(at)
    is_inside = _are_shapes(at.a, at.b) & (at.x > 0) & (at.y > 0)
    value = _integral(at, weight, is_inside, lambda p: gamma.log_scaled_rising(p.b, p.a, p.x))
    return select(at.x == 0, 0, select(at.y == 0, 1, value))


def _are_shapes(a: Value, b: Value) -> Value:
    return (a > 0) & (b > 0) & isfinite(a) & isfinite(b)


def betainc(a: Value, b: Value, x: Value) -> Value:
    y, y_error = floats.ordered_two_sum(x.like(1), -x)
    (ay, ay_error), (bx, bx_error) = floats.two_product(a, y), floats.two_product(b, x)
    gap = (ay - bx) + mad(a, y_error, ay_error - bx_error)
    value = _incomplete_beta(_Point(a, b, x, y, ay, bx, gap))
    # A zero or infinite parameter puts all the mass at one end.
    limit = select(a == b, math.nan, select(a < b, x > 0, x == 1).to(x.dtype))
    is_defined = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1)
    return select(is_defined, select(_are_shapes(a, b), value, limit), math.nan)


def _variance_ratio_tail(dfn: Value, dfd: Value, ratio: Value) -> Value:
    a, b, odds = dfd * 0.5, dfn * 0.5, select(ratio == 0, 0, dfn / dfd * ratio)
    x = 1 / (odds + 1)
    y = select(odds > 1, 1 - x, odds * x)
    gap = select(ratio > 2, a * y - b * x, b * x * (ratio - 1))
    return _incomplete_beta(_Point(a, b, x, y, a * y, b * x, gap))


def fdtrc(dfn: Value, dfd: Value, x: Value) -> Value:
    value = select(_are_shapes(dfn, dfd), _variance_ratio_tail(dfn, dfd, x), math.nan)
    return select((dfn > 0) & (dfd > 0) & (x >= 0), select(x == math.inf, 0, value), math.nan)


def stdtr(df: Value, t: Value) -> Value:
    indistinguishable_from_normal = 2.0 ** (format_of(t).mantissa + 24)
    tail = _variance_ratio_tail(t.like(1), ir.smaller(df, indistinguishable_from_normal), t * t)
    return select((df > 0) & ~isnan(t), select(t > 0, 1 - tail * 0.5, tail * 0.5), math.nan)
