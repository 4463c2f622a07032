"""NumPy's functions, given our arrays, call ours. So xarray and Dask stay on the device too.

A call that has no counterpart here runs in NumPy on `numpy.asarray` of its arguments.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import errors
from .._array import Array
from .._ops import arguments, arithmetic, creation
from .._ops.elementwise import require_storable

_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{"absolute": "abs", "fabs": "abs", "conjugate": "conj", "power": "pow", "rint": "round"},
    **{
        "invert": "bitwise_invert",
        "left_shift": "bitwise_left_shift",
        "right_shift": "bitwise_right_shift",
    },
    **{"amax": "max", "amin": "min", "concatenate": "concat", "ddof": "correction"},
}
_REDUCING = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_REDUCING |= {"logical_and": "all", "logical_or": "any"}
# For NumPy's functions: how many arguments both sides take by position, and the names of the next.
_SIGNATURES = {
    name: (count, rest.split())
    for names, count, rest in (
        ("sum prod nansum nanprod cumsum cumprod", 1, "axis dtype out keepdims"),
        ("mean nanmean", 1, "axis dtype out keepdims"),
        ("std var nanstd nanvar", 1, "axis dtype out ddof keepdims"),
        ("max min amax amin nanmax nanmin any all argmax argmin", 1, "axis out keepdims"),
        ("median nanmedian", 1, "axis out overwrite_input keepdims"),
        (
            "count_nonzero concatenate stack sort argsort flip squeeze expand_dims unstack",
            1,
            "axis",
        ),
        (
            "real imag round nonzero matrix_transpose unique_values unique_counts unique_inverse",
            1,
            "",
        ),
        ("zeros_like ones_like empty_like", 1, "dtype"),
        ("diag tril triu", 1, "k"),
        ("transpose", 1, "axes"),
        ("diagonal", 1, "offset axis1 axis2"),
        ("diff", 1, "n axis prepend append"),
        ("clip", 1, "a_min a_max out"),
        ("bincount", 1, "weights minlength"),
        ("reshape broadcast_to", 1, "shape"),
        ("full_like", 1, "fill_value dtype"),
        ("pad", 1, "pad_width mode"),
        ("tensordot", 2, "axes"),
        ("take take_along_axis repeat roll quantile nanquantile", 2, "axis"),
        ("searchsorted", 2, "side sorter"),
        ("tile isin astype", 2, ""),
        ("where moveaxis swapaxes", 3, ""),
        ("einsum broadcast_arrays result_type", sys.maxsize, ""),
    )
    for name in names.split()
}
_OPTIONS = {
    "axis",
    "keepdims",
    "ddof",
    "correction",
    "optimize",
    "method",
    "constant_values",
    "invert",
    "stable",
}
_DEFAULTS = {"out": None, "dtype": None, "where": True, "order": "K", "subok": True, "shape": None}
_FOR_FLOATS = {"fabs", "rint", "reciprocal"}  # NumPy treats other kinds in its own way
_NOT_GIVEN = np._NoValue
_LINALG = {"cholesky", "det", "eigh", "eigvalsh", "inv", "qr", "slogdet", "solve", "svd", "svdvals"}
_ATTRIBUTES = {"shape", "ndim", "size"}
_REFUSALS = (
    *(errors.AxisError, errors.DTypeError, errors.IndexingError, errors.InvalidArgumentError),
    *(errors.ShapeError, errors.UnsupportedDTypeError),
)


def _namespace() -> Any:
    return sys.modules[__name__.partition(".")[0]]


def _on_host(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    return np.asarray(value) if isinstance(value, Array) else value


def _in_numpy(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    return function(*_on_host(args), **{name: _on_host(value) for name, value in kwargs.items()})


def _is_default(name: str, value: Any) -> bool:
    default = _DEFAULTS.get(name, _NOT_GIVEN)
    return value is _NOT_GIVEN or value is default or (isinstance(value, str) and value == default)


def _is_ours_to_handle(value: Any) -> bool:
    """Arrays of other libraries that have these protocols wrap ours, and go first."""
    return isinstance(value, Array | np.ndarray) or not hasattr(type(value), "__array_ufunc__")


def array_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    outputs = kwargs.get("out", ())
    if not all(map(_is_ours_to_handle, (*inputs, *outputs))):
        return NotImplemented
    xp, name = _namespace(), ufunc.__name__
    options = {
        key: value for key, value in kwargs.items() if key != "out" and not _is_default(key, value)
    }
    function = None
    is_foreign = name in _FOR_FLOATS and getattr(inputs[0], "dtype", dtypes.bool_).kind not in "fc"
    if method == "__call__" and not options and not is_foreign:
        module = xp if getattr(np, name, None) is ufunc else xp.special
        function = getattr(module, _RENAMED.get(name, name), None)
    elif method == "reduce" and name in _REDUCING and set(options) <= {"axis", "keepdims"}:
        function = functools.partial(getattr(xp, _REDUCING[name]), **{"axis": 0, **options})
    is_standard = all(getattr(x, "dtype", dtypes.bool_) in dtypes.CANONICAL for x in inputs)
    if function is None or not is_standard or not all(isinstance(out, Array) for out in outputs):
        return _in_numpy(getattr(ufunc, method), inputs, kwargs)
    result = function(*inputs)
    for out in outputs:
        require_storable(name, result.dtype, out)
        out[...], result = result, out
    return result


def _translated(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Our result, or None if we have no such call."""
    xp, name = _namespace(), function.__name__
    first: Any = args[0] if args else None
    if function.__module__ == "numpy.linalg":
        is_plain = (
            name in _LINALG
            and len(args) == 1 + (name == "solve")
            and set(kwargs) <= {"full_matrices"}
        )
        return getattr(xp.linalg, name)(*args, **kwargs) if is_plain else None
    if function.__module__ == "numpy.fft":
        return (
            getattr(xp.fft, name)(first, **kwargs)
            if len(args) == 1 and name in xp.fft.__all__ and "out" not in kwargs
            else None
        )
    if name in _ATTRIBUTES | {"ravel", "copy"} and len(args) == 1 and not kwargs:
        return getattr(first, name) if name in _ATTRIBUTES else getattr(first, name)()
    if name == "dot" and len(args) == 2 and not kwargs and all(np.ndim(x) in (1, 2) for x in args):
        return xp.matmul(*args)
    count, names = _SIGNATURES.get(name, (0, []))
    if not count or len(args) > count + len(names) or len(args) < count != sys.maxsize:
        return None
    options = {
        k: v for k, v in (dict(zip(names, args[count:])) | kwargs).items() if not _is_default(k, v)
    }
    options.pop("overwrite_input", None)  # only a permission
    args = list(args[:count])
    if name.endswith("_like") and "shape" in options:
        shape = arguments.shape(name, options.pop("shape"))
        args[0] = creation.full(creation.beside(first), shape, 0, first.dtype)
    if "dtype" in options and name.endswith(("mean", "std", "var")):
        args[0] = xp.astype(first, options.pop("dtype"), copy=False)
        dtypes.require_kind(name, args[0].dtype, "fc")
    if name == "squeeze":
        options.setdefault("axis", None)
    flattens = name in ("sort", "argsort", "take_along_axis") and options.get("axis", 0) is None
    if flattens or "out" in options or not set(options) <= {*names, *_OPTIONS}:
        return None
    if name == "clip":  # NumPy promotes, where the standard keeps the array's dtype
        limits = options.get("a_min"), options.get("a_max")
        return arithmetic.clip(arguments.as_tensor(name, first), *limits)
    return getattr(xp, _RENAMED.get(name, name))(
        *args, **{_RENAMED.get(k, k): v for k, v in options.items()}
    )


def array_function(
    self: Array, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    try:
        result = _translated(function, args, kwargs)
    except _REFUSALS:
        result = None  # NumPy takes more than the standard does, and has its own errors
    return _in_numpy(function, args, kwargs) if result is None else result


def install() -> None:
    Array.__array_ufunc__ = array_ufunc  # type: ignore[attr-defined]
    Array.__array_function__ = array_function  # type: ignore[attr-defined]
