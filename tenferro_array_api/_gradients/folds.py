"""The rules of reductions other than sums. Each is a weighted sum of the changes in its terms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from .._core.levels import Hiding
from .._core.tensor import Tensor
from .._kernels import functions
from .._layout import Shape
from .._ops import creation, elementwise, products, reductions, views
from .._ops.elementwise import apply, where
from .linear import Adjoint, Call, Linear, rule
from .partials import chained

# (terms, result with the reduced axes kept, axes, *divisors) -> the result's gradient in each term
_Weights = Callable[..., Any]


def _weighted(*names: str, needs_result: bool = True) -> Callable[[_Weights], _Weights]:
    def register(weights_of: _Weights) -> _Weights:
        @rule(*names)
        def make(call: Call, x: Tensor, axes: Shape, keepdims: bool, divisors: Any) -> Linear:
            terms, result = call.keep(x), call.keep(call.results[0]) if needs_result else None

            def with_axes(y: Any) -> Any:
                return y if keepdims or y is None else views.expand(y, axes)

            def weights() -> Any:
                return weights_of(terms, with_axes(result), axes, *divisors)

            def push(tangent: Tensor) -> Any:
                changes = chained(tangent, products.conjugate(weights()))
                return reductions.fold("sum", changes, axes, keepdims)

            return Adjoint(lambda g: chained(with_axes(g), weights()), push)

        return weights_of

    return register


def _count(mask: Tensor, axes: Shape, like: Tensor) -> Any:
    return reductions.fold("sum", mask, axes, True, dtypes.summed(dtypes.component(like._dtype)))


def _over(x: Any, length: Any) -> Any:
    """Zero where the length is."""
    return apply(functions.divide_parts, x, where(length == 0, math.inf, length))


@_weighted("max", "min", "fmax", "fmin")
def _extreme(x: Any, y: Any, axes: Shape) -> Any:
    wins = x == y
    return where(wins, 1 / _count(wins, axes, x), 0)


@_weighted("norm", "hypot")
def _length(x: Any, y: Any, axes: Shape) -> Any:
    return _over(x, y)


def _offsets(x: Any, axes: Shape) -> Any:
    return x - reductions.mean(x, axes, True)


@_weighted("var", needs_result=False)
def _variance(x: Any, y: None, axes: Shape, count: float, freedom: float) -> Any:
    return _offsets(x, axes) * (2 / freedom)


@_weighted("std")
def _deviation(x: Any, y: Any, axes: Shape, count: float, freedom: float) -> Any:
    return _over(_offsets(x, axes), y) * (1 / freedom)


def _per_number(weights: Any, x: Any, axes: Shape, correction: float) -> Any:
    """Divided by the count, less the correction, of terms that are not NaN. Those have none."""
    counts = x == x
    freedom = _count(counts, axes, x) - correction
    return where(counts, weights / where(freedom > 0, freedom, math.nan), 0)


def _offsets_of_numbers(x: Any, axes: Shape) -> Any:
    return x - reductions.moment_without_nan("nanmean", x, axes, 0, True)


@_weighted("nanmean", needs_result=False)
def _mean_of_numbers(x: Any, y: None, axes: Shape) -> Any:
    return _per_number(1, x, axes, 0)


@_weighted("nanvar", needs_result=False)
def _variance_of_numbers(x: Any, y: None, axes: Shape, correction: float) -> Any:
    return _per_number(2 * _offsets_of_numbers(x, axes), x, axes, correction)


@_weighted("nanstd")
def _deviation_of_numbers(x: Any, y: Any, axes: Shape, correction: float) -> Any:
    return _per_number(_over(_offsets_of_numbers(x, axes), y), x, axes, correction)


def _shares_of_powers(power: Any) -> _Weights:
    def shares(x: Any, y: Any, axes: Shape) -> Any:
        powers = power(where(functions.isinf(y) & (x == y), 0, x - y))
        return powers / reductions.fold("sum", powers, axes, True)

    return shares


_weighted("logaddexp")(_shares_of_powers(functions.exp))
_weighted("logaddexp2")(_shares_of_powers(functions.exp2))


def _scaled(x: Any, exponent: Any) -> Any:
    if x.dtype.kind != "c":
        return functions.ldexp(x, exponent)
    parts = functions.real(x), functions.imag(x)
    return functions.complex_pair(*[_scaled(part, exponent).astype(x.dtype) for part in parts])


def _products_before(rows: Any) -> Any:
    ones = creation.full(creation.beside(rows), (len(rows), 1), 1, rows.dtype)
    return reductions.scan(
        "prod", creation.concatenate("prod", [ones, rows[:, :-1]], 1), 1, rows.dtype
    )


def _products_of_the_others(rows: Any) -> Any:
    """Those before each term times those after it. With no division, zeros need no care.

    The terms are first scaled by powers of two that keep every partial product near 1.
    """
    with Hiding():
        sizes = functions.log2(abs(rows))
        sizes = where(functions.isfinite(sizes), sizes, 0)
        index = rows._graph.engine.index_dtype
        totals = elementwise.cast(reductions.scan("sum", sizes, 1, sizes.dtype), index)
        exponents = elementwise.copy(totals)
        exponents[:, 1:] -= totals[:, :-1]
    rows = _scaled(rows, -exponents)
    others = _products_before(rows) * _products_before(rows[:, ::-1])[:, ::-1]
    return _scaled(others, totals[:, -1:] - exponents)


@_weighted("prod", needs_result=False)
def _product(x: Any, y: None, axes: Shape) -> Any:
    if not x.size:
        return x
    order = [*[axis for axis in range(x.ndim) if axis not in axes], *axes]
    moved = views.permute(x, order)
    others = _products_of_the_others(views.reshape(moved, (-1, reductions.term_count(x, axes))))
    back = [order.index(axis) for axis in range(x.ndim)]
    return products.conjugate(views.permute(views.reshape(others, moved.shape), back))
