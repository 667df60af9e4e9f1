"""A saved model in Paddle Inference's OpenVINO engine, which reads only the legacy IR."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import paddle
import paddle.inference

from apitest.backends.export.inference import default_config, load_predictor
from apitest.backends.export.saved_model import ExportedRun, refuse_foreign_dtypes, saved_model
from apitest.backends.paddle.graph_errors import as_failure, unsupported
from apitest.backends.paddle.nodes import Graph, Specs, declared_dtype
from apitest.core.outcome import Failure, Leaf
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status

_PLUGIN = "libopenvino_intel_cpu_plugin.so"
_IGNORED = "Paddle Inference runs this model without OpenVINO"
_NOT_CONVERTED = re.compile(r"Can't convert paddle model to openvino")
# Paddle is dropping the legacy IR API by API. Those that have dropped it reject its tensors by their type.
_ONLY_FOR_PIR = re.compile(r"must be Value, but got|got an instance with type 'Variable'|not support legacy static")


def openvino_config(model: Path) -> Any:
    config = default_config(model)
    config.enable_openvino_engine(paddle.inference.PrecisionType.Float32)
    return config


def build(graph: Graph, specs: Specs) -> Graph:
    def run(inputs: list[Any]) -> list[Any]:
        with saved_model(graph, specs) as (model, outputs):
            model.with_suffix(".pdiparams").touch()
            # The engine writes every compiled model to `__cache__` in the working directory.
            home = os.getcwd()
            os.chdir(model.parent)
            try:
                return load_predictor(openvino_config(model), outputs)(inputs)
            finally:
                os.chdir(home)

    return run


class Run(ExportedRun):
    build = staticmethod(build)
    is_seeded = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if not Path(paddle.__file__).with_name("libs").joinpath(_PLUGIN).exists():
            return "this build of Paddle was not compiled with OpenVINO"
        if paddle.framework.use_pir_api():
            return "it needs FLAGS_enable_pir_api=0 before Paddle is imported"
        return super().why_unavailable(settings) if settings.device == "cpu" else "it needs --device cpu"

    def graph(self, inputs: list[Any]) -> list[Any]:
        self._refuse_dtypes(inputs)
        try:
            with as_failure(Stage.FORWARD, self.draw):
                outputs = super().graph(inputs)
        except Failure as failure:
            if _ONLY_FOR_PIR.search(failure.reason.text):
                raise unsupported(f"the legacy IR cannot express the call: {failure.message}") from None
            if failure.status in (Status.INVALID, Status.PADDLE_ERROR):
                failure.reason = replace(failure.reason, text=f"in the legacy IR: {failure.reason.text}")
            raise
        self._refuse_dtypes(outputs)
        return outputs

    def _refuse_dtypes(self, nodes: list[Any]) -> None:
        if any(declared_dtype(node) == "float64" for node in nodes):
            raise unsupported("OpenVINO computes in float32 at best")
        refuse_foreign_dtypes(nodes)

    def run_forward(self, seed: int) -> list[Leaf]:
        # The engine takes a legacy model whole or raises, and it silently ignores any other model.
        if paddle.framework.use_pir_api():
            raise unsupported(_IGNORED)
        try:
            values = super().run_forward(seed)
        except RuntimeError as error:
            if _NOT_CONVERTED.search(str(error)):
                raise unsupported("OpenVINO cannot convert the model") from None
            raise
        if _PLUGIN not in Path("/proc/self/maps").read_text():
            raise unsupported(_IGNORED)
        return values
