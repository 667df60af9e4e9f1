"""Control groups, and the sharing of memory."""

import threading
import time

import pytest

from apitest.core.settings import Capacity, Settings
from apitest.engine import admission, resources
from apitest.engine.admission import HostMemory, MemoryBudget, refused_size
from apitest.engine.pool import open_pool

GIB = 2**30


def machine(folder, groups, mounts, files):
    (folder / "cgroup").write_text(groups)
    lines = (
        f"36 27 0:32 {root} {folder / at} rw shared:9 - {kind} cgroup {options}\n" for root, at, kind, options in mounts
    )
    (folder / "mountinfo").write_text("".join(lines))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return folder


def test_v2_takes_the_tightest_group_above_less_its_usage_but_for_cached_files(tmp_path):
    files = {"fs/a/b/memory.max": "max", "fs/a/b/memory.current": 100, "fs/a/b/cpu.max": "max 100000"}
    files |= {"fs/a/memory.max": 1000, "fs/a/memory.current": 700, "fs/a/cpu.max": "150000 100000"}
    files |= {"fs/a/memory.stat": "anon 500\nactive_file 50\ninactive_file 150"}
    process = machine(tmp_path, "0::/a/b\n", [("/", "fs", "cgroup2", "rw")], files)
    assert (resources.memory_left(process), resources.cpu_quota(process)) == (500, 1.5)


def test_v1_in_a_container_that_sees_only_its_own_group(tmp_path):
    mounts = [("/docker/x", "memory", "cgroup", "rw,memory"), ("/docker/x", "cpu", "cgroup", "rw,cpu,cpuacct")]
    files = {"memory/memory.limit_in_bytes": 1000, "memory/memory.usage_in_bytes": 400}
    files |= {"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100"}
    files |= {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}
    process = machine(tmp_path, "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n", mounts, files)
    assert (resources.memory_left(process), resources.cpu_quota(process)) == (700, 3)
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text("-1\n")
    assert resources.cpu_quota(process) is None
    assert resources.memory_left(tmp_path / "nowhere") is None


def test_the_defaults_follow_the_control_group(monkeypatch):
    monkeypatch.setattr(resources, "cpu_quota", lambda: 0.5)
    monkeypatch.setattr(resources, "memory_left", lambda: GIB)
    assert resources.default_workers() == 1
    assert HostMemory(None, 1, forks=True).budget < GIB / 2
    assert HostMemory(100 * GIB, 1, forks=True).budget < GIB / 2


@pytest.mark.parametrize("workers", [1, 2, 16, 64])
def test_all_the_limits_together_stay_within_what_is_free(monkeypatch, workers):
    monkeypatch.setattr(admission, "available_memory", lambda: 64 * GIB)
    host = HostMemory(None, workers, forks=True)
    whole = host.grant(host.budget)
    assert 40 * GIB < host.budget <= whole.most
    assert whole.most + (workers - 1) * whole.slack < 64 * GIB


def test_a_large_request_is_not_overtaken_by_small_ones():
    budget, order = MemoryBudget(100, users=3), []

    def ask(name, need):
        with budget.reserving(need) as granted:
            order.append((name, granted))

    threads = [threading.Thread(target=ask, args=request) for request in (("large", None), ("small", 1))]
    with budget.reserving(40) as granted:
        assert granted == 50
        for waiting, thread in enumerate(threads, 1):
            thread.start()
            while len(budget._queue) < waiting and not order:
                time.sleep(0.001)
        assert not order
    for thread in threads:
        thread.join()
    assert order == [("large", 100), ("small", 16)]


@pytest.mark.parametrize(
    ("message", "size"),
    [
        ("Unable to allocate 7.50 TiB for an array with shape (3,)", 7.5 * 2**40),
        ("(ResourceExhausted) Fail to alloc memory of 4096 size, error code is 12.", 4096),
        ("can't allocate memory: you tried to allocate 800 bytes. Error code 12", 800),
        ("Out of memory error on GPU 0. Cannot allocate 12.000000GB memory on GPU 0", 12 * GIB),
        ("std::bad_alloc", 0),
    ],
)
def test_the_size_of_a_refused_allocation(message, size):
    assert refused_size(message) == size


def test_an_exclusive_mode_has_the_cpu_to_itself(monkeypatch):
    monkeypatch.setattr("apitest.engine.pool.start_early", lambda settings: None)
    for mode, workers in (("performance", 1), ("accuracy", 4)):
        with open_pool(Settings(mode), Capacity(workers=4), 100) as pool:
            assert pool.workers == workers
