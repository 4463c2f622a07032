"""Draws from a counter-based stream of random numbers, from the user's own arguments on."""

from __future__ import annotations

import threading
from typing import Any, Final, final

from .. import _dtypes as dtypes
from .. import _layout
from .._core import transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._kernels import random as kernels
from .._kernels.operation import Operation
from .._layout import Layout
from ..errors import InvalidArgumentError, ScalarOverflowError
from . import arguments, creation, elementwise, indexing, reductions, sorting
from .creation import Place

_WORD: Final = 2**32


@final
class _Floats:
    """Where floats are drawn, in what layout and dtype, and each parameter as it suits those."""

    def __init__(
        self, op: str, stream: Stream, size: object, dtype: object, given: list[object]
    ) -> None:
        values = [x if isinstance(x, (int, float)) else arguments.as_tensor(op, x) for x in given]
        tensors = [x for x in values if isinstance(x, Tensor)]
        self.at = stream.meeting_place(op, tensors)
        self.dtype = creation.dtype_on(self.at.graph, op, dtype, dtypes.float64)
        dtypes.require_kind(op, self.dtype, "f")
        if size is None:
            size = _layout.broadcast_shapes(op, [x._layout.shape for x in tensors])
        self.layout: Layout = _layout.dense(arguments.shape(op, size))
        for x in tensors:
            dtypes.require_kind(op, x._dtype, "biuf")
            _layout.spread(op, x._layout, self.layout)
        self.parameters = [self._suited(op, value) for value in values]

    def _suited(self, op: str, x: object) -> Any:
        if isinstance(x, Tensor):
            return elementwise.cast(transfer.bring(op, x, self.at.graph), self.dtype)
        return dtypes.convert_scalar(op, x, self.dtype)


def _anywhere(condition: object) -> bool:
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
        self._lock = threading.RLock()  # a signal handler may draw too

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

    def _floats(self, kernel: Any, wanted: _Floats) -> Result:
        at, layout = wanted.at, wanted.layout
        return _draw(at, layout, kernel(_index(at), wanted.dtype), self._reserve(at, layout))

    def random(self, size: object, dtype: object) -> Result:
        return self._floats(kernels.uniform, _Floats("random", self, size, dtype, []))

    def standard_normal(self, size: object, dtype: object) -> Result:
        return self._floats(kernels.normal, _Floats("standard_normal", self, size, dtype, []))

    def uniform(self, low: Any, high: Any, size: object, dtype: object) -> Result:
        wanted = _Floats("uniform", self, size, dtype, [low, high])
        low, high = wanted.parameters
        width, largest = high - low, dtypes.LARGEST[wanted.dtype]
        if _anywhere((width != width) | (width < 0) | (width > largest)):
            if _anywhere((width < 0) & (width >= -largest)):
                raise InvalidArgumentError("uniform", "high must not be below low")
            raise ScalarOverflowError("uniform", "high - low must be finite", dtype=wanted.dtype)
        return self._floats(kernels.uniform, wanted) * width + low

    def normal(self, loc: Any, scale: Any, size: object, dtype: object) -> Result:
        wanted = _Floats("normal", self, size, dtype, [loc, scale])
        loc, scale = wanted.parameters
        if _anywhere(scale < 0):
            raise InvalidArgumentError("normal", "scale must not be negative")
        return self._floats(kernels.normal, wanted) * scale + loc

    def integers(
        self, low: object, high: object, size: object, given: object, endpoint: object
    ) -> Result:
        op, at = "integers", self.at
        dtype = creation.dtype_on(at.graph, op, given, dtypes.int64)
        dtypes.require_kind(op, dtype, "biu")
        layout = _layout.dense(arguments.shape(op, () if size is None else size))
        first = 0 if high is None else arguments.integer(op, "low", low)
        is_open = not arguments.flag(op, "endpoint", endpoint)
        last = arguments.integer(op, "high", low if high is None else high) - int(is_open)
        if not layout.size:
            return creation.empty(at, layout.shape, dtype)
        if last < first:
            raise InvalidArgumentError(op, f"there is no integer from {first} up to {last}")
        format = dtypes.FORMATS[dtype]
        if first < format.lowest or last > format.highest:
            raise ScalarOverflowError(op, f"{first} to {last} does not fit {dtype}", dtype=dtype)
        word = dtypes.uint32 if last - first < _WORD else dtypes.uint64
        operands = [*self._reserve(at, layout), first, last - first]
        return _draw(at, layout, kernels.integers(_index(at), dtype, word), operands)

    def order(self, at: Place, count: int) -> Result:
        """The order of random 64-bit keys, which two stable sorts of their words also give."""
        layout, index = _layout.dense((count,)), _index(at)
        operands = self._reserve(at, layout)
        if at.graph.engine.has_64_bits:
            return _sorter(_draw(at, layout, kernels.bits(index, None), operands))
        high, low = [_draw(at, layout, kernels.bits(index, word), operands) for word in (0, 1)]
        by_low = _sorter(low)
        by_high = _sorter(indexing.take("permutation", high, by_low, 0, checked=True))
        return indexing.take("permutation", by_low, by_high, 0, checked=True)


def _sorter(keys: Result) -> Result:
    return sorting.sort(keys, 0, positions=True)
