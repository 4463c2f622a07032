"""Loops over elements, as in NumPy. Each step is a call, so whole-array functions are far faster."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

from .. import _layout
from .._array import Array
from .._ops import arguments, flat, memory, orders, views
from .._ops.arguments import as_tensor
from .._standard.manipulation import broadcast_arrays
from ..errors import InvalidArgumentError, ShapeError, UnsupportedOperationError
from .flat import flatiter

__all__ = ["broadcast", "ndenumerate", "ndindex", "nditer"]

_FLAGS = {"multi_index", "c_index", "f_index", "zerosize_ok", "refs_ok", "buffered"}
_ACCESSES = {"readonly", "readwrite", "writeonly"}


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    """Each index of a shape, in row-major order."""
    extents = arguments.shape("ndindex", shape[0] if len(shape) == 1 else shape)
    return itertools.product(*map(range, extents))


def ndenumerate(arr: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each index of an array with its element, in row-major order."""
    x = as_tensor("ndenumerate", arr)
    return zip(ndindex(x.shape), flatiter(x))


class broadcast:
    """The common shape of some arrays, and an iterator over tuples of their elements."""

    def __init__(self, *arrays: Any) -> None:
        nested = [x._arrays if isinstance(x, broadcast) else [x] for x in arrays]
        self._arrays: Sequence[Array] = broadcast_arrays(*itertools.chain(*nested))
        self.shape = self._arrays[0].shape if self._arrays else ()
        self.ndim = self.nd = len(self.shape)
        self.size, self.numiter = math.prod(self.shape), len(self._arrays)
        self.reset()

    def reset(self) -> None:
        """Start again from the first elements."""
        self.index, self.iters = 0, tuple(map(flatiter, self._arrays))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Array, ...]:
        if self.index == self.size:
            raise StopIteration
        self.index += 1
        return tuple([next(elements) for elements in self.iters])


def _supported(given: Any, known: set[str]) -> set[str]:
    if unknown := set(given or ()) - known:
        message = f"{sorted(unknown)} are not supported; the flags are {sorted(known)}"
        raise UnsupportedOperationError("nditer", message)
    return set(given or ())


def _operand(given: Any, access: Any, shape: _layout.Shape) -> Array:
    is_written = bool(_supported(access, _ACCESSES) - {"readonly"})
    x = flat.target("nditer", given) if is_written else as_tensor("nditer", given)
    if is_written and x.size != math.prod(shape):
        raise ShapeError("nditer", f"shape {x.shape} is written, so it cannot broadcast to {shape}")
    view = views.broadcast("nditer", x, shape)
    view._is_locked = not is_written
    return view


class nditer:
    """An iterator over 0-d views of the elements of some arrays, by default in memory order.

    Of NumPy's it has the indices and ``op_flags`` for writing. It does not cast, allocate, reduce or
    give external loops.
    """

    def __init__(
        self, op: Any, flags: Any = None, op_flags: Any = None, *, order: str = "K"
    ) -> None:
        given = op if isinstance(op, list | tuple) else [op]
        self._is_f_index = "f_index" in _supported(flags, _FLAGS)
        is_shared = not op_flags or isinstance(op_flags[0], str)
        accesses = [op_flags] * len(given) if is_shared else op_flags
        if len(accesses) != len(given) or not given:
            raise InvalidArgumentError("nditer", "expected some arrays, and op_flags for each")
        self.operands = tuple(as_tensor("nditer", x) for x in given)
        self.shape = _layout.broadcast_shapes("nditer", [x.shape for x in self.operands])
        self.ndim, self.itersize, self.nop = len(self.shape), math.prod(self.shape), len(given)
        self._views = [_operand(x, access, self.shape) for x, access in zip(given, accesses)]
        layouts, letter = [x._layout for x in self._views], orders.letter("nditer", order, "K")
        self._axes = orders.axes(letter, _layout.agreed(layouts, _layout.dense(self.shape)))
        steps = zip(*(layout.strides for layout in layouts))
        self._is_reversed = [letter == "K" and min(step) < 0 and max(step) <= 0 for step in steps]
        self.reset()

    def reset(self) -> None:
        """Start again from the first elements."""
        self.iterindex, self._has_begun = 0, False

    @property
    def finished(self) -> bool:
        return self.iterindex >= self.itersize

    @property
    def multi_index(self) -> tuple[int, ...]:
        if self.finished:
            raise InvalidArgumentError("nditer", "the iterator is past the end")
        extents = tuple(self.shape[axis] for axis in self._axes)
        steps = sorted(zip(self._axes, memory.unravelled("nditer", self.iterindex, extents)))
        return tuple(self.shape[a] - 1 - n if self._is_reversed[a] else n for a, n in steps)

    @property
    def index(self) -> int:
        """The flat index: column-major with the flag "f_index", and else row-major."""
        strides = orders.packed(self.shape, "F" if self._is_f_index else "C").strides
        return sum(n * stride for n, stride in zip(self.multi_index, strides))

    @property
    def value(self) -> Any:
        return self[0] if self.nop == 1 else tuple(self[n] for n in range(self.nop))

    def iternext(self) -> bool:
        """Go on to the next elements, and say whether there are any."""
        self.iterindex += not self.finished
        return not self.finished

    def __getitem__(self, operand: int) -> Array:
        return self._views[operand][(*self.multi_index, ...)]

    def __setitem__(self, operand: int, value: Any) -> None:
        self._views[operand][self.multi_index] = value

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._has_begun:
            self.iternext()
        self._has_begun = True
        if self.finished:
            raise StopIteration
        return self.value

    def close(self) -> None:
        """Nothing is left to write back, since the views are of the arrays themselves."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
