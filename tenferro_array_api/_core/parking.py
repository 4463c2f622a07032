"""Large results that wait off the tape, so that they fuse with what reads them later."""

from __future__ import annotations

import operator
import weakref
from typing import final

from .costs import HARD_WEIGHT
from .storage import Definition, Storage, Window
from .tape import Tape
from .trace import Node, Trace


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


@final
class Parked:
    """Finds the parked readers of a storage. It keeps none of them alive."""

    def __init__(self) -> None:
        self._definitions: list[weakref.ref[Definition]] = []
        self._results: list[weakref.ref[Storage]] = []
        self._pruned_length = self._added = 0

    def add(self, storage: Storage, definition: Definition) -> None:
        if len(self._definitions) > 2 * self._pruned_length:
            # In one step, which loses none that a signal handler adds.
            self._definitions = list(filter(operator.call, self._definitions))
            self._results = [weakref.ref(one) for one in self._still_parked()]
            self._pruned_length = len(self._definitions)
        self._definitions.append(weakref.ref(definition))
        self._results.append(weakref.ref(storage))
        self._added += 1
        for source in definition.sources():
            source.has_parked_readers = True

    def _still_parked(self) -> dict[Storage, Definition]:
        alive = [found for one in self._results if (found := one()) is not None]
        return {one: one.definition for one in alive if one.definition is not None}

    def outermost(self) -> list[Storage]:
        """The parked results that no other reads."""
        parked = self._still_parked()
        read = {source for definition in parked.values() for source in definition.sources()}
        return [one for one in parked if one not in read]

    def windows_on(self, storage: Storage) -> list[Window]:
        if not storage.has_parked_readers:
            return []
        added = self._added
        alive = [found for one in self._definitions if (found := one()) is not None]
        operands = [x for definition in alive for x in definition.operands]
        windows = [x for x in operands if isinstance(x, Window) and x._storage is storage]
        if not windows and added == self._added:  # a signal handler may have parked one
            storage.has_parked_readers = False
        return windows
