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
        self.has_filled_tape = False  # so it cannot be planned as a whole
        self.is_backward_pass = False  # which marks nothing, and lets go of what was kept for it

    def open(self) -> None:
        OPEN.append(self)
        self.is_open = True

    def close(self) -> None:
        """What it marked are ordinary arrays from now on."""
        self.is_open = False
        if self in OPEN:
            OPEN.remove(self)


OPEN: Final[list[Level]] = []  # of all threads


@mypyc_attr(acyclic=True, weakrefs=True)
class Track:
    """The mark of a level on a storage whose contents depend on that level's inputs."""

    def __init__(self, level: Level) -> None:
        self.level: Final = level


_SIGHT: Final = threading.local()


def _hidden() -> tuple[range, ...]:
    """The numbers of the levels that this thread does not see."""
    hidden: tuple[range, ...] = _SIGHT.__dict__.get("hidden", ())
    return hidden


def is_seen(level: Level) -> bool:
    if not level.is_open:
        return False
    return not any(level.number in numbers for numbers in _hidden())


@final
class Hiding:
    """In its block this thread sees no level from ``first`` on, but for those that open there."""

    def __init__(self, first: Level | None = None) -> None:
        self._numbers = range(0 if first is None else first.number, next(_numbers))
        self._before = _hidden()

    def __enter__(self) -> None:
        _SIGHT.hidden = (*self._before, self._numbers)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _SIGHT.hidden = self._before
