"""What the rules of linear algebra share. All of it takes stacks, and has derivatives itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.levels import Hiding
from .._kernels import functions
from .._ops import Tensor, creation
from .._ops.elementwise import apply, where
from .._ops.factorizations import routine
from .._ops.products import adjoint, real_part
from ..errors import LinAlgError
from .modes import Recording

# Rounding moves an eigenvalue, a singular value or a pivot by about so many epsilons of the
# largest, times the root of the matrix's side.
_ROUNDINGS = 4


def epsilon(x: Tensor) -> float:
    return float(np.finfo(x.dtype).eps)


def noise(x: Tensor, axis: int, side: int) -> Tensor:
    """What cannot be told from zero beside the largest entry along an axis, which stays."""
    with Hiding():
        return abs(x).max(axis, keepdims=True) * (_ROUNDINGS * math.sqrt(side) * epsilon(x))


def over_nonzero(x: Tensor, divisor: Tensor, floor: Tensor) -> Tensor:
    """The quotient, or zero where the divisor is no larger than the floor."""
    return where(abs(divisor) <= floor, 0, x / divisor)


def on_diagonal(like: Tensor, side: int) -> Tensor:
    return creation.diagonals(creation.beside(like), side, side, functions.equal)


def upper(x: Tensor, k: int = 0) -> Tensor:
    return creation.triangle(x, k, upper=True)


def lower(x: Tensor, k: int = 0) -> Tensor:
    return creation.triangle(x, k, upper=False)


def folded(x: Tensor) -> Tensor:
    """The cotangent of a lower triangle, from that of the Hermitian matrix which it stands for."""
    return where(on_diagonal(x, x.shape[-1]), real_part(x), lower(x + adjoint(x)))


def substituted(a: Tensor, b: Tensor, is_upper: bool, is_unit: bool = False) -> Tensor:
    """``inv(a) @ b`` for a triangular ``a``."""
    return routine("solve_triangular", a, b, upper=is_upper, is_unit=is_unit)[0]


def over_adjoint(b: Tensor, r: Tensor, is_void: Tensor) -> Tensor:
    """``b @ inv(rᴴ)`` for an upper ``r``. Pivots that a row of flags calls void count as infinite."""
    regular = where(is_void.mT, on_diagonal(r, r.shape[-1]), r)
    return adjoint(substituted(regular, adjoint(where(is_void, 0, b)), is_upper=True))


def unless_singular(name: str, a: Tensor, *sides: Tensor) -> Tensor:
    """inv or solve, with NaN for each singular matrix."""
    try:
        return routine(name, a, *sides)[0]
    except LinAlgError:
        with Hiding():
            is_singular = ~apply(functions.isfinite, routine("slogdet", a)[1])[..., None, None]
        regular = where(is_singular, on_diagonal(a, a.shape[-1]), a)
        return where(is_singular, math.nan, routine(name, regular, *sides)[0])


def pulled_through(formula: Callable[..., Any], a: Tensor, *cotangents: Any) -> Tensor:
    """By the steps of a formula that gives a call's results in another way."""
    return Recording(lambda given: list(formula(*given)), [a]).pull(list(cotangents), True)[0]
