"""Arrays as NumPy's and as buffers."""

from __future__ import annotations

import opcode
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _dtypes as dtypes
from .._core import transfer
from .._core.devices import HOST
from .._core.tensor import Tensor
from ..errors import ExchangeError, InvalidArgumentError

_WRITABLE = 1  # among the flags of a request for a buffer
_AFTER_YIELD_FROM = 2  # the argument with which the instruction RESUME runs no signal handler
_Function = TypeVar("_Function", bound=Callable[..., Any])
# NumPy first asks for a buffer. It drops any error from that, even an interrupt, and then calls
# `__array__`. So the one keeps its latest error here, for the other to raise again.
_latest = threading.local()


def _raise_what_was_dropped() -> None:
    error = vars(_latest).pop("error", None)
    # One that reached its caller has that frame in its traceback.
    if error is not None and error.__traceback__.tb_frame.f_code is to_buffer.__code__:
        raise error


def to_numpy(x: Tensor, dtype: Any, copy: bool | None) -> np.ndarray:
    _raise_what_was_dropped()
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


def _buffer(x: Tensor, flags: int) -> memoryview:
    if x._graph is not HOST:
        message = f"an array on {x._graph.engine.name} has no buffer; move it to the CPU"
        raise ExchangeError("buffer", message)
    if flags & _WRITABLE and (x._is_value or transfer.is_read_only(x)):
        raise ExchangeError("buffer", "the array is read-only")
    return to_numpy(x, None, None).data


def _entered_without_signals(function: _Function) -> _Function:
    """Python runs signal handlers on entering a function, where no `try` can cover them."""
    code, resume = function.__code__, opcode.opmap["RESUME"]
    if code.co_code[0] == resume:
        patched = bytes([resume, _AFTER_YIELD_FROM]) + code.co_code[2:]
        function.__code__ = code.replace(co_code=patched)
    return function


@_entered_without_signals
def to_buffer(x: Tensor, flags: int, /) -> memoryview:
    """Of a CPU array, from Python 3.12 on. Its memory is shared until the buffer is released."""
    try:
        return _buffer(x, flags)
    except ExchangeError:
        raise
    except BaseException as error:
        _latest.error = error
        raise


def on_host(value: Any) -> Any:
    """A tensor's elements as a NumPy array, for reading. Anything else stays as it is."""
    return transfer.download(value) if isinstance(value, Tensor) else value
