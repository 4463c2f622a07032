"""New tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.engine import View
from .._engines.gpu.schedule import NARROW_INDICES
from .._fusion import writes
from .._fusion.graph import Graph
from .._kernels import functions
from .._kernels.operation import Function, conversion
from .._layout import Layout, Shape
from .._settings import BRIEF_SIZE, SMALL_SIZE
from .._tensor import Tensor, devices, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, InvalidArgumentError
from . import elementwise
from .arguments import host_data, optional_flag


class Place(NamedTuple):
    graph: Graph
    placed: bool

    def dtype(self, op: str, given: Any, default: DType) -> DType:
        """The dtype that the user named, which must exist here, or else the default's stand-in."""
        if given is None:
            return self.graph.engine.fitting(default)
        return transfer.require_dtype(op, self.graph, dtypes.as_dtype(op, given))

    def position_dtype(self, limit: int) -> DType:
        """32 bits where they do, since a vector holds twice as many."""
        return dtypes.int32 if limit < NARROW_INDICES else self.graph.engine.index_dtype


def place(device: Any) -> Place:
    return Place(*devices.destination(device))


def beside(x: Tensor, device: Any = None) -> Place:
    return Place(tensor.graph_of(x), x._placed) if device is None else place(device)


def empty(at: Place, shape: Shape, dtype: DType) -> Tensor:
    return tensor.uninitialised(at.graph, shape, dtype, at.placed)


def full(at: Place, shape: Shape, value: Any, dtype: DType, op: str = "full") -> Tensor:
    layout, value = _layout.dense(shape), dtypes.convert_scalar(op, value, dtype)
    if at.graph is HOST and layout.size < SMALL_SIZE:
        array = np.empty(shape, dtype)
        array.fill(value)
        return tensor.from_small(array, dtype, layout, at.placed)
    at.graph.engine.require_room(op, layout.size, dtype)
    return elementwise.run(conversion(dtype), (value,), *at, layout)


def iota(at: Place, count: int, trailing: int = 0) -> Tensor:
    """0, 1, 2 and so on, along an axis that ``trailing`` axes of extent 1 follow."""
    graph, layout = at.graph, _layout.dense((count, *[1] * trailing))
    dtype = graph.engine.index_dtype
    if count < graph.engine.small_size:
        return tensor.from_numpy(np.arange(count, dtype=dtype).reshape(layout.shape), at.placed)
    if not count:
        return empty(at, layout.shape, dtype)
    with graph.engine.lock:
        node = graph.defer(conversion(dtype), (graph.positions(layout),), layout)
        return tensor.from_node(graph, node, at.placed)


def counted(at: Place, dtype: DType, layout: Layout, offset: int = 0) -> Tensor:
    """The positions that a layout reads. It has no memory, and serves only as an operand."""
    return tensor.from_storage(at.graph.position_storages[dtype], layout, offset, at.placed)


def diagonals(at: Place, rows: int, columns: int, comparison: Function, k: int = 0) -> Tensor:
    """Whether column - row compares so with ``k``."""
    k = min(max(k, -rows), columns)
    if at.graph is HOST and rows * columns < SMALL_SIZE and rows and columns:
        found = comparison.host(np.arange(columns), np.arange(k, rows + k)[:, None])
        return tensor.from_numpy(found, at.placed)
    dtype = at.position_dtype(rows + columns)
    numbers = counted(at, dtype, _layout.strided((rows, columns), (-1, 1)), rows)
    op = comparison.resolve((dtype, dtype))
    return elementwise.run(op, (numbers, k + rows), *at, _layout.dense((rows, columns)))


def eye(at: Place, rows: int, columns: int, dtype: DType, k: int = 0) -> Tensor:
    at.graph.engine.require_room("eye", rows * columns, dtype)
    if at.graph is HOST and 0 < rows * columns < BRIEF_SIZE and abs(k) < BRIEF_SIZE:
        return tensor.from_numpy(np.eye(rows, columns, k, dtype), at.placed)
    return elementwise.cast(diagonals(at, rows, columns, functions.equal, k), dtype)


def triangle(x: Tensor, k: int, upper: bool) -> Tensor:
    *_, rows, columns = x.shape
    comparison = functions.greater_equal if upper else functions.less_equal
    return elementwise.where(diagonals(beside(x), rows, columns, comparison, k), x, False)


def concatenate(op: str, parts: Sequence[Tensor], axis: int) -> Tensor:
    """Of parts whose shapes are known to agree."""
    graph, placed, parts = transfer.together(op, *parts)
    dtype = graph.engine.fitting(dtypes.promote(*dict.fromkeys([part._dtype for part in parts])))
    shape = list(parts[0].shape)
    shape[axis] = sum([part._layout.shape[axis] for part in parts])
    layout = _layout.dense(tuple(shape))
    if graph is HOST and all([part._small is not None for part in parts]):
        arrays = [part._small for part in parts]
        return tensor.from_numpy(np.concatenate(arrays, axis, dtype=dtype), placed)
    whole = View(graph.engine.allocate(layout.size, dtype), dtype, layout)
    pieces, start = [], 0
    with graph.engine.lock:
        for part in parts:
            if part._layout.size:
                part = elementwise.cast(part, dtype)
                ref = tensor.storage_of(part).node, part._layout, part._offset
                target = _layout.strided(part._layout.shape, layout.strides)
                pieces.append((ref, target, start * layout.strides[axis]))
            start += part._layout.shape[axis]
        return tensor.from_node(graph, writes.assemble(graph, whole, pieces), placed)


def convert(op: str, x: Tensor, dtype: Any, device: Any, copy: bool | None) -> Tensor:
    """``x`` with a dtype and on a device, either of which may be None for no change."""
    copy = optional_flag(op, "copy", copy)
    if device is None and copy and x._dtype.kind != "c" and tensor.graph_of(x).engine.has_64_bits:
        return elementwise.copy(x, None if dtype is None else dtypes.as_dtype(op, dtype))
    at = beside(x, device)
    target = at.dtype(op, dtype, x._dtype)
    moves = at.graph is not tensor.graph_of(x)
    if x._dtype.kind == "c" and target.kind not in "bc":
        raise DTypeError(op, f"cannot convert {x._dtype} to {target}; take real() or abs() first")
    if copy is False and (moves or target is not x._dtype):
        raise InvalidArgumentError(op, "a change of dtype or device needs a copy, and copy=False")
    if moves:
        if dtype is not None and tensor.graph_of(x).engine.fitting(target) is target:
            x = elementwise.cast(x, target)
        is_value, x = x._is_value, transfer.move(op, x, *at)
        x._is_value = is_value
        copy = x._layout.distinct != x._layout.size
    if copy or target is not x._dtype:
        x = elementwise.copy(x, target)
    elif at.placed is not x._placed:
        x = elementwise.copy(x) if x._is_value else tensor.view_of(x, x._layout, x._offset)
    x._placed = at.placed
    return x


def from_host(op: str, value: Any, dtype: Any, device: Any, copy: bool | None) -> Tensor:
    at, copy = place(device), optional_flag(op, "copy", copy)
    wanted = None if dtype is None else at.dtype(op, dtype, dtypes.bool_)
    array = host_data(op, value, wanted)
    is_fresh = isinstance(value, list | tuple | range | bool | int | float | complex | np.generic)
    if array.dtype == np.float16 and wanted is not None:
        array, is_fresh = array.astype(np.float32), True
    own = dtypes.as_dtype(op, array.dtype)
    shares = at.graph is HOST and transfer.is_shareable(array)
    if copy is False and (is_fresh or not shares):
        raise InvalidArgumentError(op, "this input needs a copy, and copy=False")
    if is_fresh and shares:
        x = tensor.from_numpy(array, at.placed)
    elif shares:
        x = transfer.share(array, own, at.placed)
    elif wanted is None or wanted is own:
        return transfer.upload(op, array, *at)
    else:
        x = convert(op, from_host(op, array, None, "cpu", None), wanted, None, None)
        return transfer.upload(op, tensor.host_array(x), *at)
    if (wanted is None or wanted is own) and (is_fresh or not copy):
        return x
    return convert(op, x, wanted, None, copy)
