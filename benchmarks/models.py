"""`apitest model` on four real programs, with one build on both sides: the share of launches, and the cost.

The cost is the time of all of one build's results, as a multiple of the program's training step. The programs
`llama` and `poisson` need the packages paddlenlp and deepxde.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from apitest.results.store import read_store

PROGRAMS = Path(__file__).with_name("models_programs")
NAMES = ("resnet", "lstm", "llama", "poisson")
LEAST_SHARE, MOST_COST_OF_RESNET, MOST_GROWTH = 98.0, 30, 1.25
# As in a worker.
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def step_seconds(program: Path) -> float:
    done = subprocess.run([sys.executable, program, "3"], capture_output=True, text=True, env=ONE_THREAD)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.rpartition("seconds a step: ")[2])


def check(build: str, program: Path, steps: int, out: Path) -> tuple[int, str, int]:
    """The exit status, the answer, and the peak memory in KiB of the script or of a coordinator."""
    command = [sys.executable, "-m", "apitest", "model", build, build, "--workers=1", f"--out={out}"]
    with out.with_suffix(".log").open("w+") as log:
        process = subprocess.Popen([*command, "--", str(program), str(steps)], stdout=log, stderr=log, env=ONE_THREAD)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        return os.waitstatus_to_exitcode(status), log.read(), usage.ru_maxrss


def measure(name: str, given: argparse.Namespace, folder: Path) -> bool:
    program, out = PROGRAMS / f"{name}.py", folder / name
    step = step_seconds(program)
    status, answer, peak = check(given.build, program, given.steps, out)
    if (found := re.search(r"^.* got a verdict \(([\d.]+)%\)\.$(\nNot checked.*)?", answer, re.MULTILINE)) is None:
        sys.exit(answer)
    with read_store(out / "head") as store:
        seconds = sum(tally.seconds for tally in store.tallies())
        counts = ", ".join(f"{count:,} {own}" for own, count in store.counts().most_common())
    print(f"{name}: exit {status}; {counts}\n{found[0]}")
    print(f"checking takes {seconds:.1f} s, {seconds / step:.0f} times a step of {step * 1e3:.0f} ms", flush=True)
    is_met = (
        not status and float(found[1]) >= LEAST_SHARE and (name != "resnet" or seconds <= MOST_COST_OF_RESNET * step)
    )
    if given.memory:
        later = check(given.build, program, 10 * given.steps, folder / f"{name}-longer")[2]
        print(f"peak memory: {peak >> 10:,} MiB, and {later >> 10:,} MiB at ten times as many steps")
        is_met &= later <= MOST_GROWTH * peak
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--build", default=sys.executable)
    parser.add_argument("--steps", type=int, default=2, help="training steps to trace")
    parser.add_argument("--memory", action="store_true", help="also check ten times as many steps")
    parser.add_argument("--out", type=Path, help="a new folder in which the runs are kept")
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"there is no program {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := given.out or Path(scratch)).mkdir(parents=True, exist_ok=True)
        met = [measure(name, given, folder) for name in given.names or NAMES]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
