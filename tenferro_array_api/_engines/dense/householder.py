"""Blocked Householder QR in the compact WY form of Schreiber and Van Loan."""

from __future__ import annotations

from ..._dtypes import DType
from ..._kernels import element, ir, workgroup
from ..._kernels.element import Cell, Elements, conjugate
from ..._kernels.math import floats
from ..engine import Engine, View
from ..gpu import gemm
from .matrices import PANEL, block, own_matrices, run, sync, thread, threads_for, transposed


def _panel(dtype: DType) -> None:
    """Makes a panel triangular, with reflectors I - V T Vᴴ. Each thread keeps to one column.

    V and T start as zeros. The panel's entries must be about 1 at most, so that squares fit.
    """
    a, v, t = own_matrices(dtype, dtype, dtype)
    size, zero, one = ir.group_size(), element.constant(0, dtype), element.constant(1, dtype)
    lane, own = thread() // PANEL, thread() % PANEL
    column, exists = ir.smaller(own, a.columns - 1), own < a.columns
    products = Elements(dtype, "shared", PANEL)
    with ir.count(0, a.columns) as j:
        # One pass gives the column's norm, and its products with later columns and earlier reflectors.
        total = Cell(zero)
        with ir.count(j + 1 + lane, a.rows, size // PANEL) as row:
            other = element.choose(column < j, v[row, column], a[row, column])
            total.set(element.mad(conjugate(a[row, j]), other, total.get()))
        (product,) = workgroup.sum_across([total.get()], size - PANEL)
        head, top = a[j, j], element.choose(column < j, v[j, column], a[j, column])
        with ir.when(lane == 0):
            products[own] = product
        sync()
        below = element.parts(products[j])[0]
        form = floats.format_of(below)
        reflects = ~(below <= form.smallest_normal * 2.0 ** (form.mantissa + 2))
        beta = -floats.copysign(
            floats.sqrt(element.magnitude_squared(head) + below), element.parts(head)[0]
        )
        gap = head - element.cast(beta, dtype)
        tau, scale = (
            element.choose(reflects, -gap / beta, zero),
            element.choose(reflects, one / gap, zero),
        )
        along = element.mad(conjugate(scale), product, top)
        sync()
        with ir.when(lane == 0):
            products[own] = conjugate(along)
        with ir.when(exists & (own >= j)), ir.count(j + lane, a.rows, size // PANEL) as row:
            entry = element.choose(row == j, one, a[row, j] * scale)
            with ir.when(own == j):
                v[row, j] = entry
            with ir.when(own > j):
                a[row, own] = element.mad(-entry, conjugate(tau) * along, a[row, own])
        sync()
        with ir.when((lane == 0) & (own <= j)):
            total = Cell(zero)
            with ir.count(own, j) as k:
                total.set(element.mad(t[own, k], products[k], total.get()))
            t[own, j] = element.choose(own == j, tau, -tau * total.get())
            with ir.when(own == j):
                a[j, j] = element.choose(reflects, element.cast(beta, dtype), head)
        sync()


def _reflect(engine: Engine, target: View, reflectors: tuple[View, View], adjoint: bool) -> None:
    v, t = reflectors
    batch, _, width = target.layout.shape
    inner, scaled = (engine.empty((batch, v.layout.shape[2], width), v.dtype) for _ in range(2))
    gemm.multiply(engine, inner, transposed(v), target, conjugates="left")
    gemm.multiply(
        engine, scaled, transposed(t) if adjoint else t, inner, conjugates="left" * adjoint
    )
    engine.subtract_product(target, v, scaled)


def factorize(engine: Engine, a: View, v: View, t: View, q: View) -> None:
    """R replaces the upper triangle of ``a``, and Q replaces the identity in ``q``.

    ``v`` (rows × steps) and ``t`` (PANEL × steps) are zeros, and serve as workspace.
    """
    (batch, rows, columns), steps = a.layout.shape, v.layout.shape[2]
    panels = []
    for start in range(0, steps, PANEL):
        stop, below = min(start + PANEL, steps), slice(start, None)
        reflectors = (
            block(v, below, slice(start, stop)),
            block(t, slice(stop - start), slice(start, stop)),
        )
        views = [block(a, below, slice(start, stop)), *reflectors]
        run(engine, (_panel, a.dtype), batch, threads_for(engine, (rows - start) * PANEL), views)
        if stop < columns:
            _reflect(engine, block(a, below, slice(stop, None)), reflectors, adjoint=True)
        panels.append((below, reflectors))
    for below, reflectors in reversed(panels):
        _reflect(engine, block(q, below, below), reflectors, adjoint=False)
