"""When a CPU program is worth compiling. Until then it runs a step at a time, with the same bits."""

from __future__ import annotations

from typing import final

from .._engines.fused import Fused
from . import costs as limits


@final
class Tiers:
    """Times are modelled, not measured, so a program compiles at the same point in every run."""

    def __init__(self) -> None:
        self._clock = 0  # how long all programs so far would have taken, had they been compiled

    def is_hot(self, fused: Fused, size: int) -> bool:
        self._clock += limits.running(fused.step_count, fused.cost, size)
        if not fused.is_hot:
            cost = limits.interpreting(fused.step_count, fused.cost, size)
            is_back_soon = self._clock - fused.last_run <= limits.LOOP_SHARE * cost
            fused.streak = fused.streak + 1 if is_back_soon and fused.time_cold else 1
            fused.time_cold, fused.last_run = fused.time_cold + cost, self._clock
            fused.is_hot = _pays(fused, cost)
        return fused.is_hot


def _pays(fused: Fused, cost: int) -> bool:
    """Coming back once is not yet a loop: it may be a second call of the same function."""
    foreseen = max(fused.time_cold, 2 * cost)
    if fused.streak > 2:
        if fused.streak * (fused.step_count + limits.LAUNCH_STEPS) >= limits.LOOP_STEPS:
            return True
        foreseen *= limits.FORESEEN_RUNS
    return foreseen >= limits.compiling(fused.step_count, fused.cost)
