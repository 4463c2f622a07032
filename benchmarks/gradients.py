"""Losses whose value and gradient are timed, in the source that every library runs."""

import dataclasses
import functools
import itertools

import numpy as np

from . import fused
from .case import Case, uniform


def _as_loss(function, xp, *arrays):
    """A sum of cubes, since a standardised array's sum and sum of squares are constant."""
    results = function(xp, *arrays)
    return sum(xp.sum(y * y * y) for y in (results if isinstance(results, tuple) else (results,)))


def _orbits(xp, real, imag):
    """Mandelbrot's count of steps has no derivative, so the loss is of the last points."""
    return fused.orbits(xp, real, imag)[:2]


def fused_cases(size):
    for case in fused.cases(size):
        is_orbit = case.function is fused.mandelbrot
        loss = functools.partial(_as_loss, _orbits if is_orbit else case.function)
        # Libraries round differently, and then a few chaotic orbits differ in everything.
        tolerance = 0.2 if is_orbit and "float32" in case.name else case.tolerance
        yield dataclasses.replace(case, function=loss, tolerance=tolerance, is_loss=True)


def perceptron(xp, x, labels, *layers):
    for weights, bias in zip(layers[:-2:2], layers[1:-2:2]):
        x = xp.tanh(x @ weights + bias)
    scores = x @ layers[-2] + layers[-1]
    scores = scores - xp.max(scores, axis=1, keepdims=True)
    logs = scores - xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))
    return -xp.mean(labels * logs)


def _perceptron_case(batch, width):
    widths = (width, width, width, width, 10)
    shapes = [shape for a, b in itertools.pairwise(widths) for shape in ((a, b), (b,))]
    scale = width**-0.5

    def inputs():
        data = uniform("float32", (batch, width), (batch, 10), low=0)()
        return data + uniform("float32", *shapes, low=-scale, high=scale)()

    return Case(f"perceptron {batch}×{width}", perceptron, inputs, is_loss=True)


def diffusion_misfit(xp, start, rates, observed):
    """100 steps of nonlinear diffusion with insulated sides, against what was observed."""
    u = start + 0
    for _ in range(100):
        inner = u[1:-1, 1:-1]
        flux = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
        v = u + 0
        v[1:-1, 1:-1] = inner + 0.1 * rates * flux + 0.01 * inner * (1 - inner)
        v[:, 0] = v[:, 1]
        v[:, -1] = v[:, -2]
        u = v
    return xp.sum((u - observed) ** 2)


def _diffusion_case(side):
    inputs = uniform("float64", (side, side), (side - 2, side - 2), (side, side), low=0)
    return Case(f"PDE adjoint {side}", diffusion_misfit, inputs, only=("torch",), is_loss=True)


def chain_energy(xp, edge, coupling, *sites):
    """Of a matrix product state, under a sum of products of one operator on neighbouring sites."""

    def extended(block, ket, bra):
        return xp.tensordot(bra, xp.tensordot(block, ket, axes=((1,), (0,))), axes=((0, 1), (0, 1)))

    norm, begun, done = edge, 0 * edge, 0 * edge
    for site in sites:
        turned = xp.einsum("st,atb->asb", coupling, site)
        done = extended(done, site, site) + extended(begun, turned, site)
        norm, begun = extended(norm, site, site), extended(norm, turned, site)
    return xp.sum(done) / xp.sum(norm)


def _chain_case(bond, length=30):
    shapes = (bond, bond), (2, 2), *[(bond, 2, bond)] * length
    inputs = uniform("float64", *shapes, low=0, high=1.5 / bond)
    return Case(f"MPS energy, bond {bond}", chain_energy, inputs, jittable=False, is_loss=True)


def circuit_energy(xp, real, imag, angles):
    """Layers of rotations about X and of ZZ phases, and then the mean of the Zs."""
    psi, qubits = real + 1j * imag, angles.shape[2]
    for layer in range(angles.shape[0]):
        for qubit in range(qubits):
            turn, psi = angles[layer, 0, qubit], xp.reshape(psi, (2**qubit, 2, -1))
            psi = xp.cos(turn) * psi - 1j * xp.sin(turn) * xp.flip(psi, axis=1)
        for qubit in range(qubits - 1):
            phase = xp.exp(1j * angles[layer, 1, qubit])
            phases = xp.stack([phase, xp.conj(phase), xp.conj(phase), phase])
            psi = xp.reshape(psi, (2**qubit, 4, -1)) * phases[:, None]
    weights = xp.real(psi * xp.conj(psi))
    halves = (xp.sum(xp.reshape(weights, (2**q, 2, -1)), axis=(0, 2)) for q in range(qubits))
    return sum(half[0] - half[1] for half in halves) / xp.sum(weights)


def _circuit_case(qubits, depth=3):
    inputs = uniform("float64", 2**qubits, 2**qubits, (depth, 2, qubits))
    name = f"circuit energy, {qubits} qubits"
    return Case(name, circuit_energy, inputs, jittable=False, is_loss=True)


def cases(size):
    """The largest of each kind grows with the size."""
    scale = int(np.cbrt(size / 2**23) + 0.5)
    yield from (
        _perceptron_case(*one) for one in ((32, 32), (256, 128), (2048 * scale, 512 * scale))
    )
    yield from map(_diffusion_case, (40, 200, 600 * scale))
    yield from map(_chain_case, (4, 32, 128 * scale))
    yield from map(_circuit_case, (6, 12, 15 + 3 * scale))
