"""Special functions, with the names, argument order and edge cases of `scipy.special`."""

from __future__ import annotations

from .._array import Array
from .._kernels import special
from .._ops.dispatch import BINARY, unary
from .._ops.elementwise import apply


def erf(x: Array | float, /) -> Array:
    """The error function."""
    return unary(special.erf, x)


def erfc(x: Array | float, /) -> Array:
    """``1 - erf(x)``, accurate for large ``x``."""
    return unary(special.erfc, x)


def erfinv(y: Array | float, /) -> Array:
    """The inverse of `erf`."""
    return unary(special.erfinv, y)


def ndtr(x: Array | float, /) -> Array:
    """The standard normal distribution function."""
    return unary(special.ndtr, x)


def log_ndtr(x: Array | float, /) -> Array:
    """``log(ndtr(x))``, accurate in both tails."""
    return unary(special.log_ndtr, x)


def ndtri(p: Array | float, /) -> Array:
    """The inverse of `ndtr`."""
    return unary(special.ndtri, p)


def gammaln(x: Array | float, /) -> Array:
    """The logarithm of the gamma function's absolute value."""
    return unary(special.gammaln, x)


def psi(x: Array | float, /) -> Array:
    """The derivative of `gammaln`. Also named `digamma`."""
    return unary(special.psi, x)


def betaln(a: Array | float, b: Array | float, /) -> Array:
    """The logarithm of the beta function's absolute value."""
    return BINARY[special.betaln](a, b)


def gammainc(a: Array | float, x: Array | float, /) -> Array:
    """The regularised lower incomplete gamma function."""
    return BINARY[special.gammainc](a, x)


def gammaincc(a: Array | float, x: Array | float, /) -> Array:
    """``1 - gammainc(a, x)``, accurate where it is small."""
    return BINARY[special.gammaincc](a, x)


def betainc(a: Array | float, b: Array | float, x: Array | float, /) -> Array:
    """The regularised incomplete beta function."""
    return apply(special.betainc, a, b, x)


def stdtr(df: Array | float, t: Array | float, /) -> Array:
    """Student's t distribution function."""
    return BINARY[special.stdtr](df, t)


def chdtrc(df: Array | float, x: Array | float, /) -> Array:
    """The probability that a chi-squared variable exceeds ``x``."""
    return BINARY[special.chdtrc](df, x)


def fdtrc(dfn: Array | float, dfd: Array | float, x: Array | float, /) -> Array:
    """The probability that an F variable exceeds ``x``."""
    return apply(special.fdtrc, dfn, dfd, x)


def expit(x: Array | float, /) -> Array:
    """``1 / (1 + exp(-x))``."""
    return unary(special.expit, x)


def logit(p: Array | float, /) -> Array:
    """``log(p / (1 - p))``."""
    return unary(special.logit, p)


def xlogy(x: Array | complex, y: Array | complex, /) -> Array:
    """``x * log(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."""
    return BINARY[special.xlogy](x, y)


def xlog1py(x: Array | complex, y: Array | complex, /) -> Array:
    """``x * log1p(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."""
    return BINARY[special.xlog1py](x, y)


def entr(x: Array | float, /) -> Array:
    """``-x * log(x)``; 0 at 0 and ``-inf`` below."""
    return unary(special.entr, x)


def rel_entr(x: Array | float, y: Array | float, /) -> Array:
    """``x * log(x / y)`` for positive operands, 0 where ``x == 0 <= y``, else ``inf``."""
    return BINARY[special.rel_entr](x, y)


digamma = psi
