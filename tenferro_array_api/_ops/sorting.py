"""Stable sorts, and partial ones."""

from __future__ import annotations

from typing import Any

from .._core import tensor, tracking, transfer
from .._core.levels import Hiding
from .._core.primitive import Routine
from .._dtypes import float16
from .._engines.cpu import sort as cpu_sort
from .._engines.cpu.host import with_room
from .._engines.engine import View
from . import Tensor, assignment, creation, elementwise, indexing, views

_SORT = Routine("sort", lambda engine, rows, _: engine.sort(rows[0], positions=False))
_ARGSORT = Routine("argsort", lambda engine, rows, _: engine.sort(rows[0], positions=True))


def _partition(engine: Any, operands: list[View], positions: object) -> View:
    return with_room("partition", cpu_sort.partition, engine, *operands, positions)


_PARTITION = Routine("partition", _partition)


def _gathered(routine: Routine, matrix: Tensor, *more: Tensor) -> Tensor:
    """The same arrangement by a gather, which has a derivative. Equal elements keep their order."""
    order = sort(matrix, 1, positions=True)
    if routine is not _SORT:
        with Hiding():
            places = sort(_by_rows(routine, matrix, 1, False, *more), 1, positions=True)
        assignment.scatter(
            "partition", indexing.along_axis("partition", order, places, 1), order, True
        )
    return indexing.take_along_axis(routine.name, matrix, order, 1, checked=True)


def _by_rows(routine: Routine, x: Tensor, axis: int, positions: bool, *more: Tensor) -> Tensor:
    if x._dtype is float16:  # which NumPy and CuPy sort far more slowly
        found = _by_rows(routine, elementwise.as_computed(x), axis, positions, *more)
        return elementwise.rounded(found, x._dtype)
    dtype = x._graph.engine.index_dtype if positions else x._dtype
    if not x._layout.size:
        return creation.empty(creation.beside(x), x.shape, dtype)
    rows = views.dense(x if axis == x.ndim - 1 else views.move_axis(x, axis, -1))
    matrix = views.reshape(rows, (-1, x.shape[axis]))
    if tracking.follows(x) and not positions:
        result = views.reshape(_gathered(routine, matrix, *more), rows.shape)
    else:
        result = tensor.call(routine, [matrix, *more], positions, dtype, rows.shape)
    return result if axis == x.ndim - 1 else views.move_axis(result, -1, axis)


def sort(x: Tensor, axis: int, descending: bool = False, positions: bool = False) -> Tensor:
    """A stable sort, or the positions that give it."""
    if descending:
        # Reversing before and after keeps equal elements in their order.
        found = views.flip(sort(views.flip(x, [axis]), axis, False, positions), [axis])
        return x.shape[axis] - 1 - found if positions else elementwise.copy(found)
    return _by_rows(_ARGSORT if positions else _SORT, x, axis, positions)


def partition(x: Tensor, axis: int, ranks: Tensor, positions: bool = False) -> Tensor:
    """A sort in which only these ranks need be right. On a GPU it is a whole one."""
    if x._graph.engine.is_gpu or not ranks.size:
        return sort(x, axis, False, positions)
    return _by_rows(_PARTITION, x, axis, positions, transfer.bring("partition", ranks, x._graph))


def lexical_order(keys: list[Tensor], axis: int) -> Tensor:
    """The positions that sort by the last key, then by the one before it, and so on."""
    order = sort(keys[0], axis, positions=True)
    for key in keys[1:]:
        arranged = indexing.take_along_axis("lexsort", key, order, axis, checked=True)
        within = sort(arranged, axis, positions=True)
        order = indexing.take_along_axis("lexsort", order, within, axis, checked=True)
    return order
