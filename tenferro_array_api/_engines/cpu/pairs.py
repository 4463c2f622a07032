"""Which axes of a pair the CPU's kernel takes as lanes, and in what blocks. Costs are in cycles."""

from __future__ import annotations

import math

from ..._dtypes import DType, int64
from ..._kernels import element
from ..._layout import pieces
from .. import pairs
from ..pairs import Arrangement, Axis, Bundle, Contractor, Product, X, Y, Z, volume
from . import pair_kernel
from .pair_kernel import MAX_BLOCK, MAX_DEPTH, PACKED_Y_BYTES, ROWS, Form, Registers

_CYCLES_PER_MICROSECOND = 3000
_LAUNCH = 2.0  # microseconds that a pair may save by sharing its neighbours' kernel
_READ_Y_BYTES = 384 << 10  # of a block of y, which the second cache holds
# A panel goes to every row of its block. Few rows keep z's stores in few streams, and many repay
# the packing of a deep panel.
_FEWEST_ROWS = 72
_ROWS_PER_TERM = 8
_TRANSPOSED_SHARE = 0.4  # of the cost of moving lanes one by one
_LOADED_TERM = 1.2  # cycles for a vector's product that has to load y
_GROUP_CYCLES = 12_000  # a thread is not worth waking for less
_GROUPS_PER_THREAD = 4  # more would even out the threads' work, but repeat more packing
_MOST_PARTS = 16  # of a sum. Its bits must not depend on the number of threads
_SMALL_TERMS = 2000  # such pairs all take one kernel, so that they can share a launch
_TILE_CYCLES = 40  # of starting and ending the sums of a panel's rows
_STRAY_LINES = 3  # times dearer is an element whose neighbours in memory are used much later
_LANES_RUN = 128  # lanes of x's fastest axes, among which few vectors are split
_LONG_SUM = 2048  # terms, from which a small result is worth summing in parts
_SMALL_RESULT = 1 << 16  # elements that are too few to share out among threads
_PARTIAL_LANES = 32


class CpuContractor(Contractor):
    index_dtype, threads, flat_terms = int64, 1, MAX_BLOCK
    shares_launches_in_turn, gathered_size = True, 1 << 10

    def __init__(self, dtype: DType, vector_bytes: int, threads: int) -> None:
        self._groups = threads * _GROUPS_PER_THREAD if threads > 1 else 1
        # The totals of a panel fill three quarters of the registers, which are 32 or 16.
        parts, vectors = element.part_count(dtype), 4 if vector_bytes == 64 else 2
        self._how = Registers(dtype, vector_bytes * parts // dtype.itemsize, vectors // parts)

    def partial_sums(self, axes: list[Axis]) -> tuple[int, int]:
        *kept, terms = map(volume, pairs.roles(axes))
        lacks_lanes = 2 * max(kept) <= self._how.lanes and terms >= _LONG_SUM // 4
        fast = _PARTIAL_LANES if lacks_lanes else 1
        is_lonely = pairs.size(axes, Z) <= _SMALL_RESULT and terms >= _LONG_SUM * fast
        return fast, min(_MOST_PARTS, 4 * terms // (_LONG_SUM * fast)) if is_lonely else 1

    def ways(self, axes: list[Axis]) -> list[Arrangement | Product]:
        found: list[Arrangement | Product] = []
        how, is_small = self._how, volume(axes) <= _SMALL_TERMS
        for is_swapped in (False, True):
            own, rows, shared, terms = pairs.roles(pairs.swapped(axes) if is_swapped else axes)
            for leader in (Z,) if is_small else (Z, X):
                lanes = pairs.led_by(own, leader, how.lanes * ROWS, X, Z)
                bundles = lanes, rows, pairs.by_stride(shared, X, Y, Z), terms
                found.append(_arranged(bundles, how, Form.SHARED, is_swapped, self._groups))
                if shared and found[-1].cost > _LAUNCH:
                    lanes, outer = _batch_lanes(own + shared, leader)
                    for form in (Form.VARYING, Form.DEEP)[: 1 + bool(outer)]:
                        bundles = lanes, rows, outer, terms
                        found.append(_arranged(bundles, how, form, is_swapped, self._groups))
        return found


def _batch_lanes(axes: Bundle, leader: int) -> tuple[Bundle, Bundle]:
    """The fastest axes and all that y has too, and the rest."""
    order, lanes = pairs.led_by(axes, leader, _LANES_RUN, X, Z), list[Axis]()
    while order and volume(lanes) < _LANES_RUN:
        lanes.append(order.pop(0))
    lanes += [axis for axis in order if axis.strides[Y]]
    return lanes, [axis for axis in order if not axis.strides[Y]]


def _even(count: int, most: int, unit: int = 1) -> int:
    """A block of whole units and at most ``most``, such that the last block is nearly as large."""
    units = pieces(count, unit)
    return pieces(units, pieces(units, max(1, most // unit))) * unit


def _blocks(counts: list[int], how: Registers, form: Form) -> list[int]:
    lanes, rows, outer, terms = counts
    itemsize, width = how.dtype.itemsize, how.width(form)
    if form is Form.SHARED:
        depth = _even(terms, MAX_DEPTH)
        height = min(max(_FEWEST_ROWS, _ROWS_PER_TERM * depth), _READ_Y_BYTES // itemsize // depth)
    else:
        lines = PACKED_Y_BYTES // itemsize // width
        depth = _even(terms, min(MAX_DEPTH, lines // min(rows, 2 * ROWS)))
        height = min(_FEWEST_ROWS, lines // depth)
    height = rows if rows <= min(height, MAX_BLOCK) else _even(rows, min(height, MAX_BLOCK), ROWS)
    return [_even(lanes, MAX_BLOCK, width), height, _even(outer, MAX_BLOCK, how.vectors), depth]


def _shared_out(counts: list[int], blocks: list[int], units: list[int], groups: int) -> list[int]:
    """Smaller blocks, until there are that many. The outer positions are cut first, the rows last."""
    blocks = list(blocks)
    for n in (2, 0, 1):
        others = math.prod([pieces(counts[at], blocks[at]) for at in range(3) if at != n])
        wanted = pieces(groups, others)
        if pieces(counts[n], blocks[n]) < wanted:
            blocks[n] = min(blocks[n], pieces(counts[n], wanted * units[n]) * units[n])
    return blocks


def _moving(bundles: tuple[Bundle, ...], operand: int, how: Registers) -> float:
    """Of one vector between an operand and its packed form."""
    lanes, _, outer, terms = bundles
    run = pairs.run_length(lanes, operand)
    is_whole = run == volume(lanes) or not run % how.lanes
    split = 0 if is_whole else min(1, how.lanes / run)
    if operand == X and not pairs.run_length(terms, X) % how.lanes:
        split *= _TRANSPOSED_SHARE
    is_stray = any(axis.strides[operand] == 1 for axis in outer)
    return 2 * element.part_count(how.dtype) + split * how.lanes * _STRAY_LINES**is_stray


def _cycles(bundles: tuple[Bundle, ...], blocks: list[int], how: Registers, form: Form) -> float:
    lanes, rows, outer, terms = counts = [volume(bundle) for bundle in bundles]
    _, down, outer_blocks, sweeps = map(pieces, counts, blocks)
    vectors, parts = pieces(lanes, how.lanes), element.part_count(how.dtype)
    panels = pieces(lanes, how.width(form)) * pieces(outer, how.vectors if form is Form.DEEP else 1)
    each = (rows + rows % 2) * terms * parts * (_LOADED_TERM if form is Form.VARYING else parts / 2)
    each += terms * down * _moving(bundles, X, how)
    each += rows * (2 * sweeps - 1) * _moving(bundles, Z, how)
    cycles = vectors * outer * each + panels * sweeps * (pieces(rows, ROWS) + down) * _TILE_CYCLES
    if form is not Form.SHARED:
        return cycles + vectors * rows * terms * outer_blocks * _moving(bundles, Y, how)
    is_stray = any(axis.strides[Y] == 1 for axis in bundles[2])
    return cycles + (panels + outer * _STRAY_LINES**is_stray) * rows * terms / 2


def _arranged(
    bundles: tuple[Bundle, Bundle, Bundle, Bundle],
    how: Registers,
    form: Form,
    is_swapped: bool,
    groups: int,
) -> Arrangement:
    counts = [volume(bundle) for bundle in bundles]
    blocks = _blocks(counts, how, form)
    cycles = _cycles(bundles, blocks, how, form)
    if (groups := min(groups, int(cycles / _GROUP_CYCLES))) > 1:
        units = [how.width(form), ROWS, how.vectors if form is Form.DEEP else 1]
        blocks = _shared_out(counts, blocks, units, groups)
    width, height, outer, depth = blocks
    recipe, cost = (pair_kernel.contract, how, form), cycles / _CYCLES_PER_MICROSECOND
    return Arrangement(cost, recipe, is_swapped, bundles, (width, height, outer, depth))
