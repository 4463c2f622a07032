"""Fused elementwise GPU kernels: plain ones, and those that transpose through shared memory."""

from __future__ import annotations

from ..._dtypes import DType
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._kernels.ir import Value
from ..._kernels.nest import Pattern
from ..._kernels.program import Body, Program
from . import hints
from .fused import THREADS, Pack, Packing, begin, computed, read
from .stencils import Shift

TILE = 32


def _shift(body: Body, at: list[Value], shift: Shift, in_row: list[Value]) -> None:
    """Load through the source's array, so that a compiler sees which loads are the same."""
    body.arrays[shift.access] = body.arrays[shift.source]
    at[shift.access] = hints.offset(in_row[shift.source], shift.across)


def map_vector(
    program: Program, pattern: Pattern, packing: Packing, shifts: tuple[Shift, ...]
) -> None:
    """Parameter: the number of elements. The walk counts packs."""
    index, width, repeats, _ = packing
    body, origin, (walk,) = begin(program, index, pattern)
    length, (count,), packs = ir.parameter(index), walk.extents, []
    first = ir.group_number().to(index) * (THREADS * repeats) + ir.thread_number().to(index)
    for repeat in range(repeats):
        number = first + repeat * THREADS
        along = ir.smaller(number, count - 1) * width
        at = walk.moved(origin, [along])
        for shift in shifts:
            _shift(body, at, shift, at)
        packs.append(Pack(body, walk, at, packing, number < count, length - along))
    computed(packs, program, *program.phases)


def map_rows(
    program: Program, pattern: Pattern, packing: Packing, shifts: tuple[Shift, ...]
) -> None:
    """A thread takes the same pack of several rows, which lie a gap apart.

    The walk is over threads. Its last axes count blocks of rows, the rows within a gap, and packs.
    Parameters: the number of threads, the length of a row, and the number of rows.
    With ``shifts`` the gap is 1.
    """
    index, width, repeats, _ = packing
    body, origin, (walk,) = begin(program, index, pattern)
    count, length, rows = (ir.parameter(index) for _ in range(3))
    number = ir.group_number().to(index) * THREADS + ir.thread_number().to(index)
    *outer, block, within, pack = walk.steps(ir.smaller(number, count - 1))
    gap, along = rows.like(1) if shifts else walk.extents[-2], pack * width
    # The last block overlaps the one before it, and leaves those rows to that.
    own = block * (gap * repeats)
    first = ir.smaller(own, rows - gap * repeats) + within
    start, packs = walk.moved(origin, [*outer, block, first, along]), []

    def below(count: int) -> list[Value]:
        return walk.moved(start, [gap * (count % 2 ** (8 * index.itemsize)), gap.like(0)])

    for repeat in range(repeats):
        at, valid = below(repeat), (number < count) & (first + gap * repeat >= own)
        for shift in shifts:
            _shift(body, at, shift, below(repeat + shift.down))
        packs.append(Pack(body, walk, at, packing, valid, length - along))
    computed(packs, program, *program.phases)


def map_tiles(
    program: Program, patterns: tuple[Pattern, ...], staged: tuple[int, ...], index: DType
) -> None:
    """Reads the ``staged`` accesses down a tile and everything else across it.

    The patterns are of the other axes, those down and those across. Parameters: the volumes down
    and across.
    """
    body, origin, (rest, down, across) = begin(program, index, *patterns)
    height, width, group = ir.parameter(index), ir.parameter(index), ir.group_number().to(index)
    columns, rows = (width + (TILE - 1)) // TILE, (height + (TILE - 1)) // TILE
    left, top = group % columns * TILE, group // columns % rows * TILE
    origin = rest.locate(origin, group // columns // rows)
    fast, slow = ir.thread_number() & TILE - 1, ir.thread_number() // TILE
    lines = [slow + line for line in range(0, TILE, THREADS // TILE)]

    def located(row: Value, column: Value) -> list[Value]:
        at = down.locate(origin, ir.smaller(top + row.to(index), height - 1))
        return across.locate(at, ir.smaller(left + column.to(index), width - 1))

    tiles = {a: Elements(body.arrays[a].dtype, "shared", TILE * (TILE + 1)) for a in staged}
    loaded = [
        [
            read(body, a, (located(fast, line) if a in tiles else located(line, fast))[a])
            for a in body.inputs
        ]
        for line in lines
    ]
    for line, inputs in zip(lines, loaded):
        for access, tile in tiles.items():
            tile[line * (TILE + 1) + fast] = inputs[access]
    ir.barrier()
    for line, inputs in zip(lines, loaded):
        at = located(line, fast)
        for access, tile in tiles.items():
            inputs[access] = tile[fast * (TILE + 1) + line]
        with ir.when((top + line.to(index) < height) & (left + fast.to(index) < width)):
            for access, value in zip(body.stores, body.evaluate(inputs)[0]):
                body.arrays[access][at[access]] = value
