"""Factorizations of matrices that are badly scaled, not finite, or very wide or tall."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.dense import balancing, schur, triangular

from .helpers import FLOATS, REALS, assert_close, assert_same, put, random

la = xp.linalg
# One of each path: a library or blocked kernels, whole stacks, and a matrix in each lane or thread.
SHAPES = [(3, 3), (9, 20, 20), (1000, 3, 3)]
some_floats = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])


def far(dtype):
    """The exponent of about 1e30 or 1e300."""
    return 100 if np.finfo(dtype).bits == 32 else 996


def ldexp(a, exponents):
    a = np.asarray(a)
    with np.errstate(all="ignore"):
        scaled = np.ldexp(a.real, exponents).astype(a.dtype)
        if a.dtype.kind == "c":
            scaled.imag = np.ldexp(a.imag, exponents)
    return scaled


def well_conditioned(shape, dtype):
    return random(shape, dtype) + 3 * shape[-1] * np.eye(shape[-1], dtype=dtype)[::-1]


def to_the_brim(a):
    """The exponent that takes the largest part to within a factor 2 of overflow."""
    return int(np.finfo(a.dtype).maxexp - np.frexp(np.abs(a.view(a.real.dtype)).max())[1])


def stacked(matrix, stack, dtype):
    matrix = np.asarray(matrix, dtype)
    return put(np.broadcast_to(matrix, (*stack, *matrix.shape)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("grading", ["huge", "tiny", "rows", "columns", "both"])
def test_elimination_is_indifferent_to_scale(device, grading, shape, dtype):
    a, b, side = well_conditioned(shape, dtype), random((*shape[:-1], 2), dtype, 1), shape[-1]
    slope, flat = np.linspace(-far(dtype), far(dtype), side).astype(int), np.zeros(side, int)
    rows, columns = {
        "huge": (flat + far(dtype), flat),
        "tiny": (flat - far(dtype), flat),
        "rows": (slope, flat),
        "columns": (flat, slope),
        "both": (slope // 2, slope // 2),
    }[grading]
    rows, total = rows[:, None], int(rows.sum() + columns.sum())
    x = put(ldexp(a, rows + columns))
    solution = la.solve(x, put(ldexp(b, rows)))
    assert_close(ldexp(solution, columns[:, None]), np.linalg.solve(a, b), 200)
    assert_close(ldexp(la.inv(x), (rows + columns).T), np.linalg.inv(a), 200)
    sign, logarithm = np.linalg.slogdet(a)
    assert_close(la.slogdet(x).sign, sign, 200)
    assert_close(la.slogdet(x).logabsdet, logarithm + total * np.log(2).item(), 2000)
    if not total and side < 10:
        assert_close(la.det(x), np.linalg.det(a), 64)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("stack", [(), (9,), (3000,)])
def test_elimination_next_to_overflow(device, stack, dtype):
    top = float(np.finfo(dtype).max) * 0.75
    turn, sides = np.array([[1, 1], [-1, 1]], dtype), np.array([top, top], dtype)
    for a, expected in ((turn * top, [0, 1]), (turn, [0, top])):
        assert_close(
            la.solve(stacked(a, stack, dtype), put(sides)), stacked(expected, stack, dtype)
        )
    logarithm = la.slogdet(stacked(turn * top, stack, dtype)).logabsdet
    assert_close(logarithm, np.full(stack, 2 * np.log(top) + np.log(2), logarithm.dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_elimination_of_subnormal_numbers(device, dtype):
    if device == "webgpu":
        pytest.skip("it may flush them")
    a, shift = np.array([[4, 1], [2, 3]], dtype), np.finfo(dtype).minexp - 8
    x = put(ldexp(a, shift))
    assert_close(la.solve(x, x), np.eye(2, dtype=dtype))
    logarithm = np.asarray(np.log(10) + 2 * shift * np.log(2), np.finfo(dtype).dtype)
    assert_close(la.slogdet(x).logabsdet, logarithm)


@some_floats
def test_a_determinant_outlasts_its_partial_products(device, dtype):
    exponents = np.repeat([far(dtype), -far(dtype)], 20)
    assert_close(la.det(put(np.diag(ldexp(np.ones(40, dtype), exponents)))), np.ones((), dtype), 2)


@some_floats
@pytest.mark.parametrize("shape", [(5, 5), (9, 5, 5)])
@pytest.mark.parametrize("size", ["huge", "tiny", "brim"])
def test_factors_scale_with_the_matrix(device, size, shape, dtype):
    a = well_conditioned(shape, dtype)
    a = a + a.conj().mT
    shift = {"huge": far(dtype), "tiny": -far(dtype), "brim": to_the_brim(a) - 1}[size]
    x, values = put(ldexp(a, shift)), np.linalg.eigvalsh(a)
    q, r = la.qr(x)
    assert_close(np.asarray(q) @ ldexp(r, -shift), a)
    p, lower, upper = la.lu(x)
    assert_close(np.asarray(p @ lower) @ ldexp(upper, -shift), a)
    u, s, vh = la.svd(x)
    assert_close(np.asarray(u) * ldexp(s, -shift)[..., None, :] @ np.asarray(vh), a)
    assert_close(ldexp(la.matrix_norm(x, ord=2), -shift), np.abs(values).max(-1))
    assert_close(ldexp(la.eigvalsh(x), -shift), values)
    assert_close(np.sort(ldexp(la.eigvals(x), -shift).real), values)
    for w, v in (la.eigh(x), la.eig(x)):
        assert_close(np.asarray(v) * ldexp(w, -shift)[..., None, :], a @ np.asarray(v))
    if size != "brim":  # there the inverse is subnormal
        assert_close(ldexp(la.pinv(x), shift), np.linalg.inv(a))
        assert_close(ldexp(la.matrix_power(x, -1), shift), np.linalg.inv(a))
    definite = ldexp(a @ a, -10)
    factor = la.cholesky(put(ldexp(definite, shift // 2 * 2)))
    assert_close(ldexp(factor, -(shift // 2)), np.linalg.cholesky(definite))


@some_floats
def test_singular_values_that_overflow_spoil_nothing_else(device, dtype):
    top = float(np.finfo(dtype).max) * 0.75
    x = put(np.array([[1, 1], [-1, 1]], dtype) * top)
    assert int(la.matrix_rank(x)) == 2
    assert la.svd_truncated(x, rtol=0.5).S.shape == (2,)
    assert_close(la.lstsq(x, xp.full(2, top, dtype=dtype)).solution, np.array([0, 1], dtype))


@some_floats
def test_a_singular_value_whose_square_underflows(device, dtype):
    values = ldexp(np.ones(2, np.finfo(dtype).dtype), [0, -far(dtype)])
    found = la.svdvals(put(np.diag(values).astype(dtype)))
    np.testing.assert_allclose(np.asarray(found), values, rtol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_cross_product_that_fits_though_its_terms_do_not(device, n, dtype):
    half = np.finfo(dtype).maxexp // 2 + 2
    u, v = np.array([1, 1, 0], dtype), np.array([1, 1 + 2**-10, 0], dtype)
    found = la.cross(*(stacked(ldexp(w, half), (n,), dtype) for w in (u, v)))
    assert_same(found, stacked(ldexp(np.cross(u, v), 2 * half), (n,), dtype))


@some_floats
@pytest.mark.parametrize("stack", [(), (9,)])
def test_eigenvalues_of_unbalanced_matrices(device, stack, dtype):
    for size in (1e8, 2.0 ** far(dtype)):
        x = stacked([[0, size], [1 / size, 0]], stack, dtype)
        w, v = map(np.asarray, la.eig(x))
        for values in (w, np.asarray(la.eigvals(x))):
            assert_close(np.sort(values), stacked([-1, 1], stack, w.dtype))
        assert_close(v[..., 1, :] * size, v[..., 0, :] * w)
    roots = np.array([-4000, -1000, 2000, 3000, 7000])
    companion = np.eye(5, k=-1)
    companion[0] = -np.poly(roots)[1:]
    for matrix in (companion, companion.T):
        values = np.sort(np.asarray(la.eigvals(stacked(matrix, stack, dtype))))
        assert_close(values, stacked(roots, stack, values.dtype), 200)


@some_floats
def test_a_diagonal_similarity_changes_no_eigenvalue(device, dtype):
    a, grades = random((20, 20), dtype), np.linspace(0, far(dtype), 20).astype(int)
    a = a + a.conj().T
    w, v = map(np.asarray, la.eig(put(ldexp(a, grades[:, None] - grades))))
    assert_close(np.sort(w.real), np.linalg.eigvalsh(a), 200)
    assert_close(np.linalg.norm(v, axis=0), np.ones_like(w.real))


@some_floats
def test_a_permuted_triangle_has_its_diagonal_as_eigenvalues(device, dtype):
    lower, order = np.tril(random((9, 20, 20), dtype)), np.random.default_rng(0).permutation(20)
    for a in (lower, lower[:, order][..., order]):
        w, v = map(np.asarray, la.eig(put(a)))
        assert_close(np.sort(w), np.sort(np.diagonal(a, 0, 1, 2)).astype(w.dtype), 2)
        assert_close(v * w[:, None], a @ v)


def spoiled(shape, dtype, value, place):
    """Positive definite matrices, but for one entry of the last."""
    a = np.broadcast_to(np.eye(shape[-1], dtype=dtype), shape).copy()
    a.reshape(-1, *shape[-2:])[(-1, *place)] = value
    return put(a)


@some_floats
@pytest.mark.parametrize("shape", [*SHAPES, (100, 100)])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_routines_that_refuse_what_is_not_finite(device, value, shape, dtype):
    functions = la.cholesky, la.eigh, la.eigvalsh, la.eig, la.eigvals, la.svd, la.svdvals
    for place in ((0, 0), (-1, 0), (-1, -1)):
        for function in (*functions, la.pinv, la.matrix_rank):
            with pytest.raises(xp.errors.LinAlgError):
                function(spoiled(shape, dtype, value, place))


@some_floats
@pytest.mark.parametrize("shape", SHAPES)
def test_the_unread_triangle_may_hold_nan(device, shape, dtype):
    x, clean = spoiled(shape, dtype, np.nan, (0, -1)), spoiled(shape, dtype, 0, (0, -1))
    assert_close(la.cholesky(x), clean)
    assert_close(la.eigvalsh(x), xp.real(la.diagonal(clean)))
    assert_close(la.solve_triangular(x, clean, lower=True), clean)


@some_floats
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("place", [(0, 0), (-1, 0), (0, -1), (-1, -1)])
def test_nan_fills_the_results_of_its_own_matrix(device, place, shape, dtype):
    x, count = spoiled(shape, dtype, np.nan, place), int(np.prod(shape[:-2]))
    q, r = la.qr(x)
    ones = xp.ones(shape[-1], dtype=dtype)
    for result in (la.inv(x), la.solve(x, ones), la.det(x), *la.slogdet(x), q, la.diagonal(r)):
        is_nan = np.isnan(np.asarray(result)).reshape(count, -1)
        assert is_nan[-1].all()
        assert not is_nan[:-1].any()


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("stack", [(), (9,), (3000,)])
def test_infinity_follows_the_arithmetic_of_elimination(device, stack, dtype):
    x = stacked([[np.inf, 0], [0, 2]], stack, dtype)
    assert_same(la.det(x), np.full(stack, np.inf, dtype))
    assert_same(la.inv(x), stacked([[0, 0], [0, 0.5]], stack, dtype))
    assert np.isnan(np.asarray(la.qr(x).Q)).all()
    # NaN is the better pivot, so the zero above it is no sign of singularity.
    assert np.isnan(np.asarray(la.inv(stacked([[0, 1], [np.nan, 1]], stack, dtype)))).all()


def test_a_system_with_millions_of_right_sides(device):
    a, b = well_conditioned((3, 3), "float32"), random((3, 1920 * 1080), "float32")
    assert_close(a @ np.asarray(la.solve(put(a), put(b))), b, 8)


@pytest.mark.parametrize("shape", [(4, 2_000_000), (2, 150_000, 17)])
def test_very_wide_and_very_tall_factors(device, shape):
    from tenferro_array_api._ops.factorizations import routine  # P would have 150,000² entries

    a = random(shape, "float32")
    order, lower, upper = map(np.asarray, routine("lu", put(a)))
    assert_close(lower @ upper, np.take_along_axis(a, order[..., None], -2))
    assert np.abs(lower).max() == 1
    assert_same(np.sort(order), np.broadcast_to(np.arange(shape[-2]), order.shape))


@pytest.mark.parametrize("shape", [(3, 70_000), (70_000, 3)])
def test_very_wide_and_very_tall_orthogonal_factors(device, shape):
    a = random(shape, "float64")
    q, r = map(np.asarray, la.qr(put(a)))
    assert_close(q @ r, a, 2000)
    assert_close(la.svdvals(put(a)), np.linalg.svdvals(a), 2000)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_work_that_is_cut_into_launches_gives_the_same_bits(gpu, dtype, monkeypatch):
    """Matrices that need the cuts are too slow on a software adapter, so the limit is lowered."""
    grades = np.arange(18)
    x = put(ldexp(random((8, 18, 18), dtype), grades[:, None] - grades))
    whole = [np.asarray(result) for result in (*la.eig(x), *la.lu(x))]
    for module, rounds in ((balancing, 64), (schur, 64), (triangular, 7)):
        monkeypatch.setattr(module, "MAX_ROUNDS", rounds)
    for result, expected in zip((*la.eig(x), *la.lu(x)), whole):
        assert_same(result, expected)


@some_floats
@pytest.mark.parametrize("lower", [False, True])
def test_substitution_does_not_overflow_on_the_way(device, lower, dtype):
    big, order = 2.0 ** far(dtype), slice(None, None, -1 if lower else 1)

    def solved(a, b, **options):
        a, b = np.asarray(a, dtype)[order, order], np.asarray(b, dtype)[order]
        return np.asarray(la.solve_triangular(put(a), put(b), lower=lower, **options))[order]

    assert solved([[big, big], [np.nan, 1]], [0, big]).tolist() == [-big, big]
    top = float(np.finfo(dtype).max)
    cancelling = [[0, 4, -4], [0, 0, 0], [0, 0, 0]]
    assert solved(cancelling, [0, top, top], unit_diagonal=True).tolist() == [0, top, top]
    with pytest.raises(xp.errors.LinAlgError):
        solved([[1, 1], [0, 0]], [0, 0])


@some_floats
def test_a_matrix_power_does_not_overflow_on_the_way(device, dtype):
    big = 2.0 ** far(dtype)
    cycle = np.roll(np.diag([big, big, 1 / big, 1 / big]), 1, axis=1).astype(dtype)
    stack = np.stack([cycle, np.eye(4, dtype=dtype)])
    assert_same(la.matrix_power(put(stack), 5), stack)
    assert_same(la.matrix_power(put(cycle), 2**40), stack[1])
    growing = put(np.diag([2, 1, 0.5]).astype(dtype))
    assert_same(la.matrix_power(growing, 2**40), np.diag([np.inf, 1, 0]).astype(dtype))


@some_floats
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_right_side_that_is_not_finite_has_nan_for_its_least_squares(device, value, dtype):
    a, b = random((6, 3), dtype), random((6, 2), dtype, 1)
    b[2, 0] = value
    solution, residuals = map(np.asarray, la.lstsq(put(a), put(b))[:2])
    assert np.isnan(solution[:, 0]).all() and np.isnan(residuals[0])
    assert_close(solution[:, 1], np.linalg.lstsq(a, b[:, 1])[0])


def test_singular_values_of_a_matrix_too_long_for_cusolver(device):
    if device != "cuda":
        pytest.skip("about cuSOLVER")
    a = random((10**7, 3), "float64")
    u, values, vh = la.svd(put(a), full_matrices=False)
    assert_close((u * values) @ vh, a, 20_000)
