"""Plans a network of pairwise contractions as a whole."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Final

from .. import _layout
from .._core import tensor
from .._core.primitive import Routine
from .._core.tensor import Result, Tensor
from .._dtypes import DType, float16
from .._engines.engine import Engine, View
from .._engines.pairs import Axis
from .._engines.stages import Network
from .._engines.staging import Staging
from .._layout import Layout
from . import elementwise
from .terms import MAX_SIZE, Labels, Ordering, Step, Term


def _axes(a: Term, b: Term, result: Term) -> list[Axis]:
    extent = dict(zip(a.labels + b.labels, a.layout.shape + b.layout.shape))
    x, y, z = a.strides(), b.strides(), result.strides()
    return [
        Axis(n, (x.get(label, 0), y.get(label, 0), z.get(label, 0)))
        for label, n in extent.items()
        if n > 1
    ]


def _dense(a: Term, b: Term, order: Labels) -> Term:
    extent = dict(zip(a.labels + b.labels, a.layout.shape + b.layout.shape))
    return Term(_layout.dense(tuple([extent[label] for label in order])), order)


def laid_out(terms: list[Term], steps: list[Step], dtype: DType, engine: Engine) -> list[Term]:
    """The operands, and then each step's dense result in the order that suits its readers."""
    contractor, terms = engine.contractor(dtype), list(terms)
    ends: dict[Hashable, int] = {}  # the step that sums each label
    readers = [len(steps)] * (len(terms) + len(steps))
    given = [term.labels for term in terms] + [step.kept for step in steps]
    for number, (first, second, _) in enumerate(steps):
        readers[first] = readers[second] = number
        ends.update(dict.fromkeys(given[first] + given[second], number))
    ends.update(dict.fromkeys(given[-1], len(steps) + 1))
    for first, second, kept in steps:
        a, b = terms[first], terms[second]
        order = Ordering(a, b, kept, ends, readers[len(terms)]).fastest_first(contractor)
        terms.append(_dense(a, b, tuple(order[::-1])))
    return terms


def staged(terms: list[Term], steps: list[Step], dtype: DType, engine: Engine) -> Network:
    """Of terms that are `laid_out`."""
    count = len(terms) - len(steps)
    sizes = [term.layout.distinct for term in terms[:count]]
    staging = Staging(engine, engine.contractor(dtype), dtype, sizes)
    values = list(staging.operands)
    for (first, second, _), result in zip(steps, terms[count:]):
        axes = _axes(terms[first], terms[second], result)
        values.append(staging.contract(axes, values[first], values[second]))
    return staging.network(values[-1], terms[-1].layout)


def of_pair(
    a: Term, b: Term, order: Labels, any_order: bool, dtype: DType, engine: Engine
) -> tuple[Network, Term]:
    """And its result, whose labels are in ``order`` unless any will do."""
    terms = [Term(gapless(layout), labels) for layout, labels in (a, b)]
    steps = [Step(0, 1, order)]
    terms = laid_out(terms, steps, dtype, engine) if any_order else [*terms, _dense(a, b, order)]
    return staged(terms, steps, dtype, engine), terms[-1]


def gapless(layout: Layout) -> Layout:
    """The layout that a network takes for this one. A snapshot of it has the same."""
    return _layout.spread("", _layout.like(_layout.unbroadcast(layout)), layout)


def without_gaps(x: Tensor) -> Tensor:
    """And near enough to the start of its buffer for a GPU's offsets."""
    layout = x._layout
    if (layout.is_packed or gapless(layout).equals(layout)) and x._offset < MAX_SIZE:
        return x
    distinct = _layout.unbroadcast(layout)
    copy = elementwise.copy(tensor.alias(x, distinct, x._offset), None, _layout.like(distinct))
    found: Tensor = tensor.alias(copy, gapless(layout), 0)
    return found


def _run(engine: Engine, operands: list[View], network: object) -> View:
    assert isinstance(network, Network)
    return network.run(engine, operands)


_NETWORK: Final = Routine("matmul", _run, is_prompt=True)


def take(dtype: DType) -> bool:
    """Their kernels add up floats in the dtype that they load."""
    return dtype.kind in "fc" and dtype is not float16


def contract(network: Network, operands: list[Tensor]) -> Result:
    """Of operands `without_gaps`."""
    return tensor.call(_NETWORK, operands, network, operands[0]._dtype, network.result.shape)
