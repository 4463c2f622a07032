"""Tensor contractions. Every library contracts the same pairs in the same order."""

import numpy as np
import opt_einsum

from .case import Case, uniform

QUBITS = 24


def _einsum(expression):
    def run(xp, *arrays):
        options = {"optimize": True} if xp is np else {}
        return xp.einsum(expression, *arrays, **options)

    return run


def _gate(*qubits):
    state = [opt_einsum.get_symbol(n) for n in range(QUBITS)]
    new = dict(zip(qubits, "YZ"))
    gate = "".join([*new.values(), *(state[q] for q in qubits)])
    after = "".join(new.get(n, label) for n, label in enumerate(state))

    def run(xp, matrix, psi):
        return _einsum(f"{gate},{''.join(state)}->{after}")(xp, matrix, psi)

    inputs = uniform("complex64", (2,) * 2 * len(qubits), (2,) * QUBITS)
    return Case(f"gate on qubits {qubits}", run, inputs, jittable=False)


def _overlap(xp, edge, *sites):
    for site in sites:
        half = xp.tensordot(edge, site, axes=((1,), (0,)))
        edge = xp.tensordot(xp.conj(site), half, axes=((0, 1), (0, 1)))
    return edge


def _overlap_case(bond):
    size = (1.5 / (2 * bond)) ** 0.5
    inputs = uniform("complex128", (bond, bond), *[(bond, 2, bond)] * 200, low=-size, high=size)
    return Case(f"MPS overlap, bond {bond}", _overlap, inputs, jittable=False)


def _circuit_case(rows=4, columns=5, depth=16):
    """One amplitude of a circuit of random two-qubit gates on a grid."""
    wires = {(r, c): n for n, (r, c) in enumerate(np.ndindex(rows, columns))}
    terms, fresh = [[wire] for wire in wires.values()], len(wires)
    for layer in range(depth):
        down, parity = layer % 2, layer // 2 % 2
        for r, c in list(wires):
            other = (r + down, c + 1 - down)
            if other in wires and (r if down else c) % 2 == parity:
                terms.append([wires[r, c], wires[other], fresh, fresh + 1])
                wires[r, c], wires[other], fresh = fresh, fresh + 1, fresh + 2
    terms += [[wire] for wire in wires.values()]
    shapes = [(2,) * len(term) for term in terms]
    expression = ",".join("".join(map(opt_einsum.get_symbol, term)) for term in terms) + "->"
    path = opt_einsum.contract_path(expression, *shapes, shapes=True, optimize="greedy")[0]

    def run(xp, *arrays):
        operands = list(zip(arrays, terms))
        for pair in path:
            (a, on_a), (b, on_b) = (operands.pop(n) for n in sorted(pair, reverse=True))
            shared = [label for label in on_a if label in on_b]
            axes = tuple(map(on_a.index, shared)), tuple(map(on_b.index, shared))
            operands.append(
                (xp.tensordot(a, b, axes=axes), [n for n in on_a + on_b if n not in shared])
            )
        return operands[0][0]

    return Case(
        "random circuit", run, uniform("complex64", *shapes, low=-0.65, high=0.65), jittable=False
    )


def cases(size):
    yield from (_gate(*qubits) for qubits in ((3,), (22,), (2, 11), (9, 20)))
    for n in (2, 4, 8, 16):
        shape = (size // 4 // n**2, n, n)
        yield Case(
            f"batch of {n}×{n}",
            lambda xp, a, b: a @ b,
            uniform("float64", shape, shape),
            jittable=False,
        )
    v, o = (48, 12) if size < 2**25 else (96, 20)
    for expression, shapes in (
        ("pqrs,qi->pirs", [(v,) * 4, (v, v)]),
        ("iajb,kbjc->iakc", [(o, v, o, v)] * 2),
        ("ijad,dkbc->ijkabc", [(o, o, v // 3, v), (v, o, v // 3, v // 3)]),
        ("ijkabc,kc->ijab", [(o, o, o, v // 3, v // 3, v // 3), (o, v // 3)]),
    ):
        yield Case(expression, _einsum(expression), uniform("float64", *shapes), jittable=False)
    yield from (_overlap_case(4), _overlap_case(64), _circuit_case())
