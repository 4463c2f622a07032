"""Finding a mask's positions, and writing at positions, in parallel tiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._dtypes import DType, bool_, int64, uint8
from ..._kernels import element, ir
from ..._kernels.element import Elements
from ..._kernels.nest import Axes, Axis, Pattern, arguments, pattern
from ..._kernels.operation import Operation
from ..._layout import dense, pieces
from ..engine import Engine, View
from .host import as_numpy, quiet
from .loops import Tiles
from .schedule import SHUFFLED_STRIDES

if TYPE_CHECKING:
    from .engine import CpuEngine

_TILE = 1 << 16
_LANES = 16
_STRETCH = 64  # flags that are skipped together if none holds
_FLAGS = 8  # of a mask, whose patterns are few enough for a table
_BY_NUMPY = 1 << 14  # elements, which NumPy has picked or placed before a kernel starts
_SORTED_BESIDE = 32  # elements of a slab, beside which sorting its position costs little
_COMBINING = 2  # nanoseconds that NumPy takes for a term


def _picking_tables() -> tuple[list[int], list[int]]:
    """For each pattern of flags, their places with those that hold first, and how many hold."""
    patterns = np.arange(1 << _FLAGS)[:, None] >> np.arange(_FLAGS) & 1
    return np.argsort(-patterns, kind="stable").ravel().tolist(), patterns.sum(1).tolist()


def _pick() -> None:
    """A few flags at a time look up which of them hold, so only an empty stretch takes a branch."""
    mask, starts, found = Elements(bool_), Elements(int64), Elements(int64)
    offset, size, tile = ir.parameter(int64), ir.parameter(int64), ir.group_number().to(int64)
    places, counts = (ir.memory("table", uint8, contents=table) for table in _picking_tables())
    slot, end, whole = ir.Variable(starts[tile]), starts[tile + 1], ir.Lanes(_FLAGS, 1)

    def pick(at: ir.Value, bits: ir.Value, is_last: bool) -> None:
        with ir.count(0, at.like(_STRETCH), _FLAGS) as first:
            own = bits >> first & (1 << _FLAGS) - 1
            (chosen,), (count,) = ir.load(places, own * _FLAGS, 1, whole), ir.load(counts, own)
            writing = (
                whole._replace(active=ir.smaller(end - slot.get(), _FLAGS)) if is_last else whole
            )
            found.store(slot.get(), [at + first + chosen.to(int64)], writing)
            slot.set(slot.get() + count.to(int64))

    with ir.count(tile * _TILE, ir.smaller((tile + 1) * _TILE, size), _STRETCH) as at:
        (flags,) = mask.load(offset + at, 1, ir.Lanes(_STRETCH, 1, ir.smaller(size - at, _STRETCH)))
        bits, room = ir.lane_bits(flags).to(int64), end - slot.get()
        with ir.when(bits != 0):
            has_room = room >= _STRETCH + _FLAGS  # for whole vectors, before the next tile's share
            with ir.when(has_room):
                pick(at, bits, False)
            with ir.when(~has_room):
                pick(at, bits, True)


def compact(engine: Engine, mask: View) -> View:
    flags, size = as_numpy(mask), mask.layout.size
    if size < _BY_NUMPY:
        positions = flags.nonzero()[0].astype(int64, copy=False)
        return View(positions, int64, dense(positions.shape))
    starts = [0]
    for at in range(0, size, _TILE):
        starts.append(starts[-1] + int(np.count_nonzero(flags[at : at + _TILE])))
    found = engine.empty((starts[-1],), int64)
    buffers = [mask.buffer, np.array(starts, int64), found.buffer]
    engine.dispatch((_pick,), len(starts) - 1, buffers, mask.offset, size, threads=1)
    return found


def _write(
    given: DType, dtype: DType, operation: Operation | None, is_wide: bool, known: Pattern
) -> None:
    """``known`` is of a slab's row, in the values and in the target, or else of its one column."""
    positions, values, target = Elements(int64), Elements(given), Elements(dtype)
    offset, down, between, row_step = (ir.parameter(int64) for _ in range(4))
    along, tiles = Axes(known, int64), Tiles()
    numbers, rows = (tiles.cut([ir.parameter(int64)]) for _ in range(2))
    (width,), ((read, written),) = along.extents, along.strides

    def move(source: ir.Value, at: ir.Value, lanes: int, active: ir.Value | None = None) -> None:
        spread = ir.Lanes(lanes, written, active)
        loading = ir.ONE_LANE if known[0][0] == 0 else ir.Lanes(lanes, read, active)
        (value,) = values.load(source, 1, loading)
        if operation is not None:
            value = element.cast(operation.trace([*target.load(at, 1, spread), value]), dtype)
        target.store(at, [value], spread)

    def move_rows(source: ir.Value, corner: ir.Value) -> None:
        with ir.count(*numbers) as number:
            first, at = source + number * between, corner + positions[number]
            with ir.count(0, filled := width & -_LANES, _LANES) as column:
                move(first + column * read, at + column * written, _LANES)
            with ir.when(filled < width):
                move(first + filled * read, at + filled * written, _LANES, width - filled)

    def move_elements(source: ir.Value, corner: ir.Value) -> None:
        """A mask often selects runs of neighbours, which one store takes."""
        with ir.count(*numbers, _LANES) as first:
            stop = ir.smaller(first + _LANES, numbers.stop)
            start, is_run = positions[first], ir.Variable(ir.constant(False, bool_))
            with ir.when((stop - first == _LANES) & (positions[stop - 1] - start == _LANES - 1)):
                (places,) = positions.load(first, 1, ir.Lanes(_LANES, 1))
                is_run.set(~ir.any_lane(places != start + ir.lane_numbers(int64, _LANES)))
            with ir.when(is_run.get()):
                move(source + first * between, corner + start, _LANES)
            with ir.when(~is_run.get()), ir.count(first, stop) as number:
                move(source + number * between, corner + positions[number], 1)

    with ir.count(*rows) as row:
        (move_rows if is_wide else move_elements)(offset + row * down, row * row_step)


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
    engine: CpuEngine, operation: Operation, slab: View, positions: View, values: View
) -> None:
    is_plain = slab.layout.size == 1 and slab.dtype is values.dtype is operation.dtype
    time = values.layout.size * _COMBINING
    if is_plain and operation.host is not None and engine.leaves_to_numpy(operation, time):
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
    height, is_wide = pieces(_TILE, width * numbers), width > 1
    row = [Axis(width, (across, slab.layout.strides[1]) if is_wide else (between, 1))]
    known, steps = pattern(row, SHUFFLED_STRIDES), (down, between, slab.layout.strides[0])
    given = values.offset, *steps, *arguments(row, known), count, numbers, rows, height
    recipe = _write, values.dtype, slab.dtype, operation, is_wide, known
    buffers = [positions.buffer, values.buffer, slab.buffer]
    engine.dispatch(
        recipe, pieces(count, numbers) * pieces(rows, height), buffers, *given, threads=1
    )
