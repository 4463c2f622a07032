import pytest

from tenferro_array_api._fusion import writes

from . import random_formulas, random_programs, random_statistics
from .helpers import run_python


def test_random_programs_match_the_model(device):
    assert random_programs.failures(range(300 if device == "cpu" else 25), device) == []


@pytest.mark.parametrize("mode", ["always", "off"])
def test_other_fusion_modes(mode):
    source = "from tests import random_programs; print(random_programs.failures(range(60), 'cpu'))"
    assert run_python(source, TENFERRO_FUSION=mode) == "[]"


@pytest.mark.parametrize(
    ("name", "bug"), [("dependents", lambda _: []), ("_overlaps", lambda *_: False)]
)
def test_a_planted_hazard_is_caught(monkeypatch, name, bug):
    monkeypatch.setattr(writes, name, bug)
    assert any(random_programs.failures([seed], "cpu") for seed in range(2000))


def test_random_statistics_keep_their_properties(device):
    assert random_statistics.failures(range(30 if device == "cpu" else 8), device) == []


def test_formulas_have_the_same_bits_fused_and_unfused(device):
    assert random_formulas.failures(range(60 if device == "cpu" else 8), device) == []
