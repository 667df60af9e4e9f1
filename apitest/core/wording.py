"""The message of a `Reason`. A number that is left out shows as `*`, so that a group's reason gives a pattern."""

import re

from apitest.core.reason import ANY, CONTRACTS, Element, Kind, Reason, Reduction

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*\.?(?:e[-+]?\d+)?j?")
_LONGEST_NUMBER = 40
_SENTENCES = {
    Kind.VALUES: "{observation}: {count} of {total} elements are wrong{worst}",
    Kind.IMPRECISE: "{observation}: {count} of {total} elements are only as precise as {got}{worst}",
    Kind.NO_GRADIENT: "{observation}: Paddle gave none",
    Kind.SHAPE: "{observation}: shape is {got}, expected {expected}",
    Kind.DTYPE: "{observation}: dtype is {got}, expected {expected}",
    Kind.OBJECT: "{observation}: got {got}, expected {expected}",
    Kind.OUTPUT_COUNT: "{count} outputs ({got}), expected {total} ({expected})",
    Kind.WRONG_ANSWER: "{text}",
    Kind.CHANGED_INPUT: "the call changed its input: {changed}",
    Kind.WRONG_RETURN: "the in-place call returned {got}, not {expected}",
    Kind.SHARES_MEMORY: "{observation}: it shares memory with {got}, so a write to one changes the other",
    Kind.NO_VIEW: "{observation}: it is a copy, though it is documented as a view of {expected}",
    Kind.SHORT_STORAGE: "{observation}: its storage is too small for its shape, so no operator can take it",
    Kind.NO_EXCEPTION: "no exception was raised, though {text}",
    Kind.ACCEPTED: "Paddle accepts the call, though {text}",
    Kind.STRAY_READ: "{observation} depends on memory outside the inputs",
    Kind.STRAY_WRITE: "the call wrote to {changed}",
    Kind.DISTRIBUTION: "{observation}: wrong distribution: {text} is {got}, expected {expected} ({runs} runs)",
    Kind.IGNORES_SEED: "the same seed gave two different results",
    Kind.FORM_VARIES: "the shape or dtype of the result changes with the seed",
    Kind.UNSTABLE_VALUES: "{observation} differs between runs: {count} of {total} elements changed{worst}",
    Kind.UNSTABLE_FORM: "{observation} differs between runs: it was {expected}, and then {got}",
    Kind.UNSTABLE_COUNT: "run {first} gave {total} outputs, and run {runs} gave {count}",
    Kind.UNSTABLE_ERROR: "run {first} worked, but run {runs} raised {text}",
    Kind.LEAK: "each call leaks {count} {unit}",
    Kind.DECLARED_SHAPE: "{observation}: the graph declares shape {expected}, but computes {got}",
    Kind.DECLARED_DTYPE: "{observation}: the graph declares dtype {expected}, but computes {got}",
    Kind.INCONSISTENT_OUTPUT: "{observation}: a further operator sees other values than the graph returns",
    Kind.WEAK_CHECK: "{text}, so only a weaker check ran, which held: {weak_check}",
    Kind.ERROR: "{text}",
    Kind.SIGNAL: "{signal}{frame}",
    Kind.EXIT: "the process exited with status {exit_status}{frame}",
    Kind.HANG: "no answer within {seconds} s{frame}",
    Kind.DEVICE_FAULT: "{text}",
}
_SIDES = {
    "baseline": "is the wrong side",
    "both": "is wrong too",
    "both differently": "is wrong too, in another way",
}
_RETRIES = {
    "passes": "passes without oneDNN",
    "fails differently": "fails in another way without oneDNN",
    "fails too": "fails without oneDNN too",
    "no verdict": "has no verdict without oneDNN",
}
_RETURNS = {"argument": "its argument", "none": "None", "other": "another object", "either": "its argument or None"}
# What follows an observation's name in the titles of its two previews.
EXPECTED, ACTUAL = ", expected", ", actual"
UNITS = {
    "host": "bytes of Paddle's host memory",
    "card": "bytes of the card's memory",
    "heap": "bytes of the C heap",
    "objects": "Python objects",
}


def render(reason: Reason) -> str:
    message = _sentence(reason)
    if reason.victim:
        message = f"it damages the process: {reason.victim} then dies ({message})"
    elif reason.damages_process:
        message = f"it damages the process, which dies soon after ({message})"
    if reason.refusal:
        message += f"; it should raise an error, since {reason.refusal}"
    if reason.is_refilled:
        message += "; fresh memory held other bytes in that run, which may have leaked into the result"
    if reason.is_shared_with_torch:
        message += " (shared with torch)"
    if reason.kind is not Kind.WEAK_CHECK and reason.weak_check not in ("", CONTRACTS):
        message += f" (with no rule, by a weaker check: {reason.weak_check})"
    if reason.is_batch_only:
        message += " (with only the first axis dynamic)"
    preambles = (
        reason.unrepeated and f"{reason.unrepeated} that did not repeat",
        reason.note,
        reason.without_onednn and _RETRIES[reason.without_onednn],
        reason.inherited_from and f"as in mode {reason.inherited_from}",
        reason.side in _SIDES and f"{reason.baseline} {_SIDES[reason.side]}",
        reason.is_unjudged and "there is no memory for the float64 run that would judge this",
        reason.is_eager_death and "eager Paddle dies on this call",
    )
    return "".join(f"{preamble}: " for preamble in preambles if preamble) + message


def describe_blame(found: Reduction) -> str:
    others = f" and {counted(len(found.apis) - 1, 'call')} before it" if len(found.apis) > 1 else ""
    parts = (
        f"step {found.step + 1}, {found.api}{others}",
        found.layer and f"in layer {found.layer}",
        found.source and f"at {found.source}",
    )
    cure = found.graph_pass or found.library
    return ", ".join(filter(None, parts)) + (f"; it goes away without {cure}" if cure else "")


def cut_to(text: str, length: int) -> str:
    """A number that the cut would fall in is left out whole: its first digits can read as another number."""
    if len(text) <= length:
        return text
    end = length - 3
    cut = next((it for it in _NUMBER.finditer(text, max(0, end - _LONGEST_NUMBER)) if it.end() > end), None)
    return text[: min(end, cut.start()) if cut else end] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def describe_element(element: Element) -> str:
    return f"worst element at {list(element.position)}: got {element.got}, expected {element.expected}"


def _sentence(reason: Reason) -> str:
    kind, got, expected = reason.kind, reason.got, reason.expected
    if kind is Kind.WRONG_RETURN:
        got, expected = _RETURNS.get(got, got), _RETURNS.get(expected, expected)
    separator = "" if kind in (Kind.OUTPUT_COUNT, Kind.UNSTABLE_COUNT) else ","
    count = _number(reason.count, separator)
    return _SENTENCES[kind].format(
        text=reason.text,
        weak_check=reason.weak_check,
        observation=reason.observation,
        got=got,
        expected=expected,
        worst=_worst(reason),
        count=f"at least {count}" if reason.is_partly_counted else count,
        total=_number(reason.total, separator),
        first=_number(reason.runs and 1),
        runs=_number(reason.runs),
        changed=", ".join([*reason.changed_inputs, *(f"the storage around {it}" for it in reason.changed_storages)]),
        unit=reason.gauge and UNITS[reason.gauge],
        signal=reason.signal,
        exit_status=_number(reason.exit_status),
        seconds=_number(reason.seconds, "g"),
        frame=reason.frame and f" in {reason.frame}",
    )


def _worst(reason: Reason) -> str:
    worst = reason.worst
    if worst is None:
        return "; in NaNs or the signs of zeros"
    if worst.expected == ANY:
        return ANY if worst.got == ANY else f"*: got {worst.got}*"
    if reason.kind is Kind.UNSTABLE_VALUES:
        return f"; {describe_element(worst)}"
    where = f" at {list(worst.position)}" if worst.position else ""
    allowed = f" ± {worst.allowed:.1e}" if worst.allowed else ""
    return f"; worst{where}: got {worst.got}, expected {worst.expected}{allowed}"


def _number(value: float | None, form: str = "") -> str:
    return ANY if value is None else format(value, form)
