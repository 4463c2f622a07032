"""Derivatives of Python functions of arrays, and of nested tuples, lists and dicts of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._array import Array
from .._gradients import leaves, modes, rules, trees  # noqa: F401
from .._gradients.modes import Recording
from .._ops import arguments, creation, views
from .._standard.manipulation import stack
from ..errors import DTypeError, InvalidArgumentError, ShapeError

_Function = Callable[..., Any]
_Places = int | Sequence[int]


class _Flat:
    """A function of trees, as one from a list of arrays to another. It keeps what else that gave."""

    def __init__(self, op: str, function: _Function, primals: Any, has_aux: object) -> None:
        self._op, self._function = op, arguments.function(op, function)
        self._has_aux = arguments.flag(op, "has_aux", has_aux)
        self.inputs, self.of_inputs = leaves.inputs(op, primals), trees.outline(primals)
        self.of_outputs = self.aux = None

    def __call__(self, inputs: list[Any]) -> list[Any]:
        found = self._function(*trees.rebuilt(self.of_inputs, inputs))
        if self._has_aux:
            if not (isinstance(found, tuple | list) and len(found) == 2):
                message = f"with has_aux the function must give a pair, got {type(found).__name__}"
                raise InvalidArgumentError(self._op, message)
            found, self.aux = found
        self.of_outputs = trees.outline(found)
        return [leaves.as_array(self._op, y) for y in trees.leaves(found)]

    def with_aux(self, *results: Any) -> Any:
        results += (self.aux,) * self._has_aux
        return results if len(results) > 1 else results[0]


def _bound(op: str, function: _Function, argnums: _Places, args: Any, kwargs: Any) -> Any:
    """As a function of the chosen arguments alone, and then those."""
    places = arguments.integers(op, "argnums", argnums)
    if not all(-len(args) <= place < len(args) for place in places):
        message = f"argnums is {argnums}, but the call has {len(args)} positional arguments"
        raise InvalidArgumentError(op, message)
    places = tuple(place % len(args) for place in places)
    if len(set(places)) < len(places):
        raise InvalidArgumentError(op, f"argnums {argnums} names an argument twice")

    def of_chosen(*chosen: Any) -> Any:
        new = dict(zip(places, chosen))
        return function(*[new.get(place, old) for place, old in enumerate(args)], **kwargs)

    return of_chosen, tuple(args[place] for place in places)


def _as_asked(argnums: _Places, by_argument: tuple[Any, ...]) -> Any:
    is_many = isinstance(argnums, Sequence) or bool(getattr(argnums, "shape", ()))
    return by_argument if is_many else by_argument[0]


def _like(op: str, function: _Function, derivative: _Function) -> _Function:
    """It has the function's name and signature, but none of the attributes that it may have."""
    return functools.update_wrapper(derivative, arguments.function(op, function), updated=())


def _require_loss(op: str, flat: _Flat, outputs: list[Array]) -> None:
    if flat.of_outputs is not ...:
        kind = type(flat.of_outputs).__name__
        raise DTypeError(op, f"the function must give one real number, got a {kind}; see has_aux")
    if outputs[0].ndim:
        message = f"the function must give a 0-d array, got shape {outputs[0].shape}; see jacobian"
        raise ShapeError(op, message)
    if outputs[0].dtype.kind == "c":
        raise DTypeError(op, "the function must give a real number; take real() or abs() of it")


def _value_and_grad(op: str, function: _Function, argnums: _Places, has_aux: bool) -> _Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        flat = _Flat(op, *_bound(op, function, argnums, args, kwargs), has_aux)  # type: ignore[call-arg]
        recording = Recording(flat, flat.inputs)
        _require_loss(op, flat, recording.outputs)
        (value,) = recording.outputs
        found = recording.pull(None, is_last=True)
        return flat.with_aux(value), _as_asked(argnums, trees.rebuilt(flat.of_inputs, found))

    return call


def value_and_grad(fun: _Function, argnums: _Places = 0, has_aux: bool = False) -> _Function:
    """As `grad`, but the new function gives ``(value, gradient)``, or ``((value, aux), gradient)``.

    >>> value, slope = value_and_grad(lambda x: x**3)(2.0)
    >>> float(value), float(slope)
    (8.0, 12.0)
    """
    return _like("value_and_grad", fun, _value_and_grad("value_and_grad", fun, argnums, has_aux))


def grad(fun: _Function, argnums: _Places = 0, has_aux: bool = False) -> _Function:
    """The gradient of a function that gives one real number, in the arguments at ``argnums``.

    With ``has_aux`` the function gives ``(value, aux)``, and the new one ``(gradient, aux)``. For a
    complex argument, ``z - step * gradient`` descends.

    >>> grad(lambda p: p["a"] * p["b"] ** 2)({"a": 2.0, "b": 3.0})["b"].item()
    12.0
    """
    both = _value_and_grad("grad", fun, argnums, has_aux)

    def call(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return _like("grad", fun, call)


def vjp(fun: _Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """``fun(*primals)``, a function from its cotangent to a tuple of theirs, and any ``aux``.

    That function applies the conjugate transpose of the Jacobian, and may be called many times.

    >>> _, pull = vjp(lambda a, b: a * b, 2.0, 3.0)
    >>> [float(x) for x in pull(1.0)]
    [3.0, 2.0]
    """
    flat = _Flat("vjp", fun, primals, has_aux)
    recording, of_inputs, of_outputs = Recording(flat, flat.inputs), flat.of_inputs, flat.of_outputs
    outputs, recording.outputs = recording.outputs, list(map(modes.form_of, recording.outputs))

    def pull(cotangent: Any) -> tuple[Any, ...]:
        given = leaves.directions("vjp", "the cotangents", of_outputs, cotangent, recording.outputs)
        return trees.rebuilt(of_inputs, recording.pull(given))

    return flat.with_aux(trees.rebuilt(of_outputs, outputs), pull)


def jvp(
    fun: _Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """``fun(*primals)``, its derivative along the tangents, and any ``aux``. It keeps no history.

    >>> [float(x) for x in jvp(lambda a, b: a * b, (2.0, 3.0), (1.0, 0.0))]
    [6.0, 3.0]
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise DTypeError(
            "jvp", "primals and tangents must be tuples, with an item for each argument"
        )
    flat = _Flat("jvp", fun, primals, has_aux)
    given = leaves.directions("jvp", "the tangents", primals, tangents, flat.inputs)
    found = modes.pushed(flat, flat.inputs, given)
    return flat.with_aux(*[trees.rebuilt(flat.of_outputs, one) for one in found])


def _images(apply: _Function, sources: list[Array], targets: list[Array]) -> list[list[Array]]:
    """By source and by target: what a linear map makes of each unit vector, stacked in front."""
    blocks = []
    for place, x in enumerate(sources):
        numbers = views.reshape(creation.iota(creation.beside(x), x.size), x.shape)
        rows = [
            apply(
                [None] * place
                + [(numbers == n).astype(x.dtype)]
                + [None] * len(sources[place + 1 :])
            )
            for n in range(x.size)
        ]
        blocks.append(
            [
                stack([row[n] for row in rows]) if rows else y[None][:0]
                for n, y in enumerate(targets)
            ]
        )
    return blocks


def _jacobian_blocks(op: str, flat: _Flat, holomorphic: bool) -> list[list[Array]]:
    """By output and by input. It takes a pass for each element on the side that has fewer."""
    recording = Recording(flat, flat.inputs)
    xs, ys = flat.inputs, recording.outputs
    takes_complex, gives_complex = (any(x.dtype.kind == "c" for x in side) for side in (xs, ys))
    if takes_complex and gives_complex and not holomorphic:
        message = "complex outputs of complex inputs need holomorphic=True, or their parts taken"
        raise DTypeError(op, message)
    is_tall = sum(x.size for x in xs) < sum(y.size for y in ys)
    if gives_complex or (is_tall and not takes_complex):
        columns = _images(recording.push, xs, ys)
        blocks = [[views.move_axis(one[n], 0, -1) for one in columns] for n in range(len(ys))]
    else:
        blocks = _images(recording.pull, ys, xs)
    return [
        [_as_result(block, y.shape + x.shape) for block, x in zip(row, xs)]
        for row, y in zip(blocks, ys)
    ]


def _as_result(block: Array, shape: tuple[int, ...]) -> Array:
    return views.reshape(block, shape) if shape else block.reshape(-1)[0]


def _jacobian(
    op: str, fun: _Function, argnums: _Places, has_aux: bool, holomorphic: bool
) -> _Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        flat = _Flat(op, *_bound(op, fun, argnums, args, kwargs), has_aux)  # type: ignore[call-arg]
        blocks = _jacobian_blocks(op, flat, arguments.flag(op, "holomorphic", holomorphic))
        rows = [_as_asked(argnums, trees.rebuilt(flat.of_inputs, row)) for row in blocks]
        return flat.with_aux(trees.rebuilt(flat.of_outputs, rows))

    return _like(op, fun, call)


def jacobian(
    fun: _Function, argnums: _Places = 0, has_aux: bool = False, holomorphic: bool = False
) -> _Function:
    """The derivative of each output in each input, with the output's axes and then the input's.

    The function runs once. For a real output of a complex input each row is its `grad`. If both are
    complex, ``holomorphic`` must promise that the complex derivative exists.

    >>> jacobian(lambda x: x * x[0])(xp.arange(1.0, 3.0)).tolist()
    [[2.0, 0.0], [2.0, 1.0]]
    """
    return _jacobian("jacobian", fun, argnums, has_aux, holomorphic)


def hessian(fun: _Function, argnums: _Places = 0, has_aux: bool = False) -> _Function:
    """The Jacobian of the Jacobian, in real arguments.

    >>> hessian(lambda a, b: a * b**2, argnums=(0, 1))(2.0, 3.0)[0][1].item()
    6.0
    """
    first = _jacobian("hessian", fun, argnums, has_aux, False)
    return _jacobian("hessian", first, argnums, has_aux, False)
