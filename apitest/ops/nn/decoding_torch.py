"""Running a decoder. Its reference lies with the other classes, in ops/sequence/."""

from typing import Any

from apitest.ops.rule_arguments import require
from apitest.ops.rules import rule


@rule("nn.dynamic_decode")
def dynamic_decode(
    decoder: Any,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
) -> tuple[Any, ...]:
    """`impute_finished` does not apply to beam search, which tracks its finished beams by itself."""
    require(hasattr(decoder, "decode") and inits is not None, "a decoder and its initial states are needed")
    require(max_step_num is not None and max_step_num >= 0, "without max_step_num the search may never end")
    # As in the documented example, it is the number of the last step, counted from 0.
    tokens, states = decoder.decode(inits, (max_step_num or 0) + 1)
    tokens = tokens.transpose(0, 1) if output_time_major else tokens
    return (tokens, states, states[-1]) if return_length else (tokens, states)
