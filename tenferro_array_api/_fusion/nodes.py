"""Nodes are values, pending or computed. A storage is the mutable name of one."""

from __future__ import annotations

import enum
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.engine import Buffer
from .._layout import Layout, Shape

if TYPE_CHECKING:
    from .graph import Graph

# (node, layout, offset) reads a node; (None, dtype, value) is a scalar.
Ref: TypeAlias = tuple[Any, Any, Any]


def nameless() -> None:
    return None


class Node:
    """Flat contents in the packed ``layout``. Pending while it has an ``op``; then a ``buffer``."""

    __slots__ = (
        *("__weakref__", "args", "buffer", "cost", "dtype", "layout", "name", "oldest", "op"),
        *(
            "barrier",
            "divisors",
            "readers",
            "reduced",
            "spent",
            "table",
            "was_passed_over",
            "widest",
        ),
    )
    dtype: DType
    layout: Layout
    buffer: Buffer
    op: Any
    name: Callable[[], Storage | None]
    readers: list[weakref.ref[Node]]
    args: tuple[Ref, ...]
    reduced: Shape | None  # the axes, if `op` is a reducer
    divisors: tuple[float, ...]  # that the reducer takes
    table: Node | None
    barrier: Node | None  # a reduction that it reads, however indirectly
    cost: int  # for each element, with all that is pending below
    widest: int  # distinct elements of the largest array read
    oldest: int  # the graph's clock when the earliest pending node below was made
    spent: int  # on computing it without storing it
    was_passed_over: bool  # wanted elsewhere, yet not stored by a kernel that computed it

    @property
    def byte_count(self) -> int:
        return self.layout.size * self.dtype.itemsize

    @property
    def expands(self) -> bool:
        """Whether it is much larger than anything that it reads."""
        return self.widest * 4 <= self.layout.size

    def whole(self) -> Ref:
        return self, self.layout, 0

    def pending_readers(self) -> list[Node]:
        alive = [node for reader in self.readers if (node := reader()) and node.op is not None]
        if len(alive) < len(self.readers):
            self.readers = list(map(weakref.ref, alive))
        return alive


def leaf(dtype: DType, layout: Layout, buffer: Buffer = None) -> Node:
    node = Node()
    node.dtype, node.layout, node.buffer, node.op = dtype, layout, buffer, None
    node.name, node.readers = nameless, []
    return node


# Computed nodes with no buffer: reading one gives the position read.
POSITIONS = {dtype: leaf(dtype, _layout.dense(())) for dtype in (dtypes.int32, dtypes.int64)}


def dependents(sources: Iterable[Node]) -> list[Node]:
    """The pending nodes that have a name and read any of ``sources``, however indirectly."""
    found: dict[Node, None] = {}
    stack = list(sources)
    while stack:
        for reader in stack.pop().pending_readers():
            if reader not in found:
                found[reader] = None
                stack.append(reader)
    return [node for node in found if node.name() is not None]


class Sharing(enum.IntEnum):
    """When code outside the library can write a storage."""

    NEVER = 0
    WHILE_REFERENCED = 1
    ALWAYS = 2


class Storage:
    """What an array and its views share."""

    __slots__ = ("__weakref__", "fact", "graph", "node", "read_only", "sharing")
    graph: Graph
    node: Node
    sharing: Sharing
    read_only: bool
    fact: Any  # something dear that was worked out from the contents; a write drops it

    def bind(self, node: Node) -> None:
        old, node.name, self.node = self.node, weakref.ref(self), node
        old.name, self.fact = nameless, None

    def is_exposed(self) -> bool:
        if self.sharing is Sharing.WHILE_REFERENCED and not _is_referenced(self.node):
            self.sharing = Sharing.NEVER
        return self.sharing is not Sharing.NEVER


def new_storage(graph: Graph, node: Node, sharing: Sharing = Sharing.NEVER) -> Storage:
    storage = Storage()
    storage.graph = graph
    storage.node = node
    storage.sharing = sharing
    storage.read_only = False
    storage.fact = None
    node.name = weakref.ref(storage)
    return storage


def _is_referenced(node: Node) -> bool:
    # Every export holds the buffer or, in NumPy, the array that owns its memory. The two
    # references that are ours are the attribute and the argument.
    if sys.getrefcount(node.buffer) > 2:
        return True
    is_view = isinstance(getattr(node.buffer, "base", None), np.ndarray)
    return is_view and sys.getrefcount(node.buffer.base) > 2
