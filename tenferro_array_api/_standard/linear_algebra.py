"""The linear algebra functions of the main namespace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._array import Array
from .._dtypes import DType
from .._ops import arguments, creation, elementwise, outputs, products, views
from ..errors import AxisError, InvalidArgumentError
from .manipulation import moveaxis

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]

CoreAxes: TypeAlias = Sequence[int | tuple[int, ...]] | None


def product(
    op: str,
    compute: Callable[[Array, Array], Array],
    operands: list[Array],
    out: Array | None,
    axes: CoreAxes,
    casting: str,
    dtype: DType | None,
) -> Array:
    """``compute`` on the last axes, with the keywords of NumPy's generalized ufuncs."""
    if axes is not None:
        if len(axes) not in (2, 3):
            raise InvalidArgumentError(op, f"axes must list those of each array, got {axes}")
        moved = [arguments.integers(op, "axes", own) for own in axes]
        operands = [moveaxis(x, own, _last(own)) for x, own in zip(operands, moved)]
    if dtype is not None:
        operands = [_converted(op, arguments.as_tensor(op, x), dtype, casting) for x in operands]
    result = compute(*operands)
    if axes is not None and len(moved) == 3 and moved[2]:
        result = moveaxis(result, _last(moved[2]), moved[2])
    return outputs.stored(op, result, out, casting)


def _last(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(range(-len(axes), 0))


def _converted(op: str, x: Array, given: DType, casting: str) -> Array:
    dtype = creation.dtype_on(x._graph, op, given, x.dtype)
    outputs.require_cast(op, x.dtype, dtype, casting, "operand")
    return elementwise.cast(x, dtype)


def matmul(
    x1: Array,
    x2: Array,
    /,
    out: Array | None = None,
    *,
    axes: CoreAxes = None,
    casting: str = "same_kind",
    dtype: DType | None = None,
) -> Array:
    """``x1 @ x2``. Stacks of matrices broadcast, and a vector is a row or a column."""
    return product("matmul", products.matmul, [x1, x2], out, axes, casting, dtype)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    return views.transpose(arguments.with_rank("matrix_transpose", x, 2))


def tensordot(a: Array, b: Array, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """The sum of products over paired axes: those listed, or the last of a and first of b."""
    return products.tensordot(a, b, list(axes) if getattr(axes, "ndim", 0) else axes)  # type: ignore[arg-type]


def vecdot(
    x1: Array,
    x2: Array,
    /,
    out: Array | None = None,
    *,
    axis: int = -1,
    axes: CoreAxes = None,
    keepdims: bool = False,
    casting: str = "same_kind",
    dtype: DType | None = None,
) -> Array:
    """The dot products along an axis, with ``x1`` conjugated."""
    if axes is not None and axis != -1:
        raise AxisError("vecdot", "give axis or axes, not both")

    def compute(a: Any, b: Any) -> Array:
        result = products.vecdot(a, b, axis)
        if arguments.flag("vecdot", "keepdims", keepdims):
            return views.expand(result, [arguments.axis("vecdot", axis, result.ndim + 1)])
        return result

    return product("vecdot", compute, [x1, x2], out, axes, casting, dtype)
