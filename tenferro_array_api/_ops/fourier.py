"""Fourier transforms. Real, padded and awkward ones become complex ones if an engine lacks them."""

from __future__ import annotations

import functools
import math
from typing import Any

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor, tracking
from .._core.primitive import Routine
from .._engines.engine import Engine, View
from .._engines.gpu import fft
from .._kernels import butterflies
from . import Tensor, creation, elementwise, scaling, views
from .products import conjugate, real_part


def _by_engine(name: str, engine: Engine, operands: list[View], options: Any) -> View:
    return engine.fft(name, operands[0], *options)


_ROUTINES = {
    name: Routine(name, functools.partial(_by_engine, name))
    for name in ("fft", "ifft", "rfft", "irfft")
}


def _bind(name: str, x: Tensor, n: int, axis: int, norm: str | float) -> Tensor:
    result = fft.result_of(name, x.dtype, x.shape, n, axis)
    return tensor.call(_ROUTINES[name], [x], (n, axis, norm), *result)


def resized(x: Tensor, length: int, axis: int = 1) -> Tensor:
    """Cut, or padded with zeros."""
    if x.shape[axis] >= length:
        return views.narrow(x, axis, 0, length)
    shape = (*x.shape[:axis], length - x.shape[axis], *x.shape[axis + 1 :])
    zeros = creation.full(creation.beside(x), shape, 0, x.dtype)
    return creation.concatenate("fft", [x, zeros], axis)


def _complex_transform(x: Tensor, name: str = "fft", norm: str | float = "backward") -> Tensor:
    graph, n = x._graph, x.shape[1]
    if graph.engine.transforms(name, x.shape, n, 1):
        return _bind(name, views.dense(x), n, 1, norm)
    # Bluestein: a convolution with a chirp, by transforms whose length is a power of two.
    padded = _layout.power_of_two_above(2 * n - 1)
    steps = creation.iota(creation.beside(x), n, 1)[None]
    chirp = elementwise.run(fft.chirp(x.dtype), (steps, 2 * n), graph, x._placed)
    chirp = conjugate(chirp) if name == "ifft" else chirp
    kernel = creation.concatenate("fft", [resized(chirp, padded - n + 1), chirp[:, :0:-1]], 1)
    product = _complex_transform(resized(x * chirp, padded)) * _complex_transform(conjugate(kernel))
    scaled = scaling.times(chirp, butterflies.scale(name, n, norm))
    return _complex_transform(product, "ifft")[:, :n] * scaled


def transform(name: str, x: Tensor, n: int, axis: int, norm: str | float) -> Tensor:
    """NumPy's fft, ifft, rfft or irfft."""
    if not x.size:
        dtype, shape = fft.result_of(name, x.dtype, x.shape, n, axis)
        return creation.full(creation.beside(x), shape, 0, dtype)
    if tracking.follows(x):
        compute = functools.partial(transform, name, x, n, axis, norm)
        return tracking.derived(name, compute, [x], name, n, axis, norm)
    primes = x._graph.engine.fft_primes
    if primes is None or butterflies.factors(n, primes) is not None:
        return _transform(name, x, n, axis, norm)
    # The steps of a convolution are far larger than its result, so each line is brought near 1.
    x = views.narrow(x, axis, 0, min(x.shape[axis], fft.read_extent(name, n)))
    scale = scaling.unit(x, axis)
    return views.dense(
        scaling.times(_transform(name, scaling.over(x, scale), n, axis, norm), scale)
    )


def _transform(name: str, x: Tensor, n: int, axis: int, norm: str | float) -> Tensor:
    engine, extent = x._graph.engine, fft.read_extent(name, n)
    if engine.transforms(name, x.shape, n, axis):
        return _bind(name, x, n, axis, norm)
    if engine.transforms(name, (*x.shape[:axis], extent, *x.shape[axis + 1 :]), n, axis):
        return _bind(name, resized(x, extent, axis), n, axis, norm)
    before, after, inverse = x.shape[:axis], x.shape[axis + 1 :], name.startswith("i")
    x = views.reshape(x, (math.prod(before), x.shape[axis], math.prod(after)))
    x = resized(elementwise.cast(x, dtypes.complex_of(x.dtype)), extent)
    if name == "irfft":
        x = creation.concatenate(name, [x, conjugate(x[:, (n - 1) // 2 : 0 : -1])], 1)
    x = _complex_transform(x, "ifft" if inverse else "fft", norm)
    x = real_part(x) if name == "irfft" else x[:, : n // 2 + 1] if name == "rfft" else x
    return views.reshape(views.dense(x), (*before, x.shape[1], *after))
