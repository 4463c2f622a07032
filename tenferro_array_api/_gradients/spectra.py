"""The rules of eigenvalues, singular values and their vectors.

Values that rounding cannot tell apart form a cluster, within which the vectors do not turn.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from .._core.levels import Hiding
from .._kernels import functions
from .._ops import Tensor, creation, elementwise, own_linalg
from .._ops.elementwise import apply, where
from .._ops.factorizations import routine
from .._ops.products import adjoint, conjugate, real_part
from .linear import Adjoint, Call, Linear, rule, total
from .matrices import folded, noise, on_diagonal, over_nonzero, unless_singular
from .recorder import levels_of


def _row(values: Tensor) -> Tensor:
    return values[..., None, :]


def _gaps(values: Tensor) -> Tensor:
    return _row(values) - values[..., None]


def _floor(values: Tensor, side: int) -> Tensor:
    return noise(values, -1, side)[..., None]


def _with_diagonal(x: Tensor, diagonal: Tensor | None) -> Tensor:
    if diagonal is None:
        return x
    return x + where(on_diagonal(x, x.shape[-1]), _row(diagonal), 0)


def _skew(x: Tensor) -> Tensor:
    return x - adjoint(x)


def _coupled_orders(a: Tensor, values: Tensor, has_zeros: bool = False) -> int:
    """How many derivatives of this backward pass are being taken, if there is a cluster; else 0.

    Near ``a`` the vectors make a cluster a full block, of which the values are only the diagonal.
    The rest, the coupling, is zero but has derivatives. Each round of correction for it makes one
    more order exact. With ``has_zeros``, a vanishing value is in a cluster by itself.
    """
    if not (orders := len(levels_of([a]))):
        return 0
    with Hiding():
        floor = _floor(values, max(a.shape[-2:]))
        is_tied = (abs(_gaps(values)) <= floor) & ~on_diagonal(values, values.shape[-1])
        return orders if (is_tied | ((_row(values) <= floor) & has_zeros)).any() else 0


def _coupling(a: Tensor, left: Tensor, values: Tensor, right: Tensor) -> Tensor:
    """Its value is exactly zero, so that the correction changes only derivatives."""
    rest = a - (left * _row(values)) @ right
    with Hiding():
        rounding = elementwise.copy(rest)
    return rest - rounding


def _pull_similar(
    plain: Callable[[Tensor], Tensor], gv: Tensor, coupling: Tensor, dual: Tensor, orders: int
) -> Tensor:
    """``dual`` is the adjoint of the eigenvectors' inverse."""
    found, mirrored = plain(gv), adjoint(coupling)
    for _ in range(orders):
        found = plain(gv + (mirrored @ found - found @ mirrored) @ dual)
    return found


def _pull_hermitian(a: Tensor, w: Tensor, v: Tensor, gw: Any, gv: Any) -> Tensor:
    vh = adjoint(v)
    if gv is None:
        return folded((v * _row(gw)) @ vh)

    def plain(of_vectors: Tensor) -> Tensor:
        turn = over_nonzero(0.5 * _skew(vh @ of_vectors), _gaps(w), _floor(w, w.shape[-1]))
        return v @ _with_diagonal(turn, gw) @ vh

    if orders := _coupled_orders(a, w):
        coupling = _coupling(own_linalg.hermitian(a), v, w, vh)
        return folded(_pull_similar(plain, gv, coupling, v, orders))
    return folded(plain(gv))


@rule("eigh")
def _eigh(call: Call, given: Tensor, _: Any) -> Linear:
    return Adjoint(functools.partial(_pull_hermitian, *map(call.keep, [given, *call.results])))


@rule("eigvalsh")
def _eigvalsh(call: Call, given: Tensor, _: Any) -> Linear:
    a = call.keep(given)

    def pull(g: Tensor) -> Tensor:
        w, v = routine("eigh", a)
        return _pull_hermitian(a, w, v, g, None)

    return Adjoint(pull)


def _before_normalising(v: Tensor, gv: Tensor) -> Tensor:
    """Each vector keeps its length, and its largest real component stays real."""
    along = (conjugate(v) * gv).sum(-2, keepdims=True)
    with Hiding():
        # Of components that are equally large, it is the one that was made real.
        sizes = abs(real_part(v)) - abs(apply(functions.imag, v))
        rows = creation.iota(creation.beside(v), v.shape[-1], 1)
        is_anchor = rows == sizes.argmax(-2, keepdims=True)
    phase = where(is_anchor, 1j * apply(functions.imag, along) / real_part(v), 0)
    return gv - v * real_part(along) - phase


def _pull_general(a: Tensor, w: Tensor, v: Tensor, gw: Any, gv: Any) -> Tensor:
    w, v = (elementwise.cast(x, dtypes.complex_of(x.dtype)) for x in (w, v))
    vh = adjoint(v)
    if gv is None:
        return unless_singular("solve", vh, gw[..., None] * vh)

    def plain(of_vectors: Tensor) -> Tensor:
        turn = over_nonzero(vh @ of_vectors, conjugate(_gaps(w)), _floor(w, w.shape[-1]))
        return unless_singular("solve", vh, _with_diagonal(turn, gw) @ vh)

    gv = _before_normalising(v, gv)
    if orders := _coupled_orders(a, w):
        inverse = unless_singular("inv", v)
        return _pull_similar(plain, gv, _coupling(a, v, w, inverse), adjoint(inverse), orders)
    return plain(gv)


@rule("eig")
def _eig(call: Call, given: Tensor, _: Any) -> Linear:
    return Adjoint(functools.partial(_pull_general, *map(call.keep, [given, *call.results])))


def _places_among(values: Tensor, others: Tensor) -> Tensor:
    """Of the nearest to each, which is its own place if that is about as near as any."""
    with Hiding():
        n, distances = values.shape[-1], abs(values[..., None] - _row(others))
        is_in_place = abs(values - others) <= 2 * distances.min(-1) + noise(values, -1, n)
        return where(is_in_place, creation.iota(creation.beside(values), n), distances.argmin(-1))


@rule("eigvals")
def _eigvals(call: Call, given: Tensor, _: Any) -> Linear:
    a, values = call.keep(given), call.keep(call.results[0])

    def pull(g: Tensor) -> Tensor:
        w, v = routine("eig", a)  # perhaps in another order
        is_source = _places_among(values, w)[..., None] == creation.iota(
            creation.beside(w), w.shape[-1]
        )
        return _pull_general(a, w, v, where(is_source, g[..., None], 0).sum(-2), None)

    return Adjoint(pull)


def _pull_thin(u: Tensor, s: Tensor, v: Tensor, gs: Any, gu: Any, gv: Any) -> Tensor:
    """Of tall matrices, so that V is square. The diagonal of ``apart`` is the phase of u against v."""
    (m, k), vh = u.shape[-2:], adjoint(v)
    floor = _floor(s, m)
    along: Any = None if gu is None else adjoint(u) @ gu
    left: Any = 0 if gu is None else _skew(along)
    right: Any = 0 if gv is None else _skew(vh @ gv)
    together = over_nonzero(left + right, _gaps(s), floor)
    apart = over_nonzero(left - right, _row(s) + s[..., None], 2 * floor)
    core = _with_diagonal(0.5 * (together + apart), gs)
    if gu is None or m == k:
        return u @ (core @ vh)
    inside, whole = (over_nonzero(x, _row(s), floor) for x in (along, gu))
    return (u @ (core - inside) + whole) @ vh


def _through_rotation(x: Tensor, y: Tensor, basis: Tensor) -> Tensor:
    """A basis's cotangent, from ``x @ yᴴ``, that of the least rotation which carries it along."""
    turned = x @ (adjoint(y) @ basis)
    return turned - y @ (adjoint(x) @ basis) - basis @ (adjoint(basis) @ turned)


def _pull_tall(a: Tensor, u: Tensor, s: Tensor, vh: Tensor, gu: Any, gs: Any, gvh: Any) -> Tensor:
    k = s.shape[-1]
    u, rest = u[..., :k], u[..., k:]
    if gu is None and gvh is None:
        return (u * _row(gs)) @ vh
    if gu is not None and rest.size:
        gu = gu[..., :k] - rest @ (adjoint(gu[..., k:]) @ u)
    v, gv = adjoint(vh), None if gvh is None else adjoint(gvh)
    found = _pull_thin(u, s, v, gs, gu, gv)
    for _ in range(_coupled_orders(a, s, has_zeros=True)):
        coupling = _coupling(a, u, s, vh)
        of_u = total([gu, _through_rotation(-found, coupling, u)])
        of_v = total([gv, _through_rotation(adjoint(coupling), adjoint(found), v)])
        found = _pull_thin(u, s, v, gs, of_u, of_v)
    return found


@rule("svd")
def _svd(call: Call, given: Tensor, _: Any) -> Linear:
    a, u, s, vh = map(call.keep, [given, *call.results])

    def pull(gu: Any, gs: Any, gvh: Any) -> Tensor:
        if a.shape[-2] >= a.shape[-1]:
            return _pull_tall(a, u, s, vh, gu, gs, gvh)
        gu, gvh = (None if g is None else g.mT for g in (gu, gvh))
        return _pull_tall(a.mT, vh.mT, s, u.mT, gvh, gs, gu).mT

    return Adjoint(pull)


def pull_singular_values(a: Tensor, g: Tensor) -> Tensor:
    u, _, vh = routine("svd", a, full_matrices=False)
    return (u * _row(g)) @ vh


@rule("svdvals")
def _svdvals(call: Call, given: Tensor, _: Any) -> Linear:
    return Adjoint(functools.partial(pull_singular_values, call.keep(given)))


@rule("discarded_weight")
def _discarded_weight(call: Call, given: Tensor, kept_vectors: Tensor) -> Linear:
    """As the squared distance from the kept space, it is smooth where discarded values are equal."""
    a, u = call.keep(given), call.keep(kept_vectors)
    return Adjoint(lambda g: [2 * g[..., None, None] * (a - u @ (adjoint(u) @ a)), None])
