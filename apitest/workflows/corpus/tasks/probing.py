"""Asking the installed Paddle what it has and which kernels a case reaches."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.base import core

from apitest.backends.paddle import eager
from apitest.backends.paddle.launches import LaunchCounter
from apitest.cases.catalog import public_apis, public_classes
from apitest.cases.parser import parse_case
from apitest.core.launches import BACKWARD
from apitest.core.settings import Settings
from apitest.generate.variations import draws
from apitest.modes.loading import source_of
from apitest.paddle2torch import has_rule

_MOST_SECONDS = 5


def inventory(_: list[None]) -> dict[str, Any]:
    kernels = core._get_registered_phi_kernels("function")
    return {
        "paddle": paddle.__version__,
        "has_rule": {api: has_rule(api) for api in public_apis()},
        "class_has_rule": {api: has_rule(api) for api in public_classes()},
        "kernels": sorted(name for name, keys in kernels.items() if any(key.startswith("(CPU") for key in keys)),
    }


def reach(texts: list[str], variation: str = "plain") -> tuple[set[str], set[str]]:
    """The APIs that Paddle carried out, and the kernels that ran, forward and backward."""
    kernels: set[str] = set()
    with kernels_run(kernels):
        done = [text for text in texts if _is_carried_out(text, variation)]
    return {call.api for text in done for call in parse_case(text).calls}, kernels


@contextmanager
def kernels_run(kernels: set[str]) -> Iterator[None]:
    """On leaving, adds to the set. The profiler does not name oneDNN's kernels."""
    counter = LaunchCounter()
    try:
        yield
    finally:
        launches = counter.stop()
    kernels.update(name.removesuffix(BACKWARD) for name in launches)


def reach_by_higher_derivatives(texts: list[str]) -> tuple[set[str], set[str]]:
    return reach(texts, "higher-order")


def _is_carried_out(text: str, variation: str) -> bool:
    # The alarm ends a worker that hangs, and the case is then left out.
    signal.alarm(_MOST_SECONDS)
    try:
        for draw in draws(source_of(parse_case(text), text, Settings()), variation):
            # The other draws leave gradients out. They reach the same kernels, and often crash in them.
            if not draw.note:
                eager.run(draw, lambda stage: None)
    except Exception:
        return False
    finally:
        signal.alarm(0)
    return True
