"""Adding results to a PaddleAPITest log folder as they come."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xxhash

from apitest.cases.editing import lines_of, save_lines
from apitest.compat.class_files import CHECKPOINT, cases_in, cases_in_line, class_file, class_files, class_of
from apitest.core.errors import UsageError
from apitest.core.result import Result
from apitest.system.folder_lock import locked
from apitest.system.writing import naming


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
