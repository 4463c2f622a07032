"""Arrays taken as one row-major run of elements, and the arrays that functions write in place."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _layout
from .._core import tensor, transfer
from .._layout import Shape
from ..errors import DTypeError, InvalidArgumentError
from . import Tensor, arguments, assignment, creation, elementwise, outputs, positions, views
from .keys import Selection


def target(op: str, given: Any) -> Tensor:
    """An array to write: ours, or one on the memory of NumPy's."""
    if not isinstance(given, Tensor | np.ndarray):
        raise DTypeError(op, f"expected an array to write, got {type(given).__name__}")
    if isinstance(given, np.ndarray) and not transfer.is_shareable(given):
        raise InvalidArgumentError(op, "an unaligned or byte-swapped array cannot be written")
    x = arguments.as_tensor(op, given)
    tensor.require_writable(op, x)
    return x


def values_for(op: str, x: Tensor, values: Any) -> Tensor:
    """Data in the dtype of ``x``, and on its device."""
    if isinstance(values, Tensor):
        return creation.convert(op, outputs.beside(op, values, x), x.dtype, None, None)
    converted = creation.as_array(op, values, x.dtype, x._graph.engine.name, None)
    converted._placed = x._placed
    return converted


def cycled(x: Tensor, count: int) -> Tensor:
    """The first ``count`` elements of ``x`` repeated without end, for reading. It has some."""
    vector = views.flatten(x)
    if vector.size >= count:
        return vector[:count]
    return views.broadcast("put", vector, (count,)) if vector.size == 1 else repeated(vector, count)


def repeated(vector: Tensor, count: int) -> Tensor:
    """The same as a new array."""
    rounds, rest = divmod(count, vector.size)
    result = creation.empty(creation.beside(vector), (count,), vector.dtype)
    views.reshape(result[: count - rest], (rounds, vector.size))[...] = vector
    result[count - rest :] = vector[:rest]
    return result


def unravelled(places: Tensor, shape: Shape) -> list[Tensor]:
    """For each axis, the indices of these row-major positions."""
    indices = []
    for extent in shape[:0:-1]:
        rows = places // max(1, extent)
        indices.append(places - rows * extent)
        places = rows
    return [places, *reversed(indices)]


def selection(x: Tensor, places: Tensor) -> Selection:
    """Of the elements at row-major positions that are in bounds."""
    narrow = elementwise.cast(places, creation.position_dtype(places._graph, x.size))
    return Selection(x, dict(enumerate(unravelled(narrow, x.shape))))


def put(x: Tensor, places: Tensor, values: Any) -> None:
    """Write at row-major positions, which may be negative, whatever the strides are."""
    layout = _layout.reshaped(x._layout, (x.size,))
    if layout is not None:
        tensor.alias(x, layout, x._offset)[places] = values
    else:
        positions.require_in_bounds(places, 0, x.size)
        assignment.write("put", selection(x, places), values, checked=True)
