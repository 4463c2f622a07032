"""The rules of running totals, and of calls that have a plainer equivalent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.tensor import Tensor
from .._kernels import functions
from .._kernels.operation import Function
from .._ops import creation, elementwise, products, reductions, views
from . import modes
from .linear import Adjoint, Call, Linear, rule
from .partials import chained
from .recorder import UNCHANGED


def _recurrence(factors: Any, terms: Any) -> Any:
    """``totals[k] = factors[k - 1] * totals[k - 1] + terms[k]``, by solving it for every other k."""
    totals = elementwise.copy(terms)
    if len(terms) > 1:
        into_odd, into_even = factors[::2], factors[1::2]
        pairs = len(into_odd)
        odd = _recurrence(
            chained(into_odd[1:], into_even[: pairs - 1]),
            terms[1::2] + chained(terms[:-1:2], into_odd),
        )
        totals[1::2] = odd
        totals[2::2] = terms[2::2] + chained(odd[: len(into_even)], into_even)
    return totals


def _slopes(function: Function, totals: Any, terms: Any) -> tuple[Any, Any]:
    """Of each total after the first in the one before it, and of each total in its own term."""
    ones = creation.full(creation.beside(terms), terms.shape, 1, terms.dtype)
    carried, own = (
        modes.pushed(lambda pair: [function(*pair)], [totals[:-1], terms[1:]], tangents)[1][0]
        for tangents in ([ones[1:], None], [None, ones[1:]])
    )
    return carried, creation.concatenate("accumulate", [ones[:1], own], 0)


def _running_sums(axis: int) -> Linear:
    def push(tangent: Tensor) -> Any:
        return reductions.scan("sum", tangent, axis, tangent._dtype)

    return Adjoint(lambda g: views.flip(push(views.flip(g, [axis])), [axis]), push)


@rule("accumulate")
def _accumulate(call: Call, x: Tensor, function: Function, axis: int) -> Linear:
    """That of a plain loop."""
    if function is functions.add:
        return _running_sums(axis)
    terms, totals = call.keep(x), call.keep(call.results[0])

    def leading(y: Tensor) -> Any:
        return views.move_axis(elementwise.cast(y, totals.dtype), axis, 0)

    def pull(cotangent: Tensor) -> Any:
        carried, own = map(products.conjugate, _slopes(function, leading(totals), leading(terms)))
        later = _recurrence(carried[::-1], leading(cotangent)[::-1])[::-1]
        return views.move_axis(chained(later, own), 0, axis)

    def push(tangent: Tensor) -> Any:
        carried, own = _slopes(function, leading(totals), leading(terms))
        return views.move_axis(_recurrence(carried, chained(leading(tangent), own)), 0, axis)

    return Adjoint(pull, push)


@rule("equivalent")
def _equivalent(call: Call, *given: Any) -> Linear:
    """The option is a function of the operands that has the same derivatives, and holds no float."""
    operands, wanted = [call.keep(x) for x in given[:-1]], call.wanted
    function: Callable[..., Any] = given[-1]

    def of_wanted(chosen: list[Tensor]) -> list[Any]:
        each = iter(chosen)
        return [function(*[next(each) if wants else x for x, wants in zip(operands, wanted)])]

    def pull(cotangent: Tensor) -> list[Any]:
        chosen = [x for x, wants in zip(operands, wanted) if wants]
        each = iter(modes.Recording(of_wanted, chosen).pull([cotangent], True))
        return [next(each) if wants else None for wants in wanted]

    def push(*tangents: Any) -> list[Any]:
        return modes.pushed(lambda xs: [function(*xs)], operands, list(tangents))[1]

    return Adjoint(pull, push)


@rule("surrogate")
def _surrogate(call: Call, smooth: Tensor) -> Linear:
    return UNCHANGED
