"""Large stencils, whose loads a GPU's threads share between neighbouring rows."""

import pytest

import tenferro_array_api as xp

from .helpers import assert_same, put, random


def box(u):
    rows, columns = u.shape[-2:]
    return sum(u[..., i : rows - 2 + i, j : columns - 2 + j] for i in (2, 0, 1) for j in (1, 0, 2))


def nested(u):
    down = u[:-2] - u[2:]
    return down[:, 2:] + down[:, :-2] - u[1:-1, 1:-1]


def vertical(u):
    return u[7:] - u[:-7] + u[3:-4]


def in_depth(u):
    return u[2:, 1:, :-1] - u[1:-1, :-1, 1:] + u[1:-1, 1:, :-1] - u[:-2, 1:, 1:]


@pytest.mark.parametrize(
    ("stencil", "shape", "dtype"),
    [
        (box, (1501, 1403), "float32"),
        (box, (9000, 7, 51), "uint8"),
        (nested, (1453, 1500), "complex64"),
        (vertical, (1500, 1444), "float64"),
        (in_depth, (131, 133, 135), "int32"),
    ],
)
def test_a_large_stencil_gives_what_numpy_does(gpu, stencil, shape, dtype):
    host = random(shape, dtype)
    assert_same(stencil(put(host)), stencil(host))
    assert_same(stencil(put(host)[::-1]), stencil(host[::-1]))


def test_a_stencil_into_a_slice_leaves_the_border(gpu):
    source, host = random((1500, 1501), "float32"), random((1500, 1501), "float32") + 1
    target = put(host)
    xp.synchronize(target)
    target[1:-1, 1:-1] += box(put(source))
    host[1:-1, 1:-1] += box(source)
    assert_same(target, host)
