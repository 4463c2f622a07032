"""Elimination on stacks of tiny matrices, with one matrix in each lane of a vector."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, int64
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements, choose
from ..._kernels.ir import Operand, Value
from ..._kernels.math import floats
from ..engine import Engine, View

MAX_SIDE = 24
_LANES = 16
_GROUP_WORK = 1 << 16


class _Work:
    """Each lane's matrix, with its right sides beside it."""

    def __init__(self, dtype: DType) -> None:
        self.rows, self.columns = ir.parameter(int64), ir.parameter(int64)
        self._elements = Elements(dtype, "local", 2 * MAX_SIDE**2 * _LANES)

    def _position(self, place: tuple[Value, Operand]) -> Value:
        return (place[0] * self.columns + place[1]) * _LANES

    def __getitem__(self, place: tuple[Value, Operand]) -> Element:
        return self._elements.load(self._position(place), 1, ir.Lanes(_LANES, 1))[0]

    def __setitem__(self, place: tuple[Value, Operand], value: Element) -> None:
        self._elements.store(self._position(place), [value], ir.Lanes(_LANES, 1))

    def subtract_row(self, row: Value, factor: Element, other: Value, start: Value) -> None:
        with ir.count(start, self.columns) as k:
            self[row, k] = element.mad(-factor, self[other, k], self[row, k])


class _Stack:
    """Making it declares its array and parameters."""

    def __init__(self, dtype: DType) -> None:
        self._elements = Elements(dtype)
        self._origin, self._between, self._down, self._across = (
            ir.parameter(int64) for _ in range(4)
        )

    def _at(self, first: Value, row: Value, column: Operand) -> Value:
        return self._origin + first * self._between + row * self._down + self._across * column

    def load(self, first: Value, active: Value, row: Value, column: Value) -> Element:
        lanes = ir.Lanes(_LANES, self._between, active)
        return self._elements.load(self._at(first, row, column), 1, lanes)[0]

    def store(self, first: Value, active: Value, row: Value, column: Operand, x: Element) -> None:
        lanes = ir.Lanes(_LANES, self._between, active)
        self._elements.store(self._at(first, row, column), [x], lanes)


@contextlib.contextmanager
def _places(rows: Value, columns: Value) -> Iterator[tuple[Value, Value]]:
    with ir.count(0, rows) as row, ir.count(0, columns) as column:
        yield row, column


def _eliminate_column(a: _Work, j: Value, dtype: DType) -> Element:
    """With partial pivoting. Gives the pivot, negated for each exchange of rows."""
    is_negated, zero = Cell(ir.constant(False, dtypes.bool_), _LANES), element.constant(0, dtype)
    with ir.count(j + 1, a.rows) as i:
        is_larger = element.pivot_size(a[i, j]) > element.pivot_size(a[j, j])
        is_negated.set(is_negated.get() ^ is_larger)
        with ir.when(ir.any_lane(is_larger)), ir.count(j, a.columns) as k:
            upper, lower = a[j, k], a[i, k]
            a[j, k], a[i, k] = choose(is_larger, lower, upper), choose(is_larger, upper, lower)
    pivot = a[j, j]
    with ir.count(j + 1, a.rows) as i:
        a.subtract_row(i, choose(pivot == zero, a[i, j], a[i, j] / pivot), j, j + 1)
    return choose(is_negated.get(), -pivot, pivot)


def _substitute_back(a: _Work) -> None:
    with ir.count(0, a.rows) as step:
        j = a.rows - 1 - step
        with ir.count(a.rows, a.columns) as k:
            a[j, k] = a[j, k] / a[j, j]
        with ir.count(0, j) as i:
            a.subtract_row(i, a[i, j], j, a.rows)


def _cholesky_column(a: _Work, j: Value, dtype: DType) -> Element:
    """Gives the diagonal element, or zero if the matrix is not positive definite."""
    square = element.parts(a[j, j])[0]
    root = ir.select(square <= 0, 0, floats.sqrt(square))
    a[j, j] = element.cast(root, dtype)
    with ir.count(j + 1, a.rows) as i:
        a[i, j], a[j, i] = a[i, j] / root, element.constant(0, dtype)
        with ir.count(j + 1, i + 1) as k:
            a[i, k] = element.mad(-a[i, j], element.conjugate(a[k, j]), a[i, k])
    return element.cast(root, dtype)


def _kernel(name: str, dtype: DType) -> None:
    """Its stacks: the operands, the pivots, and unless only those are wanted, the result."""
    matrices, sides = _Stack(dtype), _Stack(dtype) if name == "solve" else None
    pivots, result = _Stack(dtype), None if name == "pivots" else _Stack(dtype)
    a, count, tile = _Work(dtype), ir.parameter(int64), ir.parameter(int64)
    n, start = a.rows, ir.group_number().to(int64) * tile
    step = _cholesky_column if name == "cholesky" else _eliminate_column
    with ir.count(start, ir.smaller(start + tile, count), _LANES) as first:
        own = first, ir.smaller(count - first, _LANES)
        with _places(n, n) as place:
            a[place] = matrices.load(*own, *place)
        with _places(n, a.columns - n) as (i, k):
            a[i, n + k] = sides.load(*own, i, k) if sides else element.cast(i == k, dtype)
        with ir.count(0, n) as j:
            pivots.store(*own, j, 0, step(a, j, dtype))
        if result is not None:
            skipped = n.like(0) if name == "cholesky" else n
            if name != "cholesky":
                _substitute_back(a)
            with _places(n, a.columns - skipped) as (i, k):
                result.store(*own, i, k, a[i, skipped + k])


def flattened(operands: tuple[View, ...]) -> list[View] | None:
    """With one axis for the stack, if the matrices are tiny and many, and strides allow it."""
    found = []
    for view in operands:
        *stack, rows, columns = view.layout.shape
        layout = _layout.reshaped(view.layout, (math.prod(stack), rows, columns))
        if layout is None or max(rows, columns) > MAX_SIDE or layout.shape[0] < 4 * _LANES:
            return None
        found.append(view._replace(layout=layout))
    return found


def run(engine: Engine, name: str, operands: list[View]) -> list[View]:
    """The pivots, of which one is zero where a matrix fails; then the inv, solve or cholesky."""
    (count, n, _), dtype = operands[0].layout.shape, operands[0].dtype
    outputs = [engine.empty((count, n, 1), dtype)]
    outputs += [] if name == "pivots" else [engine.empty(operands[-1].layout.shape, dtype)]
    columns = n + operands[-1].layout.shape[2] * (name in ("inv", "solve"))
    tile = _LANES * _layout.pieces(_GROUP_WORK // _LANES, n * n * columns)
    views = operands + outputs
    where = [number for view in views for number in (view.offset, *view.layout.strides)]
    buffers, groups = [view.buffer for view in views], _layout.pieces(count, tile)
    engine.dispatch(
        (_kernel, name, dtype), groups, buffers, *where, n, columns, count, tile, threads=1
    )
    return outputs
