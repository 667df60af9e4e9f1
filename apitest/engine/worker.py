"""The tasks that a worker process runs."""

import fcntl
import multiprocessing
import os
import platform
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import apitest
from apitest.cases.parser import ParseError, parse_case
from apitest.engine.job import Job
from apitest.engine.journal import Journal, JournalWriter
from apitest.engine.resources import limit_resources
from apitest.modes.loading import prepare
from apitest.modes.runner import run_case
from apitest.results.provenance import Provenance
from apitest.settings import Settings
from apitest.status import Stage, Status

_writer: JournalWriter


def start(journal: Journal, settings: Settings, memory_budget: int) -> int:
    """The first task of every worker. A pebble initializer would do, but its failure is only logged."""
    global _writer
    _writer = JournalWriter(journal)
    _die_with_the_coordinator()
    prepare(settings)
    limit_resources(memory_budget)
    return os.getpid()


def _die_with_the_coordinator() -> None:
    """The kernel sends SIGKILL when the coordinator's end of the pipe closes, even to a worker stuck in C++."""
    parent = multiprocessing.parent_process()
    if parent is not None and hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, fcntl.fcntl(parent.sentinel, fcntl.F_GETFL) | os.O_ASYNC)
        if not parent.is_alive():
            os._exit(1)


def run_jobs(jobs: list[Job], settings: Settings) -> None:
    for job in jobs:
        try:
            case = parse_case(job.text)
        except ParseError as error:
            # The canonical text can be longer than the line that it came from.
            _writer.finish_job(job.result(settings.mode, Status.PARSE_ERROR, Stage.PARSE, str(error)))
        else:
            _writer.finish_job(run_case(case, job.text, job.variation, settings, _writer.enter))


def describe_build(settings: Settings) -> Provenance:
    paddle, torch, numpy = (sys.modules.get(name) for name in ("paddle", "torch", "numpy"))
    assert paddle is not None
    assert numpy is not None
    return Provenance(
        paddle=paddle.__version__,
        paddle_commit=paddle.version.commit,
        torch=str(torch.__version__) if torch else None,
        numpy=numpy.__version__,
        python=platform.python_version(),
        apitest=apitest.__version__,
        device=settings.device,
        hardware=_processor_name(),
        flags=dict(settings.flags),
        seed=settings.seed,
        options=settings.options,
        tolerances={pattern: asdict(tolerance) for pattern, tolerance in settings.tolerances.items()},
    )


def _processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
