"""Applying the user's own functions, as in NumPy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor, tracking
from .._ops import arguments, creation, elementwise, ranges, views
from .._ops.arguments import as_tensor
from .._ops.exports import on_host
from .._standard.creation import zeros_like
from ..errors import DTypeError, ShapeError
from .iteration import ndindex
from .manipulation import ndim

__all__ = ["apply_along_axis", "apply_over_axes", "frompyfunc", "piecewise", "vectorize"]

Function = Callable[..., Any]


def apply_along_axis(func1d: Function, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    """What ``func1d`` gives for each line along ``axis``, in its place. The first sets the dtype."""
    op = "apply_along_axis"
    x = as_tensor(op, arr)
    axis = arguments.axis(op, axis, x.ndim)
    lines, at, results = views.move_axis(x, axis, -1), creation.beside(x), None
    for index in ndindex(lines.shape[:-1]):
        value = func1d(lines[index], *args, **kwargs)
        if results is None:
            first = as_tensor(op, value)
            results = creation.empty(at, lines.shape[:-1] + first.shape, first.dtype)
        results[index] = value
    if results is None:
        raise ShapeError(op, f"shape {x.shape} has no lines along axis {axis}")
    others, own = range(x.ndim - 1), range(x.ndim - 1, results.ndim)
    return views.permute(results, (*others[:axis], *own, *others[axis:]))


def apply_over_axes(func: Function, a: Array, axes: int | Sequence[int]) -> Array:
    """``func(a, axis)`` for each axis in turn. An axis that it drops comes back with extent 1."""
    op = "apply_over_axes"
    x = as_tensor(op, a)
    for given in arguments.integers(op, "axes", axes):
        rank, axis = x.ndim, arguments.axis(op, given, x.ndim)
        x = as_tensor(op, func(x, axis))
        if x.ndim not in (rank, rank - 1):
            raise ShapeError(op, f"the function gave {x.ndim} dimensions for {rank}")
        x = x if x.ndim == rank else views.expand(x, [axis])
    return x


def piecewise(x: Array, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Where each condition holds, its constant or its function of those elements; the last wins.

    One more entry in ``funclist`` serves the remaining elements, which are otherwise zero.
    """
    op = "piecewise"
    x = as_tensor(op, x)
    is_listed = isinstance(condlist, list | tuple) and len(condlist) > 0
    rank = ndim(condlist[0]) + 1 if is_listed else ndim(condlist)
    is_one = rank <= min(1, x.ndim)
    masks = [
        elementwise.cast(as_tensor(op, m), dtypes.bool_)
        for m in ([condlist] if is_one else condlist)
    ]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(Array.__or__, masks))
    if len(funclist) != len(masks):
        raise ShapeError(op, f"{len(masks)} conditions take as many functions, or one more")
    result = zeros_like(x)
    for mask, piece in zip(masks, funclist):
        if not callable(piece):
            result[mask] = piece
        elif (selected := x[mask]).size:
            result[mask] = piece(selected, *args, **kw)
    return result


def _from_host(op: str, at: creation.Place, result: Any) -> Any:
    """NumPy's arrays, alone or in a tuple, as ours. Python objects in them must be numbers."""
    if isinstance(result, tuple):
        return tuple(_from_host(op, at, one) for one in result)
    is_boxed = isinstance(result, np.ndarray) and result.dtype == object
    x = as_tensor(op, result.tolist() if is_boxed else result)
    x = ranges.converted(op, at, x, x.dtype)
    return views.reshape(x, result.shape) if is_boxed else x


def _boxed(value: Any) -> Any:
    """For a loop on the host. The elements of an array that is being differentiated stay ours."""
    if not tracking.follows(value):
        return on_host(value)
    return np.fromiter(views.flatten(value), object, value.size).reshape(value.shape)


def _differentiable_loop(function: Function, otypes: Any, at: creation.Place, given: Any) -> Any:
    """NumPy's would turn the results into its own numbers."""
    elements = np.broadcast(*map(_boxed, given))
    results = [function(*items) for items in elements]
    is_tuple = bool(results) and isinstance(results[0], tuple)
    outputs = [
        views.reshape(_from_host("vectorize", at, list(one)), elements.shape)
        for one in (zip(*results) if is_tuple else [results])
    ]
    outputs = outputs if otypes is None else [x.astype(t) for x, t in zip(outputs, otypes)]
    return tuple(outputs) if is_tuple else outputs[0]


class vectorize:
    """A function of scalars, or of the cores that ``signature`` names, applied over arrays.

    As in NumPy this is a Python loop on the host. Its results must be numbers.
    """

    def __init__(
        self,
        pyfunc: Function | None = None,
        otypes: Any = None,
        doc: str | None = None,
        excluded: Iterable[int | str] | None = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        self.pyfunc, self.otypes, self.cache, self.signature = pyfunc, otypes, cache, signature
        self.excluded, self._doc = set(excluded or ()), doc
        if pyfunc is not None:
            self._wrap(pyfunc)

    def _wrap(self, function: Function) -> None:
        if not callable(function):
            raise DTypeError("vectorize", f"expected a function, got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.pyfunc, self.__doc__ = function, self._doc or function.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (function := self.pyfunc) is None:  # as a decorator with options
            self._wrap(*args, **kwargs)
            return self
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        looped = [name for name in given if name not in self.excluded]
        if not looped:
            return function(*args, **kwargs)
        at = creation.among("vectorize", [given[name] for name in looped])

        def call(*items: Any) -> Any:
            if self.signature is not None:
                items = tuple(tensor.as_value(_from_host("vectorize", at, x)) for x in items)
            values = given | dict(zip(looped, items))
            positional = [values.pop(place) for place in range(len(args))]
            return function(*positional, **values)

        operands = [given[name] for name in looped]
        if self.signature is None and tracking.follows_any(operands):
            return _differentiable_loop(call, self.otypes, at, operands)
        is_plain = self.signature is None and len(looped) == len(args) and not kwargs
        loop = np.vectorize(
            function if is_plain else call, self.otypes, cache=self.cache, signature=self.signature
        )
        return _from_host("vectorize", at, loop(*map(on_host, operands)))


def frompyfunc(func: Function, /, nin: int, nout: int) -> Function:
    """A function of ``nin`` scalars that gives ``nout``, applied over arrays by a loop on the host.

    Unlike NumPy's, it gives numeric arrays instead of objects, and has no methods of a ufunc.
    """
    loop = np.frompyfunc(func, nin, nout)

    def call(*operands: Any) -> Any:
        if len(operands) != nin:
            raise DTypeError("frompyfunc", f"expected {nin} operands, got {len(operands)}")
        at = creation.among("frompyfunc", operands)
        return _from_host("frompyfunc", at, loop(*map(_boxed, operands)))

    return call
