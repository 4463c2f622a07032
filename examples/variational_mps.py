"""The ground state of an Ising chain in a transverse field, by the gradient of an MPS's energy."""

import numpy as np
import scipy.optimize

import tenferro_array_api as xp

ONE, PAULI_X, PAULI_Z = np.eye(2), np.eye(2)[::-1], np.diag([1.0, -1.0])


def exact_energy(sites, field):
    """The chain is one of free fermions, whose energies are these singular values."""
    return -np.linalg.svdvals(field * np.eye(sites) + np.eye(sites, k=1)).sum()


def site_operator(field):
    """-ZZ - field * X as a matrix product operator, with axes (left, right, out, in)."""
    operator = np.zeros((3, 3, 2, 2))
    operator[0, 0] = operator[2, 2] = ONE
    operator[0, 1], operator[1, 2], operator[0, 2] = -PAULI_Z, PAULI_Z, -field * PAULI_X
    return xp.asarray(operator)


def energy(state, operator):
    """Of a matrix product state with axes (site, left, spin, right). It need not be normalised."""
    bond = state.shape[1]
    environment = xp.zeros((bond, 3, bond))
    environment[0, 0, 0] = 1
    for site in state:
        environment = xp.einsum("awb,asc,wvst,btd->cvd", environment, site, operator, site)
        environment /= xp.linalg.vector_norm(environment)
    # Channel 0 has met only identities, so it holds the squared norm.
    return environment[0, 2, 0] / environment[0, 0, 0]


def ground_state_energy(sites, bond, field, steps=200):
    """On the default device."""
    operator, shape = site_operator(field), (sites, bond, 2, bond)
    energy_and_gradient = xp.value_and_grad(energy)

    def objective(parameters):
        value, gradient = energy_and_gradient(xp.asarray(parameters.reshape(shape)), operator)
        return float(value), np.asarray(gradient, float).ravel()

    start = np.eye(bond)[:, None] + 0.1 * np.random.default_rng(0).standard_normal(shape)
    options = {"maxiter": steps}
    return scipy.optimize.minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", options=options
    ).fun


if __name__ == "__main__":
    print(f"exact: {exact_energy(16, field=1):.6f}")
    for device in xp.__array_namespace_info__().devices():
        with xp.session(device):
            print(f"MPS on {device!s:10}: {ground_state_energy(16, bond=6, field=1):.6f}")
