"""A list that keeps nothing alive. Unlike a `WeakSet` it runs no Python code when an item dies."""

from __future__ import annotations

import operator
import weakref
from typing import Generic, TypeVar, final

_Item = TypeVar("_Item")


@final
class WeakList(Generic[_Item]):
    def __init__(self) -> None:
        self._references: list[weakref.ref[_Item]] = []
        self._pruned_length = 0

    def _prune(self) -> None:
        # In one step, which loses none that a signal handler adds.
        self._references = list(filter(operator.call, self._references))
        self._pruned_length = len(self._references)

    def append(self, item: _Item) -> None:
        if len(self._references) > 2 * self._pruned_length:
            self._prune()
        reference = weakref.ref(item)
        if not self._references or self._references[-1] is not reference:
            self._references.append(reference)

    def alive(self) -> list[_Item]:
        self._prune()
        return [found for one in self._references if (found := one()) is not None]
