"""Factorizations of one matrix, for an engine whose library takes LAPACK's steps in place.

The copies before and after those steps are ours, and fuse. LAPACK sees each matrix transposed.
"""

from __future__ import annotations

from collections.abc import Callable

from .._core import immediate, tensor, transfer
from .._kernels import functions
from ..errors import LinAlgError
from . import Tensor, creation, views
from .elementwise import apply, where


def suit(name: str, a: Tensor) -> bool:
    return name in ROUTINES and a._graph.engine.factorizes("getrf", a.shape)


def _step(name: str, *operands: Tensor) -> list[Tensor]:
    graph, placed = operands[0]._graph, any(x._placed for x in operands)
    with graph.engine.lock:
        given = map(tensor.writable, operands)
        found = immediate.run(graph.engine, name, graph.engine.factorize, name, *given)
    return [tensor.from_view(graph, view, placed) for view in found]


def _require_success(op: str, results: list[Tensor], problem: str) -> None:
    (status,) = results
    if transfer.item(status):
        raise LinAlgError(op, problem, device=status.device)


def solve(a: Tensor, b: Tensor) -> list[Tensor]:
    sides = views.dense_copy(b.T)
    sides._placed |= a._placed
    _require_success("solve", _step("gesv", views.dense_copy(a.T), sides), "a matrix is singular")
    return [views.dense(sides.T)]


def inv(a: Tensor) -> list[Tensor]:
    """The inverse of the transpose is the transpose of the inverse."""
    sides = creation.eye(creation.beside(a), len(a), len(a), a.dtype)
    _require_success("inv", _step("gesv", views.dense_copy(a), sides), "a matrix is singular")
    return [sides]


def _signed_pivots(a: Tensor) -> Tensor:
    """Their product is the determinant. After a zero, the others mean nothing."""
    work = views.dense_copy(a)
    rows, status = _step("getrf", work)
    pivots, stays = views.diagonal(work), rows == creation.iota(creation.beside(a), len(a)) + 1
    return where(status == 0, where(stays, pivots, -pivots), 0)


def det(a: Tensor) -> list[Tensor]:
    return [_signed_pivots(a).prod()]


def slogdet(a: Tensor) -> list[Tensor]:
    pivots = _signed_pivots(a)
    return [apply(functions.sign, pivots).prod(), apply(functions.log, abs(pivots)).sum()]


def cholesky(a: Tensor) -> list[Tensor]:
    work = views.dense_copy(a.T)
    _require_success("cholesky", _step("potrf", work), "a matrix is not positive definite")
    return [views.dense(creation.triangle(work.T, 0, upper=False))]


def qr(a: Tensor, mode: str) -> list[Tensor]:
    (m, n), work = a.shape, views.dense_copy(a.T)
    (factors,), kept = _step("geqrf", work), m if mode == "complete" else min(m, n)
    r = views.dense(creation.triangle(work.T[:kept], 0, upper=True))
    if mode == "r":
        return [r]
    q = creation.empty(creation.beside(a), (kept, m), a.dtype)
    q[: factors.size] = work[: factors.size]
    _step("orgqr", q, factors)
    return [views.dense(q.T), r]


ROUTINES: dict[str, Callable[..., list[Tensor]]] = {
    routine.__name__: routine for routine in (solve, inv, det, slogdet, cholesky, qr)
}
