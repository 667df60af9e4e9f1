"""Running a user's exported model. These are tasks for a worker, since loading a model can end the process."""

import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import paddle.inference

from apitest.backends.export.cutting import cut_after, operators_of
from apitest.backends.export.inference import default_config
from apitest.backends.export.model_files import input_specs, weights_in
from apitest.backends.export.passes import default_passes
from apitest.backends.export.prediction import Operator, Prediction
from apitest.backends.paddle.onednn import onednn_flags
from apitest.core.dtypes import Array, dtype_name, epsilon, is_inexact
from apitest.core.outcome import describe_error
from apitest.core.program import TensorSpec


def describe(models: list[Path]) -> dict[str, TensorSpec] | str:
    """The model's inputs, or the error."""
    try:
        return input_specs(models[0])
    except Exception as error:
        return describe_error(error)


def list_operators(models: list[Path]) -> list[Operator]:
    with suppress(Exception):
        return operators_of(models[0])
    return []


def list_passes(models: list[Path]) -> list[str]:
    """Those that the predictor runs by default on a model of this format."""
    with suppress(Exception):
        is_json = models[0].suffix == ".json"
        return default_passes() if is_json else list(default_config(models[0]).pass_builder().all_passes())
    return []


def predict(asked: list[Prediction]) -> list[Array] | str:
    """The model's outputs, or the error."""
    (run,) = asked
    # A user's flag would overrule the config.
    flags = nullcontext() if run.is_optimised and run.uses_onednn else onednn_flags(False)
    try:
        with tempfile.TemporaryDirectory() as folder, flags:
            return _predict(run, Path(folder))
    except Exception as error:
        return describe_error(error)


def _predict(run: Prediction, scratch: Path) -> list[Array]:
    config, inputs = default_config(run.model), run.inputs
    if not run.is_optimised:
        config.switch_ir_optim(False)
    if not (run.is_optimised and run.uses_onednn):
        config.disable_mkldnn()
    if run.deleted_pass:
        config.delete_pass(run.deleted_pass)
    if run.end is not None:
        (scratch / run.model.name).write_bytes(cut_after(run.model, run.end))
        config.set_prog_file(str(scratch / run.model.name))
    if run.nudge:
        rng = np.random.default_rng(run.nudge.seed)
        inputs = {name: _nudged(inputs[name], run.nudge.ulps, rng) for name in sorted(inputs)}
        if (weights := run.model.with_suffix(".pdiparams")).exists():
            content = bytearray(weights.read_bytes())
            # Weights that stay as they are can only make the tolerance tighter.
            with suppress(Exception):
                for tensor in weights_in(content):
                    tensor[:] = _nudged(tensor, run.nudge.ulps, rng)
            (scratch / "nudged.pdiparams").write_bytes(content)
            config.set_params_file(str(scratch / "nudged.pdiparams"))
    predictor = paddle.inference.create_predictor(config)
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])
    predictor.run()
    return [np.array(predictor.get_output_handle(name).copy_to_cpu()) for name in predictor.get_output_names()]


def _nudged(values: Array, ulps: float, rng: np.random.Generator) -> Array:
    """Whole numbers stay: they may be sizes, indices or masks."""
    if not is_inexact(values):
        return values
    step = ulps * epsilon(dtype_name(values))
    factors = np.array([1 - step, 1 + step], values.dtype)[rng.integers(0, 2, values.shape, np.int8)]
    return np.where(values == np.round(values), values, values * factors)
