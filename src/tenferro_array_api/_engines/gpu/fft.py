"""Stockham's self-sorting FFT: one kernel for each factor of the length."""

from __future__ import annotations

import functools
import math
from typing import Any

from ... import _dtypes as dtypes
from ..._dtypes import DType, uint32
from ..._kernels import butterflies, element, ir
from ..._kernels.element import Complex, Elements
from ..._kernels.ir import Value, select
from ..._kernels.math import trigonometric
from ..._kernels.operation import Operation
from ..._layout import pieces
from ..engine import Engine, View
from .fused import THREADS

_HELD = 16
_SHARED_BYTES = 16 << 10
_RADICES = (16, 8, 4, 2, 9, 3, 5, 7, 11, 13)


def radices(length: int) -> list[int] | None:
    """None if the length has a large prime factor."""
    return butterflies.factors(length, _RADICES)


def _root(turns: Value, of: Value, dtype: DType) -> Complex:
    """exp(-2 pi i turns / of), for turns < of. Whole quarter turns are taken off exactly."""
    real = dtypes.component(dtype)
    quarter = (turns * 4 + (of >> 1)) // of
    rest = (turns * 4 - quarter * of).to(dtypes.int32).to(real) / of.to(real)
    sine, cosine = trigonometric.first_octant_sin_and_cos(rest * (math.pi / 2), rest.like(0))
    is_odd = (quarter & 1) == 1
    root = Complex(select(is_odd, -sine, cosine), select(is_odd, -cosine, -sine))
    return element.choose((quarter & 2) == 2, -root, root)


def _butterfly(xs: list[Complex], phase: Value | None, length: Value) -> list[Complex]:
    """Joins transforms into one of ``length``. There is no ``phase`` in the first stage."""
    roots: dict[int, Complex] = {}
    for r in range(1, 1 if phase is None else len(xs)):
        assert phase is not None
        lowest = r & -r
        roots[r] = (
            _root(phase * r, length, xs[0].dtype)
            if r == lowest
            else roots[lowest] * roots[r - lowest]
        )
        xs[r] = xs[r] * roots[r]
    return butterflies.small_transform(xs)


class _Ends:
    """A kernel's source and target. The inverse transform swaps real and imaginary parts."""

    def __init__(self, dtype: DType) -> None:
        self._source, self._target = Elements(dtype), Elements(dtype)
        self._is_inverse, self._scale = (
            ir.parameter(dtypes.bool_),
            ir.parameter(dtypes.component(dtype)),
        )
        self.size = ir.parameter(uint32)

    def read(self, at: Value) -> Complex:
        x = self._source[ir.smaller(at, self.size - 1)]
        return element.choose(self._is_inverse, x.swapped(), x)

    def write(self, at: Value, y: Complex) -> None:
        self._target[at] = element.choose(self._is_inverse, y.swapped(), y) * self._scale


def _stage(dtype: DType, radix: int, is_first: bool) -> None:
    """Joins ``radix`` transforms of length ``done``."""
    ends, (stride, done, width) = _Ends(dtype), (ir.parameter(uint32) for _ in range(3))
    number = ir.group_number() * THREADS + ir.thread_number()
    with ir.when(number < ends.size // radix), ir.loosely():
        column, j, slab = number % width, number // width % stride, number // width // stride
        base, phase = slab * stride * radix, j % done
        xs = [ends.read((base + j + stride * r) * width + column) for r in range(radix)]
        for r, y in enumerate(_butterfly(xs, None if is_first else phase, done * radix)):
            ends.write((base + (j - phase) * radix + phase + done * r) * width + column, y)


def _first_stages(dtype: DType, factors: tuple[int, ...], is_whole: bool) -> None:
    """Several stages in shared memory, along the last axis. Each thread holds _HELD elements.

    A group transforms a few of the ``stride`` interleaved sequences of a row, whose results lie
    side by side.
    """
    ends, stride, threads, thread = (
        _Ends(dtype),
        ir.parameter(uint32),
        ir.group_size(),
        ir.thread_number(),
    )
    tile, length = threads * _HELD, math.prod(factors)
    shared, slots = (
        Elements(dtype, "shared", tile + tile // _HELD),
        [thread + n for n in range(0, tile, threads)],
    )

    def padded(slot: Value) -> Value:
        return slot + slot // _HELD

    stride = stride.like(1) if is_whole else stride
    side_by_side = stride.like(1 if is_whole else tile // length)
    with ir.loosely():
        for slot in slots:
            # Neighbouring threads read neighbouring sequences where a row has several.
            local, j = (
                slot // (side_by_side * length) * side_by_side + slot % side_by_side,
                slot // side_by_side % length,
            )
            sequence = ir.group_number() * (tile // length) + local
            shared[padded(local * length + j)] = ends.read(
                (sequence // stride * length + j) * stride + sequence % stride
            )
        done = 1
        for radix in factors:
            ir.barrier()
            apart, results = length // radix, []
            for number in slots[: _HELD // radix]:
                base, j = number // apart * length, number % apart
                xs = [shared[padded(base + j + apart * r)] for r in range(radix)]
                ys = _butterfly(xs, j % done if done > 1 else None, j.like(done * radix))
                results += [
                    (base + (j - j % done) * radix + j % done + done * r, y)
                    for r, y in enumerate(ys)
                ]
            ir.barrier()
            for at, y in results:
                shared[padded(at)] = y
            done *= radix
        ir.barrier()
        for slot in slots:
            with ir.when((at := ir.group_number() * tile + slot) < ends.size):
                ends.write(at, shared[padded(slot)])


def transform(
    engine: Engine, source: View, factors: list[int], inverse: bool, scale: float
) -> View:
    """Along the middle axis of three, of a dense complex array."""
    (_, length, width), size, dtype, done = source.layout.shape, source.layout.size, source.dtype, 1
    tile = _SHARED_BYTES // dtype.itemsize

    def run(recipe: tuple[Any, ...], per_group: int, threads: int, *values: int) -> View:
        target = engine.empty(source.layout.shape, dtype)
        buffers, factor = [source.buffer, target.buffer], scale if done == 1 else 1.0
        engine.dispatch(
            recipe,
            pieces(size, per_group),
            buffers,
            inverse,
            factor,
            size,
            *values,
            threads=threads,
        )
        return target

    if width == 1 and length >= _HELD and not length & length - 1:
        taken = len(factors) if length <= tile else 2
        first, factors = tuple(factors[:taken]), factors[taken:]
        source = run(
            (_first_stages, dtype, first, not factors),
            tile,
            tile // _HELD,
            length // math.prod(first),
        )
        done = math.prod(first)
    for radix in factors or [1] * (done == 1):
        source = run(
            (_stage, dtype, radix, done == 1),
            THREADS * radix,
            THREADS,
            length // radix,
            done,
            width,
        )
        done *= radix
    return source


@functools.cache
def chirp(dtype: DType) -> Operation:
    """(k, 2n) -> exp(-pi i k**2 / n), with the square reduced exactly in 32 bits."""

    def body(k: Value, modulus: Value) -> Complex:
        square = k.like(0)
        for bit in reversed(range(29)):
            square = (square * 2 + (k >> bit & 1) * k) % modulus
        return _root(square, modulus, dtype)

    return Operation("fft", body, (uint32, uint32), dtype, 400)
