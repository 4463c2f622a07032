"""`numpy.testing`, whose comparisons are given host copies of our arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ._array import Array

__all__ = [
    "assert_allclose",
    "assert_almost_equal",
    "assert_approx_equal",
    "assert_array_almost_equal",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_less",
    "assert_array_max_ulp",
    "assert_equal",
]


def _on_host(value: Any) -> Any:
    if isinstance(value, Array):
        return np.array(value)[() if value._is_value else ...]
    if isinstance(value, dict):
        return {key: _on_host(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_on_host, value))
    return value


def _comparison(name: str) -> Callable[..., Any]:
    def compare(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return getattr(np.testing, name)(*_on_host(args), **_on_host(kwargs))

    compare.__name__ = compare.__qualname__ = name
    compare.__doc__ = f"`numpy.testing.{name}`, for arrays on any device."
    return compare


assert_allclose = _comparison("assert_allclose")
assert_almost_equal = _comparison("assert_almost_equal")
assert_approx_equal = _comparison("assert_approx_equal")
assert_array_almost_equal = _comparison("assert_array_almost_equal")
assert_array_almost_equal_nulp = _comparison("assert_array_almost_equal_nulp")
assert_array_equal = _comparison("assert_array_equal")
assert_array_less = _comparison("assert_array_less")
assert_array_max_ulp = _comparison("assert_array_max_ulp")
assert_equal = _comparison("assert_equal")


def __getattr__(name: str) -> Any:
    """The rest, such as `assert_raises`, take no arrays. NumPy's module is slow to import."""
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(np.testing, name)
