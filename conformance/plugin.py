"""Makes the tests installed with SciPy, scikit-learn or array-api-extra run on this namespace."""

import fnmatch
import functools
import importlib.metadata
import os
import tomllib
import zlib
from pathlib import Path

import pytest

import tenferro_array_api

NAME = tenferro_array_api.__name__
DEVICE = os.environ.get("TENFERRO_DEVICE", "cpu")
KNOWN_FAILURES = Path(__file__).with_name("known_failures.toml")


class _Backend:
    """Stands for a member of array-api-extra's enumeration of libraries."""

    modname = name = value = NAME

    def like(self, *others):
        return False


def pytest_addoption(parser):
    parser.addoption("--project")
    parser.addoption("--sample", type=int)


def pytest_configure(config):
    if config.option.project == "sklearn":
        _replace_sklearn_namespaces()
    elif config.option.project == "extra":
        # Its own configuration, which is not installed, declares marks and makes warnings errors.
        for mark in ("thread_unsafe", "skip_xp_backend", "xfail_xp_backend"):
            config.addinivalue_line("markers", mark)
        config.addinivalue_line("filterwarnings", "error")


def _replace_sklearn_namespaces():
    from sklearn.utils import _array_api

    ours, numpy = (
        _array_api.NamespaceAndDevice(NAME, DEVICE),
        _array_api.NamespaceAndDevice("numpy", None),
    )
    generators = {
        "yield_namespaces": [NAME],
        "yield_namespace_device_dtype_combinations": [
            (NAME, DEVICE, "float64"),
            (NAME, DEVICE, "float32"),
        ],
        "yield_mixed_namespace_input_permutations": [
            (numpy, ours, f"numpy to {NAME}"),
            (ours, numpy, f"{NAME} to numpy"),
        ],
    }
    for name, items in generators.items():
        setattr(_array_api, name, lambda *_, items=items, **__: iter(items))


@functools.cache
def _join_scipy_backends():
    from scipy import conftest

    conftest.xp_known_backends.add(NAME)
    if DEVICE != "cpu":
        conftest.xp_skip_cpu_only_backends.add(NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    project = metafunc.config.option.project
    if project == "scipy":
        _join_scipy_backends()
    fixture, value = {"scipy": ("xp", tenferro_array_api), "extra": ("library", _Backend())}.get(
        project, ("", None)
    )
    for definition in metafunc._arg2fixturedefs.get(fixture, ()):
        if definition.params:
            definition.params = [pytest.param(value, id=NAME)]


def _applies(entry, project):
    device = tenferro_array_api.empty(0, device=DEVICE).device
    return (
        ("version" not in entry or importlib.metadata.version(project).startswith(entry["version"]))
        and not (entry.get("gpu_only") and device == "cpu")
        and str(device).startswith(entry.get("engine", ""))
        and entry.get("hardware", "") in device.description
    )


def pytest_collection_modifyitems(config, items):
    sample = config.option.sample
    items[:] = [i for i in items if NAME in i.name and zlib.crc32(i.name.encode()) % sample == 0]
    project = config.option.project
    for entry in tomllib.loads(KNOWN_FAILURES.read_text("utf-8")).get(project, ()):
        if not _applies(entry, project):
            continue
        patterns = [pattern.replace("[", "[[]") for pattern in entry.get("tests", ())]
        for item in items:
            is_listed = any(fnmatch.fnmatchcase(item.nodeid, pattern) for pattern in patterns)
            if is_listed or entry.get("fixture") in item.fixturenames:
                item.add_marker(pytest.mark.xfail(reason=entry["reason"], strict=True))
