"""One call of a distribution: its checked parameters, and the variates that it is built from."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _layout
from .._core import transfer
from .._kernels import functions, samplers
from .._kernels import random as kernels
from ..errors import InvalidArgumentError
from . import Tensor, creation, draws, elementwise, views
from .elementwise import apply, where


class Domain(NamedTuple):
    description: str
    excludes: Callable[[Any], Any]  # of a number or an array


# As in NumPy, NaN passes into a float result, and is refused where the result is a count.
REAL = Domain("real", lambda x: False)
POSITIVE = Domain("positive", lambda x: x <= 0)
NOT_NEGATIVE = Domain("at least 0", lambda x: x < 0)
COUNT = Domain("finite and at least 0", lambda x: (x < 0) | (x != x) | (x == math.inf))
PROBABILITY = Domain("from 0 to 1", lambda x: (x < 0) | (x > 1) | (x != x))
POSITIVE_PROBABILITY = Domain("above 0 and at most 1", lambda x: (x <= 0) | (x > 1) | (x != x))
_DEVIATIONS = 10  # from a count's mean, which its dtype must hold


class Sample:
    """Each of its methods takes new positions of the stream, one for each element."""

    def __init__(
        self,
        stream: draws.Stream,
        op: str,
        size: object,
        dtype: object = None,
        **parameters: tuple[Any, Domain],
    ) -> None:
        self._stream, self._op = stream, op
        self._wanted = draws.Floats(op, stream, size, dtype, [x for x, _ in parameters.values()])
        self.at, self.dtype = self._wanted.at, self._wanted.dtype
        self.rounded = self._wanted.rounded
        self.index_dtype = self.at.graph.engine.index_dtype
        self.largest_count = np.iinfo(self.index_dtype).max * (1 - float(np.finfo(self.dtype).eps))
        self.given = self._wanted.given  # numbers are still numbers
        for x, (name, (_, domain)) in zip(self.given, parameters.items()):
            self.refuse(domain.excludes(x), f"{name} must be {domain.description}")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._wanted.layout.shape

    @property
    def parameters(self) -> list[Tensor]:
        """As float arrays, which need not have the whole shape."""
        return [self._array(x, self.dtype) for x in self._wanted.parameters]

    def _array(self, x: Any, dtype: Any) -> Tensor:
        if isinstance(x, int | float):
            return creation.full(self.at, (), x, dtype, self._op)
        return elementwise.cast(transfer.bring(self._op, x, self.at.graph), dtype)

    def whole(self, place: int) -> Tensor:
        """A parameter as an integer array."""
        return self._array(self.given[place], self.index_dtype)

    def refuse(self, condition: Any, message: str) -> None:
        if draws.anywhere(condition):
            raise InvalidArgumentError(self._op, message)

    def require_countable(self, mean: Any, relative_spread: Any = 0) -> None:
        highest = mean + _DEVIATIONS * (mean**0.5 + mean * relative_spread)
        self.refuse(highest > self.largest_count, f"the counts would not fit {self.index_dtype}")

    def resize(self, shape: tuple[int, ...]) -> None:
        """Draw in this shape from now on."""
        self._wanted.layout = _layout.dense(shape)

    def outcomes_first(self, x: Tensor) -> Tensor:
        """With its last axis in front of all others, since a short last axis leaves lanes idle."""
        return views.move_axis(views.expand(x, range(len(self.shape) - x.ndim)), -1, 0)

    def draw(self, kernel: Any, *parameters: Any) -> Tensor:
        return self._stream.floats(kernel, self._wanted, *parameters)

    def counted(self, x: Tensor) -> Tensor:
        """Whole floats as integers, of which the largest stands for any larger."""
        return elementwise.cast(apply(functions.minimum, x, self.largest_count), self.index_dtype)

    def fraction(self) -> Tensor:
        """Uniform in (0, 1)."""
        return self.draw(kernels.fraction)

    def exponential(self) -> Tensor:
        return -apply(functions.log, self.fraction())

    def normal(self) -> Tensor:
        return self.draw(kernels.normal)

    def gamma(self, shape: Tensor) -> Tensor:
        return self.draw(samplers.gamma, shape)

    def log_gamma(self, shape: Tensor) -> Tensor:
        return self.draw(samplers.log_gamma, shape)

    def poisson(self, mean: Tensor) -> Tensor:
        """As floats."""
        return self.draw(samplers.poisson, mean)

    def binomial(self, n: Tensor, p: Tensor) -> Tensor:
        rarer = self.counted(self.draw(samplers.binomial, n, apply(functions.minimum, p, 1 - p)))
        return where(p > 0.5, n - rarer, rarer)

    def hypergeometric(self, good: Tensor, bad: Tensor, taken: Tensor) -> Tensor:
        total = good + bad
        fewer = apply(functions.minimum, taken, total - taken)
        marked = apply(functions.minimum, good, bad)
        found = self.counted(self.draw(samplers.hypergeometric, marked, fewer, total))
        found = where(good > bad, fewer - found, found)
        return where(fewer < taken, good - found, found)


def outcomes_last(x: Tensor) -> Tensor:
    return views.dense_copy(views.move_axis(x, 0, -1))
