"""What the numeric chapters ask of their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import transfer
from .._dtypes import DType
from .._kernels import functions
from .._ops import arguments, elementwise, views
from .._ops.arguments import as_tensor
from ..errors import DTypeError, ShapeError


def operand(op: str, value: Any) -> Any:
    """A Python number stays one, since it takes the precision of what it meets."""
    return value if type(value) in dtypes.OF_PYTHON_TYPE else as_tensor(op, value)


def gathered(op: str, *values: Any, optional: Sequence[Any] = ()) -> list[Any]:
    """As arrays on one device, and placed if one of them is. Those that are ``optional`` follow."""
    arrays = [as_tensor(op, value) for value in values]
    arrays += [None if value is None else as_tensor(op, value) for value in optional]
    graph, placed = transfer.meeting_place(op, arrays)
    found = [transfer.bring(op, x, graph) for x in arrays]
    return [x if x is None or x._placed is placed else _as_placed(x) for x in found]


def _as_placed(x: Array) -> Array:
    view = views.reshape(x, x.shape)
    view._placed = True
    return view


def common_dtype(x: Array, *others: Array | DType) -> DType:
    given = [other.dtype if isinstance(other, Array) else other for other in others]
    return dtypes.promote(x.dtype, *given)


def widened(x: Array) -> Array:
    """In the widest real or complex float."""
    return elementwise.cast(x, common_dtype(x, dtypes.float64))


def by_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """A function of real arrays, applied to each part of a complex one."""
    if x.dtype.kind != "c":
        return function(x)
    real, imag = (function(elementwise.apply(f, x)) for f in (functions.real, functions.imag))
    dtype = dtypes.complex_of(real.dtype)
    return elementwise.apply(functions.complex_pair, elementwise.cast(real, dtype), imag)


def vector(op: str, value: Any) -> Array:
    """A number becomes a vector of one element."""
    x = as_tensor(op, value)
    return arguments.with_rank(op, x, 1, 1) if x.ndim else views.flatten(x)


def part(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """``x[start:stop]`` along an axis."""
    return x[(*[slice(None)] * axis, slice(start, stop))]


def spread_weights(op: str, weights: Array, x: Array, axis: Any) -> Array:
    """Weights with the shape of ``x``, or of its axes ``axis``, as a view with the shape of ``x``."""
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise DTypeError(op, f"weights of shape {weights.shape} need an axis of shape {x.shape}")
    axes = arguments.axes(op, axis, x.ndim)
    if weights.shape != (wanted := tuple(x.shape[n] for n in axes)):
        raise ShapeError(op, f"weights must have shape {wanted} or {x.shape}, got {weights.shape}")
    in_order = views.permute(weights, [axes.index(n) for n in sorted(axes)])
    others = [n for n in range(x.ndim) if n not in axes]
    return views.broadcast(op, views.expand(in_order, others), x.shape)
