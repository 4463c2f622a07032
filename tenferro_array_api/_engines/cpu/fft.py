"""FFTs with one transform in each lane of a vector, done in place in the cache.

A long transform is cut into short ones down the columns of a matrix and then along its rows
(Bailey's four-step method).
"""

from __future__ import annotations

import contextvars
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, int64
from ..._kernels import butterflies, element, ir
from ..._kernels.element import Complex, Element, Elements
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..engine import Buffer, View
from . import half_spectra
from .loops import transposed

if TYPE_CHECKING:
    from .engine import CpuEngine

MIN_SIZE = 1 << 15  # below this NumPy starts sooner
LONG = 4096
_RADICES = (8, 4, 2, 3, 5, 7)
_MAX_LENGTH = 8192
_VECTOR_BYTES = 64
_GROUP_SIZE = 1 << 15
_HEADROOM = 4.0 * _MAX_LENGTH  # no part of a short transform is this much larger than its operand's
_watching = contextvars.Context()
_watching.run(np.seterr, all="ignore", over="raise")


class _Rows(NamedTuple):
    """Where the elements of many transforms lie."""

    buffer: Buffer
    dtype: DType
    offset: int
    step: int  # along a transform
    between: int  # from one lane to the next
    outer: int  # from one slab to the next

    @property
    def way(self) -> str:
        return "across" if self.between == 1 else "along" if self.step == 1 else "scattered"


def _lanes(dtype: DType) -> int:
    return _VECTOR_BYTES // dtypes.component(dtype).itemsize


class _Work:
    """A vector of real parts and one of imaginary parts for each position."""

    def __init__(self, dtype: DType) -> None:
        self._memory, self.lanes = Elements(dtype).memory, _lanes(dtype)
        self.length = ir.parameter(int64)
        self._origin = ir.group_number().to(int64) * (self.length + self.lanes)

    def _places(self, at: Value) -> list[Value]:
        start = (self._origin + at) * (2 * self.lanes)
        return [start, start + self.lanes]

    def __getitem__(self, at: Value) -> Complex:
        whole = ir.Lanes(self.lanes, 1)
        return Complex(*(ir.load(self._memory, place, 1, whole)[0] for place in self._places(at)))

    def __setitem__(self, at: Value, x: Complex) -> None:
        for place, part in zip(self._places(at), element.parts(x)):
            ir.store(self._memory, place, [part], ir.Lanes(self.lanes, 1))


class _End:
    """The source or the target. Making it declares its array and parameters.

    It is read or written across its transforms, or else along them in squares that are transposed.
    """

    def __init__(self, dtype: DType, way: str) -> None:
        self._elements, self._lanes, self._way = Elements(dtype), _lanes(dtype), way
        self._offset, self._step, self._between, self._outer = (
            ir.parameter(int64) for _ in range(4)
        )

    def _start(self, slab: Value, first: Value, k: Value) -> Value:
        return self._offset + slab * self._outer + first * self._between + k * self._step

    def read(
        self, slab: Value, first: Value, active: Value, count: Value
    ) -> Iterator[tuple[Value, Element]]:
        """Each position with its vector, and perhaps a few past ``count``."""
        lanes, load = self._lanes, self._elements.load
        if self._way != "along":
            across = ir.Lanes(lanes, 1 if self._way == "across" else self._between, active)
            with ir.count(0, count) as k:
                yield k, load(self._start(slab, first, k), 1, across)[0]
            return
        with ir.count(0, count, lanes) as k:
            along = ir.Lanes(lanes, 1, ir.smaller(count - k, lanes))
            own = [first + ir.smaller(active - 1, lane) for lane in range(lanes)]
            rows = [load(self._start(slab, lane, k), 1, along)[0] for lane in own]
            yield from ((k + n, x) for n, x in enumerate(transposed(rows)))

    def write(
        self,
        slab: Value,
        first: Value,
        active: Callable[[Value], Value],
        count: Value,
        result: Callable[[Value], Complex],
    ) -> None:
        lanes, store = self._lanes, self._elements.store
        if self._way != "along":
            with ir.count(0, count) as k:
                across = ir.Lanes(lanes, 1 if self._way == "across" else self._between, active(k))
                store(self._start(slab, first, k), [result(k)], across)
            return
        with ir.count(0, count, lanes) as k:
            columns = [result(ir.smaller(k + n, count - 1)) for n in range(lanes)]
            for lane, row in enumerate(transposed(columns)):
                filled = ir.select(active(k) > lane, ir.smaller(count - k, lanes), 0)
                store(self._start(slab, first + lane, k), [row], ir.Lanes(lanes, 1, filled))


def _stages(work: _Work, roots: Elements, repeats: list[Value]) -> None:
    """Decimation in frequency, which leaves the results in digit-reversed order."""
    span, copies = ir.Variable(work.length), ir.Variable(work.length.like(1))
    for radix, count in zip(_RADICES, repeats):
        with ir.count(0, count):
            whole, pace = span.get(), copies.get()
            part = whole // radix
            with ir.count(0, work.length, whole) as base, ir.count(0, part) as j:
                places = [base + j + part * r for r in range(radix)]
                ys = butterflies.small_transform([work[at] for at in places])
                for r, (at, y) in enumerate(zip(places, ys)):
                    work[at] = y * roots[j * pace * r] if r else y
            span.set(part)
            copies.set(pace * radix)


def _make_room(work: _Work, total: Value) -> Value:
    """Shrinks the transforms whose magnitudes add up to nearly too much. Gives what undoes that."""
    divisor = ir.select(total > floats.format_of(total).huge, _HEADROOM, total.like(1))
    with ir.when(ir.any_lane(divisor > 1)), ir.count(0, work.length) as k:
        work[k] = work[k] / divisor
    return divisor


def _kernel(given: DType, reading: str, writing: str, is_first_step: bool, is_scaled: bool) -> None:
    """The inverse transform swaps real and imaginary parts before and after."""
    dtype = dtypes.complex_of(given)
    source, target = _End(given, reading), _End(dtype, writing)
    work, roots, order = _Work(dtype), Elements(dtype), Elements(int64)
    fine_roots, lane_roots = (Elements(dtype), Elements(dtype)) if is_first_step else (roots, roots)
    repeats = [ir.parameter(int64) for _ in _RADICES]
    width, blocks, tile, kept, last_width = (ir.parameter(int64) for _ in range(5))
    is_inverse, scale = ir.parameter(dtypes.bool_), ir.parameter(dtypes.component(dtype))
    lanes, start = work.lanes, ir.group_number().to(int64) * tile
    per_slab = (width + (lanes - 1)) // lanes

    def oriented(x: Element) -> Complex:
        x = element.cast(x, dtype)
        return element.choose(is_inverse, x.swapped(), x)

    with ir.count(start, ir.smaller(start + tile, blocks)) as block:
        slab, first = block // per_slab, block % per_slab * lanes

        def active(k: Value) -> Value:
            return ir.smaller(ir.select(k == kept - 1, last_width, width) - first, lanes)

        def result(k: Value) -> Complex:
            y = work[order[k]]
            if is_first_step:
                y = y * (roots[k * first // width] * fine_roots[k * first % width])
                y = y * lane_roots.load(k * lanes, 1, ir.Lanes(lanes, 1))[0]
            return oriented(y) * factor

        total = ir.Variable(scale.like(0), lanes)
        for k, x in source.read(slab, first, ir.smaller(width - first, lanes), work.length):
            work[k] = oriented(x)
            if is_scaled:
                total.set(total.get() + element.pivot_size(x))
        # Without a scale, no step is larger than the result.
        factor = scale * _make_room(work, total.get()) if is_scaled else scale
        _stages(work, roots, repeats)
        target.write(slab, first, active, kept, result)


def _tables(length: int, width: int, dtype: DType) -> tuple[list[int], list[np.ndarray]]:
    """The stages of each radix, and the kernel's tables; with a ``width``, for a first step."""
    radices = butterflies.factors(length, _RADICES) or []
    steps = np.arange(length)
    tables = [butterflies.roots(steps, length).astype(dtype), steps.reshape(radices).T.flatten()]
    if width:
        fine = np.arange(width), np.outer(steps, np.arange(_lanes(dtype)))
        tables += [butterflies.roots(turns, length * width).astype(dtype) for turns in fine]
    return [radices.count(radix) for radix in _RADICES], tables


def _run(
    engine: CpuEngine,
    ends: tuple[_Rows, _Rows],
    shape: tuple[int, int, int],
    inverse: bool,
    scale: float,
    kept: tuple[int, int] | None,
) -> None:
    """``kept`` counts the results of each transform and the lanes that store the last of them.

    None marks the first step of a long transform.
    """
    (source, target), (slabs, length, width) = ends, shape
    dtype, lanes = target.dtype, _lanes(target.dtype)
    blocks = slabs * _layout.pieces(width, lanes)
    groups = min(2 * engine.thread_count, _layout.pieces(math.prod(shape), _GROUP_SIZE))
    with engine.lock:
        repeats, tables = engine.fft_tables.get(_tables, length, 0 if kept else width, dtype)
    work = engine.allocate(groups * (length + lanes) * lanes, dtype)
    buffers = [source.buffer, target.buffer, work]
    counts = width, blocks, _layout.pieces(blocks, groups), *(kept or (length, width))
    values = *source[2:], *target[2:], length, *repeats, *counts, inverse, scale
    recipe = _kernel, source.dtype, source.way, target.way, not kept, scale != 1
    engine.dispatch(recipe, groups, buffers + tables, *values, threads=1)


def _split(length: int) -> int | None:
    """The rows of the squarest matrix of this size, if it has transforms that fit."""
    rows = next(n for n in range(math.isqrt(length), 0, -1) if length % n == 0)
    return rows if length // rows <= _MAX_LENGTH else None


def by_numpy(
    name: str, length: int, axis: int, norm: str | float, x: np.ndarray, out: np.ndarray
) -> None:
    """NumPy scales last. What overflows before that is done again, on a smaller operand."""

    def transform(operand: np.ndarray, result: np.ndarray | None = None) -> np.ndarray:
        unscaled = "forward" if name.startswith("i") else "backward"
        named = norm if isinstance(norm, str) else unscaled
        found: np.ndarray = getattr(np.fft, name)(operand, length, axis, named, result)
        if not isinstance(norm, str) and norm != 1:
            found *= norm
        return found

    try:
        _watching.copy().run(transform, x, out)
    except FloatingPointError:
        # A convolution, as for a prime length, can grow by the square of its padded length.
        room = float(_layout.power_of_two_above(4 * length)) ** 2
        again = transform(x * (1 / room))
        again.real *= room
        if again.dtype.kind == "c":
            again.imag *= room
        np.copyto(out, again, where=~np.isfinite(out))


def suits(shape: _layout.Shape, length: int, axis: int) -> bool:
    is_large = math.prod(shape) // shape[axis] * length >= MIN_SIZE
    return is_large and length > 1 and butterflies.factors(length, _RADICES) is not None


def is_plain(name: str, extent: int, length: int) -> bool:
    """Whether the operand is transformed as it is: not cut, padded or mirrored."""
    if name == "irfft":
        return extent == length // 2 + 1 and _is_halved(name, length)
    return extent == length


def _is_halved(name: str, length: int) -> bool:
    """Whether it is a long real transform that a complex one of half the length can do."""
    is_long = length > 2 * LONG and length % 2 == 0
    return name.endswith("rfft") and is_long and _split(length // 2) is not None


def _by_halves(engine: CpuEngine, name: str, source: View, result: View, scale: float) -> None:
    """Of dense rows. Each step is given a share of the scale that keeps it from overflowing."""
    real = result if name == "irfft" else source
    count, length = math.prod(real.layout.shape[:-1]), real.layout.shape[-1]
    packed = engine.empty((count, length // 2), dtypes.complex_of(real.dtype))
    pairs = View(real.buffer, packed.dtype, packed.layout, real.offset // 2)
    if name == "irfft":
        early = butterflies.shares(scale, [4])[0]
        half_spectra.convert(engine, source, packed, early)
        transform(engine, "ifft", packed, pairs, 1, scale / early)
    else:
        transform(engine, "fft", pairs, packed, 1, scale / 2)
        half_spectra.convert(engine, packed, result, 1.0)


def _as_rows(engine: CpuEngine, name: str, source: View, result: View, scale: float) -> None:
    """Long transforms along the middle axis of three, which is made the last meanwhile."""
    slabs, length, width = source.layout.shape
    kept = result.layout.size // (slabs * width)
    rows = source._replace(layout=_layout.permuted(source.layout, (0, 2, 1)))
    if not rows.layout.is_dense or (name == "rfft" and rows.offset % 2):
        given, rows = rows, engine.empty((slabs, width, length), source.dtype)
        engine.copy(given, rows)
    columns = _layout.permuted(_layout.dense((slabs, kept, width)), (0, 2, 1))
    result = result._replace(layout=columns)
    found = result if width == 1 else engine.empty(columns.shape, result.dtype)
    if _is_halved(name, max(length, kept)):
        _by_halves(engine, name, rows, found, scale)
    else:
        transform(engine, name, rows, found, 2, scale)
    if found is not result:
        engine.copy(found, result)


def transform(
    engine: CpuEngine, name: str, source: View, result: View, axis: int, norm: str | float
) -> bool:
    """Of an operand that `is_plain`, into a dense result. False if the shape does not fill the lanes."""
    shape, dtype, kept = source.layout.shape, result.dtype, result.layout.shape[axis]
    slabs, length, width = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if (layout := _layout.reshaped(source.layout, (slabs, length, width))) is None:
        return False
    outer, step, between = layout.strides
    inverse, scale = name == "ifft", butterflies.scale(name, max(length, kept), norm)
    given, lanes = (source.buffer, source.dtype, source.offset), _lanes(dtype)
    if _is_halved(name, max(length, kept)):
        _as_rows(engine, name, source._replace(layout=layout), result, scale)
    elif length <= _MAX_LENGTH and 2 * width > lanes:
        target = _Rows(result.buffer, dtype, 0, width, 1, kept * width)
        ends = _Rows(*given, step, between, outer), target
        _run(engine, ends, (slabs, length, width), inverse, scale, (kept, width))
    elif length <= LONG and slabs >= lanes:
        target = _Rows(result.buffer, dtype, 0, width, kept * width, 1)
        ends = _Rows(*given, step, outer, between), target
        _run(engine, ends, (width, length, slabs), inverse, scale, (kept, slabs))
    elif width == 1 and length > LONG and (rows := _split(length)):
        columns, middle = length // rows, engine.allocate(slabs * length, dtype)
        ends = (
            _Rows(*given, step * columns, step, outer),
            _Rows(middle, dtype, 0, columns, 1, length),
        )
        early = butterflies.shares(scale, [rows])[0]
        _run(engine, ends, (slabs, rows, columns), inverse, early, None)
        ends = (
            _Rows(middle, dtype, 0, 1, columns, length),
            _Rows(result.buffer, dtype, 0, rows, 1, kept),
        )
        lines = _layout.pieces(kept, rows)
        counts = lines, kept - (lines - 1) * rows
        _run(engine, ends, (slabs, columns, rows), inverse, scale / early, counts)
    elif length > LONG and _split(length):
        _as_rows(engine, name, source._replace(layout=layout), result, scale)
    else:
        return False
    return True
