"""Data on its way between NumPy, the CPU and the GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.cpu.host import as_numpy, layout_of, quiet, spanned, with_room
from .._engines.engine import View
from .._fusion.graph import Graph
from .._fusion.nodes import Sharing, new_storage
from .._settings import SMALL_SIZE
from ..errors import DeviceMismatchError, ScalarOverflowError, ShapeError, UnsupportedDTypeError
from . import Tensor, tensor
from .devices import HOST

_WIDEST_ITEM = dtypes.complex128.itemsize


def require_dtype(op: str, graph: Graph, dtype: DType) -> DType:
    if graph.engine.fitting(dtype) is not dtype:
        name = graph.engine.name
        raise UnsupportedDTypeError(op, f"{name} has no {dtype}", device=name, dtype=dtype)
    return dtype


def is_shareable(array: np.ndarray) -> bool:
    strides = (stride for stride, extent in zip(array.strides, array.shape) if extent > 1)
    return (
        array.dtype.isnative
        and array.flags.aligned
        and not any(s % array.itemsize for s in strides)
    )


def adopt(graph: Graph, view: View, sharing: Sharing, placed: bool) -> Tensor:
    """A tensor on outside memory."""
    buffer, dtype, layout, offset = view
    whole = (
        layout if layout.is_packed and not offset else _layout.dense((offset + layout.high + 1,))
    )
    storage = new_storage(graph, graph.computed(View(buffer, dtype, whole)), sharing)
    return tensor.variable(tensor.from_storage(storage, layout, offset, placed))


def share(array: np.ndarray, dtype: DType, placed: bool) -> Tensor:
    """A CPU tensor on the memory of a shareable array."""
    layout = layout_of(array)
    if layout.size < SMALL_SIZE:
        return tensor.variable(tensor.from_small(array.view(), dtype, layout, placed))
    owner = array.base if isinstance(array.base, np.ndarray) else array
    is_counted = owner.flags.owndata and layout.is_packed
    sharing = Sharing.WHILE_REFERENCED if is_counted else Sharing.ALWAYS
    x = adopt(HOST, View(spanned(array, layout)[0], dtype, layout, -layout.low), sharing, placed)
    x._storage.read_only = not array.flags.writeable
    return x


def narrow(op: str, array: np.ndarray, dtype: DType) -> np.ndarray:
    """Host data in the dtype that stands in for its own on a device without 64-bit types."""
    if dtype.kind in "iu" and array.size:
        lowest, highest = dtypes.INTEGER_RANGE[dtype]
        if int(array.min()) < lowest or int(array.max()) > highest:
            raise ScalarOverflowError(op, f"the values do not fit {dtype}", dtype=dtype)
    return with_room(op, quiet().run, array.astype, dtype)


def upload(op: str, array: np.ndarray, graph: Graph, placed: bool) -> Tensor:
    """A copy of host data on any device."""
    engine, dtype = graph.engine, dtypes.as_dtype(op, array.dtype)
    engine.require_room(op, array.size, engine.fitting(dtype))
    if engine.fitting(dtype) is not dtype:
        dtype = engine.fitting(dtype)
        array = narrow(op, array, dtype)
    if array.dtype != dtype or not (array.flags.c_contiguous or array.flags.f_contiguous):
        array = with_room(op, np.array, array, dtype, order="K")
    with engine.lock:
        buffer = engine.upload(array.ravel("K"))
    return tensor.from_view(graph, View(buffer, dtype, layout_of(array)), placed)


def download(x: Tensor) -> np.ndarray:
    """The elements on the host, for reading. From a GPU they are a copy."""
    graph = tensor.graph_of(x)
    if graph is HOST:
        return tensor.host_array(x)
    if not x._layout.size:
        return np.empty(x._layout.shape, x._dtype)
    with graph.engine.lock:
        buffer, dtype, layout, offset = tensor.computed(x)
        span = layout.high - layout.low + 1
        if span > 2 * layout.distinct and span * dtype.itemsize > 1 << 16:
            whole = graph.computed(View(buffer, dtype, _layout.dense((offset + layout.high + 1,))))
            node, layout, offset = graph.copy((whole, layout, offset))
            buffer, span = node.buffer, node.layout.size
        flat = graph.engine.download(buffer, dtype, offset + layout.low, span)
    return as_numpy(View(flat, dtype, layout, -layout.low))


def expose(x: Tensor) -> View:
    """The tensor's own memory, which outside code may write from now on."""
    storage = tensor.storage_of(x)
    with storage.graph.engine.lock:
        view = tensor.writable(x)
        storage.sharing = max(storage.sharing, Sharing.WHILE_REFERENCED)
        return view


def is_read_only(x: Tensor) -> bool:
    return x._layout.distinct != x._layout.size or tensor.storage_of(x).read_only


def export(x: Tensor) -> np.ndarray:
    """A NumPy array on the memory of a CPU tensor."""
    if x._storage is None and x._layout.distinct == x._layout.size:
        return x._small.view()
    array = as_numpy(expose(x))
    if is_read_only(x):
        array.flags.writeable = False
    return array


def move(op: str, x: Tensor, graph: Graph, placed: bool) -> Tensor:
    """A copy on another device."""
    distinct = _layout.unbroadcast(x._layout)
    host = download(tensor.alias(x, distinct, x._offset))
    is_new = graph is HOST and tensor.graph_of(x) is not HOST and distinct.is_dense
    if is_new and not host.ctypes.data % _WIDEST_ITEM:
        moved = tensor.from_numpy(host, placed)
    else:
        moved = upload(op, host, graph, placed)
    if distinct is x._layout:
        return moved
    return tensor.view_of(moved, _layout.broadcast(op, moved._layout, x._layout.shape), 0)


def meeting_place(op: str, operands: Sequence[Any]) -> tuple[Graph, bool]:
    """The device on which operands meet, and whether one of them is placed there."""
    graph, placed = HOST, False
    for x in operands:
        if isinstance(x, Tensor):
            own = HOST if x._storage is None else x._storage.graph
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
    if not isinstance(x, Tensor) or tensor.graph_of(x) is graph:
        return x
    if x._placed:
        names = f"{graph.engine.name} and {tensor.graph_of(x).engine.name}"
        raise DeviceMismatchError(op, f"the arrays are on {names}; use to_device")
    return move(op, x, graph, placed=False)


def together(op: str, *operands: Tensor) -> tuple[Graph, bool, list[Tensor]]:
    graph, placed = meeting_place(op, operands)
    return graph, placed, [bring(op, x, graph) for x in operands]


def reinterpret(x: Tensor, dtype: DType) -> Tensor:
    """The same memory as another dtype. If the item size changes, so does the last axis."""
    shape, strides, old, new = x._layout.shape, x._layout.strides, x._dtype.itemsize, dtype.itemsize
    if dtype is x._dtype:
        return tensor.view_of(x, x._layout, x._offset)
    graph, x = tensor.graph_of(x), tensor.view_of(x, x._layout, x._offset)
    require_dtype("view", graph, dtype)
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
        return share(array, dtype, x._placed)
    view = View(expose(x).buffer, dtype, _layout.strided(shape, strides), x._offset * old // new)
    alias = adopt(graph, view, Sharing.ALWAYS, x._placed)
    alias._storage.read_only = x._storage.read_only
    return alias
