"""The generator's continuous distributions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor
from .._core.levels import Hiding
from .._kernels import functions, samplers, special
from .._ops import arguments, draws, outputs
from .._ops.elementwise import apply, where
from .._ops.sampling import NOT_NEGATIVE, POSITIVE, REAL, Domain, Sample, outcomes_last
from .._standard.data_types import finfo
from .._standard.linalg import cholesky, eigh
from ..errors import InvalidArgumentError, ShapeError

Size: TypeAlias = int | Sequence[int] | None
Parameter: TypeAlias = Array | float
# Shapes as small as this put all the mass at the ends, where only their ratios matter.
_VANISHING_SHAPE = 2.0**-80
_ROUNDINGS = 16  # for each row, by which the square of a matrix's root may miss it


def _lift(largest: Array) -> Array:
    """A factor for gamma shapes, which keeps the logarithm of one variate finite."""
    return where((largest > 0) & (largest < _VANISHING_SHAPE), _VANISHING_SHAPE / largest, 1)


class Continuous:
    """The methods of `Generator` that give floats."""

    _stream: draws.Stream

    def _sample(self, op: str, size: Size, **parameters: tuple[Any, Domain]) -> Sample:
        return Sample(self._stream, op, size, None, **parameters)

    def _size_for(self, op: str, size: Size, dtype: Any, out: Array | None) -> Size:
        """Checks ``out`` before the stream moves."""
        target = outputs.destination(op, out)
        if target is None:
            return size
        if size is not None and arguments.shape(op, size) != target.shape:
            raise ShapeError(op, f"size {size} is not the shape of out, {target.shape}")
        outputs.require_cast(op, self._stream.at.dtype(op, dtype, float), target.dtype, "no")
        return target.shape

    def _located(self, op: str, loc: Parameter, scale: Parameter, size: Size) -> Sample:
        return self._sample(op, size, loc=(loc, REAL), scale=(scale, NOT_NEGATIVE))

    def random(self, size: Size = None, dtype: Any = None, out: Array | None = None) -> Array:
        """Uniform floats in [0, 1)."""
        drawn = self._stream.random(self._size_for("random", size, dtype, out), dtype)
        return outputs.stored("random", drawn, out)

    def standard_normal(
        self, size: Size = None, dtype: Any = None, out: Array | None = None
    ) -> Array:
        """Normal floats with mean 0 and standard deviation 1."""
        drawn = self._stream.standard_normal(
            self._size_for("standard_normal", size, dtype, out), dtype
        )
        return outputs.stored("standard_normal", drawn, out)

    def standard_exponential(
        self, size: Size = None, dtype: Any = None, method: str = "zig", out: Array | None = None
    ) -> Array:
        """Exponential floats with mean 1. Either ``method`` inverts the distribution function."""
        op = "standard_exponential"
        arguments.choice(op, "method", method, "zig", "inv")
        draw = Sample(self._stream, op, self._size_for(op, size, dtype, out), dtype)
        return outputs.stored(op, draw.rounded(draw.exponential()), out)

    def standard_gamma(
        self, shape: Parameter, size: Size = None, dtype: Any = None, out: Array | None = None
    ) -> Array:
        """Gamma floats with scale 1."""
        op = "standard_gamma"
        draw = Sample(
            self._stream,
            op,
            self._size_for(op, size, dtype, out),
            dtype,
            shape=(shape, NOT_NEGATIVE),
        )
        return outputs.stored(op, draw.rounded(draw.gamma(*draw.parameters)), out)

    def uniform(
        self, low: Parameter = 0.0, high: Parameter = 1.0, size: Size = None, *, dtype: Any = None
    ) -> Array:
        """``low + (high - low) * random()``."""
        return self._stream.uniform(low, high, size, dtype)

    def normal(
        self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None, *, dtype: Any = None
    ) -> Array:
        """Normal floats with mean ``loc`` and standard deviation ``scale``."""
        return self._stream.normal(loc, scale, size, dtype)

    def lognormal(self, mean: Parameter = 0.0, sigma: Parameter = 1.0, size: Size = None) -> Array:
        """The exponentials of normal floats with this mean and standard deviation."""
        draw = self._sample("lognormal", size, mean=(mean, REAL), sigma=(sigma, NOT_NEGATIVE))
        mean, sigma = draw.parameters
        return apply(functions.exp, draw.normal() * sigma + mean)

    def exponential(self, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Exponential floats with mean ``scale``."""
        draw = self._sample("exponential", size, scale=(scale, NOT_NEGATIVE))
        return draw.exponential() * draw.parameters[0]

    def laplace(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Exponential distances from ``loc``, on either side, with mean ``scale``."""
        draw = self._located("laplace", loc, scale, size)
        (loc, scale), u = draw.parameters, draw.fraction()
        below = apply(functions.log, 2 * apply(functions.minimum, u, 1 - u))
        return where(u < 0.5, below, -below) * scale + loc

    def logistic(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """The logits of uniform floats, scaled and shifted."""
        draw = self._located("logistic", loc, scale, size)
        (loc, scale), u = draw.parameters, draw.fraction()
        return apply(functions.log, u / (1 - u)) * scale + loc

    def gumbel(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """The limiting distribution of maxima, with mode ``loc``."""
        draw = self._located("gumbel", loc, scale, size)
        loc, scale = draw.parameters
        return loc - apply(functions.log, draw.exponential()) * scale

    def rayleigh(self, scale: Parameter = 1.0, size: Size = None) -> Array:
        """The lengths of normal vectors in the plane, with mode ``scale``."""
        draw = self._sample("rayleigh", size, scale=(scale, NOT_NEGATIVE))
        return apply(functions.sqrt, 2 * draw.exponential()) * draw.parameters[0]

    def weibull(self, a: Parameter, size: Size = None) -> Array:
        """Exponential floats to the power ``1 / a``, or zeros if ``a`` is 0."""
        draw = self._sample("weibull", size, a=(a, NOT_NEGATIVE))
        (a,) = draw.parameters
        return where(a == 0, 0, apply(functions.exp, apply(functions.log, draw.exponential()) / a))

    def pareto(self, a: Parameter, size: Size = None) -> Array:
        """Pareto floats of the second kind, which start at 0, with tail exponent ``a``."""
        draw = self._sample("pareto", size, a=(a, POSITIVE))
        return apply(functions.expm1, draw.exponential() / draw.parameters[0])

    def power(self, a: Parameter, size: Size = None) -> Array:
        """Floats in [0, 1] with density ``a * x ** (a - 1)``."""
        draw = self._sample("power", size, a=(a, POSITIVE))
        return apply(functions.exp, -draw.exponential() / draw.parameters[0])

    def standard_cauchy(self, size: Size = None) -> Array:
        """Cauchy floats with median 0 and quartiles -1 and 1."""
        angles = (self._sample("standard_cauchy", size).fraction() - 0.5) * math.pi
        return apply(functions.tan, angles)

    def triangular(
        self, left: Parameter, mode: Parameter, right: Parameter, size: Size = None
    ) -> Array:
        """Floats whose density rises in a line from ``left`` to ``mode``, and falls to ``right``."""
        draw = self._sample(
            "triangular", size, left=(left, REAL), mode=(mode, REAL), right=(right, REAL)
        )
        left, mode, right = draw.given
        is_wrong = (left > mode) | (mode > right) | (left == right)
        draw.refuse(is_wrong, "left, mode and right must be in order, and the ends must differ")
        (left, mode, right), u = draw.parameters, draw.fraction()
        width = right - left
        peak = (mode - left) / width
        distance = apply(functions.sqrt, where(u < peak, u * peak, (1 - u) * (1 - peak))) * width
        return where(u < peak, left + distance, right - distance)

    def wald(self, mean: Parameter, scale: Parameter, size: Size = None) -> Array:
        """Inverse Gaussian floats, by the method of Michael, Schucany and Haas."""
        draw = self._sample("wald", size, mean=(mean, POSITIVE), scale=(scale, POSITIVE))
        mean, scale = draw.parameters
        step = abs(draw.normal()) * apply(functions.sqrt, mean / scale) / 2
        ratio = (step + apply(functions.hypot, step, 1)) ** 2  # of the larger root to the mean
        return where(draw.fraction() * (1 + ratio) < 1, mean * ratio, mean / ratio)

    def vonmises(self, mu: Parameter, kappa: Parameter, size: Size = None) -> Array:
        """Angles in [-π, π] about ``mu``, with concentration ``kappa``."""
        draw = self._sample("vonmises", size, mu=(mu, REAL), kappa=(kappa, NOT_NEGATIVE))
        mu, kappa = draw.parameters
        angles = draw.draw(samplers.von_mises, kappa) + mu
        return angles - apply(functions.round, angles / math.tau) * math.tau

    def gamma(self, shape: Parameter, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Gamma floats, with mean ``shape * scale``."""
        draw = self._sample("gamma", size, shape=(shape, NOT_NEGATIVE), scale=(scale, NOT_NEGATIVE))
        shape, scale = draw.parameters
        return draw.gamma(shape) * scale

    def beta(self, a: Parameter, b: Parameter, size: Size = None) -> Array:
        """Beta floats in [0, 1], with mean ``a / (a + b)``."""
        draw = self._sample("beta", size, a=(a, POSITIVE), b=(b, POSITIVE))
        a, b = draw.parameters
        lift = _lift(a + b)
        return apply(special.expit, draw.log_gamma(a * lift) - draw.log_gamma(b * lift))

    def chisquare(self, df: Parameter, size: Size = None) -> Array:
        """Sums of ``df`` squares of standard normal floats."""
        draw = self._sample("chisquare", size, df=(df, POSITIVE))
        return 2 * draw.gamma(draw.parameters[0] / 2)

    def noncentral_chisquare(self, df: Parameter, nonc: Parameter, size: Size = None) -> Array:
        """Sums of ``df`` squares of normal floats, whose squared means add up to ``nonc``."""
        draw = self._sample(
            "noncentral_chisquare", size, df=(df, POSITIVE), nonc=(nonc, NOT_NEGATIVE)
        )
        return 2 * draw.gamma(_noncentral_shape(draw, *draw.parameters))

    def f(self, dfnum: Parameter, dfden: Parameter, size: Size = None) -> Array:
        """Ratios of two chi-square floats, each over its degrees of freedom."""
        draw = self._sample("f", size, dfnum=(dfnum, POSITIVE), dfden=(dfden, POSITIVE))
        above, below = draw.parameters
        return _gamma_ratio(draw, above / 2, below / 2) * (below / above)

    def noncentral_f(
        self, dfnum: Parameter, dfden: Parameter, nonc: Parameter, size: Size = None
    ) -> Array:
        """`f`, with a noncentral numerator."""
        freedoms = {"dfnum": (dfnum, POSITIVE), "dfden": (dfden, POSITIVE)}
        draw = self._sample("noncentral_f", size, **freedoms, nonc=(nonc, NOT_NEGATIVE))
        above, below, nonc = draw.parameters
        return _gamma_ratio(draw, _noncentral_shape(draw, above, nonc), below / 2) * (below / above)

    def standard_t(self, df: Parameter, size: Size = None) -> Array:
        """Student's t with ``df`` degrees of freedom."""
        draw = self._sample("standard_t", size, df=(df, POSITIVE))
        half = draw.parameters[0] / 2
        spread = apply(functions.exp, (apply(functions.log, half) - draw.log_gamma(half)) / 2)
        return draw.normal() * where(half == math.inf, 1, spread)

    def dirichlet(self, alpha: Array, size: Size = None) -> Array:
        """Vectors that add up to 1, along a new last axis, with means in proportion to ``alpha``."""
        alpha = arguments.with_rank("dirichlet", alpha, 1, 1)
        draw = self._sample("dirichlet", None, alpha=(alpha, NOT_NEGATIVE))
        draw.resize((alpha.size, *leading("dirichlet", size)))
        alpha = draw.outcomes_first(draw.parameters[0])
        logs = draw.log_gamma(alpha * _lift(alpha.sum()))
        with Hiding():
            tensor.computed(logs)  # or each of its readers would draw it again
        weights = apply(functions.exp, logs - logs.max(0)) if logs.size else logs
        return outcomes_last(where(alpha == 0, 0, weights / weights.sum(0)))

    def multivariate_normal(
        self,
        mean: Array,
        cov: Array,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Normal vectors, along a new last axis, with this mean and covariance matrix.

        "svd" and "eigh" both take the symmetric root of ``cov``, which is the same on every device.
        """
        op = "multivariate_normal"
        arguments.choice(op, "method", method, "svd", "eigh", "cholesky")
        arguments.choice(op, "check_valid", check_valid, "warn", "raise", "ignore")
        mean, cov = arguments.with_rank(op, mean, 1, 1), arguments.with_rank(op, cov, 2, 2)
        if cov.shape != mean.shape * 2:
            raise ShapeError(op, f"cov of shape {cov.shape} does not suit a mean of {mean.shape}")
        draw = self._sample(op, None, mean=(mean, REAL), cov=(cov, REAL))
        rounding = _ROUNDINGS * mean.size * coarsest_epsilon(cov, draw.dtype)
        mean, cov = draw.parameters
        root = cholesky(cov).T if method == "cholesky" else _symmetric_root(cov)
        if check_valid != "ignore" and cov.size:
            allowed = tol + max(tol, rounding) * abs(cov).max()
            if (abs(root.T @ root - cov) > allowed).any():
                _complain(op, check_valid, "covariance is not symmetric positive-semidefinite")
        draw.resize((*leading(op, size), mean.size))
        return draw.normal() @ root + mean


def leading(op: str, size: Size) -> tuple[int, ...]:
    return () if size is None else arguments.shape(op, size)


def coarsest_epsilon(given: Array, drawn: dtypes.DType) -> float:
    return max(finfo(dtype).eps for dtype in (given.dtype, drawn) if dtype.kind == "f")


def _noncentral_shape(draw: Sample, df: Array, nonc: Array) -> Array:
    return df / 2 + where(nonc < math.inf, draw.poisson(nonc / 2), nonc)


def _gamma_ratio(draw: Sample, above: Array, below: Array) -> Array:
    return apply(functions.exp, draw.log_gamma(above) - draw.log_gamma(below))


def _symmetric_root(matrix: Array) -> Array:
    values, vectors = eigh(matrix)
    return (vectors * apply(functions.sqrt, abs(values))) @ vectors.T


def _complain(op: str, how: str, problem: str) -> None:
    if how == "raise":
        raise InvalidArgumentError(op, problem)
    warnings.warn(problem, RuntimeWarning, stacklevel=3)
