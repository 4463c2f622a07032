"""The functions of `numpy.linalg` that the standard lacks."""

from __future__ import annotations

from typing import Any

from .._array import Array
from .._ops import arguments, reductions, views
from .._ops.arguments import as_tensor
from .._standard.linalg import matrix_norm, vector_norm
from ..errors import ShapeError


def norm(
    x: Array, ord: Any = None, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Array:
    """`vector_norm` along one axis, or `matrix_norm` along two. The default is Euclidean, of all."""
    x, keepdims = as_tensor("norm", x), arguments.flag("norm", "keepdims", keepdims)
    axes = arguments.axes("norm", axis, x._layout.rank)
    if ord is None and axis is None:
        return reductions.norm(x, axes, keepdims)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError("norm", f"a norm is taken along one axis or two, not {len(axes)}")
    others = [number for number in range(x.ndim) if number not in axes]
    result = matrix_norm(views.permute(x, [*others, *axes]), ord="fro" if ord == "f" else ord)
    return views.expand(result, sorted(axes)) if keepdims else result
