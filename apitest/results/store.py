"""The run folder: one SQLite file. `docs/formats.md` describes it."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, fields
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from apitest.errors import IncompleteError, UsageError
from apitest.folder_lock import locked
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
_STATUSES = {status.value: status for status in Status}
_STAGES = {stage.value: stage for stage in Stage}
_COMPARED = ("status", "stage", "inputs", "returned")
# Holds the index of three million ids, whose pages are visited at random.
_CACHE_KIB = 100_000
# A commit only appends to the log, which survives a kill. The disk is waited for when the log is folded in.
_WRITING = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 30000;"
_CANNOT_WRITE = ("disk is full", "disk I/O error", "readonly", "unable to open")


class Tally(NamedTuple):
    """One API's results of one status."""

    api: str
    status: Status
    results: int
    # How many have a digest of their outputs.
    digested: int
    seconds: float
    largest_error: float | None


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._connection = connection

    @property
    def is_new(self) -> bool:
        return self._connection.execute("SELECT 1 FROM provenance").fetchone() is None

    @property
    def provenance(self) -> Provenance:
        stored = dict(self._execute("SELECT key, value FROM provenance"))
        names = [field.name for field in fields(Provenance) if field.name in stored]
        try:
            return Provenance(**{name: json.loads(stored[name]) for name in names})
        except (TypeError, ValueError) as error:
            raise _unreadable(self.folder, error) from error

    def set_provenance(self, provenance: Provenance) -> None:
        rows = [(key, json.dumps(value)) for key, value in asdict(provenance).items()]
        self._write("INSERT OR REPLACE INTO provenance VALUES (?, ?)", rows)

    def add(self, results: Iterable[Result]) -> None:
        self._write(_INSERT, map(_as_row, results))

    def statuses_of(self, ids: Sequence[str]) -> dict[str, Status]:
        rows = self._execute(
            "SELECT id, status FROM results WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))]
        )
        return {result_id: self._status(status) for result_id, status in rows}

    def get(self, result_id: str) -> Result | None:
        rows = list(self._execute(f"SELECT {_COLUMNS} FROM results WHERE id = ?", [result_id]))
        return self._result(rows[0]) if rows else None

    def starting_with(self, prefix: str, most: int) -> list[Result]:
        """Up to `most` of the results whose ids start with these hex digits."""
        query = f"SELECT {_COLUMNS} FROM results WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        return [self._result(row) for row in self._execute(query, (prefix, f"{prefix}g", most))]

    def find(self, prefix: str) -> Result:
        """The one result whose id starts so."""
        found = self.starting_with(prefix.strip().lower(), 2) if prefix.strip() else []
        if len(found) != 1:
            cause = "several results whose ids start with" if found else "no result with the id"
            raise UsageError(f"{self.folder} has {cause} {prefix!r}")
        return found[0]

    def results(self, statuses: Collection[Status] | None = None) -> Iterator[Result]:
        """In the order of their ids, which is the same for any order of work."""
        return (result for _, result in self.results_by_id(statuses))

    def results_by_id(self, statuses: Collection[Status] | None = None) -> Iterator[tuple[str, Result]]:
        # `+id` sorts the chosen rows, where `id` would visit every row at random through the index.
        choice = "ORDER BY id" if statuses is None else f"WHERE status IN ({_marks(statuses)}) ORDER BY +id"
        for row in self._execute(f"SELECT id, {_COLUMNS} FROM results {choice}", statuses or ()):
            yield row[0], self._result(row[1:])

    def calls(self, shares: Mapping[str, float], statuses: Collection[Status]) -> Iterator[tuple[str, str, str, str]]:
        """The case, API, mode and variation of about that share of each API's results, in no order.

        Ids are hashes, so taking the lowest gives a fair sample, and always the same one.
        """
        limits = [(api, "g" if share >= 1 else f"{int(share * 2**64):016x}") for api, share in shares.items()]
        self._connection.execute("CREATE TEMP TABLE IF NOT EXISTS wanted (api TEXT PRIMARY KEY, below TEXT)")
        self._connection.execute("DELETE FROM wanted")
        self._write("INSERT INTO wanted VALUES (?, ?)", limits)
        query = f"""SELECT "case", api, mode, variation FROM results CROSS JOIN wanted USING (api)
            WHERE status IN ({_marks(statuses)}) AND +id < below"""
        return self._execute(query, statuses) if limits else iter(())

    def apis(self) -> list[str]:
        return [api for (api,) in self._execute("SELECT DISTINCT api FROM results")]

    def measures(self) -> Iterator[tuple[str, dict[str, float]]]:
        for api, measures in self._execute("SELECT api, measures FROM results WHERE measures IS NOT NULL"):
            yield api, json.loads(measures)

    def counts(self) -> Counter[Status]:
        rows = self._execute("SELECT status, count(*) FROM results GROUP BY status")
        return Counter({self._status(status): count for status, count in rows})

    def tallies(self) -> list[Tally]:
        query = "SELECT api, status, count(*), count(outputs), sum(seconds), max(error) FROM results GROUP BY 1, 2"
        return [Tally(api, self._status(status), *rest) for api, status, *rest in self._execute(query)]

    def differing_from(self, base: "Store", with_outputs: bool) -> Iterator[tuple[Result | None, Result | None]]:
        """Pairs of base's result and this store's, but for those in which no diff could see a change."""
        theirs, ours = (", ".join(f'{side}."{name}"' for name in _FIELDS) for side in "bh")
        differs = " OR ".join(f"b.{name} IS NOT h.{name}" for name in _COMPARED)
        if with_outputs:
            differs += " OR b.outputs IS NOT h.outputs OR b.measures IS NOT NULL OR h.measures IS NOT NULL"
        in_head = f"""SELECT {theirs}, {ours} FROM main.results h LEFT JOIN base.results b USING (id)
            WHERE {differs} ORDER BY +h.id"""
        in_base_alone = f"""SELECT {_COLUMNS} FROM base.results WHERE rowid IN (SELECT b.rowid FROM base.results b
            WHERE NOT EXISTS (SELECT 1 FROM main.results h WHERE h.id = b.id)) ORDER BY +id"""
        width = len(_FIELDS)
        try:
            with closing(sqlite3.connect(_address(self.folder), timeout=60, uri=True)) as both:
                both.execute("ATTACH ? AS base", [_address(base.folder)])
                both.execute(f"PRAGMA base.cache_size = -{_CACHE_KIB}")
                # One view of both, even if a run is still writing.
                both.execute("BEGIN")
                shared = both.execute("SELECT count(*) FROM main.results").fetchone()[0]
                for row in both.execute(in_head):
                    shared -= row[0] is None
                    yield None if row[0] is None else base._result(row[:width]), self._result(row[width:])
                if shared != both.execute("SELECT count(*) FROM base.results").fetchone()[0]:
                    for row in both.execute(in_base_alone):
                        yield base._result(row), None
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{base.folder} and {self.folder} cannot be read; one may be damaged ({error})") from error

    def _result(self, row: tuple[Any, ...]) -> Result:
        result = Result(*row)
        try:
            result.measures = row[-1] and json.loads(row[-1])
            result.status, result.stage = _STATUSES[result.status], _STAGES[result.stage]
        except (KeyError, ValueError) as error:
            raise _unreadable(self.folder, error) from error
        result.confirmed = bool(result.confirmed)
        return result

    def _status(self, name: str) -> Status:
        if name not in _STATUSES:
            raise _unreadable(self.folder, ValueError(f"it holds the status {name!r}"))
        return _STATUSES[name]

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
            raise _unwritable(self.folder, error) from error


def _as_row(result: Result) -> tuple[Any, ...]:
    return (*_plain_fields(result), json.dumps(result.measures) if result.measures else None)


def _marks(values: Collection[Any]) -> str:
    return ", ".join("?" * len(values))


def _unwritable(folder: Path, error: Exception) -> IncompleteError:
    return IncompleteError(f"cannot write to {folder / FILE_NAME}: {error}")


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
            cleanup.enter_context(locked(folder))
        except BlockingIOError:
            raise UsageError(f"{folder} is being written by another apitest") from None
        except OSError as error:
            raise UsageError(f"cannot use {folder} as a run folder: {error.strerror}") from None
        yield cleanup.enter_context(_connect(folder, create=True))


def _address(folder: Path) -> str:
    """A file that was last closed in WAL mode has no log, and in a read-only place SQLite could not make one."""
    is_sealed = not os.access(folder, os.W_OK) and not (folder / f"{FILE_NAME}-wal").exists()
    return (folder / FILE_NAME).absolute().as_uri() + "?immutable=1" * is_sealed


@contextmanager
def _connect(folder: Path, create: bool) -> Iterator[Store]:
    with ExitStack() as cleanup:
        try:
            connection = cleanup.enter_context(closing(sqlite3.connect(_address(folder), timeout=60, uri=True)))
            if create and connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise UsageError(f"{folder / FILE_NAME} is not an apitest results file")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UsageError(f"{folder} is in format {version}, newer than this apitest reads; upgrade apitest")
            if create:
                cleanup.callback(_fold_log_in, connection)
                connection.executescript(f"{_WRITING} PRAGMA cache_size = -{_CACHE_KIB};")
            yield Store(folder, connection)
        except sqlite3.DatabaseError as error:
            cannot_write = create and any(cause in str(error) for cause in _CANNOT_WRITE)
            raise (_unwritable if cannot_write else _unreadable)(folder, error) from error


def _fold_log_in(connection: sqlite3.Connection) -> None:
    """Leaves one ordinary file. If a reader is still there, the last to close folds the log in."""
    with suppress(sqlite3.DatabaseError):
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
