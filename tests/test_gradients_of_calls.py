"""Each row of benchmarks/calls has the right derivative in its float inputs, or refuses to give one."""

import re

import numpy as np
import pytest

import tenferro_array_api as xp
from benchmarks import calls
from benchmarks.calls._inputs import named_input

from .derivatives import IS_THOROUGH, check_derivatives, float_leaves, on_each_device
from .helpers import put

SIZE = 6 * 6
# Python's numbers, bytes, and what NumPy computes on the host.
LEAVES_THE_ARRAYS = re.compile(
    r"\.item\(|tolist\(|tobytes\(|byteswap\(|view\(np\.u?int|np\.ndarray\(.*, [xv],|signature=|RandomState"
)


def is_moved(name):
    return named_input(name, SIZE).dtype in (np.float64, np.complex128)


@on_each_device("row", [row for row in calls.rows() if any(map(is_moved, row.input_names))], 150)
def test_call(device, row):
    call, moved = row.function(SIZE), [*filter(is_moved, row.input_names)]

    def function(*xs):
        given = {name: put(named_input(name, SIZE)) for name in row.input_names}
        given.update(zip(moved, xs))
        return call(xp, *given.values()), [*given.values()]

    points = [named_input(name, SIZE) for name in moved]
    results = float_leaves(function(*map(put, points))[0])
    if any(y.size and xp.isnan(y).all() for y in results):
        pytest.skip("NaN has no derivative")
    is_single = any(xp.finfo(y.dtype).bits == 32 for y in results)
    options = {"step": 1e-4, "tolerance": 1e-2, "order": 1} if is_single else {}
    try:
        check_derivatives(function, *points, **{"order": 1 + IS_THOROUGH} | options)
    except xp.errors.DroppedGradientError:
        assert LEAVES_THE_ARRAYS.search(row.expression)
