"""The array's methods that are, or call, functions of the namespace."""

from __future__ import annotations

import sys
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor
from .._ops import arguments, bits, creation, memory, orders, outputs
from .._ops import manipulation as rearrangements
from .._standard import elementwise, indexing, manipulation, searching, sorting, statistics, utility
from ..errors import InvalidArgumentError, ShapeError
from . import indexing as selection
from . import manipulation as shapes
from . import products, reductions
from . import sorting as partitions
from .flat import flatiter

# A method's own frame, `getrefcount`'s argument and the caller's name.
_REFERENCES_IN_A_CALL = 3


class Methods:
    all = utility.all
    any = utility.any
    argmax = searching.argmax
    argmin = searching.argmin
    argpartition = partitions.argpartition
    argsort = sorting.argsort
    choose = selection.choose
    clip = elementwise.clip
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    diagonal = shapes.diagonal
    dot = products.dot
    max = statistics.max
    mean = statistics.mean
    min = statistics.min
    nonzero = searching.nonzero
    prod = statistics.prod
    ravel = shapes.ravel
    repeat = manipulation.repeat
    round = elementwise.round
    searchsorted = searching.searchsorted
    std = statistics.std
    sum = statistics.sum
    take = indexing.take
    trace = products.trace
    var = statistics.var

    @property
    def flat(self: Any) -> flatiter:
        """The elements in row-major order, to iterate over, read or write."""
        return flatiter(self)

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        self.flat[...] = values

    def astype(
        self: Any,
        dtype: Any,
        order: str | None = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """The elements in another dtype. Unlike NumPy, it refuses to drop imaginary parts."""
        if casting != "unsafe":
            outputs.require_cast("astype", self.dtype, dtypes.as_dtype("astype", dtype), casting)
        converted = creation.convert("astype", self, dtype, None, copy or None)
        return orders.arranged(converted, orders.letter("astype", order, "K"))

    def copy(self: Any, order: str | None = "C") -> Array:
        """A copy, by default in row-major order."""
        return orders.copy(self, orders.letter("copy", order, "C"))

    def flatten(self: Any, order: str | None = "C") -> Array:
        """The elements, read in ``order``, as a new vector."""
        return memory.owning(rearrangements.ravel("flatten", self, order, copy=True))

    def reshape(self: Any, *shape: Any, order: str | None = "C", copy: bool | None = None) -> Array:
        """As the function; the extents may also be given one by one."""
        return rearrangements.reshape(self, shape[0] if len(shape) == 1 else shape, copy, order)

    def resize(self: Any, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place. Elements are dropped from the end, or zeros are added."""
        refcheck = arguments.flag("resize", "refcheck", refcheck)
        if not new_shape or new_shape[0] is None:
            return
        shape = arguments.shape("resize", new_shape[0] if len(new_shape) == 1 else new_shape)
        order = "F" if orders.is_only_column_major(self._layout) else "C"
        if not orders.suits(memory.changeable("resize", self)._layout, order):
            raise InvalidArgumentError("resize", "the array is not contiguous")
        layout = orders.packed(shape, order)
        if layout.size == self.size:
            return memory.set_layout(self, layout)
        tensor.require_writable("resize", self)
        is_shared = sys.getrefcount(self) > _REFERENCES_IN_A_CALL or self._storage.is_exposed()
        if self.base is not None or (refcheck and is_shared):
            message = "the array is a view or has other references; use the function resize"
            raise InvalidArgumentError("resize", message)
        resized = creation.filled(
            "resize", creation.beside(self), shape, 0, None, self.dtype, order
        )
        resized.ravel(order)[: self.size] = self.ravel(order)[: layout.size]
        memory.become(self, resized)

    def fill(self: Any, value: Any) -> None:
        """Set every element to one number."""
        if shape := shapes.shape(value):
            raise ShapeError("fill", f"expected one number, got shape {shape}")
        self[...] = value

    def sort(
        self: Any, axis: int = -1, kind: Any = None, order: Any = None, *, stable: Any = None
    ) -> None:
        """Sort in place."""
        axis = arguments.axis("sort", axis, self.ndim)
        self[...] = sorting.sort(self, axis, kind, order, stable=stable)

    def put(self: Any, indices: Any, values: Any, mode: str = "raise") -> None:
        """Write values at flat positions."""
        selection.put(self, indices, values, mode)

    def compress(self: Any, condition: Any, axis: int | None = None, out: Any = None) -> Array:
        """The slices along an axis, or the flattened elements, for which ``condition`` holds."""
        return selection.compress(condition, self, axis, out)

    def partition(
        self: Any, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None
    ) -> None:
        """Partition in place."""
        axis = arguments.axis("partition", axis, self.ndim)
        self[...] = partitions.partition(self, kth, axis, kind, order)

    def conj(self: Any, out: Any = None, /) -> Array:
        """The complex conjugate. Of another dtype it is a copy, where NumPy gives the array itself."""
        result = elementwise.conj(self) if self.dtype.kind == "c" else self.__copy__()
        return outputs.stored("conj", result, out)

    conjugate = conj

    def byteswap(self: Any, inplace: bool = False) -> Array:
        """The bytes of each number, or of each part of a complex one, in reverse order."""
        size, parts = dtypes.component(self.dtype).itemsize, self[..., None]
        words = bits.reversed_bytes(parts.view(f"uint{8 * size}"))
        swapped = memory.owning(words.view(self.dtype)[..., 0])
        return outputs.stored("byteswap", swapped, self if inplace else None)

    def getfield(self: Any, dtype: Any, offset: int = 0) -> Array:
        """A view of those bytes of each element that start at ``offset``, as ``dtype``."""
        field = dtypes.as_dtype("getfield", dtype)
        place, rest = divmod(arguments.count("getfield", "offset", offset), field.itemsize)
        if rest or offset + field.itemsize > self.itemsize:
            message = f"a {self.dtype} has no aligned {field} at offset {offset}"
            raise InvalidArgumentError("getfield", message)
        return self[..., None].view(field)[..., place]

    def setfield(self: Any, val: Any, dtype: Any, offset: int = 0) -> None:
        """Write what `getfield` reads."""
        self.getfield(dtype, offset)[...] = val


for name, member in vars(Methods).items():
    if not name.startswith("_"):
        setattr(Array, name, member)
