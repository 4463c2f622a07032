"""scikit-learn's metrics and SciPy's functions agree with NumPy at sizes that reach our kernels.

Their own tests are too small for that. The data has weights, ties and exact zeros.
"""

import functools

import numpy as np
import pytest
import sklearn
from scipy import fft, integrate, signal, special, stats
from scipy.cluster import vq
from sklearn import metrics

from .conftest import IS_THOROUGH
from .helpers import REALS, put

SIZES = [10**5, 10**6] if IS_THOROUGH else [10**5]
TOLERANCE = {"float32": 1e-4, "float64": 1e-9}  # of an output's largest magnitude
# In float32 NumPy's own result can be far off, so ours may be too, by this many times as much.
SLACK = 4


@functools.cache
def samples(size):
    """Every float here is a float32, so that both dtypes hold the same data."""
    rng = np.random.default_rng(0)

    def sparse(values):
        return values * (rng.random(size) < 0.7)

    x, y, z = (sparse(rng.normal(0.5, 2, size).round(2)) for _ in range(3))
    score, logits = rng.random(size).round(3).clip(0.001, 0.999), rng.normal(size=(size, 4))
    floats = {"x": x, "y": y, "z": z, "near": x + y / 2, "p": abs(x) + 0.5, "q": abs(x + y) + 0.5}
    floats |= {"w": sparse(rng.random(size)), "score": score, "table": logits}
    floats |= {"t": np.cumsum(rng.integers(1, 4, size)) / 4, "taps": signal.firwin(65, 0.2)}
    floats |= {"shares": rng.multinomial(60, [0.25] * 4, size) / 64 + 1 / 64}
    classes = rng.integers(0, 4, size)
    guesses = np.where(rng.random(size) < 0.6, classes, rng.integers(0, 4, size))
    integers = {"truth": (rng.random(size) < score) * 1, "classes": classes, "guesses": guesses}
    return {name: values.astype("float32") for name, values in floats.items()} | integers


# Functions; the samples that they take by position; their keywords, where "@w" is a sample too.
WEIGHTED = {"sample_weight": "@w"}
AVERAGED = WEIGHTED | {"average": "weighted"}
TABLE = [
    (metrics, "accuracy_score balanced_accuracy_score cohen_kappa_score confusion_matrix", "classes guesses", WEIGHTED),
    (metrics, "multilabel_confusion_matrix zero_one_loss hamming_loss", "classes guesses", WEIGHTED),
    (metrics, "f1_score jaccard_score precision_score recall_score", "classes guesses", AVERAGED),
    (metrics, "roc_auc_score average_precision_score precision_recall_curve det_curve", "truth score", WEIGHTED),
    (metrics, "roc_auc_score", "truth near", WEIGHTED),
    (metrics, "roc_curve", "truth score", WEIGHTED | {"drop_intermediate": False}),
    (metrics, "brier_score_loss d2_brier_score", "truth score", WEIGHTED),
    (metrics, "log_loss d2_log_loss_score", "classes shares", WEIGHTED),
    (metrics, "r2_score explained_variance_score mean_absolute_error mean_squared_error", "x near", WEIGHTED),
    (metrics, "root_mean_squared_error mean_pinball_loss median_absolute_error", "x near", WEIGHTED),
    (metrics, "d2_absolute_error_score d2_pinball_score mean_absolute_percentage_error", "x near", WEIGHTED),
    (metrics, "mean_squared_log_error mean_poisson_deviance mean_gamma_deviance", "p q", WEIGHTED),
    (metrics, "mean_tweedie_deviance d2_tweedie_score", "p q", WEIGHTED | {"power": 1.5}),
    (metrics, "max_error median_absolute_error", "x near", {}),
    (metrics.pairwise, "paired_cosine_distances paired_euclidean_distances", "table shares", {}),
    (stats, "describe skew kurtosis sem variation zscore iqr median_abs_deviation mode", "x", {}),
    (stats, "rankdata tmean tvar tmin tmax tsem kstat kstatvar lmoment circmean circstd", "x", {}),
    (stats, "skewtest kurtosistest normaltest jarque_bera", "score", {}),
    (stats, "gmean hmean", "p", {"weights": "@w"}),
    (stats, "pmean", "p", {"weights": "@w", "p": 2.5}),
    (stats, "gstd gzscore", "p", {}),
    (stats, "entropy", "w", {}),
    (stats, "entropy", "w p", {}),
    (stats, "moment", "x", {"order": 4}),
    (stats, "trim_mean", "x", {"proportiontocut": 0.1}),
    (stats, "quantile", "x", {"p": 0.9}),
    (stats, "quantile", "x", {"p": 0.9, "weights": "@w", "method": "inverted_cdf"}),
    (stats, "combine_pvalues", "score", {}),
    (stats, "ttest_1samp", "x", {"popmean": 0.35}),
    (stats, "ttest_ind ttest_rel pearsonr spearmanrho mannwhitneyu wilcoxon", "x y", {}),
    (stats, "brunnermunzel ansari mood", "x y", {}),
    (stats, "f_oneway levene bartlett fligner alexandergovern", "x y z", {}),
    # These subtract 3n from a sum. For like samples the result is only tens of float32 ulps of that.
    (stats, "kruskal friedmanchisquare", "x p z", {}),
    (stats, "chisquare", "p", {}),
    (integrate, "trapezoid simpson cumulative_trapezoid cumulative_simpson", "w", {"x": "@t"}),
    (special, "erf erfc expit ndtr log_ndtr i0e softmax log_softmax", "x", {}),
    (special, "logit ndtri erfinv entr", "score", {}),
    (special, "gammaln psi", "p", {}),
    (special, "xlogy xlog1py rel_entr", "w p", {}),
    (special, "gammainc gammaincc chdtrc stdtr", "p w", {}),
    (special, "betainc", "p q w", {}),
    (special, "logsumexp", "x", {"b": "@w"}),
    (fft, "fft ifft rfft irfft hfft dct fftshift", "x", {}),
    (fft, "fft2 rfftn", "table", {}),
    (signal, "fftconvolve oaconvolve correlate", "x taps", {}),
    (signal, "hilbert detrend envelope", "x", {}),
    (signal, "resample", "x", {"num": 30_001}),
    (signal, "savgol_filter", "x", {"window_length": 9, "polyorder": 2}),
    (vq, "whiten", "table", {}),
]  # fmt: skip
CASES = [
    pytest.param(getattr(module, name), given.split(), options, id=f"{name}({given})")
    for module, names, given, options in TABLE
    for name in names.split()
    if hasattr(module, name)
]


def outputs(result):
    """As a flat list of NumPy arrays."""
    if hasattr(result, "pvalue"):
        result = result.statistic, result.pvalue
    if isinstance(result, tuple):
        return [array for part in result for array in outputs(part)]
    return [np.asarray(result)]


def run(function, given, options, size, dtype, convert):
    def sample(name):
        values = samples(size)[name]
        return convert(values.astype(dtype if values.dtype.kind == "f" else values.dtype))

    options = {k: sample(v[1:]) if str(v).startswith("@") else v for k, v in options.items()}
    with sklearn.config_context(array_api_dispatch=True):
        return outputs(function(*map(sample, given), **options))


def assert_agrees(ours, numpys, precise, dtype):
    is_finite = np.isfinite(precise)
    scale = np.abs(precise[is_finite]).max(initial=0)
    numpys_error = np.abs(numpys[is_finite] - precise[is_finite]).max(initial=0)
    tolerance = TOLERANCE[dtype] * scale + SLACK * numpys_error
    assert is_finite.any() and np.isfinite(tolerance) and ours.shape == numpys.shape
    np.testing.assert_allclose(ours, precise, rtol=0, atol=tolerance, err_msg=dtype)


@pytest.mark.one_on_webgpu_in(3)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("function", "given", "options"), CASES)
def test_agreement_with_numpy(device, function, given, options, size):
    call = functools.partial(run, function, given, options, size)
    numpys = {dtype: call(dtype, np.asarray) for dtype in REALS}
    for dtype in REALS:
        for results in zip(call(dtype, put), numpys[dtype], numpys["float64"], strict=True):
            assert_agrees(*results, dtype)
