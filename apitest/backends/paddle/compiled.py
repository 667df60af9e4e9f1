"""What `to_static` and SOT share: layers are made eagerly, and the compiled function calls them."""

from collections.abc import Callable
from typing import Any, cast

from apitest.backends.graph_layers import made_first, why_not_made_first
from apitest.backends.interpreter import Framework, Function, operation, reader, walk
from apitest.backends.object_calls import READ_STATE, changes_mode
from apitest.backends.paddle.graph import GraphRun
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.tensors import to_leaf
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf


class CompiledRun(GraphRun):
    is_sot = False

    def inputs(self) -> list[Any]:
        """Also makes the layers."""
        if why := why_not_made_first(self.draw):
            raise unsupported(why)
        inputs, eagerly = super().inputs(), cast(Framework, super(GraphRun, self))
        # The slots, with None for all that the compiled function is to compute.
        self.made = list(inputs)
        self._early = {call.result for call in made_first(self.draw, self.is_sot)}
        for call in self.draw.calls:
            if call.result in self._early:
                walk([operation(call, eagerly)], self.made)
            elif changes_mode(call):
                self.made.append(reader(call.args[0])(self.made))
            else:
                self.made += [None] * (1 + len(call.written))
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


def giving(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value
