"""Reading by index."""

from __future__ import annotations

from functools import partial

from .. import _layout
from .._core import tensor, tracking, transfer
from .._core.tensor import Result, Tensor
from .._kernels import lookups
from .._layout import Layout
from ..errors import ShapeError
from . import creation, elementwise, positions
from .keys import Key, Selection
from .positions import Route


def _gather(source: Tensor, route: Route, layout: Layout, placed: bool) -> Result:
    if tracking.follows(source):
        compute = partial(_gather, source, route, layout, placed)
        return tracking.derived("take", compute, [tensor.flat(source)], route)
    gather = lookups.gather(source._dtype, route.operation)
    operands = [source._storage.layout.size - 1, *route.operands]
    return elementwise.run(gather, operands, source._graph, placed, layout, source)


def free_to_move(indices: dict[int, Tensor]) -> dict[int, Tensor]:
    """Indices on the CPU serve on any device, even if they are placed, as SciPy expects."""
    return {
        axis: tensor.on(x._graph, x._storage, x._layout, x._offset, False)
        if x._placed and x._graph.is_host
        else x
        for axis, x in indices.items()
    }


def read(op: str, selection: Selection, checked: bool = False) -> Result:
    """With ``checked``, the arrays are indices that are in bounds."""
    if not selection.view._graph.is_host:
        selection = Selection(selection.view, free_to_move(selection.arrays), selection.adjacent)
    graph, placed = transfer.meeting_place(op, (selection.view, *selection.arrays.values()))
    view = transfer.bring(op, selection.view, graph)
    selection = Selection(view, selection.arrays, selection.adjacent)
    route = positions.in_storage(op, selection if checked else positions.without_masks(selection))
    return _gather(view, route, route.layout, placed)


def roll(x: Tensor, shifts: dict[int, int]) -> Result:
    """By axis. As a gather it fuses with what reads it."""
    shape = x._layout.shape
    moves = {axis: n % shape[axis] for axis, n in shifts.items() if n % max(1, shape[axis])}
    if not (moves and x._layout.size):
        return elementwise.copy(x)
    if tracking.follows(x):
        return tracking.derived("roll", partial(roll, x, moves), [x], moves)
    return _gather(x, positions.rolled(x, moves), _layout.like(x._layout), x._placed)


def getitem(x: Tensor, given: object) -> Result:
    key = Key(x, given)
    if key.arrays is None:
        if key.layout.rank or key.has_ellipsis:
            return tensor.view_of(x, key.layout, key.offset)
        return tensor.element(x, key.offset)
    found: Tensor = read("index", key.selection(tensor.alias(x, key.layout, key.offset)))
    found._is_value &= not key.has_ellipsis
    return found


def take(op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False) -> Result:
    return read(op, Selection(x, {axis: indices}), checked)


def along_axis(op: str, x: Tensor, indices: Tensor, axis: int) -> Selection:
    shape, rank = x._layout.shape, x._layout.rank
    if indices._layout.rank != rank:
        raise ShapeError(
            op, f"indices of shape {indices._layout.shape} do not suit an array of shape {shape}"
        )
    at = creation.Place(*transfer.meeting_place(op, (x, indices)))
    others = {a: creation.iota(at, n, rank - 1 - a) for a, n in enumerate(shape) if a != axis}
    return Selection(x, {a: others.get(a, indices) for a in range(rank)})


def take_along_axis(
    op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False
) -> Result:
    selection = along_axis(op, x, indices, axis)
    if not checked:
        positions.require_in_bounds(indices, axis, x._layout.shape[axis])
    return read(op, selection, checked=True)
