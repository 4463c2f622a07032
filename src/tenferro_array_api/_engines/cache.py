"""The bounded, observable cache that holds every engine's plans and kernels."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import astuple, dataclass
from typing import Any


@dataclass(frozen=True)
class CacheStats:
    """The state of a cache or pool."""

    entries: int = 0
    retained_bytes: int = 0
    hits: int = 0
    misses: int = 0
    evictions: int = 0

    def __add__(self, other: CacheStats) -> CacheStats:
        return CacheStats(*(a + b for a, b in zip(astuple(self), astuple(other))))


class Cache:
    """Drops what was used least recently. Its user holds the engine's lock."""

    def __init__(self, max_entries: int, weigh: Callable[[Any], int] = lambda _: 0) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._max_entries = max_entries
        self._weigh = weigh
        self._hits = self._misses = self._evictions = 0

    def get(self, make: Callable[..., Any], *key: Hashable) -> Any:
        """``make(*key)``, computed once while it stays cached."""
        full_key = (make, key)
        found = self._entries.get(full_key)
        if found is None:
            self._misses += 1
            found = self._entries[full_key] = make(*key)
            self.resize(self._max_entries)
        else:
            self._hits += 1
            self._entries.move_to_end(full_key)
        return found

    def resize(self, max_entries: int) -> None:
        self._max_entries = max_entries
        while len(self._entries) > max_entries:
            self._entries.popitem(last=False)
            self._evictions += 1

    def clear(self) -> None:
        self._entries.clear()

    def stats(self) -> CacheStats:
        retained = sum(map(self._weigh, self._entries.values()))
        return CacheStats(len(self._entries), retained, self._hits, self._misses, self._evictions)


class Memo(dict[Any, Any]):
    """For paths too hot for a `Cache`: read as a plain dictionary, and emptied when it is full."""

    def __init__(self, max_entries: int) -> None:
        self._max_entries, self._misses, self._evictions = max_entries, 0, 0

    def put(self, key: Any, value: Any) -> None:
        if len(self) >= self._max_entries:
            self._evictions += len(self)
            self.clear()
        self._misses += key not in self
        self[key] = value

    def stats(self) -> CacheStats:
        return CacheStats(len(self), misses=self._misses, evictions=self._evictions)
