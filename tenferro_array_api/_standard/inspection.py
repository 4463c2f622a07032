"""The inspection API."""

from __future__ import annotations

from typing import Any

from .. import _dtypes
from .._core import devices
from .._core.devices import Device, DeviceLike
from .._dtypes import DType
from .._layout import MAX_RANK

_NAMED = {dtype.name: dtype for dtype in _dtypes.STANDARD}


class Info:
    """What the namespace and its devices offer."""

    def capabilities(self) -> dict[str, Any]:
        """Which optional features of the standard are present."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """The innermost session's device, or else the process's."""
        return devices.device_of(devices.destination(None)[0])

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The dtypes that arrays on a device get when none is named."""
        engine = devices.destination(device)[0].engine
        return {
            "real floating": engine.default_dtype(_dtypes.float64),
            "complex floating": engine.default_dtype(_dtypes.complex128),
            "integral": _dtypes.int64,
            "indexing": engine.index_dtype,
        }

    def devices(self) -> tuple[Device, ...]:
        """Every usable device, the CPU first."""
        return devices.available()

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The dtypes by name, all or those of a kind. Every device has them all."""
        devices.destination(device)
        return {
            name: dtype
            for name, dtype in _NAMED.items()
            if kind is None or _dtypes.has_kind("dtypes", dtype, kind)
        }


def __array_namespace_info__() -> Info:
    """An object that describes the namespace's capabilities, devices and dtypes."""
    return Info()
