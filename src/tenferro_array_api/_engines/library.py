"""Routines that NumPy and CuPy provide under the same names."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

from .._dtypes import DType, complex_of, component
from .engine import Engine, View


class LibraryEngine(Engine):
    library: Any

    @abc.abstractmethod
    def call(self, op: str, function: Callable[..., Any], *views: View) -> list[View]:
        """Apply ``function`` to the library's arrays, and give each result as a dense view."""

    def fft(self, name: str, source: View, length: int, axis: int, norm: str) -> View:
        transform = getattr(self.library.fft, name)
        dtype: DType = component(source.dtype) if name == "irfft" else complex_of(source.dtype)

        def apply(x: Any) -> Any:
            return transform(x, length, axis, norm).astype(dtype, copy=False)

        return self.call(name, apply, source)[0]
