"""A tall matrix with short rows times a vector.

Summing each row alone spends most of its time on bringing the lanes together. Here as many rows as
a vector has lanes share that work. BLAS is no substitute, since its threads and the team, which
runs the kernels before and after, would take each other's cores.
"""

from __future__ import annotations

import itertools

from ..._dtypes import DType, int64
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces, power_of_two_above
from ..engine import Engine, View
from .loops import Tiles

MAX_TERMS = 128  # of a row; beside more, a fused sum's last steps cost little
MIN_SIZE = 1 << 18  # elements; BLAS takes fewer on one thread, and needs no compiling
# Beyond the cache a fused sum is as quick, and other kernels can share its pass over the matrix.
MAX_SIZE = 1 << 22
_TILE = 1 << 15  # elements


def _lane_totals(vectors: list[ir.Value]) -> ir.Value:
    """Lane n is the sum of the nth vector's lanes. There are as many vectors as lanes."""
    while middle := len(vectors) // 2:
        halves = map(ir.interleaved, vectors[:middle], vectors[middle:])
        vectors = [lower + upper for lower, upper in halves]
    return vectors[0]


def _multiply(dtype: DType, lanes: int) -> None:
    matrix, vector, result = (Elements(dtype) for _ in range(3))
    first, down, start, terms, height = (ir.parameter(int64) for _ in range(5))
    rows, whole = Tiles().cut([height]), ir.Lanes(lanes, 1)
    with ir.count(*rows, lanes) as wanted:
        top = ir.smaller(wanted, height - lanes)  # the last vector repeats some rows
        origins = list(itertools.accumulate([down] * (lanes - 1), initial=first + top * down))
        sums = [ir.Variable(ir.constant(0, dtype), lanes) for _ in origins]

        def add(column: ir.Value, reading: ir.Lanes) -> None:
            (factors,) = vector.load(start + column, 1, reading)
            for total, origin in zip(sums, origins):
                (row,) = matrix.load(origin + column, 1, reading)
                total.set(ir.mad(row, factors, total.get()))

        with ir.count(0, filled := terms & -lanes, lanes) as column:
            add(column, whole)
        with ir.when(filled < terms):
            add(filled, whole._replace(active=terms - filled))
        totals = _lane_totals([total.get() for total in sums])
        result.store(top, [totals], whole)


def suits(left: View, right: View) -> bool:
    layout = left.layout
    if layout.size < MIN_SIZE or layout.rank != 2 or left.dtype.kind != "f":
        return False
    is_contiguous = layout.strides[1] == right.layout.strides[0] == 1
    return is_contiguous and layout.shape[1] == right.layout.size <= MAX_TERMS


def multiply(engine: Engine, matrix: View, column: View, result: View, vector_bytes: int) -> None:
    (height, terms), dtype = matrix.layout.shape, matrix.dtype
    lanes = min(vector_bytes // dtype.itemsize, power_of_two_above(terms))
    rows = pieces(_TILE, terms * lanes) * lanes
    given = matrix.offset, matrix.layout.strides[0], column.offset, terms, height, rows
    buffers = [matrix.buffer, column.buffer, result.buffer]
    engine.dispatch((_multiply, dtype, lanes), pieces(height, rows), buffers, *given, threads=1)
