"""Threads of one group working together. Every thread of the group must make these calls."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from .._dtypes import DType, bool_, integer, uint32
from . import element, ir
from .element import Element
from .ir import Value
from .reducers import choose

_SLOTS = 4  # values of one thread that cross between a pair of barriers


Combine: TypeAlias = Callable[[list[Element], list[Element]], Sequence[Element]]


def _as_word(x: Value) -> Value:
    """Of 4 or 8 bytes, so that all dtypes cross in two arrays, which fit any workgroup's memory."""
    return x.reinterpret(integer("u", x.dtype.itemsize)).to(integer("u", max(4, x.dtype.itemsize)))


def _from_word(word: Value, dtype: DType) -> Value:
    return word.to(integer("u", dtype.itemsize)).reinterpret(dtype)


def held_by(thread: Value, members: Sequence[Element]) -> list[Element]:
    """What another thread holds."""
    values, received = element.all_parts(members), []
    size, me = ir.group_size(), ir.thread_number()
    slots = max(1, min(_SLOTS, 1024 // size))
    for start in range(0, len(values), slots):
        batch = values[start : start + slots]
        words = [_as_word(value) for value in batch]
        places = [(ir.scratch(w.dtype, slots * size), n * size) for n, w in enumerate(words)]
        for (memory, base), word in zip(places, words):
            ir.store(memory, me + base, [word])
        ir.barrier()
        for (memory, base), value in zip(places, batch):
            received.append(_from_word(ir.load(memory, thread + base)[0], value.dtype))
        ir.barrier()
    return element.from_all_parts(received, members)


def exchange(members: Sequence[Element], distance: Value | int) -> list[Element]:
    """What the thread whose number differs in the bit ``distance`` holds."""
    if isinstance(distance, Value) or distance >= ir.target().shuffle_width:
        return held_by(ir.thread_number() ^ distance, members)
    received = [ir.shuffle_xor(value, distance) for value in element.all_parts(members)]
    return element.from_all_parts(received, members)


def in_any_thread(condition: Value, mask: Value | int = -1) -> Value:
    """Of the group, or at least of those whose numbers differ only in ``mask``."""
    is_near = isinstance(mask, int) and 0 <= mask < ir.target().shuffle_width
    if ir.target().has_votes:
        return ir.emit("vote", bool_, (condition,), "subgroup" if is_near else "group")
    if is_near:
        return combine_across([condition], lambda own, other: [own[0] | other[0]], mask)[0]
    flag, slot = ir.memory("shared", uint32, 1), ir.constant(0, uint32)
    with ir.when(ir.thread_number() == 0):
        ir.store(flag, slot, [slot])
    ir.barrier()
    with ir.when(condition):
        ir.store(flag, slot, [slot + 1])
    ir.barrier()
    return ir.load(flag, slot)[0] != 0


def distances(mask: Value | int, below: int = 0) -> Iterator[int]:
    """Each bit of ``mask``, lowest first. For a traced mask the loop's body is conditional."""
    for bit in range((below or ir.group_size()).bit_length() - 1):
        if isinstance(mask, Value):
            with ir.when((mask & 1 << bit) != 0):
                yield 1 << bit
        elif mask & 1 << bit:
            yield 1 << bit


def looped_distances(mask: Value | int) -> Iterator[Value]:
    """The same from one loop in the kernel, for a body that is too long to repeat."""
    with ir.count(0, ir.constant(ir.group_size().bit_length() - 1, uint32)) as bit:
        distance = bit.like(1) << bit
        with ir.when((distance & mask) != 0):
            yield distance


def combine_across(
    members: Sequence[Element], combine: Combine, mask: Value | int, below: int = 0
) -> list[Element]:
    """Combine among the threads whose numbers differ only in ``mask``, which may be ``below`` a bound.

    All get the same result, if ``combine`` commutes.
    """
    return combine_at(members, combine, distances(mask, below))


def combine_at(
    members: Sequence[Element], combine: Combine, steps: Iterable[Value | int]
) -> list[Element]:
    """With the thread at each of these distances in turn."""
    cells = [element.Cell(member) for member in members]
    for distance in steps:
        own = [cell.get() for cell in cells]
        for cell, member in zip(cells, combine(own, exchange(own, distance))):
            cell.set(member)
    return [cell.get() for cell in cells]


def combine_neighbours(
    members: Sequence[Element], combine: Combine, mask: Value | int
) -> list[Element]:
    """`combine_across` for a mask of the lowest bits, with one trip through shared memory."""
    width, size, me = ir.target().shuffle_width, ir.group_size(), ir.thread_number()
    if not width < size <= width * width or (isinstance(mask, int) and mask < 2 * width):
        return combine_across(members, combine, mask)
    cells = [element.Cell(member) for member in combine_across(members, combine, mask, width)]
    with ir.when(mask >= width if isinstance(mask, Value) else None):
        # A subgroup's threads now agree, so each can stand for another subgroup.
        far = mask // width
        own = held_by(me ^ ((me // width ^ me) & far) * width, [cell.get() for cell in cells])
        for cell, member in zip(cells, combine_across(own, combine, far, size // width)):
            cell.set(member)
    return [cell.get() for cell in cells]


def combine_apart(
    terms: Sequence[Sequence[Element]], combine: Combine, distances: Iterable[int]
) -> Sequence[Element]:
    """Combine each of 2**k terms across the ``distances``, with about one exchange for each.

    A thread ends with one of them: that which its bits at the first k distances number.
    ``combine`` must commute.
    """
    for distance in distances:
        is_upper, kept, sent = (ir.thread_number() & distance) != 0, terms, terms
        if len(terms) > 1:
            kept = [choose(is_upper, b, a) for a, b in zip(terms[::2], terms[1::2])]
            sent = [choose(is_upper, a, b) for a, b in zip(terms[::2], terms[1::2])]
        terms = [combine(list(own), exchange(other, distance)) for own, other in zip(kept, sent)]
    return terms[0]


def sum_across(members: Sequence[Element], mask: Value | int) -> list[Element]:
    return combine_across(members, lambda own, other: [a + b for a, b in zip(own, other)], mask)


@contextlib.contextmanager
def after_all_groups(count: Value) -> Iterator[None]:
    """A block that the last group to arrive runs, in the place of each of so many groups in turn.

    It sees all that the others wrote before. The target's groups must cooperate.
    """
    with ir.when(ir.emit("last_group", bool_, ())), ir.count(0, count) as number:
        ir.current().group = number
        yield
        ir.barrier()
    ir.current().group = None
