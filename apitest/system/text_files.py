"""Reading text as people save it: gzipped, with a byte-order mark, as UTF-16 or GBK, with any line ending."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from apitest.core.errors import UsageError


def read_lines(path: Path, label: str, errors: str | None = None, longest: int = -1) -> Iterator[str]:
    """A line is cut off at `longest` characters. With `errors`, that handler deals with bytes that are not UTF-8."""
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            encoding = _encoding(stream.peek(4)[:4])
            guesses = errors is None and encoding == "utf-8-sig"
            text = io.TextIOWrapper(stream, encoding, errors or ("surrogateescape" if guesses else "replace"))
            while line := text.readline(longest):
                rest = line
                while len(rest) == longest and not rest.endswith("\n"):
                    rest = text.readline(longest)
                yield decode_line(line.encode(errors="surrogateescape")) if guesses and not line.isascii() else line
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(f"cannot read {label}: {getattr(error, 'strerror', None) or error}") from error


def decode_line(line: bytes) -> str:
    """Line by line, since a file that several people have edited can hold several encodings."""
    for encoding in ("utf-8", "gb18030"):
        with suppress(UnicodeDecodeError):
            return line.decode(encoding)
    return line.decode("cp1252", "replace")


def decode_argument(text: str) -> str:
    """Python leaves the bytes of an argument or a file's name undecoded if the locale cannot read them."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"
