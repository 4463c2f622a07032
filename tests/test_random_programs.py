import os
import shutil
from pathlib import Path

import pytest

import tenferro_array_api as xp

from . import random_formulas, random_programs, random_statistics
from .helpers import run_python


def test_random_programs_match_the_model(device):
    assert random_programs.failures(range(300 if device == "cpu" else 25), device) == []


@pytest.mark.parametrize("mode", ["always", "off"])
def test_other_fusion_modes(mode):
    source = "from tests import random_programs; print(random_programs.failures(range(60), 'cpu'))"
    assert run_python(source, TENFERRO_FUSION=mode) == "[]"


@pytest.mark.parametrize(
    "bug",
    [
        "geometry.may_overlap = lambda *_: False",
        "parking.Parked.windows_on = lambda *_: []",
        "analysis.Analysis._overwritten = lambda *_: analysis.NEVER",
    ],
)
def test_a_planted_hazard_is_caught(tmp_path, bug):
    """In a copy of the source, since compiled code cannot be patched."""
    package = Path(xp.__file__).parent
    shutil.copytree(
        package, tmp_path / package.name, ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    source = f"""
        from tenferro_array_api._core import analysis, geometry, parking
        from tests import random_programs
        {bug}
        print(any(random_programs.failures([seed], "cpu") for seed in range(2000)))
    """
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[1])])
    assert run_python(source, PYTHONPATH=path, PYTHONSAFEPATH="1") == "True"


def test_random_statistics_keep_their_properties(device):
    assert random_statistics.failures(range(30 if device == "cpu" else 8), device) == []


def test_formulas_have_the_same_bits_fused_and_unfused(device):
    assert random_formulas.failures(range(60 if device == "cpu" else 8), device) == []
