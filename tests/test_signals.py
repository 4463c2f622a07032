"""Real signals, each sent by a fresh interpreter to itself."""

from pathlib import Path

import pytest

from .helpers import run_python

PRELUDE = f"""
        import _thread, gc, os, random, signal, sys, time
        sys.path.append({str(Path(__file__).parent)!r})
        from alarms import ALARM, set_alarm
        dropped = []
        sys.unraisablehook = lambda event: dropped.append(repr(event.exc_value))

        def interrupt(work, delay):
            "Repeats the work until SIGINT arrives, or until it is clear that it never will."
            sent = []
            def send():
                time.sleep(delay)
                if sys.platform == "win32":  # where `kill` would end the process
                    signal.raise_signal(signal.SIGINT)
                else:
                    os.kill(os.getpid(), signal.SIGINT)
                sent.append(True)
            try:
                _thread.start_new_thread(send, ())
                while not sent:
                    work()
                time.sleep(2)
            except KeyboardInterrupt:
                return
            raise SystemExit(f"an interrupt was swallowed: {{dropped}}")

        def dear(x):
            for _ in range(12):
                x = xp.sin(x) + 1
            return x
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.setswitchinterval(1e-5)
"""


def run(source, device):
    return run_python(PRELUDE + source, TENFERRO_DEVICE=device)


def test_interrupts_lose_nothing(device, n):
    source = f"""
        x = xp.ones({n})
        xp.synchronize(x)
        def work():
            assert float(xp.sum(x * 2)) == 2 * {n}
            assert np.asarray(x + xp.asarray(np.arange({n})))[-1] == {n}
        work()
        gc.collect()
        before = xp.runtime.engine().stats().bytes_in_use
        for _ in range(300):
            interrupt(work, random.uniform(0, 0.003))
        work()
        gc.collect()
        print(xp.runtime.engine().stats().bytes_in_use - before, dropped)
    """
    assert run(source, device) == "0 []"


def test_interrupts_while_kernels_and_blocks_come_and_go(device):
    source = """
        x, engine = xp.ones(1 << 20), xp.runtime.engine()
        xp.synchronize(x)
        def work():
            assert float(xp.max(x + 1)) == 2
            xp.synchronize(x * 3)
            engine.clear_runtime_caches()
        work()
        before = engine.stats().bytes_in_use
        for _ in range(60):
            interrupt(work, random.uniform(0, 0.03))
        work()
        gc.collect()
        print(engine.stats().bytes_in_use - before, dropped)
    """
    assert run(source, device) == "0 []"


def test_a_handler_can_read_and_compute(device, n):
    source = f"""
        x, y, seen = xp.ones({n}), xp.arange({n}), []
        def handler(*_):
            seen.append((float(xp.sum(x * 3)), int(y[-1]), np.asarray(x + 1)[-1]))
            set_alarm(random.uniform(1e-5, 1e-3) * (len(seen) < 200))
        signal.signal(ALARM, handler)
        set_alarm(1e-3)
        while len(seen) < 200:
            assert float(xp.sum(x * 2)) == 2 * {n}
            y[0] = len(seen)
            assert np.asarray(y - 1)[-1] == {n} - 2
        print(set(seen) == {{(3 * {n}, {n} - 1, 2)}}, dropped)
    """
    assert run(source, device) == "True []"


def test_a_handler_can_read_what_is_being_computed(device, n):
    source = f"""
        x, seen = xp.ones({n}), []
        y = x * 3
        total = xp.sum(y)
        def handler(*_):
            seen.append((float(total), float(xp.max(y)), np.asarray(y)[-1]))
            set_alarm(random.uniform(1e-5, 3e-4) * (len(seen) < 1000))
        signal.signal(ALARM, handler)
        handler()
        while len(seen) < 1000:
            y = x * 2 + 1
            total = xp.sum(y)
            assert float(total) == 3 * {n}
            y = x * 3
            xp.synchronize(y)
        print(set(seen) == {{(3 * {n}, 3, 3)}}, dropped)
    """
    assert run(source, device) == "True []"


def test_a_cpu_kernel_of_many_minutes_is_interrupted():
    source = """
        x = xp.arange(2.0**21)
        def table(rows):
            return xp.sum(dear(x[:rows, None] + x[: 1 << 16]), axis=1)
        expected = np.asarray(table(64))
        totals = table(1 << 21)
        for _ in range(3):
            interrupt(lambda: xp.synchronize(totals), 0.3)
        print(np.array_equal(table(64), expected), dropped)
    """
    assert run(source, "cpu") == "True []"


@pytest.mark.parametrize("target", ["xp.zeros(size)", "xp.asarray(np.zeros(size))"])
def test_an_interrupted_write_is_whole_or_absent(target):
    source = f"""
        size = 1 << 25
        xp.runtime.engine().set_num_threads(1)
        x = {target}
        host, states = np.asarray(x), []
        def write():
            x[1:] = dear(x[1:])
        def look(*_):
            states.append(host[1] == host[size // 2] == host[-1])
        write()
        signal.signal(ALARM, look)
        set_alarm(0.002, 0.002)
        write()
        set_alarm(0)
        assert len(states) > 4 and all(states), states
        for delay in (0.02, 0.3):
            interrupt(write, delay)
            assert host[0] == 0 and host[1:].min() == host[1:].max() > 1
        print(dropped)
    """
    assert run(source, "cpu") == "[]"


def test_signals_arrive_during_a_wait_for_a_gpu(gpu):
    source = """
        def total(rows):
            return xp.sum(dear(xp.arange(rows * 1.0)[:, None] + xp.arange(4096.0)), axis=1)
        rows = 64 if "software" in xp.ones(1).device.description else 1 << 22
        expected, arrivals = np.asarray(total(rows)), []
        totals = total(rows)
        def handler(*_):
            arrivals.append(None)
            if len(arrivals) == 20:
                raise KeyboardInterrupt
        signal.signal(ALARM, handler)
        set_alarm(0.001, 0.001)
        try:
            xp.synchronize(totals)
        except KeyboardInterrupt:
            print("interrupted")
        set_alarm(0)
        print(np.array_equal(totals, expected), dropped)
    """
    assert run(source, gpu).split() == ["interrupted", "True", "[]"]


@pytest.mark.parametrize(
    "action", ["raise KeyboardInterrupt", "assert int(xp.sum(fixed + 1)) == 18"]
)
def test_a_handler_at_each_call_of_the_webgpu_queue(device, action):
    """A profile function stands in for the signal, which then misses no place."""
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = f"""
        fixed, counts, steps = xp.ones(9), xp.zeros(9), 0
        def handler(frame, event, _):
            global left
            is_inside = any(name in frame.f_code.co_filename for name in ("webgpu", "cffi"))
            if is_inside and event in ("call", "c_return"):
                left -= 1
                if left == 0:
                    {action}
        def work():
            xp.synchronize(xp.asarray(np.arange(9.0)) * 2)
            assert np.asarray(counts).tolist() == [0] + [steps] * 8
        left = 0
        while left <= 0:
            counts[1:] += 1
            left = steps = steps + 1
            try:
                sys.setprofile(handler)
                work()
            except KeyboardInterrupt:
                pass
            sys.setprofile(None)
            work()
        print(steps > 50, dropped)
    """
    assert run(source, device) == "True []"


def test_an_interrupt_at_any_call_leaves_no_kernel_half_recorded():
    source = """
        import itertools, sys
        from tenferro_array_api._kernels import ir
        def stop(*_):
            if next(events) == last:
                raise KeyboardInterrupt
        left = []
        for last in range(100):
            events = itertools.count()
            try:
                sys.setprofile(stop)
                ir.trace(ir.trust, (), ir.Target(True), 1)
                sys.setprofile(None)
            except KeyboardInterrupt:
                left.append(ir._kernel.get(None))
        print(set(map(type, left)))
    """
    assert run_python(source) == "{<class 'NoneType'>}"
