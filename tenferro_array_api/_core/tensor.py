"""The tensor, and the ways to make one and to reach its memory."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from typing import Any, Final, ParamSpec, TypeAlias, TypeVar, final

import numpy as np
from mypy_extensions import mypyc_attr

from .. import _layout
from .._dtypes import FORMATS, DType
from .._engines import watching
from .._engines.cpu.host import as_numpy
from .._engines.engine import View
from .._layout import Layout, Shape
from ..errors import InvalidArgumentError
from . import bind, levels, tracking
from .devices import HOST
from .graph import Graph
from .primitive import Routine
from .storage import Finding, Storage, Window, window

# A new tensor. It is an instance of the public array class, which this layer cannot name.
Result: TypeAlias = Any
_Arguments = ParamSpec("_Arguments")
_Tensor = TypeVar("_Tensor", bound="Tensor")


@mypyc_attr(acyclic=True, weakrefs=True)
class Tensor(Window):
    """A window on one device. Its only subclass is the public array, so no result needs wrapping."""

    _graph: Graph
    _dtype: DType
    _placed: bool  # on a device that the user chose
    _is_value: bool  # a 0-d result that stands where NumPy has a scalar
    _base: Tensor | None  # the first tensor on its memory, if this one is a view
    _is_locked: bool  # against writes, as are the views that are then made of it

    @abc.abstractmethod
    def __getitem__(self, key: Any, /) -> Result: ...


class Maker:
    """Of that subclass."""

    def make(self) -> Tensor:
        raise NotImplementedError


@final
class _Chosen:
    def __init__(self) -> None:
        self.maker = Maker()


_CHOSEN: Final = _Chosen()


def make_all_with(maker: Maker) -> None:
    _CHOSEN.maker = maker


def on(graph: Graph, storage: Storage, layout: Layout, offset: int, placed: bool) -> Tensor:
    x = _CHOSEN.maker.make()
    x._graph, x._storage, x._layout, x._offset = graph, storage, layout, offset
    x._dtype, x._placed, x._is_value = storage.format.dtype, placed, False
    x._base, x._is_locked = None, False
    return x


def of(graph: Graph, storage: Storage, placed: bool) -> Result:
    """The whole of a new storage. If it is 0-d, it is a value."""
    x = on(graph, storage, storage.layout, 0, placed)
    x._is_value = not storage.layout.rank
    return x


def from_view(graph: Graph, view: View, placed: bool) -> Result:
    """Of a new buffer that ``view`` covers."""
    buffer = view.buffer.ravel("K") if graph is HOST and view.buffer.ndim != 1 else view.buffer
    return of(graph, Storage(FORMATS[view.dtype], view.layout, buffer), placed)


def from_numpy(array: Any, placed: bool) -> Result:
    """Of a new array that nothing else refers to. The result is dense."""
    flat = array.ravel()
    return of(HOST, Storage(FORMATS[flat.dtype], _layout.dense(array.shape), flat), placed)


def uninitialised(graph: Graph, shape: Shape, dtype: DType, placed: bool) -> Result:
    return of(graph, graph.allocate(FORMATS[dtype], _layout.dense(shape)), placed)


def variable(x: _Tensor) -> _Tensor:
    """Marks a new tensor as an ordinary array, which `+=` writes even if it is 0-d."""
    x._is_value = False
    return x


def element(x: Tensor, offset: int) -> Result:
    """The value at a position of the storage."""
    return of(x._graph, bind.element(x._graph, x._storage, offset), x._placed)


def as_value(x: Tensor) -> Result:
    """The result of a function for which NumPy gives a scalar in place of a 0-d array."""
    return x if x._layout.rank or x._is_value else element(x, x._offset)


def view_of(x: Tensor, layout: Layout, offset: int) -> Result:
    """A value shares memory with nothing, so its view is that of a copy."""
    if x._is_value:
        return on(x._graph, bind.element(x._graph, x._storage, x._offset), layout, 0, x._placed)
    return alias(x, layout, offset)


def alias(x: Tensor, layout: Layout, offset: int) -> Result:
    return viewing(x, on(x._graph, x._storage, layout, offset if layout.size else 0, x._placed))


def viewing(x: Tensor, view: Tensor) -> Tensor:
    """Marks a new tensor as one on the memory of ``x``."""
    view._base, view._is_locked = x if x._base is None else x._base, x._is_locked
    return view


def whole(x: Tensor) -> Window:
    return window(x._storage, x._storage.layout, 0)


def flat(x: Tensor) -> Tensor:
    """All of its storage, in the order of memory."""
    return on(x._graph, x._storage, _layout.dense((x._storage.layout.size,)), 0, x._placed)


def call(
    routine: Routine, operands: list[Tensor], options: object, dtype: DType, shape: Shape
) -> Result:
    """The dense result of a heavy operation on tensors of one device."""
    graph, layout = operands[0]._graph, _layout.dense(shape)
    graph.engine.require_room(routine.name, layout.size, dtype)
    result = bind.bind(graph, routine, [*operands, options], FORMATS[dtype], layout, layout)
    return of(graph, result, any([x._placed for x in operands]))


def computed(x: Tensor, in_place: bool = False) -> View:
    tracking.require_untracked("read", x)
    return bind.computed(x._graph, x, in_place)


def host_array(x: Tensor) -> np.ndarray:
    """The elements of a CPU tensor, for reading."""
    return as_numpy(computed(x))


def writable(x: Tensor) -> View:
    """The memory itself, with no pending reader. Hold the engine's lock while writing it."""
    tracking.require_untracked("export", x)
    return View(x._graph.writable(x._storage), x._dtype, x._layout, x._offset)


def require_writable(op: str, x: Tensor) -> None:
    if x._layout.may_repeat:
        raise InvalidArgumentError(op, "a view that repeats or interleaves elements is read-only")
    if x._is_locked or x._storage.is_read_only:
        raise InvalidArgumentError(op, "the array's memory is read-only")


def _is_large_and_exposed(x: object) -> bool:
    if not isinstance(x, Tensor) or not x._storage.sharing:
        return False
    is_large = x._layout.distinct * x._storage.format.itemsize > x._graph.costs.small_bytes
    return is_large and x._storage.is_exposed()


def _as_if_private(x: Tensor) -> Tensor:
    storage = x._storage
    private = Storage(storage.format, storage.layout, storage.buffer)
    return on(x._graph, private, x._layout, x._offset, x._placed)


def composite(function: Callable[_Arguments, _Tensor]) -> Callable[_Arguments, _Tensor]:
    """For a function of several steps that writes no operand and gives a new tensor.

    If it reads exposed memory, its steps still fuse, and the result is computed before it returns.
    """

    def call(*operands: Any, **options: Any) -> Any:
        exposed = [x for x in operands if _is_large_and_exposed(x)]
        if not exposed or levels.OPEN:
            return function(*operands, **options)
        aliases: Any = [_as_if_private(x) if _is_large_and_exposed(x) else x for x in operands]
        result = function(*aliases, **options)
        size = sum([x._layout.distinct for x in exposed])
        if result._storage.buffer is None and result._layout.size > size:
            return function(*operands, **options)  # which takes snapshots, as they are smaller
        with result._graph.engine.lock:
            computed(result, in_place=True)
            result._graph.engine.submit()
        return result

    return functools.update_wrapper(call, function)


def remembered(find: Callable[[Result], object], x: Tensor) -> Any:
    """``find(x)``, which is dear, kept until the array is next written or asked something else."""
    storage, question = x._storage, (find, x._layout, x._offset)
    if storage.sharing and storage.is_exposed():
        return find(x)
    with x._graph.engine.lock:
        finding = storage.finding
        if finding is None or finding.question != question:
            finding = storage.finding = Finding(question, find(x))
        return finding.answer


def synchronize(tensors: tuple[Tensor, ...]) -> None:
    graphs: list[Graph] = []
    for x in tensors:
        if not any(graph is x._graph for graph in graphs):
            graphs.append(x._graph)
    for graph in graphs:
        with watching.timing("wait", graph.engine.name):
            with graph.engine.lock:
                graph.flush([x._storage for x in tensors if x._graph is graph])
            graph.engine.synchronize()
