"""The one definition of each special function."""

from __future__ import annotations

from collections.abc import Callable

from .. import _dtypes as dtypes
from . import ir
from .ir import Value
from .math import (
    complex_functions,
    complex_special,
    entropy,
    error_function,
    exponential,
    gamma,
    incomplete,
)
from .operation import Function, Rule


def _real(body: Callable[..., Value], cost: int) -> Function:
    return Function(body.__name__, body, Rule.QUOTIENT, "biuf", cost=cost)


def _analytic(body: Callable[..., Value], cost: int) -> Function:
    name = body.__name__
    return Function(
        name, body, Rule.QUOTIENT, complex_body=getattr(complex_special, name), cost=cost
    )


def _widened(body: Callable[..., Value], cost: int, iterations: int = 0) -> Function:
    """For a function whose cancellations and large exponents need float64, where there is one."""

    def widened(*operands: Value) -> Value:
        dtype = dtypes.float64 if ir.target().has_64_bits else dtypes.float32
        return body(*(operand.to(dtype) for operand in operands))

    return Function(
        body.__name__, widened, Rule.QUOTIENT, "biuf", cost=cost, iterations=lambda _: iterations
    )


def _times(name: str, logarithm: str, cost: int) -> Function:
    real, complex_ = (
        entropy.times(getattr(m, logarithm)) for m in (exponential, complex_functions)
    )
    return Function(name, real, Rule.QUOTIENT, complex_body=complex_, cost=cost)


erf = _analytic(error_function.erf, 65)
erfc = _analytic(error_function.erfc, 68)
erfinv = _real(error_function.erfinv, 50)
ndtr = _analytic(error_function.ndtr, 58)
log_ndtr = _real(error_function.log_ndtr, 130)
ndtri = _real(error_function.ndtri, 52)

gammaln = _real(gamma.gammaln, 95)
psi = _analytic(gamma.psi, 105)
betaln = _widened(gamma.betaln, 380)

gammainc = _widened(incomplete.gammainc, 1000, incomplete.ITERATIONS)
gammaincc = _widened(incomplete.gammaincc, 1000, incomplete.ITERATIONS)
chdtrc = _widened(incomplete.chdtrc, 1000, incomplete.ITERATIONS)
betainc = _widened(incomplete.betainc, 1300, incomplete.ITERATIONS)
fdtrc = _widened(incomplete.fdtrc, 1300, incomplete.ITERATIONS)
stdtr = _widened(incomplete.stdtr, 1300, incomplete.ITERATIONS)

expit = _real(entropy.expit, 30)
logit = _real(entropy.logit, 60)
entr = _real(entropy.entr, 34)
rel_entr = _real(entropy.rel_entr, 66)
xlogy = _times("xlogy", "log", 33)
xlog1py = _times("xlog1py", "log1p", 47)
