"""A saved model converted by `paddle.tensorrt`, and run in Paddle Inference."""

import importlib
from pathlib import Path

import paddle

from apitest.backends.export.inference import InferenceCall
from apitest.backends.paddle.cinn import was_taken_by
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.static import static_mode
from apitest.backends.paddle.to_static import operators
from apitest.core.dtypes import Array
from apitest.core.outcome import Leaf, describe_error
from apitest.core.settings import Settings

_EXPORTER = "paddle.tensorrt.export"


class TensorrtCall(InferenceCall):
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

    def run_model(self, model: Path, feed: dict[str, Array], seed: int) -> list[Leaf]:
        if not feed:
            raise unsupported("TensorRT builds no engine for a model without inputs")
        export = importlib.import_module(_EXPORTER)
        # The case's own values as the least, usual and largest input: random ones would be no valid indices.
        inputs = [export.Input(warmup_data=(values, values, values)) for values in feed.values()]
        converted = model.with_stem("converted")
        # By default, fewer than three operators in a row stay with Paddle's kernels.
        config = export.TensorRTConfig(inputs, min_subgraph_size=1, save_model_dir=str(converted.with_suffix("")))
        with static_mode():
            after = list(operators(export.convert(str(model.with_suffix("")), config)))
        if not was_taken_by("tensorrt_engine", self.traced_operators, after):
            raise unsupported("TensorRT left the call to ordinary kernels")
        return super().run_model(converted, feed, seed)
