"""LLVM IR to machine code for this processor."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from ...errors import ProviderError
from .. import disk_cache
from ..lifetimes import Handle, Keeper
from ..threads import started
from . import features

_FEATURES = features.allowed(llvm.get_host_cpu_features())
VECTOR_UNIT = features.vector_unit(_FEATURES)
VECTOR_BYTES = VECTOR_UNIT.size
# LLVM's loader is dependable on Windows only with ELF objects. Calls still go by Windows' rules.
_TRIPLE = llvm.get_default_triple() + ("-elf" if sys.platform == "win32" else "")
_ARCHITECTURE = _TRIPLE.partition("-")[0].replace("arm64", "aarch64")  # even if it is emulated
HAS_FUSED_MULTIPLY_ADD = _ARCHITECTURE != "x86_64" or bool(_FEATURES.get("fma"))
CONVERTS_HALVES = _ARCHITECTURE == "aarch64" or bool(_FEATURES.get("f16c"))
# What a waiting thread does between looks. On ARM `yield` takes no time, and a barrier does.
PAUSE = {
    "x86_64": ("declare void @llvm.x86.sse2.pause()", "call void @llvm.x86.sse2.pause()"),
    "aarch64": ("declare void @llvm.aarch64.isb(i32)", "call void @llvm.aarch64.isb(i32 15)"),
}.get(_ARCHITECTURE, ("", ""))
_PROCESSOR = llvm.get_host_cpu_name(), _FEATURES.flatten()
# A loader that misses one function, such as a helper that LLVM calls, silently links none at all.
# This pointer then stays null.
_LINK_CHECK = "declare void @abort()\n@link_check = constant ptr @abort\n"
_loaders = Keeper()


class Code(NamedTuple):
    symbols: dict[str, int]  # addresses, valid while the handle is referenced
    handle: Handle
    size: int


@functools.cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(_TRIPLE)


def _machine(*processor: str) -> Any:
    return _target().create_target_machine(*processor, reloc="pic", codemodel="small", jit=True)


@functools.cache
def _tools() -> tuple[Any, Any]:
    """llvmlite never frees a pass manager, so one serves every kernel."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    return _machine(*_PROCESSOR), passes


def _object_code(source: str) -> bytes:
    machine, passes = _tools()
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)))
        return bytes(machine.emit_object(module))


def _unload_unused() -> None:
    for loader in _loaders.release():
        loader.close()


def _loader(imported: dict[str, int]) -> Any:
    """An MCJIT engine for one object file, since it frees code only when it goes itself.

    llvmlite's memory manager keeps code and constants together, as the small code model needs.
    """
    declared = llvm.parse_assembly("\n".join(f"declare void @{name}()" for name in imported))
    loader = llvm.create_mcjit_compiler(declared, _machine(), use_lmm=True)
    for name, address in imported.items():
        loader.add_global_mapping(declared.get_function(name), address)
    return loader


def _load(source: str, exported: tuple[str, ...], imported: dict[str, int]) -> Code:
    _unload_unused()
    source = _LINK_CHECK + source
    binary = disk_cache.compiled(
        lambda: _object_code(source), source, llvmlite.__version__, _TRIPLE, *_PROCESSOR
    )
    loader = _loader(imported)
    handle = _loaders.keep(Handle(), loader)
    with llvm.ObjectFileRef.from_data(binary) as file:
        loader.add_object_file(file)
    # The first look-up links the code and makes it executable.
    symbols = {name: loader.get_function_address(name) for name in exported}
    if not ctypes.c_void_p.from_address(loader.get_global_value_address("link_check")):
        lacking = "a kernel calls a function that this system lacks"
        raise ProviderError("compile", lacking, device="cpu", library="LLVM")
    return Code(symbols, handle, len(binary))


def load(source: str, *exported: str, imported: dict[str, int] | None = None) -> Code:
    """llvmlite's lock and finalizers are not safe from interrupts, so another thread calls it."""
    code: Code = started(_load, source, exported, imported or {}).result()
    return code


def unload_unused() -> None:
    started(_unload_unused).result()
