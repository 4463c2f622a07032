"""Convolution and correlation of vectors, as fused sums over sliding windows or by an engine's kernel."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import _layout
from .._array import Array
from .._core import tensor, tracking
from .._core.primitive import Routine
from .._engines.engine import Engine, View
from .._ops import arguments, creation, reductions
from .._ops.elementwise import as_computed, cast, rounded, where
from .._standard.composites import composite
from ..errors import ShapeError
from .operands import common_dtype, gathered, vector

__all__ = ["convolve", "correlate"]

# An edge is a triangle of terms, which rectangles cover. With so many, a ninth of those are zeros.
_EDGE_PIECES = 8
_EDGE_TERMS = 1 << 20  # in one of them; fewer take less time than another kernel
# So few wait only for memory, and a fused sum can share a kernel with its operands.
_FUSED_TAPS = 16


def _correlate(engine: Engine, operands: list[View], options: Any) -> View:
    count, before = options
    return engine.correlate(operands[0], operands[1], count, before)


_CORRELATE = Routine("correlate", _correlate)


def _windows(x: Array, start: int, count: int, width: int) -> Array:
    """Column n has the ``width`` elements from ``start + n`` on."""
    step = x._layout.strides[0]
    return tensor.alias(x, _layout.strided((width, count), (step, step)), x._offset + start * step)


def _sum_of_columns(terms: Array) -> Array:
    return reductions.fold("sum", terms, (0,), False, terms.dtype)


def _rising_edge(x: Array, taps: Array, count: int) -> list[Array]:
    """The last ``count`` sums before all the taps overlap ``x``, in pieces that skip most zeros."""
    width, at = taps.size, creation.beside(x)
    pieces, step = [], min(count, max(_EDGE_TERMS // width, _layout.pieces(width, _EDGE_PIECES)))
    places = creation.counted(
        at, creation.position_dtype(at.graph, 2 * width), _layout.dense((2 * width,))
    )
    zeros = creation.full(at, (step,), 0, x.dtype)
    padded = creation.concatenate("correlate", [zeros, x[:width]], 0)
    for least in range(width - count, width, step):
        length = min(step, width - least)
        most = least + length - 1  # taps that overlap
        terms = _windows(padded, step - length + 1, length, most) * taps[width - most :, None]
        # A tap that is not finite must not meet the padding.
        overlaps = _windows(places, 0, length, most) >= length - 1
        pieces.append(_sum_of_columns(where(overlaps, terms, False)))
    return pieces


@composite
def _slide(x: Array, taps: Array, before: int, after: int) -> Array:
    """The sums of the products at each shift, with so many at which the taps stick out."""
    inner = _windows(x, 0, x.size - taps.size + 1, taps.size) * taps[:, None]
    parts = [_sum_of_columns(inner)]
    if before:
        parts[:0] = _rising_edge(x, taps, before)
    if after:
        parts += [piece[::-1] for piece in _rising_edge(x[::-1], taps[::-1], after)[::-1]]
    return creation.concatenate("correlate", parts, 0) if len(parts) > 1 else parts[0]


def _sum_count(x: Array, taps: Array, before: int, after: int) -> int:
    return before + x.size - taps.size + 1 + after


def _slide_in_one_kernel(x: Array, taps: Array, before: int, after: int) -> Array:
    if tracking.follows_any([x, taps]):
        compute = partial(_slide_in_one_kernel, x, taps, before, after)
        fused = partial(_slide, before=before, after=after)
        return tracking.derived("equivalent", compute, [x, taps], fused)
    count = _sum_count(x, taps, before, after)
    return tensor.call(_CORRELATE, [x, taps], (count, before), x.dtype, (count,))


def _correlation(op: str, a: Any, v: Any, mode: str | int) -> Array:
    modes = ("valid", "same", "full")
    mode = modes[mode] if type(mode) is int and 0 <= mode < len(modes) else mode
    arguments.choice(op, "mode", mode, *modes)
    x, taps = gathered(op, vector(op, a), vector(op, v))
    if not (x.size and taps.size):
        raise ShapeError(op, "the arrays must not be empty")
    taps = taps[::-1] if op == "convolve" else taps.conj() if taps.dtype.kind == "c" else taps
    is_swapped = taps.size > x.size
    if is_swapped:
        x, taps = taps[::-1], x[::-1]
    outside = 0 if mode == "valid" else taps.size - 1
    before = after = outside
    if mode == "same":
        before = outside // 2 if is_swapped and op == "correlate" else taps.size // 2
        after = outside - before
    found = _sums(as_computed(x), as_computed(taps), before, after)
    return rounded(found, common_dtype(x, taps))


def _sums(x: Array, taps: Array, before: int, after: int) -> Array:
    engine, dtype = x._graph.engine, common_dtype(x, taps)
    is_brief = not (before or after) and taps.size <= _FUSED_TAPS
    if not is_brief and engine.correlates(dtype, _sum_count(x, taps, before, after), taps.size):
        return _slide_in_one_kernel(cast(x, dtype), cast(taps, dtype), before, after)
    return _slide(x, taps, before, after)


def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    """The sum over n of ``a[n + k] * conj(v[n])``, for each shift k.

    ``mode`` keeps the shifts with "valid" or "full" overlap, or the "same" count as the longer has.
    """
    return _correlation("correlate", a, v, mode)


def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    """The sum over n of ``a[n] * v[k - n]``, for each k that ``mode`` keeps, as in `correlate`."""
    return _correlation("convolve", a, v, mode)
