"""A saved model converted by `paddle.tensorrt`, and run in Paddle Inference."""

import importlib
from collections.abc import Callable
from typing import Any

import paddle

from apitest.backends.export.inference import default_config, load_predictor
from apitest.backends.export.saved_model import ExportedRun, saved_model
from apitest.backends.paddle.cinn import was_taken_by
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.backends.paddle.static import static_mode
from apitest.backends.paddle.to_static import operators
from apitest.core.outcome import Leaf, describe_error
from apitest.core.settings import Settings

_EXPORTER = "paddle.tensorrt.export"


def build(graph: Graph, specs: Specs, inspect: Callable[[Any], None] = lambda program: None) -> Graph:
    def run(inputs: list[Any]) -> list[Any]:
        export = importlib.import_module(_EXPORTER)
        with saved_model(graph, specs, needs_parameter=True) as (model, outputs):
            # The case's own values as the least, usual and largest input: random ones would be no valid indices.
            ranges = [export.Input(warmup_data=(values, values, values)) for values in inputs]
            converted = model.with_stem("converted")
            # By default, fewer than three operators in a row stay with Paddle's kernels.
            config = export.TensorRTConfig(ranges, min_subgraph_size=1, save_model_dir=str(converted.with_suffix("")))
            with static_mode():
                inspect(export.convert(str(model.with_suffix("")), config))
            return load_predictor(default_config(converted), outputs)(inputs)

    return run


class Run(ExportedRun):
    is_seeded = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if not paddle.is_compiled_with_cuda() or not any(paddle.inference.get_trt_compile_version()):
            return "this build of Paddle was not compiled with TensorRT"
        try:
            importlib.import_module(_EXPORTER)
        except ImportError as error:
            return f"it needs Paddle 3.0 or later and the tensorrt package ({describe_error(error)})"
        return super().why_unavailable(settings) if settings.device == "gpu" else "it needs --device gpu"

    def run_forward(self, seed: int) -> list[Leaf]:
        if not self.fed:
            raise unsupported("TensorRT builds no engine for a model without inputs")
        return build(self.graph, self.specs, self._prove)([operand.values for operand in self.fed])

    def _prove(self, converted: Any) -> None:
        if not was_taken_by("tensorrt_engine", self.traced_operators, list(operators(converted))):
            raise unsupported("TensorRT left the call to ordinary kernels")
