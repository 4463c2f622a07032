"""Factorizations of one matrix, for an engine whose library takes LAPACK's steps in place.

The copies before and after those steps are ours, and fuse. LAPACK sees each matrix transposed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import immediate, tensor
from .._kernels import functions
from ..errors import LinAlgError
from . import Tensor, creation, views
from .elementwise import apply, where

_SINGULAR = "a matrix is singular"


class Attempt(NamedTuple):
    """Nothing has waited for the device yet."""

    results: list[Tensor]
    status: Tensor | int = 0  # not 0 if there is the problem
    problem: str = ""

    def checked(self, op: str) -> list[Tensor]:
        if self.status:
            raise LinAlgError(op, self.problem, device=self.results[0].device)
        return self.results


def suit(name: str, *operands: Tensor) -> bool:
    engine = operands[0]._graph.engine
    return name in ROUTINES and all(engine.factorizes("getrf", x.shape) for x in operands)


def _step(name: str, *operands: Tensor, **options: Any) -> list[Tensor]:
    graph, placed = operands[0]._graph, any(x._placed for x in operands)
    factorize = functools.partial(graph.engine.factorize, name, **options)
    with graph.engine.lock:
        found = immediate.run(graph.engine, name, factorize, *map(tensor.writable, operands))
    return [tensor.from_view(graph, view, placed) for view in found]


def solve(a: Tensor, b: Tensor) -> Attempt:
    sides = views.dense_copy(b.T)
    sides._placed |= a._placed
    (status,) = _step("gesv", views.dense_copy(a.T), sides)
    return Attempt([views.dense(sides.T)], status, _SINGULAR)


def inv(a: Tensor) -> Attempt:
    """The inverse of the transpose is the transpose of the inverse."""
    sides = creation.eye(creation.beside(a), len(a), len(a), a.dtype)
    (status,) = _step("gesv", views.dense_copy(a), sides)
    return Attempt([sides], status, _SINGULAR)


def _signed_pivots(a: Tensor) -> Tensor:
    """Their product is the determinant. After a zero, the others mean nothing."""
    work = views.dense_copy(a)
    rows, status = _step("getrf", work)
    pivots, stays = views.diagonal(work), rows == creation.iota(creation.beside(a), len(a)) + 1
    return where(status == 0, where(stays, pivots, -pivots), 0)


def det(a: Tensor) -> Attempt:
    return Attempt([_signed_pivots(a).prod()])


def slogdet(a: Tensor) -> Attempt:
    pivots = _signed_pivots(a)
    return Attempt([apply(functions.sign, pivots).prod(), apply(functions.log, abs(pivots)).sum()])


def cholesky(a: Tensor) -> Attempt:
    work = views.dense_copy(a.T)
    (status,) = _step("potrf", work)
    factor = views.dense(creation.triangle(work.T, 0, upper=False))
    return Attempt([factor], status, "a matrix is not positive definite")


def qr(a: Tensor, mode: str) -> Attempt:
    (m, n), work = a.shape, views.dense_copy(a.T)
    (factors,), kept = _step("geqrf", work), m if mode == "complete" else min(m, n)
    r = views.dense(creation.triangle(work.T[:kept], 0, upper=True))
    if mode == "r":
        return Attempt([r])
    q = creation.empty(creation.beside(a), (kept, m), a.dtype)
    q[: factors.size] = work[: factors.size]
    _step("orgqr", q, factors)
    return Attempt([views.dense(q.T), r])


def eigh(a: Tensor, has_vectors: bool = True) -> Attempt:
    work = views.dense_copy(a.T)
    values, status = _step("syevd", work, has_vectors=has_vectors)
    results = [values, views.dense(work.T)] if has_vectors else [values]
    return Attempt(results, status, "the iteration did not converge")


def eigvalsh(a: Tensor) -> Attempt:
    return eigh(a, has_vectors=False)


ROUTINES: dict[str, Callable[..., Attempt]] = {
    routine.__name__: routine
    for routine in (solve, inv, det, slogdet, cholesky, qr, eigh, eigvalsh)
}
