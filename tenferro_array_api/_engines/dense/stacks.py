"""Elimination on stacks of tiny matrices, with one in each lane of a vector or thread of a GPU."""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Iterator

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, int32
from ..._kernels import element, exponents, ir
from ..._kernels.element import Cell, Element, Elements, choose
from ..._kernels.ir import Operand, Value
from ..._kernels.math import floats
from ..._layout import Shape
from ..engine import Engine, View
from .determinant import Product

ROUTINES = frozenset(["inv", "solve", "cholesky", "det", "slogdet"])
_LANES, _LANE_SIDE = 16, 24
_THREADS, _THREAD_SIDE = 64, 8
_MANY = 64  # matrices
_GROUP_WORK = 1 << 16


class Outcome(enum.IntEnum):
    """Of an elimination. A stack has the highest of its matrices'."""

    SOUND = 0
    DOUBTFUL = 1  # the pivots are extreme or the solution is not finite, so scaling may matter
    FAILED = 2  # a pivot is zero, or for Cholesky's factor not positive and finite


class _Work:
    """Each lane's matrix, with its right sides beside it."""

    def __init__(self, dtype: DType, index: DType, shape: Shape | None) -> None:
        """A thread can keep a matrix in registers if its ``shape`` is known."""
        self.rows, self.columns = ir.parameter(index), ir.parameter(index)
        self.lanes, size = _LANES, 2 * _LANE_SIDE**2 * _LANES
        if shape is not None:
            self.rows, self.columns = (ir.constant(extent, index) for extent in shape)
            self.lanes, size = 1, math.prod(shape)
        self._elements = Elements(dtype, "local", size)

    def _position(self, place: tuple[Value, Operand]) -> Value:
        return (place[0] * self.columns + place[1]) * self.lanes

    def __getitem__(self, place: tuple[Value, Operand]) -> Element:
        return self._elements.load(self._position(place), 1, ir.Lanes(self.lanes, 1))[0]

    def __setitem__(self, place: tuple[Value, Operand], value: Element) -> None:
        self._elements.store(self._position(place), [value], ir.Lanes(self.lanes, 1))

    def subtract_row(self, row: Value, factor: Element, other: Value, start: Value) -> None:
        with ir.count(start, self.columns) as k:
            self[row, k] = element.mad(-factor, self[other, k], self[row, k])


class _Stack:
    """Making it declares its array and parameters."""

    def __init__(self, dtype: DType, index: DType, lanes: int) -> None:
        self._elements, self._lanes = Elements(dtype), lanes
        self._origin, self._between, self._down, self._across = (
            ir.parameter(index) for _ in range(4)
        )

    def _at(self, first: Value, row: Value, column: Operand) -> Value:
        return self._origin + first * self._between + row * self._down + self._across * column

    def load(self, first: Value, active: Value, row: Value, column: Value) -> Element:
        lanes = ir.Lanes(self._lanes, self._between, active)
        return self._elements.load(self._at(first, row, column), 1, lanes)[0]

    def store(self, first: Value, active: Value, row: Value, column: Operand, x: Element) -> None:
        lanes = ir.Lanes(self._lanes, self._between, active)
        self._elements.store(self._at(first, row, column), [x], lanes)


@contextlib.contextmanager
def _places(rows: Value, columns: Value) -> Iterator[tuple[Value, Value]]:
    with ir.count(0, rows) as row, ir.count(0, columns) as column:
        yield row, column


def _eliminate_column(a: _Work, j: Value, dtype: DType) -> Element:
    """With partial pivoting. Gives the pivot, negated for each exchange of rows."""
    is_negated, zero = Cell(ir.constant(False, dtypes.bool_), a.lanes), element.constant(0, dtype)
    with ir.count(j + 1, a.rows) as i:
        size = element.pivot_size(a[i, j])
        is_larger = (size > element.pivot_size(a[j, j])) | ir.isnan(size)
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
    root = ir.select((square > 0) & floats.isfinite(square), floats.sqrt(square), 0)
    a[j, j] = element.cast(root, dtype)
    with ir.count(j + 1, a.rows) as i:
        a[i, j], a[j, i] = a[i, j] / root, element.constant(0, dtype)
        with ir.count(j + 1, i + 1) as k:
            a[i, k] = element.mad(-a[i, j], element.conjugate(a[k, j]), a[i, k])
    return element.cast(root, dtype)


def _row_exponent(a: _Work, i: Value) -> Value:
    largest = Cell(element.pivot_size(a[i, 0]))
    with ir.count(1, a.rows) as k:
        largest.set(ir.larger(largest.get(), element.pivot_size(a[i, k])))
    return exponents.exponent(largest.get())


def _determinant(a: _Work, dtype: DType) -> list[Element]:
    """Its mantissa and exponent."""
    product, bounds = (
        Product(dtype, a.lanes),
        exponents.bounds(lambda i: _row_exponent(a, i), a.rows),
    )
    is_needed = exponents.row_lift(dtype, bounds[0], *bounds) != 0
    is_needed |= exponents.row_lift(dtype, bounds[1], *bounds) != 0
    with ir.when(ir.any_lane(is_needed)), ir.count(0, a.rows) as i:
        lift = exponents.row_lift(dtype, _row_exponent(a, i), *bounds)
        product.exponent.set(product.exponent.get() - lift)
        with ir.count(0, a.rows) as k:
            a[i, k] = exponents.shifted(a[i, k], lift)
    with ir.count(0, a.rows) as j:
        product.multiply(_eliminate_column(a, j, dtype))
    return [product.mantissa.get(), product.exponent.get()]


def _factor_or_solve(a: _Work, is_cholesky: bool, dtype: DType) -> Value:
    """Gives the `Outcome`."""
    outcome, zero = (
        Cell(ir.constant(int(Outcome.SOUND), int32), a.lanes),
        element.constant(0, dtype),
    )

    def note(holds: Value, problem: Outcome) -> None:
        outcome.set(ir.select(holds, ir.larger(outcome.get(), int(problem)), outcome.get()))

    with ir.count(0, a.rows) as j:
        pivot = (_cholesky_column if is_cholesky else _eliminate_column)(a, j, dtype)
        note(~exponents.is_moderate(pivot), Outcome.DOUBTFUL)
        note(pivot == zero, Outcome.FAILED)
    if not is_cholesky:
        _substitute_back(a)
        # The first row is solved last, from all the others.
        with ir.count(a.rows, a.columns) as k:
            note(~floats.isfinite(element.pivot_size(a[k.like(0), k])), Outcome.DOUBTFUL)
    found: Value = outcome.get()
    return found


def _kernel(name: str, dtype: DType, index: DType, shape: Shape | None) -> None:
    """Its stacks: the operands, then the results of `run`."""
    a, count, tile = _Work(dtype, index, shape), ir.parameter(index), ir.parameter(index)
    kind = dtype, index, a.lanes
    matrices, sides = _Stack(*kind), _Stack(*kind) if name == "solve" else None
    result, integers = _Stack(*kind), _Stack(int32, index, a.lanes)
    n, start = a.rows, ir.group_number().to(index) * tile
    mine, stop = start + ir.thread_number().to(index), ir.smaller(start + tile, count)
    with ir.count(mine, stop, a.lanes * ir.group_size()) as first:
        own = first, ir.smaller(count - first, a.lanes)
        with _places(n, n) as place:
            a[place] = matrices.load(*own, *place)
        with _places(n, a.columns - n) as (i, k):
            a[i, n + k] = sides.load(*own, i, k) if sides else element.cast(i == k, dtype)
        if name == "det":
            for stack, part in zip((result, integers), _determinant(a, dtype)):
                stack.store(*own, n.like(0), 0, part)
        else:
            integers.store(*own, n.like(0), 0, _factor_or_solve(a, name == "cholesky", dtype))
            skipped = n.like(0) if name == "cholesky" else n
            with _places(n, a.columns - skipped) as (i, k):
                result.store(*own, i, k, a[i, skipped + k])


def suit(engine: Engine, *shapes: Shape) -> bool:
    """Whether the matrices are tiny and many."""
    side = _THREAD_SIDE if engine.is_gpu else _LANE_SIDE
    return all(max(s[-2:]) <= side and math.prod(s[:-2]) >= _MANY for s in shapes)


def run(engine: Engine, name: str, operands: list[View]) -> list[View]:
    """The inv, solve or cholesky and each `Outcome`; or for det, mantissas and exponents."""
    (count, n, _), dtype = operands[0].layout.shape, operands[0].dtype
    result = engine.empty((count, 1, 1) if name == "det" else operands[-1].layout.shape, dtype)
    outputs = [result, engine.empty((count, 1, 1), int32)]
    columns = n + operands[-1].layout.shape[2] * (name in ("inv", "solve"))
    shape, threads, tile = None, 1, _LANES * _layout.pieces(_GROUP_WORK // _LANES, n * n * columns)
    if engine.is_gpu:
        shape, threads, tile = (n, columns), _THREADS, _THREADS
    views, recipe = operands + outputs, (_kernel, name, dtype, engine.index_dtype, shape)
    where = [number for view in views for number in (view.offset, *view.layout.strides)]
    buffers, groups = [view.buffer for view in views], _layout.pieces(count, tile)
    engine.dispatch(recipe, groups, buffers, n, columns, count, tile, *where, threads=threads)
    return outputs
