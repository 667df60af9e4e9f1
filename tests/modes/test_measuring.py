"""The modes `performance` and `memory`, and what a diff makes of their measures."""

import ctypes
import gc
import time
from dataclasses import replace

import paddle
import pytest

from apitest.core.errors import Exit
from apitest.core.settings import Settings
from apitest.modes.loading import preload
from apitest.results.changes import ChangedResult, classify
from apitest.results.measures import combined
from apitest.results.remeasure import ROUNDS, remeasure
from tests.command_line import make_run, result, rows, stored, unary
from tests.reporting import command
from tests.support import assert_status

SMALL = unary("tanh", 64)
MEBIBYTE = unary("tanh", 2**18)


@pytest.fixture(scope="module", autouse=True)
def _as_in_a_worker():
    preload(Settings(mode="memory"))
    gc.freeze()
    yield
    gc.unfreeze()


def explained(base, head):
    change = classify(base, head)
    return change and (change, ChangedResult(change, base, head).explanation)


@pytest.mark.parametrize(
    ("case", "passes"),
    [
        (SMALL, ["forward", "backward"]),
        (unary("argmax"), ["forward"]),
        (unary("tanh_"), ["forward", "backward"]),
        ('paddle.Tensor.__setitem__(Tensor([4, 3],"float32"), 1, Tensor([3],"float32"), )', ["forward", "backward"]),
        ('paddle.sparse.sin(Tensor([4, 3],"float32"), )', ["forward", "backward"]),
    ],
)
def test_each_pass_is_timed_in_both_frameworks(case, passes):
    measures = assert_status(case, "pass", mode="performance").measures
    timed = [f"{side}{name}" for side in ("", "torch_") for name in passes]
    assert set(measures) == {*timed, *(f"{name}_noise" for name in timed), "yardstick", "runs"}
    assert all(measures[name] > 0 for name in timed)


def spin(_):
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass


@pytest.mark.parametrize(("slow", "delay"), [("forward", lambda _: time.sleep(0.02)), ("backward", spin)])
def test_a_planted_delay_lands_in_its_own_pass(plant, slow, delay):
    def slowed(real, x):
        out = real(x)
        delay(out) if slow == "forward" else out.register_hook(delay)
        return out.clone()

    base = assert_status(SMALL, "pass", mode="performance")
    plant("paddle.tanh", slowed)
    head = assert_status(SMALL, "pass", mode="performance")
    assert head.measures[slow] >= 0.02
    change, explanation = explained(*(replace(it, measures=it.measures | {"pairing": 1}) for it in (base, head)))
    assert (change, explanation.partition(":")[0]) == ("regressed", f"the {slow} pass is slower")


def test_a_call_that_fails_is_not_measured():
    for mode in ("performance", "memory"):
        assert assert_status('paddle.tanh(Tensor([3],"float32"), 1, 2, 3, 4, )', "invalid", mode=mode).measures is None


def timed(forward, noise=0.02, yardstick=1.0, runs=1, case=SMALL, **more):
    measures = {"forward": forward * 1e-5, "forward_noise": noise, "yardstick": yardstick * 1e-4, "runs": runs, **more}
    return result(case, "pass", mode="performance", measures=measures)


@pytest.mark.parametrize(
    ("base", "head", "change"),
    [
        (timed(1), timed(1.11), None),
        (timed(1, runs=3), timed(1.11, runs=3), None),
        (timed(1), timed(1.18), None),
        (timed(1, runs=3), timed(1.18, runs=3), "regressed"),
        (timed(1), timed(1.3), "regressed"),
        (timed(1), timed(1.3, noise=0.2), None),
        (timed(1), timed(1.6, yardstick=1.4), None),
        (timed(1), timed(3.6, yardstick=1.4), "regressed"),
        (timed(1), timed(1, yardstick=0.6), None),
        (timed(0.01), timed(0.02), None),
        (timed(1.3), timed(1), "changed"),
        (timed(1), result(SMALL, "pass", mode="performance"), None),
        (replace(timed(1), inputs="a"), replace(timed(2), inputs="b"), "unknown"),
    ],
)
def test_a_time_changes_only_beyond_noise_and_drift(base, head, change):
    base, head = (replace(it, measures=it.measures and it.measures | {"pairing": 1}) for it in (base, head))
    assert classify(base, head) == change


@pytest.mark.parametrize(
    ("base", "head", "status"),
    [
        (timed(1), timed(3), 0),
        (timed(3), timed(1), 0),
        (timed(1, runs=3, pairing=1), timed(3, runs=3, pairing=2), 0),
        (timed(1, runs=3, pairing=1), timed(3, runs=3, pairing=1), 1),
        # As `compare` left them in format 1.
        (timed(1, runs=3), timed(3, runs=3), 1),
    ],
)
def test_a_diff_reports_only_a_slowdown_that_was_measured_in_turn(tmp_path, base, head, status):
    runs = [make_run(tmp_path / name, [side], parts={"performance": True}) for name, side in (("a", base), ("b", head))]
    finished = command("diff", *runs, "--json")
    (row,) = rows(finished.stdout)
    assert (finished.returncode, row["change"], row["kind"]) == (status, *(("regressed", "slower") if status else ("spurious", None)))  # fmt: skip
    assert ("cannot confirm" in finished.stderr) == (not status)


def test_suspects_are_measured_again_in_turn_and_only_a_lasting_slowdown_stays(tmp_path):
    steady, unlucky, slower, hidden = cases = [unary("abs", n) for n in range(4)]
    first = [timed(1, case=steady), timed(1.5, case=unlucky), timed(1.3, case=slower), timed(1, yardstick=0.7, case=hidden)]  # fmt: skip
    folders = (make_run(tmp_path / "base", [timed(1, case=case) for case in cases]), make_run(tmp_path / "head", first))
    asked = []

    def build(name, times):
        def run(file, out):
            asked.append((name, file.read_text().splitlines()))
            make_run(out, [timed(times.get(case, 1), case=case) for case in asked[-1][1]])
            return Exit.CLEAN

        return run

    builds = (build("base", {}), build("head", {slower: 1.3, hidden: 1.3}))
    assert remeasure(builds, folders, print) is Exit.CLEAN
    assert [name for name, _ in asked] == ["head", "base", "base", "head", "head", "base"]
    assert (asked[0][1], asked[-1][1]) == ([unlucky, slower, hidden], [slower, hidden])
    base, head = map(stored, folders)
    assert [classify(base[case], head[case]) for case in cases] == [None, None, "regressed", "regressed"]
    assert f"median of {ROUNDS} runs in turn" in explained(base[slower], head[slower])[1]

    assert remeasure(builds, folders, print) is Exit.CLEAN
    assert len(asked) == 2 * ROUNDS


def test_disturbed_runs_do_not_outvote_a_quiet_one():
    runs = [timed(1.6, yardstick=1.5), timed(1), timed(1.7, yardstick=1.6)]
    assert combined([run.measures for run in runs]) == timed(1).measures
    assert combined([run.measures for run in (timed(2.5), runs[0])]) == timed(1.6).measures


def test_a_run_that_does_not_finish_ends_the_remeasuring(tmp_path):
    folders = (make_run(tmp_path / "base", [timed(1)]), make_run(tmp_path / "head", [timed(2)]))
    assert remeasure((lambda *_: Exit.INCOMPLETE,) * 2, folders, print) is Exit.INCOMPLETE


def test_peaks_are_exact_and_their_growth_regresses(plant):
    base = assert_status(MEBIBYTE, "pass", mode="memory")
    # The output and the gradient.
    assert (base.measures["peak"], base.measures["torch_peak"]) == (2 * 2**20, 2 * 2**20)
    assert classify(base, assert_status(MEBIBYTE, "pass", mode="memory")) is None

    plant("paddle.tanh", lambda real, x: (paddle.zeros([2**20]), real(x))[1])
    head = assert_status(MEBIBYTE, "pass", mode="memory")
    assert explained(base, head) == ("regressed", "the peak on the host grew from 2.0 MiB to 5.0 MiB")
    assert classify(head, base) == "changed"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: paddle.empty([16]), "64 bytes of Paddle's host memory"),
        (lambda: ctypes.CDLL(None).malloc(4088), "bytes of the C heap"),
        (object, "1 Python objects"),
    ],
)
def test_a_planted_leak_is_a_finding(plant, make, message):
    kept = [None] * 2000
    slots = iter(range(2000))

    def leaking(real, x):
        kept[next(slots)] = make()
        return real(x)

    plant("paddle.tanh", leaking)
    assert message in assert_status(SMALL, "mismatch", mode="memory").message


def test_a_cache_that_fills_up_is_no_leak(plant):
    cache = []

    def caching(real, x):
        if len(cache) < 100:
            cache.append(paddle.empty([16]))
        return real(x)

    plant("paddle.tanh", caching)
    assert_status(SMALL, "pass", mode="memory")
    assert len(cache) == 100


def test_the_leak_in_paddles_to_tensor_is_found():
    assert "Python objects" in assert_status("paddle.to_tensor(1.5, )", "mismatch", mode="memory").message
