"""Control over how a part of a program is differentiated."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any

from .._array import Array
from .._core.levels import Hiding
from .._gradients import leaves, recorder, trees
from .._gradients.linear import Adjoint, Call, Linear
from .._gradients.modes import Mode, Recording, Reverse, Segment, form_of, handed_out
from .._gradients.steps import Made
from .._ops import arguments, elementwise, reductions
from ..errors import InvalidArgumentError, MissingDerivativeError

_Function = Callable[..., Any]


def _copied(tree: Any) -> Any:
    return trees.mapped(lambda x: elementwise.copy(x) if isinstance(x, Array) else x, tree)


def _arrays(tree: Any) -> list[Any]:
    return [x for x in trees.leaves(tree) if isinstance(x, Array)]


def _with_arrays(tree: Any, arrays: list[Any]) -> Any:
    each = iter(arrays)
    return trees.mapped(lambda x: next(each) if isinstance(x, Array) else x, tree)


def _kept(call: Call, tree: Any) -> Any:
    return _with_arrays(tree, [call.keep(x) for x in _arrays(tree)])


def _is_followed_inside(level: Mode, tree: Any) -> bool:
    """By a derivative that opened later. The tree's arrays are whole copies."""
    return any(other.number > level.number for other in recorder.levels_of(_arrays(tree)))


def stop_gradient(x: Any, /) -> Any:
    """A copy that counts as a constant, of an array or of those in nested tuples, lists and dicts.

    >>> float(xp.grad(lambda x: x * stop_gradient(x))(3.0))
    3.0
    """
    for leaf in trees.leaves(x):
        leaves.require_leaf("stop_gradient", leaf)
    with Hiding():
        return _copied(x)


def _signature(function: _Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # one that is written in C may have none
        return None


class custom_vjp:
    """A function whose derivative is given by `defvjp`. Forward mode transposes that.

    The arguments at ``nondiff_argnums`` may be anything, and the rule gives no derivative for them.
    It gets copies of the others.

    >>> clipped = custom_vjp(lambda x: x)
    >>> clipped.defvjp(lambda x: (x, None), lambda _, g: (g.clip(-1, 1),))
    >>> float(xp.grad(lambda x: 5 * clipped(x))(3.0))
    1.0
    """

    def __init__(self, fun: _Function, nondiff_argnums: Sequence[int] = ()) -> None:
        self._function = arguments.function("custom_vjp", fun)
        self._fixed = sorted(arguments.integers("custom_vjp", "nondiff_argnums", nondiff_argnums))
        if self._fixed and self._fixed[0] < 0:
            raise InvalidArgumentError("custom_vjp", "nondiff_argnums must not be negative")
        self._signature = _signature(fun)
        self._rule: tuple[_Function, _Function] | None = None
        functools.update_wrapper(self, fun, updated=())

    def defvjp(self, fwd: _Function, bwd: _Function) -> None:
        """``fwd(*args)`` gives ``(output, residuals)``, and ``bwd(residuals, cotangent)`` a tuple.

        That has a cotangent, or None, for each argument. Those at ``nondiff_argnums`` have none,
        and come first among the arguments of ``bwd``. Keywords and defaults count by position.
        """
        self._rule = arguments.function("defvjp", fwd), arguments.function("defvjp", bwd)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._by_position(args, kwargs)
        free = _copied(tuple(x for place, x in enumerate(args) if place not in self._fixed))
        levels = recorder.levels_of(_arrays(free))
        if not levels:
            return self._function(*self._with_free(args, free), **kwargs)
        if self._rule is None:
            raise MissingDerivativeError("custom_vjp", "call defvjp before differentiating it")
        return self._derived(levels[-1], self._rule, args, kwargs, free)

    def _by_position(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """So that the rule sees the same arguments however they were given."""
        if self._signature is None:
            return args, kwargs
        bound = self._signature.bind(*args, **kwargs)
        named = bound.kwargs
        if inspect.isfunction(self._function):  # a rule for a ufunc does not expect its `out`
            bound.apply_defaults()
        return bound.args, {name: x for name, x in bound.kwargs.items() if name in named}

    def _with_free(self, args: Any, free: Any) -> list[Any]:
        each = iter(free)
        return [x if place in self._fixed else next(each) for place, x in enumerate(args)]

    def _derived(self, level: Mode, rule: Any, args: Any, kwargs: Any, free: Any) -> Any:
        """What it reads beside its arguments stays in sight, and is differentiated as usual."""
        with Hiding(level):
            given = self._with_free(args, _copied(free))
        found = rule[0](*given, **kwargs)
        if not (isinstance(found, tuple | list) and len(found) == 2):
            raise InvalidArgumentError("custom_vjp", "fwd must give a pair: output and residuals")
        output = _copied(trees.mapped(functools.partial(leaves.as_array, "custom_vjp"), found[0]))
        if _is_followed_inside(level, output):
            message = "it reads a value of an inner derivative; pass that as an argument"
            raise MissingDerivativeError("custom_vjp", message)
        with Hiding(level):
            results = _copied(output)
        operands = _arrays(free) + _arrays(output)

        def make(call: Call, *_: Any) -> Linear:
            fixed = [x for place, x in enumerate(args) if place in self._fixed]
            fixed = [call.keep(x) if isinstance(x, Array) else x for x in fixed]
            return _given_adjoint(rule[1], fixed, _kept(call, found[1]), free, output)

        recorder.record(level, operands, _arrays(results), make, ())
        return results


def _given_adjoint(
    backward: _Function, fixed: Any, residuals: Any, free: Any, output: Any
) -> Linear:
    """For the arrays among the arguments, and then for those of the output, which it passes on."""
    free, output = (_with_arrays(t, [*map(form_of, _arrays(t))]) for t in (free, output))

    def pull(*cotangents: Any) -> list[Any]:
        given = [handed_out(g, y) for g, y in zip(cotangents, _arrays(output))]
        first = [_copied(x) if isinstance(x, Array) else x for x in fixed]
        found = backward(*first, _copied(residuals), trees.rebuilt(output, given))
        terms = trees.matching("custom_vjp", "the results of bwd", free, found)
        terms = [term for term, x in zip(terms, trees.leaves(free)) if isinstance(x, Array)]
        likes = _arrays(free)
        return [
            *_copied(leaves.directions("custom_vjp", "the results of bwd", likes, terms, likes)),
            *cotangents,
        ]

    return Adjoint(pull)


def checkpoint(fun: _Function) -> _Function:
    """The same function, of which a backward pass keeps only the inputs, and runs it again.

    It gets copies of its arguments, and must give the same result when it is run again.

    >>> float(xp.grad(checkpoint(lambda x: x * x))(3.0))
    6.0
    """

    @functools.wraps(arguments.function("checkpoint", fun), updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        private = _copied((args, kwargs))

        def run() -> Any:
            own_args, own_kwargs = _copied(private)
            return fun(*own_args, **own_kwargs)

        levels = recorder.levels_of(_arrays(private))
        if levels and isinstance(levels[-1], Reverse):
            return _checkpointed(levels[-1], run)
        return run()

    return call


def _checkpointed(level: Reverse, run: Callable[[], Any]) -> Any:
    outer, segment, thread = level.segment(), Segment(), threading.get_ident()
    count = len(level.steps)
    try:
        level.segments[thread] = segment
        output = _copied(run())
    finally:
        level.segments[thread] = outer
    is_replaced = (level.variable_of(x._storage) is not old for old, x in segment.inputs.items())
    if segment.changed - segment.made or any(is_replaced):
        message = "the function wrote a differentiated array that is not its own; return it instead"
        raise InvalidArgumentError("checkpoint", message)
    if any(not segment.made.isdisjoint(step.targets) for step in level.steps[count:]):
        raise InvalidArgumentError("checkpoint", "another thread wrote an array of the function's")
    inputs = list(segment.inputs.values())
    if outer is not None:
        outer.made.update(segment.made)
    message = "a value left the function other than as its result, and has no derivative"
    leaked = recorder.Missing("checkpoint", message)
    level.take(Made([level.slot_of(x) for x in inputs], [*segment.made], leaked, None))
    if _is_followed_inside(level, output):
        return run()  # that one's backward pass reads the steps, so this level needs them too
    with Hiding(level):
        results = _copied(output)

    def make(call: Call, *_: Any) -> Linear:
        expected = _kept(call, call.results)
        return Adjoint(functools.partial(_pull_again, run, level.second_runs, inputs, expected))

    recorder.record(level, inputs, _arrays(results), make, ())
    return results


def _pull_again(
    run: Callable[[], Any], lock: Any, inputs: list[Any], expected: list[Any], *cotangents: Any
) -> list[Any]:
    with lock:
        recording = Recording(lambda _: _arrays(run()), [], inputs)
    if not recording.reads_every_input():
        message = (
            "the function read other arrays when it was run again; pass a loop's variables "
            "as arguments, and do its work in the thread that calls it"
        )
        raise InvalidArgumentError("checkpoint", message)
    found, recording.outputs = recording.outputs, []
    if len(found) != len(expected) or any(map(_differ, found, expected)):
        message = (
            "the function gave another result when it was run again; it must draw no random "
            "numbers, and the arrays that it reads must not change"
        )
        raise InvalidArgumentError("checkpoint", message)
    return recording.pull(list(cotangents), True)


def _differ(a: Array, b: Array) -> bool:
    return a.shape != b.shape or reductions.any_true((a != b) & ((a == a) | (b == b)))
