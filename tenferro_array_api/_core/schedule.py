"""Schedules: plans as data. They refer to storages, views and numbers by their places on the tape."""

from __future__ import annotations

from typing import final

from .._dtypes import Format
from .._kernels.program import Program
from .._layout import Shape
from .trace import Node, Trace


@final
class Derivation:
    """A further view: where a node's ``operand`` is read for the ``view`` of its ``result``."""

    def __init__(self, view: int, result: int, operand: int) -> None:
        self.view, self.result, self.operand = view, result, operand


@final
class Output:
    """A storage that a task fills. It may take the buffer of a ``donor``, which dies there."""

    def __init__(self, slot: int, access: int, format: Format) -> None:
        self.slot, self.access, self.format, self.donor = slot, access, format, -1


@final
class Task:
    """One fused program, or for None the routine of its only node."""

    def __init__(self, program: Program | None, nodes: list[Node], completed: list[Node]) -> None:
        self.program, self.nodes = program, nodes
        self.completed = completed  # the nodes that it stores or writes
        self.reduced: Shape | None = None
        self.operand = -1  # the view that sets the order of a reduction's terms
        # For each access of the program, its storage and its view; then the storages of its tables.
        self.slots: list[int] = []
        self.views: list[int] = []
        self.numbers: list[int] = []
        self.outputs: list[Output] = []
        self.writes = 0  # a bit for each access that changes an existing storage
        self.released: list[int] = []  # storages that nothing needs afterwards
        self.companions = 0  # the tasks after it that a CPU is given along with it


@final
class Schedule:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.derivations: list[Derivation] = []
        self.tasks: list[Task] = []
        self.parked: list[Node] = []
        self.rents: list[int] = []  # what each of those now owes in addition
