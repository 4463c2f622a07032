"""What a processor's vector instructions can do, from LLVM's names for its features."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from ... import _settings

_Features = TypeVar("_Features", bound=dict[str, bool])

# For each value of TENFERRO_CPU_FEATURES, how the names start of the features that it leaves out.
_LEFT_OUT = {
    "all": (),
    "avx2": ("avx512", "avx10", "evex", "amx"),
    "sse4": ("avx", "evex", "amx", "fma", "f16c", "vaes", "vpclmul", "xop", "sha512", "sm3", "sm4"),
}


class VectorUnit(NamedTuple):
    size: int  # bytes
    masked_sizes: tuple[int, ...] = ()  # of the elements whose loads and stores can leave out lanes
    scattered_sizes: tuple[int, ...] = ()  # and of those that can also have an address each
    has_quick_masks: bool = False  # AVX2's masked stores take tens of cycles on some processors


def allowed(features: _Features) -> _Features:
    """Turns off those that the user has ruled out."""
    left_out = _LEFT_OUT[_settings.cpu_features()]
    features.update({name: False for name in features if name.startswith(left_out)})
    return features


def vector_unit(features: Mapping[str, bool]) -> VectorUnit:
    if features.get("avx512bw"):
        return VectorUnit(64, (1, 2, 4, 8), (4, 8), has_quick_masks=True)
    return VectorUnit(32, (4, 8)) if features.get("avx2") else VectorUnit(16)
