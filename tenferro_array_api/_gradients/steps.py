"""Steps: what a level records of each operation, and how derivatives pass them either way."""

from __future__ import annotations

from typing import Final, final

from .. import _layout
from .._core import tensor
from .._core.storage import Reader
from .._core.tensor import Tensor
from .._kernels import functions
from .._ops import creation, elementwise, indexing, views
from .._ops.stores import ONE_ELEMENT, Store
from .derivative import Derivative, Slot, Variable, zeros
from .linear import Derivatives, Linear, Scattered


@final
class Cotangents:
    """Those of one backward pass."""

    def __init__(self) -> None:
        self.known: Final[dict[Variable, Derivative]] = {}

    def of(self, variable: Variable) -> Derivative:
        found = self.known.get(variable)
        if found is None:
            found = self.known[variable] = Derivative(variable)
        return found

    def add(self, slot: Slot | None, term: object) -> None:
        if slot is None or not slot.layout.size:
            return
        if isinstance(term, Scattered):
            self.of(slot.variable).add_at(term.positions + slot.offset, term.terms)
        elif isinstance(term, Tensor):
            self.of(slot.variable).add(slot.layout, slot.offset, term)


def tangent_at(slot: Slot | None) -> Tensor | None:
    if slot is None or slot.variable.tangent is None:
        return None
    return slot.variable.tangent.seen(slot.layout, slot.offset)


def tangent_of(variable: Variable) -> Derivative:
    if variable.tangent is None:
        variable.tangent = Derivative(variable)
    return variable.tangent


class Step:
    def __init__(self, sources: list[Slot | None], targets: list[Variable | None]) -> None:
        self.sources: Final = sources  # None for what the level does not follow
        self.targets: Final = targets

    def backward(self, cotangents: Cotangents) -> None:
        raise NotImplementedError

    def forward(self) -> bool:
        """Give the targets their tangents. False if that takes the transpose of `backward`."""
        raise NotImplementedError


@final
class Made(Step):
    """New contents, from operands that stay as they were."""

    def __init__(
        self,
        sources: list[Slot | None],
        targets: list[Variable | None],
        linear: Linear,
        reader: Reader | None,
    ) -> None:
        super().__init__(sources, targets)
        self.linear: Final = linear
        self._reader: Final = reader  # storages know it only weakly

    def backward(self, cotangents: Cotangents) -> None:
        given: Derivatives = []
        is_zero = True
        for target in self.targets:
            found = None if target is None else cotangents.known.pop(target, None)
            given.append(None if target is None or found is None else found.seen(target.layout, 0))
            is_zero = is_zero and found is None
        if not is_zero:
            terms = self.linear.pull(given)
            for place in range(len(terms)):
                cotangents.add(self.sources[place], terms[place])

    def forward(self) -> bool:
        tangents: Derivatives = [tangent_at(source) for source in self.sources]
        if all(tangent is None for tangent in tangents):
            return True
        found = self.linear.push(tangents)
        if found is not None:
            self.give_tangents(found)
        return found is not None

    def give_tangents(self, tangents: Derivatives) -> None:
        for target, tangent in zip(self.targets, tangents):
            if target is not None and tangent is not None:
                # It may be a view of an operand's, which a later write would change.
                tangent_of(target).put(target.layout, 0, elementwise.copy(tangent))


@final
class Written(Step):
    """A copy into a window. ``is_first`` says that the level did not follow its storage before."""

    def __init__(self, source: Slot | None, window: Slot, is_first: bool) -> None:
        super().__init__([source], [window.variable])
        self._window: Final = window
        self._is_first: Final = is_first

    def backward(self, cotangents: Cotangents) -> None:
        window, source = self._window, self.sources[0]
        found = cotangents.known.get(window.variable)
        if found is None:
            return
        if self._is_first:
            del cotangents.known[window.variable]
            cotangents.add(source, found.seen(window.layout, window.offset))
        elif source is None:
            found.put(window.layout, window.offset, None)
        else:
            cotangents.add(source, found.taken(window.layout, window.offset))

    def forward(self) -> bool:
        window, value = self._window, tangent_at(self.sources[0])
        tangent_of(window.variable).put(window.layout, window.offset, value)
        return True


@final
class Scatter(Step):
    """Values that replace, or are added to, the elements at positions that have their shape."""

    def __init__(
        self, source: Slot | None, target: Variable, positions: Tensor, adds: bool, distinct: bool
    ) -> None:
        super().__init__([source], [target])
        self._target, self._positions = target, positions
        self._adds, self._distinct = adds, distinct

    def _zero(self) -> Tensor:
        zero: Tensor = zeros(self._target.graph, self._target.dtype, _layout.ELEMENT)
        return zero

    def _is_last(self) -> Tensor:
        """Of the values for its position, so that it is the one that stays."""
        at, shape = creation.place_on(self._target.graph, False), self._positions._layout.shape
        turns = views.reshape(creation.iota(at, self._positions._layout.size), (1, -1, 1))
        latest = creation.empty(at, (self._target.layout.size,), turns._dtype)
        Store(latest, ONE_ELEMENT, views.dense(self._positions), turns).run()
        winners = indexing.take("gradient", latest, self._positions, 0, True)
        is_last: Tensor = elementwise.apply(functions.equal, winners, views.reshape(turns, shape))
        return is_last

    def backward(self, cotangents: Cotangents) -> None:
        found, source = cotangents.known.get(self._target), self.sources[0]
        if found is None:
            return
        terms = None if source is None else tensor.variable(found.at(self._positions))
        if not self._adds:
            if terms is not None and not self._distinct:
                terms = elementwise.where(self._is_last(), terms, False)
            found.put_at(self._positions, self._zero())
        cotangents.add(source, terms)

    def forward(self) -> bool:
        values = tangent_at(self.sources[0])
        if not self._adds:
            values = self._zero() if values is None else values
            tangent_of(self._target).put_at(self._positions, values)
        elif values is not None:
            tangent_of(self._target).add_at(self._positions, values)
        return True
