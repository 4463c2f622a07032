"""Cones: what a kernel loads and computes to get one node's result."""

from __future__ import annotations

from typing import final

from . import costs as limits
from .analysis import Analysis
from .primitive import Map
from .schedule import Derivation
from .trace import NOT_SPREAD, POSITIONS, Node, part_read


@final
class Term:
    """A storage's elements as one kernel sees them: through a read, or a view derived from one."""

    def __init__(
        self, slot: int, view: int, read: int, spread: int, is_sliver: bool = False
    ) -> None:
        self.slot, self.view, self.spread = slot, view, spread
        self.read = read  # the one on the tape that covers it
        self.is_sliver = is_sliver  # of the storage
        self.key = slot, view


@final
class Value:
    """A node, computed for a term. Operands are terms, or as in the node for numbers."""

    def __init__(self, term: Term, node: Node, operands: list[Term | int]) -> None:
        self.term, self.node, self.operands = term, node, operands


@final
class Cone:
    def __init__(self, is_final: bool) -> None:
        self.is_final = is_final  # its root follows, one for one, from a reduction's results
        self.loads: list[Term] = []
        self.tables: list[int] = []  # a storage for each value that has one
        self.values: list[Value] = []  # operands before their readers, so the root is last
        self.is_complete = True

    @property
    def arithmetic(self) -> int:
        maps = [value.node.primitive for value in self.values]
        return sum([primitive.cost for primitive in maps if isinstance(primitive, Map)])


@final
class Cones:
    """Walks below nodes, and numbers the views that composing reads gives."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._trace = analysis, analysis.trace
        self.derivations: list[Derivation] = []
        self._derived: dict[tuple[int, int, int], int] = {}

    def _term(self, seen: Term, node: Node, number: int) -> Term:
        """An operand of a node, for the elements of its result that ``seen`` selects."""
        read = self._trace.reads[number]
        is_sliver = seen.is_sliver or not read.quarters
        if seen.view == node.target:
            return Term(read.slot, number, number, read.spread, is_sliver)
        source = self._trace.slots[read.slot].node
        is_dense = self._trace.slots[seen.slot].is_dense
        spread = seen.spread if is_dense and not read.spread else NOT_SPREAD
        if read.is_whole and source is not None and source.space == node.space:
            if isinstance(source.primitive, Map):
                return Term(read.slot, seen.view, number, spread, is_sliver)
        key = seen.view, node.space, number
        if key not in self._derived:
            self._derived[key] = part_read(self._trace.part_count + len(self.derivations))
            self.derivations.append(Derivation(seen.view, node.target, number))
        return Term(read.slot, self._derived[key], number, spread, is_sliver)

    def _value(self, term: Term, node: Node) -> Value:
        given = node.operands[node.primitive.has_table :]
        return Value(term, node, [n if n < 0 else self._term(term, node, n) for n in given])

    def of(self, root: Node, reduction: Node | None = None) -> Cone:
        """It is left incomplete if it has too many steps for a kernel.

        The root of a final is seen as its ``reduction`` sees its own result: along all the terms.
        """
        cone, seen = Cone(reduction is not None), set()
        view = root.target if reduction is None else reduction.target
        spread = 0 if reduction is None else self._trace.reads[view].spread
        whole = Term(self._trace.target_of(root), view, root.target, spread)
        waiting = [(self._value(whole, root), 0)]
        while waiting and cone.is_complete:
            value, done = waiting.pop()
            if done == len(value.operands):
                cone.values.append(value)
                if value.node.primitive.has_table:
                    cone.tables.append(self._trace.reads[value.node.operands[0]].slot)
                continue
            waiting.append((value, done + 1))
            term = value.operands[done]
            if isinstance(term, Term) and term.key not in seen:
                seen.add(term.key)
                source = self._trace.slots[term.slot].node
                if source is not None and self._analysis.is_inlinable(value.node, term.read):
                    waiting.append((self._value(term, source), 0))
                else:
                    cone.loads.append(term)
            cone.is_complete = len(seen) <= limits.kernel_steps(len(self._trace.nodes))
        return cone

    def bytes_read(self, cone: Cone) -> int:
        slots, reads = self._trace.slots, self._trace.reads
        stored = [term for term in cone.loads if slots[term.slot].kind != POSITIONS]
        size = reads[cone.values[-1].node.target].size
        looked_up = [min(size, slots[n].size) * slots[n].format.itemsize for n in cone.tables]
        return sum(looked_up) + sum(
            [min(size, reads[t.read].distinct) * slots[t.slot].format.itemsize for t in stored]
        )
