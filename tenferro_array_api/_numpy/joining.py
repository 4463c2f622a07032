"""Joining and splitting arrays, as in NumPy."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from .._array import Array
from .._core import transfer
from .._ops import arguments, creation, manipulation, nested, orders, views
from .._ops.arguments import as_tensor
from .._standard.manipulation import concat
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .manipulation import atleast_3d

__all__ = [
    "append",
    "array_split",
    "block",
    "column_stack",
    "concatenate",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "row_stack",
    "split",
    "vsplit",
    "vstack",
]

concatenate = concat


def _parts(op: str, arrays: Any, rank: int) -> list[Array]:
    return [manipulation.with_rank(x, rank) for x in manipulation.parts_of(op, arrays)]


def hstack(tup: Sequence[Array], *, dtype: Any = None, casting: str = "same_kind") -> Array:
    """The arrays joined along their second axis, or vectors end to end."""
    parts = _parts("hstack", tup, 1)
    return manipulation.concat("hstack", parts, min(1, parts[0].ndim - 1), None, dtype, casting)


def vstack(tup: Sequence[Array], *, dtype: Any = None, casting: str = "same_kind") -> Array:
    """The arrays joined along their first axis, with vectors as rows."""
    return manipulation.concat("vstack", _parts("vstack", tup, 2), 0, None, dtype, casting)


row_stack = vstack


def dstack(tup: Sequence[Array]) -> Array:
    """The arrays joined along their third axis, after `atleast_3d`."""
    return manipulation.concat("dstack", [atleast_3d(x) for x in _parts("dstack", tup, 0)], 2)


def column_stack(tup: Sequence[Array]) -> Array:
    """The arrays joined along their second axis, with vectors as columns."""
    parts = [views.expand(x, [1]) if x.ndim == 1 else x for x in _parts("column_stack", tup, 1)]
    return manipulation.concat("column_stack", parts, 1)


def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    """A new array with ``values`` after ``arr``. Without an axis both are flattened."""
    return manipulation.concat("append", (arr, values), axis)


_Placed = list[tuple[Array, list[int]]]  # blocks, each with the position of its first element


def _leaves(blocks: Any, depth: int = 0) -> list[tuple[Array, int]]:
    """The blocks, each with how deep it lies."""
    if isinstance(blocks, tuple):
        raise DTypeError("block", "only lists arrange blocks; a tuple is not taken for an array")
    if not isinstance(blocks, list):
        return [(as_tensor("block", blocks), depth)]
    if not blocks:
        raise InvalidArgumentError("block", "a list cannot be empty")
    return [leaf for item in blocks for leaf in _leaves(item, depth + 1)]


def _laid_out(blocks: Any, parts: Any, axis: int) -> tuple[list[int], _Placed]:
    """The shape that these blocks fill. ``parts`` yields their arrays in turn."""
    if not isinstance(blocks, list):
        x = next(parts)
        return list(x.shape), [(x, [0] * x.ndim)]
    items = [_laid_out(item, parts, axis + 1) for item in blocks]
    if len({(*shape[:axis], *shape[axis + 1 :]) for shape, _ in items}) > 1:
        shapes = [tuple(shape) for shape, _ in items]
        raise ShapeError("block", f"shapes {shapes} differ off axis {axis}")
    total = 0
    for shape, placed in items:
        for _, corner in placed:
            corner[axis] += total
        total += shape[axis]
    shape[axis] = total
    return shape, [one for _, placed in items for one in placed]


def block(arrays: Any) -> Array:
    """One array from nested lists of blocks. The innermost lists run along the last axis."""
    given, depths = zip(*_leaves(arrays))
    if len(set(depths)) > 1:
        raise ShapeError("block", f"the blocks lie at different depths, {sorted(set(depths))}")
    graph, placed, parts = transfer.together("block", *given)
    rank = max(depths[0], *(x.ndim for x in parts))
    shape, pieces = _laid_out(
        arrays, (manipulation.with_rank(x, rank) for x in parts), rank - depths[0]
    )
    dtype = nested.common_dtype(parts)
    result = creation.filled(
        "block",
        creation.Place(graph, placed),
        shape,
        creation.UNFILLED,
        None,
        dtype,
        orders.shared(parts),
    )
    for x, corner in pieces:
        result[tuple(slice(start, start + n) for start, n in zip(corner, x.shape))] = x
    return result


def _split(op: str, ary: Array, cuts: Any, axis: int, evenly: bool = True) -> list[Array]:
    x = as_tensor(op, ary)
    axis = arguments.axis(op, axis, x.ndim)
    cuts = cuts.tolist() if hasattr(cuts, "tolist") else cuts
    if isinstance(cuts, Sequence):
        bounds = [0, *arguments.integers(op, "an index", cuts), x.shape[axis]]
    else:
        cuts = int(cuts) if isinstance(cuts, float) and cuts.is_integer() else cuts
        count = arguments.count(op, "the number of sections", cuts, 1)
        length, longer = divmod(x.shape[axis], count)
        if longer and evenly:
            raise ShapeError(op, f"{count} sections are no equal division of {x.shape[axis]}")
        bounds = [n * length + min(n, longer) for n in range(count + 1)]
    return [x[(*[slice(None)] * axis, slice(*pair))] for pair in itertools.pairwise(bounds)]


def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """As `split`, but if the sections cannot be equal, the first ones are one longer."""
    return _split("array_split", ary, indices_or_sections, axis, evenly=False)


def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of so many equal sections along an axis, or of those between these indices."""
    return _split("split", ary, indices_or_sections, axis)


def hsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    """`split` along the second axis, or the only one."""
    x = arguments.with_rank("hsplit", ary, 1)
    return _split("hsplit", x, indices_or_sections, min(1, x.ndim - 1))


def vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    """`split` along the first of at least two axes."""
    return _split("vsplit", arguments.with_rank("vsplit", ary, 2), indices_or_sections, 0)


def dsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return _split("dsplit", arguments.with_rank("dsplit", ary, 3), indices_or_sections, 2)
