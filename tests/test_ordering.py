import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_same, put, random


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(100_003,), (3, 7001), (500, 37), (2000, 2)])
def test_sorts_are_stable(device, dtype, shape):
    host = random(shape, dtype)
    host = host.round(1) if host.dtype.kind in "fc" else host
    assert_same(xp.sort(put(host)), np.sort(host))
    assert_same(xp.argsort(put(host)), np.argsort(host, stable=True))
    assert_same(xp.argsort(put(host), axis=0), np.argsort(host, 0, stable=True))


def test_nan_sorts_last_and_zeros_keep_their_order(device, n):
    host = np.resize([4, np.nan, -0.0, -1, 0.0, np.inf, 2], n)
    assert np.asarray(xp.sort(put(host))).tobytes() == np.sort(host, stable=True).tobytes()
    assert_same(xp.argsort(put(host)), np.argsort(host, stable=True))
    keys = np.resize([1, 3, 1, 2], n)
    assert_same(xp.argsort(put(keys), descending=True), np.argsort(-keys, stable=True))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(device, n, side):
    haystack, needles = (
        np.sort(np.append(random(n).round(1), np.nan)),
        np.append(random(n, seed=1).round(1), np.nan),
    )
    assert_same(
        xp.searchsorted(put(haystack), put(needles), side=side),
        np.searchsorted(haystack, needles, side),
    )


def test_sets(device, n):
    host = np.append(random(n, "float32").round(1), np.float32([np.nan, np.nan]))
    for found, expected in zip(
        xp.unique_all(put(host)), np.unique(host, True, True, True, equal_nan=False)
    ):
        assert_same(found, expected)
    a, b = random(n, "int32") * 7, np.arange(0, 90, 3, dtype=np.uint64)
    assert_same(xp.isin(put(a), put(b)), np.isin(a, b))
    assert_same(xp.isin(put(a), put(b[:3]), invert=True), ~np.isin(a, b[:3]))


@pytest.mark.parametrize("shape", [(600_001,), (70, 100)])
@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_keys_that_differ_only_in_their_last_bits(device, shape, dtype):
    host = (abs(random(shape, "int64")) + (abs(random(shape, "int64", 1)) + 1 << 59)).view(dtype)
    host.flat[::97] = np.array([-1], "int64").view(dtype)[0]
    assert_same(xp.argsort(put(host)), np.argsort(host, stable=True))
    assert_same(xp.sort(put(host)), np.sort(host))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_sorts_last_whatever_its_sign(device, dtype, n):
    host = random(n, dtype)
    host[::3], host[1::5] = np.nan, -np.nan
    assert_same(xp.sort(put(host)), np.sort(host))
    assert_same(xp.sort(put(host), descending=True), np.sort(host)[::-1])


def test_a_long_sort_of_few_values(device):
    host = random(600_001, "int64")
    assert_same(xp.sort(put(host)), np.sort(host))


@pytest.mark.parametrize(("dtype", "lowest"), [("int8", -128), ("uint64", 2**64 - 300)])
def test_unique_integers_of_a_narrow_range(device, dtype, lowest):
    host = np.array([lowest + n for n in (0, 255, 7, 7, 130)] * 7000, dtype).reshape(-1, 2)
    for found, expected in zip(xp.unique_counts(put(host).T), np.unique(host, return_counts=True)):
        assert_same(found, expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint64", "float32", "float64"])
def test_many_short_rows(device, dtype):
    """So many that the CPU takes them with a kernel, of which the last vector is partial."""
    few = np.array([3, 0, 1, 100, 2]).astype(dtype)
    if few.dtype.kind == "f":
        few = np.append(few, np.array([-0.0, np.nan, -np.nan, -np.inf, np.inf], dtype))
    rows = 700_003 if device == "cpu" else 1003
    for shape in [(rows, 2), *[(1003, n) for n in (1, 3, 8, 9, 17, 32, 33)]]:
        x = np.random.default_rng(0).choice(few, shape)
        order = np.argsort(x, stable=True)
        assert_same(xp.argsort(put(x)), order)
        assert np.asarray(xp.sort(put(x))).tobytes() == np.take_along_axis(x, order, 1).tobytes()
        assert_same(
            xp.partition(put(x), shape[1] // 2)[:, shape[1] // 2], np.sort(x)[:, shape[1] // 2]
        )
