"""What NumPy tells, and lets one change, of how an array lies in memory."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

from .. import _layout
from .._core import tensor, transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._layout import Layout, Shape
from ..errors import (
    AssignmentError,
    DTypeError,
    IndexingError,
    InvalidArgumentError,
    ShapeError,
    UnknownKeyError,
)
from . import arguments, creation, orders, views
from .orders import is_column_major

_FLAG_KEYS = {
    **{"C": "c_contiguous", "F": "f_contiguous", "O": "owndata", "W": "writeable", "A": "aligned"},
    **{"X": "writebackifcopy", "B": "behaved", "CA": "carray", "FA": "farray"},
}
_SHOWN_FLAGS = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY".split()


def strides(x: Tensor) -> Shape:
    """In bytes. Along an axis of extent 1 ours are 0, where NumPy's follow on from the others."""
    layout, size = x._layout, x._dtype.itemsize
    if layout.size and layout.is_dense:
        return tuple(itertools.accumulate(layout.shape[::-1], operator.mul, initial=size))[-2::-1]
    if layout.size and is_column_major(layout):
        return tuple(itertools.accumulate(layout.shape, operator.mul, initial=size))[:-1]
    return _layout.byte_strides(layout, size)


def unravelled(op: str, position: Any, shape: Shape) -> Shape:
    """The index of a position in row-major order."""
    rest, size, index = arguments.integer(op, "the index", position), math.prod(shape), []
    if not -size <= rest < size:
        raise IndexingError(op, f"index {rest} is out of bounds for size {size}")
    for extent in reversed(shape):
        rest, last = divmod(rest, extent)
        index.append(last)
    return tuple(reversed(index))


def element_at(op: str, x: Tensor, given: tuple[Any, ...]) -> Result:
    """By one flat position, or one for each axis, which may come in a tuple."""
    given, shape = given[0] if type(given[0]) is tuple else given, x._layout.shape
    index = unravelled(op, given[0], shape) if len(given) == 1 else given
    if len(index) != len(shape):
        raise ShapeError(op, f"{len(index)} indices do not pick an element of shape {shape}")
    return x[arguments.integers(op, "the index", index)]


def changeable(op: str, x: Tensor) -> Result:
    if x._is_value:
        raise AssignmentError(op, "a value cannot be changed so; make it an array with asarray")
    return x


def set_layout(x: Tensor, layout: Layout) -> None:
    """Pending work keeps layouts of its own, so it does not see this."""
    x._layout = layout


def set_shape(x: Tensor, shape: Any) -> None:
    extents = arguments.integers("shape", "shape", shape)
    changeable("shape", x)
    try:
        set_layout(x, views.reshape(x, extents, copy=False)._layout)
    except InvalidArgumentError:
        raise AssignmentError("shape", f"shape {extents} needs a copy; use reshape") from None


def set_strides(x: Tensor, steps: Any) -> None:
    op = "strides"
    set_layout(x, as_strided(op, changeable(op, x), x._layout.shape, steps)._layout)


def set_writable(x: Tensor, is_writable: bool) -> None:
    was_locked, x._is_locked = x._is_locked, not is_writable
    if is_writable and (transfer.is_read_only(x) or (x._base is not None and x._base._is_locked)):
        x._is_locked = was_locked
        message = "the array repeats elements, or its base or its memory is read-only"
        raise InvalidArgumentError("setflags", message)


def owning(x: Tensor) -> Result:
    """Of a view of a temporary, which the user could not tell from a new array."""
    x._base = None
    return x


def become(x: Tensor, other: Tensor) -> None:
    """Make ``x`` the same array as ``other``."""
    x._graph, x._dtype, x._placed = other._graph, other._dtype, other._placed
    x._storage, x._layout, x._offset = other._storage, other._layout, other._offset
    x._is_value, x._base, x._is_locked = other._is_value, other._base, other._is_locked


def restrided(op: str, x: Tensor, shape: Shape, steps: Any, start: int = 0) -> Result:
    """A view of a dense vector, with strides in bytes, from its element ``start`` on."""
    steps, size = arguments.integers(op, "strides", steps), x._dtype.itemsize
    if len(steps) != len(shape) or any(step % size for step in steps):
        raise ShapeError(op, f"strides {steps} do not suit {x._dtype} items in shape {shape}")
    layout = _layout.strided(shape, tuple(step // size for step in steps))
    if layout.size and not 0 <= start + layout.low <= start + layout.high < x._layout.size:
        raise ShapeError(op, f"shape {shape} with strides {steps} reaches outside the memory")
    return tensor.view_of(x, layout, x._offset + start)


def as_strided(op: str, x: Tensor, shape: Shape, steps: Any) -> Result:
    """A view from the first element of ``x`` on, which may reach all of the memory that it is in."""
    whole = tensor.alias(x, _layout.dense((x._storage.layout.size,)), 0)
    return restrided(op, whole, shape, steps, x._offset)


def on_buffer(op: str, buffer: Any, dtype: DType, offset: int, least: int) -> tuple[Result, int]:
    """All whole items of a buffer that line up with the byte ``offset``, and the one it falls on."""
    if not isinstance(buffer, Tensor):
        try:
            buffer = creation.from_host(op, memoryview(buffer), None, "cpu", False)
        except TypeError:
            raise DTypeError(op, f"a {type(buffer).__name__} is no numeric buffer") from None
        buffer._placed = False
    if not buffer._layout.is_dense:
        raise ShapeError(op, "the buffer is not contiguous")
    raw, size = views.flatten(buffer).view("uint8"), dtype.itemsize
    if offset + least * size > raw.size:
        raise DTypeError(op, f"a buffer of {raw.size} bytes is too small")
    start, skipped = divmod(offset, size)
    return raw[skipped : raw.size - (raw.size - skipped) % size].view(dtype), start


def construct(shape: Any, dtype: Any, buffer: Any, offset: Any, steps: Any, order: Any) -> Result:
    """NumPy's `ndarray(...)`."""
    op = "ndarray"
    order = orders.letter(op, order, "C", "CF")
    extents, offset = arguments.shape(op, shape), arguments.count(op, "offset", offset)
    at = creation.beside(buffer) if isinstance(buffer, Tensor) else creation.place(None)
    dtype, count = at.dtype(op, dtype, float), math.prod(extents)
    if buffer is None and steps is None:
        return creation.filled(op, at, extents, creation.UNFILLED, dtype, dtype, order)
    if buffer is None:
        items, start = creation.empty(at, (count,), dtype), 0
    else:
        items, start = on_buffer(op, buffer, dtype, offset, count if steps is None else 0)
    if steps is None:
        steps = _layout.byte_strides(orders.packed(extents, order), dtype.itemsize)
    result = restrided(op, items, extents, steps, start)
    return owning(result) if buffer is None else result


class Flags:
    """NumPy's `flags` of an array, as attributes or by key. Only `writeable` can be set."""

    __slots__ = ("_array",)
    aligned, writebackifcopy = True, False

    def __init__(self, array: Tensor) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return self._array._layout.is_dense

    @property
    def f_contiguous(self) -> bool:
        return is_column_major(self._array._layout)

    @property
    def owndata(self) -> bool:
        return self._array._base is None

    @property
    def writeable(self) -> bool:
        return not transfer.is_read_only(self._array)

    @writeable.setter
    def writeable(self, value: bool) -> None:
        set_writable(self._array, arguments.flag("flags", "writeable", value))

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def carray(self) -> bool:
        return self.writeable and self.c_contiguous

    @property
    def farray(self) -> bool:
        return self.writeable and self.fnc

    contiguous, fortran, behaved = c_contiguous, f_contiguous, writeable

    def __getitem__(self, key: str) -> bool:
        name = _FLAG_KEYS.get(key, str(key).lower())
        if not (str(key).isupper() and name[0] != "_" and hasattr(self, name)):
            raise UnknownKeyError("flags", f"there is no flag {key!r}")
        return getattr(self, name)

    def __setitem__(self, key: str, value: bool) -> None:
        if key not in ("W", "WRITEABLE"):
            raise UnknownKeyError("flags", f"only WRITEABLE can be set, not {key!r}")
        self.writeable = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return "".join(f"  {key} : {self[key]}\n" for key in _SHOWN_FLAGS)
