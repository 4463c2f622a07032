"""Bad input gets a typed error at the call, and changes nothing."""

import inspect
import pickle

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors
from tenferro_array_api._core import devices
from tenferro_array_api._engines.cpu import interruptible
from tenferro_array_api._kernels import ir

from .helpers import assert_same, on_linux, put, random, run_python

BAD_CALLS = [
    (errors.ShapeError, lambda x: x + xp.ones(2)),
    (errors.ShapeError, lambda x: x.__iadd__(xp.ones((2, x.size), dtype=x.dtype))),
    (errors.ShapeError, lambda x: xp.reshape(x, (2, -1))),
    (errors.ShapeError, lambda x: xp.asarray([[1], [2, 3]])),
    (errors.ShapeError, lambda x: xp.zeros(-1)),
    (errors.AxisError, lambda x: xp.sum(x, axis=1)),
    (errors.IndexingError, lambda x: x[x.size]),
    (errors.IndexingError, lambda x: x[0.5]),
    (errors.DTypeError, lambda x: x.__itruediv__(2)),
    (errors.DTypeError, lambda x: (x * 1.0) & 1),
    (errors.DTypeError, lambda x: x.__setitem__(0, 1j)),
    (errors.DTypeError, lambda x: xp.asarray(np.ma.array([1, 2], mask=[0, 1]))),
    (errors.DTypeError, lambda x: xp.asarray("text")),
    (errors.InvalidArgumentError, lambda x: xp.ones(1, device=0)),
    (errors.InvalidArgumentError, lambda x: x.__iadd__(2**70)),
    (errors.InvalidArgumentError, lambda x: xp.asarray([1], copy=False)),
    (errors.UnsupportedDTypeError, lambda x: xp.asarray(["a"])),
    (errors.UnsupportedDTypeError, lambda x: xp.asarray([object()])),
    (errors.UnsupportedDTypeError, lambda x: xp.asarray(np.ones(2, "m8[s]"))),
    (errors.ResourceLimitError, lambda x: xp.zeros((2**40, 2**40))),
    (errors.ResourceLimitError, lambda x: xp.zeros((1,) * 65)),
    (errors.DivisionByZeroError, lambda x: x.__ifloordiv__(x)),
    (errors.DivisionByZeroError, lambda x: x % 0),
    (errors.NegativeIntegerExponentError, lambda x: x.__ipow__(x - 1)),
    (errors.DeviceUnavailableError, lambda x: x.to_device("cuda:99")),
]


@pytest.mark.parametrize(("error", "call"), BAD_CALLS)
def test_bad_calls(device, n, error, call):
    x = xp.arange(n)
    with pytest.raises(error) as caught:
        call(x)
    assert caught.value.op in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert_same(x, np.arange(n))


FAULTS = [
    (lambda x: x // (x - x), "int16"),
    (lambda x: xp.remainder(1, x), "int16"),
    (lambda x: x // xp.zeros((), dtype=xp.int32), "int32"),
    (lambda x: np.zeros(1, "int8") % x, "int16"),
    (lambda x: x**-1, "int16"),
    (lambda x: x + xp.ones(2), "int16"),
    (lambda x: x[x.size], "int16"),
    (lambda x: xp.concat([x, x[None]]), "int16"),
    (lambda x: xp.std(x, axis=3), "int16"),
    (lambda x: x + 2**20, "int16"),
    (lambda x: xp.linalg.inv(xp.zeros((2, 2), dtype=xp.float32)), "float32"),
    (lambda x: xp.linalg.cholesky(-xp.eye(2, dtype=xp.complex64)), "complex64"),
]


@pytest.mark.parametrize(("call", "dtype"), FAULTS)
def test_errors_carry_a_dtype_and_a_device(device, n, call, dtype):
    x = xp.zeros(n, dtype=xp.int16)
    with pytest.raises(errors.TenferroError) as caught:
        call(x)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.dtype, error.device) == (np.dtype(dtype), str(x.device))


def test_an_error_without_arrays_takes_none_from_its_caller(device):
    def caller(x):
        xp.zeros(-1)

    with pytest.raises(errors.ShapeError) as caught:
        caller(xp.ones(1))
    assert caught.value.dtype is None


OPTIONS = [
    (function, parameter.name)
    for module in (xp, xp.linalg, xp.fft)
    for function in (getattr(module, name) for name in module.__all__)
    if inspect.isfunction(function) and inspect.signature(function).parameters
    for first, *rest in [inspect.signature(function).parameters.values()]
    if first.name in ("x", "a") and all(p.default is not p.empty for p in rest)
    for parameter in rest
    if parameter.name != "subok"  # a permission, which is never read
]


@pytest.mark.parametrize(("function", "name"), OPTIONS, ids=lambda f: getattr(f, "__name__", f))
def test_a_bad_option_gets_a_typed_error(device, function, name):
    x = (
        xp.arange(3)
        if function is xp.bincount
        else xp.ones(3)
        if "cumulative" in function.__name__
        else xp.eye(3)
    )
    for value in ("bad", object(), ["bad"]):
        with pytest.raises(errors.TenferroError):
            function(x, **{name: value})


@pytest.mark.parametrize("function", [xp.sum, xp.mean, xp.var, xp.argmax, xp.count_nonzero])
def test_keepdims_is_a_boolean_at_every_size(device, n, function):
    x = xp.ones(n)
    for value in (None, 1.5, "yes", x):
        with pytest.raises(errors.DTypeError, match="keepdims"):
            function(x, keepdims=value)
    assert function(x, keepdims=np.True_).shape == function(x, keepdims=1).shape == (1,)


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (4, 5)], "label 'j' has extent 3 in operand 0, and 4 in operand 1"),
        ("j,j,j", [(1,), (2,), (0,)], "label 'j' has extent 2 in operand 1, and 0 in operand 2"),
        ("aa", [(1, 3)], "label 'a' has extent 1 in operand 0, and 3"),
        ("...,...", [(2,), (3,)], "ellipsis has extent 2"),
    ],
)
def test_einsum_names_the_label_whose_extents_differ(device, subscripts, shapes, message):
    with pytest.raises(errors.ShapeError, match=message):
        xp.einsum(subscripts, *map(xp.ones, shapes))


def test_read_only_memory_is_not_written(n):
    host = np.zeros(n)
    host.flags.writeable = False
    x = xp.asarray(host)
    for write in (
        lambda: x.__iadd__(1.0),
        lambda: x.__setitem__(0, 1.0),
        lambda: x[1:].__setitem__([0], 1),
    ):
        with pytest.raises(errors.InvalidArgumentError, match="read-only"):
            write()


def test_a_missing_package_names_the_install_command():
    source = """
        import sys
        sys.modules["wgpu"] = None
        try:
            xp.ones(1, device="webgpu")
        except xp.errors.DeviceUnavailableError as error:
            print(error)
    """
    assert 'pip install "tenferro-array-api[webgpu]"' in run_python(source)


@on_linux
def test_running_out_of_memory_leaves_the_array_pending():
    source = """
        import resource
        x = xp.ones(1 << 27) * 2
        float(xp.sum(x))
        dear = xp.sin(xp.arange(2.0**27))
        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 29), -1))
        try:
            xp.synchronize(x, dear)
        except xp.errors.OutOfMemoryError as error:
            print(error.kind, float(xp.ones(3)[0] + 1))
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(np.asarray(x)[-1])
    """
    assert run_python(source, TENFERRO_DEVICE="cpu").split() == ["BACKEND_FAILURE", "2.0", "2.0"]


@pytest.fixture(params=["compile", "launch", "allocate"])
def step(request, device):
    """An object and the name of what it calls for that step. Compiled methods cannot be replaced."""
    engine = devices.graph_for(device).engine
    launch = (engine, "launch") if engine.is_gpu else (interruptible, "round_count")
    steps = {"compile": (ir, "trace"), "launch": launch, "allocate": (engine.pool, "_create")}
    return steps[request.param]


@pytest.mark.parametrize(
    "fault", [KeyboardInterrupt, errors.OutOfMemoryError("allocate")], ids=["interrupt", "memory"]
)
def test_a_fault_during_evaluation_loses_nothing(monkeypatch, step, fault):
    host = random((interruptible.MIN_SIZE // 500 + 2, 500), "float32")
    x, expected = put(host), host.copy()
    expected[1:] = np.floor(host[:-1] * 2)
    xp.runtime.engine().clear_runtime_caches()
    pending = xp.sum(xp.floor((x - xp.max(x, axis=0)) * 3), axis=1)

    def fail(*_):
        raise fault

    def write():
        x[1:] = xp.floor(x[:-1] * 2)
        written.append(True)
        xp.synchronize(x, pending)

    written = []
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        for attempt in (lambda: xp.synchronize(pending, x - 1), write):
            with pytest.raises((KeyboardInterrupt, errors.OutOfMemoryError)):
                attempt()
    assert_same(x, expected if written else host)
    assert_same(pending, np.floor((host - host.max(0)) * 3).sum(1))


@on_linux
def test_absurd_input_is_refused_under_a_memory_cap():
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, -1))
        x = xp.ones(3)
        for call in (
            lambda: xp.empty((2**20, 2**20)),
            lambda: xp.arange(1e18),
            lambda: xp.eye(2**30),
            lambda: xp.repeat(x, 2**50),
            lambda: xp.repeat(x, xp.asarray([1, 2**40, 1])),
            lambda: xp.tile(x, (2**30, 2**30)),
            lambda: xp.fft.fft(x, n=2**40),
            lambda: xp.bincount(xp.asarray([2**40])),
            lambda: xp.pad(x, 2**40, "wrap"),
            lambda: xp.asarray(range(2**40)),
            lambda: xp.asarray(np.broadcast_to(np.zeros(1, ">f8"), 2**40)),
        ):
            try:
                xp.synchronize(call())
            except (xp.errors.ResourceLimitError, xp.errors.OutOfMemoryError):
                print("refused")
    """
    assert run_python(source, TENFERRO_DEVICE="cpu").split() == ["refused"] * 11


def test_the_interpreter_exits_cleanly_with_work_in_flight(device):
    source = """
        import threading
        def work():
            while True:
                float(xp.sum(xp.exp(xp.arange(1e6) / 1e6)))
                done.set()
        done, pending = threading.Event(), xp.ones(10**6) * 2
        threading.Thread(target=work, daemon=True).start()
        print(done.wait())
    """
    assert run_python(source, TENFERRO_DEVICE=device) == "True"


@pytest.mark.parametrize(
    "call",
    [
        lambda huge: xp.ones(3, dtype=xp.complex64) + huge,
        lambda huge: xp.linspace(0, huge, 3),
        lambda huge: xp.arange(0, 3 * huge, huge, dtype=xp.float32),
    ],
)
def test_an_integer_past_every_float(device, call):
    with pytest.raises(errors.ScalarOverflowError):
        call(10**400)


def test_a_divisor_that_was_checked_is_checked_again_after_a_write(device, n):
    divisor = xp.full(n, 3)
    assert int((7 % divisor)[0]) == 1
    divisor[n // 2] = 0
    with pytest.raises(errors.DivisionByZeroError):
        7 % divisor
