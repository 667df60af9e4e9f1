"""What `apitest fuzz` finds in a given time, whether it ends on time, and whether its memory grows."""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apitest.core.status import FINDINGS
from apitest.results.store import read_store
from apitest.workflows.fuzz.search import GRACE_SECONDS

APITEST = [sys.executable, "-m", "apitest"]
PLUGIN = Path(__file__).parent / "mutants" / "four_faults.py"
SEEDS = (
    'paddle.erf(Tensor([2],"float32"), )',
    'paddle.cummax(Tensor([2],"float32"), )',
    'paddle.roll(Tensor([2],"float32"), 1, )',
    'paddle.var(Tensor([2],"float32"), )',
)


def failing(folder: Path) -> dict[str, tuple[str, str | None]]:
    """By id, the API and what is blamed."""
    with read_store(folder) as store:
        return {result.id: (result.api, result.blame) for result in store.results(FINDINGS)}


def planted(folder: Path, options: list[str]) -> bool:
    """A fault is found if a line of found.txt fails with it, and not without it."""
    (folder / "seeds.txt").write_text("\n".join(SEEDS))
    search = ["fuzz", folder / "seeds.txt", f"--plugin={PLUGIN}", "--budget=3m", *options]
    replay = ["run", folder / "search" / "found.txt", "--vary=all"]
    for name, arguments in {"search": search, "with": [*replay, f"--plugin={PLUGIN}"], "without": replay}.items():
        subprocess.run([*APITEST, *map(str, arguments), f"--out={folder / name}"], stdout=subprocess.DEVNULL)
    anyway = failing(folder / "without")
    apis = {api for key, (api, _) in failing(folder / "with").items() if key not in anyway}
    print(f"found {len(apis)} of {len(SEEDS)} planted faults: {', '.join(sorted(apis))}")
    return len(apis) == len(SEEDS)


def programs(folder: Path, options: list[str]) -> bool:
    search = ["fuzz", "--programs", "--mode=inference", "--budget=5m", *options, f"--out={folder}"]
    subprocess.run([*APITEST, *search], stdout=subprocess.DEVNULL)
    passes = {blame for _, blame in failing(folder).values() if blame and blame.endswith("_pass")}
    print(f"wrong graphs name {len(passes)} passes: {', '.join(sorted(passes))}")
    return bool(passes)


def memory(folder: Path, options: list[str]) -> bool:
    peaks = []
    for seconds in (30, 300):
        arguments = ["fuzz", f"--budget={seconds}", *options, f"--out={folder / str(seconds)}"]
        search, peak = psutil.Popen([*APITEST, *arguments], stdout=subprocess.DEVNULL), 0
        while search.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(it.memory_full_info().pss for it in (search, *search.children(recursive=True))))
            time.sleep(1)
        peaks.append(peak)
        print(f"a budget of {seconds} s: at most {peak >> 20:,} MiB in all processes")
    print(f"{peaks[1] / peaks[0]:.2f} times")
    return peaks[1] < 1.25 * peaks[0]


def overrun(folder: Path, options: list[str]) -> bool:
    budget, overruns = 20, list[int]()
    for kind, seed in itertools.product(([], ["--programs"]), range(3)):
        arguments = ["fuzz", *kind, f"--budget={budget}", f"--seed={seed}", *options]
        started = time.monotonic()
        done = subprocess.run([*APITEST, *arguments, f"--out={folder / str(len(overruns))}"], capture_output=True)
        whole = time.monotonic() - started
        if not (search := re.search(r"[\d,]+ cases and [\d,]+ results in (\d+) s", done.stderr.decode())):
            sys.exit(done.stderr.decode())
        overruns.append(int(search[1]) - budget)
        print(f"{' '.join(arguments)}: {search[0]}; the whole command took {whole:.0f} s", flush=True)
    return max(overruns) <= GRACE_SECONDS


def main() -> int:
    parts = {part.__name__: part for part in (planted, programs, memory, overrun)}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `apitest fuzz`.")
    parser.add_argument("part", choices=parts)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if parts[arguments.part](Path(folder), options) else 1


if __name__ == "__main__":
    sys.exit(main())
