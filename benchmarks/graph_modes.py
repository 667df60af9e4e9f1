"""Runs `smoke` in the graph modes that a CPU build has, and prints the cases checked and the CPU time a case.

The time is that of the whole run: start-up, eager Paddle, the judging and the confirming of findings. Linux only.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from apitest.core.status import FINDINGS, VERDICTS, Status
from apitest.results.store import read_store

CPU_MODES = ("static", "to-static", "sot", "prim", "onednn", "inference", "openvino", "onnx")
# Of the cases that pass in eager mode, the share that must get a verdict.
LEAST_SHARES = {"static": 0.9, "to-static": 0.9}
_PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds() -> float:
    """Of every process that has ended below this one. The fork server outlives its parent, and is adopted."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def statuses_in(mode: str, folder: Path, options: list[str]) -> dict[str, Status]:
    command = [sys.executable, "-m", "apitest", "run", "smoke", "--mode", mode, "--out", str(folder / mode), *options]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode > 1:
        sys.exit(f"the run in mode {mode} did not finish")
    with read_store(folder / mode) as store:
        return {result.case: result.status for result in store.results()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `apitest run`.")
    parser.add_argument("--modes", default=",".join(CPU_MODES))
    parser.add_argument("--out", type=Path, help="keep the run folders here; it must be new")
    arguments, options = parser.parse_known_args()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    is_short = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.out or Path(scratch)
        modes = arguments.modes.split(",")
        eager = statuses_in("paddle-only", folder, options) if LEAST_SHARES.keys() & modes else {}
        passing = [case for case, status in eager.items() if status is Status.PASS]
        for mode in modes:
            before = cpu_seconds()
            statuses = statuses_in(mode, folder, options)
            milliseconds = 1000 * (cpu_seconds() - before) / len(statuses)
            counts = Counter(statuses.values())
            checked, findings = (sum(counts[status] for status in group) for group in (VERDICTS, FINDINGS))
            line = f"{mode}: {checked} of {len(statuses)} checked, {findings} findings, {milliseconds:.0f} ms a case"
            if mode in LEAST_SHARES:
                share = sum(statuses[case] in VERDICTS for case in passing) / len(passing)
                is_short |= share < LEAST_SHARES[mode]
                line += f"; a verdict for {share:.1%} of the {len(passing)} that pass in eager mode"
            print(line, flush=True)
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
