"""The standard's products, as labelled contractions."""

from __future__ import annotations

import functools
from typing import Any, Final

from .. import _layout
from .._core import tensor, tracking
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.engine import Engine
from .._kernels import functions
from .._layout import Layout, Shape
from ..errors import AxisError, ShapeError
from . import arguments, bits, contraction, reductions, views
from .contraction import Plan, alike, followed, is_skinny, planned, times_vector
from .elementwise import apply
from .terms import Labels

_VECTOR: Final[Labels] = ("k",)
_ROWS: Final[Labels] = ("m", "k")
_COLUMNS: Final[Labels] = ("k", "n")
# A CPU multiplies boolean matrices as bits if each is used so often that packing it pays.
_PACKED_SIDE: Final = 16
_PACKED_TERMS: Final = 1 << 18


def conjugate(x: Tensor) -> Result:
    return apply(functions.conj, x) if x._dtype.kind == "c" else x


def real_part(x: Tensor) -> Result:
    return apply(functions.real, x) if x._dtype.kind == "c" else x


def adjoint(x: Tensor) -> Result:
    return views.transpose(conjugate(x))


def _unrepeated(layout: Layout, own: Labels, stack: Shape) -> tuple[Layout, Labels]:
    """Without the axes along which it is broadcast to a stack, whose axes are labelled by number."""
    added = len(stack) - (layout.rank - len(own))
    for axis in reversed(range(layout.rank - len(own))):
        if layout.shape[axis] == stack[axis + added]:
            own = (axis + added, *own)
        else:
            layout = _layout.without(layout, axis)
    return layout, own


def _batched_plan(
    op: str, a: Layout, on_a: Labels, b: Layout, on_b: Labels, dtype: DType, engine: Engine
) -> Plan:
    stack = _layout.broadcast_shapes(op, (a.shape[: -len(on_a)], b.shape[: -len(on_b)]))
    order = (*range(len(stack)), *on_a[:-1], *on_b[1:])
    (a, on_a), (b, on_b) = _unrepeated(a, on_a, stack), _unrepeated(b, on_b, stack)
    return contraction.plan(op, a, on_a, b, on_b, order, False, dtype, engine)


def _batched(op: str, a: Tensor, on_a: Labels, b: Tensor, on_b: Labels) -> Result:
    """The last axes have these labels, and meet in one that is summed. The others are broadcast."""
    engine = a._graph.engine
    found = planned(engine, _batched_plan, op, a._layout, on_a, b._layout, on_b, a._dtype, engine)
    return followed(found, a, b)


def _with_vector(x: Tensor, y: Tensor, rows: Tensor, vector: Tensor) -> Result:
    if not (tracking.follows(x) or tracking.follows(y)):
        return times_vector(rows, vector)
    on_x, on_y = _ROWS[-x._layout.rank :], _COLUMNS[: y._layout.rank]
    compute = functools.partial(times_vector, rows, vector)
    return tracking.derived("contract", compute, [x, y], on_x, on_y, on_x[:-1] + on_y[1:])


def _suits_bits(x: Tensor, y: Tensor) -> bool:
    left, right = x._layout, y._layout
    if x._dtype.kind != "b" or x._graph.engine.is_gpu or min(left.rank, right.rank) < 2:
        return False
    (m, k), (depth, n) = left.shape[-2:], right.shape[-2:]
    terms = max(left.size * n, right.size * m)
    return k == depth and min(m, k, n) >= _PACKED_SIDE and terms >= _PACKED_TERMS


@tensor.composite
def _by_bits(x: Tensor, y: Tensor) -> Result:
    """Whether a row and a column have a true element in the same place, eight places at a time."""
    left, right = x._layout, y._layout
    stack = _layout.broadcast_shapes("matmul", (left.shape[:-2], right.shape[:-2]))
    rows = bits.pack(views.expand(x, [left.rank - 1]), False)
    columns = views.dense(views.transpose(bits.pack(views.transpose(y), False)))
    rows, columns = views.transpose(rows), views.expand(columns, [right.rank - 2])
    shared = apply(functions.bitwise_and, rows, columns)
    return apply(functions.not_equal, reductions.fold("max", shared, (len(stack) + 1,), False), 0)


def matmul(a: Any, b: Any) -> Result:
    x, y = alike("matmul", arguments.with_rank("matmul", a, 1), arguments.with_rank("matmul", b, 1))
    left, right = x._layout, y._layout
    if left.rank + right.rank <= 3 and left.shape[-1] == right.shape[0]:
        rows, vector = (x, y) if right.rank == 1 else (views.transpose(y), x)
        if not is_skinny(rows._layout):
            return _with_vector(x, y, rows, vector)
    if _suits_bits(x, y):
        return _by_bits(x, y)
    on_x, on_y = _ROWS if left.rank > 1 else _VECTOR, _COLUMNS if right.rank > 1 else _VECTOR
    return _batched("matmul", x, on_x, y, on_y)


def dot(a: Any, b: Any) -> Result:
    """Over the last axis of ``a`` and the last but one, or the only one, of ``b``."""
    x, y = arguments.as_tensor("dot", a), arguments.as_tensor("dot", b)
    if not (x._layout.rank and y._layout.rank):
        return apply(functions.multiply, x, y)
    return matmul(x, y) if y._layout.rank <= 2 else tensordot(x, y, (-1, -2))


def vecdot(a: Any, b: Any, axis: Any) -> Result:
    a, b = arguments.with_rank("vecdot", a, 1), arguments.with_rank("vecdot", b, 1)
    if type(axis) is not int or axis != -1:
        a, b = (
            views.move_axis(x, arguments.axis("vecdot", axis, x._layout.rank), -1) for x in (a, b)
        )
    a, b = alike("vecdot", conjugate(a), b)
    return _batched("vecdot", a, _VECTOR, b, _VECTOR)


def paired_labels(
    op: str, ranks: tuple[int, int], summed: tuple[Shape, Shape], batch: tuple[Shape, Shape]
) -> tuple[Labels, Labels, Labels]:
    """Of both operands, and of the result: batch, then the left's free axes, then the right's."""
    if len(summed[0]) != len(summed[1]) or len(batch[0]) != len(batch[1]):
        raise ShapeError(
            op, f"axes must come in pairs, got {summed} to contract and {batch} to batch"
        )
    left, right = (arguments.axes(op, batch[n] + summed[n], ranks[n]) for n in (0, 1))
    partner = dict(zip(right, left))
    on_a = tuple(range(ranks[0]))
    on_b = tuple(partner.get(axis, ranks[0] + axis) for axis in range(ranks[1]))
    return on_a, on_b, (*left[: len(batch[0])], *(n for n in on_a + on_b if n not in left))


def tensordot(a: Any, b: Any, axes: Any) -> Result:
    a, b = arguments.as_tensor("tensordot", a), arguments.as_tensor("tensordot", b)
    if not isinstance(axes, (tuple, list)):
        count = arguments.count("tensordot", "axes", axes)
        if count > min(a._layout.rank, b._layout.rank):
            raise AxisError(
                "tensordot",
                f"shapes {a._layout.shape} and {b._layout.shape} do not have {count} axes",
            )
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ShapeError("tensordot", f"axes must be an integer or two sequences, got {axes}")
    summed = (
        arguments.integers("tensordot", "axes", axes[0]),
        arguments.integers("tensordot", "axes", axes[1]),
    )
    x, y = alike("tensordot", a, b)
    engine = x._graph.engine
    found = planned(engine, _tensordot_plan, x._layout, y._layout, summed, x._dtype, engine)
    return followed(found, x, y)


def _tensordot_plan(
    a: Layout, b: Layout, summed: tuple[Shape, Shape], dtype: DType, engine: Engine
) -> Plan:
    on_a, on_b, order = paired_labels("tensordot", (a.rank, b.rank), summed, ((), ()))
    return contraction.plan("tensordot", a, on_a, b, on_b, order, False, dtype, engine)
