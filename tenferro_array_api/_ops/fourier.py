"""Real, padded and awkward Fourier transforms as complex ones, for an engine that lacks them."""

from __future__ import annotations

import math

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.gpu import fft
from .._kernels import butterflies
from .._tensor import Tensor, tensor
from . import creation, elementwise, scaling, views
from .products import conjugate, real_part


def _resized(x: Tensor, length: int) -> Tensor:
    """Along the middle axis, cut or padded with zeros."""
    slabs, own, width = x.shape
    if own >= length:
        return x[:, :length]
    zeros = creation.full(creation.beside(x), (slabs, length - own, width), 0, x.dtype)
    return creation.concatenate("fft", [x, zeros], 1)


def _complex_transform(x: Tensor, name: str = "fft", norm: str | float = "backward") -> Tensor:
    graph, n = tensor.graph_of(x), x.shape[1]
    if found := graph.engine.fft(name, tensor.computed(views.dense(x)), n, 1, norm):
        return tensor.from_view(graph, found, x._placed)
    # Bluestein: a convolution with a chirp, by transforms whose length is a power of two.
    padded = _layout.power_of_two_above(2 * n - 1)
    steps = creation.iota(creation.beside(x), n, 1)[None]
    chirp = elementwise.run(fft.chirp(x.dtype), (steps, 2 * n), graph, x._placed)
    chirp = conjugate(chirp) if name == "ifft" else chirp
    kernel = creation.concatenate("fft", [_resized(chirp, padded - n + 1), chirp[:, :0:-1]], 1)
    product = _complex_transform(_resized(x * chirp, padded)) * _complex_transform(
        conjugate(kernel)
    )
    scaled = scaling.times(chirp, butterflies.scale(name, n, norm))
    return _complex_transform(product, "ifft")[:, :n] * scaled


def transform(name: str, x: Tensor, n: int, axis: int, norm: str | float) -> Tensor:
    """NumPy's fft, ifft, rfft or irfft."""
    primes = tensor.graph_of(x).engine.fft_primes
    if primes is None or butterflies.factors(n, primes) is not None:
        return _transform(name, x, n, axis, norm)
    # The steps of a convolution are far larger than its result, so each line is brought near 1.
    x = views.narrow(x, axis, 0, min(x.shape[axis], n // 2 + 1 if name == "irfft" else n))
    scale = scaling.unit(x, axis)
    return views.dense(
        scaling.times(_transform(name, scaling.over(x, scale), n, axis, norm), scale)
    )


def _transform(name: str, x: Tensor, n: int, axis: int, norm: str | float) -> Tensor:
    graph = tensor.graph_of(x)
    if found := graph.engine.fft(name, tensor.computed(x), n, axis, norm):
        return tensor.from_view(graph, found, x._placed)
    before, after, inverse = x.shape[:axis], x.shape[axis + 1 :], name.startswith("i")
    x = views.reshape(x, (math.prod(before), x.shape[axis], math.prod(after)))
    x = _resized(
        elementwise.cast(x, dtypes.complex_of(x.dtype)), n // 2 + 1 if name == "irfft" else n
    )
    if name == "irfft":
        x = creation.concatenate(name, [x, conjugate(x[:, (n - 1) // 2 : 0 : -1])], 1)
    x = _complex_transform(x, "ifft" if inverse else "fft", norm)
    x = real_part(x) if name == "irfft" else x[:, : n // 2 + 1] if name == "rfft" else x
    return views.reshape(views.dense(x), (*before, x.shape[1], *after))
