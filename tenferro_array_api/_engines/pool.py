"""A pool of device memory in size classes.

A signal handler may raise, or use the pool itself, after any call and at the end of any loop's
body. So each change of state is a run of statements that has no call but its last.
"""

from __future__ import annotations

import collections
import gc
import weakref
from collections.abc import Callable
from typing import Any

from mypy_extensions import mypyc_attr

from ..errors import OutOfMemoryError
from . import lifetimes
from .cache import CacheStats
from .locks import RLock

_SMALLEST_BLOCK = 256
_WATCHED_BYTES = 4 << 20  # beside filling such a block, taking it back at once costs nothing


@mypyc_attr(weakrefs=True)
class Lease:
    """A block of memory, which goes back to its pool when nothing refers to this."""

    __slots__ = ("__array_interface__", "__weakref__", "block", "capacity", "host_copy")
    __array_interface__: dict[str, Any]
    block: Any

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.host_copy: Any = None


class Pool:
    """Keeps up to ``limit`` bytes of free blocks. ``create`` raises MemoryError when it fails.

    Blocks come back at the pool's next use, or at once if they could take it far past its limit.
    """

    def __init__(self, device: str, create: Callable[[int], Any], limit: int, largest: int) -> None:
        self._device, self._create, self._limit, self._largest = device, create, limit, largest
        self.lock: Any = RLock()
        # By capacity, least recently returned first.
        self._free: dict[int, list[Any]] = collections.defaultdict(list)
        self._lent: dict[weakref.ref[Lease], tuple[Any, int, object]] = {}
        self._returned: collections.deque[weakref.ref[Lease]] = collections.deque()
        self._note_return, self._collect_soon = self._returned.append, lifetimes.soon(self.collect)
        self._in_use = self._retained = self._hits = self._misses = self._evictions = 0
        self.destroy: Callable[[list[Any]], None] = list.clear  # drops the last references

    def take(self, size: int) -> Lease:
        capacity = _SMALLEST_BLOCK
        if size > capacity:
            step = 1 << size.bit_length() >> 4 if size > 8 * capacity else capacity
            capacity = min(-(-size // step) * step, self._largest)
        lease, alarm = Lease(capacity), None
        if capacity >= _WATCHED_BYTES or self._in_use > self._limit:
            alarm = weakref.ref(lease, self._collect_soon)
        loan = weakref.ref(lease, self._note_return)
        with self.lock:
            if self._returned:
                self._take_back()
            if blocks := self._free[capacity]:
                lease.block = blocks[-1]
                del blocks[-1]
                self._retained -= capacity
                self._hits += 1
            else:
                lease.block = self._create_or_retry(capacity)
                self._misses += 1
            self._in_use += capacity
            self._lent[loan] = lease.block, capacity, alarm
        return lease

    def _create_or_retry(self, capacity: int) -> Any:
        try:
            return self._create(capacity)
        except MemoryError:
            self.make_room()
        try:
            return self._create(capacity)
        except MemoryError:
            message = f"no room for {capacity:,} bytes beside the {self._in_use:,} in use"
            raise OutOfMemoryError("allocate", message, device=self._device) from None

    def make_room(self) -> None:
        """Free all that no array needs, after an allocation has failed."""
        gc.collect()
        self.trim(0)

    def collect(self) -> None:
        with self.lock:
            self._take_back()

    def _take_back(self) -> None:
        while True:
            if not self._returned:
                break
            loan = self._returned[0]
            del self._returned[0]
            try:
                capacity = self._lent[loan][1]
            except (KeyError, TypeError):
                continue  # its `take` failed, perhaps before the reference was ever hashed
            blocks = self._free[capacity]
            blocks += self._lent[loan][:1]
            del self._lent[loan], self._free[capacity]
            self._free[capacity] = blocks
            self._in_use -= capacity
            self._retained += capacity
        if self._retained > self._limit:
            self._evict(self._limit)

    def _evict(self, size: int) -> None:
        """Down to ``size`` bytes. Blocks that could never stay go first, and then the oldest."""
        evicted: list[Any] = []
        for capacity in sorted(self._free, key=size.__ge__):
            blocks = self._free[capacity]
            while True:
                if not blocks or self._retained <= size:
                    break
                self._retained -= capacity
                self._evictions += 1
                evicted += blocks[-1:]
                del blocks[-1]
        if evicted:
            self.destroy(evicted)

    def trim(self, size: int) -> None:
        with self.lock:
            self._take_back()
            self._evict(size)

    def abandon(self) -> None:
        """Never free a block again, as a forked child must not call the parent's driver."""
        lifetimes.keep_forever((self._free, self._lent))
        self._free, self._lent = collections.defaultdict(list), {}
        self._in_use = self._retained = 0

    def set_limit(self, limit: int) -> None:
        self._limit = limit
        self.collect()

    @property
    def bytes_in_use(self) -> int:
        self.collect()
        return self._in_use

    def stats(self) -> CacheStats:
        with self.lock:
            self._take_back()
            entries = sum(map(len, list(self._free.values())))
            return CacheStats(entries, self._retained, self._hits, self._misses, self._evictions)
