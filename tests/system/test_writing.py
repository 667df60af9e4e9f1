"""The files that commands write are whole or absent."""

import os
import resource
import subprocess
from contextlib import contextmanager

import pytest

from apitest.results.grid import save_grid
from tests.command_line import COMMAND, ROOT, case_file, make_run, result, unary
from tests.reporting import command

# More than SQLite needs beside a run that is being read.
ROOM = 2**16
CASES = [f'paddle.abs(Tensor([{length}],"float32"), name="{"x" * 1000}", )' for length in range(1, 100)]


@contextmanager
def files_limited_to(size):
    """A write fails midway, as on a disk that fills up."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", [result(case, "mismatch") for case in CASES])


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("earlier", [{}, {"file": b"earlier"}])
@pytest.mark.parametrize("flag", ["--html", "--regressions"])
def test_a_full_disk_is_named_and_leaves_what_was_there(tmp_path, run, out, flag, earlier):
    base = make_run(tmp_path / "base", [result(case, "pass") for case in CASES])
    for name, content in earlier.items():
        (out / name).write_bytes(content)
    with files_limited_to(ROOM):
        done = command("diff", base, run, flag, out / "file")
    assert (done.returncode, done.stderr) == (3, f"apitest: {out / 'file'}: File too large\n")
    assert contents(out) == earlier


def test_a_log_folder_is_replaced_as_a_whole(tmp_path, run, out):
    command("export", make_run(tmp_path / "other", [result(unary("abs"), "pass")]), "--format=upstream", "--out", out)
    earlier = contents(out)
    (out / "api_config_accuracy_error.txt").unlink()
    (out / "api_config_accuracy_error.txt").symlink_to("/dev/full")
    done = command("export", run, "--format=upstream", "--out", out)
    assert done.stderr == f"apitest: {out / 'api_config_accuracy_error.txt'}: No space left on device\n"
    (out / "api_config_accuracy_error.txt").unlink()
    assert contents(out) == {name: text for name, text in earlier.items() if "accuracy" not in name}


def test_an_earlier_grid_stays_whole(out):
    (out / "grid.json").write_text("earlier")
    with pytest.raises(OSError, match=r"grid\.json"), files_limited_to(10):
        save_grid(out, [], [])
    assert contents(out) == {"grid.json": b"earlier"}


def test_a_full_device_is_named(tmp_path, run):
    cases = case_file(tmp_path / "cases.txt", CASES)
    for done in command("report", run, "--markdown=/dev/full"), command("cases", "tidy", cases, "--out=/dev/full"):
        assert (done.returncode, done.stderr) == (3, "apitest: /dev/full: No space left on device\n")


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(run, out):
    (out / "real").touch(0o600)
    (out / "link").symlink_to("real")
    assert command("report", run, "--markdown", out / "link").returncode == 0
    assert (out / "link").is_symlink()
    assert "paddle.abs" in (out / "real").read_text()
    assert (out / "real").stat().st_mode & 0o777 == 0o600


def test_a_named_pipe_is_written_to(run, out):
    os.mkfifo(out / "pipe")
    with open(os.open(out / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert command("report", run, "--markdown", out / "pipe").returncode == 0
        assert b"paddle.abs" in reader.read()
    assert (out / "pipe").is_fifo()


def test_standard_output_as_the_file_adds_to_where_it_is_redirected(run, out):
    command("report", run, "--markdown", out / "page")
    (out / "log").write_text("earlier\n")
    with (out / "log").open("a") as log:
        subprocess.run([*COMMAND, "report", run, "--markdown=/dev/stdout"], stdout=log, cwd=ROOT, check=True)
    assert (out / "log").read_text() == "earlier\n" + (out / "page").read_text() + command("report", run).stdout
