"""Libraries that wrap our arrays or take them as a backend."""

import subprocess
import sys
import textwrap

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
        lambda a: a.cumsum(axis=0),
        lambda a: np.lib.stride_tricks.sliding_window_view(a, 3, axis=0).max(-1),
        lambda a: a.rechunk((7, 30)) if hasattr(a, "rechunk") else a,
    ],
)
def test_dask_chunks_stay_ours(device, call):
    host = random((40, 30))
    chunked = pytest.importorskip("dask.array").from_array(put(host), chunks=(16, 11))
    assert_ours(call(chunked).compute(), call(host))


def test_dask_percentile(device):
    arrays, host = pytest.importorskip("dask.array"), random(50)
    found, expected = (
        arrays.percentile(arrays.from_array(a, 20), [10, 50]) for a in (put(host), host)
    )
    assert_ours(found.compute(), expected.compute())


def test_dask_takes_our_array_as_an_operand(device):
    chunked, x = pytest.importorskip("dask.array").ones(5, chunks=2), xp.arange(5.0)
    assert_ours((chunked + x * chunked).compute(), np.arange(1.0, 6))


@pytest.mark.parametrize("first", ["dask.array, autoray", "tenferro_array_api"])
def test_libraries_learn_of_us_in_either_order_of_import(first):
    pytest.importorskip("dask.array"), pytest.importorskip("autoray")
    source = f"""
        import {first}
        import tenferro_array_api as xp, dask.array, autoray
        assert dask.array.chunk_types.is_valid_chunk_type(xp.Array)
        assert autoray.do("linalg.svd", xp.ones((3, 2)))[0].shape == (3, 2)
        assert type(autoray.__spec__.loader) is type(autoray.__loader__) is type(dask.__loader__)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(source)], check=True, timeout=300)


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


XARRAY_CALLS = {
    "rolling mean": lambda field: field.rolling(time=3).mean(),
    "rolling std": lambda field: field.rolling(time=3, center=True, min_periods=1).std(),
    "rolling in chunks": lambda field: field.chunk(time=5).rolling(time=3).max().compute(),
    "quantile": lambda field: field.quantile([0.2, 0.7], "time"),
    "round": lambda field: field.round(2),
    "differentiate": lambda field: field.differentiate("time"),
    "polyfit": lambda field: field.fillna(0).polyfit("time", 2).polyfit_coefficients,
    "argsort": lambda field: field.argsort(),
    "idxmax": lambda field: field.idxmax("time"),
}


@pytest.mark.parametrize("name", XARRAY_CALLS)
def test_xarray_methods(device, name):
    xarray, host = pytest.importorskip("xarray"), random((12, 5))
    pytest.importorskip("dask")
    host[2, 3] = np.nan
    options = {"dims": ("time", "place"), "coords": {"time": np.arange(12.0) ** 1.5}}
    found, expected = (
        XARRAY_CALLS[name](xarray.DataArray(a, **options)) for a in (put(host), host)
    )
    assert_ours(found.data, expected.data)


@pytest.fixture
def frame():
    pandas = pytest.importorskip("pandas")
    nullable = {"count": pandas.array([1, None, 3]), "flag": pandas.array([True, None, False])}
    return pandas.DataFrame({"real": [0.5, 1.5, 2.5], "bool": [True, False, True], **nullable})


def test_a_data_frame_converts_to_a_given_dtype(device, frame):
    expected = np.array([[0.5, 1, 1, 1], [1.5, 0, np.nan, np.nan], [2.5, 1, 3, 0]])
    assert_ours(xp.asarray(frame, dtype=xp.float64), expected)
    assert_ours(xp.asarray(frame["flag"], dtype=xp.float64), expected[:, 3])
    assert_ours(xp.asarray(frame.dropna(), dtype=xp.int32), expected[::2].astype("int32"))
    for refused, dtype in ((frame, None), (frame, xp.int32), (frame.assign(z=1j), xp.float64)):
        with pytest.raises(xp.errors.TenferroError):
            xp.asarray(refused, dtype=dtype)


def test_pandas_takes_our_masks(device, frame):
    mask = xp.arange(3) != 1
    for rows in (frame[mask], frame.loc[mask], frame.iloc[mask], frame["real"][mask]):
        assert list(rows.index) == [0, 2]
    frame["copied"] = column = xp.zeros(3)
    column += 1
    frame.loc[mask, "copied"] = 5
    assert list(frame["copied"]) == [5, 0, 5] and column.tolist() == [1, 1, 1]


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
    doubled = state + state
    doubled.apply_to_arrays(put)
    doubled.compress(max_bond=3, cutoff=1e-12)
    assert doubled.max_bond() == 3
    assert_ours(doubled.to_dense(), 2 * np.asarray(state.to_dense()))


def test_quimb_evolves_a_state_by_tebd(device):
    tensors = pytest.importorskip("quimb.tensor")

    def evolved(convert):
        state, hamiltonian = tensors.MPS_neel_state(4, dtype="complex128"), tensors.ham_1d_heis(4)
        state.apply_to_arrays(convert), hamiltonian.apply_to_arrays(convert)
        evolution = tensors.TEBD(state, hamiltonian, dt=0.1, progbar=False)
        evolution.update_to(0.2, order=2)
        return evolution.pt.to_dense()

    assert_ours(evolved(put), np.asarray(evolved(np.array)))


def test_joblib(device, tmp_path):
    joblib, host = pytest.importorskip("joblib"), random((300, 70))
    joblib.dump({"x": put(host)}, tmp_path / "saved")
    assert_ours(joblib.load(tmp_path / "saved")["x"], host)
