"""Stable sorts."""

from __future__ import annotations

import numpy as np

from .. import _dtypes as dtypes
from .._core import tensor
from .._core.devices import HOST
from .._core.primitive import Routine
from .._kernels import lookups
from . import Tensor, creation, elementwise, indexing, reductions, views
from .positions import true_positions

_SORT = Routine("sort", lambda engine, rows, positions: engine.sort(rows[0], bool(positions)))
_PACKED_SIZE = 1 << 12


def sort(x: Tensor, axis: int, descending: bool = False, positions: bool = False) -> Tensor:
    """A stable sort, or the positions that give it."""
    graph, length = x._graph, x.shape[axis]
    if not x._layout.size:
        dtype = graph.engine.index_dtype if positions else x._dtype
        return creation.empty(creation.beside(x), x.shape, dtype)
    if descending:
        # Reversing before and after keeps equal elements in their order.
        found = views.flip(sort(views.flip(x, [axis]), axis, False, positions), [axis])
        return length - 1 - found if positions else elementwise.copy(found)
    rows = views.dense(x if axis == x.ndim - 1 else views.move_axis(x, axis, -1))
    if positions and graph is HOST and _is_worth_packing(rows):
        result = views.reshape(_order_by_packing(views.reshape(rows, (-1, length))), rows.shape)
    else:
        dtype = graph.engine.index_dtype if positions else x._dtype
        result = tensor.call(
            _SORT, [views.reshape(rows, (-1, length))], positions, dtype, rows.shape
        )
    return result if axis == x.ndim - 1 else views.move_axis(result, -1, axis)


def _is_worth_packing(rows: Tensor) -> bool:
    is_wide = rows._dtype.kind in "iuf" and rows._dtype.itemsize > 2
    return is_wide and rows._layout.size >= _PACKED_SIZE and 32 <= rows.shape[-1] < 2**31


def _order_by_packing(rows: Tensor) -> Tensor:
    """The CPU sorts values far faster than positions, so each key carries its position."""
    at, length = creation.beside(rows), rows.shape[1]
    keys = elementwise.run(lookups.rank_key(rows._dtype), (rows,), *at)
    lowest, highest = map(int, (keys.min(), keys.max()))
    bits = (length - 1).bit_length()
    dropped = max(0, (highest - lowest).bit_length() + bits - 64)
    numbers = elementwise.cast(creation.iota(at, length), dtypes.uint64)
    packed = sort((keys - lowest) >> dropped << bits | numbers, 1)
    order = elementwise.cast(packed & (1 << bits) - 1, dtypes.int64)
    if not dropped:
        return order
    flat = views.flatten(packed)
    is_tie = (flat[1:] ^ flat[:-1]) >> bits == 0
    if int(is_tie.sum()) * 32 > flat.size:
        # So many ties are most likely equal values, which are in order already.
        ordered = indexing.take_along_axis("argsort", keys, order, 1, checked=True)
        if not reductions.any_true(ordered[:, 1:] < ordered[:, :-1]):
            return order
    ties = tensor.host_array(true_positions(is_tie))
    if (ties := ties[ties % length != length - 1]).size:
        # The members of each run of ties are put in order by the bits that were dropped.
        is_marked = np.zeros(flat.size, bool)
        is_marked[ties] = is_marked[ties + 1] = True
        members = np.flatnonzero(is_marked)
        is_marked[ties + 1] = False
        run_numbers = np.cumsum(is_marked[members], dtype=np.uint64)
        picked = views.flatten(order)[members]
        rest = (keys[members // length, picked] - lowest) & (1 << dropped) - 1
        finer = np.argsort(run_numbers << dropped | tensor.host_array(rest), stable=True)
        views.flatten(order)[members] = picked[finer]
    return order
