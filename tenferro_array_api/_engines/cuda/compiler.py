"""CUDA C to machine code. This needs NVRTC but no GPU."""

from __future__ import annotations

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions

from ..._kernels import ir
from ...errors import ProviderError
from .. import disk_cache

# For sm_90, CUDA 13.0 compiles max(max(-a, -b), -c) to a VIMNMX3 that reads b instead of -b.
TARGET = ir.Target(
    fused_multiply_add=True, native_math=True, shuffle_width=32, drops_negations=True
)
# The user's products and sums keep their own roundings, and subnormals are kept.
_OPTIONS = {"fma": False, "ftz": False, "std": "c++17"}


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
