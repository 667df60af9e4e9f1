"""Running workers under NVIDIA's compute-sanitizer, and reading what it reports."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from apitest.core.errors import IncompleteError
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Stage, Status

_NAME = "compute-sanitizer"
_LINE = re.compile(r"^========= ?(.*)$", re.MULTILINE)
_ERROR = re.compile(
    r"Invalid |Uninitialized |Barrier error|Malloc/Free|Out-of-range|Misaligned|Illegal |Stack overflow"
    r"|Error: (Potential \w+ hazard|Race reported)"
)
_LONGEST_REPORT, _MOST_LINES = 64_000, 60


def find_sanitizer() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(_NAME) or shutil.which(_NAME, path=toolkit)


def require_sanitizer() -> str:
    if (program := find_sanitizer()) is None:
        raise IncompleteError(f"--sanitizer needs {_NAME}, from the CUDA toolkit; it is not on PATH or in CUDA_HOME")
    return program


def command(tool: str | None) -> list[str]:
    """What goes before the interpreter's own command line."""
    # Paddle provokes API errors on purpose, to learn what a card can do.
    return [require_sanitizer(), "--tool", tool, "--report-api-errors", "no"] if tool else []


def take_report(log: Path) -> list[str]:
    """What the sanitizer has said since the last call."""
    if not (log.exists() and log.stat().st_size):
        return []
    with log.open("r+b") as file:
        text = file.read(_LONGEST_REPORT).decode(errors="replace")
        file.truncate(0)
    return [line.rstrip() for line in _LINE.findall(text) if line.strip() not in ("", _NAME.upper())]


def with_report(result: Result, report: list[str]) -> Result | None:
    """The result as a crash, if the report holds an error."""
    start = next((number for number, line in enumerate(report) if _ERROR.match(line)), None)
    if start is None:
        return None
    lines = report[start : start + _MOST_LINES]
    kernel = re.search(r"\bat (?:0x\w+ in )?(?:void )?([A-Za-z_][\w:]*)", "\n".join(lines[:2]))
    text = f"{_NAME}: {lines[0].partition(' at ')[0]}" + (f" in {kernel[1]}" if kernel else "")
    stage = Stage.BACKWARD if kernel and "Grad" in kernel[1] else Stage.FORWARD
    reason, detail = Reason(Kind.DEVICE_FAULT, text), "\n".join(lines)
    return replace(result, status=Status.CRASH, stage=stage, reason=reason, detail=detail, outputs=None, sketch=None)
