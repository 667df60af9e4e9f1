"""What `compare` asks of its two builds."""

from pathlib import Path

import pytest

from apitest.builds.runtimes import Runner
from apitest.core.errors import Exit
from apitest.workflows.compare import run_both
from apitest.workflows.run_options import RunOptions
from tests.command_line import make_run, result, unary


@pytest.mark.parametrize(
    ("chosen", "is_given"),
    [(RunOptions(mode="static,accuracy"), True), (RunOptions(budget="1m"), True), (RunOptions(mode="static"), False)],
)
def test_head_has_base_as_its_baseline_in_mode_accuracy(tmp_path, chosen, is_given):
    baselines = []

    def launch(arguments, *_):
        flags = dict(argument.partition("=")[::2] for argument in arguments)
        make_run(Path(flags["--out"]), [result(unary("abs"), "pass")])
        baselines.append(flags.get("--baseline"))
        return Exit.CLEAN

    folders = tmp_path / "base", tmp_path / "head"
    assert run_both([Runner("build", "", launch)] * 2, folders, chosen, ["smoke"]) is Exit.CLEAN
    assert baselines == [None, str(folders[0]) if is_given else None]
