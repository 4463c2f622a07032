"""Threads of one group working together. Every thread of the group must make these calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from .._dtypes import uint32
from . import element, ir
from .element import Element
from .ir import Value

_SLOTS = 4  # values of one thread that cross between a pair of barriers


def exchange(members: Sequence[Element], distance: int) -> list[Element]:
    """What the thread whose number differs in the bit ``distance`` holds."""
    values = [part for member in members for part in element.parts(member)]
    if distance < ir.target().shuffle_width:
        received = [ir.shuffle_xor(value, distance) for value in values]
    else:
        size, me, received = ir.group_size(), ir.thread_number(), []
        slots = max(1, min(_SLOTS, 1024 // size))
        for start in range(0, len(values), slots):
            batch = values[start : start + slots]
            places = [(ir.scratch(v.dtype, slots * size), n * size) for n, v in enumerate(batch)]
            for (memory, base), value in zip(places, batch):
                ir.store(memory, me + base, [value])
            ir.barrier()
            received += [ir.load(memory, (me ^ distance) + base)[0] for memory, base in places]
            ir.barrier()
    parts = iter(received)
    return [element.from_parts([next(parts) for _ in element.parts(m)]) for m in members]


def in_any_thread(condition: Value) -> Value:
    flag, slot = ir.memory("shared", uint32, 1), ir.constant(0, uint32)
    with ir.when(ir.thread_number() == 0):
        ir.store(flag, slot, [slot])
    ir.barrier()
    with ir.when(condition):
        ir.store(flag, slot, [slot + 1])
    ir.barrier()
    return ir.load(flag, slot)[0] != 0


def distances(mask: Value | int) -> Iterator[int]:
    """Each bit of ``mask``, lowest first. For a traced mask the loop's body is conditional."""
    for bit in range(ir.group_size().bit_length() - 1):
        if isinstance(mask, Value):
            with ir.when((mask & 1 << bit) != 0):
                yield 1 << bit
        elif mask & 1 << bit:
            yield 1 << bit


def combine_across(
    members: Sequence[Element],
    combine: Callable[[list[Element], list[Element]], Sequence[Element]],
    mask: Value | int,
) -> list[Element]:
    """Combine among the threads whose numbers differ only in ``mask``.

    All get the same result, if ``combine`` commutes.
    """
    cells = [element.Cell(member) for member in members]
    for distance in distances(mask):
        own = [cell.get() for cell in cells]
        for cell, member in zip(cells, combine(own, exchange(own, distance))):
            cell.set(member)
    return [cell.get() for cell in cells]


def sum_across(members: Sequence[Element], mask: Value | int) -> list[Element]:
    return combine_across(members, lambda own, other: [a + b for a, b in zip(own, other)], mask)
