"""What must hold for any line at all, for the property tests and the fuzzer."""

from apitest.cases.parser import ParseError, parse_case, parse_line
from apitest.cases.printer import format_case
from apitest.cases.steps import ProgramParser


def _without_the_shortcut(line):
    parser = ProgramParser(line)
    while not parser.at_end():
        yield parser.program()


def _read(parse, line):
    try:
        return list(parse(line))
    except ParseError as error:
        return str(error)


def check_line(line):
    """It is refused with a `ParseError` or read, the same by either route, and what is read prints stably."""
    cases = _read(parse_line, line)
    assert repr(cases) == repr(_read(_without_the_shortcut, line))
    if isinstance(cases, list):
        for case in cases:
            text = format_case(case)
            assert format_case(parse_case(text)) == text
