"""What a rule is given, and what it gives: the derivative of one call, as a linear map."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias, TypeVar, final

from mypy_extensions import mypyc_attr

from .. import _layout
from .._core import bind, tensor
from .._core.costs import SLIVER
from .._core.levels import Hiding, Level, is_seen
from .._core.storage import Reader
from .._core.tensor import Result, Tensor
from .._ops import elementwise

# One for each operand or for each result. None stands for zero.
Derivatives: TypeAlias = list[Any]
Transform: TypeAlias = Callable[[Derivatives], Derivatives]


@final
class Scattered:
    """An operand's cotangent that is zero but for these terms, at positions of a vector."""

    def __init__(self, positions: Result, terms: Tensor) -> None:
        self.positions, self.terms = positions, terms


class Linear:
    """`push` takes the operands' tangents to the results', and `pull` is its adjoint.

    Neither writes what it is given. A cotangent may have any shape that its operand broadcasts to.
    """

    def pull(self, cotangents: Derivatives) -> Derivatives:
        raise NotImplementedError

    def push(self, tangents: Derivatives) -> Derivatives | None:
        """None if it is to be found by transposing `pull`."""
        return None


@final
class Adjoint(Linear):
    """Given as functions of one argument for each result, and for each operand."""

    def __init__(self, pull: Callable[..., Any], push: Callable[..., Any] | None = None) -> None:
        self._pull, self._push = pull, push

    def pull(self, cotangents: Derivatives) -> Derivatives:
        return _listed(self._pull(*cotangents))

    def push(self, tangents: Derivatives) -> Derivatives | None:
        return None if self._push is None else _listed(self._push(*tangents))


def _listed(found: object) -> Derivatives:
    return list(found) if isinstance(found, (list, tuple)) else [found]


@final
@mypyc_attr(acyclic=True)
class Call:
    """A rule computes nothing at the call. It keeps what `pull` and `push` will need."""

    def __init__(self, level: Level, wanted: list[bool], results: list[Tensor]) -> None:
        self._level: Final = level
        self.wanted: Final = wanted  # for each operand, whether the level follows it
        self.results: Final = results  # which a rule may keep, but not hold
        self.reader: Reader | None = None

    def keep(self, x: Tensor) -> Result:
        """The present contents, whatever is written later. Take views of it only when it is read."""
        graph, storage, layout = x._graph, x._storage, x._layout
        if self._needs_copy(x):
            with Hiding(self._level):
                distinct = tensor.alias(x, _layout.unbroadcast(layout), x._offset)
                copy: Tensor = elementwise.copy(distinct)
            spread = _layout.spread("", copy._layout, layout)
            return tensor.on(graph, copy._storage, spread, 0, False)
        if storage.number is not None:
            return tensor.on(graph, bind.known(storage.format, storage.number), layout, 0, False)
        kept, reader = tensor.on(graph, storage, layout, x._offset, False), self.reader
        if reader is None:
            reader = self.reader = Reader([])
        reader.operands.append(kept)
        reader.follow(storage)
        return kept

    def _needs_copy(self, x: Tensor) -> bool:
        """A write to its storage would copy all of that, and would hide it from outer levels."""
        storage = x._storage
        if x._layout.distinct * SLIVER < storage.layout.size or storage.origin is not None:
            return True
        if storage.tracks is not None:
            for track in storage.tracks:
                if track.level.number < self._level.number and is_seen(track.level):
                    return True
        return storage.sharing != 0 and storage.is_exposed()


# (call, *operands, *options) -> the call's derivative
Rule: TypeAlias = Callable[..., Linear]
_Rule = TypeVar("_Rule", bound=Rule)
RULES: Final[dict[str, Rule]] = {}


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    """For the calls that `tracking.derived` makes under these names."""

    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def total(terms: Sequence[Any]) -> Any:
    """The sum of derivatives, of which None stands for zero."""
    found = None
    for term in terms:
        if term is not None:
            found = term if found is None else found + term
    return found
