"""Commands on their way to a wgpu device: batched dispatches and staged transfers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import _api as native

from ..._dtypes import uint8
from ..._layout import pieces
from ..cpu.engine import CPU
from .printer import GROUPS_IN_A_ROW

_RING_BYTES = 1 << 18
_PARAMETER_ALIGNMENT = 256
_BATCH = 64  # dispatches in one submission, or fewer if they are large
_BATCH_GROUPS = 1 << 14
_UNFINISHED_SUBMISSIONS = 64
_MAX_BIND_GROUPS = 4096
_STAGE_BYTES = 16 << 20
_USAGE = wgpu.BufferUsage


class Pipeline(NamedTuple):
    compute: Any
    bindings: Any
    parameter_bytes: int


def _unchecked(device: Any, source: str) -> Any:
    """A shader module without the checks of indices and loops, which slow a matrix product by a third.

    wgpu-native offers this, and wgpu does not wrap it.
    """
    code = native.new_struct_p("WGPUShaderSourceWGSL *", code=native.to_c_string_view(source))
    code.chain.sType = native.lib.WGPUSType_ShaderSourceWGSL
    chain = native.ffi.cast("WGPUChainedStruct *", code)
    described = native.new_struct_p("WGPUShaderModuleDescriptor *", nextInChain=chain)
    handle = native.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, described, 0)
    return native.GPUShaderModule("", handle, device)


class Queue:
    """Its user holds a lock."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._ring = device.create_buffer(
            size=2 * _RING_BYTES, usage=_USAGE.UNIFORM | _USAGE.COPY_DST
        )
        self._stage = device.create_buffer(
            size=_STAGE_BYTES, usage=_USAGE.MAP_READ | _USAGE.COPY_DST
        )
        self._parameters = bytearray()
        self._encoder, self._has_work = device.create_command_encoder(), False
        self._pass: Any = None
        self._dispatches = self._groups = self._submissions = 0
        self.bind_groups: dict[Any, Any] = {}

    def create_buffer(self, size: int) -> Any:
        try:
            return self._device.create_buffer(
                size=size, usage=_USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
            )
        except (wgpu.GPUValidationError, wgpu.GPUOutOfMemoryError):
            raise MemoryError from None

    def compile(self, source: str, arrays: int, parameter_bytes: int, is_trusted: bool) -> Pipeline:
        kinds = [{"type": "uniform", "has_dynamic_offset": True}] + [{"type": "storage"}] * arrays
        entries = [
            {"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for n, kind in enumerate(kinds)
        ]
        device = self._device
        bindings = device.create_bind_group_layout(entries=entries)
        module = (
            _unchecked(device, source) if is_trusted else device.create_shader_module(code=source)
        )
        stage = {"module": module, "entry_point": "main"}
        layout = device.create_pipeline_layout(bind_group_layouts=[bindings])
        size = pieces(parameter_bytes, _PARAMETER_ALIGNMENT) * _PARAMETER_ALIGNMENT
        return Pipeline(
            device.create_compute_pipeline(layout=layout, compute=stage), bindings, size
        )

    def _bind_group(self, pipeline: Pipeline, buffers: Sequence[Any]) -> Any:
        if len(self.bind_groups) >= _MAX_BIND_GROUPS:
            self.bind_groups.clear()
        resources = [
            {"buffer": self._ring, "offset": 0, "size": pipeline.parameter_bytes},
            *buffers,
        ]
        entries = [{"binding": n, "resource": resource} for n, resource in enumerate(resources)]
        return self._device.create_bind_group(layout=pipeline.bindings, entries=entries)

    def dispatch(
        self, pipeline: Pipeline, groups: int, buffers: Sequence[Any], parameters: bytes
    ) -> None:
        key = (pipeline.bindings, *buffers)
        bound = self.bind_groups.get(key) or self.bind_groups.setdefault(
            key, self._bind_group(pipeline, buffers)
        )
        if self._pass is None:
            self._pass = self._encoder.begin_compute_pass()
        self._has_work = True
        at = len(self._parameters)
        self._parameters += parameters.ljust(pipeline.parameter_bytes, b"\0")
        self._pass.set_pipeline(pipeline.compute)
        self._pass.set_bind_group(0, bound, (at,))
        self._pass.dispatch_workgroups(
            min(groups, GROUPS_IN_A_ROW), pieces(groups, GROUPS_IN_A_ROW)
        )
        self._dispatches += 1
        self._groups += groups
        if self._dispatches >= _BATCH or self._groups >= _BATCH_GROUPS or at >= _RING_BYTES:
            self.submit()

    def _end_pass(self) -> Any:
        finished, self._pass = self._pass, None
        if finished is not None:
            finished.end()
        self._has_work = True
        return self._encoder

    def submit(self) -> None:
        encoder, parameters = self._end_pass(), self._parameters
        if parameters:
            self._device.queue.write_buffer(self._ring, 0, parameters)
        try:
            self._device.queue.submit([encoder.finish()])
        finally:
            # Opening the next pass now overlaps the device's work.
            self._encoder, self._parameters = self._device.create_command_encoder(), bytearray()
            self._pass, self._has_work = self._encoder.begin_compute_pass(), False
        self._dispatches = self._groups = 0
        self._submissions += 1
        if self._submissions >= _UNFINISHED_SUBMISSIONS:
            self.wait()

    def wait(self) -> None:
        if self._has_work:
            self.submit()
        # The public way to wait goes through another thread, and takes several times as long.
        self._device._poll_wait()
        self._submissions = 0

    def upload(self, buffer: Any, host: np.ndarray) -> None:
        """Of bytes. Writes run before the next submission, so earlier commands go first."""
        if self._has_work:
            self.submit()
        for number, start in enumerate(range(0, host.size, _STAGE_BYTES)):
            chunk = host[start : start + _STAGE_BYTES]
            self._device.queue.write_buffer(
                buffer, start, np.pad(chunk, (0, -chunk.size % 4)) if chunk.size % 4 else chunk
            )
            self._end_pass()
            if number % 4 == 3:
                self.wait()

    def download(self, buffer: Any, start: int, size: int) -> np.ndarray:
        first = start // 4 * 4
        host = CPU.allocate(pieces(start + size - first, 4) * 4, uint8)
        for at in range(0, host.size, _STAGE_BYTES):
            chunk = host[at : at + _STAGE_BYTES]
            self._end_pass().copy_buffer_to_buffer(buffer, first + at, self._stage, 0, chunk.size)
            self.wait()
            try:
                mapped = self._stage.map_async("READ_NOSYNC", 0, chunk.size)
                self._device._poll_wait()
                mapped.sync_wait()
                chunk[...] = np.frombuffer(
                    self._stage.read_mapped(0, chunk.size, copy=False), np.uint8
                )
            finally:
                if self._stage.map_state == "mapped":
                    self._stage.unmap()
        return host[start - first :][:size]
