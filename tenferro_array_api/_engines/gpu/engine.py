"""The part of an engine that is the same on both kinds of GPU."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import ClassVar

from mypy_extensions import mypyc_attr

from ... import _layout
from ..._dtypes import DType
from ..._kernels.nest import Nest, nest
from ..._kernels.operation import Operation
from ..._kernels.program import Program
from ..._kernels.scans import Scan
from ...errors import DeviceUnavailableError
from ..engine import Engine, Tiling, View
from ..fused import Call
from ..locks import RLock
from ..merges import Merge
from ..pairs import Contractor
from ..pool import Pool
from . import fft, gemm, scan, scatter, schedule, sliding, sort
from .pairs import GpuContractor


@mypyc_attr(allow_interpreted_subclasses=True)
class GpuEngine(Engine):
    is_gpu: ClassVar[bool] = True
    has_tensor_cores: ClassVar[bool] = False  # that its GEMM uses
    brief_product: ClassVar[int] = 1 << 20
    cached_bytes: ClassVar[int] = 1 << 23
    launch_cost: ClassVar[int] = 1 << 28
    fft_primes: ClassVar[Sequence[int] | None] = range(2, max(fft.RADICES) + 1)

    def __init__(self, name: str, description: str, pool: Pool) -> None:
        super().__init__(name, description, pool)
        self.cached_row = schedule.longest_row(self.max_threads)
        self.failure = ""  # why the device can no longer be used
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self.renew_lock()
        self.pool.lock = RLock()
        self.pool.abandon()
        self.failure = "it was opened before a fork; start processes with the 'spawn' method"

    def require_usable(self) -> None:
        if self.failure:
            raise self.unusable()

    def unusable(self) -> DeviceUnavailableError:
        message = f"the device is unusable: {self.failure}"
        return DeviceUnavailableError(self.name, message, device=self.name)

    def placement(self, call: Call) -> int:
        return schedule.placement(call)

    def tile(self, program: Program, loops: Nest, span: int, placement: int) -> Tiling:
        self.require_usable()
        limits = schedule.Limits(self.target(), self.max_threads)
        return schedule.schedule(program, loops, span, placement, limits)

    def with_merge(self, tiling: Tiling, merge: Merge, placement: int) -> Tiling:
        if len(merge.batches) > 1 or not self.target().groups_cooperate:
            return tiling
        program, layouts = merge.batches[0].program, merge.batches[0].layouts
        loops, span = nest(layouts, (0,), 0, merge.operand), layouts[-1].high + 1
        return schedule.followed(tiling, self.tile(program, loops, span, placement))

    def scan(self, rule: Scan, source: View) -> View:
        return scan.scan(self, rule, source)

    def sort(self, source: View, positions: bool) -> View:
        return sort.sort(self, source, positions)

    def compact(self, mask: View) -> View:
        with self.lock:
            return scan.compact(self, mask)

    def scatter(self, slab: View, positions: View, values: View, size: int | None) -> None:
        scatter.scatter(self, slab, positions, values, size)

    def combine(self, operation: Operation, slab: View, positions: View, values: View) -> None:
        scatter.combine(self, operation, slab, positions, values)

    def transforms(self, name: str, shape: _layout.Shape, length: int, axis: int) -> bool:
        return fft.suits(name, shape, length, axis)

    def fft(self, name: str, source: View, length: int, axis: int, norm: str | float) -> View:
        return fft.transform(self, name, self.tidy(source), length, axis, norm)

    def correlates(self, dtype: DType, count: int, width: int) -> bool:
        return sliding.suits(self, dtype, width)

    def correlate(self, x: View, taps: View, count: int, before: int) -> View:
        return sliding.correlate(self, x, taps, count, before)

    def stack_of(self, view: View) -> View:
        """With all the leading axes as one, copied if their strides do not allow that."""
        shape = (math.prod(view.layout.shape[:-2]), *view.layout.shape[-2:])
        layout = _layout.reshaped(view.layout, shape)
        if layout is not None:
            return View(view.buffer, view.dtype, layout, view.offset)
        return self.tidy(view)._replace(layout=_layout.dense(shape))

    def matmul(self, left: View, right: View) -> View:
        left, right = self.stack_of(left), self.stack_of(right)
        result = self.empty(left.layout.shape[:2] + right.layout.shape[2:], left.dtype)
        self.multiply(result, left, right)
        return result

    def multiply(self, target: View, left: View, right: View) -> None:
        gemm.multiply(self, target, left, right)

    def contractor(self, dtype: DType) -> Contractor:
        return GpuContractor(dtype, self.target(), self.has_tensor_cores)

    def subtract_product(self, target: View, left: View, right: View, conjugates: str = "") -> None:
        gemm.multiply(self, target, left, right, True, conjugates)
