"""An array seen as a vector, whatever its layout."""

from __future__ import annotations

import math
import operator
from typing import Any, Self

import numpy as np

from .. import _layout
from .._array import Array
from .._ops import (
    arguments,
    assignment,
    creation,
    elementwise,
    flat,
    indexing,
    memory,
    nested,
    views,
)
from .._ops.keys import Selection
from ..errors import IndexingError

__all__ = ["flatiter"]


def _compared(comparison: Any) -> Any:
    return lambda self, other: comparison(self.copy(), other)


def _read(x: Array, key: Any) -> Array:
    return indexing.read("flat", key, checked=True) if isinstance(key, Selection) else x[key]


class flatiter:
    """What `x.flat` gives. It iterates, reads and writes the elements in row-major order."""

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The index in the array of the next element."""
        if self.index < len(self):
            return memory.unravelled("flat", self.index, self.base.shape)
        return self.base.shape[:1] + (0,) * (self.base.ndim - 1)

    def copy(self) -> Array:
        """The elements as a new vector."""
        return views.reshape(self.base, (-1,), copy=True)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return views.flatten(self.base).__array__(dtype, copy)

    def _located(self, key: Any) -> tuple[Array, Any]:
        """A view of the array and a key into it, or a `Selection`, which pick these elements."""
        x = self.base
        if type(key) is tuple and len(key) > 1:
            raise IndexingError("flat", f"it has one dimension, but {len(key)} were indexed")
        key = (key[0] if key else ...) if type(key) is tuple else key
        if isinstance(key, int | np.integer):
            return x, memory.unravelled("flat", key, x.shape)
        if _layout.reshaped(x._layout, (x.size,)) is not None:
            return views.flatten(x), key
        at = creation.beside(x)
        numbers = creation.counted(
            at, creation.position_dtype(at.graph, x.size), _layout.dense((x.size,))
        )
        numbers = numbers if isinstance(key, slice) else elementwise.copy(numbers)
        return x, flat.selection(x, numbers[key])

    def __getitem__(self, key: Any) -> Array:
        x, key = self._located(key)
        found = _read(x, key)
        return found if found._base is None else views.dense_copy(found)

    def __setitem__(self, key: Any, values: Any) -> None:
        """Values are repeated or dropped until there is one for each place."""
        x, key = self._located(key)
        if isinstance(values, list | tuple | range) and not nested.holds_tensor(values):
            values = arguments.host_data("flat", values, x.dtype)
        if not isinstance(values, int | float | complex) and (shape := _read(x, key).shape):
            values = views.flatten(arguments.as_tensor("flat", values))
            if not values.size:
                return
            values = flat.cycled(values, math.prod(shape)).reshape(shape)
        if isinstance(key, Selection):
            assignment.write("flat", key, values, checked=True)
        else:
            x[key] = values

    __eq__, __ne__ = _compared(operator.eq), _compared(operator.ne)
    __lt__, __le__ = _compared(operator.lt), _compared(operator.le)
    __gt__, __ge__ = _compared(operator.gt), _compared(operator.ge)
