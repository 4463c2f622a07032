"""Writes, ordered so that no pending expression sees them. Callers hold the engine's lock."""

from __future__ import annotations

from .. import _layout
from .._engines.engine import Buffer, View
from .._kernels.operation import Operation, conversion
from .._layout import Layout
from .fusion import BYTE_COST, Fusion, are_computed, run_step
from .graph import Graph
from .nodes import Node, Ref, Storage, dependents
from .storing import keep_worthwhile

_REBUILT_BYTES = 1 << 18  # below this, one more pass costs less than a kernel for each border
_JOINT_PIECES = 9  # of one shape, that one kernel stores


def detach(storage: Storage, spared: Node | None = None) -> Buffer:
    """The storage's buffer, once nothing pending but ``spared`` reads it."""
    graph, node, storage.fact = storage.graph, storage.node, None
    if node.op is not None:
        graph.evaluate([node])
    if node.readers:
        waiting = [reader for reader in dependents([node]) if reader is not spared]
        if (
            sum(reader.byte_count for reader in waiting) > node.byte_count
            and not storage.is_exposed()
        ):
            storage.bind(graph.copy(node.whole())[0])
        else:
            graph.evaluate(waiting)
    graph.engine.will_overwrite(storage.node.buffer)
    return storage.node.buffer


def write(
    storage: Storage,
    layout: Layout,
    offset: int,
    op: Operation,
    args: tuple[Ref, ...],
    urgent: bool,
) -> None:
    """Store an elementwise result in a view. It is ``urgent`` if it reads exposed memory."""
    graph, old = storage.graph, storage.node
    is_private = not (storage.sharing and storage.is_exposed())
    if is_private and layout.is_packed and layout.size == old.layout.size:
        new = graph.defer(op, args, layout)
        if urgent:
            graph.evaluate([new])
        storage.bind(new)
        return
    if old.op is None and are_computed(args, other_than=old):
        return run_step(graph.engine, op, args, [detach(storage)], layout, offset)
    source, source_layout, _ = args[0]
    is_plain = op is conversion(old.dtype) and source is not None and source.dtype is old.dtype
    # The caller still names a right side that is about to be dropped, so it is not stored twice.
    assigned = source if is_plain and source_layout is source.layout and source is not old else None
    value = args[0] if is_plain else graph.defer(op, args, _layout.align("", layout)[0]).whole()
    borders = None
    if is_private and 2 * layout.size >= old.layout.size and old.byte_count >= _REBUILT_BYTES:
        borders = _layout.complement(layout, offset, old.layout)
    if borders is not None and (old.op is not None or _is_much_read(storage, assigned, borders)):
        return _rebuild(storage, [(value, layout, offset)], borders)
    detach(storage, assigned)
    target = storage.node
    fusion, number = graph.fused(value)
    if _overlaps(fusion, target, layout, offset):
        if borders is not None:
            return _rebuild(storage, [(value, layout, offset)], borders)
        if assigned is not None:
            graph.evaluate([assigned])
        fusion, number = graph.fused(value if assigned is not None else graph.copy(value))
    fusion.store(number, (target.buffer, layout, offset))
    keep_worthwhile(fusion, value[1], [value[0]])
    is_stale = assigned is not None and assigned.op is not None and assigned in dependents([target])
    graph.run(fusion)
    if is_stale and assigned is not None and (name := assigned.name()) is not None:
        name.bind(graph.defer(op, ((target, layout, offset),), assigned.layout))
    graph.evaluate([node for node in fusion.overdue if node.name() is not None])


def _is_much_read(storage: Storage, spared: Node | None, borders: list[tuple[Layout, int]]) -> bool:
    """Whether storing what still reads a storage costs more than copying the borders of a box."""
    waiting = sum([r.byte_count for r in dependents([storage.node]) if r is not spared])
    copied = sum([layout.size for layout, _ in borders]) * storage.node.dtype.itemsize
    return (waiting - copied) * 2 * BYTE_COST > len(borders) * storage.graph.engine.launch_cost


def _overlaps(fusion: Fusion, target: Node, layout: Layout, offset: int) -> bool:
    """Whether the program could read an element of ``target`` after writing it."""
    return target in fusion.tables or any(
        node is target
        and (read is not layout or start != offset)
        and start + read.low <= offset + layout.high
        and offset + layout.low <= start + read.high
        for node, read, start in fusion.leaves
    )


def assemble(graph: Graph, whole: View, pieces: list[tuple[Ref, Layout, int]]) -> Node:
    """Compute each piece straight into its place in a new buffer."""
    alike: dict[Layout, list[tuple[Ref, int]]] = {}
    for ref, layout, offset in pieces:
        alike.setdefault(layout, []).append((ref, offset))
    for layout, waiting in alike.items():
        # A few pieces, or interleaved ones, share a kernel: they often share operands too.
        is_joint = len(waiting) <= _JOINT_PIECES or 1 not in layout.strides
        waiting.reverse()
        while waiting:
            ref, offset = waiting.pop()
            if not (is_joint and waiting) and ref[0].op is None:
                copy = conversion(whole.dtype)
                run_step(graph.engine, copy, (ref,), [whole.buffer], layout, offset)
                continue
            fusion, number = graph.fused(ref)
            fusion.store(number, (whole.buffer, layout, offset))
            taken = [ref[0]]
            while is_joint and waiting and len(taken) < _JOINT_PIECES:
                if (numbers := fusion.try_add([waiting[-1][0]], 1)) is None:
                    break
                other, offset = waiting.pop()
                fusion.store(numbers[0], (whole.buffer, layout, offset))
                taken.append(other[0])
            keep_worthwhile(fusion, ref[1], taken)
            graph.run(fusion)
            graph.evaluate(fusion.overdue)
    return graph.computed(whole)


def _rebuild(
    storage: Storage, pieces: list[tuple[Ref, Layout, int]], borders: list[tuple[Layout, int]]
) -> None:
    """Write into a new buffer and copy the rest, which leaves the old one to its readers."""
    graph, old = storage.graph, storage.node
    whole = View(graph.engine.allocate(old.layout.size, old.dtype), old.dtype, old.layout)
    pieces += [((old, *border), *border) for border in borders]
    storage.bind(assemble(graph, whole, pieces))
