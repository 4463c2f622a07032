"""Polynomials as vectors of coefficients, with that of the highest power first."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._extensions.linalg import lstsq
from .._kernels import functions
from .._ops import arguments, creation, elementwise, printing, reductions, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, as_computed, cast
from .._standard import linalg
from .._standard.sorting import sort
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .convolution import convolve
from .creation import vander
from .logic import array_equal
from .operands import common_dtype, gathered, vector, widened
from .sorting import flatnonzero

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

_NEGLIGIBLE = 1e-8  # a leading coefficient of a remainder, as in NumPy


def _coefficients(op: str, p: Any) -> Array:
    return p.coeffs if isinstance(p, poly1d) else vector(op, p)


def _as_given(result: Array, *operands: Any) -> Any:
    return poly1d(result) if any(isinstance(p, poly1d) for p in operands) else result


def _is_polynomial(value: Any) -> bool:
    return np.iterable(value)


def _zeros(beside: Array, *shape: int) -> Array:
    return creation.full(creation.beside(beside), shape, 0, beside.dtype)


def _joined(*parts: Array) -> Array:
    return creation.concatenate("poly1d", parts, 0)


def _from_first(p: Array, counts: Array) -> Array:
    """From the first coefficient that ``counts`` on, or else the last alone."""
    return p[int(elementwise.where(counts.any(), counts.argmax(), -1)) :] if p.size else p


def _trimmed(p: Array) -> Array:
    return _from_first(p, p != 0) if p.size else _zeros(p, 1)


def _real_if(condition: Array, x: Array) -> Array:
    return apply(functions.real, x) if x.dtype.kind == "c" and condition.all() else x


def polyval(p: Array | poly1d, x: Array | complex | poly1d) -> Any:
    """The polynomial's value at ``x``, by Horner's rule. ``p`` may have axes after the first."""
    p = p.coeffs if isinstance(p, poly1d) else arguments.with_rank("polyval", p, 1)
    if isinstance(x, poly1d):
        total: Any = poly1d(_zeros(p, 1))
    else:
        p, x = gathered("polyval", p, x)
        total = _zeros(x, *x.shape)
    for coefficient in p:
        total = total * x + coefficient
    return total


def _combined(op: str, function: Any, a1: Any, a2: Any) -> Any:
    a, b = gathered(op, _coefficients(op, a1), _coefficients(op, a2))
    shared = min(a.size, b.size)
    leading = [p[: p.size - shared] if p.size > shared else _zeros(p, 1) for p in (a, b)]
    found = apply(function, a[a.size - shared :], b[b.size - shared :])
    return _as_given(
        found if a.size == b.size else _joined(apply(function, *leading), found), a1, a2
    )


def polyadd(a1: Array | poly1d, a2: Array | poly1d) -> Any:
    """The sum of two polynomials."""
    return _combined("polyadd", functions.add, a1, a2)


def polysub(a1: Array | poly1d, a2: Array | poly1d) -> Any:
    """The difference of two polynomials."""
    return _combined("polysub", functions.subtract, a1, a2)


def polymul(a1: Array | poly1d, a2: Array | poly1d) -> Any:
    """The product of two polynomials, without their leading zeros."""
    a, b = (_trimmed(_coefficients("polymul", p)) for p in (a1, a2))
    return _as_given(convolve(a, b), a1, a2)


def polydiv(u: Array | poly1d, v: Array | poly1d) -> tuple[Any, Any]:
    """The quotient and the remainder, whose leading coefficients up to 1e-8 are dropped."""
    op = "polydiv"
    a, b = map(reductions.as_floating, gathered(op, _coefficients(op, u), _coefficients(op, v)))
    if not (a.size and b.size):
        raise ShapeError(op, "a polynomial needs a coefficient")
    rest, scale, steps = elementwise.copy(a, common_dtype(a, b)), 1 / b[0], a.size - b.size + 1
    quotient = _zeros(rest, max(steps, 1))
    for k in range(steps):
        quotient[k] = factor = scale * rest[k]
        rest[k : k + b.size] -= factor * b
    rest = _from_first(rest, ~(abs(rest) <= _NEGLIGIBLE))
    return _as_given(quotient, u, v), _as_given(rest, u, v)


def _powers(p: Array) -> Array:
    """From the number of coefficients down to 1."""
    return p.size - creation.iota(creation.beside(p), p.size)


def polyder(p: Array | poly1d, m: int = 1) -> Any:
    """The ``m``-th derivative."""
    found = _coefficients("polyder", p)
    for _ in range(arguments.count("polyder", "m", m)):
        found = found[:-1] * _powers(found[:-1])
    return _as_given(found, p)


def polyint(p: Array | poly1d, m: int = 1, k: Array | complex | None = None) -> Any:
    """The ``m``-th antiderivative. ``k`` is the constant of each integration in turn, or of all."""
    op = "polyint"
    m = arguments.count(op, "m", m)
    found, constants = gathered(op, _coefficients(op, p), vector(op, 0.0 if k is None else k))
    if 1 != constants.size < m:
        raise InvalidArgumentError(op, f"k must be one constant, or at least {m}")
    for n in range(m):
        found = _joined(found / _powers(found), constants[n % constants.size, None])
    return _as_given(found, p)


def poly(seq_of_zeros: Array) -> Any:
    """The monic polynomial with these roots, or the characteristic one of a square matrix.

    It is real if the complex roots come in pairs. For no roots it is the number 1.0.
    """
    zeros = as_tensor("poly", seq_of_zeros)
    if zeros.ndim == 2 and 0 < zeros.shape[0] == zeros.shape[1]:
        zeros = linalg.eigvals(zeros)
    zeros = as_computed(reductions.as_floating(vector("poly", zeros)))
    if not zeros.size:
        return 1.0
    found = _zeros(zeros, zeros.size + 1)
    found[0] = 1
    for degree, root in enumerate(zeros, 1):
        found[1 : degree + 1] -= found[:degree] * root
    return _real_if(sort(zeros) == sort(zeros.conj()), found)


def roots(p: Array | poly1d) -> Array:
    """The roots, as the eigenvalues of the companion matrix. They are real if all of them are."""
    p = _coefficients("roots", p)
    terms, p = flatnonzero(p).tolist(), as_computed(reductions.as_floating(p))
    if not terms:
        return _zeros(p, 0)
    degree, at_zero = terms[-1] - terms[0], _zeros(p, p.size - 1 - terms[-1])
    if not degree:
        return at_zero
    companion = creation.eye(creation.beside(p), degree, degree, p.dtype, -1)
    companion[0] = -p[terms[0] + 1 : terms[-1] + 1] / p[terms[0]]
    found = linalg.eigvals(companion)
    return _joined(_real_if(apply(functions.imag, found) == 0, found), at_zero)


def _samples(x: Any, y: Any, w: Any) -> tuple[Array, Array, Array | None]:
    op = "polyfit"
    x, y, w = gathered(op, x, y, optional=[w])
    if x.ndim != 1 or not x.size or y.ndim > 2 or y.shape[:1] != x.shape:
        raise DTypeError(op, f"y must have a row for each point, got {x.shape} and {y.shape}")
    if w is not None and w.shape != x.shape:
        raise DTypeError(op, f"w must have shape {x.shape}, got {w.shape}")
    return as_computed(reductions.as_floating(x)), reductions.as_floating(y), w


def polyfit(
    x: Array,
    y: Array,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Array | None = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of degree ``deg`` with the least squared error, for ``y`` or each column of it.

    ``w`` multiplies the errors. ``full`` adds the residuals, rank, singular values and ``rcond``.
    Otherwise ``cov`` adds the coefficients' covariance, scaled by the errors unless "unscaled".
    """
    op = "polyfit"
    x, y, w = _samples(x, y, w)
    full, is_unscaled = arguments.flag(op, "full", full), cov == "unscaled"
    has_cov = is_unscaled or arguments.flag(op, "cov", cov)
    count = arguments.count(op, "deg", int(arguments.real(op, "deg", deg))) + 1
    rcond = x.size * np.finfo(x.dtype).eps if rcond is None else rcond
    design, by_row = vander(widened(x), count), range(1, y.ndim)
    if w is not None:
        design, y = design * w[:, None], y * views.expand(w, by_row)
    scales = reductions.norm(design, (0,), False)
    design = design / scales
    scaled, residuals, rank, values = lstsq(design, y, rcond=arguments.real(op, "rcond", rcond))
    found, is_determined = scaled / views.expand(scales, by_row), int(rank) == count
    residuals = views.flatten(residuals)[: None if is_determined and x.size > count else 0]
    if full:
        return found, residuals, cast(rank, dtypes.int32), values, rcond
    if not is_determined:
        warnings.warn("polyfit: the fit is poorly conditioned", np.exceptions.RankWarning, 2)
    if not has_cov:
        return found
    spread = views.expand(
        linalg.inv(design.T @ design) / (scales[:, None] * scales), range(2, 1 + y.ndim)
    )
    if is_unscaled:
        return found, spread
    if x.size <= count:
        raise InvalidArgumentError(op, "a scaled covariance needs more points than coefficients")
    return found, spread * (residuals / (x.size - count))


class poly1d:
    """A polynomial that can be called, and has the arithmetic operators.

    It is made from its coefficients, or if ``r`` from its roots. ``p[k]`` is the coefficient of x**k.
    """

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        self.coeffs: Array = _trimmed(_coefficients("poly1d", poly(c_or_r) if r else c_or_r))
        self.variable: str = variable or getattr(c_or_r, "variable", "x")

    c = coef = coefficients = property(lambda self: self.coeffs)
    o = order = property(len)
    r = roots = property(roots)

    def __call__(self, val: Any) -> Any:
        return polyval(self, val)

    def deriv(self, m: int = 1) -> poly1d:
        """The ``m``-th derivative."""
        return polyder(self, m)

    def integ(self, m: int = 1, k: Array | complex = 0) -> poly1d:
        """The ``m``-th antiderivative, with the constants ``k``."""
        return polyint(self, m, k)

    def __len__(self) -> int:
        return self.coeffs.size - 1

    def __iter__(self) -> Iterator[Array]:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> Array:
        return self.coeffs[-1 - power] if 0 <= power <= len(self) else _zeros(self.coeffs)

    def __setitem__(self, power: int, value: Any) -> None:
        if arguments.count("poly1d", "a power", power) > len(self):
            self.coeffs = _joined(_zeros(self.coeffs, power - len(self)), self.coeffs)
        self.coeffs[-1 - power] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.coeffs.__array__(dtype, copy)

    def __repr__(self) -> str:
        return repr(np.poly1d(printing.shown(self.coeffs)))

    def __str__(self) -> str:
        return str(np.poly1d(printing.shown(self.coeffs), variable=self.variable))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, poly1d) and array_equal(self.coeffs, other.coeffs)

    def __pos__(self) -> poly1d:
        return self

    def __neg__(self) -> poly1d:
        return poly1d(-self.coeffs)

    def __add__(self, other: Any) -> poly1d:
        return polyadd(self, other)

    def __sub__(self, other: Any) -> poly1d:
        return polysub(self, other)

    def __rsub__(self, other: Any) -> poly1d:
        return polysub(other, self)

    def __mul__(self, other: Any) -> poly1d:
        return polymul(self, other) if _is_polynomial(other) else poly1d(self.coeffs * other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return polydiv(self, other) if _is_polynomial(other) else poly1d(self.coeffs / other)

    def __rtruediv__(self, other: Any) -> Any:
        return polydiv(other, self) if _is_polynomial(other) else poly1d(other / self.coeffs)

    def __pow__(self, power: int) -> poly1d:
        factors = [self] * arguments.count("poly1d", "the power", power)
        return functools.reduce(polymul, factors, poly1d(_zeros(self.coeffs, 1) + 1))
