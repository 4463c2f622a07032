"""Reductions and scans beyond the standard. Those named nan... skip NaN."""

from __future__ import annotations

import math
from typing import Any

from .._array import Array
from .._dtypes import DType
from .._kernels import functions
from .._ops import elementwise, reductions, statistics, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from .._standard.composites import composite
from .._standard.statistics import Axes, Mask, cumulative_prod, cumulative_sum, max, min
from ..errors import InvalidArgumentError

__all__ = [
    "amax",
    "amin",
    "cumprod",
    "cumsum",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "ptp",
]

amax, amin = max, min
_NEVER_CHOSEN = {"max": -math.inf, "min": math.inf}


def is_nan(x: Array) -> Array:
    return apply(functions.isnan, x)


def _without_nan(op: str, a: Any, stand_in: float) -> Array:
    x = as_tensor(op, a)
    return elementwise.where(is_nan(x), stand_in, x) if x.dtype.kind in "fc" else x


@composite
def _range(x: Array, axis: Axes, keepdims: bool) -> Array:
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


def ptp(a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """The largest element less the smallest."""
    return statistics.into("ptp", _range(as_tensor("ptp", a), axis, keepdims), out)


def cumsum(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """`cumulative_sum`, of the flattened array if no axis is given."""
    x = as_tensor("cumsum", a)
    return cumulative_sum(views.flatten(x) if axis is None else x, axis=axis, dtype=dtype, out=out)


def cumprod(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """`cumulative_prod`, of the flattened array if no axis is given."""
    x = as_tensor("cumprod", a)
    return cumulative_prod(views.flatten(x) if axis is None else x, axis=axis, dtype=dtype, out=out)


def nancumsum(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """`cumsum` with 0 for each NaN."""
    return cumsum(_without_nan("nancumsum", a, 0), axis, dtype, out)


def nancumprod(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """`cumprod` with 1 for each NaN."""
    return cumprod(_without_nan("nancumprod", a, 1), axis, dtype, out)


@composite
def _total(name: str, x: Array, axis: Axes, dtype: DType, *options: Any) -> Array:
    terms = _without_nan(name, x, int(name == "prod"))
    return statistics.fold(name, terms, axis, dtype, None, *options)


def nansum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The sum without the NaNs."""
    x = as_tensor("nansum", a)
    dtype = statistics.total_dtype("nansum", x, dtype, out)
    return statistics.into("nansum", _total("sum", x, axis, dtype, keepdims, initial, where), out)


def nanprod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The product without the NaNs."""
    x = as_tensor("nanprod", a)
    dtype = statistics.total_dtype("nanprod", x, dtype, out)
    return statistics.into("nanprod", _total("prod", x, axis, dtype, keepdims, initial, where), out)


@composite
def _extreme(name: str, x: Array, axis: Axes, keepdims: bool, initial: Any, where: Mask) -> Array:
    if x.dtype.kind not in "fc":
        return statistics.fold(name, x, axis, None, None, keepdims, initial, where)
    has_start = initial is not None and initial == initial
    start = initial if initial is None or has_start else _NEVER_CHOSEN[name]
    terms = _without_nan(name, x, _NEVER_CHOSEN[name])
    found = statistics.fold(name, terms, axis, None, None, keepdims, start, where)
    if has_start:
        return found
    is_empty = statistics.fold("all", is_nan(x), axis, None, None, keepdims, None, where)
    return elementwise.where(is_empty, math.nan, found)


def nanmax(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The largest element that is not NaN, or NaN if there is none."""
    found = _extreme("max", as_tensor("nanmax", a), axis, keepdims, initial, where)
    return statistics.into("nanmax", found, out)


def nanmin(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
) -> Array:
    """The smallest element that is not NaN, or NaN if there is none."""
    found = _extreme("min", as_tensor("nanmin", a), axis, keepdims, initial, where)
    return statistics.into("nanmin", found, out)


def _locate(name: str, a: Array, axis: int | None, out: Array | None, keepdims: bool) -> Array:
    op = f"nanarg{name}"
    x = as_tensor(op, a)
    statistics.require_integer_out(op, out)
    # Recorded before the check waits, so that both take one pass.
    found = reductions.locate(
        f"arg{name}", _without_nan(op, x, _NEVER_CHOSEN[name]), axis, keepdims
    )
    if x.size and x.dtype.kind in "fc":
        if reductions.any_true(reductions.reduce("all", is_nan(x), axis, False)):
            raise InvalidArgumentError(op, "all the elements of a slice are NaN")
    return statistics.into(op, found, out)


def nanargmax(
    a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first maximum, with -inf for each NaN. Nothing but NaN is an error."""
    return _locate("max", a, axis, out, keepdims)


def nanargmin(
    a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """The position of the first minimum, with inf for each NaN. Nothing but NaN is an error."""
    return _locate("min", a, axis, out, keepdims)


def nanmean(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Mask = True,
) -> Array:
    """The mean without the NaNs."""
    return statistics.mean("nanmean", a, axis, dtype, out, keepdims, where)


def nanvar(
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
    """`var` without the NaNs."""
    return statistics.variance(
        "nanvar", a, axis, dtype, out, ddof, keepdims, where, mean, correction
    )


def nanstd(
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
    """The square root of `nanvar`."""
    return statistics.variance(
        "nanstd", a, axis, dtype, out, ddof, keepdims, where, mean, correction
    )
