"""Finding a mask's positions, and writing at positions, in parallel tiles."""

from __future__ import annotations

import numpy as np

from ..._dtypes import DType, bool_, int64
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._kernels.nest import Axes, Axis, Pattern, arguments, pattern
from ..._layout import pieces
from ..engine import Engine, View
from .host import as_numpy
from .loops import Tiles
from .schedule import SHUFFLED_STRIDES

_TILE = 1 << 16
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


def _write(dtype: DType, lanes: int, known: Pattern) -> None:
    """``known`` is of a slab's row, in the values and in the target."""
    positions, values, target = Elements(int64), Elements(dtype), Elements(dtype)
    offset, down, between, row_step = (ir.parameter(int64) for _ in range(4))
    along, tiles = Axes(known, int64), Tiles()
    numbers, rows = (tiles.cut([ir.parameter(int64)]) for _ in range(2))
    (width,), ((read, written),) = along.extents, along.strides
    with ir.count(*rows) as row, ir.count(*numbers) as number:
        source, at = offset + row * down + number * between, positions[number] + row * row_step
        if lanes == 1:
            target[at] = values[source]
            return
        with ir.count(0, width, lanes) as column:
            active = ir.smaller(width - column, lanes)
            loading = ir.ONE_LANE if known[0][0] == 0 else ir.Lanes(lanes, read, active)
            loaded = values.load(source + column * read, 1, loading)
            target.store(at + column * written, loaded, ir.Lanes(lanes, written, active))


def _has_repeats(positions: View) -> bool:
    ordered = np.sort(as_numpy(positions), None)
    return bool((ordered[1:] == ordered[:-1]).any())


def scatter(engine: Engine, slab: View, positions: View, values: View, may_repeat: bool) -> None:
    (rows, count, width), (down, between, across) = values.layout.shape, values.layout.strides
    in_order = may_repeat and between != 0 and _has_repeats(positions)
    numbers = count if in_order else min(count, pieces(_TILE, width))
    height, row = pieces(_TILE, width * numbers), [Axis(width, (across, slab.layout.strides[1]))]
    known, steps = pattern(row, SHUFFLED_STRIDES), (down, between, slab.layout.strides[0])
    given = values.offset, *steps, *arguments(row, known), count, numbers, rows, height
    recipe = _write, values.dtype, _LANES if width > 1 else 1, known
    buffers = [positions.buffer, values.buffer, slab.buffer]
    engine.dispatch(
        recipe, pieces(count, numbers) * pieces(rows, height), buffers, *given, threads=1
    )
