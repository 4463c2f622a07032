"""Finding a mask's positions, and writing at positions, in parallel tiles."""

from __future__ import annotations

import numpy as np

from ..._dtypes import DType, bool_, int64
from ..._kernels import element, ir
from ..._kernels.element import Elements
from ..._kernels.nest import Axes, Axis, Pattern, arguments, pattern
from ..._kernels.operation import Operation
from ..._layout import dense, pieces
from ..engine import Engine, View
from .host import as_numpy, quiet
from .loops import Tiles
from .schedule import SHUFFLED_STRIDES

_TILE = 1 << 16
_LANES = 16
_BY_NUMPY = 1 << 14  # elements, which NumPy has picked or placed before a kernel starts
_SORTED_BESIDE = 32  # elements of a slab, beside which sorting its position costs little
_WORTH_A_KERNEL = 1 << 20  # terms, which NumPy combines in a fraction of the time to compile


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
    if mask.layout.size < _BY_NUMPY:
        positions = flags.nonzero()[0].astype(int64, copy=False)
        return View(positions, int64, dense(positions.shape))
    counts = [int(np.count_nonzero(flags[at : at + _TILE])) for at in tiles]
    starts = np.cumsum([0, *counts], dtype=int64)
    found = engine.empty((int(starts[-1]),), int64)
    engine.dispatch(
        (_pick,), len(tiles), [mask.buffer, starts, found.buffer], mask.offset, threads=1
    )
    return found


def _write(
    given: DType, dtype: DType, operation: Operation | None, lanes: int, known: Pattern
) -> None:
    """``known`` is of a slab's row, in the values and in the target."""
    positions, values, target = Elements(int64), Elements(given), Elements(dtype)
    offset, down, between, row_step = (ir.parameter(int64) for _ in range(4))
    along, tiles = Axes(known, int64), Tiles()
    numbers, rows = (tiles.cut([ir.parameter(int64)]) for _ in range(2))
    (width,), ((read, written),) = along.extents, along.strides

    def store(at: ir.Value, value: element.Element, spread: ir.Lanes) -> None:
        if operation is not None:
            value = element.cast(operation.trace([*target.load(at, 1, spread), value]), dtype)
        target.store(at, [value], spread)

    with ir.count(*rows) as row, ir.count(*numbers) as number:
        source, at = offset + row * down + number * between, positions[number] + row * row_step
        if lanes == 1:
            store(at, values[source], ir.ONE_LANE)
            return
        with ir.count(0, width, lanes) as column:
            active = ir.smaller(width - column, lanes)
            loading = ir.ONE_LANE if known[0][0] == 0 else ir.Lanes(lanes, read, active)
            (loaded,) = values.load(source + column * read, 1, loading)
            store(at + column * written, loaded, ir.Lanes(lanes, written, active))


def _has_repeats(positions: View) -> bool:
    ordered = np.sort(as_numpy(positions), None)
    return bool((ordered[1:] == ordered[:-1]).any())


def scatter(engine: Engine, slab: View, positions: View, values: View, may_repeat: bool) -> None:
    if slab.layout.size == 1 and values.layout.size < _BY_NUMPY:
        slab.buffer[as_numpy(positions).ravel()] = as_numpy(values)[0, :, 0]
        return
    in_order = may_repeat and values.layout.strides[1] != 0
    if in_order and slab.layout.size >= _SORTED_BESIDE:
        in_order = _has_repeats(positions)
    _launch(engine, None, slab, positions, values, in_order)


def combine(
    engine: Engine, operation: Operation, slab: View, positions: View, values: View
) -> None:
    is_plain = slab.layout.size == 1 and slab.dtype is values.dtype is operation.dtype
    if is_plain and operation.host is not None and values.layout.size < _WORTH_A_KERNEL:
        places = as_numpy(positions).ravel()
        quiet().run(operation.host.at, slab.buffer, places, as_numpy(values)[0, :, 0])
    else:
        _launch(engine, operation, slab, positions, values, in_order=True)


def _launch(
    engine: Engine,
    operation: Operation | None,
    slab: View,
    positions: View,
    values: View,
    in_order: bool,
) -> None:
    """``in_order`` leaves all the positions of a row to one thread."""
    (rows, count, width), (down, between, across) = values.layout.shape, values.layout.strides
    numbers = count if in_order else min(count, pieces(_TILE, width))
    height, row = pieces(_TILE, width * numbers), [Axis(width, (across, slab.layout.strides[1]))]
    known, steps = pattern(row, SHUFFLED_STRIDES), (down, between, slab.layout.strides[0])
    given = values.offset, *steps, *arguments(row, known), count, numbers, rows, height
    recipe = _write, values.dtype, slab.dtype, operation, _LANES if width > 1 else 1, known
    buffers = [positions.buffer, values.buffer, slab.buffer]
    engine.dispatch(
        recipe, pieces(count, numbers) * pieces(rows, height), buffers, *given, threads=1
    )
