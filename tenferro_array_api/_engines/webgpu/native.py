"""What we need of wgpu-native that wgpu does not offer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import _api


class _NoPoller:
    def __init__(self, poll: object) -> None:
        self.start = self.stop = lambda: None


def open_device(request: Callable[[], Any], can_start_threads: bool) -> Any:
    """wgpu starts a polling thread for each device, which we never need."""
    poller = _api.PollThread
    _api.PollThread = poller if can_start_threads else _NoPoller
    try:
        return request()
    finally:
        _api.PollThread = poller


def unchecked_module(device: Any, source: str) -> Any:
    """A shader module without the checks of indices and loops, which slow a matrix product by a third.

    wgpu-native offers this, and wgpu does not wrap it.
    """
    code = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(source))
    code.chain.sType = _api.lib.WGPUSType_ShaderSourceWGSL
    chain = _api.ffi.cast("WGPUChainedStruct *", code)
    described = _api.new_struct_p("WGPUShaderModuleDescriptor *", nextInChain=chain)
    handle = _api.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, described, 0)
    return _api.GPUShaderModule("", handle, device)


class Commands:
    """One submission in the making. wgpu's wrappers of these calls cost more than the calls."""

    def __init__(self, device: Any) -> None:
        self._queue = device.queue._internal
        self._encoder = _api.libf.wgpuDeviceCreateCommandEncoder(device._internal, _api.ffi.NULL)
        self._pass: Any = None

    def begin_pass(self) -> Any:
        if self._pass is None:
            self._pass = _api.libf.wgpuCommandEncoderBeginComputePass(self._encoder, _api.ffi.NULL)
        return self._pass

    def _end_pass(self) -> None:
        ended, self._pass = self._pass, None
        if ended is not None:
            _api.libf.wgpuComputePassEncoderEnd(ended)
            _api.lib.wgpuComputePassEncoderRelease(ended)

    def dispatch(self, pipeline: Any, bind_group: Any, offset: int, across: int, down: int) -> None:
        calls, into = _api.libf, self.begin_pass()
        calls.wgpuComputePassEncoderSetPipeline(into, pipeline._internal)
        calls.wgpuComputePassEncoderSetBindGroup(into, 0, bind_group._internal, 1, [offset])
        calls.wgpuComputePassEncoderDispatchWorkgroups(into, across, down, 1)

    def copy(self, source: Any, start: int, target: Any, size: int) -> None:
        self._end_pass()
        _api.libf.wgpuCommandEncoderCopyBufferToBuffer(
            self._encoder, source._internal, start, target._internal, 0, size
        )

    def submit(self, uniforms: Any, contents: bytes | bytearray) -> None:
        """After a write, which on a lost device raises where the submission would abort."""
        self._end_pass()
        finished = _api.libf.wgpuCommandEncoderFinish(self._encoder, _api.ffi.NULL)
        _api.lib.wgpuCommandEncoderRelease(self._encoder)
        data = _api.ffi.from_buffer(contents or bytes(4))
        _api.libf.wgpuQueueWriteBuffer(self._queue, uniforms._internal, 0, data, len(data))
        _api.libf.wgpuQueueSubmit(self._queue, 1, [finished])
        _api.lib.wgpuCommandBufferRelease(finished)


class Stage:
    """A buffer that the host can read. wgpu's own mapping would wake its polling thread."""

    def __init__(self, device: Any, size: int) -> None:
        self._device, self._status = device, None
        usage = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST
        self.buffer = device.create_buffer(size=size, usage=usage)
        self._callback = _api.ffi.callback("WGPUBufferMapCallback", self._note_status)
        self._request = _api.new_struct(
            "WGPUBufferMapCallbackInfo",
            mode=_api.lib.WGPUCallbackMode_AllowProcessEvents,
            callback=self._callback,
        )

    def _note_status(self, status: Any, *_: object) -> None:
        self._status = status

    def read(self, host: np.ndarray) -> None:
        """Wait for all that was submitted, and fill ``host`` with the first bytes."""
        buffer, self._status = self.buffer._internal, None
        _api.libf.wgpuBufferMapAsync(buffer, wgpu.MapMode.READ, 0, host.size, self._request)
        self._device._poll_wait()
        if self._status != _api.lib.WGPUMapAsyncStatus_Success:
            raise wgpu.GPUInternalError(f"a buffer could not be mapped (status {self._status})")
        mapped = _api.libf.wgpuBufferGetMappedRange(buffer, 0, host.size)
        _api.ffi.memmove(host, mapped, host.size)
        _api.libf.wgpuBufferUnmap(buffer)
