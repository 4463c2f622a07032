"""Derivatives at zeros, ties, overflows and branch cuts."""

import math

import numpy as np
import pytest

import tenferro_array_api as xp

from .derivatives import check_derivatives, on_each_device, order_on
from .helpers import assert_same, put


def assigned_at_repeated_indices(v):
    y = xp.zeros(2)
    y[[0, 0, 1]] = v
    return y @ xp.asarray([2.0, 3.0])


def greatest_at(x):
    y = xp.zeros(1)
    xp.maximum.at(y, [0] * len(x), x)
    return y[0]


inf, nan = math.inf, math.nan


@pytest.mark.parametrize(
    ("function", "point", "gradient"),
    [
        ("xp.where(x > 0, xp.sqrt(x), 3 * x)", [-2, 4, 0], [3, 0.25, 3]),
        ("xp.where(x > 0, x * xp.log(x), 0)", [0, 1], [0, 1]),
        ("xp.where(x < 9, xp.exp(x), x)", [0, 1000], [1, 1]),
        ("(1 / x)[x != 0]", [0, 2], [0, -0.25]),
        ("xp.linalg.vector_norm(x) ** 2", [0, 0, 0], [0, 0, 0]),
        ("xp.linalg.vector_norm(x)", [0, 0], [0, 0]),
        ("xp.linalg.vector_norm(x, ord=3)", [0, 0], [0, 0]),
        ("xp.linalg.vector_norm(x)", [3e200, 4e200], [0.6, 0.8]),
        ("xp.linalg.vector_norm(x)", [3e-200, 4e-200], [0.6, 0.8]),
        ("xp.sqrt(xp.sum(x * x))", [0, 0], [0, 0]),
        ("xp.hypot(x[0], x[1]) + xp.atan2(x[0], x[1]) + abs(x[0] + 1j * x[1])", [0, 0], [0, 0]),
        ("xp.std(x)", [0.1, 0.1, 0.1], [0, 0, 0]),
        ("xp.nanstd(x)", [2, nan, 2], [0, 0, 0]),
        ("xp.nanmean(x) + xp.nansum(x) + xp.nanmax(x)", [1, nan, 2], [1.5, 0, 2.5]),
        ("xp.prod(x)", [4, 0, 5], [0, 20, 0]),
        ("xp.prod(x)", [0, 0, 5], [0, 0, 0]),
        ("xp.prod(x) * 1e200", [1e-200, 1e-200], [1, 1]),
        ("xp.cumprod(x)", [2, 0, 3, 0], [1, 8, 0, 0]),
        ("xp.max(x)", [1, 3, 3, 3], [0, 1 / 3, 1 / 3, 1 / 3]),
        ("xp.min(x)", [-inf, -inf, 0], [0.5, 0.5, 0]),
        ("greatest_at(x)", [3, 3, 3], [1 / 3, 1 / 3, 1 / 3]),
        ("xp.maximum(x, 0) + 2 * abs(x)", [0], [0.5]),
        ("xp.maximum(x, x)", [1], [1]),
        ("xp.clip(x, 0, 1)", [-1, 0, 0.5, 1], [0, 0.5, 1, 0.5]),
        ("xp.sort(x) * xp.arange(3)", [5, 5, 1], [1, 2, 0]),
        ("xp.median(x)", [4, 1, 9, 2], [0.5, 0, 0, 0.5]),
        ("xp.logaddexp.reduce(x)", [-inf, 1e300, 1e300], [0, 0.5, 0.5]),
        ("xp.logaddexp(x[0], x[1])", [-inf, -inf], [0.5, 0.5]),
        ("x**0 + x**1 + x**2.5 + x ** xp.zeros(1)", [0], [1]),
        ("0**x", [2], [0]),
        ("xp.sqrt(x)", [0], [inf]),
        ("xp.asin(x)", [1, -1], [inf, inf]),
        ("xp.floor(x) + xp.sign(x) + (x > 0) + x.astype(int)", [0, 1.5], [0, 0]),
        ("xp.interp(x, [0, 1, 2], [0, 3, 6])", [0, 1, 2, 3], [3, 3, 3, 0]),
        ("xp.gradient(xp.arange(3.0) ** 2, x)[1]", [0, 1, 2], [0, 2, -2]),
        ("assigned_at_repeated_indices(x)", [7, 8, 9], [0, 2, 3]),
        ("xp.real(xp.exp(x))", [1j * math.pi / 2], [-1j]),
        ("abs(x) ** 2", [0j, 1 + 2j], [0, 2 + 4j]),
    ],
)
def test_awkward_points(device, function, point, gradient):
    def loss(x):
        return xp.sum(eval(function, globals(), {"x": x}))

    x = put(np.asarray(point) * 1.0)
    np.testing.assert_allclose(np.asarray(xp.grad(loss)(x)), gradient, 1e-13, 1e-15)
    pushed = [xp.jvp(loss, (x,), (unit,))[1].item() for unit in xp.eye(len(x))]
    np.testing.assert_allclose(pushed, np.real(gradient), 1e-13, 1e-15)


@pytest.mark.parametrize("point", [[0, 3, 4, 5], [0, 0, 4, 5], [0, 0, 0, 5]], ids=str)
@pytest.mark.parametrize("function", [xp.prod, xp.cumprod])
def test_products_with_zeros_at_higher_orders(device, function, point):
    check_derivatives(function, np.asarray(point, float), order=order_on(device))


def test_the_third_derivative_of_a_product_at_zero():
    with xp.session("cpu"):
        third = xp.jacobian(xp.hessian(xp.prod))(xp.zeros(3))
    assert_same(
        third, np.fromfunction(lambda i, j, k: 1.0 * ((i - j) * (j - k) * (i - k) != 0), (3, 3, 3))
    )


def test_a_product_whose_parts_would_overflow(device):
    x = np.repeat([1e150, 1e-150, 1.9, 1 / 1.9], [4, 4, 2000, 2000])
    np.testing.assert_allclose(np.asarray(xp.grad(xp.prod)(put(x))), 1 / x, 1e-10)


@pytest.mark.parametrize("side", [0.0, -0.0])
@on_each_device("name", ["asin", "acos", "acosh", "atanh", "sqrt", "log", "asinh", "atan"], 8)
def test_derivatives_along_a_branch_cut(device, name, side):
    def along(x):
        z = xp.zeros(2, dtype=complex)
        z.real, z.imag = (side, x) if name in ("asinh", "atan") else (x, side)
        return getattr(xp, name)(z)

    check_derivatives(along, np.array([-2.0, 2.0]), order=1)
