"""Large stencils, whose loads a GPU's threads share between neighbouring rows."""

import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random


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
        (lambda u: u[:-4] + u[4:] - u[2:-2], (1500, 1443), "float32"),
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


def test_neighbours_in_a_vector_and_in_a_transposed_table(gpu):
    def differences(x):
        return x[6:] - x[:-6] + x[4:-2] - x[:-6]

    def with_table(x, table):
        return x + table.T[1:] - table.T[:-1]

    vector, table = random(2**21 + 9, "float32"), random((512, 257), "int16")
    assert_same(differences(put(vector)), differences(vector))
    assert_same(differences(put(vector)[::-1]), differences(vector[::-1]))
    x = random((512, 1, 1), "int16")
    assert_same(with_table(put(x), put(table)), with_table(x, table))


@pytest.mark.parametrize("axis", [0, 1])
def test_work_that_is_broadcast_along_a_tiny_axis(gpu, axis):
    def reflected(v, n):
        n = n / (abs(n).max(axis, keepdims=True) + 1)
        return v - 2 * (v * n).sum(axis, keepdims=True) * n

    v = random((1_400_000, 3), "float32")
    v, n = (x if axis else x.T.copy() for x in (v, v[::-1] + 0.5))
    assert_close(reflected(put(v), put(n)), reflected(v, n), 4)
