"""The run behind `apitest engine`: a log folder says what is left to do, and takes the results."""

import codecs
import csv
import itertools
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from apitest.cases.line_sets import LineLog, survey
from apitest.cases.sources import BadLine, CaseFile, numbered_lines, open_sources, read_line, source_names
from apitest.compat.log_folder import (
    CHECKPOINT,
    CLASSES,
    RENAMED,
    LogFolder,
    cases_in,
    cases_in_line,
    class_file,
    class_files,
    is_log_folder,
    open_log_folder,
    text_of,
)
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.core.program import Program
from apitest.core.result import Result, result_id
from apitest.core.status import FINDINGS, Status
from apitest.engine.planner import Selection
from apitest.engine.run import Workload, run_cases
from apitest.report.progress import RunProgress
from apitest.report.terminal import make_console, print_account
from apitest.results.known import Acceptance, Known, load_known
from apitest.results.provenance import Provenance
from apitest.results.requests import Request
from apitest.results.run import Run
from apitest.results.store import Store, write_store
from apitest.system.messages import say
from apitest.system.writing import replacing
from apitest.workflows.run_options import RunOptions, comma_list

_MOST_SCRIPTS_FOR_AN_API = 20
_NOTHING_LEFT = f"no case was run: {CHECKPOINT} already lists them all, or --retest found none"


class _FirstFinding(Exception):
    pass


class _Run:
    """Feeds the engine with the lines that are left, and is told its results as a `Progress`."""

    def __init__(self, flags: Namespace, log: LogFolder, progress: RunProgress, known: Known) -> None:
        self._flags, self._log, self._progress, self._known = flags, log, progress, known
        # Once the build is known, the entries of known.yaml that apply to it.
        self.acceptance = Acceptance([])
        # The cases under way, each with its spellings in the input.
        self._waiting: dict[str, list[str]] = {}
        self._retested: set[str] = set()
        self.skipped = self.findings = 0

    def entries(
        self, lines: Iterator[tuple[str, str]], is_repeated: bool
    ) -> Iterator[tuple[Program | BadLine, list[str]]]:
        """With `is_repeated`, the checkpoint is not consulted."""
        for line, origin in lines:
            found = list(read_line(line, origin))
            for entry in found:
                case = text_of(entry)
                spelling = line.lstrip("\ufeff").strip() if len(found) == 1 else case
                if case in self._waiting:
                    if spelling not in self._waiting[case]:
                        self._waiting[case].append(spelling)
                    self.skipped += 1
                elif case in self._retested or (not is_repeated and self._log.is_checkpointed(case)):
                    self.skipped += 1
                else:
                    self._waiting[case] = [spelling]
                    if is_repeated:
                        self._retested.add(case)
                    yield entry, ["plain"]

    def start(self, provenance: Provenance, total: int) -> None:
        self.acceptance = self._known.on(provenance)
        self._progress.start(provenance, total)

    def advance(self, results: list[Result], ran: int, passed_over: int) -> None:
        self._record(results)
        self._progress.advance(results, ran, passed_over + self.skipped)
        if self.findings and self._flags.exit_on_error:
            raise _FirstFinding

    def finish(self, store: Store) -> None:
        """Some results need no worker, and go straight to the store."""
        self._record(
            [result for case in self._waiting if (result := store.get(result_id(case, self._flags.mode, "plain")))]
        )

    def _record(self, results: list[Result]) -> None:
        self._log.add((result, self._waiting.pop(result.case, [result.case])) for result in results)
        self.findings += sum(map(self.acceptance.is_open, results))


def run_with_logs(flags: Namespace, chosen: RunOptions, sources: list[str]) -> Exit:
    with ExitStack() as cleanup:
        files = cleanup.enter_context(open_sources(sources))
        is_single = bool(flags.api_config)
        known = load_known(chosen.known)
        names = comma_list("--retest", flags.retest, (*CLASSES, *RENAMED)) if flags.retest else ()
        if names and not is_log_folder(flags.log_dir):
            raise UsageError(f"--retest needs the result files of an earlier run, and {flags.log_dir} has none")
        log = cleanup.enter_context(open_log_folder(flags.log_dir))
        if is_single or names:
            lines = [(flags.api_config, "--api_config")] if is_single else _to_retest(log.folder, names, files)
            source, (asked, expected) = iter(lines), survey(lines)
        else:
            source, (asked, expected) = numbered_lines(files), survey(numbered_lines(files))
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) if is_single else _run_folder(log, chosen)
        store = cleanup.enter_context(write_store(folder))
        # The checkpoint alone says what is done, since users edit it.
        selection = Selection(
            retest=frozenset(Status),
            max_elements=chosen.max_elements,
            timeout=chosen.timeout,
            has_sources=not names,
            skip=known.skips(),
        )
        progress = RunProgress(quiet=is_single or flags.show_runtime_status is False)
        run, read = _Run(flags, log, progress, known), LineLog()
        entries = run.entries(read.noting(source), is_repeated=is_single or bool(names))
        # A retest owes no line: it rewrites the files that it reads, and so cannot be repeated as it was.
        request = Request(chosen.mode, ("plain",), ", ".join(source_names(files)), b"" if names else asked)
        work = Workload(entries, expected, [request], read)
        try:
            with progress:
                run_cases(work, store, chosen.settings(is_single), selection, chosen.capacity(), run)
            run.finish(store)
        except _FirstFinding:
            say("apitest: stopped after a finding, as --exit_on_error asks")
        except KeyboardInterrupt:
            raise IncompleteError(f"interrupted; the same command resumes from {CHECKPOINT}") from None
        except UsageError as error:
            advice = f"Choose another --log_dir, or remove its {CHECKPOINT} to start again."
            raise UsageError(str(error).replace("Choose another --out.", advice)) from None
        _write_extras(flags, store, log.folder)
        for result in store.results() if is_single else ():
            print_account(make_console(), result, run.acceptance.entry_for(result))
        _print_counts(log, run, None if is_single else folder)
        if run.findings and flags.exit_on_error:
            return Exit.FINDINGS
        stored = Run(store, known)
        if stored.unfinished:
            raise IncompleteError(f"in {folder}, {stored.unfinished}; run that again to finish it")
        if set(stored.counts) == {Status.PARSE_ERROR} and log.counts:
            raise UsageError("no line could be read as a case")
        if stored.unchecked:
            raise IncompleteError(stored.unchecked[chosen.mode] if stored.counts else _NOTHING_LEFT)
        has_findings = run.findings or (not names and any(map(run.acceptance.is_open, store.results(FINDINGS))))
        return Exit.FINDINGS if has_findings else Exit.CLEAN


def _to_retest(folder: Path, names: tuple[str, ...], files: list[CaseFile]) -> list[tuple[str, str]]:
    """Read beforehand, since the run adds to these files. Case files, if there are any, narrow the choice."""
    wanted = {RENAMED.get(name, name) for name in names}
    listed = [CaseFile(path, str(path), "") for name, path in class_files(folder) if name in wanted]
    lines = list(numbered_lines(listed))
    if files:
        given = {case for file in files for case in cases_in(file.path)}
        lines = [(line, origin) for line, origin in lines if given.intersection(cases_in_line(line))]
    return lines


def _run_folder(log: LogFolder, chosen: RunOptions) -> Path:
    """Without a checkpoint the run starts anew, and an earlier one is put aside."""
    folder = log.folder / f"apitest-{chosen.mode}"
    if folder.exists() and not log.has_checkpoint:
        names = (folder.with_name(f"{folder.name}.{number}") for number in itertools.count(1))
        say(f"apitest: the earlier run is now in {folder.rename(next(name for name in names if not name.exists()))}")
    return folder


def _write_extras(flags: Namespace, store: Store, folder: Path) -> None:
    if flags.test_tol or flags.mode == "performance":
        _write_measures(store, folder / ("performance.csv" if flags.mode == "performance" else "tol.csv"))
    if flags.generate_failed_tests:
        from apitest.workflows.repro.reproduce import write_folder

        count = write_folder(store, folder / "failed_tests", _MOST_SCRIPTS_FOR_AN_API, say)
        say(f"apitest: {count:,} scripts are in {folder / 'failed_tests'}")


def _write_measures(store: Store, path: Path) -> None:
    """Only cases that parse have measures, and those begin with a name, so no cell is a formula."""
    times = ("forward", "backward", "torch_forward", "torch_backward") if path.stem == "performance" else ()
    with replacing(path) as file:
        rows = csv.writer(codecs.getwriter("utf-8")(file))
        rows.writerow(["case", "status", *(times or ["relative_error"])])
        for result in store.results():
            values = [(result.measures or {}).get(name) for name in times] or [result.error]
            if any(value is not None for value in values):
                rows.writerow([result.case, result.status, *values])


def _print_counts(log: LogFolder, run: _Run, folder: Path | None) -> None:
    console = make_console()
    skipped = f"; {run.skipped:,} left out, as repeats or as already in {CHECKPOINT}" if run.skipped else ""
    console.print(f"{log.counts.total():,} {'case' if log.counts.total() == 1 else 'cases'} run{skipped}")
    for name, count in log.counts.most_common():
        console.print(f"{count:>9,}  {class_file(log.folder, name)}")
    if folder:
        console.print(f"Run folder, for apitest report and repro: {folder}")
