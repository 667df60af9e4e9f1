"""`compare 3.2.2 3.3.1 core --changed` for two kernel files, against the whole of `core`, with builds and index cached.

Further options go to both commands. What the selection must not miss comes from profiling each case anew, as
`coverage` does.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from apitest.cases.printer import format_case
from apitest.workflows.corpus.case_files import read_sources
from apitest.workflows.corpus.run_tasks import run_task

FILES = ("paddle/phi/kernels/cpu/pool_kernel.cc", "paddle/phi/kernels/cpu/group_norm_grad_kernel.cc")
# As those files register them in Paddle 3.3.1.
KERNELS = {
    "pool2d", "lp_pool2d", "pool3d", "max_pool2d_with_index", "max_pool3d_with_index", "fractional_max_pool2d",
    "fractional_max_pool3d", "group_norm_grad",
}  # fmt: skip
MOST_SHARE = 0.2


def timed_comparison(out: Path, *options: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "apitest", "compare", "3.2.2", "3.3.1", "core", *options, *sys.argv[1:]]
    if subprocess.run([*command, f"--out={out}"], stdout=subprocess.DEVNULL).returncode > 1:
        sys.exit("the comparison failed")
    return time.perf_counter() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "changed").write_text("\n".join(FILES))
        changed = f"--changed={folder / 'changed'}"
        timed_comparison(folder / "first", changed)
        part, whole = timed_comparison(folder / "part", changed), timed_comparison(folder / "whole")
        chosen = set(json.loads((folder / "part" / "selection.json").read_text())["cases"])
    others = [text for text in map(format_case, read_sources(["core"])[0]) if text not in chosen]
    missed = KERNELS & {name for _, own in run_task("probing:reach", others, chunk=100) for name in own}
    print(f"{len(chosen):,} cases in {part:.0f} s, all in {whole:.0f} s: {part / whole:.2f} of the time")
    print(f"the {len(others):,} other cases launch {', '.join(sorted(missed)) or 'none of the kernels'}")
    return int(bool(missed) or part > MOST_SHARE * whole)


if __name__ == "__main__":
    sys.exit(main())
