"""NumPy's `pad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import Array
from .._core import tracking
from .._kernels import functions
from .._ops import arguments, creation, nested, ranges, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from .._standard import statistics
from ..errors import InvalidArgumentError
from .quantiles import median

__all__ = ["pad"]

# A mode fills one side of one axis. It gets lines along the first axis, of which the first `known`
# elements are the array's and the rest are to be filled, and the value of its option for that side.
# For the side before the array, the lines are reversed.
_Mode = Callable[[Array, int, Any], None]


def _constant(lines: Array, known: int, value: Any) -> None:
    lines[known:] = value


def _edge(lines: Array, known: int, _: None) -> None:
    lines[known:] = lines[known - 1 : known]


def _linear_ramp(lines: Array, known: int, end: Any) -> None:
    ends, count = (end, lines[known - 1 : known]), len(lines) - known
    ramp = ranges.linspace("pad", creation.beside(lines), ends, count, False, lines.dtype)
    lines[known:] = ramp[::-1, 0]


def _wrap(lines: Array, known: int, _: None) -> None:
    while (count := min(known, len(lines) - known)) > 0:
        lines[known : known + count] = lines[:count]
        known += count


def _mirror(skipped: int) -> _Mode:
    def fill(lines: Array, known: int, parity: str) -> None:
        if known == 1:
            return _edge(lines, known, None)
        while (count := min(known - skipped, len(lines) - known)) > 0:
            image = lines[known - skipped - 1 :: -1][:count]
            is_odd = parity == "odd"
            lines[known : known + count] = 2 * lines[known - 1 : known] - image if is_odd else image
            known += count
        return None

    return fill


def _statistic(of: Callable[..., Array]) -> _Mode:
    def fill(lines: Array, known: int, length: int | None) -> None:
        length = known if length is None else arguments.count("pad", "stat_length", length)
        value = of(lines[max(0, known - length) : known], axis=0, keepdims=True)
        is_rounded = lines.dtype.kind in "iu" and value.dtype.kind == "f"
        lines[known:] = apply(functions.round, value) if is_rounded else value

    return fill


# Each with the name of its option, and that option's default.
_MODES: dict[str, tuple[_Mode, str, Any]] = {
    "constant": (_constant, "constant_values", 0),
    "edge": (_edge, "", None),
    "linear_ramp": (_linear_ramp, "end_values", 0),
    "maximum": (_statistic(statistics.max), "stat_length", None),
    "mean": (_statistic(statistics.mean), "stat_length", None),
    "median": (_statistic(median), "stat_length", None),
    "minimum": (_statistic(statistics.min), "stat_length", None),
    "reflect": (_mirror(1), "reflect_type", "even"),
    "symmetric": (_mirror(0), "reflect_type", "even"),
    "wrap": (_wrap, "", None),
    "empty": (lambda lines, known, _: None, "", None),
}


def _pairs(name: str, value: Any, rank: int) -> list[list[Any]]:
    """A value for each side of each axis."""
    if value is None or isinstance(value, int | float | complex | str):
        return [[value, value]] * rank
    if nested.holds_tensor([value]) and tracking.follows(given := as_tensor("pad", value)):
        return [list(pair) for pair in views.broadcast("pad", given, (rank or 1, 2))[:rank]]
    # As objects, large integers are not promoted to floats by their neighbours.
    dtype = object if isinstance(value, list | tuple) else None
    try:
        pairs = np.broadcast_to(np.asarray(value, dtype), (rank or 1, 2))
        np.shape(value)  # refuses a ragged list
        return pairs.tolist()[:rank]
    except ValueError:
        message = f"{name} must be one value, one pair or {rank} pairs"
        raise InvalidArgumentError("pad", message) from None


def _widths(given: Any, rank: int) -> list[list[int]]:
    if isinstance(given, dict):
        by_axis = {arguments.axis("pad", axis, rank): width for axis, width in given.items()}
        given = [_pairs("pad_width", by_axis.get(axis, 0), 1)[0] for axis in range(rank)]
    pairs = _pairs("pad_width", given, rank)
    return [[arguments.count("pad", "a width", width) for width in pair] for pair in pairs]


def _framed(x: Array, widths: list[list[int]], fill: Any) -> tuple[Array, list[slice]]:
    """The result with ``x`` in its place, and that place."""
    shape = [before + extent + after for extent, (before, after) in zip(x.shape, widths)]
    result = creation.filled_like("pad", x, fill, None, None, "A", shape)
    middle = [slice(before, before + extent) for extent, (before, _) in zip(x.shape, widths)]
    result[tuple(middle)] = x
    return result, middle


def _by_function(x: Array, widths: list[list[int]], fill: Any, options: dict[str, Any]) -> Array:
    result = _framed(x, widths, 0)[0]
    for axis, pair in enumerate(widths):
        lines = views.move_axis(result, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            fill(lines[index], tuple(pair), axis, options)
    return result


def pad(array: Array, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    """The array with so many elements before and after it along each axis.

    ``mode`` fills them: "constant" (with ``constant_values``), "edge", "wrap", "empty",
    "linear_ramp" (to ``end_values``), "reflect" and "symmetric" (of a ``reflect_type``),
    "maximum", "minimum", "mean" and "median" (over ``stat_length``), or a function of each line.
    """
    x = as_tensor("pad", array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(x, widths, mode, kwargs)
    arguments.choice("pad", "mode", mode, *_MODES)
    fill, name, default = _MODES[mode]
    if unknown := kwargs.keys() - {name}:
        raise InvalidArgumentError("pad", f"mode {mode!r} does not take {sorted(unknown)}")
    if name == "reflect_type":
        arguments.choice("pad", name, kwargs.get(name, default), "even", "odd")
    if mode == "constant" and type(value := kwargs.get(name, default)) in (int, float):
        return _framed(x, widths, value)[0]
    options = _pairs(name, kwargs.get(name, default), x.ndim)
    result, middle = _framed(x, widths, creation.UNFILLED)
    for axis, (extent, (before, after)) in enumerate(zip(x.shape, widths)):
        if not extent and before + after and mode not in ("constant", "empty"):
            raise InvalidArgumentError("pad", f"mode {mode!r} cannot extend an empty axis")
        lines = views.move_axis(result[(..., *middle[axis + 1 :])], axis, 0)
        if before:
            fill(lines[: before + extent][::-1], extent, options[axis][0])
        if before and after and name == "stat_length" and options[axis] == [None, None]:
            lines[-after:] = lines[:1]  # one pass over the array serves both sides
        elif after:
            fill(lines[before:], extent, options[axis][1])
    return result
