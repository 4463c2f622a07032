"""From index arrays and masks to positions in a storage.

Finding a mask's positions or an index array's reach waits for the device. Code often uses one mask
on many arrays, so both are remembered until the array is next written.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _layout
from .._tensor import Tensor, tensor, transfer
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, views
from .keys import Selection, out_of_bounds


def _remembered(find: Callable[[Tensor], Any], x: Tensor) -> Any:
    storage, key = x._storage, (find, x._layout, x._offset)
    if x._small is not None or storage.sharing:
        return find(x)
    with storage.graph.engine.lock:
        if storage.fact is None or storage.fact[0] != key:
            storage.fact = key, find(x)
        return storage.fact[1]


def _true_positions(mask: Tensor) -> Tensor:
    graph = tensor.graph_of(mask)
    if mask._small is not None:
        return tensor.from_numpy(np.flatnonzero(mask._small), False)
    if not mask._layout.size:
        return tensor.uninitialised(graph, (0,), graph.engine.index_dtype, False)
    flat = tensor.computed(views.flatten(views.dense(mask)))
    return tensor.from_view(graph, graph.engine.compact(flat), False)


def true_positions(mask: Tensor) -> Tensor:
    """In the flattened mask. The result is shared, so it is only for reading."""
    return _remembered(_true_positions, mask)


def nonzero(mask: Tensor) -> list[Tensor]:
    if mask._small is not None:
        return [tensor.from_numpy(x, mask._placed) for x in np.nonzero(mask._small)]
    flat, coordinates = elementwise.copy(true_positions(mask)), []
    flat._placed = mask._placed
    for extent in mask.shape[:0:-1]:
        rows = flat // max(1, extent)
        coordinates.append(flat - rows * extent)
        flat = rows
    return [flat, *reversed(coordinates)]


def _reach(index: Tensor) -> int:
    """The least extent that all these indices suit."""
    if not index._layout.size:
        return 0
    if index._small is not None:
        return max(int(index._small.max()) + 1, -int(index._small.min()))
    return int(elementwise.where(index < 0, ~index, index).max()) + 1


def in_bounds(index: Tensor, axis: int, extent: int) -> Tensor:
    """The indices, checked, in the device's index dtype and counted from the start."""
    if _remembered(_reach, index) > extent:
        raise out_of_bounds(
            int(index.max() if index.max() >= extent else index.min()), axis, extent
        )
    index = elementwise.cast(index, tensor.graph_of(index).engine.index_dtype)
    if index._small is not None and index._small.min(initial=0) >= 0:
        return index
    return elementwise.where(index < 0, index + extent, index)


def without_masks(selection: Selection) -> Selection:
    """With index arrays in place of masks, and all of them in bounds and not negative."""
    view, arrays, adjacent = selection
    shape, indices = view._layout.shape, {}
    for axis, index in arrays.items():
        if index._dtype.kind != "b":
            indices[axis] = in_bounds(index, axis, shape[axis])
            continue
        merged = (*shape[:axis], index.size, *shape[axis + index.ndim :])
        if index.ndim == 1:
            indices[axis] = true_positions(index)
        elif len(arrays) == 1 and _layout.reshaped(view._layout, merged) is not None:
            view, indices[axis] = views.reshape(view, merged), true_positions(index)
        else:
            indices |= enumerate(nonzero(index), axis)
    try:
        _layout.broadcast_shapes("index", [index.shape for index in indices.values()])
    except ShapeError as error:
        raise IndexingError("index", f"the index arrays' {error.args[1]}") from None
    return Selection(view, indices, adjacent)


def in_storage(op: str, selection: Selection) -> Tensor:
    """Where each element that `without_masks` selects lies in the view's storage."""
    view, indices, adjacent = selection
    at, shape, strides = creation.beside(view), view._layout.shape, view._layout.strides

    def steps(index: Tensor, axis: int) -> Tensor:
        return index if strides[axis] == 1 else index * strides[axis]

    moves = [steps(transfer.bring(op, index, at.graph), axis) for axis, index in indices.items()]
    total = functools.reduce(operator.add, moves)
    total = total + view._offset if view._offset else total
    rest = [axis for axis in range(len(shape)) if axis not in indices]
    before = sum(axis < min(indices) for axis in rest) if adjacent else 0
    rank = len(rest) + total.ndim
    total = views.expand(total, range(total.ndim, rank - before)) if rest else total
    for place, axis in enumerate(rest):
        trailing = rank - 1 - place if place < before else len(rest) - 1 - place
        total = total + steps(creation.iota(at, shape[axis], trailing), axis)
    return total
