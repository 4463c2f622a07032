"""Stockham's self-sorting FFT: one kernel for every few factors of the length."""

from __future__ import annotations

import functools
import math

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

_HELD = 16  # elements in each thread
_SHARED_BYTES = 16 << 10
_NEIGHBOURS = 8  # sequences that a group takes at least, if they are interleaved
_WORTH_A_KERNEL = 1 << 14  # elements, from which any length gets kernels of its own
RADICES = (16, 8, 4, 2, 9, 3, 5, 7, 11, 13)


def radices(length: int) -> list[int] | None:
    """None if the length has a large prime factor."""
    return butterflies.factors(length, RADICES)


def suits(name: str, extent: int, length: int) -> bool:
    return name in ("fft", "ifft") and extent == length and radices(length) is not None


def _root(turns: Value, of: Value, dtype: DType) -> Complex:
    """exp(-2 pi i turns / of), for turns < of. Whole quarter turns are taken off exactly."""
    real = dtypes.component(dtype)
    quarter = (turns * 4 + (of >> 1)) // of
    rest = (turns * 4 - quarter * of).to(dtypes.int32).to(real)
    angle = rest * ((math.pi / 2) / of.to(real))
    sine, cosine = trigonometric.first_octant_sin_and_cos(angle, angle.like(0))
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


def tile(dtype: DType) -> int:
    """The longest row that one kernel transforms."""
    return _SHARED_BYTES // dtype.itemsize


def _group_shape(dtype: DType, factors: tuple[int, ...]) -> tuple[int, int]:
    """Its sequences and its threads."""
    size = tile(dtype)
    return (THREADS, THREADS) if len(factors) == 1 else (size // math.prod(factors), size // _HELD)


def _stages(
    dtype: DType,
    factors: tuple[int, ...],
    reads_rows: bool,
    writes_rows: bool,
    is_first: bool,
    is_scaled: bool,
) -> None:
    """Joins transforms of length ``done`` in sequences of as many as the factors' product.

    A sequence's elements lie ``read_step`` apart in the source and ``write_step`` in the target,
    which is 1 if they are rows. Between its stages it stays in shared memory.
    """
    source, target, real = Elements(dtype), Elements(dtype), dtypes.component(dtype)
    is_inverse, scales = ir.parameter(dtypes.bool_), [ir.parameter(real) for _ in factors]
    total, read_step, done, width = (ir.parameter(uint32) for _ in range(4))
    read_step = read_step.like(1) if reads_rows else read_step
    done = done.like(1) if is_first else done
    write_step = done.like(1) if writes_rows else done * width
    length, (sequences, threads) = math.prod(factors), _group_shape(dtype, factors)
    # The gaps spread neighbouring threads over the banks.
    pitch = length + length // _HELD + 2 * (not reads_rows)
    shared = Elements(dtype, "shared", sequences * pitch) if len(factors) > 1 else source

    def oriented(x: Complex) -> Complex:
        """The inverse transform swaps real and imaginary parts."""
        return element.choose(is_inverse, x.swapped(), x)

    def place(step: Value | None, local: Value, k: Value) -> Value:
        """Of a sequence's element, in shared memory if there is no ``step``."""
        if step is None:
            return local * pitch + k + k // _HELD
        sequence = ir.smaller(ir.group_number() * sequences + local, total - 1)
        return sequence + sequence // step * step * (length - 1) + k * step

    def run_stage(radix: int, joined: int, scale: Value) -> None:
        apart, is_last, results = length // radix, joined * radix == length, []
        for start in range(0, sequences * apart, threads):
            number = ir.thread_number() + start
            # Neighbouring threads take what lies side by side in memory.
            if writes_rows if is_last else reads_rows:
                local, j = number // apart, number % apart
            else:
                local, j = number % sequences, number // sequences
            sequence, exists = ir.group_number() * sequences + local, number < sequences * apart
            local, j = ir.smaller(local, sequences - 1), ir.smaller(j, apart - 1)
            if joined == 1:
                xs = [
                    oriented(source[place(read_step, local, j + apart * r)]) for r in range(radix)
                ]
            else:
                xs = [shared[place(None, local, j + apart * r)] for r in range(radix)]
            phase = j % joined * done + (0 if is_first else sequence % write_step // width)
            # Not loosely, or a compiler would add first and scale afterwards.
            xs = [x * scale for x in xs] if is_scaled else xs
            with ir.loosely():
                turn = None if is_first and joined == 1 else phase
                ys = _butterfly(xs, turn, done * joined * radix)
            first = (j - j % joined) * radix + j % joined
            results.append((exists & (sequence < total), local, first, ys))
        if joined > 1 and not is_last:
            ir.barrier()
        for exists, local, first, ys in results:
            with ir.when(exists):
                for r, y in enumerate(ys):
                    if is_last:
                        target[place(write_step, local, first + joined * r)] = oriented(y)
                    else:
                        shared[place(None, local, first + joined * r)] = y
        if not is_last:
            ir.barrier()

    for stage, radix in enumerate(factors):
        run_stage(radix, math.prod(factors[:stage]), scales[stage])


def _passes(factors: list[int], source: View) -> list[tuple[int, ...]]:
    """The factors that each kernel takes."""
    (_, length, width), room = source.layout.shape, tile(source.dtype)
    longest = room if width == 1 and length <= room else room // _NEIGHBOURS
    if length & length - 1 and source.layout.size < _WORTH_A_KERNEL:
        longest = 1
    passes: list[tuple[int, ...]] = []
    for radix in factors or [1]:
        is_joined = passes and math.prod(passes[-1]) * radix <= longest
        passes.append((*(passes.pop() if is_joined else ()), radix))
    return passes


def transform(
    engine: Engine, source: View, factors: list[int], inverse: bool, scale: float
) -> View:
    """Along the middle axis of three, of a dense complex array."""
    (_, length, width), dtype, done = source.layout.shape, source.dtype, 1
    scales = iter(butterflies.shares(scale, factors or [1]))
    for taken in _passes(factors, source):
        (sequences, threads), joined = _group_shape(dtype, taken), math.prod(taken)
        total, read_step = source.layout.size // joined, length // joined * width
        rows = [len(taken) > 1 and step == 1 for step in (read_step, done * width)]
        target = engine.empty(source.layout.shape, dtype)
        engine.dispatch(
            (_stages, dtype, taken, *rows, done == 1, scale != 1),
            pieces(total, sequences),
            [source.buffer, target.buffer],
            *(inverse, *[next(scales) for _ in taken], total, read_step, done, width),
            threads=threads,
        )
        source, done = target, done * joined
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
