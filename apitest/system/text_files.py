"""Reading text as people save it: gzipped, with a byte-order mark, as UTF-16 or GBK, with any line ending."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from apitest.core.errors import UsageError

# Latin-1 takes the five bytes that Windows-1252 lacks.
_ENCODINGS = ["utf_8", "gb18030", "cp1252", "latin_1"]


def read_lines(path: Path, label: str, errors: str | None = None, longest: int = -1) -> Iterator[str]:
    """A line is cut off at `longest` characters. With `errors`, that handler deals with bytes that are not UTF-8."""
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            # It tells UTF-8, -16 and -32 apart by a mark or by the first character, whatever the text is.
            encoding = json.detect_encoding(stream.peek(4)[:4])
            handler = errors or ("surrogateescape" if "utf-8" in encoding else "replace")
            text = io.TextIOWrapper(stream, encoding, handler)
            while line := text.readline(longest):
                rest = line
                while len(rest) == longest and not rest.endswith("\n"):
                    rest = text.readline(longest)
                yield line if errors or line.isascii() else _decode(line.encode(errors="surrogateescape"))
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(f"cannot read {label}: {getattr(error, 'strerror', None) or error}") from error


def _decode(line: bytes) -> str:
    """Line by line, since a file that several people have edited can hold several encodings.

    A line is too short to judge by its letters, so none are sampled, and valid UTF-8 is always read as that.
    """
    return str(from_bytes(line, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best())


def decode_argument(text: str) -> str:
    """Python leaves the bytes of an argument or a file's name undecoded if the locale cannot read them."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
