"""Running totals on the CPU: across columns with vectors, or along a row in parallel chunks."""

from __future__ import annotations

from ... import _layout
from ..._dtypes import DType, int64
from ..._kernels import ir, reducers
from ..._kernels.element import Elements
from ..._kernels.program import LOAD, single_step
from ..._kernels.reducers import Accumulator, Reducer
from ..engine import Engine, View
from .loops import MAX_COLUMNS

_TILE = 1 << 15
_LANES = 16
_BLOCK = 8
_FEW_COLUMNS = 4


def _along_rows(reducer: Reducer, dtype: DType, seeded: bool) -> None:
    source, result = Elements(dtype), Elements(reducer.dtypes[0])
    seeds = Elements(reducer.dtypes[0]) if seeded else None
    offset, outer_step, step, rows, length, tile_rows, chunk, chunks = (
        ir.parameter(int64) for _ in range(8)
    )
    group = ir.group_number().to(int64)
    first_row, start = group // chunks * tile_rows, group % chunks * chunk
    stop = ir.smaller(start + chunk, length)
    with ir.count(first_row, ir.smaller(first_row + tile_rows, rows)) as row:
        total = Accumulator(reducer)
        if seeds is not None:
            with ir.count(0, group % chunks) as earlier:
                total.add([seeds[row * chunks + earlier]])
        with ir.count(start, stop, _BLOCK) as block:
            before, running = total.total(), Accumulator(reducer, plain=True)

            def emit(at: ir.Value) -> None:
                running.add(reducer.term([source[offset + row * outer_step + at * step]]))
                result[row * length + at] = reducer.combine(before, running.total())[0]

            whole = block + _BLOCK <= stop
            with ir.when(whole):
                for k in range(_BLOCK):
                    emit(block + k)
            with ir.when(~whole), ir.count(block, stop) as at:
                emit(at)
            total.add(running.total())


def _down_columns(reducer: Reducer, dtype: DType, contiguous: bool) -> None:
    source, result = Elements(dtype), Elements(reducer.dtypes[0])
    offset, outer_step, step, inner_step, slabs, length, width, tile_slabs, tile, tiles = (
        ir.parameter(int64) for _ in range(10)
    )
    scratch = [Elements(d, "local", MAX_COLUMNS) for d in reducers.state_dtypes(reducer)]
    group, whole = ir.group_number().to(int64), ir.Lanes(_LANES, 1)
    first_slab, start = group // tiles * tile_slabs, group % tiles * tile
    stop = ir.smaller(start + tile, width)
    with ir.count(first_slab, ir.smaller(first_slab + tile_slabs, slabs)) as slab:
        with ir.count(start, stop, _LANES) as column:
            for array, member in zip(scratch, reducers.initial_state(reducer)):
                array.store(column - start, [member], whole)
        with ir.count(0, length) as row, ir.count(start, stop, _LANES) as column:
            active = ir.smaller(stop - column, _LANES)
            at = offset + slab * outer_step + row * step + column * inner_step
            term = source.load(at, 1, ir.Lanes(_LANES, 1 if contiguous else inner_step, active))
            state = [array.load(column - start, 1, whole)[0] for array in scratch]
            state = reducers.advance(reducer, state, reducer.term(term))
            for array, member in zip(scratch, state):
                array.store(column - start, [member], whole)
            at = (slab * length + row) * width + column
            result.store(at, reducers.finish(reducer, state), ir.Lanes(_LANES, 1, active))


def run(engine: Engine, reducer: Reducer, source: View, result: View) -> None:
    (slabs, length, width), strides = source.layout.shape, source.layout.strides
    buffers = [source.buffer, result.buffer]
    if slabs == 1 < width <= _FEW_COLUMNS:
        # Each would wait for its own last total, in a nearly empty vector; so they become rows.
        rows, axes = engine.empty((width, length, 1), result.dtype), (2, 1, 0)
        run(engine, reducer, source._replace(layout=_layout.permuted(source.layout, axes)), rows)
        engine.copy(rows._replace(layout=_layout.permuted(rows.layout, axes)), result)
        return
    if width > 1:
        tile = min(MAX_COLUMNS, max(64, -(-width // 64 // 4) * 64))
        tiles, tile_slabs = -(-width // tile), max(1, _TILE // (length * min(tile, width)))
        kernel = engine.kernel(_down_columns, reducer, source.dtype, strides[2] == 1)
        arguments = [source.offset, *strides, slabs, length, width, tile_slabs, tile, tiles]
        engine.launch(kernel, -(-slabs // tile_slabs) * tiles, buffers, arguments)
        return
    chunk = length if slabs >= 16 else max(_TILE, -(-length // 256))
    chunks, tile_rows = -(-length // chunk), max(1, _TILE // length)
    if chunks > 1:
        seeds = engine.empty((slabs, chunks), result.dtype)
        shape = (slabs, chunks - 1, chunk)
        read = _layout.strided(shape, (strides[0], chunk * strides[1], strides[1]))
        layouts = read, _layout.strided(shape, (chunks, 1, 0))
        program = single_step(reducer, (LOAD, source.dtype))
        engine.run(program, layouts, (2,), [source.buffer, seeds.buffer], [source.offset, 0], [])
        buffers.append(seeds.buffer)
    kernel = engine.kernel(_along_rows, reducer, source.dtype, chunks > 1)
    arguments = [source.offset, *strides[:2], slabs, length, tile_rows, chunk, chunks]
    engine.launch(kernel, -(-slabs // tile_rows) * chunks, buffers, arguments)
