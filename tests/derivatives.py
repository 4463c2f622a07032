"""Checks of derivatives against central differences."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .conftest import IS_THOROUGH
from .helpers import put, random


def float_leaves(tree):
    """The real and complex arrays in nested tuples, lists and dicts."""
    if isinstance(tree, dict | tuple | list):
        branches = tree.values() if isinstance(tree, dict) else tree
        return [leaf for branch in branches for leaf in float_leaves(branch)]
    return [tree] if isinstance(tree, xp.Array) and tree.dtype.kind in "fc" else []


def _directions(arrays, seed):
    return [random(x.shape, x.dtype, seed + n) for n, x in enumerate(arrays)]


def _hosted(arrays):
    return [np.array(x) for x in arrays]


def _inner_products(lefts, rights):
    """The real inner product, and the sum of its terms' magnitudes."""
    terms = [np.conj(a) * b for a, b in zip(lefts, rights, strict=True)]
    return sum(t.real.sum() for t in terms), sum(abs(t).sum() for t in terms)


def _check_first_order(function, points, what, step, tolerance, seed):
    tangents = _directions(points, seed)
    values, ahead, behind = (
        _hosted(function(*[put(np.asarray(x + h * t)) for x, t in zip(points, tangents)]))
        for h in (0, step, -step)
    )
    assert values, "the function has no float result"
    # A result that is not finite has no derivative to check, and must not spoil the others.
    with np.errstate(invalid="ignore"):
        differences = [(a - b) / (2 * step) for a, b in zip(ahead, behind)]
    counts = [np.isfinite(d) for d in differences]
    expected = [np.where(count, d, 0) for count, d in zip(counts, differences)]

    primals = [*map(put, points)]
    outputs, pushed = xp.jvp(function, primals, [*map(put, tangents)])
    for found, wanted, count in zip(_hosted(pushed), expected, counts, strict=True):
        allowed = tolerance * (1 + abs(wanted).max(initial=0))
        found, message = np.where(count, found, 0), f"jvp of {what}"
        np.testing.assert_allclose(found, wanted, 0, allowed, err_msg=message, strict=True)

    more_outputs, pull = xp.vjp(function, *primals)
    weights = [np.where(c, w, 0) for c, w in zip(counts, _directions(values, seed + 100))]
    pulled = _hosted(pull([*map(put, weights)]))
    assert [(g.shape, g.dtype) for g in pulled] == [(x.shape, x.dtype) for x in points]
    found, _ = _inner_products(pulled, tangents)
    wanted, scale = _inner_products(weights, expected)
    assert abs(found - wanted) <= tolerance * (1 + scale), f"vjp of {what}: {found}, not {wanted}"

    for found, wanted in zip(_hosted([*outputs, *more_outputs, *primals]), [*values * 2, *points]):
        np.testing.assert_array_equal(found, wanted, f"a value of {what} changed", strict=True)


def _pulled(function, seed):
    def gradients(*xs):
        outputs, pull = xp.vjp(function, *xs)
        # Weights that move with the outputs bring in the derivative in the cotangents.
        pairs = zip(outputs, map(put, _directions(outputs, seed)))
        return list(pull([xp.where(xp.isfinite(y), w + y / 4, 0) for y, w in pairs]))

    return gradients


def _pushed(function, seed):
    def tangents(*xs):
        pairs = zip(xs, map(put, _directions(xs, seed)))
        return xp.jvp(function, xs, [xp.where(xp.isfinite(x), t + x / 4, 0) for x, t in pairs])[1]

    return tangents


def _check(function, points, what, order, step, tolerance):
    _check_first_order(function, points, what, step, tolerance, seed=1000 * order)
    if order > 1:
        for name, derived in ("vjp", _pulled), ("jvp", _pushed):
            inner = derived(function, 1000 * order + 500)
            _check(inner, points, f"{name} of {what}", order - 1, step, tolerance)


def check_derivatives(function, *arrays, order=2, step=1e-6, tolerance=1e-6):
    """vjp and jvp along random directions, and each of them of each, up to this order.

    The arrays are float64 or complex128, and go to the default device. The function may write them,
    and gives an array or a tree, of which the float arrays count.
    """
    points = _hosted(arrays)
    _check(lambda *xs: float_leaves(function(*xs)), points, "it", order, step, tolerance)


def rows(table):
    """Its expressions, which a newline or ";" ends."""
    return [row.strip() for line in table.splitlines() for row in line.split(";") if row.strip()]


def sample(shape, dtype="float64"):
    parts = np.random.default_rng(0).uniform(0.2, 0.8, (2, *shape))
    return parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]


def on_each_device(name, cases, share, ids=str):
    """Parametrizes a test, of whose cases WebGPU gets only one in ``share``."""
    each = pytest.mark.parametrize(name, cases, ids=map(ids, cases))
    return lambda test: pytest.mark.one_on_webgpu_in(share)(each(test))


def order_on(device):
    """WebGPU is spared the many kernels of the second order."""
    return 2 if IS_THOROUGH or device != "webgpu" else 1
