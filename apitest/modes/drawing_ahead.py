"""Drawing the inputs of several small cases in a row.

A case runs so much code in two frameworks that little of ours stays in the processor's caches. Done for many cases at
once, parsing and drawing take a fraction of the time.
"""

from contextlib import suppress
from typing import NamedTuple

from apitest.cases.parser import parse_case
from apitest.core.program import Call, Program
from apitest.core.settings import Settings
from apitest.generate.draw import Draw
from apitest.generate.variations import draws
from apitest.modes.loading import source_of
from apitest.results.fingerprint import Fingerprint

CASES_AT_ONCE = 32
_MOST_COST = 2**15


class Drawn(NamedTuple):
    case: Program
    draw: Draw
    # It holds the draw's inputs.
    fingerprint: Fingerprint


def draw_ahead(text: str, variation: str, cost: int, settings: Settings) -> Drawn | None:
    """None for a case that is to be drawn in its turn, where any error is its own."""
    if variation == "plain" and cost <= _MOST_COST and text.startswith("paddle."):
        with suppress(Exception):
            # Drawing for steps runs them.
            if type(case := parse_case(text)) is Call:
                (draw,) = draws(source_of(case, text, settings), variation)
                # Most outputs are shaped like the first input, and the draw keeps their gradient.
                draw.output_gradients([operand.values for operand in draw.differentiated[:1]])
                fingerprint = Fingerprint()
                fingerprint.add_inputs(operand.values for operand in draw.operands)
                return Drawn(case, draw, fingerprint)
    return None
