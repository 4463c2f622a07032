"""Views with strides of their own."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _layout
from .._array import Array
from .._core import tensor
from .._ops import arguments, memory
from ..errors import ShapeError

__all__ = ["as_strided", "sliding_window_view"]


def _locked_unless(op: str, view: Array, writeable: bool) -> Array:
    view._is_locked |= not arguments.flag(op, "writeable", writeable)
    return view


def as_strided(
    x: Array,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """A view from the first element of ``x`` on, with this shape and these strides in bytes.

    Unlike NumPy's, it must stay inside the memory of which ``x`` is a view and step by whole
    elements, and a view whose elements overlap cannot be written.
    """
    op = "as_strided"
    x = arguments.as_tensor(op, x)[...]
    extents = x.shape if shape is None else arguments.shape(op, shape)
    if strides is None:
        model = _layout.dense(extents) if x._layout.is_dense else x._layout
        strides = _layout.byte_strides(model, x.itemsize)
    return _locked_unless(op, memory.as_strided(op, x, extents, strides), writeable)


def sliding_window_view(
    x: Array,
    window_shape: int | Sequence[int],
    axis: int | Sequence[int] | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A view of every window of this shape along these axes, or all. The windows' axes come last.

    Unlike in NumPy, ``writeable`` allows writes only to parts in which no elements overlap.
    """
    op = "sliding_window_view"
    x, widths = arguments.as_tensor(op, x), arguments.shape(op, window_shape)
    given = range(x.ndim) if axis is None else arguments.integers(op, "axis", axis)
    axes = [arguments.axis(op, number, x.ndim) for number in given]
    if len(widths) != len(axes):
        raise ShapeError(op, f"a window of shape {widths} does not suit the axes {axes}")
    counts, strides = list(x.shape), x._layout.strides
    for number, width in zip(axes, widths):
        if width > counts[number]:
            raise ShapeError(op, f"a window of shape {widths} is larger than shape {x.shape}")
        counts[number] -= width - 1
    layout = _layout.strided((*counts, *widths), (*strides, *(strides[n] for n in axes)))
    return _locked_unless(op, tensor.view_of(x, layout, x._offset), writeable)
