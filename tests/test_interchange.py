"""Data entering and leaving: NumPy, DLPack, pickle, and moves between devices."""

import concurrent.futures
import copy
import pickle

import array_api_compat
import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import DTYPES, assert_same, put, random, run_python, stats

# xp.asarray([[1, -2], [3, 4]], dtype=xp.int16, device="cuda:63") in format 1.
FORMAT_1 = (
    b"\x80\x04ctenferro_array_api\n_unpickle\n(K\x01\x8c\x05int16K\x02K\x02\x86"
    b"C\x08\x01\x00\xfe\xff\x03\x00\x04\x00\x8c\x07cuda:63tR."
)


class Foreign:
    """Speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def untidy_forms(clean, folder):
    unaligned = np.ndarray(clean.shape, clean.dtype, np.zeros(clean.nbytes + 1, np.uint8), 1)
    record = np.zeros(clean.shape, [("flag", "u1"), ("value", clean.dtype)])
    mapped = np.memmap(folder / "data", clean.dtype, "w+", shape=clean.shape)
    unaligned[...] = record["value"] = mapped[...] = clean
    frozen = clean.copy()
    frozen.flags.writeable = False
    swapped, backwards = clean.astype(clean.dtype.newbyteorder()), clean[::-1].copy()[::-1]
    return (
        np.asfortranarray(clean),
        backwards,
        swapped,
        unaligned,
        record["value"],
        mapped,
        frozen,
        clean.tolist(),
    )


def test_untidy_data_gives_the_same_results(device, n, tmp_path):
    clean = random((n, 3))
    for form in untidy_forms(clean, tmp_path):
        assert_same(
            xp.asarray(form) * 2 - xp.max(xp.asarray(form), axis=0), clean * 2 - clean.max(0)
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trips(device, dtype, n):
    host = random((n, 3), dtype)
    x = put(host)
    assert_same(x[3:, 1], host[3:, 1])
    for twin in (pickle.loads(pickle.dumps(x.T)), copy.deepcopy(x.T), xp.from_dlpack(Foreign(x.T))):
        assert twin.device == x.device
        assert_same(twin, host.T)
    assert_same(np.from_dlpack(x, device="cpu"), host)


def test_devices_and_functions_are_pickled_by_name(device):
    own = xp.ones(1).device
    assert pickle.loads(pickle.dumps(own)) is own and b"._" not in pickle.dumps(own)
    for module in (xp, xp.linalg, xp.fft, xp.special):
        for function in filter(callable, (getattr(module, name) for name in module.__all__)):
            assert pickle.loads(pickle.dumps(function)) is function


def test_a_stored_pickle_opens_without_its_gpu():
    x = pickle.loads(FORMAT_1)
    assert x.device == "cpu"
    assert_same(x, np.int16([[1, -2], [3, 4]]))


def test_dlpack_shares_memory_on_one_device(device, n):
    x = xp.zeros(n)
    twin = xp.from_dlpack(Foreign(x[1:]))
    before = twin + 1
    x += 2
    twin[0] = 5
    assert x[:3].tolist() == [2, 5, 2]
    assert xp.all(before == 1)


def test_negative_strides(device):
    assert xp.from_dlpack(np.arange(4.0)[::-1], device=device).tolist() == [3, 2, 1, 0]
    flipped = xp.flip(xp.arange(4.0))
    assert xp.from_dlpack(Foreign(flipped)).tolist() == [3, 2, 1, 0]
    with pytest.raises(BufferError):
        flipped.__dlpack__(copy=False)


@pytest.mark.parametrize("module", ["torch", "cupy", "jax.numpy"])
def test_dlpack_with_other_libraries(device, module):
    if device == "webgpu" or (device, module) == ("cpu", "cupy"):
        pytest.skip("the library does not run on this device")
    peer, x = pytest.importorskip(module), xp.arange(1 << 20, dtype=xp.float32) * 2
    theirs = peer.from_dlpack(x)
    back = xp.from_dlpack((theirs + 1)[3:])
    assert back.device == x.device
    assert xp.all(back == x[3:] + 1)
    assert float(peer.from_dlpack(xp.flip(x))[0]) == float(x[-1])
    if module != "jax.numpy":
        theirs[0] = 9
        assert float(x[0]) == 9


def test_numpy_gets_a_read_only_copy_from_a_gpu(gpu):
    x = xp.ones(3)
    assert not np.asarray(x).flags.writeable
    np.array(x)[0] = 5
    assert x.tolist() == [1, 1, 1]
    with pytest.raises(BufferError):
        np.from_dlpack(x, device="cpu", copy=False)


def test_placement(gpu):
    placed = xp.ones(3)
    with pytest.raises(xp.errors.DeviceMismatchError):
        placed + xp.ones(3, device="cpu")
    with pytest.raises(xp.errors.DeviceMismatchError):
        placed[:] = xp.ones(3, device="cpu")
    assert (placed + np.ones(3)).device == placed.device
    assert (placed.to_device("cpu") + 1).device == "cpu"


def test_indices_on_the_cpu_serve_on_a_gpu(gpu):
    x, rows = xp.arange(4.0), xp.asarray([3, 0], device="cpu")
    x[rows] += 1
    x[xp.arange(4, device="cpu") == 1] = 7
    assert x.tolist() == [1, 7, 2, 4] and x[rows].device == x.device
    with pytest.raises(xp.errors.DeviceMismatchError):
        xp.ones(4, device="cpu")[rows.to_device(gpu)]


def test_unplaced_arrays_follow_but_a_destination_never_moves(gpu):
    source = f"""
        placed, unplaced = xp.ones(3, device="{gpu}"), xp.ones(3)
        unplaced += placed
        unplaced[0] = placed[0]
        print((unplaced * placed).device, unplaced.device, unplaced.tolist())
    """
    assert run_python(source, TENFERRO_DEVICE="cpu") == f"{gpu}:0 cpu [1.0, 2.0, 2.0]"


def test_repr_fetches_only_what_it_shows(device):
    x, before = xp.reshape(xp.arange(10**6), (1000, 1000)), stats().bytes_to_host
    assert str(x) == str(np.arange(10**6).reshape(1000, 1000))
    assert repr(x).endswith(f"999999]], dtype=int64, device='{x.device}')")
    assert stats().bytes_to_host - before < 2000


def test_array_api_compat_helpers(device):
    x = xp.ones((2, 3))
    assert array_api_compat.array_namespace(x, 1.0, None) is xp
    assert array_api_compat.is_array_api_obj(x) and array_api_compat.is_writeable_array(x)
    assert array_api_compat.size(x) == 6
    assert array_api_compat.device(array_api_compat.to_device(x, "cpu")) == "cpu"


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "complex128"])
def test_host_data_takes_the_dtype_asked_for(device, dtype):
    for source in (
        np.arange(3),
        np.arange(3, dtype="float32"),
        np.int8(1),
        [0, 1],
        np.float16([1]),
    ):
        assert_same(xp.asarray(source, dtype=dtype), np.asarray(source, dtype))


def test_pandas_columns(device, n):
    pandas, host = pytest.importorskip("pandas"), random((n, 3))
    frame = pandas.DataFrame(host, columns=list("abc"))
    assert_same(xp.asarray(frame["b"]) + xp.asarray(frame)[:, 2], host[:, 1] + host[:, 2])


def test_an_array_moved_to_the_cpu_is_aligned_and_its_own(gpu):
    host = np.arange(100_001).astype(np.uint8)
    x = put(host)
    for start in (0, 1):
        moved = x[start : start + 100_000].to_device("cpu")
        assert_same(moved.view(xp.int32), host[start : start + 100_000].copy().view(np.int32))
        moved[:] = 0
    assert_same(x, host)


def test_a_new_thread_can_start_with_a_transfer(gpu):
    x = put(np.float32(3))
    for action in (lambda: float(x), lambda: float(xp.asarray(3.0, device=gpu))):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            assert pool.submit(action).result() == 3


@pytest.mark.parametrize("name", ["dl_device", "max_version"])
@pytest.mark.parametrize("value", ["cpu", 1, (), (1, 0, 0), (1.5, None)])
def test_a_bad_dlpack_option_is_a_typed_error(device, name, value):
    with pytest.raises(xp.errors.TenferroError, match=name):
        xp.ones(3).__dlpack__(**{name: value})


def test_a_bad_dtype_or_source_is_a_typed_error(device):
    with pytest.raises(xp.errors.DTypeError, match="not a dtype"):
        xp.ones(3).__array__("nonsense")
    assert xp.ones(3).__array__(np.float16).dtype == np.float16
    for kind in (xp.errors.DTypeError, AttributeError):  # the standard names the second
        with pytest.raises(kind, match="DLPack"):
            xp.from_dlpack([1, 2])


def test_a_stored_device_opens():
    stored = b"ctenferro_array_api._tensor.devices\nnamed\n(Vcpu\ntR."
    assert pickle.loads(stored) is xp.ones(1, device="cpu").device
