"""`ufunc.at` and `bincount` combine repeated positions in order, on the array's own device."""

import math

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._dtypes import complex128, float32, int8, int64
from tenferro_array_api._engines.gpu import chains, scatter
from tenferro_array_api._kernels import functions, ir

from .helpers import assert_close, assert_same, have_same_bits, put, random, stats

ROWS = np.random.default_rng(1).integers(-6, 6, 150)
KEYS = {
    "rows": ROWS,
    "columns": (slice(None), ROWS % 5),
    "last": (..., ROWS % 4),
    "elements": (ROWS, ROWS[::-1] % 5, ROWS % 4),
    "apart": (ROWS, slice(None, None, -2), ROWS % 4),
    "outer": (ROWS[:20, None], ROWS[:9] % 5),
    "mask": random((6, 5), "bool"),
    "slices": (slice(1, 4), 2),
    "element": (1, 2, 3),
    "nothing": ROWS[:0],
}


def assert_like_numpy(ufunc, host, key, values, view=lambda x: x):
    x, expected = put(host), host.copy()
    earlier = x.copy()
    assert ufunc.at(view(x), key, put(values) if np.ndim(values) else values) is None
    ufunc.at(view(expected), key, values)
    assert have_same_bits(x, expected)
    assert_same(earlier, host)


@pytest.mark.parametrize("name", KEYS)
def test_every_kind_of_key(device, name):
    host, key = random((6, 5, 4), "float32"), KEYS[name]
    assert_like_numpy(np.add, host, key, random(host[key].shape, "float32", 2))
    assert_like_numpy(np.add, host, key, np.float32(0.1), lambda x: x[::-1, :, ::-1])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float64", "complex128"])
@pytest.mark.parametrize("width", [(), (19,)])
def test_every_kind_of_dtype(device, dtype, width):
    assert_like_numpy(np.add, random((6, *width), dtype), ROWS, random((150, *width), dtype, 2))


@pytest.mark.parametrize("ufunc", [np.subtract, np.multiply, np.maximum, np.minimum])
def test_other_functions(device, ufunc):
    values = random(150, seed=2)
    values[7] = np.nan
    with np.errstate(invalid="ignore"):
        assert_like_numpy(ufunc, random(6), ROWS, values)


@pytest.mark.parametrize(("dtype", "value"), [("float32", 0.1), ("uint8", 100), ("int32", 1.5)])
def test_each_step_is_cast_back(device, dtype, value):
    assert_like_numpy(np.add, random(6, dtype), ROWS, value)


@pytest.mark.parametrize(("ufunc", "dtype"), [(np.subtract, "float32"), (np.add, "int32")])
def test_a_long_run_of_one_position(device, ufunc, dtype):
    count = 2_200_003  # more than a thread may loop over in one launch
    keys = np.where(np.arange(count) % 1000, 1, np.arange(count) % 3)
    assert_like_numpy(ufunc, random(3, dtype), keys, random(count, dtype))


@pytest.mark.parametrize("ufunc", [np.add, np.maximum])
@pytest.mark.parametrize(("dtype", "width"), [("float32", ()), ("complex128", (3,))])
def test_runs_of_many_lengths_take_each_term_once(device, ufunc, dtype, width):
    lengths = [512, 1, 511, 1024, 1023, 3, 20_000, 513, 700]
    keys = np.random.default_rng(0).permutation(np.repeat(np.arange(len(lengths)), lengths))
    whole_numbers = (100 * random((keys.size, *width), dtype)).round()  # whose sums are exact
    assert_like_numpy(ufunc, np.ones((len(lengths), *width), dtype), keys, whole_numbers)


@pytest.mark.parametrize("longest", [1, 32, 33, 34])
def test_short_runs_all_over_the_target_keep_their_order(device, longest):
    rng = np.random.default_rng(0)
    lengths = np.append(rng.integers(0, min(longest, 12) + 1, 3000), longest)
    keys = rng.permutation(np.repeat(np.arange(lengths.size), lengths))
    host, values = random(2 * lengths.size + 1), random(keys.size, seed=2)
    assert_like_numpy(np.add, host, keys, values, lambda x: x[:0:-2])
    x = put(host)
    x[:0:-2][put(keys)], host[:0:-2][keys] = put(values)[::-1], values[::-1]
    assert_same(x, host)


@pytest.mark.parametrize("shape", [(6,), (6, 5000), (70, 6, 70)])
def test_the_last_of_a_few_repeated_slabs_wins(device, shape):
    host, key = random(shape), (slice(None),) * (len(shape) // 3) + (np.tile(ROWS, 2)[:299],)
    x, values = put(host), random(host[key].shape, seed=2)
    x[key], host[key] = put(values), values
    assert_same(x, host)


def test_a_long_sum_does_not_overflow_on_the_way(device):
    values = np.zeros(2000)
    values[[0, 600, 601]] = np.array([-1, 1, 1]) * 2.0**1023
    assert_like_numpy(np.add, np.zeros(1), np.zeros(2000, int), values)


def test_short_sums_keep_their_order_beside_a_long_one(device):
    keys = np.where(np.arange(9000) % 3, 10, np.arange(9000) % 10)
    x, expected = xp.zeros(11), np.zeros(11)
    np.add.at(x, keys, put(random(9000)))
    np.add.at(expected, keys, random(9000))
    assert have_same_bits(x[:10], expected[:10])
    assert_close(x, expected)


def test_operands_that_overlap_the_target_are_read_first(device):
    x, expected = put([1, 1, 0, 2]), np.array([1, 1, 0, 2])
    np.add.at(x, x, x[::-1])
    np.add.at(expected, expected.copy(), expected[::-1].copy())
    assert_same(x, expected)


def test_the_data_stays_on_the_device(gpu):
    x, keys, values = xp.zeros(5000), put(np.arange(9000) % 5000), put(random(9000))
    before = stats().bytes_to_host
    np.add.at(x, keys, values)
    xp.synchronize(x)
    assert stats().bytes_to_host - before < 100  # the check of the indices


def test_a_refused_call_writes_nothing(device):
    x = xp.ones(3)
    with pytest.raises(xp.errors.IndexingError):
        np.add.at(x, [0, 3], 1.0)
    with pytest.raises(xp.errors.ShapeError):
        np.add.at(x, [0, 1], xp.ones(3))
    with pytest.raises(TypeError):
        np.add.at(x, [0, 1], "one")
    assert_same(x, np.ones(3))


def test_a_numpy_target_takes_our_operands(device):
    target = np.zeros(2)
    np.add.at(target, put([1, 1]), put([2.0, 3.0]))
    assert target.tolist() == [0, 5]


def test_weighted_bincount_adds_in_order(device, n):
    n = n if device == "cpu" else min(n, 2000)  # a GPU shares long sums among threads
    keys, weights = random(2 * n, "uint8")[::2], random(n) * 10.0 ** random(n, "int8", 3)
    assert have_same_bits(xp.bincount(put(keys), put(weights)), np.bincount(keys, weights))


@pytest.mark.parametrize("bins", [1, 40, 100])
def test_weighted_bincount_of_long_runs(device, bins):
    keys, weights = np.random.default_rng(0).integers(0, bins, 50_000), random(50_000, "float32")
    exact = [math.fsum(weights[keys == key]) for key in range(bins + 1)]
    assert_close(xp.bincount(put(keys), put(weights), bins + 1), exact)


@pytest.mark.parametrize("dtype", [int8, float32, complex128])
def test_the_kernels_compile_for_cuda(dtype):
    compiler = pytest.importorskip("tenferro_array_api._engines.cuda.compiler")
    from tenferro_array_api._engines.cuda import printer

    product = functions.multiply.resolve((dtype, dtype))
    for build, *options in [
        (scatter._line_up, int64, dtype),
        (scatter._total_stretches, int64, dtype, product),
        (scatter._fold_runs, int64, dtype, dtype, product, True),
        (chains._link, int64),
        (chains._follow, int64, dtype, dtype, product),
    ]:
        kernel = ir.trace(build, options, compiler.TARGET, scatter.THREADS)
        assert compiler.cubin(printer.Printer(kernel).source(), "sm_80").startswith(b"\x7fELF")


def test_sums_keep_their_bits_however_often_they_run():
    """NumPy takes them at first, and a kernel later."""
    keys, terms = np.random.default_rng(0).integers(0, 999, 300_000), random(300_000, "float32")
    expected = np.zeros(999, np.float32)
    np.add.at(expected, keys, terms)
    for _ in range(40):
        found = xp.zeros(999, xp.float32, device="cpu")
        xp.add.at(found, xp.array(keys), xp.array(terms))
        assert_same(found, expected)


def test_an_array_can_be_its_own_index(device):
    ours, expected = put(np.arange(20_000)[::-1].copy()), np.arange(20_000)[::-1].copy()
    for x, namespace in ((ours, xp), (expected, np)):
        x[x] = namespace.arange(20_000) // 2
        namespace.add.at(x, x if x is ours else x.copy(), 1)
    assert_same(ours, expected)
