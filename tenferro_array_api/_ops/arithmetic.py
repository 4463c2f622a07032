"""The elementwise functions that check their operands' values, or have cheaper special forms."""

from __future__ import annotations

from typing import Any, Final

import numpy as np

from .. import _dtypes as dtypes
from .._core import transfer
from .._core.tensor import Result, Tensor, composite, remembered
from .._kernels import functions
from .._kernels.operation import Function
from ..errors import DivisionByZeroError, NegativeIntegerExponentError
from . import elementwise, reductions
from .arguments import as_tensor
from .elementwise import apply
from .overloads import Overloads, overloads_of

_POWERS: Final = {power: overloads_of(function) for power, function in functions.POWERS.items()}


def _typed(op: str, value: Any) -> tuple[Any, Any]:
    if isinstance(value, Tensor):
        return value, value._dtype
    if type(value) in dtypes.OF_PYTHON_TYPE:
        return value, type(value)
    if isinstance(value, np.generic):
        return value, dtypes.as_dtype(op, value.dtype)
    return _typed(op, as_tensor(op, value))


def _has_zero(x: Tensor) -> bool:
    return reductions.any_true(apply(functions.equal, x, 0))


def _has_negative(x: Tensor) -> bool:
    return reductions.any_true(apply(functions.less, x, 0))


def _is_empty(x: object) -> bool:
    return isinstance(x, Tensor) and not x._layout.size


def _number(x: Any) -> Any:
    """A CPU value as its number, which is checked sooner; else ``x``."""
    return transfer.item(x) if isinstance(x, Tensor) and x._is_value and x._graph.is_host else x


def binary(function: Function, a: object, b: object) -> Result:
    return operate(overloads_of(function), a, b, False)


def operate(function: Overloads, a: object, b: object, in_place: bool) -> Result:
    if function.is_power:
        return _power(function, a, b, in_place)
    if function.is_division:
        a, b = _checked_division(function, a, b)
    return _plain(function, a, b, in_place)


def _plain(function: Overloads, a: object, b: object, in_place: bool) -> Result:
    if in_place and isinstance(a, Tensor):
        return elementwise.update(function, a, [b])
    return elementwise.apply_to(function, [a, b])


def _checked_division(function: Overloads, left: object, right: object) -> tuple[object, object]:
    (a, a_type), (b, b_type) = _typed(function.name, left), _typed(function.name, right)
    common = dtypes.promote(a_type, b_type)
    if common.kind in "biu" and not _is_empty(a):
        divisor = _number(b)
        if remembered(_has_zero, divisor) if isinstance(divisor, Tensor) else divisor == 0:
            if np.geterr()["divide"] != "ignore":
                raise DivisionByZeroError(function.name, "integer division by zero", dtype=common)
    return a, b


def _power(function: Overloads, base: object, exponent: object, in_place: bool) -> Result:
    (a, a_type), (b, b_type) = _typed("pow", base), _typed("pow", exponent)
    common = dtypes.promote(a_type, b_type)
    if common.kind in "biu" and not _is_empty(a):
        power = _number(b)
        if remembered(_has_negative, power) if isinstance(power, Tensor) else power < 0:
            message = "integers cannot take negative integer powers"
            raise NegativeIntegerExponentError("pow", message, dtype=common)
    cheaper = None if isinstance(b, Tensor) else _POWERS.get(b)
    if cheaper is not None and isinstance(a, Tensor) and (common is a_type or not in_place):
        x = elementwise.cast(a, elementwise.promoted(a._graph, a_type, b_type))
        return (
            elementwise.update(cheaper, x, []) if in_place else elementwise.apply_to(cheaper, [x])
        )
    return _plain(function, a, b, in_place)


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
def clip(x: Tensor, lowest: Any, highest: Any, *, keeps_integers: bool = False) -> Result:
    """In the promoted dtype, unless it ``keeps_integers``. Either limit may be None."""
    result = x
    for function, bound in ((functions.maximum, lowest), (functions.minimum, highest)):
        if bound is not None:
            if x._dtype.kind in "iu" and (keeps_integers or type(bound) is int):
                bound = saturated("clip", bound, x._dtype)
            result = apply(function, result, bound)
    return elementwise.copy(x) if result is x else result
