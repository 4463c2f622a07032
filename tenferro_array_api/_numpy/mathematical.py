"""Elementwise mathematics that NumPy has as plain functions, not as ufuncs."""

from __future__ import annotations

import math

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor
from .._kernels import functions, special
from .._ops import arguments, elementwise, outputs, reductions, views
from .._ops.arguments import as_tensor
from .._ops.elementwise import apply, cast, where
from .._standard.composites import composite
from ..errors import InvalidArgumentError
from .operands import by_parts, operand
from .reductions import is_nan

__all__ = ["angle", "i0", "nan_to_num", "real_if_close", "sinc"]


@composite
def angle(z: Array, deg: bool = False) -> Array:
    """The argument of each complex number, in (-pi, pi] or in degrees."""
    z = as_tensor("angle", z)
    z = reductions.as_floating(z) if z.dtype.kind == "b" else z
    radians = apply(functions.atan2, apply(functions.imag, z), apply(functions.real, z))
    return radians * (180 / math.pi) if arguments.flag("angle", "deg", deg) else radians


@composite
def sinc(x: Array) -> Array:
    """``sin(pi x) / (pi x)``, which is 1 at 0."""
    return apply(special.sine_ratio, math.pi * as_tensor("sinc", x))


def i0(x: Array | float) -> Array:
    """The modified Bessel function of the first kind and order 0. At infinity NumPy's is NaN."""
    return apply(special.modified_bessel(0), x)


def nan_to_num(
    x: Array,
    copy: bool | None = True,
    nan: Array | float = 0.0,
    posinf: Array | float | None = None,
    neginf: Array | float | None = None,
) -> Array:
    """With ``nan`` for each NaN, and the largest finite numbers or the given ones for infinities.

    It works in place unless ``copy`` is true.
    """
    op = "nan_to_num"
    array, copy = as_tensor(op, x), arguments.optional_flag(op, "copy", copy)
    if copy is False and isinstance(x, arguments.PYTHON_DATA):
        raise InvalidArgumentError(op, "this input needs a copy, and copy=False")
    if array.dtype.kind not in "fc":
        return tensor.as_value(elementwise.copy(array) if copy else array)
    largest = dtypes.LARGEST[dtypes.component(array.dtype)]
    stand_ins = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf

    def replaced(part: Array) -> Array:
        found = part
        for is_hit, given in zip((is_nan(part), part == math.inf, part == -math.inf), stand_ins):
            found = where(is_hit, operand(op, given), found)
        dtypes.require_kind(op, found.dtype, "f")
        return cast(views.broadcast(op, found, part.shape), part.dtype)

    result = by_parts(replaced, array)
    if copy or array._is_value:
        return tensor.as_value(result)
    return outputs.stored(op, result, x if isinstance(x, np.ndarray) else array)


def real_if_close(a: Array, tol: float = 100) -> Array:
    """The real parts, if all imaginary ones are below ``tol``, which above 1 counts in epsilons."""
    x, tol = as_tensor("real_if_close", a), arguments.real("real_if_close", "tol", tol)
    if x.dtype.kind != "c":
        return x
    limit = tol * float(np.finfo(x.dtype).eps) if tol > 1 else tol
    return (
        x
        if reductions.any_true(~(abs(apply(functions.imag, x)) < limit))
        else apply(functions.real, x)
    )
