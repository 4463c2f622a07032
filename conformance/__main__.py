"""Run the official Array API test suite: python -m conformance --suite DIR --device D."""

import argparse
import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WHERE_TO_GET_IT = """\
--suite must name a checkout of https://github.com/data-apis/array-api-tests, with its array-api
submodule. The results in the docs are for commit 55fcc60."""


def run_suite(suite: Path, device: str, targets_and_options: list[str]) -> collections.Counter:
    """How many tests had each outcome. The failures are printed."""
    environment = os.environ | {
        "ARRAY_API_TESTS_MODULE": "tenferro_array_api",
        "TENFERRO_DEVICE": device,
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        environment["HYPOTHESIS_STORAGE_DIRECTORY"] = scratch
        command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal"]
        command += ["-p", "no:cacheprovider", "--disable-deadline", "--disable-warnings"]
        command += ["--json-report", f"--json-report-file={report}", *targets_and_options]
        status = subprocess.run(command, cwd=suite, env=environment, check=False).returncode
        tests = json.loads(report.read_text())["tests"] if report.exists() else []
    outcomes = collections.Counter(test["outcome"] for test in tests)
    if status and not outcomes["failed"]:
        outcomes["error"] += 1
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m conformance",
        description="Runs the official Array API test suite. Other options go to pytest.",
        allow_abbrev=False,
    )
    parser.add_argument("--suite", type=Path, help="a checkout of array-api-tests")
    parser.add_argument("--device", default="cpu", help="cpu, cuda[:n] or webgpu[:n]")
    parser.add_argument(
        "--special-cases",
        type=int,
        default=1,
        metavar="N",
        help="run the special cases, which draw one example each, N times in all",
    )
    options, rest = parser.parse_known_args()
    if options.suite is None or not (options.suite / "array-api" / "src").is_dir():
        parser.error(WHERE_TO_GET_IT)
    outcomes = run_suite(options.suite, options.device, rest)
    for _ in range(options.special_cases - 1):
        special = ["array_api_tests/test_special_cases.py"]
        outcomes += run_suite(options.suite, options.device, special)
    print(f"\n{options.device}:", ", ".join(f"{n} {outcome}" for outcome, n in outcomes.items()))
    return 1 if outcomes["failed"] or outcomes["error"] else 0


if __name__ == "__main__":
    sys.exit(main())
