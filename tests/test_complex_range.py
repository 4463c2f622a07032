"""Complex functions across the whole exponent range, against mpmath."""

import itertools
import operator

import mpmath
import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_same, put

pytestmark = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def grid(dtype, device, roots=()):
    """Parts at both ends of the range, near 1, and where these roots of the ends lie."""
    info = np.finfo(dtype)
    lowest = info.minexp - (0 if device == "webgpu" else info.nmant - 4)
    powers = [lowest, 0, info.maxexp - 1, *(info.maxexp // root for root in roots)]
    reals, imags = np.ldexp(1.125, powers), np.ldexp([[-1.5], [0.4375]], powers)
    imags = imags[abs(imags) >= 2.0**lowest]
    return np.asarray([*itertools.starmap(complex, itertools.product(reals, [0, *imags]))], dtype)


def assert_accurate(function, reference, device, *operands, each_part=False):
    """Wherever the dtype holds the result, or with ``each_part`` that part of it."""
    found, info = np.asarray(function(*map(put, operands))), np.finfo(operands[0].dtype)
    floor = 4 * float(info.tiny if device == "webgpu" else info.smallest_subnormal)
    with mpmath.workprec(5 * info.maxexp):
        for value, *given in zip(found.tolist(), *(x.tolist() for x in operands)):
            exact = reference(*map(mpmath.mpc, given))
            for part, wanted in ((value.real, exact.real), (value.imag, exact.imag)):
                size = abs(wanted) if each_part else max(abs(exact.real), abs(exact.imag))
                if size <= float(info.max):
                    assert abs(part - wanted) <= 32 * float(info.eps) * size + floor, given
                else:
                    assert not np.isnan(part), given
    many = function(*(put(np.resize(x, 40_003)) for x in operands))
    assert_same(many[: found.size], found)


@pytest.mark.parametrize("function", [operator.mul, operator.truediv])
def test_products_and_quotients(device, dtype, function):
    values = grid(dtype, device, (2, -2))[::2]
    left, right = (x.ravel() for x in np.meshgrid(values, values))
    assert_accurate(function, function, device, left, right)


def test_a_small_part_of_a_quotient_is_kept(device, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp * 3 // 4)
    z, w = np.asarray([[big * 2**20], [big**0.5 + 1j / big]], dtype)
    assert_accurate(operator.truediv, operator.truediv, device, z, w, each_part=True)


@pytest.mark.parametrize("exponent", [2, 3, 4, 7, -1, -2, -3])
def test_whole_powers(device, dtype, exponent):
    z = grid(dtype, device, (exponent, -exponent) if exponent != -1 else ())
    assert_accurate(lambda z: z**exponent, lambda z: z**exponent, device, z)


@pytest.mark.parametrize("name", ["sign", "sqrt", "log", "asinh", "atanh"])
def test_functions_of_huge_and_tiny_numbers(device, dtype, name):
    z = grid(dtype, device, (2, -2))
    assert_accurate(getattr(xp, name), getattr(mpmath, name), device, z[z.imag != 0])


@pytest.mark.parametrize("name", ["exp", "sinh", "cosh"])
def test_a_small_angle_brings_an_exponential_back_in_range(device, dtype, name):
    info = np.finfo(dtype)
    angles = [0.8, info.tiny, *([] if device == "webgpu" else [info.smallest_subnormal])]
    sizes = np.log(2) * np.asarray([1.001, 1.5, 2.02, -1.001, -2.02]) * info.maxexp
    z = np.add.outer(sizes, 1j * np.asarray(angles)).ravel().astype(dtype)
    assert_accurate(getattr(xp, name), getattr(mpmath, name), device, z, each_part=True)
