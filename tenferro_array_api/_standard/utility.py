"""Utility functions."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._array import Array
from .._ops import arguments, elementwise, reductions, views
from .._ops.arguments import as_tensor
from .manipulation import concat
from .statistics import Axes

__all__ = ["all", "any", "diff"]


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no element is zero."""
    return reductions.reduce("all", x, axis, keepdims, dtypes.bool_)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is not zero."""
    return reductions.reduce("any", x, axis, keepdims, dtypes.bool_)


def diff(
    x: Array,
    /,
    n: int = 1,
    axis: int = -1,
    *,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    """The ``n``-th differences of neighbours along an axis, after joining on both ends."""
    x = as_tensor("diff", x)
    axis, edge = arguments.axis("diff", axis, x.ndim), list(x.shape)
    edge[axis] = 1
    parts = [as_tensor("diff", part) for part in (prepend, x, append) if part is not None]
    parts = [part if part.ndim else views.broadcast("diff", part, tuple(edge)) for part in parts]
    result = concat(parts, axis=axis) if len(parts) > 1 else x
    for _ in range(min(arguments.count("diff", "n", n), result.shape[axis])):
        length = result.shape[axis] - 1
        later, earlier = (
            views.narrow(result, axis, 1, length),
            views.narrow(result, axis, 0, length),
        )
        result = later != earlier if result.dtype is dtypes.bool_ else later - earlier
    return elementwise.copy(x) if result is x else result
