"""`--budget`: the most varied cases first, an equal share of the time for each API, and an account of the rest."""

import heapq
import math
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import xxhash

from apitest.cases.classes import WRAPPERS
from apitest.cases.line_sets import LineLog
from apitest.cases.names import why_refused
from apitest.cases.sources import BadLine, CaseFile, numbered_lines, read_line
from apitest.cases.variety import varied_first
from apitest.core.program import Program
from apitest.engine.job import Job
from apitest.engine.resource_estimate import CALL_COST, cost_of

Entry = Program | BadLine

SECONDS_PER_ELEMENT = 50e-9
# So many of an API's cases are parsed and ordered at a time.
_CHUNK = 40
# With sizes and counts taken out, two lines that read the same are the same kind of call. 0 and 1 stay, being special.
_SIZES = re.compile(r"(?<![\w.])(?:[2-9]|1\d)\d*")
_KINDS_TRACKED = 1 << 24
_MOST_APIS_NAMED = 10


class Budget:
    def __init__(self, seconds: float, files: Sequence[CaseFile], shard: tuple[int, int] | None = None) -> None:
        self.seconds = seconds
        self._shards = shard[1] if shard else 1
        self._files = files
        self._deadline: float | None = None
        self._cases = self._reached = 0
        self._apis: set[str] = set()
        self._reached_apis: set[str] = set()

    def start(self) -> None:
        """The clock starts with the first case, so that even a short budget checks something."""
        self._deadline = self._deadline or time.monotonic() + self.seconds

    @property
    def remaining(self) -> float:
        return self.seconds if self._deadline is None else self._deadline - time.monotonic()

    def admit(self, entry: Entry | None, jobs: Sequence[Job]) -> bool:
        """Whether there is time for a case's jobs. One that needs no worker here is dealt with, too."""
        if jobs and sum(job.cost for job in jobs) * SECONDS_PER_ELEMENT >= self.remaining:
            return False
        self._reached += 1
        if isinstance(entry, Program):
            self._reached_apis.add(entry.api)
        return True

    @property
    def left_out(self) -> int:
        """For a shard this is an estimate, since a line that was never read has no shard."""
        return math.ceil(max(0, self._cases - self._reached) / self._shards)

    def account(self) -> str:
        if not self.left_out:
            return "The budget was enough for every case."
        missed = sorted(self._apis - self._reached_apis)
        about, total = "about " if self._shards > 1 else "", math.ceil(self._cases / self._shards)
        text = f"The budget left out {about}{self.left_out:,} of {total:,} cases"
        if not missed:
            return f"{text}, but reached all {len(self._apis):,} APIs."
        names = ", ".join(missed[:_MOST_APIS_NAMED]) + (" and others" if len(missed) > _MOST_APIS_NAMED else "")
        return f"{text}, and every case of {len(missed):,} of the {len(self._apis):,} APIs: {names}."

    def cases(self, first: Sequence[Entry] = (), read: LineLog | None = None) -> Iterator[Entry]:
        """Fair queueing: next comes the API that will have had the least time once its next case is done."""
        self._cases += len(first)
        yield from first
        with closing(sqlite3.connect("")) as scratch:
            scratch.execute("CREATE TABLE lines (api TEXT, repeat INTEGER, lot INTEGER, line TEXT, origin TEXT)")
            scratch.executemany("INSERT INTO lines VALUES (?, ?, ?, ?, ?)", self._survey(read))
            scratch.execute("CREATE INDEX novel_first ON lines (api, repeat, lot)")
            queues = [self._of_api(scratch, api) for api in ("", *sorted(self._apis))]
            for _, entry in heapq.merge(*queues, key=lambda timed: timed[0]):
                yield entry

    def _survey(self, read: LineLog | None) -> Iterator[tuple[str, int, int, str, str]]:
        """Works on the text alone where it can, since parsing millions of lines would take minutes."""
        repeats = bytearray(_KINDS_TRACKED)
        lines = numbered_lines(self._files)
        for line, origin in lines if read is None else read.noting(lines):
            api = line.partition("(")[0].strip()
            if ";" in line or "=" in api or api in WRAPPERS:
                # Steps are filed under their last call, and a wrapped layer under its class. Only the parser can tell.
                api = next((entry.api for entry in read_line(line, origin) if isinstance(entry, Program)), "")
            if api not in self._apis:
                if all(map(str.isidentifier, api.split("."))) and not why_refused(api):
                    self._apis.add(api)
                else:
                    api = ""
            kind = xxhash.xxh3_64_intdigest(_SIZES.sub("n", line).encode()) % _KINDS_TRACKED
            self._cases += 1
            yield api, repeats[kind], xxhash.xxh32_intdigest(line.encode()), line, origin
            repeats[kind] = min(repeats[kind] + 1, 255)

    def _of_api(self, scratch: sqlite3.Connection, api: str) -> Iterator[tuple[int, Entry]]:
        """Each of the API's cases, with the cost of all up to and including it."""
        rows = scratch.execute("SELECT line, origin FROM lines WHERE api = ? ORDER BY repeat, lot", (api,))
        spent = 0
        for number, lines in enumerate(iter(lambda: rows.fetchmany(_CHUNK), [])):
            entries = [entry for line, origin in lines for entry in read_line(line, origin)]
            self._cases += len(entries) - len(lines)
            yield from ((spent, entry) for entry in entries if isinstance(entry, BadLine))
            cases = [entry for entry in entries if isinstance(entry, Program)]
            ordered = list(varied_first(cases)) if number == 0 else cases
            costs = [(CALL_COST + cost_of(case), case) for case in ordered]
            # The small cases keep their order. A large one must not hold them up.
            for cost, case in sorted(costs, key=lambda pair: (pair[0] // (8 * CALL_COST)).bit_length()):
                spent += cost
                yield spent, case
