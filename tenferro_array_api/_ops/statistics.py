"""The reductions with all of NumPy's options, from the user's own arguments on."""

from __future__ import annotations

import math
from typing import Any, Final

from .. import _dtypes as dtypes
from .._core import tensor
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import functions, reducers
from ..errors import DTypeError, InvalidArgumentError
from . import arguments, creation, elementwise, outputs, reductions, views
from .arguments import as_tensor
from .elementwise import apply

_EXTREMES: Final = ("max", "min")


def into(op: str, result: Tensor, out: Any) -> Result:
    """As in NumPy, the ``out`` of a reduction may have any dtype."""
    return result if out is None else outputs.stored(op, result, out, "unsafe")


def _mask(op: str, x: Tensor, where: Any) -> Result:
    """Which terms of ``x`` count."""
    return views.broadcast(op, outputs.mask(op, where), x._layout.shape)


def total_dtype(op: str, x: Tensor, dtype: Any, out: Any) -> DType:
    """A floating ``out`` that is wider than the usual total widens it. Integers wrap around alike."""
    usual = reductions.total_dtype(op, x, dtype)
    if out is None or dtype is not None or not hasattr(out, "dtype"):
        return usual
    wanted = dtypes.as_dtype(op, out.dtype)
    if wanted.kind in "iu" and usual.kind in "iu" and wanted.itemsize < usual.itemsize:
        return wanted
    return dtypes.promote(usual, wanted) if wanted.kind in "fc" else usual


def fold(
    name: str,
    given: object,
    axis: object,
    dtype: object,
    out: object,
    keepdims: object,
    initial: object,
    where: object,
) -> Result:
    """sum, prod, max, min, any or all. ``initial`` is None if there is none."""
    x: Tensor = as_tensor(name, given)
    if name == "sum" or name == "prod":
        chosen = total_dtype(name, x, dtype, out)
    else:
        chosen = x._dtype if name in _EXTREMES else dtypes.bool_
    return fold_as(name, x, axis, chosen, out, keepdims, initial, where)


def fold_as(
    name: str,
    x: Tensor,
    axis: object,
    chosen: DType,
    out: object,
    keepdims: object,
    initial: object,
    where: object,
) -> Result:
    """By any reducer, in the ``chosen`` dtype."""
    if where is not True:
        if initial is None and name in _EXTREMES:
            raise InvalidArgumentError(name, "where needs an initial value too")
        neutral = x._dtype.type(reducers.reducer(name, x._dtype).neutral[0])
        x = elementwise.where(_mask(name, x, where), x, neutral)
    if initial is None:
        return into(name, reductions.reduce(name, x, axis, keepdims, chosen), out)
    return into(name, _fold_from(name, x, axis, keepdims, chosen, initial), out)


def _fold_from(
    name: str, x: Tensor, axis: object, keepdims: object, dtype: DType, initial: Any
) -> Result:
    at, axes = creation.beside(x), reductions.sorted_axes(name, x, axis)
    keeps = arguments.flag(name, "keepdims", keepdims)
    first: Tensor = creation.filled(name, at, (), initial, dtype, dtype)
    if not x._layout.size:
        shape = reductions.result_shape(x, axes, keeps)
        return tensor.as_value(views.dense_copy(views.broadcast(name, first, shape)))
    function = reducers.reducer(name, dtype).function
    assert function is not None
    return apply(function, first, reductions.fold(name, x, axes, keeps, dtype))


def require_integer_out(op: str, out: Any) -> None:
    if out is not None and getattr(out, "dtype", dtypes.int64).kind not in "iu":
        raise DTypeError(op, f"out must hold integers, got {out.dtype}")


def locate(name: str, given: object, axis: object, out: Any, keepdims: object) -> Result:
    """argmax or argmin."""
    require_integer_out(name, out)
    return into(name, reductions.locate(name, given, axis, keepdims), out)


def _in_floats(op: str, x: Tensor, dtype: object) -> Result:
    """In a floating ``dtype``, if one is given."""
    if dtype is None:
        return x
    chosen = reductions.total_dtype(op, x, dtype)
    return elementwise.cast(x, chosen) if chosen.kind in "fc" else x


def _truncated(op: str, moment: Tensor, dtype: object) -> Result:
    """In a ``dtype`` that is not floating, if one is given."""
    if dtype is None or (chosen := dtypes.as_dtype(op, dtype)).kind in "fc":
        return moment
    return elementwise.cast(moment, chosen)


def _masked_moment(
    op: str, x: Tensor, axis: object, correction: object, keepdims: object, where: object
) -> Result:
    """Terms that do not count become NaN, which is skipped. A NaN that counts is put back."""
    mask, x = _mask(op, x, where), reductions.as_floating(x)
    name = op if op.startswith("nan") else f"nan{op}"
    terms = elementwise.where(mask, x, math.nan)
    found = reductions.moment_without_nan(name, terms, axis, correction, keepdims)
    if name == op:
        return found
    is_nan = apply(functions.logical_and, mask, apply(functions.isnan, x))
    return elementwise.where(reductions.reduce("any", is_nan, axis, keepdims), math.nan, found)


def mean(
    op: str,
    given: object,
    axis: object,
    dtype: object,
    out: object,
    keepdims: object,
    where: object,
) -> Result:
    """mean or nanmean."""
    x: Tensor = _in_floats(op, as_tensor(op, given), dtype)
    if out is not None and x._dtype.kind in "fc":
        x = elementwise.cast(x, total_dtype(op, x, dtype, out))
    if where is not True:
        found = _masked_moment(op, x, axis, 0, keepdims, where)
    elif op == "mean":
        found = reductions.mean(x, reductions.sorted_axes(op, x, axis), keepdims)
    else:
        found = reductions.moment_without_nan(op, x, axis, 0, keepdims)
    return into(op, _truncated(op, found, dtype), out)


def _spread_about(
    op: str,
    x: Tensor,
    centre: object,
    axis: object,
    correction: object,
    keepdims: object,
    where: object,
) -> Result:
    """The variance or its root, with a ``centre`` that is taken for the mean."""
    x = reductions.as_floating(x)
    offsets = apply(functions.subtract, x, centre)
    dtype, offsets = offsets._dtype, elementwise.as_computed(offsets)
    counts = _mask(op, offsets, where)
    if op.startswith("nan"):
        counts = elementwise.where(apply(functions.isnan, x), False, counts)
    squares = apply(functions.magnitude_squared, offsets)
    count = fold("sum", counts, axis, squares._dtype, None, keepdims, None, True)
    freedom = apply(functions.subtract, count, arguments.real(op, "correction", correction))
    freedom = elementwise.where(apply(functions.greater, freedom, 0), freedom, math.nan)
    summed = fold("sum", squares, axis, None, None, keepdims, None, counts)
    found = apply(functions.divide, summed, freedom)
    return elementwise.rounded(apply(functions.sqrt, found) if op.endswith("std") else found, dtype)


def variance(
    op: str,
    given: object,
    axis: object,
    dtype: object,
    out: object,
    ddof: object,
    keepdims: object,
    where: object,
    centre: object,
    correction: object,
) -> Result:
    """var, std, nanvar or nanstd."""
    x: Tensor = _in_floats(op, as_tensor(op, given), dtype)
    if correction is None:
        correction = ddof
    elif arguments.real(op, "ddof", ddof):
        raise InvalidArgumentError(op, "ddof and correction are one option; give only one of them")
    if centre is not None:
        found = _spread_about(op, x, centre, axis, correction, keepdims, where)
    elif where is not True:
        found = _masked_moment(op, x, axis, correction, keepdims, where)
    elif op.startswith("nan"):
        found = reductions.moment_without_nan(op, x, axis, correction, keepdims)
    else:
        found = reductions.variance(op, x, axis, correction, keepdims)
    return into(op, _truncated(op, found, dtype), out)
