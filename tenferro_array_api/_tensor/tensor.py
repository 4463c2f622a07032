"""The tensor, and the ways to make one and to reach its memory."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.cpu.host import as_numpy, layout_of, spanned
from .._engines.engine import View
from .._fusion import writes
from .._fusion.graph import Graph
from .._fusion.nodes import Node, Ref, Sharing, Storage, leaf, new_storage
from .._kernels.operation import conversion
from .._layout import Layout, Shape
from .._settings import BRIEF_SIZE, SMALL_SIZE
from ..errors import InvalidArgumentError
from .devices import HOST

if TYPE_CHECKING:
    from .._array import Array

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result", bound="Tensor")
_adopting = threading.RLock()
_public: Any = None
_LARGE_SIZE = 1 << 15  # an element of an array this large must not keep it alive


class Tensor:
    """A small CPU tensor is a NumPy array, `_small`, and gets a storage only when it needs one."""

    __slots__ = ("_dtype", "_is_value", "_layout", "_offset", "_placed", "_small", "_storage")
    _dtype: DType
    _is_value: bool  # a 0-d result that stands where NumPy has a scalar
    _layout: Layout
    _offset: int
    _placed: bool  # on a device that the user chose
    _small: Any
    _storage: Any

    def __init_subclass__(cls) -> None:
        global _public
        _public = _public or cls


def from_small(array: np.ndarray, dtype: DType, layout: Layout, placed: bool) -> Array:
    x: Array = _public()
    x._small = array
    x._dtype = dtype
    x._layout = layout
    x._placed = placed
    x._offset = -layout.low
    x._is_value = not layout.shape
    x._storage = None
    return x


def from_storage(storage: Storage, layout: Layout, offset: int, placed: bool) -> Array:
    x: Array = _public()
    x._small = None
    x._dtype = storage.node.dtype
    x._layout = layout
    x._placed = placed
    x._offset = offset
    x._is_value = not layout.shape
    x._storage = storage
    return x


def from_pending(graph: Graph, node: Node, placed: bool) -> Array:
    return from_storage(new_storage(graph, node), node.layout, 0, placed)


def from_node(graph: Graph, node: Node, placed: bool) -> Array:
    layout = node.layout
    if node.op is None and graph is HOST and layout.size < SMALL_SIZE:
        return from_small(
            as_numpy(View(node.buffer, node.dtype, layout)), node.dtype, layout, placed
        )
    return from_storage(new_storage(graph, node), layout, 0, placed)


def from_view(graph: Graph, view: View, placed: bool) -> Array:
    """Of a new buffer that ``view`` covers."""
    if graph is HOST and view.layout.size < SMALL_SIZE:
        return from_small(as_numpy(view), view.dtype, view.layout, placed)
    return from_node(graph, graph.computed(view), placed)


def from_numpy(array: np.ndarray, placed: bool) -> Array:
    """Of a new array that nothing else refers to. The result is dense."""
    array = np.asarray(array, order="C")
    dtype, layout = dtypes.CANONICAL[array.dtype], layout_of(array)
    if layout.size < SMALL_SIZE:
        return from_small(array, dtype, layout, placed)
    return from_view(HOST, View(array, dtype, layout), placed)


def uninitialised(graph: Graph, shape: Shape, dtype: DType, placed: bool) -> Array:
    return from_view(graph, graph.engine.empty(shape, dtype), placed)


def graph_of(x: Tensor) -> Graph:
    storage = x._storage
    return HOST if storage is None else storage.graph


def storage_of(x: Tensor) -> Storage:
    if x._storage is None:
        with _adopting:
            if x._storage is None:
                # NumPy writes small arrays directly, so to pending readers they count as exposed.
                buffer, whole = spanned(x._small, x._layout)
                storage = new_storage(HOST, leaf(x._dtype, whole, buffer), Sharing.ALWAYS)
                storage.read_only = not x._small.flags.writeable
                x._storage = storage
    return x._storage


def variable(x: _Result) -> _Result:
    """Marks a new tensor as an ordinary array, which `+=` writes even if it is 0-d."""
    x._is_value = False
    return x


def duplicate(x: Tensor) -> Array:
    """A value that equals the 0-d ``x`` and shares nothing with it."""
    graph = graph_of(x)
    if graph is HOST:
        return from_small(host_array(x).copy(), x._dtype, x._layout, x._placed)
    with graph.engine.lock:
        source = x._storage.node
        node = graph.defer(conversion(x._dtype), ((source, x._layout, x._offset),), x._layout)
        if source.layout.size >= _LARGE_SIZE or x._storage.sharing:
            graph.evaluate([node])
        return from_pending(graph, node, x._placed)


def as_value(x: _Result) -> _Result:
    """The result of a function for which NumPy gives a scalar in place of a 0-d array."""
    return x if x._layout.shape or x._is_value else duplicate(x)  # type: ignore[return-value]


def view_of(x: Tensor, layout: Layout, offset: int) -> Array:
    """A value shares memory with nothing, so its view is that of a copy."""
    if x._is_value:
        x, offset = duplicate(x), 0
    return variable(alias(x, layout, offset))


def alias(x: Tensor, layout: Layout, offset: int) -> Array:
    if x._storage is None and x._layout.is_dense and 0 < layout.size < SMALL_SIZE:
        array = as_numpy((x._small, x._dtype, layout, offset))
        return from_small(array, x._dtype, layout, x._placed)
    storage = x._storage or storage_of(x)
    view = from_storage(storage, layout, offset if layout.size else 0, x._placed)
    if storage.sharing is Sharing.ALWAYS and layout.size < SMALL_SIZE and storage.graph is HOST:
        view._small = as_numpy(View(storage.node.buffer, x._dtype, layout, offset))
    return view


def snapshot(x: Tensor, layout: Layout) -> Ref:
    """Reads a private copy of a small tensor, broadcast to ``layout``'s shape."""
    node = leaf(x._dtype, _layout.dense(x._layout.shape), x._small.copy())
    return (
        node,
        layout if x._layout.is_dense else _layout.broadcast("", node.layout, layout.shape),
        0,
    )


def ref_of(x: Tensor, layout: Layout, result_bytes: int) -> tuple[Ref, bool]:
    """How a result reads ``x`` through ``layout``, and whether it must be computed at once."""
    if x._small is not None and x._layout.size < layout.size:
        return snapshot(x, layout), False
    storage = x._storage or storage_of(x)
    ref = storage.node, layout, x._offset
    if not (storage.sharing and storage.is_exposed()):
        return ref, False
    if layout.distinct * x._dtype.itemsize < result_bytes:
        return storage.graph.copy(ref), False
    return ref, True


def computed(x: Tensor, in_place: bool = False) -> View:
    """The elements, for reading.

    A small part of a pending array is computed alone, in a layout of its own, unless it is wanted
    ``in_place``.
    """
    storage, layout = x._storage or storage_of(x), x._layout
    node, offset = storage.node, x._offset
    if node.op is not None:
        graph = storage.graph
        with graph.engine.lock:
            node = storage.node
            if x._is_value and not in_place and node.op is conversion(node.dtype):
                source, _, start = node.args[0]
                if source is not None and source.buffer is not None and source.dtype is node.dtype:
                    return View(source.buffer, node.dtype, layout, start)
            if not layout.size:
                return graph.engine.empty(layout.shape, x._dtype)
            is_part = layout.size * 8 < node.layout.size and not in_place
            if is_part and node.op is not None and node.reduced is None:
                node, layout, offset = graph.copy((node, layout, offset))
            graph.evaluate([node])
    return View(node.buffer, x._dtype, layout, offset)


def _is_exposed(x: Any) -> bool:
    return isinstance(x, Tensor) and x._small is None and x._storage.is_exposed()


def _as_if_private(x: Tensor) -> Tensor:
    graph, node = x._storage.graph, x._storage.node
    private = new_storage(graph, leaf(node.dtype, node.layout, node.buffer))
    return from_storage(private, x._layout, x._offset, x._placed)


def composite(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function of several steps that writes no operand and gives a new tensor.

    If it reads exposed memory, its steps still fuse, and the result is computed before it returns.
    """

    @functools.wraps(function)
    def call(*operands: Any, **options: Any) -> Any:
        if not any(map(_is_exposed, operands)):
            return function(*operands, **options)
        aliases: Any = [_as_if_private(x) if _is_exposed(x) else x for x in operands]
        result = function(*aliases, **options)
        if result._small is not None or result._storage.node.op is None:
            return result
        if result._layout.size > sum([x._layout.distinct for x in operands if _is_exposed(x)]):
            return function(*operands, **options)  # which takes snapshots, as they are smaller
        computed(result, in_place=True)
        return result

    return call


def remembered(find: Callable[[Array], Any], x: Array) -> Any:
    """``find(x)``, which is dear, kept until the array is next written or asked something else."""
    storage, key = x._storage, (find, x._layout, x._offset)
    if x._small is not None or storage.sharing:
        return find(x)
    with storage.graph.engine.lock:
        if storage.fact is None or storage.fact[0] != key:
            storage.fact = key, find(x)
        return storage.fact[1]


def is_at_hand(x: Tensor) -> bool:
    """Whether it is in the CPU's memory, and so short that a NumPy call beats a kernel."""
    if x._small is not None:
        return True
    return x._layout.size < BRIEF_SIZE and x._storage.graph is HOST and x._storage.node.op is None


def borrowed(x: Any) -> Any:
    """A small part of a computed CPU array as a small tensor, to read at once; else ``x``."""
    if isinstance(x, Tensor) and x._small is None and x._layout.size < SMALL_SIZE:
        storage = x._storage
        if storage.graph is HOST and storage.node.op is None:
            array = as_numpy((storage.node.buffer, x._dtype, x._layout, x._offset))
            return from_small(array, x._dtype, x._layout, x._placed)
    return x


def unread_memory(x: Tensor) -> np.ndarray | None:
    """A CPU tensor's memory, if NumPy may write it as it is. Hold the engine's lock meanwhile."""
    storage, layout = x._storage, x._layout
    node = storage.node
    if storage.graph is not HOST or node.op is not None or storage.read_only:
        return None
    if layout.distinct != layout.size or (node.readers and node.pending_readers()):
        return None
    storage.fact = None
    return as_numpy((node.buffer, x._dtype, layout, x._offset))


def host_array(x: Tensor) -> np.ndarray:
    """The elements of a CPU tensor, for reading."""
    return as_numpy(computed(x)) if x._small is None else x._small


def require_writable(op: str, x: Tensor) -> None:
    layout = x._layout
    if layout.distinct != layout.size:
        raise InvalidArgumentError(op, "a view that repeats elements by broadcasting is read-only")
    if x._storage.read_only if x._storage else not x._small.flags.writeable:
        raise InvalidArgumentError(op, "the array's memory is read-only")


def writable(x: Tensor) -> View:
    """The memory itself, with no pending reader. Hold the engine's lock while writing it."""
    storage = storage_of(x)
    return View(writes.detach(storage), x._dtype, x._layout, x._offset)


def synchronize(tensors: tuple[Tensor, ...]) -> None:
    wanted: dict[Graph, list[Node]] = {}
    for x in tensors:
        if (storage := x._storage) is not None:
            wanted.setdefault(storage.graph, []).append(storage.node)
    for graph, nodes in wanted.items():
        with graph.engine.lock:
            graph.evaluate(nodes)
        graph.engine.synchronize()
