"""A single number comes back without a copy: the kernel before it writes it to the host's memory.

Each word arrives in one store with the request's stamp, so the host only has to look for that.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable

import cupy

from .launches import Launcher

_MAX_BYTES = 16
_REQUEST = struct.Struct("<QQII")
_LOOKS = 1000  # some 50 µs, after which asking the driver adds little


class Reports:
    def __init__(self, launcher: Launcher, wait: Callable[[], None]) -> None:
        self._launcher, self._wait = launcher, wait
        self._pinned = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(2 * _MAX_BYTES), 0)
        self._halves = memoryview(self._pinned).cast("B").cast("I")
        self._halves[1::2] = memoryview(bytes(_MAX_BYTES)).cast("I")
        self._stamps = itertools.count()

    def read(self, address: int, size: int) -> bytes | None:
        """Of one aligned element. None if no launch was waiting, or a signal handler came between."""
        skipped, stamp = address % 4, next(self._stamps) % (2**32 - 1) + 1
        words, halves = (size + 3) // 4, self._halves
        request = _REQUEST.pack(self._pinned.ptr, address - skipped, stamp, words)
        if not self._launcher.submit_with_report(request):
            return None
        for _ in range(_LOOKS):
            if halves[1] == stamp:
                break
        stamps, expected = halves[1 : 2 * words : 2], [stamp] * words
        if stamps.tolist() != expected:
            self._wait()
        found = halves[: 2 * words : 2].tobytes()
        return found[skipped : skipped + size] if stamps.tolist() == expected else None
