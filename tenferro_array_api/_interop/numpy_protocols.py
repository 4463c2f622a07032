"""NumPy's functions, given our arrays, call ours. So xarray and Dask stay on the device too.

Functions are matched by identity. A call that ours would not answer as NumPy does runs in NumPy.
"""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import errors
from .._array import Array
from .._kernels import functions
from .._ops import arguments, arithmetic, assignment, creation
from .host_calls import call_numpy, leaves

_RENAMED = {"fabs": "abs", "rint": "round", "amax": "max", "amin": "min", "concatenate": "concat"}
_REDUCING: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
}
_REDUCING |= {np.logical_and: "all", np.logical_or: "any"}
_COMBINING = {
    getattr(np, name): getattr(functions, name)
    for name in "add subtract multiply divide maximum minimum".split()
}
# Of NumPy's functions: the name, how many arguments both sides take by position, and the next ones.
_SIGNATURES = {
    getattr(np, name): (name, count, rest.split())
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
            "round nonzero matrix_transpose unique_values unique_counts unique_inverse",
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
_DEFAULTS: dict[str, Any] = dict.fromkeys(["out", "dtype", "shape", "kind", "stable", "norm"])
_DEFAULTS |= {"where": True, "order": "K", "subok": True}
_FOR_FLOATS = {np.fabs, np.rint, np.reciprocal}  # NumPy treats other kinds in its own way
_NOT_GIVEN = np._NoValue
_LINALG = {
    getattr(np.linalg, name): name
    for name in "cholesky det eigh eigvalsh inv qr slogdet solve svd svdvals".split()
}
_OF_ONE_ARRAY: dict[Any, Callable[[Array], Any]] = {
    **{
        getattr(np, name): operator.attrgetter(name) for name in "shape ndim size real imag".split()
    },
    np.copy: lambda x: x.copy(),
    np.ravel: operator.methodcaller("ravel"),
}
# With SCIPY_ARRAY_API set, the public module holds wrappers of the ufuncs.
_SPECIAL_MODULES = ("scipy.special", "scipy.special._ufuncs")
_REFUSALS = (
    *(errors.AxisError, errors.DTypeError, errors.IndexingError, errors.InvalidArgumentError),
    *(errors.ShapeError, errors.UnsupportedDTypeError),
)


def _namespace() -> Any:
    return sys.modules[__name__.partition(".")[0]]


def _without_defaults(options: dict[str, Any]) -> dict[str, Any]:
    def is_default(value: Any, default: Any) -> bool:
        return value is _NOT_GIVEN or value is default or (type(value) is str and value == default)

    return {k: v for k, v in options.items() if not is_default(v, _DEFAULTS.get(k, _NOT_GIVEN))}


@functools.cache
def _keywords(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _call_ours(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    return function(*args, **options) if options.keys() <= _keywords(function) else None


def _stored(result: Any, out: Any) -> Any:
    """``out``, holding the result. If they differ in dtype or shape, NumPy's rules are needed."""
    if result is None or out is None:
        return result
    if not isinstance(out, Array) or (out.dtype, out.shape) != (result.dtype, result.shape):
        return None
    out[...] = result
    return out


@functools.cache
def _numpy_ufuncs() -> dict[np.ufunc, Callable[..., Any]]:
    xp = _namespace()
    return {
        ufunc: getattr(xp, _RENAMED.get(name, name))
        for name in (*xp.__all__, *_RENAMED)
        if isinstance(ufunc := vars(np).get(name), np.ufunc)
    }


def _counterpart(ufunc: np.ufunc) -> Callable[..., Any] | None:
    if ours := _numpy_ufuncs().get(ufunc):
        return ours
    name = ufunc.__name__
    is_scipys = any(getattr(sys.modules.get(m), name, None) is ufunc for m in _SPECIAL_MODULES)
    return getattr(_namespace().special, name, None) if is_scipys else None


def _combined_at(ufunc: np.ufunc, x: Any, key: Any, values: Any) -> Array | None:
    if not isinstance(x, Array) or x._is_value:
        return None
    assignment.combine_at(_COMBINING[ufunc], x, key, values)
    return x


def _translated_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """Our result, or None if we have no such call."""
    options = _without_defaults(kwargs)
    out, *more = options.pop("out", (None,))
    if more or not isinstance(out, Array | None):
        return None
    if method == "reduce" and ufunc in _REDUCING:
        reduce = getattr(_namespace(), _REDUCING[ufunc])
        return _stored(_call_ours(reduce, inputs, {"axis": 0, **options}), out)
    if method == "at" and ufunc in _COMBINING and len(inputs) == 3:
        return _combined_at(ufunc, *inputs)
    if method != "__call__" or options or (ours := _counterpart(ufunc)) is None:
        return None
    if ufunc in _FOR_FLOATS and getattr(inputs[0], "dtype", dtypes.bool_).kind not in "fc":
        return None
    result = ours(*inputs)
    if (
        out is not None
        and not ufunc.signature
        and np.can_cast(result.dtype, out.dtype, "same_kind")
    ):
        xp = _namespace()
        result = xp.astype(result, out.dtype, copy=False)
        result = result if result.shape == out.shape else xp.broadcast_to(result, out.shape)
    return _stored(result, out)


def _translated(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Our result, or None if we have no such call."""
    xp = _namespace()
    if function in _SIGNATURES:
        name, count, names = _SIGNATURES[function]
        if len(args) > count + len(names) or len(args) < count != sys.maxsize:
            return None
        options = _without_defaults(dict(zip(names, args[count:])) | kwargs)
        out = options.pop("out", None)
        if not isinstance(out, Array | None):
            return None
        return _stored(_by_signature(name, list(args[:count]), options), out)
    if function in _LINALG and len(args) == 1 + (function is np.linalg.solve):
        return _call_ours(getattr(xp.linalg, _LINALG[function]), args, kwargs)
    if function in _transforms() and len(args) == 1:
        return _call_ours(_transforms()[function], args, _without_defaults(kwargs))
    if function in _OF_ONE_ARRAY and len(args) == 1 and not kwargs:
        return _OF_ONE_ARRAY[function](args[0])
    if function is np.dot and len(args) == 2 and not kwargs:
        return xp.matmul(*args) if all(np.ndim(x) in (1, 2) for x in args) else None
    return None


@functools.cache
def _transforms() -> dict[Any, Callable[..., Any]]:
    fft = _namespace().fft
    return {getattr(np.fft, name): getattr(fft, name) for name in fft.__all__}


def _by_signature(name: str, args: list[Any], options: dict[str, Any]) -> Any:
    xp, first = _namespace(), args[0]
    options.pop("overwrite_input", None)  # only a permission
    if "ddof" in options and "correction" not in options:
        options["correction"] = options.pop("ddof")
    if name.endswith("_like") and "shape" in options:
        shape = arguments.shape(name, options.pop("shape"))
        args[0] = creation.full(creation.beside(first), shape, 0, first.dtype)
    if "dtype" in options and name.endswith(("mean", "std", "var")):
        args[0] = xp.astype(first, options.pop("dtype"), copy=False)
        dtypes.require_kind(name, args[0].dtype, "fc")
    if name == "squeeze":
        options.setdefault("axis", None)
    if name in ("sort", "argsort", "take_along_axis") and options.get("axis", 0) is None:
        return None
    if name == "clip":  # NumPy promotes, where the standard keeps the array's dtype
        for limits in (("a_min", "a_max"), ("min", "max")):
            if options.keys() <= set(limits):
                return arithmetic.clip(arguments.as_tensor(name, first), *map(options.get, limits))
        return None
    return _call_ours(getattr(xp, _RENAMED.get(name, name)), args, options)


def _answer(
    translated: Callable[[], Any], function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    """Ours if there is one, else NumPy's, which takes more than the standard does."""
    if any(map(arguments.is_array_subclass, leaves((*args, *kwargs.values())))):
        return call_numpy(function, args, kwargs)
    try:
        result = translated()
    except _REFUSALS as refusal:
        try:
            return call_numpy(function, args, kwargs)
        except Exception as error:
            # Ours says more, and serves wherever it is also of the type that NumPy raises.
            raise (refusal if isinstance(refusal, type(error)) else error) from None
    return call_numpy(function, args, kwargs) if result is None else result


def array_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    # Other libraries' arrays wrap ours, and go first. Subclasses of NumPy's need NumPy arrays.
    for value in (*inputs, *kwargs.get("out", ())):
        if arguments.overrides_ufuncs(value) and not isinstance(value, np.ndarray):
            return NotImplemented
    translated = functools.partial(_translated_ufunc, ufunc, method, inputs, kwargs)
    result = _answer(translated, getattr(ufunc, method), inputs, kwargs)
    return None if method == "at" else result


def array_function(
    self: Array, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    return _answer(functools.partial(_translated, function, args, kwargs), function, args, kwargs)


def install() -> None:
    Array.__array_ufunc__ = array_ufunc  # type: ignore[attr-defined]
    Array.__array_function__ = array_function  # type: ignore[attr-defined]
