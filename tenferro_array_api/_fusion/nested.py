"""Evaluation by a signal handler that has interrupted another evaluation of the same graph.

The interrupted walk must find its nodes as it left them, so the handler computes twins of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .nodes import Node

if TYPE_CHECKING:
    from .graph import Graph


def computed_twins(scratch: Graph, roots: Sequence[Node]) -> list[Node]:
    """Of pending nodes, in a graph that nothing else uses."""
    twins: dict[Node, Node] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        sources = [source for source, _, _ in node.args if source and source.op is not None]
        if missing := [source for source in sources if source not in twins]:
            stack += [node, *missing]
        elif node not in twins:
            args = tuple([(twins.get(source, source), view, at) for source, view, at in node.args])
            twins[node] = (
                scratch.defer(node.op, args, node.layout, node.table)
                if node.reduced is None
                else scratch.defer_reduction(node.op, args, node.reduced, node.divisors)
            )
    found = [twins[root] for root in roots]
    scratch.evaluate(found)
    return found
