"""Set functions beyond the standard. They flatten their operands."""

from __future__ import annotations

import math
from typing import Any

from .._array import Array
from .._ops import arguments, creation, manipulation, ordering, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import cast
from .operands import common_dtype, gathered

__all__ = ["intersect1d", "setdiff1d", "setxor1d", "union1d", "unique"]


def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along ``axis``, in order even if not ``sorted``.

    On request it adds where each first occurs, which one each element is, and their counts.
    """
    op = "unique"
    x, equal_nan = as_tensor(op, ar), arguments.flag(op, "equal_nan", equal_nan)
    axis = None if axis is None else arguments.axis(op, axis, x.ndim)
    options = {"return_index": return_index, "return_inverse": return_inverse}
    for name, value in {**options, "return_counts": return_counts, "sorted": sorted}.items():
        arguments.flag(op, name, value)
    if axis is not None and x.ndim > 1:
        slices = views.move_axis(x, axis, 0)
        runs, order = ordering.unique_rows(slices.reshape(len(slices), math.prod(slices.shape[1:])))
        rows = runs.values()
        results = [views.move_axis(rows.reshape(len(rows), *slices.shape[1:]), 0, axis)]
    elif return_index or return_inverse:
        runs, order = ordering.unique_with_order(x, equal_nan)
        results = [runs.values()]
    else:
        found = ordering.distinct(x, equal_nan)
        return (found.values(), found.counts()) if return_counts else found.values()
    if return_index:
        results.append(order[runs.starts])
    if return_inverse:
        results.append(runs.inverse(order).reshape(x.shape if axis is None else order.shape))
    if return_counts:
        results.append(runs.counts())
    return tuple(results) if len(results) > 1 else results[0]


def _distinct(op: str, x: Array, assume_unique: bool) -> Array:
    return views.flatten(x) if arguments.flag(op, "assume_unique", assume_unique) else unique(x)


def _joined(op: str, ar1: Array, ar2: Array, assume_unique: bool) -> Array:
    sets = [_distinct(op, x, assume_unique) for x in gathered(op, ar1, ar2)]
    return creation.concatenate(op, sets, 0)


def intersect1d(
    ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The values that are in both, in order, and on request where each first occurs in either."""
    op = "intersect1d"
    if not arguments.flag(op, "return_indices", return_indices):
        a, b = gathered(op, ar1, ar2)
        common = common_dtype(a, b)
        arguments.flag(op, "assume_unique", assume_unique)
        values = unique(cast(a, common))
        return values[ordering.is_in(values, cast(b, common))]
    (a, in_a), (b, in_b) = (unique(x, return_index=True) for x in gathered(op, ar1, ar2))
    runs, order = ordering.unique_with_order(creation.concatenate(op, [a, b], 0))
    is_shared, firsts = ~runs.starts[1:], creation.concatenate(op, [in_a, in_b], 0)
    return runs.ordered[:-1][is_shared], firsts[order[:-1][is_shared]], firsts[order[1:][is_shared]]


def union1d(ar1: Array, ar2: Array) -> Array:
    """The values that are in either, in order."""
    return unique(_joined("union1d", ar1, ar2, True))


def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    """The values of ``ar1`` that ``ar2`` lacks. They are sorted unless they are assumed unique."""
    a, b = gathered("setdiff1d", ar1, ar2)
    a = _distinct("setdiff1d", a, assume_unique)
    return a[~ordering.is_in(a, b)]


def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    """The values that are in just one of the two, in order."""
    op = "setxor1d"
    ordered, starts = ordering.unique(_joined(op, ar1, ar2, assume_unique))
    return ordered[starts & manipulation.roll(starts, -1, 0)]
