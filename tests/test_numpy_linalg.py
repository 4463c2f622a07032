"""What the table of calls cannot show of the products and `linalg`: errors, edges and `expm`."""

import mpmath
import numpy as np
import pytest
import scipy.linalg

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import assert_close, assert_same, put, random

la = xp.linalg


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_expm_of_a_stack_whose_matrices_need_different_scalings(device, dtype):
    a = random((4, 5, 5), dtype) * np.array([0, 1e-6, 1, 6], dtype)[:, None, None]
    for ours, one in zip(np.asarray(la.expm(put(a))), a):
        with mpmath.workdps(40):
            exact = np.array(mpmath.expm(mpmath.matrix(one.tolist())).tolist(), complex)
        assert_close(ours, (exact if "complex" in dtype else exact.real).astype(dtype))


def test_expm_of_hard_matrices(device):
    turn = [[np.cos(200), -np.sin(200)], [np.sin(200), np.cos(200)]]
    assert_close(la.expm([[0, -200], [200, 0]]), turn, 200)
    for a in ([[1, 1e17], [0, 1.1]], [[-1e4, 0], [1e4, -1e-3]], [[-1e300, 1], [0, 1]]):
        (p, q), (r, s) = a
        slope = (np.exp(p) - np.exp(s)) / (p - s)
        exact = [[np.exp(p), q * slope], [r * slope, np.exp(s)]]
        np.testing.assert_allclose(np.asarray(la.expm(a)), exact, rtol=1e-14)
    cancelling = np.array([[-49.0, 24], [-64, 31]])
    assert_close(la.expm(cancelling), scipy.linalg.expm(cancelling), 200)


def test_expm_edges(device):
    assert_same(
        la.expm([[[np.nan, 0], [0, 1]], [[0, 3], [0, 0]]]), [[[np.nan] * 2] * 2, [[1, 3], [0, 1]]]
    )
    assert_same(la.expm([[0]]), [[1.0]])
    assert la.expm(xp.ones((2, 0, 0))).shape == (2, 0, 0)


def test_cross_products_in_the_plane(device):
    assert_same(xp.cross([1, 2], put([[3, 4], [1, 0]])), [-2, -2])
    assert_same(xp.cross(put([1, 2]), [4, 5, 6]), [12, -6, -3])


def test_out_may_be_an_operand(device):
    host = random((5, 5))
    x = put(host)
    assert xp.dot(x, x, out=x) is x
    assert_close(x, host @ host)


def test_einsum_keeps_an_order_that_is_asked_for(device):
    x = put(random((3, 4, 5)))
    assert np.asarray(xp.einsum("ijk->kij", x, order="C")).flags.c_contiguous
    assert np.asarray(xp.einsum("ijk,ijk->ijk", x, x, order="F")).flags.f_contiguous


def test_the_error_of_linalg_also_catches_scipys():
    with pytest.raises(la.LinAlgError):
        scipy.linalg.cholesky(-np.eye(2))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("xp.dot(m, v)", ValueError),
        ("xp.vdot(m, v)", ValueError),
        ("xp.inner(m, v)", ValueError),
        ("xp.dot(m, m.T, out=xp.ones((2, 2), dtype=xp.float32))", TypeError),
        ("xp.matmul(m, m.T, out=m)", ValueError),
        ("xp.matmul(m, m.T, dtype=xp.int32)", TypeError),
        ("xp.matmul(m, m, axes=[(0, 1), (1,), (0, 1)])", ValueError),
        ("xp.matvec(v, v)", ValueError),
        ("xp.cross(v, v)", ValueError),
        ("xp.trace(v)", ValueError),
        ("xp.einsum('i', v, dtype=xp.float32)", TypeError),
        ("xp.einsum('i', v, order='X')", ValueError),
        ("xp.einsum_path('ij,jk', m, m)", ValueError),
        ("la.norm(v, 'fro')", ValueError),
        ("la.norm(m, 3)", ValueError),
        ("la.norm(m[None], 2)", ValueError),
        ("la.inv(m)", la.LinAlgError),
        ("la.det(v)", la.LinAlgError),
        ("la.expm(m)", la.LinAlgError),
        ("la.cond(m, 1)", la.LinAlgError),
        ("la.cond(m[:0])", la.LinAlgError),
        ("la.lstsq(m, v)", la.LinAlgError),
        ("la.tensorinv(m, 1)", la.LinAlgError),
        ("la.tensorsolve(m, v)", la.LinAlgError),
        ("la.multi_dot([m, m[:1], m.T])", ValueError),
        ("la.multi_dot([m])", ValueError),
        ("la.eigh(m @ m.T, 'X')", ValueError),
        ("la.pinv(m, 0.1, rtol=0.1)", ValueError),
        ("xp.fft.fft2(v)", IndexError),
        ("xp.fft.fft(v, out=v)", TypeError),
    ],
)
def test_errors(device, call, error):
    m, v = xp.ones((2, 3)), xp.ones(4)
    with pytest.raises(error) as caught:
        eval(call, {"xp": xp, "la": la, "m": m, "v": v})
    assert isinstance(caught.value, errors.TenferroError)
    assert m.all() and (v == 1).all()


@pytest.mark.parametrize("sides", [(9, 2, 8, 3, 7, 1, 6), (2, 9, 9, 2, 9, 9, 2), (7, 6, 5, 4, 3)])
def test_multi_dot_of_a_long_chain(device, sides):
    chain = [random(shape) for shape in zip(sides, sides[1:])]
    for own in (chain, [chain[0][0], *chain[1:]], [chain[0][0], *chain[1:-1], chain[-1][:, 0]]):
        assert_close(xp.linalg.multi_dot(list(map(put, own))), np.linalg.multi_dot(own))
