"""One thing to time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable  # (xp, *arrays) -> an array or a tuple of them
    inputs: Callable[[], list[np.ndarray]]
    tolerance: float | None = 1e-3  # of the mean error, relative to the mean magnitude
    jittable: bool = True
    only: tuple[str, ...] | None = None  # the peers that can run it
    is_loss: bool = False  # its value and its gradient in every array are timed


def uniform(dtype, *shapes, low=-1.0, high=1.0):
    """A maker of seeded random arrays."""

    def make():
        rng = np.random.default_rng(0)

        def draw(shape):
            return rng.random(shape, np.finfo(dtype).dtype) * (high - low) + low

        is_complex = np.dtype(dtype).kind == "c"
        return [draw(shape) + 1j * draw(shape) if is_complex else draw(shape) for shape in shapes]

    return make
