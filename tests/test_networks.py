"""Whole networks, and pairs whose axes no matrix product can take in place."""

import numpy as np
import opt_einsum
import pytest

import tenferro_array_api as xp
from benchmarks import networks
from tenferro_array_api._engines.gpu.pairs import GpuContractor

from .helpers import assert_close, assert_same, put, random


def whole_numbers(shape, dtype, seed=0):
    """Their sums are exact, so any misplaced or missing term shows."""
    parts = np.random.default_rng(seed).integers(-2, 3, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


WAYS_TO_TRY = 11
SMALL_NETWORKS = {
    "chain": ("float32", networks.chain, 50, 1, 20),
    "overlap": ("complex64", networks.overlap, 12, 2, 20),
    "mera": ("float32", networks.mera, 8, (2, 3), 3, 7, False),
    "circuit": ("complex64", networks.circuit, 3, 4, 8, True),
    "sentences": ("float32", networks.sentences, 5, 4, 301, True),
    "field": ("float32", networks.markov_field, 4, 3, 50),
}


@pytest.mark.parametrize("name", SMALL_NETWORKS)
def test_networks_match_numpy_whole_and_in_pairs(device, name):
    dtype, make, *options = SMALL_NETWORKS[name]
    net = make(*options)
    hosts = net.inputs(dtype)
    expected = net.in_pairs(*[x.astype(np.result_type(x, np.float64)) for x in hosts]).astype(dtype)
    arrays = [put(x) for x in hosts]
    for _ in range(2):
        assert_close(xp.einsum(net.expression, *arrays, optimize=net.path), expected)
    assert_close(net.in_pairs(*arrays), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(
    ("expression", "extents"),
    [
        ("akb,ckd->cadb", {"a": 7, "b": 23, "c": 5, "d": 9, "k": 401}),  # several sweeps of terms
        ("kal,lbk->ba", {"a": 3, "b": 2, "k": 64, "l": 75}),  # a long sum, in parts
        ("kal,lbk->ba", {"a": 3, "b": 2, "k": 8209, "l": 2}),  # that a prime keeps from being cut
        ("akc,kb->cba", {"a": 2, "b": 3, "c": 1031, "k": 17}),  # a prime number of lanes
        ("aklz,lbkz->baz", {"a": 9, "b": 7, "k": 2, "l": 5, "z": 203}),  # the batch is fastest
        ("zkl,lkbz->bz", {"b": 3, "k": 2, "l": 5, "z": 203}),
        ("azb,cz->cbza", {"a": 9, "b": 11, "c": 2, "z": 33}),  # no sum
        ("kal,lbck->bac", {"a": 260, "b": 20, "c": 15, "k": 30, "l": 40}),  # copies, then a GEMM
    ],
)
def test_pairs_with_interleaved_axes(device, expression, extents, dtype):
    terms = expression.split("->")[0].split(",")
    a, b = (whole_numbers([extents[n] for n in t], dtype, seed) for seed, t in enumerate(terms))
    expected = np.einsum(expression, a, b, optimize=True)
    assert_same(xp.einsum(expression, put(a), put(b)), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_kernel_of_a_gpu(gpu, dtype, monkeypatch):
    a, b = whole_numbers((37, 3, 21, 2), dtype), whole_numbers((2, 45, 37, 3), dtype, 1)
    expected, every_way = np.einsum("kzal,lbkz->bza", a, b), GpuContractor.ways
    engine, turns = xp.runtime.engine(), list(range(WAYS_TO_TRY))

    def next_way(self, axes):
        ways = [way for way in every_way(self, axes) if way.is_swapped]
        assert len(ways) == WAYS_TO_TRY
        return [ways[turns.pop()]]

    monkeypatch.setattr(GpuContractor, "ways", next_way)
    try:
        engine.set_plan_cache_max_entries(0)
        for _ in range(WAYS_TO_TRY):
            assert_same(xp.einsum("kzal,lbkz->bza", put(a), put(b)), expected)
    finally:
        engine.set_plan_cache_max_entries(2048)
    assert not turns


def test_operands_that_are_views_repeats_or_shared_with_numpy(device):
    host = whole_numbers((9, 8, 9), "float32")
    shared, own = xp.asarray(host), put(host)

    def operands(x, y, library):
        stretched = library.broadcast_to(x[0, :, :1], (8, 5))
        return x[::-1, :, 1:6], y, stretched, y, x[2:, 3, ::2].T, x[1, 1, 1]

    expression = "abc,aba,bd,ebf,dg,->gcf"
    expected = np.einsum(expression, *operands(host, host, np), optimize=True)
    found = [xp.einsum(expression, *operands(x, y, xp)) for x, y in ((shared, own), (own, shared))]
    own[...] = 0
    host[...] = 0
    for result in found:
        assert_same(result, expected)


def test_a_gradient_leaves_the_bits_of_a_network_as_they_are(device):
    net = networks.mera(4, (2, 3), 3, 7, True)
    hosts = net.inputs("float32")

    def contracted(arrays):
        return xp.einsum(net.expression, *arrays, optimize=net.path)

    arrays = [put(x) for x in hosts]
    value, gradients = xp.value_and_grad(contracted)(arrays)
    assert_same(value, np.asarray(contracted(arrays)))
    terms = net.expression[:-2].split(",")
    for n in (0, len(terms) // 2):
        others = ",".join(terms[:n] + terms[n + 1 :])
        expected = opt_einsum.contract(f"{others}->{terms[n]}", *hosts[:n], *hosts[n + 1 :])
        assert_close(gradients[n], expected)


def test_bits_do_not_depend_on_the_number_of_threads():
    engine, found = xp.runtime.engine("cpu"), []
    a, b = (xp.asarray(random((40, 30, 70, 3), "float32", seed), device="cpu") for seed in (0, 1))
    before = engine.num_threads
    try:
        for threads in (1, 3):
            engine.set_num_threads(threads)
            engine.set_plan_cache_max_entries(0)
            found.append([np.asarray(xp.einsum(e, a, b)) for e in ("aibj,aibk", "aibj,akbl")])
    finally:
        engine.set_num_threads(before)
        engine.set_plan_cache_max_entries(2048)
    for one, other in zip(*found):
        assert one.tobytes() == other.tobytes()


@pytest.mark.parametrize("path", [[(0, 3), (0, 1)], [(0, 1)], [(), (0, 1, 2)], [(0, 1.5), (0, 1)]])
def test_bad_paths(path):
    with pytest.raises(xp.errors.InvalidArgumentError):
        xp.einsum("ij,jk,kl", *[xp.ones((2, 2))] * 3, optimize=path)


def test_small_pairs_share_launches(device):
    net = networks.chain(64, 2, 6)
    arrays, engine = [put(x) for x in net.inputs("float32")], xp.runtime.engine()
    tree = [(0, 1)] * 63
    before = engine.stats().kernels_launched
    xp.synchronize(xp.einsum(net.expression, *arrays, optimize=tree))
    assert engine.stats().kernels_launched - before <= 20
