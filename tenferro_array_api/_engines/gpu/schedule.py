"""Chooses a fused GPU kernel and its launch size, as a pure function of shapes and strides."""

from __future__ import annotations

import math
from typing import NamedTuple

from ... import _dtypes as dtypes
from ..._kernels import ir
from ..._kernels.folds import rounded_dtype
from ..._kernels.nest import Axis, Nest, volume
from ..._kernels.program import Program
from ..._layout import pieces, power_of_two_above
from ...errors import ResourceLimitError
from ..engine import Tiling
from ..fused import Call
from . import folds, maps, stencils
from .folds import MAX_PLAIN, Sharing
from .fused import THREADS, Packing
from .maps import TILE
from .walks import arguments, pattern

MAX_GROUPS = 2**31 - 1
NARROW_INDICES = 2**30  # below this, positions fit 32 bits even when counted in complex parts
_PACK_BYTES = 16
_WIDEST_PACK = 4  # elements
_WARP = 32  # threads whose loads are served together
_REPEATS = 4  # of a pack in a thread, at most
_UNREPEATED_COST = 400  # a program that costs this much is not repeated within a thread
_UNPACKED_COST = 1000  # one that costs this much gains nothing by packs, but compiles for longer
_STAGED_BYTES = 16
_STENCIL_ROWS = 8  # that a thread takes at most
_LOADED_BYTES = 192  # by a map's thread at once; more would take the registers of other threads
_MAX_MAPPED = 32  # elements of a map, for one thread

_SMALL_FOLD = 1 << 12  # so few terms are not worth a kernel for each packing
_LARGE_FOLD = 1 << 21  # so many are worth one for each number of shares
_OWN_LOOPS = 2  # iterations of a fold's own loops, for each term
_REPEATED_FOLDS = 3  # the totals of more take the registers
_FEW_LOADS = 2
_STEP_COST = 400  # of all that a thread does in one round of its loop
_MIN_BLOCK = 8  # terms; a block has at least four runs too
_FEW_TERMS = 16  # not worth a second thread
_MIN_OWN_TERMS, MAX_OWN_TERMS = 32, 128  # of one thread in a chunk
_ROW_PACKS = 8  # for each thread, beside which joining the shares is brief
_UNROLLED_TERMS = 24  # so few of a large fold are taken without a loop
_CACHED_TERMS = 64  # for each thread, of the longest row that one group takes alone
_ROW_CHUNKS = 1024  # of a longer one, which fill the device
_COLUMN_SHARES = 8  # which leaves a warp's worth of neighbouring outputs in each group
_COLUMN_CHUNKS = 1024
_HELD_BYTES = 384  # of all the operands of a row, in one thread's registers
_HELD_BY_GROUP = 200 << 10  # bytes, of the 256 KiB of registers that it can have
_HELD_COST = 4000
_MERGED_CHUNKS = 8  # for each thread
_TAIL_GROUPS = 4  # of a merge, which one group does in turn sooner than another launch starts


class Limits(NamedTuple):
    target: ir.Target
    max_threads: int  # in a group


def longest_row(max_threads: int) -> int:
    return _CACHED_TERMS * max_threads


def placement(call: Call) -> int:
    """From the lowest bit: whether any offset is too far for 32 bits, each one modulo 4, and the
    `stencils.neighbours`.
    """
    found, is_far, offsets = stencils.neighbours(call), 0, call.offsets
    for access in range(len(offsets) - 1, -1, -1):
        found = found << 2 | int(offsets[access] & 3)
        is_far |= int(offsets[access] >= NARROW_INDICES)
    return found << 1 | is_far


def schedule(program: Program, nest: Nest, span: int, placement: int, limits: Limits) -> Tiling:
    axes = nest.kept + nest.reduced
    reach = max(
        sum(abs(a.strides[n]) * (a.extent - 1) for a in axes) for n in range(len(axes[0].strides))
    )
    is_wide = placement & 1 or max(reach, volume(axes) // 2) >= NARROW_INDICES
    index = dtypes.uint64 if is_wide else dtypes.uint32
    if nest.reduced:
        chosen = _fold(program, nest, span, placement, index, limits)
    else:
        chosen = _tiles(program, nest.kept, index, limits) or _map(
            program, nest.kept, placement, index, limits
        )
    if chosen.groups > MAX_GROUPS:
        raise ResourceLimitError("launch", f"{volume(axes):,} elements need too large a grid")
    # Negative strides work by wrapping around.
    return chosen if is_wide else chosen._replace(arguments=[n % 2**32 for n in chosen.arguments])


def followed(chunks: Tiling, merge: Tiling) -> Tiling:
    """Both in one launch, if the merge is brief. Otherwise the first alone."""
    if merge.groups > _TAIL_GROUPS or merge.chunks > 1:
        return chunks
    recipe, own = (folds.followed, chunks.recipe, merge.recipe), [*chunks.arguments, merge.groups]
    return chunks._replace(recipe=recipe, arguments=own, tail_arguments=merge.arguments)


def most_iterations(of_element: int, passes: int) -> int:
    """A bound for one thread of a kernel that makes so many ``passes`` over its terms, or none."""
    # A row that is crossed again gives a thread fewer terms, and any pass may go round twice.
    elements = 2 * max(MAX_OWN_TERMS, passes * _CACHED_TERMS) if passes else _MAX_MAPPED
    return elements * (of_element + _OWN_LOOPS)


def _packing(
    program: Program,
    along: Axis,
    others: list[Axis],
    placement: int,
    index: dtypes.DType,
    may_be_ragged: bool,
) -> Packing:
    sizes = {access: size for access, size in program.moved.items() if along.strides[access] == 1}
    widest, narrowest = max(sizes.values(), default=4), min(sizes.values(), default=4)
    full = 4 if narrowest < 4 else max(1, 16 // widest)
    starts = [axis.strides[access] for axis in others for access in sizes]
    starts += [placement >> 2 * access + 1 & 3 for access in sizes]
    # Stores with gaps fill their cache lines sooner if neighbouring threads make neighbouring ones.
    stored = [along.strides[access] for access in program.moved if access >= len(program.inputs)]
    width = full if all(step == 1 for step in stored) else 1
    while any(start % width for start in starts) or (along.extent % width and not may_be_ragged):
        width //= 2
    repeats = min(_REPEATS, max(full, 16 // widest) // width)
    repeats = 1 if program.cost > _UNREPEATED_COST else repeats
    return Packing(index, width, repeats, may_be_ragged and width > 1)


def _map(
    program: Program, axes: list[Axis], placement: int, index: dtypes.DType, limits: Limits
) -> Tiling:
    neighbours = placement >> 2 * len(axes[0].strides) + 1
    axes = axes if len(axes) > 1 else stencils.in_rows(program, neighbours, axes[0])
    *outer, row = axes
    may_be_ragged = not outer or row.extent % _WIDEST_PACK != 0
    packing = _packing(program, row, outer, placement, index, may_be_ragged)
    is_emulated = program.is_emulated_on(limits.target)
    packing = Packing(index) if is_emulated or program.cost > _UNPACKED_COST else packing
    packs = Axis(pieces(row.extent, packing.width), row.strides)
    shifts = stencils.shifts(program, neighbours, axes)
    most = 1 if is_emulated else outer[-1].extent if outer else _REPEATS
    repeats = _repeats(program, packing, shifts, most)
    packing = packing._replace(repeats=repeats)
    if not outer:
        known, groups = pattern([packs]), pieces(packs.extent, THREADS * repeats)
        values = [*arguments([packs], known), row.extent]
        return Tiling(
            (maps.map_vector, program, known, packing, shifts), groups, values, 1, THREADS
        )
    # Short rows are taken many at a time, so that neighbouring threads stay neighbours.
    rows = outer.pop()
    gap = (
        1 if shifts or repeats == 1 else min(pieces(THREADS, packs.extent), rows.extent // repeats)
    )
    blocks = Axis(pieces(rows.extent, repeats * gap), (0,) * len(row.strides))
    walk = [*outer, blocks, Axis(gap, rows.strides), packs]
    known, count = pattern(walk), volume(walk)
    values = [*arguments(walk, known), count, row.extent, rows.extent]
    recipe = maps.map_rows, program, known, packing, shifts
    return Tiling(recipe, pieces(count, THREADS), values, 1, THREADS)


def _repeats(
    program: Program, packing: Packing, shifts: tuple[stencils.Shift, ...], rows: int
) -> int:
    """How many packs a map's thread takes."""
    is_stencil = shifts and program.cost <= _UNREPEATED_COST // 4
    repeats = _STENCIL_ROWS if is_stencil else packing.repeats
    if program.is_cheap and not program.loads:  # one store is briefer than starting a thread
        repeats = _REPEATS
    loads = _LOADED_BYTES // (packing.width * max([4, *program.moved.values()]))
    while repeats > 1 and (repeats > rows or stencils.load_count(program, shifts, repeats) > loads):
        repeats //= 2
    return repeats


def _tiles(
    program: Program, axes: list[Axis], index: dtypes.DType, limits: Limits
) -> Tiling | None:
    """If an operand runs fastest along another axis than the result does."""
    sizes = {a: n for a, n in program.moved.items() if a < len(program.inputs)}
    crossing = [a for a, size in sizes.items() if abs(axes[-1].strides[a]) * size > 32]
    if not crossing or volume(axes) < 4 * TILE * TILE or program.is_emulated_on(limits.target):
        return None
    by_speed = sorted(
        (a for a in axes if a.strides[crossing[0]]), key=lambda a: abs(a.strides[crossing[0]])
    )
    fastest, rest = by_speed[0], list(axes)
    if abs(fastest.strides[crossing[0]]) != 1:
        return None

    def take(candidates: list[Axis]) -> list[Axis]:
        taken: list[Axis] = []
        for axis in candidates:
            # Partial tiles waste less of a longer run.
            if volume(taken) % TILE and volume(taken) < 4 * TILE and axis in rest:
                taken.insert(0, axis)
                rest.remove(axis)
        return taken

    across = take(axes[axes.index(fastest) + 1 :][::-1])
    down = take(by_speed)
    if min(volume(across), volume(down)) < TILE // 4:
        return None
    staged, room = [], min(_STAGED_BYTES, limits.target.shared_bytes // (TILE * (TILE + 1)))
    for access in crossing:
        if abs(fastest.strides[access]) == 1 and (room := room - max(4, sizes[access])) >= 0:
            staged.append(access)
    parts = [rest or [Axis(1, (0,) * len(fastest.strides))], down, across]
    known = tuple(pattern(part) for part in parts)
    values = [value for part, fixed in zip(parts, known) for value in arguments(part, fixed)]
    groups = volume(rest) * pieces(volume(down), TILE) * pieces(volume(across), TILE)
    recipe = maps.map_tiles, program, known, tuple(staged), index
    return Tiling(recipe, groups, [*values, volume(down), volume(across)], 1, THREADS)


def _fits_registers(program: Program, row: Axis, elements: int, shares: int) -> bool:
    early = program.phases[:-1] or program.phases
    held = [access for access in program.inputs_of(*early) if row.strides[access]]
    read = sum(program.moved.get(access, 0) for access in held)
    room = min(_HELD_BYTES, _HELD_BY_GROUP // shares)
    return elements * max(read, 4) <= room and elements * program.cost <= _HELD_COST


class Order(NamedTuple):
    """How the terms of one output are shared out among threads."""

    run: int  # neighbouring terms that go to one thread
    shares: int
    own_terms: int  # of one share, in a chunk

    @property
    def block(self) -> int:
        return max(_MIN_BLOCK, 4 * self.run) if self.shares > 1 else MAX_PLAIN


def _own_terms(terms: int, shares: int, chunks: int) -> int:
    """Of each share, for about so many chunks."""
    return min(
        MAX_OWN_TERMS, max(_MIN_OWN_TERMS, power_of_two_above(pieces(terms, shares * chunks)))
    )


def _order(terms: int, item_size: int, along_rows: bool, max_threads: int) -> Order:
    """The order of a float sum follows from these alone."""
    if terms <= (_FEW_TERMS if along_rows else MAX_PLAIN):
        return Order(1, 1, terms)
    if not along_rows:
        shares = min(_COLUMN_SHARES, power_of_two_above(pieces(terms, _FEW_TERMS)))
        return Order(1, shares, _own_terms(terms, shares, _COLUMN_CHUNKS))
    width = _PACK_BYTES // max(4, item_size)
    if terms > longest_row(max_threads):
        return Order(width, THREADS, _own_terms(terms, THREADS, _ROW_CHUNKS))
    # Rows of other lengths start out of line, and are read best one element to a thread.
    run = 1 if terms % width else width
    # Even of a short row, enough threads lie side by side to fill the cache lines that they touch.
    beside = min(_WARP, power_of_two_above(math.isqrt(terms)) // (1 if run == 1 else 2))
    # Wide terms fill the registers sooner, but a group of more than the usual size is slower still.
    usual = min(THREADS, power_of_two_above(pieces(terms, _ROW_PACKS * width)))
    shares = max(beside, usual, power_of_two_above(pieces(terms, _ROW_PACKS * _WIDEST_PACK)))
    return Order(run, min(max_threads, shares), _CACHED_TERMS)


def _merging_order(chunks: int) -> Order:
    """One kernel serves any number of them."""
    shares = power_of_two_above(pieces(chunks, _MERGED_CHUNKS))
    return Order(1, min(THREADS, max(2, shares)), MAX_OWN_TERMS)


def _fold_packing(
    program: Program, nest: Nest, by_rows: bool, placement: int, index: dtypes.DType
) -> Packing:
    kept, reduced, _ = nest
    loops = any(operation.iterations for operation in program.operations)
    if loops and not by_rows:
        return Packing(index)
    if volume(kept + reduced) <= _SMALL_FOLD:
        return Packing(index, repeats=_MIN_BLOCK if program.is_cheap else 1)
    *others, along = kept + reduced if by_rows else reduced + kept
    may_be_ragged = by_rows and len(reduced) == 1 and along.extent % _WIDEST_PACK != 0
    packing = _packing(program, along, others, placement, index, may_be_ragged)
    if len(program.folds) > _REPEATED_FOLDS:
        return packing
    # As many loads at once as leave registers for enough threads, and a compiler little to do.
    loads = sum([along.strides[access] != 0 for access in program.moved])
    repeats = _REPEATS * (2 if packing.width == 1 else 1) // (2 if loads > _FEW_LOADS else 1)
    while repeats > 1 and program.cost * packing.width * repeats > _STEP_COST:
        repeats //= 2
    return packing._replace(repeats=max(packing.repeats, repeats))


def _fitted(packing: Packing, order: Order, by_rows: bool) -> tuple[Packing, int]:
    """A packing that takes whole runs in each step, and the length of a run."""
    if not by_rows:
        return packing._replace(repeats=max(packing.repeats, order.run)), order.run
    if order.shares == 1:
        return packing, packing.width
    width = min(packing.width, order.run)
    repeats = min(order.block, max(packing.repeats * packing.width, order.run)) // width
    return Packing(packing.index_dtype, width, repeats, packing.is_ragged and width > 1), order.run


def _staged(program: Program, nest: Nest, own: int, limits: Limits) -> tuple[int, ...]:
    """The stores that pass through shared memory, if each thread has ``own`` terms of one row."""
    found, room, row = [], limits.target.shared_bytes, nest.reduced[-1]
    for access, size in program.moved.items() if len(nest.kept + nest.reduced) == 2 else ():
        is_dense = (nest.kept[0].strides[access], row.strides[access]) == (row.extent, 1)
        is_stored = access >= len(program.inputs) and size >= 4
        if is_stored and is_dense and (room := room - THREADS * own * size) >= 0:
            found.append(access)
    return tuple(found)


def _sharing(
    program: Program, nest: Nest, packing: Packing, order: Order, by_rows: bool, limits: Limits
) -> tuple[Packing, Sharing]:
    """The quickest kernel that keeps to an order."""
    (packing, run), shares, row = _fitted(packing, order, by_rows), order.shares, nest.reduced[-1]
    is_large = volume(nest.kept + nest.reduced) >= _LARGE_FOLD and not program.reducers[0].is_merge
    sharing = Sharing(run, order.block, by_rows, shares if is_large or shares == 1 else 0)
    if program.is_emulated_on(limits.target):
        return packing, sharing
    own = pieces(volume(nest.reduced), 2 * run * shares) * 2 * run
    is_brief = is_large and by_rows and program.is_cheap and own <= _UNROLLED_TERMS
    if (len(program.phases) > 1 or is_brief) and _fits_registers(program, row, own, shares):
        packing = packing._replace(repeats=own // packing.width)
        staged = _staged(program, nest, own, limits) if is_large and shares == 1 else ()
        sharing = Sharing(run, order.block, by_rows, shares, True, own - 2 * run, staged)
    is_filled = min(shares, limits.target.shuffle_width) >= _WARP
    if is_large and by_rows and packing.width == 1 < run and is_filled and 1 in row.strides:
        sharing = sharing._replace(abreast=_WARP)
    return packing, sharing


def _fold(
    program: Program, nest: Nest, span: int, placement: int, index: dtypes.DType, limits: Limits
) -> Tiling:
    kept, reduced, along_rows = nest
    outputs, terms = volume(kept), volume(reduced)

    def scattered(axis: Axis) -> int:
        return sum(axis.strides[access] not in (0, 1) for access in program.moved)

    column, row, is_phased = scattered(kept[-1]), scattered(reduced[-1]), len(program.phases) > 1
    by_rows = is_phased or outputs == 1 or row < column or (row == column and terms > 64)
    is_emulated = program.is_emulated_on(limits.target)
    if program.reducers[0].is_merge:
        packing, order = (
            Packing(index, repeats=1 if is_emulated else _REPEATS),
            _merging_order(terms),
        )
    else:
        packing = (
            Packing(index)
            if is_emulated
            else _fold_packing(program, nest, by_rows, placement, index)
        )
        if (dtype := rounded_dtype(program.reducers)) is None:
            order = _order(terms, _PACK_BYTES // packing.width, by_rows, limits.max_threads)
        else:
            order = _order(terms, dtype.itemsize, along_rows, limits.max_threads)
    packing, sharing = _sharing(program, nest, packing, order, by_rows, limits)
    shares, chunk_size = order.shares, order.shares * order.own_terms
    outputs //= 1 if by_rows else packing.width
    threads, chunks = max(THREADS, shares), pieces(terms, chunk_size)
    outer = pattern(kept, (0,) if by_rows else (0, 1))
    inner = pattern(reduced, (0, 1) if by_rows else (0,))
    values = [*arguments(kept, outer), *arguments(reduced, inner), outputs, outputs * chunks]
    values += [terms, chunk_size, span, span * chunks, shares.bit_length() - 1]
    program = program.partial if chunks > 1 else program
    recipe = folds.fold, program, outer, inner, packing, sharing
    return Tiling(recipe, pieces(outputs * chunks * shares, threads), values, chunks, threads)
