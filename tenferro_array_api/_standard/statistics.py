"""Statistical functions. ``axis=None`` reduces over all axes."""

from __future__ import annotations

from typing import Any, TypeAlias

from .._array import Array
from .._dtypes import DType
from .._ops import arguments, creation, reductions, statistics, views
from .._ops.arguments import as_tensor
from ..errors import AxisError

__all__ = ["cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "std", "sum", "var"]

Axes: TypeAlias = int | tuple[int, ...] | None


def _cumulative(name: str, x: Array, axis: Any, dtype: Any, include_initial: bool) -> Array:
    op = f"cumulative_{name}"
    x = as_tensor(op, x)
    if axis is None and x.ndim > 1:
        raise AxisError(op, "an array of more than one dimension needs an axis")
    x = x if x.ndim else views.flatten(x)
    axis, dtype = arguments.axis(op, axis or 0, x.ndim), reductions.total_dtype(op, x, dtype)
    include_initial = arguments.flag(op, "include_initial", include_initial)
    totals = reductions.scan(name, x, axis, dtype)
    if not include_initial:
        return totals
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    initial = creation.full(creation.beside(x), shape, name == "prod", dtype)
    return creation.concatenate(op, [initial, totals], axis)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis, after a 1 if ``include_initial``."""
    return _cumulative("prod", x, axis, dtype, include_initial)


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis, after a 0 if ``include_initial``."""
    return _cumulative("sum", x, axis, dtype, include_initial)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return reductions.reduce("max", x, axis, keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean. Integers give the default float."""
    return statistics.mean(x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return reductions.reduce("min", x, axis, keepdims)


def prod(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The product. Small integers widen to the default size unless ``dtype`` is given."""
    return statistics.total("prod", x, axis, dtype, keepdims)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return reductions.variance("std", x, axis, correction, keepdims)


def sum(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The sum. Small integers widen to the default size unless ``dtype`` is given."""
    return statistics.total("sum", x, axis, dtype, keepdims)


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The sum of squared distances from the mean, divided by their count less ``correction``."""
    return reductions.variance("var", x, axis, correction, keepdims)
