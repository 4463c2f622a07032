"""Commands on their way to a wgpu device: batched dispatches and staged transfers.

A signal handler may raise, or use the queue itself, after any call. So dispatches are only noted,
and they leave that list in the same breath as they are submitted, with no call between.
"""

from __future__ import annotations

import atexit
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._dtypes import uint8
from ..._layout import pieces
from ..cpu.engine import CPU
from ..fused import Permit
from ..lifetimes import Keeper, keep_forever
from . import native
from .native import Copy, Device, DeviceError, Dispatch, Pipeline, Stage

_WINDOW_ALIGNMENT = 256
_WINDOWS_BYTES = 1 << 18  # in one submission; their buffer has as much again to spare
_BATCH = 64  # dispatches in one submission
_BATCH_WORK = 1 << 19  # instructions times groups, which take longer than submitting them does
_UNFINISHED_SUBMISSIONS = 64
_MAX_BIND_GROUPS = 4096
_STAGE_BYTES = 16 << 20
_UNFINISHED_WRITE_BYTES = 64 << 20  # wgpu holds a copy of each write until it has ended
_LEAST_WRITE_BYTES = 64 << 10  # that a write counts for
_SPIN_SECONDS = 0.05  # beside a longer wait, the delay of a nap does not show
_NAP_SHARE = 1 / 64  # of the time waited so far
_LONGEST_NAP_SECONDS = 0.001


class Queue:
    """Its user holds a lock, but for `create_buffer`, `compile` and `drop`."""

    def __init__(self, device: Device, is_software: bool) -> None:
        self._device = device
        self._spin_seconds = 0 if is_software else _SPIN_SECONDS  # software needs the core itself
        self._noted: list[Dispatch] = []
        self._changes = 0  # of that list
        self._noted_work = self._noted_bytes = 0
        self._unfinished = self._written_bytes = 0
        self._has_writes = False  # that wait for a submission
        self._bind_groups: dict[tuple[Any, ...], Any] = {}
        self._pipelines = Keeper()
        self._uniforms = device.buffer(2 * _WINDOWS_BYTES, native.UNIFORM)
        self._stages = [Stage(device, _STAGE_BYTES)]
        self.is_usable = True
        keep_forever(self)  # wgpu knows its callbacks, and a forked child must release nothing
        atexit.register(self._wait_at_exit)

    def create_buffer(self, size: int) -> Any:
        try:
            return self._device.buffer(size, native.STORAGE)
        except DeviceError as error:
            if error.is_loss:
                raise
            raise MemoryError from None

    def drop(self, buffers: list[Any]) -> None:
        self._bind_groups.clear()
        buffers.clear()

    def drop_unused_pipelines(self) -> None:
        self._pipelines.release()

    def compile(
        self,
        source: str,
        written: tuple[bool, ...],
        parameter_bytes: int,
        is_immediate: bool,
        is_trusted: bool,
    ) -> Pipeline:
        self.drop_unused_pipelines()
        bindings = self._device.binding_layout(written, not is_immediate)
        made = self._device.pipeline(source, bindings, parameter_bytes * is_immediate, is_trusted)
        window = pieces(parameter_bytes, _WINDOW_ALIGNMENT) * _WINDOW_ALIGNMENT
        pipeline = Pipeline(native.borrowed(made), bindings, 0 if is_immediate else window)
        self._pipelines.keep(pipeline, made)
        return pipeline

    def dispatch(
        self,
        pipeline: Pipeline,
        groups: int,
        buffers: Sequence[Any],
        parameters: bytes,
        work: int,
        permit: Permit | None,
    ) -> None:
        key = pipeline.bindings, pipeline.window, *buffers
        if (bind_group := self._bind_groups.get(key)) is None:
            if len(self._bind_groups) >= _MAX_BIND_GROUPS:
                self._bind_groups.clear()
            bind_group = self._device.bind_group(pipeline, buffers, self._uniforms)
            self._bind_groups[key] = bind_group
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
        self._changes += 1
        self._noted_work += work
        self._noted_bytes += pipeline.window
        self._noted.append((pipeline, buffers, bind_group, groups, parameters))
        is_full = len(self._noted) >= _BATCH or self._noted_bytes >= _WINDOWS_BYTES
        if is_full or self._noted_work >= _BATCH_WORK:
            self._submit()
            if self._unfinished >= _UNFINISHED_SUBMISSIONS:
                self.wait()

    def _submit(self, copy: Copy | None = None) -> None:
        mark = self._device.mark()
        while True:
            changes, dispatches = self._changes, self._noted[:]
            submission = self._device.encode(dispatches, copy, self._uniforms)
            if changes == self._changes:
                break
        self._changes += 1
        self._unfinished += 1
        self._noted_work = self._noted_bytes = 0
        self._has_writes = False
        del self._noted[:]
        next(submission, None)
        self._device.check(mark)

    def wait(self) -> None:
        if self._noted or self._has_writes:
            self._submit()
        self._wait_until(self._device.poll)

    def _wait_until(self, has_ended: Callable[[], bool]) -> None:
        """wgpu's own wait would hold up signals, and is slow to wake."""
        start, mark = time.perf_counter(), self._device.mark()
        while not has_ended():
            if (waited := time.perf_counter() - start) >= self._spin_seconds:
                self._device.check(mark)
                time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP_SECONDS))
        self._device.check(mark)
        self._unfinished = self._written_bytes = 0

    def _wait_at_exit(self) -> None:
        """A driver may crash if the process ends under its running work."""
        if self.is_usable:
            with contextlib.suppress(DeviceError):
                self._wait_until(self._device.poll)

    def upload(self, buffer: Any, host: np.ndarray) -> None:
        """Of bytes. They overtake the noted dispatches, which may still need what it held."""
        if any(buffer in bound for _, bound, *_ in self._noted):
            self._submit()
        for start in range(0, host.size, _STAGE_BYTES):
            chunk = host[start : start + _STAGE_BYTES]
            padded = chunk.tobytes() + bytes(-chunk.size % 4) if chunk.size % 4 else chunk
            self._device.write(buffer, start, padded)
            self._has_writes = True
            self._written_bytes += max(chunk.size, _LEAST_WRITE_BYTES)
            if self._written_bytes >= _UNFINISHED_WRITE_BYTES:
                self.wait()

    def download(self, buffer: Any, start: int, size: int) -> np.ndarray:
        first = start // 4 * 4
        host = CPU.allocate(pieces(start + size - first, 4) * 4, uint8)
        stage = self._free_stage()
        try:
            stage.is_in_use = True
            for at in range(0, host.size, _STAGE_BYTES):
                self._read(stage, buffer, first + at, host[at : at + _STAGE_BYTES])
        finally:
            stage.is_in_use = False
        return host[start - first :][:size]

    def _free_stage(self) -> Stage:
        """A signal handler can start a download in the middle of another."""
        for stage in self._stages:
            if not stage.is_in_use:
                return stage
        self._stages.append(stage := Stage(self._device, _STAGE_BYTES))
        return stage

    def _read(self, stage: Stage, buffer: Any, start: int, host: np.ndarray) -> None:
        if stage.is_claimed:  # by a download that was interrupted
            self._wait_until(stage.is_ready)
            stage.give_back()
        self._submit(Copy(buffer, start, stage.buffer, host.size))
        stage.claim(host.size)
        self._wait_until(stage.is_ready)
        stage.read(host)
        stage.give_back()
