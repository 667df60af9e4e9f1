"""Deriving 0-size and big-tensor cases that are still valid calls."""

from collections.abc import Callable, Iterator

from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.cases.resizing import Link, guess_links, resize
from apitest.core.program import Call
from apitest.engine.resource_estimate import elements_of
from apitest.ops.output_size import shape_elements
from apitest.paddle2torch import has_rule
from apitest.workflows.corpus.tasks.validity import is_valid_unallocated, output_elements

BIG_SIZES = (2**31, 2**32)
_MOST_EMPTIED, _MOST_ENLARGED = 4, 2
# Up to here a case is tried on real values, and beyond on the meta device.
_REAL_ELEMENTS = 1_000_000
# A size times this equals no other by chance, and keeps its divisors.
_TRIAL_FACTOR = 7


def zero_size(texts: list[str]) -> list[list[str]]:
    return [_derive(text, _emptied, _MOST_EMPTIED) for text in texts]


def big_tensor(texts: list[str]) -> list[list[str]]:
    return [_derive(text, _enlarged, _MOST_ENLARGED) for text in texts]


def _derive(text: str, mutate: Callable[[Call, Link], list[Call]], most_dimensions: int) -> list[str]:
    case = parse_case(text)
    if not isinstance(case, Call) or not has_rule(case.api) or not _is_valid(case):
        return []
    derived: list[Call] = []
    for _, cases in zip(range(most_dimensions), for_each_dimension(case, mutate), strict=False):
        derived += cases
    return [format_case(mutant) for mutant in derived]


def for_each_dimension(case: Call, mutate: Callable[[Call, Link], list[Call]]) -> Iterator[list[Call]]:
    """For each dimension, the mutants from the first way of linking it that gives any."""
    settled: set[tuple[int, int]] = set()
    for links in guess_links(case):
        for link in links:
            if link.dimensions and link.dimensions <= settled:
                continue
            if mutants := mutate(case, link):
                settled |= link.dimensions
                yield mutants
                break


def _is_valid(case: Call) -> bool:
    if elements_of(case) <= _REAL_ELEMENTS:
        return output_elements(case) is not None
    return is_valid_unallocated(case) is not False


def _emptied(case: Call, link: Link) -> list[Call]:
    mutant = resize(case, link, lambda size: 0)
    is_empty = bool(link.dimensions) or shape_elements(mutant) == 0
    return [mutant] if is_empty and _is_valid(mutant) else []


def _enlarged(case: Call, link: Link) -> list[Call]:
    def times(factor: int) -> Call:
        return resize(case, link, lambda size: size * factor)

    if not 0 < _largest(case) <= BIG_SIZES[0] or _largest(times(BIG_SIZES[-1] + 1)) <= BIG_SIZES[-1]:
        return []
    # Real values at a small scale show that the link is right, even where the meta device cannot.
    trial = times(_TRIAL_FACTOR)
    is_tried = elements_of(trial) <= _REAL_ELEMENTS
    if is_tried:
        before, after = output_elements(case), output_elements(trial)
        growth = (
            max(new.size / old.size for new, old in zip(trial.tensors, case.tensors, strict=True) if old.size)
            if case.elements
            else _TRIAL_FACTOR
        )
        # An output that grows faster than the inputs, as an outer product's does, would fit no machine.
        if before is None or after is None or after > 3 * growth * max(before, 1):
            return []
    mutants = [times(_least_factor(times, size)) for size in BIG_SIZES]
    verdicts = [is_valid_unallocated(mutant) for mutant in mutants]
    return [
        mutant for mutant, verdict in zip(mutants, verdicts, strict=True) if verdict or (verdict is None and is_tried)
    ]


def _largest(case: Call) -> int:
    return max([shape_elements(case) or 0, *(tensor.size for tensor in case.tensors)])


def _least_factor(times: Callable[[int], Call], size: int) -> int:
    low, high = 1, size + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if _largest(times(middle)) > size else (middle + 1, high)
    return low
