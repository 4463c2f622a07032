"""A counter-based random generator with the methods of NumPy's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._array import Array
from .._core import devices, transfer
from .._core.devices import Device, DeviceLike
from .._ops import (
    arguments,
    creation,
    draws,
    indexing,
)
from ..errors import DeviceMismatchError, InvalidArgumentError

Size: TypeAlias = int | Sequence[int] | None
Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | None


class Generator:
    """A stream of random numbers. Get one from `default_rng`; threads may share it.

    Each element drawn takes one position in the stream. Without ``size`` a result has the shape
    of the parameters, which for scalars is a 0-d array. The default dtypes are the device's.
    """

    def __init__(
        self, key: tuple[int, ...], device: DeviceLike | None = None, position: int = 0
    ) -> None:
        self._stream = draws.Stream(key, creation.place(device), position)

    @property
    def device(self) -> Device:
        """Where the numbers are made."""
        return devices.device_of(self._stream.at.graph)

    def __repr__(self) -> str:
        return f"Generator(device={str(self.device)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        stream = self._stream
        device = str(self.device) if stream.at.placed else None
        return Generator, (stream.key, device, stream.position)

    def random(self, size: Size = None, dtype: Any = None) -> Array:
        """Uniform floats in [0, 1)."""
        return self._stream.random(size, dtype)

    def standard_normal(self, size: Size = None, dtype: Any = None) -> Array:
        """Normal floats with mean 0 and standard deviation 1."""
        return self._stream.standard_normal(size, dtype)

    def uniform(
        self,
        low: Array | float = 0.0,
        high: Array | float = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
    ) -> Array:
        """``low + (high - low) * random()``."""
        return self._stream.uniform(low, high, size, dtype)

    def normal(
        self,
        loc: Array | float = 0.0,
        scale: Array | float = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
    ) -> Array:
        """Normal floats with mean ``loc`` and standard deviation ``scale``."""
        return self._stream.normal(loc, scale, size, dtype)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Size = None,
        dtype: Any = None,
        endpoint: bool = False,
    ) -> Array:
        """Integers in [low, high), or in [0, low) without ``high``. ``endpoint`` includes the end."""
        return self._stream.integers(low, high, size, dtype, endpoint)

    def permutation(self, x: Array | int, axis: int = 0) -> Array:
        """A copy of ``x`` shuffled along ``axis``. An integer stands for ``arange(x)``."""
        op, stream = "permutation", self._stream
        if isinstance(x, int | np.integer):
            arguments.axis(op, axis, 1)
            return stream.order(stream.at, arguments.count(op, "x", x))
        x = arguments.as_tensor(op, x)
        axis, at = arguments.axis(op, axis, x.ndim), stream.meeting_place(op, [x])
        order = stream.order(at, x.shape[axis])
        return indexing.take(op, transfer.bring(op, x, at.graph), order, axis, checked=True)


def default_rng(seed: Seed | Generator = None, device: DeviceLike | None = None) -> Generator:
    """A generator on ``device``, or on the current default one.

    A seed is a non-negative integer, several, or a NumPy ``SeedSequence``; None takes one from the
    operating system. A generator is returned as it is.

    >>> default_rng(0).integers(6, size=(2, 3)).shape
    (2, 3)
    """
    op = "default_rng"
    if isinstance(seed, Generator):
        if device is not None and devices.named(device) != seed.device:
            raise DeviceMismatchError(op, f"the generator is on {seed.device}, not {device}")
        return seed
    if not isinstance(seed, np.random.SeedSequence):
        entropy = None if seed is None else arguments.integers(op, "seed", seed)
        if entropy and min(entropy) < 0:
            raise InvalidArgumentError(op, f"seed must not be negative, got {seed}")
        seed = np.random.SeedSequence(entropy)
    return Generator(tuple(seed.generate_state(2).tolist()), device)
