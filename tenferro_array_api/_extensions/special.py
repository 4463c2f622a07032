"""Special functions, with the names, argument order and edge cases of `scipy.special`."""

from __future__ import annotations

from .._kernels import special
from .._kernels.operation import Function
from .._standard.ufuncs import ufunc


def _special(function: Function, operands: str, doc: str) -> ufunc:
    return ufunc(function, doc, operands, "special")


erf = _special(special.erf, "x", "The error function.")
erfc = _special(special.erfc, "x", "``1 - erf(x)``, accurate for large ``x``.")
erfinv = _special(special.erfinv, "y", "The inverse of `erf`.")
ndtr = _special(special.ndtr, "x", "The standard normal distribution function.")
log_ndtr = _special(special.log_ndtr, "x", "``log(ndtr(x))``, accurate in both tails.")
ndtri = _special(special.ndtri, "p", "The inverse of `ndtr`.")
gammaln = _special(special.gammaln, "x", "The logarithm of the gamma function's absolute value.")
psi = _special(special.psi, "x", "The derivative of `gammaln`. Also named `digamma`.")
betaln = _special(special.betaln, "a b", "The logarithm of the beta function's absolute value.")
gammainc = _special(special.gammainc, "a x", "The regularised lower incomplete gamma function.")
gammaincc = _special(
    special.gammaincc, "a x", "``1 - gammainc(a, x)``, accurate where it is small."
)
betainc = _special(special.betainc, "a b x", "The regularised incomplete beta function.")
stdtr = _special(special.stdtr, "df t", "Student's t distribution function.")
chdtrc = _special(
    special.chdtrc, "df x", "The probability that a chi-squared variable exceeds ``x``."
)
fdtrc = _special(special.fdtrc, "dfn dfd x", "The probability that an F variable exceeds ``x``.")
expit = _special(special.expit, "x", "``1 / (1 + exp(-x))``.")
logit = _special(special.logit, "p", "``log(p / (1 - p))``.")
xlogy = _special(
    special.xlogy, "x y", "``x * log(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."
)
xlog1py = _special(
    special.xlog1py, "x y", "``x * log1p(y)``, or 0 where ``x`` is 0 and ``y`` is not NaN."
)
entr = _special(special.entr, "x", "``-x * log(x)``; 0 at 0 and ``-inf`` below.")
rel_entr = _special(
    special.rel_entr,
    "x y",
    "``x * log(x / y)`` for positive operands, 0 where ``x == 0 <= y``, else ``inf``.",
)
digamma = psi
