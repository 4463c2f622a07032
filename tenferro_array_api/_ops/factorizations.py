"""Matrix factorizations: by the engine's library if it has the routine, else by our own."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._engines.cpu import routines
from .._engines.dense import stacks
from .._kernels import functions
from .._tensor import Tensor, tensor
from .._tensor.devices import HOST
from ..errors import LinAlgError, ShapeError
from . import arguments, creation, elementwise, portable, reductions
from .dispatch import unary


def matrices(op: str, value: Any, square: bool = False) -> Tensor:
    """A stack of floating matrices."""
    x = reductions.as_floating(arguments.with_rank(op, value, 2))
    if square and x.shape[-1] != x.shape[-2]:
        raise ShapeError(op, f"expected square matrices, got shape {x.shape}")
    return x


def routine(name: str, *operands: Tensor, **options: Any) -> list[Tensor]:
    """The results of the `numpy.linalg` function of this name. Its one or two operands are alike."""
    first = operands[0]
    last = operands[-1]
    if not (first._layout.size and last._layout.size):
        return _of_nothing(name, last, **options)
    graph, placed = tensor.graph_of(first), first._placed or last._placed
    is_small = first._small is not None and last._small is not None
    if is_small and first._layout.size < routines.FEW_ELEMENTS and hasattr(np.linalg, name):
        found = routines.lapack(1, name, [x._small for x in operands], options)
        return [tensor.from_numpy(array, placed) for array in found]
    if graph is not HOST and name.startswith(("eig", "svd")):
        read = creation.triangle(first, 0, upper=False) if name.endswith("h") else first
        if reductions.any_true(~unary(functions.isfinite, read)):
            raise LinAlgError(name, "the matrix holds NaN or infinity", device=graph.engine.name)
    results = None
    if not (name in stacks.ROUTINES and stacks.suit(graph.engine, first.shape, last.shape)):
        results = graph.engine.factorize(name, *map(tensor.computed, operands), **options)
    if results is None:
        return [*map(tensor.as_value, portable.ROUTINES[name](*operands, **options))]
    return [tensor.from_view(graph, view, placed) for view in results]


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
