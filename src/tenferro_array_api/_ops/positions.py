"""From index arrays and masks to positions in a storage.

Finding a mask's positions or an index array's reach waits for the device. Code often uses one mask
on many arrays, so both are remembered until the array is next written.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _layout
from .._dtypes import DType
from .._kernels import lookups
from .._tensor import Tensor, tensor, transfer
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, views
from .keys import Selection, out_of_bounds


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
    return tensor.remembered(_true_positions, mask)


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


def require_in_bounds(index: Tensor, axis: int, extent: int) -> None:
    if tensor.remembered(_reach, index) > extent:
        raise out_of_bounds(
            int(index.max() if index.max() >= extent else index.min()), axis, extent
        )


def without_masks(selection: Selection) -> Selection:
    """With index arrays in place of masks, and all of them in bounds."""
    view, arrays, adjacent = selection
    shape, indices = view._layout.shape, {}
    for axis, index in arrays.items():
        if index._dtype.kind != "b":
            require_in_bounds(index, axis, shape[axis])
            indices[axis] = index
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


def _position_dtype(view: Tensor) -> DType:
    size = tensor.storage_of(view).node.layout.size
    return creation.beside(view).position_dtype(max(size, *view._layout.shape))


def _advanced(
    view: Tensor, dtype: DType, where: Any, axis: int, index: Tensor, shift: int = 0
) -> Tensor:
    extent, stride = view._layout.shape[axis], view._layout.strides[axis]
    op, operands = lookups.advance(dtype, stride == 1), (where, index, shift, extent, stride)
    return elementwise.run(op, operands, tensor.graph_of(view), view._placed)


def in_storage(op: str, selection: Selection) -> Tensor:
    """Where each element that `without_masks` selects lies in the view's storage."""
    view, indices, adjacent = selection
    at, layout, dtype = creation.beside(view), view._layout, _position_dtype(view)
    rest = [axis for axis in range(len(layout.shape)) if axis not in indices]
    before = sum(axis < min(indices) for axis in rest) if adjacent else 0
    where: Any = view._offset
    if rest:
        rank = max(index.ndim for index in indices.values())
        others = creation.counted(at, dtype, _layout.permuted(layout, tuple(rest)), view._offset)
        where = views.expand(others, range(before, before + rank))
    for axis, index in indices.items():
        index = transfer.bring(op, index, at.graph)
        if trailing := len(rest) - before:
            index = views.expand(index, range(index.ndim, index.ndim + trailing))
        where = _advanced(view, dtype, where, axis, index)
    return where


def rolled(x: Tensor, shifts: dict[int, int]) -> Tensor:
    """Where each element lies that these shifts, each below its axis's extent, bring here."""
    at, layout, dtype = creation.beside(x), x._layout, _position_dtype(x)
    strides = tuple([0 if axis in shifts else n for axis, n in enumerate(layout.strides)])
    where = creation.counted(at, dtype, _layout.strided(layout.shape, strides), x._offset)
    for axis, shift in shifts.items():
        index = creation.counted(at, dtype, _layout.counting(layout.shape, (axis,)))
        where = _advanced(x, dtype, where, axis, index, shift)
    return where
