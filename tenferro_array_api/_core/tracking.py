"""Where operations on values that are being differentiated turn off, to be recorded for that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, TypeVar, final

from .._dtypes import Format
from .._layout import Layout
from ..errors import DroppedGradientError
from .graph import Graph
from .levels import OPEN, is_seen
from .primitive import Map
from .storage import Storage, Window

_Results = TypeVar("_Results")


class Recorder:
    """Each method carries an operation out, and tells the levels that follow its operands."""

    def map(
        self, graph: Graph, primitive: Map, given: list[object], format: Format, layout: Layout
    ) -> Storage:
        raise NotImplementedError

    def write(self, graph: Graph, window: Window, primitive: Map, given: list[object]) -> None:
        raise NotImplementedError

    def assemble(
        self, graph: Graph, whole: Storage, pieces: list[tuple[Window, Layout, int]]
    ) -> None:
        raise NotImplementedError

    def call(
        self, name: str, compute: Callable[[], object], given: Sequence[Window], options: object
    ) -> object:
        raise NotImplementedError

    def note_missing(self, graph: Graph, name: str, given: list[object], result: Storage) -> None:
        """Of a reduction or a routine that did not come through `derived`."""
        raise NotImplementedError

    def scatter(self, request: object) -> None:
        raise NotImplementedError


@final
class _Tracking:
    def __init__(self) -> None:
        self.recorder = Recorder()  # the real one is written on arrays, far above this layer


TRACKING: Final = _Tracking()


def is_tracked(storage: Storage) -> bool:
    """Whether a level that this thread sees follows its contents."""
    if storage.origin is not None:
        return is_tracked(storage.origin.storage)
    if storage.tracks is not None:
        for track in storage.tracks:
            if is_seen(track.level):
                return True
    return False


def follows(x: object) -> bool:
    return bool(OPEN) and isinstance(x, Window) and is_tracked(x._storage)


def follows_any(operands: list[object]) -> bool:
    if OPEN:
        for x in operands:
            if follows(x):
                return True
    return False


def derived(
    name: str, compute: Callable[[], _Results], operands: Sequence[Window], *options: object
) -> _Results:
    """``compute()`` as one step, whose derivative is the rule of that name, whatever its own steps.

    It gives a new tensor or a list of them, and reads no differentiated value but ``operands``.
    """
    return TRACKING.recorder.call(name, compute, operands, options)  # type: ignore[return-value]


def require_untracked(op: str, x: Window) -> None:
    """Before contents leave the arrays, where no derivative could follow them."""
    if follows(x):
        message = (
            "this value is being differentiated, and its gradient would be lost outside "
            "the array; keep it an array, or pass it through stop_gradient first"
        )
        raise DroppedGradientError(op, message)
