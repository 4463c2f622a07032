"""The matrix exponential, by scaling and squaring with a Padé approximant (Al-Mohy and Higham)."""

from __future__ import annotations

import functools
import itertools
import math

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tracking
from .._core.levels import Hiding
from .._kernels import functions
from .._ops import creation, elementwise, scaling, views
from .._ops.elementwise import apply, where
from .._ops.factorizations import matrices
from .._standard.data_types import finfo
from .._standard.linalg import matrix_norm, solve

_DEGREE = 13
_REACH = 4.25  # the size of matrix up to which that degree is exact to float64's rounding
_ERROR_POWER = 2 * _DEGREE + 1  # of the first term in which the approximant is wrong
_LOG2_ERROR = 53 - math.log2(math.comb(2 * _DEGREE, _DEGREE) * math.factorial(_ERROR_POWER))


def expm(a: Array, /) -> Array:
    """The exponential of each square matrix, as in `scipy.linalg.expm`.

    >>> expm([[0, 3], [0, 0]]).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    a = matrices("expm", a, square=True)
    if not a.size or a.shape[-1] == 1:
        return apply(functions.exp, a)
    is_finite = apply(functions.isfinite, a).all((-2, -1), keepdims=True)
    a = where(is_finite, a, 0)
    # The first halvings only keep the powers within the range.
    room = int(math.log2(finfo(a).max)) // _DEGREE - a.shape[-1].bit_length()
    first = apply(functions.maximum, scaling.highest(a, (-2, -1)) - room, 0)
    small = scaling.shifted(a, -first)
    squares = itertools.repeat(small @ small, _DEGREE // 2)
    powers = dict(zip(range(2, _DEGREE, 2), itertools.accumulate(squares, Array.__matmul__)))
    with Hiding():
        more = _halvings(small, powers)
    powers = {k: scaling.shifted(power, -k * more) for k, power in powers.items()}
    result = _approximant(scaling.shifted(small, -more), powers)
    return where(is_finite, _squared(result, a, first + more), math.nan)


def _log_norm(x: Array) -> Array:
    return apply(functions.log2, matrix_norm(x, ord=1, keepdims=True))


def _steps(logarithm: Array) -> Array:
    return where(logarithm > 0, apply(functions.ceil, logarithm), 0)


def _halvings(a: Array, powers: dict[int, Array]) -> Array:
    """The roots of the powers' norms can be far below the norm, and each halving loses accuracy."""
    sixth, eighth, tenth = (_log_norm(powers[k]) / k for k in (6, 8, 10))
    size = apply(functions.maximum, eighth, apply(functions.minimum, sixth, tenth))
    log_norm = _log_norm(a)
    count, ample = (_steps(x - math.log2(_REACH)) for x in (size, log_norm))
    if (count < ample).any():
        # Where the powers are small only by cancellation, rounding calls for more.
        error = _log_norm_of_error(abs(a) * apply(functions.pow, 2.0, -count)) - (log_norm - count)
        count = where(error < math.inf, count + _steps(error / (2 * _DEGREE)), ample)
    return elementwise.cast(apply(functions.minimum, count, ample), dtypes.int32)


def _log_norm_of_error(sizes: Array) -> Array:
    """Of the first wrong term, in roundings. With no signs, the column sums alone give it."""
    sums = sizes.sum(-2, keepdims=True)
    for _ in range(_ERROR_POWER - 1):
        sums = sums @ sizes
    return _log_norm(sums) + _LOG2_ERROR


def _approximant(a: Array, powers: dict[int, Array]) -> Array:
    identity = creation.eye(creation.beside(a), a.shape[-1], a.shape[-1], a.dtype)

    def terms(parity: int) -> Array:
        lowest = _coefficient(parity) * identity
        return sum(_coefficient(k + parity) * powers[k] for k in reversed(powers)) + lowest

    even, odd = terms(0), a @ terms(1)
    return identity + 2 * solve(even - odd, odd)


def _coefficient(k: int) -> float:
    return math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k)


def _squared(result: Array, a: Array, count: Array) -> Array:
    """The diagonal of a triangular matrix is known at each step, so its error does not grow."""
    at, side = creation.beside(a), a.shape[-1]
    below = creation.diagonals(at, side, side, functions.less)
    is_lower, is_upper = (
        ~((a != 0) & part).any((-2, -1), keepdims=True) for part in (below.T, below)
    )
    is_known = (is_lower | is_upper) & creation.diagonals(at, side, side, functions.equal)
    diagonal, most = views.diagonal(a)[..., None], int(count.max())
    for left in range(most, -1, -1):
        if left < most:
            result = where(count > left, result @ result, result)
        exact = apply(
            functions.exp, scaling.shifted(diagonal, -apply(functions.minimum, count, left))
        )
        # The derivative stays that of the product, since a change may fill the other triangle.
        mend = functools.partial(where, is_known, exact, result)
        result = tracking.derived("refined", mend, [result]) if tracking.follows(a) else mend()
    return result
