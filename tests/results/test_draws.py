"""Each draw keeps its own outcome: behind a crash, in a diff, and in known.yaml."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import paddle
import pytest

from apitest.core.reason import Kind, Reason
from apitest.core.settings import Capacity, Settings
from apitest.core.status import Stage, Status
from apitest.engine.attempt import with_repeats
from apitest.generate import variations
from apitest.modes import runner
from apitest.oracle.verdict import Verdict
from tests.command_line import make_run, rows, stored, unary
from tests.reporting import command
from tests.support import check, source
from tests.workers import faulty_pool, job, run

CASE = unary("tanh", 20)
NAN_DRAWS = ["nan", "nan 2", "nan in the middle", "nan last"]


def special(*fatal):
    """As the engine would store it, had these draws died."""
    deaths = [Verdict(Status.CRASH, Stage.FORWARD, Reason(Kind.SIGNAL, signal="SIGFPE", draw=it)) for it in fatal]
    survival = runner.Survival(deaths=deaths)
    found = runner.run_case(source(CASE).case, CASE, "special", Settings(), lambda stage: None, None, survival)
    return with_repeats(found, [], [found])


def wrong_at_nan(real, x):
    return paddle.where(x.isnan(), paddle.ones_like(x), real(x))


def changes(folder, base, head, *options):
    done = command("diff", make_run(folder / "base", [base]), make_run(folder / "head", [head]), "--json", *options)
    return done.returncode, rows(done.stdout)


def test_the_draws_after_a_crash_and_a_hang_still_run(tmp_path):
    with faulty_pool(tmp_path, Capacity(workers=1)) as pool:
        (found,) = run(pool, [job("fault_by_draw", 20)._replace(variation="special", time_limit=0.5)]).values()
    statuses = {draw.name: draw.status for draw in found.failing_draws}
    hangs = dict.fromkeys(["inf", "rows of -inf", "all -inf"], "timeout")
    assert statuses == {"zeros": "crash", **hangs, **dict.fromkeys(NAN_DRAWS, "mismatch")}
    assert (found.status, found.confirmed) == ("crash", True)
    assert found.message.startswith("with special values (zeros): SIGSEGV")
    assert all(fault.repeats for fault in found.faults if fault.status != "crash")
    assert stored(make_run(tmp_path / "run", [found]))[found.case].draws == found.draws


def test_the_draws_after_too_many_deaths_are_skipped():
    death = Verdict(Status.TIMEOUT, Stage.FORWARD, Reason(Kind.HANG, seconds=1, draw=1))
    survival = runner.Survival(deaths=[death], gives_up=True)
    found = runner.run_case(source(CASE).case, CASE, "special", Settings(), lambda stage: None, None, survival)
    assert [draw.status for draw in found.draws[:4]] == ["pass", "timeout", "skipped", "skipped"]


def test_a_new_failing_draw_behind_a_crash_is_worse_and_can_be_accepted_alone(tmp_path, plant):
    base = special(0)
    plant("paddle.tanh", wrong_at_nan)
    head, known = special(0), ["--known", tmp_path / "known.yaml"]
    command("known", "add", make_run(tmp_path / "first", [base]), base.id, "--reason", "the crash", *known)
    status, (row,) = changes(tmp_path, base, head, *known)
    assert (status, row["kind"], row["draws"], row["accepted"]) == (1, "worse", NAN_DRAWS, None)
    report = command("report", tmp_path / "head", "--gate", *known)
    assert report.returncode == 1
    assert "with special values (nan)" in report.stdout

    refused = command("known", "add", tmp_path / "head", head.id, "--reason", "x", "--draw", "inf", *known)
    assert refused.returncode == 2
    for name in NAN_DRAWS:
        expected = int(name != NAN_DRAWS[-1])
        command("known", "add", tmp_path / "head", head.id, "--reason", "NaN", "--draw", name, *known)
        assert changes(tmp_path, base, head, *known)[0] == expected
        assert command("report", tmp_path / "head", "--gate", *known).returncode == expected
    assert command("known", "stale", tmp_path / "head", *known).returncode == 0


def test_a_further_crash_is_worse_even_in_a_draw_that_was_wrong(tmp_path, plant):
    plant("paddle.tanh", wrong_at_nan)
    base = special(0)
    position = [draw.name for draw in base.draws].index("nan")
    assert [row["draws"] for row in changes(tmp_path, base, special(0, position))[1]] == [["nan"]]


def test_a_draw_with_wrong_values_that_now_changes_its_input_is_worse(tmp_path, plant):
    plant("paddle.tanh", wrong_at_nan)
    base = special()
    plant("paddle.tanh", lambda real, x: real(x.scale_(2.0) if x.isnan().any() else x))
    assert [row["kind"] for row in changes(tmp_path, base, special())[1]] == ["worse"]


@pytest.mark.parametrize("keeps_draws", [False, True])
@pytest.mark.parametrize(("fault", "kinds"), [(wrong_at_nan, []), (lambda real, x: real(x) * 2, ["broken"])])
def test_only_the_draws_that_base_ran_are_compared(tmp_path, plant, monkeypatch, keeps_draws, fault, kinds):
    with monkeypatch.context() as earlier:
        earlier.setattr(runner, "draws", lambda *args: iter(list(variations.draws(*args))[:5]))
        base = check(CASE, "special")
    plant("paddle.tanh", fault)
    head = special()
    assert head.status == "mismatch"
    status, found = changes(tmp_path, base if keeps_draws else replace(base, draws=None), head)
    assert (status, [row["kind"] for row in found]) == (len(kinds), kinds)


def test_shared_memory_is_no_regression_against_a_run_that_did_not_look(tmp_path, plant):
    case = unary("clone")
    base = check(case)
    plant("paddle.clone", lambda real, x: x)
    assert changes(tmp_path, base, check(case))[0] == 1
    with closing(sqlite3.connect(tmp_path / "base" / "results.sqlite")) as connection:
        connection.executescript("ALTER TABLE results DROP COLUMN draws; PRAGMA user_version = 2;")
    assert command("diff", tmp_path / "base", tmp_path / "head").returncode == 0
    plant("paddle.clone", lambda real, x: x * 2)
    assert command("diff", tmp_path / "base", make_run(tmp_path / "wrong", [check(case)])).returncode == 1
