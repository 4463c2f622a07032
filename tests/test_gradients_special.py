"""Derivatives of the special functions."""

import functools
import math

import mpmath
import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api.errors import MissingDerivativeError

from .derivatives import check_derivatives, on_each_device, order_on
from .helpers import put

special, INF = xp.special, math.inf
LINE = [-13.3, -2.6, -0.4, 0.3, 1.7, 25.2]
POSITIVE = [0.2, 0.7, 1.1, 2.5, 9.0, 31.0]
SHARES = [0.05, 0.2, 0.5, 0.6, 0.8, 0.95]
PLANE = [0.3 + 0.4j, -1.2 + 0.7j, 2 - 1j, -2.5 - 0.2j]
SHAPES = [0.5, 1.0, 2.0, 3.5, 8.0, 30.0]

# By name: the operands that are differentiated. Shape parameters come before them.
TABLE = {
    **dict.fromkeys(["erf", "erfc", "ndtr", "psi", "digamma", "sinc"], ([LINE], [PLANE])),
    **dict.fromkeys(["log_ndtr", "gammaln", "expit", "i0"], ([LINE],)),
    **dict.fromkeys(["erfinv", "ndtri", "logit", "betainc"], ([SHARES],)),
    **dict.fromkeys(["gammainc", "gammaincc", "chdtrc", "fdtrc", "entr"], ([POSITIVE],)),
    **dict.fromkeys(["betaln", "rel_entr"], ([POSITIVE, SHAPES[::-1]],)),
    **dict.fromkeys(["xlogy", "xlog1py"], ([LINE, POSITIVE], [PLANE, PLANE[::-1]])),
    "stdtr": ([LINE],),
}
SHAPE_COUNTS = {"gammainc": 1, "gammaincc": 1, "chdtrc": 1, "stdtr": 1, "betainc": 2, "fdtrc": 2}


def named(name):
    return getattr(special, name, None) or getattr(xp, name)


def derivative(function, order):
    for _ in range(order):
        function = xp.grad(lambda x, f=function: f(x).sum())
    return function


def test_the_table_has_every_function():
    assert set(special.__all__) <= set(TABLE)


@on_each_device("name", list(TABLE), share=12)
def test_slopes_agree_with_differences(device, name):
    shapes = [put(SHAPES), put(SHAPES[::-1])][: SHAPE_COUNTS.get(name, 0)]
    for operands in TABLE[name]:
        check_derivatives(
            functools.partial(named(name), *shapes),
            *map(np.array, operands),
            order=order_on(device),
        )


@on_each_device("name", list(SHAPE_COUNTS), share=12)
def test_a_shape_parameter_raises_only_if_its_derivative_is_needed(device, name):
    function, rest = named(name), [1.5, 0.5][2 - SHAPE_COUNTS[name] :]
    with pytest.raises(MissingDerivativeError, match=name):
        xp.grad(lambda a: function(a, *rest))(2.0)
    assert float(xp.grad(lambda a: (function(a, *rest), 3 * a)[1])(2.0)) == 3


def log_ndtr(x):
    return mpmath.log1p(-mpmath.ncdf(-x)) if x > 0 else mpmath.log(mpmath.ncdf(x))


# The function, its reference, where, and up to which order.
TAILS = {
    "psi": (special.psi, mpmath.digamma, [1e-9, 0.5, 7.0, 1e7, -1e-9, -0.3, -1000.25], 4),
    "log_ndtr": (special.log_ndtr, log_ndtr, [-1e9, -300.0, -12.5, -3.0, 0.0, 4.0, 30.0], 2),
    "expit": (special.expit, lambda x: 1 / (1 + mpmath.exp(-x)), [-90.0, 1.0, 40.0, 90.0], 2),
    "sinc": (xp.sinc, mpmath.sincpi, [1e-9, 1e-3, 0.3, 0.6, 0.9, 1.2, 1.7, 40.3], 4),
    "i0": (xp.i0, functools.partial(mpmath.besseli, 0), [1e-9, -3.0, 19.9, 20.1, 700.0], 3),
    "betaln": (
        lambda a: special.betaln(a, 0.5),
        lambda a: mpmath.log(mpmath.beta(a, 0.5)),
        [1e-8, 3.0, 40.0, 1e12],
        1,
    ),
    "gammainc": (
        lambda x: special.gammainc(400.0, x),
        lambda x: mpmath.gammainc(400, 0, x, regularized=True),
        [250.0, 390.0, 500.0],
        2,
    ),
    "fdtrc": (
        lambda x: special.fdtrc(3.0, 5.0, x),
        lambda x: mpmath.betainc(2.5, 1.5, 0, 5 / (5 + 3 * x), regularized=True),
        [1e-12, 2.0, 1e18],
        2,
    ),
}


@on_each_device("name", list(TAILS), share=16)
def test_derivatives_keep_their_digits_in_the_tails(device, name):
    function, reference, points, highest = TAILS[name]
    for order in range(1, highest + 1):
        with mpmath.workdps(70):
            expected = [float(mpmath.diff(reference, mpmath.mpf(x), order)) for x in points]
        found = np.asarray(derivative(function, order)(put(points)))
        np.testing.assert_allclose(found, expected, rtol=1e-12, err_msg=f"order {order}")


# The function, where, and its first derivatives there.
EDGES = {
    "xlogy(0, y)": (lambda y: special.xlogy(0.0, y), 0.0, [0, 0]),
    "xlog1py(0, y)": (lambda y: special.xlog1py(0.0, y), -1.0, [0, 0]),
    "xlogy(x, 2)": (lambda x: special.xlogy(x, 2.0), 0.0, [math.log(2), 0]),
    "rel_entr(0, y)": (lambda y: special.rel_entr(0.0, y), 0.0, [0]),
    "rel_entr(x, 1)": (lambda x: special.rel_entr(x, 1.0), 0.0, [-INF]),
    "entr": (special.entr, 0.0, [INF]),
    "expit": (special.expit, -INF, [0, 0]),
    "logit": (special.logit, 1.0, [INF]),
    "erf": (special.erf, INF, [0, 0]),
    "erfinv": (special.erfinv, -1.0, [INF]),
    "log_ndtr": (special.log_ndtr, INF, [0, 0]),
    "sinc": (xp.sinc, 0.0, [0, -(math.pi**2) / 3, 0]),
    "i0": (xp.i0, 0.0, [0, 0.5, 0]),
    "gammainc(1, x)": (lambda x: special.gammainc(1.0, x), 0.0, [1, -1]),
    "gammainc(2, x)": (lambda x: special.gammainc(2.0, x), 0.0, [0, 1]),
    "gammainc(2, inf)": (lambda x: special.gammainc(2.0, x), INF, [0, 0]),
    "betainc(1, 3, x)": (lambda x: special.betainc(1.0, 3.0, x), 0.0, [3, -6]),
    "betainc(900, 900, x)": (lambda x: special.betainc(900.0, 900.0, x), 1.0, [0]),
    "fdtrc(2, 4, x)": (lambda x: special.fdtrc(2.0, 4.0, x), 0.0, [-1, 1.5]),
    "fdtrc(2, 1, inf)": (lambda x: special.fdtrc(2.0, 1.0, x), INF, [0]),
    "stdtr(inf, t)": (lambda t: special.stdtr(INF, t), 0.0, [math.tau**-0.5, 0]),
}


@on_each_device("name", list(EDGES), share=12)
def test_derivatives_at_the_edges(device, name):
    function, point, expected = EDGES[name]
    found = [derivative(function, n + 1)(put([point])).item() for n in range(len(expected))]
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@on_each_device("name", ["psi", "log_ndtr", "sinc", "i0", "stdtr"], share=5)
def test_single_precision(device, name):
    slope = derivative(functools.partial(named(name), *[3.0] * SHAPE_COUNTS.get(name, 0)), 1)
    points = np.array(LINE, "float32")
    expected = np.asarray(slope(put(points.astype(float))), "float32")
    np.testing.assert_allclose(np.asarray(slope(put(points))), expected, 3e-5, 1e-37, strict=True)
