"""The call of a ufunc, with NumPy's options."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
from mypy_extensions import mypyc_attr

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels.operation import Function, Rule
from ..errors import DTypeError, InvalidArgumentError, TenferroError
from . import arguments, arithmetic, creation, elementwise, outputs
from .overloads import Overloads, overloads_of, scalar_code

_OPTIONS: Final = frozenset(["where", "dtype", "casting", "order", "subok"])
_TESTS: Final = (Rule.PREDICATE, Rule.COMPARISON, Rule.LOGICAL)


def has_own_ufuncs(operands: tuple[object, ...]) -> bool:
    """Whether one is another library's array, such as a pandas Series, that answers NumPy's ufuncs."""
    for x in operands:
        if not (isinstance(x, Tensor) or scalar_code(x) >= 0 or isinstance(x, np.ndarray)):
            if arguments.overrides_ufuncs(x):
                return True
    return False


def is_checked(function: Overloads) -> bool:
    """Whether some integers are refused as its second operand."""
    return function.is_power or function.is_division


def _computed(function: Overloads, operands: list[object], out: object = None) -> Result:
    """It is ``out`` itself if that could be written at once."""
    if is_checked(function):
        return arithmetic.operate(function, operands[0], operands[1], False)
    if isinstance(out, Tensor):
        return elementwise.apply_into(function, operands, out)
    return elementwise.apply_to(function, operands)


def _converted(function: Function, x: Any, dtype: Any, casting: Any) -> Result:
    """An operand in the dtype in which a result of ``dtype`` is computed."""
    op, given = function.name, arguments.as_tensor(function.name, x)
    wanted: DType = creation.dtype_on(given._graph, op, dtype, given._dtype)
    if function.rule is Rule.COMPONENT and given._dtype.kind == "c":
        wanted = dtypes.complex_of(wanted)
    kind: Any = type(x)
    if scalar_code(x) >= 0 and dtypes.promote(wanted, kind) is wanted:
        return wanted.type(dtypes.convert_scalar(op, x, wanted))
    outputs.require_cast(op, given._dtype, wanted, casting, "operand")
    return elementwise.cast(given, wanted)


def _require_uncast(function: Function, operands: list[Any], casting: str) -> None:
    given = tuple([type(x) if scalar_code(x) >= 0 else x.dtype for x in operands])
    for own, wanted in zip(given, function.resolve(given).operands[: _cast_count(function)]):
        if isinstance(own, np.dtype):
            outputs.require_cast(function.name, own, wanted, casting, "operand")


def _cast_count(function: Function) -> int | None:
    """How many operands are computed in one dtype; None for all."""
    return 0 if function.rule is Rule.LOGICAL else 1 if function.rule is Rule.SCALING else None


def _prepared(
    function: Function, given: list[object], dtype: object, casting: Any, mask: Tensor | None
) -> list[object]:
    op = function.name
    operands: list[object] = [
        x if scalar_code(x) >= 0 else arguments.as_tensor(op, x) for x in given
    ]
    if dtype is not None and function.rule not in _TESTS and function.result is None:
        count = _cast_count(function)
        operands[:count] = [_converted(function, x, dtype, casting) for x in operands[:count]]
    elif casting in ("no", "equiv"):
        _require_uncast(function, operands, casting)
    if mask is not None and is_checked(overloads_of(function)) and isinstance(operands[1], Tensor):
        operands[1] = elementwise.where(mask, operands[1], True)  # what is left out cannot raise
    return operands


def _laid_out(result: Tensor, order: object) -> Result:
    shape = result._layout.shape
    if order == "C":
        return elementwise.copy(result, None, _layout.dense(shape))
    if order == "F":
        return elementwise.copy(result, None, _layout.packed(shape, range(len(shape))[::-1]))
    return result


@mypyc_attr(allow_interpreted_subclasses=True)
class Call:
    """It has one function for each result. ``numpys`` is NumPy's ufunc of that name, or None."""

    def __init__(self, name: str, functions: tuple[Function, ...], nin: int, numpys: Any) -> None:
        self._name, self._nin, self._numpys = name, nin, numpys
        self._functions = [overloads_of(function) for function in functions]

    def __call__(self, *given: object, out: object = None, **options: Any) -> Result:
        try:
            if has_own_ufuncs(given) and self._numpys is not None:
                return self._numpys(*given, **options, **({} if out is None else {"out": out}))
            if len(given) != self._nin:
                given, out = given[: self._nin], self._trailing(given, out)
            if options or len(self._functions) > 1 or out is ...:
                return self._with_options(list(given), out, options)
            result = _computed(self._functions[0], list(given), out)
            if out is None or result is out:
                return result
            return outputs.broadcast_into(self._name, result, out)
        except TenferroError as error:
            raise error.about(*given) from error.__cause__

    def _trailing(self, given: tuple[object, ...], out: object) -> object:
        """The outputs, which follow the operands."""
        missing = self._nin + len(self._functions) - len(given)
        if len(given) < self._nin or missing < 0:
            message = f"takes {self._nin} operands and then its outputs, got {len(given)} arguments"
            raise DTypeError(self._name, message)
        if out is not None:
            raise DTypeError(self._name, "out was given both by position and by name")
        return given[self._nin :] + (None,) * missing if len(self._functions) > 1 else given[-1]

    def _targets(self, out: object) -> list[Any]:
        count = len(self._functions)
        given = out if isinstance(out, tuple) else (None,) * count if out is None else (out,)
        if len(given) != count:
            kind = InvalidArgumentError if isinstance(out, tuple) else DTypeError
            raise kind(self._name, f"out must be a tuple of {count}, each an array or None")
        return [outputs.destination(self._name, (one,)) for one in given]

    def _with_options(self, given: list[object], out: object, options: dict[str, Any]) -> Result:
        op, targets = self._name, self._targets(None if out is ... else out)
        if unknown := options.keys() - _OPTIONS:
            raise DTypeError(op, f"unexpected keyword argument {min(unknown)!r}")
        where, dtype = options.get("where", True), options.get("dtype")
        casting, order = options.get("casting", "same_kind"), options.get("order")
        arguments.choice(op, "casting", casting, *outputs.CASTINGS)
        arguments.choice(op, "order", order, "K", "A", "C", "F", None)
        mask = None if where is True else outputs.mask(op, where)
        results: list[Tensor] = [
            _computed(one, _prepared(one.function, given, dtype, casting, mask))
            for one in self._functions
        ]
        first = results[0]
        if dtype is not None:
            wanted = creation.dtype_on(first._graph, op, dtype, first._dtype)
            if wanted is not first._dtype:
                raise DTypeError(op, f"cannot give {wanted} for these operands", dtype=wanted)
        found = outputs.deliver(op, results, targets, mask, casting)
        found = [x if to is not None else _laid_out(x, order) for x, to in zip(found, targets)]
        found = [tensor.variable(x) if out is ... else x for x in found]
        return found[0] if len(found) == 1 else tuple(found)
