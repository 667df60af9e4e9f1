"""`apitest repro`: choosing where to write a finding's script, printing it, and saying how it ended."""

import importlib.util
import os
import re
import sys
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

from apitest.builds import IN_BUILD_VARIABLE
from apitest.core.errors import IncompleteError, UsageError
from apitest.core.modes import MODES, mode_of
from apitest.core.program import Call
from apitest.core.status import FINDINGS
from apitest.devices import require_device
from apitest.devices.probe import installed_commit
from apitest.plugins import loading, plugin_discovery
from apitest.report.text import printable
from apitest.system.messages import say
from apitest.workflows.in_build import continue_in_build
from apitest.workflows.repro.finding import Finding, load_finding
from apitest.workflows.repro.issue import bug_report
from apitest.workflows.repro.reproduce import Reproducer, reproduce, suspects_of, write
from apitest.workflows.run_options import RunOptions


def print_reproducer(
    folder: Path,
    result_id: str,
    shrink_seconds: float,
    issue: bool,
    check: bool,
    build: str | None,
    plugin: list[Path] | None,
    matrix: Path | None,
    is_test: bool = False,
) -> None:
    if issue and is_test:
        raise UsageError("--issue and --unittest print different things: give one of them")
    finding = load_finding(folder, result_id, RunOptions(plugin=plugin).settings().plugins)
    is_finding = finding.status in FINDINGS
    if is_test and not is_finding:
        shrink_seconds = 0
    if shrink_seconds and not is_finding:
        raise UsageError(f"there is no failure to shrink: the result is {finding.result.status}")
    is_here = bool(os.environ.get(IN_BUILD_VARIABLE)) or (build is None and _is_installed(finding))
    lacks_torch = mode_of(finding.result.mode).needs_torch and importlib.util.find_spec("torch") is None
    needs_plugin = finding.result.mode not in MODES or not _is_readable(finding)
    # The inputs of steps follow from a run of them, which only torch's rules can stand in for.
    lacks_probe = not (needs_plugin or isinstance(finding.case, Call) or mode_of(finding.result.mode).needs_torch)
    # Only a worker can tell which of several draws it was that crashed.
    if not is_here and (
        build
        or shrink_seconds
        or is_test
        or lacks_torch
        or lacks_probe
        or needs_plugin
        or (is_finding and len(suspects_of(finding).numbers) > 1)
    ):
        chosen = RunOptions(mode=finding.result.mode, device=finding.provenance.device, plugin=plugin)
        continue_in_build(build or _release_of(finding), matrix, "paddle", chosen=chosen)
    if needs_plugin or plugin or (finding.provenance.plugins and loading.installed()):
        _load_plugins(finding)
    _note_other_plugins(finding)
    try:
        suspects = suspects_of(finding)
        if not suspects.has_same_inputs:
            say("apitest: note that this apitest or NumPy draws other inputs for the case than the run had")
        if is_here:
            reproducer = reproduce(finding, suspects, shrink_seconds, check, say, is_test)
        else:
            reproducer = Reproducer(finding, write(finding, suspects.numbers[0]))
    except SystemExit as error:
        # Its status would pass for ours, with no script printed.
        raise IncompleteError(f"no script can be written: a plug-in called sys.exit({error.code!r})") from None
    if reproducer.finding.has_recorded_values:
        say(
            f"apitest: warning: this {'report' if issue else 'script'} holds inputs and weights that were recorded from"
            " your program. Read it before you share it; a case that --shrink has made smaller holds drawn values."
        )
    sys.stdout.buffer.write((bug_report(reproducer) if issue else reproducer.script).encode(errors="replace"))
    sys.stdout.flush()
    if check:
        _tell_ending(reproducer, is_finding)


def _load_plugins(finding: Finding) -> None:
    """Those that the user names or has installed. A run folder may come from anywhere, so its list is only shown."""
    # In this process nothing could end one that hangs.
    plugin_discovery.inspect_plugins(finding.plugins)
    with redirect_stdout(sys.stderr):
        loading.load(finding.plugins)
    if finding.result.mode not in MODES or not _is_readable(finding):
        used = printable(", ".join(finding.provenance.plugins)) or "none"
        raise UsageError(f"this result needs a plug-in: name it with --plugin (the run had {used})")


def _note_other_plugins(finding: Finding) -> None:
    """One may have given the rule or the inputs for an API of Paddle's, and the case does not show that."""
    for name, digest in finding.provenance.plugins.items():
        if digest not in loading.loaded().values():
            state = "has changed since" if name in loading.loaded() else "is not named with --plugin"
            say(f"apitest: note that the run's plug-in {printable(name)} {state}, so the rule or the inputs may differ")


def _is_readable(finding: Finding) -> bool:
    """A case that names an API of a plug-in's is so only once that is loaded."""
    try:
        return finding.case is not None
    except UsageError:
        return False


def _is_installed(finding: Finding) -> bool:
    """Whether the very Paddle that was run is here, with its device."""
    try:
        require_device(finding.provenance.device)
    except IncompleteError:
        return False
    return installed_commit() == finding.provenance.paddle_commit


def _release_of(finding: Finding) -> str:
    """Only a version is taken from a run folder: any other text might name a program."""
    version = finding.provenance.paddle
    if not re.fullmatch(r"[1-9]\d*(\.\d+)+((a|b|rc|\.post|\.dev)\d+)*", version):
        raise UsageError(f"this needs the build that was run ({finding.provenance.title}): name it with --build")
    return version


def _tell_ending(reproducer: Reproducer, is_finding: bool) -> None:
    ending, result = reproducer.ending, reproducer.finding.result
    what = "test" if reproducer.is_test else "script"
    if not is_finding:
        say(f"apitest: note that {result.id} is not a finding, but {result.status}")
    if ending is None:
        say(f"The script was not run, as {reproducer.finding.provenance.title} is not installed here; see --build.")
    elif reproducer.has_failed or (ending.status and not is_finding):
        say(f"The {what} was run, and fails with status {ending.status}:\n{textwrap.indent(ending.output, '  ')}")
    elif is_finding:
        outcome = {None: "it did not finish", 0: "it exits 0"}.get(
            ending.status, f"it fails otherwise\n{ending.output}"
        )
        raise IncompleteError(f"the {what} was run, and does not show the finding on this build: {outcome}")
