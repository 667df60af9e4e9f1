"""Making case text and messages safe to show."""

import re

# Terminals act on these, and XML cannot hold them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def shortened(text: str, length: int) -> str:
    return printable(text if len(text) <= length else text[: length - 3] + "...")
