"""A tensor network as a device runs it: stages of one launch each, over numbered buffers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, NamedTuple, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64

from .._dtypes import DType
from .._layout import Layout
from .engine import Buffer, Engine, View
from .fused import Kernel, Permit
from .parameters import packed


class Place(NamedTuple):
    """The buffers of the network's operands come first, and then its own."""

    slot: int
    start: int


class Stage:
    def __init__(self) -> None:
        self.allocated: list[tuple[int, int]] = []  # a slot and its size, beforehand
        self.released: list[int] = []  # slots, afterwards

    def run(self, engine: Engine, buffers: list[Buffer], offsets: vec[i64]) -> None:
        raise NotImplementedError


@final
class KernelStage(Stage):
    """Its kernel takes some buffers and the tables, and those buffers' offsets and its ``numbers``."""

    def __init__(
        self,
        recipe: tuple[Any, ...],
        threads: int,
        groups: int,
        slots: list[int],
        numbers: list[int],
    ) -> None:
        super().__init__()
        self._recipe, self._threads, self._groups = recipe, threads, groups
        self._slots, self._numbers = vec[i64](slots), vec[i64](numbers)
        self._kernel: Kernel | None = None
        self.rounds = 0  # before each of which a signal may stop it

    def run(self, engine: Engine, buffers: list[Buffer], offsets: vec[i64]) -> None:
        kernel = self._kernel
        if kernel is None:
            kernel = self._kernel = engine.kernel(*self._recipe, threads=self._threads)
        starts = vec[i64]([offsets[slot] for slot in self._slots])
        parameters = packed(kernel.codes, [], starts, self._numbers)
        bound = [buffers[slot] for slot in self._slots]
        bound.append(buffers[-1])
        permit = Permit(self.rounds) if self.rounds else None
        engine.launch(kernel, self._groups, bound, parameters, permit)


@final
class ViewStage(Stage):
    """Calls ``routine(engine, *views)``."""

    def __init__(
        self, routine: Callable[..., None], dtype: DType, views: list[tuple[Place, Layout]]
    ) -> None:
        super().__init__()
        self._routine, self._dtype, self._views = routine, dtype, views

    def run(self, engine: Engine, buffers: list[Buffer], offsets: vec[i64]) -> None:
        views = [
            View(buffers[place.slot], self._dtype, layout, int(offsets[place.slot]) + place.start)
            for place, layout in self._views
        ]
        self._routine(engine, *views)


@final
class Network:
    """The last slot holds the tables, and the one before it the result."""

    def __init__(
        self, stages: list[Stage], slot_count: int, tables: np.ndarray, result: Layout
    ) -> None:
        self.stages: Final = stages
        self.result: Final = result
        self._slot_count, self._tables = slot_count, tables
        self._uploaded: Buffer = None
        self.retained_bytes: int = 0  # of the tables, once the device has them

    def run(self, engine: Engine, operands: list[View]) -> View:
        if self._uploaded is None:
            uploaded: Buffer = engine.upload(self._tables) if engine.is_gpu else self._tables
            size = uploaded.capacity if engine.is_gpu else uploaded.nbytes
            self._uploaded, self.retained_bytes = uploaded, size
        dtype, offsets = operands[0].dtype, vec[i64]([0] * self._slot_count)
        buffers: list[Buffer] = [None] * self._slot_count
        for slot, view in enumerate(operands):
            buffers[slot], offsets[slot] = view.buffer, view.offset
        buffers[-1] = self._uploaded
        for stage in self.stages:
            for slot, size in stage.allocated:
                buffers[slot] = engine.allocate(size, dtype)
            stage.run(engine, buffers, offsets)
            for slot in stage.released:
                buffers[slot] = None
        return View(buffers[-2], dtype, self.result)
