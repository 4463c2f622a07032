"""Arrays as NumPy's and as buffers."""

from __future__ import annotations

import sys
import threading
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._core import transfer
from .._core.devices import HOST
from .._core.tensor import Tensor
from ..errors import ExchangeError, InvalidArgumentError

_WRITABLE = 1  # among the flags of a request for a buffer
# NumPy first asks for a buffer. It drops any error from that, even an interrupt, and then calls
# `__array__`, which raises the error again if it is called from the same place.
_dropped = threading.local()


def _call_site(x: Tensor) -> tuple[int, int, int]:
    """Of the protocol's method that calls our caller."""
    frame = sys._getframe(2)
    frame = frame.f_back or frame
    return id(x), id(frame), frame.f_lasti


def to_numpy(x: Tensor, dtype: Any, copy: bool | None) -> np.ndarray:
    if failure := vars(_dropped).pop("failure", None):
        if failure[0] == _call_site(x):
            raise failure[1]
    is_host = x._graph is HOST
    dtype = None if dtype is None else dtypes.any_numpy_dtype("__array__", dtype)
    converts = dtype is not None and dtype != x._dtype
    copy = True if x._is_value and copy is None else copy
    if copy is False and (converts or not is_host):
        raise InvalidArgumentError("__array__", "this needs a copy, and copy=False")
    if is_host and not (copy or converts):
        return transfer.export(x)
    array = transfer.download(x)
    if copy or converts:
        is_private = not is_host and x._layout.is_packed
        return np.array(array, dtype, copy=None if is_private else True)
    array.flags.writeable = False
    return array


def to_buffer(x: Tensor, flags: int = 0) -> memoryview:
    """It holds a NumPy view, so the memory is shared until it is released."""
    if x._graph is not HOST:
        message = f"an array on {x._graph.engine.name} has no buffer; move it to the CPU"
        raise ExchangeError("buffer", message)
    if flags & _WRITABLE and (x._is_value or transfer.is_read_only(x)):
        raise ExchangeError("buffer", "the array is read-only")
    try:
        return to_numpy(x, None, None).data
    except BaseException as error:
        _dropped.failure = _call_site(x), error
        raise


def on_host(value: Any) -> Any:
    """A tensor's elements as a NumPy array, for reading. Anything else stays as it is."""
    return transfer.download(value) if isinstance(value, Tensor) else value
