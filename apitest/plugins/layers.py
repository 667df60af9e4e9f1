"""A plug-in's layer class, as the rest of apitest knows Paddle's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from apitest.core.outcome import Failure
from apitest.core.status import Stage, Status
from apitest.ops.objects import LayerInfo
from apitest.ops.registry import Constraint


@dataclass(frozen=True)
class PluginLayer:
    """The arguments of `register_layer`."""

    layer_class: Callable[..., Any]
    parameters: Constraint | None
    buffers: Constraint | None
    inputs: Constraint | None

    def info(self, *args: Any, **kwargs: Any) -> LayerInfo:
        info = _Info(self.inputs)
        for declare, shapes in ((info.parameter, self.parameters), (info.buffer, self.buffers)):
            for name, shape in shapes.apply(args, kwargs).items() if shapes else ():
                declare(name, shape)
        return info

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """State that was not declared would keep its initialiser's values, which differ from run to run."""
        layer = self.layer_class(*args, **kwargs)
        own = {name: list(tensor.shape) for name, tensor in layer.state_dict().items()}
        try:
            declared: Any = {name: list(state.shape) for name, state in self.info(*args, **kwargs).all_state()}
        except Exception as error:
            declared = repr(error)
        if own != declared:
            message = f"the layer's state is {own}, but its plug-in's `parameters` and `buffers` give {declared}"
            raise Failure(Status.INPUT_ERROR, Stage.INPUTS, message)
        return layer


class _Info(LayerInfo):
    def __init__(self, inputs: Constraint | None) -> None:
        self._inputs = inputs

    def forward(self, *args: Any, **kwargs: Any) -> None:
        for name, operand in self.operands.items():
            if not self.state[name].has_gradient:
                operand.mutated()
        if self._inputs:
            self._inputs.apply((self.operands, *args), kwargs)
