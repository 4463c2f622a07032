"""NumPy's legacy random calls: its own numbers with a seed, and the device's without."""

import pickle

import numpy as np
import pytest
import scipy.stats

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import assert_same, put, run_python, stats

CALLS = """
    rand(2, 3); randn(4); random((2, 2)); random_sample(size=3); randint(9, size=4); randint(1, [5, 9])
    randint(0, 7.5, 3, np.uint8); choice(x, 4); choice(5, 2, False); choice(x, 3, p=x / 6); permutation(5)
    permutation(x); permutation([[1, 2], [3, 4]]); beta(1, x); binomial(9, 0.5, 3); chisquare(x)
    dirichlet(x); exponential(size=2); f(1, 2, 3); gamma(x, scale=2); geometric(0.5, 2); gumbel(x)
    hypergeometric(5, 4, 3, 2); laplace(x); logistic(x); lognormal(x); logseries(0.5, 2)
    multinomial(9, x / 6); multivariate_normal(x, np.eye(3), 2); negative_binomial(x, 0.5)
    noncentral_chisquare(x, 1); noncentral_f(x, 2, 1); normal(x, 2); pareto(x); poisson(x); power(x)
    rayleigh(x); standard_cauchy(2); standard_exponential(2); standard_gamma(x); standard_normal(())
    standard_t(x); triangular(0, x, 4); uniform(5, x); vonmises(0, x); wald(x, 1); weibull(x); zipf(x + 1)
"""
CALLS = [call.strip() for call in CALLS.strip().replace("\n", ";").split(";")]


@pytest.fixture(autouse=True)
def unseeded_afterwards():
    yield
    xp.random.seed()


def results(module, x):
    return [eval(f"module.{call}", {"module": module, "x": x, "np": np}) for call in CALLS]


def test_seeded_calls_give_numpys_numbers(device):
    expected = results(np.random.RandomState(7), np.arange(1.0, 4))
    xp.random.seed(7)
    for source in (xp.random, xp.random.RandomState(7)):
        for ours, theirs in zip(results(source, xp.arange(1.0, 4)), expected):
            assert ours.device == xp.ones(1).device
            assert_same(ours, theirs)


def test_unseeded_calls_give_numpys_shapes_and_dtypes():
    expected = results(np.random.RandomState(7), np.arange(1.0, 4))
    for ours, theirs in zip(results(xp.random, xp.arange(1.0, 4)), expected):
        dtype = np.int64 if theirs.dtype == np.long else theirs.dtype  # 32 bits on Windows
        assert (ours.shape, ours.dtype, ours.device) == (theirs.shape, dtype, xp.ones(1).device)


def test_unseeded_draws_fuse_and_differ(device):
    before = stats().kernels_launched
    x = xp.random.rand(200_000) * 2 + xp.random.randint(0, 2, 200_000) * 2
    xp.synchronize(x)
    assert stats().kernels_launched == before + 1
    assert scipy.stats.kstest(np.asarray(x), scipy.stats.uniform(0, 4).cdf).pvalue > 1e-9
    assert xp.random.RandomState().rand(2).tolist() != xp.random.RandomState().rand(2).tolist()


def test_single_draws_are_python_numbers(device):
    r = xp.random
    assert {type(x) for x in (r.rand(), r.randn(), r.normal(1, xp.ones(2)[0]))} == {float}
    assert {type(x) for x in (r.randint(3), r.poisson(2), r.choice(3))} == {int}
    assert r.choice(["only"]) == "only"
    assert r.choice(put([2.5])) == 2.5


def test_shuffle_is_numpys(device):
    host, items, rng = np.arange(20).reshape(10, 2), list("abcdef"), xp.random.RandomState(1)
    x, letters, theirs = put(host), items.copy(), np.random.RandomState(1)
    for source, array, sequence in ((rng, x, items), (theirs, host, letters)):
        source.shuffle(array)
        source.shuffle(sequence)
    assert_same(x, host)
    assert items == letters


def test_a_seed_reaches_numpys_other_users():
    xp.random.seed(3)
    assert scipy.stats.norm.rvs() == np.random.RandomState(3).randn()


def test_states_and_pickles_repeat_the_draws(device):
    rng = xp.random.RandomState()
    twin = pickle.loads(pickle.dumps(rng))
    assert_same(twin.rand(5), rng.rand(5))
    state = rng.get_state()
    first, twin = rng.randn(5), pickle.loads(pickle.dumps(rng))
    assert_same(twin.rand(5), rng.rand(5))
    xp.random.set_state(state)
    assert_same(xp.random.randn(5), first)


def test_scikit_learn_takes_our_state():
    from sklearn.model_selection import train_test_split

    ours, theirs = (
        train_test_split(np.arange(20), random_state=module.RandomState(0))
        for module in (xp.random, np.random)
    )
    assert_same(ours[0], theirs[0])


def test_a_seeded_fraction_is_not_rounded_up_to_one(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = """
        name, words, *rest = np.random.RandomState(0).get_state()
        words[:2] = 0x12DD9BB3  # which is tempered to all ones
        theirs, ours = np.random.RandomState(), xp.random.RandomState()
        theirs.set_state((name, words, 0))
        ours.set_state((name, words, 0))
        print(np.float32(theirs.rand()), ours.rand(1)[0] < 1)
    """
    assert (
        run_python(source, TENFERRO_DEVICE="webgpu", TENFERRO_WEBGPU_FEATURES="core") == "1.0 True"
    )


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda rng: rng.rand(-1), ValueError),
        (lambda rng: rng.rand((2, 3)), TypeError),
        (lambda rng: rng.normal(0, -1, 3), ValueError),
        (lambda rng: rng.randint(3, 3, 2), ValueError),
        (lambda rng: rng.choice(3, 4, replace=False), ValueError),
        (lambda rng: rng.choice(xp.ones((2, 2)), 3), ValueError),
        (lambda rng: rng.seed(-1), ValueError),
        (lambda rng: rng.set_state("x"), TypeError),
    ],
)
def test_errors_are_ours_and_numpys(call, error, seed):
    with pytest.raises(error) as caught:
        call(xp.random.RandomState(seed))
    assert isinstance(caught.value, errors.TenferroError)
