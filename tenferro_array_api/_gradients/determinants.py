"""The rules of determinants. That of `det` holds at singular matrices, to any order."""

from __future__ import annotations

import cmath
import functools
import math
from typing import Any

from .._core import tracking
from .._core.levels import Hiding
from .._kernels import functions
from .._ops import Tensor
from .._ops.elementwise import apply, where
from .._ops.factorizations import routine
from .._ops.products import adjoint, conjugate, real_part
from .linear import Adjoint, Call, Linear, rule, total
from .matrices import epsilon, on_diagonal, unless_singular
from .partials import chained

# Formulas with the inverse lose digits as a matrix nears a singular one. They may lose this share.
_LOST_DIGITS = 0.25


def _each(number: Tensor) -> Tensor:
    return number[..., None, None]


def _finite_svd(a: Tensor) -> list[Tensor]:
    return routine("svd", where(apply(functions.isfinite, a), a, 0), full_matrices=False)


def _cofactors_by_svd(a: Tensor) -> Tensor:
    u, s, vh = _finite_svd(a)
    others = where(on_diagonal(s, s.shape[-1]), 1, s[..., None, :]).prod(-1)
    found = conjugate((u * others[..., None, :]) @ vh) * _each(routine("slogdet", u @ vh)[0])
    return where(apply(functions.isfinite, a).all((-2, -1), keepdims=True), found, math.nan)


def _cofactor_values(a: Tensor, determinant: Tensor) -> Tensor:
    inverse = unless_singular("inv", a).mT
    plain = _each(determinant) * inverse
    # The determinant's relative change with each entry's, which no scaling of rows or columns alters.
    is_stable = abs(a * inverse) < epsilon(a) ** -_LOST_DIGITS * a.shape[-1]
    is_sound = is_stable & apply(functions.isfinite, plain) & (_each(determinant) != 0)
    if is_sound.all():
        return plain
    return where(is_sound.all((-2, -1), keepdims=True), plain, _cofactors_by_svd(a))


def _cofactors(a: Tensor, determinant: Tensor) -> Tensor:
    compute = functools.partial(_cofactor_values, a, determinant)
    return tracking.derived("cofactors", compute, [a]) if tracking.follows(a) else compute()


@rule("det")
def _det(call: Call, given: Tensor, _: Any) -> Linear:
    a, y = call.keep(given), call.keep(call.results[0])
    return Adjoint(
        lambda g: chained(_each(g), conjugate(_cofactors(a, y))),
        lambda t: chained(t, _cofactors(a, y)).sum((-2, -1)),
    )


def _lift(a: Tensor) -> tuple[Tensor, int]:
    """What makes ``a`` well conditioned when it is added with any phase, and its highest rank."""
    with Hiding():
        u, s, vh = _finite_svd(a)
        is_small = s <= s[..., :1] * epsilon(a) ** _LOST_DIGITS
        least = where(is_small, math.inf, s).min(-1, keepdims=True)
        sizes = where(is_small, where(least < math.inf, 2 * least, 1), 0)
        return (u * sizes[..., None, :]) @ vh, int(is_small.sum(-1).max())


def _change_of_regular_cofactors(a: Tensor, t: Tensor) -> Tensor:
    (inverse,), (determinant,) = routine("inv", a), routine("det", a)
    trace = (inverse.mT * t).sum((-2, -1), keepdims=True)
    return _each(determinant) * (trace * inverse - inverse @ t @ inverse).mT


def _change_of_cofactors(a: Tensor, t: Tensor) -> Tensor:
    """At ``a + z * lift`` it is a polynomial in z, and so at 0 its mean over enough roots of unity."""
    lift, rank = _lift(a)
    if not rank:
        return _change_of_regular_cofactors(a, t)
    roots = [cmath.rect(1, math.tau * k / (rank + 1)) for k in range(rank + 1)]
    mean = total([_change_of_regular_cofactors(a + z * lift, t) for z in roots]) / len(roots)
    return mean if a.dtype.kind == "c" else real_part(mean)


@rule("cofactors")
def _of_cofactors(call: Call, given: Tensor) -> Linear:
    """Their derivative is the determinant's Hessian, which is symmetric."""
    a = call.keep(given)
    return Adjoint(
        lambda g: conjugate(_change_of_cofactors(a, conjugate(g))),
        lambda t: _change_of_cofactors(a, t),
    )


@rule("slogdet")
def _slogdet(call: Call, given: Tensor, _: Any) -> Linear:
    a = call.keep(given)
    sign = call.keep(call.results[0]) if a.dtype.kind == "c" else None

    def pull(of_sign: Tensor | None, g: Tensor | None) -> Tensor | None:
        if sign is not None and of_sign is not None:
            g = total([g, 1j * apply(functions.imag, conjugate(sign) * of_sign)])
        return None if g is None else chained(_each(g), adjoint(unless_singular("inv", a)))

    return Adjoint(pull)
