"""Stockham's self-sorting FFT: one kernel for each factor of the length."""

from __future__ import annotations

import cmath
import functools
import math

from ... import _dtypes as dtypes
from ..._dtypes import DType, uint32
from ..._kernels import element, ir
from ..._kernels.element import Complex, Elements
from ..._kernels.ir import Value, select
from ..._kernels.math import trigonometric
from ..._kernels.operation import Operation
from ..._layout import pieces
from ..engine import Engine, View
from .fused import THREADS

_RADICES = (16, 8, 4, 2, 9, 3, 5, 7, 11, 13)


def radices(length: int) -> list[int] | None:
    """None if the length has a large prime factor."""
    found = []
    for radix in _RADICES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found if length == 1 else None


def _root(turns: Value, of: Value, dtype: DType) -> Complex:
    """exp(-2 pi i turns / of), for turns < of. Whole quarter turns are taken off exactly."""
    real = dtypes.component(dtype)
    quarter = (turns * 4 + (of >> 1)) // of
    rest = (turns * 4 - quarter * of).to(dtypes.int32).to(real) / of.to(real)
    sine, cosine = trigonometric.first_octant_sin_and_cos(rest * (math.pi / 2), rest.like(0))
    is_odd = (quarter & 1) == 1
    root = Complex(select(is_odd, -sine, cosine), select(is_odd, -cosine, -sine))
    return element.choose((quarter & 2) == 2, -root, root)  # type: ignore[no-any-return]


def _turned(x: Complex, turns: int, of: int) -> Complex:
    if 4 * turns % of:
        return x * element.constant(cmath.exp(-2j * math.pi * turns / of), x.dtype)
    return (x, Complex(x.imag, -x.real), -x, Complex(-x.imag, x.real))[4 * turns // of % 4]


def _small_transform(xs: list[Complex]) -> list[Complex]:
    n = len(xs)
    if n == 1:
        return xs
    prime = next(p for p in range(2, n + 1) if n % p == 0)
    parts = [_small_transform(xs[j::prime]) for j in range(prime)]
    results = []
    for k in range(n):
        high, low = divmod(k, n // prime)
        terms = [
            _turned(_turned(part[low], j * low, n), j * high, prime) for j, part in enumerate(parts)
        ]
        results.append(functools.reduce(Complex.__add__, terms))
    return results


def _stage(dtype: DType, radix: int, is_first: bool) -> None:
    """Joins ``radix`` transforms of length ``done``. The inverse swaps real and imaginary parts."""
    source, target = Elements(dtype), Elements(dtype)
    count, stride, done, width = (ir.parameter(uint32) for _ in range(4))
    is_inverse, scale = ir.parameter(dtypes.bool_), ir.parameter(dtypes.component(dtype))
    number = ir.group_number() * THREADS + ir.thread_number()
    with ir.when(number < count), ir.loosely():
        column, j, slab = number % width, number // width % stride, number // width // stride
        base, phase = slab * stride * radix, j % done
        xs = [source[(base + j + stride * r) * width + column] for r in range(radix)]
        xs = [element.choose(is_inverse, x.swapped(), x) for x in xs]
        roots: dict[int, Complex] = {}
        for r in range(1, 1 if is_first else radix):
            lowest = r & -r
            roots[r] = (
                _root(phase * r, done * radix, dtype)
                if r == lowest
                else roots[lowest] * roots[r - lowest]
            )
            xs[r] = xs[r] * roots[r]
        for r, y in enumerate(_small_transform(xs)):
            at = base + (j - phase) * radix + phase + done * r
            target[at * width + column] = element.choose(is_inverse, y.swapped(), y) * scale


def transform(
    engine: Engine, source: View, factors: list[int], inverse: bool, scale: float
) -> View:
    """Along the middle axis of three, of a dense complex array."""
    (_, length, width), done = source.layout.shape, 1
    for radix in factors or [1]:
        target, count = engine.empty(source.layout.shape, source.dtype), source.layout.size // radix
        values = count, length // radix, done, width, inverse, scale if done == 1 else 1.0
        recipe, buffers = (_stage, source.dtype, radix, done == 1), [source.buffer, target.buffer]
        engine.dispatch(recipe, pieces(count, THREADS), buffers, *values, threads=THREADS)
        source, done = target, done * radix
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
