"""Every timed row of the table of calls, one at a time, to find slow corners."""

import numpy as np

from . import calls
from .calls._inputs import named_input
from .case import Case

# Beyond the standard, PyTorch gives NumPy's names other meanings.
FOLLOWERS_OF_NUMPY = ("numpy", "cupy", "jax")
# Smaller calls are repeated on a CPU, so that the clock's own cost does not show.
LEAST_TIMED_ELEMENTS = 20_000


def _arrays(result):
    if isinstance(result, tuple | list):
        return [array for part in result for array in _arrays(part)]
    return [result] if hasattr(result, "shape") else []


def _case(row, size, strided):
    call, names = row.function(size), row.input_names
    repeats = max(1, LEAST_TIMED_ELEMENTS // size)

    def inputs():
        arrays = [named_input(name, size) for name in names or "h"]
        return [np.repeat(array, 2, axis=-1) for array in arrays] if strided else arrays

    def run(xp, *arrays):
        operands = [a[..., ::2] for a in arrays] if strided else arrays
        # Every result is kept, since one that is dropped is never computed.
        count = repeats if repeats > 1 and "cpu" in str(arrays[0].device).lower() else 1
        results = [call(xp, *operands[: len(names)]) for _ in range(count)]
        return tuple(_arrays(results) or operands)

    # The tests check values. Here a row that works in place runs more often in a faster library.
    only = None if row.chapter == "standard" else FOLLOWERS_OF_NUMPY
    return Case(str(row), run, inputs, tolerance=None, jittable=False, only=only)


def cases(size, strided=False):
    """Below 20,000 elements a CPU's entry is the time of 20,000 / size calls."""
    return [_case(row, size, strided) for row in calls.rows() if row.is_timed]
