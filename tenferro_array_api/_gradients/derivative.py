"""The tangent or the cotangent of one storage's contents."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import mypyc_attr

from .. import _layout
from .._core import tensor
from .._core.graph import Graph
from .._core.levels import Level, Track
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import functions
from .._kernels.operation import conversion
from .._layout import Layout
from .._ops import creation, elementwise, indexing, reductions, views
from .._ops.overloads import overloads_of
from .._ops.stores import ONE_ELEMENT, Store
from . import boxes

_MOST_BOXES: Final = 16  # that wait, each keeping its term alive; a kernel reads few more arrays
_ADD: Final = overloads_of(functions.add)
_REAL: Final = overloads_of(functions.real)


@final
@mypyc_attr(acyclic=True, weakrefs=True)
class Variable(Track):
    """A storage's contents at one level, from their making until all of them are overwritten."""

    def __init__(self, level: Level, graph: Graph, dtype: DType, layout: Layout) -> None:
        super().__init__(level)
        self.graph: Final = graph
        self.dtype: Final = dtype
        self.layout: Final = layout  # packed
        self.tangent: Derivative | None = None
        self.failure: tuple[str, str] | None = None  # why the tangent is unknown, if it is


@final
@mypyc_attr(acyclic=True)
class Slot:
    """A window on a variable."""

    def __init__(self, variable: Variable, layout: Layout, offset: int) -> None:
        self.variable: Final = variable
        self.layout: Final = layout
        self.offset: Final = offset


def is_whole(x: Tensor) -> bool:
    """Whether it has each element of its storage once."""
    return x._layout.is_packed and x._layout.size == x._storage.layout.size


def is_laid_as(x: Tensor, packed: Layout) -> bool:
    return x._layout.equals(packed) and is_whole(x)


def projected(x: Tensor, dtype: DType) -> Result:
    """A derivative of real numbers is the real part of one that was worked out as complex."""
    if x._dtype is dtype:
        return x
    is_cut = x._storage.format.is_complex and dtype.kind != "c"
    return elementwise.cast(elementwise.apply_to(_REAL, [x]) if is_cut else x, dtype)


def zero_of(dtype: DType) -> object:
    return 0j if dtype.kind == "c" else 0.0


def zeros(graph: Graph, dtype: DType, layout: Layout) -> Result:
    return elementwise.run(conversion(dtype), (zero_of(dtype),), graph, False, layout)


@final
class Derivative:
    """It starts as zero, and is written only where it changes: a row costs a row, not the array.

    Until it is first written in part, it is just an array that others may share, so that all that
    is done with it fuses.
    """

    def __init__(self, variable: Variable) -> None:
        self._graph, self._dtype = variable.graph, variable.dtype
        self._value: Tensor | None = None
        self._frame = variable.layout  # where in the storage each element of the value belongs
        self._is_own = False
        self._boxes: list[boxes.Box] = []  # that are still to be added

    def _stored(self) -> Tensor:
        """The value, laid out as the storage is."""
        value = self._value
        if self._boxes or value is None or not is_laid_as(value, self._frame):
            return self._owned()
        return value

    def _owned(self) -> Tensor:
        value = self._value
        if value is None:
            value = zeros(self._graph, self._dtype, self._frame)
        elif not self._is_own:
            value = elementwise.copy(value, None, self._frame)
        self._value, self._is_own = value, True
        if self._boxes:
            waiting, self._boxes = self._boxes, []
            boxes.add_all(value, waiting)
        return value

    def _window(self, of: Tensor, layout: Layout, offset: int) -> Tensor:
        return tensor.on(self._graph, of._storage, layout, offset, False)

    def _covers(self, layout: Layout) -> bool:
        return layout.is_packed and layout.size == self._frame.size

    def seen(self, layout: Layout, offset: int) -> Tensor:
        """A view, which later writes here may change."""
        if self._value is not None and not self._boxes and layout.equals(self._frame):
            return self._value
        return self._window(self._stored(), layout, offset)

    def taken(self, layout: Layout, offset: int) -> Tensor:
        """A copy of a window, which is zero from then on."""
        window = self._window(self._owned(), layout, offset)
        copy: Tensor = elementwise.copy(window)
        elementwise.assign("gradient", window, zero_of(self._dtype))
        return copy

    def put(self, layout: Layout, offset: int, given: Tensor | None) -> None:
        """None stands for zero. Others broadcast to the window, and are not written afterwards."""
        value = None if given is None else projected(given, self._dtype)
        if self._covers(layout):
            if value is not None and value._layout.shape != layout.shape:
                value = views.broadcast("gradient", value, layout.shape)
            self._value, self._frame, self._is_own, self._boxes = value, layout, False, []
        elif value is not None or self._value is not None or self._boxes:
            window = self._window(self._owned(), layout, offset)
            zero = zero_of(self._dtype)
            elementwise.assign("gradient", window, zero if value is None else value)

    def add(self, layout: Layout, offset: int, term: Tensor) -> None:
        """The window broadcasts to the term. Where it repeats an element, that gets the sum."""
        term = projected(term, self._dtype)
        layout = _layout.spread("gradient", layout, term._layout)
        if layout.repeats:
            axes = tuple([axis for axis in range(layout.rank) if layout.repeats >> axis & 1])
            term, layout = reductions.fold("sum", term, axes, True), _layout.unbroadcast(layout)
        if layout.may_repeat:
            at = creation.place_on(self._graph, False)
            self.add_at(creation.counted(at, self._graph.engine.index_dtype, layout, offset), term)
        elif not self._covers(layout):
            self._add_part(layout, offset, term)
        elif self._value is None and not self._boxes:
            self.put(layout, offset, term)
        else:
            self._value = elementwise.apply_to(_ADD, [self.seen(layout, offset), term])
            self._frame, self._is_own = layout, self._value._layout.equals(layout)

    def _add_part(self, layout: Layout, offset: int, term: Tensor) -> None:
        is_large = layout.size * self._dtype.itemsize >= self._graph.costs.boxed_bytes
        has_room = is_large and len(self._boxes) < _MOST_BOXES
        box = boxes.box_in(self._frame, layout, offset, term) if has_room else None
        if box is None:
            elementwise.update(_ADD, self._window(self._owned(), layout, offset), [term])
        else:
            self._boxes.append(box)

    def at(self, positions: Tensor) -> Tensor:
        """The elements at these positions of the storage."""
        flat = self._window(self._stored(), _layout.dense((self._frame.size,)), 0)
        found: Tensor = indexing.take("gradient", flat, positions, 0, True)
        return found

    def add_at(self, positions: Tensor, terms: Tensor) -> None:
        self._scatter(positions, terms, True)

    def put_at(self, positions: Tensor, values: Tensor) -> None:
        """Where a position repeats, the last of its values stays."""
        self._scatter(positions, values, False)

    def _scatter(self, positions: Tensor, given: Tensor, adds: bool) -> None:
        target, count = self._owned(), positions._layout.size
        values = views.broadcast("gradient", projected(given, self._dtype), positions._layout.shape)
        if values._storage is target._storage:
            values = elementwise.copy(values)
        where, rows = views.dense(positions), views.reshape(values, (1, count, 1))
        operation = functions.add.resolve((self._dtype, self._dtype)) if adds else None
        Store(target, ONE_ELEMENT, where, rows, False, operation).run()
