"""Writes two stores of synthetic results, and measures the writing and `apitest diff --html` on them.

Usage: python benchmarks/big_diff.py [RESULTS]. The default, 3,000,000, needs 4 GB of temporary disk.
The diff uses two threads, so its limit is by the clock and needs an idle machine. Other times are CPU seconds.
"""

import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from apitest.core.reason import Element, Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.results.provenance import Provenance
from apitest.results.store import write_store

FULL_SIZE, APIS = 3_000_000, 1500
BATCH, TIMED, BULK = 400, 30_000, 200_000
MOST_SECONDS, MOST_MEMORY, MOST_HTML = 60, 10**9, 10**7
DTYPES = ("float32", "float64", "float16", "int64")
DETAIL = "".join(
    f"{title}: float32[8]\n    {[0.1234567] * 8}\n" for title in ("x", "output, expected", "output, actual")
)
BUILD = Provenance("3.2.2", "0" * 40, "2.13.0", "2.2.6", "3.11", "0", "cpu", "x86", {}, 0, parts={"accuracy": True})
NO_KERNEL = Reason(Kind.ERROR, "(NotFound) no kernel")
SKETCHES = [struct.pack("<8d", 1, *[value] * 7) * 4 for value in (1.0, 1.0000001)]


def result(number: int, size: int) -> Result:
    """In base, 1% are findings and 5% unsupported."""
    api = f"paddle.nn.functional.op{number * APIS // size}"
    case = f'{api}(Tensor([{number}, 64],"{DTYPES[number % 4]}"), Tensor([64],"float32"), axis={number % 3}, )'
    if number % 20 == 1:
        return Result(case, api, "accuracy", "plain", Status.UNSUPPORTED, Stage.FORWARD, NO_KERNEL, 1e-4)
    digest = f"{number:016x}"
    passed = Result(
        case, api, "accuracy", "plain", Status.PASS, Stage.NONE, None, 7e-4, "", 1e-7, digest, digest, SKETCHES[0]
    )
    return wrong(passed, number) if number % 100 == 0 else passed


def wrong(passed: Result, number: int) -> Result:
    worst = Element((3,), f"{number}.5", "0.25")
    reason = Reason(Kind.VALUES, observation="output", worst=worst, count=number % 9, total=8)
    return replace(passed, status=Status.MISMATCH, stage=Stage.FORWARD, reason=reason, detail=DETAIL, error=0.3)


def changes(size: int) -> Iterator[Result]:
    """A bad night: 1% regress, 0.2% are fixed and 3% drift."""
    rng = random.Random(0)
    for number in sorted(rng.sample(range(size), size // 25)):
        before = result(number, size)
        if before.status is Status.PASS:
            drifted = replace(before, outputs="other", sketch=SKETCHES[1], error=2e-7)
            yield wrong(before, number) if rng.random() < 0.25 else drifted
    for number in range(0, size, 500):
        yield replace(result(number, size), status=Status.PASS, stage=Stage.NONE, reason=None, detail="")


def write_base(folder: Path, size: int) -> None:
    """At three sizes it stores as a run does: asks which ids are there, and commits once a batch."""
    done = 0
    with write_store(folder) as store:
        store.set_provenance(BUILD)
        for mark in (size // 100, size // 10, size):
            first = max(done, mark - TIMED)
            for start in range(done, first, BULK):
                store.add(result(number, size) for number in range(start, min(start + BULK, first)))
            batches = [
                [result(n, size) for n in range(start, min(start + BATCH, mark))] for start in range(first, mark, BATCH)
            ]
            started = time.process_time()
            for batch in batches:
                store.statuses_of([item.id for item in batch])
                store.add(batch)
            cost, done = (time.process_time() - started) / max(1, mark - first), mark
            print(f"storing one more result at {mark:,}: {cost * 1e6:.0f} µs", flush=True)


def measure_diff(folder: Path) -> tuple[float, int]:
    command = [sys.executable, "-m", "apitest", "diff", "base", "head", "--html", "diff.html", "--markdown", "diff.md"]
    with (folder / "diff.txt").open("w") as out:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=out).pid, 0)
    if os.waitstatus_to_exitcode(status) != 1:
        sys.exit("the diff did not report the regressions")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def write_stores(folder: Path, size: int) -> None:
    write_base(folder / "base", size)
    shutil.copytree(folder / "base", folder / "head")
    with write_store(folder / "head") as store:
        store.set_provenance(replace(BUILD, paddle="3.3.1"))
        store.add(changes(size))


def meets_targets(folder: Path) -> bool:
    started = time.monotonic()
    processor, memory = measure_diff(folder)
    seconds = time.monotonic() - started
    html = (folder / "diff.html").stat().st_size
    print(*(folder / "diff.txt").read_text().splitlines()[-3:-1], sep="\n")
    print(f"diff: {seconds:.1f} s ({processor:.1f} s of CPU), {memory / 1e6:.0f} MB of memory")
    print(f"HTML: {html / 1e6:.1f} MB")
    return seconds <= MOST_SECONDS and memory <= MOST_MEMORY and html <= MOST_HTML


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_stores(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else FULL_SIZE)
        sys.exit(not meets_targets(Path(scratch)))
