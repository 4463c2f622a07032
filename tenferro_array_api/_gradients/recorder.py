"""Carries out operations on values that are being differentiated, and records a step at each level."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final, final

from .. import _layout
from .._core import bind, tensor, tracking
from .._core.graph import Graph
from .._core.levels import Hiding, is_seen
from .._core.primitive import Map, copy_as
from .._core.storage import Storage, Window
from .._core.tensor import Tensor
from .._dtypes import Format
from .._layout import Layout
from .._ops import elementwise
from .._ops.stores import Store
from ..errors import DroppedGradientError, MissingDerivativeError
from . import reinterpreted
from .derivative import Derivative, Slot, Variable, is_whole
from .linear import RULES, Call, Derivatives, Linear, Rule
from .modes import Mode
from .partials import Elementwise, has_effect
from .steps import Made, Scatter, Written

_INEXACT: Final = "fc"


def _number_of(level: Mode) -> int:
    return level.number


def levels_of(operands: Sequence[object]) -> list[Mode]:
    """Those that follow any of them, outermost first."""
    levels: list[Mode] = []
    for x in operands:
        if isinstance(x, Window) and x._storage.tracks is not None:
            for track in x._storage.tracks:
                level = track.level
                if isinstance(level, Mode) and level not in levels and is_seen(level):
                    levels.append(level)
    return levels if len(levels) < 2 else sorted(levels, key=_number_of)


def _as_tensor(graph: Graph, x: Window) -> Tensor:
    return x if isinstance(x, Tensor) else tensor.on(graph, x._storage, x._layout, x._offset, False)


def _operand(graph: Graph, x: Window) -> Tensor:
    """A tensor whose own storage has its marks."""
    found, origin = _as_tensor(graph, x), x._storage.origin
    if origin is not None and tracking.is_tracked(origin.storage):
        return reinterpreted.read(found, origin)
    return found


def _operands(graph: Graph, given: list[object]) -> list[object]:
    return [_operand(graph, x) if isinstance(x, Window) else x for x in given]


def _require_private(op: str, storage: Storage) -> None:
    if storage.is_exposed() and not storage.is_shared_with_views_only:
        message = (
            "the target's memory is shared, and the gradient of this value would be lost there; "
            "write to a copy of the target, or pass the value through stop_gradient first"
        )
        raise DroppedGradientError(op, message)


@final
class _Unchanged(Linear):
    def pull(self, cotangents: Derivatives) -> Derivatives:
        return cotangents

    def push(self, tangents: Derivatives) -> Derivatives | None:
        return tangents


@final
class _Assembled(Linear):
    def __init__(self, whole: Variable, places: list[tuple[Layout, int]]) -> None:
        self._whole, self._places = whole, places

    def pull(self, cotangents: Derivatives) -> Derivatives:
        whole = Derivative(self._whole)
        whole.put(self._whole.layout, 0, cotangents[0])
        return [whole.seen(layout, offset) for layout, offset in self._places]

    def push(self, tangents: Derivatives) -> Derivatives | None:
        whole = Derivative(self._whole)
        for (layout, offset), tangent in zip(self._places, tangents):
            if tangent is not None:
                whole.put(layout, offset, tangent)
        return [whole.seen(self._whole.layout, 0)]


@final
class Missing(Linear):
    def __init__(self, op: str, message: str) -> None:
        self._op, self._message = op, message

    def pull(self, cotangents: Derivatives) -> Derivatives:
        raise MissingDerivativeError(self._op, self._message)

    def push(self, tangents: Derivatives) -> Derivatives | None:
        return self.pull(tangents)


UNCHANGED: Final = _Unchanged()


def _missing(name: str) -> Rule:
    return lambda *_: Missing(name, "its derivative is not implemented; see stop_gradient")


def record(
    level: Mode,
    operands: Sequence[object],
    results: list[Tensor],
    rule: Rule,
    options: Sequence[object],
) -> None:
    """The results are whole new storages."""
    sources = [level.slot_of(x) for x in operands]
    call = Call(level, [source is not None for source in sources], results)
    linear = rule(call, *operands, *options)
    targets = [level.follow(y) if _is_inexact(y) else None for y in results]
    level.take(Made(sources, targets, linear, call.reader))


def _is_inexact(x: Tensor) -> bool:
    return x._storage.format.kind in _INEXACT and x._layout.size > 0


def _new_and_whole(y: Tensor, others: Sequence[Window]) -> Tensor:
    if is_whole(y) and not any(y._storage is x._storage for x in others):
        return y
    copy: Tensor = elementwise.copy(y)
    return copy


@final
class Recorder(tracking.Recorder):
    def map(
        self, graph: Graph, primitive: Map, given: list[object], format: Format, layout: Layout
    ) -> Storage:
        if format.kind not in _INEXACT:
            return bind.untracked(graph, primitive, given, format, layout, layout)
        operands = _operands(graph, given)
        storage = bind.untracked(graph, primitive, list(operands), format, layout, layout)
        results = [tensor.on(graph, storage, layout, 0, False)]
        for level in levels_of(operands):
            sources = [
                level.slot_of(operands[place]) if has_effect(primitive, place) else None
                for place in range(len(operands))
            ]
            call = Call(level, [source is not None for source in sources], results)
            if True in call.wanted:
                linear = UNCHANGED if primitive.is_copy else Elementwise(call, primitive, operands)
                level.take(Made(sources, [level.follow(results[0])], linear, call.reader))
        return storage

    def write(self, graph: Graph, window: Window, primitive: Map, given: list[object]) -> None:
        format, target = window._storage.format, _as_tensor(graph, window)
        if format.kind not in _INEXACT:
            return bind.write_untracked(graph, window, primitive, given)
        value = given[0]
        if not (primitive.is_copy and isinstance(value, Tensor)):
            own = _layout.like(target._layout)
            value = tensor.on(graph, self.map(graph, primitive, given, format, own), own, 0, False)
        value = _operand(graph, value)
        if tracking.follows(value):
            _require_private("assignment", target._storage.root())
        while (origin := target._storage.origin) is not None:
            target, value = reinterpreted.write(target, origin, value)
        bind.write_untracked(graph, target, copy_as(target._dtype), [value])
        for level in levels_of([target, value]):
            self._note_write(level, target, level.slot_of(value))
        return None

    def _note_write(self, level: Mode, target: Tensor, source: Slot | None) -> None:
        if not is_whole(target):
            variable = level.variable_of(target._storage)
            window = Slot(variable or level.follow(target), target._layout, target._offset)
            level.take(Written(source, window, variable is None))
        elif source is None:
            level.forget(target._storage)
        else:
            level.take(Made([source], [level.follow(target)], UNCHANGED, None))

    def assemble(
        self, graph: Graph, whole: Storage, pieces: list[tuple[Window, Layout, int]]
    ) -> None:
        parts = [_operand(graph, piece[0]) for piece in pieces]
        places = [(layout, offset) for _, layout, offset in pieces]
        bind.assemble_untracked(graph, whole, pieces)
        for level in levels_of(parts) if whole.format.kind in _INEXACT else []:
            sources = [level.slot_of(part) for part in parts]
            variable = level.follow(tensor.on(graph, whole, whole.layout, 0, False))
            level.take(Made(sources, [variable], _Assembled(variable, places), None))

    def call(
        self, name: str, compute: Callable[[], object], given: Sequence[Window], options: Any
    ) -> object:
        operands = [_operand(x._graph, x) for x in given if isinstance(x, Tensor)]
        with Hiding():
            found: Any = compute()
            results: list[Tensor] = []
            for y in found if isinstance(found, list) else [found]:
                results.append(_new_and_whole(y, [*given, *results]))
        for level in levels_of(operands):
            record(level, operands, results, RULES.get(name) or _missing(name), options)
        return results if isinstance(found, list) else results[0]

    def note_missing(self, graph: Graph, name: str, given: list[object], result: Storage) -> None:
        operands, results = (
            _operands(graph, given),
            [tensor.on(graph, result, result.layout, 0, False)],
        )
        for level in levels_of(operands) if _is_inexact(results[0]) else []:
            record(level, operands, results, _missing(name), ())

    def scatter(self, request: object) -> None:
        assert isinstance(request, Store)
        target, value = request.target, _operand(request.target._graph, request.values)
        if target._storage.origin is not None:
            request.target = elementwise.copy(whole := tensor.flat(target))
            request.run()
            return elementwise.assign("assignment", whole, request.target)
        if _is_inexact(target) and tracking.follows(value):
            _require_private("assignment", target._storage)
        if request.operation is not None and request.operation.name != "add":
            raise MissingDerivativeError(f"{request.operation.name}.at", "it has no derivative")
        positions = request.positions()
        with Hiding():
            request.run()
        for level in levels_of([target, value]) if _is_inexact(target) else []:
            variable = level.variable_of(target._storage) or level.follow(target)
            adds = request.operation is not None
            level.take(Scatter(level.slot_of(value), variable, positions, adds, request.distinct))
        return None


tracking.TRACKING.recorder = Recorder()
