"""Whether a run's time grows only in step with its cases, and its memory not at all.

It times real runs of 30,000 and 300,000 cases, and then starts one on a file of 3,000,000.
"""

import argparse
import itertools
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from apitest.core.errors import UsageError
from apitest.results.store import read_store

APIS = ("abs", "atan", "cos", "erf", "exp", "mean", "sin", "square", "sum", "tanh")
MOST_RATIO, MOST_SECONDS_TO_A_RESULT, MOST_MEGABYTES = 11, 30, 500


class Watched(NamedTuple):
    seconds: float
    seconds_to_a_result: float
    megabytes: float
    results: int


def lines() -> Iterator[str]:
    """Distinct, and of the same mix of sizes however many are taken."""
    shapes = itertools.cycle(itertools.product(range(1, 13), repeat=3))
    for number, (api, shape) in enumerate(zip(itertools.cycle(APIS), shapes)):
        yield f'paddle.{api}(Tensor({list(shape)},"float32"), name="n{number}", )\n'


def has_a_result(folder: Path) -> bool:
    with suppress(UsageError), read_store(folder) as store:
        return next(store.results(), None) is not None
    return False


def watch(count: int, workers: int, most_seconds: float = float("inf")) -> Watched:
    """The memory is the coordinator's at its highest."""
    with tempfile.TemporaryDirectory(prefix="apitest-") as scratch, tempfile.TemporaryFile("w+") as errors:
        cases, out = Path(scratch, "cases.txt"), Path(scratch, "run")
        with cases.open("w") as file:
            file.writelines(itertools.islice(lines(), count))
        command = [sys.executable, "-m", "apitest", "run", str(cases), f"--workers={workers}", f"--out={out}"]
        started, first, memory = time.perf_counter(), None, 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as run:
            coordinator = psutil.Process(run.pid)
            while run.poll() is None and time.perf_counter() - started < most_seconds:
                memory = max(memory, coordinator.memory_info().rss)
                if first is None and has_a_result(out):
                    first = time.perf_counter() - started
                time.sleep(0.1)
            seconds = time.perf_counter() - started
            if run.poll() is None:
                run.send_signal(signal.SIGTERM)
            elif run.returncode > 1:
                errors.seek(0)
                sys.exit(errors.read())
        with read_store(out) as store:
            return Watched(seconds, first or seconds, memory / 1e6, store.counts().total())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases", type=int, default=30_000, help="the smallest run; the others are 10 and 100 times it"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop the largest run after so long")
    arguments = parser.parse_args()
    runs: list[Watched] = []
    for count in (arguments.cases, 10 * arguments.cases, 100 * arguments.cases):
        run = watch(count, arguments.workers, arguments.seconds if len(runs) == 2 else float("inf"))
        runs.append(run)
        print(
            f"{count:,} cases: {run.results:,} results in {run.seconds:.1f} s, the first after "
            f"{run.seconds_to_a_result:.1f} s; the coordinator took {run.megabytes:.0f} MB",
            flush=True,
        )
    ratio, largest = runs[1].seconds / runs[0].seconds, runs[2]
    print(f"ten times the cases take {ratio:.1f} times as long")
    sys.exit(
        ratio > MOST_RATIO
        or largest.seconds_to_a_result > MOST_SECONDS_TO_A_RESULT
        or largest.megabytes > MOST_MEGABYTES
    )


if __name__ == "__main__":
    main()
