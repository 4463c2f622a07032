"""Unmodified SciPy and scikit-learn calls. Sizes are those for 2**23, and grow with the size."""

import os
import warnings

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # SciPy reads this when it is imported

from .case import Case, uniform


def cases(size):
    import sklearn
    from scipy import optimize, special, stats
    from scipy.optimize import elementwise
    from sklearn import linear_model, metrics, mixture, preprocessing

    sklearn.set_config(array_api_dispatch=True)
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    scale = size / 2**23
    table, long, samples = (int(2000 * scale), 5000), int(10**7 * scale), (int(200_000 * scale), 50)

    def root(xp, c):
        bracket = xp.zeros_like(c), xp.full_like(c, 3.0)
        return elementwise.find_root(lambda x, c: x**3 - 2 * x - c, bracket, args=(c,)).x

    def gaussian_mixture(xp, x):
        model = mixture.GaussianMixture(
            4,
            covariance_type="diag",
            init_params="random_from_data",
            max_iter=5,
            tol=0,
            random_state=0,
        )
        return model.fit(x).covariances_

    def logistic_regression(xp, x):
        labels = xp.astype(x[:, 0] + x[:, 1] * x[:, 2] > 0, x.dtype)
        return linear_model.LogisticRegression(max_iter=10, tol=0).fit(x, labels).coef_

    one, two = uniform("float64", table), uniform("float64", table, table)
    for name, function, inputs in (
        ("stats.describe", lambda xp, x: stats.describe(x).kurtosis, one),
        ("stats.skew", lambda xp, x: stats.skew(x), one),
        ("stats.ttest_ind", lambda xp, x, y: stats.ttest_ind(x, y).pvalue, two),
        ("stats.circstd", lambda xp, x: stats.circstd(x, axis=0), one),
        ("special.logsumexp", lambda xp, x: special.logsumexp(x, axis=1), one),
        ("special.softmax", lambda xp, x: special.softmax(x, axis=1), one),
        ("optimize.rosen", lambda xp, x: optimize.rosen(x), uniform("float64", long)),
        (
            "mean_poisson_deviance",
            lambda xp, y, fit: xp.asarray(metrics.mean_poisson_deviance(y, fit)),
            uniform("float64", long, long, low=0.1, high=5),
        ),
        ("find_root", root, uniform("float64", long // 10, low=1, high=9)),
        (
            "StandardScaler",
            lambda xp, x: preprocessing.StandardScaler().fit_transform(x),
            uniform("float64", samples),
        ),
        ("GaussianMixture", gaussian_mixture, uniform("float64", samples)),
        ("LogisticRegression", logistic_regression, uniform("float64", samples)),
        (
            "rbf_kernel",
            lambda xp, x: metrics.pairwise.rbf_kernel(x),
            uniform("float64", (int(4000 * scale**0.5), 50)),
        ),
    ):
        yield Case(name, function, inputs, jittable=False)
