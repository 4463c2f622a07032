"""Running totals on the CPU, with one line in each lane of a vector.

A line is cut into chunks by its length alone. A result is the total of the earlier chunks,
combined with that of a plain loop over its own. So layout and thread count do not show.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from ... import _layout
from ..._dtypes import DType, bool_, int64
from ..._kernels import element, ir, scans
from ..._kernels.element import Element, Elements
from ..._kernels.scans import Scan, Total, TotalCell, Totals
from ..._layout import pieces
from ..engine import Engine, View
from .loops import MAX_COLUMNS

ONE_CHUNK = 1 << 15  # a shorter line is added up in NumPy's order, so NumPy may do that
_TILE = 1 << 15  # elements that are worth a group of their own
_COLUMN_LANES = 16
_ROW_LANES = 8
_FEW_COLUMNS = 4
_COSTLY = ("prod", "hypot", "logaddexp", "logaddexp2")  # of floats


def _chunk_length(length: int) -> int:
    if length < ONE_CHUNK:
        return length
    # Near the root, which keeps both loops short; odd, so that chunks use different cache sets.
    return 16 * (math.isqrt(length) // 2 | 1)


def _result(rule: Scan, before: Total, own: Total, is_first_chunk: ir.Value) -> Element:
    return rule.lower(scans.choose(is_first_chunk, own, rule.combine(before, own)))


def _transposed(rows: list[Element]) -> list[Element]:
    parts = map(ir.transposed, zip(*map(element.parts, rows)))
    return [element.from_parts(column) for column in zip(*parts)]


def _in_turn(
    rule: Scan, step: Callable[[Element, ir.Value | None], Element], columns: list[Element]
) -> list[Element]:
    """``step(column, whether it is the first)`` for each. A costly one is compiled only once."""
    if rule.is_exact or rule.name not in _COSTLY:
        return [step(x, None if k else ir.constant(True, bool_)) for k, x in enumerate(columns)]
    square, whole = Elements(rule.dtype, "local", _ROW_LANES**2), ir.Lanes(_ROW_LANES, 1)
    slots = [ir.constant(k * _ROW_LANES, int64) for k in range(_ROW_LANES)]
    for slot, x in zip(slots, columns):
        square.store(slot, [x], whole)
    with ir.count(0, ir.constant(_ROW_LANES**2, int64), _ROW_LANES) as slot:
        square.store(slot, [step(square.load(slot, 1, whole)[0], slot == 0)], whole)
    return [square.load(slot, 1, whole)[0] for slot in slots]


def _along_rows(rule: Scan, dtype: DType, contiguous: bool, chunked: bool, finishes: bool) -> None:
    """Gives the results if it ``finishes``, and otherwise the total of each chunk."""
    source = Elements(dtype)
    result = Elements(rule.dtype) if finishes else None
    totals = Totals(rule) if chunked else None
    offset, row_step, step, lines, length, tile_lines, chunk_length, chunks = (
        ir.parameter(int64) for _ in range(8)
    )
    start = ir.group_number().to(int64) * tile_lines

    def place(line: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The row and chunk. Lanes past the end repeat the last line."""
        line = ir.smaller(line, lines - 1)
        return (line // chunks, line % chunks) if chunked else (line, line.like(0))

    with ir.count(start, ir.smaller(start + tile_lines, lines), _ROW_LANES) as line:
        places = [place(line + lane) for lane in range(_ROW_LANES)]
        firsts = [(row, chunk * chunk_length) for row, chunk in places]
        sizes = [ir.smaller(length - first, chunk_length) for _, first in firsts]
        reads = [offset + row * row_step + first * step for row, first in firsts]
        writes = [row * length + first for row, first in firsts]
        before, own = (TotalCell(rule.identity(), _ROW_LANES) for _ in range(2))
        rows, own_chunks = place(line + ir.lane_numbers(int64, _ROW_LANES))
        if totals is not None and finishes:
            with ir.count(
                0, functools.reduce(ir.larger, [chunk for _, chunk in places])
            ) as earlier:
                total = totals.load(rows * chunks + earlier)
                total = rule.append(before.get(), total, earlier == 0)
                before.set(scans.choose(earlier < own_chunks, total, before.get()))

        def square(at: ir.Value, starts: list[ir.Value], counts: Sequence[ir.Value | None]) -> None:
            lanes = ir.Lanes(_ROW_LANES, 1 if contiguous else step)
            loaded = [
                source.load(read + start * step, 1, lanes._replace(active=count))[0]
                for read, start, count in zip(reads, starts, counts)
            ]

            def advance(x: Element, is_first: ir.Value | None) -> Element:
                total = rule.advance(
                    own.get(), x, None if is_first is None else is_first & (at == 0)
                )
                own.set(total)
                if not finishes:
                    return x
                if chunked:
                    return _result(rule, before.get(), total, own_chunks == 0)
                return rule.lower(total)

            columns = _transposed([element.cast(x, rule.dtype) for x in loaded])
            results = _in_turn(rule, advance, columns)
            if result is not None:
                for write, start, values, count in zip(
                    writes, starts, _transposed(results), counts
                ):
                    result.store(write + start, [values], ir.Lanes(_ROW_LANES, 1, count))

        shared = functools.reduce(ir.smaller, sizes) & -_ROW_LANES
        with ir.count(0, shared, _ROW_LANES) as at:
            square(at, [at] * _ROW_LANES, [None] * _ROW_LANES)
        with ir.count(shared, functools.reduce(ir.larger, sizes), _ROW_LANES) as at:
            # A line that has ended stays in its memory: masked transfers beyond it can be slow.
            starts = [ir.select(at < size, at, 0) for size in sizes]
            square(at, starts, [ir.smaller(size - at, _ROW_LANES) for size in sizes])
        if totals is not None and not finishes:
            totals.store(
                line, own.get(), ir.Lanes(_ROW_LANES, 1, ir.smaller(lines - line, _ROW_LANES))
            )


def _along_lone_line(rule: Scan, dtype: DType) -> None:
    """It would fill one lane of a vector, and be transposed for nothing."""
    source, result, own = Elements(dtype), Elements(rule.dtype), TotalCell(rule.identity())
    offset, step, length = (ir.parameter(int64) for _ in range(3))

    def advance(at: ir.Value, is_first: ir.Value | None) -> None:
        x = element.cast(source[offset + at * step], rule.dtype)
        own.set(rule.advance(own.get(), x, is_first))
        result[at] = rule.lower(own.get())

    advance(length.like(0), ir.constant(True, bool_))
    with ir.count(1, length) as at:
        advance(at, None)


def _down_columns(rule: Scan, dtype: DType, contiguous: bool, chunked: bool) -> None:
    source, result = Elements(dtype), Elements(rule.dtype)
    offset, slab_step, step, column_step, slabs, length, width, chunk_length = (
        ir.parameter(int64) for _ in range(8)
    )
    tile_slabs, tile, tiles = (ir.parameter(int64) for _ in range(3))
    before, own = (Totals(rule, "local", MAX_COLUMNS) for _ in range(2))
    group, whole = ir.group_number().to(int64), ir.Lanes(_COLUMN_LANES, 1)
    first_slab, start = group // tiles * tile_slabs, group % tiles * tile
    stop = ir.smaller(start + tile, width)
    with (
        ir.count(first_slab, ir.smaller(first_slab + tile_slabs, slabs)) as slab,
        ir.count(0, length, chunk_length) as first,
    ):
        with (
            ir.count(first, ir.smaller(first + chunk_length, length)) as row,
            ir.count(start, stop, _COLUMN_LANES) as column,
        ):
            active, slot = ir.smaller(stop - column, _COLUMN_LANES), column - start
            at = offset + slab * slab_step + row * step + column * column_step
            lanes = ir.Lanes(_COLUMN_LANES, 1 if contiguous else column_step, active)
            total = rule.advance(own.load(slot, whole), source.load(at, 1, lanes)[0], row == first)
            own.store(slot, total, whole)
            base = before.load(slot, whole)
            values = _result(rule, base, total, first == 0) if chunked else rule.lower(total)
            at = (slab * length + row) * width + column
            result.store(at, [values], whole._replace(active=active))
        if chunked:
            with ir.count(0, stop - start, _COLUMN_LANES) as slot:
                total = rule.append(before.load(slot, whole), own.load(slot, whole), first == 0)
                before.store(slot, total, whole)


def run(engine: Engine, rule: Scan, source: View, result: View) -> None:
    (slabs, length, width), strides = source.layout.shape, source.layout.strides
    chunk_length = _chunk_length(length)
    chunks = pieces(length, chunk_length)
    if slabs == 1 < width <= _FEW_COLUMNS:
        # Each would wait for its own last total, in a nearly empty vector; so they become rows.
        rows, axes = engine.empty((width, length, 1), result.dtype), (2, 1, 0)
        run(engine, rule, source._replace(layout=_layout.permuted(source.layout, axes)), rows)
        engine.copy(rows._replace(layout=_layout.permuted(rows.layout, axes)), result)
        return
    if width > 1:
        tile = min(MAX_COLUMNS, max(64, -(-width // 64 // 4) * 64))
        tiles, tile_slabs = pieces(width, tile), max(1, _TILE // (length * min(tile, width)))
        down = _down_columns, rule, source.dtype, strides[2] == 1, chunks > 1
        arguments = [source.offset, *strides, slabs, length, width, chunk_length]
        arguments += tile_slabs, tile, tiles
        groups = pieces(slabs, tile_slabs) * tiles
        engine.dispatch(down, groups, [source.buffer, result.buffer], *arguments, threads=1)
        return
    if slabs == chunks == 1:
        lone, buffers = (_along_lone_line, rule, source.dtype), [source.buffer, result.buffer]
        engine.dispatch(lone, 1, buffers, source.offset, strides[1], length, threads=1)
        return
    lines, tile_lines = slabs * chunks, _ROW_LANES * pieces(_TILE, _ROW_LANES * chunk_length)
    arguments = [source.offset, *strides[:2], lines, length, tile_lines, chunk_length, chunks]
    recipe = _along_rows, rule, source.dtype, strides[1] == 1, chunks > 1
    groups, totals = pieces(lines, tile_lines), []
    if chunks > 1:
        totals = [engine.allocate(lines, dtype) for dtype in rule.carried]
        engine.dispatch((*recipe, False), groups, [source.buffer, *totals], *arguments, threads=1)
    buffers = [source.buffer, result.buffer, *totals]
    engine.dispatch((*recipe, True), groups, buffers, *arguments, threads=1)
