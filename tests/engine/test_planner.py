"""From cases to jobs: resuming, skipping, shards and budgets. The planner runs no case, so these need no worker."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from apitest.cases.sources import open_sources, read_line
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.engine.budget import Budget
from apitest.engine.planner import Planner, Selection
from apitest.results.store import read_store, write_store
from tests.command_line import apitest, case_file, make_run, result, stored, unary


def plan(folder, lines, device="cpu", memory=2**50, card_memory=None, **selection):
    """The jobs handed out, each of which is recorded as a pass."""
    if not folder.exists():
        make_run(folder, [])
    pool = SimpleNamespace(workers=2, memory_budget=memory, card_memory_budget=card_memory)
    chosen = Selection(**selection)
    cases = chosen.budget.cases() if chosen.budget else (entry for line in lines for entry in read_line(line, "here"))
    jobs = []
    with write_store(folder) as store:
        planner = Planner(store, store.provenance, Settings(device=device), chosen, pool, len(lines))
        for batch in planner.batches((entry, chosen.variations) for entry in cases):
            planner.record(batch, [job.result("accuracy", Status.PASS, Stage.NONE, "") for job in batch])
            jobs += batch
        planner.record([], [])
    return jobs


def texts(jobs):
    return [job.text for job in jobs]


def statuses(folder):
    return {case: item.status for case, item in stored(folder).items()}


@pytest.mark.parametrize("retest", [frozenset(), frozenset({Status.PASS})])
def test_a_repeated_case_runs_once_however_far_apart(tmp_path, retest):
    distinct = [unary("abs", n) for n in range(700)]
    lines = [line for case in distinct for line in (case, case.replace('"', "'"))] + distinct
    assert texts(plan(tmp_path / "run", lines, retest=retest)) == distinct
    assert texts(plan(tmp_path / "run", lines, retest=retest)) == (distinct if retest else [])


def test_skipped_and_too_big_cases_are_reconsidered_when_a_run_resumes(tmp_path):
    lines = [unary("abs"), unary("sin"), unary("abs", 99)]

    def skip(build, api, case, mode, variation):
        is_it = (build.paddle, api, case, mode, variation) == ("3.3.1", "paddle.sin", lines[1], "accuracy", "plain")
        return "it hangs" if is_it else None

    assert texts(plan(tmp_path / "run", lines, skip=skip, max_elements=10)) == lines[:1]
    assert statuses(tmp_path / "run") == dict(zip(lines, ["pass", "skipped", "too_big"], strict=True))
    assert stored(tmp_path / "run")[lines[1]].message == "it hangs"
    assert texts(plan(tmp_path / "run", lines)) == lines[1:]


def test_a_case_must_fit_the_host_and_the_card(tmp_path):
    lines = [unary("abs", 10), unary("abs", 10**8)]
    (job,) = plan(tmp_path / "card", lines, device="gpu", card_memory=2**26)
    assert (job.text, job.card_memory > 0) == (lines[0], True)
    assert "on a card, which has 64 MiB" in stored(tmp_path / "card")[lines[1]].message
    assert texts(plan(tmp_path / "host", lines, memory=2**26)) == lines[:1]


def test_the_first_batch_comes_before_the_cases_end(tmp_path):
    read = []

    def endless():
        for length in range(10**9):
            read.append(length)
            yield next(read_line(unary("abs", length), "")), ["plain"]

    pool = SimpleNamespace(workers=2, memory_budget=2**50, card_memory_budget=None)
    with write_store(make_run(tmp_path / "run", [])) as store:
        next(Planner(store, store.provenance, Settings(), Selection(), pool, 10**9).batches(endless()))
    assert len(read) < 1000


def shards_of(folder, lines, count=4):
    runs = {index: plan(folder / str(index), lines, shard=(index, count)) for index in range(1, count + 1)}
    placed = {job.text: index for index, jobs in runs.items() for job in jobs}
    assert sum(map(len, runs.values())) == len(placed) == len(set(lines))
    return placed, [sum(job.cost for job in jobs) for jobs in runs.values()]


def test_shards_are_balanced_and_hardly_move_as_the_files_change(tmp_path):
    chance = random.Random(0)
    light = [unary("abs", n) for n in range(400)]
    heavy = [unary("sin", int(10 ** chance.uniform(6, 9))) for _ in range(120)]
    placed, loads = shards_of(tmp_path / "first", light + heavy + heavy[:5])
    assert max(loads) <= 1.06 * sum(loads) / 4
    assert shards_of(tmp_path / "shuffled", chance.sample(light + heavy, 520))[0] == placed

    moved, _ = shards_of(tmp_path / "changed", [*light[10:], unary("cos"), *heavy[1:], unary("cos", 10**7)])
    assert all(moved[case] == placed[case] for case in light[10:])
    assert sum(moved[case] != placed[case] for case in heavy[1:]) < len(heavy) / 4


def test_a_retest_of_a_shard_keeps_its_heavy_cases(tmp_path):
    heavy = [unary("sin", 10**7 + n) for n in range(6)]
    make_run(tmp_path / "run", [result(case, "crash") for case in heavy])
    again = plan(tmp_path / "run", heavy, shard=(1, 3), retest=frozenset({Status.CRASH}), has_sources=False)
    assert texts(again) == heavy


def chain(calls, length=3):
    """Steps that start with `abs` and end with `sin`."""
    steps = [f"x{n + 1} = paddle.abs(x{n}, )" for n in range(calls - 1)]
    return "; ".join([f'x0 = Tensor([{length}],"float32")', *steps, f"paddle.sin(x{calls - 1}, )"])


def test_the_time_and_memory_of_steps_grow_with_their_calls(tmp_path):
    lines = [unary("sin"), chain(2), chain(5000), chain(2, 10**6), chain(100, 10**6)]
    jobs = {job.text: job for job in plan(tmp_path / "run", lines, max_elements=10**6)}
    assert [jobs[line].time_limit for line in lines] == [30, 30, 1030, 50, 1050]
    # Every step's result is kept for the backward pass.
    assert jobs[lines[3]].memory < 100 * 4 * 10**6 < jobs[lines[4]].memory


def test_long_programs_are_spread_evenly_over_shards(tmp_path):
    _, loads = shards_of(tmp_path, [chain(60 + n) for n in range(40)])
    assert max(loads) <= 1.06 * sum(loads) / 4


def test_a_budget_files_steps_under_their_last_call_and_counts_every_call(tmp_path):
    lines = [unary("abs"), chain(5000)]
    with open_sources([str(case_file(tmp_path / "cases.txt", lines))]) as files:
        budget = Budget(4, files)
        assert texts(plan(tmp_path / "run", lines, budget=budget)) == lines[:1]
    assert budget.account() == "The budget left out 1 of 2 cases, and every case of 1 of the 2 APIs: paddle.sin."


DULL = [unary("abs", n) for n in range(2, 500)]
RARE = ['paddle.abs(Tensor([3],"int32"), )', 'paddle.abs(Tensor([0, 3],"float32"), )', 'paddle.abs(x=Tensor([],"float64"), )']  # fmt: skip


def test_a_budget_starts_with_every_api_and_every_kind_of_call(tmp_path):
    others = [unary("sin"), unary("cos"), unary("tan", 10**6), "no case"]
    with open_sources([str(case_file(tmp_path / "cases.txt", [*DULL, *RARE, others[0] + others[1], *others[2:]]))]) as files:  # fmt: skip
        budget = Budget(3600, files)
        order = texts(plan(tmp_path / "run", DULL, budget=budget))
    assert set(order[:7]) >= {*RARE, *others[:2]}
    # It is 50 times as costly, so it waits until the others have had as much time.
    assert 30 < order.index(others[2]) < 80
    assert Counter(order) == Counter([*DULL, *RARE, *others[:3]])
    assert (budget.left_out, statuses(tmp_path / "run")["no case"]) == (0, "parse_error")


def test_a_budget_leaves_out_what_cannot_finish_and_says_so(tmp_path):
    with open_sources([str(case_file(tmp_path / "cases.txt", [*RARE, unary("sin", 10**12)]))]) as files:
        budget = Budget(3600, files)
        assert set(texts(plan(tmp_path / "run", RARE, budget=budget))) == set(RARE)
    assert budget.account() == "The budget left out 1 of 4 cases, and every case of 1 of the 2 APIs: paddle.sin."


def test_compare_under_a_budget_runs_the_same_cases_on_both_sides(tmp_path):
    from apitest.core.errors import Exit
    from apitest.workflows.compare import run_both
    from apitest.workflows.run_options import RunOptions

    said = []

    def run(arguments, stdout):
        said.append(apitest(*arguments))
        return Exit(said[-1].returncode)

    lines = [unary(api, n) for api in ("abs", "sin") for n in range(3000)]
    chosen = RunOptions(mode="paddle-only,stable", workers=1, budget="0.001s", shard="1/2")
    folders, runner = (tmp_path / "base", tmp_path / "head"), SimpleNamespace(name="this", run=run)
    assert run_both([runner, runner], folders, chosen, [str(case_file(tmp_path / "cases.txt", lines))]) == 0
    assert "The budget left out about" in said[0].stdout
    assert 0 < len(stored(folders[0])) < 500
    assert set(stored(folders[0])) == set(stored(folders[1]))
    with read_store(folders[0]) as base, read_store(folders[1]) as head:
        assert base.provenance == head.provenance
        assert base.provenance.left_out["paddle-only 1/2"] > 2500
    compared = apitest("diff", *folders)
    assert compared.returncode == 3
    assert [line for line in compared.stdout.splitlines() if line.startswith("incomplete")] == [
        f"incomplete: {side}: missing shards: paddle-only 2/2, stable 2/2" for side in ("base", "head")
    ]
