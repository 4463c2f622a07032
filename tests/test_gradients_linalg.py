"""Derivatives of linear algebra and Fourier transforms."""

import functools
import itertools

import numpy as np
import pytest
import scipy.linalg

import tenferro_array_api as xp

from .derivatives import IS_THOROUGH, check_derivatives, on_each_device, order_on
from .helpers import assert_close, put, random

la = xp.linalg
RARELY = 100  # a share that leaves a short table out on WebGPU
KINDS = ["float64", "complex128"]
NORMS = ["backward", "ortho", "forward"]
SQUARE, TALL, WIDE, STACK = (3, 3), (4, 2), (2, 4), (2, 3, 3)


def adjoint(x):
    return x.conj().mT


def joined(u, s, vh, *rest):
    """What does not depend on the phases of the vectors."""
    k = s.shape[-1]
    return (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], u[..., :k] @ vh[..., :k, :], s, rest


def full_svd(a):
    u, s, vh = la.svd(a)
    k = s.shape[-1]
    return (
        joined(u, s, vh),
        u[..., k:] @ adjoint(u[..., k:]),
        adjoint(vh[..., k:, :]) @ vh[..., k:, :],
    )


def projectors(values, vectors):
    return values, vectors[..., None, :] * vectors.conj()[..., None, :, :]


def definite(a):
    return a + 9 * xp.eye(a.shape[-1])


def triangular_solution(a, b, **options):
    return la.solve_triangular(definite(a), b, **options)


def truncation(rank):
    def truncate(a):
        u, s, vh, weight = la.svd_truncated(a, max_rank=rank)
        return (u * s[..., None, :]) @ vh, weight

    return truncate


def on_each(name, function, *shapes):
    return {f"{name} {shape}": (function, shape) for shape in shapes}


GENERIC = {
    "solve": (la.solve, SQUARE, (3, 2)),
    "solve, one vector": (la.solve, STACK, (3,)),
    "solve, one matrix": (la.solve, SQUARE, (2, 3, 1)),
    "solve in the sides": (lambda b: la.solve(put(random(SQUARE)), b), (3,)),
    **{
        f"solve_triangular {lower} {unit}": (
            functools.partial(triangular_solution, lower=lower, unit_diagonal=unit),
            STACK,
            (3, 2),
        )
        for lower, unit in itertools.product([False, True], repeat=2)
    },
    **on_each("inv", la.inv, STACK),
    **on_each("det", la.det, (1, 1), SQUARE, STACK),
    **on_each("slogdet", la.slogdet, STACK),
    **on_each("cholesky", lambda a: la.cholesky(definite(a)), STACK),
    **on_each("cholesky, upper", lambda a: la.cholesky(definite(a), upper=True), SQUARE),
    **on_each("lu", la.lu, STACK, TALL, WIDE),
    **on_each("lu, L", lambda a: la.lu(a).L, TALL),
    **on_each("lu, U", lambda a: la.lu(a).U, TALL),
    **on_each("qr", la.qr, STACK, TALL, WIDE),
    **on_each("qr, Q", lambda a: la.qr(a).Q, TALL, WIDE),
    **on_each("qr, complete", lambda a: la.qr(a, "complete"), (2, 4, 2), WIDE),
    **on_each("qr, r", lambda a: la.qr(a, "r"), TALL, WIDE),
    **on_each("qr, raw", lambda a: la.qr(a, "raw"), (3, 2), (2, 2)),
    **on_each("eigh", lambda a: projectors(*la.eigh(a)), STACK),
    **on_each("eigh, upper", lambda a: projectors(*la.eigh(a, "U")), SQUARE),
    **on_each("eigvalsh", la.eigvalsh, STACK),
    **on_each("eig", la.eig, STACK),
    **on_each("eigvals", la.eigvals, STACK),
    **on_each("svd", lambda a: joined(*la.svd(a, full_matrices=False)), STACK, TALL, WIDE),
    **on_each("svd, U", lambda a: abs(la.svd(a, full_matrices=False).U), TALL, WIDE),
    **on_each("svd, full", full_svd, TALL, WIDE),
    **on_each("svd, hermitian", lambda a: joined(*la.svd(a, hermitian=True)), SQUARE),
    **on_each("svdvals", la.svdvals, STACK, WIDE),
    **on_each("svd_truncated", truncation(2), (2, 4, 3), (3, 4)),
    **on_each("pinv", la.pinv, STACK, TALL, WIDE),
    **on_each("pinv, hermitian", lambda a: la.pinv(a, hermitian=True), SQUARE),
    **on_each("pinv, cut", lambda a: la.pinv(a, rtol=put([0.5, 0.01])), (2, 4, 3)),
    "lstsq, tall": (la.lstsq, TALL, (4,)),
    "lstsq, wide": (la.lstsq, WIDE, (2, 2)),
    "lstsq, cut": (lambda a, b: la.lstsq(a, b, rtol=0.5), (2, 4, 3), (4, 2)),
    **on_each("matrix_power", lambda a: [la.matrix_power(a, n) for n in (-2, 0, 1, 3)], SQUARE),
    **on_each("expm", la.expm, STACK, (1, 1)),
    **on_each("expm, squared", lambda a: la.expm(6 * (a - adjoint(a))), (2, 2)),
    **{
        f"matrix_norm {order}": (functools.partial(la.matrix_norm, ord=order), (2, 3, 2))
        for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
    },
    **{
        f"vector_norm {order}": (functools.partial(la.vector_norm, ord=order, axis=0), (3, 2))
        for order in (0, 0.5, 1, 2, 3, -1.5, np.inf, -np.inf)
    },
    **on_each("cond", lambda a: [la.cond(definite(a), p) for p in (None, -2, 1, "fro")], SQUARE),
    "tensorsolve": (la.tensorsolve, (2, 2, 4), (2, 2)),
    "tensorinv": (la.tensorinv, (2, 2, 4)),
    "multi_dot": (lambda *chain: la.multi_dot(chain), (2,), WIDE, TALL),
    "cross": (la.cross, (2, 3), (3,)),
    "outer, trace": (lambda a, b: (la.outer(a, b), la.trace(la.outer(a, b))), (2,), (3,)),
}


def in_both_kinds(table, share):
    """Unless the run is thorough, real and complex take turns."""
    in_turn = zip(table, itertools.cycle(KINDS))
    cases = list(itertools.product(table, KINDS) if IS_THOROUGH else in_turn)
    return on_each_device("case", cases, share, ids=" ".join)


@in_both_kinds(GENERIC, share=15)
def test_rules_agree_with_differences(device, case):
    name, dtype = case
    function, *shapes = GENERIC[name]
    arrays = [random(shape, dtype, 7 + n) for n, shape in enumerate(shapes)]
    check_derivatives(function, *arrays, order=order_on(device))


def unitary(side, dtype, seed):
    return np.linalg.qr(random((side, side), dtype, seed)).Q


def with_singular_values(values, shape, dtype):
    u, v = (unitary(side, dtype, n)[:, : len(values)] for n, side in enumerate(shape))
    return (u * values) @ adjoint(v)


def with_eigenvalues(values, dtype):
    v = unitary(len(values), dtype, 0)
    return (v * values) @ adjoint(v)


def lowest(count):
    def space(a):
        values, vectors = la.eigh(a)
        return values[:count].sum(), vectors[:, :count] @ adjoint(vectors[:, :count])

    return space


def dominant(a):
    values, vectors = la.eig(a)
    place = abs(values).argmax()
    vector = vectors[:, place]  # whose sign LAPACK may choose anew at a point nearby
    return values[place], vector * xp.sign(vector[abs(vector).argmax()].real)


def polar(a):
    u, _, vh = la.svd(a, full_matrices=False)
    return u @ vh


def of_product(function):
    return lambda a, b: function(a @ b)


def singular(values, shape=SQUARE):
    return lambda dtype: [with_singular_values(values, shape, dtype)]


def exactly(rows):
    return lambda dtype: [np.array(rows, dtype)]


def factors(dtype):
    return [random(TALL, dtype, 1), random((2, 3), dtype, 2)]


HARD = {
    "det, rank 2": (la.det, singular([2, 1, 0])),
    "det, rank 1": (la.det, singular([2, 0, 0])),
    "det, nearly singular": (la.det, singular([2, 1, 1e-11])),
    "det, zero": (la.det, exactly(np.zeros((2, 2)))),
    "det, tiny pivot": (la.det, exactly(np.diag([1, 2, 1e-20]))),
    "det, mixed stack": (la.det, exactly([np.eye(3), np.ones(SQUARE), np.diag([1, 2, 0])])),
    "lu, last pivot zero": (la.lu, exactly([[2, 4], [1, 2]])),
    "qr, product at a singular matrix": (lambda a: xp.matmul(*la.qr(a)), singular([2, 0, 0]), 1),
    "eigh, equal above": (lowest(1), lambda dtype: [with_eigenvalues([-1, 2, 2], dtype)]),
    "eigh, equal on both sides": (lowest(2), lambda d: [with_eigenvalues([0, 0, 1, 1], d)]),
    "eig, equal below": (dominant, lambda dtype: [with_eigenvalues([3, 1, 1], dtype)]),
    "eigvals, sum at the identity": (lambda a: la.eigvals(a).sum(), exactly(np.eye(3))),
    "truncation, equal discarded": (truncation(1), singular([2, 1, 1], (4, 3))),
    "truncation, diagonal": (truncation(1), exactly(np.diag([2, 1, 1]))),
    "truncation, zeros discarded": (truncation(1), singular([2, 0, 0], (3, 4))),
    "truncation, one zero discarded": (truncation(2), singular([2, 1, 0], (5, 3))),
    "kept space, equal kept": (
        lambda a: (lambda u, s, vh, weight: (u @ vh, u @ adjoint(u) @ a, s.sum(), weight))(
            *la.svd_truncated(a, max_rank=2)
        ),
        singular([2, 2, 1], (4, 3)),
    ),
    "polar factor, all equal": (polar, singular([1, 1, 1], (4, 3))),
    "nuclear norm, identity": (lambda a: la.matrix_norm(a, ord="nuc"), exactly(np.eye(3))),
    "spectral norm, equal below": (lambda a: la.matrix_norm(a, ord=2), singular([2, 1, 1])),
    "pinv, identity": (la.pinv, exactly(np.eye(3))),
    "pinv, constant rank": (of_product(la.pinv), factors),
    "pinv, cut between ties": (lambda a: la.pinv(a, 0.3), singular([2, 2, 0.1, 0.1], (4, 4))),
    "lstsq, identity": (lambda a: la.lstsq(a, a[0] + 1).solution, exactly(np.eye(3))),
    "lstsq, constant rank": (of_product(lambda a: la.lstsq(a, xp.arange(4.0)).solution), factors),
    "expm, zero": (la.expm, exactly(np.zeros((2, 2)))),
    "expm, triangular": (la.expm, exactly([[1, 9], [0, -7]])),
    "expm, defective": (la.expm, exactly([[1, 0, 0], [1, 1, 0], [0, 1, 1]])),
    "vector_norm, a zero entry": (lambda x: la.vector_norm(x, ord=4), exactly([0, 1, -2])),
}


@in_both_kinds(HARD, share=28)
def test_rules_hold_at_ties_and_singular_matrices(device, case):
    name, dtype = case
    function, points, *order = HARD[name]
    check_derivatives(function, *points(dtype), order=min([order_on(device), *order]), step=1e-5)


@on_each_device("name", ["det, zero", "eigh, equal above"], RARELY)
def test_third_order_holds_there_too(device, name):
    function, points = HARD[name]
    check_derivatives(function, *points("float64"), order=3, step=1e-5)


def test_complex_qr_has_the_real_diagonal_that_its_rule_assumes(device):
    a = random((2, 2, 3), "complex128")
    for found, expected in zip(la.qr(put(a)), np.linalg.qr(a)):
        assert_close(found, expected)


def test_truncation_at_equal_discarded_values(device):
    slope = xp.grad(lambda a: truncation(1)(a)[0][0, 1])(put(np.diag([2.0, 1, 1])))
    assert_close(slope, np.array([[0, 4 / 3, 0], [2 / 3, 0, 0], [0, 0, 0]]))


@on_each_device(
    "diagonal",
    [[4, 0, 5], [0, 0, 5], [1e-200, 1e-200], [1e200, 1e200], [1e10, 1e-8, 1e-8], [0]],
    RARELY,
)
def test_det_gives_each_cofactor_to_rounding(device, diagonal):
    others = [np.prod(np.delete(diagonal, n), dtype=float) for n in range(len(diagonal))]
    slope = xp.grad(la.det)(put(np.diag(diagonal).astype(float)))
    np.testing.assert_allclose(np.asarray(slope), np.diag(others), rtol=1e-14)


def test_a_singular_matrix_spoils_no_other_of_its_stack(device):
    stack = put(np.array([2 * np.eye(2), np.ones((2, 2))]))
    slope = xp.grad(lambda a: la.slogdet(a).logabsdet[0])(stack)
    assert_close(slope, np.array([np.eye(2) / 2, np.zeros((2, 2))]))
    assert xp.isnan(xp.grad(lambda a: la.slogdet(a).logabsdet.sum())(stack)[1]).all()


@on_each_device("name", ["qr", "lu", "eigh", "eig", "svd", "pinv", "svdvals"], RARELY)
def test_derivatives_stay_finite_where_none_exists(device, name):
    stack = put(np.array([np.zeros(SQUARE), np.eye(3), np.ones(SQUARE)]))
    outputs, pull = xp.vjp(lambda a: list(getattr(la, name)(a)), stack)
    (slope,) = pull([put(random(y.shape, y.dtype)) for y in outputs])
    assert float(abs(slope).max()) < 100


@on_each_device("order", [1, 2, 3, np.inf, 0.5, -1], RARELY)
def test_norms_of_zero_have_slope_zero(device, order):
    for power in 1, 2:
        assert not xp.grad(lambda x, p=power: la.vector_norm(x, ord=order) ** p)(xp.zeros(3)).any()


@on_each_device(
    "rows", [[[-1, 1e4], [0, -30]], 40 * np.eye(4, k=1), 5 * random(SQUARE)], RARELY, ids=len
)
def test_expm_agrees_with_the_frechet_derivative(device, rows):
    a = np.array(rows, float)
    change = random(a.shape, seed=1)
    found = xp.jvp(la.expm, [put(a)], [put(change)])[1]
    assert_close(found, scipy.linalg.expm_frechet(a, change)[1], ulps=20_000)


@on_each_device("scale", [1e-150, 1e150], RARELY)
def test_the_scale_of_a_matrix_does_not_matter(device, scale):
    def loss(a):
        return (truncation(1)(a)[0] + la.pinv(la.pinv(a)) + la.qr(a).R[0])[0, 1]

    a = random(TALL)
    assert_close(xp.grad(loss)(put(a * scale)), np.asarray(xp.grad(loss)(put(a))), ulps=1000)


@on_each_device("name", ["qr", "svd", "eigh", "eig", "slogdet", "lu"], RARELY)
def test_single_precision(device, name):
    slope, a = xp.grad(lambda a: abs(getattr(la, name)(a)[1]).sum()), random(SQUARE)
    assert_close(slope(put(a.astype("float32"))), np.asarray(slope(put(a)), "float32"), ulps=200)


@pytest.mark.parametrize("function", [la.det, la.inv, la.pinv, la.svdvals, la.eigvalsh, la.expm])
@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2)])
def test_empty_matrices(device, function, shape):
    assert xp.grad(lambda a: function(a).sum())(xp.zeros(shape)).shape == shape


@on_each_device(
    "case",
    [*itertools.product(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"], NORMS)],
    18,
    ids=" ".join,
)
def test_transforms_of_every_length(device, case):
    name, norm = case

    def transforms(x):
        return [getattr(xp.fft, name)(x, n, 0, norm) for n in (None, 1, 2, 3, 8, 9)]

    dtype = "float64" if name in ("rfft", "ihfft") else "complex128"
    check_derivatives(transforms, random((4, 2), dtype), order=1 + (norm == "ortho"))


@on_each_device("name", ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "rfft2"], RARELY)
def test_transforms_along_several_axes(device, name):
    function = functools.partial(getattr(xp.fft, name), s=(2, 17), axes=(1, 0), norm="ortho")
    check_derivatives(lambda x: xp.fft.fftshift(function(x)), random((4, 3)), order=1)
