"""Reads the key of an indexing expression, with NumPy's rules."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._layout import Shape
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import IndexingError, TenferroError
from . import views
from .arguments import as_tensor

_BASIC = frozenset((int, slice, type(None), type(...)))


class Selection(NamedTuple):
    """A view, and the arrays that index some of its axes."""

    view: Tensor
    arrays: dict[int, Tensor]  # by their first axis; a mask covers as many as it has
    adjacent: bool = True  # else the arrays' axes go first in the result


def _item(item: Any) -> Any:
    """An int, slice, None, Ellipsis or tensor."""
    if isinstance(item, Tensor):
        index = item
    elif isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
        try:
            is_typed = isinstance(item, np.ndarray) or np.size(item)
            index = as_tensor("index", item if is_typed else np.asarray(item, np.int64))
        except (TenferroError, ValueError) as error:
            raise IndexingError("index", str(error)) from None
    else:
        try:
            return operator.index(item)
        except TypeError:
            raise IndexingError("index", f"{type(item).__name__} is not a valid index") from None
    if index._dtype.kind not in "biu":
        raise IndexingError(
            "index", f"arrays used as indices must be integer or boolean, got {index._dtype}"
        )
    return index


def out_of_bounds(index: Any, axis: int, extent: int) -> IndexingError:
    return IndexingError(
        "index", f"index {index} is out of bounds for axis {axis} with size {extent}"
    )


def covered(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return len(item._layout.shape) if isinstance(item, Tensor) and item._dtype.kind == "b" else 1


def _under_mask(shape: Shape, axis: int, mask: Shape) -> Shape:
    """A mask's extents are the array's, or 0."""
    if any(own not in (0, extent) for own, extent in zip(mask, shape[axis:])):
        raise IndexingError("index", f"a mask of shape {mask} does not suit {shape} at axis {axis}")
    return (*shape[:axis], *mask, *shape[axis + len(mask) :])


def at_integers(x: Tensor, key: Any) -> Tensor | None:
    """If all the key's items are integers in bounds, as in a loop over rows or elements."""
    layout, offset = x._layout, x._offset
    for item in key if type(key) is tuple else (key,):
        if type(item) is not int or not layout.shape:
            return None
        if not -(extent := layout.shape[0]) <= item < extent:
            return None
        offset += item % extent * layout.strides[0]
        layout = _layout.without(layout, 0)
    return tensor.view_of(x, layout, offset)


def select(x: Tensor, key: Any) -> Selection:
    if (view := at_integers(x, key)) is not None:
        return Selection(view, {})
    given = key if isinstance(key, tuple) else (key,)
    items = [item if type(item) in _BASIC else _item(item) for item in given]
    old_shape, old_strides, offset = x._layout.shape, x._layout.strides, x._offset
    spare = len(old_shape) - sum(map(covered, items))
    if spare < 0:
        message = f"too many indices: the array has {len(old_shape)} dimensions"
        raise IndexingError("index", message)
    shape: list[int] = []
    strides: list[int] = []
    arrays: dict[int, Tensor] = {}
    advanced, axis, has_ellipsis = [], 0, False
    for position, item in enumerate(items):
        taken = 0
        if type(item) is int:
            if not -old_shape[axis] <= item < old_shape[axis]:
                raise out_of_bounds(item, axis, old_shape[axis])
            offset += item % old_shape[axis] * old_strides[axis]
            advanced.append(position)
            axis += 1
        elif type(item) is slice:
            try:
                start, stop, step = item.indices(old_shape[axis])
            except (TypeError, ValueError) as error:
                raise IndexingError("index", str(error)) from None
            shape.append(len(range(start, stop, step)))
            strides.append(step * old_strides[axis])
            offset += start * old_strides[axis]
            axis += 1
        elif item is ...:
            if has_ellipsis:
                raise IndexingError("index", "an index can have only one ellipsis")
            has_ellipsis, taken = True, spare
        else:
            if item is not None:
                taken = covered(item)
                if item._dtype.kind == "b":
                    old_shape = _under_mask(old_shape, axis, item.shape)
                arrays[len(shape)] = item if taken else views.reshape(item, (1,))
                advanced.append(position)
            if not taken:
                shape.append(1)
                strides.append(0)
        if taken:
            shape += old_shape[axis : axis + taken]
            strides += old_strides[axis : axis + taken]
            axis += taken
    layout = _layout.strided((*shape, *old_shape[axis:]), (*strides, *old_strides[axis:]))
    adjacent = not arrays or advanced[-1] - advanced[0] < len(advanced)
    return Selection(tensor.view_of(x, layout, offset), arrays, adjacent)


def for_numpy(key: Any) -> tuple[Any, bool]:
    """The key as NumPy takes it, and whether it has index arrays. KeyError if NumPy cannot."""
    if type(key) in _BASIC:
        return key, False
    items, has_arrays = [], False
    for item in key if type(key) is tuple else (key,):
        if type(item) not in _BASIC:
            # NumPy would wrap a huge uint64 around, and give a view for a 0-d integer.
            is_small = isinstance(item, Tensor) and item._small is not None
            if not is_small or not item._layout.shape or item._dtype is dtypes.uint64:
                raise KeyError
            item, has_arrays = item._small, True
        items.append(item)
    return tuple(items), has_arrays


def numpy_key(op: str, selection: Selection) -> tuple[Tensor, tuple[Any, ...]]:
    """A CPU view, and the key with which NumPy makes the selection from it."""
    view, arrays, adjacent = selection
    key: list[Any] = [slice(None)] * len(view._layout.shape)
    for axis, index in reversed(arrays.items()):
        key[axis : axis + covered(index)] = [tensor.host_array(transfer.bring(op, index, HOST))]
    if adjacent:
        return view, tuple(key)
    # An integer that separated the arrays has already been applied; a new axis stands in.
    return views.expand(view, (0,)), (0, ..., *key)
