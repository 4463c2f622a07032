"""Utility functions."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._array import Array
from .._ops import arguments, elementwise, statistics, views
from .._ops.arguments import as_tensor
from .manipulation import concat
from .statistics import Axes, Mask

__all__ = ["all", "any", "diff"]


def all(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Mask = True,
) -> Array:
    """Whether no element is zero."""
    return statistics.fold("all", a, axis, None, out, keepdims, None, where)


def any(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Mask = True,
) -> Array:
    """Whether some element is not zero."""
    return statistics.fold("any", a, axis, None, out, keepdims, None, where)


def diff(
    a: Array,
    n: int = 1,
    axis: int = -1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    """The ``n``-th differences of neighbours along an axis, after joining on both ends."""
    x = as_tensor("diff", a)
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
