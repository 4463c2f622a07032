"""The standard's products, as labelled contractions."""

from __future__ import annotations

import functools
from typing import Any

from .. import _layout
from .._core.tensor import Result, Tensor
from .._kernels import functions
from .._layout import Shape
from ..errors import AxisError, ShapeError
from . import arguments, views
from .contraction import Labels, alike, contract, is_skinny, times_vector
from .elementwise import apply


def conjugate(x: Tensor) -> Result:
    return apply(functions.conj, x) if x._dtype.kind == "c" else x


def real_part(x: Tensor) -> Result:
    return apply(functions.real, x) if x._dtype.kind == "c" else x


def adjoint(x: Tensor) -> Result:
    return views.transpose(conjugate(x))


@functools.lru_cache(maxsize=1024)
def _batch_labels(op: str, a: Shape, b: Shape) -> tuple[Labels, tuple[tuple[Shape, Labels], ...]]:
    """The labels of broadcast stacks; and of each operand, the axes to drop and the other labels."""
    shape = _layout.broadcast_shapes(op, (a, b))
    sides = []
    for own in (a, b):
        labels = range(len(shape) - len(own), len(shape))
        repeated = tuple(axis for axis, n in enumerate(labels) if own[axis] != shape[n])
        sides.append((repeated, tuple(n for axis, n in enumerate(labels) if axis not in repeated)))
    return tuple(range(len(shape))), tuple(sides)


def _batched(op: str, a: Tensor, on_a: Labels, b: Tensor, on_b: Labels, kept: Labels) -> Result:
    """Contract the last axes, which have these labels, and broadcast the others."""
    stacks = a._layout.shape[: -len(on_a)], b._layout.shape[: -len(on_b)]
    batch, ((a_repeats, a_batch), (b_repeats, b_batch)) = _batch_labels(op, *stacks)
    a = views.squeeze(a, a_repeats) if a_repeats else a
    b = views.squeeze(b, b_repeats) if b_repeats else b
    return contract(op, a, a_batch + on_a, b, b_batch + on_b, batch + kept)[0]


def matmul(a: Any, b: Any) -> Result:
    a, b = arguments.with_rank("matmul", a, 1), arguments.with_rank("matmul", b, 1)
    left, right = a._layout.shape, b._layout.shape
    if len(left) + len(right) <= 3 and left[-1] == right[0]:
        x, vector = (
            alike("matmul", a, b) if len(right) == 1 else alike("matmul", views.transpose(b), a)
        )
        if not is_skinny(x._layout):
            return times_vector(x, vector)
    rows, columns = ("m",)[: len(left) - 1], ("n",)[: len(right) - 1]
    return _batched("matmul", a, (*rows, "k"), b, ("k", *columns), rows + columns)


def vecdot(a: Any, b: Any, axis: Any) -> Result:
    a, b = arguments.with_rank("vecdot", a, 1), arguments.with_rank("vecdot", b, 1)
    if type(axis) is not int or axis != -1:
        a, b = (
            views.move_axis(x, arguments.axis("vecdot", axis, x._layout.rank), -1) for x in (a, b)
        )
    return _batched("vecdot", conjugate(a), ("k",), b, ("k",), ())


@functools.lru_cache(maxsize=1024)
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
    if not isinstance(axes, tuple | list):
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
    ranks = len(a._layout.shape), len(b._layout.shape)
    on_a, on_b, order = paired_labels("tensordot", ranks, summed, ((), ()))
    return contract("tensordot", a, on_a, b, on_b, order)[0]
