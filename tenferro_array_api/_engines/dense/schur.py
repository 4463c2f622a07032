"""The complex Schur form by Givens rotations and the shifted QR iteration, and its eigenvectors.

One workgroup takes one matrix. Each launch does a bounded amount of work and saves its state.
"""

from __future__ import annotations

import numpy as np

from ..._dtypes import DType, int32
from ..._kernels import element, ir
from ..._kernels.element import Cell, Complex, choose, conjugate
from ..._kernels.ir import Value, select
from ..._kernels.math import complex_functions, floats
from ..._layout import dense, pieces
from ..engine import Engine, View
from .matrices import MAX_ROUNDS, Matrix, own_matrices, run, sync, thread, threads_for

MAX_ITERATIONS = 300  # for one eigenvalue
_MAX_THREADS = 256  # more would spend their time at the barriers


def _size(z: Complex) -> Value:
    return abs(z.real) + abs(z.imag)


def _similarity(
    h: Matrix, z: Matrix, k: Value, x: Complex, y: Complex, cleared: Value, last: Value
) -> None:
    """Rotate rows and columns k and k + 1 so that (x, y) loses y.

    That entry is in the column ``cleared``, if it is below k. Rows past ``last`` are zero there.
    """
    zero, one = element.constant(0, h.dtype), element.constant(1, h.dtype)
    boost = select(_size(x) + _size(y) < 2.0**-60, 2.0**60, x.real.like(1))
    x, y = x * boost, y * boost
    length = floats.hypot(*map(complex_functions.magnitude, (x, y)))
    is_needed = _size(y) > 0
    c, s = choose(is_needed, x / length, one), choose(is_needed, y / length, zero)
    sync()
    with ir.count(cleared + thread(), h.columns, ir.group_size()) as column, ir.loosely():
        upper, lower = h[k, column], h[k + 1, column]
        h[k, column] = conjugate(c) * upper + conjugate(s) * lower
        h[k + 1, column] = choose((column == cleared) & (cleared < k), zero, c * lower - s * upper)
    sync()
    for matrix, stop in ((h, last + 1), (z, z.rows)):
        with ir.count(thread(), stop, ir.group_size()) as row, ir.loosely():
            left, right = matrix[row, k], matrix[row, k + 1]
            matrix[row, k] = left * c + right * s
            matrix[row, k + 1] = right * conjugate(c) - left * conjugate(s)
    sync()


def _hessenberg(dtype: DType) -> None:
    h, z = own_matrices(dtype, dtype)
    start, stop, lowest, highest = (ir.parameter(int32) for _ in range(4))
    with ir.count(start, stop) as j, ir.count(lowest, ir.smaller(highest, h.rows - 2 - j)) as up:
        k = h.rows - 2 - up
        _similarity(h, z, k, h[k, j], h[k + 1, j], j, h.rows - 1)


def _shift(h: Matrix, last: Value, iterations: Value) -> Complex:
    """Wilkinson's, or now and then an arbitrary one that breaks a cycle."""
    a, b, c, d = h[last - 1, last - 1], h[last - 1, last], h[last, last - 1], h[last, last]
    scale = _size(a) + _size(b) + _size(c) + _size(d)
    half, product = (a - d) / scale * 0.5, (b / scale) * (c / scale)
    root = complex_functions.sqrt(half * half + product)
    divisor = half + choose((conjugate(half) * root).real < 0, -root, root)
    nearest = choose(_size(divisor) > 0, d - product / divisor * scale, d)
    return choose(iterations % 10 == 9, d + Complex(_size(c) * 0.75, _size(c) * 0.4), nearest)


def _iterate(dtype: DType) -> None:
    """Makes ``budget`` sweeps, or parts of sweeps, of at most ``reach`` rotations each.

    ``state`` holds the number of eigenvalues found, the iterations spent on the next, and the row
    at which a sweep was broken off, or zero.
    """
    h, z, state = own_matrices(dtype, dtype, int32)
    budget, reach, eps = ir.parameter(int32), ir.parameter(int32), float(np.finfo(dtype).eps)
    found, iterations, paused = cells = [Cell(state[0, n]) for n in range(3)]
    with ir.count(0, budget):
        last, resumed = h.rows - 1 - found.get(), paused.get()
        ir.leave_unless(last > 0)
        start = Cell(select(resumed > 0, 0, last))
        with ir.loop():
            k = start.get()
            above = ir.larger(k - 1, 0)
            beside = _size(h[above, above]) + _size(h[k, k])
            ir.leave_unless((k > 0) & (_size(h[k, above]) > (beside + eps) * eps))
            start.set(k - 1)
        first, spent = start.get(), iterations.get()
        sync()
        with ir.when(first > 0):
            h[first, first - 1] = element.constant(0, dtype)
        shift = _shift(h, last, spent)
        begin = ir.larger(first, resumed)
        end = ir.smaller(begin + reach, last)
        with ir.count(begin, end) as k:
            column = ir.larger(k - 1, first)
            x = choose(k == first, h[k, k] - shift, h[k, column])
            _similarity(h, z, k, x, h[k + 1, column], column, ir.smaller(k + 2, last))
        found.set(found.get() + (first == last).to(int32))
        iterations.set(select(first == last, 0, spent + (end == last).to(int32)))
        paused.set(select(end < last, end, 0))
    sync()
    for n, cell in enumerate(cells):
        state[0, n] = cell.get()


def _triangular_eigenvectors(dtype: DType) -> None:
    """One workgroup solves for one row of ``y``, which starts as the identity."""
    t, y = Matrix(dtype), Matrix(dtype)
    group, size = ir.group_number().to(int32), ir.group_size()
    k, eps = group % t.rows, float(np.finfo(dtype).eps)
    for matrix in (t, y):
        matrix.choose(group // t.rows)
    value = t[k, k]
    least = ir.larger(_size(value), eps) * eps
    with ir.count(ir.parameter(int32), ir.smaller(k + 1, ir.parameter(int32))) as step:
        j = k - step
        gap = value - t[j, j]
        gap = choose(_size(gap) < least, element.cast(least, dtype), gap)
        solved = choose(j == k, y[k, j], y[k, j] / gap)
        # A defective matrix makes the solution grow without bound.
        shrink = 1 / ir.larger(_size(solved), 1)
        sync()
        with ir.count(thread(), k + 1, size) as i:
            updated = element.mad(t[i, j], solved, y[k, i])
            y[k, i] = choose(i < j, updated, choose(i == j, solved, y[k, i])) * shrink
        sync()


def _launch_shape(engine: Engine, n: int) -> tuple[int, int]:
    """The threads of a group, and the rotations or other steps that it may make in one launch."""
    threads = min(_MAX_THREADS, threads_for(engine, 4 * n))
    # A rotation has three loops, and a share in two more. Leaving a loop takes a round too.
    return threads, MAX_ROUNDS // (3 * (pieces(n, threads) + 1) + 2)


def triangularize(engine: Engine, h: View, z: View) -> bool:
    """Of matrices whose largest entries are about 1; ``z`` starts as the identity."""
    batch, n, _ = h.layout.shape
    threads, reach = _launch_shape(engine, n)
    sweeps = max(1, reach // n)
    for start in range(0, n - 2, sweeps):
        for lowest in range(0, n - 2 - start, reach):
            bounds = start, min(start + sweeps, n - 2), lowest, lowest + reach
            run(engine, (_hessenberg, h.dtype), batch, threads, [h, z], *bounds)
    with engine.lock:
        zeros = engine.upload(np.zeros(3 * batch, np.int32))
        state = View(zeros, int32, dense((batch, 1, 3)))
        while True:
            budget = min(sweeps, MAX_ITERATIONS)
            run(engine, (_iterate, h.dtype), batch, threads, [h, z, state], budget, reach)
            found, iterations, _ = engine.download(zeros, int32, 0, 3 * batch).reshape(-1, 3).T
            if found.min() == n - 1 or iterations.max() >= MAX_ITERATIONS:
                return bool(found.min() == n - 1)


def eigenvectors(engine: Engine, t: View, y: View) -> None:
    batch, n, _ = t.layout.shape
    threads, reach = _launch_shape(engine, n)
    for start in range(0, n, reach):
        recipe = _triangular_eigenvectors, t.dtype
        run(engine, recipe, batch * n, threads, [t, y], start, start + reach)
