"""Loading kernels through the CUDA driver, and moving data to and from the host."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from ..._layout import pieces
from ..lifetimes import Keeper
from .context import Context, checked
from .launches import Launcher
from .reports import Reports

_STAGE_BYTES = 4 << 20
_SMALL_BYTES = 64 << 10
_TO_DEVICE, _TO_HOST = 1, 2
_MAX_UNUSED_MODULES = 256
_SPIN_SECONDS = 0.05  # beside a longer wait, the delay of a nap does not show
_NAP_SECONDS = 0.0002
_NOT_READY = driver.CUresult.CUDA_ERROR_NOT_READY


def _poll(query: Callable[[Any], Any], handle: Any) -> None:
    """Wait for a stream or an event. The driver's own waits would hold up signals."""
    patience = time.monotonic() + _SPIN_SECONDS
    while (status := query(handle)[0]) is _NOT_READY:
        if time.monotonic() > patience:
            time.sleep(_NAP_SECONDS)
    checked(query.__name__, status)


class Module:
    """One compiled kernel, loaded while this is referenced."""

    def __init__(self, library: Any, threads: int) -> None:
        kernel = checked("cuLibraryGetKernel", *driver.cuLibraryGetKernel(library, b"kernel"))
        self.kernel, self.function, self.threads = kernel, driver.CUfunction(int(kernel)), threads


class _Stage:
    """Pinned memory, and an event for the last copy that uses it."""

    def __init__(self) -> None:
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(_STAGE_BYTES), 0)
        self.host, self.address = np.frombuffer(memory, np.uint8, _STAGE_BYTES), memory.ptr
        self.event = cupy.cuda.Event(disable_timing=True)
        self._handle = driver.CUevent(self.event.ptr)

    def wait(self) -> None:
        _poll(driver.cuEventQuery, self._handle)


class Queue:
    """The stream on which all of an engine's work runs, in order. Its user holds a lock.

    A signal handler can start a transfer in the middle of another, so each takes its
    scratch memory from a list of spares, and puts it back afterwards.
    """

    def __init__(self, context: Context) -> None:
        self._stream = cupy.cuda.Stream()
        self._handle = driver.CUstream(self._stream.ptr)
        self.launcher = Launcher(context, self._handle)
        self.reports = Reports(self.launcher, self.wait)
        self._libraries = Keeper()
        # Apart, since the copy of an interrupted download may still be writing its stage.
        self._upload_stages: list[list[_Stage]] = [[_Stage(), _Stage()]]
        self._download_stages: list[list[_Stage]] = [[_Stage(), _Stage()]]

    def stream(self) -> Any:
        """CuPy's object for it, once all launches are on it."""
        self.launcher.submit()
        return self._stream

    def load(self, cubin: bytes, threads: int) -> Module:
        if len(self._libraries.orphans) >= _MAX_UNUSED_MODULES:
            self.unload_unused()
        library = checked(
            "cuLibraryLoadData", *driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0)
        )
        module: Module = self._libraries.keep(Module(library, threads), (library, cubin))
        return module

    def unload_unused(self) -> None:
        """After a wait, as their launches may still be queued."""
        self.launcher.destroy_unused()
        for library, _ in self._libraries.release(self.wait):
            driver.cuLibraryUnload(library)

    def wait(self) -> None:
        self.launcher.submit()
        _poll(driver.cuStreamQuery, self._handle)

    def _copy(self, target: int, source: int, size: int, direction: int, stage: _Stage) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, direction, self._stream.ptr)
        stage.event.record(self._stream)

    def upload(self, address: int, host: np.ndarray) -> None:
        """Bytes go through two pinned buffers, so that filling one overlaps sending the other."""
        self.launcher.submit()
        if host.size <= _SMALL_BYTES:
            status = driver.cuMemcpyHtoDAsync(address, host.ctypes.data, host.size, self._handle)
            checked("cuMemcpyHtoDAsync", *status)
            return
        stages = _take_stages(self._upload_stages)
        try:
            for number, start in enumerate(range(0, host.size, _STAGE_BYTES)):
                chunk, stage = host[start : start + _STAGE_BYTES], stages[number % 2]
                stage.wait()
                stage.host[: chunk.size] = chunk
                self._copy(address + start, stage.address, chunk.size, _TO_DEVICE, stage)
        finally:
            self._upload_stages.append(stages)

    def download(self, host: np.ndarray, address: int) -> None:
        self.launcher.submit()
        stages = _take_stages(self._download_stages)
        try:
            if host.size > _SMALL_BYTES:
                self._download_in_chunks(host, address, stages)
                return
            status = driver.cuMemcpyDtoHAsync(stages[0].address, address, host.size, self._handle)
            checked("cuMemcpyDtoHAsync", *status)
            self.wait()
            host[...] = stages[0].host[: host.size]
        finally:
            self._download_stages.append(stages)

    def _download_in_chunks(self, host: np.ndarray, address: int, stages: list[_Stage]) -> None:
        count = pieces(host.size, _STAGE_BYTES)
        for number in range(count + 1):
            start, filling, full = number * _STAGE_BYTES, stages[number % 2], stages[1 - number % 2]
            if number < count:
                size = min(_STAGE_BYTES, host.size - start)
                self._copy(filling.address, address + start, size, _TO_HOST, filling)
            if number:
                chunk = host[start - _STAGE_BYTES : start]
                full.wait()
                chunk[...] = full.host[: chunk.size]


def _take_stages(spares: list[list[_Stage]]) -> list[_Stage]:
    return spares.pop() if spares else [_Stage(), _Stage()]
