"""`apitest fuzz`."""

import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.core.errors import Exit, IncompleteError
from apitest.core.launches import Reached
from apitest.core.result import Result
from apitest.core.status import VERDICTS, Stage, Status
from apitest.engine import budget
from apitest.generate.mutating import mutated
from apitest.generate.programs.drawing import MOST_CALLS, THEMES, draw_program, draw_program_around
from apitest.results.store import read_store
from apitest.workflows.fuzz import command
from apitest.workflows.fuzz.schedule import Schedule
from apitest.workflows.fuzz.search import GRACE_SECONDS
from apitest.workflows.fuzz.targets import Target, call_targets
from apitest.workflows.repro import shrink
from apitest.workflows.run_options import RunOptions
from tests.command_line import COMMAND, apitest, case_file, make_run, stored, unary
from tests.support import check

LONG_TAIL_IS_WRONG = """
import paddle

real = paddle.sin
paddle.sin = lambda x, *args: real(x) * 2 if x.ndim and x.shape[-1] > 16 and x.shape[-1] % 8 else real(x)
"""


def schedule(seed="0", variations=("plain", "special")):
    return Schedule(call_targets(map(parse_case, [unary("sin"), unary("cos")])), seed, variations, varies_all=True)


def first_cases(seed):
    return [format_case(case) for case, _ in schedule(seed).next_round(20)]


def test_a_seed_gives_the_same_first_cases():
    assert first_cases("1") == first_cases("1") != first_cases("2")


def test_time_goes_where_something_is_new_and_variations_follow_a_verdict():
    search, drawn = schedule(), Counter()
    for number in range(12):
        for case, variations in list(search.next_round(20)):
            drawn[case.api, variations[0]] += number > 5
            is_sin = case.api == "paddle.sin"
            result = Result(format_case(case), case.api, "accuracy", variations[0], Status.PASS, seconds=0.1)
            result.reached = (Reached("kernel", format_case(case) if is_sin else "cos"),)
            search.learn(result, is_accepted=False)
    assert drawn["paddle.sin", "plain"] > 2 * drawn["paddle.cos", "plain"] > 0
    assert drawn["paddle.sin", "special"] > 0


@pytest.mark.parametrize("theme", THEMES)
def test_programs_are_valid_and_bounded(theme):
    rng = random.Random(theme)
    programs = [draw_program(THEMES[theme], rng) for _ in range(300)]
    assert all(2 <= len(program.calls) <= MOST_CALLS for program in programs)
    assert all(parse_case(format_case(program)) == program for program in programs)
    statuses = [check(format_case(program), skips_reduction=True).status for program in programs[:6]]
    assert set(statuses) <= VERDICTS


def test_a_program_around_an_api_ends_in_it():
    program = draw_program_around("paddle.cumsum", random.Random(0))
    assert program.api == "paddle.cumsum"
    assert check(format_case(program)).status in VERDICTS


def test_a_layer_is_mutated_along_its_free_axes():
    rng, case = random.Random(0), parse_case('paddle.nn.Linear(4, 3, )(Tensor([2, 4],"float32"), )')
    shapes = {mutated(case, rng).tensors[0].shape for _ in range(30)}
    assert len(shapes) > 3
    assert {shape[1] for shape in shapes} == {4}


def test_it_needs_a_budget(tmp_path):
    done = apitest("fuzz", "--out", tmp_path / "out")
    assert (done.returncode, "--budget 10m" in done.stderr) == (2, True)


class SlowPool:
    """On a clock of its own, each job takes two seconds. A tensor of over 100 elements gives an error."""

    workers, memory_budget, card_memory_budget, now = 1, 2**40, None, 1.0
    losses = list

    def __init__(self, folder):
        with read_store(make_run(folder, [])) as store:
            self._build = store.provenance

    def describe_build(self):
        return self._build

    def run(self, batches):
        for batch in batches:
            end, results = self.now + batch[0].cutoff.running, []
            for job in batch:
                self.now = min(self.now + 2, max(end, self.now))
                if self.now < end:
                    ending = (Status.PADDLE_ERROR, Stage.FORWARD, "too long")
                    ending = ending if parse_case(job.text).elements > 100 else (Status.PASS, Stage.NONE, None)
                    results.append(replace(job.result("accuracy", *ending), confirmed=not job.is_tentative))
            yield batch, results


@pytest.fixture
def slow_search(tmp_path, monkeypatch):
    """It draws one case, of 2**14 elements. Gives the seconds that it took."""
    pool = SlowPool(tmp_path / "build")
    for module in (budget, shrink):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: pool.now))
    monkeypatch.setattr(command, "open_workers", lambda *_: nullcontext(pool))
    monkeypatch.setattr(command, "_targets", lambda *_: [Target("sin", [lambda _: parse_case(unary("sin", 2**14))])])

    def search(seconds):
        assert command.fuzz([], tmp_path / "out", RunOptions(budget=f"{seconds}s"), False, None) is Exit.FINDINGS
        return pool.now - 1

    return search


def test_shrinking_that_the_budget_cuts_short_is_kept_as_far_as_it_got(slow_search, tmp_path):
    assert 15 < slow_search(15) <= 15 + GRACE_SECONDS
    smallest = (tmp_path / "out/found.txt").read_text().splitlines()[-1]
    assert 200 < parse_case(smallest).elements < 2**14
    results = stored(tmp_path / "out")
    assert set(results) == {smallest, unary("sin", 2**14)}
    assert {(result.status, result.confirmed) for result in results.values()} == {("paddle_error", True)}


def test_a_budget_in_which_no_case_finishes_is_incomplete(slow_search, tmp_path):
    with pytest.raises(IncompleteError, match="no case finished within the budget"):
        slow_search(1)
    assert stored(tmp_path / "out") == {}


def test_a_fault_beyond_the_seeds_shape_is_found_shrunk_and_kept_on_ctrl_c(tmp_path):
    (tmp_path / "plugin.py").write_text(LONG_TAIL_IS_WRONG)
    out, seeds = tmp_path / "out", case_file(tmp_path / "seeds.txt", [unary("sin", 2)])
    options = ["--plugin", tmp_path / "plugin.py", "--vary", "plain", "--workers", "1", "--out", out]
    with subprocess.Popen([*COMMAND, "fuzz", seeds, "--budget", "5m", *options], stderr=subprocess.PIPE) as search:

        def shrunk():
            lines = (out / "found.txt").read_text().splitlines() if (out / "found.txt").exists() else []
            return [line for line in lines if line.startswith("paddle.sin(Tensor([") and parse_case(line).elements < 20]

        while search.poll() is None and not shrunk():
            time.sleep(0.1)
        search.send_signal(signal.SIGINT)
        assert b"results are kept" in search.communicate()[1]
    assert search.returncode == 3
    assert stored(out)[shrunk()[0]].status == "mismatch"
    assert stored(out)[shrunk()[0]].confirmed
    assert apitest("report", out, "--gate").returncode == 1
