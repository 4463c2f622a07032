"""Reading by index."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.cpu.host import layout_of
from .._kernels import lookups
from .._layout import Layout
from .._settings import BRIEF_SIZE, SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import IndexingError, ShapeError
from . import creation, elementwise, positions
from .keys import Selection, for_numpy, numpy_key, select
from .positions import Route


def _gather(source: Tensor, route: Route, layout: Layout, placed: bool) -> Tensor:
    storage, gather = tensor.storage_of(source), lookups.gather(source._dtype, route.operation)
    operands = storage.node.layout.size - 1, *route.operands
    return elementwise.run(gather, operands, storage.graph, placed, layout, source)


def _is_brief(selection: Selection) -> bool:
    """Whether NumPy can take it as it is, and picks few elements."""
    view, arrays, _ = selection
    if view._small is None and view._storage.node.op is not None:
        return False
    size, shapes = view._layout.size, set()
    for axis, index in arrays.items():
        if index._dtype is dtypes.uint64 or not index._layout.shape or not size:
            return False
        if index._dtype.kind != "b":
            size //= view._layout.shape[axis]
            shapes.add(index._layout.shape)
        elif index._layout.size >= SMALL_SIZE:
            return False
    return size * math.prod(map(math.prod, shapes)) < BRIEF_SIZE // 2


def read(op: str, selection: Selection, checked: bool = False) -> Tensor:
    """With ``checked``, the arrays are indices that are in bounds."""
    graph, placed = transfer.meeting_place(op, (selection.view, *selection.arrays.values()))
    if graph is HOST and _is_brief(selection):
        # Whatever NumPy refuses, the general path refuses with our error.
        with contextlib.suppress(IndexError):
            view, key = numpy_key(op, selection)
            return tensor.from_numpy(tensor.host_array(view)[key], placed)
    if (view := transfer.bring(op, selection.view, graph)) is not selection.view:
        selection = selection._replace(view=view)
    route = positions.in_storage(op, selection if checked else positions.without_masks(selection))
    return _gather(view, route, _layout.dense(route.shape), placed)


def roll(x: Tensor, shifts: dict[int, int]) -> Tensor:
    """By axis. As a gather it fuses with what reads it."""
    shape = x._layout.shape
    shifts = {axis: n % shape[axis] for axis, n in shifts.items() if n % max(1, shape[axis])}
    if not (shifts and x._layout.size):
        return elementwise.copy(x)
    layout = _layout.align("roll", x._layout)[0]
    if x._small is not None and layout.is_dense:
        values = x._small
        for axis, n in shifts.items():
            before = (slice(None),) * axis
            parts = values[(*before, slice(-n, None))], values[(*before, slice(-n))]
            values = np.concatenate(parts, axis)
        return tensor.from_numpy(values, x._placed)
    return _gather(x, positions.rolled(x, shifts), layout, x._placed)


def getitem(x: Tensor, key: Any) -> Tensor:
    if (small := x._small) is not None and not x._is_value:
        # Whatever NumPy refuses, the general path takes or refuses with our error.
        try:
            plain, has_arrays = for_numpy(key)
            if type(found := small[plain]) is not np.ndarray:
                return tensor.from_small(np.asarray(found), x._dtype, _layout.dense(()), x._placed)
            if not has_arrays:
                view = tensor.from_small(found, x._dtype, layout_of(found), x._placed)
                return tensor.variable(view)
            items = key if type(key) is tuple else (key,)
            return tensor.from_numpy(
                found, x._placed or any([getattr(i, "_placed", 0) for i in items])
            )
        except (LookupError, MemoryError, OverflowError, TypeError, ValueError):
            pass
    selection = select(x, key)
    if selection.arrays:
        found = read("index", selection)
    else:
        found = selection.view
    has_ellipsis = key is ... or (isinstance(key, tuple) and any(item is ... for item in key))
    return tensor.variable(found) if has_ellipsis else tensor.as_value(found)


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
        positions.require_in_bounds(indices, axis, x.shape[axis])
    return read(op, selection, checked=True)
