"""Manipulation functions."""

from __future__ import annotations

import math
from typing import Any

from .. import _layout
from .._array import Array
from .._core import tensor, tracking, transfer
from .._core.devices import HOST
from .._engines.cpu.host import with_room
from .._ops import (
    arguments,
    creation,
    elementwise,
    indexing,
    manipulation,
    ordering,
    reductions,
    views,
)
from .._ops.arguments import as_tensor
from ..errors import AxisError, InvalidArgumentError, ShapeError

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "moveaxis",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "unstack",
]


def broadcast_arrays(*arrays: Array, subok: bool = False) -> tuple[Array, ...]:
    """Views of the arrays in their common shape. Unlike NumPy's, those that repeat are read-only."""
    op = "broadcast_arrays"
    parts = transfer.together(op, *(as_tensor(op, x) for x in arrays))[2]
    shape = _layout.broadcast_shapes(op, [x.shape for x in parts])
    return tuple(views.broadcast(op, x, shape) for x in parts)


def broadcast_shapes(*shapes: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """The shape to which all of ``shapes`` broadcast."""
    op = "broadcast_shapes"
    return _layout.broadcast_shapes(op, [arguments.shape(op, shape) for shape in shapes])


def broadcast_to(array: Array, shape: tuple[int, ...], subok: bool = False) -> Array:
    """A view in ``shape``. It is read-only if it repeats elements; NumPy's always is."""
    op = "broadcast_to"
    return views.broadcast(op, as_tensor(op, array), arguments.shape(op, shape))


def concat(
    arrays: tuple[Array, ...] | list[Array],
    /,
    axis: int | None = 0,
    out: Array | None = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Array:
    """The arrays joined along an existing axis, or flattened and joined."""
    return manipulation.concat("concat", arrays, axis, out, dtype, casting)


def expand_dims(a: Array, axis: int | tuple[int, ...] = 0) -> Array:
    """A view with new axes of extent 1 at these positions of the result."""
    x, added = as_tensor("expand_dims", a), arguments.integers("expand_dims", "axis", axis)
    return views.expand(x, arguments.axes("expand_dims", added, x.ndim + len(added)))


def flip(m: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """A view in reverse order along these axes, or all."""
    x = as_tensor("flip", m)
    return views.flip(x, arguments.axes("flip", axis, x.ndim))


def moveaxis(a: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...]) -> Array:
    """A view with some axes in new positions, and the others in their order."""
    x = as_tensor("moveaxis", a)
    sources, places = (arguments.axes("moveaxis", axes, x.ndim) for axes in (source, destination))
    if len(sources) != len(places):
        raise AxisError(
            "moveaxis", f"source {source} and destination {destination} differ in length"
        )
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return views.permute(x, order)


def permute_dims(a: Array, axes: tuple[int, ...] | None = None) -> Array:
    """A view whose axis ``i`` is axis ``axes[i]`` of ``a``. By default the axes are reversed."""
    x = as_tensor("permute_dims", a)
    if axes is None:
        return views.reverse_axes(x)
    return views.permute(x, arguments.permutation("permute_dims", axes, x.ndim))


def repeat(a: Array, repeats: int | Array, axis: int | None = None) -> Array:
    """Each slice along an axis, or each flattened element, so many times in a row."""
    x, axis = manipulation.along("repeat", a, axis)
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    counts = manipulation.whole_numbers("repeat", repeats)
    if counts.size == 1:
        times = arguments.count("repeat", "repeats", counts.item())
        spread = views.broadcast(
            "repeat", views.expand(x, [axis + 1]), (*before, extent, times, *after)
        )
        return views.reshape(spread, (*before, extent * times, *after), copy=True)
    if counts.shape != (extent,):
        raise ShapeError("repeat", f"repeats of shape {counts.shape} do not suit extent {extent}")
    graph, placed, (x, counts) = transfer.together("repeat", x, counts)
    is_negative, counts = (counts < 0).any(), elementwise.cast(counts, graph.engine.index_dtype)
    total = int(elementwise.where(is_negative, -1, counts.sum()))  # one wait tells both
    if total < 0:
        raise InvalidArgumentError("repeat", "repeats must not be negative, nor overflow in all")
    graph.engine.require_room("repeat", total * math.prod(before + after), x.dtype)
    if graph is HOST and not tracking.follows(x):
        repeated = with_room("repeat", tensor.host_array(x).repeat, tensor.host_array(counts), axis)
        return tensor.from_numpy(repeated, placed)
    ends, steps = (
        reductions.scan("sum", counts, 0, counts.dtype),
        creation.iota(creation.Place(graph, placed), total),
    )
    return indexing.take(
        "repeat", x, ordering.search("repeat", ends, steps, True), axis, checked=True
    )


def reshape(
    a: Array, shape: int | tuple[int, ...], order: str | None = "C", *, copy: bool | None = None
) -> Array:
    """The same elements, read in ``order``, in another shape; a view where that is possible."""
    return manipulation.reshape(a, shape, copy, order)


def roll(
    a: Array, shift: int | tuple[int, ...], axis: int | tuple[int, ...] | None = None
) -> Array:
    """The elements shifted along these axes, or flattened; those that leave come round again."""
    return manipulation.roll(a, shift, axis)


def squeeze(a: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """A view without these axes, which must have extent 1, or without all such axes."""
    return as_tensor("squeeze", a).squeeze(axis)


def stack(
    arrays: tuple[Array, ...] | list[Array],
    axis: int = 0,
    out: Array | None = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Array:
    """Arrays of one shape, joined along a new axis."""
    return manipulation.stack(arrays, axis, out, dtype, casting)


def tile(A: Array, reps: int | tuple[int, ...]) -> Array:
    """``A`` repeated so many times along each axis."""
    counts = arguments.shape("tile", reps)
    x = manipulation.with_rank(as_tensor("tile", A), len(counts))
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, x.shape))
    spread = views.broadcast("tile", views.expand(x, range(0, 2 * x.ndim, 2)), sum(pairs, ()))
    return views.reshape(spread, tuple(count * extent for count, extent in pairs), copy=True)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view of each slice along an axis. Those of a vector are its elements, which are values."""
    x = as_tensor("unstack", x)
    axis = arguments.axis("unstack", axis, x.ndim)
    return tuple(tensor.as_value(views.select(x, axis, index)) for index in range(x.shape[axis]))
