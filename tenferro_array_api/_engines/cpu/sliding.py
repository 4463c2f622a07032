"""The sums of products of a filter that slides along a vector, with one sum in each lane."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _dtypes as dtypes
from ..._dtypes import DType, int64
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._layout import dense, pieces
from ..engine import View
from .host import as_numpy, quiet
from .loops import Tiles

if TYPE_CHECKING:
    from .engine import CpuEngine

_VECTORS = 4  # of sums in a strip, which share each tap and hide each other's latency
_STRETCH = 256  # taps that are added in turn, before their sum joins a wider total
_FEWEST_SUMS = 256  # fewer are better taken with the taps across the lanes
_BY_NUMPY = 1 << 15  # terms, which NumPy has added up before a kernel starts
_TILE = 1 << 17  # terms that are worth a group of their own
_ROUND = 1 << 30  # terms for each thread, some 40 ms, after which a signal can be handled


class _Strip:
    """Sum n takes ``x[start + n + k] * taps[k]`` for each k at which both exist."""

    def __init__(self, dtype: DType, lanes: int) -> None:
        self._x, self._taps, self._lanes = Elements(dtype), Elements(dtype), lanes
        self._offset, self._size = ir.parameter(int64), ir.parameter(int64)
        self._first_tap, self._tap_step, self._width = (ir.parameter(int64) for _ in range(3))
        self._zero = element.constant(0, dtype)
        self._wide = dtypes.promote(dtype, dtypes.float64) if dtype.kind in "fc" else dtype

    def _inside(self, at: Value, tap: Element, total: Element, add: Callable[..., Any]) -> Element:
        return add(self._x.load(self._offset + at, 1, ir.Lanes(self._lanes, 1))[0], tap, total)

    def _at_end(self, at: Value, tap: Element, total: Element, add: Callable[..., Any]) -> Element:
        """Zeros cannot stand for what is outside, since the tap may not be finite."""
        places = at + ir.lane_numbers(int64, self._lanes)
        nearest = ir.smaller(ir.larger(places, 0), self._size - 1)
        added = add(self._x[self._offset + nearest], tap, total)
        return element.choose(nearest == places, added, total)

    def sums(self, start: Value, add: Callable[[Element, Element, Element], Element]) -> list[Any]:
        last = start + (_VECTORS * self._lanes - 1)
        totals = [Cell(element.constant(0, self._wide), self._lanes) for _ in range(_VECTORS)]
        stop = ir.smaller(self._size - start, self._width)
        with ir.count(ir.larger(-last, 0), stop, _STRETCH) as first:
            end = ir.smaller(first + _STRETCH, stop)
            enters = ir.smaller(ir.larger(-start, first), end)
            leaves = ir.smaller(ir.larger(self._size - last, enters), end)
            own = [Cell(self._zero, self._lanes) for _ in totals]
            for taps, step in (
                ((first, enters), self._at_end),
                ((enters, leaves), self._inside),
                ((leaves, end), self._at_end),
            ):
                with ir.count(*taps) as k:
                    tap = self._taps[self._first_tap + k * self._tap_step]
                    for n, cell in enumerate(own):
                        cell.set(step(start + k + n * self._lanes, tap, cell.get(), add))
            for total, cell in zip(totals, own):
                total.set(total.get() + element.cast(cell.get(), self._wide))
        return element.all_parts([element.cast(total.get(), self._x.dtype) for total in totals])

    def sums_in_range(self, start: Value) -> list[Element]:
        """One that is not finite may have overflowed on the way, and is taken again."""
        parts = self.sums(start, element.mad)
        if self._x.dtype.kind in "fc":
            plain = parts

            def again() -> list[Value]:
                small = self.sums(
                    start, lambda x, tap, total: total + x * tap * (1 / floats.HEADROOM)
                )
                pairs = zip(plain, small)
                return [ir.select(floats.isfinite(a), a, b * floats.HEADROOM) for a, b in pairs]

            are_finite = functools.reduce(operator.and_, map(floats.isfinite, plain))
            parts = ir.rarely(~are_finite, plain, again)
        return element.from_all_parts(parts, [self._zero] * _VECTORS)


def _slide(dtype: DType, lanes: int) -> None:
    strip, results = _Strip(dtype, lanes), Elements(dtype)
    before, done, count = (ir.parameter(int64) for _ in range(3))
    with ir.count(*Tiles().cut([count]), _VECTORS * lanes) as first:
        for n, sums in enumerate(strip.sums_in_range(done + first - before)):
            with ir.when((at := first + n * lanes) < count):
                results.store(done + at, [sums], ir.Lanes(lanes, 1, ir.smaller(count - at, lanes)))


def suits(dtype: DType, count: int, width: int) -> bool:
    return dtype.itemsize >= 4 and (count >= _FEWEST_SUMS or count * width < _BY_NUMPY)


def _convolved(x: np.ndarray, reverse: np.ndarray, count: int, before: int) -> np.ndarray:
    if count == x.size - reverse.size + 1:
        return np.convolve(x, reverse, "valid")
    return np.convolve(x, reverse)[reverse.size - 1 - before :][:count].copy()


def by_numpy(x: View, taps: View, count: int, before: int) -> View | None:
    """If the sums are brief, and none of them may have overflowed."""
    if count * taps.layout.size >= _BY_NUMPY:
        return None
    sums = quiet().run(_convolved, as_numpy(x), as_numpy(taps)[::-1], count, before)
    return View(sums, x.dtype, dense((count,))) if np.isfinite(sums).all() else None


def correlate(
    engine: CpuEngine, x: View, taps: View, count: int, before: int, vector_bytes: int
) -> View:
    dtype, width = x.dtype, taps.layout.size
    x, result = x if x.layout.is_dense else engine.tidy(x), engine.empty((count,), dtype)
    lanes = vector_bytes // dtypes.component(dtype).itemsize
    tile = _VECTORS * lanes * pieces(_TILE, _VECTORS * lanes * width)
    most = tile * engine.thread_count * pieces(_ROUND, tile * width)
    given = x.offset, x.layout.size, taps.offset, *taps.layout.strides, width, before
    recipe, buffers = (_slide, dtype, lanes), [x.buffer, taps.buffer, result.buffer]
    for done in range(0, count, most):
        own = min(most, count - done)
        engine.dispatch(recipe, pieces(own, tile), buffers, *given, done, own, tile, threads=1)
    return result
