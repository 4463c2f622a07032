"""Arithmetic on single numbers that the host already knows, with the bits that a kernel gives."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from typing import Final, final

import numpy as np

from .. import _dtypes as dtypes
from .._dtypes import Format
from .._kernels.operation import Operation, conversion

_COMPARISONS: Final[dict[object, Callable[..., object]]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_ARITHMETIC: Final[dict[object, Callable[..., object]]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.abs: operator.abs,
    np.square: lambda x: x * x,
}
_BITWISE: Final[dict[object, Callable[..., object]]] = {
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
}
_LOGICAL: Final[dict[object, Callable[..., object]]] = {
    np.logical_and: operator.and_,
    np.logical_or: operator.or_,
    np.logical_not: operator.not_,
    np.invert: operator.not_,
}
_MAX_SHIFT: Final = 64


def _shifted_left(number: int, count: int) -> int:
    """A longer shift would overflow as well, after filling the memory."""
    return number << min(count, _MAX_SHIFT)


_OF_INTEGERS: Final[dict[object, Callable[..., object]]] = {
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.left_shift: _shifted_left,
    np.right_shift: operator.rshift,
    np.invert: operator.invert,
    np.maximum: max,
    np.minimum: min,
}
# By the kind of the operands, and by the NumPy function that has the operation's bits.
# Each is rounded once in float64, and rounding that again gives the correct narrower float.
_IN_PYTHON: Final[dict[str, dict[object, Callable[..., object]]]] = {
    "b": _COMPARISONS | _BITWISE | _LOGICAL,
    "i": _COMPARISONS | _BITWISE | _ARITHMETIC | _OF_INTEGERS,
    "u": _COMPARISONS | _BITWISE | _ARITHMETIC | _OF_INTEGERS,
    "f": _COMPARISONS | _ARITHMETIC | {np.divide: operator.truediv, np.sqrt: math.sqrt},
}
_SINGLE: Final = struct.Struct("f")


def _unchanged(number: object) -> object:
    return number


def _held(number: object, format: Format) -> object:
    """As the format holds it. Raises `OverflowError` where a kernel would wrap around or round."""
    if type(number) is format.python_type:
        return number
    if format.is_real_float:
        if isinstance(number, int):
            if int(exact := float(number)) != number:
                raise OverflowError
            number = exact
        if format.dtype is dtypes.float16 and isinstance(number, float):
            return dtypes.nearest_half(number)
        is_single = format.dtype is dtypes.float32
        return _SINGLE.unpack(_SINGLE.pack(number))[0] if is_single else number
    if not isinstance(number, int) or not format.lowest <= number <= format.highest:
        raise OverflowError
    return number


@final
class Evaluator:
    def __init__(self, function: Callable[..., object], operation: Operation) -> None:
        self._function, self._operand = function, dtypes.FORMATS[operation.operands[0]]
        self._result = dtypes.FORMATS[operation.dtype]

    def takes(self, given: Format) -> bool:
        """Whether Python converts numbers of this format as a kernel does."""
        return given is self._operand or (self._operand.is_real_float and not given.is_complex)

    def evaluate(self, first: object, second: object) -> object:
        """None where Python does not give the kernel's result."""
        function = self._function
        try:
            x = _held(first, self._operand)
            found = function(x) if second is None else function(x, _held(second, self._operand))
            return _held(found, self._result)
        except (ArithmeticError, ValueError):
            return None


def evaluator(operation: Operation) -> Evaluator | None:
    if operation is conversion(operation.dtype):
        return Evaluator(_unchanged, operation)
    if len(set(operation.operands)) != 1 or len(operation.operands) > 2:
        return None
    function = _IN_PYTHON.get(operation.operands[0].kind, {}).get(operation.host)
    return None if function is None else Evaluator(function, operation)
