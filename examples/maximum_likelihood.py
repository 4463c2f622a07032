"""Fits a Yeo-Johnson exponent with exact derivatives of SciPy's own, unmodified log-likelihood."""

import os

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # SciPy reads this when it is imported

import numpy as np
import scipy.optimize
import scipy.special
import scipy.stats

import tenferro_array_api as xp


def skewed_sample(size, exponent):
    """Data of both signs that the Yeo-Johnson transform with this exponent makes normal."""
    normal = np.random.default_rng(0).normal(0.5, 1, size)
    powers = np.where(normal > 0, exponent, 2 - exponent)
    return np.sign(normal) * scipy.special.inv_boxcox1p(abs(normal), powers)


def fit(data):
    """The most likely exponent, and its standard error from the likelihood's curvature."""

    def cost(exponent):
        return -scipy.stats.yeojohnson_llf(exponent[0], data) / data.size

    def objective(exponent):
        value, gradient = xp.value_and_grad(cost)(xp.asarray(exponent))
        return float(value), np.asarray(gradient)

    best = scipy.optimize.minimize(objective, [1.0], jac=True, tol=1e-8).x
    curvature = float(xp.hessian(cost)(xp.asarray(best))[0, 0])
    return best[0], (curvature * data.size) ** -0.5


if __name__ == "__main__":
    sample = skewed_sample(1_000_000, exponent=0.3)
    print(f"SciPy's own search: {scipy.stats.yeojohnson_normmax(sample):.6f}")
    for device in xp.__array_namespace_info__().devices():
        with xp.session(device):
            print("{:18}: {:.6f} +- {:.6f}".format(str(device), *fit(xp.asarray(sample))))
