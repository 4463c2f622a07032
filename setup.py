"""Compiles the hot path with mypyc. Without a C compiler the same modules run interpreted."""

import os
import re
import sys
from pathlib import Path

from mypyc.build import mypycify
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

PACKAGE = Path("tenferro_array_api")
HOT = """
    _dtypes _layout _operators _kernels/nest
    _core/analysis _core/bind _core/cones _core/constants _core/costs _core/executor _core/fusion
    _core/geometry _core/graph _core/parking _core/planner _core/primitive _core/schedule
    _core/storage _core/tape _core/tensor _core/tiers _core/trace _core/transfer _core/weak_list
    _engines/cache _engines/engine _engines/fused _engines/merges
    _engines/parameters _engines/pool
    _engines/watching _engines/gpu/engine _engines/gpu/schedule _engines/gpu/stencils
    _engines/cuda/launches
    _engines/cpu/engine _engines/cpu/host _engines/cpu/interpreter _engines/cpu/schedule
    _engines/cpu/routines _engines/cpu/team
    _ops/arguments _ops/arithmetic _ops/assignment _ops/contraction _ops/creation _ops/elementwise
    _ops/indexing _ops/overloads _ops/keys _ops/positions _ops/products _ops/reductions _ops/views
    _ops/calls _ops/draws _ops/outputs _ops/manipulation _ops/nested _ops/orders _ops/statistics
    _ops/stores _core/levels _core/tracking _gradients/boxes _gradients/derivative _gradients/linear
    _gradients/modes _gradients/partials _gradients/recorder _gradients/steps _gradients/structural
    _gradients/leaves _gradients/trees _engines/stages _ops/networks _ops/summation
""".split()
# Other packages count as untyped here, so that no version of their types can stop a build.
OPTIONS = ["--config-file=", "--no-site-packages", "--ignore-missing-imports"]
OPTIONS += ["--follow-imports=silent", f"--cache-dir={os.devnull}"]


class AllOrNothing(build_ext):
    """The modules share one library, so some of them without the others would not import."""

    def run(self) -> None:
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError) as error:
            self.warn(f"the hot path stays interpreted, and small arrays will be slow: {error}")
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions.clear()


# Patterns in mypyc's C, and what replaces them.
CORRECTIONS = {
    # mypyc puts off deeply nested frees through a header that acyclic classes lack, which corrupts
    # memory. Every long chain of our objects passes through a list, which puts them off itself.
    r"CPy_TRASHCAN_\w+\(self.*\)": "",
    # It leaves out the table that Python fills when the array class gets `__buffer__`.
    r'(static PyTypeObject .*\n.*\n *\.tp_name = "Operators",)(?! \.tp_as_buffer)': (
        r"static PyBufferProcs buffer_table;\n\1 .tp_as_buffer = &buffer_table,"
    ),
}


def corrected(extensions: list[Extension]) -> list[Extension]:
    for source in [Path(name) for extension in extensions for name in extension.sources]:
        for pattern, replacement in CORRECTIONS.items():
            source.write_text(re.sub(pattern, replacement, source.read_text("utf-8")), "utf-8")
    return extensions


def hot_path() -> list[Extension]:
    modules = [str(PACKAGE / f"{name}.py") for name in HOT]
    extensions = mypycify([*OPTIONS, *modules], debug_level="0", group_name=f"{PACKAGE}._hot")
    for extension in extensions:
        # A new compiler's warning must not stop the build, and hidden functions can be inlined.
        flags = [flag for flag in extension.extra_compile_args if flag not in ("-Werror", "/WX")]
        extension.extra_compile_args = flags + ["-fvisibility=hidden"] * (os.name == "posix")
    return corrected(extensions)


# Not for metadata or an sdist, nor for an editable install, where a library would hide each edit.
is_built = bool({"bdist_wheel", "build", "build_ext"} & set(sys.argv))
setup(ext_modules=hot_path() if is_built else [], cmdclass={"build_ext": AllOrNothing})
