"""Data type functions."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core.devices import DeviceLike
from .._dtypes import DType
from .._ops import creation
from .._ops.arguments import as_tensor
from ..errors import InvalidArgumentError

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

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


def _dtype_of(op: str, value: Any) -> DType:
    return dtypes.as_dtype(
        op, value.dtype if isinstance(value, Array | np.ndarray | np.generic) else value
    )


def astype(
    x: Array, dtype: DType, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Array:
    """``x`` converted to ``dtype``. With ``copy=False`` it is ``x`` itself if nothing changes."""
    return creation.convert("astype", as_tensor("astype", x), dtype, device, copy or None)


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether promotion takes ``from_`` to ``to``."""
    return bool(np.can_cast(_dtype_of("can_cast", from_), dtypes.as_dtype("can_cast", to)))


@functools.cache
def _float_info(dtype: DType) -> FloatInfo:
    dtypes.require_kind("finfo", dtype, "fc")
    info = np.finfo(dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, *limits, dtypes.component(dtype))  # type: ignore[arg-type, call-arg]


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating dtype, or of each part of a complex one."""
    return _float_info(_dtype_of("finfo", type))


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of("iinfo", type)
    dtypes.require_kind("iinfo", dtype, "iu")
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
