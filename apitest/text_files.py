"""Reading text as people save it: gzipped, with a byte-order mark, as UTF-16, with any line ending."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from apitest.errors import UsageError


def read_lines(path: Path, label: str, errors: str = "replace") -> Iterator[str]:
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            # Undecodable bytes, such as a comment saved as GBK, must not stop the lines around them.
            yield from io.TextIOWrapper(stream, encoding=_encoding(stream.peek(4)[:4]), errors=errors)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {label}: {getattr(error, 'strerror', None) or error}") from error


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"
