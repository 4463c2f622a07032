"""The two kinds of level. One keeps its steps for later passes, and one takes tangents along."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Final, final

from .. import _layout
from .._core import tensor
from .._core.levels import Hiding, Level
from .._core.storage import Storage
from .._core.tensor import Result, Tensor
from .._core.weak_list import WeakList
from .._ops import creation, elementwise
from ..errors import MissingDerivativeError
from .derivative import Slot, Variable, is_laid_as, is_whole, zeros
from .linear import Derivatives
from .steps import Cotangents, Made, Step, tangent_at, tangent_of


class Mode(Level):
    def take(self, step: Step) -> None:
        raise NotImplementedError

    def variable_of(self, storage: Storage) -> Variable | None:
        if storage.tracks is not None:
            for track in storage.tracks:
                if track.level is self and isinstance(track, Variable):
                    return track
        return None

    def slot_of(self, x: object) -> Slot | None:
        if not isinstance(x, Tensor) or (variable := self.variable_of(x._storage)) is None:
            return None
        return Slot(variable, x._layout, x._offset)

    def forget(self, storage: Storage) -> None:
        if storage.tracks is not None:
            others = [t for t in storage.tracks if t.level is not self and t.level.is_open]
            storage.tracks = others or None

    def follow(self, x: Tensor) -> Variable:
        """From now on, as new contents of its whole storage."""
        storage = x._storage
        variable = Variable(self, x._graph, x._dtype, x._layout if is_whole(x) else storage.layout)
        self.forget(storage)
        storage.tracks = [variable] if storage.tracks is None else [*storage.tracks, variable]
        return variable


@final
class Segment:
    """A checkpointed call, whose steps are not kept."""

    def __init__(self) -> None:
        self.made: Final[set[Variable]] = set()
        self.changed: Final[set[Variable]] = set()  # and those from before it that it writes
        self.inputs: Final[dict[Variable, Tensor]] = {}  # those that it reads, each whole

    def note_changed(self, variables: list[Variable | None]) -> None:
        self.changed.update([variable for variable in variables if variable is not None])

    def note_read(self, variable: Variable, x: Tensor) -> None:
        if variable not in self.made:
            self.inputs[variable] = tensor.on(x._graph, x._storage, variable.layout, 0, False)


@final
class Reverse(Mode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.segments: Final[dict[int, Segment | None]] = {}  # the innermost of each thread
        # A second run marks the arrays that it shares with other threads' second runs.
        self.second_runs: Final = threading.RLock()

    def segment(self) -> Segment | None:
        return self.segments.get(threading.get_ident()) if self.segments else None

    def take(self, step: Step) -> None:
        if (segment := self.segment()) is None:
            self.steps.append(step)
        else:
            segment.note_changed(step.targets)

    def follow(self, x: Tensor) -> Variable:
        variable = super().follow(x)
        if (segment := self.segment()) is not None:
            segment.made.add(variable)
        return variable

    def slot_of(self, x: object) -> Slot | None:
        slot, segment = super().slot_of(x), self.segment()
        if slot is not None and segment is not None and isinstance(x, Tensor):
            segment.note_read(slot.variable, x)
        return slot

    def close(self) -> None:
        """Steps keep arrays alive, and those their marks and so this level: it must not keep them."""
        super().close()
        self.steps = []


@final
class Forward(Mode):
    def __init__(self) -> None:
        super().__init__()
        self._variables: WeakList[Variable] = WeakList()

    def take(self, step: Step) -> None:
        with Hiding(self):
            push_through(step)

    def follow(self, x: Tensor) -> Variable:
        variable = super().follow(x)
        self._variables.append(variable)
        return variable

    def close(self) -> None:
        super().close()
        for variable in self._variables.alive():
            variable.tangent = None


def push_through(step: Step) -> None:
    """A derivative that is missing spoils what depends on it, and raises only if that is asked for."""
    failure = None
    for source in step.sources:
        failure = failure if source is None else failure or source.variable.failure
    try:
        if failure is None and not step.forward() and isinstance(step, Made):
            step.give_tangents(_transposed(step))
    except MissingDerivativeError as error:
        failure = error.args[0], error.args[1]
    for target in step.targets if failure is not None else []:
        if target is not None:
            target.failure = failure


def _transposed(step: Made) -> Derivatives:
    """`pull` is linear, so its own backward pass, from any point, is its adjoint."""
    targets = [target for target in step.targets if target is not None]
    seeds: list[Tensor] = [zeros(one.graph, one.dtype, one.layout) for one in targets]
    wanted = [
        place for place in range(len(step.sources)) if tangent_at(step.sources[place]) is not None
    ]

    def pull(given: list[Tensor]) -> list[Any]:
        each = iter(given)
        terms = step.linear.pull([None if one is None else next(each) for one in step.targets])
        return [terms[place] for place in wanted]

    recording = Recording(pull, seeds)
    found = iter(recording.pull([tangent_at(step.sources[place]) for place in wanted], True))
    return [None if target is None else next(found) for target in step.targets]


def final_tangent(slot: Slot | None, like: Tensor) -> Result:
    """A new array."""
    if slot is not None and slot.variable.failure is not None:
        raise MissingDerivativeError(*slot.variable.failure)
    return handed_out(tangent_at(slot), like)


def handed_out(found: Tensor | None, like: Tensor) -> Result:
    """A derivative as a new array for the user. None stands for zero."""
    layout = _layout.like(like._layout)
    result: Tensor = (
        zeros(like._graph, like._dtype, layout)
        if found is None
        else elementwise.copy(found, None, layout)
    )
    return _whole_like(result._storage, like)


def _whole_like(storage: Storage, like: Tensor) -> Result:
    result = tensor.on(like._graph, storage, _layout.like(like._layout), 0, like._placed)
    result._is_value = not like._layout.rank
    return result


def _apart(x: Tensor) -> Tensor:
    """A copy, so that nothing that a function does to its argument reaches the caller's array."""
    copy: Tensor = elementwise.copy(x)
    return copy


def _with_own_marks(y: Tensor | None) -> Tensor | None:
    """The marks of a real view of complex memory, or the reverse, are on another storage."""
    return y if y is None or y._storage.origin is None else _apart(y)


def pushed(
    function: Callable[[list[Tensor]], list[Any]], inputs: list[Tensor], tangents: Derivatives
) -> tuple[list[Any], list[Any]]:
    """A function's outputs, and the tangent of each that is an array."""
    level, copies = Forward(), [_apart(x) for x in inputs]
    try:
        level.open()
        for x, tangent in zip(copies, tangents):
            if tangent is not None:
                with Hiding(level):
                    tangent_of(level.follow(x)).put(x._layout, 0, _apart(tangent))
        outputs: list[Any] = [_with_own_marks(y) for y in function(copies)]
        with Hiding(level):
            return outputs, [final_tangent(level.slot_of(y), y) for y in outputs]
    finally:
        level.close()


@final
class Recording:
    """A function's outputs, and the steps that led to them. An output may be None, for zero."""

    def __init__(
        self,
        function: Callable[[list[Tensor]], list[Any]],
        inputs: list[Tensor],
        shared: Sequence[Tensor] = (),
    ) -> None:
        """The function reads the ``shared`` arrays by itself. They count as further inputs."""
        level, copies = Reverse(), [_apart(x) for x in inputs]
        self._likes: Final = [form_of(x) for x in [*copies, *shared]]
        try:
            level.open()
            self._inputs: Final = [level.follow(x) for x in [*copies, *shared]]
            self.outputs: list[Any] = [_with_own_marks(y) for y in function(copies)]
            self._slots: Final = [level.slot_of(y) for y in self.outputs]
            self._steps, self._is_long = level.steps, level.has_filled_tape
        finally:
            level.close()

    def reads_every_input(self) -> bool:
        slots = [*self._slots, *[source for step in self._steps for source in step.sources]]
        return {slot.variable for slot in slots if slot is not None}.issuperset(self._inputs)

    def pull(self, given: Derivatives | None, is_last: bool = False) -> list[Result]:
        """Each input's cotangent, for the outputs' or for ones. The last pass frees what it uses."""
        cotangents = Cotangents()
        steps, backward_pass = self._steps if is_last else list(self._steps), Level()
        try:
            backward_pass.is_backward_pass, backward_pass.has_filled_tape = True, self._is_long
            backward_pass.open()
            seeds = [_ones_like(y) for y in self.outputs] if given is None else given
            for slot, cotangent in zip(self._slots, seeds):
                if slot is not None and cotangent is not None:
                    cotangents.add(slot, _spread(cotangent, slot.layout))
            while steps:
                steps.pop().backward(cotangents)
            return self._of_inputs(cotangents, seeds)
        finally:
            backward_pass.close()

    def _of_inputs(self, cotangents: Cotangents, given: Derivatives) -> list[Result]:
        """Each is copied unless it is laid out as its input, and shares its storage with nothing."""
        taken = {x._storage for x in given if x is not None}
        results: list[Result] = []
        for variable, like in zip(self._inputs, self._likes):
            known = cotangents.known.get(variable)
            found = None if known is None else known.seen(like._layout, 0)
            if found is None or found._storage in taken or not is_laid_as(found, like._layout):
                results.append(handed_out(found, like))
            else:
                taken.add(found._storage)
                results.append(_whole_like(found._storage, like))
        return results

    def push(self, given: Derivatives) -> list[Result]:
        """Each output's tangent. Only one thread at a time may call this."""
        try:
            for variable, tangent in zip(self._inputs, given):
                tangent_of(variable).put(variable.layout, 0, tangent)
            for step in self._steps:
                push_through(step)
            return [final_tangent(slot, y) for slot, y in zip(self._slots, self.outputs)]
        finally:
            for variable in [*self._inputs, *[t for s in self._steps for t in s.targets if t]]:
                variable.tangent = variable.failure = None


def _ones_like(x: Tensor) -> Result:
    return creation.full(creation.beside(x), x._layout.shape, 1, x._dtype)


def _spread(x: Tensor, layout: _layout.Layout) -> Tensor:
    spread: Tensor = tensor.alias(x, _layout.spread("gradient", x._layout, layout), x._offset)
    return spread


def form_of(x: Tensor) -> Result:
    """It has no contents, and keeps none alive."""
    return tensor.on(x._graph, Storage(x._storage.format, x._layout), x._layout, 0, x._placed)
