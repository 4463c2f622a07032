"""Draws from a counter-based stream of random numbers, from the user's own arguments on."""

from __future__ import annotations

import threading
from typing import Any, Final, final

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import random as kernels
from .._kernels.operation import Operation
from .._layout import Layout, Shape
from ..errors import InvalidArgumentError, ScalarOverflowError
from . import arguments, creation, elementwise, indexing, reductions, sorting
from .creation import Place

_WORD: Final = 2**32


def _parameter(op: str, x: object) -> Any:
    """A number stays one, so that checking it does not wait for the device."""
    x = x.item() if isinstance(x, np.generic) else x
    return x if isinstance(x, (int, float)) else arguments.as_tensor(op, x)


def _joint_layout(op: str, size: object, parameters: list[Tensor]) -> Layout:
    if size is None:
        size = _layout.broadcast_shapes(op, [x._layout.shape for x in parameters])
    layout = _layout.dense(arguments.shape(op, size))
    for x in parameters:
        dtypes.require_kind(op, x._dtype, "biuf")
        _layout.spread(op, x._layout, layout)
    return layout


def _bound(op: str, name: str, given: Any) -> Any:
    """An integer, which may be written as 1e6, or an array of them."""
    x = _parameter(op, given)
    if isinstance(x, Tensor):
        dtypes.require_kind(op, x._dtype, "biu")
        return x if x._layout.rank else int(transfer.item(x))
    return int(x) if isinstance(x, float) and x.is_integer() else arguments.integer(op, name, x)


def _extreme(name: str, x: Any) -> Any:
    is_many = isinstance(x, Tensor)
    return int(transfer.item(reductions.reduce(name, x, None, False))) if is_many else x


@final
class Floats:
    """Where floats are drawn, in what layout and dtype, and each parameter as it suits those."""

    def __init__(
        self, op: str, stream: Stream, size: object, dtype: object, given: list[object]
    ) -> None:
        values = [_parameter(op, x) for x in given]
        tensors = [x for x in values if isinstance(x, Tensor)]
        self.at = stream.meeting_place(op, tensors)
        self.result_dtype = creation.dtype_on(self.at.graph, op, dtype, float)
        dtypes.require_kind(op, self.result_dtype, "f")
        self.dtype = dtypes.computed(self.result_dtype)
        self.layout = _joint_layout(op, size, tensors)
        self.given = values
        self.parameters = [self._suited(op, value) for value in values]

    def rounded(self, drawn: Tensor) -> Result:
        return elementwise.rounded(drawn, self.result_dtype)

    def _suited(self, op: str, x: object) -> Any:
        if isinstance(x, Tensor):
            return elementwise.cast(transfer.bring(op, x, self.at.graph), self.dtype)
        return dtypes.convert_scalar(op, x, self.dtype)


def anywhere(condition: object) -> bool:
    return reductions.any_true(condition) if isinstance(condition, Tensor) else bool(condition)


def _index(at: Place) -> DType:
    return at.graph.engine.index_dtype


def _draw(at: Place, layout: Layout, operation: Operation, operands: list[object]) -> Result:
    return elementwise.run(operation, operands, at.graph, at.placed, layout)


@final
class Stream:
    """Each element drawn takes one position. With no home it draws on the current default device."""

    def __init__(self, key: tuple[int, ...], home: Place | None, position: int) -> None:
        self.key, self._home, self.position = key, home, position
        self._children = 0
        self._lock = threading.RLock()  # a signal handler may draw too

    @property
    def state(self) -> dict[str, Any]:
        return {"key": self.key, "position": self.position, "children": self._children}

    @state.setter
    def state(self, state: Any) -> None:
        if not isinstance(state, dict) or state.keys() != self.state.keys():
            raise InvalidArgumentError("state", f"expected a dict of {list(self.state)}")
        key = arguments.integers("state", "key", state["key"])
        if len(key) != 2 or min(key) < 0 or max(key) >= _WORD:
            raise InvalidArgumentError("state", f"the key must be two 32-bit words, got {key}")
        position = arguments.count("state", "position", state["position"])
        children = arguments.count("state", "children", state["children"])
        with self._lock:
            self.key, self.position, self._children = key, position, children

    def next_children(self, count: int) -> list[int]:
        """A number for each new generator that is spawned."""
        with self._lock:
            first, self._children = self._children, self._children + count
        return [number for number in range(first, first + count)]

    @property
    def at(self) -> Place:
        return creation.place(None) if self._home is None else self._home

    def meeting_place(self, op: str, tensors: list[Tensor]) -> Place:
        """A stream is placed, or follows its operands, just as an array does."""
        if not tensors:
            return self.at
        stand_in = creation.empty(self.at, (0,), dtypes.bool_)
        graph, placed = transfer.meeting_place(op, [stand_in, *tensors])
        return creation.place_on(graph, placed)

    def _reserve(self, at: Place, layout: Layout) -> list[object]:
        """Take the next positions. Gives the operands with which every kernel starts."""
        index = creation.counted(at, _index(at), layout)
        if layout.size > at.graph.costs.max_bytes:
            index = elementwise.copy(index)  # which may refuse, before the stream has moved
        with self._lock:
            first, self.position = self.position, self.position + layout.size
        return [index, first % _WORD, first // _WORD % _WORD, self.key[0], self.key[1]]

    def floats(self, kernel: Any, wanted: Floats, *parameters: object) -> Result:
        at, layout = wanted.at, wanted.layout
        operands = [*self._reserve(at, layout), *parameters]
        return _draw(at, layout, kernel(_index(at), wanted.dtype), operands)

    def random(self, size: object, dtype: object) -> Result:
        wanted = Floats("random", self, size, dtype, [])
        wanted.dtype = wanted.result_dtype  # since rounding could give 1
        return self.floats(kernels.uniform, wanted)

    def standard_normal(self, size: object, dtype: object) -> Result:
        wanted = Floats("standard_normal", self, size, dtype, [])
        return wanted.rounded(self.floats(kernels.normal, wanted))

    def uniform(
        self, low: Any, high: Any, size: object, dtype: object, any_order: bool = False
    ) -> Result:
        wanted = Floats("uniform", self, size, dtype, [low, high])
        low, high = wanted.parameters
        width, largest = high - low, dtypes.LARGEST[wanted.dtype]
        span = abs(width) if any_order else width
        if anywhere((span != span) | (span < 0) | (span > largest)):
            if anywhere((span < 0) & (span >= -largest)):
                raise InvalidArgumentError("uniform", "high must not be below low")
            raise ScalarOverflowError("uniform", "high - low must be finite", dtype=wanted.dtype)
        return wanted.rounded(self.floats(kernels.uniform, wanted) * width + low)

    def normal(self, loc: Any, scale: Any, size: object, dtype: object) -> Result:
        wanted = Floats("normal", self, size, dtype, [loc, scale])
        loc, scale = wanted.parameters
        if anywhere(scale < 0):
            raise InvalidArgumentError("normal", "scale must not be negative")
        return wanted.rounded(self.floats(kernels.normal, wanted) * scale + loc)

    def integers(
        self, low: object, high: object, size: object, given: object, endpoint: object
    ) -> Result:
        op = "integers"
        first = 0 if high is None else _bound(op, "low", low)
        end = _bound(op, "high", low if high is None else high)
        tensors = [x for x in (first, end) if isinstance(x, Tensor)]
        at, layout = self.meeting_place(op, tensors), _joint_layout(op, size, tensors)
        dtype = creation.dtype_on(at.graph, op, given, dtypes.int64)
        dtypes.require_kind(op, dtype, "biu")
        excluded = int(not arguments.flag(op, "endpoint", endpoint))
        if not layout.size:
            return creation.empty(at, layout.shape, dtype)
        first, end = transfer.bring(op, first, at.graph), transfer.bring(op, end, at.graph)
        lowest, highest = _extreme("min", first), _extreme("max", end) - excluded
        if anywhere(end <= first if excluded else end < first):
            raise InvalidArgumentError(op, f"there is no integer from {first} up to {end}")
        format = dtypes.FORMATS[dtype]
        if lowest < format.lowest or highest > format.highest:
            raise ScalarOverflowError(
                op, f"{lowest} to {highest} does not fit {dtype}", dtype=dtype
            )
        word = dtypes.uint32 if highest - lowest < _WORD else dtypes.uint64
        if tensors:
            last = _wrapped(at, end, word) - _wrapped(at, first, word) - excluded
        else:
            last = highest - lowest
        operands = [*self._reserve(at, layout), first, last]
        return _draw(at, layout, kernels.integers(_index(at), dtype, word), operands)

    def order(self, at: Place, shape: Shape) -> Result:
        """Along the last axis, that of random 64-bit keys."""
        layout = _layout.dense(shape)
        keys = _draw(at, layout, kernels.bits(_index(at)), self._reserve(at, layout))
        return sorting.sort(keys, keys.ndim - 1, positions=True)


def _wrapped(at: Place, x: Any, word: DType) -> Result:
    """Modulo the word's range, in which a difference of any two bounds is exact."""
    if isinstance(x, Tensor):
        return elementwise.cast(x, word)
    return creation.full(at, (), x % (dtypes.FORMATS[word].highest + 1), word)


def reordered(x: Tensor, order: Tensor) -> Result:
    return indexing.take_along_axis("permutation", x, order, x._layout.rank - 1, checked=True)
