"""The bounded, observable cache that holds every engine's plans and kernels."""

from __future__ import annotations

import itertools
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
        # A key can be a whole program, so the order of use is kept by each entry's number.
        self._entries: dict[Hashable, tuple[Any, int]] = {}
        self._keys: OrderedDict[int, Hashable] = OrderedDict()
        self._max_entries = max_entries
        self._weigh = weigh
        self._hits = self._misses = self._evictions = 0

    def get(self, make: Callable[..., Any], *key: Hashable) -> Any:
        """``make(*key)``, computed once while it stays cached."""
        found = self._entries.get((make, key))
        if found is None:
            self._misses = number = self._misses + 1
            found = make(*key), number
            self._keys[number] = make, key
            self._entries[make, key] = found
            self.resize(self._max_entries)
        else:
            self._hits += 1
            if found[1] in self._keys:  # unless a signal handler has just evicted it
                self._keys.move_to_end(found[1])
        return found[0]

    def resize(self, max_entries: int) -> None:
        self._max_entries = max_entries
        surplus = max(0, len(self._keys) - max_entries)
        for number, key in list(itertools.islice(self._keys.items(), surplus)):
            self._entries.pop(key, None)
            self._keys.pop(number, None)
            self._evictions += 1

    def clear(self) -> None:
        self._entries.clear()
        self._keys.clear()

    def stats(self) -> CacheStats:
        retained = sum(self._weigh(value) for value, _ in self._entries.values())
        return CacheStats(len(self._entries), retained, self._hits, self._misses, self._evictions)
