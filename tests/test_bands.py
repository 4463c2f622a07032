"""On the CPU, kernels that read one large matrix cross it together, and that does not show."""

import math

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.cpu import bands

from .helpers import random


def stored(x):
    xp.synchronize(x)
    return x


def operands(shape):
    return [random(own, "float64") for own in (shape, shape[1], shape[0])]


def on_cpu(hosts):
    return [stored(xp.asarray(host, device="cpu", copy=True)) for host in hosts]


def both_sides(m, step, a, x, y):
    return step(a @ x), step(a.T @ y)


def logistic(m, step, a, x, y):
    error = step(1 / (1 + m.exp(-step(a @ x) / 32)) - y)
    return step(error @ error), step(a.T @ error)


def updated(m, step, a, x, y):
    a = step(a + y[:, None] * x)
    return a, step(y @ a), step(a @ x)


def reversed_rows(m, step, a, x, y):
    return (step(step(a @ x)[::-1] @ a),)


def columns_first(m, step, a, x, y):
    return (step(a @ step(y @ a)),)


def margins(m, step, a, x, y):
    return step(m.mean(a, axis=0)), step(m.argmax(a, axis=1)), step(m.max(a * x, axis=0))


@pytest.mark.parametrize(
    ("program", "shape"),
    [
        (both_sides, (4099, 531)),
        (logistic, (4099, 531)),
        (logistic, (50_001, 43)),
        (updated, (4099, 531)),
        (reversed_rows, (4099, 531)),
        (columns_first, (4099, 531)),
        (margins, (200_001, 11)),
    ],
)
def test_results_have_the_bits_that_they_have_alone(program, shape):
    given = on_cpu(hosts := operands(shape))
    alone = program(xp, stored, *given)
    for result, expected in zip(alone, program(np, lambda x: x, *hosts)):
        np.testing.assert_allclose(result, expected, atol=1e-10 * abs(expected).max())
    for _ in range(3):  # until it is hot
        together = program(xp, lambda x: x, *given)
        xp.synchronize(*together)
        for result, expected in zip(together, alone):
            assert np.asarray(result).tobytes() == np.asarray(expected).tobytes()


@pytest.mark.parametrize("program", [both_sides, logistic, updated])
def test_both_products_share_a_pass(program, monkeypatch):
    plans = []
    monkeypatch.setattr(bands, "_BANDS_PER_THREAD", 0)  # however many cores there are
    monkeypatch.setattr(
        bands,
        "_run_bands",
        lambda *given, run=bands._run_bands: (plans.append(given[1]), run(*given)),
    )
    given = on_cpu(operands((4100, 531)))
    for _ in range(3):
        xp.synchronize(*program(xp, lambda x: x, *given))
    assert len(plans[-1].stages) >= 2


def test_a_gpu_crosses_its_largest_arrays_by_itself(gpu):
    side = math.isqrt(min(xp.ones(1)._graph.engine.max_bytes, 1 << 31) // 4)
    a = stored(xp.ones((side, side), dtype=xp.float32))
    across, down = xp.sum(a, axis=0), xp.sum(a, axis=1)
    assert xp.all(across == down) and down[0] == side
