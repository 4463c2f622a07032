"""Cleaning up after dead objects without `__del__`.

A KeyboardInterrupt that is raised inside a finalizer written in Python is dropped, and leaves the
finalizer half done. So our weak references call back only C functions, which note the death.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Callable
from typing import Any

from ..errors import TenferroError

_add_pending_call = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.py_object, ctypes.py_object
)(("Py_AddPendingCall", ctypes.pythonapi))


def keep_forever(thing: Any) -> Any:
    """For what native code may still use while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


class _Pending:
    """`PyObject_IsTrue` has the signature of a pending call, so a truth test makes the call."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def __bool__(self) -> bool:
        # The code that happens to be running did not ask; a failed device tells its next user.
        with contextlib.suppress(TenferroError):
            self._function()
        return False


def soon(function: Callable[[], None]) -> Callable[[Any], object]:
    """A callback for weak references, after which the main thread calls ``function``.

    It does so as it would call a signal handler, so an interrupt propagates. The main thread may be
    blocked, so this makes cleaning up prompt but cannot be the only way to it.
    """
    truth = ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p)
    return functools.partial(_add_pending_call, truth, keep_forever(_Pending(function)))


class Handle:
    """Stands for a resource that a `Keeper` holds."""

    __slots__ = ("__weakref__",)


class Keeper:
    """Holds each resource until its owner has died and `release` is called. It needs no lock.

    ``on_death`` is a callback for weak references that is written in C.
    """

    def __init__(self, on_death: Callable[[Any], object] | None = None) -> None:
        self._kept: dict[weakref.ref[Any], tuple[Any, weakref.ref[Any]]] = {}
        self._on_death = on_death
        self.orphans: set[weakref.ref[Any]] = set()

    def keep(self, owner: Any, resource: Any) -> Any:
        """Gives the owner back."""
        alarm = weakref.ref(owner, self._on_death)  # the older reference calls back last
        self._kept[weakref.ref(owner, self.orphans.add)] = resource, alarm
        return owner

    def __getitem__(self, owner: Any) -> Any:
        return self._kept[weakref.ref(owner)][0]

    def release(self, prepare: Callable[[], object] = lambda: None) -> list[Any]:
        """The resources whose owners are dead. If there are any, ``prepare`` is called first."""
        if dead := list(self.orphans):
            prepare()
        found = [self._kept.pop(owner, None) for owner in dead]
        self.orphans.difference_update(dead)
        return [entry[0] for entry in found if entry is not None]
