"""Reads an `einsum` expression, and plans which operands meet in which order."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from .._layout import Shape
from ..errors import InvalidArgumentError, ShapeError
from .terms import MAX_SIZE, Labels, Step

_OP = "einsum"
_MAX_OPERANDS = 1024  # of one node, which a tape must be able to number


@dataclasses.dataclass(frozen=True, eq=False)
class Expression:
    """Labels are numbers here."""

    given: list[Labels]  # of each operand's axes
    tidied: list[tuple[Labels, int] | None]  # the labels that it needs, then how many to sum
    terms: list[Labels]  # of each operand once that is done
    steps: list[Step]
    output: Labels
    is_network: bool  # whether it is worth planning as a whole, and its sizes allow that


def _term(text: str) -> Labels:
    before, dots, after = text.partition("...")
    if any(mark in before + after for mark in ".->"):
        raise InvalidArgumentError(
            _OP, f"{text!r} is not a list of labels with at most one ellipsis"
        )
    return (*before, *([...] if dots else []), *after)


def _parse(subscripts: str) -> tuple[tuple[Labels, ...], Labels | None]:
    inputs, arrow, output = "".join(subscripts.split()).partition("->")
    return tuple(map(_term, inputs.split(","))), _term(output) if arrow else None


def _expanded(term: Labels, count: int) -> Labels:
    """With the ellipsis as ``count`` labels of its own, numbered from the right."""
    if ... not in term:
        return term
    at = term.index(...)
    return (*term[:at], *((..., n) for n in range(count, 0, -1)), *term[at + 1 :])


def _labelled(expression: Any, shapes: tuple[Shape, ...]) -> tuple[list[Labels], Labels]:
    terms, output = _parse(expression) if isinstance(expression, str) else expression
    if len(terms) != len(shapes):
        raise InvalidArgumentError(_OP, f"{len(terms)} lists of labels for {len(shapes)} operands")
    spare = [len(shape) - len(term) + 1 if ... in term else 0 for term, shape in zip(terms, shapes)]
    inputs = [_expanded(term, count) for term, count in zip(terms, spare)]
    for number, (term, shape) in enumerate(zip(inputs, shapes)):
        if len(term) != len(shape) or ... in term:
            message = (
                f"operand {number} has shape {shape}, which its labels {terms[number]} do not suit"
            )
            raise ShapeError(_OP, message)
    counts = collections.Counter(label for term in terms for label in term if label is not ...)
    if output is None:
        single: list[Any] = [label for label, count in counts.items() if count == 1]
        try:
            output = (..., *sorted(single))
        except TypeError:
            raise InvalidArgumentError(
                _OP, "labels that cannot be sorted need an explicit output"
            ) from None
    if len(set(output)) < len(output) or any(n is not ... and n not in counts for n in output):
        raise InvalidArgumentError(
            _OP, f"the output {output} repeats a label, or has one that no input has"
        )
    if max(spare) and ... not in output:
        raise InvalidArgumentError(_OP, "the output needs an ellipsis, as the inputs have one")
    output = _expanded(output, max(spare))
    _check_extents(inputs, shapes)
    numbers: dict[Hashable, int] = {}
    inputs = [tuple(numbers.setdefault(label, len(numbers)) for label in term) for term in inputs]
    return inputs, tuple(numbers[label] for label in output)


def _check_extents(terms: list[Labels], shapes: tuple[Shape, ...]) -> None:
    """An extent of 1 stretches to that of another operand, but not along a diagonal."""
    seen: dict[Hashable, tuple[int, int]] = {}
    for number, (term, shape) in enumerate(zip(terms, shapes)):
        own: dict[Hashable, tuple[int, int]] = {}
        for label, extent in zip(term, shape):
            for earlier in (own,) if extent == 1 else (own, seen):
                known, operand = earlier.setdefault(label, (extent, number))
                if known != extent:
                    is_ellipsis = isinstance(label, tuple) and label[:1] == (...,)
                    name = "an axis of the ellipsis" if is_ellipsis else f"label {label!r}"
                    message = f"{name} has extent {known} in operand {operand}"
                    raise ShapeError(_OP, f"{message}, and {extent} in operand {number}")


def _path(terms: list[Labels], output: Labels, extents: dict[Any, int], optimize: Any) -> Any:
    if isinstance(optimize, tuple):
        return optimize
    if len(terms) < 3 and isinstance(optimize, str | bool):
        return [tuple(range(len(terms)))]
    import opt_einsum

    *inputs, result = ("".join(map(opt_einsum.get_symbol, term)) for term in (*terms, output))
    shapes = [tuple(extents[label] for label in term) for term in terms]
    try:
        return opt_einsum.contract_path(
            f"{','.join(inputs)}->{result}", *shapes, shapes=True, optimize=optimize
        )[0]
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(_OP, f"optimize={optimize!r} gives no path: {error}") from None


def plan(expression: Any, shapes: tuple[Shape, ...], optimize: Any) -> Expression:
    given, output = _labelled(expression, shapes)
    extents: dict[Hashable, int] = {}
    for term, shape in zip(given, shapes):
        for label, extent in zip(term, shape):
            extents[label] = extents.get(label, 1) if extent == 1 else extent
    # An axis of extent 1 that others stretch is simply dropped.
    terms = [
        tuple(dict.fromkeys(label for label, n in zip(term, shape) if n == extents[label]))
        for term, shape in zip(given, shapes)
    ]
    uses = collections.Counter(label for term in (*terms, output) for label in term)
    tidied: list[tuple[Labels, int] | None] = []
    for number, term in enumerate(terms):
        terms[number] = kept = tuple(label for label in term if uses[label] > 1)
        lonely = tuple(label for label in term if uses[label] == 1)
        tidied.append(None if kept == given[number] else (kept + lonely, len(lonely)))
    steps = _steps(terms, _path(terms, output, extents, optimize), uses)
    sizes = [math.prod(extents[n] for n in term) for term in terms + [s.kept for s in steps]]
    is_network = 2 < len(terms) <= _MAX_OPERANDS and 0 < min(sizes) <= max(sizes) <= MAX_SIZE
    return Expression(given, tidied, terms, steps, output, is_network)


def _steps(terms: list[Labels], path: Any, uses: collections.Counter[Hashable]) -> list[Step]:
    """A path names positions in a list that loses each group, and gains its result at the end."""
    labels, left, steps = list(terms), list(range(len(terms))), list[Step]()
    for group in path:
        try:
            latest, *others = [left.pop(position) for position in sorted(group, reverse=True)]
        except (IndexError, TypeError, ValueError):
            message = f"the path's step {group} does not name operands that are left"
            raise InvalidArgumentError(_OP, message) from None
        for other in others:
            both = labels[other] + labels[latest]
            uses.subtract(both)
            labels.append(tuple(label for label in dict.fromkeys(both) if uses[label] > 0))
            uses.update(labels[-1])
            steps.append(Step(other, latest, labels[-1]))
            latest = len(labels) - 1
        left.append(latest)
    if len(left) > 1:
        raise InvalidArgumentError(_OP, f"the path leaves {len(left)} operands, not one")
    return steps
