"""A saved model in Paddle Inference's OpenVINO engine, which reads only the legacy IR."""

import os
import re
from pathlib import Path
from typing import Any

import paddle
import paddle.inference

from apitest.backends.export.inference import InferenceCall
from apitest.backends.export.saved_model import refuse_foreign_dtypes
from apitest.backends.paddle.graph import declared_dtype
from apitest.backends.paddle.graph_errors import as_failure, unsupported
from apitest.core.dtypes import Array
from apitest.core.outcome import Failure, Leaf
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status

_PLUGIN = "libopenvino_intel_cpu_plugin.so"
_IGNORED = "Paddle Inference runs this model without OpenVINO"
_NOT_CONVERTED = re.compile(r"Can't convert paddle model to openvino")
# Paddle is dropping the legacy IR API by API. Those that have dropped it reject its tensors by their type.
_ONLY_FOR_PIR = re.compile(r"must be Value, but got|got an instance with type 'Variable'|not support legacy static")


class OpenvinoCall(InferenceCall):
    needs_parameter = False
    is_seeded = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if not Path(paddle.__file__).with_name("libs").joinpath(_PLUGIN).exists():
            return "this build of Paddle was not compiled with OpenVINO"
        if paddle.framework.use_pir_api():
            return "it needs FLAGS_enable_pir_api=0 before Paddle is imported"
        return super().why_unavailable(settings) if settings.device == "cpu" else "it needs --device cpu"

    def trace(self, inputs: Any) -> list[Any]:
        self._refuse_dtypes(inputs)
        try:
            with as_failure(Stage.FORWARD, self.draw.api):
                outputs = super().trace(inputs)
        except Failure as failure:
            if _ONLY_FOR_PIR.search(failure.message):
                raise unsupported(f"the legacy IR cannot express the call: {failure.message}") from None
            if failure.status in (Status.INVALID, Status.PADDLE_ERROR):
                failure.message = f"in the legacy IR: {failure.message}"
            raise
        self._refuse_dtypes(outputs)
        return outputs

    def _refuse_dtypes(self, nodes: list[Any]) -> None:
        if any(declared_dtype(node) == "float64" for node in nodes):
            raise unsupported("OpenVINO computes in float32 at best")
        refuse_foreign_dtypes(nodes)

    def run_model(self, model: Path, feed: dict[str, Array], seed: int) -> list[Leaf]:
        # The engine takes a legacy model whole or raises, and it silently ignores any other model.
        if model.suffix != ".pdmodel":
            raise unsupported(_IGNORED)
        model.with_suffix(".pdiparams").touch()
        # The engine writes every compiled model to `__cache__` in the working directory.
        home = os.getcwd()
        os.chdir(model.parent)
        try:
            values = super().run_model(model, feed, seed)
        except RuntimeError as error:
            if _NOT_CONVERTED.search(str(error)):
                raise unsupported("OpenVINO cannot convert the model") from None
            raise
        finally:
            os.chdir(home)
        if _PLUGIN not in Path("/proc/self/maps").read_text():
            raise unsupported(_IGNORED)
        return values

    def configure(self, model: Path) -> Any:
        config = super().configure(model)
        config.enable_openvino_engine(paddle.inference.PrecisionType.Float32)
        return config
