"""Stacks of matrices as three-dimensional views, on the host and inside kernels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ... import _layout
from ..._dtypes import DType, int32
from ..._kernels import ir
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Operand, Value
from ...errors import ResourceLimitError
from ..engine import Buffer, Engine, View

PANEL = 16  # columns that one workgroup factorizes before a product updates the rest
# Of all the loops of one thread together. Lavapipe 22 silently ends them after twice as many.
MAX_ROUNDS = 1 << 15
_ITEM_THREADS = 64  # in a group whose threads work alone


def block(view: View, rows: slice, columns: slice) -> View:
    (batch, height, width), (_, down, across) = view.layout.shape, view.layout.strides
    top, left = range(height)[rows], range(width)[columns]
    strides = view.layout.strides[0], down * top.step, across * left.step
    layout = _layout.strided((batch, len(top), len(left)), strides)
    return View(
        view.buffer, view.dtype, layout, view.offset + top.start * down + left.start * across
    )


def transposed(view: View) -> View:
    return View(view.buffer, view.dtype, _layout.permuted(view.layout, (0, 2, 1)), view.offset)


def arguments(*views: View) -> tuple[list[Buffer], list[int]]:
    """The buffers and parameters of a `Matrix` for each view."""
    values = []
    for _, dtype, layout, offset in views:
        if (offset + layout.high) * (2 if dtype.kind == "c" else 1) >= 2**31:
            raise ResourceLimitError(
                "linalg", "this routine takes fewer than 2**31 numbers at once"
            )
        values += [offset, *layout.strides, *layout.shape[1:]]
    return [view.buffer for view in views], values


def run(
    engine: Engine,
    recipe: tuple[object, ...],
    groups: int,
    threads: int,
    views: list[View],
    *more: float,
) -> None:
    buffers, values = arguments(*views)
    engine.dispatch(recipe, groups, buffers, *values, *more, threads=threads)


def run_each(
    engine: Engine, recipe: tuple[object, ...], count: int, views: list[View], *more: float
) -> None:
    """With a thread for each of ``count`` items. The kernel finds its own by `own_item`."""
    threads = min(_ITEM_THREADS, engine.max_threads)
    run(engine, recipe, _layout.pieces(count, threads), threads, views, *more, count)


def threads_for(engine: Engine, work: int) -> int:
    """One of a few group sizes, for this many independent elements."""
    return min(engine.max_threads, 32 if work <= 128 else 256 if work <= 2048 else 1024)


class Matrix:
    """One matrix of a stack inside a kernel. Making it declares its array and parameters."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.elements = dtype, Elements(dtype)
        self.origin, self._between, self._down, self.across, self.rows, self.columns = (
            ir.parameter(int32) for _ in range(6)
        )

    def choose(self, number: Value) -> Matrix:
        self.origin += number * self._between
        return self

    def position(self, place: tuple[Operand, Operand]) -> Value:
        return self.origin + self._down * place[0] + self.across * place[1]

    def __getitem__(self, place: tuple[Operand, Operand]) -> Element:
        return self.elements[self.position(place)]

    def __setitem__(self, place: tuple[Operand, Operand], value: Element) -> None:
        self.elements[self.position(place)] = value


def own_matrices(*of: DType) -> list[Matrix]:
    """This group's matrix of each of several stacks."""
    return [Matrix(dtype).choose(ir.group_number().to(int32)) for dtype in of]


@contextlib.contextmanager
def own_item() -> Iterator[Value]:
    """A block for this thread's item, if it has one. It declares the last parameter."""
    number = ir.group_number().to(int32) * ir.group_size() + thread()
    with ir.when(number < ir.parameter(int32)):
        yield number


def thread() -> Value:
    return ir.thread_number().to(int32)


def sync() -> None:
    ir.barrier(in_arguments=True)
