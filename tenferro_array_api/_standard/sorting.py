"""Sorting functions. Sorts are always stable, and NaN counts as the largest value."""

from __future__ import annotations

from .._array import Array
from .._ops import arguments, sorting, views

__all__ = ["argsort", "sort"]


def along(op: str, a: Array, axis: int | None, order: None) -> tuple[Array, int]:
    """What to put in order, and its axis. None stands for the flattened array."""
    x = arguments.as_tensor(op, a)
    arguments.choice(op, "order, which names the fields of records,", order, None)
    if axis is None or (not x.ndim and op.startswith("arg")):
        x, axis = views.flatten(x), 0 if axis is None else axis
    return x, arguments.axis(op, axis, x.ndim)


def _sort(
    op: str,
    a: Array,
    axis: int | None,
    kind: str | None,
    order: None,
    descending: bool,
    stable: bool | None,
) -> Array:
    arguments.choice(op, "kind", kind, None, "quicksort", "mergesort", "heapsort", "stable")
    arguments.optional_flag(op, "stable", stable)
    descending = arguments.flag(op, "descending", descending)
    return sorting.sort(*along(op, a, axis, order), descending, positions=op == "argsort")


def argsort(
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The positions that put ``a`` in order along an axis. Every ``kind`` is stable."""
    return _sort("argsort", a, axis, kind, order, descending, stable)


def sort(
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A copy in order along an axis. Every ``kind`` is stable."""
    return _sort("sort", a, axis, kind, order, descending, stable)
