"""The rule of the Fourier transforms. Each is linear, and its adjoint is a multiple of its inverse."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._ops import Tensor, creation, elementwise, fourier, scaling
from .linear import Adjoint, Call, Linear, rule

_INVERSES = {"fft": "ifft", "ifft": "fft", "rfft": "irfft", "irfft": "rfft"}
# The norm under which the inverse has the same factor.
_OPPOSITES: dict[str | float, str] = {"backward": "forward", "forward": "backward"}


def _with_pairs_scaled(half: Tensor, n: int, axis: int, factor: float) -> Tensor:
    """Those terms of half a spectrum that stand for their conjugates too."""
    steps = creation.iota(creation.beside(half), half.shape[axis], half.ndim - 1 - axis)
    is_paired = (steps > 0) & (steps < (n + 1) // 2)
    weights = 1 + (factor - 1) * elementwise.cast(is_paired, dtypes.component(half.dtype))
    return scaling.times(half, weights)


@rule(*_INVERSES)
def _transform(call: Call, x: Tensor, name: str, n: int, axis: int, norm: str | float) -> Linear:
    length = x.shape[axis]

    def pull(g: Tensor) -> Tensor:
        g = _with_pairs_scaled(g, n, axis, 0.5) if name == "rfft" else g
        found = fourier.transform(_INVERSES[name], g, n, axis, _OPPOSITES.get(norm, norm))
        found = _with_pairs_scaled(found, n, axis, 2) if name == "irfft" else found
        return fourier.resized(found, length, axis)

    return Adjoint(pull, lambda t: fourier.transform(name, t, n, axis, norm))
