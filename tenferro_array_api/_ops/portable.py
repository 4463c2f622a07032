"""The linear algebra routines over our own kernels. Operands are stacks that are not empty."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._engines.dense import householder, jacobi, schur, stacks, triangular
from .._engines.dense.matrices import PANEL
from .._engines.engine import Engine, View
from .._kernels import functions
from .._layout import pieces
from .._tensor import Tensor, tensor
from ..errors import LinAlgError
from . import creation, elementwise, indexing, reductions, sorting, views
from .dispatch import BINARY, unary
from .elementwise import where
from .products import adjoint, conjugate, real_part

ROUTINES: dict[str, Callable[..., list[Tensor]]] = {}
_TALL = 2048  # rows beyond which QR works on blocks of rows first


def _routine(function: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
    """Registers a function of three-dimensional stacks as one of any stacks."""

    def on_any_stack(*operands: Tensor, **options: Any) -> list[Tensor]:
        stack = operands[0].shape[:-2]
        results = function(*[views.reshape(x, (-1, *x.shape[-2:])) for x in operands], **options)
        return [views.reshape(views.dense(x), stack + x.shape[1:]) for x in results]

    ROUTINES[function.__name__] = on_any_stack
    return function


def _in_place(kernel: Callable[..., Any], *operands: Tensor, **options: Any) -> Any:
    engine: Engine = tensor.graph_of(operands[0]).engine
    with engine.lock:
        return kernel(engine, *map(tensor.writable, operands), **options)


def _require(op: str, holds: Any, x: Tensor, problem: str) -> None:
    if not holds:
        raise LinAlgError(op, problem, device=x.device)


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    eye = creation.eye(creation.beside(like), rows, columns, like.dtype)
    return views.dense_copy(views.broadcast("", eye, (like.shape[0], rows, columns)))


def _scale(x: Tensor, axes: tuple[int, ...] = (1, 2)) -> Tensor:
    """A power of two near the largest magnitude, by which division is exact."""
    return unary(functions.binade, abs(x).max(axes, keepdims=True))


def _over(x: Tensor, real: Tensor) -> Tensor:
    return BINARY[functions.divide_parts](x, real)


def _lengths(x: Tensor) -> Tensor:
    """Of the rows."""
    return unary(functions.sqrt, unary(functions.magnitude_squared, x).sum(2, keepdims=True))


def _eliminate(x: Tensor, steps: int) -> Tensor:
    pivots: View = _in_place(triangular.lu, x, steps=steps)
    return tensor.from_view(tensor.graph_of(x), pivots, x._placed)[..., 0]


def _in_one_kernel(name: str, *operands: Tensor) -> list[Tensor] | None:
    """If the matrices are tiny and many: their signed pivots, or the inv, solve or cholesky."""
    a, graph = operands[0], tensor.graph_of(operands[0])
    if not stacks.suit(graph.engine, *[x.shape for x in operands]):
        return None
    found = stacks.run(graph.engine, name, [*map(tensor.computed, operands)])
    pivots, *results = (tensor.from_view(graph, view, a._placed) for view in found)
    if not results:
        return [pivots[..., 0]]
    problem = "not positive definite" if name == "cholesky" else "singular"
    _require(name, pivots.all(), a, f"a matrix is {problem}")
    return results


@_routine
def lu(a: Tensor) -> list[Tensor]:
    """The original number of each row, then L and U."""
    (batch, m, n), k = a.shape, min(a.shape[1:])
    # The rows' numbers travel in a last column, which the exchanges move and nothing updates.
    numbers = views.broadcast(
        "lu", elementwise.cast(creation.iota(creation.beside(a), m, 1), a.dtype), (batch, m, 1)
    )
    work = creation.concatenate("lu", [a, numbers], 2)
    _in_place(triangular.lu, work, steps=k, updated=n)
    order = elementwise.cast(real_part(work[..., n]), tensor.graph_of(a).engine.index_dtype)
    lower = creation.triangle(work[..., :k], -1, upper=False) + _identity(a, m, k)
    return [order, lower, creation.triangle(work[:, :k, :n], 0, upper=True)]


@_routine
def solve_triangular(a: Tensor, b: Tensor, upper: bool, is_unit: bool) -> list[Tensor]:
    _require(
        "solve",
        is_unit or not reductions.any_true(views.diagonal(a) == 0),
        a,
        "the matrix is singular",
    )
    solution = views.dense_copy(b)
    _in_place(triangular.solve, views.dense_copy(a), solution, upper=upper, is_unit=is_unit)
    return [solution]


@_routine
def solve(a: Tensor, b: Tensor) -> list[Tensor]:
    if found := _in_one_kernel("solve", a, b):
        return found
    n, work = a.shape[1], creation.concatenate("solve", [a, b], 2)
    _eliminate(work, n)
    return solve_triangular(work[..., :n], work[..., n:], upper=True, is_unit=False)


@_routine
def inv(a: Tensor) -> list[Tensor]:
    return _in_one_kernel("inv", a) or solve(a, _identity(a, *a.shape[1:]))


@_routine
def slogdet(a: Tensor) -> list[Tensor]:
    pivots = _signed_pivots(a)
    return [unary(functions.sign, pivots).prod(1), unary(functions.log, abs(pivots)).sum(1)]


def _signed_pivots(a: Tensor) -> Tensor:
    if found := _in_one_kernel("pivots", a):
        return found[0]
    work, n = views.dense_copy(a), a.shape[1]
    stayed = _eliminate(work, n) == creation.iota(creation.beside(a), n)
    return where(stayed, views.diagonal(work), -views.diagonal(work))


@_routine
def det(a: Tensor) -> list[Tensor]:
    pivots = _signed_pivots(a)
    # A product that leaves the range on the way is taken by logarithms instead.
    direct, logarithm = pivots.prod(1), unary(functions.log, abs(pivots)).sum(1)
    size = unary(functions.exp, logarithm)
    by_logarithm = BINARY[functions.multiply_parts](unary(functions.sign, pivots).prod(1), size)
    return [where(abs(abs(direct) - size) < size * 0.01, direct, by_logarithm)]


@_routine
def cholesky(a: Tensor) -> list[Tensor]:
    if found := _in_one_kernel("cholesky", a):
        return found
    work = views.dense_copy(a)
    _in_place(triangular.cholesky, work)
    _require(
        "cholesky",
        (real_part(views.diagonal(work)) > 0).all(),
        a,
        "the matrix is not positive definite",
    )
    return [creation.triangle(work, 0, upper=False)]


@_routine
def qr(a: Tensor, mode: str = "reduced") -> list[Tensor]:
    (batch, m, n), k, at = a.shape, min(a.shape[1:]), creation.beside(a)
    blocks = m // max(_TALL // 2, 4 * n)
    if mode == "reduced" and m > _TALL and blocks > 1:
        height = pieces(m, blocks)
        padding = creation.full(at, (batch, blocks * height - m, n), 0, a.dtype)
        local, stacked = qr(
            views.reshape(creation.concatenate("qr", [a, padding], 1), (-1, height, n))
        )
        joining, r = qr(views.reshape(stacked, (batch, blocks * n, n)))
        return [views.reshape(local @ views.reshape(joining, (-1, n, n)), (batch, -1, n))[:, :m], r]
    scale, kept = _scale(a, (1,)), k if mode == "reduced" else m
    work, q = views.dense_copy(_over(a, scale)), _identity(a, m, kept)
    workspace = [creation.full(at, (batch, rows, k), 0, a.dtype) for rows in (m, PANEL)]
    _in_place(householder.factorize, work, *workspace, q)
    return [q, creation.triangle(work[:, :kept], 0, upper=True) * scale]


def _diagonalized(op: str, a: Tensor, is_hermitian: bool) -> tuple[Tensor, Tensor]:
    """G and W, with W unitary and G = W A."""
    g, w = views.dense_copy(a), _identity(a, *a.shape[1:])
    converged = _in_place(jacobi.diagonalize, g, w, is_hermitian=is_hermitian)
    _require(op, converged, a, "the iteration did not converge")
    lengths = _lengths(w)
    return _over(g, lengths), _over(w, lengths)


def _sorted_by(keys: Tensor, descending: bool, *matrices: Tensor) -> list[Tensor]:
    order = sorting.sort(keys, 1, descending, positions=True)
    rows = [indexing.take_along_axis("", x, order[..., None], 1, checked=True) for x in matrices]
    return [indexing.take_along_axis("", keys, order, 1, checked=True), *rows]


@_routine
def eigh(a: Tensor) -> list[Tensor]:
    at, n = creation.beside(a), a.shape[1]
    below, on = (creation.diagonals(at, n, n, test) for test in (functions.less, functions.equal))
    a = where(below, a, where(on, real_part(a), adjoint(a)))
    scale = _scale(a)
    g, w = _diagonalized("eigh", _over(a, scale), is_hermitian=True)
    values, w = _sorted_by(real_part(g * conjugate(w)).sum(2), False, w)
    return [values * scale[:, 0], adjoint(w)]


def _singular(a: Tensor, mode: str) -> tuple[Tensor, list[Tensor]]:
    """Of a tall matrix: Q, then the singular values, G and W of its R."""
    scale = _scale(a)
    q, r = qr(_over(a, scale), mode)
    g, w = _diagonalized("svd", r[:, : a.shape[2]], is_hermitian=False)
    values, g, w = _sorted_by(_lengths(g)[..., 0], True, g, w)
    return q, [values * scale[:, 0], g, w]


@_routine
def svd(a: Tensor, full_matrices: bool) -> list[Tensor]:
    _, m, n = a.shape
    if m < n:
        u, values, vh = svd(a.mT, full_matrices)
        return [vh.mT, values, u.mT]
    q, (values, g, w) = _singular(a, "complete" if full_matrices else "reduced")
    # Normalising G's rows by QR also completes the basis where singular values vanish.
    v, lengths = qr(adjoint(g))
    phases = unary(functions.sign, views.diagonal(lengths))[:, None]
    u = creation.concatenate("svd", [q[..., :n] @ adjoint(w), q[..., n:]], 2)
    return [u, values, adjoint(where(phases == 0, v, v * phases))]


@_routine
def svdvals(a: Tensor) -> list[Tensor]:
    return _singular(a.mT if a.shape[1] < a.shape[2] else a, "reduced")[1][:1]


@_routine
def eig(a: Tensor) -> list[Tensor]:
    scale, n = _scale(a), a.shape[1]
    t = views.dense_copy(elementwise.cast(_over(a, scale), dtypes.complex_of(a.dtype)))
    z, y = _identity(t, n, n), _identity(t, n, n)
    _require("eig", _in_place(schur.triangularize, t, z), a, "the iteration did not converge")
    _in_place(schur.eigenvectors, t, y)
    vectors = y @ z.mT
    # As in LAPACK, each vector's largest component is real.
    places = abs(vectors).argmax(2, keepdims=True)
    largest = indexing.take_along_axis("eig", vectors, places, 2, checked=True)
    vectors = _over(vectors, _lengths(vectors)) * conjugate(unary(functions.sign, largest))
    values = views.diagonal(t) if a.dtype.kind == "c" else _in_conjugate_pairs(views.diagonal(t))
    return [values * scale[:, 0], vectors.mT]


def _in_conjugate_pairs(values: Tensor) -> Tensor:
    """Eigenvalues of a real matrix with entries near 1: exactly real or paired where they nearly are."""
    at, n, mirrored = creation.beside(values), values.shape[1], conjugate(values)
    nearest = abs(values[..., None] - mirrored[:, None]).argmin(2)
    partners, theirs = (
        indexing.take_along_axis("eig", x, nearest, 1, checked=True) for x in (mirrored, nearest)
    )
    rounding = (64 + 8 * n) * float(np.finfo(values.dtype).eps)
    is_paired = (theirs == creation.iota(at, n)) & (abs(values - partners) <= rounding)
    return where(is_paired, (values + partners) * 0.5, values)


def _values_only(name: str, a: Tensor) -> list[Tensor]:
    return ROUTINES[name](a)[:1]


ROUTINES["eigvals"] = functools.partial(_values_only, "eig")
ROUTINES["eigvalsh"] = functools.partial(_values_only, "eigh")
