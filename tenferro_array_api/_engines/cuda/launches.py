"""Brief launches wait for each other, and a run of kernels that repeats is started as one graph.

The driver takes 4 µs for a launch. In a graph it takes 1.5, or 0.1 if no parameter has changed.

A signal handler may launch too. So launches leave the waiting list right before the driver's call,
with no call between, and scratch memory and graphs have one user at a time.
"""

from __future__ import annotations

import ctypes
from typing import Any, Final, final

from cuda.bindings import driver
from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import mypyc_attr

from ..cache import Cache
from ..fused import Kernel, Permit
from ..lifetimes import Keeper
from .context import SUCCESS, Context, checked

_MAX_ARGUMENT_BYTES: Final = 32 << 10
_LONG_PASS: Final = 512  # groups
_WAITING_GROUPS: Final = 4096  # enough work to keep the device busy while more is recorded
_SHORTEST_RUN: Final = 16  # launches, after which a run ends where its first kernel comes round
_LONGEST_RUN: Final = 64
_RUNS_BEFORE_A_GRAPH: Final = 3  # building one takes as long as they do
_MAX_GRAPHS: Final = 128
_NO_REPORT: Final = bytes(24)


@final
class _Arguments:
    """Room for a kernel's one argument, and the list of pointers that the driver wants."""

    def __init__(self, size: int) -> None:
        self.memory: Any = ctypes.create_string_buffer(size)
        self._pointers: Any = (ctypes.c_void_p * 1)(ctypes.addressof(self.memory))
        self.address: object = ctypes.addressof(self._pointers)


@final
@mypyc_attr(acyclic=True)
class _Launch:
    def __init__(self, kernel: Kernel, groups: int, given: bytes, blocks: list[object]) -> None:
        self.kernel, self.groups, self.given = kernel, groups, given
        self.blocks = blocks  # which the pool could otherwise free first


@final
class _Node:
    def __init__(self, graph: object, after: list[object], launch: _Launch) -> None:
        module = launch.kernel.handle
        self._arguments = _Arguments(len(launch.given))
        self._settings = settings = driver.CUDA_KERNEL_NODE_PARAMS()
        settings.func = checked("cuKernelGetFunction", *driver.cuKernelGetFunction(module.kernel))
        settings.gridDimY = settings.gridDimZ = settings.blockDimY = settings.blockDimZ = 1
        settings.blockDimX, settings.kernelParams = module.threads, self._arguments.address
        self._fill(launch)
        added = driver.cuGraphAddKernelNode(graph, after or None, len(after), settings)
        self.handle = checked("cuGraphAddKernelNode", *added)
        self._groups, self._given = launch.groups, launch.given

    def _fill(self, launch: _Launch) -> None:
        self._arguments.memory.raw, self._settings.gridDimX = launch.given, launch.groups

    def update(self, executable: object, launch: _Launch) -> None:
        if launch.groups != self._groups or launch.given != self._given:
            self._groups = 0  # until the driver has them
            self._fill(launch)
            status = driver.cuGraphExecKernelNodeSetParams(executable, self.handle, self._settings)
            checked("cuGraphExecKernelNodeSetParams", status[0])
            self._groups, self._given = launch.groups, launch.given


@final
@mypyc_attr(weakrefs=True)
class _Graph:
    """Of a run of kernels. It is built once that has come often enough."""

    def __init__(self, *kernels: Kernel) -> None:
        self.runs, self.is_in_use = 0, False
        self.executable: object = None
        self._nodes: list[_Node] = []

    def prepare(self, run: list[_Launch], keeper: Keeper) -> None:
        if self.executable is None:
            self._build(run, keeper)
        for place in range(len(self._nodes)):
            self._nodes[place].update(self.executable, run[place])

    def _build(self, run: list[_Launch], keeper: Keeper) -> None:
        graph = checked("cuGraphCreate", *driver.cuGraphCreate(0))
        keeper.keep(self, destroyers := [(driver.cuGraphDestroy, graph)])
        nodes: list[_Node] = []
        for launch in run:
            nodes.append(_Node(graph, [node.handle for node in nodes[-1:]], launch))
        executable = checked("cuGraphInstantiate", *driver.cuGraphInstantiate(graph, 0))
        destroyers.append((driver.cuGraphExecDestroy, executable))
        self._nodes, self.executable = nodes, executable


@final
class Launcher:
    """Its user holds a lock, and calls `submit` before anything else uses the stream."""

    def __init__(self, context: Context, stream: object) -> None:
        self._context, self._stream = context, stream
        self.graphs, self._built = Cache(_MAX_GRAPHS), Keeper()
        self._waiting: list[_Launch] = []
        self._groups = 0  # of those
        self._is_backward = False
        self._spare_arguments: list[_Arguments] = []

    def add(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Any],
        parameters: BytesWriter,
        permit: Permit | None,
    ) -> None:
        blocks = [buffer.block for buffer in buffers]
        for block in blocks:
            address: int = block[0]
            write_i64_le(parameters, address)
        # A long pass starts where the last one ended, and finds that end in the cache.
        self._is_backward ^= groups >= _LONG_PASS
        write_i64_le(parameters, int(self._is_backward))
        parameters.write(_NO_REPORT)
        launch, count = _Launch(kernel, groups, parameters.getvalue(), blocks), len(self._waiting)
        if count >= _LONGEST_RUN or (count >= _SHORTEST_RUN and self._waiting[0].kernel is kernel):
            self.submit()
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
        self._waiting.append(launch)
        self._groups += groups
        if self._groups >= _WAITING_GROUPS:
            self.submit()

    def submit_with_report(self, request: bytes) -> bool:
        """Whether a launch was waiting, whose parameters then end with that."""
        last = self._waiting[-1:]
        for launch in last:
            launch.given = launch.given[: -len(request)] + request
        self.submit()
        return bool(last)

    def submit(self) -> None:
        """A launch that the driver refuses goes on waiting."""
        if len(self._waiting) > 1:
            self._start_graph()
        while self._waiting:
            self._start_first()
        self._groups = 0

    def _start_first(self) -> None:
        spares, first = self._spare_arguments, self._waiting[:1]
        arguments = spares.pop() if spares else _Arguments(_MAX_ARGUMENT_BYTES)
        for launch in first:
            arguments.memory.raw, module = launch.given, launch.kernel.handle
            grid = (module.function, launch.groups, 1, 1, module.threads, 1, 1, 0, self._stream)
            if self._waiting[:1] == first:
                del self._waiting[0]
                status = driver.cuLaunchKernel(*grid, arguments.address, 0)[0]
                self._keep_if_refused("cuLaunchKernel", status, first)
        spares.append(arguments)

    def _start_graph(self) -> None:
        run = list(self._waiting)
        graph: _Graph = self.graphs.get(_Graph, *[launch.kernel for launch in run])
        graph.runs += 1
        if graph.runs <= _RUNS_BEFORE_A_GRAPH or graph.is_in_use:
            return
        try:
            graph.is_in_use = True
            with self._context.current():
                self.destroy_unused()
                graph.prepare(run, self._built)
                if self._waiting == run:
                    self._waiting = []
                    status = driver.cuGraphLaunch(graph.executable, self._stream)[0]
                    self._keep_if_refused("cuGraphLaunch", status, run)
        finally:
            graph.is_in_use = False

    def _keep_if_refused(self, call: str, status: object, launches: list[_Launch]) -> None:
        if status is not SUCCESS:
            self._waiting[:0] = launches
            checked(call, status)

    def destroy_unused(self) -> None:
        """The driver lets a graph that is running finish first."""
        for destroyers in self._built.release() if self._built.orphans else ():
            for destroy, handle in reversed(destroyers):
                destroy(handle)
