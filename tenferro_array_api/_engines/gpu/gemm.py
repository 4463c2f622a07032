"""Batched matrix products in register tiles, for any dtype and strides."""

from __future__ import annotations

from typing import NamedTuple

from ... import _layout
from ..._dtypes import DType, int32
from ..._kernels import element, ir, reducers
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.program import LOAD, single_step
from ..._layout import pieces
from ..dense.matrices import Matrix, arguments, transposed
from ..engine import Engine, View
from .fused import THREADS

_QUAD = 4
_SIDE = 16  # threads along each side of a tile
_DEPTH = 16  # terms that pass through shared memory at once
_FULL_DEVICE = 256  # groups
_MAX_DEPTH = 1 << 16  # terms that one thread adds up


class _Operand(NamedTuple):
    quads: int  # of the tile's rows or columns in each thread
    is_deep: bool  # memory runs fastest along the summed axis
    conjugated: bool


class _Panel:
    """A slice of one operand's (row, depth) matrix on its way through shared memory."""

    def __init__(self, matrix: Matrix, how: _Operand, depth: int, first: Value) -> None:
        self._matrix, self._how = matrix, how
        quads = how.quads * _SIDE
        self._pitch = (quads + 1) * _QUAD
        self._shared = Elements(matrix.dtype, "shared", depth * self._pitch)
        self._places, thread = [], ir.thread_number()
        for number in (thread + n for n in range(0, quads * depth, THREADS)):
            quad, k = (
                (number // depth, number % depth)
                if how.is_deep
                else (number % quads, number // quads)
            )
            quad, k = quad % quads, k % depth
            rows = [
                ir.smaller(first + (quad * _QUAD + n).to(int32), matrix.rows - 1)
                for n in range(_QUAD)
            ]
            self._places.append((rows, k.to(int32), k * self._pitch + quad * _QUAD))
        zero = element.constant(0, matrix.dtype)
        self._fetched = [[Cell(zero) for _ in range(_QUAD)] for _ in self._places]

    def fetch(self, start: Value, stop: Value) -> None:
        for (rows, k, _), cells in zip(self._places, self._fetched):
            for row, cell in zip(rows, cells):
                cell.set(self._matrix[row, ir.smaller(start + k, stop - 1)])

    def share(self, start: Value, stop: Value) -> None:
        zero = element.constant(0, self._matrix.dtype)
        for (_, k, at), cells in zip(self._places, self._fetched):
            values = [element.choose(start + k < stop, cell.get(), zero) for cell in cells]
            self._shared.store(
                at, [element.conjugate(v) if self._how.conjugated else v for v in values]
            )

    def read(self, k: int, lane: Value) -> list[Element]:
        starts = [
            lane * _QUAD + (k * self._pitch + q * _SIDE * _QUAD) for q in range(self._how.quads)
        ]
        return [value for at in starts for value in self._shared.load(at, _QUAD)]


def _multiply(dtype: DType, depth: int, left: _Operand, right: _Operand, subtracts: bool) -> None:
    ir.trust()
    splits, split_depth, split_step = (ir.parameter(int32) for _ in range(3))
    a, b, c = (Matrix(dtype) for _ in range(3))
    height, width, group = (
        left.quads * _SIDE * _QUAD,
        right.quads * _SIDE * _QUAD,
        ir.group_number().to(int32),
    )
    across, down = (c.columns + (width - 1)) // width, (c.rows + (height - 1)) // height
    first_column, first_row, group = (
        group % across * width,
        group // across % down * height,
        group // across // down,
    )
    split = group % splits
    for matrix in (a, b, c):
        matrix.choose(group // splits)
    c.origin += split * split_step
    begin, stop = split * split_depth, ir.smaller((split + 1) * split_depth, a.columns)
    panels = _Panel(a, left, depth, first_row), _Panel(b, right, depth, first_column)
    # Each 32 threads cover 4 by 8 lanes, so that they share most of what they read.
    warp, within = ir.thread_number() // 32, ir.thread_number() % 32
    lanes = warp // 2 * 4 + within // 8, warp % 2 * 8 + within % 8
    zero = element.constant(0, dtype)
    totals = [[Cell(zero) for _ in range(right.quads * _QUAD)] for _ in range(left.quads * _QUAD)]
    for panel in panels:
        panel.fetch(begin, stop)
    with ir.count(begin, stop, depth) as start:
        for panel in panels:
            panel.share(start, stop)
        ir.barrier()
        for panel in panels:
            panel.fetch(start + depth, stop)
        sums = [[cell.get() for cell in row] for row in totals]
        for k in range(depth):
            xs, ys = (panel.read(k, lane) for panel, lane in zip(panels, lanes))
            sums = [[element.mad(x, y, s) for y, s in zip(ys, row)] for x, row in zip(xs, sums)]
        for cells, row in zip(totals, sums):
            for cell, value in zip(cells, row):
                cell.set(value)
        ir.barrier()

    def place(first: Value, lane: Value, n: int) -> Value:
        return first + lane.to(int32) * _QUAD + (n // _QUAD * _SIDE * _QUAD + n % _QUAD)

    for i, cells in enumerate(totals):
        for j, cell in enumerate(cells):
            row_at, column_at = place(first_row, lanes[0], i), place(first_column, lanes[1], j)
            with ir.when((row_at < c.rows) & (column_at < c.columns)):
                c[row_at, column_at] = (
                    c[row_at, column_at] - cell.get() if subtracts else cell.get()
                )


def multiply(
    engine: Engine,
    target: View,
    left: View,
    right: View,
    subtracts: bool = False,
    conjugates: str = "",
) -> None:
    """Of three-dimensional views. ``conjugates`` names an operand, "left" or "right"."""
    (batch, m, n), k, dtype = target.layout.shape, left.layout.shape[2], target.dtype
    quads = 2 if dtype.itemsize <= 4 and batch * (m // 128) * (n // 128) >= _FULL_DEVICE // 2 else 1
    side, depth = quads * _SIDE * _QUAD, _DEPTH // (2 if dtype.itemsize > 8 else 1)
    tiles = batch * pieces(m, side) * pieces(n, side)
    # Few tiles over a long sum are split along it, and the parts are added afterwards.
    wanted = 1 if subtracts else min(_FULL_DEVICE // tiles, k // 512)
    split_depth = pieces(pieces(k, max(1, wanted, pieces(k, _MAX_DEPTH))), depth) * depth
    splits = pieces(k, split_depth)
    parts = engine.empty((splits, batch, m, n), dtype) if splits > 1 else target
    written = parts._replace(layout=_layout.dense((batch, m, n))) if splits > 1 else target
    operands = left, transposed(right)
    ways = [
        _Operand(quads, abs(x.layout.strides[2]) == 1, conjugates == name and dtype.kind == "c")
        for x, name in zip(operands, ("left", "right"))
    ]
    recipe = _multiply, dtype, depth, *ways, subtracts
    buffers, values = arguments(*operands, written)
    engine.dispatch(
        recipe,
        tiles * splits,
        buffers,
        splits,
        split_depth,
        batch * m * n,
        *values,
        threads=THREADS,
    )
    if splits > 1:
        layouts = parts.layout, _layout.broadcast("", target.layout, parts.layout.shape)
        program = single_step(reducers.reducer("sum", dtype), (LOAD, dtype))
        with engine.lock:
            engine.run(
                program, layouts, (0,), [parts.buffer, target.buffer], [0, target.offset], []
            )
