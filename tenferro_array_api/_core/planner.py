"""Planning: a pure function from a trace to a schedule.

Writes and the results that must be stored are *roots*. Each root takes its cone into a kernel: an
earlier one with which it shares something, or a new one. A large result that only has a name is
stored if it is dear to compute again, and is otherwise *parked*, to fuse with what reads it later.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import final

from . import costs as limits
from .analysis import NEVER, Analysis
from .companions import find_companions
from .cones import Cone, Cones, Term
from .costs import Costs
from .fusion import Group
from .primitive import Map
from .schedule import Schedule, Task
from .trace import MAX_RENT, POSITIONS, RENT_UNIT, RESULT, Node, Trace, whole_read


def plan(trace: Trace, costs: Costs) -> Schedule:
    planner = _Planner(trace, costs)
    for node in planner.analysis.nodes:
        if node.is_write or planner.analysis.facts[trace.target_of(node)].is_stored:
            planner.place(node)
    for node in planner.analysis.nodes:
        if trace.slots[trace.target_of(node)].is_named and not planner.may_park(node):
            planner.place(node)
    return planner.schedule()


@final
class _Planner:
    def __init__(self, trace: Trace, costs: Costs) -> None:
        self.trace, self.costs = trace, costs
        self.analysis = Analysis(trace, costs)
        self.cones = Cones(self.analysis)
        self.groups: list[Group] = []
        self.is_placed = [False] * len(trace.nodes)
        self.homes: list[Group | None] = [None] * len(trace.slots)  # the last to change each
        self.is_changed = [False] * len(trace.slots)  # by a write that has been placed

    def place(self, root: Node) -> None:
        """Give a node a kernel, after whatever it needs stored."""
        waiting = [root]
        while waiting:
            node = waiting[-1]
            if self.is_placed[node.place]:
                waiting.pop()
                continue
            cone = self.cones.of(node)
            if (first := self._needed_first(node, cone)) is not None:
                waiting.append(first)
            elif self._place_as_final(node, cone):
                continue
            elif (group := self._joinable(cone)) is not None:
                self._add(group, cone)
            elif (first := self._shared_work(cone)) is not None:
                waiting.append(first)
            else:
                self._add(self._new_group(node, cone, is_for_another=node is not root), cone)

    def _place_as_final(self, node: Node, cone: Cone) -> bool:
        """What follows from a reduction's results, one for one, is computed as each is finished."""
        facts = self.analysis.facts[self.trace.target_of(node)]
        is_brief = cone.arithmetic <= limits.HEAVY and not cone.tables
        if not (self.costs.has_finals and is_brief and facts.is_uniform) or node.is_write:
            return False
        latest = max([self._after_home(term.slot) for term in cone.loads], default=0)
        if not latest or not isinstance(node.primitive, Map):
            return False
        group = self.groups[latest - 1]
        own = [term for term in cone.loads if self.homes[term.slot] is group]
        if not all(group.finishes(term.slot) and not term.spread for term in own):
            return False
        final = self.cones.of(node, group.first_reduction)
        if self._earliest(final) > group.place or not group.fits(final, self.costs):
            return False
        self._add(group, final)
        is_lasting = facts.expiry == NEVER and not facts.is_written
        facts.is_recomputed = is_lasting and facts.is_viewable and group.is_by_rows()
        return True

    def _new_group(self, node: Node, cone: Cone, is_for_another: bool) -> Group:
        """A small operand comes as early as it can, so that its reader may join an earlier kernel."""
        place, slot = len(self.groups), self.trace.slots[self.trace.target_of(node)]
        if is_for_another and slot.byte_count <= self.costs.small_bytes:
            if node.primitive.broadcasts and not node.is_write:
                sources = [term.slot for term in cone.loads] + cone.tables
                place = max([self._after_home(source) for source in sources], default=0)
        self.groups.insert(place, Group(self.trace, place, node))
        for later in self.groups[place + 1 :]:
            later.place += 1
        return self.groups[place]

    def _add(self, group: Group, cone: Cone) -> None:
        node = cone.values[-1].node
        slot, home = self.trace.target_of(node), self.homes[self.trace.target_of(node)]
        group.add(cone)
        self.is_placed[node.place] = self.analysis.facts[slot].is_stored = True
        self.homes[slot] = group if home is None or home.place < group.place else home
        self.is_changed[slot] |= node.is_write

    def _unplaced(self, slots: list[int]) -> Node | None:
        nodes = [self.trace.slots[slot].node for slot in slots]
        return next((node for node in nodes if node and not self.is_placed[node.place]), None)

    def _fits(self, node: Node, cone: Cone) -> bool:
        return cone.is_complete and Group(self.trace, 0, node).fits(cone, self.costs)

    def _needed_first(self, node: Node, cone: Cone) -> Node | None:
        if not node.primitive.broadcasts or self._fits(node, cone):
            return self._unplaced([term.slot for term in cone.loads] + cone.tables)
        # The cone is too large. Down its dearest operands lies the largest part that fits.
        path = self._dearest_path(node)
        return path[bisect_left(path[:-1], True, key=self._fits_alone)] if path else None

    def _fits_alone(self, node: Node) -> bool:
        return self._fits(node, self.cones.of(node))

    def _dearest_path(self, node: Node) -> list[Node]:
        """Down to the first that is stored anyway, so that each cone holds the next."""
        path: list[Node] = []
        while not (path and self.analysis.facts[self.trace.target_of(node)].is_stored):
            slots = [self.trace.reads[number].slot for number in node.reads]
            slots.sort(key=lambda slot: -self.analysis.facts[slot].cost)
            if (below := self._unplaced(slots)) is None:
                break
            path.append(node := below)
        return path

    def _earliest(self, cone: Cone) -> int:
        """The first kernel that could run the cone, given what the others read and write."""
        root, earliest = cone.values[-1].node, 0
        for slot in cone.tables:
            earliest = max(earliest, self._after_home(slot))
        for term in cone.loads:
            home = self.homes[term.slot]
            is_forwarded = home is not None and (home.computes(term) or home.has_total(term, cone))
            is_forwarded = is_forwarded and not self.is_changed[term.slot]
            earliest = max(earliest, self._after_home(term.slot) - is_forwarded)
        if root.is_write:
            for group in self.groups[earliest:]:
                earliest = max(earliest, self._order_against(root, group))
        return earliest

    def _after_home(self, slot: int) -> int:
        home = self.homes[slot]
        return 0 if home is None else home.place + 1

    def _order_against(self, write: Node, group: Group) -> int:
        """A write follows what uses its target, but for a read of just the same elements."""
        slot, earliest = self.trace.target_of(write), 0
        changed = [root.term for root in group.roots if root.term.slot == slot]
        if slot in group.tables or any(self._overlaps(write, term) for term in changed):
            return group.place + 1
        for term in group.loads.values():
            if term.slot == slot and self._overlaps(write, term):
                earliest = max(earliest, group.place + (term.view != write.target))
        return earliest

    def _overlaps(self, write: Node, term: Term) -> bool:
        return term.read == write.target or term.read in write.conflicts

    def _joinable(self, cone: Cone) -> Group | None:
        node = cone.values[-1].node
        for group in self.groups[self._earliest(cone) :]:
            if group.suits(node) and group.shares_with(cone):
                if group.fits(cone, self.costs):
                    return group
        return None

    def _recomputing(self, slot: int, cone: Cone) -> int:
        """What computing a result again costs beyond loading it."""
        own = self.trace.slots[slot]
        extra_bytes = max(0, self.cones.bytes_read(cone) - own.byte_count)
        return cone.arithmetic * own.size + extra_bytes * limits.BYTE_COST

    def _is_broadcast(self, slot: int, cone: Cone) -> bool:
        return self.analysis.expands(slot) and cone.arithmetic < limits.HEAVY

    def _shared_work(self, cone: Cone) -> Node | None:
        """A value that an earlier kernel computes too, and had better store."""
        for value in reversed(cone.values[:-1]):
            slot, node = value.term.slot, value.node
            whole = Term(slot, node.target, node.target, 0)
            is_stored = self.is_placed[node.place]  # a final, which its readers compute again
            if not is_stored and any(group.computes(whole) for group in self.groups):
                below, byte_count = self.cones.of(node), self.trace.slots[slot].byte_count
                is_dear = self._recomputing(slot, below) > self.costs.storing(byte_count)
                if is_dear and not self._is_broadcast(slot, below):
                    return node if byte_count <= self.costs.max_bytes else None
        return None

    def may_park(self, node: Node) -> bool:
        number = self.trace.target_of(node)
        slot, facts = self.trace.slots[number], self.analysis.facts[number]
        if self.is_placed[node.place]:
            return True
        pending = self._pending_below([number])
        if sum([one.primitive.weight for one in pending]) > limits.MAX_PARKED_WEIGHT:
            return slot.byte_count > self.costs.max_bytes
        if slot.byte_count > self.costs.max_bytes:
            return True
        if not self._holds_little(number, pending):
            return False
        cone = self.cones.of(node)
        if not cone.is_complete:
            return False
        if not all(isinstance(one.primitive, Map) for one in pending):
            return self.analysis.expands(number) and slot.byte_count > self.costs.cached_bytes
        if self._is_broadcast(number, cone) and slot.byte_count > self.costs.cached_bytes:
            return True
        # As one rents skis before buying them, it is stored once computing it has cost as much.
        storing = self.costs.storing(slot.byte_count) + self.costs.launch
        recomputing = self._recomputing(number, cone) + len(pending) * self.costs.parking
        return facts.rent < MAX_RENT and recomputing < storing * (
            1 if facts.rent else limits.UNREAD_PATIENCE
        )

    def _holds_little(self, number: int, pending: list[Node]) -> bool:
        """Whether a parked result would keep few arrays alive, and none that others can write."""
        own = self.trace.slots[number].byte_count
        read = {self.trace.reads[n].slot for node in pending for n in node.reads}
        stored = [self.trace.slots[slot] for slot in read if self._has_buffer(slot)]
        orphaned = sum([slot.byte_count for slot in stored if not slot.is_named])
        if any(
            slot.is_exposed or slot.byte_count > limits.MAX_PARKED_SHARE * own for slot in stored
        ):
            return False
        # A loop's variable takes the place of its former value, at no cost if that is in the cache.
        replaces = orphaned >= own and own <= self.costs.cached_bytes
        return orphaned <= limits.MAX_PARKED_SHARE * own and not replaces

    def _has_buffer(self, slot: int) -> bool:
        kind = self.trace.slots[slot].kind
        return kind != POSITIONS and (kind != RESULT or self.homes[slot] is not None)

    def _pending_below(self, slots: list[int]) -> list[Node]:
        is_wanted = [False] * len(self.trace.slots)
        for slot in slots:
            is_wanted[slot] = True
        unplaced = [node for node in self.analysis.nodes if not self.is_placed[node.place]]
        return self.trace.live_nodes(unplaced, is_wanted)

    def schedule(self) -> Schedule:
        trace, schedule = self.trace, Schedule(self.trace)
        schedule.derivations = self.cones.derivations
        schedule.tasks = [group.task() for group in self.groups]
        named = [number for number, slot in enumerate(trace.slots) if slot.is_named]
        schedule.parked = self._pending_below(named)
        for node in schedule.parked:
            slot = trace.target_of(node)
            views = [v.term for g in self.groups for v in g.values.values() if v.term.slot == slot]
            rent = sum([1 if term.is_sliver else RENT_UNIT for term in views])
            schedule.rents.append(min(RENT_UNIT, rent))
        kept = {*named, *[trace.reads[n].slot for node in schedule.parked for n in node.reads]}
        for group, task in zip(self.groups[::-1], schedule.tasks[::-1]):
            read = [term.slot for term in group.loads.values()] + group.tables
            task.released = [slot for slot in dict.fromkeys(read) if slot not in kept]
            kept.update(read, [trace.target_of(node) for node in task.completed if node.is_write])
            self._find_donors(group, task)
        if self.costs.has_bands:
            find_companions(schedule, self.costs)
        return schedule

    def _find_donors(self, group: Group, task: Task) -> None:
        """A result overwrites an operand that dies with it, element by element."""
        trace = self.trace
        spare = [slot for slot in task.released if slot not in group.tables]
        for output in task.outputs if group.reduction is None else []:
            own = trace.slots[output.slot]
            for slot in spare:
                views = [term.view for term in group.loads.values() if term.slot == slot]
                is_whole = views == [whole_read(slot)]
                other = trace.slots[slot]
                is_alike = other.format is own.format and other.is_dense and own.is_dense
                if is_whole and is_alike and other.kind != POSITIONS and not other.is_exposed:
                    output.donor = slot
                    spare.remove(slot)
                    break
