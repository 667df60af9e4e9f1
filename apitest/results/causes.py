"""What makes two results the same problem."""

import re
from functools import lru_cache
from typing import NamedTuple

from apitest.core.result import Result
from apitest.core.status import VERDICTS, Stage, Status

_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide", "pow": "pow",
    "floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul", "abs": "abs", "neg": "neg",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "invert": "bitwise_not",
    "lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift", "eq": "equal", "ne": "not_equal",
    "lt": "less_than", "le": "less_equal", "gt": "greater_than", "ge": "greater_equal",
}  # fmt: skip
_SYNONYMS = {"mod": "remainder", "floor_mod": "remainder", "mm": "matmul", "negative": "neg", "inv": "inverse"}
# Namespaces whose functions have kernels of their own, whatever they are called.
_APART = ("sparse", "compat", "geometric", "vision", "init")
# What a variation puts before a message.
_NOTE = re.compile(r"with (?:special values \((?P<special>[^()]*)\)|[^:]{1,80}): ")
# What mode `inference` puts before a message, after the variation's note.
_ONEDNN_NOTE = re.compile(r"(?:^|(?<=: ))[a-z ]+ without oneDNN(?: too)?: ")
# What a mode puts before a fault that it has from the plain graph, with whose findings it belongs.
_PLAIN_GRAPH_NOTE = re.compile(r"^as in mode [\w-]+: ")
# The parts of a message that differ from case to case. A NaN is kept: it is often memory that was never written.
_VARYING = re.compile(
    r"""(?<=gradient\ of\ )[^:]+(?=:) | ;\ worst(?:[^:]*(?=:\ got\ nan)|.*) | (?<=:\ got\ nan).*
    | (?<=the\ process:\ ).* | \[Hint:.*?\](?=\ \(at\ |$) | \[[^\[\]]*\] | (?<=\(at\ )\S*/
    | \b(?:b?float|u?int|complex)\d+\w* | \b0x[\da-f]+
    | (?<![\w.])(?<!^output\ )[-+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?j?""",
    re.VERBOSE,
)
_RUN_OF_STARS = re.compile(r"\*(?:[\s,]*\*)+")
_RAISED_AT = re.compile(r"\(at (\S+):\d+\)")
# Paddle's own frames in a native stack. Below them, which routine of MKL or Eigen gives way depends on the shapes.
_OWN_FRAME = re.compile(r"^\d+ +(?:[\w:]+ )?(phi::[\w:]+)[<(]", re.MULTILINE)
_LONGEST_SIGNATURE = 400


class Cause(NamedTuple):
    # Empty where Paddle names the place, which many APIs may reach.
    family: str
    status: Status
    stage: Stage
    # A pattern that the messages match, with `*` for what varies.
    signature: str
    # For a crash, the kernel and the innermost of Paddle's own frames.
    frames: tuple[str, ...] = ()


@lru_cache(maxsize=20_000)
def family_of(api: str) -> str:
    """One name for a function, its method, its operator, its in-place form and its 1-D to 3-D variants."""
    *homes, name = api.split(".")
    if name.startswith("__"):
        operator = name.strip("_")
        name = _OPERATORS.get(operator) or (operator[:1] in "ri" and _OPERATORS.get(operator[1:])) or name
    else:
        name = re.sub(r"[123]d(?=_|$)", "", name.removesuffix("_"))
    return ".".join([*(home for home in homes if home in _APART), _SYNONYMS.get(name, name)])


def onednn_blame(found: Status, without: Status) -> str | None:
    """oneDNN, if a predictor's finding goes away without it. A finding of another kind may lie beneath."""
    return "onednn" if without in VERDICTS and without is not found else None


def onednn_note(found: Status, without: Status) -> str:
    """Starts the message of a predictor's finding. It is no part of the cause, which mode `onednn` may share."""
    if without is Status.PASS:
        return "passes without oneDNN: "
    if onednn_blame(found, without):
        return "fails in another way without oneDNN: "
    return "fails without oneDNN too: " if without is found else "has no verdict without oneDNN: "


def without_onednn_note(message: str) -> str:
    return _ONEDNN_NOTE.sub("", message, count=1)


@lru_cache(maxsize=4096)
def signature_of(message: str) -> str:
    start = "*"
    if note := _NOTE.match(message):
        message = message[note.end() :]
        # A wrong value for NaN is another fault than one for large numbers. An exception or a shape is not.
        if note["special"] and " elements are " in message:
            start = f"{note[0]}*"
    message = _PLAIN_GRAPH_NOTE.sub("", without_onednn_note(message))
    pattern = _RUN_OF_STARS.sub("*", start + _VARYING.sub("*", message))
    return pattern if len(pattern) <= _LONGEST_SIGNATURE else pattern[:_LONGEST_SIGNATURE] + "*"


def cause_of(result: Result, message: str) -> Cause:
    family, status = family_of(result.api), result.status
    if status is Status.PARSE_ERROR:
        return Cause("", status, result.stage, "*")
    if status in (Status.CRASH, Status.TIMEOUT) and without_onednn_note(message).startswith(("SIG", "no answer")):
        frames = _OWN_FRAME.findall(result.detail.replace("(anonymous namespace)::", ""))
        kernel = next((frame for frame in reversed(frames) if "Kernel" in frame), None)
        # Where a hang is caught is chance.
        place = tuple(filter(None, [kernel, *(frames[-1:] if status is Status.CRASH else [])]))
        signature = signature_of(message.partition(" in ")[0]) + "*"
        return Cause("" if kernel else family, status, result.stage, signature, place)
    # The tensor classes in phi/core only notice that some kernel went wrong.
    is_placed = (raised := _RAISED_AT.search(message)) and "/phi/core/" not in raised[1]
    is_shared = is_placed or status in (Status.TOO_BIG, Status.SKIPPED)
    return Cause("" if is_shared else family, status, result.stage, signature_of(message))
