"""A bug report in Markdown. Cases, messages and output stand only inside fences."""

import re

from apitest.core.status import Stage, Status
from apitest.report.text import printable
from apitest.workflows.repro.reproduce import Reproducer

_HEADLINES = {
    Status.MISMATCH: "gives a wrong result",
    Status.IMPRECISE: "is only as precise as float32",
    Status.PADDLE_ERROR: "raises an unexpected error",
    Status.CRASH: "crashes the process",
    Status.TIMEOUT: "hangs",
}
_MOST_DETAIL_LINES = 60


def bug_report(reproducer: Reproducer) -> str:
    finding = reproducer.finding
    result, run = finding.result, finding.provenance
    headline = _HEADLINES.get(finding.status, f"gives {finding.status}")
    where = [
        result.stage is Stage.BACKWARD and "in the backward pass",
        result.mode not in ("accuracy", "paddle-only") and f"in mode {_code(result.mode)}",
        run.device != "cpu" and f"on {_code(run.device)}",
    ]
    facts = {
        "Paddle": f"{run.paddle} (commit {run.paddle_commit})",
        "device": f"{run.device} ({run.hardware})",
        "Python": run.python,
        "NumPy": run.numpy,
        "torch": run.torch,
        "flags": " ".join(f"{name}={value}" for name, value in run.flags.items()),
        "options": " ".join(f"{name}={value}" for name, value in run.options.items()),
        "found by": f"apitest {run.apitest}, mode {result.mode}, variation {result.variation}, seed {run.seed}",
    }
    parts = [
        " ".join([f"# {_code(result.api)} {headline}", *(words for words in where if words)]),
        "## Describe the bug",
        _fenced(f"{result.case}\n{result.status}: {result.message}"),
        "## Reproduce",
        "This script exits non-zero while the bug is there, and 0 once it is fixed.",
        _fenced(reproducer.script, "python"),
    ]
    if reproducer.ending is None:
        parts.append("It has not been run.")
    elif reproducer.has_failed:
        parts += [f"It ends with status {reproducer.ending.status}:", _fenced(reproducer.ending.output)]
    else:
        parts.append("It did **not** show the bug when it was run for this report.")
    if result.detail:
        title = "## Stack" if finding.is_death else "## Expected and actual"
        parts += [title, _fenced("\n".join(result.detail.splitlines()[:_MOST_DETAIL_LINES]))]
    parts += ["## Environment", _fenced("\n".join(f"{name}: {value}" for name, value in facts.items() if value))]
    return "\n\n".join(parts) + "\n"


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _code(name: str) -> str:
    return f"`{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}`"
