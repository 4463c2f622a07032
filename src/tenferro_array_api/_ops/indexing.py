"""Reading by index."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.cpu.host import layout_of
from .._kernels import lookups
from .._tensor import Tensor, tensor, transfer
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, positions
from .keys import Selection, for_numpy, select


def read(op: str, selection: Selection, checked: bool = False) -> Tensor:
    """With ``checked``, the arrays are indices that are in bounds and not negative."""
    graph, placed = transfer.meeting_place(op, (selection.view, *selection.arrays.values()))
    selection = selection._replace(view=transfer.bring(op, selection.view, graph))
    source, where = (
        selection.view,
        positions.in_storage(op, selection if checked else positions.without_masks(selection)),
    )
    operands = where, tensor.storage_of(source).node.layout.size - 1
    gather = lookups.gather(source._dtype, graph.engine.index_dtype)
    return elementwise.run(gather, operands, graph, placed, _layout.dense(where.shape), source)


def getitem(x: Tensor, key: Any) -> Tensor:
    if (small := x._small) is not None:
        # Whatever NumPy refuses, the general path takes or refuses with our error.
        try:
            plain, has_arrays = for_numpy(key)
            if type(found := small[plain]) is not np.ndarray:
                found = small[(*plain, ...) if type(plain) is tuple else (plain, ...)]
            if not has_arrays:
                return tensor.from_small(found, x._dtype, layout_of(found), x._placed)
            items = key if type(key) is tuple else (key,)
            return tensor.from_numpy(
                found, x._placed or any([getattr(i, "_placed", 0) for i in items])
            )
        except (LookupError, MemoryError, OverflowError, TypeError, ValueError):
            pass
    selection = select(x, key)
    return read("index", selection) if selection.arrays else selection.view


def take(op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False) -> Tensor:
    if x._small is not None and indices._small is not None and indices._dtype is not dtypes.uint64:
        try:
            return tensor.from_numpy(
                x._small.take(indices._small, axis), x._placed or indices._placed
            )
        except IndexError as error:
            raise IndexingError(op, str(error)) from None
    return read(op, Selection(x, {axis: indices}), checked)


def along_axis(op: str, x: Tensor, indices: Tensor, axis: int) -> Selection:
    if indices.ndim != x.ndim:
        raise ShapeError(
            op, f"indices of shape {indices.shape} do not suit an array of shape {x.shape}"
        )
    at = creation.Place(*transfer.meeting_place(op, (x, indices)))
    arrays = {a: creation.iota(at, n, x.ndim - 1 - a) for a, n in enumerate(x.shape)}
    return Selection(x, arrays | {axis: indices})


def take_along_axis(
    op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False
) -> Tensor:
    if x._small is not None and indices._small is not None and indices._dtype is not dtypes.uint64:
        with contextlib.suppress(IndexError, ValueError):
            return tensor.from_numpy(
                np.take_along_axis(x._small, indices._small, axis), x._placed or indices._placed
            )
    selection = along_axis(op, x, indices, axis)
    if not checked:
        selection.arrays[axis] = positions.in_bounds(indices, axis, x.shape[axis])
    return read(op, selection, checked=True)
