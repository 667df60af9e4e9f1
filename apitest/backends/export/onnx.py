"""A saved model converted by Paddle2ONNX, and run in onnxruntime."""

import inspect
import os
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from apitest.backends.export.saved_model import ExportedRun, saved_model
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.core.outcome import Failure, describe_error
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status

try:
    import onnxruntime
    import paddle2onnx
except Exception as error:
    # Paddle2ONNX raises ValueError for a Paddle that is too old for it.
    _IMPORT_ERROR: str | None = describe_error(error)
else:
    _IMPORT_ERROR = None

_OPSET = 17
_NOT_CONVERTED = re.compile(r"not supported yet|[Uu]nsupported|[Oo]nly support|[Nn]ot support|n't support")
# Not INVALID_GRAPH: there the converter took the call, and wrote a model that breaks ONNX's rules.
_NO_KERNEL = "NOT_IMPLEMENTED"
_CHATTER = re.compile(r"\[(WARNING|INFO)\]|Start parsing|Use opset_version")
_LONGEST_REASON = 400


def convert(model: Path) -> Path:
    # The default tool installs packages by itself.
    is_python = inspect.isfunction(paddle2onnx.export)
    has_tool = is_python and "optimize_tool" in inspect.signature(paddle2onnx.export).parameters
    options = {"optimize_tool": None} if has_tool else {}
    parameters, converted = model.with_suffix(".pdiparams"), model.with_suffix(".onnx")
    weights = str(parameters) if parameters.exists() else ""
    paddle2onnx.export(str(model), weights, str(converted), opset_version=_OPSET, **options)
    return converted


def build(graph: Graph, specs: Specs, convert: Callable[[Path], Path] = convert) -> Graph:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # The conversion is under test, not onnxruntime's own rewriting of it.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with saved_model(graph, specs) as (model, outputs):
        session = onnxruntime.InferenceSession(convert(model).read_bytes(), options, ["CPUExecutionProvider"])

    def run(inputs: list[Any]) -> list[Any]:
        feed = {item.name: inputs[int(item.name.removeprefix("input_"))] for item in session.get_inputs()}
        return [np.asarray(output) for output in session.run(None, feed)[:outputs]]

    return run


class Run(ExportedRun):
    is_seeded = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if _IMPORT_ERROR:
            return f"it needs paddle2onnx and onnxruntime: pip install 'apitest[onnx]' ({_IMPORT_ERROR})"
        return super().why_unavailable(settings) if settings.device == "cpu" else "it needs --device cpu"

    @staticmethod
    def build(graph: Graph, specs: Specs) -> Graph:
        try:
            return build(graph, specs, _convert_in_a_child)
        except Exception as error:
            if _NO_KERNEL in str(error):
                raise unsupported(describe_error(error)) from None
            raise


def _convert_in_a_child(model: Path) -> Path:
    """Paddle2ONNX aborts on an operator that it lacks."""
    converted, log = model.with_suffix(".onnx"), model.with_suffix(".log")
    if (child := os.fork()) == 0:
        try:
            _convert_quietly(model, log)
        finally:
            os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code == 0 and converted.exists() and converted.stat().st_size:
        return converted
    lines = log.read_text(errors="replace").splitlines()
    said = " ".join(" ".join(line for line in lines if not _CHATTER.search(line)).split())
    if (found := _NOT_CONVERTED.search(said)) and (start := said.rfind("[Paddle2ONNX]", 0, found.start())) >= 0:
        raise unsupported(said[start:][:_LONGEST_REASON])
    if code < 0 and code != -signal.SIGABRT:
        death = Reason(Kind.SIGNAL, signal=signal.Signals(-code).name, frame="Paddle2ONNX")
        raise Failure(Status.CRASH, Stage.FORWARD, death)
    raise Failure(Status.PADDLE_ERROR, Stage.FORWARD, f"Paddle2ONNX failed: {said[-_LONGEST_REASON:]}")


def _convert_quietly(model: Path, log: Path) -> None:
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    for number in (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE):
        # Paddle's handler would spend long on a stack trace.
        signal.signal(number, signal.SIG_DFL)
    convert(model)
