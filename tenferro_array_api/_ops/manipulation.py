"""The rearrangements that loops call most, from the user's own arguments on."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._core import tensor
from .._core.tensor import Result, Tensor
from .._kernels import functions
from .._layout import Layout
from ..errors import DTypeError, IndexTypeError, InvalidArgumentError, ShapeError
from . import arguments, creation, elementwise, indexing, nested, orders, outputs, views
from .arguments import as_tensor


def parts_of(op: str, arrays: Any) -> list[Tensor]:
    if not (isinstance(arrays, (list, tuple)) or np.iterable(arrays)):
        raise DTypeError(op, f"expected a sequence of arrays, got {type(arrays).__name__}")
    parts: list[Tensor] = [as_tensor(op, x) for x in arrays]
    if not parts:
        raise InvalidArgumentError(op, "at least one array is needed")
    return parts


def _agree_off_axis(a: Layout, b: Layout, axis: int) -> bool:
    return a.rank == b.rank and all(n == axis or a.shape[n] == b.shape[n] for n in range(a.rank))


def _is_apart(x: Tensor, target: Tensor) -> bool:
    """Whether it is on the target's device, and writing the target cannot change it."""
    is_shared = (
        x._storage is target._storage or min(x._storage.sharing, target._storage.sharing) > 0
    )
    return x._graph is target._graph and not is_shared


def _joined_into(op: str, parts: list[Tensor], axis: int, target: Tensor) -> Result:
    first, start = parts[0]._layout, 0
    total = sum([x._layout.shape[axis] for x in parts])
    outputs.require_shape(
        op, (*first.shape[:axis], total, *first.shape[axis + 1 :]), target._layout.shape
    )
    tensor.require_writable(op, target)
    for x in parts:
        elementwise.assign(op, views.narrow(target, axis, start, x._layout.shape[axis]), x)
        start += x._layout.shape[axis]
    return target


def _joined(
    op: str, parts: list[Tensor], axis: int, order: str, out: object, dtype: object, casting: object
) -> Result:
    if out is None and dtype is None and casting == "same_kind":
        return creation.concatenate(op, parts, axis, None, order)
    target = outputs.destination(op, out)
    if target is not None and dtype is not None:
        raise DTypeError(op, "give either out or dtype, not both")
    given = dtype if target is None else target.dtype
    wanted = nested.common_dtype(parts) if given is None else dtypes.as_dtype(op, given)
    for x in parts:
        outputs.require_cast(op, x._dtype, wanted, casting, "input")
    if wanted.kind not in "bc":
        parts = [elementwise.apply(functions.real, x) if x._dtype.kind == "c" else x for x in parts]
    if isinstance(target, Tensor) and all(_is_apart(x, target) for x in parts):
        return _joined_into(op, parts, axis, target)
    joined = creation.concatenate(op, parts, axis, given, order)
    return outputs.stored(op, joined, target)


def concat(
    op: str,
    arrays: object,
    given_axis: object,
    out: object = None,
    dtype: object = None,
    casting: object = "same_kind",
) -> Result:
    parts = parts_of(op, arrays)
    if given_axis is None:
        parts, given_axis = [views.flatten(x) for x in parts], 0
    first = parts[0]._layout
    axis = arguments.axis(op, given_axis, first.rank)
    if not all(_agree_off_axis(x._layout, first, axis) for x in parts):
        raise ShapeError(op, f"shapes {[x._layout.shape for x in parts]} differ off axis {axis}")
    return _joined(op, parts, axis, orders.shared(parts), out, dtype, casting)


def stack(
    arrays: object,
    given_axis: object,
    out: object = None,
    dtype: object = None,
    casting: object = "same_kind",
) -> Result:
    parts = parts_of("stack", arrays)
    first = parts[0]._layout
    if any(x._layout.shape != first.shape for x in parts):
        raise ShapeError("stack", f"the shapes {sorted({x._layout.shape for x in parts})} differ")
    axis = arguments.axis("stack", given_axis, first.rank + 1)
    parts = [views.expand(x, [axis]) for x in parts]
    return _joined("stack", parts, axis, "C", out, dtype, casting)


def with_rank(x: Tensor, rank: int) -> Result:
    """With leading axes of extent 1, if it has fewer than ``rank``."""
    return x if x._layout.rank >= rank else views.expand(x, range(rank - x._layout.rank))


def along(op: str, given: object, axis: object) -> tuple[Result, int]:
    """An array and one of its axes. With None it is flattened, and so is a 0-d array."""
    x: Tensor = as_tensor(op, given)
    if axis is None or not x._layout.rank:
        x = views.flatten(x)
    return x, 0 if axis is None else arguments.axis(op, axis, x._layout.rank)


def whole_numbers(op: str, given: object) -> Result:
    """Counts or indices. Booleans stand for 0 and 1, and an empty list has no dtype to refuse."""
    x: Tensor = as_tensor(op, given)
    if x._dtype.kind == "b" or (isinstance(given, (list, tuple, range)) and not x._layout.size):
        return elementwise.cast(x, x._graph.engine.index_dtype)
    if x._dtype.kind not in "iu":
        raise IndexTypeError(op, f"expected integers, got {x._dtype}", dtype=x._dtype)
    return x


def reshape(given: object, shape: object, given_copy: object, order: object = None) -> Result:
    x: Tensor = as_tensor("reshape", given)
    extents = arguments.integers("reshape", "shape", shape)
    copy = arguments.optional_flag("reshape", "copy", given_copy)
    letter = orders.letter("reshape", order, "C", "CFA")
    if letter == "F" or (letter == "A" and orders.is_only_column_major(x._layout)):
        return views.reverse_axes(views.reshape(views.reverse_axes(x), extents[::-1], copy))
    return views.reshape(x, extents, copy)


def ravel(op: str, given: object, order: object, copy: bool = False) -> Result:
    """A contiguous vector. Unless ``copy`` is set, it is a view where that is possible."""
    x: Tensor = as_tensor(op, given)
    if (letter := orders.letter(op, order, "C")) != "C":
        x = views.permute(x, orders.axes(letter, x._layout))
    return views.reshape(x, (x._layout.size,), copy or not x._layout.is_dense)


def roll(given: object, shift: object, axis: object) -> Result:
    x: Tensor = as_tensor("roll", given)
    if axis is None and x._layout.rank != 1:
        return views.reshape(roll(views.flatten(x), shift, 0), x._layout.shape)
    axis = 0 if axis is None else axis
    shifts = arguments.integers("roll", "shift", shift)
    axes = arguments.integers("roll", "axis", axis)
    axes = axes * len(shifts) if len(axes) == 1 else axes
    if len(shifts) not in (1, len(axes)):
        raise ShapeError("roll", f"shift {shift} and axis {axis} differ in length")
    totals: dict[int, int] = {}
    for place in range(len(axes)):
        number = arguments.axis("roll", axes[place], x._layout.rank)
        totals[number] = totals.get(number, 0) + shifts[place % len(shifts)]
    return indexing.roll(x, totals)
