"""What a trace keeps beside its case file, in the folder `FILE.trace`. None of it is part of a case's id.

cases/KEY/steps.json   where each step came from, and the files of the case's values
values/DIGEST.npy      the user's inputs and weights, each once
counts.jsonl           how often each case ran, and what was skipped
other.cases            calls that belong to no program, such as those of initialisers
"""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from apitest.core.errors import UsageError
from apitest.core.program import Program, TensorSpec, find_all
from apitest.system.writing import replacing

VERSION = 1
_VALUE_FILE = re.compile(r"[0-9a-f]{32}\.npy")
_LARGEST_RECORDING = 2**26


class DamagedTrace(UsageError):
    """The message names the file."""


class Origin(NamedTuple):
    """Where the traced program made a call. `layer` is a path such as `ResNet.layer1.0.conv1`, or empty."""

    file: str
    line: int
    layer: str = ""

    @property
    def source(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Recording:
    """Of one case. Its keys are the names of steps, so it also fits any program that is cut from that case."""

    # A step without a name goes by its position, as a string.
    origins: Mapping[str, Origin] = field(default_factory=dict)
    # By `input_keys`.
    values: Mapping[str, Path] = field(default_factory=dict)
    # What the model calls its weights, such as `conv1.weight`.
    labels: Mapping[str, str] = field(default_factory=dict)
    # The inputs for which the traced program could take no gradient, and so none is checked.
    stopped: frozenset[str] = frozenset()


class Skipped(NamedTuple):
    name: str
    why: str


def input_keys(case: Program) -> list[str]:
    """For each of the case's tensors, the name of the step that it is, or else its position among them."""
    keys: dict[str, None] = {}
    for name, value in case.steps:
        for tensor in find_all(value, TensorSpec):
            keys[name if name and tensor is value and name not in keys else str(len(keys))] = None
    return list(keys)


def key_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class TraceFolder:
    path: Path

    @classmethod
    def beside(cls, case_file: Path) -> "TraceFolder":
        return cls(case_file.absolute().with_name(f"{case_file.name}.trace"))

    @property
    def values(self) -> Path:
        return self.path / "values"

    @property
    def other_cases(self) -> Path:
        """A case file. Its name keeps it out of a run of the folder that holds the trace."""
        return self.path / "other.cases"

    def recording(self, text: str) -> Recording | None:
        """For a case's canonical text. Raises `DamagedTrace`."""
        file = self._file_of(text)
        if not file.parent.is_dir():
            return None
        if not file.is_file() or file.stat().st_size > _LARGEST_RECORDING:
            raise DamagedTrace(f"{file} is missing or damaged; trace the program again")
        try:
            stored = _of_this_version(json.loads(file.read_bytes()), file)
            if not all(map(_VALUE_FILE.fullmatch, stored["values"].values())):
                raise ValueError("it names a file that is no recorded value")
            return Recording(
                {key: Origin(str(name), int(line), str(layer)) for key, (name, line, layer) in stored["steps"].items()},
                {key: self.values / name for key, name in stored["values"].items()},
                {key: str(label) for key, label in stored["labels"].items()},
                frozenset(stored.get("stopped", ())),
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            raise DamagedTrace(f"{file} is damaged ({error}); trace the program again") from None

    def add(self, text: str, recording: Recording) -> None:
        """Its values must lie in this folder already: see `ValueStore`."""
        values = {key: path.name for key, path in recording.values.items()}
        stored = {"version": VERSION, "steps": recording.origins, "values": values, "labels": recording.labels}
        with replacing(self._file_of(text)) as file:
            file.write(json.dumps(stored | {"stopped": sorted(recording.stopped)}).encode())

    def values_digest(self) -> str:
        """Changes when a case gets other values. Empty if none was ever recorded."""
        if not self.values.is_dir():
            return ""
        digest = hashlib.sha256()
        for file in sorted(self.path.glob("cases/*/steps.json")):
            with suppress(OSError):
                digest.update(
                    " ".join(_VALUE_FILE.findall(file.read_text("latin-1") if file.is_file() else "")).encode()
                )
        return digest.hexdigest()[:16]

    def count(self, cases: Mapping[str, int], skipped: Mapping[Skipped, int]) -> None:
        """Adds to the counts, which several processes may do at once. `cases` goes by `key_of`."""
        rows: list[dict[str, Any]] = [{"case": key, "times": times} for key, times in cases.items()]
        rows += [{"skipped": name, "why": why, "times": times} for (name, why), times in skipped.items()]
        if rows:
            self.path.mkdir(parents=True, exist_ok=True)
            with (self.path / "counts.jsonl").open("ab", buffering=0) as file:
                file.write("".join(json.dumps({"version": VERSION, **row}) + "\n" for row in rows).encode())

    def times(self) -> Counter[str]:
        """How often the traced programs ran each case, by `key_of` its text."""
        counts: Counter[str] = Counter()
        for row in self._counts("case"):
            counts[str(row["case"])] += row["times"]
        return counts

    def skipped(self) -> Counter[Skipped]:
        counts: Counter[Skipped] = Counter()
        for row in self._counts("skipped"):
            counts[Skipped(str(row["skipped"]), str(row.get("why")))] += row["times"]
        return counts

    def _counts(self, kind: str) -> Iterator[dict[str, Any]]:
        file = self.path / "counts.jsonl"
        for line in file.read_bytes().splitlines() if file.is_file() else ():
            # A killed process may have left half a line.
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                if kind in (row := _of_this_version(json.loads(line), file)) and type(row["times"]) is int:
                    yield row

    def _file_of(self, text: str) -> Path:
        # The folder shows that there was a recording, if its file is lost.
        return self.path / "cases" / key_of(text) / "steps.json"


def _of_this_version(stored: Any, file: Path) -> dict[str, Any]:
    if stored["version"] != VERSION:
        raise DamagedTrace(f"{file} has format {str(stored['version'])[:20]}, and this apitest reads format {VERSION}")
    return dict(stored)


def folders_beside(case_files: Iterable[Path]) -> list[TraceFolder]:
    folders = dict.fromkeys(TraceFolder.beside(Path(os.path.realpath(file))) for file in case_files)
    return [folder for folder in folders if os.path.isdir(folder.path)]


def find_recording(folders: Iterable[str], text: str) -> Recording | None:
    """`folders` is `Settings.traces` or `Provenance.traces`. The first that knows the case counts."""
    return next(filter(None, (TraceFolder(Path(folder)).recording(text) for folder in folders)), None)
