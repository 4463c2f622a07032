"""NumPy's functions, given our arrays, call ours. So xarray and Dask stay on the device too.

Functions are matched by identity. A call that ours refuses, as one with dates, runs in NumPy.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import errors
from .._array import Array
from .._ops import arguments
from .host_calls import call_numpy, leaves
from .numpy_meanings import MEANINGS

_Function = Callable[..., Any]
# With SCIPY_ARRAY_API set, the public module holds wrappers of the ufuncs.
_SPECIAL_MODULES = ("scipy.special", "scipy.special._ufuncs")
_REFUSALS = (
    *(errors.AxisError, errors.DTypeError, errors.IndexingError, errors.InvalidArgumentError),
    *(errors.ShapeError, errors.UnsupportedDTypeError, errors.UnsupportedOperationError),
)


def _namespace() -> Any:
    return sys.modules[__name__.partition(".")[0]]


@functools.cache
def _counterparts() -> dict[_Function, _Function]:
    xp = _namespace()
    modules = {np: xp, np.linalg: xp.linalg, np.fft: xp.fft, np.emath: xp.emath}
    modules[np.lib.stride_tricks] = xp.lib.stride_tricks
    namesakes = {
        theirs: getattr(ours, name)
        for module, ours in modules.items()
        for name in ours.__all__
        if callable(theirs := vars(module).get(name))
    }
    return namesakes | MEANINGS


def _special_counterpart(ufunc: np.ufunc) -> _Function | None:
    name = ufunc.__name__
    is_scipys = any(getattr(sys.modules.get(m), name, None) is ufunc for m in _SPECIAL_MODULES)
    return getattr(_namespace().special, name, None) if is_scipys else None


def _takes(function: _Function, args: Any, kwargs: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _answer(ours: _Function | None, theirs: _Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Our function's, or NumPy's if only that takes these arguments."""
    if ours is None or any(map(arguments.is_array_subclass, leaves((*args, *kwargs.values())))):
        return call_numpy(theirs, args, kwargs)
    given = {name: value for name, value in kwargs.items() if value is not np._NoValue}
    try:
        return ours(*args, **given)
    except _REFUSALS as refusal:
        try:
            return call_numpy(theirs, args, kwargs)
        except Exception as error:
            # Ours says more, and serves wherever it is also of the type that NumPy raises.
            raise (refusal if isinstance(refusal, type(error)) else error) from None
    except TypeError:
        if _takes(ours, args, given):
            raise
    return call_numpy(theirs, args, kwargs)


def array_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    written = inputs[:1] if method == "at" else kwargs.get("out", ())
    # Other libraries' arrays wrap ours, and go first. Subclasses of NumPy's need NumPy arrays.
    for value in (*inputs, *written):
        if arguments.overrides_ufuncs(value) and not isinstance(value, np.ndarray):
            return NotImplemented
    ours = _counterparts().get(ufunc) or _special_counterpart(ufunc)
    if any(isinstance(target, np.ndarray) for target in written):
        ours = None  # NumPy writes its own arrays without a temporary
    elif method != "__call__":
        ours = getattr(ours, method, None)
    return _answer(ours, getattr(ufunc, method), inputs, kwargs)


def array_function(self: Array, function: _Function, types: Any, args: Any, kwargs: Any) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    ours = _counterparts().get(function)
    # NumPy takes `like=` out of the call. Only those functions are not wrapped in a dispatcher.
    if ours is not None and not hasattr(function, "_implementation"):
        ours = functools.partial(ours, like=self)
    return _answer(ours, function, args, kwargs)


def install() -> None:
    Array.__array_ufunc__ = array_ufunc  # type: ignore[attr-defined]
    Array.__array_function__ = array_function  # type: ignore[attr-defined]
