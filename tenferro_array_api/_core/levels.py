"""Levels, the derivatives that are being taken, and which of them a thread sees."""

from __future__ import annotations

import itertools
import threading
from typing import Final, final

from mypy_extensions import mypyc_attr

_numbers: Final = itertools.count()


class Level:
    """One derivative. Those that open later have higher numbers, and lie inside it."""

    def __init__(self) -> None:
        self.number: Final[int] = next(_numbers)
        self.is_open = False


@mypyc_attr(acyclic=True, weakrefs=True)
class Track:
    """The mark of a level on a storage whose contents depend on that level's inputs."""

    def __init__(self, level: Level) -> None:
        self.level: Final = level


class _Sight(threading.local):
    hidden: tuple[range, ...] = ()


_SIGHT: Final = _Sight()


def is_seen(level: Level) -> bool:
    if not level.is_open:
        return False
    hidden: tuple[range, ...] = _SIGHT.hidden
    return not hidden or not any(level.number in numbers for numbers in hidden)


@final
class Hiding:
    """In its block this thread sees no level from ``first`` on, but for those that open there."""

    def __init__(self, first: Level | None = None) -> None:
        self._numbers = range(0 if first is None else first.number, next(_numbers))
        self._before: tuple[range, ...] = _SIGHT.hidden

    def __enter__(self) -> None:
        _SIGHT.hidden = (*self._before, self._numbers)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _SIGHT.hidden = self._before
