"""The reason behind a message of format 1, which stored nothing else. This is the only code that parses a message.

The words here are those that were stored, and stay as they are whatever becomes of `core/wording.py`.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from apitest.core.reason import Element, Kind, Reason
from apitest.core.status import Status

_SIDES = {"the wrong side": "baseline", "wrong too": "both", "wrong too, in another way": "both differently"}
_RETRIES = {
    "passes without oneDNN": "passes",
    "fails in another way without oneDNN": "fails differently",
    "fails without oneDNN too": "fails too",
    "has no verdict without oneDNN": "no verdict",
}
_RETURNS = {"its argument": "argument", "None": "none", "another object": "other", "its argument or None": "either"}
_GAUGES = {
    "bytes of Paddle's host memory": "host",
    "bytes of the card's memory": "card",
    "bytes of the C heap": "heap",
    "Python objects": "objects",
}
_STORAGE = "the storage around "

# Each named group is a field of `Reason`, or is made into one in `parse_message`.
_MESSAGE = re.compile(
    rf"""(?:(?P<unrepeated>mismatch|imprecise|paddle_error|crash|timeout)\ that\ did\ not\ repeat:\ )?
    (?:(?P<note>with\ (?:special\ values\ \((?P<special>[^()]*)\)|[^:]{{1,80}})):\ )?
    (?:(?P<without_onednn>{"|".join(map(re.escape, _RETRIES))}):\ )?
    (?:as\ in\ mode\ (?P<inherited_from>[\w-]+):\ )?
    (?:(?P<baseline>eager\ Paddle|Paddle\ on\ the\ CPU|the\ recording\ from\ (?P<recorded_on>\w+))
        \ is\ (?P<side>{"|".join(map(re.escape, _SIDES))}):\ )?
    (?P<is_unjudged>there\ is\ no\ memory\ for\ the\ float64\ run\ that\ would\ judge\ this:\ )?
    (?P<is_eager_death>eager\ Paddle\ dies\ on\ this\ call:\ )?
    (?P<damages_process>it\ damages\ the\ process(?::\ (?P<victim>.+)\ then\ dies|,\ which\ dies\ soon\ after)\ \()?
    (?P<sentence>.*?)
    (?(damages_process)\))
    (?P<is_refilled>;\ fresh\ memory\ held\ other\ bytes\ in\ that\ run,\ which\ may\ have\ leaked\ into\ the\ result)?
    (?P<is_batch_only>\ \(with\ only\ the\ first\ axis\ dynamic\))?""",
    re.VERBOSE | re.DOTALL,
)
_NAME = r"(?P<observation>output(?: \d+)?|gradient of [^:]+?)"
_COUNTS = r"(?P<is_partly_counted>at least )?(?P<count>\d[\d,]*) of (?P<total>\d[\d,]*) elements"
_WORST = (
    r"worst(?: element)?(?: at \[(?P<position>[\d, ]*)\])?: got (?P<worst>\S+), expected (?P<right>\S+)"
    r"(?: ± (?P<allowed>\d\.\de[-+]\d+|inf))?"
)
_FRAME = r"(?: in (?P<frame>.+))?"
_RETURNED = "|".join(_RETURNS)
_SENTENCES = {
    Kind.VALUES: rf"{_NAME}: {_COUNTS} are wrong; {_WORST}",
    Kind.IMPRECISE: rf"{_NAME}: {_COUNTS} are only as precise as (?P<got>float32); {_WORST}",
    Kind.NO_GRADIENT: rf"{_NAME}: Paddle gave none",
    Kind.SHAPE: rf"{_NAME}: shape is (?P<got>.+), expected (?P<expected>.+)",
    Kind.DTYPE: rf"{_NAME}: dtype is (?P<got>.+), expected (?P<expected>.+)",
    Kind.OBJECT: rf"{_NAME}: got (?P<got>.*), expected (?P<expected>.*)",
    Kind.OUTPUT_COUNT: r"(?P<count>\d+) outputs \((?P<got>.*)\), expected (?P<total>\d+) \((?P<expected>.*)\)",
    Kind.CHANGED_INPUT: r"the call changed its input: (?P<changed>.+)",
    Kind.WRONG_RETURN: rf"the in-place call returned (?P<got>{_RETURNED}), not (?P<expected>{_RETURNED})",
    Kind.NO_EXCEPTION: r"no exception was raised, though (?P<text>.*)",
    Kind.DISTRIBUTION: (
        rf"{_NAME}: wrong distribution: (?P<text>.+) is (?P<got>\S+), expected (?P<expected>\S+) \((?P<runs>\d+) runs\)"
    ),
    Kind.IGNORES_SEED: "the same seed gave two different results",
    Kind.FORM_VARIES: "the shape or dtype of the result changes with the seed",
    Kind.UNSTABLE_VALUES: (
        rf"{_NAME} differs between runs: {_COUNTS} changed; (?:{_WORST}|in NaNs or the signs of zeros)"
    ),
    Kind.UNSTABLE_FORM: rf"{_NAME} differs between runs: it was (?P<expected>.*), and then (?P<got>.*)",
    Kind.UNSTABLE_COUNT: r"run 1 gave (?P<total>\d+) outputs, and run (?P<runs>\d+) gave (?P<count>\d+)",
    Kind.UNSTABLE_ERROR: r"run 1 worked, but run (?P<runs>\d+) raised (?P<text>.*)",
    Kind.LEAK: rf"each call leaks (?P<count>\d[\d,]*) (?P<gauge>{'|'.join(_GAUGES)})",
    Kind.DECLARED_SHAPE: rf"{_NAME}: the graph declares shape (?P<expected>.+), but computes (?P<got>.+)",
    Kind.DECLARED_DTYPE: rf"{_NAME}: the graph declares dtype (?P<expected>.+), but computes (?P<got>.+)",
    Kind.INCONSISTENT_OUTPUT: rf"{_NAME}: a further operator sees other values than the graph returns",
    Kind.SIGNAL: rf"(?P<signal>SIG[A-Z\d]+|signal \d+){_FRAME}",
    Kind.EXIT: rf"the process exited with status (?P<exit_status>\d+){_FRAME}",
    Kind.HANG: rf"no answer within (?P<seconds>\d+(?:\.\d+)?(?:e[-+]\d+)?) s{_FRAME}",
}
_PATTERNS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _SENTENCES.items()}
# What any other sentence means.
_FREE_TEXT = {Status.MISMATCH: Kind.WRONG_ANSWER, Status.IMPRECISE: Kind.WRONG_ANSWER, Status.CRASH: Kind.DEVICE_FAULT}
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("count", "total", "runs", "exit_status"), lambda digits: int(digits.replace(",", ""))),
    **dict.fromkeys(("is_partly_counted", "is_refilled", "is_batch_only", "is_unjudged", "is_eager_death"), bool),
    "damages_process": bool,
    "seconds": float,
    "unrepeated": Status,
    "side": _SIDES.__getitem__,
    "without_onednn": _RETRIES.__getitem__,
    "gauge": _GAUGES.__getitem__,
}


@lru_cache(maxsize=4096)
def parse_message(status: Status, message: str) -> Reason:
    """For a result that is no pass. Any text gives a reason."""
    facts = _facts(_MESSAGE.fullmatch(message))
    sentence = facts.pop("sentence")
    kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(sentence)), None)
    if kind is None:
        return Reason(_FREE_TEXT.get(facts.get("unrepeated", status), Kind.ERROR), sentence, **facts)
    facts |= _facts(_PATTERNS[kind].fullmatch(sentence))
    if "worst" in facts:
        position = tuple(map(int, re.findall(r"\d+", facts.pop("position", ""))))
        facts["worst"] = Element(position, facts["worst"], facts.pop("right"), float(facts.pop("allowed", 0)))
    if kind is Kind.WRONG_RETURN:
        facts |= {name: _RETURNS[facts[name]] for name in ("got", "expected")}
    if kind is Kind.CHANGED_INPUT:
        names = facts.pop("changed").split(", ")
        facts["changed_inputs"] = tuple(name for name in names if not name.startswith(_STORAGE))
        facts["changed_storages"] = tuple(name.removeprefix(_STORAGE) for name in names if name.startswith(_STORAGE))
    return Reason(kind, **facts)


def _facts(match: re.Match[str] | None) -> dict[str, Any]:
    assert match is not None
    return {name: _CONVERTERS.get(name, str)(text) for name, text in match.groupdict().items() if text is not None}
