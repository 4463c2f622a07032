"""LLVM IR to machine code for this processor."""

from __future__ import annotations

import ctypes
import functools
import itertools
import platform
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from .. import disk_cache

_FEATURES = llvm.get_host_cpu_features()
VECTOR_BYTES = 64 if _FEATURES.get("avx512bw") else 32 if _FEATURES.get("avx2") else 16
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
HAS_FUSED_MULTIPLY_ADD = not IS_X86 or bool(_FEATURES.get("fma"))
_PROCESSOR = llvm.get_host_cpu_name(), _FEATURES.flatten()
_library_numbers = itertools.count()


class Code(NamedTuple):
    symbols: Any  # addresses by name, valid while this is referenced
    size: int


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = llvm.Target.from_default_triple()
    return host.create_target_machine(*_PROCESSOR, opt=2, reloc="pic", codemodel="small", jit=True)


def keep_forever(thing: Any) -> Any:
    """For what worker threads may still use while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


@functools.cache
def _tools() -> tuple[Any, Any]:
    return _machine(), keep_forever(llvm.create_lljit_compiler(_machine(), use_jit_link=True))


def _object_code(source: str) -> bytes:
    machine = _tools()[0]
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)))
        return bytes(machine.emit_object(module))


def load(source: str, *exported: str, imported: dict[str, int] | None = None) -> Code:
    binary = disk_cache.compiled(
        lambda: _object_code(source), source, llvmlite.__version__, *_PROCESSOR
    )
    builder = llvm.JITLibraryBuilder().add_object_img(binary).add_current_process()
    for name in exported:
        builder.export_symbol(name)
    for name, address in (imported or {}).items():
        builder.import_symbol(name, address)
    return Code(builder.link(_tools()[1], f"code{next(_library_numbers)}"), len(binary))
