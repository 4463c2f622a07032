"""Finds the runs of tasks that cross one large array several times, but cannot share a kernel.

Sums along both axes of a matrix are such a run, and so is ``A.T @ f(A @ x)``. A CPU is given the
whole run at once, and may take it a band of rows at a time.
"""

from __future__ import annotations

from .costs import MAX_COMPANIONS, Costs
from .schedule import Schedule, Task


def find_companions(schedule: Schedule, costs: Costs) -> None:
    slots, tasks = schedule.trace.slots, schedule.tasks
    large = {number for number, slot in enumerate(slots) if slot.byte_count >= costs.banded_bytes}

    def may_wait(task: Task) -> bool:
        """Whether it overwrites nothing that matters, so that it can run early, late or twice."""
        saves_memory = any(out.donor >= 0 and out.slot in large for out in task.outputs)
        return task.program is not None and not task.writes and not saves_memory

    place = 0
    while large and place < len(tasks):
        first = tasks[place]
        crossed = large.intersection(first.slots) if may_wait(first) else set()
        for count, task in enumerate(tasks[place + 1 :][:MAX_COMPANIONS], 1):
            if not may_wait(task) or any(out.slot in large for out in task.outputs):
                break
            if crossed.intersection(task.slots):
                first.companions = count
        run = tasks[place : place + 1 + first.companions]
        for output in [out for task in run for out in task.outputs] if first.companions else []:
            output.donor = -1
        place += len(run)
