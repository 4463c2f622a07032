"""Creation functions beyond the standard, as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import transfer
from .._kernels import functions
from .._ops import (
    arguments,
    creation,
    elementwise,
    manipulation,
    orders,
    ranges,
    reductions,
    views,
)
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply
from .._standard.creation import asarray, eye
from ..errors import InvalidArgumentError, ShapeError

__all__ = [
    "array",
    "asanyarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "copy",
    "diag",
    "diagflat",
    "fromfunction",
    "geomspace",
    "identity",
    "indices",
    "logspace",
    "require",
    "tri",
    "vander",
]

asanyarray = asarray
_REQUIREMENTS = {
    name: name[0]
    for name in "C C_CONTIGUOUS CONTIGUOUS F F_CONTIGUOUS FORTRAN A ALIGNED W WRITEABLE O OWNDATA E ENSUREARRAY".split()
}


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    like: Any = None,
    device: Any = None,
) -> Array:
    """As `asarray`, but a copy by default, and with at least ``ndmin`` axes."""
    x = creation.as_ordered("array", object, dtype, order, device, copy, like)
    if ndmax and x.ndim > arguments.count("array", "ndmax", ndmax):
        raise ShapeError("array", f"shape {x.shape} has more than ndmax={ndmax} dimensions")
    return manipulation.with_rank(x, arguments.integer("array", "ndmin", ndmin)) if ndmin else x


def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Array:
    """An array in row-major order with at least one axis, copied only if need be."""
    return array(a, dtype, copy=None, order="C", ndmin=1, like=like)


def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Array:
    """An array in column-major order with at least one axis, copied only if need be."""
    return array(a, dtype, copy=None, order="F", ndmin=1, like=like)


def asarray_chkfinite(a: Any, dtype: Any = None, order: str | None = None) -> Array:
    """As `asarray`, but NaN and infinity are errors."""
    x = asarray(a, dtype, order)
    if x.dtype.kind in "fc" and reductions.any_true(~apply(functions.isfinite, x)):
        raise InvalidArgumentError("asarray_chkfinite", "the array must not contain infs or NaNs")
    return x


def require(
    a: Any, dtype: Any = None, requirements: Iterable[str] | None = None, *, like: Any = None
) -> Array:
    """An array that is "C" or "F" contiguous, "W"ritable or "O"wns its data, copied if need be."""
    names = requirements if isinstance(requirements, Iterable) else [requirements]
    wanted = {_REQUIREMENTS.get(str(name).upper()) for name in names if name is not None}
    if None in wanted or {"C", "F"} <= wanted:
        message = (
            f"expected some of {list(_REQUIREMENTS)}, and one order at most; got {requirements}"
        )
        raise InvalidArgumentError("require", message)
    order = "C" if "C" in wanted else "F" if "F" in wanted else "A"
    x = asarray(a, dtype, order, like=like)
    is_part = x._base is not None or x._storage.is_exposed()
    if ("W" in wanted and transfer.is_read_only(x)) or ("O" in wanted and is_part):
        return orders.copy(x, order)
    return x


def copy(a: Any, order: str | None = "K", subok: bool = False) -> Array:
    """A new array with the same elements, by default in the same memory order."""
    return creation.as_ordered("copy", a, None, order, None, True)


def identity(n: int, dtype: Any = None, *, like: Any = None) -> Array:
    """The identity matrix of side ``n``."""
    return eye(n, dtype=dtype, like=like)


def _powers(op: str, at: creation.Place, base: Any, exponents: Array) -> Array:
    """Each line of exponents runs along the first axis, and has a base of its own."""
    if type(base) not in dtypes.OF_PYTHON_TYPE:
        base = transfer.bring(op, as_tensor(op, base), at.graph)
        exponents = views.expand(exponents, range(1, base.ndim + 2 - exponents.ndim))
    return base**exponents


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    """``base`` to the powers that `linspace` gives."""
    op = "logspace"
    at = creation.among(op, (start, stop, base))
    values = _powers(op, at, base, ranges.linspace(op, at, (start, stop), num, endpoint, None))
    return ranges.finished(op, values, at.dtype(op, dtype, values.dtype), axis)


def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Array:
    """``num`` values from ``start`` to ``stop``, each a fixed multiple of the one before."""
    op = "geomspace"
    at, inexact = creation.among(op, (start, stop)), ranges.inexact_dtype(op, start, stop)
    usual = ranges.default_between(at, (start, stop), dtypes.promote(inexact, dtypes.float64))
    dtype = at.dtype(op, dtype, usual)
    wide = dtypes.promote(inexact, dtype, dtypes.float64)
    first, last = (ranges.converted(op, at, end, wide) for end in (start, stop))
    if reductions.any_true((first == 0) | (last == 0)):
        raise InvalidArgumentError(op, "a geometric sequence cannot include zero")
    # Turned so that it starts on the positive real axis, the sequence crosses no branch cut.
    turn = apply(functions.sign, first)
    logarithms = apply(functions.log10, first / turn), apply(functions.log10, last / turn)
    values = 10.0 ** ranges.linspace(op, at, logarithms, num, endpoint, None) * turn
    steps = creation.iota(at, len(values), values.ndim - 1)
    if endpoint:
        values = elementwise.where(steps == len(values) - 1, last, values)
    return ranges.finished(op, elementwise.where(steps == 0, first, values), dtype, axis)


def _coordinates(op: str, at: creation.Place, shape: Any, dtype: Any) -> list[Array]:
    """For each axis its indices, broadcast to the whole shape."""
    extents, chosen = arguments.shape(op, shape), at.dtype(op, dtype, dtypes.int64)
    lines = [creation.iota(at, n, len(extents) - 1 - axis) for axis, n in enumerate(extents)]
    return [manipulation.with_rank(elementwise.cast(x, chosen), len(extents)) for x in lines]


def indices(dimensions: Sequence[int], dtype: Any = None, sparse: bool = False) -> Any:
    """For each axis, the index of each element along it: stacked, or ``sparse`` in a tuple."""
    op, at = "indices", creation.place(None)
    lines, shape = _coordinates(op, at, dimensions, dtype), arguments.shape(op, dimensions)
    if arguments.flag(op, "sparse", sparse):
        return tuple(lines)
    if not lines:
        return creation.empty(at, (0,), at.dtype(op, dtype, dtypes.int64))
    return manipulation.stack([views.broadcast(op, x, shape) for x in lines], 0)


def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: Any = None,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """What ``function`` gives for one array of indices for each axis, floats by default."""
    op, at = "fromfunction", creation.place(None, like)
    lines = _coordinates(op, at, shape, at.dtype(op, dtype, float))
    extents = arguments.shape(op, shape)
    return function(*(views.dense_copy(views.broadcast(op, x, extents)) for x in lines), **kwargs)


def diag(v: Array, k: int = 0) -> Array:
    """A matrix with the vector ``v`` on diagonal ``k``, or that diagonal of a matrix.

    The diagonal is a copy, where NumPy gives a read-only view.
    """
    x, k = as_tensor("diag", v), arguments.integer("diag", "k", k)
    if x.ndim == 2:
        return views.dense_copy(views.diagonal(x, k))
    side = arguments.with_rank("diag", x, 1, 1).size + abs(k)
    at = creation.beside(x)
    if at.graph.engine.is_gpu and not k:  # one kernel, whose comparisons hide behind its stores
        at.graph.engine.require_room("diag", side * side, x.dtype)
        return elementwise.where(creation.diagonals(at, side, side, functions.equal), x, False)
    matrix = creation.full(at, (side, side), 0, x.dtype, "diag")
    views.diagonal(matrix, k)[...] = x
    return matrix


def diagflat(v: Array, k: int = 0) -> Array:
    """A matrix with the flattened ``v`` on diagonal ``k``."""
    return diag(views.flatten(as_tensor("diagflat", v)), k)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, like: Any = None) -> Array:
    """An ``N`` by ``M`` matrix of ones on and below diagonal ``k``, and zeros above it."""
    rows, columns = (max(0, n) for n in arguments.integers("tri", "N", (N, N if M is None else M)))
    at, k = creation.place(None, like), arguments.integer("tri", "k", k)
    dtype = at.dtype("tri", dtype, float)
    at.graph.engine.require_room("tri", rows * columns, dtype)
    return elementwise.cast(creation.diagonals(at, rows, columns, functions.less_equal, k), dtype)


def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    """The powers of a vector as ``N`` columns, from the highest down unless ``increasing``."""
    op = "vander"
    x = arguments.with_rank(op, x, 1, 1)
    at, count = creation.beside(x), x.size if N is None else arguments.count(op, "N", N)
    dtype = dtypes.promote(x.dtype, dtypes.int64)
    factors = views.broadcast(op, elementwise.cast(x, dtype)[:, None], (x.size, max(count - 1, 0)))
    ones = creation.full(at, (x.size, min(count, 1)), 1, dtype)
    powers = reductions.scan("prod", factors, 1, dtype)
    is_increasing = arguments.flag(op, "increasing", increasing)
    return creation.concatenate(op, [ones, powers] if is_increasing else [powers[:, ::-1], ones], 1)
