"""The array object."""

from __future__ import annotations

import enum
import inspect
import math
import operator
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import GenericAlias, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from . import _dtypes as dtypes
from ._core import devices, dlpack, tensor, transfer
from ._core.devices import HOST, Device, DeviceLike
from ._dtypes import DType
from ._operators import Operators, number
from ._ops import (
    arguments,
    creation,
    elementwise,
    exports,
    manipulation,
    memory,
    printing,
    views,
)
from .errors import DeviceUnavailableError, DTypeError, InvalidArgumentError, ShapeError

if TYPE_CHECKING:
    from ._numpy.methods import Methods
else:
    Methods = object  # they need the layers above, and are given to the class from there

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
PICKLE_FORMAT = 1
_Class = TypeVar("_Class")
_Axes = int | tuple[int, ...] | None


def _merged_into_its_base(methods: type[_Class]) -> type[_Class]:
    """The compiled base becomes the public class, and gets these methods with their docstrings.

    An interpreted subclass would make every operation a tenth slower.
    """
    base: Any = methods.__base__
    for name, member in vars(methods).items():
        if name not in ("__dict__", "__weakref__"):
            setattr(base, name, member)
    # mypyc makes it only a mapping. A Python method fills the slot of a sequence too, which stays
    # when the fast one is back. `reversed`, `bisect` and NumPy's shape arguments look for that.
    for method in (lambda self, key: None, base.__getitem__):
        base.__getitem__ = method
    base.__name__ = base.__qualname__ = methods.__name__
    return base


@_merged_into_its_base
class Array(Operators, Methods):
    """An array on one device, also named `ndarray`. Creation functions are the usual way to get one.

    Unlike NumPy's, the class cannot be subclassed.
    """

    __array_priority__ = 100
    # pandas takes as a mask only NumPy's arrays and what has this mark of a wrapper of one.
    _typ = "npy_extension"
    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = None,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        order: str | None = None,
    ) -> None:
        if shape is not None:  # the core makes blank ones, and fills them in
            memory.become(self, memory.construct(shape, dtype, buffer, offset, strides, order))

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def device(self) -> Device:
        return devices.device_of(self._graph)

    @property
    def shape(self) -> tuple[int, ...]:
        """Setting it reshapes this array, if that needs no copy."""
        return self._layout.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        memory.set_shape(self, shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """The steps in memory along each axis, in bytes. They can be set as `as_strided` allows."""
        return memory.strides(self)

    @strides.setter
    def strides(self, strides: Any) -> None:
        memory.set_strides(self, strides)

    @property
    def base(self) -> Array | None:
        """The array of which this is a view, or None. It is never another library's object."""
        return cast("Array | None", self._base)

    @property
    def flags(self) -> memory.Flags:
        """Whether the array is contiguous, owns its memory and can be written."""
        return memory.Flags(self)

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Allow or forbid writes through this array, and through the views then made of it."""
        if uic or not (align is None or align):
            raise InvalidArgumentError("setflags", "arrays are always aligned, and never copies")
        if write is not None:
            self.flags.writeable = write

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.size * self._dtype.itemsize

    @property
    def T(self) -> Array:
        """A view with the axes in reverse order."""
        return views.reverse_axes(self)

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return views.transpose(arguments.with_rank("mT", self, 2))

    @property
    def real(self) -> Array:
        """A view, as in NumPy. The function `real` gives a new array, which fuses."""
        return self._part(0) if self._dtype.kind == "c" else self

    @real.setter
    def real(self, values: Any) -> None:
        memory.changeable("real", self).real[...] = values

    @property
    def imag(self) -> Array:
        """A view, as in NumPy. The function `imag` gives a new array, which fuses."""
        if self._dtype.kind == "c":
            return self._part(1)
        return views.broadcast(
            "imag", creation.full(creation.beside(self), (), 0, self._dtype), self.shape
        )

    @imag.setter
    def imag(self, values: Any) -> None:
        dtypes.require_kind("imag", self._dtype, "c")
        memory.changeable("imag", self).imag[...] = values

    def _part(self, which: int) -> Array:
        return transfer.reinterpret(self[..., None], dtypes.component(self._dtype))[..., which]

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            arguments.choice("__array_namespace__", "api_version", api_version, *API_VERSIONS)
        return sys.modules[__package__]

    def to_device(self, device: DeviceLike, /, *, stream: int | Any | None = None) -> Array:
        """The array placed on a device, copied only if it is elsewhere."""
        arguments.choice("to_device", "stream", stream, None)
        return creation.convert("to_device", self, None, devices.named(device), None)

    def __len__(self) -> int:
        if not self._layout.shape:
            raise DTypeError("len", "a 0-d array has no length")
        return self._layout.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def item(self, *index: Any) -> Any:
        """The only element, or that at a flat position or an index, as a Python scalar."""
        if index:
            return transfer.item(memory.element_at("item", self, index))
        if self._layout.size != 1:
            raise ShapeError("item", f"an array of shape {self.shape} is not one element")
        return transfer.item(self)

    def tolist(self) -> Any:
        """The elements as nested lists of Python scalars."""
        return transfer.download(self).tolist()

    def to_numpy(self) -> np.ndarray:
        """A copy as a NumPy array. pandas and xarray look for this method, which NumPy lacks."""
        return self.__array__(copy=True)

    def tobytes(self, order: Any = "C") -> bytes:
        """The bytes of the elements, in this order."""
        return transfer.download(manipulation.ravel("tobytes", self, order)).tobytes()

    def tofile(self, fid: Any, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file as bytes or, with ``sep``, as text."""
        transfer.download(self).tofile(fid, sep, format)

    def dump(self, file: Any) -> None:
        """Pickle the array to a path or an open file."""
        (file.write if hasattr(file, "write") else Path(file).write_bytes)(self.dumps())

    def dumps(self) -> bytes:
        """The array's pickle."""
        return pickle.dumps(self)

    def is_integer(self) -> bool:
        """Whether a 0-d array holds a whole number."""
        return float(number("is_integer", self, "biuf", is_rounded=True)).is_integer()

    def __trunc__(self) -> int:
        return int(self)

    def __complex__(self, /) -> complex:
        return complex(number("complex", self, "biufc"))

    def __hash__(self) -> int:
        if not self._is_value:
            raise DTypeError("hash", "unhashable type: 'Array'; only a 0-d value has a hash")
        return hash(transfer.observed(self))

    def __round__(self, ndigits: int | None = None) -> int | float:
        return round(number("round", self, "biuf", is_rounded=True), ndigits)

    def __format__(self, spec: str) -> str:
        return format(transfer.observed(self) if spec and not self.shape else str(self), spec)

    def __str__(self) -> str:
        return printing.text(self, " ", "") if self.shape else printing.number(self)

    def __repr__(self) -> str:
        shape = "" if self.size else f"shape={self.shape}, "
        return f"Array({printing.text(self, ', ', 'Array(')}, {shape}dtype={self.dtype}, device='{self.device}')"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Shares memory on the CPU. From a GPU it is a copy, read-only unless one was asked for."""
        return exports.to_numpy(self, dtype, copy)

    __buffer__ = exports.to_buffer

    @property
    def data(self) -> memoryview:
        """The buffer of a CPU array."""
        if self._graph is not HOST:
            raise AttributeError(f"an array on {self.device} has no data; move it to the CPU")
        return self.__array__().data

    def __dlpack__(
        self,
        /,
        *,
        stream: int | Any | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[enum.Enum, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule, for another library's ``from_dlpack``."""
        version = arguments.optional_pair("__dlpack__", "max_version", max_version)
        device = arguments.optional_pair("__dlpack__", "dl_device", dl_device)
        return dlpack.export(self, stream, version, device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return self._graph.engine.dlpack_device

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Of a CUDA array. The address stays valid and shared while the array lives."""
        return dlpack.cuda_array_interface(self)

    @property
    def ctypes(self) -> Any:
        """NumPy's `ctypes`, of a CPU array. The address stays valid and shared while the array lives."""
        return dlpack.ctypes_of(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_value:
            return operator.getitem, (self[...], ())
        little_endian = self._dtype.newbyteorder("<")
        contents = np.asarray(transfer.download(self), little_endian).tobytes()
        device = str(self.device) if self._placed else None
        return sys.modules[__package__]._unpickle, (
            PICKLE_FORMAT,
            self._dtype.name,
            self.shape,
            contents,
            device,
        )

    def __sizeof__(self) -> int:
        """Counts the elements, as NumPy does; Dask's memory manager relies on that."""
        return object.__sizeof__(self) + self.nbytes

    def __copy__(self) -> Array:
        return elementwise.copy(self)

    def __deepcopy__(self, memo: Any) -> Array:
        return elementwise.copy(self)

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        """The same memory, read as another dtype, or as a class of NumPy's arrays."""
        if inspect.isclass(dtype) and issubclass(dtype, Array | np.ndarray):
            dtype, type = None, dtype
        view = transfer.reinterpret(
            self, self._dtype if dtype is None else dtypes.as_dtype("view", dtype)
        )
        return view if type in (None, Array) else np.asarray(view).view(type=type)

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or reversed."""
        if not axes or axes[0] is None:
            return self.T
        return views.permute(
            self, arguments.permutation("transpose", axes[0] if len(axes) == 1 else axes, self.ndim)
        )

    def swapaxes(self, axis1: int, axis2: int) -> Array:
        order = list(range(self.ndim))
        a, b = (arguments.axis("swapaxes", axis, self.ndim) for axis in (axis1, axis2))
        order[a], order[b] = b, a
        return views.permute(self, order)

    def squeeze(self, axis: _Axes = None) -> Array:
        """A view without these axes of extent 1, or without all such axes."""
        ones = tuple(number for number, extent in enumerate(self.shape) if extent == 1)
        axes = ones if axis is None else arguments.axes("squeeze", axis, self.ndim)
        if not set(axes) <= set(ones):
            raise ShapeError("squeeze", f"axis {axis} of shape {self.shape} does not have extent 1")
        return views.squeeze(self, axes)


ndarray = Array


def _unpickle(version: int, *fields: Any) -> Array:
    """Opens on the stored device, or on the CPU if that is missing or cannot hold the dtype."""
    if version != PICKLE_FORMAT:
        raise InvalidArgumentError("unpickle", f"format {version} needs a newer release")
    name, shape, contents, device = fields
    dtype = dtypes.as_dtype("unpickle", name)
    if len(contents) != math.prod(shape) * dtype.itemsize:
        raise ShapeError(
            "unpickle", f"{len(contents)} bytes are not a {name} array of shape {shape}"
        )
    try:
        graph, placed = devices.destination(device)
    except DeviceUnavailableError:
        graph, placed = HOST, False
    if len(contents) > graph.engine.max_bytes:
        graph, placed = HOST, False
    host = np.frombuffer(contents, dtype.newbyteorder("<")).reshape(shape)
    return tensor.variable(transfer.upload("unpickle", host, graph, placed))


# Pickles name these by the package, so that the modules are free to change.
Array.__module__ = _unpickle.__module__ = __package__
