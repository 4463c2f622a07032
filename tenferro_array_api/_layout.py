"""Layouts: how an index becomes a position in flat storage, and the algebra of views."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Final, TypeAlias, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from .errors import ResourceLimitError, ShapeError

Shape: TypeAlias = tuple[int, ...]

MAX_RANK: Final = 64
MAX_SIZE: Final = 2**58  # bytes and complex components still fit a signed 64-bit index
_REMEMBERED: Final = 4096  # results of each function here
_CODES: Final = 2**24  # few enough that mixing them stays within a machine word
_memoised = lru_cache(maxsize=_REMEMBERED)


def _mixed(code: i64, number: int) -> i64:
    return (code * 619 + i64(number & _CODES - 1)) & _CODES - 1


@final
@mypyc_attr(acyclic=True)
class Layout:
    """A shape with strides in elements. Axes of extent 1 have stride 0. Make one with `strided`.

    Layouts of one shape nearly always share its tuple, so `is` is a quick test for that.
    """

    def __init__(self, shape: Shape, strides: Shape, plain: Layout | None) -> None:
        self.shape: Final = shape
        self.strides: Final = strides
        self.rank: Final = len(shape)
        self._plain: Final = plain  # None if that is this one, which would else never be freed
        size = distinct = nonzero = 1
        low = high = faster = repeats = 0
        code: i64 = 0
        is_gapless = is_row_major = is_nested = True
        for axis in range(len(shape) - 1, -1, -1):
            extent, stride = shape[axis], strides[axis]
            code = _mixed(_mixed(code, extent), stride)
            size *= extent
            nonzero *= extent or 1
            if stride:
                is_gapless = is_gapless and stride == distinct
                is_row_major = is_row_major and abs(stride) >= faster
                is_nested = is_nested and abs(stride) > high - low
                distinct, faster = distinct * extent, abs(stride)
                if stride < 0:
                    low -= faster * (extent - 1)
                else:
                    high += stride * (extent - 1)
            elif extent > 1:
                repeats |= 1 << axis
        if len(shape) > MAX_RANK:
            raise ResourceLimitError("shape", f"{len(shape)} axes; the limit is {MAX_RANK}")
        if nonzero > MAX_SIZE:
            raise ResourceLimitError("shape", f"{shape} has more than 2**58 elements")
        self.size: Final = size
        self.code: i64 = code
        self.distinct = distinct if size else 0  # elements that are not repeats
        self.repeats = repeats  # a bit for each axis along which it is broadcast
        self.low, self.high = low, high  # the positions reached, relative to the first element
        self.is_row_major = is_row_major  # later axes run faster
        self.is_gapless = is_gapless  # its distinct elements, taken in row-major order
        self.is_dense = is_gapless and self.distinct == size
        # Dense in some order of the axes.
        self.is_packed = self.is_dense or (distinct == size == high + 1 and _tiles(shape, strides))
        # Whether two indices may lead to one element, by broadcasting or as sliding windows do.
        self.may_repeat = self.distinct != size or not (
            is_nested or self.is_packed or _nests(shape, strides)
        )

        # The bits that it takes to count the elements, and the distinct ones.
        self.size_bits: i64 = (size - 1).bit_length()
        self.distinct_bits: i64 = (distinct - 1).bit_length()

    def plain(self) -> Layout:
        """The dense layout of this shape. Equal shapes nearly always give the same object."""
        return self if self._plain is None else self._plain

    def equals(self, other: Layout) -> bool:
        return self is other or (
            self.code == other.code and self.shape == other.shape and self.strides == other.strides
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self.equals(other)

    def __hash__(self) -> int:
        return self.code

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides})"


def _nests(shape: Shape, strides: Shape) -> bool:
    """Whether each axis steps over all that the faster ones reach."""
    reach = 0
    for stride, extent in sorted(zip(map(abs, strides), shape)):
        if 0 < stride <= reach:
            return False
        reach += stride * (extent - 1)
    return True


def _tiles(shape: Shape, strides: Shape) -> bool:
    covered = 1
    for stride, extent in sorted(zip(strides, shape)):
        if extent > 1 and stride != covered:
            return False
        covered *= extent
    return True


@final
@mypyc_attr(acyclic=True)
class _Derived:
    def __init__(self, a: Layout, b: Layout, m: i64, n: i64, k: i64, result: Layout) -> None:
        self.a, self.b, self.result = a, b, result
        self.m: i64 = m
        self.n: i64 = n
        self.k: i64 = k


@final
class _Recent:
    """Layouts derived from two layouts and three numbers. Finding one builds and hashes no tuple."""

    def __init__(self) -> None:
        self._places = vec[_Derived | None]([None] * _REMEMBERED)

    def _place(self, a: Layout, b: Layout, m: i64, n: i64, k: i64) -> i64:
        return (619 * (a.code + 3 * b.code) + m + 1237 * n + 2903 * k) & _REMEMBERED - 1

    def find(self, a: Layout, b: Layout, m: i64 = 0, n: i64 = 0, k: i64 = 0) -> Layout | None:
        found = self._places[self._place(a, b, m, n, k)]
        if found is None or found.m != m or found.n != n or found.k != k:
            return None
        return found.result if found.a.equals(a) and found.b.equals(b) else None

    def keep(
        self, result: Layout, a: Layout, b: Layout, m: i64 = 0, n: i64 = 0, k: i64 = 0
    ) -> Layout:
        self._places[self._place(a, b, m, n, k)] = _Derived(a, b, m, n, k, result)
        return result


_NARROWED: Final = _Recent()
_WITHOUT: Final = _Recent()
_WITH_AXIS: Final = _Recent()
_LIKE: Final = _Recent()
_COMMON: Final = _Recent()
_SPREAD: Final = _Recent()
_DENSE: Final[dict[Shape, Layout]] = {}
ELEMENT: Final = Layout((), (), None)


def _dense_strides(shape: Shape) -> Shape:
    strides, step = [0] * len(shape), 0 if 0 in shape else 1
    for axis in range(len(shape) - 1, -1, -1):
        strides[axis] = step if shape[axis] > 1 else 0
        step *= shape[axis]
    return tuple(strides)


def strided(shape: Shape, strides: Shape) -> Layout:
    plain = dense(shape)
    if not plain.size:
        return plain
    for axis in range(plain.rank):
        if shape[axis] == 1 and strides[axis]:
            return strided(shape, tuple([0 if n == 1 else s for n, s in zip(shape, strides)]))
    return plain if strides == plain.strides else Layout(plain.shape, strides, plain)


def dense(shape: Shape) -> Layout:
    found = _DENSE.get(shape)
    if found is None:
        if len(_DENSE) >= _REMEMBERED:
            _DENSE.clear()
        found = _DENSE[shape] = Layout(shape, _dense_strides(shape), None) if shape else ELEMENT
    return found


def packed(shape: Shape, order: Sequence[int]) -> Layout:
    """The gapless layout whose axes lie in memory in ``order``, slowest first."""
    steps = _dense_strides(tuple([shape[axis] for axis in order]))
    return strided(shape, tuple([step for _, step in sorted(zip(order, steps))]))


def like(layout: Layout) -> Layout:
    """The packed layout with this one's shape and, unless it repeats elements, its memory order."""
    if layout.is_packed and not layout.is_dense:
        return layout
    if layout.is_row_major or layout.distinct != layout.size:
        return layout.plain()
    found = _LIKE.find(layout, ELEMENT)
    if found is None:
        found = _LIKE.keep(packed(layout.shape, memory_order(layout)), layout, ELEMENT)
    return found


@_memoised
def permuted(layout: Layout, axes: Shape) -> Layout:
    return strided(tuple([layout.shape[a] for a in axes]), tuple([layout.strides[a] for a in axes]))


def narrowed(layout: Layout, axis: i64, length: i64, step: i64) -> Layout:
    """With ``length`` positions along an axis, ``step`` apart."""
    found = _NARROWED.find(layout, ELEMENT, length, step, axis)
    if found is None:
        shape, strides = list(layout.shape), list(layout.strides)
        shape[axis], strides[axis] = length, strides[axis] * int(step)
        found = strided(tuple(shape), tuple(strides))
        _NARROWED.keep(found, layout, ELEMENT, length, step, axis)
    return found


def without(layout: Layout, axis: i64) -> Layout:
    if layout.rank == 1:
        return ELEMENT
    found = _WITHOUT.find(layout, ELEMENT, axis)
    if found is None:
        shape, strides = list(layout.shape), list(layout.strides)
        del shape[axis], strides[axis]
        found = _WITHOUT.keep(strided(tuple(shape), tuple(strides)), layout, ELEMENT, axis)
    return found


def with_axis(layout: Layout, axis: int) -> Layout:
    """With a new axis of extent 1."""
    found = _WITH_AXIS.find(layout, ELEMENT, axis)
    if found is None:
        shape, strides = list(layout.shape), list(layout.strides)
        shape.insert(axis, 1)
        strides.insert(axis, 0)
        found = _WITH_AXIS.keep(strided(tuple(shape), tuple(strides)), layout, ELEMENT, axis)
    return found


def expanded(layout: Layout, axes: Sequence[int]) -> Layout:
    for axis in sorted(axes):
        layout = with_axis(layout, axis)
    return layout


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


def broadcast(op: str, layout: Layout, shape: Shape) -> Layout:
    return spread(op, layout, dense(shape))


def spread(op: str, layout: Layout, over: Layout) -> Layout:
    """Broadcast to the shape of ``over``."""
    return layout if layout.shape is over.shape else _stretched(op, layout, over)


def _stretched(op: str, layout: Layout, over: Layout) -> Layout:
    found = _SPREAD.find(layout, over)
    if found is None:
        shape, added = over.shape, over.rank - layout.rank
        if added < 0 or any(n not in (1, m) for n, m in zip(layout.shape, shape[added:])):
            raise ShapeError(op, f"shape {layout.shape} could not be broadcast to {shape}")
        found = layout if layout.shape == shape else strided(shape, (0,) * added + layout.strides)
        _SPREAD.keep(found, layout, over)
    return found


def unbroadcast(layout: Layout) -> Layout:
    """The layout with each repeating axis cut to extent 1."""
    for axis in range(layout.rank if layout.distinct != layout.size else 0):
        if not layout.strides[axis]:
            layout = narrowed(layout, axis, 1, 1)
    return layout


def common(op: str, a: Layout, b: Layout) -> Layout:
    """The dense layout to which both broadcast."""
    if a.shape is b.shape or not (a.rank and b.rank):
        return (a if a.rank else b).plain()
    return _joined(op, a.plain(), b.plain())


def _joined(op: str, a: Layout, b: Layout) -> Layout:
    found = _COMMON.find(a, b)
    if found is None:
        found = _COMMON.keep(dense(broadcast_shapes(op, [a.shape, b.shape])), a, b)
    return found


def agreed(layouts: list[Layout], plain: Layout) -> Layout:
    """``plain`` in the memory order on which those of these layouts agree that have its size."""
    views = [spread("", layout, plain) for layout in layouts]
    choices = [like(view) for view in views if view.distinct == view.size]
    return choices[0] if choices and all(one.equals(choices[0]) for one in choices) else plain


def memory_order(layout: Layout) -> Shape:
    """The axes from the slowest to the fastest."""
    sizes = list(map(abs, layout.strides))
    return tuple(sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True))


def fastest_axis(layout: Layout) -> int | None:
    """None if the layout repeats one element."""
    found, least = None, MAX_SIZE
    for axis in range(layout.rank):
        if 0 < abs(layout.strides[axis]) <= least:
            found, least = axis, abs(layout.strides[axis])
    return found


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
    for axis in range(len(shape)) if order is None else order:
        if (extent := shape[axis]) == 1:
            continue
        strides = tuple([operand[axis] for operand in operands])
        if runs and runs[-1][1] == tuple([stride * extent for stride in strides]):
            extent *= runs.pop()[0]
        runs.append((extent, strides))
    return runs


def pieces(total: int, size: int) -> int:
    """How many of ``size`` it takes to cover ``total``."""
    return -(-total // size)


def power_of_two_above(number: int) -> int:
    """The smallest that is at least ``number``."""
    return 1 << max(0, number - 1).bit_length()


def without_axes(layout: Layout, axes: Shape) -> Layout:
    """The dense layout of a reduction's result. The axes are in order."""
    for place in range(len(axes) - 1, -1, -1):
        layout = without(layout, axes[place])
    return layout.plain()


def reduced(layout: Layout, axes: Shape) -> Layout:
    """The same with those axes kept."""
    for axis in axes:
        layout = narrowed(layout, axis, 1, 1)
    return layout.plain()


@_memoised
def counting(shape: Shape, axes: Shape) -> Layout:
    """The layout whose positions count the elements along ``axes``."""
    counted = dense(tuple(n if axis in axes else 1 for axis, n in enumerate(shape)))
    return broadcast("", counted, shape)


@_memoised
def byte_strides(layout: Layout, item_size: int) -> Shape:
    return tuple(stride * item_size for stride in layout.strides)
