"""Reads the key of an indexing expression, with NumPy's rules."""

from __future__ import annotations

import operator
from typing import Any, final

import numpy as np
from mypy_extensions import i64, mypyc_attr

from .. import _layout
from .._core import transfer
from .._core.tensor import Tensor
from .._layout import Layout
from ..errors import IndexingError, TenferroError
from . import views
from .arguments import as_tensor


@final
class Selection:
    """A view, and the arrays that index some of its axes."""

    def __init__(
        self,
        view: Tensor,
        arrays: dict[int, Tensor],
        adjacent: bool = True,
        is_from_start: bool = False,
    ) -> None:
        self.view = view
        self.arrays = arrays  # by their first axis; a mask covers as many as it has
        self.adjacent = adjacent  # else the arrays' axes go first in the result
        self.is_from_start = is_from_start  # if it is known that no index is negative


def _item(item: Any) -> object:
    """An int, slice, None, Ellipsis or tensor."""
    if isinstance(item, Tensor):
        index = item
    elif type(item) is int or isinstance(item, slice) or item is None or item is ...:
        return item
    elif isinstance(item, (list, tuple, range, np.ndarray, bool, np.bool_)):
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
    format = index._storage.format
    if format.is_real_float or format.is_complex:
        raise IndexingError(
            "index", f"arrays used as indices must be integer or boolean, got {index._dtype}"
        )
    return transfer.item(index) if index._is_value and format.kind != "b" else index


def out_of_bounds(index: object, axis: int, extent: int) -> IndexingError:
    return IndexingError(
        "index", f"index {index} is out of bounds for axis {axis} with size {extent}"
    )


def covered(item: object) -> int:
    if item is None or item is ...:
        return 0
    return item._layout.rank if isinstance(item, Tensor) and item._dtype.kind == "b" else 1


def _integer(bound: Any) -> int:
    try:
        return bound if isinstance(bound, int) else operator.index(bound)
    except TypeError:
        raise IndexingError("index", f"a slice takes integers or None, not {bound!r}") from None


def _step(given: object) -> i64:
    if given is None:
        return 1
    if (step := _integer(given)) == 0:
        raise IndexingError("index", "slice step cannot be zero")
    return min(max(step, -_layout.MAX_SIZE), _layout.MAX_SIZE)


def _bound(given: object, missing: i64, extent: i64, lowest: i64) -> i64:
    """A slice's start or stop, from ``lowest`` to ``extent + lowest``."""
    if given is None:
        return missing
    bound = _integer(given)
    if bound < 0:
        bound += int(extent)
    return lowest if bound < 0 else extent + lowest if bound >= int(extent) else i64(bound)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Key:
    """Where a key leads in a tensor's storage, and its arrays if it has any."""

    def __init__(self, x: Tensor, key: object) -> None:
        self.layout = x._layout
        self.offset: i64 = x._offset
        self.arrays: dict[int, Tensor] | None = None
        self.has_ellipsis = False
        self._axis: i64 = 0  # the next one
        self._dropped: i64 = 0  # how many more before it the tensor had
        # How many runs of integers and arrays there are, and whether the latest item is in one.
        self._runs: i64 = 0
        self._is_in_run = False
        if not isinstance(key, tuple):
            self._take(_item(key))
            return
        for place in range(len(key)):
            if key[place] is ...:
                self._skip_to([_item(later) for later in key[place + 1 :]])
            else:
                self._take(_item(key[place]))

    def selection(self, view: Tensor) -> Selection:
        return Selection(view, self.arrays or {}, self._runs < 2)

    def _require_axes(self, count: i64) -> None:
        if self._axis + count > self.layout.rank:
            rank = self.layout.rank + self._dropped
            raise IndexingError("index", f"too many indices: the array has {rank} dimensions")

    def _take(self, item: object) -> None:
        is_picked = isinstance(item, (int, Tensor))
        self._runs += i64(is_picked and not self._is_in_run)
        self._is_in_run = is_picked
        if isinstance(item, int):
            self._pick(item)
        elif isinstance(item, slice):
            self._slice(item)
        elif isinstance(item, Tensor):
            self._index_by(item)
        elif item is None:
            self._add_axis()
        else:
            self._skip_to([])

    def _pick(self, index: int) -> None:
        self._require_axes(1)
        layout, axis = self.layout, self._axis
        extent = layout.shape[axis]
        position = index + extent if index < 0 else index
        if not 0 <= position < extent:
            raise out_of_bounds(index, axis + self._dropped, extent)
        self.offset += i64(position) * i64(layout.strides[axis])
        self.layout = _layout.without(layout, axis)
        self._dropped += 1

    def _slice(self, item: Any) -> None:
        self._require_axes(1)
        layout, axis = self.layout, self._axis
        extent, step = i64(layout.shape[axis]), _step(item.step)
        if step > 0:
            first, end = _bound(item.start, 0, extent, 0), _bound(item.stop, extent, extent, 0)
            length = (end - first + step - 1) // step
        else:
            first = _bound(item.start, extent - 1, extent, -1)
            length = (_bound(item.stop, -1, extent, -1) - first + step + 1) // step
        self.offset += first * i64(layout.strides[axis])
        if length != extent or step != 1:
            self.layout = _layout.narrowed(layout, axis, max(length, 0), step if length > 1 else 1)
        self._axis += 1

    def _add_axis(self) -> None:
        self.layout = _layout.with_axis(self.layout, self._axis)
        self._axis += 1
        self._dropped -= 1

    def _skip_to(self, rest: list[object]) -> None:
        if self.has_ellipsis:
            raise IndexingError("index", "an index can have only one ellipsis")
        count = sum([covered(item) for item in rest])
        self._require_axes(count)
        self.has_ellipsis, self._is_in_run, self._axis = True, False, self.layout.rank - count

    def _index_by(self, index: Tensor) -> None:
        arrays = self.arrays = self.arrays or {}
        count, axis = covered(index), self._axis
        self._require_axes(count)
        if not count:
            arrays[axis] = views.reshape(index, (1,))
            return self._add_axis()
        if index._dtype.kind == "b":
            self.layout = _under_mask(self.layout, axis, index._layout)
        arrays[axis], self._axis = index, axis + count
        return None


def _under_mask(layout: Layout, first: int, mask: Layout) -> Layout:
    """A mask's extents are the array's, or 0."""
    shape = layout.shape
    for axis, extent in enumerate(mask.shape, first):
        if extent not in (0, shape[axis]):
            message = f"a mask of shape {mask.shape} does not suit {shape} at axis {first}"
            raise IndexingError("index", message)
        layout = _layout.narrowed(layout, axis, extent, 1)
    return layout
