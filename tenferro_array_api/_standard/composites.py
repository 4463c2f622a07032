"""The decorator of public functions that take several steps."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec

from .._array import Array
from .._core import tensor

_Arguments = ParamSpec("_Arguments")


def composite(function: Callable[_Arguments, Array]) -> Callable[_Arguments, Array]:
    """`tensor.composite` as a Python function, since a compiled closure cannot be pickled."""
    steps = tensor.composite(function)

    @functools.wraps(function)
    def call(*operands: _Arguments.args, **options: _Arguments.kwargs) -> Array:
        return steps(*operands, **options)

    return call
