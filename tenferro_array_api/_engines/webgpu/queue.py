"""Commands on their way to a wgpu device: batched dispatches and staged transfers.

wgpu aborts the process if a sequence of its calls is cut short, and its objects have finalizers.
So callers only note commands and wait, and a worker thread makes every call and holds every object.
"""

from __future__ import annotations

import atexit
import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import wgpu

from ..._dtypes import uint8
from ..._layout import pieces
from ..cpu.engine import CPU
from ..fused import Permit
from ..lifetimes import Handle, Keeper
from ..threads import Worker
from . import native
from .printer import GROUPS_IN_A_ROW

_RING_BYTES = 1 << 18
_PARAMETER_ALIGNMENT = 256
_BATCH = 64  # dispatches in one submission, or fewer if they are large
_BATCH_GROUPS = 1 << 14
_UNFINISHED_SUBMISSIONS = 64
_MAX_BIND_GROUPS = 4096
_STAGE_BYTES = 16 << 20
_NOTED_BYTES = 1 << 16  # an upload this small is copied sooner than the worker wakes
_USAGE = wgpu.BufferUsage


class _Pipeline(NamedTuple):
    compute: Any
    bindings: Any
    parameter_bytes: int


class Queue:
    """Its user holds a lock. The private methods, but for `_call`, run on the worker."""

    def __init__(self, request_device: Callable[[], Any]) -> None:
        self.failure = ""  # why commands can no longer run
        self._noted: collections.deque[tuple[Any, ...]] = collections.deque()
        self._noted_groups = self._submissions = 0
        self._parameters = bytearray()
        self._bind_groups: dict[Any, Any] = {}
        self._worker = Worker(self._drop_unused)
        self._objects = Keeper(self._worker.nudge)
        self._worker.call(self._open, request_device)
        atexit.register(self._wait_at_exit)

    def create_buffer(self, size: int) -> Handle:
        buffer: Handle = self._call(self._create_buffer, size)
        return buffer

    def compile(self, source: str, arrays: int, parameter_bytes: int, is_trusted: bool) -> Handle:
        pipeline: Handle = self._call(self._compile, source, arrays, parameter_bytes, is_trusted)
        return pipeline

    def dispatch(
        self,
        pipeline: Handle,
        groups: int,
        buffers: Sequence[Handle],
        parameters: bytes,
        permit: Permit | None,
    ) -> None:
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
        self._noted.append((self._dispatch, pipeline, groups, buffers, parameters))
        self._noted_groups += groups
        if len(self._noted) >= _BATCH or self._noted_groups >= _BATCH_GROUPS:
            self._call(self._run, self._submit)

    def wait(self) -> None:
        self._call(self._run, self._wait)

    def upload(self, buffer: Handle, host: np.ndarray) -> None:
        """Of bytes."""
        if host.size <= _NOTED_BYTES and len(self._noted) < _BATCH:
            self._noted.append((self._upload, buffer, host.copy()))
        else:
            self._call(self._run, self._upload, buffer, host)

    def download(self, buffer: Handle, start: int, size: int) -> np.ndarray:
        first = start // 4 * 4
        host = CPU.allocate(pieces(start + size - first, 4) * 4, uint8)
        self._call(self._run, self._download, buffer, first, host)
        return host[start - first :][:size]

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._worker.call(self._unless_failed, method, arguments)

    def _unless_failed(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self.failure:
            raise wgpu.GPUInternalError(self.failure)
        try:
            return method(*arguments)
        except wgpu.GPUError as error:
            if _tells_of_loss(error):
                self.failure = "it was lost, and the arrays on it with it"
            raise

    def _wait_at_exit(self) -> None:
        """A driver may crash if the process ends under its running work."""
        if not self.failure:
            self._worker.call(self._device._poll_wait)

    def _open(self, request_device: Callable[[], Any]) -> None:
        device = self._device = native.open_device(request_device, self._worker.has_thread)
        self._ring = device.create_buffer(
            size=2 * _RING_BYTES, usage=_USAGE.UNIFORM | _USAGE.COPY_DST
        )
        self._stage = native.Stage(device, _STAGE_BYTES)
        self._begin()

    def _begin(self) -> None:
        self._commands, self._parameters = native.Commands(self._device), bytearray()
        self._commands.begin_pass()
        self._has_work = False

    def _drop_unused(self) -> None:
        self._objects.release(self._bind_groups.clear)

    def _create_buffer(self, size: int) -> Any:
        self._drop_unused()
        try:
            buffer = self._device.create_buffer(
                size=size, usage=_USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
            )
        except (wgpu.GPUValidationError, wgpu.GPUOutOfMemoryError) as error:
            if _tells_of_loss(error):
                raise
            self._run(self._wait)  # commands that have not run keep freed buffers alive
            raise MemoryError from None
        return self._objects.keep(Handle(), buffer)

    def _compile(self, source: str, arrays: int, parameter_bytes: int, is_trusted: bool) -> Any:
        kinds = [{"type": "uniform", "has_dynamic_offset": True}] + [{"type": "storage"}] * arrays
        entries = [
            {"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for n, kind in enumerate(kinds)
        ]
        device = self._device
        bindings = device.create_bind_group_layout(entries=entries)
        module = (
            native.unchecked_module(device, source)
            if is_trusted
            else device.create_shader_module(code=source)
        )
        stage = {"module": module, "entry_point": "main"}
        layout = device.create_pipeline_layout(bind_group_layouts=[bindings])
        size = pieces(parameter_bytes, _PARAMETER_ALIGNMENT) * _PARAMETER_ALIGNMENT
        compute = device.create_compute_pipeline(layout=layout, compute=stage)
        return self._objects.keep(Handle(), _Pipeline(compute, bindings, size))

    def _run(self, last: Callable[..., None], *arguments: Any) -> None:
        """The commands noted so far, and then one more."""
        self._noted_groups = 0
        try:
            for _ in range(len(self._noted)):
                method, *given = self._noted.popleft()
                method(*given)
            last(*arguments)
        except Exception as error:
            # Arrays already count on these commands, so carrying on would give wrong values.
            self.failure = f"its commands were lost, and the arrays on it with them ({error!r})"
            raise

    def _bind_group(self, pipeline: _Pipeline, buffers: Sequence[Handle]) -> Any:
        key = (pipeline.bindings, *map(self._objects.__getitem__, buffers))
        if key not in self._bind_groups:
            if len(self._bind_groups) >= _MAX_BIND_GROUPS:
                self._bind_groups.clear()
            ring = {"buffer": self._ring, "offset": 0, "size": pipeline.parameter_bytes}
            resources = [ring, *key[1:]]
            entries = [{"binding": n, "resource": resource} for n, resource in enumerate(resources)]
            self._bind_groups[key] = self._device.create_bind_group(
                layout=pipeline.bindings, entries=entries
            )
        return self._bind_groups[key]

    def _dispatch(
        self, handle: Handle, groups: int, buffers: Sequence[Handle], parameters: bytes
    ) -> None:
        pipeline, at = self._objects[handle], len(self._parameters)
        self._has_work = True
        self._parameters += parameters.ljust(pipeline.parameter_bytes, b"\0")
        grid = min(groups, GROUPS_IN_A_ROW), pieces(groups, GROUPS_IN_A_ROW)
        self._commands.dispatch(pipeline.compute, self._bind_group(pipeline, buffers), at, *grid)
        if at >= _RING_BYTES:
            self._submit()

    def _submit(self) -> None:
        self._commands.submit(self._ring, self._parameters)
        self._begin()  # which overlaps the device's work
        self._submissions += 1
        if self._submissions >= _UNFINISHED_SUBMISSIONS:
            self._wait()

    def _wait(self) -> None:
        if self._has_work:
            self._submit()
        # The public way to wait goes through yet another thread, and takes several times as long.
        self._device._poll_wait()
        self._submissions = 0

    def _upload(self, handle: Handle, host: np.ndarray) -> None:
        """Writes run before the next submission, so earlier commands go first."""
        if self._has_work:
            self._submit()
        for number, start in enumerate(range(0, host.size, _STAGE_BYTES)):
            chunk = host[start : start + _STAGE_BYTES]
            padded = np.pad(chunk, (0, -chunk.size % 4)) if chunk.size % 4 else chunk
            self._device.queue.write_buffer(self._objects[handle], start, padded)
            self._has_work = True
            if number % 4 == 3:
                self._wait()

    def _download(self, handle: Handle, first: int, host: np.ndarray) -> None:
        buffer, stage = self._objects[handle], self._stage
        for at in range(0, host.size, _STAGE_BYTES):
            chunk = host[at : at + _STAGE_BYTES]
            self._commands.copy(buffer, first + at, stage.buffer, chunk.size)
            self._submit()
            stage.read(chunk)
            self._submissions = 0


def _tells_of_loss(error: Exception) -> bool:
    return "device is lost" in str(error).lower()
