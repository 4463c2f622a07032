"""Reading and writing by index, beyond the standard, as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._core import tensor, transfer
from .._ops import (
    arguments,
    assignment,
    creation,
    elementwise,
    flat,
    indexing,
    manipulation,
    nested,
    orders,
    outputs,
    positions,
    views,
)
from .._ops.arguments import as_tensor
from .._standard.creation import arange, full
from .._standard.data_types import result_type
from .._standard.indexing import integer_indices, within
from .._standard.searching import nonzero
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .creation import tri

__all__ = [
    "choose",
    "compress",
    "diag_indices",
    "diag_indices_from",
    "extract",
    "fill_diagonal",
    "ix_",
    "mask_indices",
    "place",
    "put",
    "put_along_axis",
    "putmask",
    "ravel_multi_index",
    "select",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]

Indices = tuple[Array, ...]


def put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write the values ``v``, repeated as needed, at flat indices. ``mode`` is that of `take`."""
    x = flat.target("put", a)
    places, values = views.flatten(within("put", ind, x.size, mode)), flat.values_for("put", x, v)
    if values.size:
        flat.put(x, places, flat.cycled(values, places.size))


def put_along_axis(arr: Array, indices: Array, values: Any, axis: int | None = -1) -> None:
    """Write ``values`` where `take_along_axis` would read."""
    op = "put_along_axis"
    x, indices = flat.target(op, arr), integer_indices(op, indices)
    if axis is None:
        return flat.put(x, arguments.with_rank(op, indices, 1, 1), values)
    axis = arguments.axis(op, axis, x.ndim)
    selection = indexing.along_axis(op, x, indices, axis)
    positions.require_in_bounds(indices, axis, x.shape[axis])
    return assignment.write(op, selection, values, checked=True)


def _truth(op: str, condition: Any) -> Array:
    return elementwise.cast(as_tensor(op, condition), dtypes.bool_)


def _masked_write(op: str, given: Any, mask: Any, values: Any) -> tuple[Array, Array, Array]:
    """The target, the mask in its shape, and the values in its dtype."""
    x, mask = flat.target(op, given), _truth(op, mask)
    if mask.size != x.size:
        raise ShapeError(op, f"the mask has {mask.size} elements, and the array {x.size}")
    if getattr(values, "ndim", 0):
        outputs.require_cast(op, as_tensor(op, values).dtype, x.dtype, "safe", "values")
    return x, views.reshape(outputs.beside(op, mask, x), x.shape), flat.values_for(op, x, values)


def putmask(a: Array, mask: Array, values: Any) -> None:
    """Where ``mask`` is true, write what ``values``, repeated as needed, has at that flat index."""
    x, mask, values = _masked_write("putmask", a, mask, values)
    if values.size:
        x[...] = elementwise.where(mask, views.reshape(flat.cycled(values, x.size), x.shape), x)


def place(arr: Array, mask: Array, vals: Any) -> None:
    """Where ``mask`` is true, write the values in turn, repeated as needed."""
    x, mask, values = _masked_write("place", arr, mask, vals)
    if values.size == 1:
        x[mask] = views.reshape(values, ())
    elif count := positions.true_positions(mask).size:
        if not values.size:
            raise InvalidArgumentError("place", "there are no values to write")
        x[mask] = flat.cycled(values, count)


def _require_equal_sides(op: str, x: Array) -> None:
    if len(set(x.shape)) > 1:
        raise ShapeError(op, f"all axes must have one extent, got shape {x.shape}")


def fill_diagonal(a: Array, val: Any, wrap: bool = False) -> None:
    """Write values, repeated as needed, on the main diagonal. ``wrap`` restarts it in a tall matrix."""
    op = "fill_diagonal"
    x = arguments.with_rank(op, flat.target(op, a), 2)
    if x.ndim > 2:
        _require_equal_sides(op, x)
    values = flat.values_for(op, x, val)
    if arguments.flag(op, "wrap", wrap) and x.shape[0] > x.shape[1] > 0:
        put(x, arange(0, x.size, x.shape[1] + 1, like=x), values)
    elif values.size:
        line = _layout.strided((min(x.shape),), (sum(x._layout.strides),))
        tensor.alias(x, line, x._offset)[...] = flat.cycled(values, line.size)


def _in_common(op: str, choices: Sequence[Any], beside: Sequence[Array]) -> list[Array]:
    """As arrays of one dtype, where they meet these others. Python scalars count by their kind."""
    given = [x if type(x) in dtypes.OF_PYTHON_TYPE else as_tensor(op, x) for x in choices]
    at = creation.Place(*transfer.meeting_place(op, [*given, *beside]))
    dtype = result_type(*given)
    return [
        elementwise.cast(transfer.bring(op, x, at.graph), dtype)
        if isinstance(x, Array)
        else creation.full(at, (), x, dtype, op)
        for x in given
    ]


def _require_below(op: str, pairs: Sequence[tuple[Array, int]]) -> None:
    """That each array of indices lies in its extent. The device is waited for once."""
    outside: Any = False
    for indices, extent in pairs:
        outside = ((indices < 0) | (indices >= extent)).any() | outside
    if outside:
        extents = [extent for _, extent in pairs]
        raise InvalidArgumentError(op, f"an index is negative or out of bounds for {extents}")


def choose(a: Array, choices: Any, out: Array | None = None, mode: str = "raise") -> Array:
    """For each element, that of the choice which ``a`` numbers. ``mode`` is that of `take`."""
    op = "choose"
    is_listed = isinstance(choices, list | tuple)
    choices = choices if is_listed else arguments.with_rank(op, choices, 1)
    if not len(choices):
        raise InvalidArgumentError(op, "at least one choice is needed")
    picks = within(op, a, len(choices), mode)
    if mode == "raise":
        _require_below(op, [(picks, len(choices))])
    if is_listed and not all(type(x) in dtypes.OF_PYTHON_TYPE for x in choices):
        result, *others = _in_common(op, choices, [picks])
        for number, other in enumerate(others or [result], 1):
            result = elementwise.where(picks == number, other, result)
    else:
        table = as_tensor(op, choices)
        shape = _layout.broadcast_shapes(op, [picks.shape, table.shape[1:]])
        table = views.broadcast(op, views.move_axis(table, 0, -1), (*shape, len(table)))
        picks = views.broadcast(op, picks, shape)[..., None]
        result = indexing.take_along_axis(op, table, picks, len(shape), checked=True)[..., 0]
    return outputs.stored(op, tensor.as_value(result), out, "unsafe")


def select(condlist: Sequence[Array], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """For each element, the choice of the first condition that holds there, or else ``default``."""
    op = "select"
    conditions: list[Any] = manipulation.parts_of(op, condlist)
    if len(conditions) != len(choicelist):
        raise ShapeError(op, f"{len(conditions)} conditions have {len(choicelist)} choices")
    if any(condition.dtype.kind != "b" for condition in conditions):
        raise DTypeError(op, f"conditions must be boolean, got {nested.common_dtype(conditions)}")
    *choices, result = _in_common(op, [*choicelist, default], conditions)
    for condition, choice in zip(conditions[::-1], choices[::-1]):
        result = elementwise.where(condition, choice, result)
    return tensor.variable(result)


def compress(
    condition: Array, a: Array, axis: int | None = None, out: Array | None = None
) -> Array:
    """The slices along an axis, or the flattened elements, for which a vector is true."""
    op = "compress"
    x, axis = manipulation.along(op, a, axis)
    mask = _truth(op, arguments.with_rank(op, condition, 1, 1))
    kept = elementwise.copy(positions.true_positions(mask))
    kept._placed = mask._placed
    return outputs.stored(op, indexing.take(op, x, kept, axis, mask.size <= x.shape[axis]), out)


def extract(condition: Array, arr: Array) -> Array:
    """The elements at which ``condition`` is true, with both flattened."""
    return compress(views.flatten(as_tensor("extract", condition)), arr)


def ix_(*args: Any) -> Indices:
    """Vectors of indices, or masks, each along an axis of its own, which index their whole grid."""
    lines = []
    for axis, given in enumerate(args):
        x = arguments.with_rank("ix_", given, 1, 1)
        if x.dtype.kind == "b":
            (x,) = nonzero(x)
        elif not x.size and not hasattr(given, "dtype"):
            x = elementwise.cast(x, x._graph.engine.index_dtype)
        lines.append(views.expand(x, [other for other in range(len(args)) if other != axis]))
    return tuple(lines)


def _as_positions(op: str, given: Any, size: int) -> Array:
    """Indices in a dtype that can count to ``size``."""
    x = manipulation.whole_numbers(op, given)
    dtypes.convert_scalar(op, size, x._graph.engine.index_dtype)
    return elementwise.cast(x, x._graph.engine.index_dtype)


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Array:
    """The flat indices of these indices along each axis of the shape ``dims``.

    ``mode`` is that of `take`, for all axes or for each; "raise" refuses negative indices too.
    """
    op = "ravel_multi_index"
    shape = arguments.shape(op, dims)
    modes = mode if isinstance(mode, list | tuple) else [mode] * len(shape)
    if not len(multi_index) == len(modes) == len(shape) > 0:
        raise ShapeError(op, f"shape {shape} needs an index and a mode for each axis")
    given = [_as_positions(op, x, math.prod(shape)) for x in multi_index]
    if 0 in shape and all(x.size for x in given):
        raise InvalidArgumentError(op, f"shape {shape} has no element to index")
    pairs = [(within(op, x, extent, how), extent) for x, extent, how in zip(given, shape, modes)]
    _require_below(op, [pair for pair, how in zip(pairs, modes) if how == "raise"])
    result: Any = 0
    for x, extent in pairs if orders.letter(op, order, "C", "CF") == "C" else pairs[::-1]:
        result = result * extent + x
    return result


def unravel_index(indices: Any, shape: Any, order: str = "C") -> Indices:
    """For each axis of ``shape``, the indices that these flat indices stand for."""
    op = "unravel_index"
    extents = arguments.shape(op, shape)
    places = _as_positions(op, indices, math.prod(extents))
    _require_below(op, [(places, math.prod(extents))])
    if not extents and places.ndim:
        raise ShapeError(op, "a 0-d shape takes only one index")
    step = 1 if orders.letter(op, order, "C", "CF") == "C" else -1
    return tuple(flat.unravelled(+places, extents[::step])[::step]) if extents else ()


def diag_indices(n: int, ndim: int = 2) -> Indices:
    """The indices of the main diagonal of an array with ``ndim`` axes of extent ``n``."""
    return (arange(n),) * arguments.count("diag_indices", "ndim", ndim)


def diag_indices_from(arr: Array) -> Indices:
    """The indices of the main diagonal of an array whose axes have one extent."""
    x = arguments.with_rank("diag_indices_from", arr, 2)
    _require_equal_sides("diag_indices_from", x)
    return (arange(len(x), like=x),) * x.ndim


def mask_indices(n: int, mask_func: Callable[[Array, Any], Array], k: Any = 0) -> Indices:
    """The indices at which ``mask_func(m, k)`` is not zero, for a square ``m`` of ones."""
    return nonzero(mask_func(full((n, n), 1), k))


def _triangle(rows: int, columns: int | None, k: int, upper: bool, like: Any = None) -> Indices:
    lower = tri(rows, columns, arguments.integer("triu_indices", "k", k) - upper, bool, like=like)
    return nonzero(~lower if upper else lower)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> Indices:
    """The indices on and below diagonal ``k`` of an ``n`` by ``m`` matrix."""
    return _triangle(n, m, k, False)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> Indices:
    """The indices on and above diagonal ``k`` of an ``n`` by ``m`` matrix."""
    return _triangle(n, m, k, True)


def tril_indices_from(arr: Array, k: int = 0) -> Indices:
    """The indices on and below diagonal ``k`` of a matrix."""
    x = arguments.with_rank("tril_indices_from", arr, 2, 2)
    return _triangle(x.shape[0], x.shape[1], k, False, x)


def triu_indices_from(arr: Array, k: int = 0) -> Indices:
    """The indices on and above diagonal ``k`` of a matrix."""
    x = arguments.with_rank("triu_indices_from", arr, 2, 2)
    return _triangle(x.shape[0], x.shape[1], k, True, x)
