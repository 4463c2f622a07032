"""Runs a schedule on the storages, views and numbers of a tape."""

from __future__ import annotations

from typing import final

from mypy_extensions import mypyc_attr

from .._engines import watching
from .._engines.cpu.interpreter import interpret
from .._engines.engine import Engine, View
from .._engines.fused import Fused, Permit
from .._layout import Layout
from . import geometry
from .primitive import Routine
from .schedule import Schedule, Task
from .storage import Access, Storage
from .tape import Tape
from .tiers import Tiers
from .trace import Node


@final
class Replay:
    """A schedule, with each of its programs as one engine knows it."""

    def __init__(self, schedule: Schedule, engine: Engine) -> None:
        self.schedule = schedule
        self.fused: list[Fused | None] = [
            None if task.program is None else engine.fused(task.program, task.reduced)
            for task in schedule.tasks
        ]


@final
@mypyc_attr(acyclic=True)
class Run:
    """An error or a signal handler can stop a run anywhere, and what is left is recorded again.

    A task that only fills new buffers can be repeated. One that overwrites needs the run's permit,
    which tells whether it has been launched, and which whoever takes over makes void.
    """

    def __init__(self, engine: Engine, tape: Tape, replay: Replay, tiers: Tiers | None) -> None:
        self.tape, self.replay, self.permit = tape, replay, Permit()
        self._engine, self._tiers = engine, tiers
        self._views = tape.accesses
        self.has_failed = False  # by an error or an interrupt
        self._done, self._is_abandoned = 0, False
        self._filled: list[object] = []

    def execute(self) -> bool:
        """False if a signal handler took over."""
        schedule = self.replay.schedule
        if schedule.derivations:
            self._derive(schedule)
        for place in range(len(schedule.tasks)):
            task, fused = schedule.tasks[place], self.replay.fused[place]
            if watching.WATCH.watcher is None:
                self._perform(task, fused)
            else:
                self._perform_watched(watching.WATCH.watcher, task, fused)
            if self.permit.is_void:
                return False
            self._settle()
        return not self.permit.is_void

    def abandon(self) -> list[Node]:
        """The nodes that are still to be run."""
        self.permit.is_void = True
        if self.permit.is_used:
            self._settle()
        self._is_abandoned = True
        schedule = self.replay.schedule
        done = {node.place for task in schedule.tasks[: self._done] for node in task.completed}
        left = [node for node in schedule.trace.nodes if node.place not in done]
        wanted = [slot.is_named or slot.is_demanded for slot in schedule.trace.slots]
        return schedule.trace.live_nodes(left, wanted)

    def _derive(self, schedule: Schedule) -> None:
        views = self._views = list(self._views)
        for derivation in schedule.derivations:
            view, operand = views[derivation.view], views[derivation.operand]
            result, layout, offset = views[derivation.result].layout, view.layout, view.offset
            if not operand.layout.equals(result):
                layout, offset = geometry.compose(layout, offset, result, operand.layout)
            views.append(Access(len(views), operand.slot, layout, offset + operand.offset, None))

    def _settle(self) -> None:
        """Give the current task's storages what it made. Doing that twice is harmless."""
        if self._is_abandoned:
            return
        done, storages, filled = self._done, self.tape.storages, self._filled
        task = self.replay.schedule.tasks[done]
        for place in range(len(task.outputs)):
            if self._done == done and not self._is_abandoned:
                storages[task.outputs[place].slot].buffer = filled[place]
        if self._is_abandoned:
            return
        if self._done == done:
            self._done, self.permit.is_used = done + 1, False
        for slot in task.released:
            storages[slot].buffer = None

    def _perform(self, task: Task, fused: Fused | None) -> None:
        if fused is None:
            return self._call(task)
        storages, engine = self.tape.storages, self._engine
        layouts: list[Layout] = []
        offsets: list[int] = []
        for view in task.views:
            layouts.append(self._views[view].layout)
            offsets.append(self._views[view].offset)
        filled: list[object] = []
        overwritten = task.writes
        for output in task.outputs:
            if output.donor >= 0 and not storages[output.donor].is_buffer_shared():
                overwritten = [*overwritten, output.access]
                filled.append(storages[output.donor].buffer)
            else:
                filled.append(
                    engine.allocate(storages[output.slot].layout.size, output.format.dtype)
                )
        buffers = [storages[slot].buffer for slot in task.slots]
        for place in range(len(filled)):
            buffers[task.outputs[place].access] = filled[place]
        numbers: list[object] = []
        for place in task.numbers:
            number = self.tape.numbers[place]
            if isinstance(number, complex):
                numbers += [number.real, number.imag]
            else:
                numbers.append(number)
        if self.permit.is_void:
            return None
        self._filled, self.permit.overwritten = filled, overwritten
        permit = self.permit if overwritten else None
        operand = self._views[task.operand].layout if task.operand >= 0 else None
        if self._tiers is None or self._tiers.is_hot(fused, layouts[0].size):
            return engine.execute(fused, layouts, operand, buffers, offsets, numbers, permit)
        return interpret(engine, fused, layouts, operand, buffers, offsets, numbers, permit)

    def _call(self, task: Task) -> None:
        node = task.nodes[0]
        views = [self._view(self._views[read]) for read in node.reads]
        if isinstance(node.primitive, Routine) and not self.permit.is_void:
            options = self.tape.numbers[~node.operands[-1]]
            self._filled = [node.primitive.call(self._engine, views, options).buffer]

    def _view(self, access: Access) -> View:
        storage: Storage = self.tape.storages[access.slot]
        return View(storage.buffer, storage.format.dtype, access.layout, access.offset)

    def _perform_watched(self, watcher: watching.Watcher, task: Task, fused: Fused | None) -> None:
        names = tuple([node.primitive.name for node in task.nodes])
        lines = self.tape.lines or {}
        line = next((lines[n.place] for n in reversed(task.nodes) if n.place in lines), "")
        if fused is None:
            node = task.nodes[0]
            accesses = [(self._views[n].slot, n) for n in (*node.reads, node.target)]
        else:
            accesses = list(zip(task.slots, task.views))
        byte_count = sum(
            [self._views[n].layout.distinct * self._itemsize(slot) for slot, n in accesses]
        )
        event = watching.Event("kernel", self._engine.name, names, line)
        with watcher.timing(event, byte_count, self._engine.synchronize):
            self._perform(task, fused)

    def _itemsize(self, slot: int) -> int:
        storage = self.tape.storages[slot]
        return 0 if storage.counts else storage.format.itemsize
