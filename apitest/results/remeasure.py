"""Measuring suspected slowdowns again, with the two builds in turn."""

import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from apitest.core.errors import Exit
from apitest.core.result import Result
from apitest.results.measures import Measures, combined, describe_times, deserves_remeasuring, were_measured_in_turn
from apitest.results.store import read_store, write_store

# Runs the cases of a file in one build, into a new run folder.
RunCases = Callable[[Path, Path], Exit]

ROUNDS = 3


def remeasure(runs: tuple[RunCases, RunCases], folders: tuple[Path, Path], say: Callable[[str], None]) -> Exit:
    """Replaces the suspects' measures in both folders, so that any later diff of them agrees.

    The first figures are dropped: a case became a suspect because they were extreme. Returns `CLEAN`, or the status
    of a run that did not finish.
    """
    suspects = _suspects(*folders)
    found: list[dict[str, list[Result]]] = [defaultdict(list), defaultdict(list)]
    with tempfile.TemporaryDirectory(dir=folders[1].parent, prefix="remeasure-") as scratch:
        for number in range(ROUNDS):
            if not suspects:
                break
            say(f"measuring {len(suspects):,} suspects again, round {number + 1} of at most {ROUNDS}")
            cases = Path(scratch, f"{number}.txt")
            cases.write_text("".join(f"{case}\n" for case in sorted(set(suspects.values()))), encoding="utf-8")
            # Each build goes first in turn, so that a machine that slows steadily favours neither.
            for side in (1, 0) if number % 2 == 0 else (0, 1):
                out = Path(scratch, f"{number}-{side}")
                if (status := runs[side](cases, out)) not in (Exit.CLEAN, Exit.FINDINGS):
                    return status
                with read_store(out) as store:
                    for result in store.results():
                        if result.id in suspects and result.measures:
                            found[side][result.id].append(result)
            suspects = {
                key: case
                for key, case in suspects.items()
                if deserves_remeasuring(_combined(found[0].get(key, [])), _combined(found[1].get(key, [])))
            }
    measured = found[0].keys() & found[1].keys()
    # Marks the figures as taken beside one another, and beside no other folder's.
    pairing = secrets.randbits(48)
    for folder, results in zip(folders, found, strict=True):
        with write_store(folder) as store:
            store.add([_typical(results[key], pairing) for key in measured])
    return Exit.CLEAN


def _suspects(base_folder: Path, head_folder: Path) -> dict[str, str]:
    """Cases by result id. Those that an earlier call has settled are left alone."""
    with read_store(base_folder) as base, read_store(head_folder) as head:
        pairs = ((base.get(after.id), after) for after in head.results() if after.measures)
        return {
            after.id: after.case
            for before, after in pairs
            if before and deserves_remeasuring(before.measures, after.measures) and not _is_settled(before, after)
        }


def _is_settled(base: Result, head: Result) -> bool:
    sides = (base.measures or {}, head.measures or {})
    return were_measured_in_turn(*sides) and all(side.get("runs", 1) >= ROUNDS for side in sides)


def _combined(results: list[Result]) -> Measures | None:
    return combined([result.measures for result in results if result.measures]) if results else None


def _typical(results: list[Result], pairing: int) -> Result:
    measures = _combined(results)
    assert measures is not None
    return replace(results[0], measures=measures | {"pairing": pairing}, remark=describe_times(measures))
