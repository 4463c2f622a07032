"""LLVM IR to machine code for this processor."""

from __future__ import annotations

import functools
import itertools
import platform
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from .. import disk_cache
from ..lifetimes import Handle, Keeper
from ..threads import started

_FEATURES = llvm.get_host_cpu_features()
VECTOR_BYTES = 64 if _FEATURES.get("avx512bw") else 32 if _FEATURES.get("avx2") else 16
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
HAS_FUSED_MULTIPLY_ADD = not IS_X86 or bool(_FEATURES.get("fma"))
_PROCESSOR = llvm.get_host_cpu_name(), _FEATURES.flatten()
# A linker frees some of a library's records only when it goes itself, so it serves only this many.
_LIBRARIES_PER_LINKER = 32
_library_numbers = itertools.count()
_libraries = Keeper()


class Code(NamedTuple):
    symbols: dict[str, int]  # addresses, valid while the handle is referenced
    handle: Handle
    size: int


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = llvm.Target.from_default_triple()
    return host.create_target_machine(*_PROCESSOR, opt=2, reloc="pic", codemodel="small", jit=True)


class _Library:
    def __init__(self, linker: Any, tracker: Any) -> None:
        self._linker, self._tracker = linker, tracker

    def unload(self) -> None:
        self._tracker.close()  # while its linker still lives


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    return llvm.create_lljit_compiler(_machine(), use_jit_link=True)


@functools.cache
def _tools() -> tuple[Any, Any]:
    """llvmlite never frees a pass manager, so one serves every kernel."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    return _machine(), passes


def _object_code(source: str) -> bytes:
    machine, passes = _tools()
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)))
        return bytes(machine.emit_object(module))


def _unload_unused() -> None:
    for library in _libraries.release():
        library.unload()


def _load(source: str, exported: tuple[str, ...], imported: dict[str, int]) -> Code:
    _unload_unused()
    binary = disk_cache.compiled(
        lambda: _object_code(source), source, llvmlite.__version__, *_PROCESSOR
    )
    builder = llvm.JITLibraryBuilder().add_object_img(binary).add_current_process()
    for name in exported:
        builder.export_symbol(name)
    for name, address in imported.items():
        builder.import_symbol(name, address)
    number = next(_library_numbers)
    linker = _linker(number // _LIBRARIES_PER_LINKER)
    tracker = builder.link(linker, f"code{number}")
    handle = _libraries.keep(Handle(), _Library(linker, tracker))
    return Code({name: tracker[name] for name in exported}, handle, len(binary))


def load(source: str, *exported: str, imported: dict[str, int] | None = None) -> Code:
    """llvmlite's lock and finalizers are not safe from interrupts, so another thread calls it."""
    code: Code = started(_load, source, exported, imported or {}).result()
    return code


def unload_unused() -> None:
    started(_unload_unused).result()
