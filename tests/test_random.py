"""The random generator: its stream, its distributions and its arguments."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import INTEGERS, REALS, assert_close, assert_same, put, run_python, stats

default_rng = xp.random.default_rng
SIZE = 40_003


def bits(key, position, count):
    generator = xp.random.Generator(key, position=position)
    return generator.integers(2**64, size=count, dtype=xp.uint64).tolist()


def test_the_bits_are_threefry(device):
    """The known answers published with the algorithm."""
    assert bits((0, 0), 0, 1) == [0x6B200159_99BA4EFE]
    assert bits((2**32 - 1, 2**32 - 1), 2**64 - 1, 1) == [0x1CB996FC_BB002BE7]
    assert bits((0x13198A2E, 0x03707344), 0x85A308D3_243F6A88, 1) == [0xC4923A9C_483DF7A0]


def test_the_position_carries_into_its_high_word(device):
    assert bits((1, 2), 2**32 - 2, 4)[2:] == bits((1, 2), 2**32, 2)


@pytest.mark.parametrize("count", [1, 6, 2**31 + 1, 2**32, 2**32 + 1, 2**63 + 12345])
def test_integers_scale_all_their_bits_exactly(device, count):
    words = zip(bits((1, 2), 0, 50), bits((1, 2), 2**63, 50))
    expected = [
        a * count >> 64 if count <= 2**32 else (a << 64 | b) * count >> 128 for a, b in words
    ]
    drawn = xp.random.Generator((1, 2)).integers(count, size=50, dtype=xp.uint64)
    assert drawn.tolist() == expected


def test_devices_and_sizes_share_one_stream(device, n):
    here, host = default_rng(5), default_rng(5, device="cpu")
    for draw in (
        lambda rng, size: rng.random(size),
        lambda rng, size: rng.uniform(-0.3, 7.1, size, dtype=xp.float32),
        lambda rng, size: rng.integers(-5, 2**40, size),
    ):
        pieces = [np.asarray(draw(host, size)) for size in (3, 2 * n - 3)]
        assert_same(draw(here, (2, n)), np.concatenate(pieces).reshape(2, n))
    assert_same(here.permutation(n), host.permutation(n))
    assert_close(here.normal(size=n), host.normal(size=n), ulps=4)


def test_an_adapter_without_64_bit_types(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = """
        rng = xp.random.default_rng(3)
        print(rng.random(5, xp.float32).tolist(), rng.integers(-7, 2**31, 5).tolist())
        print(rng.permutation(300).tolist(), round(float(rng.normal()), 4))
    """
    narrow = run_python(source, TENFERRO_DEVICE="webgpu", TENFERRO_WEBGPU_FEATURES="core")
    assert narrow == run_python(source, TENFERRO_DEVICE="cpu")


@pytest.mark.parametrize("dtype", REALS)
def test_distributions(device, dtype):
    rng = default_rng(1)
    for x, law in [
        (rng.random(SIZE, dtype), scipy.stats.uniform()),
        (rng.uniform(-2, 3, SIZE, dtype=dtype), scipy.stats.uniform(-2, 5)),
        (rng.normal(1, 2, SIZE, dtype=dtype), scipy.stats.norm(1, 2)),
    ]:
        host = np.asarray(x)
        assert host.dtype == dtype
        assert scipy.stats.kstest(host, law.cdf).pvalue > 0.001
        assert abs(np.corrcoef(host[1:], host[:-1])[0, 1]) < 4 / SIZE**0.5


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integers_reach_both_ends_of_a_dtype(device, dtype):
    rng = default_rng(2)
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for first in (low, high - 1):
        x = rng.integers(first, first + 1, 100, dtype, endpoint=True)
        assert x.dtype == dtype
        assert set(x.tolist()) == {first, first + 1}
    whole = rng.integers(low, high + 1, 100, dtype).tolist()
    assert 30 < sum(value > (low + high) // 2 for value in whole) < 70


def test_array_parameters_broadcast(device):
    loc, scale = np.arange(3)[:, None], np.array([0.0, 2.0])
    standard = np.asarray(default_rng(0).normal(size=(3, 2)))
    assert_same(default_rng(0).normal(put(loc), scale), standard * scale + loc)
    unit = np.asarray(default_rng(0).random((4, 3, 2)))
    assert_same(default_rng(0).uniform(put(loc), 9, (4, 3, 2)), unit * (9 - loc) + loc)
    assert default_rng(0).normal().shape == default_rng(0).integers(3).shape == ()
    assert default_rng(0).random((0, 2)).shape == default_rng(0).integers(0, size=(0, 2)).shape


def test_permutation(device):
    host = np.arange(60).reshape(3, 20)
    order = np.asarray(default_rng(4).permutation(20))
    assert sorted(order) == list(range(20)) != list(order)
    assert_same(default_rng(4).permutation(put(host), axis=-1), host[:, order])
    assert default_rng(4).permutation(0).shape == (0,)


def test_draws_fuse_and_a_new_seed_compiles_nothing(device):
    def run(seed):
        rng, before = default_rng(seed), stats()
        xp.synchronize(rng.normal(seed, 2, (SIZE, 2)) * rng.random((SIZE, 2)))
        after = stats()
        compiled = after.kernels_compiled - before.kernels_compiled
        return compiled, after.kernels_launched - before.kernels_launched

    run(1)
    assert run(2**70) == (0, 1)


def test_seeds(device):
    def first(seed):
        return float(default_rng(seed).random())

    assert first(7) == first(np.int8(7)) == first(np.random.SeedSequence(7))
    assert len({first(seed) for seed in (7, 8, [7, 1], 2**100, None, None)}) == 6
    rng = default_rng(7)
    assert default_rng(rng) is rng


def test_a_pickle_continues_the_stream(device):
    rng = default_rng(0)
    rng.random(5)
    twin = pickle.loads(pickle.dumps(rng))
    assert twin.device == rng.device == xp.ones(1).device
    assert_same(twin.random(5), rng.random(5))


def test_threads_share_out_the_stream(device):
    rng = default_rng(0)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: np.asarray(rng.random(10)), range(100)))
    assert_same(np.sort(np.concatenate(parts)), xp.sort(default_rng(0).random(1000)))


def test_placement(gpu):
    with pytest.raises(errors.DeviceMismatchError):
        default_rng(0, device="cpu").normal(xp.ones(2))
    with pytest.raises(errors.DeviceMismatchError):
        default_rng(default_rng(0), device="cpu")


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda rng: default_rng(-1), errors.InvalidArgumentError),
        (lambda rng: default_rng(1.5), errors.DTypeError),
        (lambda rng: rng.random(-1), errors.ShapeError),
        (lambda rng: rng.random(2.0), errors.DTypeError),
        (lambda rng: rng.random(2, xp.int32), errors.DTypeError),
        (lambda rng: rng.uniform(1, 0), errors.InvalidArgumentError),
        (lambda rng: rng.uniform(0, put([1, np.inf])), errors.ScalarOverflowError),
        (lambda rng: rng.uniform(np.nan), errors.ScalarOverflowError),
        (lambda rng: rng.normal(0, put([1, -1])), errors.InvalidArgumentError),
        (lambda rng: rng.normal(1j), errors.DTypeError),
        (lambda rng: rng.normal(xp.ones(3), size=2), errors.ShapeError),
        (lambda rng: rng.integers(3, 3), errors.InvalidArgumentError),
        (lambda rng: rng.integers(0.5), errors.DTypeError),
        (lambda rng: rng.integers(257, dtype=xp.uint8), errors.ScalarOverflowError),
        (lambda rng: rng.integers(3, dtype=xp.float32), errors.DTypeError),
        (lambda rng: rng.permutation(-1), errors.InvalidArgumentError),
        (lambda rng: rng.permutation(xp.ones(3), axis=1), errors.AxisError),
    ],
)
def test_bad_arguments_raise_and_draw_nothing(device, call, error):
    rng = default_rng(0)
    with pytest.raises(error):
        call(rng)
    assert_same(rng.random(2), default_rng(0).random(2))


def test_standard_normal_is_normal_with_its_defaults(device):
    drawn = xp.random.default_rng(3).standard_normal((4, 5), xp.float32)
    assert_same(drawn, xp.random.default_rng(3).normal(size=(4, 5), dtype=xp.float32))


def test_a_refused_draw_takes_no_positions(device):
    generator = xp.random.default_rng(3)
    with pytest.raises(xp.errors.ResourceLimitError):
        generator.random(2**57)
    assert_same(generator.random(4), xp.random.default_rng(3).random(4))


def assert_frequencies(sample, chances):
    counts, chances = np.bincount(sample, minlength=len(chances)), np.asarray(chances)
    assert not counts[chances == 0].any()
    expected = chances[chances > 0] * len(sample)
    assert scipy.stats.chisquare(counts[chances > 0], expected).pvalue > 0.001


def test_bounds_may_be_arrays_or_whole_floats(device):
    x = np.asarray(default_rng(0).integers([[-3], [2]], put([4, 2**40]), (SIZE, 2, 2)))
    assert_frequencies(x[:, 0, 0] + 3, [1 / 7] * 7)
    assert_frequencies(x[:, 1, 0] - 2, [1 / 2] * 2)
    assert_frequencies((x[:, 1, 1] - 2) >> 37, [1 / 8] * 8)
    assert_same(default_rng(0).integers(1e6, size=5), default_rng(0).integers([10**6] * 5))
    whole = default_rng(0).integers([-(2**63)] * 5, 2**63)
    assert_same(whole, default_rng(0).integers(-(2**63), 2**63, 5))


def test_choice(device):
    rng, p = default_rng(0), [0, 0.1, 0, 0.6, 0.3, 0]
    assert_frequencies(np.asarray(rng.choice(5, SIZE)), [0.2] * 5)
    assert_frequencies(np.asarray(rng.choice(6, SIZE, p=p)), p)
    host = np.arange(24).reshape(2, 3, 4)
    places = np.asarray(default_rng(1).choice(3, (5, 2)))
    assert_same(default_rng(1).choice(put(host), (5, 2), axis=1), host[:, places])
    assert hash(rng.choice([7.5])) == hash(7.5)
    assert rng.choice(put(host)).shape == (3, 4)
    assert rng.choice(0, 0).shape == rng.choice([], 0, replace=False).shape == (0,)
    assert rng.choice(["a", "b"], p=[0, 1]) == "b"
    assert sorted(rng.choice(["a", "b"], 2, replace=False)) == ["a", "b"]


@pytest.mark.parametrize("count", [3000, 8000, 10**15])
def test_choice_without_replacement(device, count):
    x = np.asarray(default_rng(0).choice(count, 2000, replace=False))
    assert len(set(x)) == 2000
    assert_frequencies(x * 10 // count, [0.1] * 10)
    assert scipy.stats.spearmanr(x, np.arange(2000)).pvalue > 0.001


def test_weighted_choice_without_replacement(device):
    rng = default_rng(0)
    pairs = np.array([rng.choice(4, 2, False, [0.6, 0, 0.3, 0.1]).tolist() for _ in range(200)])
    assert_frequencies(pairs[:, 0], [0.6, 0, 0.3, 0.1])
    assert_frequencies(pairs[pairs[:, 0] == 0, 1], [0, 0, 0.75, 0.25])


def test_shuffle(device):
    host = np.arange(60).reshape(3, 20)
    order, x, items = np.asarray(default_rng(4).permutation(20)), put(host), list(range(20))
    default_rng(4).shuffle(x[1:], axis=1)
    assert_same(x, np.vstack([host[:1], host[1:, order]]))
    default_rng(4).shuffle(items)
    default_rng(4).shuffle(host[0])
    assert items == host[0].tolist() == order.tolist()
    with pytest.raises(errors.DTypeError):
        default_rng(4).shuffle((1, 2))


def test_permuted(device):
    x = put(np.tile(np.arange(3)[:, None], SIZE))
    lines = np.asarray(default_rng(0).permuted(x, axis=0))
    assert_same(np.sort(lines, axis=0), x)
    assert_frequencies(lines[0] * 3 + lines[1], np.array([0, 1, 1, 1, 0, 1, 1, 1, 0]) / 6)
    assert default_rng(0).permuted(x, out=x) is x
    assert_frequencies(np.asarray(x[0]), [1 / 3] * 3)


def test_out(device):
    out = xp.zeros((2, 3), dtype=xp.float32)
    assert default_rng(0).standard_gamma(2, dtype=xp.float32, out=out) is out
    assert_same(out, default_rng(0).standard_gamma(2, (2, 3), xp.float32))
    rng = default_rng(0)
    with pytest.raises(errors.DTypeError):
        rng.random(out=out)
    assert_same(rng.random(2), default_rng(0).random(2))


def test_spawn(device):
    parent = default_rng(0)
    children = parent.spawn(2) + pickle.loads(pickle.dumps(parent)).spawn(1)
    firsts = [float(rng.random()) for rng in (parent, *children, *children[0].spawn(1))]
    assert len(set(firsts)) == 5
    assert firsts[:4] == [float(rng.random()) for rng in (default_rng(0), *default_rng(0).spawn(3))]


def test_the_state_can_be_set_again(device):
    rng = xp.random.Generator(xp.random.PCG64(1))
    state, first = rng.bit_generator.state, rng.bytes(7)
    assert len(first) == 7
    rng.bit_generator.state = state
    assert rng.bytes(7) == first == default_rng(np.random.PCG64(1)).bytes(7)
    with pytest.raises(errors.InvalidArgumentError):
        rng.bit_generator.state = np.random.PCG64(1).state


def test_a_generator_stored_by_an_earlier_release_opens(device):
    stored = b"ctenferro_array_api._extensions.random\nGenerator\n((I1\nI2\ntNI5\ntR."
    assert_same(pickle.loads(stored).random(3), xp.random.Generator((1, 2)).random(8)[5:])
