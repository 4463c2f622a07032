"""DLPack, in both directions, and the addresses that we hand out."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._engines.engine import View
from .._engines.gpu import capsules
from ..errors import ExchangeError, InvalidArgumentError, MissingProtocolError
from . import devices, tensor, transfer
from .devices import HOST
from .graph import Graph
from .storage import ALWAYS
from .tensor import Result, Tensor

_CPU = (1, 0)
_HOST_TYPES = (1, 3)  # ordinary and page-locked memory
_CUDA_TYPES = (2, 13)  # device and managed memory
_VERSION = (1, 0)


def _copy(x: Tensor) -> View:
    graph = x._graph
    target = graph.engine.empty(x._layout.shape, x._dtype)
    with graph.engine.lock:
        graph.engine.copy(tensor.computed(x), target)
    return target


def export(x: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    engine = x._graph.engine
    wanted = engine.dlpack_device if dl_device is None else dl_device
    if wanted not in (engine.dlpack_device, _CPU):
        raise ExchangeError("__dlpack__", f"cannot export from {engine.name} to device {wanted}")
    if wanted == _CPU and stream is not None:
        raise InvalidArgumentError("__dlpack__", "the CPU has no streams; pass stream=None")
    is_versioned = max_version is not None and max_version[0] >= 1
    reason = ""
    if wanted != engine.dlpack_device:
        reason = f"it is on {engine.name}"
    elif min(x._layout.strides, default=0) < 0:
        reason = "it has negative strides, which some consumers abort on"
    elif transfer.is_read_only(x) and not is_versioned:
        reason = "it is read-only, which only DLPack 1 can say"
    if reason and copy is False:
        raise ExchangeError("__dlpack__", f"the array cannot be exported without a copy: {reason}")
    is_copy = bool(copy or reason)
    if wanted == _CPU:
        host = transfer.download(x) if is_copy else transfer.export(x)
        return host.__dlpack__(max_version=max_version, copy=is_copy)
    view = _copy(x) if is_copy else transfer.expose(x)
    capsule = engine.export(view, stream, max_version)
    shared_flags = capsules.READ_ONLY * transfer.is_read_only(x)
    capsules.add_flags(capsule, capsules.IS_COPIED if is_copy else shared_flags)
    return capsule


class _Producer:
    """Asks another library for capsules, and holds it to ``copy=False``."""

    def __init__(self, source: Any, may_copy: bool) -> None:
        self._source, self._may_copy = source, may_copy
        self.is_read_only = False

    def request(self, **options: Any) -> Any:
        copy = None if self._may_copy else False
        try:
            capsule = self._source.__dlpack__(max_version=_VERSION, copy=copy, **options)
        except TypeError:
            # A producer from before DLPack 1 takes only a stream, and never copies.
            if options.pop("dl_device", None):
                raise BufferError("its library cannot copy it to the CPU") from None
            capsule = self._source.__dlpack__(**options)
        except ValueError as error:
            raise BufferError(str(error)) from None
        flags = capsules.flags(capsule)
        if flags & capsules.IS_COPIED and not self._may_copy:
            raise BufferError("its library had to copy it, and copy=False")
        self.is_read_only = bool(flags & capsules.READ_ONLY)
        return capsule


def _on_host(capsule: Any, may_copy: bool) -> Result:
    holder: Any = types.SimpleNamespace(__dlpack__=lambda **_: capsule)
    host = np.from_dlpack(holder)
    if transfer.is_shareable(host):
        return transfer.share(host, dtypes.as_dtype("from_dlpack", host.dtype), True)
    if not may_copy:
        raise BufferError("its memory is not aligned")
    return transfer.upload("from_dlpack", host, HOST, True)


def _home(kind: int, number: int) -> Graph | None:
    """Our device that can use the memory of this DLPack device."""
    if kind in _CUDA_TYPES:
        return devices.graph_for(f"cuda:{number}")
    return next((g for g in devices.opened() if g.engine.dlpack_device == (kind, number)), None)


def receive(source: Any, wanted: Graph | None, may_copy: bool) -> Result:
    """A tensor on the memory of another library's array, or on a host copy if ``wanted`` needs one."""
    if not (hasattr(source, "__dlpack__") and hasattr(source, "__dlpack_device__")):
        raise MissingProtocolError(
            "from_dlpack", f"a {type(source).__name__} does not support DLPack"
        )
    kind, number = map(int, source.__dlpack_device__())
    producer = _Producer(source, may_copy)
    try:
        if kind in _HOST_TYPES:
            return _on_host(producer.request(), may_copy)
        home = None if wanted is HOST else _home(kind, number)
        if home is not None:
            view = home.engine.receive(producer.request)
            x = transfer.adopt(home, view, ALWAYS, True)
            x._storage.is_read_only = producer.is_read_only
            return x
        if wanted is None:
            raise BufferError(
                f"we have no device for DLPack's {(kind, number)}; pass device='cpu' for a copy"
            )
        return _on_host(producer.request(dl_device=_CPU), may_copy)
    except ExchangeError:
        raise
    except BufferError as error:
        raise ExchangeError("from_dlpack", str(error)) from None


def _pinned(x: Tensor) -> View:
    """The memory, which stays in its place and shared for as long as the array lives."""
    storage = x._storage
    with x._graph.engine.lock:
        view = transfer.expose(x)
        storage.sharing = ALWAYS
    return view


def ctypes_of(x: Tensor) -> Any:
    if (graph := x._graph) is not HOST:
        raise AttributeError(f"an array on {graph.engine.name} has no ctypes; move it to the CPU")
    _pinned(x)
    return transfer.export(x).ctypes


def cuda_array_interface(x: Tensor) -> dict[str, Any]:
    engine = x._graph.engine
    if engine.dlpack_device[0] not in _CUDA_TYPES:
        raise AttributeError(f"an array on {engine.name} has no __cuda_array_interface__")
    return engine.array_interface(_pinned(x), x._storage, transfer.is_read_only(x))
