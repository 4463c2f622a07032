"""Creation functions."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import dlpack, transfer
from .._core.devices import HOST, DeviceLike, graph_for
from .._core.tensor import variable
from .._dtypes import DType
from .._kernels import functions
from .._ops import arguments, creation, elementwise, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from ..errors import ExchangeError, InvalidArgumentError, ShapeError

__all__ = [
    "arange",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]


def _range_length(first: Any, end: Any, delta: Any) -> int:
    span = end - first
    if isinstance(span, int) and isinstance(delta, int):
        return max(0, -(-span // delta))
    ratio = (end / 2 - first / 2) / delta * 2 if math.isinf(span) else span / delta
    # The start belongs to the range even if the step is so long that the ratio vanishes.
    return max(int(span != 0 and (span > 0) == (delta > 0)), math.ceil(ratio))


def _progression(op: str, steps: Array, first: int, delta: int, last: int, dtype: DType) -> Array:
    """``first + steps * delta`` in an integer dtype, which must hold ``first`` and ``last``."""
    for extreme in (first, last):
        dtypes.convert_scalar(op, extreme, dtype)
    lowest, highest = dtypes.INTEGER_RANGE[dtype]
    steps = elementwise.cast(steps, dtype)
    wrapped = (delta - lowest) % (highest - lowest + 1) + lowest
    steps = steps if wrapped == 1 else steps * wrapped
    return steps + first if first else steps


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Values from ``start`` up to but not including ``stop``, ``step`` apart."""
    given = (0, start, step) if stop is None else (start, stop, step)
    first, end, delta = (arguments.scalar("arange", value) for value in given)
    at, is_whole = creation.place(device), all(isinstance(n, int) for n in (first, end, delta))
    dtype = at.dtype("arange", dtype, dtypes.int64 if is_whole else dtypes.float64)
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
    wide = elementwise.cast(steps, engine.fitting(dtypes.float64))
    first, end, delta = (
        dtypes.convert_scalar("arange", n, dtypes.float64) for n in (first, end, delta)
    )
    if abs(end - first) > dtypes.LARGEST[wide.dtype]:
        return elementwise.cast((wide * (delta / 2) + first / 2) * 2, dtype)
    return elementwise.cast(wide * delta + first, dtype)


def asarray(
    obj: Any,
    /,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """An array from an array, a scalar, nested sequences or a buffer.

    On the CPU it shares a buffer's memory unless ``copy`` is true or the dtype has to change.
    """
    if isinstance(obj, Array):
        obj = obj[...] if obj._is_value and copy is not False else obj
        if device is None and not copy and (dtype is None or dtype is obj._dtype):
            return obj
        return creation.convert("asarray", obj, dtype, device, copy)
    if hasattr(obj, "__cuda_array_interface__") and hasattr(obj, "__dlpack__"):
        received = variable(dlpack.receive(obj, None, copy is not False))
        return creation.convert("asarray", received, dtype, device, copy)
    result = variable(creation.from_host("asarray", obj, dtype, device, copy))
    if device is None and isinstance(obj, list | tuple) and obj and isinstance(obj[0], Array):
        graph, placed = transfer.meeting_place("asarray", obj)
        if graph is not HOST or placed:
            return transfer.move("asarray", result, graph, placed)
    return result


def empty(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array whose contents are arbitrary."""
    return creation.unfilled("empty", creation.place(device), shape, dtype, dtypes.float64)


def empty_like(
    x: Array, /, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of the shape of ``x`` whose contents are arbitrary."""
    return creation.unfilled_like("empty_like", x, dtype, device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """A matrix of ones on diagonal ``k`` and zeros elsewhere."""
    rows, columns = arguments.shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    at = creation.place(device)
    dtype = at.dtype("eye", dtype, dtypes.float64)
    return creation.eye(at, rows, columns, dtype, arguments.integer("eye", "k", k))


def from_dlpack(
    x: object, /, *, device: DeviceLike | None = None, copy: bool | None = None
) -> Array:
    """An array on the memory of another library's array, or a copy of it."""
    if not isinstance(x, Array):
        x = dlpack.receive(x, None if device is None else graph_for(device), copy is not False)
    if copy is False and device is not None and graph_for(device) is not creation.beside(x).graph:
        raise ExchangeError("from_dlpack", f"the array is on {x.device}, and copy=False")
    return creation.convert("from_dlpack", x[...], None, device, copy)


def full(
    shape: int | tuple[int, ...],
    fill_value: complex,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """An array that holds one value."""
    value: Any = fill_value
    default = dtypes.OF_PYTHON_TYPE.get(type(value)) or as_tensor("full", value).dtype
    at = creation.beside(value, device) if isinstance(value, Array) else creation.place(device)
    return creation.filled("full", at, shape, value, dtype, default)


def full_like(
    x: Array,
    /,
    fill_value: complex,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """An array of the shape of ``x`` that holds one value."""
    return creation.filled_like("full_like", x, fill_value, dtype, device)


def _needs_whole_steps(ends: list[Any], intervals: int, index: DType, real: DType) -> bool:
    """Whether the ends are integers too large for ``real``, and ``index`` can space them."""
    if not all(isinstance(end, int) for end in ends):
        return False
    is_large = max(map(abs, ends)) > 2 ** np.finfo(real).nmant
    return is_large and intervals**2 <= dtypes.INTEGER_RANGE[index][1]


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Array:
    """``num`` evenly spaced values from ``start`` to ``stop``."""
    ends = [arguments.scalar("linspace", end) for end in (start, stop)]
    num = arguments.count("linspace", "num", num)
    at, is_complex = creation.place(device), any(isinstance(end, complex) for end in ends)
    dtype = at.dtype("linspace", dtype, dtypes.complex128 if is_complex else dtypes.float64)
    at.graph.engine.require_room("linspace", num, dtype)
    steps, intervals = (
        creation.iota(at, num),
        max(1, num - arguments.flag("linspace", "endpoint", endpoint)),
    )
    # As in NumPy, ends that are float32 arrays are spaced in float32.
    typed = [end.dtype if hasattr(end, "dtype") else float for end in (start, stop)]
    real = dtypes.component(dtypes.promote(*typed, float))
    wide = elementwise.cast(steps, at.graph.engine.fitting(real))

    if dtype.kind in "iu" and _needs_whole_steps(ends, intervals, steps.dtype, wide.dtype):
        first, last = ends
        delta, rest = divmod(last - first, intervals)
        values = _progression("linspace", steps, first, delta, last, dtype)
        return values + elementwise.cast(steps * rest // intervals, dtype)

    def spaced(first: float, last: float) -> Array:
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
        if intervals >= num:
            return values
        return elementwise.where(steps == intervals, last, values)

    ends = [dtypes.convert_scalar("linspace", end, dtypes.complex128) for end in ends]
    values = spaced(*(end.real for end in ends))
    if is_complex:
        imag = elementwise.cast(spaced(*(end.imag for end in ends)), dtypes.complex_of(wide.dtype))
        values = apply(functions.complex_pair, values, imag)
    elif dtype.kind in "iu":
        values = apply(functions.floor, values)
    return creation.convert("linspace", values, dtype, None, None)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Coordinate arrays from coordinate vectors. With "xy" the first two axes are swapped."""
    arguments.choice("meshgrid", "indexing", indexing, "xy", "ij")
    vectors = transfer.together("meshgrid", *(as_tensor("meshgrid", x) for x in arrays))[2]
    if any(x.ndim > 1 for x in vectors):
        raise ShapeError("meshgrid", "the arrays must be one-dimensional")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = tuple(vectors[axis].size for axis in axes)
    lines = [views.reshape(x, (x.size, *[1] * (len(axes) - 1 - a))) for x, a in zip(vectors, axes)]
    return tuple(views.dense_copy(views.broadcast("meshgrid", line, shape)) for line in lines)


def ones(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of ones."""
    return creation.filled("ones", creation.place(device), shape, 1, dtype, dtypes.float64)


def ones_like(
    x: Array, /, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of ones of the shape of ``x``."""
    return creation.filled_like("ones_like", x, 1, dtype, device)


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above diagonal ``k``."""
    return creation.triangle(
        arguments.with_rank("tril", x, 2), arguments.integer("tril", "k", k), False
    )


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below diagonal ``k``."""
    return creation.triangle(
        arguments.with_rank("triu", x, 2), arguments.integer("triu", "k", k), True
    )


def zeros(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of zeros."""
    return creation.filled("zeros", creation.place(device), shape, 0, dtype, dtypes.float64)


def zeros_like(
    x: Array, /, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of zeros of the shape of ``x``."""
    return creation.filled_like("zeros_like", x, 0, dtype, device)
