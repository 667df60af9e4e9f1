"""What `to_static` and SOT share: layers are made eagerly, and the compiled function calls them."""

from typing import Any, cast

from apitest.backends.graph_layers import made_first
from apitest.backends.interpreter import Framework, Function, operation, reader
from apitest.backends.object_calls import READ_STATE, giving, is_set_up, walk_early
from apitest.backends.paddle.graph import GraphRun
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.tensors import to_leaf
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf


class CompiledRun(GraphRun):
    is_sot = False
    follows_eager_mode = True

    def inputs(self) -> list[Any]:
        """Also makes the layers."""
        eagerly = cast(Framework, super(GraphRun, self))
        self._early = {call.result: operation(call, eagerly) for call in made_first(self.draw, self.is_sot)}
        if any(is_set_up(call) and call.result not in self._early for call in self.draw.calls):
            raise unsupported("a compiled function makes no layers, and here one is made or wrapped after another step")
        inputs = super().inputs()
        self.made = walk_early(self.draw, self._early, inputs)
        return inputs

    def function(self, call: Instruction) -> Function:
        if call.result in self._early or call.api == READ_STATE:
            return giving(self.made[call.result.number])
        return self.compiled_function(call)

    def compiled_function(self, call: Instruction) -> Function:
        return super().function(call)

    def forward(self, seed: int) -> list[Leaf]:
        """Buffers are read from the layers afterwards, as a checkpoint reads them."""
        outputs, written = super().forward(seed), self.draw.written
        reads = {call.result: call for call in self.draw.calls if call.api == READ_STATE}
        for position, slot in enumerate(written, len(outputs) - len(written)):
            if slot in reads:
                outputs[position] = to_leaf(self.functions[READ_STATE](*reader(reads[slot].args)(self.made)))
        return outputs
