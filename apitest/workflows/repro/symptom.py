"""What a result's status and message say went wrong."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.results.causes import signature_of


class Fault(Enum):
    # A value, a shape, a dtype, or an answer that is none of the valid ones.
    WRONG = auto()
    CHANGED_INPUT = auto()
    WRONG_RETURN = auto()
    NO_EXCEPTION = auto()
    DISTRIBUTION = auto()
    IGNORES_SEED = auto()
    UNSTABLE = auto()
    LEAK = auto()
    ERROR = auto()
    CRASH = auto()
    HANG = auto()


_BY_STATUS = {
    Status.CRASH: Fault.CRASH,
    Status.TIMEOUT: Fault.HANG,
    Status.PADDLE_ERROR: Fault.ERROR,
    Status.UNSUPPORTED: Fault.ERROR,
    Status.INVALID: Fault.ERROR,
    Status.OOM: Fault.ERROR,
}
_BY_PHRASE = {
    "the call changed its input": Fault.CHANGED_INPUT,
    "the in-place call returned": Fault.WRONG_RETURN,
    "no exception was raised": Fault.NO_EXCEPTION,
    "wrong distribution": Fault.DISTRIBUTION,
    "the same seed gave": Fault.IGNORES_SEED,
    "differs between runs": Fault.UNSTABLE,
    "run 1 gave": Fault.UNSTABLE,
    "each call leaks": Fault.LEAK,
}
_FLAKY = re.compile(r"(\w+) that did not repeat: ")
_TITLE = re.compile(r"(?:^|: )(output(?: \d+)?|gradient of [\w ]+): ")
_WORST = re.compile(r"worst(?: at \[([\d, ]*)\])?: got (\S+), expected ([^\s,;]+)(?: ± ([\d.e+-]+|inf))?")


@dataclass(frozen=True)
class Worst:
    """The element that is furthest off."""

    index: tuple[int, ...]
    got: complex
    expected: complex
    allowed: float


@dataclass(frozen=True)
class Symptom:
    # For a flaky result, the finding that did not repeat.
    status: Status
    stage: Stage
    message: str

    @classmethod
    def of(cls, result: Result) -> "Symptom":
        if result.status is Status.FLAKY and (match := _FLAKY.match(result.message)):
            return cls(Status(match[1]), result.stage, result.message[match.end() :])
        return cls(result.status, result.stage, result.message)

    @property
    def fault(self) -> Fault:
        worded = next((fault for phrase, fault in _BY_PHRASE.items() if phrase in self.message), Fault.WRONG)
        return Fault.UNSTABLE if "run 1 worked, but" in self.message else _BY_STATUS.get(self.status, worded)

    @property
    def is_death(self) -> bool:
        return self.fault in (Fault.CRASH, Fault.HANG)

    @property
    def damages_the_process(self) -> bool:
        return self.fault is Fault.CRASH and "it damages the process" in self.message

    @property
    def is_of_form(self) -> bool:
        return any(phrase in self.message for phrase in (": shape is ", ": dtype is ", " outputs ("))

    @property
    def title(self) -> str | None:
        """Which output or gradient the message is about."""
        match = _TITLE.search(self.message)
        return match[1] if match else None

    @property
    def worst(self) -> Worst | None:
        match = _WORST.search(self.message)
        if match is None:
            return None
        got, expected = (complex(text.replace("True", "1").replace("False", "0")) for text in match.group(2, 3))
        return Worst(tuple(map(int, re.findall(r"\d+", match[1] or ""))), got, expected, float(match[4] or 0))

    def number_before(self, unit: str) -> float | None:
        match = re.search(rf"(\d[\d,]*(?:\.\d+)?(?:e\+?\d+)?) (?:{unit})\b", self.message)
        return float(match[1].replace(",", "")) if match else None

    @property
    def signature(self) -> tuple[Status, Stage, str]:
        """What stays the same when a case fails in the same way at another size."""
        return (
            self.status,
            self.stage,
            signature_of(self.message.partition("wrong distribution")[0].replace("at least ", "")),
        )
