import functools
import os
import shutil
from pathlib import Path

import pytest

import tenferro_array_api as xp

from . import random_formulas, random_programs, random_shapes, random_statistics
from .helpers import run_python


@pytest.fixture
def run_interpreted(tmp_path):
    """`run_python` on a copy of the source, since compiled code cannot be patched or watched."""
    package, libraries = Path(xp.__file__).parent, shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(package, tmp_path / package.name, ignore=libraries)
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[1])])
    return functools.partial(run_python, PYTHONPATH=path, PYTHONSAFEPATH="1", TENFERRO_DEVICE="cpu")


def test_random_programs_match_the_model(device):
    assert random_programs.failures(range(300 if device == "cpu" else 25), device) == []


def test_calls_on_random_shapes_match_numpy(device):
    assert random_shapes.failures(range(150 if device == "cpu" else 40), device) == []


@pytest.mark.parametrize("mode", ["always", "off"])
def test_other_fusion_modes(mode):
    source = "from tests import random_programs; print(random_programs.failures(range(60), 'cpu'))"
    assert run_python(source, TENFERRO_FUSION=mode) == "[]"


@pytest.mark.parametrize(
    "bug",
    [
        "geometry.may_overlap = lambda *_: False",
        "parking.windows_on = lambda *_: []",
        "analysis.Analysis._overwritten = lambda *_: analysis.NEVER",
    ],
)
def test_a_planted_hazard_is_caught(run_interpreted, bug):
    source = f"""
        from tenferro_array_api._core import analysis, geometry, parking
        from tests import random_programs
        {bug}
        print(any(random_programs.failures([seed], "cpu") for seed in range(2000)))
    """
    assert run_interpreted(source) == "True"


def test_a_handler_can_compute_at_any_call_inside_the_core(run_interpreted):
    """A profile function stands for the signal handler, so that every run is the same."""
    source = """
        import random, sys
        from tenferro_array_api._core import devices
        from tests import random_programs
        devices.HOST.costs.small_bytes, devices.HOST.costs.rebuilt_bytes = 0, 100
        random_programs.SHAPES[:] = [(7,), (6, 6), (33, 33), (40, 5), (5, 5, 5)]
        random_programs.Program.interrupt = lambda _: None
        def handler(frame, event, _):
            is_inside = event in ("call", "c_return") and "_core" in frame.f_code.co_filename
            if is_inside and program.pairs and rng.random() < 0.0005:
                seen.append(float(xp.sum(abs(rng.choice(program.pairs)[0]))))
        rng, seen = random.Random(0), []
        for seed in range(200):
            program = random_programs.Program(seed)
            sys.setprofile(handler)
            program.run(25)
            sys.setprofile(None)
        print(len(seen) > 1000)
    """
    assert run_interpreted(source) == "True"


def test_random_statistics_keep_their_properties(device):
    assert random_statistics.failures(range(30 if device == "cpu" else 8), device) == []


def test_formulas_have_the_same_bits_fused_and_unfused(device):
    assert random_formulas.failures(range(60 if device == "cpu" else 8), device) == []
