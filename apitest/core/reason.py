"""Why a result is not a pass, as data. `wording.py` renders the message from it, and no code reads a message back."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from apitest.core.sample import Sample
from apitest.core.status import VERDICTS, Stage, Status

# In a reason that stands for a group, a text that differs between its members.
ANY = "*"
# Starts the name of an observation that is a gradient.
GRADIENT_OF = "gradient of "
# Starts the subject of a fault that is about an output's memory.
MEMORY_OF = "memory of the "
# The checks that need no rule, as `Reason.weak_check` stores them.
CONTRACTS, FLOAT64, CONTIGUOUS = "contracts", "agreement with float64", "agreement with contiguous inputs"
# By whether the inputs are float64 there.
FINITE_DIFFERENCES = ("finite differences", "finite differences in float64")


class Kind(Enum):
    """What went wrong. The comments name the fields of `Reason` that a kind fills. The values are stored."""

    # `observation`, `count` wrong elements of `total`, `is_partly_counted`, `worst`.
    VALUES = "values"
    # The same, for float64 values that are only as precise as the dtype `got`.
    IMPRECISE = "imprecise"
    # `observation`.
    NO_GRADIENT = "no gradient"
    # `observation`, `got`, `expected`. OBJECT is for a value that is no array on one side or both.
    SHAPE = "shape"
    DTYPE = "dtype"
    OBJECT = "object"
    # `count` outputs where `total` are expected. `got` and `expected` list their forms.
    OUTPUT_COUNT = "output count"
    # A rule or a plug-in rejects the answer: `text`.
    WRONG_ANSWER = "wrong answer"

    # `changed_inputs`, `changed_storages`.
    CHANGED_INPUT = "changed input"
    # What an in-place call returned. `got` is "argument", "none" or "other"; `expected` may be "either" too.
    WRONG_RETURN = "wrong return"
    # `observation` shares memory with the input or output `got`; or is no view of the input `expected`; or has less
    # storage than its shape needs.
    SHARES_MEMORY = "shares memory"
    NO_VIEW = "no view"
    SHORT_STORAGE = "short storage"
    # `text` is the rule's account of why the call must raise.
    NO_EXCEPTION = "no exception"

    # For a call that has no meaning. Paddle gave a result and did no harm: `text` is the rule's objection.
    ACCEPTED = "accepted"
    # `observation` changes with the memory around the inputs.
    STRAY_READ = "stray read"
    # `changed_storages`.
    STRAY_WRITE = "stray write"

    # `observation`; the statistic in `text`, whose means over `runs` runs are `got` and `expected`.
    DISTRIBUTION = "distribution"
    IGNORES_SEED = "ignores seed"
    FORM_VARIES = "form varies"

    # Run number `runs` departs from the first, which stands for what is expected. `is_refilled` goes with these.
    # `observation`, `count` changed elements of `total`; `worst`, unless only NaNs or the signs of zeros changed.
    UNSTABLE_VALUES = "unstable values"
    # `observation`, `got`, `expected`.
    UNSTABLE_FORM = "unstable form"
    # `count` outputs where there were `total`.
    UNSTABLE_COUNT = "unstable count"
    # `text` is the exception.
    UNSTABLE_ERROR = "unstable error"
    # `count` bytes or objects for each call, on `gauge`.
    LEAK = "leak"

    # A graph computes `got` for `observation`, but declares `expected`.
    DECLARED_SHAPE = "declared shape"
    DECLARED_DTYPE = "declared dtype"
    # An operator that follows in the graph sees other values of `observation` than the graph returns.
    INCONSISTENT_OUTPUT = "inconsistent output"

    # There is no rule, as `text` says, but the checks listed in `weak_check` held.
    WEAK_CHECK = "weak check"

    # The call did not get through, or could not be checked; the status says which. `text` is the exception, or the
    # sentence of whatever declined: a rule, a backend, the planner, an entry of known.yaml.
    ERROR = "error"
    # The process died: of `signal`, with `exit_status`, or after `seconds` of silence. Each may have a `frame`.
    SIGNAL = "signal"
    EXIT = "exit"
    HANG = "hang"
    # A kernel's bad access on a card. `text` is what the driver or the sanitizer said.
    DEVICE_FAULT = "device fault"


WRONG_ELEMENTS = frozenset({Kind.VALUES, Kind.IMPRECISE})
WRONG_FORM = frozenset({Kind.SHAPE, Kind.DTYPE, Kind.OUTPUT_COUNT})
WRONG_MEMORY = frozenset({Kind.SHARES_MEMORY, Kind.NO_VIEW, Kind.SHORT_STORAGE})
UNSTABLE = frozenset({Kind.UNSTABLE_VALUES, Kind.UNSTABLE_FORM, Kind.UNSTABLE_COUNT, Kind.UNSTABLE_ERROR})
GRAPH_CONTRADICTIONS = frozenset({Kind.DECLARED_SHAPE, Kind.DECLARED_DTYPE, Kind.INCONSISTENT_OUTPUT})
CRASHES = frozenset({Kind.SIGNAL, Kind.EXIT, Kind.DEVICE_FAULT})

# Which side is wrong, in a mode that compares with a baseline. With "both", the rule judged the subject; with
# "both differently", the subject was compared with the baseline directly.
Side = Literal["subject", "baseline", "both", "both differently"]
# How the same draw ended in a predictor without oneDNN.
Retry = Literal["passes", "fails differently", "fails too", "no verdict"]
# Paddle's own memory on the host and on a card, and the C heap, all in bytes; Python's objects.
Gauge = Literal["host", "card", "heap", "objects"]


class Element(NamedTuple):
    """The element that is furthest off."""

    position: tuple[int, ...]
    # As text, which keeps every dtype's own digits, and is valid JSON for NaN and complex numbers.
    got: str
    expected: str
    # The distance that would have passed; 0 if that is next to none.
    allowed: float = 0.0

    @property
    def values(self) -> tuple[complex, complex]:
        """`got` and `expected` as numbers."""
        got, expected = (complex({"True": "1", "False": "0"}.get(text, text)) for text in (self.got, self.expected))
        return got, expected


@dataclass(frozen=True, slots=True)
class Reduction:
    """The fewest of a program's steps that still fail."""

    # The blamed step, which is the last that remains: its place in `Program.steps`, and the API of its call.
    step: int
    api: str
    # What remains, as a case, and the APIs of its calls that compute.
    case: str
    apis: tuple[str, ...]
    # How that fails.
    stage: Stage
    reason: "Reason"
    # The graph pass, or else the library or mechanism, without which it passes.
    graph_pass: str = ""
    library: str = ""
    # For a traced step, its `file.py:LINE` and the path of its layer.
    source: str = ""
    layer: str = ""

    @property
    def is_one_step(self) -> bool:
        return len(self.apis) == 1


@dataclass(frozen=True, slots=True)
class Reason:
    kind: Kind
    # Free text, such as Paddle's exception or a rule's sentence.
    text: str = ""

    # What the kind tells; see `Kind`. An observation is "output", "output 2" or "gradient of x".
    observation: str = ""
    got: str = ""
    expected: str = ""
    worst: Element | None = None
    count: int | None = None
    total: int | None = None
    # In a huge array, counting stops at the first block that has wrong elements.
    is_partly_counted: bool = False
    runs: int | None = None
    # Whether fresh memory held other bytes in that run than in the first.
    is_refilled: bool = False
    # By `Draw.label`: the inputs whose elements changed, and the views around which the storage did.
    changed_inputs: tuple[str, ...] = ()
    changed_storages: tuple[str, ...] = ()
    gauge: Gauge | None = None
    signal: str = ""
    exit_status: int | None = None
    seconds: float | None = None
    # The innermost function of the native stack.
    frame: str = ""

    # The variation's draw, counted from 0. None in format 1, and where a death left no digests.
    draw: int | None = None
    # That draw's `note` and `special`.
    note: str = ""
    special: str | None = None

    # For a finding on a call that has no meaning: the rule's objection, and the draw's `broken`.
    refusal: str = ""
    broken: str = ""

    # For a finding on an API that has no rule: the check that made it, and the outputs that got no gradient there.
    weak_check: str = ""
    unused_outputs: tuple[int, ...] = ()

    side: Side = "subject"
    # Unless the subject alone is wrong: the baseline's name and, if it is a recording, the device that made it.
    baseline: str = ""
    recorded_on: str = ""
    # Whether torch, in the case's own dtype, gives these wrong values too, as when both overflow on the way.
    is_shared_with_torch: bool = False
    # Whether there was no memory for the float64 run that would tell this difference from rounding.
    is_unjudged: bool = False
    # The mode of the plain graph beneath, if that fails alike.
    inherited_from: str = ""
    without_onednn: Retry | None = None
    # Whether, of the dynamic shapes that were asked for, the API took only the first axis.
    is_batch_only: bool = False

    # Whether the process died only afterwards: in the case `victim`, or else in this case's reference.
    damages_process: bool = False
    victim: str = ""
    # Whether eager Paddle dies too, so that the death says nothing about the mode's subject.
    is_eager_death: bool = False
    # For a flaky result, the status that did not repeat. The other fields describe that finding.
    unrepeated: Status | None = None
    # For a finding of steps. It is no part of the message, and the run that confirms a finding does not repeat it.
    reduction: Reduction | None = field(default=None, compare=False)
    # For a wrong output or gradient. It is no part of the message either.
    sample: Sample | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        """A report hashes one for each result, and these few fields tell nearly all of them apart."""
        return hash((self.kind, self.text, self.observation, self.got, self.worst, self.frame, self.note))

    @property
    def blame(self) -> str | None:
        """The pass or library without which the finding goes away, or else the step. Another may lie beneath."""
        library = "onednn" if self.without_onednn in ("passes", "fails differently") else None
        if (found := self.reduction) is None:
            return library
        return found.graph_pass or found.library or library or f"step {found.step + 1}: {found.api}"


def retry_of(found: Status, retried: Status) -> Retry:
    if retried is found:
        return "fails too"
    if retried is Status.PASS:
        return "passes"
    return "fails differently" if retried in VERDICTS else "no verdict"
