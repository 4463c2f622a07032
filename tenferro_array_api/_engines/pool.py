"""A pool of device memory in size classes."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import Any

from ..errors import OutOfMemoryError
from .cache import CacheStats

_SMALLEST_BLOCK = 256


class Lease:
    """A block of memory, which goes back to its pool when nothing refers to this."""

    __slots__ = ("__array_interface__", "block", "capacity", "host_copy", "pool")
    __array_interface__: dict[str, Any]

    def __init__(self, pool: Pool, block: Any, capacity: int) -> None:
        self.pool, self.block, self.capacity = pool, block, capacity
        self.host_copy: Any = None

    def __del__(self) -> None:
        self.pool.give_back(self.block, self.capacity)


class Pool:
    """Keeps up to ``limit`` bytes of free blocks. ``create`` raises MemoryError when it fails."""

    def __init__(self, device: str, create: Callable[[int], Any], limit: int, largest: int) -> None:
        self._device, self._create, self._limit, self._largest = device, create, limit, largest
        self.lock = threading.RLock()
        self._free: dict[int, list[Any]] = {}  # by capacity, least recently returned first
        # A lease that dies in a reference cycle would otherwise have its block finalised with it.
        self._lent: dict[int, Any] = {}
        self._retained = self._hits = self._misses = self._evictions = 0
        self.bytes_in_use = 0
        self.on_eviction: Callable[[], None] = lambda: None

    def take(self, size: int) -> Lease:
        capacity = _SMALLEST_BLOCK
        if size > capacity:
            step = 1 << size.bit_length() >> 4 if size > 8 * capacity else capacity
            capacity = min(-(-size // step) * step, self._largest)
        with self.lock:
            if blocks := self._free.get(capacity):
                block = blocks.pop()
                self._retained -= capacity
                self._hits += 1
            else:
                block = self._create_or_retry(capacity)
                self._misses += 1
            self.bytes_in_use += capacity
            self._lent[id(block)] = block
            return Lease(self, block, capacity)

    def _create_or_retry(self, capacity: int) -> Any:
        try:
            return self._create(capacity)
        except MemoryError:
            gc.collect()
            self.trim(0)
        try:
            return self._create(capacity)
        except MemoryError:
            message = f"no room for {capacity:,} bytes beside the {self.bytes_in_use:,} in use"
            raise OutOfMemoryError("allocate", message, device=self._device) from None

    def give_back(self, block: Any, capacity: int) -> None:
        with self.lock:
            self.bytes_in_use -= capacity
            del self._lent[id(block)]
            if capacity > self._limit:
                self._evictions += 1
                self.on_eviction()
                return
            blocks = self._free[capacity] = self._free.pop(capacity, [])
            blocks.append(block)
            self._retained += capacity
            if self._retained > self._limit:
                self.trim(self._limit)

    def trim(self, size: int) -> None:
        with self.lock:
            for capacity, blocks in list(self._free.items()):
                while blocks and self._retained > size:
                    blocks.pop()
                    self._retained -= capacity
                    self._evictions += 1
                    self.on_eviction()

    def abandon(self) -> None:
        """Never free a block again, as a forked child must not call the parent's driver."""
        self._limit, self._free = 1 << 62, {0: [self._free]}
        self._retained = 0

    def set_limit(self, limit: int) -> None:
        self._limit = limit
        self.trim(limit)

    def stats(self) -> CacheStats:
        with self.lock:
            entries = sum(map(len, list(self._free.values())))
            return CacheStats(entries, self._retained, self._hits, self._misses, self._evictions)
