"""Statistical functions.

``axis=None`` reduces over all axes. Only the terms at which ``where`` is true count, ``initial`` is
one more term, and ``out`` takes the result.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from .._array import Array
from .._dtypes import DType
from .._ops import arguments, creation, reductions, statistics, views
from .._ops.arguments import as_tensor
from ..errors import AxisError

__all__ = ["cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "std", "sum", "var"]

Axes: TypeAlias = int | tuple[int, ...] | None
Mask: TypeAlias = Array | bool


def _cumulative(
    name: str, x: Array, axis: Any, dtype: Any, out: Any, include_initial: bool
) -> Array:
    op = f"cumulative_{name}"
    x = as_tensor(op, x)
    if axis is None and x.ndim > 1:
        raise AxisError(op, "an array of more than one dimension needs an axis")
    x = x if x.ndim else views.flatten(x)
    axis, dtype = arguments.axis(op, axis or 0, x.ndim), statistics.total_dtype(op, x, dtype, out)
    include_initial = arguments.flag(op, "include_initial", include_initial)
    totals = reductions.scan(name, x, axis, dtype)
    if include_initial:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        initial = creation.full(creation.beside(x), shape, name == "prod", dtype)
        totals = creation.concatenate(op, [initial, totals], axis)
    return statistics.into(op, totals, out)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis, after a 1 if ``include_initial``."""
    return _cumulative("prod", x, axis, dtype, out, include_initial)


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis, after a 0 if ``include_initial``."""
    return _cumulative("sum", x, axis, dtype, out, include_initial)


def max(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The largest element, or NaN if there is one."""
    return statistics.fold("max", a, axis, None, out, keepdims, initial, where)


def mean(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Mask = True,
) -> Array:
    """The arithmetic mean. Integers give the default float."""
    return statistics.mean("mean", a, axis, dtype, out, keepdims, where)


def min(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The smallest element, or NaN if there is one."""
    return statistics.fold("min", a, axis, None, out, keepdims, initial, where)


def prod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The product. Small integers widen to the default size unless ``dtype`` is given."""
    return statistics.fold("prod", a, axis, dtype, out, keepdims, initial, where)


def std(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Mask = True,
    mean: Array | None = None,
    correction: float | None = None,
) -> Array:
    """The square root of `var`."""
    return statistics.variance("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def sum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The sum. Small integers widen to the default size unless ``dtype`` is given."""
    return statistics.fold("sum", a, axis, dtype, out, keepdims, initial, where)


def var(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Mask = True,
    mean: Array | None = None,
    correction: float | None = None,
) -> Array:
    """The sum of squared distances from the mean, over their count less ``ddof`` or ``correction``.

    If that divisor is not positive, the standard asks for NaN, where NumPy may give infinity.
    """
    return statistics.variance("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction)
