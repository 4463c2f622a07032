"""The official Array API test suite, from a checkout that the user supplies."""

import collections
from pathlib import Path

from .runner import run_pytest

WHERE_TO_GET_IT = """\
--suite must name a checkout of https://github.com/data-apis/array-api-tests, with its array-api
submodule. The results in the docs are for commit 55fcc60."""


def is_checkout(suite: Path | None) -> bool:
    return suite is not None and (suite / "array-api" / "src").is_dir()


def run(suite: Path, device: str, special_cases: int, options: list[str]) -> collections.Counter:
    environment = {"ARRAY_API_TESTS_MODULE": "tenferro_array_api", "TENFERRO_DEVICE": device}
    outcomes = run_pytest(["--disable-deadline", *options], environment, suite)
    if special_cases > 1:
        repeated = ["array_api_tests/test_special_cases.py"] * (special_cases - 1)
        outcomes += run_pytest(
            ["--disable-deadline", "--keep-duplicates", *repeated], environment, suite
        )
    return outcomes
