"""Runs pytest in parallel in a fresh process, and writes nothing where the tests lie."""

import collections
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parent.parent


def _outcome(case: ElementTree.Element) -> str:
    paths = {"failed": "failure", "error": "error", "xfailed": "skipped[@type='pytest.xfail']"}
    paths["skipped"] = "skipped"
    return next((name for name, path in paths.items() if case.find(path) is not None), "passed")


def run_pytest(
    arguments: list[str], environment: dict[str, str], folder: Path | None = None
) -> collections.Counter:
    """How many tests had each outcome. The failures are printed."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(REPOSITORY)]))
        quiet = {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": scratch}
        environment = os.environ | quiet | environment | {"PYTHONPATH": search_path}
        command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal"]
        command += ["-p", "no:cacheprovider", "--disable-warnings"]
        command += [f"--junit-xml={report}", *arguments]
        status = subprocess.run(
            command, cwd=folder or scratch, env=environment, check=False
        ).returncode
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    outcomes = collections.Counter(map(_outcome, cases))
    if status and not (outcomes["failed"] or outcomes["error"]):
        outcomes["error"] += 1
    return outcomes
