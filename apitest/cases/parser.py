"""From a line of text to the cases on it. `steps.py` has the syntax; this adds a shortcut for the usual line."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from apitest.cases.classes import kind_of
from apitest.cases.grammar import KEYWORD, MAX_LINE_LENGTH, NAME, PLAIN_TENSOR, ParseError, Parser, plain_shape
from apitest.cases.names import FILE_KEYWORDS, why_refused
from apitest.cases.steps import ProgramParser
from apitest.core.program import DTYPES, Call, Program, TensorSpec, find_all, map_leaves

__all__ = ["MAX_LINE_LENGTH", "ParseError", "parse_case", "parse_line"]

# Where the arguments of a canonical line part: at a comma and a space that are not inside a shape.
_BETWEEN_ARGUMENTS = re.compile(r", (?![-\d, ]*\])")
_LONGEST_SHORTCUT = 2000


def parse_case(text: str) -> Program:
    """The one case in `text`."""
    if case := _by_shortcut(text):
        return case
    parser = ProgramParser(text)
    case = parser.program()
    if not parser.at_end():
        parser.fail("expected the end of the case")
    return case


def parse_line(line: str) -> Iterator[Program]:
    """The cases on a line: none for a blank or a comment, several where a tracer glued them together."""
    if case := _by_shortcut(line):
        yield case
        return
    parser = ProgramParser(line)
    while not parser.at_end():
        yield parser.program()


def _by_shortcut(text: str) -> Program | None:
    """Most lines are one tidy call whose arguments have been seen before. None leaves a line to the full parser."""
    api, _, rest = text.partition("(")
    if len(text) > _LONGEST_SHORTCUT or not _is_name(api) or why_refused(api) or kind_of(api):
        return None
    *pieces, end = _BETWEEN_ARGUMENTS.split(rest)
    if end != ")":
        return None
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for argument in map(_argument, pieces):
        if argument is None:
            return None
        keyword, value, holds_list = argument
        if holds_list:
            value = map_leaves(value, lambda leaf: leaf)
        if keyword is None and not kwargs:
            args.append(value)
        elif keyword is None or keyword in kwargs:
            return None
        else:
            kwargs[keyword] = value
    return Call(api, tuple(args), kwargs)


_is_name = lru_cache(maxsize=4096)(NAME.fullmatch)


@lru_cache(maxsize=1 << 14)
def _argument(piece: str) -> tuple[str | None, Any, bool] | None:
    """The keyword, the value, and whether a case needs its own copy of it. None unless the piece is one argument."""
    if (plain := PLAIN_TENSOR.fullmatch(piece)) and plain[2] in DTYPES:
        return None, TensorSpec(plain_shape(plain[1]), plain[2]), False
    parser = Parser(f"{piece},", depth=1)
    try:
        keyword = parser.take(KEYWORD)
        value = parser.value()
    except ParseError:
        return None
    if parser.position != len(piece) or (keyword and keyword[1] in FILE_KEYWORDS):
        return None
    return keyword[1] if keyword else None, value, bool(find_all(value, list))
