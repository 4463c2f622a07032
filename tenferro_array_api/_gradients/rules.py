"""Importing this puts every rule, and the recorder, in place."""

from . import (
    determinants,
    folds,
    fourier,
    recorder,
    sequential,
    solves,
    spectra,
    structural,
    triangular,
)

__all__ = [
    "determinants",
    "folds",
    "fourier",
    "recorder",
    "sequential",
    "solves",
    "spectra",
    "structural",
    "triangular",
]
