"""That the tests run on the build that they are meant for.

TENFERRO_TEST_BUILD names it: "compiled" or "interpreted".
"""

import os
from pathlib import Path

import pytest

import tenferro_array_api as xp

from .helpers import run_python

PACKAGE = Path(xp.__file__).parent


def test_the_build_is_the_one_asked_for():
    if not (wanted := os.environ.get("TENFERRO_TEST_BUILD")):
        pytest.skip("no build was asked for")
    found = "compiled" if xp.runtime.is_compiled() else "interpreted"
    assert found == wanted, "compiling needs a C compiler; `make clean` removes stale libraries"


def test_child_processes_import_the_same_package():
    assert Path(run_python("print(xp.__file__)")).samefile(xp.__file__)


def test_the_package_is_marked_as_typed():
    assert (PACKAGE / "py.typed").is_file()
