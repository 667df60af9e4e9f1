"""The commands that a report offers, quoted for a shell, and the case file that reruns the regressions."""

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from apitest.core.status import FINDINGS, Status
from apitest.report.text import one_line, write_text
from apitest.results.changes import Change
from apitest.results.diff import Regressions
from apitest.results.members import Member
from apitest.results.provenance import Provenance
from apitest.results.run import Run


def commands_for(member: Member, has_group: bool = False) -> list[tuple[str, str]]:
    """Each with its label, the most useful first."""
    result, folder, change = member.result, member.run.folder, member.changed and member.changed.change
    is_finding = result.status in FINDINGS
    commands = []
    if folder and is_finding:
        commands.append(("Reproduce", shlex.join(["apitest", "repro", str(folder), result.id])))
    if result.status is not Status.PARSE_ERROR:
        commands.append(("Run again", _rerun_command(member)))
    if folder and (change is Change.REGRESSED or (is_finding and not change)) and not member.accepted_by:
        # It asks for the reason. Any that stood here would be pasted into known.yaml.
        accept = shlex.join(["apitest", "known", "add", str(folder), result.id])
        # Head alone does not tell which of its passes are slower.
        has_group &= result.status is not Status.PASS
        commands += [("Accept", accept), *[("Accept group", f"{accept} --scope group")] * has_group]
    return commands


def _rerun_command(member: Member) -> str:
    """Needs no run folder, so it works wherever the report is read."""
    result, build = member.result, member.run.provenance
    is_release = re.fullmatch(r"[1-9]\d*\.\d+\.\d+(\.dev\d+)?", build.paddle)
    words = ["--build", build.paddle] if is_release and build.device in ("cpu", "gpu", "xpu") else []
    return _run(build, result.mode, [result.variation], [*words, "--case", result.case])


def write_regressions(regressions: Regressions, run: Run, path: Path) -> None:
    """With no regressions the file has no cases, so that none from an earlier diff is left in it."""
    lines = [f"# Regressed on {run.provenance.title}. To run them again:" if regressions else "# No regressions."]
    for mode in sorted(regressions.modes):
        lines.append(f"#   {_run(run.provenance, mode, regressions.variations, [str(path)])}")
    lines = [*(one_line(line, 2000) for line in lines), *sorted(regressions.cases)]
    write_text(path, "".join(f"{line}\n" for line in lines))


def _run(build: Provenance, mode: str, variations: Collection[str], rest: list[str]) -> str:
    chosen = {"mode": mode, "vary": ",".join(sorted(variations)), "device": build.device, "seed": build.seed}
    defaults = {"mode": "accuracy", "vary": "plain", "device": "cpu", "seed": 0}
    options = {name: value for name, value in chosen.items() if value != defaults[name]} | build.options
    if "amp" in options:
        options |= {"amp": True, "amp_dtype": options["amp"]}
    if fixed := build.tolerances.get("*"):
        options |= {"bitwise": True} if fixed.get("bitwise") else {"atol": fixed["atol"], "rtol": fixed["rtol"]}
    words = ["env", *(f"{name}={value}" for name, value in build.flags.items())] if build.flags else []
    words += ["apitest", "run"]
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    words += [word for path in build.plugins if path.endswith(".py") for word in ("--plugin", path)]
    return shlex.join([*words, *rest])
