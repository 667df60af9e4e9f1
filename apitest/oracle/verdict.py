from dataclasses import dataclass

from apitest.status import Stage, Status


@dataclass
class Verdict:
    status: Status
    stage: Stage = Stage.NONE
    message: str = ""
    # A longer account: expected against actual.
    detail: str = ""
    # The largest difference from the reference, relative to the size of the values.
    error: float | None = None
    # What the mode measured, by name: times, bytes, spreads.
    measures: dict[str, float] | None = None
