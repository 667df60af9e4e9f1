"""Running a case inside the test process, on the real Paddle and torch that are installed."""

from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.core.settings import Settings
from apitest.modes.loading import source_of
from apitest.modes.runner import run_case


def check(text, variation="plain", **settings):
    """The result of a case that does not crash Paddle."""
    case = parse_case(text)
    return run_case(case, format_case(case), variation, Settings(**settings), lambda stage: None)


def assert_status(text, status, variation="plain", **settings):
    result = check(text, variation, **settings)
    assert result.status == status, f"{result.status}: {result.message}\n{result.detail}"
    return result


def source(text, seed=0):
    case = parse_case(text)
    return source_of(case, format_case(case), Settings(seed=seed))


def draw_of(text, seed=0):
    return source(text, seed).draw()
