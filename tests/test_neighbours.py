"""Libraries that wrap our arrays or take them as a backend."""

import functools

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, put, random


def assert_ours(result, expected):
    assert isinstance(result, xp.Array) and result.device == xp.ones(1).device
    assert_close(result, expected, 1000)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.exp(a) * 2 - a.T[:1].T,
        lambda a: a.sum(axis=0),
        lambda a: a.mean(),
        lambda a: a.std(axis=1),
        lambda a: a.max(axis=0),
        lambda a: np.tensordot(a, a, axes=((0,), (0,))),
        lambda a: a.rechunk((7, 30)) if hasattr(a, "rechunk") else a,
    ],
)
def test_dask_chunks_stay_ours(device, call):
    host = random((40, 30))
    chunked = pytest.importorskip("dask.array").from_array(put(host), chunks=(16, 11))
    assert_ours(call(chunked).compute(), call(host))


def block(row, column, side):
    return xp.full((side, side), row + 2.0 * column) + xp.eye(side)


def test_a_contraction_larger_than_a_worker(tmp_path):
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    arrays, side, depth, limit = pytest.importorskip("dask.array"), 500, 260, 500e6
    blocks = [dask.delayed(block)(0, k % 3, side) for k in range(depth)]
    meta = xp.empty((0, 0), device="cpu")
    wide = arrays.concatenate(
        [arrays.from_delayed(b, (side, side), meta=meta) for b in blocks], axis=1
    )
    assert wide.nbytes > limit
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(2, 1, memory_limit=limit, **options) as cluster:
        with distributed.Client(cluster):
            result = arrays.tensordot(wide, wide, axes=((1,), (1,))).compute()
    assert isinstance(result, xp.Array)
    assert dask.sizeof.sizeof(result) >= result.nbytes
    distinct = [np.asarray(block(0, k, side)) for k in range(3)]
    assert_close(result, sum(b @ b.T * len(range(k, depth, 3)) for k, b in enumerate(distinct)))


def test_xarray(device):
    xarray, host = pytest.importorskip("xarray"), random((6, 5))
    host[2, 3] = np.nan

    def anomalies(data):
        field = xarray.DataArray(data, dims=("time", "place"))
        return (
            (np.sin(field - field.mean("time")) / field.std("time"))
            .transpose()
            .isel(time=slice(1, 4))
            .data
        )

    assert_ours(anomalies(put(host)), anomalies(host))


def test_opt_einsum(device):
    import opt_einsum

    a = random((4, 4, 4))
    expression = "abc,bde,aad->ce"
    assert_ours(opt_einsum.contract(expression, *[put(a)] * 3), np.einsum(expression, a, a, a))


def test_einops(device):
    einops, host = pytest.importorskip("einops.array_api"), random((2, 6, 4))
    pooled = einops.reduce(
        einops.rearrange(put(host), "b (h k) w -> b h w k", k=2), "b h w k -> h b", "max"
    )
    assert_ours(pooled, host.reshape(2, 3, -1).max(2).T)


def test_quimb_compresses_a_matrix_product_state(device):
    state = pytest.importorskip("quimb.tensor").MPS_rand_state(6, bond_dim=3, seed=0)
    reduced_svd = functools.partial(xp.linalg.svd, full_matrices=False)
    pytest.importorskip("autoray").register_function(xp.__name__, "linalg.svd", reduced_svd)
    doubled = state + state
    doubled.apply_to_arrays(put)
    doubled.compress(max_bond=3, cutoff=1e-12)
    assert doubled.max_bond() == 3
    assert_ours(doubled.to_dense(), 2 * np.asarray(state.to_dense()))


def test_joblib(device, tmp_path):
    joblib, host = pytest.importorskip("joblib"), random((300, 70))
    joblib.dump({"x": put(host)}, tmp_path / "saved")
    assert_ours(joblib.load(tmp_path / "saved")["x"], host)
