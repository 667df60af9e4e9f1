"""What the backends share that save a model and run it elsewhere."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import paddle

from apitest.backends.graph_layers import PORTABLE, weights_of
from apitest.backends.paddle import placement, static
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs, declared_dtype, distinct
from apitest.backends.paddle.static import new_program, new_weight, started_executor
from apitest.backends.paddle.to_static import operators
from apitest.core.outcome import Leaf
from apitest.ops.operand import Operand

# Saving puts these into their evaluation mode, whatever the call says.
_TRAINING_OPERATORS = ("dropout", "batch_norm", "rrelu", "rnn", "fused_")


@contextmanager
def saved_model(graph: Graph, specs: Specs, needs_parameter: bool = False) -> Iterator[tuple[Path, int]]:
    """The model's file, with its parameters beside it, and how many of its outputs are the graph's."""
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "model"
        with new_program(specs) as inputs:
            outputs: list[Any] = []
            for node in graph(inputs):
                outputs.append(distinct(node, [*inputs, *outputs]))
            count = len(outputs)
            if needs_parameter:
                zero = paddle.nn.initializer.Constant()
                outputs.append(paddle.assign(paddle.static.create_parameter([1], "float32", default_initializer=zero)))
            # Pruning refuses an input of which only the shape is used.
            paddle.static.save_inference_model(
                str(prefix), inputs, outputs, started_executor(), skip_prune_program=True
            )
        yield next(path for path in map(prefix.with_suffix, (".json", ".pdmodel")) if path.exists()), count


class ExportedRun(static.Run):
    """Its `build` gives a function on NumPy arrays."""

    can_run_again = True
    _run: Graph | None = None

    def graph(self, inputs: list[Any]) -> list[Any]:
        # A saved model may not write to its inputs.
        pairs = zip(inputs, self.fed, strict=True)
        nodes = super().graph([paddle.assign(node) if operand.is_mutated else node for node, operand in pairs])
        refuse_foreign_dtypes([*inputs, *nodes])
        program = paddle.static.default_main_program()
        _refuse_training(program)
        self.traced_operators = list(operators(program))
        return nodes

    def held_nodes(self) -> dict[Operand, Any]:
        return {operand: new_weight(operand.values) for operand in weights_of(self.draw)}

    def run_forward(self, seed: int) -> list[Leaf]:
        self._run = self._run or self.build(self.graph, self.specs)
        placement.seed(seed)
        return self._run([operand.values for operand in self.fed])


def _refuse_training(program: Any) -> None:
    for op in program.global_block().ops:
        is_old = isinstance(op, paddle.base.framework.Operator)
        name, attributes = (op.type, op.all_attrs()) if is_old else (op.name().partition(".")[2], op.attrs())
        is_training = attributes.get("is_test") is False and not attributes.get("use_global_stats")
        if is_training and name.startswith(_TRAINING_OPERATORS):
            raise unsupported(f"a saved model runs {name} in evaluation mode only")


def refuse_foreign_dtypes(ends: Sequence[Any]) -> None:
    if foreign := sorted({declared_dtype(node) for node in ends} - set(PORTABLE)):
        raise unsupported(f"a saved model cannot take or return {foreign[0]}")
