"""The transforms of `numpy.fft` that the standard lacks."""

from __future__ import annotations

from .._array import Array
from .._standard.fft import Norm, Out, Several, fftn, ifftn, irfftn, rfftn


def fft2(
    a: Array, s: Several = None, axes: Several = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`fftn`, by default along the last two axes."""
    return fftn(a, s, axes, norm, out)


def ifft2(
    a: Array, s: Several = None, axes: Several = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`ifftn`, by default along the last two axes."""
    return ifftn(a, s, axes, norm, out)


def rfft2(
    a: Array, s: Several = None, axes: Several = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`rfftn`, by default along the last two axes."""
    return rfftn(a, s, axes, norm, out)


def irfft2(
    a: Array, s: Several = None, axes: Several = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`irfftn`, by default along the last two axes."""
    return irfftn(a, s, axes, norm, out)
