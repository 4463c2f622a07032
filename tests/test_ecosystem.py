"""SciPy and scikit-learn on our arrays, and the programs that the docs show."""

import re
from pathlib import Path

import numpy as np
import pytest

import tenferro_array_api as xp
from benchmarks import fused
from examples import demo

from .helpers import assert_close, put, run_python, stats

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", demo.CALLS)
def test_library_calls_run_through_kernels(device, name):
    data, before = demo.load_data(50_000), stats().kernels_launched
    result = demo.CALLS[name](put(data))
    assert isinstance(result, xp.Array) and result.device == xp.ones(1).device
    np.testing.assert_allclose(np.asarray(result), demo.CALLS[name](data), atol=1e-9)
    assert stats().kernels_launched > before


@pytest.mark.parametrize("case", fused.cases(1 << 16), ids=lambda case: case.name)
def test_benchmark_workloads(device, case):
    inputs = case.inputs()
    ours, theirs = case.function(xp, *map(put, inputs)), case.function(np, *inputs)
    assert_close(xp.stack(ours) if isinstance(ours, tuple) else ours, np.asarray(theirs))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_code_in_the_docs_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert run_python("\n".join([*blocks, "print('done')"])).endswith("done")
