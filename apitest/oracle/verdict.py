from dataclasses import dataclass
from typing import NamedTuple

from apitest.core.status import Stage, Status


class WrongValues(NamedTuple):
    # Its place among the outputs and then the gradients, and its name in messages.
    slot: int
    title: str
    status: Status
    # None for a wrong shape or dtype.
    error: float | None = None
    elements: int = 0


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
    # Every output and gradient that is wrong, if all were compared. The message is about one of them.
    wrong: tuple[WrongValues, ...] = ()
    # What the finding goes away without, such as "onednn".
    blame: str | None = None
