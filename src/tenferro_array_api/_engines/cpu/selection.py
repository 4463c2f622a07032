"""Finding a mask's positions, and writing at positions, in parallel tiles."""

from __future__ import annotations

import math

import numpy as np

from ..._dtypes import DType, bool_, int64
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces
from ..engine import Engine, View
from .host import as_numpy
from .loops import Tiles

_TILE = 1 << 16
_RUN = 1024
_LANES = 16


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


def _write(dtype: DType, lanes: int, known: tuple[int | None, int | None]) -> None:
    """``known`` has the steps along a row, of the values and of the target, where they are fixed."""
    positions, values, target = Elements(int64), Elements(dtype), Elements(dtype)
    offset, down, between, across, row_step, column_step = (ir.parameter(int64) for _ in range(6))
    tiles = Tiles()
    rows, numbers, columns = (tiles.cut([ir.parameter(int64)]) for _ in range(3))
    read, written = (across if known[0] is None else known[0]), known[1] or column_step
    with ir.count(*rows) as row, ir.count(*numbers) as number:
        source, at = offset + row * down + number * between, positions[number] + row * row_step
        if lanes == 1:
            target[at] = values[source]
            return
        with ir.count(*columns, lanes) as column:
            active = ir.smaller(columns.stop - column, lanes)
            loading = ir.ONE_LANE if known[0] == 0 else ir.Lanes(lanes, read, active)
            loaded = values.load(source + column * read, 1, loading)
            target.store(at + column * written, loaded, ir.Lanes(lanes, written, active))


def scatter(engine: Engine, slab: View, positions: View, values: View, in_order: bool) -> None:
    _, count, width = shape = values.layout.shape
    steps = values.layout.strides[2], slab.layout.strides[1]
    known = tuple([step if step in (0, 1) else None for step in steps])
    # Writes that must keep their order are shared out by rows and long runs of columns only.
    run = pieces(width, pieces(width, _RUN)) if in_order else width
    numbers = count if in_order else min(count, pieces(_TILE, run))
    tile = pieces(_TILE, run * numbers), numbers, run
    recipe = _write, values.dtype, _LANES if width > 1 else 1, known
    sizes = [n for pair in zip(shape, tile) for n in pair]
    arguments = values.offset, *values.layout.strides, *slab.layout.strides, *sizes
    groups, buffers = (
        math.prod(map(pieces, shape, tile)),
        [positions.buffer, values.buffer, slab.buffer],
    )
    engine.dispatch(recipe, groups, buffers, *arguments, threads=1)
