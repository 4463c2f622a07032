"""What rests on a sort: searching, sets and counting."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _dtypes as dtypes
from .. import _layout
from .._core import transfer
from .._kernels import functions, lookups
from . import Tensor, assignment, creation, elementwise, indexing, reductions, views
from .elementwise import apply
from .keys import Selection
from .positions import true_positions
from .sorting import sort

_COMPARED_ONE_BY_ONE = 16


def search(op: str, haystack: Tensor, needles: Tensor, right: bool) -> Tensor:
    graph, placed, (haystack, needles) = transfer.together(op, haystack, needles)
    index, pair = graph.engine.index_dtype, (haystack._dtype, needles._dtype)
    if dtypes.integer("u", index.itemsize) in pair and "i" in (pair[0].kind, pair[1].kind):
        # No integer dtype holds both, so the needles take the haystack's.
        lowest, highest = dtypes.INTEGER_RANGE[haystack._dtype]
        found = search(op, haystack, elementwise.cast(needles, haystack._dtype), right)
        if needles._dtype.kind == "i":
            return elementwise.where(needles < lowest, 0, found)
        return elementwise.where(needles > highest, haystack.size, found)
    if not haystack.size:
        return creation.full(creation.Place(graph, placed), needles.shape, 0, index)
    common = graph.engine.fitting(dtypes.promote(haystack._dtype, needles._dtype))
    table = views.dense(elementwise.cast(haystack, common))
    operation = lookups.search(common, index, right)
    return elementwise.run(operation, (needles, table.size), graph, placed, None, table)


class Runs(NamedTuple):
    """A vector in order, and where each run of equal elements starts. NaNs are all distinct."""

    ordered: Tensor
    starts: Tensor

    def values(self) -> Tensor:
        return self.ordered[self.starts]

    def counts(self) -> Tensor:
        first = true_positions(self.starts)
        counts = self.starts.size - first
        counts[:-1] = first[1:] - first[:-1]
        counts._placed = self.starts._placed
        return counts


def runs(ordered: Tensor) -> Runs:
    starts = creation.full(creation.beside(ordered), ordered.shape, True, dtypes.bool_)
    starts[1:] = ordered[1:] != ordered[:-1]
    return Runs(ordered, starts)


def unique(x: Tensor) -> Runs:
    return runs(sort(views.flatten(x), 0))


def unique_with_order(x: Tensor) -> tuple[Runs, Tensor, Tensor]:
    """Also the sorting order, and for each element of ``x`` the number of its run."""
    flat = views.flatten(x)
    order = sort(flat, 0, positions=True)
    found = runs(indexing.take("unique", flat, order, 0, checked=True))
    inverse = creation.empty(creation.beside(x), flat.shape, order._dtype)
    numbers = reductions.scan("sum", found.starts, 0, order._dtype) - 1
    assignment.scatter("unique", Selection(inverse, {0: order}), numbers, distinct=True)
    return found, order, views.reshape(inverse, x.shape)


def is_in(elements: Any, candidates: Tensor) -> Tensor:
    flat = views.flatten(candidates)
    is_mixed = {elements._dtype.kind, flat._dtype.kind} == {"i", "u"}
    if flat.size <= _COMPARED_ONE_BY_ONE:
        matches = views.expand(elements, (elements.ndim,)) == flat
        return reductions.fold("any", matches, (elements.ndim,), keepdims=False)
    if is_mixed:
        # Only what the elements' dtype can hold can match, and no wider dtype need exist.
        lowest, highest = dtypes.INTEGER_RANGE[elements._dtype]
        held = flat[(flat >= lowest) & (flat <= highest)]
        return is_in(elements, elementwise.cast(held, elements._dtype))
    ordered = sort(flat, 0)
    at = apply(functions.minimum, search("isin", ordered, elements, False), flat.size - 1)
    return indexing.take("isin", ordered, at, 0, checked=True) == elements


def totals_by_key(keys: Tensor, weights: Tensor | None, count: int) -> Tensor:
    """For each of ``count`` keys from 0 on, how often it occurs, or the sum of its weights."""
    at = creation.beside(keys)
    engine = at.graph.engine
    engine.require_room("bincount", count, engine.index_dtype)
    keys = elementwise.cast(keys, engine.index_dtype)
    if weights is None and engine.is_gpu:  # where many equal keys would be counted one by one
        bounds = search("bincount", sort(keys, 0), creation.iota(at, count + 1), right=False)
        return bounds[1:] - bounds[:-1]
    dtype = engine.index_dtype if weights is None else engine.fitting(dtypes.float64)
    terms = creation.full(at, (), 1, dtype) if weights is None else elementwise.cast(weights, dtype)
    totals = creation.full(at, (count,), 0, dtype)
    if keys.size:
        slab, shape = _layout.dense((1, 1)), (1, keys.size, 1)
        terms = views.broadcast("bincount", views.reshape(terms, (1, -1, 1)), shape)
        add = functions.add.resolve((dtype, dtype))
        assignment.store(totals, slab, views.dense(keys), terms, False, add)
    return totals
