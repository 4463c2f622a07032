"""Acts on another library as soon as the program has imported it, without importing it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_Action = Callable[[Any], None]


def _act(action: _Action, module: ModuleType) -> None:
    with contextlib.suppress(AttributeError):  # a release that lacks a name must still import
        action(module)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, action: _Action) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _act(self._action, module)


class _Finder:
    def __init__(self, actions: Mapping[str, _Action]) -> None:
        self._actions = actions

    def find_spec(
        self, name: str, path: Any, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self._actions[name])
        return spec


def when_imported(actions: Mapping[str, _Action]) -> None:
    """Calls each action with the module of its name: now, or when that has been imported."""
    sys.meta_path.insert(0, _Finder(actions))
    for name, action in actions.items():
        if module := sys.modules.get(name):
            _act(action, module)
