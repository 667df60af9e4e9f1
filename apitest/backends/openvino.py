"""A saved model in Paddle Inference's OpenVINO engine, which reads only the legacy IR."""

import os
import re
from pathlib import Path
from typing import Any

import paddle
import paddle.inference

from apitest.backends.graph import declared_dtype
from apitest.backends.graph_errors import unsupported
from apitest.backends.inference import InferenceCall
from apitest.dtypes import Array
from apitest.outcome import Failure, Leaf, describe_error
from apitest.settings import Settings

_PLUGIN = "libopenvino_intel_cpu_plugin.so"
_IGNORED = "Paddle Inference runs this model without OpenVINO"
_NOT_CONVERTED = re.compile(r"Can't convert paddle model to openvino")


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
        try:
            outputs = super().trace(inputs)
        except Failure:
            raise
        except Exception as error:
            # Paddle is dropping the legacy IR API by API. Mode `static` checks the tracing.
            raise unsupported(f"the legacy IR cannot express the call: {describe_error(error)}") from None
        if any(declared_dtype(node) == "float64" for node in (*inputs, *outputs)):
            raise unsupported("OpenVINO computes in float32 at best")
        return outputs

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
