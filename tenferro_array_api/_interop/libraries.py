"""What other libraries must be told of our arrays. None of them is imported for that."""

from __future__ import annotations

import functools
import sys

import numpy as np

from .._array import Array


@functools.cache
def _register_percentile() -> None:
    lookup = sys.modules["dask.array.dispatch"].percentile_lookup
    lookup.register(Array, lookup.dispatch(np.ndarray))


def register_with_dask() -> None:
    """Its `percentile` looks up the type of a chunk, after calling a NumPy function on one."""
    if hasattr(sys.modules.get("dask.array"), "percentile"):
        _register_percentile()
