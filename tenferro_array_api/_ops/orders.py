"""NumPy's memory orders: "C" (row-major), "F" (column-major), "A" (either) and "K" (kept)."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _layout
from .._core.tensor import Result, Tensor
from .._layout import Layout, Shape
from ..errors import DTypeError, InvalidArgumentError
from . import elementwise


def letter(op: str, order: object, default: str, allowed: str = "CFAK") -> str:
    if order is None:
        return default
    if not isinstance(order, str):
        raise DTypeError(op, f"order must be a string, got {order!r}")
    if len(order) != 1 or order.upper() not in allowed:
        raise InvalidArgumentError(op, f"order must be one of {tuple(allowed)}, got {order!r}")
    return order.upper()


def _backwards(rank: int) -> Shape:
    return tuple(range(rank - 1, -1, -1))


def is_column_major(layout: Layout) -> bool:
    return _layout.permuted(layout, _backwards(layout.rank)).is_dense


def is_only_column_major(layout: Layout) -> bool:
    return not layout.is_dense and is_column_major(layout)


def axes(order: str, model: Layout) -> Shape:
    """The axes of ``model`` in that order, slowest first."""
    if order == "K" and not _layout.like(model).is_dense:
        return _layout.memory_order(_layout.like(model))
    if order == "F" or (order == "A" and is_only_column_major(model)):
        return _backwards(model.rank)
    return tuple(range(model.rank))


def packed(shape: Shape, order: str, model: Layout = _layout.ELEMENT) -> Layout:
    """The layout of a new array. "A" and "K" follow ``model``."""
    if order == "F" or (order == "A" and is_only_column_major(model)):
        return _layout.packed(shape, _backwards(len(shape)))
    if order == "K" and not model.is_row_major and len(shape) == model.rank:
        return _layout.packed(shape, axes(order, model))
    return _layout.dense(shape)


def shared(parts: Sequence[Tensor]) -> str:
    """The order in which to join these: "F" if all lie in it and some in no other, else "C"."""
    if all(x._layout.is_dense for x in parts):
        return "C"
    return "F" if all(is_column_major(x._layout) for x in parts) else "C"


def suits(layout: Layout, order: str) -> bool:
    return layout.is_dense if order == "C" else order != "F" or is_column_major(layout)


def copy(x: Tensor, order: str) -> Result:
    return elementwise.copy(x, None, packed(x._layout.shape, order, x._layout))


def arranged(x: Tensor, order: str) -> Result:
    """``x`` itself if it lies in that order."""
    return x if suits(x._layout, order) else copy(x, order)
