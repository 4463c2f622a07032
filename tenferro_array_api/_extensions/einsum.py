"""Einstein summation over any number of operands."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from .. import _dtypes as dtypes
from .. import _layout
from .._array import Array
from .._core import tensor, transfer
from .._layout import Shape
from .._ops import arguments, creation, elementwise, outputs, reductions, views
from .._ops.arguments import as_tensor
from .._ops.contraction import Labels, contract
from ..errors import DTypeError, InvalidArgumentError, ShapeError

_OP = "einsum"


class _Plan(NamedTuple):
    """Labels are numbers here."""

    given: list[Labels]  # of each operand's axes
    tidied: list[tuple[Labels, int] | None]  # the labels that it needs, then how many to sum
    steps: list[tuple[int, int, Labels]]  # two positions in the list of operands, and what stays
    output: Labels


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
    import opt_einsum

    if len(terms) < 3 and isinstance(optimize, str | bool):
        return [tuple(range(len(terms)))]
    *inputs, result = ("".join(map(opt_einsum.get_symbol, term)) for term in (*terms, output))
    shapes = [tuple(extents[label] for label in term) for term in terms]
    optimize = list(optimize) if isinstance(optimize, tuple) else optimize
    try:
        return opt_einsum.contract_path(
            f"{','.join(inputs)}->{result}", *shapes, shapes=True, optimize=optimize
        )[0]
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(_OP, f"optimize={optimize!r} gives no path: {error}") from None


def _plan(expression: Any, shapes: tuple[Shape, ...], optimize: Any) -> _Plan:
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
    steps: list[tuple[int, int, Labels]] = []
    for group in _path(terms, output, extents, optimize):
        positions = sorted(group, reverse=True)
        if len(positions) == 1 and len(terms) > 1:
            steps.append((positions[0], -1, ()))
            terms.append(terms.pop(positions[0]))
        for count, position in enumerate(positions[1:]):
            first = len(terms) - 1 if count else positions[0]
            b, a = terms.pop(first), terms.pop(position)
            uses.subtract(a + b)
            terms.append(tuple(label for label in dict.fromkeys(a + b) if uses[label] > 0))
            uses.update(terms[-1])
            steps.append((first, position, terms[-1]))
    if len(terms) > 1:
        raise InvalidArgumentError(_OP, f"the path leaves {len(terms)} operands, not one")
    return _Plan(given, tidied, steps, output)


def _tidy(x: Array, given: Labels, wanted: Labels, summed: int, dtype: dtypes.DType) -> Array:
    """Take diagonals and sum what no other operand shares."""
    axes = list(zip(given, x._layout.strides))
    shape = tuple(x.shape[given.index(label)] for label in wanted)
    strides = tuple(sum(step for own, step in axes if own == label) for label in wanted)
    x = tensor.view_of(x, _layout.strided(shape, strides), x._offset)
    lonely = tuple(range(len(wanted) - summed, len(wanted)))
    return reductions.fold("sum", elementwise.cast(x, dtype), lonely, False) if summed else x


def _hashable_path(optimize: Any) -> Any:
    if not isinstance(optimize, list | tuple):
        return "auto" if optimize is True or optimize is None else optimize
    if len(optimize) == 2 and isinstance(optimize[0], str) and isinstance(optimize[1], Real):
        return optimize[0]  # NumPy's limit on memory is only a hint
    return tuple(tuple(group) for group in optimize if not isinstance(group, str))


def einsum(
    *operands: Any,
    out: Array | None = None,
    dtype: dtypes.DType | None = None,
    order: str | None = "K",
    casting: str = "safe",
    optimize: Any = "auto",
) -> Array:
    """Sum products over labelled axes: ``einsum("ij,jk->ik", a, b)``.

    The interleaved form, ``einsum(a, [0, 1], b, [1, 2], [0, 2])``, takes any hashable labels.
    ``optimize`` is one of opt_einsum's optimisers, its name, or an explicit path. Unlike NumPy's,
    the default is to optimise.
    """
    arguments.choice(_OP, "order", order, *"KCFAkcfa", None)
    expression: Any
    arrays: Sequence[Any]
    try:
        if operands and isinstance(operands[0], str):
            expression, arrays = operands[0], operands[1:]
        else:
            output = tuple(operands[-1]) if len(operands) % 2 else None
            expression, arrays = (tuple(map(tuple, operands[1::2])), output), operands[:-1:2]
        optimize = _hashable_path(optimize)
        hash((expression, optimize))
    except TypeError as error:
        raise DTypeError(
            _OP, f"labels and paths must be sequences of hashable values: {error}"
        ) from None
    if not arrays:
        raise InvalidArgumentError(_OP, "at least one operand is needed")
    graph, _, tensors = transfer.together(_OP, *[as_tensor(_OP, x) for x in arrays])
    engine = graph.engine
    with engine.lock:
        shapes = tuple([x._layout.shape for x in tensors])
        plan: _Plan = engine.contractions.get(_plan, expression, shapes, optimize)
    given = dict.fromkeys([x._dtype for x in tensors])
    target = outputs.destination(_OP, out)
    wider = () if target is None else (dtypes.as_dtype(_OP, target.dtype),)
    dtype = creation.dtype_on(graph, _OP, dtype, dtypes.promote(*given, *wider))
    for own in given:
        outputs.require_cast(_OP, own, dtype, casting, "operand")
    result = _carried_out(plan, tensors, dtype)
    if target is not None:
        return outputs.stored(_OP, result, target, casting)
    return _in_order(result, (order or "K").upper(), tensors)


def _in_order(x: Array, order: str, operands: list[Array]) -> Array:
    if order == "A":
        order = "F" if all(y.T._layout.is_dense for y in operands) else "C"
    if order == "F" and x.ndim > 1:
        return _in_order(x.T, "C", operands).T
    return x if order == "K" or x._layout.is_dense else views.dense_copy(x)


def _carried_out(plan: _Plan, tensors: list[Array], dtype: dtypes.DType) -> Array:
    pending = []
    for x, labels, tidied in zip(tensors, plan.given, plan.tidied):
        if tidied is not None:
            x, labels = _tidy(x, labels, *tidied, dtype), tidied[0][: len(tidied[0]) - tidied[1]]
        pending.append((elementwise.cast(x, dtype), labels))
    for first, second, kept in plan.steps:
        b = pending.pop(first)
        pending.append(b if second < 0 else contract(_OP, *pending.pop(second), *b, kept, True))
    result, labels = pending[0]
    if labels == plan.output and plan.steps:
        return result
    return tensor.as_value(views.permute(result, [labels.index(label) for label in plan.output]))
