"""Scalar types, the error state, NumPy's small modules, and what is left out."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors
from tenferro_array_api.testing import assert_allclose, assert_equal
from tenferro_array_api.typing import NDArray

from .helpers import DTYPES, put


@pytest.mark.parametrize("name", DTYPES)
def test_scalar_types_name_dtypes(device, name):
    kind = getattr(xp, name)
    x = xp.ones(2, dtype=kind)
    assert kind is getattr(np, name) and isinstance(x.dtype, xp.dtype) and x.dtype == kind
    assert (x * kind(1)).dtype == kind and xp.isdtype(kind, x.dtype) and xp.isdtype(x.dtype, kind)
    assert x.dtype in set(xp.__array_namespace_info__().dtypes().values())


@pytest.mark.parametrize("name", ["longdouble", "datetime64", "matrix", "ma", "str_", "recarray"])
def test_what_is_left_out_says_so(name):
    assert not hasattr(xp, name)
    with pytest.raises(errors.LeftOutError, match="left out"):
        getattr(xp, name)


@pytest.mark.parametrize("dtype", ["M8[s]", str, object, [("a", "f8")]])
def test_dtypes_that_are_left_out_say_so(dtype):
    with pytest.raises(errors.UnsupportedDTypeError, match="left out"):
        xp.zeros(2, dtype=dtype)


def test_the_error_state_is_numpys_and_never_promises_to_raise(device):
    before = xp.geterr()

    @xp.errstate(all="ignore")
    def divided(x):
        return xp.float64(1) / 0, x // 0, np.geterr()["over"]

    assert_equal(divided(put([7])), (np.inf, [0], "ignore"))
    for refused in (xp.errstate, xp.seterr):
        with pytest.raises(errors.UnsupportedOperationError):
            refused(over="ignore", invalid="raise")
        with pytest.raises(errors.InvalidArgumentError):
            refused(all="quiet")
    assert xp.seterr(**xp.seterr(under="warn")) == before | {"under": "warn"}
    assert xp.geterr() == before
    with pytest.raises(ZeroDivisionError):
        put([7]) // 0


def test_assertions_take_our_arrays(device):
    x = put([1.0, np.nan])
    assert_equal({"x": [x, x[0]]}, {"x": [[1, np.nan], 1]})
    assert_allclose(x + 1e-9, desired=x)
    for compare in (assert_equal, assert_allclose, xp.testing.assert_almost_equal):
        xp.testing.assert_raises(AssertionError, compare, x, x + 1)


def test_annotations_and_exceptions():
    assert xp.Array in NDArray[xp.float64].__args__
    with pytest.raises(xp.exceptions.AxisError):
        xp.add.reduce(xp.ones(2), 1)
