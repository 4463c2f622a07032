"""What Dask and autoray must be told of our arrays. Neither has a protocol or plugins for it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._array import Array
from .._extensions.exponential import expm
from .._standard.linalg import svd
from .imports import when_imported


def _register_with_dask(array: Any) -> None:
    array.register_chunk_type(Array)
    percentile = array.dispatch.percentile_lookup
    percentile.register(Array, percentile.dispatch(np.ndarray))


def _register_with_autoray(autoray: Any) -> None:
    """It serves quimb, which expects a reduced SVD and SciPy's name for `expm`."""
    register = functools.partial(autoray.register_function, Array.__module__)
    register("linalg.svd", functools.partial(svd, full_matrices=False))
    register("scipy.linalg.expm", expm)


def install() -> None:
    when_imported({"dask.array": _register_with_dask, "autoray": _register_with_autoray})
