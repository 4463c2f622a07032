"""Runs a schedule on the storages, views and numbers of a tape."""

from __future__ import annotations

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from .._engines import watching
from .._engines.cpu.engine import CPU
from .._engines.cpu.interpreter import interpret
from .._engines.engine import Engine, View
from .._engines.fused import Call, Fused, Permit
from .._layout import ELEMENT
from . import geometry
from .primitive import Routine
from .schedule import Derivation, Schedule, Task
from .tape import Tape
from .tiers import Tiers
from .trace import Node

_NO_BUFFERS: Final[list[object]] = []


@final
class _Errand:
    """A task as one engine runs it."""

    def __init__(self, task: Task, engine: Engine) -> None:
        self.task = task
        self.fused = None if task.program is None else engine.fused(task.program, task.reduced)
        self.slots, self.views = vec[i64](task.slots), vec[i64](task.views)
        self.spare: Call | None = None  # of the last run, which the next one takes and refills

    def take_call(self, fused: Fused) -> Call:
        call = self.spare
        self.spare = None
        if call is not None:
            return call
        count, buffers = len(self.views), [None] * len(self.slots)
        return Call(fused, [ELEMENT] * count, None, buffers, vec[i64]([0] * count), [])

    def keep_call(self, call: Call) -> None:
        for access in range(len(self.slots)):
            call.buffers[access] = None
        self.spare = call


@final
class Replay:
    """A schedule as one engine runs it."""

    def __init__(self, schedule: Schedule, engine: Engine) -> None:
        self.schedule, self.errands = schedule, [_Errand(task, engine) for task in schedule.tasks]
        self.is_exposed = any(slot.is_exposed for slot in schedule.trace.slots)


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
        self.has_failed = False  # by an error or an interrupt
        self._done, self._is_abandoned = 0, False
        self._filled = _NO_BUFFERS  # of the current task, by access

    def execute(self) -> bool:
        """False if a signal handler took over."""
        for derivation in self.replay.schedule.derivations:
            self._derive(derivation)
        errands = self.replay.errands
        while self._done < len(errands) and not self.permit.is_void:
            errand = errands[self._done]
            if errand.task.companions and self._may_run_together(errand):
                self._perform_together(errands[self._done :][: 1 + errand.task.companions])
                continue
            call = None if errand.fused is None else errand.take_call(errand.fused)
            if watching.WATCH.watcher is None:
                self._perform(errand, call)
            else:
                self._perform_watched(watching.WATCH.watcher, errand, call)
            if self.permit.is_void:
                return False
            self._settle()
            if call is not None:
                errand.keep_call(call)
        if self.replay.is_exposed:
            self._engine.submit()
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

    def _derive(self, derivation: Derivation) -> None:
        tape, view, read = self.tape, derivation.view, derivation.operand
        layout, offset = tape.layout_of(view), tape.offset_of(view)
        result, operand = tape.layout_of(derivation.result), tape.layout_of(read)
        if not operand.equals(result):
            layout, offset = geometry.compose(layout, offset, result, operand)
        tape.add_part(tape.slot_of(read), layout, offset + tape.offset_of(read), None)

    def _settle(self) -> None:
        """Give the current task's storages what it made. Doing that twice is harmless."""
        if self._is_abandoned:
            return
        done, storages, filled = self._done, self.tape.storages, self._filled
        task = self.replay.schedule.tasks[done]
        for output in task.outputs:
            if self._done == done and not self._is_abandoned:
                storages[output.slot].buffer = filled[output.access]
        if self._is_abandoned:
            return
        if self._done == done:
            self._done, self.permit.is_used = done + 1, False
        for slot in task.released:
            storages[slot].buffer = None

    def _perform(self, errand: _Errand, call: Call | None) -> None:
        if call is None:
            return self._call_routine(errand.task)
        self._set_views(errand, call)
        self._set_buffers(errand, call)
        self._set_scalars(errand.task, call)
        if self.permit.is_void:
            return None
        self._filled, permit = call.buffers, self.permit if call.overwritten else None
        if call.fused.is_copy and call.buffers[0] is call.buffers[1] and errand.task.outputs:
            return None  # the copy has taken the buffer of its original, which dies here
        if self._tiers is None or self._tiers.is_hot(call.fused, call.layouts[0].size):
            return self._engine.execute(call, permit)
        return interpret(self._engine, call, permit)

    def _may_run_together(self, first: _Errand) -> bool:
        """A profile times each task alone."""
        is_hot = self._tiers is None or (first.fused is not None and first.fused.is_hot)
        return is_hot and watching.WATCH.watcher is None

    def _perform_together(self, errands: list[_Errand]) -> None:
        """They only fill new buffers, which their storages get once all have run."""
        calls: list[Call] = []
        made: dict[int, object] = {}
        for errand in errands:
            assert errand.fused is not None
            calls.append(call := errand.take_call(errand.fused))
            self._set_views(errand, call)
            for access, slot in enumerate(errand.task.slots):
                call.buffers[access] = made.get(slot)
            self._set_buffers(errand, call)
            self._set_scalars(errand.task, call)
            made.update({out.slot: call.buffers[out.access] for out in errand.task.outputs})
        if not self.permit.is_void:
            CPU.execute_together(calls)
        for errand, call in zip(errands, calls):
            if self.permit.is_void:
                return
            self._filled = call.buffers
            self._settle()
            errand.keep_call(call)

    def _set_views(self, errand: _Errand, call: Call) -> None:
        tape = self.tape
        for access in range(len(errand.views)):
            view = errand.views[access]
            layout, call.offsets[access] = tape.layout_of(view), tape.offset_of(view)
            if layout is not call.layouts[access]:
                call.launch = None
                call.layouts[access] = layout
        if errand.task.operand >= 0:
            if (operand := tape.layout_of(errand.task.operand)) is not call.operand:
                call.launch = None
                call.operand = operand

    def _set_buffers(self, errand: _Errand, call: Call) -> None:
        storages, buffers = self.tape.storages, call.buffers
        call.overwritten = errand.task.writes
        for output in errand.task.outputs:  # first, while only its storage holds a donor's buffer
            if output.donor >= 0 and not storages[output.donor].is_buffer_shared():
                call.overwritten |= i64(1) << output.access
                buffers[output.access] = storages[output.donor].buffer
            else:
                size = storages[output.slot].layout.size
                buffers[output.access] = self._engine.allocate(size, output.format.dtype)
        for access in range(len(errand.slots)):
            if buffers[access] is None:
                buffers[access] = storages[errand.slots[access]].buffer

    def _set_scalars(self, task: Task, call: Call) -> None:
        scalars = call.scalars = []
        for place in task.numbers:
            number = self.tape.numbers[place]
            if type(number) is complex:
                scalars += [number.real, number.imag]
            else:
                scalars.append(number)

    def _call_routine(self, task: Task) -> None:
        node = task.nodes[0]
        views = [self._view(read) for read in node.reads]
        if isinstance(node.primitive, Routine) and not self.permit.is_void:
            options = self.tape.numbers[~node.operands[-1]]
            self._filled = [node.primitive.call(self._engine, views, options).buffer]

    def _view(self, read: int) -> View:
        x = self.tape.window(read)
        return View(x._storage.buffer, x._storage.format.dtype, x._layout, x._offset)

    def _perform_watched(
        self, watcher: watching.Watcher, errand: _Errand, call: Call | None
    ) -> None:
        task, tape = errand.task, self.tape
        names = tuple([node.primitive.name for node in task.nodes])
        lines = tape.lines or {}
        line = next((lines[n.place] for n in reversed(task.nodes) if n.place in lines), "")
        if call is None:
            node = task.nodes[0]
            accesses = [(int(tape.slot_of(n)), n) for n in (*node.reads, node.target)]
        else:
            accesses = list(zip(task.slots, task.views))
        byte_count = sum(
            [tape.layout_of(n).distinct * self._itemsize(slot) for slot, n in accesses]
        )
        event = watching.Event("kernel", self._engine.name, names, line)
        with watcher.timing(event, byte_count, self._engine.synchronize):
            self._perform(errand, call)

    def _itemsize(self, slot: int) -> int:
        storage = self.tape.storages[slot]
        return 0 if storage.counts else storage.format.itemsize
