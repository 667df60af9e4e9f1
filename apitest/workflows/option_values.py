"""Reading the values of options. Each function names the flag in its error."""

import re
from collections.abc import Iterable

from apitest.core.errors import UsageError
from apitest.core.status import Status

_BYTES = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def one_of(flag: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"{flag} does not take {value!r}; choose from {', '.join(choices)}")
    return value


def comma_list(flag: str, text: str, choices: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_of(flag, item.strip(), choices) for item in text.split(",")))


def status_set(flag: str, text: str, choices: Iterable[Status] = Status) -> frozenset[Status]:
    return frozenset(map(Status, comma_list(flag, text, list(choices))))


def size_in_bytes(flag: str, text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])(?:i?b)?", text.strip().lower())
    if match is None or not float(match[1]):
        raise UsageError(f"{flag} takes a size such as 512M or 16G, not {text!r}")
    return int(float(match[1]) * _BYTES[match[2]])


def duration_in_seconds(flag: str, text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smh]?)", text.strip().lower())
    if match is None or not float(match[1]):
        raise UsageError(f"{flag} takes a time such as 90s, 10m or 2h, not {text!r}")
    return float(match[1]) * _SECONDS[match[2]]


def id_list(flag: str, text: str) -> tuple[int, ...]:
    ids: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part.strip())
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise UsageError(f"{flag} takes numbers and ranges such as 0,2-3, not {text!r}")
        ids += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(dict.fromkeys(ids))
