"""Adding, removing and overwriting elements, as in NumPy."""

from __future__ import annotations

import math
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor, transfer
from .._ops import (
    arguments,
    arithmetic,
    creation,
    elementwise,
    flat,
    indexing,
    manipulation,
    memory,
    orders,
    outputs,
    positions,
    reductions,
    views,
)
from .._ops.arguments import as_tensor
from .._standard.data_types import result_type
from .._standard.sorting import argsort
from ..errors import DTypeError, IndexingError, ShapeError

__all__ = ["copyto", "delete", "insert", "resize", "trim_zeros"]


def _along(axis: int, key: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, key)


def _spliced(op: str, x: Array, axis: int, start: int, stop: int, *middle: Array) -> Array:
    """With ``middle`` in place of what lies from ``start`` to ``stop``."""
    ends = x[_along(axis, slice(start))], x[_along(axis, slice(stop, None))]
    return creation.concatenate(op, [ends[0], *middle, ends[1]], axis, None, orders.shared([x]))


def _position(op: str, index: Any, extent: int, highest: int) -> int:
    number = arguments.integer(op, "the index", index)
    if not -extent <= number <= highest:
        raise IndexingError(op, f"index {number} is out of bounds for an axis of size {extent}")
    return number + extent if number < 0 else number


def _all_but(x: Array, count: int, key: Any) -> Array:
    mask = creation.full(creation.beside(x), (count,), True, dtypes.bool_)
    mask[key] = False
    return mask


def _between_steps(x: Array, axis: int, dropped: range) -> Array:
    """Each slice comes from as far on as slices were dropped before it."""
    at, extent, gap = creation.beside(x), x.shape[axis], min(dropped.step, x.shape[axis] + 1) - 1
    places = creation.iota(at, extent - len(dropped))
    places = elementwise.cast(places, creation.position_dtype(at.graph, extent))
    before = arithmetic.clip((places - dropped.start) // gap + 1, 0, len(dropped))
    return indexing.take("delete", x, places + before, axis, checked=True)


def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    """A new array without the slices that an index, indices, a slice or a mask pick along an axis."""
    op = "delete"
    x, axis = manipulation.along(op, arr, axis)
    extent = x.shape[axis]
    if type(obj) is int:
        start = _position(op, obj, extent, extent - 1)
        return _spliced(op, x, axis, start, start + 1)
    if isinstance(obj, slice):
        if obj.step is None and (run := range(extent)[obj]):
            return _spliced(op, x, axis, run.start, run.stop)
        if abs((run := range(extent)[obj]).step) > 1 and run:
            return _between_steps(x, axis, run if run.step > 0 else run[::-1])
    elif (given := as_tensor(op, obj)).dtype.kind != "b":
        obj = manipulation.whole_numbers(op, obj)
    elif given.shape != (extent,):
        raise ShapeError(op, f"a mask must have shape {(extent,)}, got {given.shape}")
    return x[_along(axis, _all_but(x, extent, obj))]


def _insertion_points(obj: Any, extent: int) -> Array:
    if isinstance(obj, slice):
        obj = range(extent)[obj]
    if as_tensor("insert", obj).dtype.kind == "b":
        return positions.true_positions(arguments.with_rank("insert", obj, 1, 1))
    points = manipulation.whole_numbers("insert", obj)
    if points.ndim > 1:
        raise ShapeError("insert", f"the indices must be one or a vector, got shape {points.shape}")
    return points


def _spread(x: Array, axis: int, is_old: Array) -> Array:
    """With the slices at the true places along an axis, in turn. The others hold anything."""
    at = creation.beside(x)
    if not x.size:
        return creation.empty(at, (*x.shape[:axis], is_old.size, *x.shape[axis + 1 :]), x.dtype)
    counts = reductions.scan("sum", is_old, 0, creation.position_dtype(at.graph, is_old.size))
    return indexing.take("insert", x, counts - 1, axis, checked=True)


def insert(arr: Array, obj: Any, values: Any, axis: int | None = None) -> Array:
    """A new array with ``values`` before the slices at these indices along an axis."""
    op = "insert"
    x, axis = manipulation.along(op, arr, axis)
    extent = x.shape[axis]
    points = _insertion_points(obj, extent)
    x = transfer.bring(op, x, transfer.meeting_place(op, (x, points, values))[0])
    new = flat.values_for(op, x, values)
    if points.size == 1:
        start = _position(op, points.item(), extent, extent)
        new = manipulation.with_rank(new, x.ndim)
        new = new if points.ndim else views.move_axis(new, 0, axis)
        shape = (*x.shape[:axis], new.shape[axis], *x.shape[axis + 1 :])
        return _spliced(op, x, axis, start, start, views.broadcast(op, new, shape))
    points = elementwise.cast(transfer.bring(op, points, x._graph), x._graph.engine.index_dtype)
    if reductions.any_true((points < -extent) | (points > extent)):
        raise IndexingError(op, f"an index is out of bounds for an axis of size {extent}")
    points, at = elementwise.where(points < 0, points + extent, points), creation.beside(x)
    points[argsort(points)] += creation.iota(at, points.size)  # each makes way for those before
    result = _spread(x, axis, _all_but(x, extent + points.size, points))
    result[_along(axis, points)] = new
    return result


def resize(a: Array, new_shape: int | tuple[int, ...]) -> Array:
    """A new array of that shape, filled with the elements of ``a`` over and over, or with zeros."""
    x, shape = as_tensor("resize", a), arguments.shape("resize", new_shape)
    if not x.size:
        return tensor.variable(creation.full(creation.beside(x), shape, 0, x.dtype, "resize"))
    return memory.owning(views.reshape(flat.repeated(views.flatten(x), math.prod(shape)), shape))


def trim_zeros(filt: Any, trim: str = "fb", axis: int | tuple[int, ...] | None = None) -> Any:
    """A view without the all-zero slices at the "f"ront and the "b"ack of these axes, or of all."""
    op = "trim_zeros"
    x, sides = as_tensor(op, filt), trim.lower() if isinstance(trim, str) else trim
    arguments.choice(op, "trim", sides, "fb", "bf", "f", "b")
    key = [slice(None)] * x.ndim
    for number in arguments.axes(op, axis, x.ndim):
        others = tuple(other for other in range(x.ndim) if other != number)
        used = reductions.reduce("any", x, others, False, dtypes.bool_)
        ends = [used.any(), used.argmax(), used[::-1].argmax()] if used.size else [False]
        if ends[0]:
            start, stop = int(ends[1]), len(used) - int(ends[2])
            key[number] = slice(start if "f" in sides else None, stop if "b" in sides else None)
        else:
            key[number] = slice(0)
    if x.ndim == 1 and isinstance(filt, list | tuple):
        return filt[key[0]]
    return x[tuple(key)] if key else filt


def copyto(dst: Array, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Write ``src``, broadcast, into ``dst`` wherever ``where`` is true."""
    op = "copyto"
    x = flat.target(op, dst)
    is_weak = type(src) in dtypes.OF_PYTHON_TYPE
    source = src if is_weak else as_tensor(op, src)
    own = result_type(x, src) if is_weak else source.dtype
    outputs.require_cast(op, own, x.dtype, casting, "source")
    if own.kind == "c" and x.dtype.kind not in "bc":
        source = source.real
    if where is not True:
        mask = as_tensor(op, where)
        if mask.dtype.kind != "b" and hasattr(where, "dtype"):
            raise DTypeError(op, f"where must be boolean, got {mask.dtype}")
        mask = views.broadcast(op, outputs.beside(op, mask, x), x.shape)
        source = elementwise.where(
            elementwise.cast(mask, dtypes.bool_), flat.values_for(op, x, source), x
        )
    x[...] = source
