"""Run another project's tests on this namespace. Options not listed here go to pytest."""

import argparse
import sys
from pathlib import Path

from . import official
from .runner import run_pytest

PACKAGES = {"scipy": "scipy", "sklearn": "sklearn", "extra": "array_api_extra.tests.main"}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m conformance",
        usage="%(prog)s (--suite DIR | scipy | sklearn | extra) [--device D] [pytest options]",
        description=__doc__,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--suite", type=Path, help="a checkout of the official array-api-tests")
    add("--device", default="cpu", help="cpu, cuda[:n] or webgpu[:n]")
    add(
        "--special-cases",
        type=int,
        default=1,
        metavar="N",
        help="run those of the official suite N times",
    )
    add("--modules", nargs="+", help="only these, as in scipy.stats or sklearn.metrics")
    add("--sample", type=int, default=1, metavar="N", help="a fixed sample of one test in N")
    arguments = sys.argv[1:]
    project = arguments.pop(0) if arguments[:1] and arguments[0] in PACKAGES else None
    options, rest = parser.parse_known_args(arguments)
    if project:
        environment = {"SCIPY_ARRAY_API": "1", "TENFERRO_DEVICE": options.device}
        plugin = ["-p", "conformance.plugin", f"--project={project}", f"--sample={options.sample}"]
        outcomes = run_pytest(
            [*plugin, *rest, "--pyargs", *(options.modules or [PACKAGES[project]])], environment
        )
    elif official.is_checkout(options.suite):
        outcomes = official.run(options.suite, options.device, options.special_cases, rest)
    else:
        parser.error(official.WHERE_TO_GET_IT)
    print(f"\n{options.device}:", ", ".join(f"{n} {outcome}" for outcome, n in outcomes.items()))
    return 1 if outcomes["failed"] or outcomes["error"] else 0


if __name__ == "__main__":
    sys.exit(main())
