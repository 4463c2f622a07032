"""NumPy arrays as the CPU's buffers."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ... import _layout
from ..._dtypes import DType
from ..._layout import Layout
from ...errors import OutOfMemoryError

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


def spanned(array: np.ndarray, layout: Layout) -> tuple[np.ndarray, Layout]:
    """A buffer from the array's lowest element to its highest, and a packed layout for it."""
    if layout.is_packed:
        return array, layout
    lowest = array[(*(slice(-1, None) if s < 0 else slice(1) for s in layout.strides), ...)]
    span = (layout.high - layout.low + 1,)
    return np.lib.stride_tricks.as_strided(lowest, span, (array.itemsize,)), _layout.dense(span)


@contextlib.contextmanager
def allocating(op: str) -> Iterator[None]:
    """Around NumPy calls whose results can be far larger than their operands."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(op, str(error), device="cpu") from None
