"""Primitives: the operations that the core records. Each is made once and compared by identity."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from .. import _dtypes as dtypes
from .._dtypes import FORMATS, DType
from .._engines import merges
from .._engines.engine import Engine, View
from .._kernels import folds
from .._kernels.operation import Operation, conversion
from .._kernels.reducers import Reducer
from .._layout import Shape
from . import constants

_numbers: Final = itertools.count()
_REDUCTION_WEIGHT: Final = 8  # so a graph holds about 12, and a loop's totals share kernels
_COST_OF_A_WEIGHT: Final = 16  # dear functions make long kernels, which compile slowly


class Primitive:
    def __init__(self, name: str, weight: int) -> None:
        self.name = name
        self.number: i64 = next(_numbers)
        self.weight: i64 = weight  # towards a full graph
        self.has_table = False  # its first operand is a whole storage, read anywhere
        self.broadcasts = True  # its other operands, to the shape over which it runs
        self.scalar_formats: list[dtypes.Format] = []  # by operand, should that be a number


@final
class Map(Primitive):
    """An elementwise operation. Recorded with a target, it is a write."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation.name, 1 + operation.cost // _COST_OF_A_WEIGHT)
        self.operation, self.format = operation, FORMATS[operation.dtype]
        self.cost: int = operation.cost
        self.has_table = operation.table is not None
        given = [operation.table or operation.dtype] * self.has_table + list(operation.operands)
        self.scalar_formats = [FORMATS[dtype] for dtype in given]
        self.is_copy = operation is conversion(operation.dtype)
        self.on_numbers = constants.evaluator(operation)


@final
class Reduce(Primitive):
    """A fold over some axes. Its operands are arrays of one shape, and then its divisors.

    Those that can share a kernel have equal ``order``s, or None. ``by_rows`` says that each result's
    terms stay in the cache, so what reads the result can run in the same kernel.
    """

    def __init__(
        self, fold: Reducer | folds.Fold, axes: Shape, order: Hashable, by_rows: bool
    ) -> None:
        super().__init__(fold.name, _REDUCTION_WEIGHT)
        self.fold, self.axes, self.order, self.by_rows = fold, axes, order, by_rows
        whole = folds.as_fold(fold)
        self.formats = [FORMATS[dtype] for dtype in whole.dtypes]  # the last is the result's
        self.merged_accesses: int = merges.access_count(whole)
        self.divisor_count: int = whole.divisor_count
        divisors = [dtypes.component(whole.dtype)] * self.divisor_count
        self.scalar_formats = [FORMATS[dtype] for dtype in (*whole.inputs, *divisors)]


Call: TypeAlias = Callable[[Engine, list[View], object], View]


@final
class Routine(Primitive):
    """A heavy operation, which reads stored operands. Its last operand holds its options.

    One that ``is_prompt`` comes in long runs of brief calls, so it is recorded only if it must wait.
    """

    def __init__(self, name: str, call: Call, is_prompt: bool = False) -> None:
        super().__init__(name, 1)
        self.is_prompt = is_prompt
        self.call, self.broadcasts = call, False


_maps: Final[dict[Operation, Map]] = {}
_copies: Final[dict[DType, Map]] = {}


def map_of(operation: Operation) -> Map:
    found = _maps.get(operation)
    return _maps.setdefault(operation, Map(operation)) if found is None else found


def copy_as(dtype: DType) -> Map:
    found = _copies.get(dtype)
    return _copies.setdefault(dtype, map_of(conversion(dtype))) if found is None else found
