"""The operators of the array object."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._kernels import functions
from ._kernels.operation import Function
from ._ops import arithmetic, elementwise, products
from ._ops.arguments import is_array_subclass, overrides_ufuncs
from ._ops.dispatch import binary_entry, unary, update
from ._tensor.tensor import Tensor
from .errors import ShapeError

if TYPE_CHECKING:
    from ._array import Array

Operator: TypeAlias = "Callable[[Any, Array | complex], Array]"
_OPERANDS = (Tensor, int, float, complex, np.generic, np.ndarray, list, tuple)
_PYTHON_NAMES = {"subtract": "sub", "multiply": "mul", "divide": "truediv", "remainder": "mod"}
_PYTHON_NAMES |= {"floor_divide": "floordiv", "bitwise_and": "and", "bitwise_or": "or"}
_PYTHON_NAMES |= {
    "bitwise_xor": "xor",
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
}


def _is_operand(value: Any) -> bool:
    if isinstance(value, Tensor) or type(value) in _OPERANDS:
        return True
    return isinstance(value, _OPERANDS) and not (
        is_array_subclass(value) or overrides_ufuncs(value)
    )


def _give_way(name: str, a: Any, b: Any) -> Any:
    """Masked arrays and matrices on the left have already passed their turn to us, but take NumPy's."""
    if is_array_subclass(a):
        return getattr(operator, f"__{_PYTHON_NAMES.get(name, name)}__")(a, np.asarray(b))
    return NotImplemented


def _if_operands(apply: Callable[..., Array], function: Function, a: Any, b: Any) -> Array:
    """Another kind of object gets its turn to handle the operator."""
    is_known = _is_operand(a) and _is_operand(b)
    return apply(function, a, b) if is_known else _give_way(function.name, a, b)


def _operator(function: Function) -> Operator:
    return binary_entry(function, functools.partial(_if_operands, elementwise.apply))


def _operators(function: Function, checked: Any = None) -> tuple[Operator, Operator, Operator]:
    """The plain, the reflected and the in-place one. ``checked`` also looks at the values."""
    plain = (lambda a, b: _if_operands(checked, function, a, b)) if checked else _operator(function)
    in_place = functools.partial(checked, in_place=True) if checked else update

    def augmented(a: Any, b: Any) -> Array:
        """A value is never changed, so `+=` makes a new one."""
        if a._is_value:
            return plain(a, b)
        if _is_operand(b):
            return in_place(function, a, b)
        # Giving way to an array would rebind the name, and its views would miss the write.
        return getattr(np, function.name)(a, b, out=a) if is_array_subclass(b) else NotImplemented

    return plain, lambda a, b: plain(b, a), augmented


class Operators:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _operators(functions.add)
    __sub__, __rsub__, __isub__ = _operators(functions.subtract)
    __mul__, __rmul__, __imul__ = _operators(functions.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(functions.divide)
    __and__, __rand__, __iand__ = _operators(functions.bitwise_and)
    __or__, __ror__, __ior__ = _operators(functions.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(functions.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(functions.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(functions.bitwise_right_shift)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(
        functions.floor_divide, arithmetic.division
    )
    __mod__, __rmod__, __imod__ = _operators(functions.remainder, arithmetic.division)
    __pow__, __rpow__, __ipow__ = _operators(functions.pow, arithmetic.power)
    __eq__: Operator = _operator(functions.equal)  # type: ignore[assignment]
    __ne__: Operator = _operator(functions.not_equal)  # type: ignore[assignment]
    __lt__ = _operator(functions.less)
    __le__ = _operator(functions.less_equal)
    __gt__ = _operator(functions.greater)
    __ge__ = _operator(functions.greater_equal)

    def __divmod__(self, other: Array | float, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __abs__(self, /) -> Array:
        return unary(functions.abs, self)

    def __neg__(self, /) -> Array:
        return unary(functions.negative, self)

    def __pos__(self, /) -> Array:
        return unary(functions.positive, self)

    def __invert__(self, /) -> Array:
        return unary(functions.bitwise_invert, self)

    def __matmul__(self, other: Array, /) -> Array:
        return products.matmul(self, other) if _is_operand(other) else NotImplemented

    def __rmatmul__(self, other: Array, /) -> Array:
        return (
            products.matmul(other, self) if _is_operand(other) else _give_way("matmul", other, self)
        )

    def __imatmul__(self: Any, other: Array, /) -> Array:
        product = products.matmul(self, other)
        if product.shape != self.shape:
            raise ShapeError("matmul", f"cannot store shape {product.shape} in shape {self.shape}")
        elementwise.require_storable("matmul", product.dtype, self)
        self[...] = product
        return self
