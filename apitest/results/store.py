"""The run folder: one SQLite file. `docs/formats.md` describes it."""

import json
import os
import sqlite3
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from apitest.core.errors import IncompleteError, UsageError
from apitest.core.result import Result
from apitest.core.status import Status
from apitest.results import schema
from apitest.results.provenance import Provenance, mode_of
from apitest.results.requests import Request, settled, unrecorded
from apitest.results.schema import FORMAT_VERSION
from apitest.system.folder_lock import locked

FILE_NAME = "results.sqlite"

_INSERT = f"""INSERT OR REPLACE INTO results ({schema.columns(FORMAT_VERSION)}, id)
    VALUES (?{", ?" * len(schema.FIELDS)})"""
_COMPARED = ("status", "stage", "inputs", "returned", "faults")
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
    # How many have outputs, and how many of those have a digest of every value.
    with_outputs: int
    digested: int
    seconds: float
    largest_error: float | None


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection, version: int) -> None:
        self.folder = folder
        # The format of the file. The first write brings it up to date.
        self.version = version
        self._connection = connection

    @property
    def _columns(self) -> str:
        return schema.columns(self.version)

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

    def requests(self) -> list[Request]:
        requests = []
        if self.version > 1:
            line_sets = dict(self._execute("SELECT id, hashes FROM line_sets"))
            for text, line_set in self._execute("SELECT request, line_set FROM requests ORDER BY rowid"):
                try:
                    facts = json.loads(text)
                    facts |= {name: tuple(facts[name]) for name in ("variations", "last_ids")}
                    requests.append(Request(**facts | {"lines": None if line_set is None else line_sets[line_set]}))
                except (KeyError, TypeError, ValueError) as error:
                    raise _unreadable(self.folder, error) from error
        parts, asked = {} if self.is_new else self.provenance.parts, {request.part for request in requests}
        for part in (part for part, is_finished in parts.items() if not is_finished and part not in asked):
            last = self._execute("SELECT id FROM results WHERE mode = ? ORDER BY rowid DESC LIMIT 100", [mode_of(part)])
            requests.append(unrecorded(part, (result_id for (result_id,) in last)))
        return requests

    def set_requests(self, provenance: Provenance, requests: Sequence[Request]) -> Provenance:
        """Stores both, and gives the provenance with the state in which the requests leave its parts."""
        provenance = settled(provenance, requests)
        # Shards and modes share their lines, which can take megabytes.
        line_sets = dict.fromkeys(request.lines for request in requests if request.lines is not None)
        numbers: dict[bytes | None, int] = {lines: number for number, lines in enumerate(line_sets)}
        rows = [(json.dumps(vars(request) | {"lines": None}), numbers.get(request.lines)) for request in requests]
        with self.transaction():
            self._connection.execute("DELETE FROM requests")
            self._connection.execute("DELETE FROM line_sets")
            self._write("INSERT INTO line_sets VALUES (?, ?)", enumerate(line_sets))
            self._write("INSERT INTO requests VALUES (?, ?)", rows)
            self.set_provenance(provenance)
        return provenance

    def add(self, results: Iterable[Result]) -> None:
        self._write(_INSERT, map(schema.as_row, results))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written within it is kept, or nothing."""
        if self._connection.in_transaction:
            yield
            return
        try:
            _upgrade(self._connection, self.version)
            self.version = FORMAT_VERSION
            with self._connection:
                self._connection.execute("BEGIN")
                yield
        except sqlite3.OperationalError as error:
            raise _unwritable(self.folder, error) from error

    def check(self) -> None:
        """Reads the whole file, so that damage shows before anything is built on it."""
        (verdict,) = next(self._execute("PRAGMA quick_check(1)"))
        if verdict != "ok":
            raise _unreadable(self.folder, ValueError(verdict.splitlines()[-1]))
        # Reading the provenance and the requests refuses damaged ones.
        self.requests()
        # The other rows hold nothing that could fail to read.
        deque(self._select("status != 'pass' OR stage != '' OR measures IS NOT NULL"), maxlen=0)

    def statuses_of(self, ids: Sequence[str]) -> dict[str, Status]:
        rows = self._execute(
            "SELECT id, status FROM results WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))]
        )
        return {result_id: self._status(status) for result_id, status in rows}

    def get(self, result_id: str) -> Result | None:
        found = list(self._select("id = ?", [result_id]))
        return found[0] if found else None

    def passes_of(self, result_id: str) -> bytes:
        query = f"SELECT {schema.column('passes', self.version)} FROM results WHERE id = ?"
        return next((passes for (passes,) in self._execute(query, [result_id]) if isinstance(passes, bytes)), b"")

    def starting_with(self, prefix: str) -> list[Result]:
        """At most two of the results whose ids start with these hex digits."""
        start = prefix.strip().lower()
        return list(self._select("id >= ? AND id < ? LIMIT 2", (start, f"{start}g"))) if start else []

    def find(self, prefix: str) -> Result:
        """The one result whose id starts with these hex digits."""
        found = self.starting_with(prefix)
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
        for row in self._execute(f"SELECT id, {self._columns} FROM results {choice}", statuses or ()):
            yield row[0], self._result(row[1:])

    def calls(self, shares: Mapping[str, float], statuses: Collection[Status]) -> Iterator[tuple[str, str, str, str]]:
        """The case, API, mode and variation of about that share of each API's results, in no order.

        Ids are hashes, so taking the lowest gives a fair sample, and always the same one.
        """
        limits = [(api, "g" if share >= 1 else f"{int(share * 2**64):016x}") for api, share in shares.items()]
        self._connection.execute("CREATE TEMP TABLE IF NOT EXISTS wanted (api TEXT PRIMARY KEY, below TEXT)")
        with self._connection:
            self._connection.execute("DELETE FROM wanted")
            self._connection.executemany("INSERT INTO wanted VALUES (?, ?)", limits)
        query = f"""SELECT "case", api, mode, variation FROM results CROSS JOIN wanted USING (api)
            WHERE +id < ? AND status IN ({_marks(statuses)}) AND +id < below"""
        # The highest limit spares most rows the search for their own.
        return self._execute(query, [max(below for _, below in limits), *statuses]) if limits else iter(())

    def apis(self) -> list[str]:
        return [api for (api,) in self._execute("SELECT DISTINCT api FROM results")]

    def measures(self) -> Iterator[tuple[str, dict[str, float]]]:
        for api, measures in self._execute("SELECT api, measures FROM results WHERE measures IS NOT NULL"):
            yield api, json.loads(measures)

    def counts(self, mode: str | None = None) -> Counter[Status]:
        query = "SELECT status, count(*) FROM results WHERE mode = coalesce(?, mode) GROUP BY status"
        rows = self._execute(query, [mode])
        return Counter({self._status(status): count for status, count in rows})

    def tallies(self) -> list[Tally]:
        digested = f"sum(outputs IS NOT NULL AND {schema.column('withheld', self.version)} IS NOT '')"
        query = f"""SELECT api, status, count(*), count(outputs), {digested}, sum(seconds), max(error)
            FROM results GROUP BY 1, 2"""
        return [Tally(api, self._status(status), *rest) for api, status, *rest in self._execute(query)]

    def differing_from(self, base: "Store", with_outputs: bool) -> Iterator[tuple[Result | None, Result | None]]:
        """Pairs of base's result and this store's, but for those in which no diff could see a change."""
        theirs, ours = schema.columns(base.version, "b."), schema.columns(self.version, "h.")
        differs = " OR ".join(
            f"{schema.column(name, base.version, 'b.')} IS NOT {schema.column(name, self.version, 'h.')}"
            for name in ((*_COMPARED, "outputs", "withheld") if with_outputs else _COMPARED)
        )
        if with_outputs:
            differs += " OR b.measures IS NOT NULL OR h.measures IS NOT NULL"
        # Runs that were stored in one order have their rows in the same places, which spares a search of the index.
        is_same = f"SELECT 1 FROM base.results b WHERE b.rowid = h.rowid AND +b.id = h.id AND NOT ({differs})"
        in_head = f"""SELECT {theirs}, {ours} FROM main.results h LEFT JOIN base.results b USING (id)
            WHERE NOT EXISTS ({is_same}) AND ({differs}) ORDER BY +h.id"""
        in_base_alone = f"""SELECT {base._columns} FROM base.results WHERE rowid IN (SELECT b.rowid FROM base.results b
            WHERE NOT EXISTS (SELECT 1 FROM main.results h WHERE h.id = b.id)) ORDER BY +id"""
        width = len(schema.FIELDS)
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

    def _select(self, condition: str, parameters: Iterable[Any] = ()) -> Iterator[Result]:
        return map(self._result, self._execute(f"SELECT {self._columns} FROM results WHERE {condition}", parameters))

    def _result(self, row: tuple[Any, ...]) -> Result:
        try:
            return schema.from_row(row)
        except (KeyError, TypeError, ValueError) as error:
            raise _unreadable(self.folder, error) from error

    def _status(self, name: str) -> Status:
        if name not in schema.STATUSES:
            raise _unreadable(self.folder, ValueError(f"it holds the status {name!r}"))
        return schema.STATUSES[name]

    def _execute(self, query: str, parameters: Iterable[Any] = ()) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close the cursor after its connection if the caller stops early.
            for row in self._connection.execute(query, tuple(parameters)):  # noqa: UP028
                yield row
        except sqlite3.DatabaseError as error:
            raise _unreadable(self.folder, error) from error

    def _write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    if version < FORMAT_VERSION:
        steps = "".join(step for number, step in schema.STEPS.items() if number > version)
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")


def _marks(values: Collection[Any]) -> str:
    return ", ".join("?" * len(values))


def _unwritable(folder: Path, error: Exception) -> IncompleteError:
    return IncompleteError(f"cannot write to {folder / FILE_NAME}: {error}")


def _unreadable(folder: Path, error: Exception) -> UsageError:
    return UsageError(f"{folder / FILE_NAME} cannot be read; it may be damaged ({error})")


def sides_of(folder: Path) -> tuple[Path, Path] | None:
    """The run folders of base and head, if `folder` holds a comparison. One of them may not have begun."""
    sides = folder / "base", folder / "head"
    return sides if not (folder / FILE_NAME).exists() and any(side.is_dir() for side in sides) else None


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
    """Makes the folder if need be, and keeps other writers out of it. Refuses a damaged one."""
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
    address = (folder / FILE_NAME).absolute().as_uri()
    return f"{address}?immutable=1" if is_sealed else address


@contextmanager
def _connect(folder: Path, create: bool) -> Iterator[Store]:
    with ExitStack() as cleanup:
        try:
            connection = cleanup.enter_context(closing(sqlite3.connect(_address(folder), timeout=60, uri=True)))
            if create and connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                _upgrade(connection, 0)
            if connection.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                raise UsageError(f"{folder / FILE_NAME} is not an apitest results file")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UsageError(f"{folder} is in format {version}, newer than this apitest reads; upgrade apitest")
            store = Store(folder, connection, version)
            if create:
                store.check()
                cleanup.callback(_fold_log_in, connection)
                connection.executescript(f"{_WRITING} PRAGMA cache_size = -{_CACHE_KIB};")
            yield store
        except sqlite3.DatabaseError as error:
            cannot_write = create and any(cause in str(error) for cause in _CANNOT_WRITE)
            raise (_unwritable if cannot_write else _unreadable)(folder, error) from error


def _fold_log_in(connection: sqlite3.Connection) -> None:
    """Leaves one ordinary file. If a reader is still there, the last to close folds the log in."""
    with suppress(sqlite3.DatabaseError):
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
