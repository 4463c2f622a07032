"""The rules of products, sums and gathers, which every model has and so are compiled."""

from __future__ import annotations

from typing import Any, Final, final

from .. import _layout
from .._core import tensor, transfer
from .._core.graph import Graph
from .._core.tensor import Result, Tensor
from .._layout import Layout, Shape
from .._ops import contraction, indexing, products, reductions, views
from .._ops.positions import Route
from .._ops.terms import Labels
from .linear import Adjoint, Call, Derivatives, Linear, Scattered, rule, total

_OP: Final = "gradient"


def _contracted(a: Tensor, on_a: Labels, b: Tensor, on_b: Labels, order: Labels) -> Result:
    """In whichever memory order costs least."""
    found, labels = contraction.contract(_OP, a, on_a, b, on_b, order, True)
    return found if labels == order else views.permute(found, [labels.index(n) for n in order])


@final
class _Contraction(Linear):
    def __init__(
        self, call: Call, a: Tensor, b: Tensor, on_a: Labels, on_b: Labels, order: Labels
    ) -> None:
        self._a: Tensor | None = call.keep(a) if call.wanted[1] else None
        self._b: Tensor | None = call.keep(b) if call.wanted[0] else None
        self._on_a, self._on_b, self._order = on_a, on_b, order

    def _against(self, g: Tensor, other: Tensor | None, on_other: Labels, own: Labels) -> Result:
        if other is None:
            return None
        if g._layout.size >= other._layout.size:
            return _contracted(g, self._order, products.conjugate(other), on_other, own)
        found = _contracted(products.conjugate(g), self._order, other, on_other, own)
        return products.conjugate(found)

    def pull(self, cotangents: Derivatives) -> Derivatives:
        return [
            self._against(cotangents[0], self._b, self._on_b, self._on_a),
            self._against(cotangents[0], self._a, self._on_a, self._on_b),
        ]

    def push(self, tangents: Derivatives) -> Derivatives | None:
        pairs = (tangents[0], self._b), (self._a, tangents[1])
        terms = [
            _contracted(a, self._on_a, b, self._on_b, self._order)
            for a, b in pairs
            if a is not None and b is not None
        ]
        return [total(terms)]


@rule("contract")
def _contract(
    call: Call, a: Tensor, b: Tensor, on_a: Labels, on_b: Labels, order: Labels
) -> Linear:
    return _Contraction(call, a, b, on_a, on_b, order)


def spread_over(found: Tensor, layout: Layout, axes: Shape) -> Result:
    """A reduction's result, repeated for each term of an array with this layout."""
    own = found._layout
    if own.rank != layout.rank:
        own = _layout.expanded(own, axes)
    return tensor.alias(found, _layout.spread(_OP, own, layout), found._offset)


@final
class _Sum(Linear):
    def __init__(self, x: Tensor, axes: Shape, keepdims: bool, divisor: int) -> None:
        self._layout, self._axes, self._keepdims, self._divisor = x._layout, axes, keepdims, divisor

    def _divided(self, x: Any) -> Any:
        return x if self._divisor == 1 else x / self._divisor

    def pull(self, cotangents: Derivatives) -> Derivatives:
        return [spread_over(self._divided(cotangents[0]), self._layout, self._axes)]

    def push(self, tangents: Derivatives) -> Derivatives | None:
        return [self._divided(reductions.fold("sum", tangents[0], self._axes, self._keepdims))]


@rule("sum")
def _sum(call: Call, x: Tensor, axes: Shape, keepdims: bool, divisors: object) -> Linear:
    return _Sum(x, axes, keepdims, 1)


@rule("mean")
def _mean(call: Call, x: Tensor, axes: Shape, keepdims: bool, divisors: object) -> Linear:
    return _Sum(x, axes, keepdims, max(1, reductions.term_count(x, axes)))


@final
class _Gather(Linear):
    def __init__(self, positions: Tensor) -> None:
        self._positions = positions

    def pull(self, cotangents: Derivatives) -> Derivatives:
        return [Scattered(self._positions, cotangents[0])]

    def push(self, tangents: Derivatives) -> Derivatives | None:
        return [indexing.take(_OP, tangents[0], self._positions, 0, True)]


@rule("take")
def _take(call: Call, flat: Tensor, route: Route) -> Linear:
    return _Gather(route.run(flat, route.layout))


@rule("roll")
def _roll(call: Call, x: Tensor, shifts: dict[int, int]) -> Linear:
    back = {axis: -shift for axis, shift in shifts.items()}
    return Adjoint(lambda g: indexing.roll(g, back), lambda t: indexing.roll(t, shifts))


@rule("move")
def _move(call: Call, x: Tensor, graph: Graph) -> Linear:
    home = x._graph
    return Adjoint(
        lambda g: transfer.move(_OP, g, home, False), lambda t: transfer.move(_OP, t, graph, False)
    )
