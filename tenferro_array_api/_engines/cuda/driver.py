"""Loading and launching kernels through the CUDA driver, and moving data to and from the host."""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from ..._layout import pieces
from ...errors import ProviderError
from ..fused import Permit
from ..lifetimes import Keeper

_MAX_ARGUMENT_BYTES = 32 << 10
_STAGE_BYTES = 4 << 20
_SMALL_BYTES = 64 << 10
_TO_DEVICE, _TO_HOST = 1, 2
_MAX_UNUSED_MODULES = 256
_SPIN_SECONDS = 0.05  # beside a longer wait, the delay of a nap does not show
_NAP_SECONDS = 0.0002
_CONTEXT_EVENTS_VERSION = 12050  # of the driver
_SUCCESS, _NOT_READY = driver.CUresult.CUDA_SUCCESS, driver.CUresult.CUDA_ERROR_NOT_READY


def _checked(call: str, status: Any, *results: Any) -> Any:
    if status != _SUCCESS:
        raise ProviderError(call, status.name, library="CUDA driver", call=call, status=int(status))
    return results[0] if results else None


def _poll(query: Callable[[Any], Any], handle: Any) -> None:
    """Wait for a stream or an event. The driver's own waits would hold up signals."""
    patience = time.monotonic() + _SPIN_SECONDS
    while (status := query(handle)[0]) == _NOT_READY:
        if time.monotonic() > patience:
            time.sleep(_NAP_SECONDS)
    _checked(query.__name__, status)


class Context:
    """A device's primary context, which CuPy and PyTorch use too. It takes memory on the card."""

    def __init__(self, number: int) -> None:
        _checked("cuInit", *driver.cuInit(0))
        device = _checked("cuDeviceGet", *driver.cuDeviceGet(number))
        self._number = number
        self._handle = _checked(
            "cuDevicePrimaryCtxRetain", *driver.cuDevicePrimaryCtxRetain(device)
        )
        version = _checked("cuDriverGetVersion", *driver.cuDriverGetVersion())
        self._event = None
        if version >= _CONTEXT_EVENTS_VERSION and hasattr(driver, "cuCtxRecordEvent"):
            with self.current():
                flags = driver.CUevent_flags.CU_EVENT_DISABLE_TIMING.value
                self._event = _checked("cuEventCreate", *driver.cuEventCreate(flags))

    def current(self) -> contextlib.AbstractContextManager[None]:
        previous = _checked("cuCtxGetCurrent", *driver.cuCtxGetCurrent())
        is_current = int(previous) == int(self._handle)
        return contextlib.nullcontext() if is_current else self._in_place_of(previous)

    @contextlib.contextmanager
    def _in_place_of(self, previous: Any) -> Iterator[None]:
        """`cudaSetDevice` cannot put things back: going back to device 0 opens a context there."""
        try:
            _checked("cuCtxSetCurrent", *driver.cuCtxSetCurrent(self._handle))
            yield
        finally:
            # To the CUDA runtime no context means device 0, and CuPy expects that one to stay.
            if int(previous) or self._number:
                driver.cuCtxSetCurrent(previous)

    def fence(self) -> None:
        """All later work on the device, on anybody's stream, follows all earlier work."""
        with self.current():
            if self._event is None:
                _checked("cuCtxSynchronize", *driver.cuCtxSynchronize())
            else:
                _checked("cuCtxRecordEvent", *driver.cuCtxRecordEvent(self._handle, self._event))
                _checked("cuCtxWaitEvent", *driver.cuCtxWaitEvent(self._handle, self._event))


class Module:
    """One compiled kernel, loaded while this is referenced."""

    def __init__(self, library: Any, threads: int) -> None:
        kernel = _checked("cuLibraryGetKernel", *driver.cuLibraryGetKernel(library, b"kernel"))
        self.function, self.threads = driver.CUfunction(int(kernel)), threads


class _Arguments:
    """Room for a kernel's one argument, and the list of pointers that the driver wants."""

    def __init__(self) -> None:
        self.memory = ctypes.create_string_buffer(_MAX_ARGUMENT_BYTES)
        self._pointers = (ctypes.c_void_p * 1)(ctypes.addressof(self.memory))
        self.address = ctypes.addressof(self._pointers)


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

    A signal handler can start a launch or a transfer in the middle of another, so each takes its
    scratch memory from a list of spares, and puts it back afterwards.
    """

    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream()
        self._handle = driver.CUstream(self.stream.ptr)
        self._libraries = Keeper()
        self._arguments: list[_Arguments] = []
        # Apart, since the copy of an interrupted download may still be writing its stage.
        self._upload_stages: list[list[_Stage]] = [[_Stage(), _Stage()]]
        self._download_stages: list[list[_Stage]] = [[_Stage(), _Stage()]]

    def load(self, cubin: bytes, threads: int) -> Module:
        if len(self._libraries.orphans) >= _MAX_UNUSED_MODULES:
            self.unload_unused()
        library = _checked(
            "cuLibraryLoadData", *driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0)
        )
        module: Module = self._libraries.keep(Module(library, threads), (library, cubin))
        return module

    def unload_unused(self) -> None:
        """After a wait, as their launches may still be queued."""
        for library, _ in self._libraries.release(self.wait):
            driver.cuLibraryUnload(library)

    def launch(self, module: Module, groups: int, given: bytes, permit: Permit | None) -> None:
        try:
            arguments = self._arguments.pop()
        except IndexError:
            arguments = _Arguments()
        arguments.memory.raw = given
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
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
            arguments.address,
            0,
        )
        self._arguments.append(arguments)
        if status != _SUCCESS:
            if permit is not None:
                permit.is_used = False  # the write has not happened
            _checked("cuLaunchKernel", status)

    def wait(self) -> None:
        _poll(driver.cuStreamQuery, self._handle)

    def _copy(self, target: int, source: int, size: int, direction: int, stage: _Stage) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, direction, self.stream.ptr)
        stage.event.record(self.stream)

    def upload(self, address: int, host: np.ndarray) -> None:
        """Bytes go through two pinned buffers, so that filling one overlaps sending the other."""
        if host.size <= _SMALL_BYTES:
            status = driver.cuMemcpyHtoDAsync(address, host.ctypes.data, host.size, self._handle)
            _checked("cuMemcpyHtoDAsync", *status)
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
        stages = _take_stages(self._download_stages)
        try:
            if host.size > _SMALL_BYTES:
                self._download_in_chunks(host, address, stages)
                return
            status = driver.cuMemcpyDtoHAsync(stages[0].address, address, host.size, self._handle)
            _checked("cuMemcpyDtoHAsync", *status)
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
