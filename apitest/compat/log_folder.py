"""PaddleAPITest's log folder. It is written with that tool's file names of December 2025, and read with any."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import xxhash

from apitest.cases.editing import lines_of, save_lines
from apitest.cases.printer import format_case
from apitest.cases.sources import BadLine, read_line
from apitest.core.errors import UsageError
from apitest.core.program import Program
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result, result_id
from apitest.core.status import FINDINGS, Status
from apitest.results.provenance import Provenance
from apitest.results.store import FILE_NAME, Store, read_store, write_store
from apitest.system.folder_lock import locked
from apitest.system.text_files import read_lines
from apitest.system.writing import naming, write_together

CHECKPOINT = "checkpoint.txt"
# For each class, the statuses that go into it, the likeliest first. A case in two classes counts as the earlier.
CLASSES = {
    "crash": (Status.CRASH,),
    "cuda_error": (Status.CRASH,),
    "timeout": (Status.TIMEOUT,),
    "accuracy_error": (Status.MISMATCH, Status.IMPRECISE),
    "paddle_error": (Status.PADDLE_ERROR,),
    "oom": (Status.OOM,),
    "torch_error": (Status.REFERENCE_ERROR,),
    "numpy_error": (Status.INPUT_ERROR, Status.PARSE_ERROR),
    "paddle_to_torch_failed": (Status.NO_REFERENCE,),
    "pass": (Status.PASS,),
    "skip": (Status.SKIPPED, Status.UNSUPPORTED, Status.INVALID, Status.TOO_BIG, Status.FLAKY),
}
# That tool's names of 2026.
RENAMED = {
    "paddle_accuracy": "accuracy_error",
    "paddle_crash": "crash",
    "paddle_cuda": "cuda_error",
    "config_input": "numpy_error",
    "config_parse": "numpy_error",
    "config_convert": "paddle_to_torch_failed",
}
# A log folder does not say what produced it.
_UNKNOWN_BUILD = Provenance("of unknown version", "logs", None, "", "", "", "", "", flags={}, seed=0)
_CLASS_OF = {status: name for name, statuses in reversed(CLASSES.items()) for status in statuses}


def class_of(result: Result) -> str:
    said = result.reason.text.lower() if result.reason else ""
    is_cuda_error = result.status in (Status.CRASH, Status.PADDLE_ERROR) and "cuda error" in said
    return "cuda_error" if is_cuda_error else _CLASS_OF[result.status]


def class_file(folder: Path, name: str) -> Path:
    return folder / f"api_config_{name}.txt"


def class_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Those that exist, in either naming, each with its class."""
    for name in CLASSES:
        for spelling in (name, *(new for new, old in RENAMED.items() if old == name)):
            if class_file(folder, spelling).is_file():
                yield name, class_file(folder, spelling)


def text_of(entry: Program | BadLine) -> str:
    """As results name it, however its line spells it."""
    return entry.text if isinstance(entry, BadLine) else format_case(entry)


def cases_in_line(line: str) -> list[str]:
    return list(map(text_of, read_line(line, "")))


def cases_in(path: Path) -> Iterator[str]:
    for line in read_lines(path, str(path)) if path.is_file() else ():
        yield from cases_in_line(line)


def write_class_files(results: Iterable[Result], folder: Path) -> None:
    """That tool has one class for each case, so a finding in any variation speaks for it."""
    classes: dict[str, tuple[str, bool]] = {}
    for result in results:
        earlier, is_finding = classes.get(result.case), result.status in FINDINGS
        if earlier is None or is_finding or (not earlier[1] and result.variation == "plain"):
            classes[result.case] = class_of(result), is_finding
    cases: dict[str, list[str]] = defaultdict(list)
    for case, (name, _) in classes.items():
        cases[name].append(case)
    files = {class_file(folder, name): _as_lines(cases[name]) for name in CLASSES}
    write_together({folder / CHECKPOINT: _as_lines(classes), **files})


def _as_lines(cases: Iterable[str]) -> bytes:
    return "".join(f"{case}\n" for case in sorted(cases)).encode()


def is_log_folder(folder: Path) -> bool:
    return not (folder / FILE_NAME).exists() and ((folder / CHECKPOINT).is_file() or any(class_files(folder)))


@contextmanager
def as_run_folders(base: Path, head: Path) -> Iterator[tuple[Path, Path]]:
    """Two run folders. A log folder becomes a scratch run, and a run beside one keeps only what a log can hold."""
    if not (is_log_folder(base) or is_log_folder(head)):
        yield base, head
        return
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="apitest-")))
        run = next((cleanup.enter_context(read_store(side)) for side in (base, head) if not is_log_folder(side)), None)
        mode = _mode_of(run) if run else "accuracy"
        folders = []
        for name, side in (("base", base), ("head", head)):
            folders.append(scratch / name)
            if is_log_folder(side):
                _import(side, folders[-1], mode, run)
            elif run and any(result.mode != mode or result.variation != "plain" for result in run.results()):
                with write_store(folders[-1]) as store:
                    parts = {part: done for part, done in run.provenance.parts.items() if part.split()[0] == mode}
                    owed = {part: sources for part, sources in run.provenance.owed.items() if part in parts}
                    store.set_provenance(replace(run.provenance, parts=parts, owed=owed))
                    store.add(item for item in run.results() if (item.mode, item.variation) == (mode, "plain"))
            else:
                folders[-1] = side
        yield folders[0], folders[1]


def _mode_of(run: Store) -> str:
    modes = run.provenance.modes
    if len(modes) != 1 and "accuracy" not in modes:
        raise UsageError(f"a log folder holds one mode, and {run.folder} has several ({', '.join(modes)})")
    return modes[0] if len(modes) == 1 else "accuracy"


def _import(folder: Path, out: Path, mode: str, other: Store | None) -> None:
    """A class can stand for several statuses. The other side's is taken if it fits, as that is then no change."""

    def results(name: str, path: Path) -> Iterator[Result]:
        for case in cases_in(path):
            theirs = other.get(result_id(case, mode, "plain")) if other else None
            status = theirs.status if theirs and class_of(theirs) == name else CLASSES[name][0]
            if path == class_file(folder, "config_parse"):
                status = Status.PARSE_ERROR
            reason = None if status is Status.PASS else Reason(Kind.ERROR, f"listed in {path.name}")
            yield Result(case, _api_of(case), mode, "plain", status, reason=reason, confirmed=True)

    with write_store(out) as store:
        device = other.provenance.device if other else "an unknown device"
        store.set_provenance(replace(_UNKNOWN_BUILD, device=device, parts={mode: True}))
        for name, path in reversed(list(class_files(folder))):
            store.add(results(name, path))
        if not store.counts():
            raise UsageError(f"{folder} looks like a log folder of PaddleAPITest, but its result files list no case")


def _api_of(case: str) -> str:
    entry = next(read_line(case, ""), None)
    return entry.api if isinstance(entry, Program) else case.partition("(")[0][:100]


def _key(case: str) -> int:
    """A checkpoint may hold millions of cases."""
    return xxhash.xxh3_64_intdigest(case.encode(errors="replace"))


class LogFolder:
    """A case enters the checkpoint only after its result file, so an interruption loses none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts: Counter[str] = Counter()
        self._checkpointed = set(map(_key, cases_in(folder / CHECKPOINT)))
        self._listed = {_key(case) for _, path in class_files(folder) for case in cases_in(path)}
        # For each case that an earlier run listed too, the file in which it now belongs.
        self._moved: dict[int, Path] = {}

    @property
    def has_checkpoint(self) -> bool:
        return bool(self._checkpointed)

    def is_checkpointed(self, case: str) -> bool:
        return _key(case) in self._checkpointed

    def add(self, results: Iterable[tuple[Result, list[str]]]) -> None:
        """Each result comes with its case as the user's files spell it, which is what scripts look for."""
        lines: dict[Path, list[str]] = defaultdict(list)
        started = []
        for result, spellings in results:
            key, name = _key(result.case), class_of(result)
            self.counts[name] += 1
            lines[class_file(self.folder, name)] += spellings
            if key in self._listed:
                self._moved[key] = class_file(self.folder, name)
            if key not in self._checkpointed:
                self._checkpointed.add(key)
                started += spellings
        for path, new_lines in (*lines.items(), (self.folder / CHECKPOINT, started)):
            _append(path, new_lines)

    def tidy(self) -> None:
        """Leaves each case that was run again in its new class alone, and once."""
        for _, path in class_files(self.folder) if self._moved else ():
            lines = lines_of(path)
            kept = list(dict.fromkeys(part for line in lines for part in self._staying(line, path)))
            if kept != lines:
                save_lines(path, kept)

    def _staying(self, line: str, path: Path) -> list[str]:
        cases = cases_in_line(line.encode(errors="surrogateescape").decode(errors="replace"))
        staying = [case for case in cases if self._moved.get(_key(case), path) == path]
        return [line] if staying == cases else staying


def _append(path: Path, lines: list[str]) -> None:
    with naming(path), path.open("ab+") as file:
        # A run that was killed may have left half a line.
        is_mid_line = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        if lines:
            text = "".join(f"{line}\n" for line in lines)
            file.write((f"\n{text}" if is_mid_line else text).encode(errors="replace"))


@contextmanager
def open_log_folder(folder: Path) -> Iterator[LogFolder]:
    """Makes the folder if need be, and keeps other writers out of it."""
    with ExitStack() as cleanup:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            cleanup.enter_context(locked(folder))
        except BlockingIOError:
            raise UsageError(f"{folder} is being written by another apitest; give each run its own --log_dir") from None
        except OSError as error:
            raise UsageError(f"cannot use {folder} as --log_dir: {error.strerror}") from None
        log = LogFolder(folder)
        cleanup.callback(log.tidy)
        yield log
