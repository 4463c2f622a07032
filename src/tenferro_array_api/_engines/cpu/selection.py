"""Finding a mask's positions, and writing at positions, in parallel tiles."""

from __future__ import annotations

import numpy as np

from ..._dtypes import DType, bool_, int64
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces
from ..engine import Buffer, Engine, View
from .host import as_numpy

_TILE = 1 << 16


def _pick() -> None:
    """Each position is written, and stays if the mask holds; so no branch depends on the data."""
    mask, starts, found = Elements(bool_), Elements(int64), Elements(int64)
    offset, tile = ir.parameter(int64), ir.group_number().to(int64)
    position, count, end = ir.Variable(tile * _TILE), ir.Variable(starts[tile]), starts[tile + 1]
    with ir.loop():
        at, slot = position.get(), count.get()
        ir.leave_unless(slot < end)
        found[slot] = at
        count.set(slot + mask[offset + at].to(int64))
        position.set(at + 1)


def compact(engine: Engine, mask: View) -> View:
    flags, tiles = as_numpy(mask), range(0, mask.layout.size, _TILE)
    counts = [int(np.count_nonzero(flags[at : at + _TILE])) for at in tiles]
    starts = np.cumsum([0, *counts], dtype=int64)
    found = engine.empty((int(starts[-1]),), int64)
    engine.dispatch(
        (_pick,), len(tiles), [mask.buffer, starts, found.buffer], mask.offset, threads=1
    )
    return found


def _write(dtype: DType) -> None:
    positions, values, target = Elements(int64), Elements(dtype), Elements(dtype)
    count, tile, offset, step = (ir.parameter(int64) for _ in range(4))
    start = ir.group_number().to(int64) * tile
    with ir.count(start, ir.smaller(start + tile, count)) as number:
        target[positions[number]] = values[offset + number * step]


def scatter(engine: Engine, target: Buffer, positions: View, values: View, in_order: bool) -> None:
    count = positions.layout.size
    tile, buffers = count if in_order else _TILE, [positions.buffer, values.buffer, target]
    arguments = count, tile, values.offset, values.layout.strides[0]
    engine.dispatch((_write, values.dtype), pieces(count, tile), buffers, *arguments, threads=1)
