"""The names of NumPy's that this namespace lacks on purpose."""

from __future__ import annotations

from typing import NoReturn

from ..errors import LeftOutError

_REASONS = {
    "dates and times are left out": """datetime64 timedelta64 datetime_as_string datetime_data isnat
        busday_count busday_offset busdaycalendar is_busday""",
    "strings are left out": "str_ bytes_ character char strings",
    "records and arrays of objects are left out": "rec recarray record void flexible object_ fromregex",
    "matrix is left out; use a 2-d array, and @ for its product": "matrix asmatrix bmat matlib",
    "masked arrays are left out; use where=, or NaN and the nan functions": "ma",
    "extended precision is left out; use float64": "longdouble clongdouble float128 complex256",
    "callbacks are left out, since floating-point exceptions are not detected": "geterrcall seterrcall",
}


def refuse(name: str) -> NoReturn:
    """The namespace's `__getattr__`."""
    for reason, names in _REASONS.items():
        if name in names.split():
            raise LeftOutError(name, reason)
    raise AttributeError(f"module {__name__.partition('.')[0]!r} has no attribute {name!r}")
