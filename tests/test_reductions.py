import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenferro_array_api as xp
from tenferro_array_api._core import devices

from .helpers import DTYPES, assert_close, assert_same, put, random

SHAPES = [
    (5, 7),
    (70_001,),
    (301, 130),
    (9000, 3),
    (3, 9000),
    (2100, 50),
    (17, 33, 65),
    (4, 1, 5000),
]
LAYOUTS = [lambda x: x, lambda x: x.T, lambda x: x[::-1], lambda x: x[..., 1::2]]


@given(st.sampled_from(SHAPES), st.sampled_from(DTYPES), st.sampled_from(LAYOUTS), st.data())
def test_reductions_match_numpy(device, shape, dtype, layout, data):
    host = random(shape, dtype)
    x, host = layout(put(host)), layout(host)
    axes = tuple(data.draw(st.sets(st.integers(0, len(shape) - 1))))
    options = {"axis": axes, "keepdims": data.draw(st.booleans())}
    exact = host.astype(np.result_type(host, float))
    assert_close(xp.sum(x, **options), exact.sum(**options).astype(host.sum().dtype), 1000)
    for name in ("max", "min", "any", "all", "count_nonzero"):
        assert_same(getattr(xp, name)(x, **options), getattr(np, name)(host, **options))
    assert_same(xp.argmax(x, axis=(*axes, None)[0]), np.argmax(host, axis=(*axes, None)[0]))


@pytest.mark.parametrize("shape", SHAPES)
def test_statistics_and_scans_along_each_axis(device, shape):
    host, whole = random(shape) + 100, random(shape, "int16")
    for axis in range(len(shape)):
        assert_close(xp.mean(put(host), axis=axis), host.mean(axis))
        assert_close(xp.std(put(host), axis=axis), host.std(axis), 1000)
        assert_same(xp.argmin(put(whole), axis=axis), whole.argmin(axis))
        assert_same(xp.cumulative_sum(put(whole), axis=axis), whole.cumsum(axis))
        assert_same(
            xp.cumulative_prod(put(whole | 1)[::-1], axis=axis), (whole | 1)[::-1].cumprod(axis)
        )


def test_two_sums_down_one_repeated_row(device):
    rows = xp.broadcast_to(put(np.float32([2, 3])), (3_000_001, 2))
    totals = xp.sum(rows, axis=0), xp.sum(rows, axis=0)
    assert [total.tolist() for total in totals] == [[6_000_002, 9_000_003]] * 2


def test_long_float32_sums_keep_their_digits(device):
    ones = xp.broadcast_to(xp.ones((), dtype=xp.float32), (2**24 + 4096, 2))
    assert xp.mean(ones, axis=0).tolist() == [1, 1]
    tenths = np.full((1_000_000, 5), 0.1, np.float32)
    exact = tenths.astype(float)
    assert_close(xp.sum(put(tenths), axis=0), exact.sum(0).astype("float32"), 4)
    assert_close(xp.sum(put(tenths)), exact.sum().astype("float32"), 4)
    assert_close(xp.cumulative_sum(put(tenths[:, 0])), exact[:, 0].cumsum().astype("float32"), 4)
    assert_close(xp.cumulative_sum(put(tenths), axis=0), exact.cumsum(0).astype("float32"), 4)


def test_sums_repeat_exactly_whatever_the_team():
    x, engine = xp.asarray(random(3_000_001, "float32"), device="cpu"), xp.runtime.engine("cpu")
    threads, sums = engine.num_threads, set()
    for count in (1, 3, threads):
        engine.set_num_threads(count)
        sums.add(float(xp.sum(x)))
    assert len(sums) == 1


def test_nan_and_infinity(device, n):
    host = np.arange(n, dtype=float)
    host[[1, n - 2]] = np.nan
    assert np.isnan([float(f(put(host))) for f in (xp.max, xp.min, xp.sum)]).all()
    assert int(xp.argmax(put(host))) == int(xp.argmin(put(host))) == 1
    host[[1, n - 2]] = np.inf
    assert float(xp.sum(put(host))) == float(xp.cumulative_sum(put(host))[-1]) == np.inf


def test_reductions_of_nothing(device):
    assert xp.sum(xp.ones((0, 2)), axis=0).tolist() == [0, 0]
    assert xp.max(xp.ones((0, 2)), axis=1).shape == (0,)
    for function in (xp.max, xp.argmin):
        with pytest.raises(xp.errors.ShapeError):
            function(xp.ones((0, 2)))


def test_positions_past_32_bits(device):
    def last_one():
        x = xp.zeros(2**31 + 9, dtype=xp.int8)
        x[-2] = 1
        return int(xp.argmax(x))

    if device == "webgpu":
        with pytest.raises(xp.errors.ResourceLimitError, match="limit of"):
            last_one()
    else:
        assert last_one() == 2147483655


@pytest.mark.parametrize("shape", [(300_001,), (700, 400), (30_000, 10)])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex128"])
def test_the_first_of_equal_extremes(device, shape, dtype):
    tied = np.asarray(random(shape, "int8") // 3, dtype)
    hosts = [tied, np.zeros_like(tied)]
    if tied.dtype.kind == "f":
        hosts += [tied - np.inf, tied + np.inf, np.where(random(shape) > 2, np.nan, tied)]
    for host in hosts:
        for axis in (None, 0, -1):
            assert_same(xp.argmax(put(host).T, axis=axis), host.T.argmax(axis))
            assert_same(xp.argmin(put(host)[::-1], axis=axis), host[::-1].argmin(axis))


@pytest.mark.parametrize("shape", [(1, 3_000_001), (300, 3001)])
def test_one_element_anywhere_decides_any_and_all(device, shape):
    for column in (0, 63, 64, 1024, shape[1] - 1):
        host = np.zeros(shape, bool)
        host[::2, column] = True
        mask = put(host)
        assert_same(xp.any(mask, axis=1), host.any(1))
        assert_same(xp.all(~mask[:, ::-1], axis=1), ~host.any(1))
        doubled = mask.astype(xp.float64) ** 2.5
        assert_same(xp.any(doubled > 0, axis=1), host.any(1))
        assert_same(doubled, host * 1.0)


@pytest.mark.parametrize("terms", [1, 2, 9])
def test_a_sum_of_negative_zeros_is_positive_as_in_numpy(device, terms, n):
    assert not xp.any(xp.signbit(xp.sum(xp.full((n, terms), -0.0), axis=1)))


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64"])
@pytest.mark.parametrize("terms", [3, 4, 40])
def test_extremes_of_negated_integers(device, dtype, terms, n):
    host = random((n, terms), dtype)
    x = put(host)
    for name in ("max", "min", "argmax"):
        assert_same(getattr(xp, name)(-x, axis=1), getattr(np, name)(-host, axis=1))
    assert_same(xp.max(abs(x), axis=1), abs(host).max(1))
    assert_same(xp.any(-x > 1, axis=1), (-host > 1).any(1))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(3_000_001,), (5, 600_001), (600_001, 3), (700, 900)])
def test_means_that_share_a_kernel_keep_their_own_divisors(device, shape, dtype):
    host = random(shape, dtype) + 5
    x, exact = put(host), host.astype(np.result_type(host, np.longdouble))
    for axis in (0, -1):
        found = xp.mean(x, axis=axis), xp.sum(x, axis=axis), xp.var(x, axis=axis, correction=2)
        xp.synchronize(*found)
        rows = np.moveaxis(exact, axis, -1).copy()  # which NumPy sums pairwise
        for ours, expected in zip(found, (rows.mean(-1), rows.sum(-1), rows.var(-1, ddof=2))):
            assert_close(ours, np.asarray(expected, ours.dtype))


@pytest.mark.parametrize("shape", [(2**22 + 5,), (2**16 + 1, 64)])
def test_a_one_pass_variance_is_accurate_whatever_the_middle_holds(device, shape, monkeypatch):
    # A GPU takes one pass only at sizes that a software adapter cannot hold.
    monkeypatch.setattr(devices.graph_for(device).engine, "launch_cost", 1 << 20)
    noise, middle = np.resize(random(100_003, "float32"), shape), shape[0] // 2
    for offset, step in ((1000, 0), (0, 50)):
        host = noise + offset
        host[middle - middle // 8 : middle + middle // 8] += step
        expected = host.var(0, dtype=float, ddof=1).astype("float32")
        assert_close(xp.var(put(host), axis=0, correction=1), expected, 32)
    assert not xp.any(xp.var(xp.full(shape, 0.1, dtype=xp.float32), axis=0) > 1e-15)
    host[...] = 0
    host[middle - middle // 8 : middle + middle // 8] = np.sqrt(1e39 / shape[0])
    assert_close(xp.var(put(host), axis=0), host.var(0, dtype=float).astype("float32"), 32)
    host[0] = 1e30
    assert xp.all(xp.var(put(host), axis=0) == np.inf)
    host[0] = np.inf
    assert xp.all(xp.isnan(xp.var(put(host), axis=0)))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16"])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_of_long_rows_of_integers(device, name, dtype):
    host = np.full((70, 80_021), name == "argmin", dtype)
    for row, column in enumerate([0, 511, 512, 40_000, 80_000, 80_020], 1):
        host[row, column::700] = name == "argmax"
    x = put(host)
    assert_same(getattr(xp, name)(x, axis=1), getattr(np, name)(host, axis=1))
    assert_same(getattr(xp, name)(x[4:]), getattr(np, name)(host[4:]))
