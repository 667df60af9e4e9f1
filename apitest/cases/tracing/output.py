"""All that a trace writes: the case file, and the folder beside it."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.cases.recorded_values import ValueStore
from apitest.cases.recordings import DamagedTrace, Recording, Skipped, TraceFolder, key_of
from apitest.cases.tracing.options import TraceOptions
from apitest.cases.tracing.recorder import Recorder

_LAST_CALL = "last-call-"
OVER_BUDGET = Skipped("tensors", "the budget for values is used up, so theirs will be drawn")


class Output:
    """The first of anything is written at once. Repeats are counted, and written by `save_counts`."""

    def __init__(self, path: Path, options: TraceOptions, scratch: Path) -> None:
        self.options, self._scratch = options, scratch
        self.cases = Recorder(path)
        self.folder = TraceFolder.beside(Path(os.path.realpath(path)))
        self._counts_in = counts_folder(path, options, scratch)
        self._store = ValueStore(self.folder, options.budget)
        self._times: Counter[str] = Counter()
        self._skipped: Counter[Skipped] = Counter()
        self._has_warned = False

    @cached_property
    def other_cases(self) -> Recorder:
        return Recorder(self.folder.other_cases)

    def note_last_call(self, text: str) -> None:
        """A program is written only when it ends. If a new step kills the process first, this much is left."""
        with suppress(OSError):
            descriptor = os.open(f"{self._scratch}/{_LAST_CALL}{os.getpid()}", os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, f"{text}\n".encode())
            finally:
                os.close(descriptor)

    def keep_value(self, array: Any) -> Path | None:
        with self._writing():
            if path := self._store.add(array):
                return path
            self.skip(*OVER_BUDGET)
        return None

    def keep_recording(self, text: str, recording: Recording) -> None:
        """It replaces an earlier trace's, but keeps its values if it has none, and every gradient that it took."""
        with self._writing():
            try:
                earlier = self.folder.recording(text)
            except DamagedTrace:
                earlier = None
            if earlier is not None:
                values, stopped = recording.values or earlier.values, recording.stopped & earlier.stopped
                recording = replace(recording, values=values, stopped=stopped)
            self.folder.add(text, recording)

    def count(self, text: str) -> str:
        """Gives the key by which to count its repeats."""
        key = key_of(text)
        self.repeat(key)
        return key

    def repeat(self, key: str) -> None:
        if key in self._times:
            self._times[key] += 1
            return
        self._times[key] = 0
        with self._writing():
            self._counts_in.count({key: 1}, {})

    def skip(self, name: str, why: str) -> None:
        if (skipped := Skipped(name, why)) in self._skipped:
            self._skipped[skipped] += 1
            return
        self._skipped[skipped] = 0
        with self._writing():
            self._counts_in.count({}, {skipped: 1})

    def save_counts(self) -> None:
        times, skipped = +self._times, +self._skipped
        self.forget_counts()
        with suppress(OSError):
            (self._scratch / f"{_LAST_CALL}{os.getpid()}").unlink()
        with self._writing():
            self._counts_in.count(times, skipped)

    def forget_counts(self) -> None:
        self._times, self._skipped = Counter(), Counter()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                print(f"apitest: the trace is incomplete: cannot write in {self.folder.path}: {error}", file=sys.stderr)


def keep_last_calls(path: Path, scratch: Path) -> None:
    """Of the processes that were killed."""
    for file in sorted(scratch.glob(f"{_LAST_CALL}*")):
        with suppress(ParseError):
            Recorder(path).add_text(format_case(parse_case(file.read_text(errors="replace").partition("\n")[0])))


def counts_folder(path: Path, options: TraceOptions, scratch: Path) -> TraceFolder:
    """A trace of calls alone leaves nothing beside its file."""
    is_kept = options.programs or options.values
    return TraceFolder.beside(Path(os.path.realpath(path))) if is_kept else TraceFolder(scratch / "counts")
