"""The rules of linear systems, inverses and least squares."""

from __future__ import annotations

from typing import Any

from .._core.levels import Hiding
from .._ops import Tensor
from .._ops.elementwise import where
from .._ops.factorizations import routine
from .._ops.products import adjoint
from .._standard.linalg import pinv, significant, usual_rtol
from .linear import Adjoint, Call, Linear, rule, total
from .matrices import lower, on_diagonal, pulled_through, upper
from .recorder import UNCHANGED
from .spectra import pull_singular_values


@rule("solve", "solve_triangular")
def _solve(call: Call, given: Tensor, _: Tensor, options: dict[str, bool]) -> Linear:
    a, wants_matrix = call.keep(given), call.wanted[0]
    x: Any = call.keep(call.results[0]) if wants_matrix else None
    name = "solve_triangular" if options else "solve"
    mirrored = options and options | {"upper": not options["upper"]}

    def part_read(m: Tensor) -> Tensor:
        if not options:
            return m
        skipped = int(options["is_unit"])
        return upper(m, skipped) if options["upper"] else lower(m, -skipped)

    def pull(g: Tensor) -> list[Tensor | None]:
        (of_sides,) = routine(name, adjoint(a), g, **mirrored)
        return [part_read(-of_sides @ adjoint(x)) if wants_matrix else None, of_sides]

    def push(da: Tensor | None, db: Tensor | None) -> list[Tensor]:
        return routine(
            name, a, total([db, None if da is None else -(part_read(da) @ x)]), **options
        )

    return Adjoint(pull, push)


@rule("inv")
def _inv(call: Call, *_: Any) -> Linear:
    y = call.keep(call.results[0])
    return Adjoint(lambda g: -(adjoint(y) @ g @ adjoint(y)), lambda t: -(y @ t @ y))


@rule("refined")
def _refined(*_: Any) -> Linear:
    """Of a result that is its operand with less rounding error."""
    return UNCHANGED


def _pull_at_constant_rank(a: Tensor, p: Tensor, g: Tensor) -> Tensor:
    """Golub and Pereyra's formula, of a tall ``a``, with no product of its longer side squared."""
    ph, gh = adjoint(p), adjoint(g)
    along = p @ gh
    beside_columns, beside_rows = gh - a @ along, along - along @ (p @ a)
    return beside_columns @ (p @ ph) + ph @ (beside_rows - adjoint(along))


def _kept_values(a: Tensor, rtol: Any) -> Tensor | None:
    """Which singular values count. None if the tolerance can have cut off nothing but rounding."""
    if rtol is None or (isinstance(rtol, float) and rtol <= usual_rtol(a)):
        return None
    with Hiding():
        is_kept = significant("pinv", a, routine("svdvals", a)[0], rtol)
    return None if is_kept.all() else is_kept


def _pull_pseudo_inverse(a: Tensor, p: Tensor, rtol: Any, g: Tensor) -> Tensor:
    if (is_kept := _kept_values(a, rtol)) is None:
        if a.shape[-2] < a.shape[-1]:
            return _pull_at_constant_rank(a.mT, p.mT, g.mT).mT
        return _pull_at_constant_rank(a, p, g)
    in_block = is_kept[..., None] & is_kept[..., None, :]

    def within_kept_spaces(x: Tensor) -> list[Tensor]:
        """It depends on no choice of vectors in those spaces, so equal values do no harm."""
        u, _, vh = routine("svd", x, full_matrices=False)
        core = where(in_block, adjoint(u) @ x @ adjoint(vh), on_diagonal(x, u.shape[-1]))
        return [adjoint(vh) @ where(in_block, routine("inv", core)[0], 0) @ adjoint(u)]

    return pulled_through(within_kept_spaces, a, g)


def _kept_tolerance(call: Call, rtol: Any) -> Any:
    return call.keep(rtol) if isinstance(rtol, Tensor) else rtol


@rule("pinv")
def _pinv(call: Call, given: Tensor, tolerance: Any) -> Linear:
    a, p, rtol = call.keep(given), call.keep(call.results[0]), _kept_tolerance(call, tolerance)
    return Adjoint(lambda g: _pull_pseudo_inverse(a, p, rtol, g))


@rule("lstsq")
def _lstsq(call: Call, matrices: Tensor, sides: Tensor, tolerance: Any) -> Linear:
    a, b, x = (call.keep(one) for one in (matrices, sides, call.results[0]))
    rtol, wants_matrix = _kept_tolerance(call, tolerance), call.wanted[0]

    def pull(gx: Any, of_residuals: Any, _: None, of_values: Any) -> list[Tensor | None]:
        of_a, of_b = [], []
        if of_residuals is not None:
            of_misfit = (b - a @ x) * (2 * of_residuals[..., None, :])
            of_a.append(-of_misfit @ adjoint(x))
            of_b.append(of_misfit)
            gx = total([gx, -(adjoint(a) @ of_misfit)])
        if gx is not None:
            p = pinv(a, rtol=rtol)
            of_b.append(adjoint(p) @ gx)
            if wants_matrix:
                of_a.append(_pull_pseudo_inverse(a, p, rtol, gx @ adjoint(b)))
        if of_values is not None and wants_matrix:
            of_a.append(pull_singular_values(a, of_values))
        return [total(of_a), total(of_b)]

    return Adjoint(pull)
