"""Nested tuples, lists and dicts, as a flat list of their leaves. None is an empty branch."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, Final

from ..errors import InvalidArgumentError

_MAX_DEPTH: Final = 64


def mapped(function: Callable[[Any], Any], tree: Any, depth: int = 0) -> Any:
    """A tree of the same containers, with the function's result for each leaf."""
    if depth > _MAX_DEPTH:
        raise InvalidArgumentError("gradient", f"containers are nested over {_MAX_DEPTH} deep")
    if isinstance(tree, dict):
        filled = copy.copy(tree)
        for key, branch in tree.items():
            filled[key] = mapped(function, branch, depth + 1)
        return filled
    if isinstance(tree, (tuple, list)):
        return _sequence(type(tree), [mapped(function, branch, depth + 1) for branch in tree])
    return None if tree is None else function(tree)


def _sequence(kind: Any, items: list[Any]) -> Any:
    """A plain tuple if its class needs more than the items, as SciPy's results do."""
    try:
        return kind._make(items) if kind is not tuple and hasattr(kind, "_make") else kind(items)
    except TypeError:
        return tuple(items)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found


def outline(tree: Any) -> Any:
    """Its containers alone, so that its arrays are free to die."""
    return mapped(lambda _: ..., tree)


def rebuilt(tree: Any, new_leaves: Iterable[Any]) -> Any:
    each = iter(new_leaves)
    return mapped(lambda _: next(each), tree)


def matching(op: str, what: str, model: Any, given: Any) -> list[Any]:
    """What ``given`` has in the place of each leaf of ``model``. None fills a whole branch."""
    if not isinstance(model, dict | tuple | list) or given is None:
        return [given] * len(leaves(model))
    if isinstance(model, dict) and isinstance(given, dict) and model.keys() == given.keys():
        pairs: Iterable[Any] = [(model[key], given[key]) for key in model]
    elif isinstance(model, dict) or not isinstance(given, tuple | list) or len(model) != len(given):
        message = f"{what} must be nested as {outline(model)}, got {outline(given)}"
        raise InvalidArgumentError(op, message.replace("Ellipsis", "*"))
    else:
        pairs = zip(model, given)
    return [leaf for pair in pairs for leaf in matching(op, what, *pair)]
