"""One fixture runs each test on every device.

TENFERRO_TEST_DEVICES lists the devices that must be present, as in "cpu,webgpu". Without it the
tests use those that are found.
"""

import os

import hypothesis
import pytest

import tenferro_array_api as xp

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
