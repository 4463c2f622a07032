"""Devices: their names, their engines, and which one is the default."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import importlib
import re
import threading
from typing import Any, TypeAlias

from .. import _settings
from .._engines.cpu.engine import CPU as _CPU_ENGINE
from .._engines.engine import Engine
from .._engines.threads import started
from ..errors import DeviceUnavailableError, InvalidArgumentError
from .graph import Graph

_INSTALL = {
    "cuda": 'pip install "tenferro-array-api[cuda13]" (or [cuda12])',
    "webgpu": 'pip install "tenferro-array-api[webgpu]"',
}


class Device:
    """A device, which equals its name. Get one from an array or the inspection API."""

    __slots__ = ("_graph",)

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @property
    def description(self) -> str:
        """The hardware, in words."""
        return self._graph.engine.description

    def __str__(self) -> str:
        return self._graph.engine.name

    def __repr__(self) -> str:
        return f"Device({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, Device | str) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_device, (str(self),)


DeviceLike: TypeAlias = Device | str

HOST = Graph(_CPU_ENGINE)
session_graph: contextvars.ContextVar[Graph | None] = contextvars.ContextVar("device", default=None)
_graphs = {"cpu": HOST}
_opening = threading.RLock()  # taken on a thread of its own, which no signal handler interrupts
device_of = functools.cache(Device)


def _backend(kind: str) -> Any:
    try:
        return importlib.import_module(f"{__package__.rpartition('.')[0]}._engines.{kind}.engine")
    except ImportError as error:
        message = f"{kind} needs more packages ({error}); run {_INSTALL[kind]}"
        raise DeviceUnavailableError("device", message, device=kind) from None


@functools.cache
def _count(kind: str) -> int:
    with _opening:
        return int(_backend(kind).device_count())


def graph_for(device: Any) -> Graph:
    """Of a `Device` or a name. Opens the device on first use."""
    if isinstance(device, Device):
        return device._graph
    if isinstance(device, str) and device in _graphs:
        return _graphs[device]
    match = isinstance(device, str) and re.fullmatch(r"(cuda|webgpu)(?::([0-9]{1,4}))?", device)
    if not match:
        message = f'expected "cpu", "cuda[:n]", "webgpu[:n]" or a Device, got {device!r}'
        raise InvalidArgumentError("device", message)
    graph: Graph = started(_open, match[1], int(match[2] or 0)).result()
    return _graphs.setdefault(device, graph)


def _open(kind: str, number: int) -> Graph:
    name = f"{kind}:{number}"
    with _opening:
        if name not in _graphs:
            backend = _backend(kind)
            if number >= (count := _count(kind)):
                message = f"{name} does not exist; {count} found. {backend.REQUIREMENT}"
                raise DeviceUnavailableError("device", message, device=name)
            engine: Engine = backend.open_device(number)
            _graphs.setdefault(name, Graph(engine))
        return _graphs[name]


def named(name: DeviceLike) -> Device:
    return device_of(graph_for(name))


def _unpickle_device(name: str) -> Device:
    return named(name)


# Pickles name it by the package, so that the modules are free to change.
_unpickle_device.__module__ = __package__.partition(".")[0]


@functools.cache
def _process_default() -> Graph:
    return graph_for(_settings.default_device_name())


def destination(device: Any) -> tuple[Graph, bool]:
    """Where an array made with this ``device`` argument goes, and whether that places it."""
    if device is not None:
        return graph_for(device), True
    chosen = session_graph.get()
    return (_process_default(), False) if chosen is None else (chosen, True)


def available() -> tuple[Device, ...]:
    found = [device_of(HOST)]
    for kind in _INSTALL:
        with contextlib.suppress(DeviceUnavailableError):
            for number in range(started(_count, kind).result()):
                with contextlib.suppress(DeviceUnavailableError):
                    found.append(named(f"{kind}:{number}"))
    return tuple(found)


def opened() -> list[Graph]:
    return list(dict.fromkeys(list(_graphs.values())))
