"""Running sums and products keep what a plain loop keeps."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import FLOATS, REALS, assert_close, assert_same, have_same_bits, put, random

SHAPES = [(300_001,), (3, 40_000), (40_001, 6), (300, 150), (2, 700, 33), (9000, 5), (50,)]


def assert_same_bits(actual, expected):
    assert_same(*(np.ascontiguousarray(x).view(np.uint32) for x in (actual, expected)))


def sparse_weights(shape, dtype):
    rng = np.random.default_rng(1)
    return (rng.lognormal(0, 3, shape) * (rng.random(shape) < 0.4)).astype(dtype)


def moves(function, host, axis):
    """Each term but the first, and how far it moves the total."""
    totals = np.asarray(function(put(host), axis=axis))
    return np.delete(host, 0, axis), np.diff(totals, axis=axis)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_sum_moves_only_the_way_its_term_points(device, shape, dtype):
    weights = sparse_weights(shape, dtype)
    for axis in range(len(shape)):
        for host in (weights, -weights, weights * np.sign(random(shape, dtype))):
            terms, steps = moves(xp.cumulative_sum, host, axis)
            assert not np.any((np.sign(steps) != np.sign(terms)) & (steps != 0))
        exact = weights.cumsum(axis, np.longdouble).astype(dtype)
        assert_close(xp.cumulative_sum(put(weights), axis=axis), exact, 32)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("shape", SHAPES[:4])
def test_a_product_moves_only_the_way_its_factor_points(device, shape, dtype):
    gaps = np.minimum(sparse_weights(shape, dtype), 50) * 4 * np.finfo(dtype).eps
    for axis in range(len(shape)):
        for host in (1 + gaps, 1 - gaps):
            factors, steps = moves(xp.cumulative_prod, host, axis)
            assert not np.any((np.sign(steps) != np.sign(factors - 1)) & (steps != 0))
            exact = host.cumprod(axis, np.longdouble).astype(dtype)
            assert_close(xp.cumulative_prod(put(host), axis=axis), exact, shape[axis])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("length", [37, 5000, 70_001])
@pytest.mark.parametrize("function", [xp.cumulative_sum, xp.cumulative_prod])
def test_a_line_has_the_same_bits_in_any_batch_and_layout(device, function, length, dtype):
    host = 1 + random((9, length), dtype) / 64
    rows = np.asarray(function(put(host), axis=1))
    assert_same_bits(function(put(host[4])), rows[4])
    assert_same_bits(function(put(host[:2]), axis=1), rows[:2])
    for count in (3, 9):
        assert_same_bits(function(put(host[:count].T.copy()), axis=0).T, rows[:count])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_a_line_of_over_a_thousand_chunks_has_the_bits_of_a_column(gpu, dtype):
    if gpu != "cuda":
        pytest.skip("about the scan in one pass")
    host = random(9_000_003, dtype)
    if dtype != "int16":
        host[[100, 50_000, 4_000_000]] = np.array([0.7, 0.7, -0.7]) * np.finfo(dtype).max
    columns = np.asarray(xp.cumulative_sum(put(np.stack([host, host], axis=1)), axis=0))
    assert_same_bits(xp.cumulative_sum(put(host)), columns[:, 0])
    assert_same_bits(xp.cumulative_sum(put(host[::-1].copy())[::-1]), columns[:, 0])


def test_the_thread_count_does_not_show():
    x, engine = xp.asarray(random(500_001), device="cpu"), xp.runtime.engine("cpu")
    threads, expected = engine.num_threads, np.asarray(xp.cumulative_sum(x))
    try:
        for count in (1, 5):
            engine.set_num_threads(count)
            assert_same_bits(xp.cumulative_sum(x), expected)
    finally:
        engine.set_num_threads(threads)


@pytest.mark.parametrize("dtype", FLOATS)
def test_partial_sums_do_not_overflow(device, n, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 1)
    for signs in ([-1, 1, 1, -1], [-1, 0, 1, 1, -1], [1, 1, -1, -1]):
        units = np.resize(signs, n)
        with np.errstate(over="ignore"):
            host, expected = (units * big).astype(dtype), (units.cumsum() * big).astype(dtype)
        assert_same(xp.cumulative_sum(put(host)), expected)
        columns = xp.cumulative_sum(put(np.stack([host] * 5, axis=1)), axis=0)
        assert_same(columns[:, 3], expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_product_keeps_a_zero_and_stays_in_range(device, n, dtype):
    assert_same(xp.cumulative_prod(put(np.arange(n).astype(dtype))), np.zeros(n, dtype))
    step = np.finfo(dtype).maxexp * 3 // 4
    for signs in ([-1, 1, 1, -1], [1, 1, -1, -1], [-1, -1, 1, 1, 0]):
        powers = np.resize(signs, n) * step
        with np.errstate(over="ignore"):
            expected = np.ldexp(1.0, powers.cumsum()).astype(dtype)
        assert_same(xp.cumulative_prod(put(np.ldexp(1.0, powers).astype(dtype))), expected)
    falling = np.arange(n, 0, -1).astype(dtype) * 1e30
    falling[-2] = 0
    assert xp.cumulative_prod(put(falling))[-2:].tolist() == [0, 0]


def test_special_values_act_as_in_a_loop(device, n):
    assert_same_bits(xp.cumulative_sum(put(np.full(n, -0.0))), np.full(n, -0.0))
    for first, second in ((np.inf, -np.inf), (np.inf, 0), (0, np.nan), (-np.inf, -1)):
        host = np.ones(n)
        host[[n // 3, n - 2]] = first, second
        with np.errstate(invalid="ignore"):
            assert_same(xp.cumulative_sum(put(host)), host.cumsum())
            assert_same(xp.cumulative_prod(put(host)), host.cumprod())


def test_chunks_join_in_more_than_one_round(device):
    host = random((300_000, 5), "int32")
    assert_same(xp.cumulative_sum(put(host), axis=0), host.cumsum(0))
    assert_same(xp.cumulative_sum(put(host * 1.0), axis=0), host.cumsum(0) * 1.0)


def test_a_weighted_roc_curve_can_be_scored(device):
    sklearn, metrics = map(pytest.importorskip, ("sklearn", "sklearn.metrics"))
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.integers(0, 2, 40_000), rng.random(40_000), rng.random(40_000)
    expected = metrics.roc_auc_score(truth, scores, sample_weight=weights)
    with sklearn.config_context(array_api_dispatch=True):
        score = metrics.roc_auc_score(put(truth), put(scores), sample_weight=put(weights))
    assert float(score) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("stop", [40_000, 40_001, 40_004])
def test_a_reversed_view_has_the_totals_of_its_copy(device, stop):
    x = put(random((2, 40_004), "float32"))[:, stop - 40_000 : stop]
    for view in (x[:, ::-1], x[1, ::-1]):
        assert_same_bits(xp.cumsum(view, -1), xp.cumsum(put(np.array(view)), -1))


@pytest.mark.parametrize("shape", [(30_000,), (3, 10_000), (100, 300)])
def test_short_scans_keep_their_bits_however_often_they_run(shape):
    x = xp.asarray(1 + random(shape, "float32") / 100, copy=True, device="cpu")
    for function in (np.cumsum, np.cumprod):
        for _ in range(600):  # enough for a kernel to take over
            xp.synchronize(found := function(x, 0))
        assert have_same_bits(found, function(np.array(x), 0, np.float64).astype(np.float32))
