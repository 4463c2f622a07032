"""Blocked, right-looking LU and Cholesky factorizations, and triangular solves. All in place."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ... import _dtypes as dtypes
from ..._dtypes import DType, int32
from ..._kernels import element, ir, reducers, workgroup
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._layout import pieces
from ..engine import Engine, View
from .matrices import PANEL, Matrix, block, own_matrices, run, sync, thread, threads_for, transposed

_ALL = slice(None)


@contextlib.contextmanager
def _rest_of_panel(a: Matrix, j: Value, stop: Value) -> Iterator[tuple[Value, Value]]:
    """This thread's share of the elements below and to the right of (j, j)."""
    across = min(PANEL, ir.group_size())
    with ir.count(j + 1 + thread() // across, a.rows, ir.group_size() // across) as row:
        with ir.count(j + 1 + thread() % across, stop, across) as column:
            yield row, column


def _lu_panel(dtype: DType) -> None:
    """Row exchanges span the whole matrix. ``pivots`` gets the row that each step took."""
    a, pivots = own_matrices(dtype, int32)
    start, stop, size = ir.parameter(int32), ir.parameter(int32), ir.group_size()
    largest = reducers.locator("argmax", dtypes.component(dtype), int32)
    with ir.count(start, stop) as j:
        best = reducers.Accumulator(largest)
        with ir.count(j + thread(), a.rows, size) as row:
            best.add([element.pivot_size(a[row, j]), row])
        chosen = workgroup.combine_across(best.total(), largest.combine, size - 1)[1]
        pivots[j, 0] = chosen
        sync()
        with ir.count(thread(), a.columns, size) as column:
            a[j, column], a[chosen, column] = a[chosen, column], a[j, column]
        sync()
        pivot = a[j, j]
        with (
            ir.when(~(pivot == element.constant(0, dtype))),
            ir.count(j + 1 + thread(), a.rows, size) as row,
        ):
            a[row, j] = a[row, j] / pivot
        sync()
        with _rest_of_panel(a, j, stop) as (row, column):
            a[row, column] = element.mad(-a[row, j], a[j, column], a[row, column])
        sync()


def _cholesky_panel(dtype: DType) -> None:
    """A pivot that is not positive leaves NaN or zero on the diagonal."""
    (a,) = own_matrices(dtype)
    start, stop = ir.parameter(int32), ir.parameter(int32)
    with ir.count(start, stop) as j:
        square = element.parts(a[j, j])[0]
        root = ir.select(square > 0, floats.sqrt(square), 0)
        sync()
        with ir.count(j + thread(), a.rows, ir.group_size()) as row:
            a[row, j] = element.choose(row == j, element.cast(root, dtype), a[row, j] / root)
        sync()
        with _rest_of_panel(a, j, stop) as (row, column):
            a[row, column] = element.mad(
                -a[row, j], element.conjugate(a[column, j]), a[row, column]
            )
        sync()


def _substitute(dtype: DType, is_unit: bool) -> None:
    """Solves with a lower triangle of at most PANEL rows. Each thread takes one right side."""
    lower, sides = Matrix(dtype), Matrix(dtype)
    count = ir.parameter(int32)
    number = ir.group_number().to(int32) * ir.group_size() + thread()
    with ir.when(number < count), contextlib.ExitStack() as rows:
        column, solved = number % sides.columns, []  # type: ignore[var-annotated]
        for matrix in (lower, sides):
            matrix.choose(number // sides.columns)
        for i in range(PANEL):
            rows.enter_context(ir.when(lower.rows > i))
            x = sides[i, column]
            for k, earlier in enumerate(solved):
                x = element.mad(-lower[i, k], earlier, x)
            solved.append(x if is_unit else x / lower[i, i])
            sides[i, column] = solved[-1]


def solve(engine: Engine, triangle: View, sides: View, upper: bool, is_unit: bool = False) -> None:
    """Halves the triangle until it is small, so that most of the work is in large products."""
    batch, n, width = sides.layout.shape
    if n <= PANEL:
        order = slice(None, None, -1) if upper else _ALL
        threads, views = (
            min(64, engine.max_threads),
            [block(triangle, order, order), block(sides, order, _ALL)],
        )
        run(
            engine,
            (_substitute, sides.dtype, is_unit),
            pieces(batch * width, threads),
            threads,
            views,
            batch * width,
        )
        return
    half = pieces(n // 2, PANEL) * PANEL
    first, second = (slice(half, None), slice(half)) if upper else (slice(half), slice(half, None))
    solve(engine, block(triangle, first, first), block(sides, first, _ALL), upper, is_unit)
    engine.subtract_product(
        block(sides, second, _ALL), block(triangle, second, first), block(sides, first, _ALL)
    )
    solve(engine, block(triangle, second, second), block(sides, second, _ALL), upper, is_unit)


def _factorize(
    engine: Engine, a: View, pivots: View | None, start: int, stop: int, end: int
) -> None:
    """The columns from ``start`` to ``stop``, updating those up to ``end``. Recursive (Toledo)."""
    batch, rows, _ = a.layout.shape
    if stop - start > PANEL and batch * (rows - start) * (stop - start) * 64 <= engine.launch_cost:
        # So little work that the number of launches decides: update everything after each panel.
        for first in range(start, stop, PANEL):
            _factorize(engine, a, pivots, first, min(first + PANEL, stop), max(stop, end))
        return
    if stop - start > PANEL:
        middle = start + pieces((stop - start) // 2, PANEL) * PANEL
        _factorize(engine, a, pivots, start, middle, stop)
        _factorize(engine, a, pivots, middle, stop, stop)
    else:
        recipe = _cholesky_panel if pivots is None else _lu_panel, a.dtype
        views, threads = (
            [a] if pivots is None else [a, pivots],
            threads_for(engine, (rows - start) * (stop - start)),
        )
        run(engine, recipe, batch, threads, views, start, stop)
    if end > stop:
        done, below, right = slice(start, stop), slice(stop, None), slice(stop, end)
        if pivots is None:
            factor = transposed(block(a, right, done))
            engine.subtract_product(block(a, below, right), block(a, below, done), factor, "right")
            return
        solve(engine, block(a, done, done), block(a, done, right), upper=False, is_unit=True)
        if rows > stop:
            engine.subtract_product(
                block(a, below, right), block(a, below, done), block(a, done, right)
            )


def lu(engine: Engine, a: View, steps: int, updated: int = 0) -> View:
    """Eliminates in ``steps`` columns, of all or the first ``updated``. Gives the rows exchanged."""
    pivots = engine.empty((a.layout.shape[0], steps, 1), int32)
    _factorize(engine, a, pivots, 0, steps, updated or a.layout.shape[2])
    return pivots


def cholesky(engine: Engine, a: View) -> None:
    """The factor replaces the lower triangle, and rubbish the rest."""
    _factorize(engine, a, None, 0, a.layout.shape[2], 0)
