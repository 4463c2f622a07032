"""The one definition of each special function, with its derivatives; see `Partial`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from . import element, functions, ir
from .element import Element
from .functions import chain, exp, log, log1p, minimum, share, sqrt, where
from .ir import Value
from .math import (
    bessel,
    complex_functions,
    complex_special,
    entropy,
    error_function,
    exponential,
    gamma,
    incomplete,
    polygamma,
)
from .operation import Function, Rule

_ERF_PEAK, _NORMAL_PEAK = 2 / math.sqrt(math.pi), 1 / math.sqrt(math.tau)
_NORMAL_FREEDOM = 1e20  # from which Student's density is the normal one, to rounding


def _real(body: Callable[..., Value], cost: int, *slopes: Any) -> Function:
    return Function(body.__name__, body, Rule.QUOTIENT, "biuf", cost=cost, slopes=slopes)


def _analytic(body: Callable[..., Value], cost: int, *slopes: Any) -> Function:
    name = body.__name__
    complex_body = getattr(complex_special, name)
    return Function(name, body, Rule.QUOTIENT, complex_body=complex_body, cost=cost, slopes=slopes)


def _widened(body: Callable[..., Value], cost: int, *slopes: Any, iterations: int = 0) -> Function:
    """For a function whose cancellations and large exponents need float64, if that is not emulated."""

    def widened(*operands: Value) -> Value:
        dtype = operands[0].dtype if dtypes.float64 in ir.target().emulated else dtypes.float64
        return body(*(operand.to(dtype) for operand in operands))

    name, options = body.__name__, {"iterations": lambda _: iterations, "slopes": slopes}
    return Function(name, widened, Rule.QUOTIENT, "biuf", cost=cost, **options)  # type: ignore[arg-type]


def _incomplete(body: Callable[..., Value], cost: int, shapes: int, slope: Any) -> Function:
    """Its first operands are shape parameters, in which it has no derivative here."""
    return _widened(body, cost, *[None] * shapes, slope, iterations=incomplete.ITERATIONS)


def _times(name: str, logarithm: str, cost: int, *slopes: Any) -> Function:
    real, complex_ = (
        entropy.times(getattr(m, logarithm)) for m in (exponential, complex_functions)
    )
    return Function(name, real, Rule.QUOTIENT, complex_body=complex_, cost=cost, slopes=slopes)


def _applied(function: Function, *operands: Element) -> Element:
    return function.resolve(tuple(x.dtype for x in operands)).trace(operands)


@functools.cache
def _polygamma(order: int) -> Function:
    body, slopes = (
        functools.partial(polygamma.polygamma, order),
        (lambda x: _polygamma(order + 1)(x),),
    )
    return Function("polygamma", body, Rule.QUOTIENT, cost=100 + 20 * order, slopes=slopes)


@functools.cache
def modified_bessel(order: int) -> Function:
    """I(order, x) / x**order."""
    body = functools.partial(bessel.modified, order)
    slopes = (lambda x: x * modified_bessel(order + 1)(x),)
    return Function(f"i{order}", body, Rule.QUOTIENT, "biuf", cost=120, slopes=slopes)


@functools.cache
def _spherical_bessel(order: int) -> Function:
    """j(order, x) / x**order."""

    def body(x: Element) -> Element:
        return bessel.spherical(order, x, _applied(functions.sin, x), _applied(functions.cos, x))

    slopes = (lambda x: -x * _spherical_bessel(order + 1)(x),)
    return Function(f"j{order}", body, Rule.QUOTIENT, cost=100, slopes=slopes)


def _sine_ratio(x: Element) -> Element:
    zero, one = (element.constant(number, x.dtype) for number in (0, 1))
    return element.choose(x == zero, one, _applied(functions.divide, _applied(functions.sin, x), x))


def _gamma_slope(a: Any, x: Any) -> Any:
    """At zero it is a power, whose derivatives of every order are known there."""
    return where(x == 0, x ** (a - 1) * exp(-x - gammaln(a)), _gamma_density(a, x))


def _beta_slope(a: Any, b: Any, x: Any, y: Any) -> Any:
    """Where ``x + y`` is 1."""
    at_ends = chain(x ** (a - 1) * y ** (b - 1), exp(-betaln(a, b)))
    return where((x == 0) | (y == 0), at_ends, _beta_density(a, b, x, y))


def _variance_ratio_slope(a: Any, b: Any, c: Any) -> Any:
    odds = c * a / b
    rest = 1 / (1 + odds)
    density = _beta_slope(a / 2, b / 2, where(odds > 1, 1 - rest, odds * rest), rest)
    return -chain(chain(density, rest), rest * a / b)


def _student_slope(a: Any, b: Any) -> Any:
    df = minimum(a, _NORMAL_FREEDOM)
    return exp(-(df + 1) / 2 * log1p(b * b / df) - betaln(df / 2, 0.5)) / sqrt(df)


erf = _analytic(error_function.erf, 65, lambda x: _ERF_PEAK * exp(-x * x))
erfc = _analytic(error_function.erfc, 68, lambda x: -_ERF_PEAK * exp(-x * x))
erfinv = _real(error_function.erfinv, 50, lambda y: exp(y * y) / _ERF_PEAK)
ndtr = _analytic(error_function.ndtr, 58, lambda x: _NORMAL_PEAK * exp(-0.5 * x * x))
log_ndtr = _real(error_function.log_ndtr, 130, lambda x: _log_ndtr_slope(x))
ndtri = _real(error_function.ndtri, 52, lambda y: exp(0.5 * y * y) / _NORMAL_PEAK)

gammaln: Function = _real(gamma.gammaln, 95, lambda x: psi(x))
psi: Function = _analytic(gamma.psi, 105, lambda x: _polygamma(1)(x))
betaln: Function = _widened(
    gamma.betaln, 380, lambda a, b: _betaln_slope(a, b), lambda a, b: _betaln_slope(b, a)
)

gammainc = _incomplete(incomplete.gammainc, 1000, 1, lambda a, b: _gamma_slope(a, b))
gammaincc = _incomplete(incomplete.gammaincc, 1000, 1, lambda a, b: -_gamma_slope(a, b))
chdtrc = _incomplete(incomplete.chdtrc, 1000, 1, lambda a, b: -0.5 * _gamma_slope(a / 2, b / 2))
betainc = _incomplete(incomplete.betainc, 1300, 2, lambda a, b, c: _beta_slope(a, b, c, 1 - c))
fdtrc = _incomplete(incomplete.fdtrc, 1300, 2, _variance_ratio_slope)
stdtr = _incomplete(incomplete.stdtr, 1300, 1, _student_slope)

expit: Function = _real(entropy.expit, 30, lambda x, y: y * expit(-x))
logit = _real(entropy.logit, 60, lambda x: 1 / (x * (1 - x)))
entr = _real(entropy.entr, 34, lambda x: where(x < 0, 0, -1 - log(x)))
rel_entr = _real(
    entropy.rel_entr,
    66,
    lambda a, b: where(a == 0, -math.inf, log(a) - log(b) + 1),
    lambda a, b: -share(a, b),
)
xlogy = _times("xlogy", "log", 33, lambda b: log(b), lambda a, b: chain(a, 1 / b))
xlog1py = _times("xlog1py", "log1p", 47, lambda b: log1p(b), lambda a, b: chain(a, 1 / (1 + b)))

# sin(x) / x
sine_ratio = Function(
    "sinc", _sine_ratio, Rule.QUOTIENT, cost=36, slopes=_spherical_bessel(0).slopes
)

# For derivatives, where a formula of the functions above would cancel or overflow.
_log_ndtr_slope: Function = _real(
    error_function.log_ndtr_slope, 150, lambda x, y: -chain(y, _log_ndtr_excess(x))
)
_log_ndtr_excess: Function = _real(
    error_function.log_ndtr_excess, 150, lambda x, y: 1 - chain(y, _log_ndtr_slope(x))
)
_betaln_slope: Function = _widened(
    gamma.betaln_slope,
    280,
    lambda a, b: _polygamma(1)(a) - _polygamma(1)(a + b),
    lambda a, b: -_polygamma(1)(a + b),
)
_gamma_density: Function = _widened(
    incomplete.gamma_density,
    200,
    lambda a, b, y: chain(y, log(b) - psi(a)),
    lambda a, b, y: chain(y, (a - 1) / b - 1),
)
_beta_density: Function = _widened(
    incomplete.beta_density,
    500,
    lambda a, b, c, y: chain(y, log(c) - _betaln_slope(a, b)),
    lambda a, b, d, y: chain(y, log(d) - _betaln_slope(b, a)),
    lambda a, c, y: chain(y, (a - 1) / c),
    lambda b, d, y: chain(y, (b - 1) / d),
)
