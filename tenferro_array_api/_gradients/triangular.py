"""The rules of the factorizations with a triangular factor: Cholesky, LU and QR."""

from __future__ import annotations

from typing import Any

from .._ops import Tensor, creation, indexing, sorting, views
from .._ops.elementwise import where
from .._ops.factorizations import reflect_columns, routine
from .._ops.fourier import resized
from .._ops.products import adjoint
from .._standard.linalg import pinv
from .linear import Adjoint, Call, Linear, rule, total
from .matrices import (
    folded,
    lower,
    noise,
    on_diagonal,
    over_adjoint,
    pulled_through,
    substituted,
    upper,
)

_OP = "gradient"


def _lower_half(x: Tensor) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    return where(on_diagonal(x, x.shape[-1]), 0.5 * x, lower(x))


def _plus_at_left(whole: Tensor | None, part: Tensor, columns: int) -> Tensor:
    return total([whole, resized(part, columns, part.ndim - 1)])


@rule("cholesky")
def _cholesky(call: Call, *_: Any) -> Linear:
    factor = call.keep(call.results[0])

    def pull(g: Tensor) -> Tensor:
        r = adjoint(factor)
        half = substituted(r, _lower_half(r @ lower(g)), is_upper=True)
        return folded(substituted(r, adjoint(half), is_upper=True))

    return Adjoint(pull)


@rule("lu")
def _lu(call: Call, *_: Any) -> Linear:
    order, left, right = (call.keep(y) for y in call.results)

    def pull(_: None, gl: Any, gu: Any) -> Tensor:
        k, n = right.shape[-2:]
        top, square, below = left[..., :k, :], right[..., :k], []
        is_void = views.diagonal(square)[..., None, :] == 0
        gu = None if gu is None else upper(gu)
        if gl is not None and left.shape[-2] > k:
            below = [over_adjoint(gl[..., k:, :], square, is_void)]
            gu = total([gu, -upper(adjoint(left[..., k:, :]) @ below[0])])
        of_left = None if gl is None else adjoint(top) @ lower(gl[..., :k, :], -1)
        mixed = lower(total([of_left, None if gu is None else -(gu @ adjoint(right))]), -1)
        inner = _plus_at_left(gu, over_adjoint(mixed, square, is_void), n)
        rows = substituted(adjoint(top), inner, is_upper=True, is_unit=True)
        rows = creation.concatenate(_OP, [rows, *below], rows.ndim - 2) if below else rows
        rows = resized(rows, left.shape[-2], rows.ndim - 2)
        places = sorting.sort(order, order.ndim - 1, positions=True)[..., None]
        return indexing.take_along_axis(_OP, rows, places, rows.ndim - 2, checked=True)

    return Adjoint(pull)


def _pull_reduced(q: Tensor, r: Tensor, gq: Tensor | None, gr: Tensor | None) -> Tensor:
    """Only what turns Q is divided by R, so a loss that Q's basis does not affect needs no pivot."""
    (m, k), square = q.shape[-2:], r[..., : q.shape[-1]]
    along = None if gq is None else adjoint(q) @ gq
    mixed = total([along, None if gr is None else -(gr @ adjoint(r))])
    turn = _lower_half(mixed - adjoint(mixed))
    is_void = abs(views.diagonal(square)[..., None, :]) <= noise(square, -2, m)
    if gq is None or m == k:
        return q @ _plus_at_left(gr, over_adjoint(turn, square, is_void), r.shape[-1])
    found = over_adjoint(gq + q @ (turn - along), square, is_void)
    return found if gr is None else found + q @ gr


def _without_complement(q: Tensor, gq: Tensor, n: int) -> Tensor:
    """The cotangent of Q's first n columns, with that of the others, which follow from them.

    A product of n reflections leaves the columns of ``[-zᴴ, 1]`` as they are, which fixes the rest.
    """
    first, rest, of_rest = q[..., :n], q[..., n:], gq[..., n:]
    z = q[..., n:, :n] @ pinv(q[..., :n, :n] - on_diagonal(q, n))
    spin = adjoint(rest) @ (of_rest @ z) - adjoint(of_rest) @ (rest @ z)
    return gq[..., :n] + rest @ (spin - adjoint(of_rest) @ first) - first @ (adjoint(z) @ spin / 2)


def _pull_r(a: Tensor, g: Tensor) -> Tensor:
    q, r = routine("qr", a, mode="reduced")
    return _pull_reduced(q, r, None, g)


@rule("qr")
def _qr(call: Call, given: Tensor, options: dict[str, str]) -> Linear:
    if options["mode"] == "r":
        a = call.keep(given)
        return Adjoint(lambda g: _pull_r(a, g))
    q, r = (call.keep(y) for y in call.results)

    def pull(gq: Any, gr: Any) -> Tensor:
        if q.shape[-1] <= (n := r.shape[-1]):
            return _pull_reduced(q, r, gq, gr)
        gq = None if gq is None else _without_complement(q, gq, n)
        return _pull_reduced(q[..., :n], r[..., :n, :], gq, None if gr is None else gr[..., :n, :])

    return Adjoint(pull)


@rule("reflectors")
def _reflectors(call: Call, given: Tensor) -> Linear:
    a = call.keep(given)
    return Adjoint(lambda *cotangents: pulled_through(reflect_columns, a, *cotangents))
