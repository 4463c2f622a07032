"""The class of the elementwise functions."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._kernels.operation import Function, Rule
from .._ops import arguments, combinations
from .._ops.calls import Call
from ..errors import DTypeError, InvalidArgumentError

__all__ = ["ufunc"]

_PACKAGE = __name__.partition(".")[0]
_OPTIONS = {"where": True, "casting": "same_kind", "order": "K", "dtype": None, "subok": True}


@functools.cache
def _signature(operands: str) -> inspect.Signature:
    make = inspect.Parameter
    return inspect.Signature(
        [
            *[make(name, make.POSITIONAL_ONLY) for name in operands.split()],
            make("out", make.POSITIONAL_OR_KEYWORD, default=None),
            *[make(name, make.KEYWORD_ONLY, default=value) for name, value in _OPTIONS.items()],
        ]
    )


class ufunc(Call):
    """An elementwise function, with NumPy's `out`, `where`, `dtype`, `casting` and `order`.

    Elements that `where` leaves out are zero if there is no `out`. NumPy's `signature` is not taken.
    """

    __module__ = _PACKAGE
    signature = None

    def __init__(
        self,
        function: Function | tuple[Function, ...],
        doc: str,
        operands: str = "",
        module: str = "",
        name: str = "",
    ) -> None:
        """Several functions give several results. One that NumPy lacks names its operands and module."""
        functions = function if isinstance(function, tuple) else (function,)
        name = name or functions[0].name
        numpys = None if module else getattr(np, name)
        operands = operands or ("x" if numpys.nin == 1 else "x1 x2")  # type: ignore[union-attr]
        super().__init__(name, functions, len(operands.split()), numpys)
        self.__name__ = self.__qualname__ = getattr(numpys, "__name__", name)
        self.__module__ = f"{_PACKAGE}.{module}".rstrip(".")
        self.__doc__, self.__signature__ = doc, _signature(operands)
        self.identity: Any = getattr(numpys, "identity", None)

    if TYPE_CHECKING:

        def __call__(
            self,
            *operands: Any,
            out: Any = None,
            where: Any = True,
            casting: str = "same_kind",
            order: str = "K",
            dtype: Any = None,
            subok: bool = True,
            **_: Any,
        ) -> Any: ...

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def nin(self) -> int:
        """The number of operands."""
        return self._nin

    @property
    def nout(self) -> int:
        """The number of results."""
        return len(self._functions)

    @property
    def nargs(self) -> int:
        """The number of operands and results."""
        return self.nin + self.nout

    @property
    def types(self) -> list[str]:
        """The dtypes that it computes in and gives, by their letters, as in ``"dd->d"``."""
        found = []
        for dtype in dtypes.ALL:
            is_scaling = self._functions[0].function.rule is Rule.SCALING
            given = (dtype, dtypes.int64) if is_scaling else (dtype,) * self.nin
            with contextlib.suppress(DTypeError):
                operations = [one.function.resolve(given) for one in self._functions]
                if operations[0].operands[0] is dtype:
                    results = "".join(operation.dtype.char for operation in operations)
                    found.append(f"{''.join(one.char for one in given)}->{results}")
        return found

    @property
    def ntypes(self) -> int:
        """The length of `types`."""
        return len(self.types)

    def _only_function(self, method: str, *counts: int) -> Function:
        if self.nin not in counts or self.nout != 1:
            message = f"not defined for a function of {self.nin} operands and {self.nout} results"
            raise InvalidArgumentError(f"{self._name}.{method}", message)
        return self._functions[0].function

    def reduce(
        self,
        array: Any,
        axis: int | tuple[int, ...] | None = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        """The elements along some axes, combined into one."""
        function, options = self._only_function("reduce", 2), (out, keepdims, initial, where)
        return combinations.reduce(function, self.identity, array, axis, dtype, *options)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Array:
        """The result of `reduce` up to each element along an axis."""
        return combinations.accumulate(
            self._only_function("accumulate", 2), array, axis, dtype, out
        )

    def reduceat(
        self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
    ) -> Array:
        """`reduce` from each index up to the next, or just that element if the next is no larger."""
        function = self._only_function("reduceat", 2)
        return combinations.reduceat(function, array, indices, axis, dtype, out)

    def outer(self, A: Any, B: Any, /, **options: Any) -> Any:
        """The function of every pair of elements, with the axes of ``A`` and then those of ``B``."""
        op = f"{self._name}.outer"
        if self.nin != 2:
            raise InvalidArgumentError(op, "defined only for a function of two operands")
        first, second = arguments.as_tensor(op, A), arguments.as_tensor(op, B)
        return self(first[(..., *[None] * second.ndim)], second, **options)

    def at(self, a: Any, indices: Any, b: Any = None, /) -> None:
        """``a[indices] = f(a[indices], b)`` in place, where a repeated index counts each time."""
        combinations.at(self._only_function("at", 1, 2), self.nin, a, indices, b)
