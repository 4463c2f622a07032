"""The ground state of a Heisenberg chain by two-site DMRG, against exact diagonalisation."""

import functools

import numpy as np

import tenferro_array_api as xp

ONE, RAISE, SPIN_Z = np.eye(2), np.eye(2, k=1), np.diag([0.5, -0.5])
COUPLINGS = [(RAISE / 2, RAISE.T), (RAISE.T / 2, RAISE), (SPIN_Z, SPIN_Z)]


def exact_energy(sites):
    def on_bond(bond, pair):
        return functools.reduce(np.kron, [*[ONE] * bond, *pair, *[ONE] * (sites - bond - 2)])

    hamiltonian = sum(on_bond(bond, pair) for bond in range(sites - 1) for pair in COUPLINGS)
    return np.linalg.eigvalsh(hamiltonian)[0]


def site_operator():
    """The Hamiltonian as a matrix product operator, with axes (left, right, out, in)."""
    operator = np.zeros((5, 5, 2, 2))
    operator[0, 0] = operator[4, 4] = ONE
    for channel, (first, second) in enumerate(COUPLINGS, 1):
        operator[0, channel], operator[channel, 4] = first, second
    return xp.asarray(operator)


def lowest_eigenpair(apply, start, steps=8):
    """By Rayleigh-Ritz in a Krylov space."""

    def image(vector):
        return xp.reshape(apply(xp.reshape(vector, start.shape)), (-1,))

    basis = xp.reshape(start, (-1, 1)) / xp.linalg.vector_norm(start)
    for _ in range(min(steps, start.size) - 1):
        basis = xp.linalg.qr(xp.concat([basis, image(basis[:, -1])[:, None]], axis=1)).Q
    images = [image(vector) for vector in xp.unstack(basis, axis=1)]
    values, vectors = xp.linalg.eigh(xp.stack(images) @ basis)
    return values[0], xp.reshape(basis @ vectors[:, 0], start.shape)


def ground_state_energy(sites, bond, sweeps=4):
    """On the default device. Each sweep runs left to right, and then the chain is mirrored."""
    w, ends = site_operator(), xp.reshape(xp.eye(5), (5, 1, 5, 1))
    state = [xp.reshape(xp.asarray(ONE[n % 2]), (1, 2, 1)) for n in range(sites)]

    def extended(environment, site, operator):
        return xp.einsum("awb,asc,wvst,btd->cvd", environment, site, operator, site)

    def mirrored(state, operator):
        return [xp.permute_dims(s, (2, 1, 0)) for s in reversed(state)], xp.permute_dims(
            operator, (1, 0, 2, 3)
        )

    left_end, behind = ends[4], [ends[0]]
    for site in state[:-2]:
        behind.append(extended(behind[-1], site, w))
    for _ in range(sweeps):
        state, w = mirrored(state, w)
        ahead, behind, left_end = behind, [left_end], behind[0]
        for n in range(sites - 1):
            left, right = behind[-1], ahead.pop()

            def apply(pair, left=left, right=right, w=w):
                return xp.einsum("awb,btvd,wxst,xyuv,cyd->asuc", left, pair, w, w, right)

            energy, pair = lowest_eigenpair(apply, xp.tensordot(state[n], state[n + 1], axes=1))
            u, s, vh, _ = xp.linalg.svd_truncated(
                xp.reshape(pair, (2 * pair.shape[0], -1)), max_rank=bond
            )
            state[n] = xp.reshape(u, (pair.shape[0], 2, -1))
            state[n + 1] = xp.reshape(s[:, None] * vh, (-1, 2, pair.shape[3]))
            if n < sites - 2:
                behind.append(extended(left, state[n], w))
    return float(energy)


if __name__ == "__main__":
    print(f"exact diagonalisation: {exact_energy(10):.10f}")
    for device in xp.__array_namespace_info__().devices():
        with xp.session(device):
            print(f"DMRG on {device!s:13}: {ground_state_energy(10, bond=32, sweeps=8):.10f}")
