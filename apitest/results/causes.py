"""What makes two results the same problem."""

import re
from dataclasses import fields, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from apitest.core.orders import DERIVATIVE_PREFIXES
from apitest.core.program import owner_of
from apitest.core.reason import ANY, WRONG_ELEMENTS, Element, Kind, Reason, Reduction
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Stage, Status
from apitest.core.wording import render
from apitest.ops.registry import family_of
from apitest.results.subjects import operator_of, subject_of, without_names

# What differs from case to case in free text: Paddle's hints and folders, lists, dtypes, addresses and numbers.
_VARYING = re.compile(
    r"""\[Hint:.*?\](?=\ \(at\ |$) | (?<=\(at\ )\S*/ | \[[^\[\]]*\] | \b(?:b?float|u?int|complex)\d+\w* | \b0x[\da-f]+
    | (?<![\w.])[-+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?j?""",
    re.VERBOSE,
)
_RUN_OF_STARS = re.compile(r"\*(?:[\s,]*\*)+")
_RAISED_AT = re.compile(r"\(at (\S+):\d+\)")
# Paddle's own frames in a native stack. Below them, which routine of MKL or Eigen gives way depends on the shapes.
_OWN_FRAME = re.compile(r"^\d+ +(?:[\w:]+ )?(phi::[\w:]+)[<(]", re.MULTILINE)
# As the innermost frame, it has not yet called the gradient of any one API.
_AUTOGRAD_ENGINE = "egr::RunBackward"
# Which of these a damaged heap ends in is chance.
_HEAP_SIGNALS = dict.fromkeys(("SIGSEGV", "SIGABRT", "SIGBUS"), f"SIG{ANY}")
_LONGEST_TEXT = 399
# The fields of a reason that say nothing about its cause. Without them, most reasons of a run are equal.
_NUMBERS = ("worst", "count", "total", "runs", "exit_status", "seconds", "draw")
_DROPPED = (*_NUMBERS, "without_onednn", "reduction", "unused_outputs", "sample")
_KEPT = [field.name for field in fields(Reason) if field.name not in _DROPPED]
_kept_of = attrgetter(*_KEPT)
_WORST, _WORST_NAN = Element((), ANY, ANY), Element((), "nan", ANY)


class Cause(NamedTuple):
    # Empty where Paddle names the place, which many APIs may reach.
    family: str
    status: Status
    stage: Stage
    # What the reasons of its results have in common; see `generalised`.
    reason: Reason | None = None
    # For a crash, the kernel and the innermost of Paddle's own frames.
    frames: tuple[str, ...] = ()
    # For a change that no reason tells of, what changed. For several steps, the pass and their operators.
    topic: tuple[str, ...] = ()

    @property
    def pattern(self) -> str:
        """What the messages of its results match, with `*` for what varies."""
        reason = self.reason
        if reason is None:
            return ANY
        start = f"{reason.note}: " if reason.special else ""
        rest = render(replace(reason, note="") if start else reason)
        return _RUN_OF_STARS.sub(ANY, f"{start}*{rest}{ANY if _has_stack(self.status, reason) else ''}")

    @property
    def key(self) -> tuple[str, Status, Stage, str, tuple[str, ...]]:
        """For sorting, and for a group's id."""
        return self.family, self.status, self.stage, self.pattern, self.frames + self.topic


def cause_of(result: Result) -> Cause:
    if (found := result.reduction) is None or result.status not in FINDINGS:
        return _own_cause(result)
    alone = reduced_result(result)
    if found.is_one_step:
        return _own_cause(alone)
    if not (found.graph_pass or found.library) and subject_of(alone).family != family_of(alone.api):
        # Such as a write through a view, which is one fault whichever calls show it.
        return _own_cause(alone)
    reason = generalised(replace(found.reason, is_partly_counted=False))
    reason = replace(reason, observation=reason.observation and ANY, worst=reason.worst and _WORST)
    return Cause("", result.status, found.stage, reason, topic=topic_of(found))


def topic_of(found: Reduction) -> tuple[str, ...]:
    return found.graph_pass or found.library, *sorted(set(map(operator_of, found.apis)))


def reduced_result(result: Result) -> Result:
    """What is left of a finding of steps, as a result of its own."""
    if (found := result.reduction) is None or result.reason is None:
        return result
    # A reduced crash is known only by its signal, and the stack is the whole program's.
    reason = replace(result.reason, reduction=None) if result.status is Status.CRASH else found.reason
    return replace(result, case=found.case, api=owner_of(found.api) or found.api, stage=found.stage, reason=reason)


def _own_cause(result: Result) -> Cause:
    family, status, reason = subject_of(result).family, result.status, result.reason
    if status is Status.PARSE_ERROR:
        return Cause("", status, result.stage)
    if reason is None:
        return Cause(family, status, result.stage)
    if reason.refusal:
        # One missing check, whichever value got past it. Which signal or which output shows that is chance.
        harm = Reason(reason.kind, observation=ANY, signal=ANY, changed_storages=(ANY,), refusal=ANY)
        return Cause(family, status, result.stage, harm, topic=(reason.broken,))
    if _has_stack(status, reason):
        frames = _OWN_FRAME.findall(result.detail.replace("(anonymous namespace)::", ""))
        kernel = next((frame for frame in reversed(frames) if "Kernel" in frame), None)
        if status is Status.CRASH and reason.frame == _AUTOGRAD_ENGINE:
            kernel = reason.frame
        # Where a hang is caught is chance.
        place = tuple(filter(None, [kernel, *(frames[-1:] if status is Status.CRASH else [])]))
        signal = reason.signal if place else _HEAP_SIGNALS.get(reason.signal, reason.signal)
        return Cause("" if kernel else family, status, result.stage, Reason(reason.kind, signal=signal), place)
    # The tensor classes in phi/core only notice that some kernel went wrong.
    is_placed = (raised := _RAISED_AT.search(reason.text)) and "/phi/core/" not in raised[1]
    is_shared = is_placed or status in (Status.TOO_BIG, Status.SKIPPED)
    return Cause("" if is_shared else family, status, result.stage, generalised(without_names(result, reason)))


def generalised(reason: Reason) -> Reason:
    """Without what differs between the cases, draws and modes that show one fault."""
    # A NaN is kept: it is often memory that was never written.
    return _generalised(_kept_of(reason), reason.worst and (_WORST_NAN if reason.worst.got[:3] == "nan" else _WORST))


@lru_cache(maxsize=4096)
def _generalised(kept: tuple[Any, ...], worst: Element | None) -> Reason:
    reason = Reason(**dict(zip(_KEPT, kept, strict=True)), worst=worst)
    if reason.victim:
        reason = replace(reason, kind=Kind.ERROR, text=ANY, victim=ANY, signal="", frame="")
    # A wrong value for NaN is another fault than one for large numbers. An exception or a shape is not.
    is_special = reason.special and reason.kind in WRONG_ELEMENTS and not reason.unrepeated
    # Why a finding did not repeat is not known, so its draw and its mode may matter.
    is_flaky = reason.unrepeated is not None
    return replace(
        reason,
        text=_masked(reason.text),
        observation=_generalised_observation(reason),
        got=_masked(reason.got),
        expected=_masked(reason.expected),
        signal=_HEAP_SIGNALS.get(reason.signal, reason.signal) if reason.damages_process else reason.signal,
        frame=_masked(reason.frame),
        changed_inputs=tuple(map(_masked, reason.changed_inputs)),
        changed_storages=tuple(map(_masked, reason.changed_storages)),
        refusal=reason.refusal and ANY,
        note=_masked(note_of_kind(reason) if is_special else reason.note if is_flaky else ""),
        special=reason.special if is_special else None,
        inherited_from=reason.inherited_from if is_flaky else "",
        is_refilled=reason.is_refilled and not worst,
        is_batch_only=reason.is_batch_only and not worst,
    )


def note_of_kind(reason: Reason) -> str:
    """Several draws, such as "nan last", plant one kind of special value."""
    return f"with special values ({reason.special})" if reason.special else reason.note


def _generalised_observation(reason: Reason) -> str:
    """An input's name depends on how the case passes it. An output's number tells two faults of the subject apart."""
    if prefix := next(filter(reason.observation.startswith, DERIVATIVE_PREFIXES.values()), None):
        return prefix + ANY
    is_subjects_fault = reason.side == "subject" and not (reason.unrepeated or reason.is_unjudged)
    return reason.observation if is_subjects_fault else _masked(reason.observation)


def _masked(text: str) -> str:
    masked = _RUN_OF_STARS.sub(ANY, _VARYING.sub(ANY, text))
    return masked if len(masked) <= _LONGEST_TEXT else masked[:_LONGEST_TEXT] + ANY


def _has_stack(status: Status, reason: Reason) -> bool:
    """Whether the process died in the call itself, so that the result's stack shows the place."""
    is_death = status in (Status.CRASH, Status.TIMEOUT) and reason.kind in (Kind.SIGNAL, Kind.HANG)
    return is_death and not reason.damages_process
