"""The pending work of one engine. It decides when that runs."""

from __future__ import annotations

from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from .. import _layout, _settings
from .._dtypes import Format
from .._engines import watching
from .._engines.cache import CacheStats
from .._engines.engine import Engine, View
from .._layout import Layout
from . import costs as limits
from . import levels, parking, planner
from .costs import Costs
from .executor import Replay, Run
from .parking import Parked
from .primitive import Map, Primitive, copy_as
from .storage import Storage, Window, is_named, window
from .tape import Tape
from .tiers import Tiers
from .trace import Node, Step, Trace, Trie

_IS_EAGER: Final[bool] = _settings.FUSION == "off"
_NOTHING: Final[list[Storage]] = []
_SITE_MASK: Final = (1 << 48) - 1  # of the signature of the latest nodes: 6 bits for each of 8
_AUDIT_STEP: Final = limits.ORPHAN_BYTES // limits.ORPHAN_COUNT


@final
class Graph:
    """Callers hold the engine's lock. Nothing pending is empty.

    A signal handler may raise, or use arrays itself, wherever interpreted code runs. So a node is
    recorded whole or not at all, and whoever finds a run unfinished takes over what is left of it.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine, self.costs, self.is_host = engine, Costs(engine), not engine.is_gpu
        self.has_float64 = engine.has_float64
        self._trie = Trie()
        self.tape = Tape(self._trie)
        self.parked = Parked()
        self._run: Run | None = None
        # To be run before the next node, when the caller's temporaries are gone.
        self._is_due = False
        self._tiers = Tiers() if self.is_host and _settings.FUSION != "always" else None
        self._positions: dict[Format, Storage] = {}
        self._site: i64 = 0
        self._cut_sites: set[int] = set()
        self._written_sites = vec[i64]()
        self._next_audit = limits.ORPHAN_BYTES  # of the tape's `leaf_bytes`
        self._plans = self._hits = self._misses = self._evictions = 0

    def enter(self) -> None:
        """Before recording, inside a `try` that ends in `leave`. That is half the cost of `with`."""
        acquire = self.engine.acquire
        acquire()
        self.run_if_due()

    def leave(self) -> None:
        release = self.engine.release
        try:
            release()
        except RuntimeError:  # an interrupt came before the lock was ours
            return

    def run_if_due(self) -> None:
        if self._is_due or self.tape.is_recording or self.tape.holds_too_much():
            self.flush(_NOTHING)

    def define(
        self, primitive: Primitive, operands: list[object], result: Storage, space: Layout
    ) -> Storage:
        """Record a node, and run it at once if it reads memory that outside code can write."""
        if self._record(primitive, operands, result, None, space):
            self.run_now(result)
        return result

    def record_write(self, target: Window, primitive: Map, operands: list[object]) -> bool:
        """Whether it must run before its call returns. No operand overlaps the target in part."""
        storage = target._storage
        storage.finding = None
        is_urgent = self._record(primitive, operands, storage, target, target._layout)
        if target._layout.size * storage.format.itemsize > self.costs.cached_bytes:
            self._is_due = True  # so that the device starts, and the tape holds little
        elif self._site in self._written_sites:
            self._cut_here()  # a loop has come round
        self._written_sites = append(self._written_sites, self._site)
        return is_urgent or storage.sharing != 0

    def _record(
        self,
        primitive: Primitive,
        operands: list[object],
        storage: Storage,
        target: Window | None,
        space: Layout,
    ) -> bool:
        """Whether the node must run at once."""
        written = None if target is None else storage
        while True:
            tape = self.tape
            if written is not None:
                self.leave_parked_readers(written)
            is_urgent = self._admit(tape, primitive, operands, storage, written)
            if watching.WATCH.watcher is not None:
                tape.note_line(watching.calling_line())
            if target is None:
                tape.define(storage, primitive, operands, space)
            else:
                tape.write(target, primitive, operands)
            if tape is self.tape or tape.recovered_at is tape.end:
                break
            # A signal handler has meanwhile gone on without this node.
            self.tape.renumber()
        self._site = (self._site << 6 ^ primitive.number) & _SITE_MASK
        if target is not None or tape.weight >= limits.SOFT_WEIGHT:
            if self._is_place_to_cut(tape, storage, target is not None):
                self._cut_here()
        if tape.leaf_count > limits.ORPHAN_COUNT and tape.leaf_bytes > self._next_audit:
            self._audit(tape)
        return is_urgent or _IS_EAGER

    def _is_place_to_cut(self, tape: Tape, latest: Storage, is_write: bool) -> bool:
        if is_write and self._site in self._cut_sites:
            return True
        for level in levels.OPEN:
            if tape.weight >= limits.DERIVATIVE_WEIGHT or len(tape.storages) >= limits.MAX_STORAGES:
                level.has_filled_tape = True
            if not level.has_filled_tape:
                return False
        weight = tape.weight
        if latest.byte_count > self.costs.long_tape_bytes:
            weight //= limits.LONG_TAPE
        is_known = weight >= limits.SOFT_WEIGHT and self._site in self._cut_sites
        return is_known or weight >= limits.HARD_WEIGHT

    def _audit(self, tape: Tape) -> None:
        if any(level.is_backward_pass for level in levels.OPEN):
            return  # its orphans were all alive before, and cuts at them would not repeat
        self._next_audit, orphans = tape.leaf_bytes + _AUDIT_STEP, tape.orphan_bytes()
        self._is_due |= len(orphans) > limits.ORPHAN_COUNT and sum(orphans) > limits.ORPHAN_BYTES

    def _cut_here(self) -> None:
        if len(self._cut_sites) >= limits.MAX_CUT_SITES:
            self._cut_sites.clear()
        self._cut_sites.add(self._site)
        self._is_due = True

    def _admit(
        self,
        tape: Tape,
        primitive: Primitive,
        operands: list[object],
        result: Storage,
        target: Storage | None,
    ) -> bool:
        """Make the operands fit for the tape. True if one is still exposed.

        An exposed one is replaced by a copy if that is small, or smaller than a new ``result``.
        """
        is_urgent = False
        if target is not None and target.definition is not None:
            parking.resume(tape, target)
        for place in range(i64(len(operands))):
            x = operands[place]
            if not isinstance(x, Window):
                continue
            storage = x._storage
            if storage.definition is not None:
                parking.resume(tape, storage)
            elif storage.number is not None:
                if not isinstance(primitive, Map) or (primitive.has_table and not place):
                    self._store_number(storage)
            elif storage.sharing and storage.is_exposed():
                if storage is target:
                    continue
                size = x._layout.distinct * storage.format.itemsize
                is_cheap = size <= self.costs.small_bytes or (
                    target is None and size < result.byte_count
                )
                if is_cheap or (target is not None and self._may_alias(storage, target)):
                    operands[place] = self._snapshot(x)
                else:
                    is_urgent = True
        return is_urgent

    def _may_alias(self, a: Storage, b: Storage) -> bool:
        return b.sharing != 0 and self.engine.may_share(a.buffer, b.buffer)

    def _snapshot(self, x: Window) -> Window:
        format = x._storage.format
        copy = self.engine.duplicate(View(x._storage.buffer, format.dtype, x._layout, x._offset))
        return window(
            Storage(format, _layout.unbroadcast(copy.layout), copy.buffer), copy.layout, 0
        )

    def _store_number(self, storage: Storage) -> None:
        buffer: Any = self.engine.allocate(1, storage.format.dtype)
        if (number := storage.number) is not None:
            buffer[0] = number
            storage.buffer, storage.number = buffer, None

    def run_now(self, storage: Storage) -> None:
        """Run the latest node, whose target this is. If that fails, it was never recorded."""
        try:
            self.flush([storage])
        except BaseException:
            self._recover(storage)
            raise

    def flush(self, demanded: list[Storage]) -> None:
        """Run the tape. Afterwards each demanded storage has a buffer or a number."""
        while True:
            if self._run is not None or self.tape.is_recording:
                self._recover(None)
            tape = self.tape
            is_all = parking.resume_while_room(tape, demanded)
            end = tape.end
            if tape is not self.tape:  # a signal handler has gone on with another
                self.tape.renumber()
                continue
            if not tape.weight:
                self._is_due = False
                return
            run = Run(self.engine, tape, self._replay(tape.ending(demanded)), self._tiers)
            following = Tape(self._trie)
            if tape is self.tape and tape.end is end:
                self._run, self._is_due, self.tape = run, True, following
                tape.recovered_at = end
                try:
                    if run.execute() and self._finish(run) and is_all:
                        return
                except BaseException:
                    run.has_failed = True
                    raise

    def _replay(self, ending: Step) -> Replay:
        replay = ending.plan
        if isinstance(replay, Replay):
            self._hits += 1
            return replay
        if self._trie.size > limits.MAX_TRIE_STEPS:
            self._evictions += self._plans
            self._trie, self._plans = Trie(), 0
        replay = ending.plan = Replay(planner.plan(Trace(ending), self.costs), self.engine)
        self._plans += 1
        self._misses += 1
        return replay

    def _finish(self, run: Run) -> bool:
        schedule, tape = run.replay.schedule, run.tape
        for place in range(len(schedule.parked)):
            node = schedule.parked[place]
            storage = tape.storages[schedule.trace.target_of(node)]
            definition = tape.definition(node, schedule.trace)
            self.parked.add(storage, definition)
            if not run.permit.is_void:
                storage.definition = definition
                storage.rent += schedule.rents[place]
        if run.permit.is_void:
            return False
        self._run, self._is_due, self._next_audit = None, False, limits.ORPHAN_BYTES
        self._written_sites = vec[i64]()
        return True

    def _recover(self, retracted: Storage | None) -> None:
        """Record afresh what is left of an unfinished run or recording."""
        run, old, current = self._run, self.tape, self.tape
        current.is_recording = True  # so that a signal handler goes on with another tape
        if run is not None:
            old, decoded, nodes = run.tape, run.replay.schedule.trace, run.abandon()
        else:
            decoded = Trace(old.end)
            nodes = decoded.nodes
        if nodes and nodes[-1] is decoded.nodes[-1]:
            if old.storages[decoded.target_of(nodes[-1])] is retracted:
                nodes = nodes[:-1]
        self._record_again(current, old, decoded, nodes, run)

    def _record_again(
        self, current: Tape, old: Tape, decoded: Trace, nodes: list[Node], run: Run | None
    ) -> None:
        end, tape = old.end, Tape(self._trie)
        named = [is_named(old.storages, slot) for slot in range(len(decoded.slots))]
        live = kept = decoded.live_nodes(nodes, named)
        if run is not None and run.has_failed:
            kept = parking.bound_by_writes(decoded, live)  # other work must not try the rest again
        for node in live:
            definition = old.definition(node, decoded)
            storage = old.storages[decoded.target_of(node)]
            if node.is_write:
                tape.note_line(definition.line)
                tape.write(old.window(node.target), node.primitive, definition.operands)
            elif node in kept:
                parking.record(tape, storage, definition)
            else:
                self.parked.add(storage, definition)
                if self._run is run:
                    storage.definition = definition
        if self.tape is current and self._run is run:
            self.tape, self._run, self._is_due, old.recovered_at = tape, None, False, end
        self.tape.renumber()

    def drop_unused(self) -> None:
        """Let go of what only dead nodes keep alive, without running anything."""
        if self.tape.weight or self._run is not None:
            is_due = self._is_due or self.tape.sampled is not None
            self._recover(None)
            self._is_due |= is_due

    def is_ready(self, storage: Storage) -> bool:
        """Whether its buffer holds what all calls so far have made it."""
        return (
            storage.buffer is not None and self._run is None and not self.tape.is_written(storage)
        )

    def element_at_hand(self, storage: Storage, offset: int) -> object:
        """One of a CPU storage, or None if that is pending. This takes the lock itself."""
        if (number := storage.number) is not None:
            return number
        try:
            acquire = self.engine.acquire
            acquire()  # while another thread starts a run, a pending write is on no tape
            buffer: Any = storage.buffer
            # A signal handler may make it ready between the two tests.
            return buffer.item(offset) if buffer is not None and self.is_ready(storage) else None
        finally:
            self.leave()

    def buffer(self, storage: Storage) -> object:
        """For reading."""
        if storage.number is not None:
            self._store_number(storage)
        elif not self.is_ready(storage):
            self._wait_for([storage])
        return storage.buffer

    def _wait_for(self, demanded: list[Storage]) -> None:
        if watching.WATCH.watcher is None:
            return self.flush(demanded)
        with watching.timing("wait", self.engine.name):
            return self.flush(demanded)

    def is_idle(self) -> bool:
        """Whether nothing is pending, and no profile needs the tape's account of the work."""
        is_empty = not (self.tape.weight or self.tape.is_recording) and self._run is None
        return is_empty and watching.WATCH.watcher is None

    def is_unread(self, storage: Storage) -> bool:
        """Whether it has a buffer on which nothing pending depends."""
        is_idle = storage.buffer is not None and self._run is None and not self.tape.holds(storage)
        return is_idle and not parking.is_read(storage)

    def writable(self, storage: Storage) -> object:
        """The buffer, for code that writes it without recording that."""
        storage.finding = None
        while not self.is_unread(storage):
            self.buffer(storage)
            self.flush([])
            self.leave_parked_readers(storage)
        return storage.buffer

    def leave_parked_readers(self, storage: Storage) -> None:
        """They keep the present contents, and the storage goes on with a copy."""
        if parking.is_read(storage):
            whole: list[object] = [window(storage, storage.layout, 0)]
            copy = Storage(storage.format, storage.layout)
            self.define(copy_as(storage.format.dtype), whole, copy, storage.layout)
            self.replace(storage, copy)

    def replace(self, storage: Storage, new: Storage) -> None:
        """Give a storage the contents of another, which takes over the old ones and their readers."""
        while True:
            if self._run is not None or self.tape.is_recording:
                self._recover(None)
            tape = self.tape
            tape.is_recording = True  # so that a signal handler goes on with another
            readers = None if storage.parked_readers is None else parking.windows_on(storage)
            if tape.exchange(storage, new, readers):
                return

    def note_element(self, copy: Storage, source: Window) -> None:
        """The latest node copies an element, which is often wanted only on the host."""
        if self.tape.holds(copy) and self.tape.holds(source._storage):
            self.tape.element = copy.slot, self.tape.length, source._storage.slot, source._offset
            if source._storage.byte_count > limits.HELD_BY_ELEMENT:
                self.tape.hold_for_element(source._storage)

    def source_of(self, x: Window) -> Window:
        """Where an element that is still to be copied can be read as it is; else ``x``."""
        tape = self.tape
        slot, length, source, offset = tape.element
        if length == tape.length > 0 and tape.storages[slot] is x._storage and self._run is None:
            if self.is_ready(tape.storages[source]):
                return window(tape.storages[source], x._layout, offset)
        return x

    def positions(self, format: Format) -> Storage:
        """One with no contents: reading it gives the position read."""
        if format not in self._positions:
            storage = Storage(format, _layout.ELEMENT)
            storage.counts, self._positions[format] = True, storage
        return self._positions[format]

    def allocate(self, format: Format, layout: Layout) -> Storage:
        return Storage(format, layout, self.engine.allocate(layout.size, format.dtype))

    def plan_stats(self) -> CacheStats:
        return CacheStats(self._plans, 0, self._hits, self._misses, self._evictions)

    def clear_plans(self) -> None:
        self._trie, self._plans = Trie(), 0
        self._cut_sites.clear()
        self._recover(None)
