"""The environment variables, each read in one place."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import InvalidArgumentError


def _choice(variable: str, *allowed: str) -> str:
    value = os.environ.get(variable) or allowed[0]
    if value not in allowed:
        raise InvalidArgumentError(variable, f"expected one of {allowed}, got {value!r}")
    return value


FUSION = _choice("TENFERRO_FUSION", "auto", "always", "off")


def default_device_name() -> str:
    return os.environ.get("TENFERRO_DEVICE") or "cpu"


def webgpu_core_only() -> bool:
    return _choice("TENFERRO_WEBGPU_FEATURES", "all", "core") == "core"


def cpu_features() -> str:
    return _choice("TENFERRO_CPU_FEATURES", "all", "avx2", "sse4")


def thread_count() -> int:
    if chosen := os.environ.get("TENFERRO_NUM_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InvalidArgumentError(
                "TENFERRO_NUM_THREADS", f"expected a positive integer, got {chosen!r}"
            )
        return int(chosen)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP allows a list, one count for each level of nesting.
    openmp = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(usable or 1, int(openmp)) if openmp.isdecimal() else usable or 1)


def cache_directory() -> Path:
    import platformdirs

    chosen = os.environ.get("TENFERRO_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("tenferro-array-api")
