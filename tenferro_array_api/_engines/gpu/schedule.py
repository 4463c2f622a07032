"""Chooses a fused GPU kernel and its launch size, as a pure function of shapes and strides."""

from __future__ import annotations

from typing import NamedTuple

from librt.vecs import vec
from mypy_extensions import i64

from ... import _dtypes as dtypes
from ..._kernels.folds import rounded_dtype
from ..._kernels.nest import Axis, Nest, arguments, pattern, volume
from ..._kernels.program import Program
from ..._layout import pieces, power_of_two_above
from ...errors import ResourceLimitError
from ..engine import Tiling
from . import fused
from .fused import MAX_PLAIN, THREADS, TILE, Packing

MAX_GROUPS = 2**31 - 1
NARROW_INDICES = 2**30  # below this, positions fit 32 bits even when counted in complex parts
_SMALL_FOLD = 1 << 12  # so few terms are not worth a kernel for each packing
_PACK_BYTES = 16
_WIDEST_PACK = 4  # elements
_WARP = 32
_MAX_MAPPED = 16  # elements of a map, for one thread
_OWN_LOOPS = 2  # iterations of a fold's own loops, for each term
_MIN_BLOCK = 8  # terms; a block has at least four runs too
_FEW_TERMS = 16  # not worth a second thread
_COLUMN_SHARES = 8  # which leaves a warp's worth of neighbouring outputs in each group
MAX_OWN_TERMS = 128  # of one thread
_LONG_COLUMN = 1 << 18  # terms that fill the device even if each thread takes the most
_OWN_PACKS = 32  # of a long row, for each thread
_HELD_TERMS = 8  # of a shorter row; holding more takes registers, so that fewer threads fit
_HELD_BYTES = 8 * _PACK_BYTES  # of a row that is crossed again, in a thread's registers
_HELD_COST = 4000
_UNREPEATED_COST = 400  # a program that costs this much is not repeated within a thread
_STAGED_BYTES = 16


def placement(offsets: vec[i64]) -> int:
    """A bit that says whether any offset is too far for 32 bits, and then each offset modulo 4."""
    found = is_far = 0
    for access in range(len(offsets) - 1, -1, -1):
        found, is_far = (
            found << 2 | int(offsets[access] & 3),
            is_far | int(offsets[access] >= NARROW_INDICES),
        )
    return found << 1 | is_far


def schedule(program: Program, nest: Nest, span: int, placement: int, has_64_bits: bool) -> Tiling:
    axes = nest.kept + nest.reduced
    reach = max(
        sum(abs(a.strides[n]) * (a.extent - 1) for a in axes) for n in range(len(axes[0].strides))
    )
    is_wide = placement & 1 or max(reach, volume(axes) // 2) >= NARROW_INDICES
    if is_wide and not has_64_bits:
        raise ResourceLimitError("launch", "a device without 64-bit types indexes 2**30 elements")
    index = dtypes.uint64 if is_wide else dtypes.uint32
    if nest.reduced:
        chosen = _fold(program, nest, span, placement, index)
    else:
        chosen = _tiles(program, nest.kept, index) or _map(program, nest.kept, placement, index)
    if chosen.groups > MAX_GROUPS:
        raise ResourceLimitError("launch", f"{volume(axes):,} elements need too large a grid")
    # Negative strides work by wrapping around.
    return chosen._replace(arguments=[n % (1 << 8 * index.itemsize) for n in chosen.arguments])


def most_iterations(of_element: int, passes: int) -> int:
    """A bound for one thread of a kernel that makes so many ``passes`` over its terms, or none."""
    # A row that is crossed again gives a thread fewer terms, and any pass may go round twice.
    elements = 2 * max(MAX_OWN_TERMS, passes * _OWN_PACKS) if passes else _MAX_MAPPED
    return elements * (of_element + _OWN_LOOPS)


def _moved(program: Program) -> dict[int, int]:
    """The item size of each access that is read or written at every point."""
    every = program.access_dtypes[: len(program.inputs) + len(program.stores)]
    return {access: dtype.itemsize for access, dtype in enumerate(every) if dtype is not None}


def _packing(
    program: Program,
    along: Axis,
    others: list[Axis],
    placement: int,
    index: dtypes.DType,
    may_be_ragged: bool,
) -> Packing:
    sizes = {access: size for access, size in _moved(program).items() if along.strides[access] == 1}
    widest, narrowest = max(sizes.values(), default=4), min(sizes.values(), default=4)
    full = 4 if narrowest < 4 else max(1, 16 // widest)
    starts = [axis.strides[access] for axis in others for access in sizes]
    starts += [placement >> 2 * access + 1 & 3 for access in sizes]
    # Stores with gaps fill their cache lines sooner if neighbouring threads make neighbouring ones.
    stored = along.strides[len(program.inputs) :][: len(program.stores)]
    width = full if all(step == 1 for step in stored) else 1
    while any(start % width for start in starts) or (along.extent % width and not may_be_ragged):
        width //= 2
    repeats = 1 if program.cost > _UNREPEATED_COST else min(4, max(full, 16 // widest) // width)
    return Packing(index, width, repeats, may_be_ragged and width > 1)


def _map(program: Program, axes: list[Axis], placement: int, index: dtypes.DType) -> Tiling:
    row, known = axes[-1], pattern(axes, (0, 1))
    packing = _packing(program, row, axes[:-1], placement, index, may_be_ragged=True)
    packs = pieces(row.extent, packing.width)
    per_row = pieces(packs, THREADS * packing.repeats)
    # Finding a row takes divisions, so a group stays in one if few threads then idle at its end.
    by_rows = len(axes) > 1 and per_row * THREADS * packing.repeats * 3 <= packs * 4
    groups = per_row * volume(axes[:-1])
    if len(axes) > 1 and not by_rows:
        packing = _packing(program, row, axes[:-1], placement, index, may_be_ragged=False)
        packs = volume(axes) // packing.width
        groups = pieces(packs, THREADS * packing.repeats)
    recipe = fused.map_packs, program, known, packing, by_rows
    return Tiling(recipe, groups, [*arguments(axes, known), packs])


def _tiles(program: Program, axes: list[Axis], index: dtypes.DType) -> Tiling | None:
    """If an operand runs fastest along another axis than the result does."""
    sizes = {a: n for a, n in _moved(program).items() if a < len(program.inputs)}
    crossing = [a for a, size in sizes.items() if abs(axes[-1].strides[a]) * size > 32]
    if not crossing or volume(axes) < 4 * TILE * TILE:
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
    staged, room = [], _STAGED_BYTES
    for access in crossing:
        if abs(fastest.strides[access]) == 1 and (room := room - max(4, sizes[access])) >= 0:
            staged.append(access)
    parts = [rest or [Axis(1, (0,) * len(fastest.strides))], down, across]
    known = tuple(pattern(part, (0, 1)) for part in parts)
    values = [value for part, fixed in zip(parts, known) for value in arguments(part, fixed)]
    groups = volume(rest) * pieces(volume(down), TILE) * pieces(volume(across), TILE)
    recipe = fused.map_tiles, program, known, tuple(staged), index
    return Tiling(recipe, groups, [*values, volume(down), volume(across)])


def _fits_registers(program: Program, row: Axis, elements: int) -> bool:
    read = sum(n for a, n in _moved(program).items() if a < len(program.inputs) and row.strides[a])
    return elements * max(read, 4) <= _HELD_BYTES and elements * program.cost <= _HELD_COST


class Order(NamedTuple):
    """How the terms of one output are shared out among threads."""

    run: int  # neighbouring terms that go to one thread
    shares: int
    own_terms: int  # of one share, in a chunk

    @property
    def block(self) -> int:
        return max(_MIN_BLOCK, 4 * self.run) if self.shares > 1 else MAX_PLAIN


def _order(terms: int, item_size: int, along_rows: bool) -> Order:
    """The order of a float sum follows from these alone."""
    if terms <= (_FEW_TERMS if along_rows else MAX_PLAIN):
        return Order(1, 1, terms)
    if not along_rows:
        shares = min(_COLUMN_SHARES, power_of_two_above(pieces(terms, _FEW_TERMS)))
        return Order(1, shares, MAX_OWN_TERMS // (1 if terms > _LONG_COLUMN else 2))
    width = _PACK_BYTES // max(4, item_size)
    busy, held = (power_of_two_above(pieces(terms, n)) for n in (4 * width, _HELD_TERMS))
    shares = busy if busy < _WARP else min(THREADS, max(busy, held))
    # Rows of other lengths start out of line, and are read best one element to a thread.
    is_packed = terms % width == 0 or terms > THREADS * _OWN_PACKS
    return Order(width if is_packed else 1, shares, _OWN_PACKS * width)


def _fold_packing(
    program: Program, nest: Nest, by_rows: bool, placement: int, index: dtypes.DType
) -> Packing:
    kept, reduced, _ = nest
    loops = any(operation.iterations for operation in program.operations)
    if volume(kept + reduced) <= _SMALL_FOLD or (loops and not by_rows):
        return Packing(index)
    *others, along = kept + reduced if by_rows else reduced + kept
    may_be_ragged = by_rows and len(reduced) == 1 and along.extent % _WIDEST_PACK != 0
    packing = _packing(program, along, others, placement, index, may_be_ragged)
    if program.cost * packing.width < _UNREPEATED_COST // 4 and len(program.folds) < 4:
        return packing._replace(repeats=max(packing.repeats, 2 if by_rows else 4))
    return packing


def _fitted(packing: Packing, order: Order, by_rows: bool) -> tuple[Packing, int]:
    """A packing that takes whole runs in each step, and the length of a run."""
    if not by_rows:
        return packing._replace(repeats=max(packing.repeats, order.run)), order.run
    if order.shares == 1:
        return packing, packing.width
    width = min(packing.width, order.run)
    repeats = min(order.block, max(packing.repeats * packing.width, order.run)) // width
    return Packing(packing.index_dtype, width, repeats, packing.is_ragged and width > 1), order.run


def _fold(program: Program, nest: Nest, span: int, placement: int, index: dtypes.DType) -> Tiling:
    kept, reduced, along_rows = nest
    outputs, terms = volume(kept), volume(reduced)

    def scattered(axis: Axis) -> int:
        return sum(axis.strides[access] not in (0, 1) for access in _moved(program))

    column, row, is_phased = scattered(kept[-1]), scattered(reduced[-1]), len(program.phases) > 1
    by_rows = is_phased or outputs == 1 or row < column or (row == column and terms > 64)
    packing = _fold_packing(program, nest, by_rows, placement, index)
    if (dtype := rounded_dtype(program.reducers)) is None:
        order = _order(terms, _PACK_BYTES // packing.width, by_rows)
    else:
        order = _order(terms, dtype.itemsize, along_rows)
    packing, run = _fitted(packing, order, by_rows)
    shares, chunk_size = order.shares, order.shares * order.own_terms
    own = pieces(terms, 2 * run * shares) * 2 * run
    is_held = is_phased and _fits_registers(program, reduced[-1], own)
    packing = packing._replace(repeats=own // packing.width) if is_held else packing
    outputs //= 1 if by_rows else packing.width
    per_group, chunks = THREADS // shares, pieces(terms, chunk_size)
    line_shift, share_shift = (
        (shares.bit_length() - 1, 0) if by_rows else (0, per_group.bit_length() - 1)
    )
    outer = pattern(kept, (0,) if by_rows else (0, 1))
    inner = pattern(reduced, (0, 1) if by_rows else (0,))
    values = [*arguments(kept, outer), *arguments(reduced, inner)]
    values += [outputs, outputs * chunks, terms, chunk_size, span, span * chunks]
    values += [line_shift, per_group, share_shift, shares]
    program = program.partial if chunks > 1 else program
    recipe = fused.fold, program, outer, inner, packing, run, order.block, by_rows, is_held
    return Tiling(recipe, pieces(outputs * chunks, per_group), values, chunks)
