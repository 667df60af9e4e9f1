"""What a run survives, and how it ends when it cannot."""

import ctypes
import math
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from apitest.core.errors import IncompleteError
from apitest.core.settings import Capacity
from apitest.engine import process
from apitest.engine.job import Cutoff
from apitest.engine.worker import name_frames
from apitest.results.store import FILE_NAME, read_store
from tests.command_line import COMMAND, apitest, case_file, make_run, result, stored, unary
from tests.workers import descendants, faulty, faulty_pool, job, logged, run, running, survivors

MIB = 2**20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture
def pool(folder):
    for name in ("allocations", "tries"):
        (folder / name).unlink(missing_ok=True)
    with faulty_pool(folder, Capacity(workers=2, memory=400 * MIB)) as pool:
        yield pool


def small_batches(start, stop):
    return [[job("fault_allocate", size)] for size in range(start, stop)]


def test_one_case_may_take_the_whole_budget_while_the_others_wait(pool, folder):
    assert pool.memory_budget == 400 * MIB
    big = job("fault_allocate", 390, memory=390 * MIB)
    results = run(pool, *small_batches(1, 8), [big], *small_batches(8, 14))
    assert {result.status for result in results.values()} == {"pass"}
    assert [row["others"] for row in logged(folder, "allocations") if row["size"] == 390] == [0]
    assert [row["size"] for row in logged(folder, "tries")].count(390) == 1


def test_a_case_past_its_estimate_gets_the_whole_budget_before_it_is_oom(pool, folder):
    fits, nearly_fits, hopeless = (job("fault_allocate", size) for size in (380, 381, 3000))
    aborts, always_aborts = (job("fault_allocate_or_abort", size) for size in (380, 3000))
    results = run(pool, [fits, job("abs"), hopeless, aborts], [nearly_fits, always_aborts], *small_batches(1, 8))
    assert {job for job, result in results.items() if result.status != "pass"} == {hopeless, always_aborts}
    assert {(results[job].status, results[job].confirmed) for job in (hopeless, always_aborts)} == {("oom", True)}
    assert [row["size"] for row in logged(folder, "tries")].count(380) == 2
    assert [row["others"] for row in logged(folder, "allocations") if row["size"] >= 380] == [0, 0]


def test_a_small_case_that_uses_up_an_ample_budget_is_a_finding(folder):
    raises, aborts = (job(api, 3000) for api in ("assign", "clone"))
    # Its answer really is huge, though torch's is only a view.
    vector = 'Tensor([3000],"float32"), '
    grid = job("abs")._replace(text=f"paddle.meshgrid({vector * 3})", api="paddle.meshgrid")
    with faulty_pool(
        folder, Capacity(workers=1, memory=1024 * MIB), {"FAULTS_WITH_RULES": "1"}, mode="accuracy"
    ) as pool:
        results = run(pool, [raises, aborts, grid])
    assert [results[it].status for it in (raises, aborts, grid)] == ["paddle_error", "crash", "oom"]


def test_an_idle_slot_takes_over_the_end_of_a_slow_batch(pool):
    # The first case ends only once the last has run.
    batch = [job("fault_wait"), *(job("abs", length) for length in range(1, 9)), job("fault_release")]
    assert {result.status for result in run(pool, batch).values()} == {"pass"}


@pytest.mark.parametrize(("confirming", "findings"), [(math.inf, ["crash", "flaky"]), (1000, ["crash"])])
def test_a_cutoff_keeps_what_is_settled_and_blames_no_case(folder, monkeypatch, confirming, findings):
    hanging = folder / "hanging"
    for marker in (hanging, folder / "raise"):
        marker.unlink(missing_ok=True)
    # The clock jumps once the hang has begun.
    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 2000 * hanging.exists()))
    batch = [job(api) for api in ("abs", "fault_segfault", "fault_raise_once", "exp", "fault_hang", "sin")]
    with faulty_pool(folder, Capacity(workers=1)) as pool:
        ((_, results),) = pool.run([[own._replace(cutoff=Cutoff(1000, confirming)) for own in batch]])
        assert [result.status for result in results] == ["pass", *findings, "pass"]
        assert results[-1].api == "paddle.exp"
        assert [result.status for result in run(pool, [job("sin")]).values()] == ["pass"]
    for marker in (hanging, folder / "raise"):
        marker.unlink()


def test_a_hang_that_burns_the_cpu_is_a_timeout(pool):
    (spun,) = run(pool, [job("fault_spin")._replace(time_limit=0.3)]).values()
    assert (spun.status, spun.stage, spun.confirmed) == ("timeout", "forward", True)


def test_an_endless_flood_of_output_is_cut_back(pool):
    assert [result.status for result in run(pool, [job("fault_endless_flood")]).values()] == ["pass"]


def test_nothing_that_a_case_starts_or_drops_outlives_its_worker(folder):
    with faulty_pool(folder, Capacity(workers=1)) as pool:
        results = run(pool, [job("fault_leave_children_and_die"), job("fault_leave_children")])
    assert results[job("fault_leave_children_and_die")].status == "crash"
    assert results[job("fault_leave_children")].status == "pass"
    leftovers = logged(folder, "leftovers")
    assert len(leftovers) == 3
    assert not survivors([pid for left in leftovers for pid in (left["pid"], *left["children"])])
    assert not any(Path(left["file"]).exists() for left in leftovers)


def test_a_worker_that_is_killed_while_idle_is_no_cases_fault(pool, folder):
    run(pool, [job("fault_allocate", 1)])
    os.kill(logged(folder, "tries")[0]["pid"], signal.SIGKILL)
    assert run(pool, [job("abs")])[job("abs")].status == "pass"


def test_one_supervisor_forks_a_slots_workers_until_it_is_lost_or_the_pool_ends(folder):
    def supervisor_after_a_crash(pool):
        assert [result.status for result in run(pool, [job("fault_segfault")]).values()] == ["crash"]
        return psutil.Process(pool.submit(lambda slot: slot.process.start().pid).result()).ppid()

    with faulty_pool(folder, Capacity(workers=1)) as pool:
        first = supervisor_after_a_crash(pool)
        assert supervisor_after_a_crash(pool) == first
        pool.submit(lambda slot: slot.process.retire()).result()
        os.kill(first, signal.SIGKILL)
        second = supervisor_after_a_crash(pool)
    assert second != first
    assert not survivors([second])


def test_a_killed_fork_server_is_replaced(pool):
    results = run(pool, [job("abs", 1), job("fault_kill_server_once"), job("abs", 2)], *small_batches(1, 6))
    assert {result.status for result in results.values()} == {"pass"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [("missing", "a worker cannot start: ModuleNotFoundError"), ("exit_zero", "workers die while loading")],
)
def test_a_worker_that_cannot_start_is_an_incomplete_run(tmp_path, fault, message):
    finished = apitest("run", "--case", unary("abs"), env={**faulty(tmp_path), "FAULT_AT_IMPORT": fault})
    assert finished.returncode == 3
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr


def test_an_import_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("apitest.engine.launching.START_SECONDS", 0.2)
    with (
        faulty_pool(tmp_path, Capacity(), {"FAULT_AT_IMPORT": "hang"}) as pool,
        pytest.raises(IncompleteError, match="importing the frameworks took over"),
    ):
        pool.describe_build()


def essentials(folder):
    return {case: (row.status, row.message, row.inputs, row.outputs) for case, row in stored(folder).items()}


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path):
    """`benchmarks/kills.py` is the long form."""
    lines = [unary("fault_leave_children"), *(unary("fault_tick", length) for length in range(1, 241))]
    lines[60::60] = [unary("fault_segfault", length) for length in range(1, 5)]
    arguments = [case_file(tmp_path / "cases.txt", lines), "--mode", "paddle-only", "--workers", 2, "--out"]
    (temporary := tmp_path / "tmp").mkdir()
    environment, out = {**faulty(tmp_path), "TMPDIR": str(temporary)}, tmp_path / "broken"

    chance = random.Random(5)
    for how, ticks in [
        (signal.SIGKILL, 0),
        *((how, chance.randint(20, 70)) for how in (signal.SIGKILL, signal.SIGINT)),
    ]:
        goal = len(logged(tmp_path, "ticks")) + ticks

        def is_due(goal=goal):
            return out.exists() and len(logged(tmp_path, "ticks")) >= goal

        with running([*arguments, out], environment, is_due) as interrupted:
            children = descendants(interrupted)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if how == signal.SIGINT else os.kill)(interrupted.pid, how)
            errors = interrupted.communicate(timeout=120)[1]
        assert not survivors([*children, *(pid for left in logged(tmp_path, "leftovers") for pid in left["children"])])
    assert interrupted.returncode == 3
    assert "resumes" in errors
    assert "Traceback" not in errors
    assert apitest("diff", out, out).returncode == 3

    assert apitest("run", *arguments, out, env=environment).returncode == 1
    assert not list(temporary.glob("apitest-workers-*"))
    assert apitest("run", *arguments, tmp_path / "unbroken", env=environment).returncode == 1
    assert essentials(out) == essentials(tmp_path / "unbroken")
    assert set(essentials(out)) == set(lines)
    assert apitest("diff", tmp_path / "unbroken", out).returncode == 0


def test_a_killed_coordinator_takes_a_worker_in_native_code_with_it(tmp_path):
    arguments = [
        case_file(tmp_path / "cases.txt", [unary("fault_hang")]),
        "--mode=paddle-only",
        f"--out={tmp_path}/run",
    ]
    with running([*arguments, "--timeout=600"], faulty(tmp_path), (tmp_path / "hanging").exists) as killed:
        children = descendants(killed)
    assert children
    assert not survivors(children)
    with read_store(tmp_path / "run") as store:
        assert not store.provenance.complete


def test_a_full_disk_is_an_incomplete_run_that_resumes(tmp_path):
    lines = [unary("abs", length) for length in range(1, 1001)]
    arguments = ["run", case_file(tmp_path / "cases.txt", lines), "--mode=paddle-only", f"--out={tmp_path}/run"]
    full = subprocess.run(
        [*COMMAND, *arguments],
        capture_output=True,
        text=True,
        timeout=400,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000)),
    )
    assert full.returncode == 3
    assert "cannot write" in full.stderr
    assert "Traceback" not in full.stderr
    assert len(stored(tmp_path / "run")) < len(lines)
    assert apitest(*arguments).returncode == 0
    assert set(stored(tmp_path / "run")) == set(lines)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:5000], "may be damaged"),
        (lambda data: data[:60] + (99).to_bytes(4, "big") + data[64:], "newer than this apitest"),
    ],
)
def test_a_damaged_or_newer_results_file_is_refused_and_left_alone(tmp_path, damage, message):
    path = make_run(tmp_path, [result(unary("abs"), "pass")]) / FILE_NAME
    path.write_bytes(damaged := damage(path.read_bytes()))
    finished = apitest("run", "--case", unary("abs"), "--out", tmp_path)
    assert finished.returncode == 2
    assert message in finished.stderr
    assert path.read_bytes() == damaged


def test_glogs_names_for_stack_frames_can_be_switched_off_and_on():
    from paddle.base import libpaddle

    symbolize = ctypes.CDLL(libpaddle.__file__)["_ZN6google9SymbolizeEPvPci"]
    names = []
    for enabled in (False, True):
        name_frames(enabled)
        name = ctypes.create_string_buffer(200)
        symbolize(symbolize, name, len(name))
        names.append(name.value)
    assert [b"Symbolize" in name for name in names] == [False, True]
