"""JSON Lines: one row for each result, or for each change."""

import json
import math
from collections.abc import Iterable
from typing import Any, TextIO

from apitest.results.changes import ChangedResult
from apitest.results.result import Result


def result_row(result: Result) -> dict[str, Any]:
    return {
        **_identity(result),
        "status": result.status.value,
        "stage": result.stage.value,
        "message": result.message,
        "seconds": round(result.seconds, 6),
        "error": _number(result.error),
        "detail": result.detail,
    }


def write_results(results: Iterable[Result], out: TextIO) -> None:
    out.writelines(json.dumps(result_row(result)) + "\n" for result in results)


def write_changes(changes: Iterable[ChangedResult], out: TextIO) -> None:
    for changed in changes:
        row = {
            **_identity(changed.either),
            "change": changed.change.value,
            "base": changed.base.status.value if changed.base else None,
            "head": changed.head.status.value if changed.head else None,
            "message": changed.explanation,
            "size": _number(changed.size),
        }
        out.write(json.dumps(row) + "\n")


def _identity(result: Result) -> dict[str, Any]:
    return {"id": result.id, "case": result.case, "api": result.api, "mode": result.mode, "variation": result.variation}


def _number(value: float | None) -> float | None:
    """JSON has no infinity, so it is written as the largest float."""
    return None if value is None or math.isnan(value) else min(value, 1.7976931348623157e308)
