"""What follows from a reduction's results is computed in its kernel, with the same bits."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random


def stored(x):
    xp.synchronize(x)
    return x


def launches(function):
    engine = xp.runtime.engine()
    before = engine.stats().kernels_launched
    xp.synchronize(result := function())
    return engine.stats().kernels_launched - before, result


def cosine(step, a, b, weights, axis):
    ab, aa, bb = (step(xp.sum(x, axis=axis)) for x in (a * b, a * a, b * b))
    scale = xp.sqrt(aa * bb)
    return scale, ab / scale * weights + 2


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((700,), None),
        ((300_001,), None),
        ((70, 300), 1),
        ((3000, 72), 0),
        ((3, 90_000), 1),
        ((30, 20, 50), (0, 2)),
    ],
)
def test_sharing_the_kernel_does_not_show(gpu, shape, axis):
    a, b = (stored(put(random(shape, "float32") + n)) for n in (0, 1))
    weights = stored(xp.max(a, axis=axis))
    apart, together = (cosine(step, a, b, weights, axis) for step in (stored, lambda x: x))
    xp.synchronize(*together)
    for actual, expected in zip(together, apart):
        assert_same(actual, np.asarray(expected))


def test_a_root_and_a_division_take_no_launch(gpu):
    x = stored(put(random((50, 400), "float64")))
    count, result = launches(lambda: xp.sqrt(xp.sum(x * x, axis=1)) / 3)
    assert count == 1
    assert_same(result, np.sqrt(np.asarray(xp.sum(x * x, axis=1))) / 3)


def test_a_row_scale_that_is_kept_still_fuses_with_its_readers(gpu):
    x = stored(put(host := random((50, 400), "float32")))
    scale = xp.max(xp.abs(x), axis=1, keepdims=True) / 128
    count, scaled = launches(lambda: x / scale)
    assert count == 1
    assert_same(scale, np.abs(host).max(1, keepdims=True) / 128)
    assert_close(scaled, host / np.asarray(scale))


def test_cuda_merges_the_chunks_of_a_whole_sum_in_the_same_launch(gpu):
    x = stored(put(random(400_000, "float32")))
    count, result = launches(lambda: xp.sqrt(xp.mean(x * x)) + xp.astype(xp.argmax(x), x.dtype))
    assert count == (1 if "cuda" in str(x.device) else 2)
    assert_same(result, np.sqrt(np.asarray(xp.mean(x * x))) + np.float32(np.argmax(np.asarray(x))))


@pytest.mark.parametrize(
    "follow",
    [
        lambda t: t[::-1] + t,
        lambda t: t - t[0, 0],
        lambda t: t.T * 2,
        lambda t: t + t.T,
        lambda t: t.reshape(4, 9) + t.reshape(4, 9)[0],
        lambda t: t.reshape(-1) ** 2,
        lambda t: t[:, :, None] + t,
    ],
)
def test_other_views_of_the_results_are_right(gpu, follow):
    host = random((6, 6, 40), "int32") % 100
    assert_same(follow(xp.sum(put(host), axis=2)), follow(host.sum(2)))


def test_the_totals_of_a_few_long_columns_have_their_finals(gpu):
    x = stored(put(host := random((6_000_000, 3), "int8")))
    assert_same(xp.sum(x, axis=0) * 2 - xp.min(x, axis=0), host.sum(0) * 2 - host.min(0))


def test_totals_that_a_mask_changes_can_be_reduced_again(gpu):
    def clipped_and_centred(m, x):
        totals = m.sum(x, axis=1)
        totals[totals > 900] = 1
        return totals - m.max(totals)

    x = stored(put(host := random((2049, 17), "int32") % 100))
    assert_same(clipped_and_centred(xp, x), clipped_and_centred(np, host))
