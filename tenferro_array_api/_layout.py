"""Layouts: how an index becomes a position in flat storage, and the algebra of views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

from .errors import ResourceLimitError, ShapeError

Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 64
MAX_SIZE = 2**58  # bytes and complex components still fit a signed 64-bit index
_memoised = lru_cache(maxsize=4096)


class Layout:
    """A shape with strides in elements. Axes of extent 1 have stride 0.

    Make one with `strided` or `dense`, which intern them: caches key on their identity.
    """

    __slots__ = ("distinct", "high", "is_dense", "is_packed", "low", "shape", "size", "strides")

    def __init__(self, shape: Shape, strides: Shape) -> None:
        if len(shape) > MAX_RANK:
            raise ResourceLimitError("shape", f"{len(shape)} axes; the limit is {MAX_RANK}")
        self.shape, self.strides, self.size = shape, strides, math.prod(shape)
        if (self.size or math.prod(filter(None, shape))) > MAX_SIZE:
            raise ResourceLimitError("shape", f"{shape} has more than 2**58 elements")
        distinct, low, high, is_gapless = 1, 0, 0, True
        for stride, extent in sorted(zip(strides, shape)):
            if stride:
                is_gapless = is_gapless and stride == distinct
                distinct *= extent
                if stride < 0:
                    low += stride * (extent - 1)
                else:
                    high += stride * (extent - 1)
        # The number of elements that are not repeats made by broadcasting.
        self.distinct = distinct if self.size else 0
        # The lowest and highest position reached, relative to the first element.
        self.low, self.high = low, high
        # Packed: gapless in some order of the axes. Dense: gapless in row-major order.
        self.is_packed = is_gapless and self.distinct == self.size
        self.is_dense = self.is_packed and strides == _dense_strides(shape)

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides})"


def _dense_strides(shape: Shape) -> Shape:
    strides, step = [], 0 if 0 in shape else 1
    for extent in reversed(shape):
        strides.append(step if extent > 1 else 0)
        step *= extent
    return tuple(strides[::-1])


_interned = _memoised(Layout)


@_memoised
def strided(shape: Shape, strides: Shape) -> Layout:
    if (empty := 0 in shape) or 1 in shape:
        strides = tuple([0 if n == 1 or empty else s for n, s in zip(shape, strides)])
    return _interned(shape, strides)


@_memoised
def dense(shape: Shape) -> Layout:
    return _interned(shape, _dense_strides(shape))


def packed(shape: Shape, order: Sequence[int]) -> Layout:
    """The gapless layout whose axes lie in memory in ``order``, slowest first."""
    steps = _dense_strides(tuple([shape[axis] for axis in order]))
    return strided(shape, tuple([step for _, step in sorted(zip(order, steps))]))


@_memoised
def permuted(layout: Layout, axes: Shape) -> Layout:
    return strided(tuple(layout.shape[a] for a in axes), tuple(layout.strides[a] for a in axes))


@_memoised
def expanded(layout: Layout, axes: Shape) -> Layout:
    shape, strides = list(layout.shape), list(layout.strides)
    for axis in sorted(axes):
        shape.insert(axis, 1)
        strides.insert(axis, 0)
    return strided(tuple(shape), tuple(strides))


@_memoised
def without(layout: Layout, axis: int) -> Layout:
    shape, strides = list(layout.shape), list(layout.strides)
    del shape[axis], strides[axis]
    return strided(tuple(shape), tuple(strides))


def broadcast_shapes(op: str, shapes: Sequence[Shape]) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                listed = " and ".join(map(str, shapes))
                raise ShapeError(op, f"shapes {listed} could not be broadcast together")
    return tuple(result)


@_memoised
def broadcast(op: str, layout: Layout, shape: Shape) -> Layout:
    if layout.shape == shape:
        return strided(shape, layout.strides)
    added = len(shape) - len(layout.shape)
    if added < 0 or any(n not in (1, m) for n, m in zip(layout.shape, shape[added:])):
        raise ShapeError(op, f"shape {layout.shape} could not be broadcast to {shape}")
    return strided(shape, (0,) * added + layout.strides)


@_memoised
def unbroadcast(layout: Layout) -> Layout:
    """The layout with each repeating axis cut to extent 1."""
    shape = tuple(n if s or not layout.size else 1 for n, s in zip(layout.shape, layout.strides))
    return strided(shape, layout.strides)


@_memoised
def align(op: str, *layouts: Layout) -> tuple[Layout, tuple[Layout, ...]]:
    """The layout of an elementwise result, and its operands broadcast to it.

    The result keeps the memory order of its full-size operands when they agree on one.
    """
    shape = broadcast_shapes(op, [layout.shape for layout in layouts])
    spread = tuple([broadcast(op, layout, shape) for layout in layouts])
    orders = {memory_order(layout) for layout in spread if layout.distinct == layout.size}
    return (packed(shape, orders.pop()) if len(orders) == 1 else dense(shape)), spread


def memory_order(layout: Layout) -> Shape:
    """The axes from the slowest to the fastest."""
    sizes = list(map(abs, layout.strides))
    return tuple(sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True))


@_memoised
def fastest_axis(layout: Layout) -> int | None:
    """None if the layout repeats one element."""
    return next((axis for axis in reversed(memory_order(layout)) if layout.strides[axis]), None)


@_memoised
def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in another shape, or None if only a copy can have it."""
    if layout.is_dense:
        return dense(shape)
    runs = [(n, s) for n, (s,) in merge_axes(layout.shape, [layout.strides])]
    strides, left, step = [], 1, 0
    for extent in reversed(shape):
        if left == 1 and extent > 1:
            left, step = runs.pop()
        if left % extent:
            return None
        strides.append(step)
        left, step = left // extent, step * extent
    return strided(shape, tuple(reversed(strides)))


def merge_axes(
    shape: Shape, operands: Sequence[Shape], order: Sequence[int] | None = None
) -> list[tuple[int, Shape]]:
    """(extent, stride of each operand) for each run of axes that all operands cross evenly."""
    runs: list[tuple[int, Shape]] = []
    by_axis = list(zip(*operands))
    for axis in range(len(shape)) if order is None else order:
        if (extent := shape[axis]) == 1:
            continue
        strides = by_axis[axis]
        if runs and runs[-1][1] == tuple([stride * extent for stride in strides]):
            extent *= runs.pop()[0]
        runs.append((extent, strides))
    return runs


def _digits(position: int, runs: list[tuple[int, Shape]]) -> list[int]:
    digits = []
    for _, strides in runs:
        digit, position = divmod(position, strides[0])
        digits.append(digit)
    return digits


@_memoised
def compose(
    view: Layout, offset: int, result: Layout, operand: Layout
) -> tuple[Layout, int] | None:
    """Where to read an operand for the elements of an elementwise result that a view selects.

    ``result`` is packed and has the shape of ``operand``; ``view`` and ``offset`` address the
    result's storage. None means that no strides can express the answer.
    """
    if operand is result:
        return view, offset
    runs = merge_axes(result.shape, [result.strides, operand.strides], memory_order(result))
    steps = [strides[1] for _, strides in runs]
    start = _digits(offset, runs)
    lowest, highest, strides = list(start), list(start), []
    for extent, stride in zip(view.shape, view.strides):
        moves = [after - before for after, before in zip(_digits(offset + stride, runs), start)]
        for axis, move in enumerate(moves):
            (highest if move > 0 else lowest)[axis] += move * (extent - 1)
        strides.append(sum(move * step for move, step in zip(moves, steps)))
    if any(low < 0 or high >= n for low, high, (n, _) in zip(lowest, highest, runs)):
        return None
    return strided(view.shape, tuple(strides)), sum(i * step for i, step in zip(start, steps))


@_memoised
def complement(view: Layout, offset: int, whole: Layout) -> list[tuple[Layout, int]] | None:
    """The slabs of the packed layout ``whole`` that a box inside it leaves; None if not a box."""
    if view.strides != whole.strides:
        return None
    slabs, shape, corner = [], list(whole.shape), 0
    for axis in memory_order(whole):
        stride, kept = whole.strides[axis], view.shape[axis]
        before = (offset - corner) // stride if stride else 0
        after = shape[axis] - before - kept
        if after < 0:
            return None
        for extent, start in ((before, 0), (after, before + kept)):
            shape[axis] = extent
            if extent:
                slabs.append((strided(tuple(shape), whole.strides), corner + start * stride))
        shape[axis] = kept
        corner += before * stride
    return slabs


def slices(layout: Layout, offset: int, axis: int | None) -> list[tuple[Layout, int]]:
    """Each position along an axis, which stays as an axis of extent 1; or for None, the whole."""
    if axis is None:
        return [(layout, offset)]
    one = strided((*layout.shape[:axis], 1, *layout.shape[axis + 1 :]), layout.strides)
    return [(one, offset + n * layout.strides[axis]) for n in range(layout.shape[axis])]


def pieces(total: int, size: int) -> int:
    """How many of ``size`` it takes to cover ``total``."""
    return -(-total // size)


def power_of_two_above(number: int) -> int:
    """The smallest that is at least ``number``."""
    return 1 << max(0, number - 1).bit_length()


@_memoised
def reduced(shape: Shape, axes: Shape) -> Layout:
    """Of a reduction's result, with those axes kept."""
    return dense(tuple(1 if axis in axes else extent for axis, extent in enumerate(shape)))


@_memoised
def counting(shape: Shape, axes: Shape) -> Layout:
    """The layout whose positions count the elements along ``axes``."""
    counted = dense(tuple(n if axis in axes else 1 for axis, n in enumerate(shape)))
    return broadcast("", counted, shape)


@_memoised
def byte_strides(layout: Layout, item_size: int) -> Shape:
    return tuple(stride * item_size for stride in layout.strides)
