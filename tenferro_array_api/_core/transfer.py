"""Data on its way between NumPy, the CPU and the GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import FORMATS, DType
from .._engines import watching
from .._engines.cpu.host import as_numpy, layout_of, spanned, with_room
from .._engines.engine import View
from ..errors import DeviceMismatchError, ShapeError
from . import bind, tensor, tracking
from .devices import HOST
from .graph import Graph
from .levels import Hiding
from .storage import ALWAYS, WHILE_REFERENCED, Origin, Storage
from .tensor import Result, Tensor

_SPARSE_BYTES = 1 << 16  # downloading so many takes as long as a kernel that gathers a view first
_WIDEST_ITEM = dtypes.complex128.itemsize


def is_shareable(array: np.ndarray) -> bool:
    strides = (stride for stride, extent in zip(array.strides, array.shape) if extent > 1)
    return (
        array.dtype.isnative
        and array.flags.aligned
        and not any(s % array.itemsize for s in strides)
    )


def adopt(graph: Graph, view: View, sharing: int, placed: bool) -> Result:
    """A tensor on outside memory."""
    buffer, dtype, layout, offset = view
    is_whole = layout.is_packed and not offset
    whole = layout if is_whole else _layout.dense((offset + layout.high + 1,))
    storage = Storage(FORMATS[dtype], whole, buffer)
    storage.sharing = sharing
    return tensor.on(graph, storage, layout, offset, placed)


def share(array: np.ndarray, dtype: DType, placed: bool) -> Result:
    """A CPU tensor on the memory of a shareable array."""
    layout = layout_of(array)
    owner = array.base if isinstance(array.base, np.ndarray) else array
    sharing = WHILE_REFERENCED if owner.flags.owndata and layout.is_packed else ALWAYS
    x: Tensor = adopt(
        HOST, View(spanned(array, layout), dtype, layout, -layout.low), sharing, placed
    )
    x._storage.is_read_only = not array.flags.writeable
    return x


def upload(op: str, array: np.ndarray, graph: Graph, placed: bool) -> Result:
    """A copy of host data on any device."""
    engine, dtype = graph.engine, dtypes.as_dtype(op, array.dtype)
    engine.require_room(op, array.size, dtype)
    if array.dtype != dtype or not (array.flags.c_contiguous or array.flags.f_contiguous):
        array = with_room(op, np.array, array, dtype, order="K")
    with engine.lock, watching.timing("to device", engine.name, array.nbytes):
        buffer = engine.upload(array.ravel("K"))
    return tensor.from_view(graph, View(buffer, dtype, layout_of(array)), placed)


def download(x: Tensor) -> np.ndarray:
    """The elements on the host, for reading. From a GPU they are a copy."""
    tracking.require_untracked("read", x)
    graph, engine = x._graph, x._graph.engine
    if graph is HOST:
        return tensor.host_array(x)
    if not x._layout.size:
        return np.empty(x._layout.shape, x._dtype)
    with engine.lock:
        view = bind.computed(graph, graph.source_of(x))
        span = view.layout.high - view.layout.low + 1
        if span > 2 * view.layout.distinct and span * x._dtype.itemsize > _SPARSE_BYTES:
            view = engine.duplicate(view)
            span = view.layout.distinct
        buffer, dtype, layout, offset = view
        with watching.timing("to host", engine.name, span * dtype.itemsize):
            flat = engine.download(buffer, dtype, offset + layout.low, span)
    return as_numpy(View(flat, dtype, layout, -layout.low))


def item(x: Tensor) -> Any:
    """The only element, as a Python scalar."""
    tracking.require_untracked("item", x)
    return bind.item(x._graph, x._storage, x._offset) if x._graph.is_host else download(x).item()


def observed(x: Tensor) -> Any:
    """`item`, for a use that has no derivative: a branch, a whole number or text."""
    if not tracking.follows(x):
        return item(x)
    with Hiding():
        return item(x)


def expose(x: Tensor) -> View:
    """The tensor's own memory, which outside code may write from now on."""
    with x._graph.engine.lock:
        view = tensor.writable(x)
        x._storage.sharing = max(x._storage.sharing, WHILE_REFERENCED)
        x._storage.root().is_shared_with_views_only = False
        return view


def is_read_only(x: Tensor) -> bool:
    return x._layout.may_repeat or x._is_locked or x._storage.is_read_only


def export(x: Tensor) -> np.ndarray:
    """A NumPy array on the memory of a CPU tensor."""
    array = as_numpy(expose(x))
    if is_read_only(x):
        array.flags.writeable = False
    return array


def move(op: str, x: Tensor, graph: Graph, placed: bool) -> Result:
    """A copy on another device."""
    if tracking.follows(x):
        return tracking.derived("move", partial(move, op, x, graph, placed), [x], graph)
    distinct = _layout.unbroadcast(x._layout)
    host = download(tensor.alias(x, distinct, x._offset))
    is_new = graph is HOST and x._graph is not HOST and distinct.is_dense
    if is_new and not host.ctypes.data % _WIDEST_ITEM:
        moved = tensor.from_numpy(host, placed)
    else:
        moved = upload(op, host, graph, placed)
    if distinct.equals(x._layout):
        return moved
    return tensor.view_of(moved, _layout.broadcast(op, moved._layout, x._layout.shape), 0)


def meeting_place(op: str, operands: Sequence[Any]) -> tuple[Graph, bool]:
    """The device on which operands meet, and whether one of them is placed there."""
    graph, placed = HOST, False
    for x in operands:
        if isinstance(x, Tensor):
            own = x._graph
            if x._placed:
                if placed and own is not graph:
                    names = f"{graph.engine.name} and {own.engine.name}"
                    raise DeviceMismatchError(op, f"the arrays are on {names}; use to_device")
                graph, placed = own, True
            elif graph is HOST and not placed:
                graph = own
    return graph, placed


def bring(op: str, x: Any, graph: Graph) -> Any:
    """An operand on ``graph``'s device. Only one that is not placed may be moved."""
    if not isinstance(x, Tensor) or x._graph is graph:
        return x
    if x._placed:
        names = f"{graph.engine.name} and {x._graph.engine.name}"
        raise DeviceMismatchError(op, f"the arrays are on {names}; use to_device")
    return move(op, x, graph, placed=False)


def together(op: str, *operands: Tensor) -> tuple[Graph, bool, list[Result]]:
    graph, placed = meeting_place(op, operands)
    return graph, placed, [bring(op, x, graph) for x in operands]


def reinterpret(x: Tensor, dtype: DType) -> Result:
    """The same memory as another dtype. If the item size changes, so does the last axis."""
    x = tensor.view_of(x, x._layout, x._offset)
    if dtype is x._dtype:
        return x
    if dtype.kind not in "fc" or dtypes.component(dtype) is not dtypes.component(x._dtype):
        return _reinterpreted(x, dtype)
    root = x._storage.root()
    is_private = root.is_shared_with_views_only or not root.is_exposed()
    with Hiding():  # the same numbers, so derivatives can follow them
        view: Tensor = _reinterpreted(x, dtype)
    shift = x._offset * x._dtype.itemsize // dtype.itemsize - view._offset
    view._storage.origin, root.is_shared_with_views_only = Origin(x._storage, shift), is_private
    return view


def _reinterpreted(x: Tensor, dtype: DType) -> Result:
    shape, strides, old, new = x._layout.shape, x._layout.strides, x._dtype.itemsize, dtype.itemsize
    graph = x._graph
    if old != new:
        starts = (*shape[-1:], *strides[:-1], x._offset)
        if (
            not shape
            or (strides[-1] != 1 and shape[-1] > 1 and x._layout.size)
            or any(n * old % new for n in starts)
        ):
            raise ShapeError(
                "view", f"the last axis must be contiguous and hold whole {dtype} items"
            )
        shape, strides = (
            (*shape[:-1], shape[-1] * old // new),
            (*(n * old // new for n in strides[:-1]), 1),
        )
    if graph is HOST:
        array = export(x).view(dtype)
        if not is_shareable(array):
            raise ShapeError("view", f"the memory is not aligned for {dtype}")
        return tensor.viewing(x, share(array, dtype, x._placed))
    view = View(expose(x).buffer, dtype, _layout.strided(shape, strides), x._offset * old // new)
    alias = adopt(graph, view, ALWAYS, x._placed)
    alias._storage.is_read_only = x._storage.is_read_only
    return tensor.viewing(x, alias)
