"""NumPy's scalar types, constants and routines on dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import (
    False_,
    ScalarType,
    True_,
    bool_,
    byte,
    cdouble,
    complexfloating,
    csingle,
    double,
    dtype,
    dtypes,
    euler_gamma,
    float16,
    floating,
    generic,
    half,
    inexact,
    int_,
    intc,
    integer,
    intp,
    issubdtype,
    iterable,
    little_endian,
    long,
    longlong,
    mintypecode,
    number,
    sctypeDict,
    short,
    signedinteger,
    single,
    typecodes,
    typename,
    ubyte,
    uint,
    uintc,
    uintp,
    ulong,
    ulonglong,
    unsignedinteger,
    ushort,
)

from .. import _dtypes
from .._array import Array
from .._core import transfer
from .._dtypes import DType
from .._ops.arguments import as_tensor

__all__ = [
    "False_",
    "ScalarType",
    "True_",
    "bool_",
    "byte",
    "cdouble",
    "common_type",
    "complexfloating",
    "csingle",
    "double",
    "dtype",
    "dtypes",
    "euler_gamma",
    "float16",
    "floating",
    "generic",
    "half",
    "inexact",
    "int_",
    "intc",
    "integer",
    "intp",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "iterable",
    "little_endian",
    "long",
    "longlong",
    "min_scalar_type",
    "mintypecode",
    "number",
    "promote_types",
    "sctypeDict",
    "short",
    "signedinteger",
    "single",
    "typecodes",
    "typename",
    "ubyte",
    "uint",
    "uintc",
    "uintp",
    "ulong",
    "ulonglong",
    "unsignedinteger",
    "ushort",
]


def common_type(*arrays: Array) -> type:
    """The floating scalar type that holds all these arrays. Integers count as float64."""
    found = [as_tensor("common_type", x).dtype for x in arrays]
    for one in found:
        _dtypes.require_kind("common_type", one, "iufc")
    floats = [one if one.kind in "fc" else _dtypes.float64 for one in found]
    return _dtypes.promote(_dtypes.float16, *floats).type


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex, whatever the values are."""
    if isinstance(x, list | tuple) and any(isinstance(item, Array) for item in x):
        return any(map(iscomplexobj, x))
    return x.dtype.kind == "c" if isinstance(x, Array) else np.iscomplexobj(x)


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isscalar(element: Any) -> bool:
    """Whether it is a scalar of Python or NumPy, or one of our values, such as ``x[0]``."""
    return element._is_value if isinstance(element, Array) else np.isscalar(element)


def min_scalar_type(a: Any, /) -> DType:
    """The smallest dtype of its kind that holds a number, or an array's own."""
    if isinstance(a, Array):
        if a.ndim:
            return a.dtype
        a = transfer.observed(a)
    return np.min_scalar_type(a)


def promote_types(type1: Any, type2: Any, /) -> DType:
    """The smallest dtype that holds both."""
    return _dtypes.promote(*[_dtypes.as_dtype("promote_types", one) for one in (type1, type2)])
