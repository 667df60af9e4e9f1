"""Deriving 0-size and big-tensor cases that are still valid calls, as their torch rules see it."""

import itertools
import signal
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

# Meta operators import this on first use, which must not count against their time.
import torch._dynamo

from apitest.backends.torch import reference as torch_reference
from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.cases.resizing import Link, guess_links, resize
from apitest.core.program import Call, DtypeSpec, PlaceSpec, TensorSpec, map_leaves
from apitest.engine.resource_estimate import elements_of
from apitest.generate.draft import Source
from apitest.ops.output_size import shape_elements
from apitest.paddle2torch import convert, has_rule

BIG_SIZES = (2**31, 2**32)
_MOST_EMPTIED, _MOST_ENLARGED = 4, 2
# Up to here a case is tried on real values, and beyond on the meta device.
_REAL_ELEMENTS = 1_000_000
# A size times this equals no other by chance, and keeps its divisors.
_TRIAL_FACTOR = 7
# What torch says when an operator needs the values that a meta tensor does not have.
_NEEDS_VALUES = ("meta", "Meta", "data-dependent", "data-independent")
_MOST_CPU_SECONDS = 1.0


def zero_size(texts: list[str]) -> list[list[str]]:
    return [_derive(text, _emptied, _MOST_EMPTIED) for text in texts]


def big_tensor(texts: list[str]) -> list[list[str]]:
    return [_derive(text, _enlarged, _MOST_ENLARGED) for text in texts]


def _derive(text: str, mutate: Callable[[Call, Link], list[Call]], most_dimensions: int) -> list[str]:
    case = parse_case(text)
    if not isinstance(case, Call) or not has_rule(case.api) or not _is_valid(case):
        return []
    families = itertools.islice(for_each_dimension(case, mutate), most_dimensions)
    return [format_case(mutant) for family in families for mutant in family]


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
    return _is_valid_unallocated(case) is not False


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
    # The least factors that take it past each size.
    factors = [bisect_right(range(size + 1), size, 1, key=lambda factor: _largest(times(factor))) for size in BIG_SIZES]
    mutants = list(map(times, factors))
    verdicts = [_is_valid_unallocated(mutant) for mutant in mutants]
    return [
        mutant for mutant, verdict in zip(mutants, verdicts, strict=True) if verdict or (verdict is None and is_tried)
    ]


def _largest(case: Call) -> int:
    return max([shape_elements(case) or 0, *(tensor.size for tensor in case.tensors)])


def output_elements(case: Call) -> int | None:
    """How many elements the rule returns for real inputs, or None if its forward or backward pass fails."""
    try:
        outcome = torch_reference.run(Source(case, format_case(case), seed=0).draw())
    except Exception:
        return None
    if outcome.backward_failure:
        return None
    return sum(leaf.size for leaf in outcome.outputs if isinstance(leaf, np.ndarray))


def _is_valid_unallocated(case: Call) -> bool | None:
    """Runs the rule on torch's meta device. None if it cannot tell without values."""

    def argument(value: Any) -> Any:
        if isinstance(value, TensorSpec):
            return torch.empty(value.shape, dtype=getattr(torch, value.dtype))
        if isinstance(value, PlaceSpec):
            return "meta"
        return value.name if isinstance(value, DtypeSpec) else value

    # A rule that loops over a dimension would take for ever.
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_SECONDS)
    try:
        with torch.device("meta"):
            args, kwargs = map_leaves((case.args, case.kwargs), argument)
            convert(case.api)(*args, **kwargs)
    except Exception as error:
        return None if any(phrase in str(error) for phrase in _NEEDS_VALUES) else False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return True


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError
