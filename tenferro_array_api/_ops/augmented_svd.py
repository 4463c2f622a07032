"""The SVD of R from the Hermitian matrix [[0, Rᴴ], [R, 0]], whose eigenvalues are ± the singular ones.

cuSOLVER finds those several times as fast as it takes an SVD. Their error is a few roundings of the
largest, so this serves only where that leaves the smallest half of its digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import _dtypes as dtypes
from . import Tensor, creation, elementwise, views
from .products import adjoint

_SIDES = range(48, 4097)  # below, an SVD is as quick; above, four times the memory matters
_LEAST_RATIO = 2.0**-26  # of the smallest singular value to the largest
_CORRECTIONS = 2  # each squares the loss of orthogonality, which starts near that ratio


def suits(a: Tensor) -> bool:
    return a.ndim == 2 and min(a.shape) in _SIDES


def _are_alike(sizes: Tensor) -> bool:
    return bool(sizes.min() > _LEAST_RATIO * sizes.max())


def _orthonormal(columns: Tensor) -> Tensor:
    """Gram and Schmidt to first order, which takes from each column only those of larger values."""
    at, n = creation.beside(columns), columns.shape[-1]
    identity = creation.eye(at, n, n, columns.dtype)
    for _ in range(_CORRECTIONS):
        excess = adjoint(columns) @ columns - identity
        columns = columns - columns @ (creation.triangle(excess, 1, True) + identity * excess / 2)
    return columns


def _of_tall(
    library: Callable[..., list[Tensor]], a: Tensor, has_vectors: bool, is_full: bool
) -> list[Tensor] | None:
    n, mode = a.shape[1], "complete" if is_full else "reduced" if has_vectors else "r"
    *q, r = library("qr", a, mode=mode)
    if not _are_alike(abs(views.diagonal(r))):  # they lie among the singular values
        return None
    lower = creation.full(creation.beside(a), (2 * n, 2 * n), 0, a.dtype)
    lower[n:, :n] = r[:n]
    values, *vectors = (x[..., : n - 1 : -1] for x in library("eigh" if q else "eigvalsh", lower))
    if not _are_alike(values):
        return None
    if not q:
        return [values]
    v, u = _orthonormal(views.reshape(vectors[0], (2, n, n)) * math.sqrt(2))
    return [creation.concatenate("svd", [q[0][:, :n] @ u, q[0][:, n:]], 1), values, adjoint(v)]


def attempt(
    library: Callable[..., list[Tensor]], name: str, a: Tensor, full_matrices: bool = False
) -> list[Tensor] | None:
    """The svd or svdvals of a matrix of moderate scale, by the ``library``'s qr and eigh."""
    is_wide, dtype = a.shape[0] < a.shape[1], a.dtype
    tall = elementwise.cast(a.T if is_wide else a, dtypes.promote(dtype, dtypes.float64))
    if (found := _of_tall(library, tall, name == "svd", full_matrices)) is None:
        return None
    return [
        views.dense(elementwise.cast(x, dtype if x.ndim == 2 else dtypes.component(dtype)))
        for x in ([x.T for x in found[::-1]] if is_wide else found)
    ]
