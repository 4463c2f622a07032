"""Runs pytest in parallel in a fresh process, and writes nothing where the tests lie."""

import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def run_pytest(
    arguments: list[str], environment: dict[str, str], folder: Path | None = None
) -> collections.Counter:
    """How many tests had each outcome. The failures are printed."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(REPOSITORY)]))
        quiet = {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": scratch}
        environment = os.environ | quiet | environment | {"PYTHONPATH": search_path}
        command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal"]
        command += ["-p", "no:cacheprovider", "--disable-warnings"]
        command += [
            "--json-report",
            f"--json-report-file={report}",
            "--json-report-summary",
            *arguments,
        ]
        status = subprocess.run(
            command, cwd=folder or scratch, env=environment, check=False
        ).returncode
        summary = json.loads(report.read_text())["summary"] if report.exists() else {}
    outcomes = collections.Counter(
        {k: n for k, n in summary.items() if k not in ("total", "collected", "deselected")}
    )
    if status and not (outcomes["failed"] or outcomes["error"]):
        outcomes["error"] += 1
    return outcomes
