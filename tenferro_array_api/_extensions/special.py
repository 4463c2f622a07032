"""Special functions, with the names, argument order and edge cases of `scipy.special`."""

from __future__ import annotations

from .._array import Array
from .._kernels import special
from .._ops.elementwise import apply


def erf(x: Array | float, /) -> Array:
    """The error function."""
    return apply(special.erf, x)


def erfc(x: Array | float, /) -> Array:
    """``1 - erf(x)``, accurate for large ``x``."""
    return apply(special.erfc, x)


def erfinv(y: Array | float, /) -> Array:
    """The inverse of `erf`."""
    return apply(special.erfinv, y)


def ndtr(x: Array | float, /) -> Array:
    """The standard normal distribution function."""
    return apply(special.ndtr, x)


def log_ndtr(x: Array | float, /) -> Array:
    """``log(ndtr(x))``, accurate in both tails."""
    return apply(special.log_ndtr, x)


def ndtri(p: Array | float, /) -> Array:
    """The inverse of `ndtr`."""
    return apply(special.ndtri, p)


def gammaln(x: Array | float, /) -> Array:
    """The logarithm of the gamma function's absolute value."""
    return apply(special.gammaln, x)


def psi(x: Array | float, /) -> Array:
    """The derivative of `gammaln`. Also named `digamma`."""
    return apply(special.psi, x)


def betaln(a: Array | float, b: Array | float, /) -> Array:
    """The logarithm of the beta function's absolute value."""
    return apply(special.betaln, a, b)


def gammainc(a: Array | float, x: Array | float, /) -> Array:
    """The regularised lower incomplete gamma function."""
    return apply(special.gammainc, a, x)


def gammaincc(a: Array | float, x: Array | float, /) -> Array:
    """``1 - gammainc(a, x)``, accurate where it is small."""
    return apply(special.gammaincc, a, x)


def betainc(a: Array | float, b: Array | float, x: Array | float, /) -> Array:
    """The regularised incomplete beta function."""
    return apply(special.betainc, a, b, x)


def stdtr(df: Array | float, t: Array | float, /) -> Array:
    """Student's t distribution function."""
    return apply(special.stdtr, df, t)


def chdtrc(df: Array | float, x: Array | float, /) -> Array:
    """The probability that a chi-squared variable exceeds ``x``."""
    return apply(special.chdtrc, df, x)


def fdtrc(dfn: Array | float, dfd: Array | float, x: Array | float, /) -> Array:
    """The probability that an F variable exceeds ``x``."""
    return apply(special.fdtrc, dfn, dfd, x)


def expit(x: Array | float, /) -> Array:
    """``1 / (1 + exp(-x))``."""
    return apply(special.expit, x)


def logit(p: Array | float, /) -> Array:
    """``log(p / (1 - p))``."""
    return apply(special.logit, p)


def xlogy(x: Array | complex, y: Array | complex, /) -> Array:
    """``x * log(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."""
    return apply(special.xlogy, x, y)


def xlog1py(x: Array | complex, y: Array | complex, /) -> Array:
    """``x * log1p(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."""
    return apply(special.xlog1py, x, y)


def entr(x: Array | float, /) -> Array:
    """``-x * log(x)``; 0 at 0 and ``-inf`` below."""
    return apply(special.entr, x)


def rel_entr(x: Array | float, y: Array | float, /) -> Array:
    """``x * log(x / y)`` for positive operands, 0 where ``x == 0 <= y``, else ``inf``."""
    return apply(special.rel_entr, x, y)


digamma = psi
