"""What makes two results the same problem."""

import re
from functools import lru_cache
from typing import NamedTuple

from apitest.results.result import Result
from apitest.status import Stage, Status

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
# The parts of a message that differ from case to case.
_VARYING = re.compile(
    r"""^with\ (?:\w+\ inputs|a\ gradient\ for\ .*?\ only|only\ the\ first\ output\ in\ use):[ ]
    | (?<=gradient\ of\ )[^:]+(?=:) | (?<=^output)[ ]?\d*(?=:) | ;\ worst.* | (?<=the\ process:\ ).*
    | \[Hint:.*?\](?=\ \(at\ |$) | \[[^\[\]]*\] | (?<=\(at\ )\S*/ | \bs?(?:b?float|u?int|complex)\d+\w* | \b0x[\da-f]+
    | (?<![\w.])[-+]?(?:\d+(?:[.,]\d+)*(?:e[-+]?\d+)?j?|nan\b|inf\b)""",
    re.VERBOSE,
)
_RUN_OF_STARS = re.compile(r"\*(?:[\s,:]*\*)+")
_RAISED_AT = re.compile(r"\(at (\S+):\d+\)")
_CRASHED_IN = re.compile(r" in ([\w:]+)$")
_LONGEST_SIGNATURE = 400


class Cause(NamedTuple):
    # Empty where Paddle names the place, which many APIs may reach.
    family: str
    status: Status
    stage: Stage
    # A pattern that the messages match, with `*` for what varies.
    signature: str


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


@lru_cache(maxsize=4096)
def signature_of(message: str) -> str:
    pattern = _RUN_OF_STARS.sub("*", _VARYING.sub("*", message))
    return pattern if len(pattern) <= _LONGEST_SIGNATURE else pattern[:_LONGEST_SIGNATURE] + "*"


def cause_of(result: Result, message: str) -> Cause:
    signature = signature_of(message)
    is_shared = result.status in (Status.PARSE_ERROR, Status.TOO_BIG, Status.SKIPPED) or _names_a_place(message)
    return Cause("" if is_shared else family_of(result.api), result.status, result.stage, signature)


def _names_a_place(message: str) -> bool:
    if raised := _RAISED_AT.search(message):
        return "/phi/core/" not in raised[1]
    crashed = _CRASHED_IN.search(message)
    return crashed is not None and crashed[1].startswith("phi::")
