"""PaddleAPITest's log folder, with its file names of December 2025."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from apitest.results.result import Result
from apitest.status import FINDINGS, Status

_CLASSES = {
    Status.PASS: "pass",
    Status.MISMATCH: "accuracy_error",
    Status.IMPRECISE: "accuracy_error",
    Status.PADDLE_ERROR: "paddle_error",
    Status.CRASH: "crash",
    Status.TIMEOUT: "timeout",
    Status.OOM: "oom",
    Status.NO_REFERENCE: "paddle_to_torch_failed",
    Status.REFERENCE_ERROR: "torch_error",
    Status.INPUT_ERROR: "numpy_error",
    Status.PARSE_ERROR: "numpy_error",
}
_OTHERWISE = "skip"


def write_results(results: Iterable[Result], folder: Path) -> None:
    """That tool has one class for each case, so a finding in any variation speaks for it."""
    statuses: dict[str, Status] = {}
    for result in results:
        earlier = statuses.get(result.case)
        if earlier is None or result.status in FINDINGS or (earlier not in FINDINGS and result.variation == "plain"):
            statuses[result.case] = result.status
    cases: dict[str, list[str]] = defaultdict(list)
    for case, status in statuses.items():
        cases[_CLASSES.get(status, _OTHERWISE)].append(case)
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / "checkpoint.txt", statuses)
    for name in {*_CLASSES.values(), _OTHERWISE}:
        _write(folder / f"api_config_{name}.txt", cases[name])


def _write(path: Path, cases: Iterable[str]) -> None:
    path.write_text("".join(f"{case}\n" for case in sorted(cases)), encoding="utf-8")
