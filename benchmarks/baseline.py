"""The processor time of a run with `--baseline` against a full one, and whether their verdicts agree."""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import floor

from apitest.results.store import read_store

TARGET = 0.6
_HALVES = ["1/2", "2/2"]
_PR_SET_CHILD_SUBREAPER = 36
_verdict = attrgetter("status", "stage", "error")


def cost(out: Path, *arguments: str) -> float:
    """The processor seconds of a run, with all its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "apitest", "run", "--workers=1", f"--out={out}", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode > 1:
        sys.exit(f"{' '.join(command)} failed:\n{finished.stderr}")
    with suppress(ChildProcessError):
        while True:
            os.wait()
    print(*(f"  {line}\n" for line in finished.stderr.splitlines() if "baseline" in line), sep="", end="")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def disagreements(base: Path, head: Path) -> list[str]:
    """How a call ends that misuses memory is chance, with or without a baseline. Either run may have noticed that."""
    with read_store(base) as before, read_store(head) as after:
        pairs = [(it, after.get(it.id)) for it in before.results()]
    return [
        f"{old.variation} {old.case}: {old.status}, then {new.status if new else 'no result'}"
        for old, new in pairs
        if not (new and (old.is_erratic or new.is_erratic or _verdict(old) == _verdict(new)))
    ]


def measure(title: str, folder: Path, shards: list[str], *arguments: str) -> bool:
    """Shard by shard, so that a change in the machine's speed meets both sides alike. Each pays for its start-up."""
    full = head = 0.0
    differing = []
    for number, shard in enumerate(shards):
        old, new = folder / f"base-{number}", folder / f"head-{number}"
        full += cost(old, f"--shard={shard}", *arguments)
        head += cost(new, f"--shard={shard}", f"--baseline={old}", *arguments)
        differing += disagreements(old, new)
    print(f"{title}: full {full:.1f} s, head {head:.1f} s, {head / full:.2f} of it")
    print(f"{len(differing):,} results differ in status or error", *differing, sep="\n  ", flush=True)
    return head / full <= TARGET and not differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenths", type=int, default=10, choices=range(11), help="how much of core to run")
    parser.add_argument("--elementwise", type=int, default=400, help="how many of the large cases of `speed`")
    parser.add_argument("--source", type=Path, help="a file of further large cases")
    parser.add_argument("--vary", default="plain", help="the variations of the large cases")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the runs")
    arguments = parser.parse_args()
    # The fork server outlives its run by a moment. Its time, and its workers', counts only if it is waited for.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        folder, large, met = arguments.out or Path(scratch), Path(scratch, "large.txt"), []
        if shards := [f"{number + 1}/10" for number in range(arguments.tenths)]:
            met.append(measure(f"{len(shards)}/10 of core", folder / "core", shards, "core", "--vary=plain,special"))
        vary = f"--vary={arguments.vary}"
        if arguments.elementwise:
            large.write_text("".join(f"{call}\n" for call in floor.calls("large", arguments.elementwise)))
            met.append(measure("large elementwise cases", folder / "elementwise", _HALVES, str(large), vary))
        if arguments.source:
            met.append(measure(arguments.source.name, folder / "source", _HALVES, str(arguments.source), vary))
    sys.exit(0 if all(met) else f"head costs more than {TARGET} of a full run, or judges otherwise")


if __name__ == "__main__":
    main()
