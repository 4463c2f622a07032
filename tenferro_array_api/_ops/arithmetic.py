"""The elementwise functions that check their operands' values, or have cheaper special forms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._kernels import functions
from .._kernels.operation import Function
from .._tensor import Tensor
from .._tensor.tensor import composite, remembered
from ..errors import DivisionByZeroError, NegativeIntegerExponentError
from . import elementwise, reductions
from .arguments import as_tensor
from .dispatch import BINARY, unary, update


def _typed(op: str, value: Any) -> tuple[Any, Any]:
    if type(value) in dtypes.OF_PYTHON_TYPE:
        return value, type(value)
    if isinstance(value, np.generic):
        return value, dtypes.as_dtype(op, value.dtype)
    value = as_tensor(op, value)
    return value, value._dtype


@functools.cache
def _search(comparison: Function) -> Callable[[Tensor], bool]:
    return lambda x: reductions.any_true(BINARY[comparison](x, 0))


def _occurs(comparison: Function, value: Any, other: Any) -> bool:
    """Whether an element of ``value`` that meets one of ``other`` compares so with zero."""
    if isinstance(other, Tensor) and not other._layout.size:
        return False
    if type(value) is int:
        return value == 0 if comparison is functions.equal else value < 0
    if isinstance(value, Tensor) and value._small is None:
        return remembered(_search(comparison), value)
    return bool(comparison.host(getattr(value, "_small", value), 0).any())


def division(function: Function, a: Any, b: Any, in_place: bool = False) -> Tensor:
    """floor_divide or remainder."""
    (a, a_type), (b, b_type) = _typed(function.name, a), _typed(function.name, b)
    common = dtypes.promote(a_type, b_type)
    if common.kind in "biu" and _occurs(functions.equal, b, a):
        raise DivisionByZeroError(function.name, "integer division by zero", dtype=common)
    return update(function, a, b) if in_place else BINARY[function](a, b)


def power(function: Function, a: Any, b: Any, in_place: bool = False) -> Tensor:
    (a, a_type), (b, b_type) = _typed("pow", a), _typed("pow", b)
    common = dtypes.promote(a_type, b_type)
    if common.kind in "biu" and _occurs(functions.less, b, a):
        raise NegativeIntegerExponentError(
            "pow", "integers cannot take negative integer powers", dtype=common
        )
    if isinstance(a, Tensor) and not isinstance(b, Tensor) and b in functions.POWERS:
        if common is a_type or not in_place:
            base = elementwise.cast(
                a, a._storage.graph.engine.fitting(common) if a._storage else common
            )
            return (elementwise.update if in_place else unary)(functions.POWERS[b], base)
    return update(function, a, b) if in_place else BINARY[function](a, b)


def saturated(op: str, value: Any, dtype: dtypes.DType) -> Any:
    """A real number or array as the integer ``dtype``, or that dtype's limit where it lies past it."""
    lowest, highest = dtypes.INTEGER_RANGE[dtype]
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (int, float) and value == value:
        return int(min(max(value, lowest), highest))
    value = as_tensor(op, value)
    dtypes.require_kind(op, value._dtype, "biuf")
    converted = elementwise.cast(value, dtype)
    if np.can_cast(value._dtype, dtype):
        return converted
    within = elementwise.where(value <= lowest, lowest, converted)
    return elementwise.where(value >= highest, highest, within)


@composite
def clip(x: Tensor, lowest: Any, highest: Any, *, keeps_integers: bool = False) -> Tensor:
    """In the promoted dtype, unless it ``keeps_integers``. Either limit may be None."""
    result = x
    for function, bound in ((functions.maximum, lowest), (functions.minimum, highest)):
        if bound is not None:
            if x._dtype.kind in "iu" and (keeps_integers or type(bound) is int):
                bound = saturated("clip", bound, x._dtype)
            result = BINARY[function](result, bound)
    return elementwise.copy(x) if result is x else result
