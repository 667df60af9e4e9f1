"""The trace file, which threads and processes share."""

import fcntl
import os
import sys
import threading
import weakref
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.core.program import Call, TensorSpec, map_leaves

# Labels and token ids differ at every step of training, and would otherwise make each step a new case.
_MOST_VALUE_VARIANTS = 3

_recorders: "weakref.WeakSet[Recorder]" = weakref.WeakSet()


class Recorder:
    """Each line is written at once, so whatever ends the program, the file holds every call that it began."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        # The lines of the file, and the calls that this process has met.
        self._seen: set[str] = set()
        self._met: set[str] = set()
        self._variants: Counter[str] = Counter()
        self._bytes_read = 0
        self._has_warned = False
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        _recorders.add(self)

    def add(self, case: Call) -> str | None:
        """Gives its text, the first time that this process keeps it."""
        text = format_case(case)
        if text in self._met:
            return None
        with self._lock:
            if any(tensor.values for tensor in case.tensors):
                form = format_case(map_leaves(case, _without_values))
                if self._variants[form] >= _MOST_VALUE_VARIANTS:
                    return None
                self._variants[form] += 1
            self._met.add(text)
            if not _reads_back(text):
                return None
            self.add_text(text)
        return text

    def add_text(self, text: str) -> None:
        with self._lock:
            if text not in self._seen:
                self._append(text)
                self._seen.add(text)

    def _append(self, text: str) -> None:
        try:
            with self._path.open("a+b") as file:
                fcntl.lockf(file, fcntl.LOCK_EX)
                file.seek(self._bytes_read)
                others = file.read()
                self._seen.update(others.decode(errors="replace").splitlines())
                if text not in self._seen:
                    file.write((b"" if others[-1:] in (b"", b"\n") else b"\n") + text.encode() + b"\n")
                self._bytes_read = file.tell()
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                print(f"apitest: the trace is incomplete: cannot write {self._path}: {error}", file=sys.stderr)


def _without_values(value: Any) -> Any:
    return replace(value, values=None) if isinstance(value, TensorSpec) else value


def _reads_back(text: str) -> bool:
    """Strings are not escaped, so some cannot be written."""
    try:
        return text.isprintable() and format_case(parse_case(text)) == text
    except ParseError:
        return False


def _renew_locks() -> None:
    # Another thread may have held one at the fork.
    for recorder in _recorders:
        recorder._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
