"""The tasks that a worker process runs."""

import gc
import os
import platform
import sys
import tempfile
from contextlib import nullcontext, suppress
from dataclasses import asdict
from enum import Enum, auto
from pathlib import Path

import apitest
from apitest.backends import poison
from apitest.cases.parser import ParseError, parse_case
from apitest.core.errors import ApitestError, IncompleteError
from apitest.core.outcome import describe_error
from apitest.core.result import Result
from apitest.core.settings import Settings, traits_of
from apitest.core.status import Stage, Status
from apitest.engine import card_health, sanitizer
from apitest.engine.admission import Grant
from apitest.engine.environment import recorded_flags
from apitest.engine.job import Job
from apitest.engine.journal import Journal, JournalWriter
from apitest.engine.resources import data_size, limit_data
from apitest.engine.stack_names import name_frames
from apitest.modes.loading import prepare
from apitest.modes.runner import run_case
from apitest.plugins import loading as plugins
from apitest.results.provenance import Provenance
from apitest.system.parent_death import become_disposable

_journal: Journal
_writer: JournalWriter
_settings: Settings
_size_at_start: int


class Condition(Enum):
    """The state in which a batch leaves its worker."""

    FIT = auto()
    # It holds memory that others may need.
    SWOLLEN = auto()
    # Its last job ran out of memory or damaged its hold on the card, and it went no further.
    SPOILED = auto()


def start(journal: Journal, settings: Settings, temporary: Path) -> int:
    """The first task of every worker. A pebble initializer would do, but its failure is only logged."""
    global _journal, _writer, _settings, _size_at_start
    _journal, _writer, _settings = journal, JournalWriter(journal), settings
    become_disposable()
    os.environ["TMPDIR"] = tempfile.tempdir = str(temporary)
    gc.disable()
    prepare(settings)
    gc.freeze()
    gc.enable()
    if traits_of(settings.mode).is_graph:
        # Paddle formats the Python stack for each operator that it adds, which is a fifth of a graph's time.
        sys.tracebacklimit = 1
    if settings.device != "cpu" and (trouble := card_health.card_trouble()):
        raise IncompleteError(f"the card does not work: {trouble}")
    # A sanitizer that cannot attach says so and lets the program run, which would pass every case unchecked.
    if refusals := [line for line in sanitizer.take_report(journal.sanitizer_path) if line.startswith("Error")]:
        raise IncompleteError(f"compute-sanitizer: {refusals[0]}")
    _size_at_start = data_size()
    return os.getpid()


def run_jobs(jobs: list[Job], grant: Grant) -> Condition:
    if _size_at_start:
        limit_data(_size_at_start + grant.most)
    # A job that dies among others is run again alone, and that death is the one reported.
    name_frames(len(jobs) == 1)
    _writer.begin_batch()
    is_on_card = _settings.device != "cpu"
    for job in jobs:
        if _writer.is_at_limit:
            break
        with poison.filling_with(poison.OTHER_FILL) if job.is_refilled else nullcontext():
            result = _run(job)
        last = None
        if result is not None:
            result.message, result.detail = _storable(result.message), _storable(result.detail)
            last = _last_result_on_card(result) if is_on_card else None
            last = last or (result if result.status is Status.OOM else None)
        _writer.finish_job(last or result)
        if last is not None:
            return Condition.SPOILED
    return Condition.SWOLLEN if data_size() - _size_at_start > grant.slack else Condition.FIT


def _run(job: Job) -> Result | None:
    try:
        return run_case(parse_case(job.text), job.text, job.variation, _settings, _writer.enter)
    except ParseError as error:
        # The canonical text can be longer than the line that it came from.
        return job.result(_settings.mode, Status.PARSE_ERROR, Stage.PARSE, str(error))
    except MemoryError as error:
        return job.result(_settings.mode, Status.OOM, Stage.COMPARE, f"MemoryError: {error}")
    except ApitestError:
        raise
    except BaseException as error:
        # Such as a plug-in's `sys.exit`. Ctrl-C never reaches a worker.
        return job.result(_settings.mode, _blame(error, _writer.stage), _writer.stage, describe_error(error))


def _blame(error: BaseException, stage: Stage) -> Status:
    if stage is Stage.INPUTS:
        return Status.INPUT_ERROR
    # Backends catch an API's ordinary errors, so one that gets this far is ours.
    is_the_apis = stage in (Stage.FORWARD, Stage.BACKWARD) and not isinstance(error, Exception)
    return Status.PADDLE_ERROR if is_the_apis else Status.REFERENCE_ERROR


def _storable(text: str) -> str:
    """An error can quote bytes that are not UTF-8, such as a file's name, and SQLite takes none."""
    return text.encode(errors="backslashreplace").decode()


def _last_result_on_card(result: Result) -> Result | None:
    # Waiting for the card is waiting for this case's kernels.
    _writer.enter(Stage.FORWARD)
    last = card_health.after_case(result)
    if _settings.sanitizer:
        return sanitizer.with_report(result, sanitizer.take_report(_journal.sanitizer_path)) or last
    return last


def describe_build() -> Provenance:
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
        device=_settings.device,
        hardware=_processor_name(),
        flags=recorded_flags(_settings),
        seed=_settings.seed,
        options=_settings.options,
        plugins=plugins.loaded(),
        record=_settings.record or "",
        tolerances={pattern: asdict(tolerance) for pattern, tolerance in _settings.tolerances.items()},
    )


def _processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
