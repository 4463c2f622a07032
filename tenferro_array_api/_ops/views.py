"""Views, which only rearrange a layout. Arguments are already checked unless ``op`` is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from .. import _layout
from .._core.tensor import Result, Tensor, view_of
from .._layout import Shape
from ..errors import InvalidArgumentError, ShapeError
from . import elementwise

_REVERSED_AXES: Final = [tuple(range(rank))[::-1] for rank in range(_layout.MAX_RANK + 1)]


def permute(x: Tensor, axes: Sequence[int]) -> Result:
    return view_of(x, _layout.permuted(x._layout, tuple(axes)), x._offset)


def reverse_axes(x: Tensor) -> Result:
    return permute(x, _REVERSED_AXES[x._layout.rank])


def transpose(x: Tensor) -> Result:
    """Swap the last two axes."""
    rank = len(x._layout.shape)
    return permute(x, (*range(rank - 2), rank - 1, rank - 2))


def move_axis(x: Tensor, source: int, destination: int) -> Result:
    order = list(range(rank := len(x._layout.shape)))
    order.insert(destination % rank, order.pop(source))
    return permute(x, order)


def broadcast(op: str, x: Tensor, shape: Shape) -> Result:
    return view_of(x, _layout.broadcast(op, x._layout, shape), x._offset)


def _completed(layout: _layout.Layout, shape: Shape) -> Shape:
    """``shape`` with its -1 worked out."""
    known, unknowns = 1, 0
    for extent in shape:
        unknowns += int(extent < 0)
        known *= 1 if extent == -1 else extent
    if not unknowns and known == layout.size:
        return shape
    if unknowns == 1 and known > 0 and not layout.size % known and min(shape) == -1:
        return tuple([layout.size // known if extent == -1 else extent for extent in shape])
    raise ShapeError("reshape", f"cannot reshape array of shape {layout.shape} to {shape}")


def reshape(x: Tensor, shape: Shape, copy: bool | None = None) -> Result:
    """A view where strides allow one. ``shape`` may hold one -1."""
    shape = _completed(x._layout, shape)
    layout = None if copy else _layout.reshaped(x._layout, shape)
    if layout is None:
        if copy is False:
            raise InvalidArgumentError("reshape", f"shape {shape} needs a copy, and copy=False")
        return reshape(dense_copy(x), shape)
    return view_of(x, layout, x._offset)


def flatten(x: Tensor) -> Result:
    return reshape(x, (x._layout.size,))


def dense_copy(x: Tensor) -> Result:
    return elementwise.copy(x, None, _layout.dense(x._layout.shape))


def dense(x: Tensor) -> Result:
    """``x`` in row-major order from the start of its storage, copied if need be."""
    is_whole = x._storage.layout.size == x._layout.size
    return x if x._layout.is_dense and is_whole and not x._is_value else dense_copy(x)


def narrow(x: Tensor, axis: int, start: int, length: int, step: int = 1) -> Result:
    """``length`` positions along an axis, from ``start`` on."""
    offset = x._offset + start * x._layout.strides[axis]
    return view_of(x, _layout.narrowed(x._layout, axis, length, step), offset)


def flip(x: Tensor, axes: Sequence[int]) -> Result:
    shape, strides, offset = x._layout.shape, list(x._layout.strides), x._offset
    for axis in axes:
        offset, strides[axis] = offset + (shape[axis] - 1) * strides[axis], -strides[axis]
    return view_of(x, _layout.strided(shape, tuple(strides)), offset)


def squeeze(x: Tensor, axes: Sequence[int]) -> Result:
    """Take the first position along each of ``axes``."""
    layout = x._layout
    kept = [axis for axis in range(len(layout.shape)) if axis not in axes]
    return view_of(x, _layout.permuted(layout, tuple(kept)), x._offset)


def select(x: Tensor, axis: int, index: int) -> Result:
    layout = x._layout
    return view_of(x, _layout.without(layout, axis), x._offset + index * layout.strides[axis])


def expand(x: Tensor, axes: Sequence[int]) -> Result:
    """Insert axes of extent 1, at these positions of the result."""
    return view_of(x, _layout.expanded(x._layout, axes), x._offset)


def diagonal(x: Tensor, offset: int = 0) -> Result:
    """Of the last two axes."""
    (*batch, rows, columns), (*steps, down, across) = x._layout.shape, x._layout.strides
    row, column = max(0, -offset), max(0, offset)
    length = max(0, min(rows - row, columns - column))
    layout = _layout.strided((*batch, length), (*steps, down + across))
    return view_of(x, layout, x._offset + row * down + column * across)
