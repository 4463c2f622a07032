"""`convolve` and `correlate` across the tiles and shares into which a device cuts them."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.gpu import sliding

from .helpers import assert_close, assert_same, have_same_bits, put, random


@pytest.mark.parametrize("dtype", ["int64", "float32", "complex128"])
def test_each_product_is_taken_once(device, dtype):
    for size, width in [(1, 1), (2000, 2), (897, 127), (40, 1900), (1500, 700)]:
        x, taps = ((20 * random(n, "float64", n)).round().astype(dtype) for n in (2 * size, width))
        taps = taps * (1 + 2j) if taps.dtype.kind == "c" else taps
        for mode in ("full", "same", "valid"):
            found = xp.correlate(put(x)[::-2], put(taps), mode)
            assert_same(found, np.correlate(x[::-2], taps, mode))


@pytest.mark.parametrize("width", [3, 40, 300])
def test_what_is_not_finite_reaches_only_its_own_sums(device, width):
    for spoilt in range(2):
        # No term is subnormal, since some drivers flush those.
        operands = [(1 + abs(random(1000))) * 1e-305, 1 + abs(random(width))]
        operands[spoilt][1] = np.inf
        found, expected = xp.convolve(*map(put, operands)), np.convolve(*operands)
        assert_close(found * 1e305, expected * 1e305)


@pytest.mark.parametrize("width", [20, 300])
@pytest.mark.parametrize("count", [1, 2000])
def test_a_sum_does_not_overflow_on_the_way(device, width, count):
    x = np.zeros(count + width - 1)
    x[[0, 1, width - 1]] = np.array([1, 1, -1]) * 2.0**1023
    sums = xp.correlate(put(x), xp.ones(width)).tolist()
    assert sums[:3] == [2.0**1023, 0, -(2.0**1023)][:count]


def test_a_derivative_leaves_the_bits_as_they_are(device):
    x, taps = random(200), random(30, seed=2)
    found, pull = xp.vjp(lambda x: xp.convolve(x, put(taps)), put(x))
    assert have_same_bits(found, xp.convolve(put(x), put(taps)))
    assert_close(pull(xp.ones_like(found))[0], np.full(200, taps.sum()))


def test_a_long_filter_of_float32_keeps_its_digits(device):
    x, taps = np.full(20_300, 0.1, np.float32), np.ones(20_000, np.float32)
    assert_close(xp.correlate(put(x), put(taps)), np.full(301, 2000, np.float32))


@pytest.mark.parametrize("width", [8_000, 64_000, 70_000])
def test_the_last_tap_of_a_long_filter_counts_in_a_sum_that_overflows(device, width):
    x = np.zeros(width + 2)
    x[[0, 1, width - 1]] = np.array([1, 1, -1]) * 2.0**1023
    assert xp.correlate(put(x), xp.ones(width)).tolist() == [2.0**1023, 0, -(2.0**1023)]


def test_neighbouring_sums_of_a_long_filter_can_all_overflow_on_the_way(gpu, monkeypatch):
    monkeypatch.setattr(sliding, "_FULL_DEVICE", 1)  # as if the sums alone filled it
    x, taps = np.full(21_000, 2.0**1023), np.zeros(20_000)
    taps[[0, 1, -1]] = 1, 1, -1
    assert_same(xp.correlate(put(x), put(taps)), x[:1001])
