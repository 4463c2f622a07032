"""Writes at computed positions. Where positions repeat, the last write wins, as in NumPy."""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces
from ...errors import ResourceLimitError
from ..engine import Engine, View
from .fused import THREADS

_REPEATS = 4  # elements for each thread


def _claim(index: DType, clears: bool) -> None:
    positions, winners = Elements(index), Elements(uint32)
    number = ir.group_number() * THREADS + ir.thread_number()
    with ir.when(number < ir.parameter(uint32)):
        if clears:
            winners[positions[number]] = number.like(0)
        else:
            ir.atomic("Max", winners.memory, positions[number], number)


def _write(index: DType, dtype: DType, is_contested: bool) -> None:
    positions, values, target = Elements(index), Elements(dtype), Elements(dtype)
    winners = Elements(uint32) if is_contested else None
    total, count, width = (ir.parameter(uint32) for _ in range(3))
    offset, down, between, across, row_step, column_step = (ir.parameter(index) for _ in range(6))
    first, writes = ir.group_number() * (THREADS * _REPEATS) + ir.thread_number(), []
    for flat in [first + THREADS * repeat for repeat in range(_REPEATS)]:
        safe = ir.smaller(flat, total - 1)
        number = safe // width % count
        row, column = (safe // width // count).to(index), (safe % width).to(index)
        value = values[offset + row * down + number.to(index) * between + column * across]
        at, wins = positions[number], flat < total
        if winners is not None:
            wins = wins & (winners[at] == number)
        writes.append((wins, at + row * row_step + column * column_step, value))
    for wins, at, value in writes:
        with ir.when(wins):
            target[at] = value


def scatter(engine: Engine, slab: View, positions: View, values: View, size: int | None) -> None:
    (_, count, width), total, index = values.layout.shape, values.layout.size, positions.dtype
    if total >= 2**31:
        raise ResourceLimitError("assignment", "a GPU scatters fewer than 2**31 elements at once")
    buffers = [positions.buffer, values.buffer, slab.buffer]
    is_contested = bool(size) and values.layout.strides[1] != 0
    if size and is_contested:
        buffers.append(engine.allocate(size, uint32))
        for clears in (True, False):
            groups = pieces(count, THREADS)
            engine.dispatch((_claim, index, clears), groups, buffers[::3], count, threads=THREADS)
    arguments = total, count, width, values.offset, *values.layout.strides, *slab.layout.strides
    recipe, groups = (_write, index, values.dtype, is_contested), pieces(total, THREADS * _REPEATS)
    engine.dispatch(recipe, groups, buffers, *arguments, threads=THREADS)
