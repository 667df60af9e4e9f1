"""A saved model in Paddle Inference, with its defaults: the graph passes and, on the CPU, oneDNN."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.inference

from apitest.backends.export.saved_model import ExportedCall
from apitest.backends.paddle import placement
from apitest.backends.paddle.onednn import onednn_flags
from apitest.core.dtypes import Array
from apitest.core.outcome import Leaf

_FIRST_POOL_MEGABYTES = 64


class InferenceCall(ExportedCall):
    needs_parameter = True
    can_run_again = True
    _predictor: Any = None
    _count = 0

    def run_forward(self, seed: int) -> list[Leaf]:
        if self._predictor is not None:
            return self._predict(self.feed(), seed)[: self._count]
        values = super().run_forward(seed)
        self._count = len(values)
        return values

    def run_model(self, model: Path, feed: dict[str, Array], seed: int) -> list[Leaf]:
        self._predictor = paddle.inference.create_predictor(self.configure(model))
        return self._predict(feed, seed)

    def _predict(self, feed: dict[str, Array], seed: int) -> list[Leaf]:
        predictor = self._predictor
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feed[name])
        placement.seed(seed)
        predictor.run()
        return [np.array(predictor.get_output_handle(name).copy_to_cpu()) for name in predictor.get_output_names()]

    def configure(self, model: Path) -> Any:
        config = paddle.inference.Config(str(model), str(model.with_suffix(".pdiparams")))
        config.disable_glog_info()
        place = placement.current_place()
        if isinstance(place, paddle.CUDAPlace):
            config.enable_use_gpu(_FIRST_POOL_MEGABYTES, place.get_device_id())
        elif isinstance(place, paddle.XPUPlace):
            config.enable_xpu()
            config.set_xpu_device_id(place.get_device_id())
        elif isinstance(place, paddle.CustomPlace):
            config.enable_custom_device(place.get_device_type(), place.get_device_id())
        return config


class InferenceCallWithoutOnednn(InferenceCall):
    def run_model(self, model: Path, feed: dict[str, Array], seed: int) -> list[Leaf]:
        # A user's flag would overrule the config.
        with onednn_flags(False):
            return super().run_model(model, feed, seed)

    def configure(self, model: Path) -> Any:
        config = super().configure(model)
        config.disable_mkldnn()
        return config
