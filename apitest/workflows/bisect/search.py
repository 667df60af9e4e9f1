"""Trying one case on the builds that a bisection asks about, and giving the answer."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from apitest.builds.lookup import Build
from apitest.builds.runtimes import Runtime
from apitest.builds.schema import Catalog
from apitest.cases.parser import ParseError, parse_case
from apitest.core.errors import ApitestError, Exit, IncompleteError, UsageError
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Status
from apitest.report.text import shortened
from apitest.results.run import has_finished
from apitest.results.store import read_store
from apitest.system.messages import say
from apitest.workflows.bisect.boundary import Boundary, find_boundary
from apitest.workflows.repro.finding import load_finding
from apitest.workflows.run_options import RunOptions


@dataclass
class Search:
    builds: list[Build]
    case: str
    chosen: RunOptions
    bad: frozenset[Status]
    # Whether the first good build is sought, not the first bad one.
    seeks_fix: bool
    catalog: Catalog
    runtime: Runtime
    # By position: "good", "bad" or "skipped", and why.
    tried: dict[int, tuple[str, str]] = field(default_factory=dict)

    def run(self, as_json: bool) -> Exit:
        if len(self.builds) < 2:
            raise UsageError(f"bisect needs at least two builds, and has {len(self.builds)}")
        boundary = find_boundary(len(self.builds), self._is_sought)
        (self._print_json if as_json else self._print_answer)(boundary)
        is_found = boundary.first_with is not None
        if boundary.undecided or (not is_found and boundary.last_without != len(self.builds) - 1):
            return Exit.INCOMPLETE
        return Exit.CLEAN if is_found == self.seeks_fix else Exit.FINDINGS

    @property
    def _verdicts(self) -> tuple[str, str]:
        """The one that is sought, and the other."""
        return ("good", "bad") if self.seeks_fix else ("bad", "good")

    def _is_sought(self, position: int) -> bool | None:
        try:
            results = self._results_on(self.builds[position])
        except ApitestError as error:
            verdict, why = "skipped", " ".join(str(error).split())
        else:
            # Where only some findings count, another finding shows that the case got past them.
            ranks = [(self.bad, "bad"), (FINDINGS | {Status.PASS}, "good"), (frozenset(Status), "skipped")]
            judged = ((name, result) for statuses, name in ranks for result in results if result.status in statuses)
            verdict, result = next(judged, ("skipped", None))
            why = f"{result.status}: {result.message}".removesuffix(": ") if result else "no chosen variation applies"
        self.tried[position] = verdict, shortened(why, 300)
        say(f"{self.builds[position].name}: {verdict} ({self.tried[position][1]})")
        return None if verdict == "skipped" else verdict == self._verdicts[0]

    def _results_on(self, build: Build) -> list[Result]:
        (runner,) = self.runtime.prepare([build], self.catalog, self.chosen.device)
        with tempfile.TemporaryDirectory(prefix="apitest-") as scratch:
            out, log = Path(scratch, "run"), Path(scratch, "log")
            arguments = ["run", *self.chosen.run_arguments(out, cases=[self.case])]
            if not has_finished(replace(runner, log=log).run(arguments, subprocess.DEVNULL), out):
                said = log.read_text("utf-8", errors="replace").rpartition("apitest: ")[2]
                raise IncompleteError(f"the run did not finish: {said}")
            with read_store(out) as store:
                return list(store.results())

    def _name(self, position: int | None) -> str | None:
        return None if position is None else self.builds[position].name

    def _print_answer(self, boundary: Boundary) -> None:
        sought, other = self._verdicts
        first, last = self._name(boundary.first_with), self._name(boundary.last_without)
        for position, (verdict, why) in sorted(self.tried.items()):
            print(f"{verdict:<8}{self._name(position)}  {why}")
        if first is None:
            print(f"No {sought} build: the newest that gave a verdict, {last}, is {other}")
            return
        if skipped := [self.builds[position].name for position in boundary.undecided]:
            shown = ", ".join(skipped) if len(skipped) < 6 else f"the {len(skipped)} from {skipped[0]} to {skipped[-1]}"
            print(f"First {sought} build: {first}, or one before it that gave no verdict: {shown}")
        elif last is None:
            print(f"Already {sought} in the oldest build, {first}")
        else:
            print(f"First {sought} build: {first}")
        if last is not None:
            print(f"Last {other} build: {last}")

    def _print_json(self, boundary: Boundary) -> None:
        sought, other = self._verdicts
        answer = {
            "version": 1,
            "case": self.case,
            f"first_{sought}": self._name(boundary.first_with),
            f"last_{other}": self._name(boundary.last_without),
            "undecided": list(map(self._name, boundary.undecided)),
            "tried": [
                {"build": self._name(position), "verdict": verdict, "why": why}
                for position, (verdict, why) in sorted(self.tried.items())
            ],
        }
        print(json.dumps(answer))


def checked_case(text: str, chosen: RunOptions) -> str:
    """Before any download. Only a worker can read a case that calls a plug-in's API."""
    try:
        parse_case(text)
    except ParseError as error:
        if not chosen.plugin:
            raise UsageError(f"the case cannot be read: {error}") from None
    return text


def case_of_finding(folder: Path, prefix: str, chosen: RunOptions) -> tuple[str, RunOptions]:
    """The run's settings, where the command line gives no others."""
    finding = load_finding(folder, prefix)
    settings = finding.settings
    same = ("mode", "device", "seed", "dynamic_shapes", "threads", "reference_device", "sanitizer")
    stored = {name: getattr(settings, name) for name in same}
    stored["against"] = Path(settings.against) if settings.against else None
    stored |= {"vary": finding.result.variation, "amp": bool(settings.amp), "amp_dtype": settings.amp or "float16"}
    if tolerance := settings.tolerance_for(finding.result.api):
        stored |= {"bitwise": True} if tolerance.bitwise else {"atol": tolerance.atol, "rtol": tolerance.rtol}
    for name, value in settings.flags.items():
        os.environ.setdefault(name, value)
    chosen = replace(
        chosen, **{name: stored[name] for name in stored if getattr(chosen, name) == getattr(RunOptions, name)}
    )
    chosen.check()
    return finding.result.case, chosen
