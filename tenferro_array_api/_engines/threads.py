"""Work on other threads, which signal handlers never interrupt.

Python runs a handler on the main thread between any two calls. There it could find a library's
state half changed, and what it raises inside one of that library's finalizers would be dropped.
Only C primitives are used here, as those of `threading` have the same weaknesses.
"""

from __future__ import annotations

import _thread
import atexit
import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

_SIGNAL_CHECK_SECONDS = 0.1  # not every signal wakes a thread that waits for a lock
_unfinished: set[Job] = set()


class Job:
    """One call. It runs to its end even if nobody waits for it any more."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call: Any = function, arguments
        self._value: Any = None
        self._errors: list[BaseException] = []
        self._is_done = False
        self._running = _thread.allocate_lock()
        self._running.acquire()

    def run(self) -> None:
        try:
            self._value = self._call[0](*self._call[1])
        except BaseException as error:
            self._errors.append(error)
        self._call, self._is_done = None, True
        self._running.release()

    def wait(self) -> None:
        while not self._is_done:
            self._running.acquire(timeout=_SIGNAL_CHECK_SECONDS)

    def result(self) -> Any:
        self.wait()
        if self._errors:
            raise self._errors.pop()
        value, self._value = self._value, None
        return value


def try_start(function: Callable[..., object], *arguments: Any) -> bool:
    """Whether a thread could be started, which it cannot at shutdown or without memory."""
    if sys.is_finalizing():
        return False
    try:
        _thread.start_new_thread(function, arguments)
    except RuntimeError:
        return False
    return True


def started(function: Callable[..., Any], *arguments: Any) -> Job:
    """On a thread of its own, or else on this one."""
    job = Job(function, *arguments)
    if not try_start(run_counted, job):
        job.run()
    return job


@functools.cache
def imported(name: str) -> Any:
    """A module that is loaded late. A handler on the importing thread would find it half made."""
    return started(importlib.import_module, name).result()


def run_counted(job: Job) -> None:
    _unfinished.add(job)
    job.run()
    _unfinished.discard(job)


def _finish_all() -> None:
    """A job that an interrupt left behind may be inside a library, and hold its locks."""
    for job in list(_unfinished):
        job.wait()


atexit.register(_finish_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_all, after_in_child=_unfinished.clear)
