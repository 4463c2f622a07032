"""The rearrangements that loops call most, from the user's own arguments on."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.tensor import Result, Tensor
from .._layout import Layout
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from . import arguments, creation, indexing, views
from .arguments import as_tensor


def _parts(op: str, arrays: Any) -> list[Tensor]:
    if not (isinstance(arrays, (list, tuple)) or np.iterable(arrays)):
        raise DTypeError(op, f"expected a sequence of arrays, got {type(arrays).__name__}")
    parts: list[Tensor] = [as_tensor(op, x) for x in arrays]
    if not parts:
        raise InvalidArgumentError(op, "at least one array is needed")
    return parts


def _agree_off_axis(a: Layout, b: Layout, axis: int) -> bool:
    return a.rank == b.rank and all(n == axis or a.shape[n] == b.shape[n] for n in range(a.rank))


def concat(arrays: object, given_axis: object) -> Result:
    parts = _parts("concat", arrays)
    if given_axis is None:
        parts, given_axis = [views.flatten(x) for x in parts], 0
    first = parts[0]._layout
    axis = arguments.axis("concat", given_axis, first.rank)
    if not all(_agree_off_axis(x._layout, first, axis) for x in parts):
        shapes = [x._layout.shape for x in parts]
        raise ShapeError("concat", f"shapes {shapes} differ off axis {axis}")
    return creation.concatenate("concat", parts, axis)


def stack(arrays: object, given_axis: object) -> Result:
    parts = _parts("stack", arrays)
    first = parts[0]._layout
    if any(x._layout.shape != first.shape for x in parts):
        raise ShapeError("stack", f"the shapes {sorted({x._layout.shape for x in parts})} differ")
    axis = arguments.axis("stack", given_axis, first.rank + 1)
    return creation.concatenate("stack", [views.expand(x, [axis]) for x in parts], axis)


def reshape(x: object, shape: object, copy: object) -> Result:
    return views.reshape(
        as_tensor("reshape", x),
        arguments.integers("reshape", "shape", shape),
        arguments.optional_flag("reshape", "copy", copy),
    )


def roll(given: object, shift: object, axis: object) -> Result:
    x: Tensor = as_tensor("roll", given)
    if axis is None and x._layout.rank != 1:
        return views.reshape(roll(views.flatten(x), shift, 0), x._layout.shape)
    axis = 0 if axis is None else axis
    shifts = arguments.integers("roll", "shift", shift)
    axes = arguments.integers("roll", "axis", axis)
    if len(shifts) not in (1, len(axes)):
        raise ShapeError("roll", f"shift {shift} and axis {axis} differ in length")
    totals: dict[int, int] = {}
    for place in range(len(axes)):
        number = arguments.axis("roll", axes[place], x._layout.rank)
        totals[number] = totals.get(number, 0) + shifts[place % len(shifts)]
    return indexing.roll(x, totals)
