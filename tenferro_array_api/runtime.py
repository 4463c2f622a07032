"""The pools, caches, threads and counters of each device."""

from ._engines.cache import CacheStats
from ._engines.engine import EngineStats
from ._extensions.profile_report import ProfileRow
from ._extensions.runtime import Engine, engine, is_compiled

__all__ = ["CacheStats", "Engine", "EngineStats", "ProfileRow", "engine", "is_compiled"]
