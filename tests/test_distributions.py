"""Each distribution of the generator beside SciPy's, and its arguments."""

import itertools
import math

import numpy as np
import pytest
import scipy.stats as st

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import assert_close, assert_same, put, run_python, stats

default_rng = xp.random.default_rng
SIZE = 20_003
LEVEL = 1e-4  # for some 300 tests with fixed seeds

# By method: SciPy's law for its parameters, and usual and extreme values of those.
CONTINUOUS = {
    "standard_exponential": (st.expon, [()]),
    "standard_cauchy": (st.cauchy, [()]),
    "exponential": (lambda scale: st.expon(0, scale), [(2,), (1e-30,)]),
    "standard_gamma": (st.gamma, [(0.02,), (0.7,), (1,), (2.5,), (400,), (1e15,)]),
    "gamma": (lambda shape, scale: st.gamma(shape, 0, scale), [(0.5, 3), (9, 1e20)]),
    "beta": (st.beta, [(2, 5), (0.5, 0.5), (0.02, 1), (1, 1e6), (1e9, 1e9)]),
    "chisquare": (st.chi2, [(0.1,), (1,), (30,)]),
    "noncentral_chisquare": (st.ncx2, [(0.5, 1), (3, 0), (3, 200), (2, 1e6)]),
    "f": (st.f, [(1, 1), (5, 20), (0.1, 0.1), (1e6, 1e6)]),
    "noncentral_f": (st.ncf, [(3, 20, 3), (0.5, 2, 100)]),
    "standard_t": (st.t, [(0.05,), (1,), (7,), (1e12,), (math.inf,)]),
    "lognormal": (lambda mean, sigma: st.lognorm(sigma, 0, math.exp(mean)), [(1, 0.5), (0, 50)]),
    "laplace": (st.laplace, [(1, 2)]),
    "logistic": (st.logistic, [(1, 2)]),
    "gumbel": (st.gumbel_r, [(1, 2)]),
    "rayleigh": (lambda scale: st.rayleigh(0, scale), [(3,)]),
    "weibull": (st.weibull_min, [(0.05,), (1.5,), (1e4,)]),
    "pareto": (st.lomax, [(0.05,), (3,), (1e12,)]),
    "power": (st.powerlaw, [(0.05,), (5,), (1e6,)]),
    "triangular": (
        lambda left, mode, right: st.triang((mode - left) / (right - left), left, right - left),
        [(-1, 0, 3), (0, 0, 1), (0, 1, 1)],
    ),
    "wald": (lambda mean, scale: st.invgauss(mean / scale, 0, scale), [(3, 2), (1e9, 1), (1, 1e4)]),
    "vonmises": (lambda mu, kappa: st.vonmises(kappa), [(0, 1e-12), (0, 0.5), (0, 8), (0, 1e14)]),
}
DISCRETE = {
    "poisson": (st.poisson, [(0.01,), (3,), (23.9,), (24,), (77.7,), (1e5,)]),
    "binomial": (
        st.binom,
        [
            (1, 0.3),
            (10, 0.5),
            (47, 0.5),
            (48, 0.5),
            (100, 0.97),
            (999, 0.7),
            (10**9, 2e-9),
            (10**9, 3e-8),
        ],
    ),
    "negative_binomial": (st.nbinom, [(0.1, 0.5), (5, 0.3), (1000, 0.01)]),
    "geometric": (st.geom, [(0.99,), (0.3,), (1e-9,)]),
    "logseries": (st.logser, [(0.05,), (0.6,), (0.99,)]),
    "zipf": (st.zipf, [(1.8,), (2.5,), (6,)]),
    "hypergeometric": (
        lambda good, bad, taken: st.hypergeom(good + bad, good, taken),
        [
            (1, 1, 1),
            (7, 3, 4),
            (3, 7, 8),
            (2, 900, 30),
            (500, 300, 600),
            (47, 47, 47),
            (49, 49, 49),
            (10**6, 10**7, 200),
        ],
    ),
}


def drawn_with(name, cases):
    """A column for each case, so the parameters are arrays and neighbours take different paths."""
    columns = [put(np.array(values)) for values in zip(*cases)]
    return np.asarray(getattr(default_rng(1), name)(*columns, size=(SIZE, len(cases)))).T


def chi_square(sample, law):
    """The p-value, for bins between some quantiles of the sample."""
    edges = np.unique(np.quantile(sample, [0.001, *np.arange(1, 30) / 30, 0.99], method="lower"))
    edges = edges[edges < sample.max()]
    counts = np.bincount(np.searchsorted(edges, sample), minlength=len(edges) + 1)
    return st.chisquare(counts, np.diff([0, *law.cdf(edges), 1]) * len(sample)).pvalue


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous(device, name):
    law, cases = CONTINUOUS[name]
    for sample, case in zip(drawn_with(name, cases), cases):
        assert sample.dtype == np.float64
        assert st.kstest(sample, law(*case).cdf).pvalue > LEVEL, case
        assert st.spearmanr(sample[1:], sample[:-1]).pvalue > LEVEL, case


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(device, name):
    law, cases = DISCRETE[name]
    for sample, case in zip(drawn_with(name, cases), cases):
        low, high = law(*case).support()
        assert sample.dtype == np.int64
        assert low <= sample.min() <= sample.max() <= high
        assert chi_square(sample, law(*case)) > LEVEL, case


def test_huge_counts_are_normal(device):
    rng = default_rng(2)
    for sample, mean, variance in [
        (rng.poisson(1e17, SIZE), 1e17, 1e17),
        (rng.binomial(10**17, 0.75, SIZE), 0.75e17, 0.1875e17),
        (rng.hypergeometric(10**14, 10**14, 10**14, SIZE), 0.5e14, 0.125e14),
    ]:
        assert st.kstest(np.asarray(sample), st.norm(mean, variance**0.5).cdf).pvalue > LEVEL


def test_degenerate_parameters(device):
    rng, nan, inf = default_rng(0), math.nan, math.inf
    assert_same(rng.standard_gamma([0, nan, inf]), [0, nan, inf])
    assert_same(rng.poisson([0.0, 0]), [0, 0])
    assert_same(rng.binomial([0, 9, 2**62 + 1], [0.5, 0, 1]), [0, 0, 2**62 + 1])
    assert_same(
        rng.hypergeometric([0, 0, 5, 5, 5], [0, 4, 0, 4, 4], [0, 2, 2, 0, 9]), [0, 0, 2, 0, 5]
    )
    assert_same(rng.geometric([1.0]), [1])
    assert rng.geometric(1e-300) > 2**62
    assert_same(rng.logseries([0.0]), [1])
    assert_same(rng.zipf([2000, inf]), [1, 1])
    assert_same(rng.weibull([0, nan]), [0, nan])
    assert_same(rng.vonmises([1, 1], [inf, nan]), [1, nan])
    assert_same(rng.noncentral_chisquare(1, [nan, inf]), [nan, inf])
    assert_same(rng.negative_binomial([3], 1), [0])
    assert abs(rng.vonmises(100, 0.1, 999)).max() <= math.pi
    assert rng.zipf(1 + 1e-12, 999).min() >= 1
    ends = np.asarray(rng.beta(3e-320, 1e-320, 4000))
    assert set(ends) == {0, 1}
    assert st.binomtest(int(ends.sum()), 4000, 0.75).pvalue > LEVEL


def test_numbers_and_arrays_and_devices_give_the_same_draws(device):
    for name, (_, cases) in (CONTINUOUS | DISCRETE).items():
        if name in ("gamma", "beta", "exponential", "poisson", "binomial", "hypergeometric"):
            here = getattr(default_rng(3), name)(*cases[1], size=300)
            arrays = [np.full(300, value) for value in cases[1]]
            assert_close(here, getattr(default_rng(3, "cpu"), name)(*arrays), ulps=256)
    rng = default_rng(3)
    assert rng.gamma(2).shape == rng.poisson().shape == rng.binomial(3, 0.5).shape == ()
    assert rng.beta([[1], [2]], [1, 2, 3]).shape == (2, 3)
    assert rng.poisson(1, (0, 2)).shape == (0, 2)


def test_a_distribution_fuses_with_what_reads_it(device):
    def launches():
        rng, before = default_rng(0), stats().kernels_launched
        xp.synchronize(rng.gamma(2.5, 2, 10 * SIZE) + rng.exponential(3, 10 * SIZE))
        return stats().kernels_launched - before

    assert launches() == 1


def test_an_adapter_without_64_bit_types(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = """
        import scipy.stats as st
        from tests.test_distributions import LEVEL, SIZE, chi_square
        rng = xp.random.default_rng(3)
        for shape in (0.3, 4, 1e8):
            assert st.kstest(np.asarray(rng.gamma(shape, 1, SIZE)), st.gamma(shape).cdf).pvalue > LEVEL
        for mean in (20, 50, 1e6):
            assert chi_square(np.asarray(rng.poisson(mean, SIZE)), st.poisson(mean)) > LEVEL
        for n, p in ((46, 0.5), (10**9, 1e-7)):
            assert chi_square(np.asarray(rng.binomial(n, p, SIZE)), st.binom(n, p)) > LEVEL
        print(rng.geometric(1e-30).dtype, rng.geometric(1e-30) > 2**30, rng.binomial(2**30 + 1, 1))
    """
    printed = run_python(source, TENFERRO_DEVICE="webgpu", TENFERRO_WEBGPU_FEATURES="core")
    assert printed == f"int32 True {2**30 + 1}"


def test_multinomial(device):
    rng, p = default_rng(0), [0.1, 0, 0.3, 0.2, 0.4]
    counts = np.asarray(rng.multinomial(200, p, SIZE))
    assert (counts.sum(1) == 200).all() and not counts[:, 1].any()
    for columns in ([0], [2], [4], [0, 3], [2, 3]):
        law = st.binom(200, sum(p[column] for column in columns))
        assert chi_square(counts[:, columns].sum(1), law) > LEVEL
    assert_same(
        rng.multinomial([[3], [4]], [[1, 0], [0, 0.5]]), [[[3, 0], [0, 3]], [[4, 0], [0, 4]]]
    )
    assert_same(rng.multinomial(7, [0.2]), [7])


def test_multivariate_hypergeometric(device):
    colors = [5, 0, 30, 15, 9]
    counts = np.asarray(default_rng(0).multivariate_hypergeometric(colors, 40, SIZE))
    assert (counts.sum(1) == 40).all() and (counts <= colors).all()
    for columns in ([0], [4], [0, 3]):
        law = st.hypergeom(59, sum(colors[column] for column in columns), 40)
        assert chi_square(counts[:, columns].sum(1), law) > LEVEL


def test_dirichlet(device):
    shares = np.asarray(default_rng(0).dirichlet([0.2, 0, 3, 10], SIZE))
    assert_close(shares.sum(1), np.ones(SIZE))
    assert not shares[:, 1].any()
    assert st.kstest(shares[:, 0], st.beta(0.2, 13).cdf).pvalue > LEVEL
    assert st.kstest(shares[:, 0] + shares[:, 2], st.beta(3.2, 10).cdf).pvalue > LEVEL
    assert_same(default_rng(0).dirichlet([1e-310] * 3, 99).max(1), np.ones(99))


@pytest.mark.parametrize("method", ["svd", "cholesky"])
def test_multivariate_normal(device, method):
    mean, cov = np.array([1, -2, 0]), np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1]])
    x = np.asarray(default_rng(0).multivariate_normal(mean, cov, (SIZE, 1), method=method))[:, 0]
    for direction in itertools.product([0.1, -1], repeat=3):
        law = st.norm(mean @ direction, (direction @ cov @ direction) ** 0.5)
        assert st.kstest(x @ direction, law.cdf).pvalue > LEVEL
    assert_close(x, default_rng(0, "cpu").multivariate_normal(mean, cov, SIZE, method=method))


def test_a_covariance_may_be_singular_but_not_indefinite(device):
    rng = default_rng(0)
    x = np.asarray(rng.multivariate_normal([0, 0], np.ones((2, 2)), 9, check_valid="raise"))
    np.testing.assert_allclose(x[:, 0], x[:, 1], atol=1e-7)
    with pytest.warns(RuntimeWarning, match="semidefinite"):
        rng.multivariate_normal([0, 0], [[1, 2], [2, 1]])


@pytest.mark.parametrize(
    "call",
    """
    exponential(-1); standard_gamma([1, -1]); gamma(1, -1); beta(0, 1); chisquare(0); f(1, 0)
    standard_t(-1); lognormal(0, -1); laplace(0, -1); weibull(-1); pareto(0); power(0); wald(0, 1)
    triangular(0, 2, 1); triangular(1, 1, 1); vonmises(0, -1); noncentral_chisquare(1, -1)
    poisson(-1); poisson(np.nan); poisson([1e19]); binomial(-1, 0.5); binomial(3, [np.nan])
    binomial(2**63, 0.5); negative_binomial(1, 0); negative_binomial(1e18, 0.01); geometric(0)
    logseries(1); zipf(1); hypergeometric(1, 1, 3); multinomial(3, [0.7, 0.7, 0]); multinomial(3, [])
    multinomial(-1, [1]); dirichlet([1, -1]); dirichlet([[1]]); multivariate_hypergeometric([1, 1], 3)
    multivariate_normal([0], np.eye(2)); multivariate_normal([0, 0], [[1, 2], [2, 1]], 1, "raise")
    gamma([1, 2], size=3); random(3, out=xp.ones(2)); choice(0); choice(3, 4, False); choice([1], p=[0.9])
    choice(2, p=[2, -1]); choice(2, p=[1]); choice(2, 2, False, [1, 0]); choice(2, p=[np.nan, 1])
    integers([1, 5], 5); integers([0], 257, dtype=xp.uint8); shuffle(xp.broadcast_to(xp.ones(1), (3,)))
    spawn(-1); choice(2.5)
    """.strip()
    .replace("\n    ", "; ")
    .split("; "),
)
def test_bad_arguments_raise_and_draw_nothing(device, call):
    rng = default_rng(0)
    with pytest.raises(errors.TenferroError) as caught:
        eval(f"rng.{call}")
    assert isinstance(caught.value, ValueError)
    assert_same(rng.random(2), default_rng(0).random(2))
