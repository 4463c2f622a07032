"""Cold programs run on NumPy, whose corner cases vary with the system and must match our kernels'."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.cpu import interpreter
from tenferro_array_api._kernels import functions
from tenferro_array_api._kernels.operation import Function, conversion

from .helpers import DTYPES, FLOATS, have_same_bits

ON_HOST = {n: f for n, f in vars(functions).items() if isinstance(f, Function) and f.host}
# These take only some operands: no negative exponent, no integer, a condition.
del ON_HOST["pow"], ON_HOST["divide_parts"], ON_HOST["where"]


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        rounded_twice = info.max // 2 + (info.max >> 25) + 3  # if it passes through float64
        numbers = [0, 1, 2, 7, 64, -1, -7, info.min, info.min + 1, info.max, rounded_twice]
        return np.array([x for x in numbers if x >= info.min], dtype)
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.1,
        0.5,
        1,
        2.5,
        3,
        min(1e9, float(info.max) / 3),
        info.max,
        np.inf,
    ]
    reals = np.array([*sizes, *(-float(x) for x in sizes), np.nan], info.dtype)
    return reals if dtype.kind == "f" else np.stack([reals, np.roll(reals, 5)], 1).view(dtype)[:, 0]


def by_kernel(operation, operands):
    return interpreter._by_kernel(xp.ones(1, device="cpu")._graph.engine, operation, operands, [])


@pytest.mark.parametrize("name", ON_HOST)
def test_functions(name):
    function = ON_HOST[name]
    for dtype in map(np.dtype, ["int32", "int64", "uint64", "float16", *FLOATS]):
        if dtype.kind not in function.kinds or dtype.kind not in function.host_kinds:
            continue
        count = getattr(function.host, "nin", None) or function.host.__code__.co_argcount
        operation = function.resolve((dtype,) * count)
        grid = np.meshgrid(*map(edges, operation.operands), sparse=True)
        dense = [np.array(x) for x in np.broadcast_arrays(*grid)]
        expected = by_kernel(operation, dense)
        with np.errstate(all="ignore"):
            for operands in (dense, grid):  # NumPy has a loop for each
                assert have_same_bits(operation.host(*operands), expected), dtype


@pytest.mark.parametrize("source", [*DTYPES, "float16"])
def test_casts_to_floats(source):
    x = edges(np.dtype(source))
    for target in map(np.dtype, ["float16", "float32", "float64"]):
        with np.errstate(all="ignore"):
            assert have_same_bits(x.real.astype(target), by_kernel(conversion(target), [x]))
