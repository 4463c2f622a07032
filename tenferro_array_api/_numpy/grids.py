"""NumPy's objects that build arrays from the key that they are indexed with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tracking
from .._ops import arguments, creation, manipulation, ranges, views
from .._ops.arguments import as_tensor
from .._standard.creation import arange, linspace, meshgrid
from .._standard.data_types import result_type
from ..errors import DTypeError, InvalidArgumentError, UnsupportedOperationError

__all__ = ["c_", "index_exp", "mgrid", "ogrid", "r_", "s_"]


class _Indexed:
    """A function of one key, which is called by indexing."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)

    __iter__ = None  # else Python would index it with 0, 1, 2 and so on for ever

    def __repr__(self) -> str:
        return f"<{self._function.__name__}, to be indexed>"


def _items(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _range(op: str, key: Any, dtype: Any = None) -> Array:
    """An imaginary step is a number of points, of which the stop is the last."""
    if not isinstance(key, slice):
        raise DTypeError(op, f"expected slices, got {type(key).__name__}")
    step = 1 if key.step is None else key.step
    step = step if tracking.follows(step) else arguments.scalar(op, step)
    if isinstance(step, complex):
        start = 0 if key.start is None else key.start
        return linspace(start, key.stop, int(abs(step)), dtype=dtype)
    return arange(key.start, key.stop, step, dtype)


def _open_grid(op: str, key: tuple[Any, ...]) -> tuple[Array, ...]:
    lines = [_range(op, item) for item in key]
    bounds = [n for item in key for n in (item.start, item.stop, item.step) if n is not None]
    usual = dtypes.component(result_type(0, *bounds))
    dtype = creation.default_for(creation.place(None).graph, usual, bounds)
    return meshgrid(*(x.astype(dtype) for x in lines), sparse=True, indexing="ij")


@_Indexed
def ogrid(key: Any) -> Any:
    """``ogrid[0:3, 0:1:5j]`` gives a range for each slice, each along an axis of its own.

    An imaginary step is a number of points, of which the stop is the last.
    """
    return _open_grid("ogrid", key) if isinstance(key, tuple) else _range("ogrid", key)


@_Indexed
def mgrid(key: Any) -> Array:
    """As `ogrid`, but the ranges are broadcast to the whole grid and stacked."""
    if not isinstance(key, tuple):
        return _range("mgrid", key)
    return manipulation.stack(meshgrid(*_open_grid("mgrid", key), copy=False, indexing="ij"), 0)


def _directive(op: str, text: str, defaults: tuple[int, int, int]) -> tuple[int, ...]:
    if text in ("r", "c"):
        raise UnsupportedOperationError(
            op, f"{text!r} asks for a matrix, and there are only arrays"
        )
    try:
        numbers = tuple(int(number) for number in text.split(","))
    except ValueError:
        raise InvalidArgumentError(op, f'expected "axis[,rank[,start]]", got {text!r}') from None
    return (*numbers, *defaults[len(numbers) :])[:3]


def _with_axes(op: str, x: Array, rank: int, start: int) -> Array:
    """With new axes around its own, which begin at ``start``; or end there, if that is negative."""
    if (added := rank - x.ndim) <= 0:
        return x
    before = arguments.axis(op, start, added + 1)
    return views.expand(x, [*range(before), *range(before + x.ndim, rank)])


def _joined(op: str, key: Any, defaults: tuple[int, int, int]) -> Array:
    items, (axis, rank, start) = list(_items(key)), defaults
    if items and isinstance(items[0], str):
        axis, rank, start = _directive(op, items.pop(0), defaults)
    if any(isinstance(item, str) for item in items):
        raise InvalidArgumentError(op, "a directive must come first")
    given = [
        x
        if type(x) in dtypes.OF_PYTHON_TYPE
        else _range(op, x)
        if isinstance(x, slice)
        else as_tensor(op, x)
        for x in items
    ]
    at, dtype = creation.among(op, given), result_type(*given)
    parts = [x if isinstance(x, Array) else ranges.converted(op, at, x, dtype) for x in given]
    return manipulation.concat(op, [_with_axes(op, x, rank, start) for x in parts], axis)


@_Indexed
def r_(key: Any) -> Array:
    """``r_[x, 0, 1:4]`` joins arrays, numbers and `ogrid`'s ranges along the first axis.

    A first item "axis,rank,start" names another axis, the least rank, and where an item's own axes
    go. NumPy's "r" and "c", which give matrices, are left out.
    """
    return _joined("r_", key, (0, 1, -1))


@_Indexed
def c_(key: Any) -> Array:
    """As `r_`, but along the last axis, with vectors as columns."""
    return _joined("c_", key, (-1, 2, 0))


@_Indexed
def s_(key: Any) -> Any:
    """``s_[1:, ::2]`` is that key itself, to index with later."""
    return key


@_Indexed
def index_exp(key: Any) -> tuple[Any, ...]:
    """As `s_`, but always a tuple."""
    return _items(key)
