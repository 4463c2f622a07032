"""The environment variables, each read in one place."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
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


def webgpu_features() -> str:
    return _choice("TENFERRO_WEBGPU_FEATURES", "all", "core", "no-float64", "no-int64")


def cpu_features() -> str:
    return _choice("TENFERRO_CPU_FEATURES", "all", "avx2", "sse4")


def thread_count() -> int:
    if chosen := os.environ.get("TENFERRO_NUM_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InvalidArgumentError(
                "TENFERRO_NUM_THREADS", f"expected a positive integer, got {chosen!r}"
            )
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *core_quotas(Path("/"))]
    # OpenMP allows a list, one count for each level of nesting.
    openmp = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min([*limits, int(openmp)] if openmp.isdecimal() else limits))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""


def core_quotas(root: Path) -> Iterator[int]:
    """The cores' worth of time that Linux grants this process's control group and those above it."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        controllers, _, name = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 has one tree for all controllers. In a container only the top may exist.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            words = " ".join(_text(folder / file) for file in files).split()
            if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
                yield math.ceil(int(words[0]) / int(words[1]))


def cache_directory() -> Path:
    import platformdirs

    chosen = os.environ.get("TENFERRO_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("tenferro-array-api")
