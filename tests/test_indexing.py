import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies

import tenferro_array_api as xp

from .helpers import assert_same, put, random

SHAPES = st.sampled_from([(4, 5, 3), (30, 41, 20)])


def on_device(key):
    return tuple(put(item) if isinstance(item, np.ndarray) else item for item in key)


@st.composite
def keys(draw, shape):
    """Any mixture of integers, slices, new axes, index arrays and one mask."""
    items, count, masked = [], draw(st.integers(0, 4)), draw(st.sampled_from([None, None, 0, 1, 2]))
    for axis, extent in enumerate(shape[: draw(st.integers(1, len(shape)))]):
        integers = st.integers(-extent, extent - 1)
        indices = strategies.arrays(
            "int64", st.sampled_from([(count,), (2, 1), ()]), elements=integers
        )
        if axis == masked:
            items.append(np.isin(np.arange(extent), [0, extent - 1, 1, 2][: min(count, extent)]))
        else:
            items.append(draw(integers | st.slices(extent) | indices))
        items += [None] * draw(st.integers(0, 1))
    return tuple(items)


@given(SHAPES, st.sampled_from(["int8", "float64", "complex64"]), st.data())
def test_reading_and_writing_match_numpy(device, shape, dtype, data):
    host, key = random(shape, dtype), data.draw(keys(shape))
    x = put(host)
    try:
        expected = host[key]
    except IndexError:
        with pytest.raises(xp.errors.IndexingError):
            x[on_device(key)]
        return
    assert_same(x[on_device(key)], expected)
    value = random(expected.shape[data.draw(st.integers(0, 3)) :], dtype, 1)
    x[on_device(key)], host[key] = put(value), value
    assert_same(x, host)
    x[on_device(key)], host[key] = 3, 3
    assert_same(x, host)


@given(SHAPES, st.data())
def test_basic_indexing_gives_views(device, shape, data):
    host, key = (
        random(shape, "int16"),
        data.draw(strategies.basic_indices(shape, allow_newaxis=True)),
    )
    x = put(host) + 0
    for array in (x, host):
        view = array[key]
        view += 1
    assert_same(x, host)


def test_masks(device, n):
    host = random((n, 3), "float32")
    x = put(host)
    assert_same(x[x > 0], host[host > 0])
    assert_same(x[x[:, 0] > 0], host[host[:, 0] > 0])
    for found, expected in zip(xp.nonzero(x > 1), np.nonzero(host > 1), strict=True):
        assert_same(found, expected)
    x[x > 0], host[host > 0] = -x[x > 0] * 2, -host[host > 0] * 2
    assert_same(x, host)


def test_the_last_of_repeated_indices_wins(device, n):
    x = xp.zeros(3, dtype=xp.int64)
    x[xp.arange(n) % 2] = xp.arange(n)
    assert x.tolist() == [n - 1, n - 2, 0]


def test_indices_out_of_range_change_nothing(device, n):
    x, host = xp.arange(n), np.arange(n)
    for bad in (np.append(host, n), np.append(host, -n - 1), np.array([0, 2**64 - 1], np.uint64)):
        indices = put(bad)
        with pytest.raises(IndexError):
            xp.take(x, indices)
        with pytest.raises(IndexError):
            x[indices] = -1
        assert_same(indices, bad)
    assert_same(x, host)


def test_manipulation(device, n):
    host, counts = random((n, 3), "int8"), random(n, "uint8") % 3
    x, order = put(host), np.argsort(host, 0)
    assert_same(xp.concat([x, x[::-1] * 2.0], axis=1), np.concat([host, host[::-1] * 2.0], axis=1))
    assert_same(xp.stack([x, -x], axis=1), np.stack([host, -host], axis=1))
    assert_same(xp.roll(x, (2, -1), axis=(0, 1)), np.roll(host, (2, -1), (0, 1)))
    assert_same(xp.tile(x, (2, 1, 2)), np.tile(host, (2, 1, 2)))
    assert_same(xp.repeat(x, put(counts), axis=0), np.repeat(host, counts, 0))
    assert_same(xp.take_along_axis(x, put(order), axis=0), np.sort(host, 0))
    assert_same(xp.diff(x, axis=0, n=2), np.diff(host, 2, 0))
    assert_same(xp.tril(x, k=-1), np.tril(host, -1))


@pytest.mark.parametrize("dtype", ["bool", "float32", "complex128"])
def test_permuted_copies(device, dtype):
    host = random((5, 6, 7, 3, 9, 11), dtype)
    for axes in ((5, 3, 1, 4, 0, 2), (0, 1, 2, 3, 5, 4), (1, 0, 2, 3, 4, 5)):
        assert_same(xp.permute_dims(put(host), axes).ravel(), host.transpose(axes).ravel())


def test_a_mask_or_index_that_is_written_is_read_afresh(device, n):
    x, mask, index = xp.arange(n), xp.zeros(n, dtype=xp.bool), xp.zeros(n, dtype=xp.int32)
    assert x[mask].size == 0 and int(xp.sum(x[index])) == 0
    mask[3] = True
    xp.nonzero(mask)[0][...] = 0
    assert x[mask].tolist() == [3]
    mask |= x == 5
    assert x[mask].tolist() == [3, 5]
    index[1] = n
    with pytest.raises(IndexError):
        x[index]


def test_an_assigned_list_is_read_in_the_targets_dtype(device, n):
    x = xp.zeros(n, dtype=xp.uint32)
    with pytest.raises(xp.errors.ScalarOverflowError):
        x[:2] = [1, -1]
    assert not x.any()
    x = xp.zeros(n, dtype=xp.uint64)
    x[:2] = [2**63 + 1, 1]
    assert x[:2].tolist() == [2**63 + 1, 1]


def test_an_empty_numpy_mask_is_a_mask(device):
    assert xp.zeros((0, 3))[np.zeros((0, 3), bool)].shape == (0,)


def test_an_index_past_int64_is_out_of_bounds(device, n):
    with pytest.raises(xp.errors.IndexingError):
        xp.zeros(n)[2**63]


@pytest.mark.parametrize("dtype", ["bool", "int16", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(300, 2500), (2500, 300), (70, 60, 131), (9, 40_001)])
def test_the_last_of_repeated_slabs_is_written(device, shape, dtype):
    host = random(shape, dtype)
    for axis, extent in enumerate(shape):
        index = np.random.default_rng(axis).integers(-extent, extent, extent)
        for view in (lambda a: a, lambda a: a[::-1, ..., ::-1]):
            x, expected, key = put(host), host.copy(), (*[slice(None)] * axis, index)
            for value in (random(shape, dtype, 1), random(shape[::-1], dtype, 2).T, host[..., :1]):
                view(x)[on_device(key)], view(expected)[key] = put(value), value
                assert_same(x, expected)


def test_more_index_arrays_than_one_kernel_can_read(device, n):
    host = random((2,) * 16 + (1,) * 36, "int16")
    key = tuple(random(n, "uint8", axis) % extent for axis, extent in enumerate(host.shape))
    x = put(host)
    assert_same(x[on_device(key)], host[key])
    x[on_device(key)], host[key] = 20, 20
    assert_same(x, host)


def test_writes_of_single_rows_and_elements(device):
    host, other = random((300, 200)), random((300, 200), seed=1)
    x, y = put(host), put(other)
    doubled, expected = x * 2, host * 2
    for a, b in ((x, y), (host, other)):
        a[3, -4] = 7
        a[5] = b[6]
        a[7] = b[8] + a[7]
        a[9] += 1
        a[10] = a[11]
        a[12, 13] = b[14, 15]
    assert_same(x, host)
    assert_same(doubled, expected)


@pytest.mark.parametrize("size", [1 << 16, 140_003])
@pytest.mark.parametrize("dtype", ["uint8", "complex64"])
def test_masks_that_are_sparse_dense_or_in_runs(device, size, dtype):
    places, noise = np.arange(size), random(size)
    for mask in (noise > 0, noise > 3, places // 100 % 2 == 0, places >= 0, places == size - 1):
        assert_same(xp.flatnonzero(put(mask)), np.flatnonzero(mask))
        for part in (slice(size), slice(3, size + 3), slice(size - 1, None, -1)):
            host = random(size + 3, dtype)
            x, m = put(host), put(mask)
            x[part][m], host[part][mask] = x[part][m][::-1], host[part][mask][::-1]
            assert_same(x, host)


def test_indices_that_only_begin_and_end_as_a_run_does(device):
    index = np.arange(40_000).reshape(-1, 16)
    index[:, 5], index[::2, 7:9] = index[:, 4], index[::2, 8:6:-1]
    x, host = xp.zeros(index.size), np.zeros(index.size)
    x[put(index)], host[index] = put(random(index.shape)), random(index.shape)
    assert_same(x, host)
