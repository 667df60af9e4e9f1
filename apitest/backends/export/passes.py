"""Which of the predictor's passes run and match, which it tells only in its log."""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import paddle
import paddle.inference

from apitest.backends.export.inference import talkative_config
from apitest.backends.export.saved_model import ExportedRun, saved_model
from apitest.backends.paddle.graph_errors import as_failure
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.core.status import Stage
from apitest.generate.draw import Draw

RUNNING = re.compile(r"Running P?IR pass \[(\w+)\]")
_OLD_NAME = re.compile(r"(Running PIR pass \[\w*)mkldnn")
_RAISED = "the pass raised"
MATCHED = re.compile(rf"(?:detected|fused) \[?[1-9]|{_RAISED}")
# glog's `FLAGS_minloglevel`, which `disable_glog_info` raises for the rest of the process.
_LOG_LEVEL = "_ZN3fLI17FLAGS_minloglevelE"
_STANDARD_STREAMS = (1, 2)


def matched_passes(draw: Draw) -> list[str]:
    """In the order in which they ran, up to one that raised. Raises `Failure` if the model cannot be saved."""
    run = _Unbuilt(draw.without_gradients())
    with as_failure(Stage.FORWARD, draw):
        return list(dict.fromkeys(name for name, log in _logs(run.graph, run.specs) if MATCHED.search(log)))


def default_passes() -> list[str]:
    logs = _logs(lambda inputs: [paddle.abs(inputs[0])], [([1], "float32", False)])
    return list(dict.fromkeys(name for name, _ in logs))


class _Unbuilt(ExportedRun):
    """Only its graph is used."""


def _logs(graph: Graph, specs: Specs) -> list[tuple[str, str]]:
    """Each pass, with what was logged while it ran."""
    with saved_model(graph, specs, needs_parameter=True) as (model, _), tempfile.TemporaryFile() as log:
        with logging_to(log.fileno()):
            try:
                paddle.inference.create_predictor(talkative_config(model))
            except Exception:
                os.write(log.fileno(), _RAISED.encode())
        log.seek(0)
        # Two passes log their old name, which `delete_pass` ignores.
        parts = RUNNING.split(_OLD_NAME.sub(r"\1onednn", log.read().decode(errors="replace")))
    return list(zip(parts[1::2], parts[2::2], strict=True))


@contextmanager
def logging_to(file: int) -> Iterator[None]:
    level = ctypes.c_int()
    with suppress(ValueError):
        level = ctypes.c_int.in_dll(ctypes.CDLL(sys.modules["paddle.base.libpaddle"].__file__), _LOG_LEVEL)
    saved, before, level.value = list(map(os.dup, _STANDARD_STREAMS)), level.value, 0
    for stream in _STANDARD_STREAMS:
        os.dup2(file, stream)
    try:
        yield
    finally:
        level.value = before
        for stream, copy in zip(_STANDARD_STREAMS, saved, strict=True):
            os.dup2(copy, stream)
            os.close(copy)
