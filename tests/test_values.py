"""Where NumPy gives a scalar, the result is a value: a 0-d array that shares nothing."""

import bisect
import copy
import math
import operator
import pickle
import random as python_random
import weakref

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import DTYPES, assert_same, put, random, stats


def is_value(x):
    other = x
    other *= x
    return x.shape == () and other is not x


def test_swapping_elements(device, n):
    x = xp.arange(float(n)) + 0
    x[0], x[1] = x[1], x[0]
    x[-1], x[2] = x[2], x[-1]
    assert x[:3].tolist() == [1, 0, n - 1] and float(x[-1]) == 2
    square = xp.reshape(xp.arange(4), (2, 2))
    square[0, 1], square[1, 0] = square[1, 0], square[0, 1]
    assert square.tolist() == [[0, 2], [1, 3]]


def test_shuffling_gives_a_permutation(device):
    x, model = xp.arange(30), list(range(30))
    python_random.Random(1).shuffle(x)
    python_random.Random(1).shuffle(model)
    assert x.tolist() == model


def test_a_time_series_records_each_time(device, n):
    t, times, step = 0, [], xp.max(xp.ones(n))
    for _ in range(3):
        t += step
        times.append(t)
    assert [float(time) for time in times] == [1, 2, 3] and float(step) == 1


def test_kept_elements_see_no_later_write(device, n):
    x = put(np.arange(n))
    kept = [x[3], x[np.int32(3)], x[xp.asarray(3)], x[:5][-2], [*x[:5]][3], xp.unstack(x[:5])[3]]
    x += 1
    x[3] = 50
    assert [int(element) for element in kept] == [3] * len(kept)
    kept[0][...] = 9
    assert int(kept[0]) == 9 and int(x[3]) == 50


def test_an_element_of_shared_memory_is_read_at_once(n):
    host = np.ones(n)
    element = xp.asarray(host, device="cpu")[2]
    host[2] = 5
    assert float(element) == 1


@pytest.mark.parametrize("size", [40_000, 1 << 20])
@pytest.mark.parametrize("keep", [lambda u: u[500], xp.max], ids=["element", "reduction"])
def test_values_keep_no_large_array_alive(device, size, keep):
    host, kept, before, peak = np.ones(size), [], stats().bytes_in_use, 0
    for step in range(60):
        u = put(host * step)
        kept.append(keep(u))
        peak = max(peak, stats().bytes_in_use - before)
    assert peak < (16 if keep is xp.max else 4) * host.nbytes
    assert [float(value) for value in kept] == list(range(60))


SCALARS = {
    "element": lambda m, a: a[1, 1],
    "of a 0-d array": lambda m, a: a[1, 1, ...][()],
    "arithmetic": lambda m, a: a[1, 1, ...] + 1,
    "function": lambda m, a: m.exp(a[0, 0]),
    "astype": lambda m, a: m.astype(a[0, 0], m.float32),
    "copy": lambda m, a: copy.deepcopy(a[0, 0]),
    "pickle": lambda m, a: pickle.loads(pickle.dumps(a[0, 0])),
    "short sum": lambda m, a: m.sum(a[0, :2]),
    "sum of one": lambda m, a: m.sum(a[0, 0, ...]),
    "sum of none": lambda m, a: m.sum(a[:0]),
    "take": lambda m, a: m.take(a, m.asarray(2)),
    "searchsorted": lambda m, a: m.searchsorted(m.sort(a[0]), 0.5),
    "matmul": lambda m, a: a[0] @ a[1],
    "vecdot": lambda m, a: m.vecdot(a[0], a[1]),
    "einsum": lambda m, a: m.einsum("ii", a),
    "quantile": lambda m, a: m.quantile(a, 0.3),
    "nearest": lambda m, a: m.quantile(a, 0.3, method="nearest"),
    "slogdet": lambda m, a: m.linalg.slogdet(a)[1],
    "2-norm": lambda m, a: m.linalg.matrix_norm(a, ord=2),
}
for _name in "sum prod max min mean var std any all argmax median nanmean nanmax".split():
    SCALARS[_name] = lambda m, a, name=_name: getattr(m, name)(a)
for _name in "det trace matrix_rank matrix_norm vector_norm".split():
    SCALARS[_name] = lambda m, a, name=_name: getattr(m.linalg, name)(a)
ARRAYS = {
    "view": lambda m, a: a[1, 1, ...],
    "reshape": lambda m, a: m.reshape(a[1, 1:2], ()),
    "squeeze": lambda m, a: m.squeeze(a[1, 1:2], axis=0),
    "zeros": lambda m, a: m.zeros(()),
    "empty": lambda m, a: m.empty(()),
    "full_like": lambda m, a: m.full_like(a[0, 0], a[1, 1]),
    "asarray of a number": lambda m, a: m.asarray(2.0),
    "asarray of a value": lambda m, a: m.asarray(a[0, 0]),
    "copied": lambda m, a: m.asarray(a[0, 0, ...], copy=True),
    "converted": lambda m, a: m.astype(a[0, 0, ...], m.float32),
    "unpickled": lambda m, a: pickle.loads(pickle.dumps(a[0, 0, ...])),
    "where": lambda m, a: m.where(a[0, 0] > 0, a[0, 0], 1.0),
}


@pytest.mark.parametrize("name", [*SCALARS, *ARRAYS])
def test_results_are_values_where_numpy_gives_scalars(device, name):
    host, make = random((6, 6)), (SCALARS | ARRAYS)[name]
    assert is_value(make(xp, put(host))) == np.isscalar(make(np, host)) == (name in SCALARS)


def test_a_value_shares_nothing_with_its_views_or_exports(device):
    total = xp.sum(xp.ones(9))
    for view in (total[None], total[...], xp.reshape(total, (1,)), xp.asarray(total)):
        view[...] = 0
    exported = np.asarray(total)
    assert float(total) == 9
    total[...] = 3
    total[total > 0] += 1
    assert float(total) == 4 and exported == 9


def test_a_0d_view_writes_through(device, n):
    x = xp.zeros(n)
    view = x[2, ...]
    view += 1
    x[2] += 1
    assert float(view) == float(x[2]) == 2


def test_augmenting_a_value_promotes_as_its_number_does(device):
    count = xp.sum(xp.ones(3, dtype=xp.int32))
    count /= 2
    count += xp.ones(2)
    assert count.tolist() == [2.5, 2.5]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_value_prints_and_hashes_as_its_number(device, dtype):
    host = random(3, dtype, seed=4)
    value, number = put(host)[1], host[1]
    assert str(value) == f"{value}" == str(number)
    assert hash(value) == hash(number) and {number.item(): "found"}[value] == "found"
    assert f"{value:>12.3f}" == f"{number.item():>12.3f}"
    assert_same(value, number)


def test_rounding_a_value(device):
    value = xp.asarray([math.pi, 2.5])[0]
    assert (round(value), round(value, 2)) == (3, 3.14) and type(round(value)) is int
    with pytest.raises(TypeError):
        round(xp.ones(2))


def test_other_arrays_have_no_hash(device):
    for x in (xp.zeros(()), xp.zeros(1)):
        with pytest.raises(TypeError, match="unhashable"):
            hash(x)


def test_an_array_is_a_sequence(device):
    x = xp.asarray([[2, 3], [4, 5]])
    assert 4 in x and 6 not in x and None not in x
    assert [row.tolist() for row in reversed(x)] == [[4, 5], [2, 3]]
    assert np.zeros(x[0]).shape == (2, 3) and bisect.bisect(x[1], 4) == 1
    assert weakref.ref(x)() is x


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_bit_operations_on_elements_match_those_on_arrays(device, dtype):
    info = np.iinfo(dtype)
    x = xp.asarray(np.array([0, 1, 5, 7, 64, 127, info.min, info.max], dtype))
    for operation in (operator.lshift, operator.rshift, lambda a, b: ~a & b):
        whole = operation(x[:, None], x).tolist()
        assert [[operation(a, b).item() for b in x] for a in x] == whole
