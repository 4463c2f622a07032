"""The sums of products of a filter that slides along a vector.

A group keeps a stretch of both in shared memory, and each thread has a run of neighbouring sums, so
that it uses each element several times. If the sums are few, groups share the filter too.
"""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import element, ir
from ..._kernels.element import Cell, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._layout import pieces
from ..engine import Engine, View

_THREADS = 128
_BLOCKS = 18  # runs of taps in a stretch, so that it has about one tap for each thread
_FULL_DEVICE = 1024  # groups
_HEADROOM = 2.0**32  # by which terms are scaled down, if their sum has overflowed


def _run_length(dtype: DType) -> int:
    """Odd, so that threads read different banks; and a stretch fits any device's shared memory."""
    return 7 if dtype.itemsize <= 8 else 5


def suits(engine: Engine, dtype: DType, width: int) -> bool:
    is_plain = dtype.itemsize >= 4 and not engine.target().emulates_float(dtype)
    # A thread of `_join` adds up the shares, and may then go through all the taps.
    return is_plain and _FULL_DEVICE + width < engine.max_iterations


class _Vector:
    def __init__(self, index: DType, dtype: DType) -> None:
        self._elements = Elements(dtype)
        self.size, self._offset, self._step = (ir.parameter(index) for _ in range(3))

    def __getitem__(self, at: Value) -> Element:
        return self._elements[self._offset + at * self._step]

    def padded(self, at: Value, stop: Value) -> Element:
        """Zero before the start, and from ``stop`` on."""
        found = self[ir.smaller(ir.larger(at, 0), self.size - 1)]
        return element.choose((at >= 0) & (at < stop), found, element.constant(0, found.dtype))


class _Sums:
    def __init__(self, index: DType, dtype: DType) -> None:
        self.x, self.taps = _Vector(index, dtype), _Vector(index, dtype)
        self.results, self.zero = Elements(dtype), element.constant(0, dtype)
        self.count, self.before = ir.parameter(index), ir.parameter(index)

    def overlap(self, first: Value, last: Value) -> tuple[Value, Value]:
        """The range of taps that some of these sums take."""
        stop = ir.smaller(self.x.size + self.before - first, self.taps.size)
        return ir.larger(self.before - last, 0), stop

    def finish(self, number: Value, total: Element) -> None:
        """One that is not finite may have overflowed on the way, or have met the padding."""
        cell = Cell(total)
        if total.dtype.kind in "fc":
            first, *others = map(floats.isfinite, element.parts(total))
            with ir.when(~(first & others[0] if others else first)):
                cell.set(self._careful(number))
        self.results[number] = cell.get()

    def _careful(self, number: Value) -> Element:
        plain, scaled = Cell(self.zero), Cell(self.zero)
        with ir.count(*self.overlap(number, number)) as k:
            term = self.x[number - self.before + k] * self.taps[k]
            plain.set(plain.get() + term)
            scaled.set(scaled.get() + term * (1 / _HEADROOM))
        pairs = zip(element.parts(plain.get()), element.parts(scaled.get() * _HEADROOM))
        return element.from_parts([ir.select(floats.isfinite(a), a, b) for a, b in pairs])


def _stretch_totals(near: Elements, taps: Elements, blocks: Value) -> list[Element]:
    run = _run_length(near.dtype)
    totals = [Cell(element.constant(0, near.dtype)) for _ in range(run)]
    with ir.count(0, blocks * run, run) as start:
        window = [near[ir.thread_number() * run + start + n] for n in range(2 * run - 1)]
        sums = [total.get() for total in totals]
        for k in range(run):
            tap = taps[start + k]
            sums = [element.mad(window[n + k], tap, old) for n, old in enumerate(sums)]
        for total, new in zip(totals, sums):
            total.set(new)
    return [total.get() for total in totals]


def _slide(index: DType, dtype: DType, is_joined: bool) -> None:
    """A group takes a tile of sums and a share of the taps."""
    sums, tiles, share = _Sums(index, dtype), ir.parameter(uint32), ir.parameter(index)
    run, me = _run_length(dtype), ir.thread_number()
    tile, stretch = run * _THREADS, run * _BLOCKS
    near, taps = Elements(dtype, "shared", tile + _THREADS), Elements(dtype, "shared", _THREADS)
    first = (ir.group_number() % tiles).to(index) * tile
    part = (ir.group_number() // tiles).to(index)
    start, stop = sums.overlap(first, first + (tile - 1))
    start, stop = ir.larger(start, part * share), ir.smaller(stop, (part + 1) * share)
    totals = [Cell(sums.zero) for _ in range(run)]
    with ir.count(start, stop, stretch) as k:
        slots = [me + n * _THREADS for n in range(run + 1)]
        loaded = [sums.x.padded(first - sums.before + k + n.to(index), sums.x.size) for n in slots]
        taps[me] = sums.taps.padded(k + me.to(index), stop)
        for slot, value in zip(slots, loaded):
            near[slot] = value
        ir.barrier()
        blocks = (ir.smaller(stop - k, stretch).to(uint32) + (run - 1)) // run
        for total, more in zip(totals, _stretch_totals(near, taps, blocks)):
            total.set(total.get() + more)
        ir.barrier()
    # By way of shared memory, so that neighbouring threads write neighbouring sums.
    for n, total in enumerate(totals):
        near[me * run + n] = total.get()
    ir.barrier()
    with ir.count(me, me.like(tile), _THREADS) as slot:
        number = first + slot.to(index)
        with ir.when(number < sums.count):
            if is_joined:
                sums.results[part * sums.count + number] = near[slot]
            else:
                sums.finish(number, near[slot])


def _join(index: DType, dtype: DType) -> None:
    sums, partials, parts = _Sums(index, dtype), Elements(dtype), ir.parameter(index)
    number = ir.group_number().to(index) * _THREADS + ir.thread_number().to(index)
    with ir.when(number < sums.count):
        total = Cell(sums.zero)
        with ir.count(0, parts) as part:
            total.set(total.get() + partials[part * sums.count + number])
        sums.finish(number, total.get())


def correlate(engine: Engine, x: View, taps: View, count: int, before: int) -> View:
    dtype, width, run = x.dtype, taps.layout.size, _run_length(x.dtype)
    tiles = pieces(count, run * _THREADS)
    share = run * _BLOCKS * pieces(pieces(width, run * _BLOCKS), pieces(_FULL_DEVICE, tiles))
    parts, result = pieces(width, share), engine.empty((count,), dtype)
    given = [n for v in (x, taps) for n in (v.layout.size, v.offset, *v.layout.strides)]
    given += count, before
    # A thread that finishes its own run may go through all the taps again for each sum.
    is_joined = parts > 1 or (run + 1) * width > engine.max_iterations
    partials = engine.allocate(parts * count, dtype) if is_joined else result.buffer
    recipe, buffers = (_slide, engine.index_dtype, dtype, is_joined), [x.buffer, taps.buffer]
    engine.dispatch(
        recipe, tiles * parts, [*buffers, partials], *given, tiles, share, threads=_THREADS
    )
    if is_joined:
        buffers += [result.buffer, partials]
        groups = pieces(count, _THREADS)
        engine.dispatch(
            (_join, engine.index_dtype, dtype), groups, buffers, *given, parts, threads=_THREADS
        )
    return result
