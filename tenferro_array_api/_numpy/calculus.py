"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

import functools
import math
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tracking
from .._core.levels import Hiding
from .._dtypes import DType
from .._kernels.math import interpolation
from .._kernels.operation import Operation
from .._ops import (
    arguments,
    arithmetic,
    creation,
    indexing,
    ordering,
    outputs,
    reductions,
    sorting,
    views,
)
from .._ops.arguments import as_tensor
from .._ops.elementwise import cast, run, where
from .._ops.surrogates import with_derivative_of
from .._standard.statistics import Axes
from .._standard.utility import diff
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from .operands import by_parts, common_dtype, gathered, operand, part, widened

__all__ = ["ediff1d", "gradient", "interp", "trapezoid", "unwrap"]


def ediff1d(ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Array:
    """The differences of neighbours in the flattened array, between ``to_begin`` and ``to_end``."""
    op = "ediff1d"
    x, before, after = gathered(op, ary, optional=[to_begin, to_end])
    x = views.flatten(x)
    parts = [own for own in (before, x[1:] - x[:-1], after) if own is not None]
    for own in parts:
        outputs.require_cast(op, own.dtype, x.dtype, "same_kind", "end")
    parts = [cast(views.flatten(own), x.dtype) for own in parts]
    return creation.concatenate(op, parts, 0) if len(parts) > 1 else parts[0]


def _along(x: Array, axis: int, rank: int) -> Array:
    """A vector that broadcasts along one of ``rank`` axes."""
    return views.expand(x, range(1, rank - axis))


def _parabola_slope(values: list[Array], left: Any, right: Any, at: int) -> Array:
    """At one of three points, ``left`` and ``right`` apart, of the parabola through them."""
    first, second = (values[1] - values[0]) / left, (values[2] - values[1]) / right
    offset = (-left, left, left + 2 * right)[at]
    return first + (second - first) * (offset / (left + right))


def _derivative(f: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    length, is_even = f.shape[axis], not getattr(spacing, "ndim", 0)
    if length <= edge_order:
        raise ShapeError("gradient", f"axis {axis} needs at least {edge_order + 1} elements")
    if not is_even and spacing.shape != (length,):
        message = f"coordinates must have shape {(length,)}, got {spacing.shape}"
        raise ShapeError("gradient", message)
    gaps = spacing if is_even else diff(reductions.as_floating(spacing))

    def points(start: int, count: int) -> Array:
        return views.narrow(f, axis, start, count)

    def gap(start: int, count: int) -> Any:
        return gaps if is_even else _along(gaps[start : start + count], axis, f.ndim)

    def slope(start: int, count: int, at: int) -> Array:
        values = [points(start + n, count) for n in range(3)]
        return _parabola_slope(values, gap(start, count), gap(start + 1, count), at)

    inner = length - 2
    if edge_order == 2:
        ends = [slope(0, 1, 0), slope(inner - 1, 1, 2)]
    else:
        ends = [(points(n + 1, 1) - points(n, 1)) / gap(n, 1) for n in (0, inner)]
    middle = (points(2, inner) - points(0, inner)) / (2 * gap(0, 1))
    if not is_even:  # at even coordinates, a NaN in the middle plays no part
        uneven = slope(0, inner, 1)
        middle = with_derivative_of(where((gaps == gaps[0]).all(), middle, uneven), uneven)
    parts = [cast(own, f.dtype) for own in (ends[0], middle, ends[1])]
    return creation.concatenate("gradient", parts, axis)


def gradient(f: Array, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """The derivative along each axis, by central differences, and one-sided ones at the edges.

    ``varargs`` is one spacing for all axes, or a spacing or coordinates for each.
    """
    op = "gradient"
    f, spacings = (
        reductions.as_floating(as_tensor(op, f)),
        [operand(op, x) for x in varargs or [1.0]],
    )
    axes = arguments.axes(op, axis, f.ndim)
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise DTypeError(
            op, f"expected a spacing for each of {len(axes)} axes, got {len(spacings)}"
        )
    if edge_order not in (1, 2):
        raise InvalidArgumentError(op, f"edge_order must be 1 or 2, got {edge_order!r}")
    found = tuple(_derivative(f, *pair, edge_order) for pair in zip(axes, spacings))
    return found[0] if len(found) == 1 else found


def trapezoid(y: Array, x: Array | None = None, dx: float = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoidal rule, over the points ``x`` or steps ``dx``."""
    op = "trapezoid"
    y, x = gathered(op, y, optional=[x])
    own = arguments.axis(op, axis, y.ndim)
    if x is None:
        widths = operand(op, dx)
    else:
        widths = _along(diff(x), own, y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    return (widths * (part(y, own, 1, None) + part(y, own, None, -1)) / 2.0).sum(axis)


@functools.cache
def _on_line(dtype: DType) -> Operation:
    return Operation("interp", interpolation.on_line, (dtype,) * 5, dtype, 40)


def _between_points(x: Array, xp: Array, fp: Array, start: Array) -> Array:
    """On the line through the points ``start`` and ``start + 1``, whose values may be infinite."""
    x0, x1, f0, f1 = (
        indexing.take("interp", own, start, 0, checked=True) for own in (xp, xp[1:], fp, fp[1:])
    )
    compute = functools.partial(run, _on_line(x.dtype), (x, x0, x1, f0, f1), x._graph, x._placed)
    if not tracking.follows_any([x, xp, fp]):
        return compute()
    with Hiding():
        exact = compute()
    return with_derivative_of(exact, (f1 - f0) / (x1 - x0) * (x - x0) + f0)


def _one_period(xp: Array, fp: Array, period: float) -> tuple[Array, Array]:
    """The points in order within a period, with one more on each side."""
    xp = xp % period
    order = sorting.sort(xp, 0, positions=True)
    xp, fp = (indexing.take("interp", own, order, 0, checked=True) for own in (xp, fp))
    points = creation.concatenate("interp", [xp[-1:] - period, xp, xp[:1] + period], 0)
    return points, creation.concatenate("interp", [fp[-1:], fp, fp[:1]], 0)


def interp(
    x: Array,
    xp: Array,
    fp: Array,
    left: complex | None = None,
    right: complex | None = None,
    period: float | None = None,
) -> Array:
    """At ``x``, the line through the values ``fp`` at the rising points ``xp``.

    Outside those it is ``left`` and ``right``, or the nearest value, unless it has a ``period``.
    """
    op = "interp"
    x, xp, fp = map(widened, gathered(op, x, xp, fp))
    dtypes.require_kind(op, common_dtype(x, xp), "f")
    if xp.ndim != 1 or xp.shape != fp.shape or not (xp.size or not x.size):
        message = f"xp and fp must be vectors of one length above 0, got {xp.shape} and {fp.shape}"
        raise ShapeError(op, message)
    if period is not None:
        if not (period := abs(arguments.real(op, "period", period))):
            raise InvalidArgumentError(op, "period must not be 0")
        x, (xp, fp), left, right = x % period, _one_period(xp, fp, period), None, None
    if not x.size:
        return creation.empty(creation.beside(x), x.shape, fp.dtype)
    first, last, found = xp[0, ...], xp[-1, ...], fp[-1, ...]  # views, which record nothing
    if xp.size > 1:
        passed = ordering.search(op, xp, x, right=True, is_grid=True)
        start = arithmetic.clip(passed - 1, 0, xp.size - 2)
        lines = by_parts(lambda f: _between_points(x, xp, f, start), fp)
        found = with_derivative_of(where(x == last, found, lines), lines)
    for is_outside, given, end in ((x < first, left, fp[0, ...]), (x > last, right, fp[-1, ...])):
        value = (
            end
            if given is None
            else creation.filled(op, creation.beside(x), (), given, None, fp.dtype)
        )
        found = where(is_outside, value, found)
    return found


def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Array:
    """With whole periods added, so that no step is larger than ``discont`` and half a ``period``."""
    op = "unwrap"
    x, period = as_tensor(op, p), arguments.real(op, "period", period)
    axis = arguments.axis(op, axis, x.ndim)
    steps = diff(x, axis=axis)
    is_whole = x.dtype.kind in "biu" and type(period) is int
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    if not (is_whole and period % 2):  # a step of just half a period keeps its sign
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else operand(op, discont))
    corrections = reductions.scan("sum", where(is_small, 0, wrapped - steps), axis, wrapped.dtype)
    return creation.concatenate(
        op, [part(x, axis, 0, 1), part(x, axis, 1, None) + corrections], axis
    )
