"""A counter-based random generator with the methods of NumPy's."""

from __future__ import annotations

import math
from collections.abc import MutableSequence, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .._array import Array
from .._core import devices, tensor, transfer
from .._core.devices import Device, DeviceLike
from .._kernels import functions
from .._ops import arguments, creation, draws, indexing, ordering, outputs, reductions, views
from .._ops.creation import Place
from .._ops.elementwise import apply
from .._ops.sampling import COUNT
from .._ops.sorting import partition, sort
from ..errors import DeviceMismatchError, DTypeError, InvalidArgumentError, ShapeError, typed_call
from .continuous import Size, coarsest_epsilon, leading
from .discrete import Discrete

_NumPySource: TypeAlias = np.random.BitGenerator | np.random.Generator | np.random.RandomState
Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | _NumPySource | None
_SPARSE = 4  # times as many items as are chosen, from which repeats are rare enough to discard


class Generator(Discrete):
    """A stream of random numbers. Get one from `default_rng`; threads may share it.

    Without ``size`` a result has the shape of the parameters, which for scalars is a 0-d array.
    The default dtypes are the device's. The numbers are not those of NumPy's generators.
    """

    def __init__(
        self,
        key: tuple[int, ...] | np.random.BitGenerator,
        device: DeviceLike | None = None,
        position: int = 0,
    ) -> None:
        key = key if isinstance(key, tuple) else _key(key)
        self._stream = draws.Stream(key, creation.place(device), position)

    @property
    def device(self) -> Device:
        """Where the numbers are made."""
        return devices.device_of(self._stream.at.graph)

    @property
    def bit_generator(self) -> draws.Stream:
        """The stream, whose ``state`` can be saved and set again."""
        return self._stream

    def __repr__(self) -> str:
        return f"Generator(device={str(self.device)!r})"

    def _placement(self) -> str | None:
        return str(self.device) if self._stream.at.placed else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self._stream.key, self._placement()), self._stream.state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._stream.state = state

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators on the same device, independent of this one and of all its others."""
        numbers = self._stream.next_children(arguments.count("spawn", "n_children", n_children))
        seeds = (np.random.SeedSequence(self._stream.key, spawn_key=(n,)) for n in numbers)
        return [default_rng(seed, self._placement()) for seed in seeds]

    def bytes(self, length: int) -> Any:
        """A string of random bytes, which is not for cryptography."""
        count = arguments.count("bytes", "length", length)
        words = self.integers(2**32, size=(count + 3) // 4, dtype=dtypes.uint32)
        return transfer.download(words).astype("<u4").tobytes()[:count]

    def _place_for(self, op: str, *operands: Any) -> Place:
        return self._stream.meeting_place(op, [x for x in operands if isinstance(x, Array)])

    def permutation(self, x: Array | int, axis: int = 0) -> Array:
        """A copy of ``x`` shuffled along ``axis``. An integer stands for ``arange(x)``."""
        op = "permutation"
        items, count, axis = population(op, x, axis)
        return picked(op, items, self._stream.order(self._place_for(op, items), (count,)), axis)

    def shuffle(self, x: Array | MutableSequence[Any], axis: int = 0) -> None:
        """Shuffle an array along ``axis``, or a list, in place."""
        if isinstance(x, Array | np.ndarray):
            require_shuffleable(x)
            x[...] = self.permutation(x, axis)
        elif hasattr(x, "__setitem__") and hasattr(x, "__len__"):
            arguments.axis("shuffle", axis, 1)
            for place, item in enumerate([x[n] for n in self.permutation(len(x)).tolist()]):
                x[place] = item
        else:
            raise DTypeError("shuffle", f"a {type(x).__name__} cannot be changed in place")

    def permuted(self, x: Array, *, axis: int | None = None, out: Array | None = None) -> Array:
        """A copy of ``x`` in which each line along ``axis``, or the whole, has an order of its own."""
        op = "permuted"
        x = arguments.as_tensor(op, x)
        if axis is None:
            return outputs.stored(
                op, self.permutation(views.flatten(x)).reshape(x.shape), out, "safe"
            )
        axis = arguments.axis(op, axis, x.ndim)
        lines = views.move_axis(x, axis, -1)
        shuffled = draws.reordered(lines, self._stream.order(self._place_for(op, x), lines.shape))
        return outputs.stored(op, views.move_axis(shuffled, -1, axis), out, "safe")

    def choice(
        self,
        a: Array | int,
        size: Size = None,
        replace: bool = True,
        p: Array | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Items of ``a`` along ``axis``, or of ``arange(a)``, with equal chances or with ``p``.

        Strings and other objects are given as NumPy gives them. The order is always random.
        """
        op = "choice"
        items, count, axis = population(op, a, axis)
        shape, replace = leading(op, size), arguments.flag(op, "replace", replace)
        wanted = math.prod(shape)
        if wanted > count and not (replace and count):
            raise InvalidArgumentError(op, f"cannot take {wanted} of {count} items")
        if p is not None:
            places = self._weighted(arguments.with_rank(op, p, 1, 1), count, wanted, replace)
        else:
            places = self.integers(count, size=wanted) if replace else self._distinct(count, wanted)
        return picked(op, items, tensor.as_value(views.reshape(places, shape)), axis)

    def _weighted(self, p: Array, count: int, wanted: int, replace: bool) -> Array:
        if p.size != count:
            raise ShapeError("choice", f"p has {p.size} probabilities for {count} items")
        draw = self._sample("choice", None, p=(p, COUNT))
        (weights,) = draw.parameters
        draw.refuse(
            abs(weights.sum() - 1) > coarsest_epsilon(p, draw.dtype) ** 0.5, "p must add up to 1"
        )
        if replace:
            ends = reductions.scan("sum", weights, 0, weights.dtype)
            draw.resize((wanted,))
            return ordering.search("choice", ends / ends[-1], draw.fraction(), right=True)
        draw.refuse((weights > 0).sum() < wanted, f"fewer than {wanted} items have a chance")
        # The first to arrive, of items that wait for exponential times at these rates.
        times = apply(functions.log, draw.exponential()) - apply(functions.log, weights)
        last = creation.full(draw.at, (min(wanted, 1),), wanted - 1, draw.index_dtype)
        firsts = partition(times, 0, last, positions=True)[:wanted]
        return firsts[sort(times[firsts], 0, positions=True)]

    def _distinct(self, count: int, wanted: int) -> Array:
        if count < _SPARSE * wanted:
            return views.dense_copy(self.permutation(count)[:wanted])
        while True:
            drawn = self.integers(count, size=wanted + wanted // _SPARSE + _SPARSE if wanted else 0)
            order = sort(drawn, 0, positions=True)
            firsts = order[ordering.runs(drawn[order]).starts]
            if firsts.size >= wanted:
                return drawn[sort(firsts, 0)[:wanted]]


def population(op: str, given: Any, axis: Any) -> tuple[Any, int, int]:
    """What to choose from, which is None for a range; how many items it has; and along which axis."""
    items = given if isinstance(given, Array) else typed_call(op, np.asarray, given)
    if not items.ndim and items.dtype.kind in "iuO":
        return None, arguments.count(op, "the number of items", given), arguments.axis(op, axis, 1)
    axis = arguments.axis(op, axis, items.ndim)
    is_numeric = items.dtype.kind in "biufc"
    return arguments.as_tensor(op, given) if is_numeric else items, items.shape[axis], axis


def picked(op: str, items: Any, places: Array, axis: int) -> Any:
    if isinstance(items, np.ndarray):
        return items.take(transfer.download(places), axis)
    return places if items is None else indexing.take(op, items, places, axis, checked=True)


def require_shuffleable(x: Any) -> None:
    if not x.ndim:
        raise DTypeError("shuffle", "a 0-d array has no items")
    if transfer.is_read_only(x) if isinstance(x, Array) else not x.flags.writeable:
        raise InvalidArgumentError("shuffle", "the array is read-only")


def _key(seed: Any) -> tuple[int, ...]:
    if isinstance(seed, _NumPySource):
        source = np.random.Generator(seed) if isinstance(seed, np.random.BitGenerator) else seed
        seed = list(source.bytes(16))
    if not isinstance(seed, np.random.SeedSequence):
        entropy = None if seed is None else arguments.integers("default_rng", "seed", seed)
        if entropy and min(entropy) < 0:
            raise InvalidArgumentError("default_rng", f"seed must not be negative, got {seed}")
        seed = np.random.SeedSequence(entropy)
    return tuple(seed.generate_state(2).tolist())


def default_rng(seed: Seed | Generator = None, device: DeviceLike | None = None) -> Generator:
    """A generator on ``device``, or on the current default one.

    A seed is a non-negative integer, several, a ``SeedSequence``, or one of NumPy's generators to
    draw a seed from; None takes one from the operating system. Our generator is returned as it is.

    >>> default_rng(0).integers(6, size=(2, 3)).shape
    (2, 3)
    """
    if isinstance(seed, Generator):
        if device is not None and devices.named(device) != seed.device:
            message = f"the generator is on {seed.device}, not {device}"
            raise DeviceMismatchError("default_rng", message)
        return seed
    return Generator(_key(seed), device)
