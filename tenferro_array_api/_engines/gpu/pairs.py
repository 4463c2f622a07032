"""The ways in which a GPU can contract a pair, and what each costs in microseconds on a large card."""

from __future__ import annotations

import itertools
import math

from ..._dtypes import DType, int32
from ..._kernels import element, ir
from ..._layout import pieces
from .. import pairs
from ..pairs import Arrangement, Axis, Bundle, Contractor, Product, X, Y, Z, volume
from . import pair_kernels
from .fused import THREADS
from .pair_kernels import SIDE

_Bundles = tuple[Bundle, Bundle, Bundle, Bundle]

_BYTES_PER_MICROSECOND = 2.8e6
_SECTOR_BYTES = 32  # that memory moves at least
_PROCESSORS = 132
_WARP = 32
_MOST_SHARED_BYTES = 24 << 10  # of a group
_LOADED_WORDS = 7e6  # of four bytes, in a microsecond, from the first cache
_THREAD_WORDS = 40  # that take as long as finding a thread's offsets
_RESULT_WORDS = 8  # the same for each of its results
_STRAY_STORE = 4e-6  # of each element, for each other that its sector could have held
_SHARED_READ = 2  # of a word, in terms of float32
_TERM_RATE = 24e6  # terms of float32 in a microsecond
_LAUNCH = 3.0
_GEMM_CALL = 16.0  # it ends a run of launches, and costs the host far more than one
_COPY_CALL = 6.0
_TERM_LATENCY = 0.1  # of a thread that reads its own terms
_SWEEP_LATENCY = 0.5  # of bringing the next terms to shared memory
_DIRECT_TILES = (1, 1), (4, 1), (2, 2), (4, 2), (8, 2)  # rows and lanes of a thread
_SHARED_TILES = (1, 1, 32), (2, 2, 32), (1, 4, 16), (2, 4, 16), (4, 4, 16)  # and the depth
_SMALL_TERMS = 1 << 16  # such pairs all take one kernel, so that they can share a launch
_SHORT_SUM = 32  # terms of those
_LONG_SUM = 512  # terms, from which a small result is summed in parts
_PART_TERMS = 128  # the fewest of a part
_BUSY_RESULTS = 1 << 17  # that give every thread work
# From so many rows, columns, summed positions and terms of float32 in all, a GEMM usually wins.
_GEMM_SIDE = 32
_GEMM_TERMS = 1 << 27


class GpuContractor(Contractor):
    index_dtype, threads, flat_terms = int32, THREADS, 1 << 13
    shares_launches_in_turn, gathered_size = False, 1 << 17

    def __init__(self, dtype: DType, target: ir.Target, has_tensor_cores: bool = False) -> None:
        self._dtype, self._words = dtype, dtype.itemsize // 4
        self._weight = self._words * element.part_count(dtype)  # of a term, beside float32's
        # They multiply float64 as fast as float32.
        self._gemm_weight = element.part_count(dtype) ** 2 if has_tensor_cores else self._weight
        kinds = 1 if target.emulates_float(dtype) else None  # the first tiles are the smallest
        self._tiles = [_fitted(*tile, dtype, target.shared_bytes) for tile in _SHARED_TILES[:kinds]]
        self._direct_tiles = _DIRECT_TILES[:kinds]

    def suits_gemm(self, batch: int, m: int, n: int, k: int) -> bool:
        return min(m, n, k) >= _GEMM_SIDE and batch * m * n * k * self._weight >= _GEMM_TERMS

    def partial_sums(self, axes: list[Axis]) -> tuple[int, int]:
        n, m, batch, k = map(volume, pairs.roles(axes))
        if k < _LONG_SUM or self.suits_gemm(batch, m, n, k):
            return 1, 1
        parts = max(min(_BUSY_RESULTS // (batch * m * n), k // _PART_TERMS), k // self.flat_terms)
        fast = min(parts, THREADS) if max(m, n, batch) < SIDE else 1
        return max(1, fast), max(1, parts // max(1, fast))

    def ways(self, axes: list[Axis]) -> list[Arrangement | Product]:
        found: list[Arrangement | Product] = []
        for is_swapped in (False, True):
            turned = pairs.swapped(axes) if is_swapped else axes
            own, rows, shared, terms = pairs.roles(turned)
            every: _Bundles = (
                pairs.led_by(own + shared, Z, _SECTOR_BYTES // self._words, X, Z),
                rows,
                [],
                terms,
            )
            if volume(axes) <= _SMALL_TERMS and volume(terms) <= _SHORT_SUM:
                return [self._direct(every, 1, 1, True, is_swapped)]
            found += [self._product(b, is_swapped) for b in _stacks(own, rows, shared, terms)]
            if volume(terms) > self.flat_terms:
                continue
            lanes = pairs.led_by(own, Z, _SECTOR_BYTES // self._words, X, Z)
            bundles = lanes, rows, pairs.by_stride(shared, X, Y, Z), terms
            for height, width in self._direct_tiles:
                chosen = every if width == 1 else bundles
                found.append(self._direct(chosen, height, width, width == 1, is_swapped))
            found += [self._tiled(bundles, *tile, is_swapped) for tile in self._tiles]
        return found

    def _waste(self, near: Bundle, operand: int) -> float:
        """How many times their own bytes move, if a warp's accesses run along these axes."""
        sector = _SECTOR_BYTES // self._dtype.itemsize
        run = pairs.run_length([axis for axis in near if axis.strides[operand]], operand)
        return min(sector, volume(near)) / min(run, sector)

    def _moving(self, bundles: _Bundles, of_y: Bundle) -> float:
        """Of each operand once. The cache joins neighbouring reads, whichever thread makes them."""
        axes, (lanes, _, _, terms) = [*itertools.chain(*bundles)], bundles
        total = float(pairs.size(axes, Z))
        for operand, near in ((X, lanes + terms), (Y, of_y + terms)):
            total += pairs.size(axes, operand) * self._waste(
                pairs.by_stride(near, operand), operand
            )
        return total * self._dtype.itemsize / _BYTES_PER_MICROSECOND

    def _scattering(self, bundles: _Bundles) -> float:
        """Of the stores that fill only part of a sector."""
        return (
            volume(itertools.chain(*bundles[:3])) * (self._waste(bundles[0], Z) - 1) * _STRAY_STORE
        )

    def _direct(
        self, bundles: _Bundles, height: int, width: int, varies: bool, is_swapped: bool
    ) -> Arrangement:
        lanes, rows, outer, terms = map(volume, bundles)
        across = min(THREADS, pieces(lanes, width))
        blocks = across * width, THREADS // across * height, 1, terms
        groups = pieces(lanes, blocks[0]) * pieces(rows, blocks[1]) * outer
        threads = groups * max(_WARP, across * min(THREADS // across, pieces(rows, height)))
        of_y = height * self._waste(bundles[0], Y) ** varies
        loads = 2 + self._words * (width * self._waste(bundles[0], X) + of_y)
        loads += height * width * self._weight * _LOADED_WORDS / _TERM_RATE
        work = threads * (terms * loads + _THREAD_WORDS + _RESULT_WORDS * height * width)
        moving = self._moving(bundles, bundles[0] + bundles[1])
        waiting = terms * _TERM_LATENCY * math.sqrt(height * width)
        cost = math.hypot(waiting, work / _LOADED_WORDS, moving) + self._scattering(bundles)
        recipe = pair_kernels.direct, self._dtype, height, width, varies
        return Arrangement(_LAUNCH + cost, recipe, is_swapped, bundles, blocks)

    def _tiled(
        self, bundles: _Bundles, height: int, width: int, depth: int, is_swapped: bool
    ) -> Arrangement:
        lanes, rows, outer, terms = map(volume, bundles)
        blocks = width * SIDE, height * SIDE, 1, terms
        groups = pieces(lanes, blocks[0]) * pieces(rows, blocks[1]) * outer
        sweeps, waves = pieces(terms, depth), pieces(groups, _PROCESSORS)
        each = height * width * self._weight + _SHARED_READ * (height + width) * self._words
        ends = (_THREAD_WORDS + _RESULT_WORDS * height * width) / _LOADED_WORDS
        work = waves * _PROCESSORS * THREADS * (sweeps * depth * each / _TERM_RATE + ends)
        cost = math.hypot(work + sweeps * _SWEEP_LATENCY, self._moving(bundles, bundles[1]))
        cost += self._scattering(bundles) / max(1, height)
        recipe = pair_kernels.tiled, self._dtype, height, width, depth
        return Arrangement(_LAUNCH + cost, recipe, is_swapped, bundles, blocks)

    def _product(self, bundles: _Bundles, is_swapped: bool) -> Product:
        batch, rows, columns, terms = bundles
        sides = (terms, columns), (rows, terms), (rows, columns)
        copied = [not _is_stack(batch, *sides[n], n) for n in (X, Y, Z)]
        copied[Z] |= pairs.run_length(columns, Z) < volume(columns)
        sizes = [pairs.size(itertools.chain(*bundles), n) * self._dtype.itemsize for n in (X, Y, Z)]
        copying = [_COPY_CALL + 2 * n / _BYTES_PER_MICROSECOND for n in sizes]
        padded = [
            pieces(volume(bundle), 2 * _GEMM_SIDE) * 2 * _GEMM_SIDE for bundle in (rows, columns)
        ]
        work = volume(batch) * math.prod(padded) * volume(terms) * self._gemm_weight
        cost = _GEMM_CALL + max(work / _TERM_RATE, sum(sizes) / _BYTES_PER_MICROSECOND)
        cost += sum(itertools.compress(copying, copied))
        return Product(cost, is_swapped, bundles, tuple(copied))


def _fitted(
    height: int, width: int, depth: int, dtype: DType, shared_bytes: int
) -> tuple[int, int, int]:
    """A shallower tile, if it would not fit or would take so much that few groups run together."""
    room = min(shared_bytes, _MOST_SHARED_BYTES)
    while depth * (height + width) * (SIDE + 1) * dtype.itemsize > room:
        depth //= 2
    return height, width, depth


def _stacks(own: Bundle, rows: Bundle, shared: Bundle, terms: Bundle) -> list[_Bundles]:
    """As batch, rows, columns and terms. The slower rows or columns may serve as the batch."""
    rows, columns, batch = (pairs.merged(pairs.by_stride(b, Z)) for b in (rows, own, shared))
    found = [(batch, rows, columns, terms)]
    if not batch and len(rows) == 2:
        found.append((rows[1:], rows[:1], columns, terms))
    if not batch and len(columns) == 2:
        found.append((columns[1:], rows, columns[:1], terms))
    return found


def _is_stack(batch: Bundle, rows: Bundle, columns: Bundle, operand: int) -> bool:
    """Whether an operand is a stack of matrices that BLAS can read, by rows or by columns."""
    alone = [
        pairs.merged([Axis(extent, (strides[operand], 0, 0)) for extent, strides in bundle])
        for bundle in (batch, rows, columns)
    ]
    steps = [runs[0].strides[0] for runs in alone[1:] if runs]
    return max(map(len, alone)) < 2 and min(steps, default=1) == 1
