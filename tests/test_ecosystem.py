"""SciPy and scikit-learn on our arrays, and the programs that the docs show."""

import concurrent.futures
import re
from pathlib import Path

import numpy as np
import pytest

import tenferro_array_api as xp
from benchmarks import fused
from examples import demo
from tools import generate_reference

from .helpers import assert_close, put, run_python, stats

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", demo.CALLS)
def test_library_calls_run_through_kernels(device, name):
    data, before = demo.load_data(50_000), stats().kernels_launched
    result = demo.CALLS[name](put(data))
    assert isinstance(result, xp.Array) and result.device == xp.ones(1).device
    np.testing.assert_allclose(np.asarray(result), demo.CALLS[name](data), atol=1e-9)
    assert stats().kernels_launched > before


@pytest.mark.parametrize("case", list(fused.cases(1 << 16)), ids=lambda case: case.name)
def test_benchmark_workloads(device, case):
    inputs = case.inputs()
    ours, theirs = case.function(xp, *map(put, inputs)), case.function(np, *inputs)
    assert_close(xp.stack(ours) if isinstance(ours, tuple) else ours, np.asarray(theirs))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_code_in_the_docs_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert run_python("\n".join([*blocks, "print('done')"])).endswith("done")


def test_gpu_inputs_while_the_default_device_is_the_cpu(gpu):
    from scipy import differentiate, integrate, stats
    from scipy.optimize import elementwise

    def gap(a, b, axis):
        return (a - b).mean(axis)

    def results(m, c):
        return (
            stats.ttest_ind(c, c * c).pvalue,
            stats.bootstrap((c, c * c), gap, paired=True, n_resamples=30, rng=0).standard_error,
            integrate.simpson(c * c, x=c),
            elementwise.find_root(lambda x, c: x * x - c, (c * 0, c + 1), args=(c,)).x,
            integrate.tanhsinh(m.exp, c * 0, c).integral,
            differentiate.derivative(m.sin, c).df,
        )

    host = np.linspace(1, 2, 5)
    # A new thread is outside the fixture's session.
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        ours = pool.submit(results, xp, put(host)).result()
    # Only the first is sure to be on the GPU: SciPy makes the solvers' results on the default
    # device, and before 1.18 its simpson converts to NumPy.
    assert str(ours[0].device).startswith(gpu)
    for found, expected in zip(ours, results(np, host)):
        np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-9)


def test_estimators_that_need_numpy_arrays_work_without_dispatch(device):
    from sklearn import base, cluster, ensemble, svm

    data = np.random.default_rng(0).random((40, 3))
    labels = (data[:, 0] > 0.5).astype(int)
    for model in (ensemble.RandomForestClassifier(3), cluster.KMeans(2), svm.SVC()):
        x, model = put(data), model.set_params(random_state=0)
        found = base.clone(model).fit(x, put(labels)).predict(x)
        assert_close(found, model.fit(data, labels).predict(data))
        assert_close(x, data, ulps=0)


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text("utf-8") == generate_reference.page()
