"""Discrete Fourier transforms."""

from ._numpy.fft import fft2, ifft2, irfft2, rfft2
from ._standard.fft import (
    fft,
    fftfreq,
    fftn,
    fftshift,
    hfft,
    ifft,
    ifftn,
    ifftshift,
    ihfft,
    irfft,
    irfftn,
    rfft,
    rfftfreq,
    rfftn,
)

__all__ = [name for name in dir() if not name.startswith("_")]
