"""Stockham's self-sorting FFT: one kernel for every few factors of the length.

A real row of even length is taken as a complex one of half the length. The transforms of its even
and odd elements are then tangled in one, and are told apart by their symmetry.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, uint32
from ..._kernels import butterflies, element, ir
from ..._kernels.element import Complex, Elements
from ..._kernels.ir import Value, select
from ..._kernels.math import trigonometric
from ..._kernels.operation import Operation
from ..._layout import Shape, pieces, power_of_two_above
from ..engine import Engine, View
from .fused import THREADS

_HELD = 16  # elements in each thread
_BANK_BYTES = 128  # after which the banks of shared memory repeat
_USUAL_TILE_BYTES = 16 << 10  # fewer groups fit with a larger one, so it must save a pass
_LARGEST_TILE_BYTES = 64 << 10
_NEIGHBOURING_BYTES = 64  # that a group reads at least, if its sequences are interleaved
_WORTH_A_KERNEL = 1 << 14  # elements, from which any length gets kernels of its own
_LONGEST_OWN_ROW = 7  # of one thread; with longer ones its neighbours read too far apart
_REAL = "rfft", "irfft"
RADICES = (16, 8, 4, 2, 9, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31)
_EMULATED_RADICES = [radix for radix in RADICES if radix not in (16, 8, 9)]
_STAGE_RADICES = sorted({*RADICES, *range(2, _HELD + 1)})


class _Pass(NamedTuple):
    """What one kernel does."""

    factors: tuple[int, ...]
    tile: int  # elements of one group, if they go through shared memory
    reads_rows: bool
    writes_rows: bool
    is_first: bool

    @property
    def sequences(self) -> int:
        return self.tile // math.prod(self.factors) if self.tile else THREADS

    @property
    def threads(self) -> int:
        return self.tile // _HELD if self.tile else THREADS


def read_extent(name: str, length: int) -> int:
    """Of an operand that is neither cut nor padded."""
    return length // 2 + 1 if name == "irfft" else length


def complex_length(name: str, length: int) -> int:
    return length // 2 if name in _REAL else length


def suits(name: str, shape: Shape, length: int, axis: int) -> bool:
    if name in _REAL and (length % 2 or math.prod(shape[axis + 1 :]) > 1):
        return False
    is_whole = shape[axis] == read_extent(name, length)
    return is_whole and butterflies.factors(length, RADICES) is not None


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


def _half_turns(first: Value, length: Value, count: int, dtype: DType) -> list[Complex]:
    """exp(-pi i k / length), for ``count`` evenly spread k below the length."""
    root = _root(first, length * 2, dtype)
    return [butterflies.turned(root, r, 2 * count) for r in range(count)]


def _untangled(own: Complex, opposite: Complex, root: Complex) -> Complex:
    """Twice element k of a real row's transform, from k and -k of the tangled one."""
    opposite = element.conjugate(opposite)
    return own + opposite + butterflies.turned((own - opposite) * root, 1, 4)


def _last_untangled(first: Complex) -> Complex:
    """The same of the element past the end, which comes from the first alone."""
    return Complex((first.real - first.imag) * 2, first.real.like(0))


def _untangle_rows(dtype: DType) -> None:
    source, target = Elements(dtype), Elements(dtype)
    total, half = ir.parameter(uint32), ir.parameter(uint32)
    at = ir.group_number() * THREADS + ir.thread_number()
    with ir.when(at < total), ir.loosely():
        row, k = at // half, at % half
        opposite = source[row * half + select(k == 0, 0, half - k)]
        target[at + row] = _untangled(own := source[at], opposite, _root(k, half * 2, dtype))
        with ir.when(k == 0):
            target[at + row + half] = _last_untangled(own)


class _Share(NamedTuple):
    """One butterfly of a thread in a stage."""

    exists: Value
    local: Value  # which of the group's sequences
    number: Value  # within that


class _Group:
    """A group's sequences, whose length is the product of the pass's factors.

    A sequence's elements lie ``read_step`` apart in the source and ``write_step`` in the target,
    which is 1 if they are rows. It joins transforms of length ``done``.
    """

    def __init__(self, dtype: DType, taken: _Pass) -> None:
        self.source, self.target, self._taken = Elements(dtype), Elements(dtype), taken
        self._total, read_step, done, self._width = (ir.parameter(uint32) for _ in range(4))
        self.read_step = read_step.like(1) if taken.reads_rows else read_step
        self.done = done.like(1) if taken.is_first else done
        self.write_step = done.like(1) if taken.writes_rows else self.done * self._width
        self.length = math.prod(taken.factors)
        real = dtypes.component(dtype)
        # The gaps spread neighbouring threads over the banks.
        self._run = _BANK_BYTES // real.itemsize
        self._pitch = self.length + pieces(self.length, self._run) + 2 * (not taken.reads_rows)
        if taken.tile:
            self._shared = Elements(real, "shared", taken.sequences * self._pitch)
        self._is_shared_in_use = False

    def shares(self, radix: int, is_last: bool) -> list[_Share]:
        """Neighbouring threads take what lies side by side in memory."""
        taken, apart, found = self._taken, self.length // radix, []
        for start in range(0, taken.sequences * apart, taken.threads):
            number = ir.thread_number() + start
            if taken.writes_rows if is_last else taken.reads_rows:
                local, own = number // apart, number % apart
            else:
                local, own = number % taken.sequences, number // taken.sequences
            exists = ir.group_number() * taken.sequences + local < self._total
            local, own = ir.smaller(local, taken.sequences - 1), ir.smaller(own, apart - 1)
            found.append(_Share(exists & (number < taken.sequences * apart), local, own))
        return found

    def sequence(self, share: _Share) -> Value:
        return ir.smaller(ir.group_number() * self._taken.sequences + share.local, self._total - 1)

    def phase(self, share: _Share, joined: int) -> Value | None:
        """Of a butterfly, after stages whose factors make ``joined``."""
        if self._taken.is_first:
            return share.number % joined if joined > 1 else None
        earlier = self.sequence(share) % self.write_step // self._width
        return share.number % joined * self.done + earlier

    def place(self, step: Value, share: _Share, k: Value) -> Value:
        sequence = self.sequence(share)
        return sequence + sequence // step * step * (self.length - 1) + k * step

    def exchange(self, given: list[_Held], wanted: list[tuple[_Share, list[Value]]]) -> list[_Held]:
        """Through shared memory, a part at a time, so that twice as many groups fit."""

        def place(share: _Share, k: Value) -> Value:
            return share.local * self._pitch + k + k // self._run

        def cross(part: Callable[[Complex], Value]) -> list[list[Value]]:
            if self._is_shared_in_use:
                ir.barrier()
            self._is_shared_in_use = True
            for share, ks, values in given:
                with ir.when(share.exists):
                    for k, value in zip(ks, values):
                        self._shared[place(share, k)] = part(value)
            ir.barrier()
            return [[self._shared[place(share, k)] for k in ks] for share, ks in wanted]

        parts = zip(cross(lambda x: x.real), cross(lambda x: x.imag))
        found = [list(map(Complex, real, imag)) for real, imag in parts]
        return [(share, ks, values) for (share, ks), values in zip(wanted, found)]


_Held = tuple[_Share, list[Value], list[Complex]]  # elements of a sequence, and their numbers


def _read_tangled(group: _Group, share: _Share, ks: list[Value], scale: Value) -> list[Complex]:
    """Untangling conjugates undoes untangling. The ends of a spectrum count as real."""
    sequence, step, found = group.sequence(share), group.read_step, []
    half, ks = step * group.length, [sequence % step + k * step for k in ks]
    start = sequence // step * (half + 1)
    for k, root in zip(ks, _half_turns(ks[0], half, len(ks), group.source.dtype)):
        own, opposite = (element.conjugate(group.source[start + n] * scale) for n in (k, half - k))
        if k is ks[0]:
            own, opposite = (Complex(x.real, select(k == 0, 0, x.imag)) for x in (own, opposite))
        with ir.loosely():
            found.append(element.conjugate(_untangled(own, opposite, root)))
    return found


def _write_untangled(group: _Group, results: list[_Held]) -> None:
    """Of whole rows."""
    half = ir.constant(group.length, uint32)
    mirrored = [
        (share, [select(ks[0] == 0, 0, half - ks[0]), *(half - k for k in ks[1:])])
        for share, ks, _ in results
    ]
    for (share, ks, own), (_, _, opposites) in zip(results, group.exchange(results, mirrored)):
        start = group.sequence(share) * (half + 1)
        with ir.when(share.exists), ir.loosely():
            roots = _half_turns(ks[0], half, len(ks), group.target.dtype)
            for k, value in zip(ks, map(_untangled, own, opposites, roots)):
                group.target[start + k] = value
            with ir.when(ks[0] == 0):
                group.target[start + half] = _last_untangled(own[0])


def _stages(dtype: DType, taken: _Pass, is_scaled: bool, real_step: str) -> None:
    """The ``real_step`` of an "irfft" tangles what is read, and that of an "rfft" untangles."""
    group, is_inverse = _Group(dtype, taken), ir.parameter(dtypes.bool_)
    scales, length = [ir.parameter(dtypes.component(dtype)) for _ in taken.factors], group.length

    def oriented(x: Complex) -> Complex:
        """The inverse transform swaps real and imaginary parts."""
        if real_step:
            return x.swapped() if real_step == "irfft" else x
        return element.choose(is_inverse, x.swapped(), x)

    def read(share: _Share, ks: list[Value]) -> _Held:
        if real_step == "irfft":
            found = _read_tangled(group, share, ks, scales[0])
        else:
            found = [group.source[group.place(group.read_step, share, k)] for k in ks]
        return share, ks, list(map(oriented, found))

    results: list[_Held] = []
    joined = 1
    for radix, scale in zip(taken.factors, scales):
        wanted = [
            (share, [share.number + length // radix * r for r in range(radix)])
            for share in group.shares(radix, joined * radix == length)
        ]
        operands = group.exchange(results, wanted) if results else [read(*own) for own in wanted]
        is_due, results = is_scaled and (real_step != "irfft" or joined > 1), []
        for share, _, xs in operands:
            # Not loosely, or a compiler would add first and scale afterwards.
            xs = [x * scale for x in xs] if is_due else xs
            with ir.loosely():
                ys = _butterfly(xs, group.phase(share, joined), group.done * joined * radix)
            first = (share.number - share.number % joined) * radix + share.number % joined
            results.append((share, [first + joined * r for r in range(radix)], ys))
        joined *= radix
    if real_step == "rfft":
        return _write_untangled(group, results)
    for share, ks, ys in results:
        with ir.when(share.exists):
            for k, y in zip(ks, ys):
                group.target[group.place(group.write_step, share, k)] = oriented(y)
    return None


def largest_tile(engine: Engine, dtype: DType) -> int:
    """The longest row that one kernel transforms. Its gaps take at most half as much again."""
    room = power_of_two_above(engine.target().shared_bytes * 2 // 3 + 1) // 2
    held = min(2 * room, _LARGEST_TILE_BYTES) // dtype.itemsize
    return min(held, engine.max_threads * _HELD)


def _as_product(length: int, allowed: Sequence[int]) -> tuple[int, ...]:
    """Of as few of these rising factors as possible, and even ones, with the largest first."""

    def search(rest: int, count: int, largest: int) -> tuple[int, ...] | None:
        if rest == 1:
            return ()
        for factor in divisors:
            if factor <= largest and factor**count >= rest and rest % factor == 0:
                if (others := search(rest // factor, count - 1, factor)) is not None:
                    return factor, *others
        return None

    divisors = [factor for factor in allowed if length % factor == 0]
    return next(filter(None, (search(length, n, length) for n in range(length.bit_length()))), (1,))


def _factors_of_passes(length: int, is_row: bool, tile: int, dtype: DType) -> list[tuple[int, ...]]:
    if not is_row or length > tile:
        longest = tile // (_NEIGHBOURING_BYTES // dtype.itemsize)
        return [_as_product(n, _STAGE_RADICES) for n in _as_product(length, range(2, longest + 1))]
    is_shared = length > _LONGEST_OWN_ROW and any(
        length % n == 0 for n in _STAGE_RADICES if n < length
    )
    return [_as_product(length, [n for n in _STAGE_RADICES if n < length or not is_shared])]


@functools.lru_cache(maxsize=1024)
def _passes(
    length: int, width: int, dtype: DType, largest: int, is_small: bool, is_emulated: bool
) -> list[_Pass]:
    """Small transforms of odd lengths, and emulated ones, share kernels of one factor each."""
    usual = min(largest, _USUAL_TILE_BYTES // dtype.itemsize)
    tiles = [usual << doublings for doublings in range((largest // usual).bit_length())]
    choices = [(_factors_of_passes(length, width == 1, tile, dtype), tile) for tile in tiles]
    chosen, tile = min(choices, key=lambda choice: len(choice[0]))
    if (is_small and length & length - 1) or (is_emulated and length > 1):
        radices = _EMULATED_RADICES if is_emulated else RADICES
        chosen = [(radix,) for radix in butterflies.factors(length, radices) or []]
    passes, done = [], 1
    for factors in chosen:
        is_staged, joined = len(factors) > 1, math.prod(factors)
        rows = [is_staged and step == 1 for step in (length // joined * width, done * width)]
        passes.append(_Pass(factors, tile * is_staged, rows[0], rows[1], done == 1))
        done *= joined
    return passes


def _scales(name: str, scale: float, passes: list[_Pass]) -> list[float]:
    """For each stage. Tangling doubles what the first can grow by, and so does untangling."""
    first, *others = (radix for taken in passes for radix in taken.factors)
    first_scale, *scales = butterflies.shares(scale, [first * (2 if name in _REAL else 1), *others])
    return [first_scale / 2 if name == "rfft" else first_scale, *scales]


def result_of(name: str, dtype: DType, shape: Shape, length: int, axis: int) -> tuple[DType, Shape]:
    shape = (*shape[:axis], length // 2 + 1 if name == "rfft" else length, *shape[axis + 1 :])
    return dtypes.component(dtype) if name == "irfft" else dtypes.complex_of(dtype), shape


def transform(
    engine: Engine, name: str, source: View, length: int, axis: int, norm: str | float
) -> View:
    """Of a dense array that `suits`."""
    given, dtype = source.layout.shape, dtypes.complex_of(source.dtype)
    result_dtype, shape = result_of(name, dtype, given, length, axis)
    count, width = math.prod(given[:axis]), math.prod(given[axis + 1 :])
    scale, length, done = butterflies.scale(name, length, norm), complex_length(name, length), 1
    size, buffer = count * length * width, source.buffer
    is_small, is_emulated = size < _WORTH_A_KERNEL, engine.target().emulates_float(dtype)
    passes = _passes(length, width, dtype, largest_tile(engine, dtype), is_small, is_emulated)
    scales = iter(_scales(name, scale, passes))
    is_untangled = name == "rfft" and passes[0].reads_rows
    for taken in passes:
        joined = math.prod(taken.factors)
        real_step = name if is_untangled or (name == "irfft" and taken.is_first) else ""
        is_scaled = scale != 1 or (name == "rfft" and taken.is_first)
        target = engine.allocate(size + count * is_untangled, dtype)
        engine.dispatch(
            (_stages, dtype, taken, is_scaled, real_step),
            pieces(size // joined, taken.sequences),
            [buffer, target],
            *(size // joined, length // joined * width, done, width, name.startswith("i")),
            *[next(scales) for _ in taken.factors],
            threads=taken.threads,
        )
        buffer, done = target, done * joined
    if name == "rfft" and not is_untangled:
        buffers = [buffer, buffer := engine.allocate(size + count, dtype)]
        recipe = _untangle_rows, dtype
        engine.dispatch(recipe, pieces(size, THREADS), buffers, size, length, threads=THREADS)
    return View(buffer, result_dtype, _layout.dense(shape))


@functools.cache
def chirp(dtype: DType) -> Operation:
    """(k, 2n) -> exp(-pi i k**2 / n), with the square reduced exactly in 32 bits."""

    def body(k: Value, modulus: Value) -> Complex:
        square = k.like(0)
        for bit in reversed(range(29)):
            square = (square * 2 + (k >> bit & 1) * k) % modulus
        return _root(square, modulus, dtype)

    return Operation("fft", body, (uint32, uint32), dtype, 400)
