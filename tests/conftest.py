"""One fixture runs each test on every device.

TENFERRO_TEST_DEVICES lists the devices that must be present, as in "cpu,webgpu". Without it the
tests use those that are found. With TENFERRO_WEBGPU_FEATURES set they test the emulated dtypes.
"""

import collections
import os

import hypothesis
import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._core import devices

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("TENFERRO_TEST_EXAMPLES", 30)),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("SCIPY_ARRAY_API", "1")


IS_THOROUGH = bool(os.environ.get("TENFERRO_TEST_LARGE"))


def pytest_collection_modifyitems(config, items):
    """WebGPU compiles slowly, so it gets only a fixed share of the cases of the longest tables."""
    counts, left_out = collections.Counter(), set()
    for item in [] if IS_THOROUGH else items:
        marker = item.get_closest_marker("one_on_webgpu_in")
        if marker and item.callspec.params["device"] == "webgpu":
            (share,) = marker.args
            if counts[item.function] % share != share // 2:
                left_out.add(item)
            counts[item.function] += 1
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def device_names():
    if listed := os.environ.get("TENFERRO_TEST_DEVICES"):
        return listed.split(",")
    found = (str(device).partition(":")[0] for device in xp.__array_namespace_info__().devices())
    return list(dict.fromkeys(found))


@pytest.fixture(params=device_names())
def device(request):
    """The device's name. It is the default one during the test."""
    with xp.session(request.param):
        xp.synchronize(xp.ones(1))  # an engine probes its device with a kernel when first used
        graph = devices.graph_for(request.param)  # tests expect the 64-bit defaults, even emulated
        graph.has_float64 = graph.engine.has_float64 = True
        graph.engine.index_dtype = np.dtype("int64")
        yield request.param


@pytest.fixture
def gpu(device):
    if device == "cpu":
        pytest.skip("about GPUs")
    return device


@pytest.fixture(params=[7, 40_003], ids=["small", "fused"])
def n(request):
    """A length on each side of the size up to which results are always stored."""
    return request.param
