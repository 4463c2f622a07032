"""Factorizations are checked by their residuals."""

import os

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._ops import augmented_svd, factorizations

from .helpers import FLOATS, assert_close, assert_same, put, random, stats

SQUARE = [(1, 1), (10_000, 4, 4), (2, 37, 37), (90, 90)]
SHAPES = [*SQUARE, (50, 21), (21, 50), (2500, 9)]
pytestmark = pytest.mark.parametrize("dtype", FLOATS)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def host(results):
    return [np.asarray(x) for x in results]


def assert_orthonormal(columns, growth=1):
    gram = adjoint(columns) @ columns
    assert_close(
        gram, np.broadcast_to(np.eye(gram.shape[-1], dtype=gram.dtype), gram.shape), 200 * growth
    )


def check_qr_and_svd(a, growth=1):
    q, r = host(xp.linalg.qr(put(a)))
    assert_close(q @ r, a, 64 * growth)
    assert_orthonormal(q, growth)
    assert not np.tril(r, -1).any()
    u, s, vh = host(xp.linalg.svd(put(a), full_matrices=False))
    assert_close(u * s[..., None, :] @ vh, a, 400 * growth)
    assert_orthonormal(u, growth)
    assert_orthonormal(adjoint(vh), growth)
    assert (np.diff(s) <= 0).all()


def check_large_qr_and_svd(a):
    """cuSOLVER's errors grow with the root of a column's length. Our kernels get no such allowance."""
    check_qr_and_svd(a, (len(a) / 256) ** 0.5 if xp.ones(()).device == "cuda:0" else 1)


def check_qr_svd_and_lu(a):
    check_qr_and_svd(a)
    p, lower, upper = host(xp.linalg.lu(put(a)))
    assert_close(p @ lower @ upper, a, 200)


def check_eigh(a):
    hermitian = a + adjoint(a)
    w, v = host(xp.linalg.eigh(put(np.tril(hermitian))))
    assert_close(v * w[..., None, :] @ adjoint(v), hermitian, 400)
    assert_orthonormal(v)
    assert (np.diff(w) >= 0).all()


def check_eigenproblems(a):
    check_eigh(a)
    w, v = host(xp.linalg.eig(put(a)))
    assert (
        np.abs(a @ v - v * w[..., None, :]).max() <= 1000 * np.finfo(a.dtype).eps * np.abs(a).max()
    )
    assert_close(np.linalg.norm(v, axis=-2), np.ones_like(w.real))


def check_linear_systems(a):
    shape, dtype = a.shape, a.dtype
    b = random((*shape[:-1], 3), dtype, 1)
    identity = np.eye(shape[-1], dtype=dtype)
    definite = a @ adjoint(a) + identity * shape[-1]
    x = put(definite)
    before = stats().bytes_to_host
    results = (
        xp.linalg.solve(x[..., ::-1], put(b)),
        xp.linalg.inv(x),
        xp.linalg.cholesky(x, upper=True),
    )
    assert stats().bytes_to_host - before < 100
    solution, inverse, factor = host(results)
    assert_close(definite[..., ::-1] @ solution, b, 200)
    assert_close(inverse, np.linalg.inv(definite))
    assert_close(adjoint(factor) @ factor, definite)
    assert_close(
        np.tril(definite) @ np.asarray(xp.linalg.solve_triangular(x, put(b), lower=True)), b
    )
    for found, expected in zip(
        xp.linalg.slogdet(x[..., ::-1]), np.linalg.slogdet(definite[..., ::-1])
    ):
        assert_close(found, expected, 200)


@pytest.mark.parametrize("shape", SHAPES)
def test_rectangular_factorizations(device, shape, dtype):
    check_qr_svd_and_lu(
        random((min(shape[0], 500), *shape[1:]) if len(shape) > 2 else shape, dtype)
    )


@pytest.mark.parametrize("shape", [(1, 1), (300, 4, 4), (2, 37, 37)])
def test_eigenproblems(device, shape, dtype):
    check_eigenproblems(random(shape, dtype))


@pytest.mark.parametrize("shape", [(300, 4, 4), (9, 9), (60, 60)])
def test_a_real_matrix_has_real_eigenvalues_and_exact_pairs(device, shape, dtype):
    a = random(shape, dtype).real.copy()
    w, v = host(xp.linalg.eig(put(a)))
    assert_same(np.sort(w), np.sort(w.conj()))
    assert np.abs(v.imag.mT[w.imag == 0]).max(initial=0) < 1e4 * np.finfo(dtype).eps


@pytest.mark.parametrize(
    "kind", ["zero", "rank two", "huge", "tiny", "graded", "defective", "cyclic"]
)
def test_awkward_matrices(device, kind, dtype):
    a = random((20, 20), dtype)
    a = {
        "zero": a * 0,
        "rank two": a[:, :2] @ a[:2],
        "huge": a * np.finfo(dtype).max ** 0.8,
        "tiny": a * np.finfo(dtype).tiny ** 0.7,
        "graded": a * np.logspace(0, -20, 20),
        "defective": np.eye(20) + np.eye(20, k=1),
        "cyclic": np.roll(np.eye(20), 1, 0),
    }[kind].astype(dtype)
    check_qr_svd_and_lu(a)
    check_eigenproblems(a)


@pytest.mark.parametrize(
    ("check", "shape"),
    [
        (check_large_qr_and_svd, (100_000, 50)),
        (check_large_qr_and_svd, (1024, 1024)),
        (check_eigh, (1024, 1024)),
        (check_linear_systems, (1024, 1024)),
        (check_eigenproblems, (256, 256)),
        (check_eigenproblems, (10_000, 4, 4)),
        (check_qr_svd_and_lu, (10_000, 4, 4)),
    ],
)
def test_large_factorizations(gpu, check, shape, dtype):
    if "software" in xp.ones(()).device.description and not os.environ.get("TENFERRO_TEST_LARGE"):
        pytest.skip("minutes on a software adapter; set TENFERRO_TEST_LARGE=1")
    check(random(shape, dtype))


@pytest.mark.parametrize("shape", SQUARE)
def test_linear_systems(device, shape, dtype):
    check_linear_systems(random(shape, dtype))


def test_failures_are_typed(device, dtype):
    for stack in ((), (20,)):
        for function, matrix in (
            (xp.linalg.inv, [[2, 4], [1, 2]]),
            (xp.linalg.cholesky, [[1, 3], [3, 1]]),
        ):
            with pytest.raises(xp.errors.LinAlgError):
                function(put(np.broadcast_to(np.array(matrix, dtype), (*stack, 2, 2))))
    with pytest.raises(np.linalg.LinAlgError):
        xp.linalg.svd(xp.full((3, 3), xp.nan, dtype=dtype))
    assert complex(xp.linalg.det(xp.ones((3, 3), dtype=dtype))) == 0


def test_least_squares_and_truncation(device, dtype):
    a, b = random((30, 3), dtype) @ random((3, 8), dtype, 1), random(30, dtype, 2)
    solution, residuals, rank, _ = xp.linalg.lstsq(put(a), put(b))
    assert_close(solution, np.linalg.pinv(a, rtol=1e-5) @ b, 500)
    assert residuals.shape == (0,)  # as in NumPy, where the rank is not full
    remaining = np.linalg.norm(a @ np.asarray(solution) - b) ** 2
    assert_close(xp.linalg.lstsq(put(a[None]), put(b)).residuals, remaining[None])
    assert int(rank) == int(xp.linalg.matrix_rank(put(a))) == 3
    assert xp.linalg.svd_truncated(put(a), rtol=1e-4).S.shape == (3,)
    u, s, vh, discarded = host(xp.linalg.svd_truncated(put(a), max_rank=2))
    assert_close(discarded, np.linalg.norm(a - u * s @ vh) ** 2, 500)


def test_products_use_full_precision(device, dtype):
    x = xp.full((256, 256), 1 + 2**-12, dtype=dtype)
    assert_same(x @ xp.eye(256, dtype=dtype), np.full((256, 256), 1.000244140625, dtype))


@pytest.mark.parametrize("length", [1, 2, 30, 97, 512, 1001, 4096, 10_007])
def test_fourier_transforms(device, length, dtype):
    x = random((3, length, 2), dtype)
    for name, data in (("fft", x), ("ifft", x), ("rfft", x.real), ("ihfft", x.real)):
        options = {"axis": 1, "norm": "ortho"}
        assert_close(
            getattr(xp.fft, name)(put(data), **options), getattr(np.fft, name)(data, **options)
        )
    rows = x.reshape(6, length)
    assert_close(xp.fft.ifft(put(rows)), np.fft.ifft(rows))
    assert_close(
        xp.fft.irfftn(xp.fft.rfftn(put(x.real), axes=(0, 1)), s=(3, length), axes=(0, 1)), x.real
    )


def test_a_negative_rcond_means_machine_precision(device, dtype):
    a, b = np.array([[1, 0], [0, 0], [0, 0]], dtype), np.array([1, 2, 3], dtype)
    assert_close(xp.linalg.lstsq(put(a), put(b), rcond=-1)[0], np.linalg.lstsq(a, b, rcond=-1)[0])


def test_the_order_of_a_norm_may_be_a_numpy_scalar(device, dtype):
    x = put(random(5, dtype))
    assert_same(xp.linalg.vector_norm(x, ord=np.int64(3)), xp.linalg.vector_norm(x, ord=3))


@pytest.mark.parametrize("side", [1, 2, 3, 7, 24])
def test_stacks_of_tiny_matrices(device, side, dtype):
    count = 9001 // side**2 + 64
    a = random((3, count, side, side), dtype) + 3 * side * np.eye(side, dtype=dtype)[::-1]
    b, positive = random((count, side, 2), dtype), a @ adjoint(a)
    assert_close(xp.linalg.solve(put(a).mT, put(b)), np.linalg.solve(a.mT, b), 1000)
    assert_close(xp.linalg.solve(put(a[0, 0]), put(b)), np.linalg.solve(a[0, 0], b))
    assert_close(xp.linalg.inv(put(a)[::-1][0]), np.linalg.inv(a[2]), 1000)
    assert_close(xp.linalg.cholesky(put(np.tril(positive))), np.linalg.cholesky(positive))
    assert_close(xp.linalg.det(put(a / side)), np.linalg.det(a / side), 200)
    for ours, expected in zip(xp.linalg.slogdet(put(a)), np.linalg.slogdet(a)):
        assert_close(ours, expected, 200)
    a[-1, -1, :, 0] = 0
    assert xp.linalg.det(put(a))[-1, -1] == 0
    for function in (xp.linalg.inv, xp.linalg.cholesky):
        with pytest.raises(xp.errors.LinAlgError):
            function(put(a @ adjoint(a) * (a[..., :1, :1] != 0)))


@pytest.mark.parametrize("smallest", [1, 1e-7, 1e-12])
def test_singular_vectors_by_way_of_eigenvectors(device, dtype, smallest):
    """CUDA takes this way for a large matrix, unless that is nearly singular."""
    if device == "webgpu":
        pytest.skip("it has no library")
    u, _, vh = np.linalg.svd(random((90, 60), np.promote_types(dtype, "float64").name), False)
    a = (u * np.geomspace(1, smallest, 60) @ vh).astype(dtype)
    for x, is_full in [(a, False), (a.T, True)]:
        found = augmented_svd.attempt(factorizations.routine, "svd", put(x), is_full)
        assert dtype in ("float32", "complex64") or (found is None) == (smallest < 1e-8)
        left, values, right = host(found or xp.linalg.svd(put(x), is_full))
        assert left.dtype == right.dtype == a.dtype and len(right) == (90 if is_full else 60)
        assert_close(left * values @ right[:60], x, 400)
        assert_orthonormal(left)
        assert_orthonormal(adjoint(right))
        assert_close(xp.linalg.svdvals(put(x)), values, 400)
