"""Runs a NumPy function on our arrays, and loses none of its writes.

NumPy works on a CPU array's own memory, and on a mirror of a GPU array: a host copy with the same
strides. After the call, a mirror that changed is copied back, and a view of a mirror becomes the
same view of its array. So no list is needed of the functions that write, or that give views.
"""

from __future__ import annotations

import collections
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .. import _layout
from .._array import Array
from .._core import tensor, transfer
from .._core.devices import HOST
from .._engines.cpu.host import as_numpy, with_room
from .._engines.engine import View
from .._ops import assignment

_SEQUENCES = (list, tuple, collections.deque)
# Where no parameter "out" tells what is filled and returned. NumPy 2.3 has no signatures for C code.
_DESTINATIONS: dict[Any, tuple[int, str]] = {
    np.nan_to_num: (0, "x"),
    np.dot: (2, "out"),
    np.concatenate: (2, "out"),
}


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    """The items of nested sequences."""
    for value in values:
        if isinstance(value, _SEQUENCES):
            yield from leaves(value)
        else:
            yield value


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    """With each leaf replaced. A sequence in which none changes stays the same object."""
    if not isinstance(value, _SEQUENCES):
        return replace(value)
    items = [_replaced(item, replace) for item in value]
    if all(map(operator.is_, items, value)):
        return value
    return tuple(items) if isinstance(value, tuple) else items


def _bytes(array: np.ndarray) -> np.ndarray:
    return array[..., None].view(np.uint8)


class _Mirror:
    def __init__(self, x: Array) -> None:
        layout = x._layout
        self.x, self._before = x, transfer.download(x)
        span = layout.high - layout.low + 1 if x.size else 0
        self._memory = with_room("copy to NumPy", np.empty, span, x.dtype)
        self.array = as_numpy(View(self._memory, x.dtype, layout, -layout.low if x.size else 0))
        self.array[...] = self._before

    def copy_back(self) -> None:
        if not np.array_equal(_bytes(self.array), _bytes(self._before)):
            assignment.setitem(self.x, ..., self.array)

    def original(self, result: Any) -> Any:
        """What ``result`` stands for if it lies in this mirror, or else itself."""
        if result is self.array:
            return self.x
        if type(result) is not np.ndarray or not np.may_share_memory(result, self._memory):
            return result
        x = self.x if result.dtype == self.x.dtype else self.x.real
        if result.dtype != x.dtype or not result.flags.writeable:
            result.flags.writeable = False
            return result
        layout = _layout.strided(result.shape, tuple(n // x.itemsize for n in result.strides))
        start = (result.ctypes.data - self.array.ctypes.data) // x.itemsize
        return tensor.view_of(x, layout, x._offset + start)


@functools.lru_cache(maxsize=1024)
def _destination(function: Callable[..., Any]) -> tuple[int | None, str]:
    """The position and the name of the parameter that the function fills and returns."""
    if function in _DESTINATIONS:
        return _DESTINATIONS[function]
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return None, "out"
    names = [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names.index("out") if "out" in names else None, "out"


def _outputs(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Iterator[Any]:
    position, name = _destination(function)
    is_positional = position is not None and position < len(args)
    return leaves([args[position] if is_positional else kwargs.get(name)])


def call_numpy(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """An output is mirrored on the CPU too, so that an error half way leaves it untouched."""
    outputs = set(map(id, _outputs(function, args, kwargs)))
    mirrors: dict[int, _Mirror] = {}

    def is_left_to_numpy(x: Array) -> bool:
        return x._graph is HOST and id(x) not in outputs

    def on_host(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        if id(x) not in mirrors:
            if (is_left_to_numpy(x) and not x._is_value) or transfer.is_read_only(x):
                return np.asarray(x)
            mirrors[id(x)] = _Mirror(x)
        return mirrors[id(x)].array

    options = {name: _replaced(value, on_host) for name, value in kwargs.items()}
    result = function(*[_replaced(value, on_host) for value in args], **options)
    for mirror in mirrors.values():
        mirror.copy_back()
        if not is_left_to_numpy(mirror.x):
            result = _replaced(result, mirror.original)
    return result
