"""A command's streams and signals: odd encodings, a reader that leaves, and Ctrl-C."""

import csv
import io
import os
import subprocess

import pytest

from apitest.results.known import load_known
from tests.command_line import COMMAND, ROOT, make_run, result, stored

CASE = 'paddle.abs(Tensor([2],"float32"), name="名字😀", )'
FINDING = result(CASE, "mismatch", message="got 1 ± 2")
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GBK = {"PYTHONIOENCODING": "gbk"}


def started(*arguments, env=None, stdout=subprocess.PIPE):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"} | (env or {})
    streams = {"stdout": stdout, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
    return subprocess.run([*COMMAND, *arguments], env=environment, cwd=ROOT, **streams)


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "用例.txt").write_text(f"{CASE}\n坏行\n", encoding="utf-8")
    return tmp_path / "用例.txt"


@pytest.mark.parametrize("env", [ASCII, GBK], ids=["ascii", "gbk"])
def test_what_is_printed_reads_back_in_any_locale(tmp_path, cases, env):
    base, head = make_run(tmp_path / "base", [result(CASE, "pass")]), make_run(tmp_path / "头", [FINDING])
    assert started("cases", "tidy", cases, env=env).stdout == f"{CASE}\n坏行\n"
    (row,) = csv.DictReader(io.StringIO(started("export", head, "--format=csv", env=env).stdout))
    assert (row["case"], row["message"]) == (CASE, FINDING.message)
    assert started("export", head, "--format=upstream", env=env).stdout == f"{head / 'upstream'}\n"
    assert CASE in started("report", head, env=env).stdout
    assert CASE in started("diff", base, head, env=env).stdout


def test_text_that_is_typed_in_an_ascii_locale_is_kept(tmp_path):
    run, known = make_run(tmp_path / "run", [FINDING]), tmp_path / "known.yaml"
    assert started("known", "add", run, FINDING.id, "--reason=已知", "--known", known, env=ASCII).returncode == 0
    assert load_known(known).entries[0].reason == "已知"
    assert "reason: 已知" in started("known", "list", "--known", known, env=ASCII).stdout


def test_a_run_in_an_ascii_locale_keeps_its_cases_and_their_files_name(tmp_path, cases):
    typed = CASE.replace("abs", "sin")
    done = started("run", cases, "--case", typed, "--mode=paddle-only", "--out", tmp_path / "run", env=ASCII)
    assert done.returncode == 0, done.stderr
    results = stored(tmp_path / "run")
    assert set(results) == {CASE, typed, "坏行"}
    assert results["坏行"].message.startswith(f"{cases}:2:")


@pytest.mark.parametrize("arguments", ["cases tidy smoke", "cases stats smoke", "known list", "matrix list", "--help"])
def test_a_command_ends_quietly_when_its_reader_has(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = started(*arguments.split(), stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_full_standard_output_is_named():
    with open("/dev/full", "wb") as full:
        done = started("--version", stdout=full)
    assert (done.returncode, done.stderr) == (3, "apitest: standard output: No space left on device\n")


HOOK = """
import os, signal, sys, time

def in_an_import():
    signal.raise_signal(signal.SIGINT)

def plainly():
    exec("signal.raise_signal(signal.SIGINT)")

def in_a_native_module():
    try:
        plainly()
    except KeyboardInterrupt:
        sys.excepthook(*sys.exc_info())
        raise ImportError("it failed to import")

def in_a_finaliser():
    type("Dying", (), {"__del__": lambda self: plainly()})()
    time.sleep(20)

class Interrupting:
    def find_spec(self, name, *_):
        if name == os.environ["MODULE"]:
            sys.meta_path.remove(self)
            globals()[os.environ["HOW"]]()

sys.meta_path.insert(0, Interrupting())
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("apitest.core.errors", "in_an_import"),
        ("typer", "plainly"),
        ("apitest.cli.cases", "plainly"),
        *(("apitest.cases.editing", how) for how in ("plainly", "in_a_native_module", "in_a_finaliser")),
    ],
)
def test_an_interrupt_during_an_import_is_one_line(tmp_path, module, how):
    (tmp_path / "sitecustomize.py").write_text(HOOK)
    done = started("cases", "tidy", "smoke", env={"PYTHONPATH": str(tmp_path), "MODULE": module, "HOW": how})
    assert (done.returncode, done.stderr) == (3, "apitest: interrupted\n")
