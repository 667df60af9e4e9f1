"""When each finding appeared, and when it was fixed. `docs/history.md` describes it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import xxhash
from packaging.version import InvalidVersion, Version
from pydantic import TypeAdapter

from apitest.core.errors import UsageError
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Status
from apitest.core.wording import cut_to
from apitest.results.groups import group_id
from apitest.results.plain_faults import filed_under, plain_finding
from apitest.results.provenance import Provenance
from apitest.results.store import Store
from apitest.system.writing import write_whole

FILE_NAME = "history.json"
FORMAT_VERSION = 1
MOST_NIGHTS, MOST_BYTES = 365, 32 * 2**20
_MOST_NAMED, _LONGEST_TITLE = 20, 200


class Source(NamedTuple):
    """One run of a night."""

    store: Store
    # Findings are followed apart in each place: the device, or the build where a night has several for one device.
    place: str
    # Whether it is only what another run is compared with.
    is_base: bool = False


@dataclass(slots=True)
class Finding:
    id: str
    place: str
    case: str
    api: str
    mode: str
    variation: str
    # The Paddle version, and the night's number.
    first_seen: str
    first_night: int
    # These are as it was last seen.
    last_seen: str = ""
    last_night: int = 0
    status: str = ""
    message: str = ""
    group: str = ""
    # The settings under which it has yet to pass, each with the digest of the inputs on which it failed.
    failing: dict[str, str | None] = field(default_factory=dict)
    fixed_in: str | None = None
    fixed_night: int | None = None
    # How often it came back after a fix.
    returns: int = 0
    # As `Result.needs_rule`, when it was last seen.
    needs_rule: bool = True

    @property
    def is_open(self) -> bool:
        return self.fixed_in is None

    @property
    def title(self) -> str:
        return cut_to(f"{self.api}: {self.message}", _LONGEST_TITLE)


@dataclass
class Counts:
    # One that has returned is new again.
    new: int = 0
    open: int = 0
    fixed: int = 0


@dataclass
class Point:
    """How things stood after one night."""

    number: int
    label: str
    # In ISO form. Empty for a run that was stored without its date.
    time: str
    versions: list[str]
    is_complete: bool
    groups: Counts
    findings: Counts
    # The open findings that this night did not see fail, since it did not run them, or gave them no verdict.
    unchecked: int
    # The first few, each with its title.
    new_groups: dict[str, str]
    fixed_groups: dict[str, str]


@dataclass
class History:
    version: int = FORMAT_VERSION
    nights: list[Point] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # For each place and mode, the highest Paddle version so far.
    newest: dict[str, str] = field(default_factory=dict)
    # How many findings have been dropped to keep the file small.
    forgotten: int = 0

    def add_night(self, label: str, time: str, sources: Sequence[Source], is_complete: bool) -> None:
        number = self.nights[-1].number + 1 if self.nights else 1
        heads = [source for source in sources if not source.is_base]
        # A release that is the base every night would bring back whatever has been fixed since.
        bases = [source for source in sources if source.is_base and self._is_news(source)]
        if not self.nights:
            # It only says how things stood at the start. What a later base brings or fixes is this night's news.
            self._observe(bases, 0)
        before = self._open()
        groups_before = _by_group(before.values())
        if self.nights:
            self._observe(bases, number - 1)
        followed = before | self._open()
        self._observe(heads, number)
        now = self._open()
        groups, fixed = _by_group(now.values()), [finding for finding in followed.values() if not finding.is_open]
        new_groups = {group: title for group, title in groups.items() if group not in groups_before}
        fixed_groups = {group: title for group, title in _by_group(fixed).items() if group not in groups}
        point = Point(
            number,
            label,
            time,
            sorted({source.store.provenance.paddle for source in heads}, key=version_key),
            is_complete,
            Counts(len(new_groups), len(groups), len(fixed_groups)),
            Counts(len(now.keys() - before.keys()), len(now), len(fixed)),
            sum(finding.last_night < number for finding in now.values()),
            dict(list(new_groups.items())[:_MOST_NAMED]),
            dict(list(fixed_groups.items())[:_MOST_NAMED]),
        )
        self.nights.append(point)

    def _open(self) -> dict[tuple[str, str], Finding]:
        return {(finding.place, finding.id): finding for finding in self.findings if finding.is_open}

    def _is_news(self, source: Source) -> bool:
        version = version_key(source.store.provenance.paddle)
        return all(key not in self.newest or version_key(self.newest[key]) < version for key in _series(source))

    def _observe(self, sources: Sequence[Source], night: int) -> None:
        known = {(finding.place, finding.id): finding for finding in self.findings}
        seen: set[tuple[str, str]] = set()
        for source in sources:
            build = source.store.provenance
            settings = _settings_of(build)
            for result_id, result in source.store.results_by_id(FINDINGS):
                if (key := (source.place, result_id)) not in known:
                    names = result.case, result.api, result.mode, result.variation
                    known[key] = Finding(result_id, source.place, *names, build.paddle, night)
                finding = known[key]
                if key not in seen:
                    seen.add(key)
                    _sight(finding, result, source.store)
                    finding.last_seen, finding.last_night = build.paddle, night
                finding.failing[settings] = result.inputs
            for name in _series(source):
                self.newest[name] = max(self.newest.get(name, build.paddle), build.paddle, key=version_key)
        self.findings = list(known.values())
        unseen = [finding for key, finding in known.items() if finding.is_open and key not in seen]
        for source in sources:
            _note_fixes([finding for finding in unseen if finding.place == source.place], source.store, night)


def _sight(finding: Finding, result: Result, store: Store) -> None:
    finding.returns += not finding.is_open
    finding.fixed_in, finding.fixed_night, finding.failing = None, None, {}
    finding.status, finding.message = result.status.value, cut_to(result.message, _LONGEST_TITLE)
    finding.needs_rule = result.needs_rule
    finding.group = group_id(filed_under(result, plain_finding(result, store))) or ""


def _note_fixes(findings: Sequence[Finding], store: Store, night: int) -> None:
    """Only a pass on the same inputs and under the same settings is a fix."""
    build = store.provenance
    settings = _settings_of(build)
    for finding in findings:
        result = store.get(finding.id) if settings in finding.failing else None
        if result and (result.status is Status.PASS or (result.is_weakly_checked and not finding.needs_rule)):
            # A later apitest appends draws. A crash may have left no digest.
            drawn = {result.inputs, *(draw.inputs for draw in result.draws or ())}
            if finding.failing[settings] in (None, *drawn) or result.inputs is None:
                del finding.failing[settings]
                if not finding.failing:
                    finding.fixed_in, finding.fixed_night = build.paddle, night


def _settings_of(build: Provenance) -> str:
    # The folder of `--against` is another every night.
    options = {name: value for name, value in build.options.items() if name != "against"}
    settings = [build.seed, build.flags, build.tolerances, options]
    return xxhash.xxh3_64_hexdigest(json.dumps(settings, sort_keys=True).encode())


def _series(source: Source) -> list[str]:
    return [f"{source.place} {mode}" for mode in source.store.provenance.modes]


def _by_group(findings: Iterable[Finding]) -> dict[str, str]:
    """The title of each group, the largest first."""
    return {group: members[0].title for group, members in grouped(findings).items()}


def grouped(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """The largest group first, and in each the shortest case."""
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda it: (len(it.case), it.id)):
        groups[finding.group].append(finding)
    return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])))


def version_key(paddle: str) -> Version:
    try:
        return Version(paddle)
    except InvalidVersion:
        return Version("0")


_HISTORY, _FINDING = TypeAdapter(History), TypeAdapter(Finding)


def save_history(folder: Path, history: History) -> None:
    """Keeps the last nights, and of their findings the open ones first, and then the most recent."""
    nights, room = history.nights[-MOST_NIGHTS:], MOST_BYTES
    kept = []
    for finding in sorted(history.findings, key=lambda it: (not it.is_open, -(it.fixed_night or it.last_night))):
        room -= len(_FINDING.dump_json(finding))
        # The base of the first night has the number before it.
        if room >= 0 and (finding.fixed_night or finding.last_night) >= nights[0].number - 1:
            kept.append(finding)
    forgotten = history.forgotten + len(history.findings) - len(kept)
    content = _HISTORY.dump_json(History(FORMAT_VERSION, nights, kept, history.newest, forgotten))
    write_whole(folder / FILE_NAME, content + b"\n")


def load_history(folder: Path) -> History:
    path = folder / FILE_NAME
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > FORMAT_VERSION:
            raise UsageError(f"{path} is in a newer format than this apitest reads; upgrade apitest")
        history = _HISTORY.validate_python(content)
        if not history.nights:
            raise ValueError("it has no nights")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read; it may be damaged") from error
    return history
