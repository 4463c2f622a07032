"""A counter-based random generator with the methods of NumPy's."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._core import devices, transfer
from .._core.devices import Device, DeviceLike
from .._dtypes import DType
from .._kernels import random as kernels
from .._kernels.operation import Operation
from .._layout import Shape
from .._ops import Tensor, arguments, creation, elementwise, indexing, reductions, sorting, views
from .._ops.creation import Place
from ..errors import DeviceMismatchError, InvalidArgumentError, ScalarOverflowError

Size: TypeAlias = int | Sequence[int] | None
Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | None
_WORD = 2**32


class Generator:
    """A stream of random numbers. Get one from `default_rng`; threads may share it.

    Each element drawn takes one position in the stream. Without ``size`` a result has the shape
    of the parameters, which for scalars is a 0-d array. The default dtypes are the device's.
    """

    def __init__(
        self, key: tuple[int, ...], device: DeviceLike | None = None, position: int = 0
    ) -> None:
        self._key, self._position = key, position
        self._place = creation.place(device)
        self._lock = threading.RLock()  # a signal handler may draw too

    @property
    def device(self) -> Device:
        """Where the numbers are made."""
        return devices.device_of(self._place.graph)

    def __repr__(self) -> str:
        return f"Generator(device={str(self.device)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        device = str(self.device) if self._place.placed else None
        return Generator, (self._key, device, self._position)

    def _reserve(self, at: Place, shape: Shape) -> Callable[..., Tensor]:
        """Take the next positions. Gives a function that applies a kernel to them."""
        size = math.prod(shape)
        index = views.reshape(creation.iota(at, size), shape)
        with self._lock:
            first, self._position = self._position, self._position + size
        high, low = divmod(first, _WORD)

        def draw(kernel: Callable[..., Operation], *options: Any, scalars: Shape = ()) -> Tensor:
            operands = (index, low, high % _WORD, *self._key, *scalars)
            return elementwise.run(kernel(index._dtype, *options), operands, *at)

        return draw

    def _meeting_place(self, op: str, tensors: Sequence[Tensor]) -> Place:
        """A generator is placed, or follows its operands, just as an array does."""
        stand_in = creation.empty(self._place, (0,), dtypes.bool_)
        return Place(*transfer.meeting_place(op, [stand_in, *tensors]))

    def _parameters(
        self, op: str, size: Size, dtype: Any, *given: Any
    ) -> tuple[Place, Shape, DType, list[Any]]:
        """The result's place, shape and dtype, and each parameter as a float or a tensor there."""
        values = [x if isinstance(x, int | float) else arguments.as_tensor(op, x) for x in given]
        tensors = [x for x in values if isinstance(x, Tensor)]
        at = self._meeting_place(op, tensors) if tensors else self._place
        dtype = at.dtype(op, dtype, dtypes.float64)
        dtypes.require_kind(op, dtype, "f")
        shapes = [x.shape for x in tensors]
        shape = _layout.broadcast_shapes(op, shapes) if size is None else arguments.shape(op, size)
        for x in tensors:
            dtypes.require_kind(op, x._dtype, "biuf")
            _layout.broadcast(op, x._layout, shape)
        converted = [
            elementwise.cast(transfer.bring(op, x, at.graph), dtype)
            if isinstance(x, Tensor)
            else dtypes.convert_scalar(op, x, dtype)
            for x in values
        ]
        return at, shape, dtype, converted

    def random(self, size: Size = None, dtype: Any = None) -> Array:
        """Uniform floats in [0, 1)."""
        at, shape, dtype, _ = self._parameters("random", size, dtype)
        return self._reserve(at, shape)(kernels.uniform, dtype)

    def uniform(
        self,
        low: Array | float = 0.0,
        high: Array | float = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
    ) -> Array:
        """``low + (high - low) * random()``."""
        at, shape, dtype, (low, high) = self._parameters("uniform", size, dtype, low, high)
        width, largest = high - low, float(np.finfo(dtype).max)
        if _anywhere((width != width) | (width < 0) | (width > largest)):
            if _anywhere((width < 0) & (width >= -largest)):
                raise InvalidArgumentError("uniform", "high must not be below low")
            raise ScalarOverflowError("uniform", "high - low must be finite", dtype=dtype)
        return self._reserve(at, shape)(kernels.uniform, dtype) * width + low

    def normal(
        self,
        loc: Array | float = 0.0,
        scale: Array | float = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
    ) -> Array:
        """Normal floats with mean ``loc`` and standard deviation ``scale``."""
        at, shape, dtype, (loc, scale) = self._parameters("normal", size, dtype, loc, scale)
        if _anywhere(scale < 0):
            raise InvalidArgumentError("normal", "scale must not be negative")
        return self._reserve(at, shape)(kernels.normal, dtype) * scale + loc

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Size = None,
        dtype: Any = None,
        endpoint: bool = False,
    ) -> Array:
        """Integers in [low, high), or in [0, low) without ``high``. ``endpoint`` includes the end."""
        op, at = "integers", self._place
        dtype = at.dtype(op, dtype, dtypes.int64)
        dtypes.require_kind(op, dtype, "biu")
        shape = arguments.shape(op, () if size is None else size)
        first = 0 if high is None else arguments.integer(op, "low", low)
        endpoint = arguments.flag(op, "endpoint", endpoint)
        last = arguments.integer(op, "high", low if high is None else high) - (not endpoint)
        if not math.prod(shape):
            return creation.empty(at, shape, dtype)
        if last < first:
            raise InvalidArgumentError(op, f"there is no integer from {first} up to {last}")
        lowest, highest = dtypes.INTEGER_RANGE.get(dtype, (0, 1))
        if first < lowest or last > highest:
            raise ScalarOverflowError(op, f"{first} to {last} does not fit {dtype}", dtype=dtype)
        word = dtypes.uint32 if last - first < _WORD else dtypes.uint64
        draw = self._reserve(at, shape)
        return draw(kernels.integers, dtype, word, scalars=(first, last - first))

    def permutation(self, x: Array | int, axis: int = 0) -> Array:
        """A copy of ``x`` shuffled along ``axis``. An integer stands for ``arange(x)``."""
        op = "permutation"
        if isinstance(x, int | np.integer):
            arguments.axis(op, axis, 1)
            return self._order(self._place, arguments.count(op, "x", x))
        x = arguments.as_tensor(op, x)
        axis, at = arguments.axis(op, axis, x.ndim), self._meeting_place(op, [x])
        order = self._order(at, x.shape[axis])
        return indexing.take(op, transfer.bring(op, x, at.graph), order, axis, checked=True)

    def _order(self, at: Place, count: int) -> Tensor:
        """The order of random 64-bit keys, which two stable sorts of their words also give."""
        draw = self._reserve(at, (count,))
        if at.graph.engine.has_64_bits:
            return sorting.sort(draw(kernels.bits, None), 0, positions=True)
        by_low = sorting.sort(draw(kernels.bits, 1), 0, positions=True)
        high = indexing.take("permutation", draw(kernels.bits, 0), by_low, 0, checked=True)
        by_high = sorting.sort(high, 0, positions=True)
        return indexing.take("permutation", by_low, by_high, 0, checked=True)


def _anywhere(condition: Tensor | bool) -> bool:
    return reductions.any_true(condition) if isinstance(condition, Tensor) else bool(condition)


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
