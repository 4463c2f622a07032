"""Each row of benchmarks/calls gives what it gives in NumPy."""

import contextlib
import inspect

import numpy as np
import pytest

import tenferro_array_api as xp
from benchmarks import calls
from benchmarks.calls._inputs import named_input

from .conftest import device_names

ROWS = calls.rows()
SIZES = {"small": 6 * 6, "large": 201 * 201}


def assert_same_array(actual, expected, device):
    assert isinstance(actual, xp.Array), f"a {type(actual).__name__}, not our array"
    assert str(actual.device).partition(":")[0] == device
    actual = np.asarray(actual)
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected, strict=True)
    # Two thirds of the digits of the largest element. The tests of accuracy ask for more.
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    tolerance = np.finfo(expected.dtype).eps ** (2 / 3) * scale
    return np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def assert_same_result(actual, expected, device):
    is_number = isinstance(expected, np.generic | int | float | complex)
    if isinstance(expected, np.ndarray) or (is_number and isinstance(actual, xp.Array)):
        assert_same_array(actual, np.asarray(expected), device)
    elif isinstance(expected, dict):
        assert_same_result(list(actual.items()), list(expected.items()), device)
    elif isinstance(expected, tuple | list):
        assert isinstance(actual, tuple if isinstance(expected, tuple) else list)
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same_result(ours, theirs, device)
    else:
        assert type(actual) is type(expected)
        np.testing.assert_equal(actual, expected)


def assert_as_numpy(namespace, row, device, size):
    call = row.function(size)
    theirs = [named_input(name, size).copy() for name in row.input_names]
    ours = [xp.asarray(array, device=device, copy=True) for array in theirs]
    with np.errstate(all="ignore"):
        expected = call(np, *theirs)
    with contextlib.nullcontext() if ours else xp.session(device):
        actual = call(namespace, *ours)
    assert_same_result(actual, expected, device)
    assert_same_result(ours, theirs, device)


@pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("device", device_names())
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_call(row, device, size):
    assert_as_numpy(xp, row, device, size)


class ThroughNumPy:
    """Our namespace, but for calls that NumPy would hand to our arrays, which go to NumPy."""

    def __init__(self, theirs, ours):
        self._theirs, self._ours = theirs, ours

    def __getattr__(self, name):
        theirs, ours = getattr(self._theirs, name), getattr(self._ours, name)
        is_ufuncs = isinstance(getattr(theirs, "__self__", theirs), np.ufunc)
        if is_ufuncs or inspect.ismodule(theirs) or hasattr(theirs, "_implementation"):
            return ThroughNumPy(theirs, ours)
        return ours

    def __call__(self, *args, **kwargs):
        has_ours = any(isinstance(operand, xp.Array) for operand in args[:1])
        return (self._theirs if has_ours else self._ours)(*args, **kwargs)


@pytest.mark.one_on_webgpu_in(5)
@pytest.mark.parametrize("device", device_names())
@pytest.mark.parametrize("row", [row for row in ROWS if "np." in row.expression], ids=str)
def test_call_through_numpy(row, device):
    assert_as_numpy(ThroughNumPy(np, xp), row, device, SIZES["small"])
