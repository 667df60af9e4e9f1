"""Asking the CPU predictor which passes it has, and which of them change a case's graph."""

import ctypes
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from apitest.backends.export import passes
from apitest.backends.export.inference import load_predictor, talkative_config
from apitest.backends.export.saved_model import ExportedRun, saved_model
from apitest.backends.graph_layers import as_saved
from apitest.backends.paddle import eager
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.cases.parser import parse_case
from apitest.core.outcome import Leaf
from apitest.core.settings import Settings
from apitest.generate.draw import Draw
from apitest.generate.variations import draws
from apitest.modes.loading import source_of
from apitest.workflows.corpus.tasks.probing import kernels_run

_MOST_SECONDS = 20
_PROGRAM = re.compile(r"IRPrinting on \S+ (before|after) \w+ pass\n.*\n(\{\n(?:.*\n)*?\})\n")


def default_passes(_: list[None]) -> list[str]:
    """In the order in which they first run."""
    return passes.default_passes()


def reach(texts: list[str]) -> tuple[set[str], set[str]]:
    """The passes that fired, and the CPU kernels that the predictor then ran."""
    fired: set[str] = set()
    kernels: set[str] = set()
    for text in texts:
        # The alarm ends a worker that hangs, and the case is then left out.
        signal.alarm(_MOST_SECONDS)
        # A case that then fails has still reached the passes before.
        with _printed() as log, suppress(Exception):
            draw = next(iter(draws(source_of(parse_case(text), text, Settings("inference")), "plain")))
            eager.run(as_saved(draw), lambda stage: None, make_run=lambda draw: _Run(draw, kernels))
        signal.alarm(0)
        fired |= fired_passes(log[0])
    return fired, kernels


def fired_passes(log: str) -> set[str]:
    """Those that report a match, and those that never report but leave another program than they were given."""
    _, *parts = passes.RUNNING.split(log)
    fired = set()
    for name, printed in zip(parts[::2], parts[1::2], strict=True):
        programs = _PROGRAM.findall(printed)
        has_changed = [when for when, _ in programs[:2]] == ["before", "after"] and programs[0][1] != programs[1][1]
        if has_changed or passes.MATCHED.search(printed):
            # Two passes log their old name.
            fired.add(name.replace("mkldnn", "onednn") if programs else name)
    return fired


def _build(graph: Graph, specs: Specs) -> Graph:
    with saved_model(graph, specs, needs_parameter=True) as (model, outputs):
        config = talkative_config(model)
        # For the legacy IR, this would write a drawing of each graph into the working folder.
        config.switch_ir_debug(model.suffix == ".json")
        return load_predictor(config, outputs)


class _Run(ExportedRun):
    def __init__(self, draw: Draw, kernels: set[str]) -> None:
        super().__init__(draw)
        self._kernels = kernels

    def run_forward(self, seed: int) -> list[Leaf]:
        predict = _build(self.graph, self.specs)
        with kernels_run(self._kernels):
            return predict([operand.values for operand in self.fed])


@contextmanager
def _printed() -> Iterator[list[str]]:
    """On leaving, the list holds what Paddle's C++ wrote to both output streams."""
    text: list[str] = []
    with tempfile.TemporaryFile() as log:
        with passes.logging_to(log.fileno()):
            yield text
            ctypes.CDLL(None).fflush(None)
        log.seek(0)
        text.append(log.read().decode(errors="replace"))
