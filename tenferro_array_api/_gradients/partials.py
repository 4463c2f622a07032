"""The derivative of an elementwise operation, from the partial derivatives in its definition."""

from __future__ import annotations

import math
from typing import Any, Final, final

from .. import _dtypes as dtypes
from .._core import transfer
from .._core.devices import HOST
from .._core.primitive import Map
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import functions
from .._kernels.operation import RESULT, TANGENT, Function, Operation, Partial
from .._ops import creation, elementwise, products
from .._ops.overloads import overloads_of
from ..errors import MissingDerivativeError
from .linear import Call, Derivatives, Linear

_CHAIN: Final = overloads_of(functions.chain)
_MULTIPLY: Final = overloads_of(functions.multiply)
_ADD: Final = overloads_of(functions.add)


def _on_arrays(function: Function | Operation, *given: Any) -> Any:
    """Numbers alone give a number, which neither widens an array nor has to reach a device."""
    if isinstance(function, Operation):
        return elementwise.run(function, given, given[0]._graph, False)
    for x in given:
        if isinstance(x, Tensor):
            return elementwise.apply_to(overloads_of(function), list(given))
    dtype = dtypes.complex128 if isinstance(given[0], complex) else dtypes.float64
    first = creation.full(creation.place_on(HOST, False), (), given[0], dtype)
    return transfer.item(elementwise.apply(function, first, *given[1:]))


Function.on_arrays = _on_arrays


def chained(derivative: Tensor, factor: Any) -> Result:
    """Their product, in which zero wins over NaN and infinity: what has no effect adds nothing."""
    if isinstance(factor, Tensor) or not 0 < abs(factor) < math.inf:
        return elementwise.apply_to(_CHAIN, [derivative, factor])
    return derivative if factor == 1 else elementwise.apply_to(_MULTIPLY, [derivative, factor])


def conjugated(factor: Any) -> Any:
    return products.conjugate(factor) if isinstance(factor, Tensor) else factor.conjugate()


def has_effect(primitive: Map, place: int) -> bool:
    """Whether its result moves with this operand, or may."""
    partials: tuple[Partial | None, ...] = primitive.operation.partials
    return place >= len(partials) or (partial := partials[place]) is None or not partial.is_zero


@final
class Elementwise(Linear):
    def __init__(self, call: Call, primitive: Map, operands: list[object]) -> None:
        self._primitive, self._wanted = primitive, call.wanted
        self._kept: list[object] = [None] * (len(operands) + 1)  # and then the result
        for place in range(len(operands)):
            if call.wanted[place] and (partial := self._partial(place)) is not None:
                for need in partial.needs:
                    if need != TANGENT and self._kept[need] is None:
                        x = call.results[0] if need == RESULT else operands[need]
                        self._kept[need] = call.keep(x) if isinstance(x, Tensor) else x

    def _partial(self, place: int) -> Partial | None:
        partials: tuple[Partial | None, ...] = self._primitive.operation.partials
        return partials[place] if place < len(partials) else None

    def _value(self, need: int) -> object:
        """As the operation saw it. A slope may leave the range of float16 where a derivative does not."""
        x = self._kept[need]
        if not isinstance(x, Tensor):
            return x
        if need == RESULT:
            return elementwise.as_computed(x)
        dtype: DType = self._primitive.scalar_formats[need].dtype
        return elementwise.as_computed(elementwise.cast(x, dtype))

    def _through(self, place: int, derivative: Tensor, is_adjoint: bool) -> Result:
        partial = self._partial(place)
        if partial is None:
            message = f"the derivative in operand {place + 1} is not implemented; see stop_gradient"
            raise MissingDerivativeError(self._primitive.name, message)
        if partial.is_linear_map:
            return partial.formula(
                *[derivative if need == TANGENT else self._kept[need] for need in partial.needs]
            )
        found = partial.formula(*[self._value(need) for need in partial.needs])
        return chained(derivative, conjugated(found) if is_adjoint else found)

    def pull(self, cotangents: Derivatives) -> Derivatives:
        cotangent: Tensor = cotangents[0]
        return [
            self._through(place, cotangent, True) if self._wanted[place] else None
            for place in range(len(self._wanted))
        ]

    def push(self, tangents: Derivatives) -> Derivatives | None:
        found = None
        for place in range(len(tangents)):
            if tangents[place] is not None:
                term = self._through(place, tangents[place], False)
                found = term if found is None else elementwise.apply_to(_ADD, [found, term])
        return [found]
