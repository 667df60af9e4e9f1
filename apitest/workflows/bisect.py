"""Finding the first build on which a case fails."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from apitest.builds.lookup import Build, nightly_builds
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
from apitest.workflows.in_build import builds_for
from apitest.workflows.repro.finding import load_finding
from apitest.workflows.run_options import RunOptions

# Each costs a download, and so many in a row have a common cause.
_MOST_SKIPS_IN_A_ROW = 10


@dataclass(frozen=True)
class Boundary:
    """Positions in the row. Any between the two gave no verdict."""

    # None if it already holds on the oldest build that gave a verdict.
    last_without: int | None
    # None if it does not hold on the newest build that gave one.
    first_with: int | None

    @property
    def undecided(self) -> range:
        start = 0 if self.last_without is None else self.last_without + 1
        return range(start, start if self.first_with is None else self.first_with)


def find_boundary(count: int, test: Callable[[int], bool | None]) -> Boundary:
    """`test` gives None for a build without a verdict. It is asked about each build once at most."""
    verdicts: dict[int, bool | None] = {}

    def first_judged(positions: Iterable[int]) -> int | None:
        skips = 0
        for position in positions:
            if position not in verdicts:
                verdicts[position] = test(position)
                skips += verdicts[position] is None
            if verdicts[position] is not None:
                return position
            if skips == _MOST_SKIPS_IN_A_ROW:
                break
        return None

    high = first_judged(reversed(range(count)))
    if high is None:
        raise IncompleteError(f"none of the {len(verdicts)} builds that were tried gave a verdict")
    if not verdicts[high]:
        return Boundary(high, None)
    # Where the oldest builds give no verdict, as before an API existed, the search goes on without a lower end.
    low = first_judged([0])
    if low is not None and verdicts[low]:
        return Boundary(None, low)
    while True:
        between = range(0 if low is None else low + 1, high)
        middle = first_judged(
            sorted(between, key=lambda position: abs(2 * position + 1 - between.start - between.stop))
        )
        if middle is None:
            return Boundary(low, high)
        low, high = (low, middle) if verdicts[middle] else (middle, high)


def named_builds(specs: list[str], catalog: Catalog, chosen: RunOptions) -> list[Build]:
    every: list[str] = []
    for spec in specs:
        is_folder = Path(spec).is_dir() and not Path(spec, "bin", "python").exists() and spec not in catalog.builds
        wheels = _wheels_in(Path(spec)) if is_folder else []
        if is_folder and not wheels and not spec[0].isdigit():
            raise UsageError(f"{spec} holds no wheel of Paddle")
        every += map(str, wheels) if wheels else [spec]
    every = list(dict.fromkeys(every))
    builds = builds_for(every, catalog, chosen)
    for position, spec in enumerate(every):
        # Wheels and interpreters may share a name, so they go by their paths.
        if "/" in spec or spec.endswith(".whl"):
            builds[position] = replace(builds[position], name=spec)
    are_versions = all(build.version == build.name for build in builds)
    return sorted(builds, key=lambda build: Version(build.name)) if are_versions else builds


def nightlies_between(
    catalog: Catalog, chosen: RunOptions, index: str | None, since: str | None, until: str | None
) -> list[Build]:
    first, last = _date("--since", since or "0001-01-01"), _date("--until", until or "9999-12-31")
    # A nightly's date is its version's last part. Two lines of development may share an index, so dates set the order.
    dated = [(build.name.partition(".dev")[2][:8], build) for build in nightly_builds(catalog, chosen.device, index)]
    dated.sort(key=lambda pair: pair[0])
    builds = [build for date, build in dated if not (since or until) or first <= date <= last]
    return [replace(build.for_mode(chosen.mode), needs_compiler=bool(chosen.plugin)) for build in builds]


def _date(flag: str, text: str) -> str:
    if not re.fullmatch(r"\d{4}-?(0[1-9]|1[012])-?(0[1-9]|[12]\d|3[01])", text):
        raise UsageError(f"{flag} takes a date such as 2026-03-01, not {text!r}")
    return text.replace("-", "")


def _wheels_in(folder: Path) -> list[Path]:
    """Paddle's wheels at any depth, by version. Builds from source all have one version, and go by their times."""
    found: list[tuple[Version, int, Path]] = []
    for path in folder.rglob("paddlepaddle*.whl"):
        try:
            found.append((parse_wheel_filename(path.name)[1], path.stat().st_mtime_ns, path))
        except InvalidWheelFilename as error:
            raise UsageError(f"{path}: {error}") from None
    return [path for _, _, path in sorted(found)]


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
    # By position: the `verdict`, which is "good", "bad" or "skipped", and `why`.
    tried: dict[int, dict[str, str]] = field(default_factory=dict)

    def run(self, as_json: bool) -> Exit:
        if len(self.builds) < 2:
            raise UsageError(f"bisect needs at least two builds, and has {len(self.builds)}")
        boundary = find_boundary(len(self.builds), self._is_sought)
        names = [build.name for build in self.builds]
        first, last = (None if at is None else names[at] for at in (boundary.first_with, boundary.last_without))
        undecided = [names[position] for position in boundary.undecided]
        tried = [{"build": names[position], **self.tried[position]} for position in sorted(self.tried)]
        if as_json:
            ends = {f"first_{self._verdicts[0]}": first, f"last_{self._verdicts[1]}": last}
            print(json.dumps({"version": 1, "case": self.case, **ends, "undecided": undecided, "tried": tried}))
        else:
            for row in tried:
                print(f"{row['verdict']:<8}{row['build']}  {row['why']}")
            self._print_answer(first, last, undecided)
        if undecided or (first is None and boundary.last_without != len(self.builds) - 1):
            return Exit.INCOMPLETE
        return Exit.CLEAN if (first is not None) == self.seeks_fix else Exit.FINDINGS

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
        self.tried[position] = {"verdict": verdict, "why": shortened(why, 300)}
        say(f"{self.builds[position].name}: {verdict} ({self.tried[position]['why']})")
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

    def _print_answer(self, first: str | None, last: str | None, skipped: list[str]) -> None:
        sought, other = self._verdicts
        if first is None:
            print(f"No {sought} build: the newest that gave a verdict, {last}, is {other}")
            return
        if skipped:
            shown = ", ".join(skipped) if len(skipped) < 6 else f"the {len(skipped)} from {skipped[0]} to {skipped[-1]}"
            print(f"First {sought} build: {first}, or one before it that gave no verdict: {shown}")
        elif last is None:
            print(f"Already {sought} in the oldest build, {first}")
        else:
            print(f"First {sought} build: {first}")
        if last is not None:
            print(f"Last {other} build: {last}")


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
