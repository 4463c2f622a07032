"""Loading and launching kernels through the CUDA driver, and moving data to and from the host."""

from __future__ import annotations

import ctypes
import struct
import weakref
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from ..._layout import pieces
from ...errors import ProviderError

_MAX_ARGUMENT_BYTES = 32 << 10
_STAGE_BYTES = 4 << 20
_SMALL_BYTES = 64 << 10
_TO_DEVICE, _TO_HOST = 1, 2
_SUCCESS = driver.CUresult.CUDA_SUCCESS


def _checked(call: str, status: Any, *results: Any) -> Any:
    if status != _SUCCESS:
        raise ProviderError(call, status.name, library="CUDA driver", call=call, status=int(status))
    return results[0] if results else None


class Module:
    """One compiled kernel, loaded while this is referenced."""

    def __init__(self, cubin: bytes, threads: int, unloading: list[Any]) -> None:
        library = _checked(
            "cuLibraryLoadData", *driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0)
        )
        # Launches may still be queued, so its owner unloads it after its next wait.
        weakref.finalize(self, unloading.append, (library, cubin)).atexit = False
        kernel = _checked("cuLibraryGetKernel", *driver.cuLibraryGetKernel(library, b"kernel"))
        self.function, self.threads = driver.CUfunction(int(kernel)), threads


class Queue:
    """The stream on which all of an engine's work runs, in order. Its user holds a lock."""

    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream()
        self._handle = driver.CUstream(self.stream.ptr)
        self._arguments = ctypes.create_string_buffer(_MAX_ARGUMENT_BYTES)
        self._pointers = (ctypes.c_void_p * 1)(ctypes.addressof(self._arguments))
        self._pointers_address = ctypes.addressof(self._pointers)
        self._unloading: list[Any] = []
        pinned = [
            cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(_STAGE_BYTES), 0) for _ in range(2)
        ]
        self._stages = [np.frombuffer(memory, np.uint8, _STAGE_BYTES) for memory in pinned]
        self._addresses = [memory.ptr for memory in pinned]
        self._events = [cupy.cuda.Event(disable_timing=True) for _ in pinned]

    def load(self, cubin: bytes, threads: int) -> Module:
        if len(self._unloading) >= 256:
            self.wait()
        return Module(cubin, threads, self._unloading)

    def launch(
        self, module: Module, groups: int, packer: struct.Struct, values: Sequence[Any]
    ) -> None:
        packer.pack_into(self._arguments, 0, *values)
        (status,) = driver.cuLaunchKernel(
            module.function,
            groups,
            1,
            1,
            module.threads,
            1,
            1,
            0,
            self._handle,
            self._pointers_address,
            0,
        )
        if status != _SUCCESS:
            _checked("cuLaunchKernel", status)

    def wait(self) -> None:
        finished = len(self._unloading)
        _checked("cuStreamSynchronize", *driver.cuStreamSynchronize(self._handle))
        for _ in range(finished):
            driver.cuLibraryUnload(self._unloading.pop(0)[0])

    def _copy(self, target: int, source: int, size: int, direction: int, stage: int) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, direction, self.stream.ptr)
        self._events[stage].record(self.stream)

    def upload(self, address: int, host: np.ndarray) -> None:
        """Bytes go through two pinned buffers, so that filling one overlaps sending the other."""
        if host.size <= _SMALL_BYTES:
            status = driver.cuMemcpyHtoDAsync(address, host.ctypes.data, host.size, self._handle)
            _checked("cuMemcpyHtoDAsync", *status)
            return
        for number, start in enumerate(range(0, host.size, _STAGE_BYTES)):
            chunk, stage = host[start : start + _STAGE_BYTES], number % 2
            self._events[stage].synchronize()
            self._stages[stage][: chunk.size] = chunk
            self._copy(address + start, self._addresses[stage], chunk.size, _TO_DEVICE, stage)

    def download(self, host: np.ndarray, address: int) -> None:
        if host.size <= _SMALL_BYTES:
            status = driver.cuMemcpyDtoHAsync(self._addresses[0], address, host.size, self._handle)
            _checked("cuMemcpyDtoHAsync", *status)
            self.wait()
            host[...] = self._stages[0][: host.size]
            return
        count = pieces(host.size, _STAGE_BYTES)
        for number in range(count + 1):
            start, stage = number * _STAGE_BYTES, number % 2
            if number < count:
                size = min(_STAGE_BYTES, host.size - start)
                self._copy(self._addresses[stage], address + start, size, _TO_HOST, stage)
            if number:
                chunk = host[start - _STAGE_BYTES : start]
                self._events[1 - stage].synchronize()
                chunk[...] = self._stages[1 - stage][: chunk.size]
