"""Where kernels, compilers, transfers and waits report to a profile. Without one they only look."""

from __future__ import annotations

import collections
import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

_PACKAGE: Final = __name__.partition(".")[0]


class Event(NamedTuple):
    kind: str  # kernel, compile, wait, to host or to device
    device: str
    operations: tuple[str, ...]
    line: str


@dataclass
class Total:
    calls: int = 0
    seconds: float = 0.0
    byte_count: int = 0


class Watcher:
    def __init__(self) -> None:
        self.totals: dict[Event, Total] = collections.defaultdict(Total)
        self._counted = 0.0  # seconds so far, so that an event can leave out those inside it

    @contextlib.contextmanager
    def timing(
        self, event: Event, byte_count: int = 0, wait: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        start, counted = time.perf_counter(), self._counted
        yield
        wait()
        own = time.perf_counter() - start - (self._counted - counted)
        self._counted += own
        total = self.totals[event]
        total.calls += 1
        total.seconds += own
        total.byte_count += byte_count


class Watch:
    def __init__(self) -> None:
        self.watcher: Watcher | None = None


WATCH: Final = Watch()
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


def timing(kind: str, device: str, byte_count: int = 0) -> contextlib.AbstractContextManager[None]:
    if (watcher := WATCH.watcher) is None:
        return _UNWATCHED
    return watcher.timing(Event(kind, device, (), calling_line()), byte_count)
