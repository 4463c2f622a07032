"""Stable sorts of the rows of a dense matrix, by NumPy's fast sort, which is not stable."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ... import _layout
from ..._dtypes import INTEGER_RANGE, int64, integer, uint64
from ..._kernels import lookups
from ..._kernels.operation import Operation
from ..._kernels.program import INDEX, LOAD, SCALAR, single_step
from ..engine import View
from . import short_sort
from .host import as_numpy
from .routines import PARALLEL_SIZE, Crew, in_slabs

if TYPE_CHECKING:
    from .engine import CpuEngine

_PACKED_SIZE = 1 << 12  # elements, from which packing saves more than its passes cost
_PACKED_LENGTHS = range(32, 2**31)  # shorter rows sort as fast unpacked; longer leave no bits
_RARE_TIES = 32  # elements for each tie; more ties than that are most likely equal values
_SAMPLE = 256  # elements
_STARTING_A_ROW = 30  # nanoseconds of NumPy's
_CACHED_SIZE = 1 << 15  # elements, which stay in the cache from one of NumPy's passes to the next
_SELECTED_RANKS = 8  # selecting more takes as long as a sort
_PACK = Operation(
    "argsort",
    lambda key, position, lowest, dropped, bits: (key - lowest) >> dropped << bits | position,
    (uint64,) * 5,
    uint64,
    4,
)
_PACKING = single_step(_PACK, (LOAD, uint64), (INDEX, int64), *[(SCALAR, uint64)] * 3)


def _has_few_values(row: np.ndarray) -> bool:
    """Then a sort ends sooner than a split would."""
    sample = row[:: row.size // _SAMPLE]
    return 2 * len(set(sample.tolist())) < sample.size


def _sort_in_parts(crew: Crew, row: np.ndarray) -> None:
    """Splits at a rank, so that the parts can be sorted side by side."""
    if crew.size < 2 or row.size < 4 * PARALLEL_SIZE or _has_few_values(row):
        row.sort()
        return
    own = crew.size // 2
    middle = row.size * own // crew.size
    row.partition(middle)
    crew.side_by_side(
        lambda: _sort_in_parts(crew.at_most(own), row[:middle]),
        lambda: _sort_in_parts(crew.at_most(crew.size - own), row[middle:]),
    )


def _sort_rows(crew: Crew, x: np.ndarray, out: np.ndarray) -> None:
    """The fast sort is not stable, which only zeros and NaNs of either sign can show."""
    out[...] = x
    if x.dtype.kind == "c" or x.itemsize == 1:
        out.sort(kind="stable")
    elif len(x) == 1:
        _sort_in_parts(crew, out[0])
    else:
        out.sort()
    if x.dtype.kind == "f":
        bits = x.view(integer("i", x.itemsize))
        if bits.min() == INTEGER_RANGE[bits.dtype][0]:  # a negative zero
            out[out == 0] = x[x == 0]
        if np.count_nonzero(np.isnan(out[:, -1])):
            out[np.isnan(out)] = x[np.isnan(x)]


def _by_blocks(crew: Crew, apply: Callable[..., None], x: np.ndarray, out: np.ndarray) -> None:
    """A few rows at a time, which also spares NumPy a temporary as large as the whole."""
    height = _layout.pieces(_CACHED_SIZE, x.shape[1])

    def in_turn(rows: np.ndarray, results: np.ndarray) -> None:
        for top in range(0, len(rows), height):
            apply(rows[top : top + height], results[top : top + height])

    in_slabs(crew, in_turn, 0, x, out)


def _sort_into(engine: CpuEngine, x: np.ndarray, out: np.ndarray) -> None:
    crew = engine.crew()
    _by_blocks(crew, functools.partial(_sort_rows, crew.at_most(crew.size // len(x))), x, out)


def _is_short(source: View) -> bool:
    return source.layout.shape[1] <= short_sort.MAX_LENGTH and source.dtype.kind in "iuf"


def _is_left_to_numpy(engine: CpuEngine, source: View, positions: bool) -> bool:
    job, time = (short_sort.sort, source.dtype, positions), source.layout.shape[0] * _STARTING_A_ROW
    return not _is_short(source) or engine.leaves_to_numpy(job, time)


def sort(engine: CpuEngine, source: View, positions: bool) -> View:
    if _is_left_to_numpy(engine, source, positions):
        return (_order if positions else _sorted)(engine, source)
    return short_sort.sort(engine, source, positions)


def _sorted(engine: CpuEngine, source: View) -> View:
    result = engine.empty(source.layout.shape, source.dtype)
    _sort_into(engine, as_numpy(source), as_numpy(result))
    return result


def _select(rows: np.ndarray, ranks: list[int]) -> None:
    """One rank at a time, since only then does NumPy use vectors."""
    if ranks:
        middle = len(ranks) // 2
        rank = ranks[middle]
        rows.partition(rank)
        _select(rows[:, :rank], ranks[:middle])
        _select(rows[:, rank + 1 :], [later - rank - 1 for later in ranks[middle + 1 :]])


def partition(engine: CpuEngine, source: View, ranks: View, positions: bool) -> View:
    """Each row with the elements of these ranks in their places, or the positions that give that."""
    wanted = sorted(set(as_numpy(ranks).ravel().tolist()))
    if _is_short(source) or not 0 < len(wanted) <= (1 if positions else _SELECTED_RANKS):
        return sort(engine, source, positions)

    rows = as_numpy(source)
    if positions and len(rows) == 1:  # which threads cannot share, so a copy would only cost
        return View(rows[0].argpartition(wanted[0]), int64, _layout.dense(rows.shape))

    def arrange(x: np.ndarray, out: np.ndarray) -> None:
        out[...] = x.argpartition(wanted[0]) if positions else x
        _select(out, [] if positions else wanted)

    result = engine.empty(source.layout.shape, int64 if positions else source.dtype)
    _by_blocks(engine.crew(), arrange, rows, as_numpy(result))
    return result


def _order_rows(x: np.ndarray, out: np.ndarray) -> None:
    out[...] = x.argsort(kind="stable")


def _order(engine: CpuEngine, source: View) -> View:
    """The positions that sort each row."""
    layout, result = source.layout, engine.empty(source.layout.shape, int64)
    is_wide = source.dtype.kind in "iuf" and source.dtype.itemsize > 2
    if is_wide and layout.size >= _PACKED_SIZE and layout.shape[1] in _PACKED_LENGTHS:
        _order_by_packing(engine, source, as_numpy(result))
    else:
        _by_blocks(engine.crew(), _order_rows, as_numpy(source), as_numpy(result))
    return result


def _order_by_packing(engine: CpuEngine, source: View, out: np.ndarray) -> None:
    """Values sort far faster than positions, so each key carries its position in its low bits."""
    layout, length = source.layout, out.shape[1]
    keys, packed = (as_numpy(engine.empty(out.shape, uint64)) for _ in range(2))
    ranking = single_step(lookups.rank_key(source.dtype), (LOAD, source.dtype))
    engine.run(ranking, (layout, layout), None, [source.buffer, keys], [source.offset, 0], [])
    lowest, bits = int(keys.min()), (length - 1).bit_length()
    dropped = max(0, (int(keys.max()) - lowest).bit_length() + bits - 64)
    layouts = layout, _layout.counting(out.shape, (1,)), layout
    engine.run(_PACKING, layouts, None, [keys, None, packed], [0] * 3, [lowest, dropped, bits])
    ordered = out.view(uint64)
    _sort_into(engine, packed, ordered)
    if dropped:
        np.right_shift(ordered, bits, packed)
    out &= (1 << bits) - 1
    if dropped:
        _break_ties(engine, out, packed, keys, lowest, dropped)


def _is_sorted_by(engine: CpuEngine, keys: np.ndarray, order: np.ndarray) -> bool:
    places, ordered = (as_numpy(engine.empty(order.shape, dtype)) for dtype in (int64, uint64))
    np.add(order, np.arange(0, order.size, order.shape[1])[:, None], places)
    take = functools.partial(keys.take, mode="wrap")  # which needs no buffer for an error
    in_slabs(engine.crew(), lambda at, out: take(at, out=out), 0, places.ravel(), ordered.ravel())
    return not (ordered[:, 1:] < ordered[:, :-1]).any()


def _break_ties(
    engine: CpuEngine,
    order: np.ndarray,
    coarse: np.ndarray,
    keys: np.ndarray,
    lowest: int,
    dropped: int,
) -> None:
    """Put each run of equal ``coarse`` keys in order by the bits that were dropped from them."""
    length, flat = order.shape[1], coarse.ravel()
    is_tie = flat[1:] == flat[:-1]
    is_tie[length - 1 :: length] = False
    if np.count_nonzero(is_tie) * _RARE_TIES > flat.size and _is_sorted_by(engine, keys, order):
        return
    if not (ties := np.flatnonzero(is_tie)).size:
        return
    is_marked = np.zeros(flat.size, bool)
    is_marked[ties] = is_marked[ties + 1] = True
    members = np.flatnonzero(is_marked)
    is_marked[ties + 1] = False
    run_numbers = np.cumsum(is_marked[members], dtype=uint64)
    picked = order.ravel()[members]
    rest = (keys[members // length, picked] - lowest) & (1 << dropped) - 1
    order.ravel()[members] = picked[np.argsort(run_numbers << dropped | rest, stable=True)]
