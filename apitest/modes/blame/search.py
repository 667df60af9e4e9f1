"""The order in which parts of a failing program are tried."""

from collections.abc import Callable

Fails = Callable[[list[int]], bool]


def fewest_calls(calls: list[int], fails: Fails) -> list[int]:
    """Of calls that fail. The end is cut first, so that what remains ends in the first step that goes wrong."""
    calls = calls[: _least(len(calls), lambda count: fails(calls[:count]))]
    if fails(calls[-1:]):
        return calls[-1:]
    calls = calls[-_least(len(calls), lambda count: fails(calls[-count:])) :]
    length = len(calls) // 2
    while length:
        for start in reversed(range(0, len(calls), length)):
            rest = calls[:start] + calls[start + length :]
            if rest and rest != calls and fails(rest):
                calls = rest
        length //= 2
    return calls


def _least(most: int, is_enough: Callable[[int], bool]) -> int:
    """`most` is enough, and so is what this gives. Small counts come first, since they are cheap to try."""
    too_few, count = 0, 2
    while count < most // 2 and not is_enough(count):
        too_few, count = count, count * 4
    most = count if count < most // 2 else most
    while most - too_few > 1:
        middle = (too_few + most) // 2
        too_few, most = (too_few, middle) if is_enough(middle) else (middle, most)
    return most
