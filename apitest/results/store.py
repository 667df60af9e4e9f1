"""The run folder: one SQLite file. `docs/formats.md` describes it."""

import fcntl
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from apitest.errors import IncompleteError, UsageError
from apitest.results.provenance import Provenance
from apitest.results.result import Result
from apitest.status import Stage, Status

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x41504954

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE provenance (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE results (
    id TEXT PRIMARY KEY, "case" TEXT NOT NULL, api TEXT NOT NULL, mode TEXT NOT NULL, variation TEXT NOT NULL,
    status TEXT NOT NULL, stage TEXT NOT NULL, message TEXT NOT NULL, seconds REAL NOT NULL, detail TEXT NOT NULL,
    error REAL, inputs TEXT, outputs TEXT, sketch BLOB, returned TEXT, confirmed INTEGER NOT NULL, measures TEXT
);
COMMIT;
"""
_FIELDS = [field.name for field in fields(Result)]
_COLUMNS = ", ".join(f'"{name}"' for name in _FIELDS)
_INSERT = f"INSERT OR REPLACE INTO results (id, {_COLUMNS}) VALUES (?{', ?' * len(_FIELDS)})"
_plain_fields = attrgetter("id", *_FIELDS[:-1])


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._connection = connection

    @property
    def is_new(self) -> bool:
        return self._connection.execute("SELECT 1 FROM provenance").fetchone() is None

    @property
    def provenance(self) -> Provenance:
        stored = {key: json.loads(value) for key, value in self._execute("SELECT key, value FROM provenance")}
        return Provenance(**{field.name: stored[field.name] for field in fields(Provenance) if field.name in stored})

    def set_provenance(self, provenance: Provenance) -> None:
        rows = [(key, json.dumps(value)) for key, value in asdict(provenance).items()]
        self._write("INSERT OR REPLACE INTO provenance VALUES (?, ?)", rows)

    def add(self, results: Iterable[Result]) -> None:
        self._write(_INSERT, map(_as_row, results))

    def status_of(self, result_id: str) -> Status | None:
        row = self._connection.execute("SELECT status FROM results WHERE id = ?", (result_id,)).fetchone()
        return Status(row[0]) if row else None

    def get(self, result_id: str) -> Result | None:
        row = self._connection.execute(f"SELECT {_COLUMNS} FROM results WHERE id = ?", (result_id,)).fetchone()
        return _as_result(row) if row else None

    def results(self, statuses: Collection[Status] | None = None) -> Iterator[Result]:
        """In the order of their ids, which is the same for any order of work."""
        return (result for _, result in self.results_by_id(statuses))

    def results_by_id(self, statuses: Collection[Status] | None = None) -> Iterator[tuple[str, Result]]:
        where = "" if statuses is None else f"WHERE status IN ({', '.join('?' * len(statuses))})"
        for row in self._execute(f"SELECT id, {_COLUMNS} FROM results {where} ORDER BY id", list(statuses or ())):
            yield row[0], _as_result(row[1:])

    def counts(self) -> Counter[Status]:
        rows = self._execute("SELECT status, count(*) FROM results GROUP BY status")
        return Counter({Status(status): count for status, count in rows})

    def _execute(self, query: str, parameters: Iterable[Any] = ()) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close the cursor after its connection if the caller stops early.
            for row in self._connection.execute(query, tuple(parameters)):  # noqa: UP028
                yield row
        except sqlite3.DatabaseError as error:
            raise _unreadable(self.folder, error) from error

    def _write(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            with self._connection:
                self._connection.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise IncompleteError(f"cannot write to {self.folder / FILE_NAME}: {error}") from error


def _as_row(result: Result) -> tuple[Any, ...]:
    return (*_plain_fields(result), json.dumps(result.measures) if result.measures else None)


def _as_result(row: tuple[Any, ...]) -> Result:
    result = Result(*row)
    result.measures = row[-1] and json.loads(row[-1])
    result.status, result.stage, result.confirmed = Status(result.status), Stage(result.stage), bool(result.confirmed)
    return result


def _unreadable(folder: Path, error: Exception) -> UsageError:
    return UsageError(f"{folder / FILE_NAME} cannot be read; it may be damaged ({error})")


@contextmanager
def read_store(folder: Path) -> Iterator[Store]:
    if folder.name == FILE_NAME:
        folder = folder.parent
    if not (folder / FILE_NAME).is_file():
        cause = f"it has no {FILE_NAME}" if folder.exists() else "it does not exist"
        raise UsageError(f"{folder} is not a run folder: {cause}")
    with _connect(folder, create=False) as store:
        if store.is_new:
            raise UsageError(f"{folder} holds no run: the run ended before it began to check cases")
        yield store


@contextmanager
def write_store(folder: Path) -> Iterator[Store]:
    """Makes the folder if need be, and keeps other writers out of it."""
    with ExitStack() as cleanup:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
            cleanup.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{folder} is being written by another apitest") from None
        except OSError as error:
            raise UsageError(f"cannot use {folder} as a run folder: {error.strerror}") from None
        yield cleanup.enter_context(_connect(folder, create=True))


@contextmanager
def _connect(folder: Path, create: bool) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(folder / FILE_NAME, timeout=60)) as connection:
            if create and connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise UsageError(f"{folder / FILE_NAME} is not an apitest results file")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UsageError(f"{folder} is in format {version}, newer than this apitest reads; upgrade apitest")
            yield Store(folder, connection)
    except sqlite3.DatabaseError as error:
        raise _unreadable(folder, error) from error
