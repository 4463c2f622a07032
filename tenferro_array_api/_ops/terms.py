"""The tensors of a network by their labels, and the memory order that suits each intermediate."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Final, NamedTuple, TypeAlias, final

from .._engines.pairs import Contractor
from .._layout import Layout

Labels: TypeAlias = tuple[Hashable, ...]

MAX_SIZE: Final = (
    1 << 29
)  # elements of a tensor, so that a GPU's 32-bit offsets reach all its parts
_SHORTEST_RUN: Final = 16  # neighbours in memory that are worth keeping together
_AMPLE_RUN: Final = 512
_AMPLE_REUSE: Final = 32  # terms for each element, beside which its order in memory costs little
_EXPANSION: Final = 4  # a tensor this much larger than an operand matters more than that


class Term(NamedTuple):
    layout: Layout
    labels: Labels

    def strides(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.layout.strides))


class Step(NamedTuple):
    """The operands are numbered first, and then each step's result."""

    first: int
    second: int
    kept: Labels


@final
class Ordering:
    """Of one result's axes. Kernels are fastest along axes that are neighbours in both an operand
    and the result, so those that are summed last should be the fastest, and stay so."""

    def __init__(self, a: Term, b: Term, kept: Labels, ends: dict[Hashable, int], reader: int):
        self._extent = dict(zip(a.labels + b.labels, a.layout.shape + b.layout.shape))
        self._ends, self._reader = ends, reader
        self._kept = [label for label in kept if self._extent[label] > 1]
        self._summed = [label for label in a.labels if label not in kept]
        self._sides = [
            term.strides() for term in ((a, b) if a.layout.size >= b.layout.size else (b, a))
        ]
        self._units = [label for label in kept if self._extent[label] == 1]

    def _volume(self, labels: Sequence[Hashable]) -> int:
        return math.prod([self._extent[label] for label in labels])

    def _lasting(self, labels: list[Hashable]) -> list[Hashable]:
        large, small = self._sides
        return sorted(labels, key=lambda n: (-self._ends[n], large.get(n) or small.get(n, 0)))

    def _surviving(self, labels: list[Hashable]) -> tuple[int, int]:
        survivors = [label for label in labels if self._ends[label] > self._reader]
        return min(_AMPLE_RUN, self._volume(survivors)), self._volume(labels)

    def _run(self, side: dict[Hashable, int]) -> list[Hashable]:
        """An operand's fastest axes, as far as they are worth keeping."""
        run = list[Hashable]()
        for label in sorted([n for n in self._kept if side.get(n)], key=side.__getitem__):
            length = self._volume(run)
            is_cut_soon = self._ends[label] <= self._reader and length >= 2 * _SHORTEST_RUN
            if side[label] != length or length >= _AMPLE_RUN or is_cut_soon:
                break
            run.append(label)
        return run

    def _as_matrix(self, side: dict[Hashable, int], own: list[Hashable]) -> list[Hashable]:
        """A GEMM reads an operand in place if its terms are neighbours and its order is kept."""
        strides = sorted([side[label] for label in self._summed if side[label]])
        is_in_place = not any(strides[0] < side[label] < strides[-1] for label in own)
        return sorted(own, key=side.__getitem__) if is_in_place else []

    def fastest_first(self, contractor: Contractor) -> list[Hashable]:
        large, small = self._sides
        owns = [[n for n in self._kept if n not in other] for other in (small, large)]
        batch = [label for label in self._kept if label in large and label in small]
        n, m, k = self._volume(owns[0]), self._volume(owns[1]), self._volume(self._summed)
        if contractor.suits_gemm(self._volume(batch), m, n, k):
            fast = int(self._surviving(owns[1]) > self._surviving(owns[0]))
            columns, rows = [self._as_matrix(self._sides[at], owns[at]) for at in (fast, 1 - fast)]
            # The next terms then lie side by side, between the rows and the columns.
            columns = columns or self._lasting(owns[fast])
            return columns + (rows or self._lasting(owns[1 - fast])[::-1]) + batch + self._units
        head = max(map(self._run, self._sides[: 1 + (n < _EXPANSION * m)]), key=self._volume)
        is_reused = min(m, n, k) >= _AMPLE_REUSE
        if len({self._ends[label] for label in self._kept}) == 1:  # so any order suits the reader
            keeps_run = self._volume(head) >= _SHORTEST_RUN // 2
        else:
            enough = min(_SHORTEST_RUN, max(m, n) * self._volume(batch))
            keeps_run = self._volume(head) >= enough and not (is_reused or m >= _EXPANSION * k)
        if not keeps_run:
            choices = owns if is_reused else [own + batch for own in owns]
            lasting, head = self._lasting(max(choices, key=self._surviving)), []
            while lasting and self._volume(head) < _AMPLE_RUN:
                head.append(lasting.pop(0))
        return head + self._lasting([n for n in self._kept if n not in head]) + self._units
