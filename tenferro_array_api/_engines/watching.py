"""Where kernels, compilers, transfers and waits report to a profile. Without one they only look."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeAlias

_PACKAGE: Final = __name__.partition(".")[0]


class Event(NamedTuple):
    kind: str  # kernel, compile, wait, to host or to device
    device: str
    operations: tuple[str, ...]
    line: str
    emulated: tuple[str, ...] = ()  # the dtypes that a kernel computed as pairs of words


@dataclass
class Total:
    calls: int = 0
    seconds: float = 0.0
    byte_count: int = 0


Totals: TypeAlias = dict[Event, Total]


class _Place:
    """Of one thread among the events that it is timing."""

    def __init__(self) -> None:
        self.counted = 0.0  # seconds so far, so that an event can leave out those inside it
        self.kernel: Event | None = None
        self.emulated: set[str] = set()  # by the launches of that kernel


class Watcher:
    """Adds each event to the totals of every open profile."""

    def __init__(self) -> None:
        self._open: list[Totals] = []
        self._thread = threading.local()
        self.lock: Any = threading.RLock()

    def open(self, totals: Totals) -> None:
        with self.lock:
            self._open = [*self._open, totals]
            WATCH.watcher = self

    def close(self, totals: Totals) -> None:
        with self.lock:
            self._open = [other for other in self._open if other is not totals]
            WATCH.watcher = self if self._open else None

    @contextlib.contextmanager
    def timing(
        self,
        event: Event,
        byte_count: int = 0,
        wait: Callable[[], None] = lambda: None,
        calls: int = 1,
    ) -> Iterator[Total]:
        """The block may amend what it adds. Only a wait's time includes the events inside it."""
        place = self._place()
        outer, added = place.kernel, Total(calls, 0.0, byte_count)
        if event.kind == "kernel":
            place.emulated = set()
        if event.kind == "compile" and outer is not None:
            event = Event(event.kind, event.device, outer.operations, outer.line)
        start, counted = time.perf_counter(), place.counted
        try:
            place.kernel = event if event.kind == "kernel" else outer
            yield added
            wait()
        finally:
            place.kernel, added.seconds = outer, time.perf_counter() - start
        if event.kind != "wait":
            added.seconds -= place.counted - counted
            place.counted += added.seconds
        if event.kind == "kernel":
            event = event._replace(emulated=tuple(sorted(place.emulated)))
        self._add(event, added)

    def note_emulated(self, names: tuple[str, ...]) -> None:
        self._place().emulated.update(names)

    def _place(self) -> _Place:
        place: _Place = self._thread.__dict__.setdefault("place", _Place())
        return place

    def _add(self, event: Event, added: Total) -> None:
        with self.lock:
            for totals in self._open:
                total = totals.setdefault(event, Total())
                total.calls += added.calls
                total.seconds += added.seconds
                total.byte_count += added.byte_count


class Watch:
    def __init__(self) -> None:
        self.watcher: Watcher | None = None  # while a profile is open


WATCH: Final = Watch()
WATCHER: Final = Watcher()
_UNWATCHED: Final = contextlib.nullcontext()


def calling_line() -> str:
    """The innermost line of source outside this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        _PACKAGE,
        "contextlib",
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def timing(
    kind: str, device: str, byte_count: int = 0, calls: int = 1
) -> contextlib.AbstractContextManager[object]:
    if (watcher := WATCH.watcher) is None:
        return _UNWATCHED
    return watcher.timing(Event(kind, device, (), calling_line()), byte_count, calls=calls)
