"""The table of calls, which tests/test_numpy_calls.py checks beside NumPy and the sweep times.

Each module here is a chapter, and is found by itself. It defines one or both of two strings, in
which a newline or ";" ends a row:

    TIMED = "np.kron(t, t); np.cumsum(x, 1, out=o); x.sort(axis=0)"   # checked and timed
    UNTIMED = "np.shape(x); np.array([[1, 2], [3, 4]], ndmin=3)"      # only checked

A row is one expression, which means the same to NumPy and to us. It may use these names:

    np                  the namespace under test; `numpy` is always NumPy, for operands on the host
    x, y, v, ...        the arrays in `_inputs.py`, fresh for each row
    N, S                the number of elements of `v` and `x`, and the side of `x`
    assign(x, key, y)   `x[key] = y`, giving `x`

The result may be an array, any Python value, or tuples, lists and dicts of those. The inputs are
compared after the call too, so a row that works in place needs no result. A row with input arrays
must give its result on their device, whatever the default one is: write `np.eye(S)` for a row that
only creates, not `np.eye(len(x))`.

    python -m pytest tests/test_numpy_calls.py -k "standard and cpu and cumulative"
    python -m benchmarks sweep --size 1e7 --match "standard: .*cumulative"
"""

import ast
import importlib
import math
import pkgutil
import re
from dataclasses import dataclass

import numpy

from ._inputs import INPUTS


def assign(x, key, value):
    x[key] = value
    return x


@dataclass(frozen=True)
class Row:
    chapter: str
    expression: str
    is_timed: bool

    def __str__(self):
        return f"{self.chapter}: {self.expression}"

    @property
    def input_names(self):
        nodes = ast.walk(ast.parse(self.expression))
        return sorted({node.id for node in nodes if isinstance(node, ast.Name)} & INPUTS.keys())

    def function(self, size):
        """Takes the namespace and then the inputs."""
        side = math.isqrt(size)
        names = {"numpy": numpy, "assign": assign, "N": side * side, "S": side}
        return eval(f"lambda np, {', '.join(self.input_names)}: ({self.expression})", names)


def rows():
    chapters = [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]
    return [
        Row(chapter, expression.strip(), table == "TIMED")
        for chapter in chapters
        for table in ("TIMED", "UNTIMED")
        for expression in re.split(
            "[;\n]", getattr(importlib.import_module(f".{chapter}", __name__), table, "")
        )
        if expression.strip()
    ]
