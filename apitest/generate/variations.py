"""The draws that make up each variation of a case."""

import itertools
from collections.abc import Iterator

from apitest.core.program import INEXACT_DTYPES, Program
from apitest.generate import special
from apitest.generate.draw import Draw, make_draw
from apitest.generate.layouts import LAYOUTS, lay_out, lay_out_as_written
from apitest.ops.registry import policy_for

_MOST_PARTIAL_DRAWS = 4


def may_apply(variation: str, case: Program, device: str = "cpu") -> bool:
    """What can be told from the text alone. A variation that passes here may still have no draws."""
    if variation == "partial-grad":
        return sum(tensor.dtype in INEXACT_DTYPES for tensor in case.tensors) > 1
    if variation == "device-state":
        # It sets the inputs' device against the default one, and on the CPU they are the same.
        return device != "cpu" and bool(case.tensors)
    return variation == "plain" or any(tensor.size for tensor in case.tensors)


def draws(case: Program, text: str, seed: int, variation: str) -> Iterator[Draw]:
    """A number after the name, as in "special 3", picks that draw alone, counted from 0."""
    name, _, only = variation.partition(" ")
    made = _MAKERS[name](case, text, seed)
    for draw in itertools.islice(made, int(only), int(only) + 1) if only else made:
        for operand in draw.operands:
            if operand.view is None:
                lay_out_as_written(operand)
        yield draw


def _plain(case: Program, text: str, seed: int) -> Iterator[Draw]:
    yield make_draw(case, text, seed)


def _special(case: Program, text: str, seed: int) -> Iterator[Draw]:
    policy = policy_for(case.api)
    if policy.output != "determined" and not policy.is_sometimes_determined:
        return
    rounds = special.rounds_needed(make_draw(case, text, seed).operands)
    for kind in (*special.KINDS, *policy.extra_special):
        if kind in policy.no_special:
            continue
        for round_number in range(rounds):
            draw = make_draw(case, text, seed, f"{kind} {round_number}", kind)
            if kind not in policy.extra_special and not special.plant(draw, kind, round_number):
                break
            if kind in special.FORWARD_ONLY_KINDS:
                for operand in draw.operands:
                    operand.no_grad()
            draw.note = f"with special values ({kind})"
            yield draw


def _strided(case: Program, text: str, seed: int) -> Iterator[Draw]:
    if policy_for(case.api).no_strided:
        return
    for layout in LAYOUTS:
        draw = make_draw(case, text, seed, layout)
        laid_out = [lay_out(operand, layout) for operand in draw.operands]
        if any(laid_out):
            draw.note = f"with {layout} inputs"
            yield draw


def _partial_grad(case: Program, text: str, seed: int) -> Iterator[Draw]:
    draw = make_draw(case, text, seed, "first output")
    count = len(draw.differentiated)
    if count < 2:
        return
    draw.used_outputs, draw.note = 1, "with only the first output in use"
    yield draw
    for chosen in range(min(count, _MOST_PARTIAL_DRAWS)):
        draw = make_draw(case, text, seed, f"partial {chosen}")
        candidates = draw.differentiated
        for operand in candidates:
            operand.needs_grad = operand is candidates[chosen]
        draw.note = f"with a gradient for {draw.label(candidates[chosen])} only"
        yield draw


def _device_state(case: Program, text: str, seed: int) -> Iterator[Draw]:
    """The plain values, so that any difference from the plain result is due to the state alone."""
    draw = make_draw(case, text, seed)
    draw.note = "with the CPU as the default device"
    yield draw


_MAKERS = {
    "plain": _plain,
    "special": _special,
    "strided": _strided,
    "partial-grad": _partial_grad,
    "device-state": _device_state,
}
