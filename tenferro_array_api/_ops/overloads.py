"""Which primitive an elementwise function is, for the types of its operands."""

from __future__ import annotations

from typing import Any, Final, final

from mypy_extensions import i64

from .. import _dtypes as dtypes
from .._core.primitive import Map, map_of
from .._kernels import functions
from .._kernels.operation import Function

# What a function can be given, by code: the dtypes, and Python's scalars, which have only a kind.
_GIVEN: Final[tuple[Any, ...]] = (*dtypes.ALL, float, int, bool, complex)
_FIRST_SCALAR: Final[i64] = len(dtypes.ALL)
_COMPLEX: Final[type] = complex
CODE_BITS: Final = 5


def scalar_code(value: object) -> i64:
    """Negative unless it is one of Python's own scalars."""
    kind = type(value)
    if kind is float:
        return _FIRST_SCALAR
    if kind is int:
        return _FIRST_SCALAR + 1
    if kind is bool:
        return _FIRST_SCALAR + 2
    return _FIRST_SCALAR + 3 if kind is _COMPLEX else -1


@final
class _Overload:
    def __init__(self, signature: i64, primitive: Map) -> None:
        self.signature: i64 = signature
        self.primitive = primitive


@final
class Overloads:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.name: str = function.name
        self.is_power = function is functions.pow
        self.is_division = function in (functions.floor_divide, functions.remainder, functions.fmod)
        self._known: list[_Overload] = []  # a program uses so few that a search beats hashing

    def resolve(self, signature: i64, count: int) -> Map:
        """``signature`` is each operand's code, and then a bit for a default of float64."""
        for known in self._known:
            if known.signature == signature:
                return known.primitive
        return self._learn(signature, count)

    def _learn(self, signature: int, count: int) -> Map:
        shifts = range(CODE_BITS * (count - 1) + 1, 0, -CODE_BITS)
        given = tuple([_GIVEN[signature >> shift & (1 << CODE_BITS) - 1] for shift in shifts])
        primitive = map_of(self.function.resolve(given, bool(signature & 1)))
        self._known.append(_Overload(signature, primitive))
        return primitive


_overloads: Final[dict[Function, Overloads]] = {}


def overloads_of(function: Function) -> Overloads:
    found = _overloads.get(function)
    return _overloads.setdefault(function, Overloads(function)) if found is None else found
