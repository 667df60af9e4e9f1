"""Kills a run's coordinator at random moments, resumes it each time, and sets the outcome against an unbroken run."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apitest.results.store import read_store

# The share of kills that come before the first case has run.
EARLY = 0.2

Rows = dict[str, tuple[object, ...]]


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def await_first_case(run: "subprocess.Popen[bytes]") -> None:
    """Progress begins once the frameworks are loaded."""
    assert run.stderr is not None
    run.stderr.readline()


def kill(run: "subprocess.Popen[bytes]") -> int:
    """Gives the number of its processes that live on."""
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.communicate()
    left = 0
    for child in psutil.wait_procs(children, timeout=5)[1]:
        with suppress(psutil.NoSuchProcess):
            left += child.status() != psutil.STATUS_ZOMBIE
    return left


def rows(folder: Path) -> Rows:
    with read_store(folder) as store:
        return {row.id: (row.case, row.status, row.stage, row.inputs, row.outputs) for row in store.results()}


def print_differences(first: Rows, second: Rows) -> int:
    differing = [key for key in first.keys() | second.keys() if first.get(key) != second.get(key)]
    for key in differing:
        print(f"{first.get(key)}\n{second.get(key)}\n")
    return len(differing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `apitest run`.")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--source", default="smoke")
    arguments, others = parser.parse_known_args()
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "apitest", "run", arguments.source, *others, "--out"]
        began = time.monotonic()
        run = start([*command, f"{folder}/unbroken"])
        await_first_case(run)
        start_up = time.monotonic() - began
        run.communicate()
        work = time.monotonic() - began - start_up

        kills = left = 0
        for _ in range(arguments.kills):
            run = start([*command, f"{folder}/broken"])
            if chance.random() < EARLY:
                time.sleep(chance.uniform(0, start_up))
            else:
                await_first_case(run)
                time.sleep(chance.uniform(0, 4 * work / arguments.kills))
            if run.poll() is None:
                kills, left = kills + 1, left + kill(run)
        kept = len(rows(Path(folder, "broken")))
        start([*command, f"{folder}/broken"]).communicate()
        unbroken, resumed = rows(Path(folder, "unbroken")), rows(Path(folder, "broken"))
    differing = print_differences(unbroken, resumed)
    print(f"{kills} kills kept {kept:,} of {len(unbroken):,} results and left {left} processes behind")
    print(f"after the last resumption, {differing} results differ from the unbroken run's")
    sys.exit(bool(differing or left))


if __name__ == "__main__":
    main()
