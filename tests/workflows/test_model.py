"""`apitest model` on a script. Both builds are this interpreter, and the second has a planted fault."""

import os
import sys
from functools import partial
from pathlib import Path

import pytest

from apitest.builds import venv
from apitest.builds.runtimes import Runner, Runtime
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.workflows.model.command import check_script
from apitest.workflows.reporting import Report
from apitest.workflows.run_options import RunOptions
from tests.command_line import apitest, rows

SCRIPT = """import paddle

weight = paddle.create_parameter([4, 3], "float32")
optimizer = paddle.optimizer.AdamW(0.01, parameters=[weight])
for _ in range(3):
    paddle.tanh(paddle.matmul(paddle.ones([2, 4]), weight)).sum().backward()
    optimizer.step()
    optimizer.clear_grad()
    paddle.base.core.eager.ops.erf(paddle.ones([2]))
print("trained")
"""
FAULT = """import sys

if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    import paddle

    real = paddle._C_ops.adamw_
    paddle._C_ops.adamw_ = lambda weight, gradient, rate, *rest: real(weight, gradient, rate * 1.01, *rest)
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    launch = partial(venv.run_apitest, Path(sys.executable))
    faulty = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    runners = [Runner("old", sys.executable, launch), Runner("new", sys.executable, launch, variables=faulty)]
    monkeypatch.setattr(Runtime, "prepare", lambda *_: runners)

    def checker(script):
        (tmp_path / "train.py").write_text(script)
        program, report = [str(tmp_path / "train.py")], Report(None, None, None, as_json=True)
        return check_script([sys.executable] * 2, program, RunOptions(workers=1), 2**20, tmp_path / "out", report, None)

    return checker


def test_a_fault_in_the_update_is_placed_and_what_was_not_checked_is_named(check, capfd):
    assert check(SCRIPT) is Exit.FINDINGS
    printed, answer = capfd.readouterr()
    regressed = [row for row in rows(printed) if row["change"] == "regressed"]
    assert regressed
    assert all("adamw_" in row["case"] and row["source"].endswith("train.py:7") for row in regressed)
    assert "    optimizer.step()\n  old is right by the float64 reference, and new is wrong" in answer
    assert "Not checked: erf (3)" in answer
    with pytest.raises(UsageError, match="is not empty"):
        check(SCRIPT)


def test_a_script_that_fails_is_reported_with_its_own_output(check, capfd):
    for _ in range(2):
        with pytest.raises(IncompleteError, match="exited with status 1 on"):
            check("print('loading'); raise OSError('no data set')")
        printed, errors = capfd.readouterr()
        assert not printed
        assert "loading" in errors
        assert "OSError: no data set" in errors


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "either"), (["--saved=nothing"], "neither nothing.json"), (["--", "nothing.py"], "no such script")],
)
def test_mistakes_are_refused_before_any_install(arguments, words):
    done = apitest("model", "3.2.2", "3.3.1", *arguments)
    assert done.returncode == 2
    assert words in done.stderr
