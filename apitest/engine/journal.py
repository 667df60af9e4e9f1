"""The files through which a worker reports. Unlike a pipe, they can be read whatever state it died in."""

import mmap
import os
import pickle
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from apitest.results.result import Result
from apitest.status import Stage

_POSITION = struct.Struct("<qq")
_STAGES = list(Stage)
_STAGE_NUMBERS = {stage: number for number, stage in enumerate(_STAGES)}
_OUTPUT_TAIL_BYTES = 32_000


class Position(NamedTuple):
    # Counts the stages entered: a worker whose count stands still is stuck.
    steps: int
    stage: Stage


class Journal:
    """The coordinator's side."""

    def __init__(self, folder: Path) -> None:
        self.position_path, self.results_path, self.output_path = (
            folder / name for name in ("position", "results", "output")
        )

    def clear(self) -> None:
        self.results_path.write_bytes(b"")
        with open(os.open(self.position_path, os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(_POSITION.pack(0, 0))

    def position(self) -> Position:
        steps, stage = _POSITION.unpack(self.position_path.read_bytes())
        return Position(steps, _STAGES[stage])

    def results(self) -> list[Result | None]:
        """One for each job that was finished, in order; None where the variation did not apply."""
        results = []
        with self.results_path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:
                results.append(pickle.load(file))
        return results

    def last_output(self) -> str:
        """The end of what the worker printed during its latest job."""
        with suppress(FileNotFoundError), self.output_path.open("rb") as file:
            file.seek(max(0, self.output_path.stat().st_size - _OUTPUT_TAIL_BYTES))
            return file.read().decode(errors="replace")
        return ""


class JournalWriter:
    """The worker's side. It takes over standard output and standard error."""

    def __init__(self, journal: Journal) -> None:
        with journal.position_path.open("r+b") as file:
            self._position = mmap.mmap(file.fileno(), _POSITION.size)
        self._results = os.open(journal.results_path, os.O_WRONLY | os.O_APPEND)
        self._output = os.open(journal.output_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC)
        os.dup2(self._output, 1)
        os.dup2(self._output, 2)
        self._steps = 0

    def enter(self, stage: Stage) -> None:
        self._steps += 1
        _POSITION.pack_into(self._position, 0, self._steps, _STAGE_NUMBERS[stage])

    def finish_job(self, result: Result | None) -> None:
        record = pickle.dumps(result)
        if os.write(self._results, record) != len(record):
            raise OSError("no space is left for scratch files")
        self.enter(Stage.INPUTS)
        if os.lseek(self._output, 0, os.SEEK_END):
            os.ftruncate(self._output, 0)
