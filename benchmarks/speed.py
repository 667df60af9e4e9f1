"""Whole-process times, as ratios within one run: against the floor, two workers against one, and `--help`."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import floor

APITEST = [sys.executable, "-m", "apitest"]
COUNTS = {"small": 20_000, "large": 100}


def timed(command: list[str]) -> tuple[float, str]:
    """The seconds, and what the command said of its progress."""
    started = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode > 1:
        sys.exit(f"{' '.join(command)} failed:\n{finished.stderr}")
    return time.perf_counter() - started, finished.stderr


def timed_run(source: str, workers: int) -> tuple[float, float]:
    """The seconds of the whole process, and of its cases alone."""
    with tempfile.TemporaryDirectory() as out:
        seconds, progress = timed([*APITEST, "run", source, f"--workers={workers}", f"--out={out}"])
    return seconds, float(re.findall(r"run in ([\d.]+) s", progress)[-1])


def against_the_floor(size: str, rounds: int) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.writelines(f"{call}\n" for call in floor.calls(size, COUNTS[size]))
        file.flush()
        bare = [sys.executable, str(Path(floor.__file__)), size, str(COUNTS[size])]
        pairs = [(timed(bare)[0], timed_run(file.name, 1)[0]) for _ in range(rounds)]
    least, ours = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"{COUNTS[size]:,} {size} cases: floor {least:.1f} s, apitest {ours:.1f} s, {ours / least:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often to time the floor and apitest in turn")
    parser.add_argument("--source", default="core", help="the cases on which two workers are set against one")
    arguments = parser.parse_args()
    print(f"--help: {statistics.median(timed([*APITEST, '--help'])[0] for _ in range(9)):.2f} s")
    for size in COUNTS:
        against_the_floor(size, arguments.rounds)
    one, two = (timed_run(arguments.source, workers)[1] for workers in (1, 2))
    print(f"{arguments.source}, start-up aside: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f} times as fast")


if __name__ == "__main__":
    main()
