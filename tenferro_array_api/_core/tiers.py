"""When a CPU program is worth compiling. Until then it runs a step at a time, with the same bits."""

from __future__ import annotations

from typing import final

from .._engines.fused import Fused
from . import costs as limits


@final
class Tiers:
    """Times are modelled, not measured, so a program compiles at the same point in every run."""

    def __init__(self) -> None:
        self._clock = 0

    def is_hot(self, fused: Fused, size: int) -> bool:
        self._clock += 1
        if not fused.is_hot:
            is_back_soon = self._clock - fused.last_run <= limits.LOOP_KERNELS
            fused.streak = fused.streak + 1 if is_back_soon and fused.spent else 1
            fused.last_run = self._clock
            cost = limits.interpreting(fused.step_count, fused.cost, size)
            # What has come back is likely to come back again.
            foreseen = (fused.spent + cost) * (limits.FORESEEN_RUNS if fused.spent else 1)
            fused.spent += cost
            is_looping = fused.streak > 1 and fused.streak * fused.step_count >= limits.LOOP_STEPS
            fused.is_hot = is_looping or foreseen >= limits.compiling(fused.step_count, fused.cost)
        return fused.is_hot
