"""Elementwise functions, and the operations that they become once the dtypes are known."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import element, ir
from .element import Element

RESULT: Final = -1
TANGENT: Final = -2
_ROUNDING_COST: Final = 2  # of float16 operands and a result
_PLACES: Final = {"x": 0, "a": 0, "b": 1, "c": 2, "d": 3, "y": RESULT, "t": TANGENT}


class Partial:
    """The derivative of a function in one operand: a number, or a formula on arrays and numbers.

    A formula's parameters name what it needs, and only that is kept for it: the operands `a` (or
    `x`), `b`, `c` and `d`, and the result `y`. For a real result it is the real part of the formula
    times the operand's change that counts. One that takes `t` instead applies the derivative to
    that change, and must be its own adjoint.
    """

    def __init__(self, given: complex | Callable[..., Any]) -> None:
        self.formula: Callable[..., Any] = given if callable(given) else lambda: given
        self.needs = tuple([_PLACES[name] for name in inspect.signature(self.formula).parameters])
        self.is_zero, self.is_linear_map = given == 0, TANGENT in self.needs


# One for each operand. None, or too few, stands for a derivative that is not implemented.
Formulas: TypeAlias = tuple[complex | Callable[..., Any] | None, ...]


def partials_of(formulas: Formulas) -> tuple[Partial | None, ...]:
    return tuple([None if formula is None else Partial(formula) for formula in formulas])


@dataclass(frozen=True, eq=False, slots=True)
class Operation:
    """One step of a program. Operations are interned, so they compare by identity."""

    name: str
    body: Callable[..., Element]
    operands: tuple[DType, ...]
    dtype: DType
    cost: int  # in float32 additions
    host: Any = None  # a NumPy function that gives the same bits
    table: DType | None = None  # of an array that `body` takes first and reads anywhere
    iterations: int = 0  # at most, of all the loops in `body`
    partials: tuple[Partial | None, ...] = ()

    def trace(self, values: Sequence[Element], *table: element.Elements) -> Element:
        converted = map(element.cast, values, self.operands)
        return element.cast(self.body(*table, *converted), self.dtype)


class Rule(enum.Enum):
    """How the dtypes of a call follow from the common dtype of its operands."""

    SAME = enum.auto()
    COUNTING = enum.auto()  # bool becomes int8
    FLOATING = enum.auto()  # integers become the smallest float that holds them
    QUOTIENT = enum.auto()  # integers become the default float
    DOUBLE = enum.auto()  # every dtype becomes float64 or complex128
    SCALING = enum.auto()  # the first operand alone counts, as a float; the second is whole
    COMPONENT = enum.auto()  # the result is real
    PREDICATE = enum.auto()
    COMPARISON = enum.auto()
    LOGICAL = enum.auto()
    CHOICE = enum.auto()  # the first operand is a condition


@dataclass(frozen=True, eq=False)
class Function:
    """An elementwise function. ``host`` gives the same bits for operands of ``host_kinds``."""

    name: str
    body: Callable[..., Element]
    rule: Rule = Rule.SAME
    kinds: str = "biufc"
    complex_body: Callable[..., Element] | None = None
    cost: int = 1
    host: Any = None
    host_kinds: str = "biuf"
    keeps_bool: bool = False  # else bool operands are computed as 0 and 1
    keeps_half: bool = False  # else float16 operands are computed as float32
    iterations: Callable[[DType], int] = lambda _: 0  # of its operation for this dtype
    result: DType | None = None  # if it is the same for all operands
    slopes: Formulas = ()  # its `Partial` derivatives
    complex_slopes: Formulas | None = None  # if they differ
    _resolved: dict[Any, Operation] = field(default_factory=dict, init=False, repr=False)

    on_arrays: ClassVar[Callable[..., Any]]  # set by the layer that has arrays

    def __call__(self, *operands: Any) -> Any:
        """Of arrays and numbers, in the formula of a derivative."""
        return Function.on_arrays(self, *operands)

    def resolve(self, given: tuple[DType | type, ...], has_float64: bool = True) -> Operation:
        """The operation for operands of these dtypes, or Python types for scalars."""
        key = (given, has_float64)
        return self._resolved.get(key) or self._resolved.setdefault(key, self._resolve(*key))

    def _resolve(self, given: tuple[DType | type, ...], has_float64: bool) -> Operation:
        rule = self.rule
        common = dtypes.promote(*given[rule is Rule.CHOICE : 1 if rule is Rule.SCALING else None])
        dtypes.require_kind(self.name, common, self.kinds)
        if rule is Rule.LOGICAL:
            common = dtypes.bool_
        elif rule is Rule.COUNTING:
            common = dtypes.int8 if common is dtypes.bool_ else common
        elif rule is Rule.DOUBLE:
            common = dtypes.promote(common, dtypes.float64)
        elif rule is Rule.SCALING:
            dtypes.require_kind(self.name, dtypes.promote(given[1]), "biu")
            common = dtypes.floating(common)
        elif rule in (Rule.FLOATING, Rule.QUOTIENT) and common.kind not in "fc":
            common = dtypes.floating(common) if rule is Rule.FLOATING else dtypes.float64
        operands = (common,) * len(given)
        if rule is Rule.CHOICE:
            operands = (dtypes.bool_, *operands[1:])
        is_exact = rule in (Rule.DOUBLE, Rule.COMPARISON)
        if not (has_float64 or is_exact) and dtypes.take_default_float(given):
            operands = tuple(dtypes.NARROWED.get(dtype, dtype) for dtype in operands)
        kinds = [dtype.kind if isinstance(dtype, np.dtype) else "" for dtype in given]
        if rule is Rule.COMPARISON and sorted(kinds) == ["i", "u"]:
            operands = tuple(dtypes.integer(kind, common.itemsize) for kind in kinds)
        return _operation(self, operands)


@functools.cache
def _operation(function: Function, operands: tuple[DType, ...]) -> Operation:
    common = result = operands[-1]
    if function.rule in (Rule.PREDICATE, Rule.COMPARISON):
        result = dtypes.bool_
    elif function.rule is Rule.COMPONENT:
        result = dtypes.component(common)
    result = function.result or result
    body = function.complex_body if common.kind == "c" and function.complex_body else function.body
    if common is dtypes.bool_ and not function.keeps_bool:
        body = functools.partial(_as_numbers, body)
    elif function.rule is Rule.COMPARISON and operands[0] is not operands[1]:
        body = functools.partial(_compare_mixed_signs, body)
    cost = function.cost * max(1, common.itemsize // 4) * (2 if common.kind == "c" else 1)
    host = function.host if common.kind in function.host_kinds else None
    if (wide := dtypes.computed(common)) is not common:
        cost += _ROUNDING_COST
        body = body if function.keeps_half else functools.partial(_computed_as, wide, body)
    slopes = (common.kind == "c" and function.complex_slopes) or function.slopes
    iterations, partials = function.iterations(wide), partials_of(slopes)
    return Operation(function.name, body, operands, result, cost, host, None, iterations, partials)


def _computed_as(dtype: DType, body: Callable[..., Element], *values: ir.Value) -> Element:
    return body(*(value.to(dtype) for value in values))


def _as_numbers(body: Callable[..., Element], *values: ir.Value) -> Element:
    return body(*(value.to(dtypes.stored(value.dtype)) for value in values))


def _compare_mixed_signs(body: Callable[..., Element], *values: ir.Value) -> Element:
    unsigned = dtypes.integer("u", values[0].dtype.itemsize)
    negative = next(value for value in values if value.dtype is not unsigned) < 0
    return body(*(ir.select(negative, int(v.dtype is unsigned), v.to(unsigned)) for v in values))


@functools.cache
def conversion(dtype: DType) -> Operation:
    """A copy of one operand as ``dtype``."""
    return Operation("astype", lambda x: x, (dtype,), dtype, 0)
