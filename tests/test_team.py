"""How many threads the CPU uses, and the calls for which they are lent."""

import threading

import pytest

from tenferro_array_api import _settings
from tenferro_array_api._engines.cpu.routines import Crew
from tenferro_array_api._engines.cpu.team import Team

_PATIENCE = 60  # seconds, after which a thread that never came fails the test


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "5000 100000"}, [8, 1]),
        (
            "5:memory:/\n4:cpu,cpuacct:/not/mounted",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            [3],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
        ("nonsense", {"cpu.max": "1 0"}, []),
    ],
)
def test_quotas_of_control_groups(tmp_path, groups, files, quotas):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(_settings.core_quotas(tmp_path)) == quotas


def test_a_quota_caps_the_team_unless_its_size_is_given(monkeypatch):
    monkeypatch.setattr(_settings, "core_quotas", lambda root: [64, 1])
    monkeypatch.delenv("TENFERRO_NUM_THREADS", raising=False)
    assert _settings.thread_count() == 1
    monkeypatch.setenv("TENFERRO_NUM_THREADS", "3")
    assert _settings.thread_count() == 3


@pytest.fixture
def crew():
    team = Team(3)
    yield Crew(3, team)
    team.retire()


def test_errands_run_at_once_on_the_workers(crew):
    everyone = threading.Barrier(3)

    def meet():
        everyone.wait(_PATIENCE)
        return threading.current_thread().name

    names = crew.side_by_side(meet, lambda: crew.side_by_side(meet, meet))
    assert names == [threading.current_thread().name, ["tenferro"] * 2]


def test_the_caller_does_what_no_worker_is_free_for(crew):
    for _ in range(200):
        assert crew.side_by_side(*(lambda n=n: n for n in range(7))) == list(range(7))


def test_an_error_waits_for_the_errands_that_have_started(crew):
    begun, failing, finished = threading.Event(), threading.Event(), []

    def fail():
        begun.wait(_PATIENCE)
        failing.set()
        raise ValueError

    with pytest.raises(ValueError):
        crew.side_by_side(fail, lambda: (begun.set(), finished.append(failing.wait(_PATIENCE))))
    assert finished == [True]
    with pytest.raises(ZeroDivisionError):
        crew.side_by_side(int, lambda: 1 / 0)
