"""A device's context, and the errors of the CUDA driver."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver

from ...errors import OutOfMemoryError, ProviderError

SUCCESS = driver.CUresult.CUDA_SUCCESS
_CONTEXT_EVENTS_VERSION = 12050  # of the driver


def checked(call: str, status: Any, *results: Any) -> Any:
    if status is SUCCESS:
        return results[0] if results else None
    if status is driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemoryError(call, "the CUDA driver found no room on the device")
    raise ProviderError(call, status.name, library="CUDA driver", call=call, status=int(status))


class Context:
    """A device's primary context, which CuPy and PyTorch use too. It takes memory on the card."""

    def __init__(self, number: int) -> None:
        checked("cuInit", *driver.cuInit(0))
        device = checked("cuDeviceGet", *driver.cuDeviceGet(number))
        self._number = number
        self._handle = checked("cuDevicePrimaryCtxRetain", *driver.cuDevicePrimaryCtxRetain(device))
        version = checked("cuDriverGetVersion", *driver.cuDriverGetVersion())
        self._event = None
        if version >= _CONTEXT_EVENTS_VERSION and hasattr(driver, "cuCtxRecordEvent"):
            with self.current():
                flags = driver.CUevent_flags.CU_EVENT_DISABLE_TIMING.value
                self._event = checked("cuEventCreate", *driver.cuEventCreate(flags))

    def current(self) -> contextlib.AbstractContextManager[None]:
        previous = checked("cuCtxGetCurrent", *driver.cuCtxGetCurrent())
        is_current = int(previous) == int(self._handle)
        return contextlib.nullcontext() if is_current else self._in_place_of(previous)

    @contextlib.contextmanager
    def _in_place_of(self, previous: Any) -> Iterator[None]:
        """`cudaSetDevice` cannot put things back: going back to device 0 opens a context there."""
        try:
            checked("cuCtxSetCurrent", *driver.cuCtxSetCurrent(self._handle))
            yield
        finally:
            # To the CUDA runtime no context means device 0, and CuPy expects that one to stay.
            if int(previous) or self._number:
                driver.cuCtxSetCurrent(previous)

    def fence(self) -> None:
        """All later work on the device, on anybody's stream, follows all earlier work."""
        with self.current():
            if self._event is None:
                checked("cuCtxSynchronize", *driver.cuCtxSynchronize())
            else:
                checked("cuCtxRecordEvent", *driver.cuCtxRecordEvent(self._handle, self._event))
                checked("cuCtxWaitEvent", *driver.cuCtxWaitEvent(self._handle, self._event))
