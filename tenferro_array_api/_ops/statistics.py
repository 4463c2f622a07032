"""The reductions that are both functions and methods, from the user's own arguments on."""

from __future__ import annotations

from .._core.tensor import Result, Tensor
from . import reductions
from .arguments import as_tensor


def total(name: str, given: object, axis: object, dtype: object, keepdims: object) -> Result:
    """sum or prod."""
    x: Tensor = as_tensor(name, given)
    return reductions.reduce(name, x, axis, keepdims, reductions.total_dtype(name, x, dtype))


def mean(given: object, axis: object, keepdims: object) -> Result:
    x: Tensor = as_tensor("mean", given)
    return reductions.mean(x, reductions.sorted_axes("mean", x, axis), keepdims)
