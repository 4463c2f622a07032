"""Blocked, right-looking LU and Cholesky factorizations, and triangular solves. All in place."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ... import _dtypes as dtypes
from ..._dtypes import DType, int32
from ..._kernels import element, ir, reducers, workgroup
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._layout import pieces
from ..engine import Engine, View
from .matrices import (
    MAX_ROUNDS,
    PANEL,
    Matrix,
    block,
    own_item,
    own_matrices,
    run,
    run_each,
    sync,
    thread,
    threads_for,
    transposed,
)

_ALL = slice(None)
_SEARCHED = 64  # rows that each thread compares, where many groups look for one pivot


@contextlib.contextmanager
def _rest_of_panel(a: Matrix, j: Value, stop: Value) -> Iterator[tuple[Value, Value]]:
    """This thread's share of the elements below and to the right of (j, j)."""
    across = min(PANEL, ir.group_size())
    with ir.count(j + 1 + thread() // across, a.rows, ir.group_size() // across) as row:
        with ir.count(j + 1 + thread() % across, stop, across) as column:
            yield row, column


def _best_row(
    a: Matrix, j: Value, start: Value, stop: Value, candidate: Callable[[Value], Value]
) -> Value:
    """Of the candidates with these numbers, the first that is NaN or largest in column ``j``."""
    largest, size = reducers.locator("argmax", dtypes.component(a.dtype), int32), ir.group_size()
    best = reducers.Accumulator(largest)
    with ir.count(start + thread(), stop, size) as number:
        row = candidate(number)
        best.add([element.pivot_size(a[row, j]), row])
    chosen: Value = workgroup.combine_across(best.total(), largest.combine, size - 1)[1]
    return chosen


def _lu_panel(dtype: DType) -> None:
    """Row exchanges span the whole matrix. ``pivots`` gets the row that each step took."""
    a, pivots = own_matrices(dtype, int32)
    start, stop, size = ir.parameter(int32), ir.parameter(int32), ir.group_size()
    with ir.count(start, stop) as j:
        pivots[j, 0] = chosen = _best_row(a, j, j, a.rows, lambda row: row)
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


def _nominate(dtype: DType) -> None:
    """Each group finds the best pivot in its share of the rows."""
    a, nominees, j = Matrix(dtype), Matrix(int32), ir.parameter(int32)
    group, share = ir.group_number().to(int32), _SEARCHED * ir.group_size()
    for matrix in (a, nominees):
        matrix.choose(group // nominees.rows)
    own = group % nominees.rows
    start = j + own * share
    nominees[own, 0] = _best_row(a, j, start, ir.smaller(start + share, a.rows), lambda row: row)


def _elect(dtype: DType) -> None:
    a, nominees, pivots = own_matrices(dtype, int32, int32)
    j = ir.parameter(int32)
    pivots[j, 0] = _best_row(a, j, j.like(0), nominees.rows, lambda number: nominees[number, 0])


def _exchange(dtype: DType) -> None:
    """Each thread makes the row exchanges of some steps in one column."""
    a, pivots, start, stop = Matrix(dtype), Matrix(int32), ir.parameter(int32), ir.parameter(int32)
    with own_item() as number:
        column = number % a.columns
        for matrix in (a, pivots):
            matrix.choose(number // a.columns)
        with ir.count(start, stop) as j:
            chosen = pivots[j, 0]
            a[j, column], a[chosen, column] = a[chosen, column], a[j, column]


def _eliminate_rows(dtype: DType) -> None:
    """Each thread takes one of the rows below the pivot, which is the first element."""
    a = Matrix(dtype)
    with own_item() as number:
        a.choose(number // (a.rows - 1))
        row, pivot = number % (a.rows - 1) + 1, a[0, 0]
        factor = element.choose(pivot == element.constant(0, dtype), a[row, 0], a[row, 0] / pivot)
        a[row, 0] = factor
        with ir.count(1, a.columns) as column:
            a[row, column] = element.mad(-factor, a[0, column], a[row, column])


def exchange_rows(engine: Engine, a: View, pivots: View, steps: range) -> None:
    batch, _, columns = a.layout.shape
    for start in steps[::MAX_ROUNDS]:
        stop = min(start + MAX_ROUNDS, steps.stop)
        run_each(engine, (_exchange, a.dtype), batch * columns, [a, pivots], start, stop)


def _lu_by_steps(engine: Engine, a: View, pivots: View, start: int, stop: int) -> None:
    """What `_lu_panel` does, with many groups for each matrix and so a launch for each step."""
    (batch, rows, _), threads = a.layout.shape, engine.max_threads
    for j in range(start, stop):
        shares = pieces(rows - j, _SEARCHED * threads)
        nominees = engine.empty((batch, shares, 1), int32)
        run(engine, (_nominate, a.dtype), batch * shares, threads, [a, nominees], j)
        run(engine, (_elect, a.dtype), batch, threads, [a, nominees, pivots], j)
        exchange_rows(engine, a, pivots, range(j, j + 1))
        if below := rows - j - 1:
            rest = block(a, slice(j, None), slice(j, stop))
            run_each(engine, (_eliminate_rows, a.dtype), batch * below, [rest])


def _panel(engine: Engine, a: View, pivots: View | None, start: int, stop: int) -> None:
    (batch, rows, columns), width = a.layout.shape, stop - start
    threads = threads_for(engine, (rows - start) * width)
    # A step takes 3 rounds for each PANEL threads' row of the update, and less than 1 to prepare it.
    rounds = width * pieces(4 * PANEL * (rows - start) + columns, threads)
    if pivots is None:  # a square that fits in memory is not that tall
        run(engine, (_cholesky_panel, a.dtype), batch, threads, [a], start, stop)
    elif engine.is_gpu and rounds > MAX_ROUNDS:
        _lu_by_steps(engine, a, pivots, start, stop)
    else:
        run(engine, (_lu_panel, a.dtype), batch, threads, [a, pivots], start, stop)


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
    with own_item() as number, contextlib.ExitStack() as rows:
        column, solved = number % sides.columns, []  # type: ignore[var-annotated]
        for matrix in (lower, sides):
            matrix.choose(number // sides.columns)
        if ir.target().emulates_float(dtype):
            return _substitute_in_loops(lower, sides, column, is_unit)
        for i in range(PANEL):
            rows.enter_context(ir.when(lower.rows > i))
            x = sides[i, column]
            for k, earlier in enumerate(solved):
                x = element.mad(-lower[i, k], earlier, x)
            solved.append(x if is_unit else x / lower[i, i])
            sides[i, column] = solved[-1]


def _substitute_in_loops(lower: Matrix, sides: Matrix, column: ir.Value, is_unit: bool) -> None:
    with ir.count(0, lower.rows) as i:
        x = element.Cell(sides[i, column])
        with ir.count(0, i) as k:
            x.set(element.mad(-lower[i, k], sides[k, column], x.get()))
        sides[i, column] = x.get() if is_unit else x.get() / lower[i, i]


def solve(engine: Engine, triangle: View, sides: View, upper: bool, is_unit: bool = False) -> None:
    """Halves the triangle until it is small, so that most of the work is in large products."""
    batch, n, width = sides.layout.shape
    if n <= PANEL:
        order = slice(None, None, -1) if upper else _ALL
        views = [block(triangle, order, order), block(sides, order, _ALL)]
        run_each(engine, (_substitute, sides.dtype, is_unit), batch * width, views)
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
        _panel(engine, a, pivots, start, stop)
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


def lu(engine: Engine, a: View, steps: int) -> View:
    """Eliminates in the first ``steps`` columns. Gives the rows exchanged."""
    pivots = engine.empty((a.layout.shape[0], steps, 1), int32)
    _factorize(engine, a, pivots, 0, steps, a.layout.shape[2])
    return pivots


def cholesky(engine: Engine, a: View) -> None:
    """The factor replaces the lower triangle, and rubbish the rest."""
    _factorize(engine, a, None, 0, a.layout.shape[2], 0)
