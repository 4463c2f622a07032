"""The operators of the array object, and its conversions to numbers."""

from __future__ import annotations

import operator
from typing import Any, Final

import numpy as np
from mypy_extensions import mypyc_attr

from . import _dtypes as dtypes
from ._core import transfer
from ._core.tensor import Maker, Result, Tensor, make_all_with
from ._kernels import functions
from ._ops import arithmetic, assignment, elementwise, indexing, products, reductions
from ._ops.arguments import as_tensor, is_array_subclass, overrides_ufuncs
from ._ops.overloads import Overloads, overloads_of, scalar_code
from .errors import DTypeError, ShapeError, TenferroError

_OPERANDS: Final = (int, float, complex, np.generic, np.ndarray, list, tuple)
_PYTHON_NAMES: Final = {
    **{"subtract": "sub", "multiply": "mul", "divide": "truediv", "remainder": "mod"},
    **{"floor_divide": "floordiv", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"},
    **{"bitwise_left_shift": "lshift", "bitwise_right_shift": "rshift"},
}
_ADD: Final = overloads_of(functions.add)
_SUBTRACT: Final = overloads_of(functions.subtract)
_MULTIPLY: Final = overloads_of(functions.multiply)
_DIVIDE: Final = overloads_of(functions.divide)
_FLOOR_DIVIDE: Final = overloads_of(functions.floor_divide)
_REMAINDER: Final = overloads_of(functions.remainder)
_POW: Final = overloads_of(functions.pow)
_BITWISE_AND: Final = overloads_of(functions.bitwise_and)
_BITWISE_OR: Final = overloads_of(functions.bitwise_or)
_BITWISE_XOR: Final = overloads_of(functions.bitwise_xor)
_BITWISE_LEFT_SHIFT: Final = overloads_of(functions.bitwise_left_shift)
_BITWISE_RIGHT_SHIFT: Final = overloads_of(functions.bitwise_right_shift)
_EQUAL: Final = overloads_of(functions.equal)
_NOT_EQUAL: Final = overloads_of(functions.not_equal)
_LESS: Final = overloads_of(functions.less)
_LESS_EQUAL: Final = overloads_of(functions.less_equal)
_GREATER: Final = overloads_of(functions.greater)
_GREATER_EQUAL: Final = overloads_of(functions.greater_equal)
_ABS: Final = overloads_of(functions.abs)
_NEGATIVE: Final = overloads_of(functions.negative)
_POSITIVE: Final = overloads_of(functions.positive)
_BITWISE_INVERT: Final = overloads_of(functions.bitwise_invert)


def _is_operand(value: object) -> bool:
    if isinstance(value, Tensor) or scalar_code(value) >= 0 or type(value) in _OPERANDS:
        return True
    return isinstance(value, _OPERANDS) and not (
        is_array_subclass(value) or overrides_ufuncs(value)
    )


def _give_way(name: str, a: object, b: object) -> Any:
    """Masked arrays and matrices on the left have already passed their turn to us, but take NumPy's."""
    if is_array_subclass(a):
        return getattr(operator, f"__{_PYTHON_NAMES.get(name, name)}__")(a, np.asarray(b))
    return NotImplemented


def _binary(function: Overloads, a: object, b: object, in_place: bool = False) -> Result:
    """Another kind of object gets its turn to handle the operator."""
    if not (_is_operand(a) and _is_operand(b)):
        return _give_way(function.name, a, b)
    try:
        return arithmetic.operate(function, a, b, in_place)
    except TenferroError as error:
        raise error.about(a, b) from error.__cause__


def _augmented(function: Overloads, a: Tensor, b: object) -> Result:
    """A value is never changed, so `+=` makes a new one."""
    if not a._is_value and not _is_operand(b) and is_array_subclass(b):
        # Giving way to an array would rebind the name, and its views would miss the write.
        return getattr(np, function.name)(a, b, out=a)
    return _binary(function, a, b, not a._is_value)


def _unary(function: Overloads, x: Tensor) -> Result:
    try:
        return elementwise.apply_to(function, [x])
    except TenferroError as error:
        raise error.about(x) from error.__cause__


def _matmul(a: object, b: object) -> Result:
    if not (_is_operand(a) and _is_operand(b)):
        return _give_way("matmul", a, b)
    try:
        return products.matmul(a, b)
    except TenferroError as error:
        raise error.about(a, b) from error.__cause__


def number(op: str, x: Tensor, kinds: str, is_rounded: bool = False) -> Any:
    """The Python scalar of a 0-d tensor whose dtype is of these kinds."""
    try:
        if x._storage.format.kind not in kinds:
            dtypes.require_kind(op, x._dtype, kinds)
        if x._layout.rank:
            message = f"only a 0-d array converts to a scalar, not shape {x._layout.shape}"
            raise DTypeError(op, message)
    except TenferroError as error:
        raise error.about(x) from None
    return transfer.observed(x) if is_rounded else transfer.item(x)


@mypyc_attr(acyclic=True, weakrefs=True)
class Operators(Tensor):
    def __add__(self, other: Any, /) -> Result:
        return _binary(_ADD, self, other)

    def __radd__(self, other: Any, /) -> Result:
        return _binary(_ADD, other, self)

    def __iadd__(self, other: Any, /) -> Result:
        return _augmented(_ADD, self, other)

    def __sub__(self, other: Any, /) -> Result:
        return _binary(_SUBTRACT, self, other)

    def __rsub__(self, other: Any, /) -> Result:
        return _binary(_SUBTRACT, other, self)

    def __isub__(self, other: Any, /) -> Result:
        return _augmented(_SUBTRACT, self, other)

    def __mul__(self, other: Any, /) -> Result:
        return _binary(_MULTIPLY, self, other)

    def __rmul__(self, other: Any, /) -> Result:
        return _binary(_MULTIPLY, other, self)

    def __imul__(self, other: Any, /) -> Result:
        return _augmented(_MULTIPLY, self, other)

    def __truediv__(self, other: Any, /) -> Result:
        return _binary(_DIVIDE, self, other)

    def __rtruediv__(self, other: Any, /) -> Result:
        return _binary(_DIVIDE, other, self)

    def __itruediv__(self, other: Any, /) -> Result:
        return _augmented(_DIVIDE, self, other)

    def __floordiv__(self, other: Any, /) -> Result:
        return _binary(_FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other: Any, /) -> Result:
        return _binary(_FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other: Any, /) -> Result:
        return _augmented(_FLOOR_DIVIDE, self, other)

    def __mod__(self, other: Any, /) -> Result:
        return _binary(_REMAINDER, self, other)

    def __rmod__(self, other: Any, /) -> Result:
        return _binary(_REMAINDER, other, self)

    def __imod__(self, other: Any, /) -> Result:
        return _augmented(_REMAINDER, self, other)

    def __pow__(self, other: Any, /) -> Result:
        return _binary(_POW, self, other)

    def __rpow__(self, other: Any, /) -> Result:
        return _binary(_POW, other, self)

    def __ipow__(self, other: Any, /) -> Result:
        return _augmented(_POW, self, other)

    def __and__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_AND, self, other)

    def __rand__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_AND, other, self)

    def __iand__(self, other: Any, /) -> Result:
        return _augmented(_BITWISE_AND, self, other)

    def __or__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_OR, self, other)

    def __ror__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_OR, other, self)

    def __ior__(self, other: Any, /) -> Result:
        return _augmented(_BITWISE_OR, self, other)

    def __xor__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_XOR, self, other)

    def __rxor__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_XOR, other, self)

    def __ixor__(self, other: Any, /) -> Result:
        return _augmented(_BITWISE_XOR, self, other)

    def __lshift__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_LEFT_SHIFT, self, other)

    def __rlshift__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_LEFT_SHIFT, other, self)

    def __ilshift__(self, other: Any, /) -> Result:
        return _augmented(_BITWISE_LEFT_SHIFT, self, other)

    def __rshift__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_RIGHT_SHIFT, self, other)

    def __rrshift__(self, other: Any, /) -> Result:
        return _binary(_BITWISE_RIGHT_SHIFT, other, self)

    def __irshift__(self, other: Any, /) -> Result:
        return _augmented(_BITWISE_RIGHT_SHIFT, self, other)

    def __eq__(self, other: Any, /) -> Result:
        return _binary(_EQUAL, self, other)

    def __ne__(self, other: Any, /) -> Result:
        return _binary(_NOT_EQUAL, self, other)

    def __lt__(self, other: Any, /) -> Result:
        return _binary(_LESS, self, other)

    def __le__(self, other: Any, /) -> Result:
        return _binary(_LESS_EQUAL, self, other)

    def __gt__(self, other: Any, /) -> Result:
        return _binary(_GREATER, self, other)

    def __ge__(self, other: Any, /) -> Result:
        return _binary(_GREATER_EQUAL, self, other)

    def __abs__(self, /) -> Result:
        return _unary(_ABS, self)

    def __neg__(self, /) -> Result:
        return _unary(_NEGATIVE, self)

    def __pos__(self, /) -> Result:
        return _unary(_POSITIVE, self)

    def __invert__(self, /) -> Result:
        return _unary(_BITWISE_INVERT, self)

    def __divmod__(self, other: Any, /) -> Result:
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> Result:
        return other // self, other % self

    def __matmul__(self, other: Any, /) -> Result:
        return _matmul(self, other)

    def __rmatmul__(self, other: Any, /) -> Result:
        return _matmul(other, self)

    def __imatmul__(self, other: Any, /) -> Result:
        try:
            product, shape = products.matmul(self, other), self._layout.shape
            if product.shape != shape:
                raise ShapeError("matmul", f"cannot store shape {product.shape} in shape {shape}")
            elementwise.require_storable("matmul", product.dtype, self)
        except TenferroError as error:
            raise error.about(self, other) from error.__cause__
        self[...] = product
        return self

    def __getitem__(self, key: Any, /) -> Result:
        try:
            return indexing.getitem(self, key)
        except TenferroError as error:
            raise error.about(self) from error.__cause__

    def __setitem__(self, key: Any, value: Any, /) -> None:
        try:
            assignment.setitem(self, key, value)
        except TenferroError as error:
            raise error.about(self, value) from error.__cause__

    def __contains__(self, value: Any, /) -> bool:
        """Without it a compiled class has no table for the methods of a sequence."""
        return reductions.any_true(as_tensor("in", self == value))

    def __bool__(self, /) -> bool:
        if self._layout.size != 1:
            shape = self._layout.shape
            message = f"the truth of an array of shape {shape} is ambiguous; use any() or all()"
            raise ShapeError("bool", message).about(self)
        return bool(transfer.observed(self))

    def __int__(self, /) -> int:
        return int(number("int", self, "biuf", is_rounded=True))

    def __float__(self, /) -> float:
        return float(number("float", self, "biuf"))

    def __index__(self, /) -> int:
        return int(number("index", self, "iu"))


class _OperatorsMaker(Maker):
    def make(self) -> Tensor:
        return Operators()


make_all_with(_OperatorsMaker())
