"""Sessions and synchronisation."""

from __future__ import annotations

import contextvars
import functools
import importlib
import inspect
from types import ModuleType
from typing import Any, Self

from .._array import Array
from .._core import devices, tensor
from .._core.devices import Device, DeviceLike
from .._engines import watching
from ..errors import DTypeError, SessionClosedError

_PACKAGE = __name__.partition(".")[0]


class _Bound:
    """A namespace whose functions run with a session's device as the default."""

    def __init__(self, session: Session, module: ModuleType) -> None:
        self._session, self._module = session, module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in (
            "__array_namespace_info__",
            "__array_api_version__",
        ):
            raise AttributeError(name)
        if name == "runtime":
            raise AttributeError("a session gives no access to its engine")
        self._session._require_open(name)
        found = getattr(self._module, name)
        if isinstance(found, ModuleType) and name != "errors":
            return _Bound(self._session, found)
        if not inspect.isfunction(found):
            return found

        @functools.wraps(found)
        def bound(*args: Any, **kwargs: Any) -> Any:
            self._session._require_open(name)
            context = contextvars.copy_context()
            context.run(devices.session_graph.set, self._session.device._graph)
            return context.run(found, *args, **kwargs)

        return bound


class Session(_Bound):
    """The namespace's functions, bound to one device for the length of a ``with`` block."""

    def __init__(self, device: Device) -> None:
        super().__init__(self, importlib.import_module(_PACKAGE))
        self.device = device
        self._token: Any = None
        self._is_closed = False

    def _require_open(self, op: str) -> None:
        if self._is_closed:
            raise SessionClosedError(op, "the session's block has ended", device=self.device)

    def __enter__(self) -> Self:
        self._require_open("session")
        if self._token is not None:
            raise SessionClosedError("session", "a session is entered once; make another to nest")
        self._token = devices.session_graph.set(self.device._graph)
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        devices.session_graph.reset(self._token)

    def __repr__(self) -> str:
        return f"Session({str(self.device)!r})"


def session(device: DeviceLike | None = None) -> Session:
    """A context manager that makes ``device`` the default in this thread or task.

    >>> with session("cpu") as s:
    ...     s.add(s.ones(3), 1)
    Array([2., 2., 2.], dtype=float64, device='cpu')
    """
    return Session(devices.device_of(devices.destination(device)[0]))


def synchronize(*arrays: Array) -> None:
    """Compute these arrays and wait for them. This is for timing; results never depend on it.

    With no arrays, wait for the work that has already started on every device.
    """
    for x in arrays:
        if not isinstance(x, Array):
            raise DTypeError("synchronize", f"expected arrays, got {type(x).__name__}")
    tensor.synchronize(arrays)
    for graph in [] if arrays else devices.opened():
        with watching.timing("wait", graph.engine.name):
            graph.engine.synchronize()
