"""The linear algebra routines over our own kernels. Operands are stacks that are not empty."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._core import immediate, tensor
from .._engines.dense import balancing, determinant, householder, jacobi, schur, stacks, triangular
from .._engines.dense.matrices import PANEL
from .._engines.dense.stacks import Outcome
from .._engines.engine import Engine, View
from .._kernels import exponents, functions
from .._layout import pieces
from ..errors import LinAlgError
from . import Tensor, creation, elementwise, indexing, scaling, sorting, views
from .elementwise import apply, where
from .products import adjoint, conjugate, real_part
from .scaling import over, shifted, times, unit

ROUTINES: dict[str, Callable[..., list[Tensor]]] = {}
_TALL = 2048  # rows beyond which QR works on blocks of rows first


def _routine(function: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
    """Registers a function of three-dimensional stacks as one of any stacks."""

    def on_any_stack(*operands: Tensor, **options: Any) -> list[Tensor]:
        stack = operands[0].shape[:-2]
        results = function(*[views.reshape(x, (-1, *x.shape[-2:])) for x in operands], **options)
        shaped = [views.reshape(views.dense(x), stack + x.shape[1:]) for x in results]
        return [tensor.as_value(x) for x in shaped]

    ROUTINES[function.__name__] = on_any_stack
    return function


def _in_place(kernel: Callable[..., Any], *operands: Tensor, **options: Any) -> Any:
    engine: Engine = operands[0]._graph.engine
    with engine.lock:
        bound = functools.partial(kernel, engine, **options)
        return immediate.run(engine, kernel.__name__, bound, *map(tensor.writable, operands))


def _require(op: str, holds: Any, x: Tensor, problem: str) -> None:
    if not holds:
        raise LinAlgError(op, problem, device=x.device)


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    eye = creation.eye(creation.beside(like), rows, columns, like.dtype)
    return views.dense_copy(views.broadcast("", eye, (like.shape[0], rows, columns)))


def _lengths(x: Tensor) -> Tensor:
    """Of rows whose largest entries are about 1."""
    return apply(functions.sqrt, apply(functions.magnitude_squared, x).sum(2, keepdims=True))


def _tensors(like: Tensor, *found: View) -> list[Tensor]:
    return [tensor.from_view(like._graph, view, like._placed) for view in found]


def _eliminate(x: Tensor, steps: int) -> Tensor:
    """Gives the rows exchanged."""
    return _tensors(x, _in_place(triangular.lu, x, steps=steps))[0]


def _in_one_kernel(name: str, *operands: Tensor) -> list[Tensor] | None:
    """The results of `stacks.run`, if the matrices are tiny and many."""
    engine = operands[0]._graph.engine
    if not stacks.suit(engine, *[x.shape for x in operands]):
        return None
    given = [*map(tensor.computed, operands)]
    return _tensors(operands[0], *immediate.run(engine, name, stacks.run, engine, name, given))


@_routine
def lu(a: Tensor) -> list[Tensor]:
    """The original number of each row, then L and U."""
    (batch, m, _), k, work = a.shape, min(a.shape[1:]), views.dense_copy(a)
    numbers = creation.iota(creation.beside(a), m, 1)
    order = views.dense_copy(views.broadcast("lu", numbers, (batch, m, 1)))
    _in_place(triangular.exchange_rows, order, _eliminate(work, k), steps=range(k))
    lower = creation.triangle(work[..., :k], -1, upper=False) + _identity(a, m, k)
    return [order[..., 0], lower, creation.triangle(work[:, :k], 0, upper=True)]


def _substituted(a: Tensor, b: Tensor, upper: bool, is_unit: bool) -> Tensor:
    solution = views.dense_copy(b)
    _in_place(triangular.solve, views.dense_copy(a), solution, upper=upper, is_unit=is_unit)
    return solution


@_routine
def solve_triangular(a: Tensor, b: Tensor, upper: bool, is_unit: bool) -> list[Tensor]:
    solution = _substituted(a, b, upper, is_unit)
    if apply(functions.isfinite, solution).all():
        return [solution]
    diagonal, room = views.diagonal(a)[..., None], np.finfo(a.dtype).nmant
    _require("solve", is_unit or diagonal.all(), a, "the matrix is singular")
    # Beside a diagonal of at most 2, a term exceeds the solution only by as much as cancels.
    sizes = scaling.exponents_of(diagonal)
    rows = where((sizes > 0) & (not is_unit), -sizes, 0)
    shrunken = _substituted(shifted(a, rows), shifted(b, rows - room), upper, is_unit)
    return [scaling.mended(solution, times(shrunken, 2.0**room))]


def _sides(a: Tensor, b: Tensor | None = None) -> Tensor:
    return _identity(a, *a.shape[1:]) if b is None else b


def _lifted(a: Tensor) -> list[Tensor]:
    """New matrices whose rows are alike in size, and the shift of each row."""
    engine, operands = a._graph.engine, map(tensor.computed, (a, scaling.highest(a, 2)))
    return _tensors(a, *immediate.run(engine, "lift_rows", balancing.lift_rows, engine, *operands))


def _equilibrated(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A system with rows alike and columns near 1, and the shifts that restore its solution."""
    a, rows = _lifted(a)
    columns = -scaling.highest(a, 1)
    sides = exponents.lofty(b.dtype) - (scaling.exponents_of(b) + rows).max(1, keepdims=True)
    return shifted(a, columns), shifted(b, rows + sides), columns.mT - sides


def _attempt(name: str, a: Tensor, *b: Tensor) -> tuple[Tensor, Outcome]:
    """The inv or solve, of the matrices as they are."""
    if found := _in_one_kernel(name, a, *b):
        return found[0], Outcome(int(found[1].max()))
    n, work = a.shape[1], creation.concatenate(name, [a, _sides(a, *b)], 2)
    _eliminate(work, n)
    solution = views.dense_copy(work[..., n:])
    _in_place(triangular.solve, work[..., :n], solution, upper=True)
    pivots = views.diagonal(work[..., :n])[..., None]
    # The first row is solved last, from all the others.
    is_finite = apply(functions.isfinite, solution[:, :1]).all()
    is_moderate = abs(scaling.exponents_of(pivots)) < exponents.moderate(a.dtype)
    if (is_moderate & is_finite).all():
        return solution, Outcome.SOUND
    return solution, Outcome.DOUBTFUL if pivots.all() else Outcome.FAILED


def _solved(name: str, a: Tensor, *b: Tensor) -> list[Tensor]:
    solution, outcome = _attempt(name, a, *b)
    if outcome is Outcome.SOUND:
        return [solution]
    # Other pivots could round a singular matrix's zero away, so only extreme rows excuse one.
    if outcome is Outcome.DOUBTFUL or not scaling.is_moderate(a, -1):
        matrices, sides, shifts = _equilibrated(a, _sides(a, *b))
        scaled, outcome = _attempt("solve", matrices, sides)
        solution = shifted(scaled, shifts)
    _require(name, outcome is not Outcome.FAILED, a, "a matrix is singular")
    return [solution]


@_routine
def solve(a: Tensor, b: Tensor) -> list[Tensor]:
    return _solved("solve", a, b)


@_routine
def inv(a: Tensor) -> list[Tensor]:
    return _solved("inv", a)


def _determinant(a: Tensor) -> list[Tensor]:
    """Its mantissa and its exponent."""
    if not (found := _in_one_kernel("det", a)):
        work, lifts = _lifted(a)
        pivots = _eliminate(work, a.shape[1])
        found = _tensors(a, *_in_place(determinant.of_factors, work, pivots, lifts))
    return [part[:, 0, 0] for part in found]


@_routine
def slogdet(a: Tensor) -> list[Tensor]:
    mantissa, exponent = _determinant(a)
    logarithm = apply(functions.log, abs(mantissa))
    doublings = elementwise.cast(exponent, logarithm.dtype)
    return [apply(functions.sign, mantissa), logarithm + doublings * math.log(2)]


@_routine
def det(a: Tensor) -> list[Tensor]:
    mantissa, exponent = _determinant(a)
    return [shifted(mantissa + 0.0, exponent)]  # a singular matrix has no sign


@_routine
def cholesky(a: Tensor) -> list[Tensor]:
    if found := _in_one_kernel("cholesky", a):
        factor, is_definite = found[0], int(found[1].max()) != Outcome.FAILED
    else:
        work = views.dense_copy(a)
        _in_place(triangular.cholesky, work)
        roots, factor = real_part(views.diagonal(work)), creation.triangle(work, 0, upper=False)
        is_definite = bool(((roots > 0) & (roots < math.inf)).all())
    _require("cholesky", is_definite, a, "a matrix is not positive definite, or not finite")
    return [factor]


def scaled_qr(factorize: Callable[..., list[Tensor]], a: Tensor, mode: str) -> list[Tensor]:
    """By a routine for finite columns near 1. A matrix that is not finite has factors of NaN."""
    columns = scaling.highest(a, -2)
    is_finite = columns.max(-1, keepdims=True) < np.finfo(a.dtype).maxexp
    q, r = factorize(where(is_finite, shifted(a, -columns), 0), mode=mode)
    r = creation.triangle(where(is_finite, shifted(r, columns), math.nan), 0, upper=True)
    return [where(is_finite, q, math.nan), r]


@_routine
def qr(a: Tensor, mode: str) -> list[Tensor]:
    q, r = scaled_qr(_householder, a, mode)
    return _with_real_diagonal(q, r) if a.dtype.kind == "c" else [q, r]


def _with_real_diagonal(q: Tensor, r: Tensor) -> list[Tensor]:
    """As LAPACK's. A column with only zeros below its pivot was not reflected, and kept its phase."""
    at, (rows, columns) = creation.beside(r), r.shape[1:]
    is_pivot = creation.diagonals(at, rows, columns, functions.equal)
    pivots = where(is_pivot, r, 0).sum(2, keepdims=True)
    is_turned = abs(apply(functions.imag, pivots)) > 0
    signs = apply(functions.copysign, 1.0, -real_part(pivots))
    phases = times(apply(functions.sign, pivots), signs)
    turned = where(is_pivot, abs(pivots) * signs, creation.triangle(r * conjugate(phases), 1, True))
    return [where(is_turned.mT, q * phases.mT, q), where(is_turned, turned, r)]


def _finite_qr(a: Tensor, mode: str = "reduced") -> list[Tensor]:
    scale = unit(a, -2)
    q, r = _householder(over(a, scale), mode)
    return [q, times(creation.triangle(r, 0, upper=True), scale)]


def _householder(a: Tensor, mode: str) -> list[Tensor]:
    """Of columns near 1. Below R's diagonal lies rubbish."""
    (batch, m, n), k, at = a.shape, min(a.shape[1:]), creation.beside(a)
    blocks = m // max(_TALL // 2, 4 * n)
    if mode == "reduced" and m > _TALL and blocks > 1:
        height = pieces(m, blocks)
        padding = creation.full(at, (batch, blocks * height - m, n), 0, a.dtype)
        local, stacked = _finite_qr(
            views.reshape(creation.concatenate("qr", [a, padding], 1), (-1, height, n))
        )
        joining, r = _finite_qr(views.reshape(stacked, (batch, blocks * n, n)))
        return [views.reshape(local @ views.reshape(joining, (-1, n, n)), (batch, -1, n))[:, :m], r]
    kept = k if mode == "reduced" else m
    work, q = views.dense_copy(a), _identity(a, m, kept)
    workspace = [creation.full(at, (batch, rows, k), 0, a.dtype) for rows in (m, PANEL)]
    _in_place(householder.factorize, work, *workspace, q)
    return [q, work[:, :kept]]


def _diagonalized(op: str, a: Tensor, is_hermitian: bool) -> tuple[Tensor, Tensor]:
    """G and W, with W unitary and G = W A."""
    g, w = views.dense_copy(a), _identity(a, *a.shape[1:])
    converged = _in_place(jacobi.diagonalize, g, w, is_hermitian=is_hermitian)
    _require(op, converged, a, "the iteration did not converge")
    lengths = _lengths(w)
    return over(g, lengths), over(w, lengths)


def _picked(x: Tensor, places: Tensor, axis: int) -> Tensor:
    return indexing.take_along_axis("", x, places, axis, checked=True)


def _sorted_by(keys: Tensor, descending: bool, *matrices: Tensor) -> list[Tensor]:
    order = sorting.sort(keys, 1, descending, positions=True)
    return [_picked(keys, order, 1), *(_picked(x, order[..., None], 1) for x in matrices)]


def hermitian(a: Tensor) -> Tensor:
    """The matrices that have these lower triangles."""
    at, n = creation.beside(a), a.shape[-1]
    below, on = (creation.diagonals(at, n, n, test) for test in (functions.less, functions.equal))
    return where(below, a, where(on, real_part(a), adjoint(a)))


@_routine
def eigh(a: Tensor) -> list[Tensor]:
    a = hermitian(a)
    scale = unit(a)
    g, w = _diagonalized("eigh", over(a, scale), is_hermitian=True)
    values, w = _sorted_by(real_part(g * conjugate(w)).sum(2), False, w)
    return [values * scale[:, 0], adjoint(w)]


def _singular(a: Tensor, mode: str) -> tuple[Tensor, list[Tensor]]:
    """Of a tall matrix: Q, then the singular values, G and W of its R."""
    scale = unit(a)
    q, r = _finite_qr(over(a, scale), mode)
    g, w = _diagonalized("svd", r[:, : a.shape[2]], is_hermitian=False)
    rows = unit(g, 2)
    values, g, w = _sorted_by((_lengths(over(g, rows)) * rows)[..., 0], True, g, w)
    return q, [values * scale[:, 0], g, w]


@_routine
def svd(a: Tensor, full_matrices: bool) -> list[Tensor]:
    _, m, n = a.shape
    if m < n:
        u, values, vh = svd(a.mT, full_matrices)
        return [vh.mT, values, u.mT]
    q, (values, g, w) = _singular(a, "complete" if full_matrices else "reduced")
    # Normalising G's rows by QR also completes the basis where singular values vanish.
    v, lengths = _finite_qr(adjoint(g))
    phases = apply(functions.sign, views.diagonal(lengths))[:, None]
    u = creation.concatenate("svd", [q[..., :n] @ adjoint(w), q[..., n:]], 2)
    return [u, values, adjoint(where(phases == 0, v, v * phases))]


@_routine
def svdvals(a: Tensor) -> list[Tensor]:
    return _singular(a.mT if a.shape[1] < a.shape[2] else a, "reduced")[1][:1]


def balanced_eig(solver: Callable[[Tensor], list[Tensor]], a: Tensor) -> list[Tensor]:
    """The eigenvalues, and the vectors if ``solver`` gives them, of balanced matrices near 1."""
    (batch, n, _), at, work = a.shape, creation.beside(a), views.dense_copy(a)
    state = creation.full(at, (batch, n, len(balancing.STATE)), 0, dtypes.int32)
    _in_place(balancing.balance, work, state)
    shifts, ranks = (state[..., column, None] for column in (balancing.SHIFT, balancing.RANK))
    scale, order = unit(work), sorting.sort(ranks, 1, positions=True)
    values, *vectors = solver(over(_picked(_picked(work, order, 1), order.mT, 2), scale))
    vectors = [_picked(x, sorting.sort(order, 1, positions=True), 1) for x in vectors]
    return [times(values, scale[:, 0]), *(_unit_rows(x.mT, shifts.mT).mT for x in vectors)]


def _unit_rows(x: Tensor, shifts: Tensor) -> Tensor:
    """Along ``x * 2 ** shifts``. As in LAPACK, each one's largest component is real."""
    x = shifted(x, shifts - (scaling.exponents_of(x) + shifts).max(2, keepdims=True))
    largest = _picked(x, abs(x).argmax(2, keepdims=True), 2)
    return over(x, _lengths(x)) * conjugate(apply(functions.sign, largest))


def _by_schur_form(a: Tensor, has_vectors: bool) -> list[Tensor]:
    t, n = views.dense_copy(elementwise.cast(a, dtypes.complex_of(a.dtype))), a.shape[1]
    z = _identity(t, n, n)
    _require("eig", _in_place(schur.triangularize, t, z), a, "the iteration did not converge")
    values = views.diagonal(t) if a.dtype.kind == "c" else _in_conjugate_pairs(views.diagonal(t))
    if not has_vectors:
        return [values]
    y = _identity(t, n, n)
    _in_place(schur.eigenvectors, t, y)
    return [values, (y @ z.mT).mT]


@_routine
def eig(a: Tensor) -> list[Tensor]:
    return balanced_eig(functools.partial(_by_schur_form, has_vectors=True), a)


@_routine
def eigvals(a: Tensor) -> list[Tensor]:
    return balanced_eig(functools.partial(_by_schur_form, has_vectors=False), a)


def _in_conjugate_pairs(values: Tensor) -> Tensor:
    """Eigenvalues of a real matrix with entries near 1: exactly real or paired where they nearly are."""
    at, n, mirrored = creation.beside(values), values.shape[1], conjugate(values)
    nearest = abs(values[..., None] - mirrored[:, None]).argmin(2)
    partners, theirs = (_picked(x, nearest, 1) for x in (mirrored, nearest))
    rounding = (64 + 8 * n) * float(np.finfo(values.dtype).eps)
    is_paired = (theirs == creation.iota(at, n)) & (abs(values - partners) <= rounding)
    return where(is_paired, (values + partners) * 0.5, values)


@_routine
def eigvalsh(a: Tensor) -> list[Tensor]:
    return eigh(a)[:1]
