"""DLPack, in both directions."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._engines.engine import View
from .._fusion.nodes import Sharing
from ..errors import ExchangeError, InvalidArgumentError
from . import Tensor, devices, tensor, transfer
from .devices import HOST

_CPU = (1, 0)
_HOST_TYPES = (1, 3)  # ordinary and page-locked memory
_CUDA_TYPES = (2, 13)  # device and managed memory


def _copy(x: Tensor) -> View:
    graph = tensor.graph_of(x)
    target = graph.engine.empty(x._layout.shape, x._dtype)
    with graph.engine.lock:
        graph.engine.copy(tensor.computed(x), target)
    return target


def export(x: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    engine = tensor.graph_of(x).engine
    wanted = engine.dlpack_device if dl_device is None else tuple(map(int, dl_device))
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
    elif transfer.is_read_only(x) and not (is_versioned and wanted == _CPU):
        reason = "it is read-only"
    if reason and copy is False:
        raise ExchangeError("__dlpack__", f"the array cannot be exported without a copy: {reason}")
    is_copy = bool(copy or reason)
    if wanted == _CPU:
        host = transfer.download(x) if is_copy else transfer.export(x)
        return host.__dlpack__(max_version=max_version, copy=is_copy)
    view = _copy(x) if is_copy else transfer.expose(x)
    return engine.export(view, stream, max_version, is_copy)


def receive(source: Any, wants_host: bool, copy: bool | None) -> Tensor:
    """A tensor on the memory of another library's array, or on a host copy of it."""
    kind, number = map(int, source.__dlpack_device__())
    graphs = [graph for graph in devices.opened() if graph.engine.dlpack_device == (kind, number)]
    try:
        if kind in _HOST_TYPES or wants_host or not (graphs or kind in _CUDA_TYPES):
            keywords: Any = {} if kind in _HOST_TYPES else {"device": "cpu", "copy": copy}
            host = np.from_dlpack(source, **keywords)
            if transfer.is_shareable(host):
                return transfer.share(host, dtypes.as_dtype("from_dlpack", host.dtype), True)
            if copy is False:
                raise BufferError("its memory is not aligned")
            return transfer.upload("from_dlpack", host, HOST, True)
        graph = graphs[0] if graphs else devices.graph_for(f"cuda:{number}")
        view = graph.engine.receive(source)
    except BufferError as error:
        raise ExchangeError("from_dlpack", str(error)) from None
    return transfer.adopt(graph, view, Sharing.ALWAYS, True)
