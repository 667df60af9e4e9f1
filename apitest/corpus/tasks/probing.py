"""Asking the installed Paddle what it has, what it accepts, and which kernels a case reaches."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import paddle
from paddle.base import core

from apitest.backends import eager
from apitest.cases.catalog import public_apis
from apitest.cases.parser import parse_case
from apitest.inputs.draw import make_draw
from apitest.inputs.layouts import lay_out_as_written
from apitest.outcome import Failure
from apitest.paddle2torch import has_rule
from apitest.status import Status

_KERNEL_EVENT = re.compile(r"(\w+) (?:kernel launch|compute)")


def inventory(_: list[None]) -> dict[str, Any]:
    kernels = core._get_registered_phi_kernels("function")
    return {
        "paddle": paddle.__version__,
        "has_rule": {api: has_rule(api) for api in public_apis()},
        "kernels": sorted(name for name, keys in kernels.items() if any(key.startswith("(CPU") for key in keys)),
    }


def refusals(texts: list[str]) -> dict[str, Status | None]:
    """For each case, the status with which Paddle's forward pass refuses it, if it does."""
    return {text: _refusal(text) for text in texts}


def reach(texts: list[str]) -> tuple[set[str], set[str]]:
    """The APIs that Paddle carried out, and the kernels that ran, forward and backward."""
    with paddle.profiler.Profiler(
        targets=[paddle.profiler.ProfilerTarget.CPU], on_trace_ready=lambda _: None
    ) as profiler:
        apis = {text.partition("(")[0] for text in texts if _refusal(text) is None}
    events = (name for root in profiler.profiler_result.get_data().values() for name in _event_names(root))
    return apis, {match[1] for match in map(_KERNEL_EVENT.fullmatch, events) if match}


def _refusal(text: str) -> Status | None:
    with suppress(Exception):
        draw = make_draw(parse_case(text), text, seed=0)
        for operand in draw.operands:
            lay_out_as_written(operand)
        try:
            eager.run(draw, lambda stage: None)
        except Failure as failure:
            return failure.status
        return None
    return Status.INPUT_ERROR


def _event_names(node: Any) -> Iterator[str]:
    yield node.name
    for child in node.children_node:
        yield from _event_names(child)
