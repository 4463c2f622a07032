"""A reduction loses nothing to overflow, underflow or the rounding of integers on the way."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import REALS, assert_same, put, random

LENGTHS = [2, 8, 600, 600_000]


def assert_near(actual, expected):
    actual = np.asarray(actual)
    np.testing.assert_allclose(actual, expected, rtol=16 * np.finfo(actual.dtype).eps)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", REALS)
def test_sums_and_means_near_the_maximum(device, dtype, length):
    largest = np.finfo(dtype).max
    power = np.ldexp(np.ones(1, dtype), np.finfo(dtype).maxexp - 1)
    assert float(xp.sum(put(np.repeat([*power, *-power], length)))) == 0
    assert float(xp.sum(put(np.tile([largest, -largest], length) / 3001))) == 0
    for size in (largest * 0.9, largest):
        constant = put(np.full(length, size))
        assert_near(xp.mean(constant), size)
        assert float(xp.sum(constant)) == np.inf
        assert float(xp.var(constant)) == float(constant.var()) == float(xp.std(-constant)) == 0


@pytest.mark.parametrize("shape", [(3, 40_000), (100, 700), (3000, 150), (60_000, 3)])
def test_each_output_and_part_keeps_its_own_range(device, shape):
    sizes = np.resize(np.float32([2e38, 1e-30, 1]), shape[1])
    host = np.ones(shape, "float32") * sizes
    for x, axis in ((host, 0), (host.T.copy(), 1)):
        assert_near(xp.mean(put(x), axis=axis), sizes)
        mixed = xp.mean(put(x + np.complex64(1e-30j)), axis=axis)
        assert_near(xp.real(mixed), sizes)
        assert_near(xp.imag(mixed), 1e-30)
        norms = xp.linalg.vector_norm(put(x / 1024), axis=axis)
        assert_near(norms, sizes.astype(float) / 1024 * shape[0] ** 0.5)


@pytest.mark.parametrize("length", LENGTHS)
def test_infinite_and_missing_terms_give_what_numpy_gives(device, length):
    for first, last in (
        (np.inf, 1),
        (np.inf, -np.inf),
        (np.nan, 1),
        (0, -np.inf),
        (np.inf, np.inf),
    ):
        host = np.ones(length)
        host[0], host[-1] = first, last
        with np.errstate(invalid="ignore"):
            for name in ("sum", "mean", "prod", "var", "std"):
                assert_same(getattr(xp, name)(put(host)), getattr(np, name)(host))
            assert_same(xp.linalg.vector_norm(put(host)), np.linalg.norm(host))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_products_do_not_overflow_on_the_way(device, dtype, length):
    assert complex(xp.prod(put(np.tile(np.asarray([2, 0.5], dtype), length)))) == 1
    assert complex(xp.prod(put(np.repeat(np.asarray([2.0**100, 2.0**-100], dtype), length)))) == 1
    assert complex(xp.prod(put(np.arange(length).astype(dtype)))) == 0
    columns = np.repeat(np.asarray([[2.0**-100] * 3, [-(2.0**100)] * 3], dtype), length, axis=0)
    assert xp.prod(put(columns), axis=0).tolist() == [1] * 3
    if dtype in REALS:
        assert float(xp.prod(xp.full(length * 9, 1e30, dtype=dtype))) == np.inf
        assert float(xp.prod(xp.full(length * 9, 1e-30, dtype=dtype))) == 0


@pytest.mark.parametrize("length", [3, *LENGTHS[2:]])
@pytest.mark.parametrize(
    ("dtype", "sizes"), [("float32", [3e38, 1e30, 1e-30]), ("float64", [1.7e308, 1e-300])]
)
def test_a_deviation_is_right_whatever_its_square(device, dtype, sizes, length):
    signs = np.resize([1.0, -1, -1], length)
    for size in sizes:
        x = put((signs * size).astype(dtype))
        assert_near(xp.std(x), signs.std() * size)
        assert_near(xp.std(x * 1j), signs.std() * size)
    root = np.finfo(dtype).max ** 0.5
    assert_near(xp.var(put((signs * root).astype(dtype))), signs.var() * float(root) * float(root))


def test_norms_whose_powers_are_out_of_range(device, n):
    def padded(values, fill=0):
        return put(np.pad(np.float32(values), (0, n), constant_values=fill))

    assert_near(xp.linalg.vector_norm(padded([3e20, 4e20])), 5e20)
    assert_near(xp.linalg.vector_norm(padded([3e-25, 4e-25]) * 1j), 5e-25)
    assert_near(xp.linalg.matrix_norm(padded([3e20, 4e20])[None]), 5e20)
    assert_near(xp.linalg.vector_norm(padded([30, 40]), ord=30), 40 * (1 + 0.75**30) ** (1 / 30))
    assert_near(xp.linalg.vector_norm(padded([3e-25, 4e-25], np.inf), ord=-2), 2.4e-25)
    assert float(xp.linalg.vector_norm(padded([0]), ord=3)) == 0
    assert float(xp.linalg.vector_norm(padded([np.inf]), ord=3)) == np.inf


def test_long_integers_keep_their_digits(device, n):
    small = random(n, "int64")
    for host in (small + 2**62, (small + 9).astype("uint64") + 2**63):
        assert_near(xp.var(put(host)), small.var())
    assert float(xp.mean(put(small))) == small.sum() / n
    small[:2] += [2**62, -(2**62)]
    assert float(xp.mean(put(small))) == small.sum() / n
    extremes = put(np.asarray([-(2**63), 2**63 - 1]))
    assert (float(xp.mean(extremes)), float(xp.std(extremes))) == (-0.5, 2.0**63)


@pytest.mark.parametrize(("shape", "axis"), [((70_000,), None), ((600, 64), 0), ((32, 2048), 1)])
def test_long_loops_that_are_fused_into_a_sum_all_finish(device, shape, axis):
    """Each remainder loops some 180 times, and lavapipe 22 stops a thread at 65535 iterations."""
    host = (2 + random(shape) / 8) * 1e300
    divisors = np.arange(3, 11) * 1e-280
    x = put(host)
    total = xp.sum(sum(x % divisor for divisor in divisors.tolist()), axis=axis)
    assert_near(total, sum(host % divisor for divisor in divisors).astype(np.longdouble).sum(axis))
