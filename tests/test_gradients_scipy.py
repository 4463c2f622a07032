"""Gradients through SciPy's own, unmodified functions."""

import numpy as np
import pytest
import scipy
from scipy import fft, integrate, special, stats
from scipy.spatial.transform import RigidTransform, Rotation

import tenferro_array_api as xp
from examples import maximum_likelihood, variational_mps

from .derivatives import check_derivatives, on_each_device, rows, sample

# Of matrices x and y with 3 rows and 4 columns, whose elements lie in (0.2, 0.8).
CALLS = """
stats.gmean(x, weights=y); stats.hmean(x); stats.pmean(x, 3); stats.tmean(x, (0.3, 0.7)); stats.tvar(x)
stats.tstd(x); stats.tsem(x); stats.tmin(x); stats.tmax(x); stats.moment(x, 3); stats.skew(x, bias=False)
stats.kurtosis(x, 1); stats.describe(x); stats.sem(x); stats.variation(x); stats.zscore(x)
stats.gzscore(x); stats.zmap(x, y); stats.gstd(x); stats.kstat(x, 3); stats.kstatvar(x); stats.entropy(x, y)
stats.differential_entropy(x.ravel()); stats.circmean(x); stats.circvar(x); stats.circstd(x)
stats.directional_stats(x).mean_direction; stats.pearsonr(x, y, axis=1); stats.ttest_1samp(x, y[0])
stats.ttest_ind(x, y); stats.ttest_rel(x, y); stats.ttest_ind(x, y, equal_var=False).statistic
stats.skewtest(x.ravel()); stats.jarque_bera(x); stats.bartlett(x, y, axis=1); stats.f_oneway(x, y)
stats.chisquare(x, y, sum_check=False); stats.power_divergence(x, lambda_=0.5); stats.combine_pvalues(x)
stats.boxcox_llf(0.4, x); stats.yeojohnson_llf(y[0, 0], x - 0.5); stats.quantile(x, y[0, 0])
stats.lmoment(x.ravel()); stats.iqr(x); stats.median_abs_deviation(x); stats.trim_mean(x.ravel(), 0.2)
stats.levene(x.ravel(), y.ravel()); stats.normaltest(xp.concat([x, y], axis=None))
special.logsumexp(x, 1, b=y); special.logsumexp(xp.stack([x[0], x[0]])); special.softmax(x, 1); special.log_softmax(x)
special.erf(x); special.erfc(x); special.erfinv(x); special.expit(x); special.logit(x); special.gammaln(x)
special.ndtr(x); special.log_ndtr(x); special.ndtri(x); special.entr(x); special.rel_entr(x, y); special.xlogy(x, y)
special.betainc(2.0, 3.0, x); special.gammainc(2.0, x); special.chdtrc(3.0, x); special.stdtr(4.0, x)
special.digamma(x); special.betaln(x, y)
fft.fft(x + 1j * y); fft.ifft(x + 1j * y, 3); fft.rfft(x); fft.irfft(x + 1j * y); fft.fft2(x + 1j * y); fft.rfftn(x)
fft.irfftn(x + 1j * y); fft.hfft(x + 1j * y); fft.ihfft(x); fft.fftshift(x); fft.fht(x, 0.1, 0.5)
integrate.trapezoid(y, x); integrate.cumulative_trapezoid(y, x, initial=0)
integrate.cumulative_simpson(y, x=xp.cumsum(x, 1)); integrate.romb(x, axis=0)
integrate.fixed_quad(xp.exp, x[0, 0], y[0, 0])[0]; integrate.tanhsinh(xp.exp, x[0], 1 + y[0]).integral
integrate.cubature(lambda t: xp.exp(t * y[0]), x[0, :1], 1 + y[0, :1]).estimate
Rotation.from_quat(x).as_matrix(); Rotation.from_quat(x).as_rotvec(); Rotation.from_quat(x).as_euler("zyx")
Rotation.from_quat(x).as_mrp(); Rotation.from_quat(x).magnitude(); Rotation.from_rotvec(x[:, :3]).apply(y[:, :3])
Rotation.from_euler("xyz", x[:, :3]).as_quat(); Rotation.from_mrp(x[:, :3]).as_quat()
(Rotation.from_quat(x) * Rotation.from_quat(y).inv()).as_quat(); (Rotation.from_quat(x) ** 0.3).as_quat()
Rotation.from_matrix(x[:, :3] + 2 * xp.eye(3)).as_quat(); Rotation.from_quat(x).mean().as_matrix()
Rotation.align_vectors(x.T, y.T)[0].as_matrix(); Rotation.from_rotvec(x[0, :3] - x[0, :3].mean()).as_quat()
RigidTransform.from_exp_coords(x.reshape(2, 6)).as_matrix()
RigidTransform.from_components(y[:, :3], Rotation.from_quat(x)).inv().apply(y[:, 1:])
"""
if np.lib.NumpyVersion(scipy.__version__) >= "1.18.0":
    CALLS += "integrate.simpson(y, x=xp.cumsum(x, 1))"


@on_each_device("call", rows(CALLS), 36)
def test_call(device, call):
    modules = {"stats": stats, "special": special, "fft": fft, "integrate": integrate}
    names = modules | {"Rotation": Rotation, "RigidTransform": RigidTransform, "xp": xp}
    check_derivatives(eval(f"lambda x, y: {call}", names), *sample((2, 3, 4)), order=1)


def test_the_example_of_a_maximum_likelihood_fit(device):
    data = maximum_likelihood.skewed_sample(500, exponent=0.3)
    exponent, error = maximum_likelihood.fit(xp.asarray(data))
    assert exponent == pytest.approx(stats.yeojohnson_normmax(data), abs=1e-6)
    below, top, above = (stats.yeojohnson_llf(exponent + h, data) for h in (-1e-3, 0, 1e-3))
    assert error == pytest.approx(1e-3 / np.sqrt(2 * top - below - above), rel=1e-3)


def test_the_example_of_a_variational_ground_state(device):
    exact = variational_mps.exact_energy(4, field=1)
    steps, gap = (3, 0.5) if device == "webgpu" else (40, 1e-3)
    assert 0 <= variational_mps.ground_state_energy(4, 3, 1, steps) - exact < gap
