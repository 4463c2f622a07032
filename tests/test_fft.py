"""Transforms large enough for the CPU's own kernels, and on both sides of their limits."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, put, random

SHAPES = [(2**16,), (3**10,), (3, 13_440), (210, 333), (3, 480, 50), (40, 1000, 3), (8192, 9)]
SHAPES += [(5, 1024), (37, 32), (2, 512, 3), (11 * 13 * 7, 17)]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_axis_and_layout(device, shape, dtype):
    host = random(shape, dtype)
    for view in (lambda a: a, lambda a: a[::-1], lambda a: a.T):
        for axis in range(len(shape)):
            for name, data in (("fft", host), ("ifft", host), ("rfft", host.real.copy())):
                expected = getattr(np.fft, name)(view(data), axis=axis, norm="ortho")
                assert_close(
                    getattr(xp.fft, name)(view(put(data)), axis=axis, norm="ortho"), expected
                )


@pytest.mark.parametrize("n", [36_000, 2**16, 59_049])
def test_long_transforms_that_are_padded_or_cut(device, n):
    host = random(50_001)
    spectrum = xp.fft.rfft(put(host), n=n)
    assert_close(spectrum, np.fft.rfft(host, n))
    assert_close(xp.fft.irfft(spectrum, n=n), np.fft.irfft(np.fft.rfft(host, n), n))
    assert_close(xp.fft.ifft(put(host), n=n), np.fft.ifft(host, n))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 36_450, 1), (1, 20_000, 3), (2, 8_505, 2)])
def test_a_few_long_columns(device, shape, dtype):
    host = random(np.prod(shape) + 1, dtype)
    x, host = put(host)[1:].reshape(shape), host[1:].reshape(shape)
    assert_close(xp.fft.fft(x, axis=1), np.fft.fft(host, axis=1))
    assert_close(xp.fft.rfft(x, axis=1), np.fft.rfft(host, axis=1))
    spectrum = np.fft.rfft(host, axis=1) + 1j  # which the first and last terms ignore
    for norm in ("backward", "forward"):
        found = xp.fft.irfft(put(spectrum), shape[1], axis=1, norm=norm)
        assert_close(found, np.fft.irfft(spectrum, shape[1], axis=1, norm=norm))


@pytest.mark.parametrize("norm", ["backward", "forward"])
@pytest.mark.parametrize("name", ["fft", "ifft", "irfft"])
def test_results_are_scaled_and_in_row_major_order(device, name, norm):
    host = random((6, 10, 15), "complex128")
    for axis in range(3):
        found = getattr(xp.fft, name)(put(host), axis=axis, norm=norm)
        assert_close(
            xp.reshape(found, (-1,), copy=False),
            getattr(np.fft, name)(host, axis=axis, norm=norm).ravel(),
        )


def test_a_prime_length_does_not_overflow_inside(device):
    found = xp.fft.fft(xp.full(1009, 1e33, dtype=xp.float32))
    assert_close(found, np.fft.fft(np.full(1009, 1e33)).astype("complex64"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(2, 12), (2, 1009), (64, 1024), (2, 40_000)])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_a_result_that_fits_only_once_it_is_normalised(device, name, shape, dtype):
    """The rows alternate between the top of the range and far down it."""
    host, limits = 1 + random(shape, dtype) / 16, np.finfo(dtype)
    for norm in ("ortho", "backward" if name.startswith("i") else "forward"):
        expected = getattr(np.fft, name)(host, n=shape[1], norm=norm)
        top = limits.maxexp - 2 - int(np.log2(np.abs(expected).max()))
        scales = np.ldexp(
            np.ones((shape[0], 1), dtype), [[top], [limits.minexp + 30]] * (shape[0] // 2)
        )
        found = getattr(xp.fft, name)(put(host * scales), n=shape[1], norm=norm)
        assert_close(np.asarray(found) / scales, expected)


@pytest.mark.parametrize("shape", [(16, 64), (17, 131), (256, 512)])
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_orthonormal_transform_does_not_overflow_between_its_axes(device, name, shape, dtype):
    """Along one axis all gathers in one element, and along the other that spreads out again."""
    unit, host = np.finfo(dtype).max / 4, np.zeros(shape, dtype)
    host[0] = 1
    expected = getattr(np.fft, name)(host, norm="ortho")
    found = np.asarray(getattr(xp.fft, name)(put(host * unit), norm="ortho"))
    assert_close(found / unit, expected)


@pytest.mark.parametrize("shape", [(3, 2), (3, 34), (1100, 128), (16_384, 200)])
def test_real_rows_of_even_length(gpu, shape):
    """cuFFT would not ignore the imaginary parts at the ends of many of them."""
    shape = shape if gpu == "cuda" else (min(shape[0], 150), shape[1])
    host = random(shape, "float32")
    spectrum = np.fft.rfft(host)
    assert_close(found := xp.fft.rfft(put(host)), spectrum)
    assert not np.asarray(found)[:, [0, -1]].imag.any()
    given = put(spectrum + 1j)
    for norm in ("backward", "forward"):
        assert_close(xp.fft.irfft(given, norm=norm), np.fft.irfft(spectrum + 1j, norm=norm))
    assert_close(given, spectrum + 1j)
