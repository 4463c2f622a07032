"""From index arrays and masks to positions in a storage.

Finding a mask's positions or an index array's reach waits for the device. Code often uses one mask
on many arrays, so both are remembered until the array is next written.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _layout
from .._dtypes import DType
from .._kernels import lookups
from .._kernels.operation import Operation
from .._layout import Shape
from .._tensor import Tensor, tensor, transfer
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, views
from .keys import Selection, out_of_bounds

_JOINT_AXES = 3  # in one operation, whose arrays must all fit one kernel


class Route(NamedTuple):
    """How to compute positions."""

    operation: Operation
    operands: list[Any]

    @property
    def shape(self) -> Shape:
        layouts = [x._layout for x in self.operands if isinstance(x, Tensor)]
        return _layout.align("index", *layouts)[0].shape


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
        _layout.align("index", *[index._layout for index in indices.values()])
    except ShapeError as error:
        raise IndexingError("index", f"the index arrays' {error.args[1]}") from None
    return Selection(view, indices, adjacent)


def _position_dtype(view: Tensor) -> DType:
    size = tensor.storage_of(view).node.layout.size
    return creation.beside(view).position_dtype(max(size, *view._layout.shape))


def _route(view: Tensor, dtype: DType, start: Any, moves: list[tuple[int, Tensor, int]]) -> Route:
    """From ``start`` on, along each axis by an index less a shift."""
    if len(moves) > _JOINT_AXES:
        earlier, moves = _route(view, dtype, start, moves[:-_JOINT_AXES]), moves[-_JOINT_AXES:]
        start = elementwise.run(*earlier, *creation.beside(view))
    shape, strides, operands = view._layout.shape, view._layout.strides, [start]
    for axis, index, shift in moves:
        operands += index, shift, shape[axis], strides[axis]
    return Route(lookups.advance(dtype, tuple([strides[move[0]] == 1 for move in moves])), operands)


def in_storage(op: str, selection: Selection) -> Route:
    """Where each element that `without_masks` selects lies in the view's storage."""
    view, indices, adjacent = selection
    at, layout, dtype = creation.beside(view), view._layout, _position_dtype(view)
    rest = tuple([axis for axis in range(len(layout.shape)) if axis not in indices])
    start: Any = view._offset
    trailing, moves = 0, []
    if rest:
        before = min(indices) if adjacent else 0
        rank, trailing = max([index.ndim for index in indices.values()]), len(rest) - before
        others = _layout.expanded(_layout.permuted(layout, rest), (*range(before, before + rank),))
        start = creation.counted(at, dtype, others, start)
    for axis, index in indices.items():
        index = transfer.bring(op, index, at.graph)
        if trailing:
            index = views.expand(index, range(index.ndim, index.ndim + trailing))
        moves.append((axis, index, 0))
    return _route(view, dtype, start, moves)


def rolled(x: Tensor, shifts: dict[int, int]) -> Route:
    """Where each element lies that these shifts, each below its axis's extent, bring here."""
    at, layout, dtype = creation.beside(x), x._layout, _position_dtype(x)
    strides = tuple([0 if axis in shifts else n for axis, n in enumerate(layout.strides)])
    start = creation.counted(at, dtype, _layout.strided(layout.shape, strides), x._offset)
    moves = [
        (axis, creation.counted(at, dtype, _layout.counting(layout.shape, (axis,))), shift)
        for axis, shift in shifts.items()
    ]
    return _route(x, dtype, start, moves)
