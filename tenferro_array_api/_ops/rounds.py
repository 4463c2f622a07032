"""`ufunc.at` on values that are being differentiated, whose derivative comes from gathers and sums."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core import tracking, transfer
from .._core.levels import Hiding
from .._kernels import functions
from .._kernels.operation import Function
from . import Tensor, assignment, counting, creation, elementwise, ordering, reductions, views
from .elementwise import where
from .sorting import sort

_EXTREMES = (functions.maximum, functions.minimum, functions.fmax, functions.fmin)


def _mean_of_winners(function: Function, positions: Any, old: Any, terms: Any) -> Any:
    with Hiding():
        best = elementwise.copy(old)
        assignment.combine_at(function, best, positions, terms)
    stays, wins = old == best, terms.astype(old.dtype) == best[positions]
    totals, counts = where(stays, old, 0), stays.astype(positions.dtype)
    assignment.combine_at(functions.add, totals, positions, where(wins, terms, 0))
    assignment.combine_at(functions.add, counts, positions, wins.astype(counts.dtype))
    return totals / functions.maximum(counts, 1).astype(totals.dtype)


def _in_rounds(function: Function, positions: Any, old: Any, terms: Any) -> Any:
    """Each round takes the next term of every position that has one left."""
    runs, order = ordering.unique_with_order(positions)
    places = creation.iota(creation.beside(positions), positions.size)
    turns = places - reductions.scan("max", where(runs.starts, places, 0), 0, places.dtype)
    order, totals, start = order[sort(turns, 0, positions=True)], elementwise.copy(old), 0
    for count in transfer.download(counting.counts(turns, int(turns.max()) + 1)).tolist():
        chosen, start = order[start : start + count], start + count
        totals[positions[chosen]] = function(totals[positions[chosen]], terms[chosen])
    return totals


def _combined(function: Function, positions: Any, old: Any, terms: Any) -> Any:
    terms = views.flatten(views.broadcast(function.name, terms, positions.shape))
    method = _mean_of_winners if function in _EXTREMES else _in_rounds
    found = method(function, views.flatten(positions), views.flatten(old), terms)
    return views.reshape(found, old.shape)


def combine_at(function: Function, x: Tensor, key: Any, terms: Tensor) -> None:
    """As `assignment.combine_at`, which has a derivative only for sums."""
    if (
        function is functions.add
        or x.dtype.kind not in "fc"
        or not tracking.follows_any([x, terms])
    ):
        return assignment.combine_at(function, x, key, terms)
    if function is functions.subtract and terms.dtype.kind in "fc":
        return assignment.combine_at(functions.add, x, key, -terms)
    with Hiding():
        result = elementwise.copy(x[...])
        assignment.combine_at(function, result, key, terms)
    positions = views.reshape(creation.iota(creation.beside(x), x.size), x.shape)[key]
    if positions.size:
        operands = [x, elementwise.unplaced(terms, x._graph)]
        equivalent = partial(_combined, function, positions)
        found = tracking.derived("equivalent", lambda: result, operands, equivalent)
        elementwise.assign(f"{function.name}.at", x, found)
    return None
