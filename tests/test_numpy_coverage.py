"""The namespace has most of NumPy's functions, and the table of calls leaves none of ours out."""

import ast
import inspect
import re
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import tenferro_array_api as xp
from benchmarks import calls

# Those that NumPy lacks, or that need files or a setting, and the test file that has them.
TESTED_ELSEWHERE = {
    "test_contractions.py": "dot_general",
    "test_custom_gradients.py": "checkpoint stop_gradient",
    "test_data_types.py": "geterr seterr",
    "test_gradients.py": "grad hessian jacobian jvp value_and_grad vjp",
    "test_interchange.py": "from_dlpack Array.to_device",
    "test_linalg.py": "linalg.lu linalg.solve_triangular linalg.svd_truncated",
    "test_methods.py": "Array.dump Array.dumps Array.to_numpy Array.tofile",
    "test_numpy_linalg.py": "linalg.expm",
    "test_profile.py": "profile",
    "test_runtime.py": "session synchronize",
    "test_shapes.py": "fromfile load save savetxt savez savez_compressed printoptions set_printoptions",
    "test_sharing.py": "Array.ctypes Array.data",
}


def functions_of(module):
    members = {name: getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    return {name for name, one in members.items() if callable(one) and not inspect.isclass(one)}


def attributes_in_rows():
    nodes = (node for row in calls.rows() for node in ast.walk(ast.parse(row.expression)))
    return [node for node in nodes if isinstance(node, ast.Attribute)]


def is_in_the_namespace(node):
    return re.fullmatch(r"np(\.\w+)+", ast.unparse(node))


def names_without_a_row():
    used = attributes_in_rows()
    paths = {ast.unparse(node) for node in used}
    modules = {
        "": xp,
        "linalg.": xp.linalg,
        "fft.": xp.fft,
        "lib.stride_tricks.": xp.lib.stride_tricks,
    }
    functions = {path + name for path, module in modules.items() for name in functions_of(module)}
    members = {node.attr for node in used if not is_in_the_namespace(node)}
    methods = {f"Array.{name}" for name in set(dir(xp.Array)) - members if not name.startswith("_")}
    # Another name of the same function will do.
    called = {attrgetter(name)(xp) for name in functions if f"np.{name}" in paths}
    return methods | {name for name in functions if attrgetter(name)(xp) not in called}


def test_at_least_350_of_numpys_functions_exist():
    assert len(functions_of(np) & functions_of(xp)) >= 350


def test_every_function_and_method_has_a_row_or_another_test():
    stated = {name for names in TESTED_ELSEWHERE.values() for name in names.split()}
    assert not names_without_a_row() - stated


@pytest.mark.parametrize("file", TESTED_ELSEWHERE)
def test_the_other_tests_name_their_functions(file):
    source = (Path(__file__).parent / file).read_text("utf-8")
    names = [name.rpartition(".")[2] for name in TESTED_ELSEWHERE[file].split()]
    assert not [name for name in names if not re.search(rf"\b{name}\b", source)]
