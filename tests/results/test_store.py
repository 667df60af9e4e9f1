"""The run folder's file under a kill, a second reader and a read-only place."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from apitest.core.errors import UsageError
from apitest.results.store import FILE_NAME, Store, read_store, write_store
from tests.command_line import ROOT, make_run, result, stored, unary
from tests.reporting import command

KILLED_IN_MID_BATCH = """
import os, pathlib, sys
from apitest.results.store import write_store
from tests.command_line import result, unary

def batch():
    yield result(unary("cos"), "pass")
    os.kill(os.getpid(), 9)

with write_store(pathlib.Path(sys.argv[1])) as store:
    store.add(result(unary("abs", n), "pass") for n in range(500))
    store.add(batch())
"""


def test_a_kill_loses_no_committed_result(tmp_path):
    make_run(tmp_path, [])
    assert subprocess.run([sys.executable, "-c", KILLED_IN_MID_BATCH, tmp_path], cwd=ROOT).returncode == -signal.SIGKILL
    assert set(stored(tmp_path)) == {unary("abs", n) for n in range(500)}


@pytest.mark.parametrize("has_reader", [False, True])
def test_a_finished_run_is_one_file_that_reading_leaves_alone(tmp_path, monkeypatch, has_reader):
    run = make_run(tmp_path / "a ?#%41 run", [])
    with read_store(run) as reader, write_store(run) as writer:
        writer.add([result(unary("abs"), "pass")])
        if has_reader:
            assert reader.counts().total() == 1
    assert os.listdir(run) == [FILE_NAME]

    # Permissions do not bind root, so the sign of a read-only place is that no other file is made.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with read_store(run) as store:
        assert store.counts().total() == 1
        assert not list(store.differing_from(store, True))
        assert os.listdir(run) == [FILE_NAME]


def test_a_reader_does_not_hold_up_the_run(tmp_path):
    make_run(tmp_path, [result(unary("abs", n), "pass") for n in range(3)])
    with write_store(tmp_path) as writer, read_store(tmp_path) as reader:
        halfway = reader.results()
        next(halfway)
        writer.add([result(unary("sin"), "pass")])
        assert len(list(halfway)) == 2
    assert len(stored(tmp_path)) == 4


@pytest.mark.parametrize("damage", ["UPDATE results SET status = 'odd'", "UPDATE provenance SET value = '{'"])
def test_damaged_rows_are_a_plain_error(tmp_path, damage):
    make_run(tmp_path, [result(unary("abs"), "pass")])
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute(damage)
    for arguments in (["export"], ["report"], ["diff", tmp_path]):
        refused = command(*arguments, tmp_path)
        assert (refused.returncode, "may be damaged" in refused.stderr) == (2, True)


def with_a_damaged_page(folder):
    """The file opens, and its provenance reads."""
    path = make_run(folder, [result(unary("sin", n), "pass") for n in range(3000)]) / FILE_NAME
    data = bytearray(path.read_bytes())
    data[-8 * 4096 : -7 * 4096] = b"\xff" * 4096
    path.write_bytes(data)
    return folder


def with_a_damaged_row(folder):
    make_run(folder, [result(unary("sin"), "pass")])
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE results SET status = 'odd'")
    return folder


@pytest.mark.parametrize("damaged", [with_a_damaged_page, with_a_damaged_row])
def test_a_damaged_source_leaves_the_destination_of_a_merge_as_it_was(tmp_path, damaged):
    good, other = (make_run(tmp_path / api, [result(unary(api), "pass")]) for api in ("abs", "cos"))
    before, bad = (good / FILE_NAME).read_bytes(), damaged(tmp_path / "bad")
    for out in (good, tmp_path / "new"):
        refused = command("merge", other, bad, "--out", out)
        assert (refused.returncode, f"{bad / FILE_NAME} cannot be read" in refused.stderr) == (2, True)
    assert (good / FILE_NAME).read_bytes() == before
    assert not (tmp_path / "new").exists()


def test_a_merge_that_is_interrupted_adds_nothing(tmp_path, monkeypatch):
    good, other = (make_run(tmp_path / api, [result(unary(api), "pass")]) for api in ("abs", "cos"))
    monkeypatch.setattr(Store, "set_requests", lambda *_: signal.default_int_handler(0, None))
    assert command("merge", other, "--out", good).returncode == 3
    assert (list(stored(good)), command("report", good, "--gate").returncode) == ([unary("abs")], 0)


@pytest.mark.parametrize("damaged", [with_a_damaged_page, with_a_damaged_row])
def test_a_damaged_file_is_not_written_to(tmp_path, damaged):
    before = (damaged(tmp_path) / FILE_NAME).read_bytes()
    with pytest.raises(UsageError, match="may be damaged"), write_store(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_a_newer_file_is_not_written_to(tmp_path):
    make_run(tmp_path, [])
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(UsageError, match="newer"), write_store(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == before
