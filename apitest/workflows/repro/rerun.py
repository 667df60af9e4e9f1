"""Running a finding's case, or its script, again on this interpreter's Paddle."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from apitest.cases.printer import format_case
from apitest.core.program import Program
from apitest.core.reason import Kind
from apitest.core.result import Result
from apitest.core.settings import Capacity
from apitest.engine.job import Cutoff, Job
from apitest.engine.planner import Workers
from apitest.engine.pool import Pool, open_pool
from apitest.engine.resource_estimate import cost_of, time_limit
from apitest.report.text import shortened
from apitest.workflows.repro.finding import Finding

_FILE_NAME = "repro.py"
_LAST_LINES, _LONGEST_LINE = 14, 240
_TELLING_WORDS = 4


def run_one(
    pool: Workers,
    case: Program,
    variation: str,
    seconds: float | None,
    is_tentative: bool = False,
    cutoff: Cutoff | None = None,
) -> Result | None:
    """Without `seconds`, it has the usual time limit. None if the variation does not apply, or after the cutoff."""
    cost = cost_of(case)
    limit = seconds or time_limit(cost)
    job = Job(format_case(case), case.api, variation, cost, limit, is_tentative=is_tentative, cutoff=cutoff)
    return next((result for _, results in pool.run([[job]]) for result in results), None)


@dataclass(frozen=True)
class Rerunner:
    """A worker with the settings of a finding's run."""

    finding: Finding
    pool: Pool

    def run(self, case: Program, variation: str) -> Result | None:
        return run_one(self.pool, case, variation, self.finding.reason.seconds)

    def first_failing(self, finding: Finding, numbers: list[int]) -> int | None:
        """The first of these draws that fails as the finding did, when it is run alone."""
        for number in numbers:
            result = self.run(finding.case, f"{finding.result.variation} {number}")
            if (
                result
                and replace(finding, result=result).status is finding.status
                and result.stage is finding.result.stage
            ):
                return number
        return None


@contextmanager
def open_rerunner(finding: Finding) -> Iterator[Rerunner]:
    os.environ.update(finding.settings.flags)
    with open_pool(replace(finding.settings, skips_reduction=True), Capacity(workers=1), 1) as pool:
        yield Rerunner(finding, pool)


@dataclass(frozen=True)
class Ending:
    """How a script ended. `status` is None if it was given up on."""

    status: int | None
    # The lines that say how.
    output: str
    # The file in which its exception was raised, if it ended with one.
    raised_in: str = ""
    whole_output: str = ""

    def shows(self, finding: Finding) -> bool:
        """Whether it failed as the run did, and not for some other reason."""
        if not self.status:
            return False
        if finding.reason.kind in (Kind.ERROR, Kind.UNSTABLE_ERROR):
            raised = re.split(r"\w+(?:Error|Exception): (?:\(\w+\))?", finding.reason.text)[-1]
            words = re.findall(r"[A-Za-z]{4,}", raised)
            return all(word in self.whole_output for word in words[:_TELLING_WORDS])
        # Memory that crashed one process may give another garbage, or an error.
        is_own_check = self.raised_in in ("", _FILE_NAME) or "numpy/testing" in self.raised_in
        return finding.is_death or (
            is_own_check and not re.search(r"^(Attribute|Index|Key|Name|Type)Error", self.output, re.MULTILINE)
        )

    def test_shows(self, finding: Finding) -> bool:
        """For a unit test, where an error of the test's own would also give status 1."""
        raised = set(re.findall(r"^(?:[\w.]+\.)?(\w+)(?::|$)", self.whole_output, re.MULTILINE))
        if not self.status or finding.reason.kind in (Kind.ERROR, Kind.UNSTABLE_ERROR):
            return self.shows(finding)
        if finding.is_death and not finding.reason.refusal:
            return "BrokenProcessPool" in raised
        return not raised.isdisjoint({"AssertionError", "WrongAnswer", "ViewPastTheEnd", "BrokenProcessPool"}) or (
            finding.reason.kind is Kind.SHORT_STORAGE and self.shows(finding)
        )


def run_script(script: str, seconds: float, python: Path = Path(sys.executable)) -> Ending:
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder:
        path = Path(folder, _FILE_NAME)
        path.write_text(script, encoding="utf-8")
        with Path(folder, "output").open("w+", errors="replace") as output:
            try:
                status: int | None = subprocess.run(
                    [python, path.name],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                status = None
            output.seek(0)
            lines = [line.rstrip().replace(f"{folder}/", "") for line in output if line.strip()]
    kept = [shortened(line, _LONGEST_LINE) for line in lines if not _is_chatter(line)]
    frames = re.findall(r'^  File "(.*)", line \d+, in ', "\n".join(lines), re.MULTILINE)
    # An exception's message may run to many lines, of which the first say the most.
    start = max((number for number, line in enumerate(kept) if re.match(r"[\w.]+(Error|Answer)\b", line)), default=None)
    shown = kept[-_LAST_LINES:] if start is None or (status or 0) < 0 else kept[start:][:_LAST_LINES]
    return Ending(status, "\n".join(shown), frames[-1] if frames else "", "\n".join(lines))


def _is_chatter(line: str) -> bool:
    return "ccache" in line or line.strip().startswith("warnings.warn(") or not line.strip("-^ ")
