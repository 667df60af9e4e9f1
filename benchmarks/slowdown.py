"""Whether `performance` and `memory` find what was planted, and nothing else.

Each try compares the installed Paddle with itself on 200 cases, and then with a copy in which two of the 20 APIs take
30% longer. Suspects are measured again, as `compare` does it. Last, one API is made to leak.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from apitest.core.errors import Exit
from apitest.core.status import Status
from apitest.results.changes import Change, ChangedResult, classify
from apitest.results.remeasure import RunCases, remeasure
from apitest.results.store import read_store

UNARY = ("abs", "cumsum", "sin", "sort", "tanh", "sum", "exp", "logsumexp", "erf", "tril")
OTHERS = ("mean", "argmax", "nn.functional.softmax", "nn.functional.gelu", "nn.functional.relu")
BINARY = ("add", "multiply", "maximum", "matmul", "atan2")
SIDES = (2, 4, 8, 16, 24, 48, 64, 96, 128, 192)


def write_cases(path: Path) -> Path:
    with path.open("w") as file:
        for number, side in enumerate(SIDES):
            tensor = f'Tensor([{side}, {side}],"float{64 if number % 2 else 32}"), '
            file.writelines(f"paddle.{api}({tensor})\n" for api in (*UNARY, *OTHERS))
            file.writelines(f"paddle.{api}({tensor}{tensor})\n" for api in BINARY)
    return path


def run(mode: str, planted: dict[str, str], cases: Path, out: Path) -> Exit:
    path = os.pathsep.join(filter(None, [str(Path(__file__).with_name("planted")), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "apitest", "run", str(cases), "--mode", mode, "--out", str(out)]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path, **planted}, capture_output=True, text=True)
    if done.returncode > Exit.FINDINGS:
        sys.exit(done.stderr)
    return Exit(done.returncode)


def regressions(base: Path, head: Path) -> list[ChangedResult]:
    with read_store(base) as before, read_store(head) as after:
        pairs = zip(before.results(), after.results(), strict=True)
        return [ChangedResult(Change.REGRESSED, *pair) for pair in pairs if classify(*pair) is Change.REGRESSED]


def compare(runs: tuple[RunCases, RunCases], first: tuple[Path, Path], scratch: Path) -> list[ChangedResult]:
    """On copies of the first measurements, since measuring again replaces some of them."""
    folders = (Path(shutil.copytree(first[0], scratch / "base")), Path(shutil.copytree(first[1], scratch / "head")))
    remeasure(runs, folders, lambda message: print(f"  {message}", file=sys.stderr, flush=True))
    return regressions(*folders)


def try_slowdown(number: int, cases: Path, scratch: Path) -> bool:
    """Its base is the unchanged head of the try before."""
    slow_apis = [UNARY[(2 * number + offset) % len(UNARY)] for offset in (0, 1)]
    plain = partial(run, "performance", {})
    slow = partial(run, "performance", {"PLANT_SLOWDOWN": " ".join(slow_apis)})
    base, same, slower = scratch / f"plain-{number}", scratch / f"plain-{number + 1}", scratch / f"slow-{number}"
    if not base.exists():
        plain(cases, base)
    plain(cases, same)
    slow(cases, slower)
    alarms = compare((plain, plain), (base, same), scratch / f"itself-{number}")
    flagged = compare((plain, slow), (base, slower), scratch / f"planted-{number}")
    found = [change for change in flagged if change.either.api.removeprefix("paddle.") in slow_apis]
    alarms += [change for change in flagged if change not in found]
    size = statistics.median([change.size or 0.0 for change in found] or [0.0])
    print(
        f"try {number + 1}: {len(alarms)} false alarms; "
        f"found {len(found)} of {len(slow_apis) * len(SIDES)} cases of {' and '.join(slow_apis)}, at {size:+.0%}",
        flush=True,
    )
    for alarm in alarms:
        print(f"  {alarm.either.case}: {alarm.explanation}")
    return not alarms and len({change.either.api for change in found}) == len(slow_apis)


def try_leak(cases: Path, scratch: Path) -> bool:
    run("memory", {"PLANT_LEAK": "tanh"}, cases, scratch / "leak")
    with read_store(scratch / "leak") as store:
        apis = [result.api for result in store.results([Status.MISMATCH])]
    found = apis.count("paddle.tanh")
    print(f"leak: {len(apis) - found} false alarms; found {found} of {len(SIDES)} cases of tanh")
    return found == len(apis) == len(SIDES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder:
        scratch = arguments.keep or Path(folder)
        scratch.mkdir(parents=True, exist_ok=True)
        cases = write_cases(scratch / "cases.txt")
        held = [try_slowdown(number, cases, scratch) for number in range(arguments.tries)]
        sys.exit(not all([*held, try_leak(cases, scratch)]))


if __name__ == "__main__":
    main()
