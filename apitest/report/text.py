"""Making case text and messages safe to show."""

import re
from pathlib import Path

from apitest.core.wording import cut_to
from apitest.system.writing import write_whole

# Terminals act on these, XML cannot hold them, or they turn the text around them backward.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ("\\x%02x" if match[0] <= "\xff" else "\\u%04x") % ord(match[0]), text)


def shortened(text: str, length: int) -> str:
    return printable(cut_to(text, length))


def one_line(text: str, length: int) -> str:
    return shortened(text.replace("\n", " "), length)


def write_text(path: Path, text: str) -> None:
    write_whole(path, text.encode(errors="backslashreplace"))
