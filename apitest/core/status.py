"""The statuses that a result can have, and the stages that it can end in."""

from enum import Enum


class Label(str, Enum):
    """A string enum that prints as its value on Python 3.10 too."""

    def __str__(self) -> str:
        return str.__str__(self)


class Status(Label):
    PASS = "pass"

    MISMATCH = "mismatch"
    IMPRECISE = "imprecise"
    PADDLE_ERROR = "paddle_error"
    CRASH = "crash"
    TIMEOUT = "timeout"

    UNSUPPORTED = "unsupported"
    INVALID = "invalid"
    TOO_BIG = "too_big"
    OOM = "oom"
    FLAKY = "flaky"
    SKIPPED = "skipped"

    NO_REFERENCE = "no_reference"
    REFERENCE_ERROR = "reference_error"
    INPUT_ERROR = "input_error"
    PARSE_ERROR = "parse_error"


FINDINGS = frozenset({Status.MISMATCH, Status.IMPRECISE, Status.PADDLE_ERROR, Status.CRASH, Status.TIMEOUT})
DEATHS = frozenset({Status.CRASH, Status.TIMEOUT})
VERDICTS = FINDINGS | {Status.PASS}
GAPS = frozenset({Status.NO_REFERENCE, Status.REFERENCE_ERROR, Status.INPUT_ERROR, Status.PARSE_ERROR})


def group_of(status: Status) -> str:
    if status is Status.PASS:
        return "checked"
    if status in FINDINGS:
        return "finding"
    return "our gap" if status in GAPS else "no verdict"


class Stage(Label):
    NONE = ""
    PARSE = "parse"
    INPUTS = "inputs"
    FORWARD = "forward"
    BACKWARD = "backward"
    REFERENCE = "reference"
    COMPARE = "compare"
