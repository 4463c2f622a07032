"""Adds large overlapping boxes to an array in one pass, as the adjoint of a stencil does."""

from __future__ import annotations

from typing import final

from .. import _layout
from .._core import tensor
from .._core.tensor import Result, Tensor
from .._kernels import functions
from .._layout import Layout
from .._ops import elementwise
from .._ops.overloads import overloads_of


@final
class Box:
    """A term for the elements of a packed array from the coordinates ``start`` on."""

    def __init__(self, term: Tensor, start: list[int]) -> None:
        self.term, self.start = term, start
        self.stop = [first + extent for first, extent in zip(start, term._layout.shape)]


def box_in(whole: Layout, layout: Layout, offset: int, term: Tensor) -> Box | None:
    """None unless the window is a box that covers most of the array."""
    if layout.strides != whole.strides or 2 * layout.size <= whole.size:
        return None
    start = [offset // step % n if step else 0 for step, n in zip(whole.strides, whole.shape)]
    box = Box(term, start)
    return box if all(stop <= n for stop, n in zip(box.stop, whole.shape)) else None


def _part(x: Tensor, origin: list[int], start: list[int], stop: list[int]) -> Result:
    """Of an array whose first element has the coordinates ``origin``."""
    strides = x._layout.strides
    offset = sum([(first - own) * step for first, own, step in zip(start, origin, strides)])
    shape = tuple([last - first for first, last in zip(start, stop)])
    return tensor.alias(x, _layout.strided(shape, strides), x._offset + offset)


def _add(target: Tensor, boxes: list[Box], start: list[int], stop: list[int]) -> None:
    if all(first < last for first, last in zip(start, stop)):
        total, *others = [_part(box.term, box.start, start, stop) for box in boxes]
        window = _part(target, [0] * len(start), start, stop)
        for term in others:
            total = total + term
        elementwise.update(overloads_of(functions.add), window, [total])


def add_all(target: Tensor, boxes: list[Box]) -> None:
    """Where all of them meet they are summed first. What each has beyond that is thin."""
    axes = range(target._layout.rank)
    inner_start = [max([box.start[axis] for box in boxes]) for axis in axes]
    inner_stop = [min([box.stop[axis] for box in boxes]) for axis in axes]
    _add(target, boxes, inner_start, inner_stop)
    for box in boxes:
        for axis in axes:
            start, stop = inner_start[:axis] + box.start[axis:], inner_stop[:axis] + box.stop[axis:]
            _add(target, [box], start, [*stop[:axis], inner_start[axis], *stop[axis + 1 :]])
            _add(target, [box], [*start[:axis], inner_stop[axis], *start[axis + 1 :]], stop)
