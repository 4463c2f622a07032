"""New tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import bind, devices, dlpack, tensor, transfer
from .._core.devices import HOST
from .._core.graph import Graph
from .._core.storage import Window
from .._core.tensor import Result, Tensor
from .._dtypes import FORMATS, DType
from .._engines.cpu.host import quiet, with_room
from .._engines.gpu.schedule import NARROW_INDICES
from .._kernels import functions
from .._kernels.operation import Function, conversion
from .._layout import Layout, Shape
from ..errors import DTypeError, InvalidArgumentError
from . import arguments, elementwise, nested, orders, views
from .arguments import host_data, optional_flag

UNFILLED: Final = object()  # the fill value of `empty`


class Place(NamedTuple):
    graph: Graph
    placed: bool

    def dtype(self, op: str, given: Any, default: Any) -> DType:
        return dtype_on(self.graph, op, given, default)


_places: Final[dict[Graph, tuple[Place, Place]]] = {}  # making one takes longer than a small call


def dtype_on(graph: Graph, op: str, given: Any, default: Any) -> DType:
    """The dtype that the user named, or else the default.

    Python's ``float`` and ``complex`` name a kind, and so the device's default of it.
    """
    chosen = default if given is None else given
    if chosen is float or chosen is complex:
        return graph.engine.default_dtype(dtypes.float64 if chosen is float else dtypes.complex128)
    return chosen if given is None else dtypes.as_dtype(op, given)


def _in_default_dtype(array: np.ndarray, graph: Graph) -> np.ndarray:
    """Python's numbers. Floats keep 64 bits if 32 would make one of them infinite or zero."""
    dtype = dtypes.CANONICAL.get(array.dtype)
    if dtype is None or graph.engine.default_dtype(dtype) is dtype:
        return array
    narrow: np.ndarray = with_room("asarray", quiet().run, array.astype, dtypes.NARROWED[dtype])
    is_lost = (np.isinf(narrow) != np.isinf(array)) | ((narrow == 0) != (array == 0))
    return array if is_lost.any() else narrow


def default_for(graph: Graph, usual: DType, numbers: Sequence[object]) -> DType:
    """The device's default in place of ``usual``, if it can hold these numbers of Python's."""
    default = graph.engine.default_dtype(usual)
    return usual if default is usual or dtypes.exceed_float32(numbers) else default


def position_dtype(graph: Graph, limit: int) -> DType:
    """32 bits where they do, since a vector holds twice as many."""
    return dtypes.int32 if limit < NARROW_INDICES else graph.engine.index_dtype


def place_on(graph: Graph, placed: bool) -> Place:
    if graph not in _places:
        _places[graph] = Place(graph, False), Place(graph, True)
    return _places[graph][1] if placed else _places[graph][0]


def place(device: Any, like: object = None) -> Place:
    """With NumPy's ``like``, beside that array."""
    if like is not None:
        if isinstance(like, Tensor):
            return beside(like, device)
        if not isinstance(like, np.ndarray):
            raise DTypeError("like", f"expected an array, got {type(like).__name__}")
    graph, placed = devices.destination(device)
    return place_on(graph, placed)


def among(op: str, values: Sequence[object], device: Any = None) -> Place:
    """Where the tensors among these values meet, if there are any and no device is named."""
    if device is None and any(isinstance(x, Tensor) for x in values):
        graph, placed = transfer.meeting_place(op, values)
        if placed or graph is not HOST:
            return place_on(graph, placed)
    return place(device)


def beside(x: Tensor, device: Any = None) -> Place:
    return place_on(x._graph, x._placed) if device is None else place(device)


def empty(at: Place, shape: Shape, dtype: DType) -> Result:
    return tensor.uninitialised(at.graph, shape, dtype, at.placed)


def full(at: Place, shape: Shape, value: Any, dtype: DType, op: str = "full") -> Result:
    return _constant(op, at, _layout.dense(shape), value, dtype)


def _constant(op: str, at: Place, layout: Layout, value: Any, dtype: DType) -> Result:
    number = dtypes.convert_scalar(op, value, dtype)
    at.graph.engine.require_room(op, layout.size, dtype)
    return elementwise.run(conversion(dtype), (number,), at.graph, at.placed, layout)


def _holding(op: str, at: Place, layout: Layout, value: Any, dtype: DType) -> Result:
    """``value`` is a scalar, data that broadcasts, or `UNFILLED`."""
    if value is UNFILLED:
        return tensor.on(at.graph, at.graph.allocate(FORMATS[dtype], layout), layout, 0, at.placed)
    if isinstance(value, (int, float, complex, np.generic)):
        return tensor.variable(_constant(op, at, layout, arguments.scalar(op, value), dtype))
    source: Tensor = as_array(op, value, dtype, at.graph.engine.name, None)
    at.graph.engine.require_room(op, layout.size, dtype)
    result: Tensor = elementwise.copy(views.broadcast(op, source, layout.shape), None, layout)
    result._placed = at.placed
    return result


def filled(
    op: str, at: Place, shape: Any, value: Any, dtype: Any, default: Any, order: object = None
) -> Result:
    """`full`, of the user's own arguments."""
    layout = orders.packed(arguments.shape(op, shape), orders.letter(op, order, "C", "CF"))
    return _holding(op, at, layout, value, dtype_on(at.graph, op, dtype, default))


def filled_like(
    op: str, given: object, value: Any, dtype: Any, device: Any, order: object, shape: object
) -> Result:
    x: Tensor = arguments.as_tensor(op, given)
    at = beside(x, device)
    extents = x._layout.shape if shape is None else arguments.shape(op, shape)
    layout = orders.packed(extents, orders.letter(op, order, "K"), x._layout)
    return _holding(op, at, layout, value, dtype_on(at.graph, op, dtype, x._dtype))


def iota(at: Place, count: int, trailing: int = 0) -> Result:
    """0, 1, 2 and so on, along an axis that ``trailing`` axes of extent 1 follow."""
    layout = _layout.dense((count, *[1] * trailing))
    return elementwise.copy(counted(at, at.graph.engine.index_dtype, layout))


def counted(at: Place, dtype: DType, layout: Layout, offset: int = 0) -> Result:
    """The positions that a layout reads. It has no memory, and serves only as an operand."""
    assert offset + layout.low >= 0, "a GPU's positions have no sign"
    return tensor.on(at.graph, at.graph.positions(FORMATS[dtype]), layout, offset, at.placed)


def diagonals(at: Place, rows: int, columns: int, comparison: Function, k: int = 0) -> Result:
    """Whether column - row compares so with ``k``."""
    k = min(max(k, -rows), columns)
    dtype = position_dtype(at.graph, rows + columns)
    numbers = counted(at, dtype, _layout.strided((rows, columns), (-1, 1)), rows)
    op = comparison.resolve((dtype, dtype))
    return elementwise.run(op, (numbers, k + rows), *at, _layout.dense((rows, columns)))


def eye(at: Place, rows: int, columns: int, dtype: DType, k: int = 0) -> Result:
    at.graph.engine.require_room("eye", rows * columns, dtype)
    return elementwise.cast(diagonals(at, rows, columns, functions.equal, k), dtype)


def triangle(x: Tensor, k: int, upper: bool) -> Result:
    *_, rows, columns = x._layout.shape
    comparison = functions.greater_equal if upper else functions.less_equal
    return elementwise.where(diagonals(beside(x), rows, columns, comparison, k), x, False)


def concatenate(
    op: str, given: Sequence[Tensor], axis: int, wanted: Any = None, order: str = "C"
) -> Result:
    """Of parts whose shapes are known to agree."""
    graph, placed = transfer.meeting_place(op, given)
    parts: list[Tensor] = [transfer.bring(op, part, graph) for part in given]
    dtype = dtype_on(graph, op, wanted, nested.common_dtype(parts))
    shape = list(parts[0]._layout.shape)
    shape[axis] = sum(part._layout.shape[axis] for part in parts)
    layout = orders.packed(tuple(shape), order)
    whole, start = graph.allocate(FORMATS[dtype], layout), 0
    pieces: list[tuple[Window, Layout, int]] = []
    for part in parts:
        length = part._layout.shape[axis]
        if part._layout.size:
            pieces.append((part, _layout.narrowed(layout, axis, length, 1), start))
        start += length * layout.strides[axis]
    bind.assemble(graph, whole, pieces)
    return tensor.of(graph, whole, placed)


def convert(op: str, x: Tensor, dtype: Any, device: Any, copy: object) -> Result:
    """``x`` with a dtype and on a device, either of which may be None for no change."""
    copy = optional_flag(op, "copy", copy)
    is_complex = x._storage.format.is_complex
    if device is None and copy and not is_complex:
        return elementwise.copy(x, dtype_on(x._graph, op, dtype, x._dtype))
    at = beside(x, device)
    target = dtype_on(at.graph, op, dtype, x._dtype)
    moves = at.graph is not x._graph
    if is_complex and target.kind not in "bc":
        raise DTypeError(op, f"cannot convert {x._dtype} to {target}; take real() or abs() first")
    if copy is False and (moves or target is not x._dtype):
        raise InvalidArgumentError(op, "a change of dtype or device needs a copy, and copy=False")
    if moves:
        if dtype is not None:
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


def _has_dtype(value: object) -> bool:
    """Whether it is more than Python's numbers. The first item of a sequence stands for all."""
    while isinstance(value, (list, tuple)) and value:
        value = value[0]
    return isinstance(value, np.generic) or not isinstance(value, arguments.PYTHON_DATA)


def from_host(op: str, value: Any, dtype: Any, device: Any, copy: object) -> Result:
    at, copy = place(device), optional_flag(op, "copy", copy)
    wanted = None if dtype is None else dtype_on(at.graph, op, dtype, dtypes.bool_)
    array = host_data(op, value, wanted)
    is_fresh = isinstance(value, (*arguments.PYTHON_DATA, np.generic))
    if wanted is None and not at.graph.has_float64 and not _has_dtype(value):
        array = _in_default_dtype(array, at.graph)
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


def _from_sequences(op: str, value: object, dtype: Any, device: Any, copy: bool | None) -> Result:
    if copy is False:
        raise InvalidArgumentError(op, "this input needs a copy, and copy=False")
    x: Tensor = arguments.from_nested(
        op, value, None if dtype is None else dtypes.as_dtype(op, dtype)
    )
    at = among(op, [x], device)
    x = convert(op, x, dtype, at.graph.engine.name, None)
    x._placed = at.placed
    return x


def as_array(op: str, value: Any, dtype: Any, device: Any, given_copy: object) -> Result:
    """`asarray`: of anything, and never a value unless ``copy`` is false."""
    copy = optional_flag(op, "copy", given_copy)
    if isinstance(value, Tensor):
        x: Tensor = value[...] if value._is_value and copy is not False else value
        if device is None and not copy and (dtype is None or dtype is x._dtype):
            return x
        return convert(op, x, dtype, device, copy)
    if nested.holds_tensor(value):
        return _from_sequences(op, value, dtype, device, copy)
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "__dlpack__"):
        received = tensor.variable(dlpack.receive(value, None, copy is not False))
        return convert(op, received, dtype, device, copy)
    return tensor.variable(from_host(op, value, dtype, device, copy))


def as_ordered(
    op: str, value: Any, dtype: Any, order: object, device: Any, copy: object, like: object = None
) -> Result:
    """`as_array`, with NumPy's ``order`` and ``like``."""
    letter, at = orders.letter(op, order, "K"), None if like is None else place(device, like)
    if at is not None and (at.placed or at.graph is not HOST):
        device = at.graph.engine.name
    if letter == "A" and copy and isinstance(value, Tensor):
        letter = "F" if orders.is_only_column_major(value._layout) else "C"
    x: Tensor = as_array(op, value, dtype, device, copy)
    if copy is not None and not copy and not orders.suits(x._layout, letter):
        raise InvalidArgumentError(op, f"order {letter!r} needs a copy, and copy=False")
    return orders.arranged(x, letter)
