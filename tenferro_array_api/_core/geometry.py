"""How views of one storage relate to it and to each other."""

from __future__ import annotations

from functools import lru_cache

from .._layout import Layout, Shape, memory_order, merge_axes, strided


def _reach_within(view: Layout, offset: int, period: int) -> tuple[int, int]:
    """The range of the view's positions modulo ``period``; all of it if they wrap around."""
    lowest = highest = offset % period
    for axis in range(view.rank):
        if (stride := view.strides[axis]) % period:
            move = abs(stride) * (view.shape[axis] - 1)
            lowest, highest = (lowest - move, highest) if stride < 0 else (lowest, highest + move)
    return (lowest, highest) if lowest >= 0 and highest < period else (0, period)


def _interleave(a: Layout, a_offset: int, b: Layout, b_offset: int) -> bool:
    """Whether they take different parts of each period of one of ``a``'s strides, as columns do."""
    for stride in a.strides:
        if (period := abs(stride)) > 1:
            a_low, a_high = _reach_within(a, a_offset, period)
            b_low, b_high = _reach_within(b, b_offset, period)
            if a_high < b_low or b_high < a_low:
                return True
    return False


def may_overlap(a: Layout, a_offset: int, b: Layout, b_offset: int) -> bool:
    if a_offset + a.high < b_offset + b.low or b_offset + b.high < a_offset + a.low:
        return False
    return not (_interleave(a, a_offset, b, b_offset) or _interleave(b, b_offset, a, a_offset))


def may_overlap_in_part(a: Layout, a_offset: int, b: Layout, b_offset: int) -> bool:
    """The same view does not count: each element is read before it is written."""
    is_same = a_offset == b_offset and a.equals(b)
    return not is_same and may_overlap(a, a_offset, b, b_offset)


def follows_axes(view: Layout, offset: int, whole: Layout) -> bool:
    """Whether each axis of a view steps evenly along the axes of the packed layout ``whole``.

    Slices, transposes, broadcasts and split axes do; merged axes do not.
    """
    for axis in range(whole.rank):
        unit, extent = whole.strides[axis], whole.shape[axis]
        if not unit:
            continue
        lowest = highest = start = offset // unit % extent
        for own in range(view.rank):
            step = (offset + view.strides[own]) // unit % extent - start
            lowest += min(0, step) * (view.shape[own] - 1)
            highest += max(0, step) * (view.shape[own] - 1)
        if lowest < 0 or highest >= extent:
            return False
    return True


def _digits(position: int, runs: list[tuple[int, Shape]]) -> list[int]:
    return [position // strides[0] % extent for extent, strides in runs]


@lru_cache(maxsize=4096)
def compose(view: Layout, offset: int, result: Layout, operand: Layout) -> tuple[Layout, int]:
    """Where to read an operand for the elements of an elementwise result that a view selects.

    ``result`` is packed and has the shape of ``operand``. ``view`` and ``offset`` address the
    result's storage. The view follows its axes, unless the operand crosses them as the result does.
    """
    runs = merge_axes(result.shape, [result.strides, operand.strides], memory_order(result))
    steps = [strides[1] for _, strides in runs]

    def position(at: int) -> int:
        return sum([digit * step for digit, step in zip(_digits(at, runs), steps)])

    start = position(offset)
    return strided(view.shape, tuple([position(offset + n) - start for n in view.strides])), start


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
