"""Writes at computed positions. Where positions repeat, the last write wins, as in NumPy."""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces
from ...errors import ResourceLimitError
from ..engine import Buffer, Engine, View
from .fused import THREADS


def _each_position(index: DType) -> tuple[Elements, ir.Value, ir.Value]:
    number = ir.group_number() * THREADS + ir.thread_number()
    return Elements(index), number, number < ir.parameter(uint32)


def _claim(index: DType, clears: bool) -> None:
    positions, number, exists = _each_position(index)
    winners = Elements(uint32)
    with ir.when(exists):
        if clears:
            winners[positions[number]] = number.like(0)
        else:
            ir.atomic("Max", winners.memory, positions[number], number)


def _write(index: DType, dtype: DType, is_contested: bool) -> None:
    positions, number, exists = _each_position(index)
    values, target = Elements(dtype), Elements(dtype)
    offset, step = ir.parameter(index), ir.parameter(index)
    with ir.when(exists):
        at = positions[number]
        with ir.when(Elements(uint32)[at] == number if is_contested else None):
            target[at] = values[offset + number.to(index) * step]


def scatter(
    engine: Engine, target: Buffer, positions: View, values: View, size: int | None
) -> None:
    count, (step,), index = positions.layout.size, values.layout.strides, positions.dtype
    if count >= 2**31:
        raise ResourceLimitError("assignment", "a GPU takes fewer than 2**31 indices at once")
    groups, buffers = pieces(count, THREADS), [positions.buffer, values.buffer, target]
    if step and size:
        buffers.append(engine.allocate(size, uint32))
        for clears in (True, False):
            engine.dispatch((_claim, index, clears), groups, buffers[::3], count, threads=THREADS)
    recipe = _write, index, values.dtype, bool(step and size)
    engine.dispatch(recipe, groups, buffers, count, values.offset, step, threads=THREADS)
