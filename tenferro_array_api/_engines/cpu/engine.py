"""The CPU engine."""

from __future__ import annotations

import functools
import os
import platform
from collections.abc import Hashable
from typing import Any, ClassVar, Final, final

import numpy as np
from librt.strings import BytesWriter, write_i64_le

from ... import _dtypes as dtypes
from ... import _layout, _settings
from ..._dtypes import DType
from ..._kernels import ir
from ..._kernels.nest import Nest
from ..._kernels.operation import Operation
from ..._kernels.program import Program
from ..._kernels.scans import Scan
from .. import watching
from ..cache import Cache
from ..engine import Buffer, Engine, Tiling, View
from ..fused import Call, Kernel, Launches, Permit
from ..locks import RLock
from ..pairs import Contractor
from ..pool import Lease
from ..threads import imported
from . import (
    bands,
    fft,
    interpreter,
    interruptible,
    printer,
    routines,
    scan,
    schedule,
    selection,
    short_rows,
    sliding,
    sort,
)
from .host import POOL, as_numpy, quiet, with_room
from .pairs import CpuContractor
from .schedule import Stores
from .team import Team

_POOLED_BYTES: Final = 1 << 17  # the C library reuses smaller blocks well by itself
_SLOW_CAST: Final = 1 << 11  # floats that NumPy converts to or from float16 slower than a launch
# In nanoseconds: what a routine's kernel takes to start and to compile, and NumPy for a scan's step.
_LAUNCHING: Final = 6000
_COMPILING: Final = 20_000_000
_SCAN_STEP: Final = 3
_MAX_FFT_TABLES: Final = 32
_MAX_BAND_PLANS: Final = 256
_LONG_SIZE: Final[int] = interruptible.MIN_SIZE
_new_array: Final = np.empty


@functools.cache
def _compiler() -> Any:
    """Importing LLVM takes long, and small arrays may never need it."""
    with watching.timing("compile", "cpu"):
        return imported(f"{__package__}.compiler")


@final
class CpuEngine(Engine):
    matmul_kinds: ClassVar[str] = "fc"
    tiny_matrix: ClassVar[int] = 6
    cached_bytes: ClassVar[int] = 1 << 21
    launch_cost: ClassVar[int] = 1 << 20

    def __init__(self) -> None:
        super().__init__("cpu", f"{platform.machine()} processor", POOL)
        self.dlpack_device, self.max_threads = (1, 0), 1
        self.cached_row = 1 << 15
        self.thread_count = _settings.thread_count()
        self._team: Team | None = None
        self._time_in_numpy: dict[Hashable, int] = {}
        self.fft_tables = Cache(_MAX_FFT_TABLES, lambda found: sum(x.nbytes for x in found[1]))
        self.band_plans = Cache(_MAX_BAND_PLANS)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: (self.lock.acquire(), POOL.lock.acquire()),
                after_in_parent=lambda: (POOL.lock.release(), self.lock.release()),
                after_in_child=self._after_fork,
            )

    def _after_fork(self) -> None:
        self.renew_lock()
        self.pool.lock, self._team = RLock(), None

    def target(self) -> ir.Target:
        compiler = _compiler()
        return ir.Target(compiler.HAS_FUSED_MULTIPLY_ADD, converts_halves=compiler.CONVERTS_HALVES)

    def vector_bytes(self) -> int:
        return int(_compiler().VECTOR_BYTES)

    def set_thread_count(self, count: int) -> None:
        import threadpoolctl

        with self.lock:
            team, self._team, self.thread_count = self._team, None, count
            if team is not None:
                team.retire()
            threadpoolctl.threadpool_limits(count, user_api="blas")

    def crew(self) -> routines.Crew:
        return routines.Crew(self.thread_count, self._team)

    def rest_team(self) -> None:
        """Before a call that brings its own threads."""
        if (team := self._team) is not None:
            team.rest()

    def turn_round(self) -> None:
        """Before a pass over more than the nearest caches hold. The caller holds the lock."""
        if (team := self._team) is not None:
            team.turn_round()

    def allocate(self, size: int, dtype: DType) -> Buffer:
        if size * int(dtype.itemsize) < _POOLED_BYTES:
            try:
                return _new_array(size, dtype)
            except MemoryError:
                return with_room("allocate", _new_array, size, dtype)
        lease: Lease = super().allocate(size, dtype)
        interface = {"data": (lease.block[1], False), "shape": (size,), "typestr": dtype.str}
        lease.__array_interface__ = interface
        return np.asarray(lease)

    def copy(self, source: View, target: View) -> None:
        if source.dtype is target.dtype and source.layout.size < routines.PARALLEL_SIZE:
            as_numpy(target)[...] = as_numpy(source)
        elif source.layout.size < _SLOW_CAST and source.dtype.kind == target.dtype.kind == "f":
            quiet().run(np.copyto, as_numpy(target), as_numpy(source))
        else:
            super().copy(source, target)

    def may_share(self, a: Buffer, b: Buffer) -> bool:
        return bool(np.may_share_memory(a, b))

    def upload(self, host: np.ndarray) -> Buffer:
        buffer = self.allocate(host.size, host.dtype)
        buffer[...] = host
        return buffer

    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        return self.upload(as_numpy(View(buffer, dtype, _layout.dense((count,)), start)))

    def execute(self, call: Call, permit: Permit | None) -> None:
        is_long = call.layouts[0].size >= _LONG_SIZE
        rounds = interruptible.round_count(call, self.thread_count) if is_long else 1
        if is_long:
            self.turn_round()
        if rounds == 1:
            self.start(call, permit)
        else:
            interruptible.execute(self, rounds, call, permit)

    def execute_together(self, calls: list[Call]) -> None:
        """Calls that only fill new buffers, and of which several read one large matrix."""
        bands.execute(self, calls, self.vector_bytes())

    def placement(self, call: Call) -> int:
        fused, offsets = call.fused, call.offsets
        moved_bytes = call.layouts[0].size * fused.moved_bytes
        if moved_bytes < schedule.STREAMING_BYTES or not fused.store_count:
            return Stores.ANYWHERE
        first = offsets[fused.first_store]
        for n in range(fused.first_store, fused.first_store + fused.store_count):
            if offsets[n] != first or type(call.buffers[n].base) is not Lease:
                return Stores.ANYWHERE
        return Stores.ALIKE if first else Stores.ALIGNED

    def tile(self, program: Program, loops: Nest, span: int, placement: int) -> Tiling:
        vector_bytes = self.vector_bytes()
        return schedule.schedule(program, loops, span, placement, vector_bytes, self.thread_count)

    def compile(self, kernel: ir.Kernel) -> Kernel:
        compiler = _compiler()
        code = compiler.load(printer.Printer(kernel, compiler.VECTOR_UNIT).source(), "kernel")
        return Kernel((code.symbols["kernel"], code), kernel, code.size)

    def launch(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Buffer],
        parameters: BytesWriter,
        permit: Permit | None = None,
    ) -> None:
        self.run_groups(kernel.handle[0], self.arguments(parameters, buffers), groups, permit)

    def arguments(self, parameters: BytesWriter, buffers: list[Buffer]) -> bytes:
        for buffer in buffers:
            write_i64_le(parameters, id(buffer))
        return parameters.getvalue()

    def run_groups(self, address: int, packed: bytes, groups: int, permit: Permit | None) -> None:
        team = self._team or self._new_team()
        self.kernels_launched += 1
        if permit is not None and permit.rounds:
            run = functools.partial(team.run, address, packed)
            return interruptible.in_rounds(run, groups, permit.rounds, self.thread_count)
        return team.run(address, packed, 0, groups, permit)

    def _new_team(self) -> Team:
        with watching.timing("compile", self.name):
            team = self._team = Team(self.thread_count)
        return team

    def leaves_to_numpy(self, job: Hashable, nanoseconds: int) -> bool:
        """Whether NumPy, which gives a kernel's bits in this time, should do so once more.

        It goes on until it has spent as long on that kernel's ``job`` as compiling would take.
        """
        if nanoseconds < _LAUNCHING:
            return True
        spent = self._time_in_numpy[job] = self._time_in_numpy.get(job, 0) + nanoseconds
        return spent < _COMPILING

    def scan(self, rule: Scan, source: View) -> View:
        size, is_quick = source.layout.size, rule.name == "sum" and rule.is_exact
        by_numpy = size < scan.ONE_CHUNK and (
            is_quick or self.leaves_to_numpy(rule, size * _SCAN_STEP)
        )
        if by_numpy and (totals := interpreter.scan(self, rule, as_numpy(source), 1)) is not None:
            return View(totals.reshape(-1), rule.dtype, _layout.dense(totals.shape))
        result = self.empty(source.layout.shape, rule.dtype)
        scan.run(self, rule, source, result)
        return result

    def sort(self, source: View, positions: bool) -> View:
        return with_room("sort", sort.sort, self, source, positions)

    def correlates(self, dtype: DType, count: int, width: int) -> bool:
        return sliding.suits(dtype, count, width)

    def correlate(self, x: View, taps: View, count: int, before: int) -> View:
        sums = sliding.by_numpy(x, taps, count, before)
        return sums or sliding.correlate(self, x, taps, count, before, self.vector_bytes())

    def transforms(self, name: str, shape: _layout.Shape, length: int, axis: int) -> bool:
        """A long one that our kernels can take is better made complex, and of the full length."""
        is_long = length > fft.LONG and fft.suits(shape, length, axis)
        return not is_long or fft.is_plain(name, shape[axis], length)

    def fft(self, name: str, source: View, length: int, axis: int, norm: str | float) -> View:
        shape = list(source.layout.shape)
        is_plain = fft.is_plain(name, shape[axis], length)
        is_ours = is_plain and fft.suits(source.layout.shape, length, axis)
        shape[axis] = length // 2 + 1 if name == "rfft" else length
        real = dtypes.component(source.dtype)
        result = self.empty(tuple(shape), real if name == "irfft" else dtypes.complex_of(real))
        if is_ours and fft.transform(self, name, source, result, axis, norm):
            return result
        across = next((n for n, extent in enumerate(shape) if n != axis and extent > 1), None)
        crew = self.crew().at_most(1) if across is None else self.crew()
        apply = functools.partial(fft.by_numpy, name, length, axis, norm)
        arrays = as_numpy(source), as_numpy(result)
        with_room(name, routines.in_slabs, crew, apply, across or 0, *arrays)
        return result

    def caches(self) -> list[Cache | Launches]:
        return [*super().caches(), self.fft_tables, self.band_plans]

    def clear_caches(self) -> None:
        super().clear_caches()
        if self.kernels_compiled:
            _compiler().unload_unused()

    def compact(self, mask: View) -> View:
        with self.lock:
            return selection.compact(self, mask)

    def scatter(self, slab: View, positions: View, values: View, size: int | None) -> None:
        selection.scatter(self, slab, positions, values, may_repeat=size is not None)

    def combine(self, operation: Operation, slab: View, positions: View, values: View) -> None:
        selection.combine(self, operation, slab, positions, values)

    def matmul(self, left: View, right: View) -> View:
        result = self.empty(left.layout.shape[:-1] + right.layout.shape[-1:], left.dtype)
        if short_rows.suits(left, right):
            self.turn_round()
            short_rows.multiply(self, left, right, result, self.vector_bytes())
            return result
        self.rest_team()
        a, b, product = as_numpy(left), as_numpy(right), as_numpy(result)
        with_room("matmul", routines.matmul, self.crew(), a, b, product)
        return result

    def contractor(self, dtype: DType) -> Contractor:
        return CpuContractor(dtype, self.vector_bytes(), self.thread_count)

    def subtract_product(self, target: View, left: View, right: View, conjugates: str = "") -> None:
        c, a, b = map(as_numpy, (target, left, right))

        def subtract() -> None:
            product = (a.conj() if conjugates == "left" else a) @ (
                b.conj() if conjugates == "right" else b
            )
            np.subtract(c, product, out=c)

        with_room("matmul", quiet().run, subtract)

    def factorizes(self, name: str, shape: _layout.Shape) -> bool:
        return hasattr(np.linalg, name)

    def factorize(self, name: str, *operands: View, **options: Any) -> list[View]:
        self.rest_team()
        found = routines.lapack(self.crew(), name, [*map(as_numpy, operands)], options)
        return [View(x, dtypes.CANONICAL[x.dtype], _layout.dense(x.shape)) for x in found]


CPU = CpuEngine()
