"""What the backends share that save a model and run it elsewhere."""

import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import paddle

from apitest.backends.paddle.graph import declared_dtype
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.placement import current_place
from apitest.backends.paddle.static import StaticCall, distinct
from apitest.backends.paddle.to_static import operators
from apitest.core.dtypes import Array
from apitest.core.outcome import Leaf

# Saving puts these into their evaluation mode, whatever the call says.
_TRAINING_OPERATORS = ("dropout", "batch_norm", "rrelu", "rnn", "fused_")
# The dtypes in which a predictor or onnxruntime exchanges NumPy arrays.
_PORTABLE = ("bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64")


class ExportedCall(StaticCall):
    has_backward = False
    # Whether the runtime refuses a model without parameters.
    needs_parameter = False

    @abstractmethod
    def run_model(self, model: Path, feed: dict[str, Array], seed: int) -> list[Leaf]:
        """The outputs of a saved model, in order. Its parameters lie beside it."""

    def trace(self, inputs: Sequence[Any]) -> list[Any]:
        # A saved model may not write to its inputs.
        pairs = zip(inputs, self.draw.operands, strict=True)
        return super().trace([paddle.assign(node) if operand.is_mutated else node for node, operand in pairs])

    def run_forward(self, seed: int) -> list[Leaf]:
        with tempfile.TemporaryDirectory(prefix="apitest-model-") as folder:
            model, count = self._save(Path(folder) / "model")
            return self.run_model(model, self.feed(), seed)[:count]

    def _save(self, prefix: Path) -> tuple[Path, int]:
        with self.program() as (inputs, nodes):
            program = paddle.static.default_main_program()
            self._refuse_what_cannot_be_saved(program, [*inputs, *nodes])
            self.traced_operators = list(operators(program))
            outputs: list[Any] = []
            for node in nodes:
                outputs.append(distinct(node, [*inputs, *outputs]))
            if self.needs_parameter:
                outputs.append(paddle.assign(_parameter()))
            executor = paddle.static.Executor(current_place())
            if (startup := paddle.static.default_startup_program()).global_block().ops:
                executor.run(startup)
            # Pruning refuses an input of which only the shape is used.
            paddle.static.save_inference_model(str(prefix), inputs, outputs, executor, skip_prune_program=True)
        return next(path for path in map(prefix.with_suffix, (".json", ".pdmodel")) if path.exists()), len(nodes)

    def _refuse_what_cannot_be_saved(self, program: Any, ends: list[Any]) -> None:
        refuse_foreign_dtypes(ends)
        for op in program.global_block().ops:
            is_old = isinstance(op, paddle.base.framework.Operator)
            name, attributes = (op.type, op.all_attrs()) if is_old else (op.name().partition(".")[2], op.attrs())
            is_training = attributes.get("is_test") is False and not attributes.get("use_global_stats")
            if is_training and name.startswith(_TRAINING_OPERATORS):
                raise unsupported(f"a saved model runs {name} in evaluation mode only")


def refuse_foreign_dtypes(ends: Sequence[Any]) -> None:
    if foreign := sorted({declared_dtype(node) for node in ends} - set(_PORTABLE)):
        raise unsupported(f"a saved model cannot take or return {foreign[0]}")


def _parameter() -> Any:
    return paddle.static.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant())
