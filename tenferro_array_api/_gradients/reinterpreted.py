"""Real views of complex memory, and the reverse, as operations on the array that has the memory."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor
from .._core.graph import Graph
from .._core.storage import Origin, Storage
from .._core.tensor import Result, Tensor
from .._kernels import functions
from .._ops import creation, elementwise, views


def _flat(graph: Graph, storage: Storage) -> Tensor:
    return tensor.on(graph, storage, _layout.dense((storage.layout.size,)), 0, False)


def _as_other_kind(flat: Tensor) -> Result:
    """A copy of its numbers, split into parts or joined in pairs."""
    if flat._storage.format.is_complex:
        parts = [elementwise.apply(part, flat) for part in (functions.real, functions.imag)]
        pairs = creation.concatenate("view", [views.expand(part, [1]) for part in parts], 1)
        return views.flatten(pairs)
    real, imag = [views.narrow(flat, 0, start, flat._layout.size // 2, 2) for start in (0, 1)]
    widened = elementwise.cast(real, dtypes.complex_of(flat._dtype))
    return elementwise.apply(functions.complex_pair, widened, imag)


def _copy_and_window(x: Tensor, origin: Origin) -> tuple[Tensor, Tensor]:
    copy: Tensor = _as_other_kind(_flat(x._graph, origin.storage))
    return copy, tensor.on(x._graph, copy._storage, x._layout, x._offset + origin.shift, x._placed)


def read(x: Tensor, origin: Origin) -> Tensor:
    return _copy_and_window(x, origin)[1]


def write(x: Tensor, origin: Origin, value: Tensor) -> tuple[Tensor, Tensor]:
    """The write to the origin that has the same effect: its target and its value."""
    copy, window = _copy_and_window(x, origin)
    elementwise.assign("assignment", window, value)
    whole: Tensor = _as_other_kind(copy)
    return views.narrow(_flat(x._graph, origin.storage), 0, 0, whole._layout.size), whole
