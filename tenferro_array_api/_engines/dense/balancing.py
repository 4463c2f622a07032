"""Exact scaling of rows and columns, ahead of an elimination or an eigenvalue problem."""

from __future__ import annotations

from ... import _dtypes as dtypes
from ..._dtypes import DType, int32
from ..._kernels import element, exponents, ir, workgroup
from ..._kernels.element import Cell
from ..._kernels.ir import Value
from ..._layout import pieces
from ..engine import Engine, View
from .matrices import (
    MAX_ROUNDS,
    Matrix,
    own_item,
    own_matrices,
    run,
    run_each,
    sync,
    thread,
    threads_for,
)

SHIFT, RANK, _CALM = STATE = range(3)  # the last counts the steps since a change, in its first row
_MAX_SWEEPS = 128  # a few are usual, and stopping early leaves a similar matrix all the same


def _lift_rows(dtype: DType) -> None:
    """Each thread takes one row. A square that fits in memory keeps the loops within any cap."""
    matrices = [Matrix(of) for of in (dtype, int32, dtype, int32)]
    with own_item() as number:
        n = matrices[0].rows
        a, sizes, lifted, lifts = (matrix.choose(number // n) for matrix in matrices)
        i, bounds = number % n, exponents.bounds(lambda row: sizes[row, 0], n)
        lifts[i, 0] = lift = exponents.row_lift(dtype, sizes[i, 0], *bounds)
        with ir.count(0, n) as k:
            lifted[i, k] = exponents.shifted(a[i, k], lift)


def lift_rows(engine: Engine, a: View, sizes: View) -> list[View]:
    """Squares with each row shifted by its `exponents.row_lift`, and those. ``sizes`` are exponents."""
    results = [engine.empty(x.layout.shape, x.dtype) for x in (a, sizes)]
    run_each(engine, (_lift_rows, a.dtype), sizes.layout.size, [a, sizes, *results])
    return results


def _sizes(a: Matrix, state: Matrix, i: Value) -> list[Value]:
    """Of a row and a column: whole, and then in the other places that have no rank yet."""
    sums = [Cell(ir.constant(0, dtypes.component(a.dtype))) for _ in range(4)]
    with ir.count(thread(), a.rows, ir.group_size()) as k:
        terms = [element.pivot_size(entry) for entry in (a[i, k], a[k, i])]
        is_coupled = (k != i) & (state[k, RANK] == 0)
        for cell, term in zip(sums, terms + [ir.select(is_coupled, term, 0) for term in terms]):
            cell.set(cell.get() + term)
    return workgroup.sum_across([cell.get() for cell in sums], ir.group_size() - 1)


def _steps(dtype: DType) -> None:
    """Takes the rows in turn, until none has changed."""
    a, state = own_matrices(dtype, int32)
    unchanged = Cell(state[0, _CALM])
    with ir.count(ir.parameter(int32), ir.parameter(int32)) as step:
        ir.leave_unless(unchanged.get() < a.rows)
        i, steps_left = step % a.rows, _MAX_SWEEPS * a.rows - step
        row, column, coupled_row, coupled_column = _sizes(a, state, i)
        isolates = (state[i, RANK] == 0) & ((coupled_row == 0) | (coupled_column == 0))
        # A sum that overflows has the highest exponent, which serves.
        gap = exponents.exponent(row) - exponents.exponent(column)
        shift = ir.select((row == 0) | (column == 0), 0, gap // 2)
        changes = isolates | (shift != 0)
        sync()
        with ir.when(changes), ir.count(thread(), a.rows, ir.group_size()) as k:
            with ir.when(k == i):
                state[i, SHIFT] = state[i, SHIFT] + shift
                with ir.when(isolates):
                    state[i, RANK] = ir.select(coupled_row == 0, steps_left, -steps_left)
            with ir.when(k != i):
                a[i, k] = exponents.shifted(a[i, k], -shift)
                a[k, i] = exponents.shifted(a[k, i], shift)
        unchanged.set(ir.select(changes, 0, unchanged.get() + 1))
        sync()
    sync()
    state[0, _CALM] = unchanged.get()


def balance(engine: Engine, a: View, state: View) -> None:
    """Osborne's similarity D⁻¹ A D, which makes each row about as large as its column, in place.

    Eigenvalues are found to within a rounding of the norm, which this can lower without bound. The
    diagonal counts in both sizes, for the eigenvectors' sake.

    ``state`` starts as zeros. Its column SHIFT gets D's exponents. In the order of its column RANK
    the matrix is upper triangular but for one block, so its other eigenvalues are exact.
    """
    batch, n, _ = a.layout.shape
    threads, total = threads_for(engine, n), _MAX_SWEEPS * n
    steps = max(1, MAX_ROUNDS // (2 * pieces(n, threads) + 3))
    for start in range(0, total, steps):
        stop = min(start + steps, total)
        run(engine, (_steps, a.dtype), batch, threads, [a, state], start, stop)
