"""Controls and counters of a device's engine."""

from __future__ import annotations

import functools
import inspect

from .._core import bind, devices
from .._core.devices import Device, DeviceLike
from .._core.graph import Graph
from .._engines.cache import CacheStats
from .._engines.cpu.engine import CPU
from .._engines.engine import EngineStats
from .._ops import arguments
from ..errors import UnsupportedOperationError


class Engine:
    """The pool, caches, threads and counters of one device. Get one from `engine`."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._engine = graph, graph.engine
        self.device: Device = devices.device_of(graph)

    def __repr__(self) -> str:
        return f"Engine({str(self.device)!r})"

    def stats(self) -> EngineStats:
        """Kernels compiled and launched, bytes moved, and bytes held by arrays."""
        with self._engine.lock:
            self._graph.drop_unused()
            return self._engine.stats()

    def plan_cache_stats(self) -> CacheStats:
        """Of the plans of contractions and `einsum` expressions."""
        with self._engine.lock:
            return self._engine.contractions.stats()

    def set_plan_cache_max_entries(self, n: int) -> None:
        """Keep at most ``n`` contraction plans, dropping the least recently used."""
        with self._engine.lock:
            self._engine.contractions.resize(arguments.count("set_plan_cache_max_entries", "n", n))

    def runtime_cache_stats(self) -> CacheStats:
        """Of all that the engine retains: plans, kernels, and the pool, which holds workspace."""
        with self._engine.lock:
            caches = [cache.stats() for cache in self._engine.caches()]
            return sum(caches, self._graph.plan_stats() + self._engine.pool.stats())

    def clear_runtime_caches(self) -> None:
        """Drop all that `runtime_cache_stats` counts. Arrays are not affected."""
        with self._engine.lock:
            self._graph.clear_plans()
            self._engine.clear_caches()
            self.reset_buffer_pool()

    def buffer_pool_stats(self) -> CacheStats:
        """Of the free memory that is kept for reuse."""
        return self._engine.pool.stats()

    def set_buffer_pool_limit_bytes(self, n: int) -> None:
        """Keep at most ``n`` bytes of free memory for reuse."""
        self._engine.pool.set_limit(arguments.count("set_buffer_pool_limit_bytes", "n", n))

    def reset_buffer_pool(self) -> None:
        """Give all free memory back to the system."""
        with self._engine.lock:
            self._graph.drop_unused()
        self._engine.pool.trim(0)

    @property
    def num_threads(self) -> int:
        """The size of the CPU's team, the calling thread included."""
        self._require_cpu("num_threads")
        return CPU.thread_count

    def set_num_threads(self, n: int) -> None:
        """Use ``n`` threads for kernels and for BLAS: the caller, and ``n - 1`` workers."""
        self._require_cpu("set_num_threads")
        CPU.set_thread_count(arguments.count("set_num_threads", "n", n, 1))

    def _require_cpu(self, op: str) -> None:
        if self._engine is not CPU:
            raise UnsupportedOperationError(op, "only the CPU has a team", device=self.device)


_engine_of = functools.cache(Engine)


def engine(device: DeviceLike | None = None) -> Engine:
    """The engine of a device, or of the default one."""
    return _engine_of(devices.destination(device)[0])


def is_compiled() -> bool:
    """Whether the hot path was compiled when the package was installed, which needs a C compiler."""
    return not inspect.isfunction(bind.bind)
