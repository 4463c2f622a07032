import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenferro_array_api as xp
from examples import dmrg

from .helpers import assert_close, assert_same, put, random

DTYPES = st.sampled_from(["int8", "int64", "float32", "float64", "complex64", "complex128"])
MATRIX_PRODUCT = xp.DotGeneralConfig((1,), (0,))


@st.composite
def operand(draw, shape, dtype):
    """In some memory order, perhaps reversed or with gaps."""
    order, step = draw(st.permutations(range(len(shape)))), draw(st.sampled_from([1, 1, -1, 2]))
    stored = [shape[axis] for axis in order]
    host = random([*stored[:-1], stored[-1] * abs(step)] if shape else (), dtype, len(shape))
    key, back = (..., slice(None, None, step)) if shape else ..., tuple(np.argsort(order).tolist())
    return xp.permute_dims(put(host)[key], back), host[key].transpose(back)


@given(DTYPES, st.data())
def test_dot_general_matches_einsum(device, dtype, data):
    roles = data.draw(st.lists(st.sampled_from("lrcb"), max_size=5))
    sizes = [0, 1, 2, 3, 17, 70] if len(roles) < 4 else [1, 2, 5, 17]
    extents = [data.draw(st.sampled_from(sizes)) for _ in roles]
    left, right = (
        data.draw(st.permutations([n for n, r in enumerate(roles) if r != other])) for other in "rl"
    )
    (a, host_a), (b, host_b) = (
        data.draw(operand([extents[n] for n in side], dtype)) for side in (left, right)
    )
    paired = [
        [side.index(n) for n, r in enumerate(roles) if r == role]
        for role in "cb"
        for side in (left, right)
    ]
    output = [n for n in left + right if roles[n] in "lr"] + [
        n for n, r in enumerate(roles) if r == "b"
    ]
    expected = np.einsum(host_a.conj(), left, host_b, right, output)
    assert_close(xp.dot_general(a, b, xp.DotGeneralConfig(*paired), lhs_conj=True), expected, 500)


@given(DTYPES, st.data())
def test_einsum_matches_numpy(device, dtype, data):
    extents = {label: data.draw(st.sampled_from([1, 2, 3, 11])) for label in "abcde"}
    terms = data.draw(st.lists(st.text("abcde", max_size=4), min_size=1, max_size=4))
    used = data.draw(st.permutations(sorted(set("".join(terms)))))
    expression = ",".join(terms) + data.draw(st.sampled_from(["", "->" + "".join(used[::2])]))
    ours, theirs = zip(*(data.draw(operand([extents[n] for n in term], dtype)) for term in terms))
    assert_close(xp.einsum(expression, *ours), np.einsum(expression, *theirs), 2000)


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((130, 257), (257, 67)),
        ((20, 9000), (9000, 30)),
        ((3000, 4, 4), (3000, 4, 4)),
        ((2, 1, 40, 30), (3, 30, 50)),
        ((20_000, 3), (3, 5)),
        ((2, 4), (4, 20_000)),
        ((300, 200), (200,)),
    ],
)
def test_matmul(device, shapes, dtype):
    a, b = (random(shape, dtype, seed) for seed, shape in enumerate(shapes))
    assert_close(put(a) @ put(b), a @ b)
    assert_close(put(a.swapaxes(-1, -2).copy()).mT @ put(b), a @ b)


@pytest.mark.parametrize("qubits", [(0,), (15,), (14, 3), (1, 7, 12)])
def test_gates_on_a_state_vector(device, qubits):
    state, gate = random((2,) * 16, "complex64"), random((2,) * 2 * len(qubits), "complex64", 1)
    new = [16 + q for q in qubits]
    labels = [*new, *qubits], list(range(16)), [16 + n if n in qubits else n for n in range(16)]
    expected = np.einsum(gate, labels[0], state, labels[1], labels[2])
    assert_close(xp.einsum(put(gate), labels[0], put(state), labels[1], labels[2]), expected)


def test_the_order_of_result_axes(device):
    a, b = xp.ones((2, 3, 5)), xp.ones((3, 4, 5))
    numbers = ((1,), (0,)), ((2,), (2,))
    assert xp.dot_general(a, b, xp.DotGeneralConfig(*numbers[0], *numbers[1])).shape == (2, 4, 5)
    assert xp.dot_general(a, b, xp.DotGeneralConfig.from_jax(numbers)).shape == (5, 2, 4)
    with pytest.raises(TypeError, match="from_jax"):
        xp.dot_general(a, b, numbers)


@pytest.mark.parametrize("size", [3, 150])
def test_out_accumulates_and_may_alias(device, size):
    host = random((size, size))
    a, out = put(host), xp.full((size, size), xp.nan)
    assert xp.dot_general(a, a, MATRIX_PRODUCT, out=out, alpha=2) is out
    assert_close(out, 2 * host @ host)
    xp.dot_general(a, a, MATRIX_PRODUCT, out=a, beta=-3)
    assert_close(a, host @ host - 3 * host)


@pytest.mark.parametrize(
    ("error", "change"),
    [
        ("AxisError", {"config": xp.DotGeneralConfig((2,), (0,))}),
        ("AxisError", {"config": xp.DotGeneralConfig((1, 1), (0, 1))}),
        ("AxisError", {"config": xp.DotGeneralConfig((1,), (0,), (1,), (1,))}),
        ("ShapeError", {"config": xp.DotGeneralConfig((1,), ())}),
        ("ShapeError", {"rhs": np.ones((4, 2))}),
        ("ShapeError", {"rhs": np.ones((3, 3))}),
        ("DTypeError", {"rhs": np.ones((3, 2), bool)}),
        ("DTypeError", {"rhs": np.ones((3, 2), complex)}),
        ("DTypeError", {"alpha": 1j}),
    ],
)
def test_bad_calls_leave_out_untouched(device, error, change):
    out = xp.zeros((2, 2))
    call = {"lhs": xp.ones((2, 3)), "rhs": xp.ones((3, 2)), "config": MATRIX_PRODUCT} | change
    with pytest.raises(getattr(xp.errors, error)):
        xp.dot_general(**call, out=out)
    assert not xp.any(out)


def test_labels(device):
    assert xp.einsum("aab->ab", xp.reshape(xp.arange(12), (2, 2, 3))).tolist() == [
        [0, 1, 2],
        [9, 10, 11],
    ]
    step = xp.asarray([[1, 1], [0, 1]])
    chain = [item for n in range(300) for item in (step, [n, n + 1])]
    assert xp.einsum(*chain).tolist() == [[1, 300], [0, 1]]
    assert xp.einsum("αβ,βγ", step, step).tolist() == [[1, 2], [0, 1]]
    assert xp.einsum(
        step, [("site", 0), None], step, [None, "end"], ["end", ("site", 0)]
    ).tolist() == [[1, 0], [2, 1]]
    a, b = random((5, 1, 2, 3), "int64"), random((4, 3, 2), "int64")
    assert_same(xp.einsum("...ij,...jk", put(a), put(b)), a @ b)


@pytest.mark.parametrize(
    "optimize", [False, "greedy", "optimal", [(1, 2), (0, 1)], ["einsum_path", (0, 1, 2)]]
)
def test_paths(device, optimize):
    a = random((4, 4), "int64")
    assert_same(xp.einsum("ij,jk,kl", put(a), put(a.T), put(a), optimize=optimize), a @ a.T @ a)


@pytest.mark.parametrize(
    "expression", ["ij,jk->iz", "ij,jk->ii", "ijk,jk", "ij", "i.j,jk", "ii,jk", "ij,ik"]
)
def test_bad_expressions(expression):
    with pytest.raises(xp.errors.TenferroError) as caught:
        xp.einsum(expression, xp.ones((2, 3)), xp.ones((3, 4)))
    assert caught.value.kind == "VALIDATION"


def test_dmrg_finds_the_exact_ground_state(device):
    assert dmrg.ground_state_energy(sites=8, bond=16) == pytest.approx(
        dmrg.exact_energy(8), abs=1e-9
    )


@pytest.mark.parametrize("dtypes", [("float32", "float64"), ("int32", "complex64")])
def test_a_strided_operand_of_another_dtype(device, dtypes):
    a, b = random((2, 300, 200), dtypes[0]), random((170, 40), dtypes[1])
    assert_close(put(a)[1, 3:, 30:] @ put(b), a[1, 3:, 30:] @ b)
    assert_close(put(b).T @ put(a)[:, :170, :50], b.T @ a[:, :170, :50])


@pytest.mark.parametrize(
    ("dtype", "m", "k"), [("float32", 2044, 20), ("int8", 2045, 21), ("float64", 700, 6)]
)
def test_products_in_large_tiles_with_partial_edges(gpu, dtype, m, k):
    a, b = (np.random.default_rng(seed).integers(-3, 4, (m, k)).astype(dtype) for seed in (0, 1))
    expected = a @ b.T
    assert_same(put(a) @ put(b.T.copy()), expected)
    assert_same(put(a.T.copy()).T @ put(b).T, expected)


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
@pytest.mark.parametrize("width", [3, 6, 8])
def test_products_of_tall_narrow_matrices(device, width, dtype):
    host = random((70_001, width), dtype)
    x, exact = put(host), host.astype(np.result_type(host, np.int64))
    for product in (lambda a: a.T @ a[::-1], lambda a: a @ a[:width], lambda a: a @ a[0]):
        assert_close(product(x), product(exact).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(300_001, 5), (3, 10_007, 13), (1201, 64)])
def test_long_sums_into_a_small_matrix(shape, dtype):
    host = random(shape, dtype)
    x, exact = xp.asarray(host, device="cpu"), host.astype(np.result_type(host, np.float64))
    for gram in (lambda a: a.conj().mT @ a, lambda a: a[..., ::2, :].conj().mT @ a[..., ::2, :]):
        assert_close(gram(x), gram(exact).astype(dtype))


@pytest.mark.parametrize("shape", [(3, 9, 9), (2, 7500, 12, 9)])
def test_stacks_times_their_own_transposes(device, shape):
    host = random(shape, "float32")
    x = put(host)
    assert_close(x @ x.mT, host @ host.mT)
    assert_close(x.mT @ x, host.mT @ host)
    assert_close(x[:1] @ x.mT, host[:1] @ host.mT)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [9, 16, 33, 128])
def test_short_rows_times_a_vector_read_nothing_beside_them(device, width, dtype):
    host = np.pad(random((30_011, width), "int8").astype(dtype), 2, constant_values=np.nan)
    for product in (lambda a: a[2:-2, 2:-2] @ a[7, 2:-2], lambda a: a[7, 2:-2] @ a[2:-2, 2:-2].T):
        assert_same(product(put(host)), product(host))


@pytest.mark.parametrize(
    ("left", "right"),
    [((70, 67), (67, 90)), ((3, 1, 40, 130), (2, 130, 17)), ((64, 64), (2, 64, 64))],
)
@pytest.mark.parametrize("order", "CF")
def test_boolean_matrices_have_a_product_where_true_elements_meet(device, left, right, order):
    rng = np.random.default_rng(0)
    a, b = (np.asarray(rng.random(shape) < 0.1, order=order) for shape in (left, right))
    found = put(a)[..., ::-1, :] @ put(b)
    assert_same(found, a[..., ::-1, :] @ b)
    assert found.flags.c_contiguous
