"""What rests on a sort: searching and sets."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _dtypes as dtypes
from .._core import transfer
from .._engines.gpu.schedule import NARROW_INDICES
from .._kernels import functions, lookups
from . import Tensor, assignment, counting, creation, elementwise, indexing, reductions, views
from .elementwise import apply
from .keys import Selection
from .positions import true_positions
from .sorting import lexical_order, sort

_COMPARED_ONE_BY_ONE = 16
_COUNTED_SIZE = 1 << 15  # fewer are sorted in a few launches, with no wait
_FLAGS_PER_ELEMENT = 8  # so a table of flags is no larger than the operands may be
_QUICKLY_SEARCHED = 1 << 20  # elements that a GPU has looked up before it could tell their range
_FIRST_COLUMNS = 2  # that rows are sorted by; they often differ so soon
_MORE_COLUMNS = 4  # times as many, if they did not


def search(
    op: str, haystack: Tensor, needles: Tensor, right: bool, is_grid: bool = False
) -> Tensor:
    """``is_grid`` hints that the haystack is likely to be evenly spaced."""
    graph, placed, (haystack, needles) = transfer.together(op, haystack, needles)
    index, pair = graph.engine.index_dtype, (haystack._dtype, needles._dtype)
    if dtypes.uint64 in pair and "i" in (pair[0].kind, pair[1].kind):
        # No integer dtype holds both, so the needles take the haystack's.
        lowest, highest = dtypes.INTEGER_RANGE[haystack._dtype]
        found = search(op, haystack, elementwise.cast(needles, haystack._dtype), right)
        if needles._dtype.kind == "i":
            return elementwise.where(needles < lowest, 0, found)
        return elementwise.where(needles > highest, haystack.size, found)
    if not haystack.size:
        return creation.full(creation.Place(graph, placed), needles.shape, 0, index)
    common = dtypes.promote(haystack._dtype, needles._dtype)
    table = views.dense(elementwise.cast(haystack, common))
    operation = lookups.search(common, index, right, is_grid and common.kind == "f")
    return elementwise.run(operation, (needles, table.size), graph, placed, None, table)


class Runs(NamedTuple):
    """Elements or rows in order, and where each run of equal ones starts."""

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

    def inverse(self, order: Tensor) -> Tensor:
        """For each of the elements that ``order`` sorted, the number of its run."""
        inverse = creation.empty(creation.beside(order), order.shape, order._dtype)
        numbers = reductions.scan("sum", self.starts, 0, order._dtype) - 1
        assignment.scatter("unique", Selection(inverse, {0: order}), numbers, distinct=True)
        return inverse


def _changes(ordered: Tensor, equal_nan: bool) -> Tensor:
    """Whether each element differs from the one before it along the first axis."""
    later, earlier = ordered[1:], ordered[:-1]
    if not equal_nan or ordered._dtype.kind not in "fc":
        return later != earlier
    return (later != earlier) & ~(apply(functions.isnan, later) & apply(functions.isnan, earlier))


def runs(ordered: Tensor, equal_nan: bool = False) -> Runs:
    starts = creation.full(creation.beside(ordered), ordered.shape[:1], True, dtypes.bool_)
    changes = _changes(ordered, equal_nan)
    starts[1:] = changes if ordered.ndim == 1 else changes.any(1)
    return Runs(ordered, starts)


def unique(x: Tensor, equal_nan: bool = False) -> Runs:
    return runs(sort(views.flatten(x), 0), equal_nan)


class Census(NamedTuple):
    """How often each integer occurs, from the lowest on. It answers as `Runs` does."""

    table: Tensor
    occurs: Tensor
    lowest: Tensor

    def values(self) -> Tensor:
        return elementwise.cast(true_positions(self.occurs), self.lowest._dtype) + self.lowest

    def counts(self) -> Tensor:
        return self.table[self.occurs]


def distinct(x: Tensor, equal_nan: bool = False) -> Runs | Census:
    """A GPU counts integers of a narrow range far sooner than it sorts them."""
    if x._graph.engine.is_gpu and x._dtype.kind in "iu" and x.size >= _COUNTED_SIZE:
        lowest, highest = x.min(), x.max()
        if (span := int(highest) - int(lowest) + 1) <= x.size < NARROW_INDICES:
            keys = elementwise.cast(x - lowest, dtypes.integer("u", x.itemsize))
            table = counting.counts(views.flatten(elementwise.cast(keys, dtypes.int32)), span)
            return Census(table, table != 0, lowest)
    return unique(x, equal_nan)


def unique_with_order(x: Tensor, equal_nan: bool = False) -> tuple[Runs, Tensor]:
    """Also the positions that sort the flattened array."""
    flat = views.flatten(x)
    order = sort(flat, 0, positions=True)
    return runs(indexing.take("unique", flat, order, 0, checked=True), equal_nan), order


def unique_rows(x: Tensor) -> tuple[Runs, Tensor]:
    """`unique_with_order` of a matrix. It is sorted by only as many columns as settle the order."""
    (count, columns), width = x.shape, _FIRST_COLUMNS
    if not x.size:
        return runs(x), creation.iota(creation.beside(x), count)
    while True:
        order = lexical_order([x[:, n] for n in reversed(range(min(width, columns)))], 0)
        ordered = indexing.take("unique", x, order, 0, checked=True)
        changes = _changes(ordered, equal_nan=True)
        if width >= columns or not reductions.any_true(changes.any(1) & ~changes[:, :width].any(1)):
            return runs(ordered), order
        width *= _MORE_COLUMNS


def _flagged(elements: Tensor, candidates: Tensor, lowest: int, highest: int) -> Tensor:
    """`is_in` for integers, by a flag for each one between the extreme candidates."""
    at, index = creation.beside(candidates), candidates._graph.engine.index_dtype
    flags = creation.full(at, (highest - lowest + 1,), False, dtypes.bool_)

    def place(x: Tensor) -> Tensor:
        is_narrow = x.itemsize < index.itemsize  # and so could overflow
        return elementwise.cast((elementwise.cast(x, index) if is_narrow else x) - lowest, index)

    assignment.scatter("isin", Selection(flags, {0: place(candidates)}), True, distinct=False)
    is_between = (elements >= lowest) & (elements <= highest)
    places = elementwise.where(is_between, place(elements), 0)
    return is_between & indexing.take("isin", flags, places, 0, checked=True)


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
    is_quick = flat._graph.engine.is_gpu and elements.size + flat.size <= _QUICKLY_SEARCHED
    if elements._dtype.kind in "iu" and flat._dtype.kind in "iu" and not is_quick:
        extremes = flat.min(), flat.max()
        lowest, highest = map(int, extremes)
        flags = min(_FLAGS_PER_ELEMENT * (elements.size + flat.size), NARROW_INDICES)
        if highest - lowest < flags:
            common = dtypes.promote(elements._dtype, flat._dtype)
            return _flagged(elementwise.cast(elements, common), flat, lowest, highest)
    ordered = sort(flat, 0)
    at = apply(functions.minimum, search("isin", ordered, elements, False), flat.size - 1)
    return indexing.take("isin", ordered, at, 0, checked=True) == elements
