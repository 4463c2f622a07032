"""A device of wgpu-native, called directly.

wgpu's Python objects have finalizers, and its wrappers cost more than the calls and keep state that
a signal handler could find half changed. Here finalizers are C functions, and so is every callback
but the one for errors.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from _cffi_backend import gcp as _with_finalizer  # `ffi.gc` wraps this in Python
from wgpu.backends.wgpu_native._api import ffi, lib

from ..._layout import pieces
from ..lifetimes import keep_forever
from .printer import GROUPS_IN_A_ROW

_FEATURES = {
    "immediates": lib.WGPUNativeFeature_Immediates,
    "shader-f64": lib.WGPUNativeFeature_ShaderF64,
    "shader-int64": lib.WGPUNativeFeature_ShaderInt64,
    "subgroup": lib.WGPUNativeFeature_Subgroup,
}
STORAGE = lib.WGPUBufferUsage_Storage | lib.WGPUBufferUsage_CopySrc | lib.WGPUBufferUsage_CopyDst
UNIFORM = lib.WGPUBufferUsage_Uniform | lib.WGPUBufferUsage_CopyDst
_READABLE = lib.WGPUBufferUsage_MapRead | lib.WGPUBufferUsage_CopyDst
_STORAGE_KINDS = lib.WGPUBufferBindingType_ReadOnlyStorage, lib.WGPUBufferBindingType_Storage
_LOST = "device is lost"  # in wgpu's words
# cffi takes a lock when it first looks a name up, which a signal handler could then wait for.
_NULL, _WHOLE = ffi.NULL, lib.WGPU_WHOLE_SIZE
_READ, _MAPPED = lib.WGPUMapMode_Read, lib.WGPUMapAsyncStatus_Success
_ENTRIES, _BIND_GROUP = map(ffi.typeof, ("WGPUBindGroupEntry[]", "WGPUBindGroupDescriptor *"))
keep_forever(lib)  # finalizers run in it until the process ends


class DeviceError(Exception):
    """What wgpu reports."""

    @property
    def is_loss(self) -> bool:
        return _LOST in str(self).lower()


class Pipeline:
    """Its parameters are immediates, or else lie in a ``window`` of bytes on a uniform buffer."""

    def __init__(self, handle: Any, bindings: Any, window: int) -> None:
        self.handle, self.bindings, self.window = handle, bindings, window


class Copy(NamedTuple):
    source: Any
    start: int
    target: Any
    size: int


# A pipeline, its buffers, their bind group, the number of groups and the parameters.
Dispatch = tuple[Pipeline, Sequence[Any], Any, int, bytes]


class _Reports(threading.local):
    """wgpu reports an error to a callback, on the thread whose call caused it."""

    def __init__(self) -> None:
        self.errors: list[str] = []


def _owning(create: Any, release: Any, *arguments: Any) -> Iterator[Any]:
    """Its one step makes an object and gives it a finalizer, with no room for a signal handler."""
    return map(_with_finalizer, itertools.starmap(create, [arguments]), [release])


def _owned(create: Any, release: Any, *arguments: Any) -> Any:
    return next(_owning(create, release, *arguments))


def borrowed(owned: Any) -> Any:
    """The same object, without keeping it alive."""
    return ffi.cast(ffi.typeof(owned), owned)


def _text(view: Any) -> str:
    return str(ffi.string(view.data, view.length).decode(errors="replace")) if view.data else ""


def _view(text: bytes) -> dict[str, Any]:
    return {"data": ffi.from_buffer(text), "length": len(text)}


class _Notes(list[Any]):
    """The first argument of each call of a callback, which runs no Python."""

    def __init__(self, first: str, callback_type: str) -> None:
        self._function = ffi.callback(f"void({first})", self.append)
        self.callback = ffi.cast(callback_type, self._function)


class Device:
    def __init__(self, adapter: Any, features: Iterable[str], limits: dict[str, int]) -> None:
        """It has the adapter's limits, or those given, which have wgpu's Python names."""
        self._reports, self._losses = _Reports(), _Notes("void *", "WGPUDeviceLostCallback")
        # What a signal handler raises in the callback is kept, in the arguments of this.
        self._cut_short = BaseException()
        self._on_error = ffi.callback(
            "WGPUUncapturedErrorCallback",
            lambda _device, _kind, message, *_: self._reports.errors.append(_text(message)),
            onerror=self._cut_short.__init__,  # type: ignore[misc]
        )
        self._device = self._request(adapter._internal, [_FEATURES[f] for f in features], limits)
        self._queue = lib.wgpuDeviceGetQueue(self._device)
        self._binding_layouts: dict[tuple[tuple[bool, ...], bool], Any] = {}

    def _request(self, adapter: Any, features: list[int], chosen: dict[str, int]) -> Any:
        limits, wanted = ffi.new("WGPULimits *"), ffi.new("WGPUFeatureName[]", features)
        lib.wgpuAdapterGetLimits(adapter, limits)
        for name, limit in chosen.items():
            first, *others = name.split("-")
            setattr(limits, first + "".join(map(str.title, others)), limit)
        described = ffi.new("WGPUDeviceDescriptor *", {"requiredLimits": limits})
        described.requiredFeatures, described.requiredFeatureCount = wanted, len(features)
        described.deviceLostCallbackInfo.mode = lib.WGPUCallbackMode_AllowSpontaneous
        described.deviceLostCallbackInfo.callback = self._losses.callback
        described.uncapturedErrorCallbackInfo.callback = self._on_error
        answers = []
        answer = ffi.callback(
            "WGPURequestDeviceCallback",
            lambda _status, device, message, *_: answers.append((device, _text(message))),
        )
        request = {"mode": lib.WGPUCallbackMode_AllowSpontaneous, "callback": answer}
        lib.wgpuAdapterRequestDevice(adapter, described, request)
        ((device, message),) = answers
        if not device:
            raise DeviceError(message)
        return device

    def mark(self) -> int:
        """For `check`. A call that was interrupted may have left its errors behind."""
        return len(self._reports.errors)

    def check(self, mark: int) -> None:
        """Raise what went wrong on this thread since the mark."""
        errors = self._reports.errors
        found = errors[mark:]
        del errors[mark:]
        if self._cut_short.args and threading.current_thread() is threading.main_thread():
            (_, interruption, _), self._cut_short.args = self._cut_short.args, ()
            raise interruption
        if found or self._losses:
            raise DeviceError(f"the {_LOST}" if self._losses else found[0])

    def _make(self, kind: str, fields: dict[str, Any], *checks: int) -> Any:
        """What ``fields`` point to stays alive as long as they do."""
        create = getattr(lib, f"wgpuDeviceCreate{kind}{'Trusted' * len(checks)}")
        described, mark = ffi.new(f"WGPU{kind}Descriptor *", fields), self.mark()
        made = _owned(create, getattr(lib, f"wgpu{kind}Release"), self._device, described, *checks)
        self.check(mark)
        return made

    def buffer(self, size: int, usage: int) -> Any:
        return self._make("Buffer", {"size": size, "usage": usage})

    def binding_layout(self, written: tuple[bool, ...], has_uniform: bool) -> Any:
        """With a flag for each array. Pipelines share these, and so their bind groups."""
        if (written, has_uniform) not in self._binding_layouts:
            kinds = [{"type": _STORAGE_KINDS[is_written]} for is_written in written]
            kinds += [
                {"type": lib.WGPUBufferBindingType_Uniform, "hasDynamicOffset": 1}
            ] * has_uniform
            entries = [
                {"binding": number, "visibility": lib.WGPUShaderStage_Compute, "buffer": kind}
                for number, kind in enumerate(kinds)
            ]
            listed = ffi.new("WGPUBindGroupLayoutEntry[]", entries)
            made = self._make("BindGroupLayout", {"entries": listed, "entryCount": len(entries)})
            self._binding_layouts.setdefault((written, has_uniform), made)
        return self._binding_layouts[written, has_uniform]

    def pipeline(self, source: str, bindings: Any, immediate_bytes: int, is_trusted: bool) -> Any:
        """Our loops all end, so wgpu need not count their rounds."""
        text, chain = _view(source.encode()), {"sType": lib.WGPUSType_ShaderSourceWGSL}
        code = ffi.new("WGPUShaderSourceWGSL *", {"chain": chain, "code": text})
        checks = 0 if is_trusted else lib.WGPUShaderRuntimeChecks_BoundsChecks
        module = self._make("ShaderModule", {"nextInChain": ffi.addressof(code, "chain")}, checks)
        groups = {"bindGroupLayouts": ffi.new("WGPUBindGroupLayout[]", [bindings])}
        layout = self._make(
            "PipelineLayout",
            {**groups, "bindGroupLayoutCount": 1, "immediateSize": immediate_bytes},
        )
        stage = {"module": module, "entryPoint": _view(b"main")}
        return self._make("ComputePipeline", {"layout": layout, "compute": stage})

    def bind_group(self, pipeline: Pipeline, buffers: Sequence[Any], uniforms: Any) -> Any:
        entries = [(_NULL, n, buffer, 0, _WHOLE) for n, buffer in enumerate(buffers)]
        if pipeline.window:
            entries.append((_NULL, len(buffers), uniforms, 0, pipeline.window))
        listed, mark = ffi.new(_ENTRIES, entries), self.mark()
        described = ffi.new(_BIND_GROUP, (_NULL, (), pipeline.bindings, len(entries), listed))
        made = _owned(
            lib.wgpuDeviceCreateBindGroup, lib.wgpuBindGroupRelease, self._device, described
        )
        self.check(mark)
        return made

    def write(self, buffer: Any, start: int, contents: Any) -> None:
        """Ahead of the commands of the next submission."""
        mark, given = self.mark(), ffi.from_buffer(contents)
        lib.wgpuQueueWriteBuffer(self._queue, buffer, start, given, len(given))
        self.check(mark)

    def encode(
        self, dispatches: Sequence[Dispatch], copy: Copy | None, uniforms: Any
    ) -> Iterator[None]:
        """An iterator whose one step submits these commands. Dropping it does no harm.

        On a lost device this raises, where the submission would abort the process.
        """
        mark, windows = self.mark(), b""
        encoder = _owned(
            lib.wgpuDeviceCreateCommandEncoder, lib.wgpuCommandEncoderRelease, self._device, _NULL
        )
        if dispatches:
            windows = _encode_pass(encoder, dispatches)
        if copy is not None:
            lib.wgpuCommandEncoderCopyBufferToBuffer(encoder, *copy[:3], 0, copy.size)
        self.check(mark)
        if windows:
            self.write(uniforms, 0, windows)
        # wgpu aborts if it is given faulty commands, and never frees finished ones that it is not
        # given. So finishing, looking for errors and submitting are one step, with no Python in it.
        finished = _owning(
            lib.wgpuCommandEncoderFinish, lib.wgpuCommandBufferRelease, encoder, _NULL
        )
        are_sound = map(mark.__eq__, map(len, [self._reports.errors]))
        sound = itertools.compress(finished, are_sound)
        return map(lib.wgpuQueueSubmit, [self._queue], [1], zip(sound))

    def poll(self) -> bool:
        """Whether all that was submitted has ended."""
        # Rust sets only the lowest byte of what the header declares as a word.
        return bool(lib.wgpuDevicePoll(self._device, False, _NULL) & 1)

    def destroy(self) -> None:
        lib.wgpuDeviceDestroy(self._device)


def _encode_pass(encoder: Any, dispatches: Sequence[Dispatch]) -> bytes:
    """Gives what the uniform buffer must hold."""
    into = _owned(
        lib.wgpuCommandEncoderBeginComputePass, lib.wgpuComputePassEncoderRelease, encoder, _NULL
    )
    windows, current = b"", None
    for pipeline, _, bind_group, groups, parameters in dispatches:
        if pipeline is not current:
            lib.wgpuComputePassEncoderSetPipeline(into, (current := pipeline).handle)
        if pipeline.window:
            lib.wgpuComputePassEncoderSetBindGroup(into, 0, bind_group, 1, [len(windows)])
            windows += parameters.ljust(pipeline.window, b"\0")
        else:
            lib.wgpuComputePassEncoderSetBindGroup(into, 0, bind_group, 0, _NULL)
            lib.wgpuComputePassEncoderSetImmediates(into, 0, parameters, len(parameters))
        rows = pieces(groups, GROUPS_IN_A_ROW)
        lib.wgpuComputePassEncoderDispatchWorkgroups(into, min(groups, GROUPS_IN_A_ROW), rows, 1)
    lib.wgpuComputePassEncoderEnd(into)
    return windows


class Stage:
    """A buffer that the host can read. A submission that uses it while it `is_claimed` aborts."""

    def __init__(self, device: Device, size: int) -> None:
        self._device, self.buffer = device, device.buffer(size, _READABLE)
        self.is_claimed = self.is_in_use = False
        self._statuses = _Notes("WGPUMapAsyncStatus", "WGPUBufferMapCallback")
        request = {
            "mode": lib.WGPUCallbackMode_AllowSpontaneous,
            "callback": self._statuses.callback,
        }
        self._request = ffi.new("WGPUBufferMapCallbackInfo *", request)[0]

    def claim(self, size: int) -> None:
        """For the host, which has it once the commands so far have ended."""
        self._statuses.clear()
        self.is_claimed = True
        lib.wgpuBufferMapAsync(self.buffer, _READ, 0, size, self._request)

    def is_ready(self) -> bool:
        self._device.poll()
        return bool(self._statuses)

    def read(self, host: np.ndarray) -> None:
        """Fill ``host`` with the first bytes."""
        if self._statuses != [_MAPPED]:
            raise DeviceError(f"a buffer could not be mapped (status {self._statuses[0]})")
        ffi.memmove(host, lib.wgpuBufferGetMappedRange(self.buffer, 0, host.size), host.size)

    def give_back(self) -> None:
        self.is_claimed = False
        lib.wgpuBufferUnmap(self.buffer)
