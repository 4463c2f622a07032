"""Statistics, searches and ranges with huge numbers, infinite ends and 64-bit integers."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import FLOATS, REALS, assert_close, assert_same, put

inf, nan = np.inf, np.nan


def repeated(values, n, dtype):
    return put(np.tile(np.asarray(values, dtype), (n, 1)))


@pytest.mark.parametrize("dtype", REALS)
def test_a_point_between_huge_values_is_finite(device, n, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 1)
    for median in (xp.median, xp.nanmedian):
        found = median(repeated([big, 1.5 * big], n, dtype), axis=1)
        assert_same(found, np.full(n, 1.25 * big, dtype))
    for quantile in (xp.quantile, xp.nanquantile):
        x = repeated([-1.5 * big, 1.5 * big], n, dtype)
        assert_same(quantile(x, 0.75, axis=1), np.full(n, 0.75 * big, dtype))
        assert_same(quantile(x, 0.1, axis=1, method="midpoint"), np.zeros(n, dtype))


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    ("values", "q", "expected"),
    [
        ([4, 5, inf], 0.9, inf),
        ([4, 5, inf], 0.6, inf),
        ([4, 5, inf], 0.5, 5),
        ([-inf, 4, 5], 0.1, -inf),
        ([-inf, 4], 1 - 1e-12, -inf),
        ([inf, inf], 0.3, inf),
        ([-inf, inf], 0.3, nan),
    ],
)
def test_quantiles_with_infinite_ends(device, n, dtype, values, q, expected):
    assert_same(xp.quantile(repeated(values, n, dtype), q, axis=1), np.full(n, expected, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_statistics_stay_in_range(device, n, dtype):
    info = np.finfo(dtype)
    host = np.resize(np.asarray([1, 3, nan, 2], dtype), n)
    for unit in (2.0 ** (info.maxexp - 2), 2.0 ** (info.minexp + 8)):
        assert_close(xp.nanmean(put(host * unit)), np.nanmean(host) * unit)
        assert_close(xp.nanstd(put(host * unit)), np.nanstd(host) * unit)
    unit = 2.0 ** (info.maxexp // 2)
    assert_close(xp.nanvar(put(host * unit)), np.nanvar(host) * unit * unit)
    assert float(xp.nanvar(put(host * 0 + info.max * 0.9))) == 0


def test_bincount_adds_huge_weights(device):
    weights = np.asarray([-1, 0, 1, 1, 1]) * 2.0**1023
    assert xp.bincount(put([0, 0, 0, 0, 1]), put(weights)).tolist() == [2.0**1023] * 2


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("own", "other"), [("uint64", "int64"), ("int64", "uint64")])
def test_searchsorted_compares_integers_exactly(device, n, own, other, side):
    limits = np.iinfo(own)
    values = [limits.min, *range(2**60, 2**60 + 9), limits.max]
    haystack = put(np.asarray(values, own))

    def place(needle):
        return sum(v <= needle if side == "right" else v < needle for v in values)

    needles = [np.iinfo(other).min, 0, 2**60 + 5, 2**63 - 1, np.iinfo(other).max]
    found = xp.searchsorted(haystack, repeated(needles, n, other), side=side)
    assert_same(found, np.tile([*map(place, needles)], (n, 1)))
    for needle in (*needles, -1, 2**64 - 1, 2**70, -(2**70)):
        assert int(xp.searchsorted(haystack, needle, side=side)) == place(needle)


def test_membership_and_comparison_of_mixed_integers(device, n):
    x = put(2**60 + np.arange(n, dtype="uint64"))
    candidates = put(np.asarray([-1, *range(2**60 + 1, 2**60 + 80, 2)]))
    assert_same(xp.isin(x, candidates), (np.arange(n) % 2 == 1) & (np.arange(n) < 80))
    assert [int(xp.sum(m)) for m in (x == 2**60 + 1, x < 2**70, x > -1)] == [1, n, n]


def test_clip_keeps_integers_whole(device, n):
    host = 2**60 + np.arange(n)
    lowest, highest = (put(np.uint64(2**60 + k)) for k in (2, 5))
    assert_same(xp.clip(put(host), lowest, highest), host.clip(2**60 + 2, 2**60 + 5))
    assert_same(xp.clip(put(host), 0.0, 2.0**60), np.full(n, 2**60))
    assert_same(xp.clip(put(host), put(-inf), put(np.uint64(2**64 - 1))), host)
    assert_same(xp.clip(put(host), max=inf), host)


def test_pad_keeps_integers_whole(device):
    padded = xp.pad(put(np.zeros(1, "uint64")), 1, constant_values=(2**64 - 1, 1.0))
    assert padded.tolist() == [2**64 - 1, 0, 1]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((0.0, 3.0, inf), [0]),
        ((2.0, -3.0, -inf), [2]),
        ((0.0, 3.0, -inf), []),
        ((1.0, 1.0, inf), []),
        ((0.0, 1e-300, 1e300), [0]),
        ((-1.5 * 2.0**1023, 1.5 * 2.0**1023, 2.0**1023), np.arange(-1.5, 1.5) * 2.0**1023),
    ],
)
def test_arange_with_extreme_steps(device, given, expected):
    assert_same(xp.arange(*given), np.asarray(expected, float))


def test_ranges_of_large_integers_are_exact(device, n):
    first = 2**60 + 1
    assert_same(xp.arange(first, first + n, 1.0, dtype=xp.int64), first + np.arange(n))
    for last in (first + 3 * n, -first):
        expected = [first + k * (last - first) // (n - 1) for k in range(n)]
        assert xp.linspace(first, last, n, dtype=xp.int64).tolist() == expected


def test_linspace_with_extreme_ends(device):
    assert xp.linspace(-inf, 0, 3).tolist() == [-inf, -inf, 0]
    assert xp.linspace(0, inf, 3).tolist() == [0, inf, inf]
    assert xp.linspace(-1.5e308, 1.5e308, 3).tolist() == [-1.5e308, 0, 1.5e308]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(("shape", "axis"), [((20_000, 3), 1), ((3, 200_000), 1), ((3000, 40), 0)])
def test_moments_without_nan_count_terms_of_every_scale(device, dtype, shape, axis):
    rng, top = np.random.default_rng(0), np.finfo(dtype).maxexp
    x = rng.uniform(1, 2, shape).astype(dtype)
    rows = x if axis else x.T
    rows[:, : rows.shape[1] // 2] *= 2.0 ** (top - 2)
    rows[:, -1] *= 2.0 ** -(top - 40)
    x[rng.random(shape) < 0.2], rows[0] = nan, nan
    # `longdouble` may be only float64, so the terms are scaled, and lie where NumPy sums pairwise.
    unit = 2.0 ** (top - 2)
    wide = rows.astype(np.result_type(x, np.longdouble), order="C") / unit
    for name in ("nanmean", "nanstd"):
        with pytest.warns(RuntimeWarning):
            expected = getattr(np, name)(wide, axis=1) * unit
        found = np.asarray(getattr(xp, name)(put(x), axis=axis))
        assert_close(found, expected.astype(found.dtype))
