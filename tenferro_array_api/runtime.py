"""The pools, caches, threads and counters of each device."""

from ._engines.cache import CacheStats
from ._engines.engine import EngineStats
from ._extensions.runtime import Engine, engine

__all__ = ["CacheStats", "Engine", "EngineStats", "engine"]
