"""Real workers whose Paddle has the faults of `faults/sitecustomize.py`."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from apitest.core.settings import Settings
from apitest.engine.job import Job
from apitest.engine.pool import open_pool
from tests.command_line import COMMAND, ROOT, rows, unary

FAULTS = str(ROOT / "tests" / "faults")


def faulty(folder):
    """The environment of a command."""
    return {"PYTHONPATH": os.pathsep.join([FAULTS, str(ROOT)]), "FAULT_FOLDER": str(folder)}


@contextmanager
def faulty_pool(folder, capacity, variables=None, mode="paddle-only", **settings):
    """Pools with the same folder and settings share one fork server."""
    flags = {"FAULT_FOLDER": str(folder), **(variables or {})}
    sys.path.insert(0, FAULTS)
    try:
        with open_pool(Settings(mode, flags=flags, **settings), capacity, 100) as pool:
            yield pool
    finally:
        sys.path.remove(FAULTS)


def job(api, length=3, **memory):
    return Job(unary(api, length), f"paddle.{api}", "plain", length, 300, **memory)


def run(pool, *batches):
    """Each job's result, of which it must have exactly one."""
    results = [result for _, found in pool.run(batches) for result in found]
    jobs = {job.text: job for batch in batches for job in batch}
    assert sorted(result.case for result in results) == sorted(jobs)
    return {jobs[result.case]: result for result in results}


def logged(folder, name):
    path = folder / name
    return rows(path.read_text().rpartition("\n")[0]) if path.exists() else []


@contextmanager
def running(arguments, environment, until):
    """`apitest run`, once `until()` holds."""
    command, environment = [*COMMAND, "run", *map(str, arguments)], {**os.environ, **environment}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        try:
            while not until():
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.005)
            yield run
        finally:
            run.kill()


def survivors(pids):
    """Those that are still alive after a long wait."""
    deadline = time.monotonic() + 60
    while (alive := [pid for pid in pids if _is_alive(pid)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


def descendants(process):
    return [child.pid for child in psutil.Process(process.pid).children(recursive=True)]


def _is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
