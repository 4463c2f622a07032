"""The arrays that rows can name. Each is made from a generator and the side S; N is S * S."""

import functools
import math

import numpy as np


def _uniform(rng, *shape):
    return rng.random(shape) * 0.9 + 0.05


def _matrix(rng, side):
    return _uniform(rng, side, side)


def _integers(rng, side):
    return (_matrix(rng, side) * 40).astype(np.int64)


def _dominant(rng, *shape):
    return rng.random(shape) + shape[-1] * np.eye(shape[-1])


def _definite(rng, *shape):
    half = _dominant(rng, *shape)
    return half + half.swapaxes(-1, -2)


def _moderate(side):
    """A shape at which cubic work costs about as much as a pass over the other inputs."""
    return (max(4, side // 4),) * 2


INPUTS = {
    # S by S
    **dict.fromkeys("xy", _matrix),  # in (0.05, 0.95)
    **dict.fromkeys("ij", _integers),  # from 2 to 37
    **dict.fromkeys("mk", lambda rng, side: _matrix(rng, side) > 0.5),
    "g": lambda rng, side: rng.standard_normal((side, side)),  # of both signs
    "n": lambda rng, side: np.where(rng.random((side, side)) < 0.1, np.nan, _matrix(rng, side)),
    "f": lambda rng, side: _matrix(rng, side).astype(np.float32),
    "z": lambda rng, side: _matrix(rng, side) + 1j * _matrix(rng, side),
    "e": lambda rng, side: rng.integers(0, 256, (side, side), np.uint8),
    "o": lambda rng, side: np.zeros((side, side)),  # for out=
    # N elements
    **dict.fromkeys("vw", lambda rng, side: _uniform(rng, side * side)),
    "d": lambda rng, side: _integers(rng, side).ravel(),
    "q": lambda rng, side: rng.permutation(side * side),  # positions in v
    # S elements
    "r": lambda rng, side: _uniform(rng, side),
    "u": lambda rng, side: np.sort(_uniform(rng, side)),  # increasing
    "p": lambda rng, side: rng.permutation(side),  # row numbers of x
    # Others
    "h": lambda rng, side: _uniform(rng, 5),  # a filter, or coefficients
    "c": lambda rng, side: _uniform(rng, *(round(side ** (2 / 3)) + more for more in (-1, 0, 1))),
    "t": lambda rng, side: _matrix(rng, math.isqrt(side)),  # S elements in all, as for kron
    "a": lambda rng, side: _definite(rng, *_moderate(side)),  # symmetric and positive definite
    "b": lambda rng, side: _dominant(rng, *_moderate(side)),  # well conditioned, not symmetric
    "s": lambda rng, side: _definite(rng, max(2, side * side // 64), 4, 4),  # a stack like a
}


@functools.cache
def named_input(name, size):
    """Shared between callers, so copy it before a row runs."""
    return INPUTS[name](np.random.default_rng(ord(name)), math.isqrt(size))
