"""Jacobi's method, one-sided (Hestenes), for singular values and for Hermitian eigenvalues.

Pairs of rows of G and W are rotated alike, W starting as the identity. For singular values the
aim is that G Gᴴ be diagonal; for eigenvalues, G Wᴴ. A workgroup takes two blocks of rows and
rotates every pair among them, and the blocks meet each other in a round-robin tournament.
"""

from __future__ import annotations

import numpy as np

from ... import _dtypes as dtypes
from ..._dtypes import DType, int32
from ..._kernels import element, ir, workgroup
from ..._kernels.element import Cell, conjugate, mad
from ..._kernels.ir import Value, select
from ..._kernels.math import floats
from ..._layout import pieces, power_of_two_above
from ..engine import Engine, View
from .matrices import Matrix, run, sync, thread

MAX_SWEEPS = 80
_BLOCK = 4


def _opponents(players: Value, round_: Value, table: Value) -> tuple[Value, Value]:
    """In a tournament of an even number of players."""
    last = players - 1
    return (round_ + table) % last, select(table == 0, last, (round_ + last - table) % last)


def _rotate(dtype: DType, is_hermitian: bool) -> None:
    g, w, changed = Matrix(dtype), Matrix(dtype), Matrix(int32)
    blocks, round_, real = ir.parameter(int32), ir.parameter(int32), dtypes.component(dtype)
    tolerance, group, lanes = (
        ir.parameter(real),
        ir.group_number().to(int32),
        ir.group_size() // _BLOCK,
    )
    for matrix in (g, w):
        matrix.choose(group // (blocks >> 1))
    first_block, second_block = _opponents(blocks, round_, group % (blocks >> 1))
    lane, table = thread() % lanes, thread() // lanes
    # Pairs within a block meet in a sweep's first round only.
    with ir.count(0, select(round_ == 0, 2 * _BLOCK - 1, round_.like(_BLOCK))) as step:
        across = table, (table + step) % _BLOCK + _BLOCK
        everyone = _opponents(step.like(2 * _BLOCK), step, table)
        local = [select(round_ == 0, a, b) for a, b in zip(everyone, across)]
        rows = [select(n < _BLOCK, first_block, second_block) * _BLOCK + n % _BLOCK for n in local]
        exists = (rows[0] < g.rows) & (rows[1] < g.rows)
        p, q = (ir.smaller(row, g.rows - 1) for row in rows)
        sums = [Cell(element.constant(0, of)) for of in (real, real, dtype)]
        with ir.count(lane, g.columns, lanes) as k, ir.loosely():
            x, y = g[p, k], g[q, k]
            u, v = (w[p, k], w[q, k]) if is_hermitian else (x, y)
            crossed = x * conjugate(v)
            crossed = (crossed + conjugate(y) * u) * 0.5 if is_hermitian else crossed
            terms = element.parts(x * conjugate(u))[0], element.parts(y * conjugate(v))[0], crossed
            for cell, term in zip(sums, terms):
                cell.set(cell.get() + term)
        alpha, beta, gamma = workgroup.sum_across([cell.get() for cell in sums], lanes - 1)
        size = floats.hypot(*element.parts(gamma)) if dtype.kind == "c" else abs(gamma)
        if is_hermitian:
            matters = size > tolerance * (abs(alpha) + abs(beta) + 1)
        else:
            negligible = ir.smaller(alpha, beta) < float(np.finfo(real).eps) ** 2 * 1e-4
            matters = (size > tolerance * floats.sqrt(alpha) * floats.sqrt(beta)) & ~negligible
        with ir.when(exists & matters):
            zeta = (beta - alpha) / (size * 2)
            tangent = floats.copysign(1 / (abs(zeta) + floats.hypot(zeta, zeta.like(1))), zeta)
            cosine = 1 / floats.sqrt(tangent * tangent + 1)
            sine = gamma / size * (tangent * cosine)
            # Rutishauser's form: a cosine rounded to 1 would lengthen the rows a little each time.
            shrink = element.magnitude_squared(sine) / (cosine + 1)
            changed[0, 0] = step.like(1)
            with ir.count(lane, g.columns, lanes) as k, ir.loosely():
                for matrix, x, y in [(m, m[p, k], m[q, k]) for m in (g, w)]:
                    matrix[p, k] = x - mad(sine, y, x * shrink)
                    matrix[q, k] = y + mad(conjugate(sine), x, -(y * shrink))
        sync()


def diagonalize(engine: Engine, g: View, w: View, is_hermitian: bool) -> bool:
    """Of square matrices whose largest entries are about 1. Gives whether it converged."""
    batch, n, _ = g.layout.shape
    blocks = pieces(n, 2 * _BLOCK) * 2
    threads = min(engine.max_threads, _BLOCK * min(128, max(8, power_of_two_above(n) // 8)))
    tolerance = float(np.finfo(g.dtype).eps) * (1 if is_hermitian else 1 + n**0.25)
    changed = engine.empty((1, 1, 1), int32)
    for _ in range(MAX_SWEEPS):
        with engine.lock:
            changed = changed._replace(buffer=engine.upload(np.zeros(1, np.int32)))
            for round_ in range(blocks - 1):
                recipe = _rotate, g.dtype, is_hermitian
                run(
                    engine,
                    recipe,
                    batch * blocks // 2,
                    threads,
                    [g, w, changed],
                    blocks,
                    round_,
                    tolerance,
                )
            if not engine.download(changed.buffer, int32, 0, 1)[0]:
                return True
    return False
