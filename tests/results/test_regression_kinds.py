"""The kinds of regression, how a finding gets worse, and what is only chance."""

import re
import signal
from dataclasses import replace

import paddle
import pytest

from apitest.core.settings import Capacity
from apitest.core.status import Stage
from apitest.engine.attempt import with_repeats
from apitest.engine.deaths import Death
from apitest.report.matrix import report_matrix
from apitest.results.changes import ChangedResult, classify
from apitest.results.grid import GridCell
from tests.command_line import make_run, result, rows, unary
from tests.reporting import command
from tests.support import check
from tests.workers import faulty_pool, job, run

CASE = unary("tanh", 20)


def diff(folder, base, head, *options, **head_build):
    return command("diff", make_run(folder / "base", base), make_run(folder / "head", head, **head_build), *options)


def change_of(base, head, is_same_build=False):
    change = classify(base, head, is_same_build)
    return change and (ChangedResult(change, base, head).kind or change)


@pytest.mark.parametrize(
    ("base", "head", "kind"),
    [
        *[("pass", head, "broken") for head in ("mismatch", "crash", "unsupported", "invalid")],
        ("unsupported", "mismatch", "new-and-wrong"),
        ("unsupported", "crash", "new-and-wrong"),
        ("mismatch", "crash", "worse"),
        ("imprecise", "mismatch", "worse"),
        ("mismatch", "pass", None),
    ],
)
def test_a_row_has_its_kind(tmp_path, base, head, kind):
    (row,) = rows(diff(tmp_path, [result(CASE, base)], [result(CASE, head)], "--json").stdout)
    assert row["kind"] == kind


def test_every_report_leads_with_what_is_broken_and_the_terminal_ends_with_the_regressions(tmp_path, capsys):
    history = {f"fresh_{letter}": ("unsupported", "mismatch") for letter in "abc"}
    history |= {f"mended_{number}x": ("crash", "pass") for number in range(40)}
    history |= {"added": ("unsupported", "pass"), "zeta": ("pass", "paddle_error"), "sore": ("mismatch", "crash")}
    base, head = ([result(unary(api), statuses[side]) for api, statuses in history.items()] for side in (0, 1))
    printed = diff(tmp_path, base, head, "--html", tmp_path / "a.html", "--markdown", tmp_path / "a.md").stdout
    runs = {name: tmp_path / name for name in ("base", "head")}
    cells = [GridCell("a", "a", "cpu", "x", runs["base"]), GridCell("b", "b", "cpu", "x", runs["head"], base="a", last_night=runs["base"])]  # fmt: skip
    report_matrix(cells, tmp_path)
    files = [(tmp_path / name).read_text() for name in ("a.html", "a.md", "report.html", "summary.md")]
    for text in (printed, capsys.readouterr().out, *files):
        assert "1 broken, 3 new-and-wrong, 1 worse (5 regressions" in text
        assert re.search(r"paddle\.(\w+)", text)[1] == "zeta"
        assert text.count("new-and-wrong") + text.count("New-and-wrong") > 1
    assert re.findall(r"^([a-z -]+): \d", printed, re.MULTILINE)[-4:] == ["fixed", "broken", "new-and-wrong", "worse"]
    assert printed.count("crash -> pass") < 10


def test_a_report_of_several_modes_names_them_and_its_rows_share_a_group(tmp_path):
    modes = ("inference", "onednn")
    base, head = ([result(CASE, status, mode) for mode in modes] for status in ("pass", "paddle_error"))
    runs = [make_run(tmp_path / str(n), side, parts=dict.fromkeys(modes, True)) for n, side in enumerate((base, head))]
    assert "2 pass -> paddle_error in inference, onednn" in command("diff", *runs).stdout
    listed = rows(command("diff", *runs, "--json").stdout) + rows(command("export", runs[1]).stdout)
    (group,) = {row["group"] for row in listed}
    assert group not in [row["group"] for row in rows(command("export", runs[0]).stdout)]


@pytest.fixture
def wrong(plant):
    """The confirmed result of `tanh`, with its output and its gradient scaled."""
    real = paddle.tanh

    def checked(output, gradient=1.0, variation="plain"):
        def faulty(_, x):
            out = real(x) * gradient
            return out + (real(x) * (output(x) if callable(output) else output) - out).detach()

        plant("paddle.tanh", faulty)
        first, second = (check(CASE, variation) for _ in range(2))
        return with_repeats(first, [], [second])

    return checked


def test_a_wrong_output_that_grows_is_worse(tmp_path, wrong):
    base, head = wrong(2.0), wrong(200.0)
    finished = diff(tmp_path, [base], [head], "--json")
    (row,) = rows(finished.stdout)
    assert (finished.returncode, row["kind"]) == (1, "worse")
    assert row["message"].startswith("the error of the output grew from 1.0e+00 to 2.0e+02")
    assert "Yes. Outputs changed in 1 of 1" in command("diff", tmp_path / "base", tmp_path / "head").stdout
    assert change_of(head, base) == "drift"
    assert change_of(replace(base, faults=None, withheld=""), head) == "worse"


def test_a_second_fault_behind_a_known_one_is_worse(wrong):
    assert change_of(wrong(100.0), wrong(100.0, gradient=1.01)) == "worse"
    assert change_of(wrong(1.0, gradient=100.0), wrong(1.01, gradient=100.0)) == "worse"
    stepped = wrong(lambda x: 1.0 if x.is_contiguous() else 100.0, variation="strided")
    both = wrong(lambda x: 1.01 if x.is_contiguous() else 100.0, variation="strided")
    assert change_of(stepped, both) == "worse"
    assert ChangedResult(classify(stepped, both), stepped, both).explanation.startswith("with offset inputs")


def test_wrong_values_are_called_the_same_only_if_they_were_compared(tmp_path, wrong):
    base, same, near = (wrong(1.0, gradient) for gradient in (235.33781, 235.33781, 235.33778))
    assert "No. Outputs are the same bit for bit in 1" in diff(tmp_path / "a", [base], [same]).stdout
    finished = diff(tmp_path / "b", [base], [near])
    assert (finished.returncode, "Yes. Outputs changed" in finished.stdout) == (0, True)
    assert "Cannot tell" in diff(tmp_path / "c", *[[check("paddle.empty(list[3,], )")]] * 2).stdout


def test_an_error_that_does_not_repeat_is_neither_worse_nor_the_same(tmp_path, wrong):
    factors = iter([2.0, 3.0, 500.0, 700.0])
    base, head = (wrong(lambda x: next(factors)) for _ in range(2))
    finished = diff(tmp_path, [base], [head])
    assert (finished.returncode, "no changes" in finished.stdout, "Cannot tell" in finished.stdout) == (0, True, True)


def test_the_engine_tells_wrong_values_that_repeat_from_stale_memory(tmp_path):
    steady, stale = job("fault_change_input"), job("fault_unwritten_input")
    with faulty_pool(tmp_path, Capacity(workers=1)) as pool:
        results = run(pool, [steady, stale])
    assert [(result.status, result.confirmed) for result in results.values()] == [("mismatch", True)] * 2
    assert (bool(results[steady].withheld), results[stale].withheld) == (True, "")


def death(output, number=signal.SIGSEGV):
    return Death(Stage.FORWARD, -number, output, 0.0).to_result(job("tanh", 20), "accuracy")


def stack(*frames):
    lines = [f"{number}   {frame}(int)" for number, frame in enumerate(frames)] or ["No stack trace in paddle"]
    return "\n".join(["C++ Traceback (most recent call last):", *lines, "Error Message Summary:"])


@pytest.mark.parametrize(
    ("crash", "between_builds", "in_one_build", "after_a_pass"),
    [
        (death(""), "spurious", "spurious", "spurious"),
        (death(f"free(): invalid next size (fast)\n{stack()}", signal.SIGABRT), "spurious", "spurious", "spurious"),
        (death(stack("phi::PutKernel", "paddle::memory::Alloc")), "spurious", "spurious", "spurious"),
        (death(stack("put_ad_func", "egr::GradSlotMeta::SetTensorMeta")), "spurious", "spurious", "spurious"),
        (death(stack("put_ad_func", "phi::PutKernel")), "worse", "spurious", "broken"),
        (death(stack()), "worse", "worse", "broken"),
    ],
)
def test_a_crash_on_a_damaged_heap_is_chance(crash, between_builds, in_one_build, after_a_pass):
    mismatch, passed = result(CASE, "mismatch"), result(CASE, "pass")
    assert [change_of(mismatch, crash, same) for same in (False, True)] == [between_builds, in_one_build]
    assert (change_of(crash, mismatch, True) == "spurious") == (in_one_build == "spurious")
    assert [change_of(passed, crash, same) for same in (False, True)] == ["broken", after_a_pass]


def test_a_kernel_that_writes_out_of_bounds_never_regresses_against_itself(tmp_path):
    index = "tuple(slice(None,None,None),list[4,1,],)"
    texts = [f'paddle.Tensor.__setitem__(Tensor([{n}, 5],"int64"), {index}, Tensor([{n}, 2],"int64"), )' for n in (3, 4, 6, 65)]  # fmt: skip
    jobs = [job("abs")._replace(text=text, api="paddle.Tensor.__setitem__", variation="strided") for text in texts]
    with faulty_pool(tmp_path, Capacity(workers=1), mode="accuracy") as pool:
        runs = [run(pool, order) for order in (jobs, jobs[::-1], [job("sum", 999), *jobs[1:], jobs[0]])]
    changes = {classify(base[key], head[key], True) for base in runs for head in runs for key in jobs}
    assert changes <= {None, "spurious"}
