"""Runs each real bug of known_bugs.jsonl, with --vary all, on its newest bad release and on its good ones.

A bug counts as caught only by a finding in the variation that it needs and of the kind that it is. It counts as
falsely reported where a good release has a finding with the same variation, draw, status and stage.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.results.result import Result
from apitest.results.store import read_store
from apitest.status import FINDINGS, Stage, Status

LEAST_CAUGHT = 22
VARIATIONS_NEEDED = {
    "random": {"plain"},
    "special": {"special"},
    "strided": {"strided"},
    "other": {"special", "partial-grad"},
}


@dataclass(frozen=True)
class Bug:
    case: str
    needs: str
    kind: str
    newest_bad: str
    good: list[str]

    def is_shown_by(self, result: Result) -> bool:
        if result.variation not in VARIATIONS_NEEDED[self.needs]:
            return False
        if self.kind == "crash":
            return result.status is Status.CRASH
        return result.stage is (Stage.BACKWARD if self.kind == "backward" else Stage.FORWARD)


def read_bugs() -> list[Bug]:
    rows = map(json.loads, Path(__file__).with_suffix(".jsonl").read_text().splitlines())
    return [
        Bug(format_case(parse_case(row["case"])), row["needs"], row["kind"], row["bad"][-1], row["good"])
        for row in rows
        if row["needs"] != "static"
    ]


def findings_on(release: str, cases: list[str]) -> dict[str, list[Result]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "apitest", "run", "-", "--build", release, "--vary", "all", "--out", folder]
        run = subprocess.run([*command, *sys.argv[1:]], input="\n".join(cases), text=True, stdout=subprocess.DEVNULL)
        if run.returncode > 1:
            sys.exit(f"the run on {release} did not finish")
        findings = defaultdict(list)
        with read_store(Path(folder)) as store:
            for result in store.results(FINDINGS):
                findings[result.case].append(result)
        return findings


def symptom(result: Result) -> tuple[str, ...]:
    draw = result.message.partition(":")[0] if result.message.startswith("with ") else ""
    return result.variation, draw, result.status, result.stage


def main() -> int:
    bugs = read_bugs()
    cases = defaultdict(list)
    for bug in bugs:
        for release in (bug.newest_bad, *bug.good):
            cases[release].append(bug.case)
    findings = {release: findings_on(release, cases[release]) for release in sorted(cases)}

    caught = falsely_reported = 0
    for bug in bugs:
        shown = [result for result in findings[bug.newest_bad][bug.case] if bug.is_shown_by(result)]
        caught += bool(shown)
        print(f"{'caught' if shown else 'MISSED'} on {bug.newest_bad}: {bug.case}")
        for result in shown:
            print(f"    {result.status}: {result.message[:150]}")
        for release in bug.good:
            for result in filter(bug.is_shown_by, findings[release][bug.case]):
                is_the_same = symptom(result) in map(symptom, shown)
                falsely_reported += is_the_same
                print(f"    {'ALSO' if is_the_same else 'another finding'} on {release}: {result.message[:150]}")
    print(f"{caught} of {len(bugs)} caught; {falsely_reported} reported on a good release")
    return int(caught < LEAST_CAUGHT or falsely_reported > 0)


if __name__ == "__main__":
    sys.exit(main())
