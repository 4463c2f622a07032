"""Profiles: what a block of code launched, compiled and waited for."""

from __future__ import annotations

import contextlib
import time
from typing import Self

from .._core import devices
from .._core.graph import Graph
from .._core.storage import Storage
from .._core.trace import RENT_UNIT
from .._engines import watching
from ..errors import DeviceUnavailableError, InvalidArgumentError
from .profile_report import ProfileRow, report

_MAX_FORCED_BYTES = 1 << 30  # a larger parked result may be a broadcast that only fits when fused


def _due(graph: Graph, only_unused: bool) -> list[Storage]:
    """Parked results to store. Those that they read fuse with them, or are due next."""
    limit = min(_MAX_FORCED_BYTES, graph.costs.max_bytes)
    fitting = [one for one in graph.parked.outermost() if one.byte_count <= limit]
    return [one for one in fitting if one.rent < RENT_UNIT or not only_unused]


def _finish_pending_work(only_unused: bool) -> None:
    """``only_unused`` leaves the parked results that other kernels have computed on their way."""
    for graph in devices.opened():
        with contextlib.suppress(DeviceUnavailableError), graph.engine.lock:
            graph.flush([])
            while due := _due(graph, only_unused):
                for storage in due:
                    graph.flush([storage])
            graph.engine.synchronize()


class Profile:
    """The kernels, compiling, waits and transfers of a ``with`` block. Get one from `profile`."""

    def __init__(self) -> None:
        self._totals: watching.Totals = {}
        self._start: float | None = None
        self._seconds = 0.0

    def __enter__(self) -> Self:
        if self._start is not None:
            raise InvalidArgumentError("profile", "it is already open; make another to nest")
        _finish_pending_work(only_unused=False)
        self._start = time.perf_counter()
        watching.WATCHER.open(self._totals)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:  # an error or Ctrl-C must not wait for more work
                _finish_pending_work(only_unused=True)
        finally:
            watching.WATCHER.close(self._totals)
            self._seconds, self._start = self.seconds, None

    @property
    def seconds(self) -> float:
        """How long it has been open. Entering it again adds to this and to the rows."""
        return self._seconds + (0.0 if self._start is None else time.perf_counter() - self._start)

    @property
    def rows(self) -> list[ProfileRow]:
        """Named tuples, slowest first: kind, device, operations, file, line, calls, seconds, bytes, emulated."""
        with watching.WATCHER.lock:
            rows = [ProfileRow.of(event, total) for event, total in list(self._totals.items())]
        return sorted(rows, key=lambda row: -row.seconds)

    def __repr__(self) -> str:
        return report(self.rows, self.seconds)


def profile() -> Profile:
    """A context manager that times each kernel, compilation, wait and transfer. Print it afterwards.

    It sees all threads and devices. Pending work is run when the block begins, uncounted, and again
    when it ends. The host waits for each GPU kernel, so the block runs slower than usual.

    >>> x = ones(1000)
    >>> with profile() as p:
    ...     total = float(sum(x * x))
    >>> [row.operations for row in p.rows if row.kind == "kernel"]
    [('multiply', 'sum')]
    """
    return Profile()
