"""Large results that wait off the tape, so that they fuse with what reads them later."""

from __future__ import annotations

from typing import final

from .costs import HARD_WEIGHT
from .storage import Definition, Storage, Window
from .tape import Tape
from .trace import Node, Trace
from .weak_list import WeakList


def record(tape: Tape, storage: Storage, definition: Definition) -> None:
    tape.note_line(definition.line)
    tape.define(storage, definition.primitive, definition.operands, definition.space)


def resume(tape: Tape, wanted: Storage) -> None:
    """Put a parked result back on the tape, after the parked results that it reads.

    If a signal handler goes on with another tape meanwhile, the rest stays parked.
    """
    waiting = [wanted]
    while waiting and tape.recovered_at is None:
        storage = waiting[-1]
        definition = storage.definition
        if definition is None:
            waiting.pop()
        elif parked := [one for one in definition.sources() if one.definition is not None]:
            waiting += parked
        elif storage.definition is definition:
            tape.is_recording = True  # so that no handler resumes it on this tape too
            record(tape, storage, definition)
            if tape.recovered_at is None:
                storage.definition = None


def resume_while_room(tape: Tape, wanted: list[Storage]) -> bool:
    """Whether all of those that are parked found room on the tape."""
    for storage in wanted:
        if storage.definition is not None:
            if tape.weight >= HARD_WEIGHT:
                return False
            resume(tape, storage)
    return True


def bound_by_writes(trace: Trace, nodes: list[Node]) -> list[Node]:
    """Those that cannot be parked: the writes, and what has to run before them."""
    is_written, is_needed = [False] * len(trace.slots), [False] * len(trace.slots)
    found = []
    for node in reversed(nodes):
        target, sources = trace.target_of(node), [trace.reads[read].slot for read in node.reads]
        is_written[target] |= node.is_write
        if is_written[target] or is_needed[target] or any(is_written[slot] for slot in sources):
            found.append(node)
            for slot in sources:
                is_needed[slot] = True
    return found[::-1]


def windows_on(storage: Storage) -> list[Window]:
    """Through which parked results and derivatives will read it."""
    readers = storage.parked_readers
    if readers is None:
        return []
    operands = [x for reader in readers.alive() for x in reader.operands]
    return [x for x in operands if isinstance(x, Window) and x._storage is storage]


def is_read(storage: Storage) -> bool:
    return storage.parked_readers is not None and bool(windows_on(storage))


@final
class Parked:
    """The parked results of one graph."""

    def __init__(self) -> None:
        self._results: WeakList[Storage] = WeakList()

    def add(self, storage: Storage, definition: Definition) -> None:
        self._results.append(storage)
        for source in definition.sources():
            definition.follow(source)

    def outermost(self) -> list[Storage]:
        """Those that no other reads."""
        parked = {one: one.definition for one in self._results.alive() if one.definition}
        read = {source for definition in parked.values() for source in definition.sources()}
        return [one for one in parked if one not in read]
