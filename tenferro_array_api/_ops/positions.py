"""From index arrays and masks to positions in a storage.

Finding a mask's positions or an index array's reach waits for the device. Code often uses one mask
on many arrays, so both are remembered until the array is next written.
"""

from __future__ import annotations

from typing import Any, Final, final

from .. import _dtypes as dtypes
from .. import _layout
from .._core import immediate, tensor, transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import functions, lookups
from .._kernels.operation import Operation
from .._layout import Layout
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, reductions, views
from .elementwise import apply
from .keys import Selection, out_of_bounds

_JOINT_AXES: Final = 3  # in one operation, whose arrays must all fit one kernel


@final
class Route:
    """How to compute positions."""

    def __init__(self, operation: Operation, operands: list[Any]) -> None:
        self.operation, self.operands = operation, operands

    @property
    def layout(self) -> Layout:
        return elementwise.joint_layout("index", self.operands).plain()

    def run(self, beside: Tensor, layout: Layout | None = None) -> Result:
        return elementwise.run(self.operation, self.operands, beside._graph, beside._placed, layout)


def _true_positions(mask: Tensor) -> Result:
    graph = mask._graph
    if not mask._layout.size:
        return tensor.uninitialised(graph, (0,), graph.engine.index_dtype, False)
    flat = tensor.computed(views.flatten(views.dense(mask)))
    found = immediate.run(graph.engine, "nonzero", graph.engine.compact, flat)
    return tensor.from_view(graph, found, False)


def true_positions(mask: Tensor) -> Result:
    """In the flattened mask. The result is shared, so it is only for reading."""
    return tensor.remembered(_true_positions, mask)


def nonzero(mask: Tensor) -> list[Result]:
    flat, coordinates = elementwise.copy(true_positions(mask)), []
    flat._placed = mask._placed
    for extent in mask._layout.shape[:0:-1]:
        rows = flat // max(1, extent)
        coordinates.append(flat - rows * extent)
        flat = rows
    return [flat, *reversed(coordinates)]


@final
class Reach:
    """The least extent that some indices suit, and whether none of them is negative."""

    def __init__(self, extent: int, is_from_start: bool) -> None:
        self.extent, self.is_from_start = extent, is_from_start


def _highest(x: Tensor) -> int:
    return int(transfer.item(reductions.reduce("max", x, None, False)))


def _reach(index: Tensor) -> Reach:
    """As unsigned integers, negative ones are the highest of all. So one pass mostly tells both."""
    if not index._layout.size:
        return Reach(0, True)
    format = index._storage.format
    highest = _highest(elementwise.cast(index, dtypes.integer("u", format.itemsize)))
    if format.kind != "i" or highest <= format.highest:
        return Reach(highest + 1, True)
    forward = elementwise.where(
        apply(functions.less, index, 0), apply(functions.bitwise_invert, index), index
    )
    return Reach(_highest(forward) + 1, False)


def reach(index: Tensor) -> Reach:
    if index._layout.is_packed and index._layout.size == index._storage.layout.size:
        index = tensor.alias(index, index._storage.layout, 0)  # so that all its shapes share it
    found: Reach = tensor.remembered(_reach, index)
    return found


def require_in_bounds(index: Tensor, axis: int, extent: int) -> Reach:
    """A loop often takes its indices as slices of one array, so the whole of that is tried first."""
    storage = index._storage
    if storage.buffer is None or storage.sharing:
        found = reach(index)
    elif (found := reach(tensor.alias(index, storage.layout, 0))).extent > extent:
        found = _reach(index)
    if found.extent > extent:
        highest, lowest = [int(reductions.reduce(n, index, None, False)) for n in ("max", "min")]
        raise out_of_bounds(highest if highest >= extent else lowest, axis, extent)
    return found


def without_masks(selection: Selection, checked: bool = False) -> Selection:
    """With index arrays in place of masks, and all of them in bounds, which may be ``checked``."""
    view, arrays = selection.view, selection.arrays
    shape, indices, is_from_start = view._layout.shape, {}, True
    for axis, index in arrays.items():
        if index._dtype.kind != "b":
            is_from_start &= (
                not checked and require_in_bounds(index, axis, shape[axis]).is_from_start
            )
            indices[axis] = index
            continue
        merged = (*shape[:axis], index._layout.size, *shape[axis + index._layout.rank :])
        if index._layout.rank == 1:
            indices[axis] = true_positions(index)
        elif len(arrays) == 1 and _layout.reshaped(view._layout, merged) is not None:
            view, indices[axis] = views.reshape(view, merged), true_positions(index)
        else:
            indices |= enumerate(nonzero(index), axis)
    try:
        elementwise.joint_layout("index", list(indices.values()))
    except ShapeError as error:
        raise IndexingError("index", f"the index arrays' {error.args[1]}") from None
    return Selection(view, indices, selection.adjacent, is_from_start)


def _position_dtype(view: Tensor) -> DType:
    limit = view._storage.layout.size
    for extent in view._layout.shape:
        limit = max(limit, extent)
    return creation.position_dtype(view._graph, limit)


def _route(view: Tensor, dtype: DType, start: Any, moves: list[tuple[int, Tensor, int]]) -> Route:
    """From ``start`` on, along each axis by an index less a shift."""
    if len(moves) > _JOINT_AXES:
        earlier, moves = _route(view, dtype, start, moves[:-_JOINT_AXES]), moves[-_JOINT_AXES:]
        start = earlier.run(view)
    shape, strides, operands = view._layout.shape, view._layout.strides, [start]
    for axis, index, shift in moves:
        operands += [index, shift, shape[axis], strides[axis]]
    return Route(lookups.advance(dtype, tuple([strides[move[0]] == 1 for move in moves])), operands)


def in_storage(op: str, selection: Selection) -> Route:
    """Where each element that `without_masks` selects lies in the view's storage."""
    view, indices = selection.view, selection.arrays
    at, layout, dtype = creation.beside(view), view._layout, _position_dtype(view)
    rest = tuple([axis for axis in range(len(layout.shape)) if axis not in indices])
    start: Any = view._offset
    trailing, moves = 0, []
    if rest:
        before = min(indices) if selection.adjacent else 0
        rank, trailing = max([index._layout.rank for index in indices.values()]), len(rest) - before
        others = _layout.expanded(_layout.permuted(layout, rest), (*range(before, before + rank),))
        start = creation.counted(at, dtype, others, start)
    for axis, index in indices.items():
        index = transfer.bring(op, index, at.graph)
        if trailing:
            index = views.expand(index, range(index._layout.rank, index._layout.rank + trailing))
        moves.append((axis, index, 0))
    return _route(view, dtype, start, moves)


def listed(op: str, selection: Selection) -> Result:
    """`in_storage` as a dense array, for reading."""
    view, layout = selection.view, selection.view._layout
    if selection.is_from_start and layout.rank == 1 and layout.is_dense and not view._offset:
        return views.dense(transfer.bring(op, selection.arrays[0], view._graph))
    route = in_storage(op, selection)
    return route.run(view, route.layout)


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
