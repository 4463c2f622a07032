"""Matrix factorizations: by the engine's library if it has the routine, else by our own."""

from __future__ import annotations

import functools
import operator
from typing import Any

from .. import _dtypes as dtypes
from .._core import immediate, tensor, tracking
from .._core.devices import HOST
from .._core.levels import Hiding
from .._engines.cpu import routines
from .._engines.dense import stacks
from .._kernels import exponents, functions
from ..errors import LinAlgError, MatrixShapeError
from . import (
    Tensor,
    arguments,
    augmented_svd,
    creation,
    elementwise,
    lapack_steps,
    own_linalg,
    reductions,
    scaling,
    views,
)
from .elementwise import apply
from .products import conjugate, real_part

_HERMITIAN = frozenset(["eigh", "eigvalsh"])
_GENERAL = frozenset(["eig", "eigvals"])
_ITERATIVE = _HERMITIAN | _GENERAL | {"svd", "svdvals"}


def matrices(op: str, value: Any, square: bool = False) -> Tensor:
    """A stack of matrices in a dtype that LAPACK has."""
    x = arguments.as_tensor(op, value)
    if x.ndim < 2:
        raise MatrixShapeError(op, f"expected at least 2 dimensions, got shape {x.shape}")
    if square and x.shape[-1] != x.shape[-2]:
        raise MatrixShapeError(op, f"expected square matrices, got shape {x.shape}")
    return elementwise.as_computed(reductions.as_floating(x))


def routine(name: str, *operands: Tensor, **options: Any) -> list[Tensor]:
    """The results of the `numpy.linalg` function of this name. Its one or two operands are alike."""
    first = operands[0]
    last = operands[-1]
    if not (first._layout.size and last._layout.size):
        return _of_nothing(name, last, **options)
    if tracking.follows(first) or tracking.follows(last):
        compute = functools.partial(routine, name, *operands, **options)
        return tracking.derived(name, compute, operands, options)
    graph = first._graph
    is_tiny = name in stacks.ROUTINES and stacks.suit(graph.engine, first.shape, last.shape)
    has_library = not is_tiny and graph.engine.factorizes(name, first.shape)
    is_direct = graph is not HOST and name not in _ITERATIVE and lapack_steps.suit(name, *operands)
    if has_library and is_direct:
        # These steps end whatever the entries are, so one wait serves for both checks.
        is_plain, attempt = (
            _are_all_moderate(*operands),
            lapack_steps.ROUTINES[name](*operands, **options),
        )
        if is_plain & (attempt.status == 0):
            return attempt.results
        if _suit_library(name, *operands):
            return attempt.checked(name)
    elif has_library and _suit_library(name, *operands):
        return _by_library(name, *operands, **options)
    if options.get("mode") == "r":  # only a library gives R without Q
        return routine(name, first, mode="reduced")[1:]
    if name in _ITERATIVE:
        read = creation.triangle(first, 0, upper=False) if name in _HERMITIAN else first
        if reductions.any_true(~apply(functions.isfinite, read)):
            raise LinAlgError(name, "the matrix holds NaN or infinity", device=graph.engine.name)
    if has_library and (name in _ITERATIVE or name == "qr"):
        return _scaled_for_library(name, first, **options)
    return own_linalg.ROUTINES[name](*operands, **options)


def _suit_lapack(name: str, *operands: Tensor) -> bool:
    """For a routine that only the CPU's library has."""
    is_here = all(x._graph is HOST and x.size for x in operands)
    return is_here and _suit_library(name, *operands)


def lapack_least_squares(a: Tensor, b: Tensor, rtol: object) -> list[Tensor] | None:
    """It forms no singular vectors, but takes only one matrix and a tolerance between 0 and 1."""
    if a.ndim == 2 and isinstance(rtol, float) and 0 < rtol < 1 and _suit_lapack("lstsq", a, b):
        return _by_library("lstsq", a, b, rcond=rtol)
    return None


def reflectors(a: Tensor) -> list[Tensor]:
    """LAPACK's form of QR: R and the Householder vectors in one transposed matrix, and each factor."""
    if tracking.follows(a):
        return tracking.derived("reflectors", functools.partial(reflectors, a), [a])
    return _by_library("qr", a, mode="raw") if _suit_lapack("qr", a) else reflect_columns(a)


def reflect_columns(a: Tensor) -> list[Tensor]:
    """`reflectors`, written on arrays."""
    work, count = views.dense_copy(a), min(a.shape[-2:])
    factors = creation.empty(creation.beside(a), (*a.shape[:-2], count), a.dtype)
    for k in range(count):
        column, rest = work[..., k:, k], work[..., k:, k + 1 :]
        head, last = column[..., :1], (column.ndim - 1,)
        is_done = (column[..., 1:] == 0).all(-1, keepdims=True) & (real_part(head) == head)
        pivot = -apply(functions.copysign, reductions.norm(column, last, True), real_part(head))
        factor = elementwise.where(is_done, 0, (pivot - head) / pivot)
        vector = elementwise.where(is_done, 0, column / (head - pivot))
        vector[..., 0] = 1
        rest -= (conjugate(factor) * vector)[..., None] * (conjugate(vector)[..., None, :] @ rest)
        vector[..., :1] = elementwise.where(is_done, head, pivot)
        column[...], factors[..., k : k + 1] = vector, factor
    return [work.mT, factors]


def _are_all_moderate(*operands: Tensor) -> Tensor:
    return functools.reduce(operator.and_, map(scaling.is_all_moderate, operands))


def _suit_library(name: str, a: Tensor, *sides: Tensor) -> bool:
    """Libraries differ in what they make of NaN and infinity, and of entries near the limits."""
    if a._graph is HOST:
        return all(routines.is_moderate(tensor.host_array(x)) for x in (a, *sides))
    if name in _GENERAL:
        return False  # only LAPACK is known to balance
    if _are_all_moderate(a, *sides):
        return True
    suits = scaling.is_moderate(a, -2 if name == "qr" else -1)
    for b in sides:
        suits = suits & scaling.is_moderate(b, -2)
    return bool(suits)


def _by_library(name: str, *operands: Tensor, **options: Any) -> list[Tensor]:
    first = operands[0]
    if first._graph is not HOST:
        if lapack_steps.suit(name, *operands):
            return lapack_steps.ROUTINES[name](*operands, **options).checked(name)
        if name.startswith("svd") and augmented_svd.suits(first):
            if found := augmented_svd.attempt(_by_library, name, first, **options):
                return found
    graph, placed = first._graph, any(x._placed for x in operands)
    factorize = functools.partial(graph.engine.factorize, name, **options)
    results = immediate.run(graph.engine, name, factorize, *map(tensor.computed, operands))
    return [tensor.from_view(graph, view, placed) for view in results]


def _scaled_for_library(name: str, a: Tensor, **options: Any) -> list[Tensor]:
    library = functools.partial(_by_library, name)
    if name == "qr":
        return own_linalg.scaled_qr(library, a, **options)
    if name in _GENERAL:
        found = own_linalg.balanced_eig(library, views.reshape(a, (-1, *a.shape[-2:])))
        return [views.reshape(views.dense(x), a.shape[:-2] + x.shape[1:]) for x in found]
    a = own_linalg.hermitian(a) if name in _HERMITIAN else a
    scale = scaling.unit(a)
    results, values = library(scaling.over(a, scale), **options), int(name == "svd")
    results[values] = results[values] * scale[..., 0]
    return results


def in_range(a: Tensor, axes: int | tuple[int, ...] = (-2, -1)) -> tuple[Tensor, Tensor | None]:
    """Matrices whose singular values cannot overflow, and what they were divided by, if anything."""
    is_here, limit = a._graph is HOST, 2.0 ** exponents.moderate(a.dtype)
    with Hiding():
        if not a.size or (is_here and routines.is_moderate(tensor.host_array(a), limit)):
            return a, None
        scale = scaling.unit(a, axes)
    return scaling.over(a, scale), scale


def _of_nothing(
    name: str, x: Tensor, mode: str = "", full_matrices: bool = False, **_: Any
) -> list[Tensor]:
    *stack, m, n = x.shape
    at, dtype, real, k = creation.beside(x), x._dtype, dtypes.component(x._dtype), min(m, n)
    rows, columns = (m, n) if full_matrices or mode == "complete" else (k, k)

    def filled(value: int, of: dtypes.DType, *shape: int) -> Tensor:
        return creation.full(at, (*stack, *shape), value, of)

    def identity(*shape: int) -> Tensor:
        return filled(0, dtype, *shape) + creation.eye(at, shape[0], shape[1], dtype)

    if name == "qr":
        return [identity(m, rows), filled(0, dtype, rows, n)]
    if name == "lu":
        order = filled(0, at.graph.engine.index_dtype, m) + creation.iota(at, m)
        return [order, filled(0, dtype, m, k), filled(0, dtype, k, n)]
    if name == "svd":
        return [identity(m, rows), filled(0, real, k), identity(columns, n)]
    if name in ("det", "slogdet"):
        return [filled(1, dtype), filled(0, real)][: 1 + (name == "slogdet")]
    if name in ("eigh", "eigvalsh", "svdvals", "eig", "eigvals"):
        return [filled(0, real, k), elementwise.copy(x)][: 1 + (name in ("eigh", "eig"))]
    return [elementwise.copy(x)]
