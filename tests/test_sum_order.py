"""The bits of a float reduction depend on its operand alone."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random, run_python


def bits(x):
    return np.asarray(x).tobytes()


def stored(x):
    xp.synchronize(x)
    return x


def near_one(shape, dtype):
    return 1 + random(shape, dtype) / 512


@pytest.mark.parametrize("terms", [3, 12, 50, 301, 40_000])
@pytest.mark.parametrize(
    ("function", "dtype"),
    [(xp.mean, "float32"), (xp.var, "float64"), (xp.prod, "complex64")],
    ids=["mean", "var", "prod"],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_the_batch_does_not_show(device, function, dtype, terms, axis):
    rows = near_one((max(36, 600_000 // terms // 4 * 4), terms), dtype)

    def reduced(count):
        return function(
            put(np.ascontiguousarray(rows[:count] if axis else rows[:count].T)), axis=axis
        )

    many = np.asarray(reduced(None))
    exact = getattr(np, function.__name__)(rows.astype(np.result_type(rows, float)), axis=1)
    assert_close(many, exact.astype(many.dtype), 256)
    # A single column is a row, which is taken in another order if it is long.
    for count in (1, 3, 17) if axis or terms <= 16 else (3, 17):
        assert bits(reduced(count)) == bits(many[:count])


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3001,), None),
        ((400_001,), None),
        ((150, 2000), 1),
        ((2000, 150), 0),
        ((20_000, 14), 1),
        ((7000, 40), 1),
        ((100_000, 3), 0),
    ],
)
def test_bystanders_and_fused_work_do_not_show(device, shape, axis):
    x = stored(put(random(shape, "float32")))
    alone = bits(xp.sum(x, axis=axis))
    others = [
        xp.sum(x, axis=axis, dtype=xp.float64),
        xp.argmax(x, axis=axis),
        xp.sum(x * x, axis=axis),
    ]
    assert bits(xp.sum(x, axis=axis)) == alone
    del others
    dear = xp.astype(xp.sin(xp.astype(x, xp.float64)), xp.float32)
    assert bits(xp.sum(dear, axis=axis)) == bits(xp.sum(stored(dear), axis=axis))
    shifted = stored(put(np.append(np.float32(0), x)))[1:].reshape(shape)
    assert bits(xp.sum(shifted, axis=axis)) == alone


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((700, 601), None),
        ((1500, 1403), None),
        ((2100, 1002), 1),
        ((90, 1700), None),
        ((20_000, 5), None),
        ((600, 9, 9), (1, 2)),
        ((90, 50, 41), (0, 1)),
        ((40, 50, 41), (1, 2)),
    ],
)
def test_how_the_operands_of_fused_work_lie_does_not_show(device, shape, axis):
    u = stored(put(random(shape, "float32")))
    turned = stored(put(np.asfortranarray(u)))
    inner = (slice(1, -1),) * len(shape)
    for make in (lambda: (u[inner] - 1) ** 2, lambda: u * turned):
        assert bits(xp.sum(make(), axis=axis)) == bits(xp.sum(stored(make()), axis=axis))
    exact = np.asarray(u)[inner].sum(axis, float).astype("float32")
    assert_close(xp.sum(u[inner], axis=axis), exact)


@pytest.mark.parametrize("terms", [10, 48, 333, 1024, 8192])
def test_reading_a_row_total_in_its_own_kernel_does_not_show(device, terms):
    x = stored(put(random((max(40, 300_000 // terms), terms), "float32")))

    def softmax(step):
        powers = step(xp.exp(x - step(xp.max(x, axis=1, keepdims=True))))
        return powers / step(xp.sum(powers, axis=1, keepdims=True))

    def standardised(step):
        return (x - step(xp.mean(x, axis=1, keepdims=True))) / step(
            xp.std(x, axis=1, keepdims=True)
        )

    for function in (softmax, standardised):
        assert bits(function(lambda y: y)) == bits(function(stored))


@pytest.mark.parametrize(
    ("terms", "dtype"),
    [(10, "float32"), (13, "float64"), (100, "float32"), (197, "float32"), (20_000, "float32")],
)
@pytest.mark.one_on_webgpu_in(2)
def test_a_gpu_gives_the_rows_of_a_large_batch_the_same_bits(gpu, terms, dtype):
    host = random((2**21 // terms + 35, terms), dtype)
    host[-2] *= np.finfo(dtype).max / 16

    def shares_and_trapezoids(rows):
        x = stored(put(rows))
        return x / xp.mean(x, axis=1, keepdims=True), xp.sum(x[:, 1:] / 4 + x[:, :-1] / 4, axis=1)

    for many, few in zip(shares_and_trapezoids(host), shares_and_trapezoids(host[-3:])):
        assert bits(many[-3:]) == bits(few)
    assert_close(
        shares_and_trapezoids(host)[0][:-3],
        host[:-3] / np.asarray(xp.mean(put(host), 1))[:-3, None],
    )


@pytest.mark.parametrize("terms", [2, 4, 7, 16])
def test_a_few_terms_are_added_as_a_plain_loop_adds_them(device, terms, n):
    host = random((n, terms), "float32")
    expected = host.cumsum(1)[:, -1]
    assert bits(xp.sum(put(host), axis=1)) == bits(expected)
    assert bits(xp.sum(put(host.T.copy()), axis=0)) == bits(expected)


def test_settings_do_not_show(device):
    source = """
        import zlib
        for shape in (9, 3), (60, 70), (900, 700):
            x = xp.asarray(np.random.default_rng(0).standard_normal(shape, "float32"), copy=True)
            for result in xp.sum(x * x), xp.mean(x + 1, axis=0), xp.std(x * 3, axis=1):
                print(zlib.crc32(np.asarray(result).tobytes()))
    """
    settings = ("auto", "2"), ("always", "1"), ("off", "3")
    printed = {
        run_python(
            source, TENFERRO_DEVICE=device, TENFERRO_FUSION=fusion, TENFERRO_NUM_THREADS=threads
        )
        for fusion, threads in settings
    }
    assert len(printed) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(2, 2), (9, 9), (9000, 4), (300, 300), (2, 70_000)])
@pytest.mark.parametrize(("function", "winner"), [(xp.max, 0.0), (xp.min, -0.0)])
def test_plus_zero_is_the_larger_zero(device, function, winner, shape, dtype):
    rows = np.full(shape, -winner, dtype)
    rows[np.arange(shape[0]), np.arange(shape[0]) * 7 % shape[1]] = winner
    for x, axis in ((put(rows), 1), (put(rows.T.copy()), 0), (-put(-rows), 1)):
        assert bits(function(x, axis=axis)) == bits(np.full(shape[0], winner, dtype))
    assert bits(function(put(rows))) == bits(np.asarray(winner, dtype))
    losers = np.full(shape, -winner, dtype)
    assert bits(function(put(losers))) == bits(losers[0, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("extreme", [np.inf, -np.inf, np.nan, -np.nan])
def test_infinity_and_nan_of_either_sign_in_max_and_min(device, n, dtype, extreme):
    for host in (np.append(random(n, dtype), [extreme]).astype(dtype), np.full(n, extreme, dtype)):
        assert_same(xp.max(put(host)), host.max())
        assert_same(xp.min(put(host)), host.min())
