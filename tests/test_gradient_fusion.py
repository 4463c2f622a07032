"""What a derivative launches and keeps."""

import numpy as np
import pytest

import tenferro_array_api as xp

LARGE = 1 << 21


def passes(call):
    """The kernels that cross a large array."""
    xp.synchronize(*call())
    with xp.profile() as profile:
        xp.synchronize(*call())
    kernels = [row for row in profile.rows if row.kind == "kernel"]
    return sum(row.calls for row in kernels if row.bytes >= row.calls * LARGE)


def ramp(*shape):
    x = xp.reshape(xp.linspace(0.1, 0.9, int(np.prod(shape)), dtype=xp.float32), shape)
    xp.synchronize(x)
    return x


def test_a_long_formula_and_its_gradient_are_one_kernel(device):
    def loss(x):
        y = x
        for _ in range(45):
            y = 0.5 * y * y + 0.25 * x
        return xp.sum(y)

    x = ramp(LARGE)
    assert passes(lambda: xp.value_and_grad(loss)(x)) == 1


def test_sums_share_a_kernel_although_one_needs_a_small_operand(device):
    x, scale = ramp(LARGE // 64, 64), ramp(64)

    def sums():
        return xp.sum(x, axis=0), xp.sum(x * xp.exp(xp.sin(scale)), axis=0)

    assert passes(sums) == 1


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_adjoint_of_a_large_stencil(device, order):
    keys = [np.s_[:-2, 1:-1], np.s_[2:, 1:-1], np.s_[1:-1, :-2], np.s_[1:-1, 2:]]
    side = 600 if device == "cpu" else 2100
    weights = np.random.default_rng(0).integers(-9, 9, (side - 2, side - 2)).astype(np.float32)
    expected = np.zeros((side, side), np.float32)
    for factor, key in enumerate(keys, 1):
        expected[key] += factor * weights

    def loss(u):
        return xp.sum(xp.asarray(weights) * sum(n * u[key] for n, key in enumerate(keys, 1)))

    found = xp.grad(loss)(xp.ones((side, side), dtype=xp.float32, order=order))
    assert np.array_equal(np.asarray(found), expected)
