"""Creation functions."""

from __future__ import annotations

from typing import Any, Literal

from .. import _dtypes as dtypes
from .._array import Array
from .._core import dlpack, transfer
from .._core.devices import DeviceLike, graph_for
from .._ops import arguments, creation, orders, ranges, views
from .._ops.arguments import as_tensor
from ..errors import DTypeError, ExchangeError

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

ShapeLike = int | tuple[int, ...]


def arange(
    start: float | None = None,
    stop: float | None = None,
    step: float | None = 1,
    dtype: Any = None,
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """Values from ``start`` up to but not including ``stop``, ``step`` apart."""
    if start is None and stop is None:
        raise DTypeError("arange", "stop is required")
    if start is None or stop is None:
        start, stop = 0, start if stop is None else stop
    given = (start, stop, 1 if step is None else step)
    return ranges.arange(creation.place(device, like), given, dtype)


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
    like: Any = None,
) -> Array:
    """An array from an array, a scalar, nested sequences or a buffer.

    On the CPU it shares a buffer's memory unless ``copy`` is true or the dtype has to change.
    Unlike NumPy, it refuses to drop imaginary parts.
    """
    return creation.as_ordered("asarray", a, dtype, order, device, copy, like)


def empty(
    shape: ShapeLike,
    dtype: Any = None,
    order: str | None = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array whose contents are arbitrary."""
    return creation.filled(
        "empty",
        creation.place(device, like),
        shape,
        creation.UNFILLED,
        dtype,
        float,
        order,
    )


def empty_like(
    a: Array,
    dtype: Any = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of the shape of ``a`` whose contents are arbitrary."""
    return creation.filled_like("empty_like", a, creation.UNFILLED, dtype, device, order, shape)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: str | None = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An ``N`` by ``M`` matrix of ones on diagonal ``k`` and zeros elsewhere."""
    rows, columns = arguments.shape("eye", (N, N if M is None else M))
    at, k = creation.place(device, like), arguments.integer("eye", "k", k)
    matrix = creation.eye(at, rows, columns, at.dtype("eye", dtype, float), k)
    return orders.arranged(matrix, orders.letter("eye", order, "C", "CF"))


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
    shape: ShapeLike,
    fill_value: Any,
    dtype: Any = None,
    order: str | None = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array that holds one value, or an array of them broadcast."""
    at = creation.place(
        device, fill_value if like is None and isinstance(fill_value, Array) else like
    )
    if (usual := dtypes.OF_PYTHON_TYPE.get(type(fill_value))) is not None:
        default = creation.default_for(at.graph, usual, [fill_value])
    else:
        default = as_tensor("full", fill_value).dtype
    return creation.filled("full", at, shape, fill_value, dtype, default, order)


def full_like(
    a: Array,
    fill_value: Any,
    dtype: Any = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of the shape of ``a`` that holds one value."""
    return creation.filled_like("full_like", a, fill_value, dtype, device, order, shape)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Any:
    """``num`` evenly spaced values from ``start`` to ``stop``, and with ``retstep`` their spacing.

    If the ends are arrays, the values lie along a new ``axis``.
    """
    ends = start, stop
    at = creation.among("linspace", ends, device)
    values = ranges.linspace("linspace", at, ends, num, endpoint, dtype, axis)
    if arguments.flag("linspace", "retstep", retstep):
        return values, ranges.step(at, ends, int(num) - bool(endpoint))
    return values


def meshgrid(
    *arrays: Array, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Array, ...]:
    """Coordinate arrays from coordinate vectors. With "xy" the first two axes are swapped.

    ``sparse`` ones are not broadcast. Without ``copy`` they are views, read-only if they repeat.
    """
    op = "meshgrid"
    arguments.choice(op, "indexing", indexing, "xy", "ij")
    vectors = transfer.together(op, *(as_tensor(op, x) for x in arrays))[2]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        views.reshape(x, tuple(x.size if other == axis else 1 for other in range(len(axes))))
        for x, axis in zip(vectors, axes)
    ]
    if not arguments.flag(op, "sparse", sparse):
        shape = tuple(vectors[axis].size for axis in axes)
        grids = [views.broadcast(op, line, shape) for line in grids]
    return tuple(map(views.dense_copy, grids) if arguments.flag(op, "copy", copy) else grids)


def ones(
    shape: ShapeLike,
    dtype: Any = None,
    order: str | None = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array of ones."""
    return creation.filled("ones", creation.place(device, like), shape, 1, dtype, float, order)


def ones_like(
    a: Array,
    dtype: Any = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of ones of the shape of ``a``."""
    return creation.filled_like("ones_like", a, 1, dtype, device, order, shape)


def _triangle(op: str, m: Array, k: int, upper: bool) -> Array:
    x = arguments.with_rank(op, m, 1)
    x = views.broadcast(op, x, x.shape * 2) if x.ndim == 1 else x
    return creation.triangle(x, arguments.integer(op, "k", k), upper)


def tril(m: Array, k: int = 0) -> Array:
    """Each matrix with zeros above diagonal ``k``. A vector stands for each row of a square."""
    return _triangle("tril", m, k, False)


def triu(m: Array, k: int = 0) -> Array:
    """Each matrix with zeros below diagonal ``k``. A vector stands for each row of a square."""
    return _triangle("triu", m, k, True)


def zeros(
    shape: ShapeLike,
    dtype: Any = None,
    order: str | None = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array of zeros."""
    return creation.filled("zeros", creation.place(device, like), shape, 0, dtype, float, order)


def zeros_like(
    a: Array,
    dtype: Any = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of zeros of the shape of ``a``."""
    return creation.filled_like("zeros_like", a, 0, dtype, device, order, shape)
