"""NumPy arrays as the CPU's buffers."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ... import _layout
from ..._dtypes import DType
from ..._layout import Layout
from ...errors import OutOfMemoryError
from ..pool import Pool

_Result = TypeVar("_Result")
MAX_BYTES = 1 << 47  # what a process can address
_POOL_LIMIT = 1 << 30
_ALIGNMENT = 64

_context = contextvars.Context()
_context.run(np.seterr, all="ignore")
# `quiet().run(function, ...)` gives IEEE results without warnings, far faster than `errstate`.
quiet: Callable[[], contextvars.Context] = _context.copy
_checking_context = quiet()
_checking_context.run(np.seterr, over="raise", under="raise")
# The same, but overflow and underflow raise `FloatingPointError`.
range_checked: Callable[[], contextvars.Context] = _checking_context.copy


def as_numpy(view: tuple[Any, DType, Layout, int]) -> np.ndarray:
    buffer, dtype, layout, offset = view
    if layout.size == buffer.size and layout.is_dense and dtype is buffer.dtype and buffer.ndim < 2:
        return buffer.reshape(layout.shape)
    size = dtype.itemsize
    strides = _layout.byte_strides(layout, size)
    flat = buffer if buffer.flags.c_contiguous else buffer.ravel("K")
    return np.ndarray(layout.shape, dtype, flat, offset * size if layout.size else 0, strides)


def layout_of(array: Any) -> Layout:
    """Of an array whose strides are multiples of its item size."""
    if array.flags.c_contiguous:
        return _layout.dense(array.shape)
    return _layout.strided(array.shape, tuple(step // array.itemsize for step in array.strides))


def spanned(array: np.ndarray, layout: Layout) -> np.ndarray:
    """A flat view from the array's lowest element to its highest."""
    if layout.is_packed:
        return array.ravel("K")
    lowest = array[(*(slice(-1, None) if s < 0 else slice(1) for s in layout.strides), ...)]
    span = (layout.high - layout.low + 1,)
    return np.lib.stride_tricks.as_strided(lowest, span, (array.itemsize,))


def _create_block(capacity: int) -> tuple[np.ndarray, int]:
    memory = np.empty(capacity + _ALIGNMENT, np.uint8)
    return memory, -(-memory.ctypes.data // _ALIGNMENT) * _ALIGNMENT


POOL = Pool("cpu", _create_block, _POOL_LIMIT, MAX_BYTES)


def with_room(
    op: str, function: Callable[..., _Result], *arguments: Any, **options: Any
) -> _Result:
    """Call a NumPy routine; if memory runs out, again once the pool has given its own back."""
    try:
        return function(*arguments, **options)
    except MemoryError:
        pass  # leaving this block frees what the first attempt held
    POOL.make_room()
    try:
        return function(*arguments, **options)
    except MemoryError as error:
        raise OutOfMemoryError(op, str(error), device="cpu") from None
