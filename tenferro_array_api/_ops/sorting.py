"""Stable sorts."""

from __future__ import annotations

from .._core import tensor
from .._core.primitive import Routine
from . import Tensor, creation, elementwise, views

_SORT = Routine("sort", lambda engine, rows, _: engine.sort(rows[0], positions=False))
_ARGSORT = Routine("argsort", lambda engine, rows, _: engine.sort(rows[0], positions=True))


def sort(x: Tensor, axis: int, descending: bool = False, positions: bool = False) -> Tensor:
    """A stable sort, or the positions that give it."""
    length, dtype = x.shape[axis], x._graph.engine.index_dtype if positions else x._dtype
    if not x._layout.size:
        return creation.empty(creation.beside(x), x.shape, dtype)
    if descending:
        # Reversing before and after keeps equal elements in their order.
        found = views.flip(sort(views.flip(x, [axis]), axis, False, positions), [axis])
        return length - 1 - found if positions else elementwise.copy(found)
    rows = views.dense(x if axis == x.ndim - 1 else views.move_axis(x, axis, -1))
    matrix = views.reshape(rows, (-1, length))
    result = tensor.call(_ARGSORT if positions else _SORT, [matrix], None, dtype, rows.shape)
    return result if axis == x.ndim - 1 else views.move_axis(result, -1, axis)
