"""Checks and normal forms of arguments."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from typing import Any, Final

import numpy as np

from .. import _dtypes as dtypes
from .._core import tensor, transfer
from .._core.devices import HOST
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.cpu.host import quiet, with_room
from .._layout import MAX_RANK, Shape
from ..errors import (
    AxisError,
    DTypeError,
    InvalidArgumentError,
    OutOfMemoryError,
    ScalarOverflowError,
    ShapeError,
)
from . import nested

PYTHON_DATA: Final = (list, tuple, range, int, float, complex)
_ALL_AXES: Final = [tuple(range(rank)) for rank in range(MAX_RANK + 1)]


def is_array_subclass(value: Any) -> bool:
    """Whether it is a NumPy array that may mean more than its numbers: units, a mask, a matrix."""
    return isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap)


def overrides_ufuncs(value: Any) -> bool:
    """Whether another library's object does its own arithmetic, or refuses all."""
    usual = np.ndarray.__array_ufunc__
    return (
        not isinstance(value, Tensor)
        and getattr(type(value), "__array_ufunc__", usual) is not usual
    )


def _is_real_frame(value: Any) -> bool:
    """Whether it is a data frame as pandas has them, with no complex column."""
    if not all(hasattr(type(value), name) for name in ("columns", "isna", "to_numpy")):
        return False
    return all(getattr(dtype, "kind", "") != "c" for dtype in value.dtypes)


def _foreign_data(value: Any, dtype: DType | None) -> np.ndarray:
    """Objects that stand for numbers are unboxed as ``dtype``. Other data keeps its own."""
    if dtype is not None and dtype.kind in "fc" and _is_real_frame(value):
        return np.asarray(value.to_numpy(dtype, na_value=np.nan))  # by columns, with no boxing
    array = np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    return np.asarray(value, dtype) if array.dtype.kind == "O" else array


def host_data(op: str, value: Any, dtype: DType | None = None) -> np.ndarray:
    """``value`` as a NumPy array, without a copy if it has memory. Python data takes ``dtype``."""
    if isinstance(value, (np.ndarray, np.generic)):
        if type(value).__name__ == "MaskedArray" and np.ma.is_masked(value):
            raise DTypeError(op, "the array has masked elements; fill them first")
        if dtype is None or value.dtype.kind != "O":
            return np.asarray(value)
    if value is None or isinstance(value, str):
        raise DTypeError(op, f"Unsupported input: {type(value).__name__} is not numeric data")
    is_python = isinstance(value, PYTHON_DATA)
    try:
        array = (
            with_room(op, np.asarray, value)
            if is_python
            else with_room(op, _foreign_data, value, dtype)
        )
        if is_python and array.dtype.kind == "O":
            is_huge = all(isinstance(item, int | float) for item in array.flat)
            if is_huge and (dtype is None or dtype.kind in "iu"):
                raise OverflowError("an integer does not fit 64 bits")
            array = array.astype(float) if is_huge else array
        if is_python and dtype is not None and array.dtype.kind in "biufc" and array.dtype != dtype:
            if array.dtype.kind == "c" and dtype.kind not in "bc":
                raise TypeError(f"cannot convert complex values to {dtype}")
            array = quiet().run(lambda: np.asarray(value, dtype))
    except OverflowError as error:
        raise ScalarOverflowError(op, str(error), dtype=dtype) from None
    except TypeError as error:
        raise DTypeError(op, str(error)) from None
    except ValueError as error:
        raise ShapeError(op, str(error)) from None
    except OutOfMemoryError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(op, str(error)) from None
    return array


def from_nested(op: str, value: object, dtype: DType | None) -> Result:
    """A new tensor from sequences that hold some, on the device where those meet."""
    found: list[Tensor] = []
    items = nested.with_numbers(value, found)
    if not all(nested.is_number(x) for x in found):
        return nested.joined(op, value, dtype, lambda part: _as_part(op, part, dtype))
    array = host_data(op, items, dtype)
    dtypes.as_dtype(op, array.dtype)
    return tensor.from_numpy(array, any(x._placed for x in found))


def _as_part(op: str, part: object, dtype: DType | None) -> Result:
    return part if isinstance(part, Tensor) else as_tensor(op, host_data(op, part, dtype))


def as_tensor(op: str, value: Any) -> Result:
    """An operand. Host data becomes a CPU tensor that is not placed."""
    if isinstance(value, Tensor):
        return value
    if nested.holds_tensor(value):
        return from_nested(op, value, None)
    if is_array_subclass(value) and overrides_ufuncs(value):
        message = (
            f"a {type(value).__name__} has its own arithmetic; use NumPy's function, or asarray"
        )
        raise DTypeError(op, message)
    array = host_data(op, value)
    dtype = dtypes.as_dtype(op, array.dtype)
    if transfer.is_shareable(array):
        return transfer.share(array, dtype, placed=False)
    return transfer.upload(op, array, HOST, placed=False)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, int):
        return value
    if isinstance(value, Tensor):
        return value if value._layout.rank else transfer.item(value)
    return value.item() if isinstance(value, (np.ndarray, np.generic)) and not value.ndim else value


def function(op: str, value: Any) -> Any:
    if not callable(value):
        raise DTypeError(op, f"expected a function, got {type(value).__name__}")
    return value


def scalar(op: str, value: Any) -> Any:
    """A Python scalar, also from a 0-d array."""
    value = _unwrapped(value)
    if not isinstance(value, (int, float, complex)):
        raise DTypeError(op, f"expected a scalar, got {type(value).__name__}")
    return value


def real(op: str, name: str, value: Any) -> int | float:
    value = _unwrapped(value)
    if isinstance(value, int):
        return value
    if not isinstance(value, numbers.Real):
        raise DTypeError(op, f"{name} must be a real number, got {value!r}")
    return float(value)


def flag(op: str, name: str, value: Any) -> bool:
    """A boolean, or an integer that stands for one."""
    if value is True or value is False:
        return value
    value = _unwrapped(value)
    if not isinstance(value, int):
        raise DTypeError(op, f"{name} must be True or False, got {value!r}")
    return bool(value)


def optional_flag(op: str, name: str, value: Any) -> bool | None:
    return None if value is None else flag(op, name, value)


def integer(op: str, name: str, value: Any) -> int:
    try:
        return value if type(value) is int else operator.index(value)
    except TypeError:
        raise DTypeError(op, f"{name} must be an integer, got {value!r}") from None


def count(op: str, name: str, value: Any, least: int = 0) -> int:
    if (number := integer(op, name, value)) < least:
        raise InvalidArgumentError(op, f"{name} must be at least {least}, got {number}")
    return number


def _is_many(value: object) -> bool:
    if isinstance(value, (int, tuple)):  # asking an abstract class takes longer than most calls
        return isinstance(value, tuple)
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def integers(op: str, name: str, value: Any) -> Shape:
    """One integer or several."""
    items: tuple[object, ...] = tuple(value) if _is_many(value) else (value,)
    return tuple([integer(op, name, item) for item in items])


def optional_pair(op: str, name: str, value: Any) -> Shape | None:
    pair = None if value is None else integers(op, name, value)
    if pair is not None and len(pair) != 2:
        raise InvalidArgumentError(op, f"{name} must be a pair of integers, got {value!r}")
    return pair


def shape(op: str, value: Any) -> Shape:
    extents = integers(op, "shape", value)
    if any(extent < 0 for extent in extents):
        raise ShapeError(op, f"negative extent in shape {extents}")
    return extents


def axis(op: str, value: Any, rank: int) -> int:
    number = integer(op, "axis", value)
    if not -rank <= number < rank:
        raise AxisError(op, f"axis {number} is out of bounds for array of dimension {rank}")
    return number + rank if number < 0 else number


def axes(op: str, value: Any, rank: int) -> Shape:
    """In the order given. None means all."""
    if value is None:
        return _ALL_AXES[rank]
    if type(value) is int:
        return (axis(op, value, rank),)
    found = tuple([axis(op, number, rank) for number in integers(op, "axis", value)])
    if len(set(found)) < len(found):
        raise AxisError(op, f"repeated axis in {value}")
    return found


def permutation(op: str, value: Any, rank: int) -> Shape:
    if len(order := axes(op, value, rank)) != rank:
        raise AxisError(op, f"{value} is not a permutation of {rank} axes")
    return order


def choice(op: str, name: str, value: Any, *allowed: Any) -> None:
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise InvalidArgumentError(op, f"{name} must be one of {allowed}, got {value!r}")


def with_rank(op: str, value: Any, least: int, most: int | None = None) -> Result:
    x: Tensor = as_tensor(op, value)
    rank = x._layout.rank
    if rank < least or (most is not None and rank > most):
        wanted = f"at least {least}" if most is None else least
        raise ShapeError(op, f"expected {wanted} dimensions, got shape {x._layout.shape}")
    return x
