"""Heavy operations that run at their call, off the tape."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._engines import watching
from .._engines.engine import Engine, View

_Result = TypeVar("_Result")


def _bytes_in(value: object) -> int:
    if isinstance(value, View):
        return value.layout.distinct * value.dtype.itemsize
    return sum(map(_bytes_in, value)) if isinstance(value, list | tuple) else 0


def run(
    engine: Engine, name: str, routine: Callable[..., _Result], *arguments: object, more: int = 0
) -> _Result:
    """A profile counts it as one kernel, with the bytes of the views that it takes and gives.

    It may move so many ``more`` bytes.
    """
    if (watcher := watching.WATCH.watcher) is None:
        result = routine(*arguments)
        with engine.lock:
            engine.submit()  # outside code may share what it reads or writes
        return result
    event = watching.Event("kernel", engine.name, (name,), watching.calling_line())
    with watcher.timing(event, wait=engine.synchronize) as added:
        result = routine(*arguments)
        added.byte_count = _bytes_in((arguments, result)) + more
    return result
