"""The entry to elementwise functions. A call like an earlier one skips all that it worked out.

This is the hottest Python in the package, so it builds its results by hand.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _layout
from .._dtypes import convert_scalar
from .._engines.cpu.host import quiet
from .._kernels.operation import Function
from .._layout import Layout
from .._settings import SMALL_SIZE
from .._tensor import Tensor
from .._tensor.devices import HOST
from .._tensor.tensor import borrowed, from_pending, from_small, snapshot, unread_memory
from ..errors import ShapeError
from . import elementwise

Binary: TypeAlias = Callable[[Any, Any], Tensor]
_REAL = float, int
_ORDINARY = 1e38  # a float of smaller magnitude suits either float dtype as it is


@functools.lru_cache(maxsize=1024)
def _plain_layout(*layouts: Layout) -> Layout | None:
    """The result's layout, if it is small and NumPy is sure to choose the same one."""
    try:
        result = _layout.align("", *layouts)[0]
    except ShapeError:
        return None
    steps = [[abs(stride) for stride in layout.strides if stride] for layout in layouts]
    is_plain = result.is_dense and all(own == sorted(set(own), reverse=True) for own in steps)
    return result if is_plain and result.size < SMALL_SIZE else None


def unary(function: Function, x: Any) -> Tensor:
    if not isinstance(x, Tensor):
        return elementwise.apply(function, x)
    layout: Any = x._layout
    storage = x._storage
    if x._small is not None:
        shortcut = function.shortcuts.get(x._dtype)
        if shortcut and (layout.is_dense or (layout := _plain_layout(layout))):
            result = quiet().run(shortcut[0], x._small)
            return from_small(
                result if layout.shape else np.asarray(result), shortcut[1], layout, x._placed
            )
    elif not storage.sharing:
        graph = storage.graph
        if recipe := graph.engine.recipes.get((function, x._dtype, layout)):
            with graph.engine.lock:
                node = graph.defer(recipe[0], ((storage.node, layout, x._offset),), recipe[1])
                return from_pending(graph, node, x._placed)
    if (lent := borrowed(x)) is not x:
        return unary(function, lent)
    return elementwise.apply(function, x)


def _defer_pair(function: Function, a: Tensor, b: Tensor) -> Tensor | None:
    left, right = a._storage, b._storage
    if a._small is None and b._small is None:
        graph = left.graph
        if graph is not right.graph or left.sharing or right.sharing:
            return None
    else:
        storage = right if a._small is not None else left
        if storage is None or storage.graph is not HOST or storage.sharing:
            return None
        graph = HOST
    engine = graph.engine
    if not (recipe := engine.recipes.get((function, a._dtype, b._dtype, a._layout, b._layout))):
        return None
    op, layout, (a_view, b_view) = recipe
    with engine.lock:
        args = (
            (left.node, a_view, a._offset) if a._small is None else snapshot(a, a_view),
            (right.node, b_view, b._offset) if b._small is None else snapshot(b, b_view),
        )
        return from_pending(graph, graph.defer(op, args, layout), a._placed or b._placed)


def _defer_binary(function: Function, a: Any, b: Any) -> Tensor | None:
    """If a call with these dtypes and layouts was deferred before."""
    key: tuple[Any, ...]
    if is_left := isinstance(a, Tensor):
        if isinstance(b, Tensor):
            return _defer_pair(function, a, b)
        x, value, key = a, b, (function, a._dtype, type(b), a._layout)
    elif isinstance(b, Tensor):
        x, value, key = b, a, (function, type(a), b._dtype, b._layout)
    else:
        return None
    storage = x._storage
    if storage is None or storage.sharing:
        return None
    graph = storage.graph
    if not (recipe := graph.engine.recipes.get(key)):
        return None
    op, layout, (own,) = recipe
    dtype = op.operands[is_left]
    if type(value) in _REAL and dtype.kind == "f" and -_ORDINARY < value < _ORDINARY:
        value = float(value)
    else:
        try:
            value = convert_scalar("", value, dtype)
        except OverflowError:
            return None
    with graph.engine.lock:
        array, scalar = (storage.node, own, x._offset), (None, dtype, value)
        node = graph.defer(op, (array, scalar) if is_left else (scalar, array), layout)
        return from_pending(graph, node, x._placed)


def _is_light(x: Any) -> bool:
    return not isinstance(x, Tensor) or x._small is not None


def binary_entry(
    function: Function, otherwise: Callable[..., Tensor] = elementwise.apply
) -> Binary:
    """A function of two operands. It leaves unfamiliar ones to ``otherwise(function, a, b)``."""

    shortcuts = function.shortcuts

    def call(a: Any, b: Any, /) -> Tensor:
        try:
            layout: Any = None
            if type(a) is type(b):
                x = a._small
                y = b._small
                if x is not None and y is not None:
                    array, placed, layout = a, a._placed or b._placed, a._layout
                    host, dtype = shortcuts[a._dtype][b._dtype]
                    if b._layout is not layout or not layout.is_dense:
                        layout = _plain_layout(layout, b._layout)
            elif (array := a if isinstance(a, Tensor) else b)._small is not None:
                if array is a:
                    x, y, (host, dtype) = a._small, b, shortcuts[a._dtype][type(b)]
                else:
                    x, y, (host, dtype) = a, b._small, shortcuts[type(a)][b._dtype]
                placed, layout = array._placed, array._layout
                if not layout.is_dense:
                    layout = _plain_layout(layout)
            if layout is not None:
                result: Tensor = type(array)()
                values = quiet().run(host, x, y)
                result._small = values if layout.shape else np.asarray(values)
                result._dtype = dtype
                result._layout = layout
                result._placed = placed
                result._offset = 0
                result._is_value = not layout.shape
                result._storage = None
                return result
        except (AttributeError, KeyError, OverflowError):
            pass
        if (found := _defer_binary(function, a, b)) is not None:
            return found
        x, y = borrowed(a), borrowed(b)
        if (x is not a or y is not b) and _is_light(x) and _is_light(y):
            return call(x, y)
        return otherwise(function, a, b)

    return call


class _Entries(dict[Function, Binary]):
    def __missing__(self, function: Function) -> Binary:
        return self.setdefault(function, binary_entry(function))


BINARY = _Entries()


def _update_by_numpy(function: Function, target: Tensor, x: np.ndarray, other: Any) -> bool:
    is_array = isinstance(other, Tensor)
    y, kind = (borrowed(other)._small, other._dtype) if is_array else (other, type(other))
    shortcut = y is not None and function.shortcuts.get(target._dtype, {}).get(kind)
    if shortcut and shortcut[1] is target._dtype and isinstance(shortcut[0], np.ufunc):
        try:
            quiet().run(shortcut[0], x, y, out=x)
            return True
        except (OverflowError, ValueError):
            pass
    return False


def update(function: Function, target: Tensor, other: Any) -> Tensor:
    """``target = function(target, other)``, in place."""
    x, layout, storage = target._small, target._layout, target._storage
    if x is not None:
        if layout.distinct == layout.size and _update_by_numpy(function, target, x, other):
            return target
    elif layout.size < SMALL_SIZE and storage.graph is HOST:
        with HOST.engine.lock:
            x = unread_memory(target)
            if x is not None and _update_by_numpy(function, target, x, other):
                return target
    elif layout is storage.node.layout and not storage.read_only:
        with storage.graph.engine.lock:
            result = _defer_binary(function, target, other)
            if result is not None and result._layout is layout and result._dtype is target._dtype:
                storage.bind(result._storage.node)
                return target
    return elementwise.update(function, target, other)
