"""The CPU engine."""

from __future__ import annotations

import functools
import os
import platform
import struct
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _dtypes as dtypes
from ... import _layout, _settings
from ..._dtypes import DType
from ..._kernels import ir
from ..._kernels.nest import Nest
from ..._kernels.program import Program
from ..._kernels.scans import Scan
from ..._layout import Layout, Shape
from ..cache import Cache, Memo
from ..engine import Buffer, Engine, Kernel, Launch, View
from ..pool import Lease
from ..threads import imported
from . import fft, interruptible, printer, routines, scan, schedule, selection, small
from .host import MAX_BYTES, POOL, as_numpy, quiet, with_room
from .schedule import Stores

if TYPE_CHECKING:
    from .team import Team

_POOLED_BYTES = 1 << 17  # the C library reuses smaller blocks well by itself
_MAX_FFT_TABLES = 32
_INTERPRETED_SHARE = 8  # a program that is this far below the small size is not worth compiling


def _compiler() -> Any:
    """Importing LLVM takes long, and small arrays may never need it."""
    return imported(f"{__package__}.compiler")


class CpuEngine(Engine):
    matmul_kinds = "fc"
    tiny_matrix = 6
    cached_row = 1 << 15
    cached_bytes = 1 << 21
    small_size = _settings.SMALL_SIZE
    launch_cost = 1 << 20
    max_bytes = MAX_BYTES
    dlpack_device = (1, 0)

    def __init__(self) -> None:
        super().__init__("cpu", f"{platform.machine()} processor", POOL)
        self.thread_count = _settings.thread_count()
        self._team: Team | None = None
        self.fft_tables = Cache(_MAX_FFT_TABLES, lambda found: sum(x.nbytes for x in found[1]))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: (self.lock.acquire(), POOL.lock.acquire()),
                after_in_parent=lambda: (POOL.lock.release(), self.lock.release()),  # type: ignore[func-returns-value]
                after_in_child=self._after_fork,
            )

    def _after_fork(self) -> None:
        self.lock, self.pool.lock, self._team = threading.RLock(), threading.RLock(), None

    def target(self) -> ir.Target:
        return ir.Target(_compiler().HAS_FUSED_MULTIPLY_ADD)

    def set_thread_count(self, count: int) -> None:
        import threadpoolctl

        with self.lock:
            team, self._team, self.thread_count = self._team, None, count
            if team is not None:
                team.retire()
            threadpoolctl.threadpool_limits(count, user_api="blas")

    def rest_team(self) -> None:
        """Before a call that brings its own threads."""
        if (team := self._team) is not None:
            team.rest()

    def allocate(self, size: int, dtype: DType) -> np.ndarray:
        if size * dtype.itemsize < _POOLED_BYTES:
            return with_room("allocate", np.empty, size, dtype)
        lease: Lease = super().allocate(size, dtype)
        interface = {"data": (lease.block[1], False), "shape": (size,), "typestr": dtype.str}
        lease.__array_interface__ = interface
        return np.asarray(lease)

    def upload(self, host: np.ndarray) -> Buffer:
        buffer = self.allocate(host.size, host.dtype)
        buffer[...] = host
        return buffer

    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        return self.upload(as_numpy(View(buffer, dtype, _layout.dense((count,)), start)))

    def run(
        self,
        program: Program,
        layouts: tuple[Layout, ...],
        reduced: Shape | None,
        buffers: list[Buffer],
        offsets: list[int],
        scalars: list[Any],
        operand: Layout | None = None,
        start: Callable[..., None] | None = None,
    ) -> None:
        size = layouts[0].size
        if size * _INTERPRETED_SHARE < self.small_size and small.can_interpret(program):
            small.interpret(self, program, layouts, reduced, buffers, offsets, scalars)
        elif size < interruptible.MIN_SIZE or start is not None:
            super().run(program, layouts, reduced, buffers, offsets, scalars, operand, start)
        else:
            interruptible.run(self, program, layouts, reduced, buffers, offsets, scalars, operand)

    def will_overwrite(self, buffer: Buffer) -> None:
        if type(buffer.base) is Lease:
            buffer.base.is_overwritten = True

    def placement(self, program: Program, buffers: list[Buffer], offsets: list[int]) -> Stores:
        end = len(offsets) - sum([len(fold[0].dtypes) for fold in program.folds])
        first = offsets[end - 1]
        for n in range(end - len(program.stores), end):
            if offsets[n] != first or type(buffers[n].base) is not Lease:
                return Stores.ANYWHERE
        return Stores.ALIKE if first else Stores.ALIGNED

    def schedule(self, program: Program, loops: Nest, span: int, placement: Any) -> Launch:
        chosen = schedule.schedule(
            program, loops, span, placement, _compiler().VECTOR_BYTES, self.thread_count
        )
        return Launch(self.kernel(*chosen.recipe), *chosen[1:])

    def compile(self, kernel: ir.Kernel) -> Kernel:
        code = _compiler().load(printer.Printer(kernel).source(), "kernel")
        parameters = struct.Struct("Q" * len(kernel.arguments) + kernel.parameter_format)
        return Kernel((code.symbols["kernel"], code), parameters, code.size)

    def launch(
        self, kernel: Kernel, groups: int, buffers: Sequence[Buffer], arguments: Sequence[Any]
    ) -> None:
        self.kernels_launched += 1
        packed = kernel.parameters.pack(*map(id, buffers), *arguments)
        (self._team or self._new_team()).run(kernel.handle[0], packed, 0, groups)

    def launch_in_rounds(
        self,
        rounds: int,
        kernel: Kernel,
        groups: int,
        buffers: Sequence[Buffer],
        arguments: Sequence[Any],
    ) -> None:
        """Python handles signals between the rounds. If a handler raises, the rest is not run."""
        self.kernels_launched += 1
        packed = kernel.parameters.pack(*map(id, buffers), *arguments)
        step = _layout.pieces(groups, rounds * self.thread_count) * self.thread_count
        for first in range(0, groups, step):
            team = self._team or self._new_team()
            team.run(kernel.handle[0], packed, first, min(step, groups - first))

    def _new_team(self) -> Team:
        team: Team = imported(f"{__package__}.team").Team(self.thread_count)
        self._team = team
        return team

    def scan(self, rule: Scan, source: View) -> View:
        is_small = source.layout.size < self.small_size
        if is_small and (totals := small.scan(self, rule, as_numpy(source), 1)) is not None:
            return View(totals, rule.dtype, _layout.dense(totals.shape))
        result = self.empty(source.layout.shape, rule.dtype)
        scan.run(self, rule, source, result)
        return result

    def sort(self, source: View, positions: bool) -> View:
        result = self.empty(source.layout.shape, dtypes.int64 if positions else source.dtype)
        spare = max(1, self.thread_count // source.layout.shape[0])
        apply = routines.argsort_rows if positions else functools.partial(routines.sort_rows, spare)
        arrays = as_numpy(source), as_numpy(result)
        with_room("sort", routines.in_slabs, self.thread_count, apply, 0, *arrays)
        return result

    def fft(
        self, name: str, source: View, length: int, axis: int, norm: str | float
    ) -> View | None:
        shape = list(source.layout.shape)
        is_ours = source.layout.size // shape[axis] * length >= fft.MIN_SIZE and fft.suits(length)
        is_plain = name != "irfft" and shape[axis] == length
        if is_ours and not is_plain and length > fft.LONG:
            return None  # it comes back as a complex transform of the full length
        shape[axis] = length // 2 + 1 if name == "rfft" else length
        real = dtypes.component(source.dtype)
        result = self.empty(tuple(shape), real if name == "irfft" else dtypes.complex_of(real))
        if is_ours and is_plain and fft.transform(self, name, source, result, axis, norm):
            return result
        across = next((n for n, extent in enumerate(shape) if n != axis and extent > 1), None)
        threads = 1 if across is None else self.thread_count
        apply = functools.partial(fft.by_numpy, name, length, axis, norm)
        arrays = as_numpy(source), as_numpy(result)
        with_room(name, routines.in_slabs, threads, apply, across or 0, *arrays)
        return result

    def caches(self) -> list[Cache | Memo]:
        return [*super().caches(), self.fft_tables]

    def clear_caches(self) -> None:
        super().clear_caches()
        if self.kernels_compiled:
            _compiler().unload_unused()

    def compact(self, mask: View) -> View:
        with self.lock:
            return selection.compact(self, mask)

    def scatter(self, slab: View, positions: View, values: View, size: int | None) -> None:
        selection.scatter(self, slab, positions, values, may_repeat=size is not None)

    def matmul(self, left: View, right: View) -> View:
        result = self.empty(left.layout.shape[:-1] + right.layout.shape[-1:], left.dtype)
        self.rest_team()
        with_room(
            "matmul", routines.matmul, self.thread_count, *map(as_numpy, (left, right, result))
        )
        return result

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
        found = routines.lapack(self.thread_count, name, [*map(as_numpy, operands)], options)
        return [View(x, dtypes.CANONICAL[x.dtype], _layout.dense(x.shape)) for x in found]


CPU = CpuEngine()
