"""CUDA C to machine code. This needs NVRTC but no GPU."""

from __future__ import annotations

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions

from ..._kernels import ir
from ...errors import DeviceUnavailableError, ProviderError
from .. import disk_cache

# For sm_90, CUDA 13.0 compiles max(max(-a, -b), -c) to a VIMNMX3 that reads b instead of -b.
TARGET = ir.Target(
    fused_multiply_add=True,
    native_math=True,
    shuffle_width=32,
    drops_negations=True,
    has_votes=True,
    converts_halves=True,
    groups_cooperate=True,
)
# The user's products and sums keep their own roundings, and subnormals are kept.
_OPTIONS = {"fma": False, "ftz": False, "std": "c++17"}
_OLDEST_FOR_CUDA_12 = 50


def require_support(device: str, capability: int) -> None:
    """Refuse a card, of compute capability 9.0 for 90, that this NVRTC cannot compile for."""
    try:
        supported, version = nvrtc.nvrtcGetSupportedArchs()[1], nvrtc.nvrtcVersion()[1:]
    except (OSError, RuntimeError) as error:
        message = f'NVRTC is missing ({error}); run pip install "tenferro-array-api[cuda13]" (or [cuda12])'
        raise DeviceUnavailableError("device", message, device=device) from None
    if capability in supported:
        return
    if capability < _OLDEST_FOR_CUDA_12:
        advice = "neither the cuda12 nor the cuda13 extra supports so old a card"
    elif capability < min(supported):
        advice = 'in place of the cuda13 extra, run pip install "tenferro-array-api[cuda12]"'
    else:
        advice = 'run pip install --upgrade "tenferro-array-api[cuda13]" nvidia-cuda-nvrtc'
    message = (
        f"NVRTC {version[0]}.{version[1]} cannot compile for {device} (sm_{capability}); {advice}"
    )
    raise DeviceUnavailableError("device", message, device=device)


def cubin(source: str, architecture: str) -> bytes:
    def build() -> bytes:
        try:
            program = Program(source, "c++", ProgramOptions(arch=architecture, **_OPTIONS))
            return bytes(program.compile("cubin").code)
        except Exception as error:
            raise ProviderError(
                "compile", str(error), library="NVRTC", call="nvrtcCompileProgram"
            ) from error

    version = str(nvrtc.nvrtcVersion()[1:])
    return disk_cache.compiled(build, source, str(_OPTIONS), version, architecture)
