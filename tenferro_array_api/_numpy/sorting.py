"""Sorting and searching beyond the standard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._ops import arguments, elementwise, manipulation, sorting, views
from .._ops.arguments import as_tensor
from .._standard.searching import nonzero
from .._standard.sorting import along, sort
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .operands import gathered

__all__ = ["argpartition", "argwhere", "flatnonzero", "lexsort", "partition", "sort_complex"]


def _partition(op: str, a: Array, kth: Any, axis: int | None, kind: str, order: None) -> Array:
    arguments.choice(op, "kind", kind, "introselect")
    x, axis = along(op, a, axis, order)
    given, length = as_tensor(op, kth), x.shape[axis]
    if given.ndim > 1 or given.dtype.kind == "b":
        raise InvalidArgumentError(op, "kth must be an integer or a vector of them")
    ranks = arguments.integers(op, "kth", given.tolist())
    if x.size and not all(-length <= rank < length for rank in ranks):
        raise InvalidArgumentError(op, f"kth {kth} is out of bounds for an axis of {length}")
    ranks = as_tensor(op, [rank % max(1, length) for rank in ranks])
    return sorting.partition(x, axis, ranks, positions=op == "argpartition")


def partition(
    a: Array,
    kth: int | Sequence[int],
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """A copy in which each ``kth`` element is where a sort puts it, after the smaller ones.

    The order of the rest is not specified, and may differ from NumPy's.
    """
    return _partition("partition", a, kth, axis, kind, order)


def argpartition(
    a: Array,
    kth: int | Sequence[int],
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """The positions that `partition` the array."""
    return _partition("argpartition", a, kth, axis, kind, order)


def lexsort(keys: Array | Sequence[Array], axis: int = -1) -> Array:
    """The positions that sort by the last key, then by the one before it, and so on."""
    op = "lexsort"
    keys = keys if isinstance(keys, list | tuple) else as_tensor(op, keys)
    if not len(keys):
        raise DTypeError(op, "at least one key is needed")
    arrays = gathered(op, *keys)
    if len({x.shape for x in arrays}) > 1:
        raise ShapeError(op, f"the keys differ in shape: {[x.shape for x in arrays]}")
    if not arrays[0].ndim:
        return lexsort([x[None] for x in arrays], axis)[0]
    return sorting.lexical_order(arrays, arguments.axis(op, axis, arrays[0].ndim))


def sort_complex(a: Array) -> Array:
    """`sort` along the last axis, as complex numbers."""
    x = sort(a)
    is_short = x.dtype.kind in "iu" and x.itemsize < dtypes.float32.itemsize
    dtype = x.dtype if x.dtype.kind == "c" else dtypes.complex64 if is_short else dtypes.complex128
    return elementwise.cast(x, dtype)


def flatnonzero(a: Array) -> Array:
    """The positions in the flattened array of the elements that are not zero."""
    return nonzero(views.flatten(elementwise.cast(as_tensor("flatnonzero", a), dtypes.bool_)))[0]


def argwhere(a: Array) -> Array:
    """A row of indices for each element that is not zero."""
    x = as_tensor("argwhere", a)
    return manipulation.stack(nonzero(x), 0).T if x.ndim else argwhere(x[None])[:, :0]
