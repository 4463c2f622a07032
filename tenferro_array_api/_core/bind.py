"""The one way in. Every operation, at every size, is a primitive that is bound here.

Operands are windows on the graph's device, or numbers that suit the primitive.
"""

from __future__ import annotations

from typing import Any

from .. import _layout
from .._dtypes import Format
from .._engines.engine import View
from .._layout import ELEMENT, Layout
from . import costs as limits
from . import geometry, parking, tracking
from .graph import Graph
from .primitive import Map, Primitive, Reduce, Routine, copy_as
from .storage import Storage, Window, window


def _number_of(graph: Graph, primitive: Map, x: object) -> object:
    """An operand's value, if the host has it at hand and can use it as the kernel would."""
    if not isinstance(x, Window):
        return x
    storage, evaluator = x._storage, primitive.on_numbers
    if evaluator is None or not evaluator.takes(storage.format):
        return None
    return graph.element_at_hand(storage, x._offset)


def _evaluated(graph: Graph, primitive: Map, operands: list[object]) -> object:
    """A CPU computes on single numbers sooner than it records that. None if it cannot."""
    evaluator = primitive.on_numbers
    if evaluator is None or not graph.is_host:
        return None
    first = _number_of(graph, primitive, operands[0])
    if first is None or len(operands) == 1:
        return None if first is None else evaluator.evaluate(first, None)
    second = _number_of(graph, primitive, operands[1])
    return None if second is None else evaluator.evaluate(first, second)


def known(format: Format, number: object) -> Storage:
    storage = Storage(format, ELEMENT)
    storage.number = number
    return storage


def bind(
    graph: Graph,
    primitive: Primitive,
    operands: list[object],
    format: Format,
    layout: Layout,
    space: Layout,
) -> Storage:
    """A new result with this packed layout. ``space`` is what the primitive runs over."""
    if not tracking.follows_any(operands):
        return untracked(graph, primitive, operands, format, layout, space)
    if isinstance(primitive, Map):
        return tracking.TRACKING.recorder.map(graph, primitive, operands, format, layout)
    result = untracked(graph, primitive, operands, format, layout, space)
    tracking.TRACKING.recorder.note_missing(graph, primitive.name, operands, result)
    return result


def untracked(
    graph: Graph,
    primitive: Primitive,
    operands: list[object],
    format: Format,
    layout: Layout,
    space: Layout,
) -> Storage:
    if layout is ELEMENT and isinstance(primitive, Map):
        if (number := _evaluated(graph, primitive, operands)) is not None:
            return known(format, number)
    try:
        graph.enter()
        return _define(graph, primitive, operands, Storage(format, layout), space)
    finally:
        graph.leave()


def _define(
    graph: Graph, primitive: Primitive, operands: list[object], result: Storage, space: Layout
) -> Storage:
    if not isinstance(primitive, Routine):
        return graph.define(primitive, operands, result, space)
    if primitive.is_prompt and graph.is_idle():
        result.buffer = _called_at_once(graph, primitive, operands)
    if result.buffer is None:
        graph.define(primitive, operands, result, space)
        if len(operands) > limits.MANY_OPERANDS or _is_large(graph, result, operands):
            graph.run_now(result)  # nothing fuses with it, and it may not fit
    return result


def _called_at_once(graph: Graph, routine: Routine, operands: list[object]) -> object:
    """The result's buffer, or None if an operand is not stored."""
    views: list[View] = []
    is_shared = False
    for x in operands:
        if isinstance(x, Window):
            storage = x._storage
            if storage.buffer is None:
                return None
            views.append(View(storage.buffer, storage.format.dtype, x._layout, x._offset))
            is_shared = is_shared or storage.sharing != 0
    buffer = routine.call(graph.engine, views, operands[-1]).buffer
    if is_shared:
        graph.engine.submit()
    return buffer


def _is_large(graph: Graph, result: Storage, operands: list[object]) -> bool:
    largest = result.byte_count
    for x in operands:
        if isinstance(x, Window) and x._storage.buffer is None:
            largest = max(largest, x._storage.byte_count)
    return largest > graph.costs.cached_bytes


def reduce(graph: Graph, primitive: Reduce, operands: list[object], layout: Layout) -> Storage:
    first = operands[0]
    assert isinstance(first, Window)
    space = _layout.like(first._layout)
    return bind(graph, primitive, operands, primitive.formats[-1], layout, space)


def write(graph: Graph, target: Window, primitive: Map, operands: list[object]) -> None:
    """Store an elementwise result in a view, having read all of the operands first."""
    if tracking.follows(target) or tracking.follows_any(operands):
        tracking.TRACKING.recorder.write(graph, target, primitive, operands)
    else:
        write_untracked(graph, target, primitive, operands)


def write_untracked(graph: Graph, target: Window, primitive: Map, operands: list[object]) -> None:
    try:
        graph.enter()
        if not (target._layout.size == 1 and _write_number(graph, target, primitive, operands)):
            _write(graph, target, primitive, operands)
    finally:
        graph.leave()


def _write_number(graph: Graph, target: Window, primitive: Map, operands: list[object]) -> bool:
    storage = target._storage
    if (number := _evaluated(graph, primitive, operands)) is None:
        return False
    if storage.number is not None:
        storage.number = number  # what read it has the old number itself
    elif graph.is_unread(storage):
        buffer: Any = storage.buffer
        buffer[target._offset] = number
    else:
        return False
    storage.finding = None
    return True


def _write(graph: Graph, target: Window, primitive: Map, operands: list[object]) -> None:
    storage, layout = target._storage, target._layout
    is_private = not (storage.sharing and storage.is_exposed())
    if is_private and layout.is_packed and layout.size == storage.layout.size:
        new = graph.define(primitive, operands, Storage(storage.format, layout), layout)
        return graph.replace(storage, new)
    overlaps = _overlaps(target, primitive, operands)
    if is_private and storage.byte_count >= graph.costs.rebuilt_bytes:
        if _rebuild(graph, target, primitive, operands, overlaps):
            return None
    if overlaps:
        own = _layout.like(layout)
        draft = graph.define(primitive, operands, Storage(storage.format, own), own)
        primitive, operands = copy_as(storage.format.dtype), [window(draft, own, 0)]
    if graph.record_write(target, primitive, operands):
        graph.run_now(storage)
    return None


def _overlaps(target: Window, primitive: Map, operands: list[object]) -> bool:
    """Whether an element could be read after it has been written."""
    layout, offset = target._layout, target._offset
    for x in operands:
        if isinstance(x, Window) and x._storage is target._storage:
            read = _layout.spread(primitive.name, x._layout, layout)
            if geometry.may_overlap_in_part(layout, offset, read, x._offset):
                return True
    return False


def _rebuild(
    graph: Graph, target: Window, primitive: Map, operands: list[object], overlaps: bool
) -> bool:
    """Write into a new buffer and copy the rest, if that saves a pass or the old has none yet."""
    storage, whole = target._storage, target._storage.layout
    is_read = overlaps or graph.tape.reads_overlapping(target) or parking.is_read(storage)
    borders = None
    if 2 * target._layout.size >= whole.size and (is_read or storage.buffer is None):
        borders = geometry.complement(target._layout, target._offset, whole)
    if borders is None and storage.buffer is not None:
        return False
    new, copy = graph.allocate(storage.format, whole), copy_as(storage.format.dtype)
    for layout, offset in [(whole, 0)] if borders is None else borders:
        graph.record_write(window(new, layout, offset), copy, [window(storage, layout, offset)])
    if graph.record_write(window(new, target._layout, target._offset), primitive, operands):
        graph.run_now(new)
    graph.replace(storage, new)
    return True


def assemble(graph: Graph, whole: Storage, pieces: list[tuple[Window, Layout, int]]) -> None:
    """Copy each piece into its place in a new storage. Neighbours may share a kernel."""
    if tracking.follows_any([piece[0] for piece in pieces]):
        tracking.TRACKING.recorder.assemble(graph, whole, pieces)
    else:
        assemble_untracked(graph, whole, pieces)


def assemble_untracked(
    graph: Graph, whole: Storage, pieces: list[tuple[Window, Layout, int]]
) -> None:
    copy = copy_as(whole.format.dtype)
    with graph.engine.lock:
        graph.run_if_due()
        for piece, layout, offset in pieces:
            if graph.tape.weight >= limits.HARD_WEIGHT:
                graph.flush([])
            if graph.record_write(window(whole, layout, offset), copy, [piece]):
                graph.run_now(whole)


def computed(graph: Graph, x: Window, in_place: bool = False) -> View:
    """The elements, for reading.

    A small part of a large pending result is computed alone, in a layout of its own, unless it is
    wanted ``in_place``.
    """
    storage, layout, offset = x._storage, x._layout, x._offset
    if not layout.size:
        return graph.engine.empty(layout.shape, storage.format.dtype)
    with graph.engine.lock:
        is_large = storage.buffer is None and storage.byte_count > graph.costs.small_bytes
        if is_large and not in_place and layout.size * limits.SLIVER < storage.layout.size:
            distinct = _layout.unbroadcast(layout)
            part: list[object] = [window(storage, distinct, offset)]
            own, format = _layout.like(distinct), storage.format
            storage = untracked(graph, copy_as(format.dtype), part, format, own, own)
            layout, offset = _layout.spread("", own, layout), 0
        return View(graph.buffer(storage), storage.format.dtype, layout, offset)


def element(graph: Graph, storage: Storage, offset: int) -> Storage:
    """A copy of one element, which does not keep a large array alive."""
    if graph.is_host and not tracking.is_tracked(storage):
        return known(storage.format, item(graph, storage, offset))
    format, source = storage.format, window(storage, ELEMENT, offset)
    with graph.engine.lock:
        copy = bind(graph, copy_as(format.dtype), [source], format, ELEMENT, ELEMENT)
        graph.note_element(copy, source)
        return copy


def item(graph: Graph, storage: Storage, offset: int) -> object:
    """One element of a CPU storage."""
    if (number := graph.element_at_hand(storage, offset)) is not None:
        return number
    buffer, _, _, offset = computed(graph, window(storage, ELEMENT, offset))
    return buffer.item(offset)
