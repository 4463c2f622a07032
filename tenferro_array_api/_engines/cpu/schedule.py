"""Chooses the loops, vectors and tiles of a fused CPU kernel.

The order of a float sum follows from its dtype, its number of terms and `Nest.along_rows` alone
(`_order`, `_chunk_size`). All else may depend on the program, the outputs and the threads.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from ... import _dtypes as dtypes
from ..._kernels import element
from ..._kernels.folds import rounded_dtype
from ..._kernels.nest import Axis, Nest, arguments, pattern, volume
from ..._kernels.program import Program
from ..._layout import pieces, power_of_two_above
from ..engine import Tiling
from . import folds, loops
from .folds import Order
from .loops import Vectors

TILE_WORK: Final = 1 << 20  # float32 additions: about ten microseconds
BYTE_COST: Final = 3
_TILES_PER_THREAD: Final = 32  # enough to even out the work; long tiles suit the prefetcher
_LONGEST_TILE: Final = 4096  # times TILE_WORK; an interrupt waits for the tiles that have started
SHUFFLED_STRIDES: Final = (0, 1, -1, 2, -2, 3, 4)
_LINE_BYTES: Final = 64
_MAX_SQUARE: Final = 16  # vectors that are transposed in registers
_TINY_AXIS: Final = 4
_TRANSPOSED_COLUMNS: Final = 256
_ALIASED_STRIDE: Final = 256  # lines a multiple of this apart compete for a few of the cache's sets
STREAMING_BYTES: Final = 16 << 20
_FETCHED_BYTES: Final = 8 << 20  # of an operand that comes from too far for the prefetcher alone
_AHEAD_IN_ROW: Final = 8192  # bytes of such an operand that a sum along a row asks for early
_AHEAD_IN_BLOCK: Final = 512  # and one that reads a block of rows side by side, in each
_AHEAD_OF_BLOCK: Final = 1 << 14  # or, if the rows are narrow, in a later block
_NARROW_BYTES: Final = 1024  # of a row that is too short for the prefetcher to follow alone
_PLAIN_TERMS: Final = 16  # of a chain, which is added up without compensation
_FEW_CHAINS: Final = 4  # so few are cheap whichever way the vectors run
_LONG_COLUMN_CHAINS: Final = 8  # enough to fill a vector that runs down the column
_LONG_COLUMN: Final = 1 << 14  # terms from which vectors had better run down a few columns
_LONG_ROW: Final = 1 << 10  # terms, beside which its start and end cost little
_VECTORS_IN_LONG_ROW: Final = 4  # under way at once, to hide the latency of a comparison
_MIN_ROW_CHUNK: Final = 1 << 14  # terms; beside so many, bringing the lanes together costs little
_MIN_COLUMN_CHUNK: Final = 256  # terms; beside so many, writing a partial total costs little
_MIN_CHUNKS: Final = 4  # tiles of work; fewer save less than merging them costs
_MAX_CHUNKS: Final = 128
_ENOUGH_GROUPS: Final = 64  # to keep the threads busy without sharing out an output's terms
_LONE_SUM_TILES: Final = 4  # times as many for a single total; longer rows suit the prefetcher
_STREAMS: Final = 32  # rows that the prefetcher can follow at once
_CACHED_ELEMENTS: Final = 1 << 15  # so few are read quickly in any order
_SHORT_PROGRAM: Final = 10  # steps, with which the loop's own tests and waits take much of the time
_WORTH_LONGER_CODE: Final = 1 << 16  # elements; on fewer, those are less than the launch
_SUMS_ABREAST: Final = (
    4  # of two vectors each, with their totals: as many as there are registers for
)
_LONG_ROWS_ABREAST: Final = 2  # more are slower, as there is no wait at their ends to fill
_PEELED_BYTES: Final = 1024  # of a row, for its partial vectors at both ends to matter little
_SUBTOTALS: Final = {
    dtypes.bool_: dtypes.uint8,
    dtypes.uint8: dtypes.uint16,
    dtypes.int8: dtypes.int16,
}


class Stores:
    """Where a program's stores start."""

    ANYWHERE: Final = 0
    ALIKE: Final = 1  # equally far from a cache line
    ALIGNED: Final = 2


class Band(NamedTuple):
    """Asks for tiles that keep to bands of the slowest axis, and are numbered band by band."""

    rows: int
    height: int  # of that axis
    is_reduced: bool  # then a band is a chunk


def _even_size(total: int, at_most: int, multiple: int = 1) -> int:
    """The size of equal pieces of about ``at_most``."""
    return pieces(pieces(total, pieces(total, max(1, at_most))), multiple) * multiple


def full_lanes(program: Program, vector_bytes: int) -> int:
    """Two of the processor's vectors, which hides the latency of dependent arithmetic."""
    return min(64, 2 * vector_bytes // program.widest)


def _vectors(lanes: int, axis: Axis, is_only_axis: bool, may_be_exact: bool) -> Vectors:
    if is_only_axis:
        return Vectors(lanes)
    if axis.extent <= _TINY_AXIS and may_be_exact:
        return Vectors(axis.extent, exact=True)
    return Vectors(min(lanes, max(8, 1 << (axis.extent - 1).bit_length())))


def _scattered(axis: Axis, accesses: list[int]) -> list[int]:
    return [access for access in accesses if axis.strides[access] not in SHUFFLED_STRIDES]


def _fetched_bytes(nest: Nest, access: int, size: int) -> int:
    """For each element. Those that lie far apart, as on a diagonal, bring a cache line each."""
    steps = [abs(axis.strides[access]) for axis in nest.kept + nest.reduced if axis.extent > 1]
    return min(_LINE_BYTES, size * max(1, min(steps, default=1)))


def _stored_sizes(program: Program) -> list[int]:
    return [program.dtype_of(step).itemsize for step in program.stores]


def _can_peel(program: Program, row: Axis) -> bool:
    return not program.folds and row.extent * min(_stored_sizes(program)) >= _PEELED_BYTES


def _reads_far(program: Program, axes: list[Axis]) -> bool:
    """Whether an operand is too large for the cache."""
    dtypes_read = program.access_dtypes[: len(program.inputs)]
    return any(
        volume([axis for axis in axes if axis.strides[access]]) * dtype.itemsize >= _FETCHED_BYTES
        for access, dtype in enumerate(dtypes_read)
        if dtype is not None
    )


def _is_brisk(program: Program, nest: Nest) -> bool:
    """Whether a reduction does so little to so many terms that its code had better be repeated."""
    is_short = program.is_cheap and len(program.steps) <= _SHORT_PROGRAM
    is_plain = len(nest.reduced) == len(program.phases) == 1
    return is_short and is_plain and volume(nest.kept + nest.reduced) >= _WORTH_LONGER_CODE


def _sum_count(program: Program) -> int:
    """The real numbers that it keeps running for one output."""
    return sum([element.part_count(d) for fold in program.reducers for d in fold.adds.dtypes])


def _rows_abreast(program: Program, nest: Nest) -> int:
    if program.stores or len(nest.kept) > 1:
        return 1
    wanted = _SUMS_ABREAST if nest.reduced[0].extent < _LONG_ROW else _LONG_ROWS_ABREAST
    return max(1, min(wanted, _SUMS_ABREAST // _sum_count(program), nest.kept[0].extent))


def _turned_loads(program: Program, nest: Nest) -> tuple[int, ...]:
    """Those to transpose, if many short rows are reduced: then no row's lanes need to meet."""
    column, row = nest.kept[-1], nest.reduced[-1]
    is_short = _TINY_AXIS < row.extent <= loops.MAX_TURNED_TERMS and column.extent >= _MAX_SQUARE
    if program.stores or not is_short or not _is_brisk(program, nest):
        return ()
    crossing = _scattered(column, program.loads)
    return tuple(crossing) if all(row.strides[access] == 1 for access in crossing) else ()


def _search_lanes(program: Program, nest: Nest, vector_bytes: int) -> int:
    """For a lone argmax or argmin of integers, whose positions are wider than its values; else 0."""
    fold, *others = program.reducers
    is_lone = not others and not program.stores and program.is_counted(0)
    if not is_lone or fold.adds.follow is None or fold.inputs[0].kind in "fc":
        return 0
    is_long = nest.reduced[0].extent >= 2 * folds.SEARCHED_TERMS
    return 2 * vector_bytes // fold.inputs[0].itemsize if is_long else 0


def _subtotal(program: Program) -> dtypes.DType | None:
    """For a lone sum of bytes, which would spend its time on widening them."""
    fold, *others = program.reducers
    is_lone = not others and not program.stores and fold.name == "sum"
    if not is_lone or fold.dtype.kind not in "iu" or fold.dtype.itemsize < 4:
        return None
    return _SUBTOTALS.get(program.dtype_of(program.folds[0][1]))


def _can_stream(program: Program, axes: list[Axis], lanes: int, stores: int) -> bool:
    """Whether the stores are too large for the cache, and whole vectors fill whole cache lines.

    A map peels the start of a long row to make them so.
    """
    first = len(program.inputs)
    sizes = _stored_sizes(program)
    if stores == Stores.ANYWHERE or volume(axes) * sum(sizes) < STREAMING_BYTES:
        return False
    peels = _can_peel(program, axes[-1])
    for access, size in enumerate(sizes, first):
        steps = [axis.strides[access] - axis.strides[first] * peels for axis in axes[:-1]]
        if axes[-1].strides[access] != 1 or any(step * size % 64 for step in (lanes, *steps)):
            return False
    return peels or stores == Stores.ALIGNED


def schedule(
    program: Program,
    nest: Nest,
    span: int,
    stores: int,
    vector_bytes: int,
    threads: int,
    band: Band | None = None,
) -> Tiling:
    sizes = [dtype.itemsize if dtype else 0 for dtype in program.access_dtypes]
    moved = range(len(sizes) - len(program.result_dtypes))
    fetched = sum([_fetched_bytes(nest, access, sizes[access]) for access in moved])
    cost = program.cost + 2 * len(program.folds) + BYTE_COST * fetched
    tile = max(1024, TILE_WORK // max(1, cost))
    lanes, in_memory = full_lanes(program, vector_bytes), [n for n in moved if sizes[n]]
    least_tile = volume(nest.kept + nest.reduced) // (_TILES_PER_THREAD * threads)
    least_tile = min(least_tile, _LONGEST_TILE * tile)
    if not nest.reduced:
        tile = max(tile, least_tile)
        return _map(program, list(nest.kept), tile, lanes, in_memory, stores, band)
    column, row = nest.kept[-1], nest.reduced[-1]

    def slowness(axis: Axis) -> float:
        shuffled = sum(axis.strides[access] not in (0, 1) for access in in_memory)
        return (1 + shuffled + 6 * len(_scattered(axis, in_memory))) * max(1, 16 / axis.extent)

    across_lanes = sum([16 if fold.adds.follow is None else 128 for fold in program.reducers])
    prefers_columns = slowness(column) < slowness(row) + across_lanes / volume(nest.reduced)
    by_columns = prefers_columns and column.extent > 1 and len(program.phases) == 1
    order = _order(program, nest, vector_bytes)
    if order is not None and (order.kept_apart or program.reducers[0].is_merge):
        by_columns = not order.kept_apart
    if turned := _turned_loads(program, nest):
        side = min(_MAX_SQUARE, lanes // 2, max(8, power_of_two_above(row.extent)))
        return _columns(program, nest, order, tile, Vectors(side, turned=turned), span, band)
    if by_columns:
        vectors = _vectors(lanes, column, is_only_axis=False, may_be_exact=True)
        return _columns(program, nest, order, tile, vectors, span, band)
    return _rows(program, nest, order, tile, least_tile, lanes, span, stores, vector_bytes, band)


def _order(program: Program, nest: Nest, vector_bytes: int) -> Order | None:
    """None if any order gives the same results."""
    dtype, terms = rounded_dtype(program.reducers), volume(nest.reduced)
    if dtype is None:
        return None
    if program.reducers[0].is_merge:
        return Order(1, 1)
    if terms <= (_PLAIN_TERMS if nest.along_rows else _STREAMS):
        return Order(1, 0)
    chains, are_apart = _FEW_CHAINS, nest.along_rows and terms > _FEW_CHAINS * _PLAIN_TERMS
    if are_apart:
        chains = 2 * vector_bytes // dtypes.component(dtype).itemsize
    elif not nest.along_rows:
        chains = 1 if terms < _LONG_COLUMN else _LONG_COLUMN_CHAINS
    block = chains * _PLAIN_TERMS
    return Order(chains, block if terms > block else 0, are_apart)


def chunk_size(terms: int, along_rows: bool) -> int:
    least = _MIN_ROW_CHUNK if along_rows else _MIN_COLUMN_CHUNK
    return _even_size(terms, max(least, pieces(terms, _MAX_CHUNKS)), multiple=64)


class _Share(NamedTuple):
    """How the terms of one output are shared out."""

    groups: int
    is_serial: bool  # a group takes several chunks
    arguments: list[int]


def _share(terms: int, chunk: int, may_split: bool, is_ordered: bool, span: int) -> _Share:
    if may_split and terms > chunk:
        chunks = pieces(terms, chunk)
        return _Share(chunks, False, [chunk, span, chunks * span])
    is_serial = is_ordered and terms > chunk
    return _Share(1, is_serial, [terms, *[chunk] * is_serial, 0, 0])


def _map(
    program: Program,
    axes: list[Axis],
    tile: int,
    lanes: int,
    in_memory: list[int],
    stores: int,
    band: Band | None,
) -> Tiling:
    columns, tall = _even_size(axes[-1].extent, tile, 64), 1
    if len(axes) > 1 and (crossing := _scattered(axes[-1], in_memory)):
        # Walk a transposed operand's own rows next, so that its cache lines are used whole.
        partner = min(axes, key=lambda axis: abs(axis.strides[crossing[0]]) or float("inf"))
        if partner is not axes[-1]:
            axes.remove(partner)
            axes.insert(-1, partner)
            is_aliased = axes[-1].strides[crossing[0]] % _ALIASED_STRIDE == 0
            width = 32 if is_aliased else _TRANSPOSED_COLUMNS // power_of_two_above(len(crossing))
            columns, tall = min(columns, max(width, lanes)), 64
    inner, all_rows = axes[-1], volume(axes[:-1])
    rows = _even_size(all_rows, max(tall, tile // min(columns, inner.extent)))
    if band is not None and len(axes) == 1:
        columns = inner.extent // band.height * band.rows
    elif band is not None:
        rows = band.rows
    vectors = _vectors(lanes, inner, len(axes) == 1, may_be_exact=True)
    streams = _can_stream(program, axes, vectors.lanes, stores)
    peels = streams and _can_peel(program, inner)
    vectors = vectors._replace(streaming=True, peeled=peels) if streams else vectors
    known = pattern(axes, SHUFFLED_STRIDES)
    groups = pieces(inner.extent, columns) * pieces(all_rows, rows)
    values = [*arguments(axes, known), columns, rows]
    return Tiling((loops.map_tiles, program, known, vectors), groups, values)


def _rows(
    program: Program,
    nest: Nest,
    order: Order | None,
    tile: int,
    least_tile: int,
    lanes: int,
    span: int,
    stores: int,
    vector_bytes: int,
    band: Band | None,
) -> Tiling:
    inner, all_outputs, terms = nest.reduced[-1], volume(nest.kept), volume(nest.reduced)
    axes, is_flat, is_phased = (
        nest.kept + nest.reduced,
        len(nest.reduced) == 1,
        len(program.phases) > 1,
    )
    may_split = all_outputs < _ENOUGH_GROUPS and terms > _MIN_CHUNKS * tile and not is_phased
    chunk, is_brisk = chunk_size(terms, nest.along_rows or order is None), _is_brisk(program, nest)
    searched = _search_lanes(program, nest, vector_bytes) if is_brisk else 0
    subtotal = _subtotal(program) if is_brisk and terms >= _LONG_ROW else None
    abreast = _rows_abreast(program, nest) if is_brisk and not searched and subtotal is None else 1
    outputs = _even_size(all_outputs, max(tile // (terms + 32), least_tile // terms), abreast)
    if band is not None:
        may_split = band.is_reduced
        chunk, outputs = (band.rows, outputs) if band.is_reduced else (chunk, band.rows)
    elif order is None:
        chunk = max(chunk, tile)
    share = _share(terms, chunk, may_split, order is not None, span)
    lanes = _vectors(lanes, inner, not order and all_outputs == 1 and is_flat, False).lanes
    if order is None and is_brisk and terms >= _LONG_ROW and len(program.folds) == 1:
        lanes = _VECTORS_IN_LONG_ROW * vector_bytes // program.widest
    if subtotal is not None:
        is_from_bytes = max(program.moved.values(), default=1) == 1
        lanes = 2 * vector_bytes // subtotal.itemsize if is_from_bytes else vector_bytes
    order = order or Order(lanes, kept_apart=True)
    if order.chains <= _FEW_CHAINS and is_flat and is_phased and program.is_cheap:
        lanes = min(lanes, 2 * _FEW_CHAINS)  # each idle lane of a wider vector costs an addition
    lanes = max(lanes, order.chains) if is_flat else lanes
    streams = is_flat and _can_stream(program, axes, lanes, stores)
    fetches = not is_phased and abreast == 1 and _reads_far(program, axes)
    vectors = Vectors(lanes, streaming=streams, ahead=_AHEAD_IN_ROW * fetches, tail_apart=is_brisk)
    vectors = vectors._replace(searched=searched, subtotal=subtotal)
    kept, reduced = pattern(nest.kept), pattern(nest.reduced, SHUFFLED_STRIDES)
    program = program.partial if share.groups > 1 else program
    recipe = folds.fold_rows, program, kept, reduced, vectors, order, share.is_serial, abreast
    values = [*arguments(nest.kept, kept), *arguments(nest.reduced, reduced)]
    groups = pieces(all_outputs, outputs) * share.groups
    return Tiling(recipe, groups, [*values, outputs, *share.arguments], share.groups)


def _columns(
    program: Program,
    nest: Nest,
    order: Order | None,
    tile: int,
    vectors: Vectors,
    span: int,
    band: Band | None,
) -> Tiling:
    inner, all_rows, terms = nest.kept[-1], volume(nest.kept[:-1]), volume(nest.reduced)
    most_columns = loops.MAX_COLUMNS * (_LONE_SUM_TILES if _sum_count(program) == 1 else 1)
    columns = _even_size(inner.extent, most_columns, 64)
    width = min(columns, inner.extent)
    rows = _even_size(all_rows, tile // (width * terms))
    groups = pieces(inner.extent, columns) * pieces(all_rows, rows)
    may_split = groups < _ENOUGH_GROUPS and terms * width > _MIN_CHUNKS * tile
    may_split = may_split if band is None else band.is_reduced
    share = _share(terms, chunk_size(terms, False), may_split, order is not None, span)
    if (narrow := max(64, _LONGEST_TILE * tile * share.groups // terms)) < width:
        columns = _even_size(inner.extent, narrow, 64)
        groups = pieces(inner.extent, columns) * pieces(all_rows, rows)
    is_wide = terms > _STREAMS and width > vectors.lanes and terms * width > _CACHED_ELEMENTS
    is_wide = is_wide and not vectors.turned
    if band is not None and not band.is_reduced:
        columns, groups, is_wide = band.rows, pieces(band.height, band.rows), False
    order = order or Order(1, _PLAIN_TERMS * is_wide)
    scratch = most_columns if is_wide else 0
    if is_wide and _reads_far(program, nest.kept + nest.reduced):
        is_narrow = inner.extent <= min(folds.NARROW_TILE, _NARROW_BYTES // program.widest)
        vectors = vectors._replace(ahead=_AHEAD_OF_BLOCK if is_narrow else _AHEAD_IN_BLOCK)
        scratch = folds.NARROW_TILE if is_narrow else scratch
    if width > vectors.lanes and not _scattered(inner, program.loads) and _is_brisk(program, nest):
        vectors = vectors._replace(tail_apart=True)
    kept, reduced = pattern(nest.kept, SHUFFLED_STRIDES), pattern(nest.reduced)
    program = program.partial if share.groups > 1 else program
    recipe = folds.fold_columns, program, kept, reduced, vectors, order, share.is_serial, scratch
    values = [*arguments(nest.kept, kept), *arguments(nest.reduced, reduced), columns, rows]
    return Tiling(recipe, groups * share.groups, [*values, *share.arguments], share.groups)
