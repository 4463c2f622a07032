"""Carries out an `einsum` expression: as one network, or a pair at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any, Final, final

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor, tracking, transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.engine import Engine
from .._layout import Layout
from ..errors import DTypeError, InvalidArgumentError
from . import arguments, creation, elementwise, networks, outputs, reductions, subscripts, views
from .contraction import contract, planned
from .subscripts import Expression
from .terms import Labels, Step, Term

_OP: Final = "einsum"
_ORDERS: Final = (*"KCFAkcfa", None)


def _hashable_path(optimize: Any) -> Any:
    if not isinstance(optimize, (list, tuple)):
        return "auto" if optimize is True or optimize is None else optimize
    if len(optimize) == 2 and isinstance(optimize[0], str) and isinstance(optimize[1], Real):
        return optimize[0]  # NumPy's limit on memory is only a hint
    return tuple([tuple(group) for group in optimize if not isinstance(group, str)])


def einsum(
    given: tuple[Any, ...], out: Any, wanted: Any, order: Any, casting: Any, optimize: Any
) -> Result:
    arguments.choice(_OP, "order", order, *_ORDERS)
    expression: Any
    arrays: Sequence[Any]
    try:
        if given and isinstance(given[0], str):
            expression, arrays = given[0], given[1:]
        else:
            output = tuple(given[-1]) if len(given) % 2 else None
            expression, arrays = (
                (tuple([tuple(term) for term in given[1::2]]), output),
                given[:-1:2],
            )
        optimize = _hashable_path(optimize)
        hash((expression, optimize))
    except TypeError as error:
        raise DTypeError(
            _OP, f"labels and paths must be sequences of hashable values: {error}"
        ) from None
    if not arrays:
        raise InvalidArgumentError(_OP, "at least one operand is needed")
    tensors: list[Tensor]
    graph, _, tensors = transfer.together(_OP, *[arguments.as_tensor(_OP, x) for x in arrays])
    shapes = tuple([x._layout.shape for x in tensors])
    plan: Expression = planned(graph.engine, subscripts.plan, expression, shapes, optimize)
    own = dict.fromkeys([x._dtype for x in tensors])
    target = outputs.destination(_OP, out)
    every = [*own] if target is None else [*own, dtypes.as_dtype(_OP, target.dtype)]
    common = dtypes.promote(*every) if len(every) > 1 else every[0]
    dtype = creation.dtype_on(graph, _OP, wanted, common)
    for one in own:
        outputs.require_cast(_OP, one, dtype, casting, "operand")
    result = _carried_out(plan, tensors, dtype)
    if target is not None:
        return outputs.stored(_OP, result, target, casting)
    return _in_order(result, (order or "K").upper(), tensors)


def _in_order(x: Tensor, order: str, operands: list[Tensor]) -> Result:
    if order == "A":
        order = "F" if all(views.reverse_axes(y)._layout.is_dense for y in operands) else "C"
    if order == "F" and x._layout.rank > 1:
        return views.reverse_axes(_in_order(views.reverse_axes(x), "C", operands))
    return x if order == "K" or x._layout.is_dense else views.dense_copy(x)


def _tidy(x: Tensor, given: Labels, wanted: Labels, summed: int, dtype: DType) -> Result:
    """Take diagonals and sum what no other operand shares."""
    axes = list(zip(given, x._layout.strides))
    shape = tuple([x._layout.shape[given.index(label)] for label in wanted])
    strides = tuple([sum([step for own, step in axes if own == label]) for label in wanted])
    x = tensor.view_of(x, _layout.strided(shape, strides), x._offset)
    lonely = tuple(range(len(wanted) - summed, len(wanted)))
    return reductions.fold("sum", elementwise.cast(x, dtype), lonely, False) if summed else x


def _has_partial_results(plan: Expression) -> bool:
    sums = [tidied for tidied in plan.tidied if tidied is not None and tidied[1]]
    return len(plan.steps) + len(sums) > 1


def _carried_out(plan: Expression, tensors: list[Tensor], dtype: DType) -> Result:
    if dtype is dtypes.float16 and _has_partial_results(plan):
        halves = [elementwise.cast(x, dtype) for x in tensors]
        return elementwise.rounded(_carried_out(plan, halves, dtypes.summed(dtype)), dtype)
    operands: list[Tensor] = []
    for x, given, tidied in zip(tensors, plan.given, plan.tidied):
        x = x if tidied is None else _tidy(x, given, tidied[0], tidied[1], dtype)
        operands.append(x if x._dtype is dtype else elementwise.cast(x, dtype))
    is_whole = plan.is_network and networks.take(dtype)
    result, labels = _as_a_whole(plan, operands) if is_whole else _in_pairs(plan, operands)
    if labels == plan.output and plan.steps:
        return result
    return tensor.as_value(views.permute(result, [labels.index(label) for label in plan.output]))


def _in_pairs(plan: Expression, operands: list[Tensor]) -> tuple[Tensor, Labels]:
    pending: list[Tensor | None] = [*operands]
    labels = plan.terms.copy()
    for first, second, kept in plan.steps:
        a, b = pending[first], pending[second]
        assert a is not None and b is not None
        result, order = contract(_OP, a, labels[first], b, labels[second], kept, True)
        pending[first] = pending[second] = None  # so that their memory can go
        pending.append(result)
        labels.append(order)
    last = pending[-1]
    assert last is not None
    return last, labels[-1]


@final
class _Staged:
    """One network for all steps or, if they go ``singly``, one for each."""

    def __init__(
        self,
        plan: Expression,
        layouts: tuple[Layout, ...],
        singly: bool,
        dtype: DType,
        engine: Engine,
    ) -> None:
        given = [Term(layout, labels) for layout, labels in zip(layouts, plan.terms)]
        self.terms = terms = networks.laid_out(given, plan.steps, dtype, engine)
        parts = [(terms, plan.steps)]
        if singly:
            steps = zip(plan.steps, terms[len(layouts) :])
            parts = [([terms[a], terms[b], z], [Step(0, 1, kept)]) for (a, b, kept), z in steps]
        self.networks = [networks.staged(part[0], part[1], dtype, engine) for part in parts]

    @property
    def retained_bytes(self) -> int:
        return sum([network.retained_bytes for network in self.networks])


def _as_a_whole(plan: Expression, given: list[Tensor]) -> tuple[Tensor, Labels]:
    """Derivatives follow each pair, by the same kernels and so with the same bits."""
    operands, engine = [networks.without_gaps(x) for x in given], given[0]._graph.engine
    layouts, is_followed = tuple([x._layout for x in operands]), tracking.follows_any([*operands])
    staged = planned(engine, _Staged, plan, layouts, is_followed, given[0]._dtype, engine)
    if not is_followed:
        return networks.contract(staged.networks[0], operands), staged.terms[-1].labels
    pending = dict(enumerate(operands))
    for number, (first, second, _) in enumerate(plan.steps, len(operands)):
        pair = [pending.pop(first), pending.pop(second)]
        compute = partial(networks.contract, staged.networks[number - len(operands)], pair)
        if tracking.follows_any([*pair]):
            labels = [staged.terms[at].labels for at in (first, second, number)]
            pending[number] = tracking.derived("contract", compute, pair, *labels)
        else:
            pending[number] = compute()
    return pending.popitem()[1], staged.terms[-1].labels
