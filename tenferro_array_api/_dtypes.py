"""The standard's thirteen dtypes and float16: their kinds, their roles and their promotion."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any, Final, NamedTuple, TypeAlias, final

import numpy as np
from mypy_extensions import i64

from .errors import DTypeError, InvalidArgumentError, ScalarOverflowError, UnsupportedDTypeError

DType: TypeAlias = np.dtype[Any]

bool_: Final[DType] = np.dtype("bool")
int8: Final[DType] = np.dtype("int8")
int16: Final[DType] = np.dtype("int16")
int32: Final[DType] = np.dtype("int32")
int64: Final[DType] = np.dtype("int64")
uint8: Final[DType] = np.dtype("uint8")
uint16: Final[DType] = np.dtype("uint16")
uint32: Final[DType] = np.dtype("uint32")
uint64: Final[DType] = np.dtype("uint64")
float16: Final[DType] = np.dtype("float16")
float32: Final[DType] = np.dtype("float32")
float64: Final[DType] = np.dtype("float64")
complex64: Final[DType] = np.dtype("complex64")
complex128: Final[DType] = np.dtype("complex128")


class Roles(NamedTuple):
    """The dtypes that stand for one dtype in a kernel."""

    stored: DType  # in memory; a complex number is two of them
    passed: DType  # as a parameter; likewise
    computed: DType  # in an operation, whose result is rounded to the dtype again
    summed: DType  # in a total or a product of arrays, which is rounded once at the end


ROLES: Final = {
    bool_: Roles(uint8, uint32, bool_, int64),
    int8: Roles(int8, int32, int8, int64),
    int16: Roles(int16, int32, int16, int64),
    int32: Roles(int32, int32, int32, int64),
    int64: Roles(int64, int64, int64, int64),
    uint8: Roles(uint8, uint32, uint8, uint64),
    uint16: Roles(uint16, uint32, uint16, uint64),
    uint32: Roles(uint32, uint32, uint32, uint64),
    uint64: Roles(uint64, uint64, uint64, uint64),
    float16: Roles(uint16, float32, float32, float32),
    float32: Roles(float32, float32, float32, float32),
    float64: Roles(float64, float64, float64, float64),
    complex64: Roles(float32, float32, complex64, complex64),
    complex128: Roles(float64, float64, complex128, complex128),
}
ALL = tuple(ROLES)
STANDARD = tuple([dtype for dtype in ALL if dtype is not float16])
# Maps every dtype that equals one of ours to that very object, so that `is` compares dtypes.
CANONICAL = {dtype: dtype for dtype in ALL}
# The default floats of a device that emulates float64.
NARROWED = {float64: float32, complex128: complex64}
OF_PYTHON_TYPE: Final[dict[type, DType]] = {
    bool: bool_,
    int: int64,
    float: float64,
    complex: complex128,
}
_OF_TYPE: Final[dict[type, DType]] = {dtype.type: dtype for dtype in ALL} | OF_PYTHON_TYPE

# The standard's names for groups of dtypes, as NumPy kind letters.
KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
INTEGER_RANGE: Final = {
    d: (int(np.iinfo(d).min), int(np.iinfo(d).max)) for d in ALL if d.kind in "iu"
}
LARGEST = {d: float(np.finfo(d).max) for d in ALL if d.kind == "f"}
_FLOAT32_UNDERFLOW: Final = 2.0**-150  # half of the smallest number
# Halfway from the largest number to the next power of two.
_FLOAT32_OVERFLOW: Final = 2.0**128 - 2.0**103
_FLOAT16_OVERFLOW: Final = 2.0**16 - 2.0**4
_HALF: Final = struct.Struct("e")


_EXACT_TYPES: Final = {bool_: bool, float64: float, complex128: complex}


@final
class Format:
    """A dtype, with what the hot path asks of it as plain fields."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self.code: i64 = ALL.index(dtype)
        self.itemsize: int = dtype.itemsize
        self.kind: str = dtype.kind
        self.python_type: object = _EXACT_TYPES.get(dtype)  # whose every value it holds
        self.lowest, self.highest = INTEGER_RANGE.get(dtype, (0, 1))
        self.is_real_float, self.is_complex = self.kind == "f", self.kind == "c"


FORMATS: Final = {dtype: Format(dtype) for dtype in ALL}


def any_numpy_dtype(op: str, value: Any) -> DType:
    try:
        return np.dtype(value)
    except (TypeError, ValueError):
        raise DTypeError(op, f"{value!r} is not a dtype") from None


def as_dtype(op: str, value: Any) -> DType:
    """The canonical dtype for anything that NumPy reads as one."""
    if type(value) is type and (known := _OF_TYPE.get(value)) is not None:
        return known
    dtype = value if isinstance(value, np.dtype) else any_numpy_dtype(op, value)
    found = CANONICAL.get(dtype) or CANONICAL.get(dtype.newbyteorder("="))
    if found is None:
        message = f"{dtype} is left out; the dtypes are those of the standard, and float16"
        raise UnsupportedDTypeError(op, message, dtype=dtype)
    return found


def has_kind(op: str, dtype: DType, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any([has_kind(op, dtype, one) for one in kind])
    if not isinstance(kind, str):
        return dtype is as_dtype(op, kind)
    if kind not in KINDS:
        raise InvalidArgumentError(op, f"unknown kind {kind!r}; expected one of {list(KINDS)}")
    return dtype.kind in KINDS[kind]


def require_kind(op: str, dtype: DType, kinds: str) -> None:
    if dtype.kind not in kinds:
        raise DTypeError(op, f"not defined for {dtype}", dtype=dtype)


@functools.cache
def promote(*operands: DType | type) -> DType:
    """The common dtype. A Python type stands for a scalar, which has a kind but no precision."""
    return CANONICAL[np.result_type(*(o() if isinstance(o, type) else o for o in operands))]


def take_default_float(operands: tuple[DType | type, ...]) -> bool:
    """Whether none asks for a precision: they are Python's scalars and integers below 64 bits."""
    return all(isinstance(o, type) or (o.kind in "biu" and o.itemsize < 8) for o in operands)


def exceed_float32(values: Sequence[object]) -> bool:
    """Whether float32 would make one of Python's numbers among them infinite, or a float zero."""
    numbers = [complex(value) for value in values if isinstance(value, (float, complex))]
    sizes = [abs(part) for number in numbers for part in (number.real, number.imag)]
    return any(_FLOAT32_OVERFLOW <= size < math.inf for size in sizes) or any(
        isinstance(value, float) and 0 < abs(value) <= _FLOAT32_UNDERFLOW for value in values
    )


def component(dtype: DType) -> DType:
    """The dtype of the real part."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def stored(dtype: DType) -> DType:
    return ROLES[dtype].stored


def computed(dtype: DType) -> DType:
    return ROLES[dtype].computed


def summed(dtype: DType) -> DType:
    return ROLES[dtype].summed


def complex_of(dtype: DType) -> DType:
    return promote(dtype, complex64)


def floating(dtype: DType) -> DType:
    """The smallest that holds ``dtype``. Unlike NumPy, it does not leave bytes only 11 bits."""
    return dtype if dtype is float16 else promote(dtype, float32)


@functools.cache
def integer(kind: str, itemsize: int) -> DType:
    return CANONICAL[np.dtype(f"{kind}{itemsize}")]


def nearest_half(number: float) -> float:
    """A kernel takes it as a float32, on the way to which it would be rounded twice."""
    if abs(number) >= _FLOAT16_OVERFLOW:
        return math.copysign(math.inf, number)
    return float(_HALF.unpack(_HALF.pack(number))[0])


def convert_scalar(op: str, value: Any, dtype: DType) -> Any:
    """The Python scalar that stands for ``value`` in an array of ``dtype``."""
    return as_number(op, value, FORMATS[dtype])


def as_number(op: str, value: Any, format: Format) -> Any:
    dtype = format.dtype
    if type(value) is format.python_type:
        return value
    if dtype is bool_:
        return bool(value)
    if format.is_complex:
        part = component(dtype)
        return complex(convert_scalar(op, value.real, part), convert_scalar(op, value.imag, part))
    if isinstance(value, complex):
        raise DTypeError(op, f"cannot convert a complex value to {dtype}", dtype=dtype)
    try:
        if format.is_real_float:
            real = float(value)
            if dtype is float16:
                return nearest_half(real)
            overflows = dtype is float32 and abs(real) >= _FLOAT32_OVERFLOW
            return math.copysign(math.inf, real) if overflows else real
        number = int(value)
    except (OverflowError, ValueError) as error:
        raise ScalarOverflowError(op, str(error), dtype=dtype) from None
    if not format.lowest <= number <= format.highest:
        raise ScalarOverflowError(op, f"{number} is out of bounds for {dtype}", dtype=dtype)
    return number
