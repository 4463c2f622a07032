"""Evenly spaced values, from the user's own arguments on."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tracking
from .._core.levels import Hiding
from .._dtypes import DType
from .._kernels import functions
from ..errors import InvalidArgumentError
from . import Tensor, arguments, creation, elementwise, views
from .creation import Place
from .elementwise import apply
from .surrogates import with_derivative_of


def _range_length(first: Any, end: Any, delta: Any) -> int:
    span = end - first
    if isinstance(span, int) and isinstance(delta, int):
        return max(0, -(-span // delta))
    ratio = (end / 2 - first / 2) / delta * 2 if math.isinf(span) else span / delta
    # The start belongs to the range even if the step is so long that the ratio vanishes.
    return max(int(span != 0 and (span > 0) == (delta > 0)), math.ceil(ratio))


def _progression(op: str, steps: Tensor, first: int, delta: int, last: int, dtype: DType) -> Tensor:
    """``first + steps * delta`` in an integer dtype, which must hold ``first`` and ``last``."""
    for extreme in (first, last):
        dtypes.convert_scalar(op, extreme, dtype)
    lowest, highest = dtypes.INTEGER_RANGE[dtype]
    steps = elementwise.cast(steps, dtype)
    wrapped = (delta - lowest) % (highest - lowest + 1) + lowest
    steps = steps if wrapped == 1 else steps * wrapped
    return steps + first if first else steps


def as_progression(op: str, values: Tensor, first: Any, delta: Any) -> Tensor:
    """Values that were spaced by numbers, with the derivative of ``first + n * delta``."""
    if values.dtype.kind not in "fc":
        return values
    at = creation.beside(values)
    first, delta = (converted(op, at, x, values.dtype) for x in (first, delta))
    return with_derivative_of(values, creation.iota(at, values.size) * delta + first)


def arange(at: Place, given: tuple[Any, Any, Any], dtype: Any) -> Tensor:
    if tracking.follows_any(list(given)):
        with Hiding():
            values = arange(at, given, dtype)
        return as_progression("arange", values, given[0], given[2])
    first, end, delta = (arguments.scalar("arange", value) for value in given)
    is_whole = all(isinstance(n, int) for n in (first, end, delta))
    usual = dtypes.int64 if is_whole else dtypes.float64
    # A small bound is only rounded: it is the step that must not vanish.
    scales = [delta, *(bound for bound in (first, end) if abs(bound) > 1)]
    dtype = at.dtype("arange", dtype, creation.default_for(at.graph, usual, scales))
    if dtype.kind in "iu" and not is_whole:
        # Arithmetic with a float would round a large integer.
        first, end, delta = (
            int(n) if isinstance(n, float) and n.is_integer() else n for n in (first, end, delta)
        )
    try:
        count = _range_length(first, end, delta)
    except (ArithmeticError, TypeError, ValueError):
        raise InvalidArgumentError("arange", f"no finite range has the arguments {given}") from None
    engine = at.graph.engine
    engine.require_room("arange", count, dtype)
    if count <= 1:  # the step plays no part, and may be infinite
        return creation.full(at, (count,), first if count else 0, dtype, "arange")
    steps = creation.iota(at, count)
    if dtype.kind in "iu":
        first, delta = int(first), int(first + delta) - int(first)
        return _progression("arange", steps, first, delta, first + (count - 1) * delta, dtype)
    wide = elementwise.cast(steps, dtypes.float64)
    first, end, delta = (
        dtypes.convert_scalar("arange", n, dtypes.float64) for n in (first, end, delta)
    )
    if abs(end - first) > dtypes.LARGEST[wide.dtype]:
        return elementwise.cast((wide * (delta / 2) + first / 2) * 2, dtype)
    return elementwise.cast(wide * delta + first, dtype)


def _needs_whole_steps(ends: list[Any], intervals: int, real: DType) -> bool:
    """Whether the ends are integers too large for ``real``, and int64 can space them."""
    if not all(isinstance(end, int) for end in ends):
        return False
    is_large = max(map(abs, ends)) > 2 ** np.finfo(real).nmant
    return is_large and intervals**2 <= dtypes.INTEGER_RANGE[dtypes.int64][1]


def _spaced(steps: Tensor, intervals: int, real: DType, first: float, last: float) -> Tensor:
    wide = elementwise.cast(steps, real)
    info, span = np.finfo(wide.dtype), last - first
    if math.isinf(first) or math.isinf(last):
        values = elementwise.where(steps == 0, first, wide * 0 + (first + last))
    elif not max(abs(first), abs(last)) < float(info.max) / 4:
        values = (wide * (last / intervals / 2 - first / intervals / 2) + first / 2) * 2
        values = elementwise.where(steps == 0, first, values)
    elif 0 < abs(span) < float(info.smallest_normal) * intervals:
        values = wide / intervals * span + first  # a subnormal step would lose digits
    else:
        values = wide * (float(real.type(span)) / intervals) + first
    return (
        values if intervals >= steps.size else elementwise.where(steps == intervals, last, values)
    )


def _between_numbers(steps: Tensor, intervals: int, ends: list[Any], inexact: DType) -> Tensor:
    real = dtypes.component(inexact)
    ends = [dtypes.convert_scalar("linspace", end, dtypes.complex128) for end in ends]
    values = _spaced(steps, intervals, real, *(end.real for end in ends))
    if inexact.kind != "c":
        return values
    imag = _spaced(steps, intervals, real, *(end.imag for end in ends))
    return apply(
        functions.complex_pair, values, elementwise.cast(imag, dtypes.complex_of(imag.dtype))
    )


def _between_arrays(steps: Tensor, intervals: int, first: Tensor, last: Tensor) -> Tensor:
    """The new axis comes first."""
    count, rank = steps.size, max(first.ndim, last.ndim)
    steps = views.expand(steps, range(1, rank + 1))
    wide, span = elementwise.cast(steps, dtypes.component(first.dtype)), last - first
    step = span / intervals
    values = elementwise.where(step == 0, wide / intervals * span, wide * step) + first
    return values if intervals >= count else elementwise.where(steps == intervals, last, values)


def inexact_dtype(op: str, *ends: Any) -> DType:
    """As in NumPy, ends that are float32 arrays are spaced in float32."""
    kinds: list[Any] = [
        type(x) if type(x) in dtypes.OF_PYTHON_TYPE else arguments.as_tensor(op, x).dtype
        for x in ends
    ]
    return dtypes.promote(*kinds, float)


def default_between(at: Place, ends: tuple[Any, Any], usual: DType) -> DType:
    """Python's numbers ask for no precision, so between them the device's default serves."""
    are_numbers = all(type(end) in dtypes.OF_PYTHON_TYPE for end in ends)
    return creation.default_for(at.graph, usual, ends) if are_numbers else usual


def converted(op: str, at: Place, value: Any, dtype: DType) -> Tensor:
    x = creation.as_array(op, value, dtype, at.graph.engine.name, True)
    x._placed = at.placed
    return x


def finished(op: str, values: Tensor, dtype: DType, axis: Any) -> Tensor:
    """With the new axis in its place, in a dtype."""
    if number := arguments.axis(op, axis, values.ndim):
        values = views.move_axis(values, 0, number)
    return creation.convert(op, values, dtype, None, None)


def linspace(
    op: str, at: Place, ends: tuple[Any, Any], num: Any, endpoint: Any, dtype: Any, axis: Any = 0
) -> Tensor:
    num = arguments.count(op, "num", num)
    intervals = max(1, num - arguments.flag(op, "endpoint", endpoint))
    inexact, engine = inexact_dtype(op, *ends), at.graph.engine
    dtype = at.dtype(op, dtype, default_between(at, ends, inexact))
    inexact = dtypes.computed(inexact)
    shape = _layout.broadcast_shapes(op, [_shape(op, end) for end in ends])
    engine.require_room(op, num * math.prod(shape), dtype)
    steps = creation.iota(at, num)
    if shape:
        values = _between_arrays(steps, intervals, *(converted(op, at, x, inexact) for x in ends))
    else:
        with Hiding():
            numbers = [arguments.scalar(op, end) for end in ends]
        real = dtypes.component(inexact)
        if dtype.kind in "iu" and _needs_whole_steps(numbers, intervals, real):
            (first, last), steps = numbers, elementwise.cast(steps, dtypes.int64)
            delta, rest = divmod(last - first, intervals)
            values = _progression(op, steps, first, delta, last, dtype)
            values = values + elementwise.cast(steps * rest // intervals, dtype)
        else:
            values = _between_numbers(steps, intervals, numbers, inexact)
        if tracking.follows_any(list(ends)):
            values = as_progression(op, values, ends[0], step(at, ends, intervals))
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = apply(functions.floor, values)
    return finished(op, values, dtype, axis)


def _shape(op: str, end: Any) -> _layout.Shape:
    return () if isinstance(end, int | float | complex) else arguments.as_tensor(op, end).shape


def step(at: Place, ends: tuple[Any, Any], intervals: int) -> Tensor:
    """That of `linspace`."""
    dtype = default_between(at, ends, inexact_dtype("linspace", *ends))
    first, last = (converted("linspace", at, x, dtype) for x in ends)
    return (last - first) / (intervals if intervals > 0 else math.nan)
