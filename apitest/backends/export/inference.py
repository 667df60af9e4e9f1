"""A saved model in Paddle Inference, with its defaults: the graph passes and, on the CPU, oneDNN."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.inference

from apitest.backends.export.saved_model import ExportedRun, saved_model
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.backends.paddle.onednn import onednn_flags
from apitest.backends.paddle.placement import current_place

_FIRST_POOL_MEGABYTES = 64


def default_config(model: Path) -> Any:
    config = talkative_config(model)
    config.disable_glog_info()
    return config


def talkative_config(model: Path) -> Any:
    config = paddle.inference.Config(str(model), str(model.with_suffix(".pdiparams")))
    place = current_place()
    if isinstance(place, paddle.CUDAPlace):
        config.enable_use_gpu(_FIRST_POOL_MEGABYTES, place.get_device_id())
    elif isinstance(place, paddle.XPUPlace):
        config.enable_xpu()
        config.set_xpu_device_id(place.get_device_id())
    elif isinstance(place, paddle.CustomPlace):
        config.enable_custom_device(place.get_device_type(), place.get_device_id())
    return config


def load_predictor(config: Any, outputs: int) -> Graph:
    predictor = paddle.inference.create_predictor(config)

    def run(inputs: list[Any]) -> list[Any]:
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(inputs[int(name.removeprefix("input_"))])
        predictor.run()
        names = predictor.get_output_names()[:outputs]
        return [np.array(predictor.get_output_handle(name).copy_to_cpu()) for name in names]

    return run


def build(graph: Graph, specs: Specs) -> Graph:
    # The predictor refuses a model without parameters.
    with saved_model(graph, specs, needs_parameter=True) as (model, outputs):
        return load_predictor(default_config(model), outputs)


class Run(ExportedRun):
    build = staticmethod(build)

    @classmethod
    def as_witness(cls) -> type[ExportedRun]:
        # That pass changes no rounding, and may overwrite an output that a later step reads.
        return run_without("inplace_pass")


@cache
def run_without(graph_pass: str) -> type[ExportedRun]:
    class RunWithoutPass(ExportedRun):
        @staticmethod
        def build(graph: Graph, specs: Specs) -> Graph:
            with saved_model(graph, specs, needs_parameter=True) as (model, outputs):
                config = default_config(model)
                config.delete_pass(graph_pass)
                return load_predictor(config, outputs)

    return RunWithoutPass


class RunWithoutOnednn(ExportedRun):
    @staticmethod
    def build(graph: Graph, specs: Specs) -> Graph:
        # A user's flag would overrule the config.
        with saved_model(graph, specs, needs_parameter=True) as (model, outputs), onednn_flags(False):
            config = default_config(model)
            config.disable_mkldnn()
            return onednn_flags(False)(load_predictor(config, outputs))
