"""Data type functions."""

from __future__ import annotations

import functools
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core.devices import DeviceLike
from .._dtypes import DType
from .._ops import arguments, creation, outputs
from .._ops.arguments import as_tensor
from ..errors import DTypeError, InvalidArgumentError, KindError

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType
    # NumPy's further ones
    epsneg: float
    resolution: float
    smallest_subnormal: float
    precision: int
    nmant: int
    nexp: int
    iexp: int
    minexp: int
    maxexp: int
    machep: int
    negep: int

    @property
    def tiny(self) -> float:
        """NumPy's name for `smallest_normal`."""
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType

    @property
    def kind(self) -> str:
        return self.dtype.kind


def _dtype_of(op: str, value: Any) -> DType:
    """Of an array, a scalar or anything that names a dtype."""
    if type(value) in dtypes.OF_PYTHON_TYPE:
        return dtypes.OF_PYTHON_TYPE[type(value)]
    return dtypes.as_dtype(op, value if isinstance(value, type) else getattr(value, "dtype", value))


def astype(
    x: Array, dtype: DType, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Array:
    """``x`` converted to ``dtype``. With ``copy=False`` it is ``x`` itself if nothing changes."""
    return creation.convert("astype", as_tensor("astype", x), dtype, device, copy or None)


def can_cast(from_: DType | Array, to: DType, /, casting: Any = "safe") -> bool:
    """Whether promotion takes ``from_`` to ``to``, or else NumPy's other ``casting`` rule does."""
    arguments.choice("can_cast", "casting", casting, *outputs.CASTINGS)
    if type(from_) in dtypes.OF_PYTHON_TYPE:
        raise DTypeError("can_cast", "a Python scalar has no dtype")
    return bool(np.can_cast(_dtype_of("can_cast", from_), dtypes.as_dtype("can_cast", to), casting))


@functools.cache
def _float_info(dtype: DType) -> FloatInfo:
    if dtype.kind not in "fc":
        raise KindError("finfo", f"not defined for {dtype}", dtype=dtype)
    info = np.finfo(dtype)
    found = [getattr(info, field.name) for field in fields(FloatInfo)]
    limits: list[Any] = [x.item() if isinstance(x, np.generic) else x for x in found]
    return FloatInfo(*limits)


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating dtype, or of each part of a complex one, as Python numbers."""
    return _float_info(_dtype_of("finfo", type))


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of("iinfo", type)
    if dtype.kind not in "iu":
        raise KindError("iinfo", f"not defined for {dtype}", dtype=dtype)
    lowest, highest = dtypes.INTEGER_RANGE[dtype]
    return IntegerInfo(8 * dtype.itemsize, highest, lowest, dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether ``dtype`` is that dtype, or of that kind, or of any in a tuple of them."""
    return dtypes.has_kind("isdtype", dtypes.as_dtype("isdtype", dtype), kind)


def result_type(*arrays_and_dtypes: Array | complex | DType) -> DType:
    """The dtype that promotion gives. Python scalars count by their kind alone."""
    if not arrays_and_dtypes:
        raise InvalidArgumentError("result_type", "at least one array or dtype is needed")
    given: list[Any] = [
        type(x) if type(x) in dtypes.OF_PYTHON_TYPE else _dtype_of("result_type", x)
        for x in arrays_and_dtypes
    ]
    return dtypes.promote(*dict.fromkeys(given))
