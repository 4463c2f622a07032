"""The generator's distributions of counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._kernels import functions, samplers
from .._ops import arguments, creation, views
from .._ops.elementwise import apply, where
from .._ops.sampling import COUNT, POSITIVE_PROBABILITY, PROBABILITY, Domain, Sample, outcomes_last
from .._standard.manipulation import stack
from ..errors import ShapeError
from .continuous import Continuous, Parameter, Size, coarsest_epsilon, leading

_ABOVE_ONE = Domain("above 1", lambda x: (x <= 1) | (x != x))
_BELOW_ONE = Domain("at least 0 and below 1", lambda x: (x < 0) | (x >= 1) | (x != x))
_SUCCESSES = Domain("positive", lambda x: (x <= 0) | (x != x))


class Discrete(Continuous):
    """The methods of `Generator` that give integers."""

    def integers(
        self,
        low: Array | int,
        high: Array | int | None = None,
        size: Size = None,
        dtype: Any = None,
        endpoint: bool = False,
    ) -> Array:
        """Integers in [low, high), or in [0, low) without ``high``. ``endpoint`` includes the end."""
        return self._stream.integers(low, high, size, dtype, endpoint)

    def poisson(self, lam: Parameter = 1.0, size: Size = None) -> Array:
        """Poisson counts with mean ``lam``."""
        draw = self._sample("poisson", size, lam=(lam, COUNT))
        draw.require_countable(draw.given[0])
        return draw.counted(draw.poisson(*draw.parameters))

    def binomial(self, n: Array | int, p: Parameter, size: Size = None) -> Array:
        """The successes in ``n`` trials, each with probability ``p``."""
        draw = self._sample("binomial", size, n=(n, COUNT), p=(p, PROBABILITY))
        return draw.binomial(draw.whole(0), draw.parameters[1])

    def negative_binomial(self, n: Parameter, p: Parameter, size: Size = None) -> Array:
        """The failures before ``n`` successes, each with probability ``p``."""
        draw = self._sample(
            "negative_binomial", size, n=(n, _SUCCESSES), p=(p, POSITIVE_PROBABILITY)
        )
        n, p = draw.given
        draw.require_countable((1 - p) / p * n, n**-0.5)
        n, p = draw.parameters
        return draw.counted(draw.poisson(draw.gamma(n) * ((1 - p) / p)))

    def geometric(self, p: Parameter, size: Size = None) -> Array:
        """The trials up to and including the first success, which has probability ``p``."""
        draw = self._sample("geometric", size, p=(p, POSITIVE_PROBABILITY))
        rate = -apply(functions.log1p, -draw.parameters[0])
        return draw.counted(apply(functions.floor, draw.exponential() / rate)) + 1

    def logseries(self, p: Parameter, size: Size = None) -> Array:
        """Counts from 1 on, with probabilities in proportion to ``p ** k / k``, by Kemp's method."""
        draw = self._sample("logseries", size, p=(p, _BELOW_ONE))
        exponent = apply(functions.log1p, -draw.parameters[0]) * draw.fraction()
        rate = -apply(functions.log1p, -apply(functions.exp, exponent))
        return draw.counted(apply(functions.floor, draw.exponential() / rate)) + 1

    def zipf(self, a: Parameter, size: Size = None) -> Array:
        """Counts from 1 to the dtype's limit, with probabilities in proportion to ``k ** -a``."""
        draw = self._sample("zipf", size, a=(a, _ABOVE_ONE))
        return draw.counted(draw.draw(samplers.zipf, draw.parameters[0] - 1, draw.largest_count))

    def hypergeometric(
        self, ngood: Array | int, nbad: Array | int, nsample: Array | int, size: Size = None
    ) -> Array:
        """The good items among ``nsample`` that are taken without replacement."""
        counts = {"ngood": (ngood, COUNT), "nbad": (nbad, COUNT), "nsample": (nsample, COUNT)}
        draw = self._sample("hypergeometric", size, **counts)
        good, bad, taken = (x * 1.0 for x in draw.given)
        draw.refuse(taken > good + bad, "nsample must be at most ngood + nbad")
        draw.require_countable(good + bad)
        return draw.hypergeometric(*map(draw.whole, range(3)))

    def multinomial(self, n: Array | int, pvals: Array, size: Size = None) -> Array:
        """How ``n`` trials fall into the outcomes along the last axis. The last takes what is left."""
        op = "multinomial"
        pvals = arguments.with_rank(op, pvals, 1)
        if not pvals.shape[-1]:
            raise ShapeError(op, "pvals must have at least one outcome")
        n = n if isinstance(n, int | float) else arguments.as_tensor(op, n)[..., None]
        shape = None if size is None else (*leading(op, size), pvals.shape[-1])
        draw = self._sample(op, shape, n=(n, COUNT), pvals=(pvals, PROBABILITY))
        given = draw.parameters[1][..., :-1]
        rest = 1 - given.sum(-1, keepdims=True)
        draw.refuse(
            rest < -(coarsest_epsilon(pvals, draw.dtype) ** 0.5), "pvals must add up to at most 1"
        )
        weights = creation.concatenate(op, [given, where(rest > 0, rest, 0)], given.ndim - 1)

        def share(counts: Array, left: Array, right: Array) -> Array:
            return draw.binomial(counts, where(left > 0, left / (left + right), 0))

        return _shared_out(draw, draw.whole(0), weights, share)

    def multivariate_hypergeometric(
        self, colors: Array, nsample: int, size: Size = None, method: str = "marginals"
    ) -> Array:
        """How many of each colour are among ``nsample`` items taken without replacement."""
        op = "multivariate_hypergeometric"
        arguments.choice(op, "method", method, "marginals", "count")
        colors, nsample = (
            arguments.with_rank(op, colors, 1, 1),
            arguments.count(op, "nsample", nsample),
        )
        dtypes.require_kind(op, colors.dtype, "biu" if colors.size else "biuf")
        shape = (*leading(op, size), colors.size)
        draw = self._sample(op, shape, colors=(colors, COUNT), nsample=(nsample, COUNT))
        total = draw.parameters[0].sum()
        draw.require_countable(total)
        draw.refuse(draw.whole(0).sum() < nsample, "nsample must be at most the sum of colors")

        def share(counts: Array, left: Array, right: Array) -> Array:
            return draw.hypergeometric(left, right, counts)

        return _shared_out(draw, draw.whole(1), draw.whole(0), share)


def _shared_out(draw: Sample, counts: Array, weights: Array, share: Callable[..., Array]) -> Array:
    """Counts split among the weights, by halves. ``share`` gives what goes to the left of two."""
    *stack_shape, length = draw.shape
    counts, weights = draw.outcomes_first(counts), draw.outcomes_first(weights)
    spare = _layout.power_of_two_above(max(1, length)) - length
    padding = creation.full(draw.at, (spare, *weights.shape[1:]), 0, weights.dtype)
    levels = [creation.concatenate("multinomial", [weights, padding], 0)]
    while len(levels[-1]) > 1:
        levels.append(levels[-1][::2] + levels[-1][1::2])
    counts = views.broadcast("multinomial", counts, (1, *stack_shape))
    for level in reversed(levels[:-1]):
        draw.resize(counts.shape)
        left = share(counts, level[::2], level[1::2])
        counts = views.reshape(stack([left, counts - left], axis=1), (len(level), *stack_shape))
    return outcomes_last(counts[:length])
