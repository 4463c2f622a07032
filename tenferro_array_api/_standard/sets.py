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


def isin(x1: Array | int, x2: Array | int, /, *, invert: bool = False) -> Array:
    """Whether each element of ``x1`` occurs in ``x2``."""
    if type(x2) is int:
        found = as_tensor("isin", x1) == x2
    elif type(x1) is int:
        found = (as_tensor("isin", x2) == x1).any()
    else:
        found = ordering.is_in(
            *transfer.together("isin", as_tensor("isin", x1), as_tensor("isin", x2))[2]
        )
    return ~found if arguments.flag("isin", "invert", invert) else found


def unique_all(x: Array, /) -> UniqueAllResult:
    """The unique values, where each first occurs, which one each element is, and their counts."""
    runs, order, inverse = ordering.unique_with_order(as_tensor("unique_all", x))
    return UniqueAllResult(runs.values(), order[runs.starts], inverse, runs.counts())


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The unique values and how often each occurs."""
    runs = ordering.unique(as_tensor("unique_counts", x))
    return UniqueCountsResult(runs.values(), runs.counts())


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The unique values, and which one each element is."""
    x = as_tensor("unique_inverse", x)
    if x.dtype.kind in "biu":
        # Sorting values is much faster than sorting positions, and a search among few is cheap.
        values = ordering.unique(x).values()
        if values.size < _FEW_VALUES:
            return UniqueInverseResult(
                values, ordering.search("unique_inverse", values, x, right=False)
            )
    runs, _, inverse = ordering.unique_with_order(x)
    return UniqueInverseResult(runs.values(), inverse)


def unique_values(x: Array, /) -> Array:
    """The unique values."""
    return ordering.unique(as_tensor("unique_values", x)).values()
