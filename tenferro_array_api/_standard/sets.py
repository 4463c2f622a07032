"""Set functions. Unique values come in order, and each NaN counts as distinct."""

from __future__ import annotations

from typing import NamedTuple

from .._array import Array
from .._core import transfer
from .._ops import arguments, ordering
from .._ops.arguments import as_tensor

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

_FEW_VALUES = 1 << 16


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def isin(
    element: Array | int,
    test_elements: Array | int,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element occurs in ``test_elements``. ``assume_unique`` and ``kind`` are hints."""
    op = "isin"
    arguments.flag(op, "assume_unique", assume_unique)
    arguments.choice(op, "kind", kind, None, "sort", "table")
    if type(test_elements) is int:
        found = as_tensor(op, element) == test_elements
    elif type(element) is int:
        found = (as_tensor(op, test_elements) == element).any()
    else:
        operands = as_tensor(op, element), as_tensor(op, test_elements)
        found = ordering.is_in(*transfer.together(op, *operands)[2])
    return ~found if arguments.flag(op, "invert", invert) else found


def unique_all(x: Array, /) -> UniqueAllResult:
    """The unique values, where each first occurs, which one each element is, and their counts."""
    x = as_tensor("unique_all", x)
    runs, order = ordering.unique_with_order(x)
    inverse = runs.inverse(order).reshape(x.shape)
    return UniqueAllResult(runs.values(), order[runs.starts], inverse, runs.counts())


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The unique values and how often each occurs."""
    runs = ordering.distinct(as_tensor("unique_counts", x))
    return UniqueCountsResult(runs.values(), runs.counts())


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The unique values, and which one each element is."""
    x = as_tensor("unique_inverse", x)
    if x.dtype.kind in "biu":
        # Sorting values is much faster than sorting positions, and a search among few is cheap.
        values = ordering.distinct(x).values()
        if values.size < _FEW_VALUES:
            return UniqueInverseResult(
                values, ordering.search("unique_inverse", values, x, right=False)
            )
    runs, order = ordering.unique_with_order(x)
    return UniqueInverseResult(runs.values(), runs.inverse(order).reshape(x.shape))


def unique_values(x: Array, /) -> Array:
    """The unique values."""
    return ordering.distinct(as_tensor("unique_values", x)).values()
