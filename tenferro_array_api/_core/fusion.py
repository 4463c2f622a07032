"""Groups: the nodes that one kernel computes, and the program that they become."""

from __future__ import annotations

from typing import final

from .._kernels.program import FOLDED, INDEX, LOAD, SCALAR, Program
from . import costs as limits
from .cones import Cone, Term, Value
from .costs import Costs
from .primitive import Map, Reduce
from .schedule import Output, Task
from .trace import NOT_SPREAD, POSITIONS, Node, Trace


@final
class Group:
    """Roots are stored, written or reduced. The other values exist only in registers."""

    def __init__(self, trace: Trace, place: int, first: Node) -> None:
        self._trace, self.place, self.space = trace, place, first.space
        self.is_routine = not first.primitive.broadcasts
        self.loads: dict[tuple[int, int], Term] = {}
        self.values: dict[tuple[int, int], Value] = {}
        self.totals: dict[tuple[int, int], Term] = {}  # read from its own reductions
        self.tables: list[int] = []
        self.roots: list[Value] = []
        self._order: list[Value] = []
        self.reduction: Node | None = None  # one whose order the others can follow
        self.finals: list[Node] = []  # the roots that follow from its totals
        self.first_reduction: Node | None = None  # through whose result they are seen
        self.has_writes = False
        self.arithmetic = 0

    def _access_count(self, cone: Cone) -> int:
        """With that cone. A kernel that merges the chunks of the totals must have room for finals."""
        loads = [t for t in cone.loads if t.key not in self.loads and not self.computes(t)]
        count = len(self.loads) + len(loads) + len(self.tables) + len(cone.tables)
        for root in [*self.roots, cone.values[-1]]:
            primitive = root.node.primitive
            if not isinstance(primitive, Reduce):
                count += 1
            else:
                is_merged = cone.is_final or bool(self.finals)
                count += primitive.merged_accesses if is_merged else len(primitive.formats)
        return count

    def computes(self, term: Term) -> bool:
        return term.key in self.values

    def has_total(self, term: Term, cone: Cone) -> bool:
        """Whether each row of this term repeats the result of a reduction here."""
        node = self._trace.slots[term.slot].node
        if node is None or not isinstance(node.primitive, Reduce):
            return False
        is_own = any(root.node is node for root in self.roots)
        is_repeated = term.spread == self._trace.reads[node.target].spread != NOT_SPREAD
        may_cross_again = node.primitive.by_rows and self.arithmetic <= limits.HEAVY
        return is_own and is_repeated and (cone.is_final or may_cross_again)

    def is_by_rows(self) -> bool:
        primitive = None if self.reduction is None else self.reduction.primitive
        return isinstance(primitive, Reduce) and primitive.by_rows

    def finishes(self, slot: int) -> bool:
        """Whether a storage that this fills has one element for each total."""
        node = self._trace.slots[slot].node
        is_total = node is not None and isinstance(node.primitive, Reduce)
        return self.reduction is not None and (is_total or node in self.finals)

    def suits(self, node: Node) -> bool:
        """A reduction may take its terms twice, so nothing beside it may overwrite them."""
        primitive = node.primitive
        if self.is_routine or node.space != self.space or not primitive.broadcasts:
            return False
        if not isinstance(primitive, Reduce):
            return not node.is_write or self.reduction is None
        own = None if self.reduction is None else self.reduction.primitive
        if not isinstance(own, Reduce):
            return not self.has_writes
        is_any_order = own.order is None or primitive.order is None
        return own.axes == primitive.axes and (is_any_order or own.order == primitive.order)

    def shares_with(self, cone: Cone) -> bool:
        root = cone.values[-1]
        return (
            any(
                t.key in self.loads or self.computes(t) or self.has_total(t, cone)
                for t in cone.loads
            )
            or any(self.computes(value.term) for value in cone.values)
            or any(other.term.slot == root.term.slot for other in self.roots)
        )

    def fits(self, cone: Cone, costs: Costs) -> bool:
        new = [value for value in cone.values if not self.computes(value.term)]
        primitives = [value.node.primitive for value in self._order + new]
        iterations = sum([one.operation.iterations for one in primitives if isinstance(one, Map)])
        folds = sum([isinstance(one, Reduce) for one in primitives])
        is_phased = self.totals or any(self.has_total(term, cone) for term in cone.loads)
        if costs.may_stop_early(iterations, folds + 1 if is_phased else min(1, folds)):
            return False
        max_steps = limits.kernel_steps(len(self._trace.nodes))
        return self._access_count(cone) <= costs.max_accesses and len(primitives) <= max_steps

    def add(self, cone: Cone) -> None:
        for term in cone.loads:
            if self.has_total(term, cone):
                self.totals[term.key] = term
            elif not self.computes(term):
                self.loads[term.key] = term
        root = cone.values[-1]
        for value in cone.values:
            node, primitive = value.node, value.node.primitive
            if node.is_write or not self.computes(value.term):
                self._order.append(value)
                if primitive.has_table:
                    self.tables.append(self._trace.reads[node.operands[0]].slot)
                if isinstance(primitive, Map) and not node.is_write:
                    self.values[value.term.key] = value
                    self.arithmetic += 0 if cone.is_final else primitive.cost
        self.roots.append(self.values.get(root.term.key, root) if not root.node.is_write else root)
        self.has_writes |= root.node.is_write
        if cone.is_final:
            self.finals.append(root.node)
        if isinstance(root.node.primitive, Reduce):
            self.first_reduction = self.first_reduction or root.node
            if self.reduction is None or root.node.primitive.order is not None:
                self.reduction = root.node

    def task(self) -> Task:
        nodes, completed = [v.node for v in self._order], [root.node for root in self.roots]
        task = Task(None, nodes, completed)
        if self.is_routine:
            slot = self.roots[0].term.slot
            task.outputs.append(Output(slot, 0, self._trace.slots[slot].format))
            return task
        writer = _Writer(self._trace, self, task)
        for value in self._order:
            writer.add(value)
        return writer.finish()


@final
class _Writer:
    """Numbers a group's steps in the order of their first use, and notes where each one reads."""

    def __init__(self, trace: Trace, group: Group, task: Task) -> None:
        self._trace, self._group, self._task = trace, group, task
        self._steps: list[tuple[object, ...]] = []
        self._known: dict[tuple[int, int], int] = {}
        self._written: dict[int, int] = {}  # the step of each write
        self._folds: list[tuple[object, ...]] = []
        self._reductions: list[Node] = []
        self._divisors: list[int] = []

    def _step(self, *step: object) -> int:
        self._steps.append(step)
        return len(self._steps) - 1

    def _operand(self, operand: Term | int) -> int:
        if isinstance(operand, int):
            self._task.numbers.append(~operand)
            return self._step(SCALAR, self._trace.numbers[~operand].dtype)
        if operand.key not in self._known:
            slot = self._trace.slots[operand.slot]
            if operand.key in self._group.totals and slot.node is not None:
                step = self._step(FOLDED, slot.format.dtype, self._reductions.index(slot.node))
            else:
                step = self._step(INDEX if slot.kind == POSITIONS else LOAD, slot.format.dtype)
                self._access(operand.slot, operand.view)
            self._known[operand.key] = step
        return self._known[operand.key]

    def _access(self, slot: int, view: int) -> int:
        self._task.slots.append(slot)
        self._task.views.append(view)
        return len(self._task.views) - 1

    def add(self, value: Value) -> None:
        node, primitive = value.node, value.node.primitive
        if isinstance(primitive, Reduce):
            arrays = len(value.operands) - primitive.divisor_count
            self._folds.append((primitive.fold, *map(self._operand, value.operands[:arrays])))
            self._divisors += [~number for number in node.operands[arrays:]]
            self._reductions.append(node)
        elif isinstance(primitive, Map):
            step = self._step(primitive.operation, *map(self._operand, value.operands))
            if node.is_write:
                self._written[node.place] = step
            else:
                self._known[value.term.key] = step

    def finish(self) -> Task:
        task = self._task
        stores: list[int] = []
        finals: list[int] = []
        for root in self._group.roots:
            node, slot = root.node, root.term.slot
            if isinstance(node.primitive, Map):
                finals += [len(stores)] if node in self._group.finals else []
                access = self._access(slot, root.term.view)
                if node.is_write:
                    stores.append(self._written[node.place])
                    task.writes |= 1 << access
                else:
                    stores.append(self._known[root.term.key])
                    task.outputs.append(Output(slot, access, node.primitive.format))
        for node in self._reductions:
            assert isinstance(node.primitive, Reduce)
            for format in node.primitive.formats:
                slot = self._trace.target_of(node)
                task.outputs.append(Output(slot, self._access(slot, node.target), format))
        leader = self._group.reduction
        if leader is not None and isinstance(leader.primitive, Reduce):
            task.reduced, task.operand = leader.primitive.axes, leader.operands[0]
        task.slots += self._group.tables
        task.numbers += self._divisors
        task.program = Program(tuple(self._steps), tuple(stores), tuple(self._folds), tuple(finals))
        return task
