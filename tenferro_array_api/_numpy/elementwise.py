"""NumPy's own elementwise functions, and its names for the standard's."""

from __future__ import annotations

from .._array import Array
from .._kernels import functions
from .._standard import elementwise as standard
from .._standard.ufuncs import ufunc

__all__ = [
    "absolute",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "bitwise_count",
    "bitwise_not",
    "cbrt",
    "conjugate",
    "deg2rad",
    "degrees",
    "divmod",
    "exp2",
    "fabs",
    "fix",
    "float_power",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "heaviside",
    "invert",
    "lcm",
    "ldexp",
    "left_shift",
    "logaddexp2",
    "mod",
    "modf",
    "power",
    "rad2deg",
    "radians",
    "right_shift",
    "rint",
    "spacing",
    "true_divide",
]

absolute = standard.abs
arccos = standard.acos
arccosh = standard.acosh
arcsin = standard.asin
arcsinh = standard.asinh
arctan = standard.atan
arctan2 = standard.atan2
arctanh = standard.atanh
around = standard.round
bitwise_not = standard.bitwise_invert
conjugate = standard.conj
invert = standard.bitwise_invert
left_shift = standard.bitwise_left_shift
mod = standard.remainder
power = standard.pow
right_shift = standard.bitwise_right_shift
true_divide = standard.divide

bitwise_count = ufunc(functions.bitwise_count, "The number of set bits in the absolute value.")
cbrt = ufunc(functions.cbrt, "The real cube root.")
deg2rad = ufunc(functions.deg2rad, "An angle in degrees, as radians.")
exp2 = ufunc(functions.exp2, "``2 ** x``.")
fabs = ufunc(functions.fabs, "The absolute value of a real number, as a float.")
float_power = ufunc(functions.float_power, "``x1 ** x2``, computed in the device's widest float.")
fmax = ufunc(functions.fmax, "The larger of each pair, or the other where one is NaN.")
fmin = ufunc(functions.fmin, "The smaller of each pair, or the other where one is NaN.")
fmod = ufunc(
    functions.fmod, "The remainder with the sign of ``x1``. An integer divisor of zero raises."
)
frexp = ufunc(functions.frexp, "The mantissa, of magnitude in [0.5, 1), and the exponent of two.")
gcd = ufunc(functions.gcd, "The greatest common divisor.")
heaviside = ufunc(functions.heaviside, "0 below zero, 1 above, and ``x2`` at zero.")
lcm = ufunc(functions.lcm, "The least common multiple.")
ldexp = ufunc(functions.ldexp, "``x1 * 2 ** x2``, for an integer ``x2``.")
logaddexp2 = ufunc(functions.logaddexp2, "``log2(2**x1 + 2**x2)``, without overflow on the way.")
modf = ufunc(functions.modf, "The fractional and the whole part, each with the sign of ``x``.")
rad2deg = ufunc(functions.rad2deg, "An angle in radians, as degrees.")
rint = ufunc(
    functions.rint, "The nearest whole number as a float, with ties going to the even one."
)
spacing = ufunc(functions.spacing, "The step to the next float away from zero.")
divmod = ufunc(
    (functions.floor_divide, functions.remainder), "``x1 // x2`` and ``x1 % x2``.", name="divmod"
)
degrees = ufunc(functions.rad2deg, "The same as `rad2deg`.", name="degrees")
radians = ufunc(functions.deg2rad, "The same as `deg2rad`.", name="radians")


def fix(x: Array, out: Array | None = None) -> Array:
    """The nearest whole number towards zero, as `trunc` gives."""
    return standard.trunc(x, out=out)
